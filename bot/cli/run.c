/* mpitally run: the matrix on a working tree, with the daemon's scheduler and no forge. */
#include <signal.h>
#include <stdlib.h>

#include "bot/cli/cli.h"
#include "bot/cli/jobs.h"
#include "bot/planner/selection.h"
#include "bot/report/report.h"
#include "bot/scheduler/scheduler.h"
#include "bot/util/events.h"
#include "bot/util/log.h"
#include "bot/util/wake.h"
#include "mpitally/build_dir.h"
#include "mpitally/util/clock.h"
#include "mpitally/util/error.h"

#define REDRAW_MS 500

static struct {
    char *source;
    char *base;
    char *junit;
    gboolean quiet;
    JobRequest job;
} flags = {.job.repeat = 1};

static const GOptionEntry options[] = {
    {"source", 0, 0, G_OPTION_ARG_FILENAME, &flags.source,
     "The working tree, uncommitted changes included (default: this folder)", "DIR"},
    {"base", 0, 0, G_OPTION_ARG_FILENAME, &flags.base,
     "Merge into this revision, and compare failures with it", "REF"},
    {"junit", 0, 0, G_OPTION_ARG_FILENAME, &flags.junit, "Write JUnit XML into this folder", "DIR"},
    {"only", 0, 0, G_OPTION_ARG_FILENAME, &flags.job.only, "Only the tests that match this pattern",
     "TEST"},
    {"suite", 0, 0, G_OPTION_ARG_FILENAME, &flags.job.suite, "Only this suite", "NAME"},
    {"ranks", 0, 0, G_OPTION_ARG_INT, &flags.job.ranks, "Only with this many ranks", "N"},
    {"repeat", 0, 0, G_OPTION_ARG_INT, &flags.job.repeat, "Run each suite this many times", "N"},
    {"shake", 0, 0, G_OPTION_ARG_INT, &flags.job.shake,
     "Run each suite N more times with delays, to bring out races", "N"},
    {"shake-seed", 0, 0, G_OPTION_ARG_INT64, &flags.job.shake_seed,
     "The seed of the first of those, as a failure gives it", "SEED"},
    {"quiet", 'q', 0, G_OPTION_ARG_NONE, &flags.quiet, "Show no progress", NULL},
    {0}};

/* Drops the jobs that --suite and --ranks leave with nothing to run. */
static gboolean narrow(const RepoConfig *repo, GArray *jobs, GError **error)
{
    if (flags.job.ranks < 0)
        return error_input(error, "--ranks must be 1 or more");
    for (guint i = jobs->len; (flags.job.suite || flags.job.ranks) && i-- > 0;) {
        const JobConfig *job = repo_find_job(repo, g_array_index(jobs, JobRequest, i).name);
        g_autoptr(GPtrArray) plan = plan_whole(job->spec, flags.job.suite, flags.job.ranks);
        if (plan->len == 0)
            g_array_remove_index(jobs, i);
    }
    return jobs->len > 0 ||
           error_input(error, "none of these jobs has a suite%s%s%s", flags.job.suite ? " " : "",
                       flags.job.suite ? flags.job.suite : "",
                       flags.job.ranks ? " with ranks" : "");
}

/* Without --source: this folder, unless it is no git tree and the clone is one. */
static char *find_source(const RepoConfig *repo, GError **error)
{
    const char *dir = flags.source ? flags.source : ".";

    if (!flags.source && !g_file_test(".git", G_FILE_TEST_EXISTS) && repo->clone) {
        g_autofree char *git = g_build_filename(repo->clone, ".git", NULL);
        if (g_file_test(git, G_FILE_TEST_EXISTS))
            dir = repo->clone;
    }
    if (g_file_test(dir, G_FILE_TEST_IS_DIR))
        return realpath(dir, NULL);
    error_input(error, "--source %s is not a folder", dir);
    return NULL;
}

/* Otherwise each job would find out by itself, and mark the host unhealthy for the daemon too. */
static gboolean check_sandbox(const RepoConfig *repo, const GArray *jobs, GError **error)
{
    for (guint i = 0; i < jobs->len; i++) {
        const GPtrArray *hosts =
            repo_find_job(repo, g_array_index(jobs, JobRequest, i).name)->hosts;
        for (guint h = 0; h < hosts->len; h++) {
            const HostSpec *host = hosts->pdata[h];
            if (host_caps(host)->is_this_machine && host->sandbox.enabled)
                return sandbox_check(error);
        }
    }
    return TRUE;
}

