/* A repository's "jobs". The mapping of a job is bound once for each cell of its matrix. */
#include <string.h>

#include "bot/config/schema.h"

/* With the site's name it must fit the context of a commit status. */
#define MAX_JOB_NAME_BYTES 190

/* One table describes both halves of a job. */
typedef struct {
    JobConfig config;
    JobSpec spec;
} Draft;

#define JOB(field) .offset = offsetof(Draft, config.field)
#define SPEC(field) .offset = offsetof(Draft, spec.field)

static void custom_key_free(gpointer data)
{
    CustomKey *custom = data;

    g_free(custom->key);
    g_free(custom->variable);
    g_clear_pointer(&custom->pattern, g_regex_unref);
    g_free(custom);
}

void job_config_free(JobConfig *job)
{
    job_spec_free(job->spec);
    g_strfreev(job->branches);
    g_ptr_array_unref(job->hosts);
    g_ptr_array_unref(job->custom);
    g_free(job);
}

static gboolean fail_unknown_host(SchemaWalker *walker, const Node *at)
{
    g_autoptr(GPtrArray) names = g_ptr_array_new();

    for (guint i = 0; i < walker->config->hosts->len; i++) {
        const HostSpec *host = walker->config->hosts->pdata[i];
        g_ptr_array_add(names, host->name);
        for (char **label = host->labels; *label; label++)
            g_ptr_array_add(names, *label);
    }
    g_ptr_array_add(names, NULL);
    return schema_unknown(walker, at, "host or label", (const char *const *)names->pdata);
}

static gboolean bind_job_hosts(SchemaWalker *walker, const Key *key, const Node *value, void *field)
{
    g_autoptr(GHashTable) taken = g_hash_table_new(NULL, NULL);

    if (node_count(value) == 0)
        return schema_fail(walker, value, "hosts is empty; leave it out to use any host");
    if (!schema_charge(walker, value, walker->config->hosts->len / 16))
        return FALSE;
    for (guint i = 0; i < node_count(value); i++) {
        const char *name = schema_text(walker, node_item(value, i), key->name);
        gboolean found = FALSE;
        if (!name)
            return FALSE;
        for (guint j = 0; j < walker->config->hosts->len; j++) {
            HostSpec *host = walker->config->hosts->pdata[j];
            if (strcmp(host->name, name) != 0 &&
                !g_strv_contains((const char *const *)host->labels, name))
                continue;
            found = TRUE;
            if (g_hash_table_add(taken, host))
                g_ptr_array_add(*(GPtrArray **)field, host);
        }
        if (!found)
            return fail_unknown_host(walker, node_item(value, i));
    }
    return TRUE;
}

/* A pattern that no branch can fit would drop the job without a word, and the site would be green
 * without it. */
static gboolean bind_branches(SchemaWalker *walker, const Key *key, const Node *value, void *field)
{
    if (!bind_list(walker, key, value, field))
        return FALSE;
    for (guint i = 0; i < node_count(value); i++) {
        const Node *item = node_item(value, i);
        if (strpbrk(item->text, NOT_IN_A_BRANCH ",|{$") || *item->text == '!' ||
            g_str_has_prefix(item->text, "refs/") || *item->text == '.')
            return schema_fail(walker, item,
                               "branches takes names in which only * and ? are special, such as "
                               "[main, \"v*\"], not \"%s\"",
                               item->text);
    }
    return TRUE;
}

static const Key source_keys[] = {
    {"clone", bind_clone, .offset = offsetof(SourceSpec, clone), .required = TRUE},
    {"ref", bind_text, .offset = offsetof(SourceSpec, ref)},
    {0},
};

static gboolean bind_sources(SchemaWalker *walker, const Key *key, const Node *value, void *field)
{
    g_autoptr(GHashTable) seen = schema_names_new();

    if (!schema_expect_map(walker, value, key->name))
        return FALSE;
    for (guint i = 0; i < value->keys->len; i++) {
        const Node *name = value->keys->pdata[i];
        SourceSpec *source = g_new0(SourceSpec, 1);
        source->name = g_strdup(name->text);
        source->ref = g_strdup("HEAD");
        g_ptr_array_add(*(GPtrArray **)field, source);
        if (!schema_name(walker, name, "source", seen) ||
            !schema_map(walker, value->items->pdata[i], "a source", source_keys, source))
            return FALSE;
    }
    return TRUE;
}

