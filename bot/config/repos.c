/* The "repos" section, without the jobs and the expected failures. */
#include <string.h>

#include "bot/config/schema.h"

#define REPO(field) .offset = offsetof(RepoConfig, field)
#define JENKINS(field) .offset = offsetof(JenkinsSpec, field)

static const char *const verdicts[] = {"new", "base", "flaky", "known", "unknown", NULL};
static const char *const match_modes[] = {"line", "anywhere", NULL};

static void watch_free(gpointer data)
{
    Watch *watch = data;

    g_free(watch->branch);
    g_strfreev(watch->jobs);
    g_free(watch);
}

static RepoConfig *repo_config_new(const char *name)
{
    RepoConfig *repo = g_new0(RepoConfig, 1);

    repo->name = g_strdup(name);
    repo->submodule_urls = g_new0(char *, 1);
    repo->allow_test = g_strsplit("write", " ", -1);
    repo->allow_manage = g_strsplit("write", " ", -1);
    repo->aliases =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_strfreev);
    repo->retries = 2;
    repo->race_tries = 10;
    repo->race_budget_ms = (gint64)15 * 60 * 1000;
    repo->compare_base = TRUE;
    repo->base_max_age_ms = (gint64)24 * 3600 * 1000;
    repo->max_lost_percent = 10;
    repo->blocking = g_strsplit("new unknown", " ", -1);
    repo->known = g_ptr_array_new_with_free_func((GDestroyNotify)known_failure_free);
    repo->known_index = known_failure_index_new();
    repo->watch = g_ptr_array_new_with_free_func(watch_free);
    repo->jobs = g_ptr_array_new_with_free_func((GDestroyNotify)job_config_free);
    repo->selectors = g_new0(char *, 1);
    return repo;
}

void repo_config_free(RepoConfig *repo)
{
    g_free(repo->name);
    g_free(repo->clone);
    g_strfreev(repo->submodule_urls);
    g_strfreev(repo->allow_test);
    g_strfreev(repo->allow_manage);
    g_free(repo->thumbs_up_label);
    g_free(repo->thumbs_down_label);
    g_hash_table_unref(repo->aliases);
    g_strfreev(repo->blocking);
    g_ptr_array_unref(repo->known);
    g_hash_table_unref(repo->known_index);
    g_ptr_array_unref(repo->watch);
    g_ptr_array_unref(repo->jobs);
    g_strfreev(repo->selectors);
    if (repo->notify)
        jenkins_spec_clear(repo->notify);
    g_free(repo->notify);
    g_free(repo);
}

static gboolean bind_role(SchemaWalker *walker, const Key *key, const Node *value, void *field)
{
    static const char *const forms[] = {"write",    "admin",         "user:NAME",
                                        "org:NAME", "team:ORG/SLUG", NULL};

    if (!bind_list(walker, key, value, field))
        return FALSE;
    for (guint i = 0; i < node_count(value); i++) {
        const Node *item = node_item(value, i);
        if (!g_regex_match_simple("^(write|admin|(user|org):[][\\w.-]+|team:[\\w.-]+/[\\w.-]+)\\z",
                                  item->text, 0, 0))
            return schema_unknown(walker, item, "role", forms);
    }
    return TRUE;
}

static gboolean bind_match(SchemaWalker *walker, const Key *key, const Node *value, void *field)
{
    int mode = schema_choice(walker, value, key->name, key->choices);

    *(gboolean *)field = mode > 0;
    return mode >= 0;
}

static gboolean bind_blocking(SchemaWalker *walker, const Key *key, const Node *value, void *field)
{
    if (!bind_list(walker, key, value, field))
        return FALSE;
    return g_strv_contains(*(const char *const **)field, "new") ||
           schema_fail(walker, value,
                       "blocking must hold \"new\", or a pull request that breaks a test is green");
}

