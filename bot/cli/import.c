/* mpitally import: results made elsewhere join a pull request's report. */
#include <string.h>

#include "bot/cli/cli.h"
#include "bot/cli/jobs.h"
#include "bot/cli/parse/parse.h"
#include "bot/report/report.h"
#include "bot/store/findings.h"
#include "bot/store/imports.h"
#include "bot/store/jobs.h"
#include "bot/store/runs.h"
#include "bot/store/snapshot.h"
#include "bot/triage/verdict.h"
#include "bot/triage/whole_job.h"
#include "bot/util/wake.h"
#include "mpitally/util/clock.h"
#include "mpitally/util/error.h"

#define UNSET G_MININT

static struct {
    gint64 pr;
    char *sha;
    char *job;
    char *suite;
    char *host;
    char *format;
    int exit_code;
    int ranks;
} flags = {.exit_code = UNSET};

static const GOptionEntry options[] = {
    {"pr", 0, 0, G_OPTION_ARG_INT64, &flags.pr, "The pull request", "N"},
    {"sha", 0, 0, G_OPTION_ARG_FILENAME, &flags.sha, "The head that was tested", "COMMIT"},
    {"job", 0, 0, G_OPTION_ARG_FILENAME, &flags.job, "The job to show the results as", "NAME"},
    {"suite", 0, 0, G_OPTION_ARG_FILENAME, &flags.suite, "The suite's name (default: tests)",
     "NAME"},
    {"host", 0, 0, G_OPTION_ARG_FILENAME, &flags.host, "Where they ran (default: imported)",
     "NAME"},
    {"format", 'f', 0, G_OPTION_ARG_FILENAME, &flags.format,
     "The harness that wrote the files (default: detect it)", "NAME"},
    {"exit-code", 0, 0, G_OPTION_ARG_INT, &flags.exit_code,
     "The exit status of the command that wrote them", "N"},
    {"ranks", 0, 0, G_OPTION_ARG_INT, &flags.ranks, "How many ranks wrote to the log", "N"},
    {0}};

static gboolean check_name(const char *flag, const char *name, GError **error)
{
    return g_regex_match_simple("^(?=.{1,160}$)\\w[\\w.+@:=,-]*(/[\\w.+@:=,-]+)*$", name,
                                G_REGEX_DOLLAR_ENDONLY | G_REGEX_RAW, 0) ||
           error_input(error,
                       "%s \"%s\" must be letters, digits and . + @ : = , - _ in parts between "
                       "slashes, 160 at most",
                       flag, name);
}

static gboolean check_flags(GError **error)
{
    if (!flags.sha || !flags.job)
        return error_input(error, "--pr, --sha and --job are all needed");
    if (flags.ranks < 0)
        return error_input(error, "--ranks must be 1 or more");
    if (g_strcmp0(flags.suite, "build") == 0)
        return error_input(error, "the suite name \"build\" is kept for builds");
    return check_name("--job", flags.job, error) &&
           (!flags.suite || check_name("--suite", flags.suite, error)) &&
           (!flags.host || check_name("--host", flags.host, error));
}

/* A whole hash stands for itself, since the daemon may not have seen the push yet. */
static char *resolve(const char *head, GError **error)
{
    g_autofree char *sha = g_ascii_strdown(flags.sha, -1);
    gsize length = strlen(sha);

    if (jobs_sha_is(sha, head))
        return g_strdup(head);
    if (length == strlen(head) && strspn(sha, "0123456789abcdef") == length)
        return g_steal_pointer(&sha);
    error_input(error, "--sha %s is neither a whole commit hash nor the start of the head, %s",
                flags.sha, head);
    return NULL;
}

