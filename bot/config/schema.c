/* Walks a mapping along its table of keys, and words what is wrong with it. */
#include "bot/config/schema.h"

#include <errno.h>
#include <string.h>

#include "mpitally/util/error.h"
#include "mpitally/util/files.h"
#include "mpitally/util/text.h"

#define MAX_EXPANDED_BYTES ((gsize)64 * 1024 * 1024)
#define BYTES_PER_NODE 16
#define MAX_NAME_BYTES 64
#define MAX_CHOICES_SHOWN 24

gboolean schema_fail(SchemaWalker *walker, const Node *at, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    g_autofree char *problem = g_strdup_vprintf(format, args);
    va_end(args);
    g_autofree char *line = text_line(problem, -1, 600);
    return error_input(walker->error, "%s:%d:%d: %s", walker->config->path, at->line, at->column,
                       line);
}

gboolean schema_unknown(SchemaWalker *walker, const Node *at, const char *what,
                        const char *const *choices)
{
    const char *nearest = text_nearest(at->text, choices);
    g_autofree char *word = text_line(at->text, -1, 100);

    if (nearest)
        return schema_fail(walker, at, "unknown %s \"%s\" (did you mean \"%s\"?)", what, word,
                           nearest);
    if (!*choices || g_strv_length((GStrv)choices) > MAX_CHOICES_SHOWN)
        return schema_fail(walker, at, "unknown %s \"%s\"", what, word);
    g_autofree char *all = g_strjoinv(", ", (GStrv)choices);
    return schema_fail(walker, at, "unknown %s \"%s\" (the choices here: %s)", what, word, all);
}

gboolean schema_charge(SchemaWalker *walker, const Node *node, gsize copies)
{
    gsize each = node->bytes + node->nodes * BYTES_PER_NODE;

    if (copies > (MAX_EXPANDED_BYTES - walker->spent) / each)
        return schema_fail(walker, node,
                           "with aliases and matrices written out, the configuration passes the "
                           "limit of 64 MiB");
    walker->spent += each * copies;
    return TRUE;
}

gboolean schema_expect_map(SchemaWalker *walker, const Node *node, const char *what)
{
    return node->kind == NODE_MAP || node_is_null(node) ||
           schema_fail(walker, node, "%s takes a mapping (KEY: VALUE), not %s", what,
                       node->kind == NODE_LIST ? "a list" : "a single value");
}

const char *schema_text(SchemaWalker *walker, const Node *node, const char *what)
{
    if (node->kind != NODE_SCALAR)
        schema_fail(walker, node, "%s takes a single value, not a %s", what,
                    node->kind == NODE_LIST ? "list" : "mapping; quote text that holds \": \"");
    else if (!node->text[strspn(node->text, " \t\r\n")])
        schema_fail(walker, node, "%s has no value", what);
    else
        return node->text;
    return NULL;
}

int schema_choice(SchemaWalker *walker, const Node *node, const char *what,
                  const char *const *choices)
{
    if (!schema_text(walker, node, what))
        return -1;
    for (int i = 0; choices[i]; i++) {
        if (g_ascii_strcasecmp(choices[i], node->text) == 0)
            return i;
    }
    schema_unknown(walker, node, what, choices);
    return -1;
}

GHashTable *schema_names_new(void)
{
    return g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
}

gboolean schema_unique(SchemaWalker *walker, const Node *at, const char *what, const char *name,
                       GHashTable *seen)
{
    g_autofree char *lower = g_ascii_strdown(name, -1);
    const Node *first = g_hash_table_lookup(seen, lower);

    if (first)
        return schema_fail(walker, at, "%s \"%s\" is already at line %d (names ignore case)", what,
                           name, first->line);
    g_hash_table_insert(seen, g_steal_pointer(&lower), (gpointer)at);
    return TRUE;
}