static gint64 queue(Scheduler *scheduler, Store *store, const RepoConfig *repo, const char *source,
                    const GArray *jobs, GError **error)
{
    store_begin(store);
    const RunRequest request = {.kind = RUN_LOCAL,
                                .subject = SUBJECT_WORKING_TREE,
                                .repo_id = store_repo_id(store, repo->name, TRUE),
                                .branch = flags.base,
                                .source_dir = source,
                                .requester = g_get_user_name(),
                                .cause = "mpitally run",
                                .jobs = (const JobRequest *)jobs->data,
                                .job_count = jobs->len};
    gint64 run_id = requests_add(store, &request, clock_now_ms());

    if (run_id && !scheduler_own(scheduler, run_id, error)) {
        store_rollback(store);
        return 0;
    }
    return store_commit(store, error) ? run_id : 0;
}

static gboolean follow_run(Scheduler *scheduler, Store *store, gint64 run_id, GError **error)
{
    g_autoptr(Progress) progress = flags.quiet ? NULL : progress_new(stderr);
    gint64 drawn_us = 0;

    events_catch_signals();
    for (gboolean interrupted = FALSE;;) {
        if (events_take_signal(SIGINT) || events_take_signal(SIGTERM) ||
            events_take_signal(SIGHUP)) {
            if (interrupted)
                return error_service(error, "interrupted; the next run or the daemon cleans up");
            interrupted = TRUE;
            requests_cancel_run(store, run_id, "interrupted");
        }
        if (!scheduler_step(scheduler, clock_now_ms(), error))
            return FALSE;
        if (scheduler_is_idle(scheduler))
            return TRUE;
        if (progress && g_get_monotonic_time() - drawn_us >= REDRAW_MS * 1000) {
            drawn_us = g_get_monotonic_time();
            if (!progress_update(progress, store, run_id, NULL, error))
                return FALSE;
        }
        scheduler_wait(scheduler, REDRAW_MS);
    }
}

static ExitStatus print_report(const Cli *cli, Store *store, const Config *config, gint64 run_id,
                               GError **error)
{
    ReportDepth depth = cli->json || flags.junit ? REPORT_TESTS : REPORT_FAILURES;
    g_autoptr(Report) report = report_load(store, config, run_id, depth, error);

    if (!report)
        return EXIT_SERVICE;
    /* The tree or --base could not even be read. */
    if (report->state == STATE_ERROR && !report->head)
        error_input(error, "%s", report->message);
    if (cli->json)
        report_write_json(report, NULL, stdout);
    else
        report_print(report, cli->config_path, stdout);
    if (flags.junit)
        g_strfreev(report_write_junit(report, flags.junit, *error ? NULL : error));
    if (report->state == STATE_PASSED)
        return EXIT_FINE;
    return report->state == STATE_FAILED ? EXIT_TESTS : EXIT_SERVICE;
}

static ExitStatus run(const Cli *cli, GError **error)
{
    /* However this run ends, Jenkins must not take the last one's results for its own. */
    if (flags.junit && !report_prepare_junit(flags.junit, error))
        return EXIT_USAGE;
    g_autoptr(Config) config = config_load(cli->config_path, error);
    const RepoConfig *repo = config ? config_pick_repo(config, cli->repo, error) : NULL;
    g_autoptr(GArray) jobs = repo ? jobs_select(repo, NULL, cli->args, &flags.job, error) : NULL;
    g_autofree char *source = jobs && narrow(repo, jobs, error) ? find_source(repo, error) : NULL;
    g_autoptr(Store) store = source && check_sandbox(repo, jobs, error)
                                 ? store_open(config->state_dir, STORE_CREATE, error)
                                 : NULL;

    if (!store)
        return EXIT_USAGE;
    log_silence();
    g_autoptr(Scheduler) scheduler = scheduler_new(config, store, SCHEDULE_OWN);
    gint64 run_id = queue(scheduler, store, repo, source, jobs, error);
    gboolean ran = run_id && follow_run(scheduler, store, run_id, error);
    /* The daemon may have waited for these slots. */
    wake_send(config->state_dir, WAKE_SCHEDULER);
    return ran ? print_report(cli, store, config, run_id, error) : EXIT_SERVICE;
}

const CliCommand cli_run = {
    .name = "run",
    .usage = "[JOB...]",
    .summary = "Run jobs on a working tree, with no forge",
    .details =
        "Without a JOB it runs the automatic ones. It exits 1 when a failure blocks, and 3 when\n"
        "a job could not be tested, as when its host failed, or the run was cancelled.\n\n"
        "  mpitally run\n"
        "  mpitally run app/mpich --base origin/main --junit reports\n"
        "  mpitally run app/mpich --only 'coll/*' --ranks 4 --repeat 20",
    .shared = CLI_CONFIG | CLI_REPO | CLI_JSON,
    .max_args = -1,
    .options = options,
    .run = run,
};
