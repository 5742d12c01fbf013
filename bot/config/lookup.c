/* Questions about a configuration that has been read. */
#include <string.h>

#include "bot/config/schema.h"
#include "mpitally/util/error.h"
#include "mpitally/util/text.h"

const HostSpec *config_find_host(const Config *config, const char *name)
{
    for (guint i = 0; i < config->hosts->len; i++) {
        const HostSpec *host = config->hosts->pdata[i];
        if (g_strcmp0(host->name, name) == 0)
            return host;
    }
    return NULL;
}

const RepoConfig *config_find_repo(const Config *config, const char *name)
{
    for (guint i = 0; name && i < config->repos->len; i++) {
        const RepoConfig *repo = config->repos->pdata[i];
        if (g_ascii_strcasecmp(repo->name, name) == 0)
            return repo;
    }
    return NULL;
}

const CustomFormat *config_find_format(const Config *config, const char *name)
{
    for (guint i = 0; i < config->formats->len; i++) {
        const CustomFormat *format = config->formats->pdata[i];
        if (g_strcmp0(format->name, name) == 0)
            return format;
    }
    return NULL;
}

const RepoConfig *config_pick_repo(const Config *config, const char *name, GError **error)
{
    const RepoConfig *found = config_find_repo(config, name);
    g_autoptr(GString) choices = g_string_new(NULL);

    if (found)
        return found;
    if (!name && config->repos->len == 1)
        return config->repos->pdata[0];
    for (guint i = 0; i < config->repos->len; i++)
        g_string_append_printf(choices, "%s%s", i ? ", " : "",
                               ((const RepoConfig *)config->repos->pdata[i])->name);
    if (config->repos->len == 0)
        error_input(error, "%s has no repository under \"repos\"", config->path);
    else if (name)
        error_input(error, "no repository \"%s\" is configured; there is %s", name, choices->str);
    else
        error_input(error, "choose a repository with --repo: %s", choices->str);
    return NULL;
}

static void add_path(GPtrArray *paths, const char *path)
{
    if (path && !g_ptr_array_find_with_equal_func(paths, path, g_str_equal, NULL))
        g_ptr_array_add(paths, g_strdup(path));
}

GStrv config_secret_paths(const Config *config)
{
    GPtrArray *paths = g_ptr_array_new();

    add_path(paths, config->path);
    add_path(paths, config->forge.token_file);
    add_path(paths, config->forge.app_key_file);
    add_path(paths, config->forge.webhook_secret_file);
    for (guint i = 0; i < config->hosts->len; i++)
        add_path(paths, ((const HostSpec *)config->hosts->pdata[i])->jenkins.token_file);
    for (guint i = 0; i < config->repos->len; i++) {
        const RepoConfig *repo = config->repos->pdata[i];
        add_path(paths, repo->notify ? repo->notify->token_file : NULL);
    }
    g_ptr_array_add(paths, NULL);
    return (GStrv)g_ptr_array_free(paths, FALSE);
}

static void add_ssh_file(GPtrArray *paths, const char *path)
{
    g_autofree char *whole =
        g_str_has_prefix(path, "~/") ? g_build_filename(g_get_home_dir(), path + 2, NULL) : NULL;

    if (*path)
        add_path(paths, whole ? whole : path);
}

/* A key or a shared connection's socket is a way into that host. */
static void add_ssh_files(GPtrArray *paths, char *const *options)
{
    static const char *const keys[] = {"IdentityFile", "ControlPath"};

    for (; options && *options; options++) {
        const char *option = *options;

        if (option[0] != '-' || !option[1] || !strchr("iSo", option[1]))
            continue;
        const char *value = option[2] || !options[1] ? option + 2 : options[1];
        if (option[1] != 'o')
            add_ssh_file(paths, value);
        for (gsize i = 0; option[1] == 'o' && i < G_N_ELEMENTS(keys); i++) {
            gsize len = strlen(keys[i]);

            if (g_ascii_strncasecmp(value, keys[i], len) == 0)
                add_ssh_file(paths, value + len + strspn(value + len, " ="));
        }
    }
}