/* The jobs that a list of selectors names, each once. */
static GPtrArray *select_all(SchemaWalker *walker, const Node *selectors, const char *branch)
{
    g_autoptr(GPtrArray) all = g_ptr_array_new();
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);

    if (!schema_charge(walker, selectors, walker->repo->jobs->len))
        return NULL;
    for (guint i = 0; i < node_count(selectors); i++) {
        const Node *item = node_item(selectors, i);
        if (!schema_text(walker, item, "a job's name"))
            return NULL;
        g_autoptr(GPtrArray) jobs = repo_select_jobs(walker->repo, branch, item->text);
        const char *nearest = jobs->len ? NULL : repo_nearest_job(walker->repo, item->text);
        if (jobs->len == 0) {
            g_autofree char *hint = nearest && g_ascii_strcasecmp(nearest, item->text) != 0
                                        ? g_strdup_printf(" (did you mean \"%s\"?)", nearest)
                                        : g_strdup("");
            schema_fail(walker, item, "\"%s\" names no job%s%s%s", item->text,
                        branch ? " for the branch " : "", branch ? branch : "", hint);
            return NULL;
        }
        for (guint j = 0; j < jobs->len; j++) {
            if (g_hash_table_add(seen, jobs->pdata[j]))
                g_ptr_array_add(all, jobs->pdata[j]);
        }
    }
    return g_steal_pointer(&all);
}

static gboolean bind_alias(SchemaWalker *walker, const Node *name, const Node *selectors)
{
    if (!*name->text || strpbrk(name->text, "*? \t\r\n"))
        return schema_fail(walker, name, "an alias holds no space, \"*\" or \"?\"");
    if (repo_find_job(walker->repo, name->text))
        return schema_fail(walker, name, "\"%s\" is already the name of a job", name->text);
    g_autoptr(GPtrArray) jobs = select_all(walker, selectors, NULL);
    if (!jobs)
        return FALSE;
    if (jobs->len == 0)
        return schema_fail(walker, selectors, "alias \"%s\" names no job", name->text);

    for (guint i = 0; i < jobs->len; i++) {
        const JobConfig *job = jobs->pdata[i];
        if (job->custom->len > 0)
            return schema_fail(walker, selectors, "\"%s\" has custom, so only its own name runs it",
                               job->spec->name);
    }
    GStrv names = g_new0(char *, jobs->len + 1);
    for (guint i = 0; i < jobs->len; i++)
        names[i] = g_strdup(((const JobConfig *)jobs->pdata[i])->spec->name);
    g_hash_table_insert(walker->repo->aliases, g_strdup(name->text), names);
    return TRUE;
}

static gboolean bind_aliases(SchemaWalker *walker, const Key *key, const Node *value,
                             void *field G_GNUC_UNUSED)
{
    g_autoptr(GHashTable) seen = schema_names_new();

    if (!schema_expect_map(walker, value, key->name))
        return FALSE;
    if (value->keys->len > CONFIG_MAX_JOBS)
        return schema_fail(walker, value, "more than the limit of 1,024 aliases in a repository");
    for (guint i = 0; i < value->keys->len; i++) {
        const Node *name = value->keys->pdata[i];
        if (!schema_unique(walker, name, "alias", name->text, seen) ||
            !bind_alias(walker, name, value->items->pdata[i]))
            return FALSE;
    }
    repo_list_selectors(walker->repo);
    return TRUE;
}

static gboolean bind_branch(SchemaWalker *walker, const Key *key, const Node *value, void *field)
{
    if (!bind_text(walker, key, value, field))
        return FALSE;
    return !strpbrk(value->text, NOT_IN_A_BRANCH "*?") ||
           schema_fail(walker, value, "watch takes a branch's exact name, not \"%s\"", value->text);
}

static const Key watch_keys[] = {
    {"branch", bind_branch, .offset = offsetof(Watch, branch), .required = TRUE},
    {"every", bind_duration, .offset = offsetof(Watch, every_ms), .min = 1},
    {"jobs", bind_list, .offset = offsetof(Watch, jobs)},
    {0},
};

static gboolean bind_watch(SchemaWalker *walker, const Key *key, const Node *value, void *field)
{
    for (guint i = 0; i < node_count(value); i++) {
        const Node *item = node_item(value, i);
        Watch *watch = g_new0(Watch, 1);
        watch->jobs = g_new0(char *, 1);
        g_ptr_array_add(*(GPtrArray **)field, watch);
        if (!(item->kind == NODE_SCALAR ? bind_branch(walker, key, item, &watch->branch)
                                        : bind_section(walker, key, item, watch)))
            return FALSE;
        const Node *selectors = node_get(item, "jobs");
        g_autoptr(GPtrArray) jobs = selectors ? select_all(walker, selectors, watch->branch) : NULL;
        if (selectors && !jobs)
            return FALSE;
    }
    return TRUE;
}

