/* Finds jobs by what people type. */

#include "bot/config/schema.h"
#include "mpitally/util/text.h"

const JobConfig *repo_find_job(const RepoConfig *repo, const char *name)
{
    for (guint i = 0; name && i < repo->jobs->len; i++) {
        const JobConfig *job = repo->jobs->pdata[i];
        if (g_ascii_strcasecmp(job->spec->name, name) == 0)
            return job;
    }
    return NULL;
}

gboolean job_config_applies(const JobConfig *job, const char *branch)
{
    for (char **pattern = job->branches; branch && *pattern; pattern++) {
        if (text_glob(*pattern, branch))
            return TRUE;
    }
    return !branch || !*job->branches;
}

GPtrArray *repo_automatic_jobs(const RepoConfig *repo, const char *branch)
{
    GPtrArray *jobs = g_ptr_array_new();

    for (guint i = 0; i < repo->jobs->len; i++) {
        JobConfig *job = repo->jobs->pdata[i];
        if (job->automatic && job_config_applies(job, branch))
            g_ptr_array_add(jobs, job);
    }
    return jobs;
}

gboolean job_name_fits(const char *selector, const char *name)
{
    g_autofree char *whole = g_ascii_strdown(selector, -1);
    g_autofree char *leading = g_strconcat(whole, g_str_has_suffix(whole, "/") ? "*" : "/*", NULL);
    g_autofree char *lower = g_ascii_strdown(name, -1);

    return text_glob(whole, lower) || text_glob(leading, lower);
}

static const char *const *find_alias(const RepoConfig *repo, const char *selector)
{
    GHashTableIter each;
    gpointer name = NULL;
    gpointer jobs = NULL;

    g_hash_table_iter_init(&each, repo->aliases);
    while (g_hash_table_iter_next(&each, &name, &jobs)) {
        if (g_ascii_strcasecmp(name, selector) == 0)
            return jobs;
    }
    return NULL;
}

GPtrArray *repo_select_jobs(const RepoConfig *repo, const char *branch, const char *selector)
{
    const JobConfig *exact = repo_find_job(repo, selector);
    const char *const *alias = find_alias(repo, selector);
    GPtrArray *jobs = g_ptr_array_new();

    for (guint i = 0; i < repo->jobs->len; i++) {
        JobConfig *job = repo->jobs->pdata[i];
        gboolean fits = job == exact;
        if (!exact && job->custom->len == 0)
            fits = alias ? g_strv_contains(alias, job->spec->name)
                         : job_name_fits(selector, job->spec->name);
        if (fits && job_config_applies(job, branch))
            g_ptr_array_add(jobs, job);
    }
    return jobs;
}

void repo_list_selectors(RepoConfig *repo)
{
    g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GList) aliases =
        g_list_sort(g_hash_table_get_keys(repo->aliases), (GCompareFunc)strcmp);
    GPtrArray *all = g_ptr_array_new();

    for (const GList *alias = aliases; alias; alias = alias->next)
        g_ptr_array_add(all, g_strdup(alias->data));
    for (guint i = 0; i < repo->jobs->len; i++) {
        const JobConfig *job = repo->jobs->pdata[i];
        const char *name = job->spec->name;
        for (gsize len = job->custom->len ? strlen(name) : 1; name[len - 1]; len++) {
            g_autofree char *leading = !name[len] || name[len] == '/' ? g_strndup(name, len) : NULL;
            if (leading && !g_hash_table_contains(seen, leading)) {
                g_hash_table_add(seen, leading);
                g_ptr_array_add(all, g_steal_pointer(&leading));
            }
        }
    }
    g_ptr_array_add(all, NULL);
    g_strfreev(repo->selectors);
    repo->selectors = (GStrv)g_ptr_array_free(all, FALSE);
}

static GStrv split_parts(const char *name)
{
    g_autofree char *lower = g_ascii_strdown(name, -1);
    return g_strsplit_set(lower, "/:", -1);
}

/* The shortest name that has all of the selector's parts, in any order. */
static const char *with_same_parts(const RepoConfig *repo, const char *selector)
{
    g_auto(GStrv) wanted = split_parts(selector);
    const char *best = NULL;
    guint fewest = G_MAXUINT;

    for (char **name = repo->selectors; *wanted && *name; name++) {
        g_auto(GStrv) parts = split_parts(*name);
        gboolean fits = g_strv_length(parts) < fewest;
        for (char **part = wanted; fits && *part; part++)
            fits = g_strv_contains((const char *const *)parts, *part);
        if (fits) {
            best = *name;
            fewest = g_strv_length(parts);
        }
    }
    return best;
}

const char *repo_nearest_job(const RepoConfig *repo, const char *selector)
{
    const char *reordered = with_same_parts(repo, selector);
    return reordered ? reordered : text_nearest(selector, (const char *const *)repo->selectors);
}