GStrv config_hidden_paths(const Config *config)
{
    g_auto(GStrv) secrets = config_secret_paths(config);
    GPtrArray *paths = g_ptr_array_new();

    for (char **secret = secrets; *secret; secret++)
        add_path(paths, *secret);
    for (guint i = 0; i < config->hosts->len; i++) {
        const HostSpec *host = config->hosts->pdata[i];

        add_ssh_files(paths, host->ssh_options);
        /* A cluster's folder is often mounted here too. */
        if (host->workdir && g_path_is_absolute(host->workdir)) {
            g_ptr_array_add(paths, g_build_filename(host->workdir, "jobs", NULL));
            g_ptr_array_add(paths, g_build_filename(host->workdir, "cache", NULL));
        }
    }
    g_ptr_array_add(paths, NULL);
    return (GStrv)g_ptr_array_free(paths, FALSE);
}

const char *xfail_folder(const char *path)
{
    const char *top = strstr(path, "test/mpi/");

    if (top)
        path = top + strlen("test/mpi/");
    while (g_str_has_prefix(path, "./"))
        path += 2;
    return *path ? path : ".";
}

gboolean known_failure_applies(const KnownFailure *rule, const char *job, const char *suite,
                               int ranks)
{
    return job_name_fits(rule->job, job) && text_glob(rule->suite, suite) &&
           (!rule->jobs || g_hash_table_contains(rule->jobs, job)) &&
           (rule->ranks == 0 || rule->ranks == ranks);
}

char *xfail_testlist_line(const char *name)
{
    g_auto(GStrv) words = g_strsplit(name, " ", -1);
    GString *line = g_string_new(NULL);

    for (int i = 0; words[i] && *words[i] != '#'; i++) {
        gsize capitals = strspn(words[i], G_CSET_A_2_Z G_CSET_DIGITS "_");
        gboolean is_variable = capitals > 0 && words[i][capitals] == '=';

        if (i >= 2)
            g_string_append(line, is_variable ? "env=" : "arg=");
        g_string_append_printf(line, "%s ", words[i]);
    }
    return g_string_free(line, FALSE);
}

/* "dtp" of "testlist.dtp", and "" of a folder's plain list. */
static const char *kind_of_list(const char *list)
{
    if (!g_str_has_prefix(list, "testlist."))
        return g_str_equal(list, "testlist") ? "" : list;

    const char *kind = list + strlen("testlist.");
    if (g_str_equal(kind, "cvar"))
        return "collalgo"; /* its former name */
    return g_str_equal(kind, "in") || g_str_equal(kind, "def") ? "" : kind;
}

/* The entries of each list mostly show by what they are given. */
static const char *guess_kind(const char *name)
{
    if (strstr(name, "memtype=") || strstr(name, "mem="))
        return "gpu";
    if (strstr(name, " MPIR_CVAR_") &&
        (strstr(name, "_ALGORITHM=") || strstr(name, "_COMPOSITION=")))
        return "collalgo";
    return strstr(name, " -type=") || strstr(name, " -types=") ? "dtp" : "";
}

/* Several lists may have one name, so a failure whose list is not known is in none. A guess will do
 * for any other result, of which a match only makes a remark. */
static gboolean is_in_list(const Test *test, const char *list)
{
    if (test->evidence && test->evidence->list)
        return g_str_equal(kind_of_list(test->evidence->list), kind_of_list(list));
    return !test_status_is_bad(test->status) &&
           g_str_equal(guess_kind(test->name), kind_of_list(list));
}

gboolean known_failure_matches(const KnownFailure *rule, const Test *test)
{
    /* "(no tests)" or "(exit status)" may stand for anything, so a rule must ask for it. */
    if (test_is_synthetic(test) && (rule->regex || *rule->test != '('))
        return FALSE;
    if (rule->regex) {
        /* In a testlist the name is followed by more, which patterns like "^bcast " rely on. */
        g_autofree char *line = g_strconcat(test->name, " ", NULL);
        g_autofree char *listed = xfail_testlist_line(test->name);
        if (strcmp(xfail_folder(test->group), rule->folder) != 0 || !is_in_list(test, rule->list))
            return FALSE;
        return g_regex_match(rule->regex, listed, 0, NULL) ||
               g_regex_match(rule->regex, line, 0, NULL);
    }
    g_autofree char *id = test_id(test->group, test->name);
    return text_glob(rule->test, id) || text_glob(rule->test, test->name);
}