static gboolean bind_merge_queue(SchemaWalker *walker, const Key *key, const Node *value,
                                 void *field)
{
    if (!bind_bool(walker, key, value, field))
        return FALSE;
    if (*(gboolean *)field && walker->config->forge.kind != FORGE_GITHUB)
        return schema_fail(walker, value, "merge_queue needs a forge of kind github");
    return TRUE;
}

static gboolean bind_notify(SchemaWalker *walker, const Key *key, const Node *value, void *field)
{
    JenkinsSpec *jenkins = g_new0(JenkinsSpec, 1);

    *(JenkinsSpec **)field = jenkins;
    return bind_section(walker, key, value, jenkins) &&
           schema_check_jenkins(walker, value, jenkins);
}

static const Key notify_keys[] = {
    {"url", bind_url, JENKINS(url)},          {"job", bind_text, JENKINS(job)},
    {"user", bind_text, JENKINS(user)},       {"token_file", bind_path, JENKINS(token_file)},
    {"ca_file", bind_path, JENKINS(ca_file)}, {0},
};

static const Key allow_keys[] = {
    {"test", bind_role, REPO(allow_test)},
    {"manage", bind_role, REPO(allow_manage)},
    {0},
};

static const Key thumbs_keys[] = {
    {"up", bind_text, REPO(thumbs_up_label)},
    {"down", bind_text, REPO(thumbs_down_label)},
    {0},
};

const Key repo_keys[] = {
    {"clone", bind_clone, REPO(clone)},
    {"submodule_urls", bind_list, REPO(submodule_urls)},
    {"allow", bind_section, .keys = allow_keys},
    {"match", bind_match, REPO(match_anywhere), .choices = match_modes},
    {"thumbs", bind_section, .keys = thumbs_keys},
    {"drafts", bind_bool, REPO(test_drafts)},
    {"merge_queue", bind_merge_queue, REPO(merge_queue)},
    {"retries", bind_int, REPO(retries), .max = 100},
    {"race_tries", bind_int, REPO(race_tries), .min = 2, .max = 100},
    {"race_budget", bind_duration, REPO(race_budget_ms)},
    {"base_max_age", bind_duration, REPO(base_max_age_ms)},
    {"max_lost_tests", bind_percent, REPO(max_lost_percent)},
    {"compare_base", bind_bool, REPO(compare_base)},
    {"blocking", bind_blocking, REPO(blocking), .choices = verdicts},
    {"notify", bind_notify, REPO(notify), .keys = notify_keys},
    {"jobs", bind_jobs, .keys = job_keys, .named = TRUE},
    {.name = "aliases", .bind = bind_aliases},
    {"watch", bind_watch, REPO(watch), .keys = watch_keys},
    {"expected_failures", bind_known, .keys = known_keys},
    {0},
};

gboolean bind_repos(SchemaWalker *walker, const Key *key, const Node *value, void *field)
{
    g_autoptr(GHashTable) seen = schema_names_new();

    if (!schema_expect_map(walker, value, key->name))
        return FALSE;
    for (guint i = 0; i < value->keys->len; i++) {
        const Node *name = value->keys->pdata[i];
        if (!g_regex_match_simple("^(?!\\.+/)[A-Za-z0-9_.-]+/(?!\\.+\\z)[A-Za-z0-9_.-]+\\z",
                                  name->text, 0, 0))
            return schema_fail(walker, name, "a repository is named OWNER/NAME, not \"%s\"",
                               name->text);
        walker->repo = repo_config_new(name->text);
        g_ptr_array_add(*(GPtrArray **)field, walker->repo);
        if (walker->config->forge.kind == FORGE_LOCAL)
            walker->repo->clone = g_strdup(walker->dir);
        if (!schema_unique(walker, name, "repository", name->text, seen) ||
            !schema_map(walker, value->items->pdata[i], "a repository", repo_keys, walker->repo))
            return FALSE;
    }
    return TRUE;
}