gboolean schema_name(SchemaWalker *walker, const Node *name, const char *what, GHashTable *seen)
{
    const char *text = schema_text(walker, name, what);

    if (!text)
        return FALSE;
    if (strchr(".+-", *text) || name->bytes > MAX_NAME_BYTES ||
        text[strspn(text, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_.+-")])
        return schema_fail(walker, name,
                           "a %s name is at most %d letters, digits and \"_.+-\", and starts with "
                           "a letter or digit: \"%s\"",
                           what, MAX_NAME_BYTES, text);
    return !seen || schema_unique(walker, name, what, text, seen);
}

char *schema_path(const SchemaWalker *walker, const char *path)
{
    const char *start = g_path_is_absolute(path) ? "/" : walker->dir;

    if (path[0] == '~' && (path[1] == '/' || !path[1])) {
        start = g_get_home_dir();
        path++;
    }
    /* ".." stays: only the file system knows where it leads after a link. */
    g_autofree char *joined = g_build_filename(start, path, NULL);
    g_auto(GStrv) parts = g_strsplit(joined, "/", -1);
    GString *clean = g_string_new(NULL);
    for (char **part = parts; *part; part++) {
        if (**part && strcmp(*part, ".") != 0)
            g_string_append_printf(clean, "/%s", *part);
    }
    return g_string_free(clean->len ? clean : g_string_append_c(clean, '/'), FALSE);
}

GRegex *schema_regex(SchemaWalker *walker, const Node *at, const char *pattern)
{
    g_autoptr(GError) cause = NULL;
    GRegex *regex = g_regex_new(pattern, 0, 0, &cause);

    if (!regex)
        schema_fail(walker, at, "%s", cause->message);
    return regex;
}

GString *schema_read_file(const char *path, GError **error)
{
    g_autoptr(FILE) file = fopen(path, "rbe");
    g_autofree char *bytes = g_malloc(YAML_TREE_MAX_BYTES + 1);
    gsize len = file ? fread(bytes, 1, YAML_TREE_MAX_BYTES + 1, file) : 0;

    if (!file || ferror(file))
        error_input(error, "cannot read %s: %s", path, g_strerror(errno));
    else if (len > YAML_TREE_MAX_BYTES)
        error_input(error, "%s is larger than the limit of 1 MiB", path);
    else
        return g_string_new_len(bytes, len);
    return NULL;
}

static const Key *find_key(const Key *keys, const char *name)
{
    for (; keys->name; keys++) {
        if (strcmp(keys->name, name) == 0)
            return keys;
    }
    return NULL;
}

static gboolean fail_unknown_key(SchemaWalker *walker, const Node *name, const Key *keys)
{
    g_autoptr(GPtrArray) names = g_ptr_array_new();

    for (; keys->name; keys++)
        g_ptr_array_add(names, (gpointer)keys->name);
    g_ptr_array_add(names, NULL);
    return schema_unknown(walker, name, "key", (const char *const *)names->pdata);
}

static gboolean check_keys(SchemaWalker *walker, const Node *map, const Key *keys)
{
    for (guint i = 0; i < map->keys->len; i++) {
        const Node *name = map->keys->pdata[i];
        const Key *key = find_key(keys, name->text);
        /* These only hold anchors. */
        if (map == walker->root && (name->text[0] == '.' || g_str_has_prefix(name->text, "x-")))
            continue;
        if (!key)
            return fail_unknown_key(walker, name, keys);
        /* "manage:" alone could mean nobody or the default, and "sandbox:" on or off. */
        if ((!key->keys || key->or_bool) && node_is_blank(map->items->pdata[i]))
            return schema_fail(walker, name, "%s has no value", key->name);
    }
    return TRUE;
}

gboolean schema_map(SchemaWalker *walker, const Node *map, const char *what, const Key *keys,
                    void *base)
{
    if (!schema_expect_map(walker, map, what) || !check_keys(walker, map, keys))
        return FALSE;
    for (const Key *key = keys; key->name; key++) {
        const Node *value = node_get(map, key->name);
        if (!value && key->required)
            return schema_fail(walker, map, "%s needs the key \"%s\"", what, key->name);
        if (value && key->bind && !key->bind(walker, key, value, (char *)base + key->offset))
            return FALSE;
    }
    return TRUE;
}

int schema_kind(SchemaWalker *walker, const Node *map, const char *what, const Key *keys,
                const char *const *kinds, int fallback)
{
    const Node *given = node_get(map, "kind");
    int kind = given ? schema_choice(walker, given, "kind", kinds) : fallback;

    for (guint i = 0; kind >= 0 && i < map->keys->len; i++) {
        const Node *name = map->keys->pdata[i];
        const Key *key = find_key(keys, name->text);
        if (!key || !key->kinds || key->kinds & (1U << kind) || !node_get(map, key->name))
            continue;
        schema_fail(walker, name, "a %s of kind %s has no key \"%s\"; kind %s has", what,
                    kinds[kind], key->name, kinds[g_bit_nth_lsf(key->kinds, -1)]);
        return -1;
    }
    return kind;
}

gboolean bind_section(SchemaWalker *walker, const Key *key, const Node *value, void *field)
{
    return schema_map(walker, value, key->name, key->keys, field);
}
