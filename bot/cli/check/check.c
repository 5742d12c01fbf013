/* mpitally check: lists what the configuration expands to, and tries what it names. */
#include <signal.h>

#include "bot/cli/check/checks.h"
#include "bot/cli/cli.h"
#include "mpitally/util/error.h"

static struct {
    gboolean offline;
    int timeout_s;
} flags = {.timeout_s = 120};

static const GOptionEntry options[] = {{"offline", 0, 0, G_OPTION_ARG_NONE, &flags.offline,
                                        "Only read the file and list its jobs", NULL},
                                       {"timeout", 0, 0, G_OPTION_ARG_INT, &flags.timeout_s,
                                        "How long to wait for a clone or in a queue (default: 120)",
                                        "SECONDS"},
                                       {0}};

static GStrv host_names(const JobConfig *job)
{
    GStrv names = g_new0(char *, job->hosts->len + 1);

    for (guint i = 0; i < job->hosts->len; i++)
        names[i] = g_strdup(((const HostSpec *)job->hosts->pdata[i])->name);
    return names;
}

static cJSON *job_to_json(const RepoConfig *repo, const JobConfig *job)
{
    g_auto(GStrv) hosts = host_names(job);
    cJSON *json = job_spec_to_json(job->spec);

    json_add_string(json, "repo", repo->name);
    cJSON_AddBoolToObject(json, "automatic", job->automatic);
    json_add_strv(json, "branches", job->branches);
    json_add_strv(json, "hosts", hosts);
    return json;
}

static char *describe_suites(const JobSpec *job)
{
    GString *text = g_string_new(NULL);

    for (guint i = 0; i < job->suites->len; i++) {
        const SuiteSpec *suite = job->suites->pdata[i];
        g_string_append_printf(text, "%s%s", i ? ", " : "", suite->name);
        for (guint j = 0; j < suite->ranks->len; j++)
            g_string_append_printf(text, "%s%d%s", j ? "," : " (ranks ",
                                   g_array_index(suite->ranks, int, j),
                                   j + 1 == suite->ranks->len ? ")" : "");
    }
    return g_string_free(text, FALSE);
}

static void print_jobs(const Term *term, const RepoConfig *repo)
{
    g_autoptr(Table) table = table_new("JOB|RUNS|BRANCHES|HOSTS|SUITES");

    term_print(term, COLOR_BOLD, "%s: %u job%s\n", repo->name, repo->jobs->len,
               repo->jobs->len == 1 ? "" : "s");
    for (guint i = 0; i < repo->jobs->len; i++) {
        const JobConfig *job = repo->jobs->pdata[i];
        g_auto(GStrv) hosts = host_names(job);
        table_add(table, COLOR_PLAIN, "%s", job->spec->name);
        table_add(table, COLOR_PLAIN, "%s", job->automatic ? "always" : "when named");
        table_take(table, COLOR_PLAIN,
                   *job->branches ? g_strjoinv(", ", job->branches) : g_strdup("all"));
        table_take(table, COLOR_PLAIN, g_strjoinv(", ", hosts));
        table_take(table, COLOR_PLAIN, describe_suites(job->spec));
    }
    table_print(table, term);
    term_print(term, COLOR_PLAIN, "\n");
}

static void list_jobs(const Config *config, const Term *term, cJSON *jobs)
{
    for (guint i = 0; i < config->repos->len; i++) {
        const RepoConfig *repo = config->repos->pdata[i];
        if (term)
            print_jobs(term, repo);
        for (guint j = 0; !term && j < repo->jobs->len; j++)
            cJSON_AddItemToArray(jobs, job_to_json(repo, repo->jobs->pdata[j]));
    }
}

static ExitStatus check(const Cli *cli, GError **error)
{
    if (flags.timeout_s < 1)
        return error_input(error, "--timeout must be 1 or more");
    g_autoptr(Config) config = config_load(cli->config_path, error);
    if (!config || (config->repos->len == 0 && !config_pick_repo(config, NULL, error)))
        return EXIT_USAGE;

    g_autoptr(cJSON) json = cJSON_CreateObject();
    Term term = term_for(stdout);
    CheckContext context = {.config = config,
                            .timeout_ms = (gint64)flags.timeout_s * 1000,
                            .term = cli->json ? NULL : &term};

    json_add_string(json, "config", config->path);
    json_add_string(json, "site", config->site);
    list_jobs(config, context.term, cJSON_AddArrayToObject(json, "jobs"));
    context.outcomes = cJSON_AddArrayToObject(json, "checks");
    check_report(&context, CHECK_OK, "configuration", "%s", config->path);
    if (!flags.offline) {
        signal(SIGPIPE, SIG_IGN);
        check_forge_access(&context);
        check_all_hosts(&context);
    }
    cJSON_AddBoolToObject(json, "ok", context.failures == 0);
    if (cli->json)
        cli_print_json(json);
    return context.failures ? EXIT_SERVICE : EXIT_FINE;
}

const CliCommand cli_check = {
    .name = "check",
    .summary = "Check the configuration, and try what it names",
    .details =
        "It lists the jobs, then tries the token and its rights, each clone, the sandbox, each\n"
        "host and each launcher. It writes nothing to the forge. It exits 2 for a mistake in\n"
        "the file, and 3 when a host or service fails.",
    .shared = CLI_CONFIG | CLI_JSON,
    .options = options,
    .run = check,
};
