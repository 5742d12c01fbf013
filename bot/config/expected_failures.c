/* Expected failures: reading the rules. */

#include "bot/config/schema.h"

#define RULE(field) .offset = offsetof(KnownFailure, field)

const Key known_keys[] = {
    {"job", bind_text, RULE(job)},
    {"suite", bind_text, RULE(suite)},
    {"test", bind_text, RULE(test)},
    {"ranks", bind_int, RULE(ranks), .min = 1, .max = 1000000},
    {"reason", bind_text, RULE(reason)},
    {.name = "xfail_conf"},
    {0},
};

static KnownFailure *known_failure_new(void)
{
    KnownFailure *rule = g_new0(KnownFailure, 1);

    rule->job = g_strdup("*");
    rule->suite = g_strdup("*");
    rule->test = g_strdup("*");
    return rule;
}

static gboolean check_scope(SchemaWalker *walker, const Node *map, const KnownFailure *rule)
{
    const Node *job_node = node_get(map, "job");

    if (!schema_charge(walker, map, walker->repo->jobs->len / 16))
        return FALSE;
    for (guint i = 0; job_node && i < walker->repo->jobs->len; i++) {
        if (job_name_fits(rule->job, ((const JobConfig *)walker->repo->jobs->pdata[i])->spec->name))
            return TRUE;
    }
    return !job_node ||
           schema_unknown(walker, job_node, "job", (const char *const *)walker->repo->selectors);
}

static gboolean bind_rule(SchemaWalker *walker, const Key *key, const Node *map)
{
    g_autoptr(KnownFailure) rule = known_failure_new();
    const Node *file = node_get(map, "xfail_conf");

    if (!bind_section(walker, key, map, rule) || !check_scope(walker, map, rule))
        return FALSE;
    if (file && (rule->reason || node_get(map, "test")))
        return schema_fail(walker, map, "with xfail_conf, the file gives the tests and reasons");
    if (file) {
        if (!schema_text(walker, file, "xfail_conf"))
            return FALSE;
        g_autofree char *path = schema_path(walker, file->text);
        return xfail_read(walker, file, path, rule);
    }
    if (!rule->reason)
        return schema_fail(walker, map, "an expected failure needs the key \"reason\"");
    if (!node_get(map, "test") && !node_get(map, "suite") && !node_get(map, "job"))
        return schema_fail(walker, map, "an expected failure needs a test, suite or job");
    repo_add_known_failure(walker->repo, g_steal_pointer(&rule));
    return TRUE;
}

gboolean bind_known(SchemaWalker *walker, const Key *key, const Node *value,
                    void *field G_GNUC_UNUSED)
{
    for (guint i = 0; i < node_count(value); i++) {
        if (!bind_rule(walker, key, node_item(value, i)))
            return FALSE;
    }
    return TRUE;
}