static gboolean bind_custom_key(SchemaWalker *walker, const Node *name, const Node *pattern,
                                GHashTable *seen, CustomKey *custom)
{
    if (!g_regex_match_simple("^[A-Za-z][A-Za-z0-9_-]*\\z", name->text, 0, 0))
        return schema_fail(walker, name, "a custom key is letters, digits, \"_\" and \"-\"");
    g_autofree char *upper = g_strdelimit(g_ascii_strup(name->text, -1), "-", '_');
    custom->key = g_strdup(name->text);
    custom->variable = g_strconcat("MPITALLY_CUSTOM_", upper, NULL);
    if (!schema_unique(walker, name, "variable", custom->variable, seen) ||
        !schema_text(walker, pattern, name->text))
        return FALSE;

    /* Alone first: "a)|(b" would compile inside the anchors, and escape them. */
    g_autoptr(GRegex) alone = schema_regex(walker, pattern, pattern->text);
    g_autofree char *whole = g_strdup_printf("\\A(?:%s)\\z", pattern->text);
    custom->pattern = alone ? schema_regex(walker, pattern, whole) : NULL;
    return custom->pattern != NULL;
}

static gboolean bind_custom(SchemaWalker *walker, const Key *key, const Node *value, void *field)
{
    g_autoptr(GHashTable) seen = schema_names_new();

    if (!schema_expect_map(walker, value, key->name))
        return FALSE;
    for (guint i = 0; i < value->keys->len; i++) {
        CustomKey *custom = g_new0(CustomKey, 1);
        g_ptr_array_add(*(GPtrArray **)field, custom);
        if (!bind_custom_key(walker, value->keys->pdata[i], value->items->pdata[i], seen, custom))
            return FALSE;
    }
    return TRUE;
}

static gboolean bind_mpi_errors(SchemaWalker *walker, const Key *key, const Node *value,
                                void *field)
{
    int choice = schema_choice(walker, value, key->name, key->choices);

    if (choice < 0)
        return FALSE;
    *(MpiErrors *)field = (MpiErrors)choice;
    return TRUE;
}

const Key job_keys[] = {
    {.name = "matrix"},
    {.name = "exclude"},
    {"branches", bind_branches, JOB(branches)},
    {"hosts", bind_job_hosts, JOB(hosts)},
    {"automatic", bind_bool, JOB(automatic)},
    {"custom", bind_custom, JOB(custom)},
    {"env", bind_env, SPEC(env)},
    {"setup", bind_text, SPEC(setup)},
    {"build", bind_text, SPEC(build)},
    {"build_timeout", bind_duration, SPEC(build_timeout_ms), .min = 1},
    {"incremental", bind_bool, JOB(incremental)},
    {"builds_mpi", bind_bool, SPEC(builds_mpi)},
    {"record", bind_bool, SPEC(record)},
    {"mpi_errors", bind_mpi_errors, SPEC(mpi_errors), .choices = mpi_errors_names},
    {"log_limit", bind_size, SPEC(log_limit_bytes), .min = 1},
    {"sources", bind_sources, SPEC(sources), .keys = source_keys, .named = TRUE},
    {"artifacts", bind_globs, SPEC(artifacts)},
    {"suites", bind_suites, SPEC(suites), .keys = suite_keys, .named = TRUE},
    {0},
};

/* Jenkins runs its own job rather than these steps, so it is the default only for a job that has
 * none, or where there is no other host. Without steps, any other host would pass at once. */
