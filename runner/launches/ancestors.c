/* Reads the notes of recorder/ancestor.h. They come from the code under test. */
#include "runner/launches/ancestors.h"

#include <string.h>

#include "runner/recorder/ancestor.h"

#define MAX_CHAIN 32

static void ancestor_free(gpointer data)
{
    Ancestor *ancestor = data;

    g_free(ancestor->id);
    g_free(ancestor->parent_id);
    g_free(ancestor->cwd);
    g_free(ancestor->test);
    g_free(ancestor->running_test);
    g_free(ancestor->log);
    g_free(ancestor->program);
    g_ptr_array_unref(ancestor->args);
    g_array_unref(ancestor->env);
    g_free(ancestor);
}

void ancestors_init(Ancestors *ancestors)
{
    ancestors->all = g_ptr_array_new_with_free_func(ancestor_free);
    ancestors->by_id = g_hash_table_new(g_str_hash, g_str_equal);
}

static void take_string(char **field, const char *entry, const char *key)
{
    if (!g_str_has_prefix(entry, key))
        return;
    g_free(*field);
    *field = g_strdup(entry + strlen(key));
}

static void take_entry(Ancestor *ancestor, const char *entry)
{
    take_string(&ancestor->parent_id, entry, "parent=");
    take_string(&ancestor->cwd, entry, "cwd=");
    take_string(&ancestor->test, entry, "test=");
    take_string(&ancestor->log, entry, "log=");
    take_string(&ancestor->program, entry, "program=");
    if (g_str_has_prefix(entry, "count="))
        ancestor->count = (guint)g_ascii_strtoull(entry + strlen("count="), NULL, 10);
    if (g_str_has_prefix(entry, "arg="))
        g_ptr_array_add(ancestor->args, g_strdup(entry + strlen("arg=")));
    if (g_str_has_prefix(entry, "env=")) {
        guint32 hash = (guint32)g_ascii_strtoull(entry + strlen("env="), NULL, 16);

        g_array_append_val(ancestor->env, hash);
    }
}

Ancestor *ancestors_add(Ancestors *ancestors, const char *file_name, const char *bytes, gsize len)
{
    Ancestor *ancestor = g_new(Ancestor, 1);

    *ancestor = (Ancestor){.kind = *file_name,
                           .id = g_strndup(file_name, strlen(ANCESTOR_NONE)),
                           .parent_id = g_strdup(""),
                           .cwd = g_strdup(""),
                           .log = g_strdup(""),
                           .program = g_strdup(""),
                           .args = g_ptr_array_new_with_free_func(g_free),
                           .env = g_array_new(FALSE, FALSE, sizeof(guint32))};
    for (const char *end; (end = memchr(bytes, '\0', len)); bytes = end + 1) {
        take_entry(ancestor, bytes);
        len -= end + 1 - bytes;
    }
    g_ptr_array_add(ancestors->all, ancestor);
    g_hash_table_insert(ancestors->by_id, ancestor->id, ancestor);
    return ancestor;
}

GPtrArray *ancestors_chain(const Ancestors *ancestors, const char *id)
{
    GPtrArray *chain = g_ptr_array_new();
    Ancestor *ancestor = id ? g_hash_table_lookup(ancestors->by_id, id) : NULL;

    for (; ancestor && chain->len < MAX_CHAIN;
         ancestor = g_hash_table_lookup(ancestors->by_id, ancestor->parent_id))
        g_ptr_array_insert(chain, 0, ancestor);
    return chain;
}

/* Borrowed: the status of the outermost launcher that was seen to exit, or NULL. */
static const char *launcher_status(const Ancestors *ancestors, const char *id)
{
    g_autoptr(GPtrArray) chain = ancestors_chain(ancestors, id);

    for (guint i = 0; i < chain->len; i++) {
        const Ancestor *launcher = chain->pdata[i];

        for (guint j = 0; launcher->kind == ANCESTOR_LAUNCHER && j < ancestors->all->len; j++) {
            const Ancestor *end = ancestors->all->pdata[j];

            if (end->kind == ANCESTOR_LAUNCHER_END && strcmp(end->parent_id, launcher->id) == 0)
                return end->args->len == 1 ? end->args->pdata[0] : NULL;
        }
    }
    return NULL;
}

gboolean ancestors_launcher_succeeded(const Ancestors *ancestors, const char *id)
{
    return g_strcmp0(launcher_status(ancestors, id), "0") == 0;
}

gboolean ancestors_launcher_failed(const Ancestors *ancestors, const char *id)
{
    const char *status = launcher_status(ancestors, id);

    return status && strcmp(status, "0") != 0;
}

const char *ancestor_option(const Ancestor *ancestor, const char *option)
{
    gsize len = strlen(option);

    for (guint i = 1; i < ancestor->args->len; i++) {
        const char *word = ancestor->args->pdata[i];

        if (strncmp(word, option, len) != 0)
            continue;
        if (word[len] == '=')
            return word + len + 1;
        if (!word[len] && i + 1 < ancestor->args->len)
            return ancestor->args->pdata[i + 1];
    }
    return NULL;
}

void ancestors_clear(Ancestors *ancestors)
{
    g_hash_table_unref(ancestors->by_id);
    g_ptr_array_unref(ancestors->all);
}
