/* Writes the addr2line commands for a set of addresses, and reads their output. */
#include "runner/launches/symbols.h"

#include <string.h>

#include "mpitally/util/text.h"

/* A script is one argument of a shell, and Linux allows that 128 KiB. */
#define SCRIPT_BYTES (96 * 1024)
#define COMMAND_BYTES 80
#define ADDRESS_BYTES 8
#define MAX_INLINED 32
#define MAX_NAME_CHARS 160
#define MAX_PATH_CHARS 1000
#define TITLE "@module "

typedef struct {
    char *path;
    GArray *addresses;   /* of guint64, as they were wanted */
    GHashTable *symbols; /* a GArray of Symbol by address */
} Module;

struct Symbols {
    GPtrArray *modules;
    GHashTable *by_path;
    gsize script_bytes;
};

static void symbol_clear(gpointer data)
{
    g_free(((Symbol *)data)->function);
    g_free(((Symbol *)data)->file);
}

static void module_free(gpointer data)
{
    Module *module = data;

    g_free(module->path);
    g_array_unref(module->addresses);
    g_hash_table_unref(module->symbols);
    g_free(module);
}

Symbols *symbols_new(void)
{
    Symbols *symbols = g_new0(Symbols, 1);

    symbols->modules = g_ptr_array_new_with_free_func(module_free);
    symbols->by_path = g_hash_table_new(g_str_hash, g_str_equal);
    return symbols;
}

static Module *add_module(Symbols *symbols, const char *path)
{
    Module *module = g_new(Module, 1);
    g_autofree char *quoted = text_shell_word(path);

    *module = (Module){
        g_strdup(path), g_array_new(FALSE, FALSE, sizeof(guint64)),
        g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, (GDestroyNotify)g_array_unref)};
    g_ptr_array_add(symbols->modules, module);
    g_hash_table_insert(symbols->by_path, module->path, module);
    symbols->script_bytes += strlen(quoted) + COMMAND_BYTES;
    return module;
}

void symbols_want(Symbols *symbols, const char *path, guint64 address)
{
    if (symbols->script_bytes > SCRIPT_BYTES || *path != '/' || strlen(path) > MAX_PATH_CHARS)
        return;
    Module *module = g_hash_table_lookup(symbols->by_path, path);
    if (!module)
        module = add_module(symbols, path);
    if (g_hash_table_contains(module->symbols, &address))
        return;

    GArray *found = g_array_new(FALSE, FALSE, sizeof(Symbol));
    guint64 *key = g_new(guint64, 1);
    *key = address;
    g_array_set_clear_func(found, symbol_clear);
    g_hash_table_insert(module->symbols, key, found);
    g_array_append_val(module->addresses, address);
    symbols->script_bytes += (gsize)(address >> 28 ? 2 : 1) * ADDRESS_BYTES + 1;
}

void symbols_ask(const Symbols *symbols, GString *script)
{
    for (guint i = 0; i < symbols->modules->len; i++) {
        const Module *module = symbols->modules->pdata[i];
        g_autofree char *path = text_shell_word(module->path);

        g_string_append_printf(script, "echo; echo " TITLE "%u; addr2line -afiC -e %s", i, path);
        for (guint j = 0; j < module->addresses->len; j++)
            g_string_append_printf(script, " %" G_GINT64_MODIFIER "x",
                                   g_array_index(module->addresses, guint64, j));
        g_string_append(script, " 2>/dev/null || :\n");
    }
}

/* Without C++'s parameters, and as Fortran's source spells it. */
static char *plain_function(const char *name, const char *file)
{
    g_autofree char *plain = g_strdup(name);
    const char *extension = file ? strrchr(file, '.') : NULL;
    char *module_end = g_str_has_prefix(plain, "__") ? strstr(plain, "_MOD_") : NULL;
    char *end = strrchr(plain, ')');

    if (module_end)
        return text_line(module_end + strlen("_MOD_"), -1, MAX_NAME_CHARS);
    if (extension && g_ascii_tolower(extension[1]) == 'f' && g_str_has_suffix(plain, "_") &&
        !g_str_has_suffix(plain, "__"))
        plain[strlen(plain) - 1] = '\0';
    for (int depth = 0; end && end > plain; end--) {
        depth += (*end == ')') - (*end == '(');
        if (depth == 0) {
            *end = '\0';
            break;
        }
    }
    return text_line(plain, -1, MAX_NAME_CHARS);
}

/* place is "FILE:LINE", perhaps with " (discriminator 2)"; "??" and "?" stand for the unknown. */
static void add_symbol(GArray *found, const char *function, const char *place)
{
    const char *colon = strrchr(place, ':');
    gint64 line = colon ? g_ascii_strtoll(colon + 1, NULL, 10) : 0;
    Symbol symbol = {0};

    if (found->len == MAX_INLINED)
        return;
    if (line > 0 && line <= G_MAXINT && *place != '?') {
        symbol.file = text_line(place, colon - place, MAX_PATH_CHARS);
        symbol.line = (int)line;
    }
    if (*function && *function != '?')
        symbol.function = plain_function(function, symbol.file);
    g_array_append_val(found, symbol);
}

void symbols_read(Symbols *symbols, const char *output)
{
    g_autofree char *text = g_strdup(output);
    const Module *module = NULL;
    GArray *found = NULL;
    const char *function = NULL;
    char *rest = NULL;

    for (char *line = strtok_r(text, "\n", &rest); line; line = strtok_r(NULL, "\n", &rest)) {
        if (*line == '@') {
            guint64 index = g_str_has_prefix(line, TITLE)
                                ? g_ascii_strtoull(line + strlen(TITLE), NULL, 10)
                                : G_MAXUINT;

            module = index < symbols->modules->len ? symbols->modules->pdata[index] : NULL;
            found = NULL;
        } else if (module && g_str_has_prefix(line, "0x")) {
            guint64 address = g_ascii_strtoull(line, NULL, 16);

            found = g_hash_table_lookup(module->symbols, &address);
            function = NULL;
        } else if (found && function) {
            add_symbol(found, function, line);
            function = NULL;
        } else {
            function = line;
        }
    }
}

const GArray *symbols_find(const Symbols *symbols, const char *path, guint64 address)
{
    const Module *module = g_hash_table_lookup(symbols->by_path, path);

    return module ? g_hash_table_lookup(module->symbols, &address) : NULL;
}

void symbols_free(Symbols *symbols)
{
    g_hash_table_unref(symbols->by_path);
    g_ptr_array_unref(symbols->modules);
    g_free(symbols);
}