static gboolean settle_hosts(SchemaWalker *walker, const Node *map, JobConfig *job)
{
    const GPtrArray *all = walker->config->hosts;
    gboolean has_steps = job->spec->build || job->spec->suites->len > 0;

    for (guint i = 0; !node_get(map, "hosts") && i < all->len; i++) {
        if (host_caps(all->pdata[i])->runs_whole_job != has_steps)
            g_ptr_array_add(job->hosts, all->pdata[i]);
    }
    gboolean any = job->hosts->len == 0;
    for (guint i = 0; any && i < all->len; i++)
        g_ptr_array_add(job->hosts, all->pdata[i]);
    for (guint i = 0; !has_steps && i < job->hosts->len; i++) {
        if (!host_caps(job->hosts->pdata[i])->runs_whole_job)
            return schema_fail(walker, map, "job \"%s\" needs build or suites", job->spec->name);
    }
    return schema_charge(walker, &(Node){.line = map->line, .column = map->column, .nodes = 1},
                         job->hosts->len);
}

static gboolean bind_cell(SchemaWalker *walker, const Node *map, const char *name, GStrv cell)
{
    JobConfig *job = g_new0(JobConfig, 1);

    job->spec = job_spec_new(name);
    job->branches = g_new0(char *, 1);
    job->hosts = g_ptr_array_new();
    job->custom = g_ptr_array_new_with_free_func(custom_key_free);
    job->automatic = TRUE;
    g_strfreev(job->spec->matrix);
    job->spec->matrix = g_strdupv(cell);
    g_ptr_array_add(walker->repo->jobs, job);

    Draft draft = {*job, *job->spec};
    gboolean ok = schema_map(walker, map, "a job", job_keys, &draft);
    *job = draft.config;
    *job->spec = draft.spec;
    if (!ok)
        return FALSE;
    if (job->custom->len > 0 && job->automatic && node_get(map, "automatic"))
        return schema_fail(walker, node_get(map, "automatic"),
                           "a job with custom runs only when it is named, with its values");
    job->automatic &= job->custom->len == 0;
    return settle_hosts(walker, map, job);
}

static gboolean check_job_key(SchemaWalker *walker, const Node *key)
{
    g_auto(GStrv) parts = g_strsplit(key->text, "/", -1);
    gboolean ok = *parts && *key->text != '-' && !strpbrk(key->text, "*?");

    for (char **part = parts; ok && *part; part++)
        ok = matrix_is_name_part(*part);
    return ok || schema_fail(walker, key,
                             "a job's name holds no space, \"*\" or \"?\", no part between slashes "
                             "is empty, \".\" or \"..\", and it cannot start with \"-\": \"%s\"",
                             key->text);
}

static gboolean bind_job(SchemaWalker *walker, const Node *key, const Node *map, GHashTable *seen)
{
    if (!check_job_key(walker, key) || !schema_expect_map(walker, map, "a job"))
        return FALSE;
    g_autoptr(GPtrArray) cells = matrix_expand(walker, map);
    if (!cells)
        return FALSE;
    if (walker->repo->jobs->len + cells->len > CONFIG_MAX_JOBS)
        return schema_fail(walker, key, "more than the limit of 1,024 jobs in a repository");

    for (guint i = 0; i < cells->len; i++) {
        g_autoptr(GString) name = g_string_new(key->text);
        for (char **pair = cells->pdata[i]; *pair; pair++)
            g_string_append_printf(name, "/%s", strchr(*pair, '=') + 1);
        if (name->len > MAX_JOB_NAME_BYTES)
            return schema_fail(walker, key, "a job's name is longer than the limit of %d bytes: %s",
                               MAX_JOB_NAME_BYTES, name->str);
        if (!schema_unique(walker, key, "job", name->str, seen) ||
            !bind_cell(walker, map, name->str, cells->pdata[i]))
            return FALSE;
    }
    return TRUE;
}

gboolean bind_jobs(SchemaWalker *walker, const Key *key, const Node *value,
                   void *field G_GNUC_UNUSED)
{
    g_autoptr(GHashTable) seen = schema_names_new();

    if (!schema_expect_map(walker, value, key->name))
        return FALSE;
    for (guint i = 0; i < value->keys->len; i++) {
        if (!bind_job(walker, value->keys->pdata[i], value->items->pdata[i], seen))
            return FALSE;
    }
    repo_list_selectors(walker->repo);
    return TRUE;
}
