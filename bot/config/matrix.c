/* Expands a job's "matrix" and "exclude" into cells. */
#include <string.h>

#include "bot/config/schema.h"

#define MAX_COMBINATIONS 65536
#define MAX_AXES 32

gboolean matrix_is_name_part(const char *text)
{
    for (const char *at = text; *at; at = g_utf8_next_char(at)) {
        gunichar character = g_utf8_get_char(at);
        if (character == '/' || g_unichar_isspace(character) || !g_unichar_isgraph(character))
            return FALSE;
    }
    return *text && strcmp(text, ".") != 0 && strcmp(text, "..") != 0;
}

static gboolean check_axis(SchemaWalker *walker, const Node *job, const Node *key,
                           const Node *values)
{
    g_autoptr(GHashTable) seen = schema_names_new();

    if (!g_regex_match_simple("^[a-z_][a-z0-9_]*\\z", key->text, 0, 0))
        return schema_fail(walker, key,
                           "a matrix key is a lower-case shell name, such as mpi or build_type, "
                           "not \"%s\"",
                           key->text);
    if (node_get(node_get(job, "env"), key->text))
        return schema_fail(walker, key, "\"%s\" is both a matrix key and in env", key->text);
    if (node_count(values) == 0)
        return schema_fail(walker, values, "matrix key \"%s\" has no values", key->text);
    for (guint i = 0; i < node_count(values); i++) {
        const Node *value = node_item(values, i);
        if (!schema_text(walker, value, "an item of a matrix"))
            return FALSE;
        if (!matrix_is_name_part(value->text))
            return schema_fail(walker, value,
                               "a matrix value is part of a job's name, so it holds no \"/\" or "
                               "space and is not \".\" or \"..\": \"%s\"",
                               value->text);
        if (!schema_unique(walker, value, "matrix value", value->text, seen))
            return FALSE;
    }
    return TRUE;
}

static gboolean holds(const Node *values, const char *text)
{
    for (guint i = 0; i < node_count(values); i++) {
        if (g_strcmp0(node_item(values, i)->text, text) == 0)
            return TRUE;
    }
    return FALSE;
}

static gboolean fail_not_among(SchemaWalker *walker, const Node *at, const char *what,
                               const Node *const *nodes, guint count)
{
    g_autofree const char **texts = g_new0(const char *, count + 1);

    for (guint i = 0; i < count; i++)
        texts[i] = nodes[i]->text;
    return schema_unknown(walker, at, what, texts);
}

static int axis_index(const Node *matrix, const char *key)
{
    for (guint i = 0; i < matrix->keys->len; i++) {
        if (strcmp(((const Node *)matrix->keys->pdata[i])->text, key) == 0)
            return (int)i;
    }
    return -1;
}

static gboolean check_exclusion(SchemaWalker *walker, const Node *matrix, const Node *rule)
{
    if (rule->keys->len == 0)
        return schema_fail(walker, rule, "exclude takes mappings of matrix keys to values");
    for (guint i = 0; i < rule->keys->len; i++) {
        const Node *key = rule->keys->pdata[i];
        int axis = axis_index(matrix, key->text);
        if (axis < 0)
            return fail_not_among(walker, key, "matrix key",
                                  (const Node *const *)matrix->keys->pdata, matrix->keys->len);
        const Node *values = matrix->items->pdata[axis];
        const Node *const *each =
            values->kind == NODE_LIST ? (const Node *const *)values->items->pdata : &values;
        for (guint j = 0; j < node_count(rule->items->pdata[i]); j++) {
            const Node *value = node_item(rule->items->pdata[i], j);
            if (!schema_text(walker, value, key->text))
                return FALSE;
            if (!holds(values, value->text))
                return fail_not_among(walker, value, "matrix value", each, node_count(values));
        }
    }
    return TRUE;
}

static gboolean is_excluded(const Node *matrix, const Node *exclude, const char *const *values)
{
    for (guint i = 0; i < node_count(exclude); i++) {
        const Node *rule = node_item(exclude, i);
        gboolean fits = TRUE;
        for (guint j = 0; fits && j < rule->keys->len; j++) {
            const Node *key = rule->keys->pdata[j];
            fits = holds(rule->items->pdata[j], values[axis_index(matrix, key->text)]);
        }
        if (fits)
            return TRUE;
    }
    return FALSE;
}

/* The number of combinations, or 0. */
static gsize check_matrix(SchemaWalker *walker, const Node *job, const Node *matrix,
                          const Node *exclude)
{
    gsize count = 1;

    if (!schema_expect_map(walker, matrix, "matrix"))
        return 0;
    if (matrix->keys->len > MAX_AXES)
        return schema_fail(walker, matrix, "more than the limit of %d matrix keys", MAX_AXES);
    for (guint i = 0; i < matrix->keys->len; i++) {
        if (!check_axis(walker, job, matrix->keys->pdata[i], matrix->items->pdata[i]))
            return 0;
        count *= node_count(matrix->items->pdata[i]);
        if (count > MAX_COMBINATIONS)
            return schema_fail(walker, matrix,
                               "more than the limit of 1,024 jobs in a repository (and of 65,536 "
                               "combinations before exclude)");
    }
    if (exclude && !schema_charge(walker, exclude, count))
        return 0;
    for (guint i = 0; i < node_count(exclude); i++) {
        if (!check_exclusion(walker, matrix, node_item(exclude, i)))
            return 0;
    }
    return count;
}

GPtrArray *matrix_expand(SchemaWalker *walker, const Node *job)
{
    g_autoptr(GPtrArray) cells = g_ptr_array_new_with_free_func((GDestroyNotify)g_strfreev);
    const Node *matrix = node_get(job, "matrix");
    const Node *exclude = node_get(job, "exclude");

    if (!matrix && node_count(exclude) > 0) {
        schema_fail(walker, exclude, "exclude needs a matrix");
        return NULL;
    }
    gsize count = matrix ? check_matrix(walker, job, matrix, exclude) : 1;
    guint axes = matrix ? matrix->keys->len : 0;
    /* One cell past the limit is enough for the caller to refuse them. */
    for (gsize number = 0; number < count && cells->len <= CONFIG_MAX_JOBS; number++) {
        const char *values[MAX_AXES] = {NULL};
        gsize rest = number;
        for (guint i = axes; i-- > 0;) {
            const Node *axis = matrix->items->pdata[i];
            values[i] = node_item(axis, rest % node_count(axis))->text;
            rest /= node_count(axis);
        }
        if (is_excluded(matrix, exclude, values))
            continue;
        if (!schema_charge(walker, job, 1))
            return NULL;
        GStrv cell = g_new0(char *, axes + 1);
        for (guint i = 0; i < axes; i++)
            cell[i] = g_strconcat(((Node *)matrix->keys->pdata[i])->text, "=", values[i], NULL);
        g_ptr_array_add(cells, cell);
    }
    if (count > 0 && cells->len == 0)
        schema_fail(walker, exclude, "exclude leaves no job");
    return cells->len > 0 ? g_steal_pointer(&cells) : NULL;
}