static gint64 record(Store *store, const RepoConfig *repo, const Suite *tests, GError **error)
{
    g_autofree char *head = NULL, *base = NULL;

    store_begin(store);
    g_autofree char *sha =
        jobs_find_pull(store, repo, flags.pr, &head, &base, error) ? resolve(head, error) : NULL;
    if (!sha)
        return 0;
    const JobConfig *configured = repo_find_job(repo, flags.job);
    const JobRequest job = {.name = configured ? configured->spec->name : flags.job};
    const RunRequest request = {.kind = RUN_IMPORT,
                                .repo_id = store_repo_id(store, repo->name, FALSE),
                                .pr = flags.pr,
                                .head = sha,
                                .branch = base,
                                .requester = g_get_user_name(),
                                .cause = "mpitally import",
                                .jobs = &job,
                                .job_count = 1};
    const SuiteRun row = {.step = 1,
                          .purpose = PURPOSE_FIRST_TRY,
                          .suite = flags.suite ? flags.suite : "tests",
                          .ranks = flags.ranks,
                          .number = 1,
                          .started_ms = clock_now_ms()};
    g_autoptr(Job) added =
        imports_replace(store, &request, flags.host ? flags.host : "imported", &row, tests);
    if (!added)
        return store_commit(store, error) && error_service(error, "the import was not stored");

    g_autoptr(GPtrArray) results = snapshot_load_results(store, added->build_id);
    g_autoptr(GPtrArray) findings = findings_new();
    const Triage triage = {.repo = repo, .job = job.name, .base_name = base};
    g_autoptr(GArray) suites = g_array_new(FALSE, FALSE, sizeof(SuiteEvidence));
    for (guint i = 0; i < results->len; i++) {
        const SuiteEvidence evidence = {.head = results->pdata[i]};
        verdict_judge_suite(&triage, &evidence, findings);
        g_array_append_val(suites, evidence);
    }
    if (!findings_block(findings))
        whole_job_report_no_pass(&triage, suites, findings);
    findings_save(store, added, findings);
    JobState state = findings_block(findings) ? STATE_FAILED : STATE_PASSED;
    jobs_set_state(store, added->id, state, NULL, row.started_ms);
    runs_set_state(store, added->run_id, state, row.started_ms);
    return store_commit(store, error) ? added->run_id : 0;
}

static ExitStatus run(const Cli *cli, GError **error)
{
    g_autoptr(Config) config = check_flags(error) ? config_load(cli->config_path, error) : NULL;
    const RepoConfig *repo = config ? config_pick_repo(config, cli->repo, error) : NULL;
    g_autoptr(Store) store = repo ? store_open(config->state_dir, STORE_CREATE, error) : NULL;

    if (!store)
        return EXIT_USAGE;
    const ParserOptions how = {.format = flags.format,
                               .custom =
                                   flags.format ? config_find_format(config, flags.format) : NULL,
                               .ranks = flags.ranks,
                               .all_ranks_write = flags.ranks > 0};
    const ParserEnd end = {.exit_known = flags.exit_code != UNSET,
                           .exit_code = flags.exit_code != UNSET ? flags.exit_code : 0};
    g_autoptr(Suite) suite = parse_read_files(cli->args, &how, &end, error);
    gint64 run_id = suite ? record(store, repo, suite, error) : 0;
    if (!run_id)
        return EXIT_USAGE;
    wake_send(config->state_dir, WAKE_PUBLISHER);

    g_autoptr(Report) report =
        report_load(store, config, run_id, cli->json ? REPORT_TESTS : REPORT_FAILURES, error);
    if (report && cli->json)
        report_write_json(report, NULL, stdout);
    else if (report)
        report_print(report, cli->config_path, stdout);
    return EXIT_FINE;
}

const CliCommand cli_import = {
    .name = "import",
    .usage = "--pr N --sha COMMIT --job NAME FILE...",
    .summary = "Add results that were made elsewhere to a pull request",
    .details =
        "The files are JUnit or any log that \"mpitally parse\" reads. They join the comment, the\n"
        "history and the statuses as that job. Importing the job again for that commit replaces\n"
        "it, except for what came with another --suite or --ranks. It exits 0 once they are\n"
        "stored, whatever the results.\n\n"
        "  mpitally import --pr 112 --sha 4a1b2c3 --job ornl/frontier reports/*.xml",
    .shared = CLI_CONFIG | CLI_REPO | CLI_JSON,
    .min_args = 1,
    .max_args = -1,
    .options = options,
    .run = run,
};
