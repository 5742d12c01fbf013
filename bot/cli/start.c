/* mpitally start: queues a run of a pull request, as a comment would. */
#include <stdio.h>

#include "bot/cli/cli.h"
#include "bot/cli/jobs.h"
#include "bot/util/wake.h"
#include "mpitally/util/clock.h"
#include "mpitally/util/error.h"

static struct {
    gint64 pr;
    char *sha;
    JobRequest job;
} flags = {.job.repeat = 1};

static const GOptionEntry options[] = {
    {"pr", 0, 0, G_OPTION_ARG_INT64, &flags.pr, "The pull request", "N"},
    {"sha", 0, 0, G_OPTION_ARG_FILENAME, &flags.sha, "Only if this is its head", "COMMIT"},
    {"only", 0, 0, G_OPTION_ARG_FILENAME, &flags.job.only, "Only the tests that match this pattern",
     "TEST"},
    {"repeat", 0, 0, G_OPTION_ARG_INT, &flags.job.repeat, "Run each suite this many times", "N"},
    {"shake", 0, 0, G_OPTION_ARG_INT, &flags.job.shake,
     "Run each suite N more times with delays, to bring out races", "N"},
    {"shake-seed", 0, 0, G_OPTION_ARG_INT64, &flags.job.shake_seed,
     "The seed of the first of those, as a failure gives it", "SEED"},
    {0}};

/* Inside the transaction, so that the head cannot move meanwhile. */
static gint64 queue(const Cli *cli, Store *store, const RepoConfig *repo, char **head,
                    GError **error)
{
    gint64 repo_id = store_repo_id(store, repo->name, FALSE);
    g_autofree char *base = NULL;

    if (!jobs_find_pull(store, repo, flags.pr, head, &base, error))
        return 0;
    if (flags.sha && !jobs_sha_is(flags.sha, *head))
        return error_input(error, "its head is %s, not \"%s\"; --sha takes %d digits or more",
                           *head, flags.sha, JOBS_SHORTEST_HASH);
    g_autoptr(GArray) jobs = jobs_select(repo, base, cli->args, &flags.job, error);
    if (!jobs)
        return 0;
    const RunRequest request = {.kind = RUN_PULL,
                                .repo_id = repo_id,
                                .pr = flags.pr,
                                .head = *head,
                                .branch = base,
                                .requester = g_get_user_name(),
                                .cause = "mpitally start",
                                .jobs = (const JobRequest *)jobs->data,
                                .job_count = jobs->len};
    gint64 run_id = requests_add(store, &request, clock_now_ms());
    return store_commit(store, error) ? run_id : 0;
}

static ExitStatus run(const Cli *cli, GError **error)
{
    g_autoptr(Config) config = config_load(cli->config_path, error);
    const RepoConfig *repo = config ? config_pick_repo(config, cli->repo, error) : NULL;
    g_autoptr(Store) store = repo ? store_open(config->state_dir, STORE_CREATE, error) : NULL;
    g_autofree char *head = NULL;

    if (!store)
        return EXIT_USAGE;
    store_begin(store);
    gint64 run_id = queue(cli, store, repo, &head, error);
    if (!run_id)
        return EXIT_USAGE;
    wake_send(config->state_dir, WAKE_SCHEDULER);
    wake_send(config->state_dir, WAKE_PUBLISHER);

    if (cli->json) {
        g_autoptr(cJSON) json = cJSON_CreateObject();
        json_add_int(json, "id", run_id);
        json_add_int(json, "pr", flags.pr);
        json_add_string(json, "head", head);
        cli_print_json(json);
    } else {
        printf("Run %" G_GINT64_FORMAT " tests #%" G_GINT64_FORMAT " at %.7s%s.\n", run_id,
               flags.pr, head,
               wake_daemon_runs(config->state_dir) ? "" : ", once \"mpitally serve\" runs");
    }
    return EXIT_FINE;
}

const CliCommand cli_start = {
    .name = "start",
    .usage = "--pr N [JOB...]",
    .summary = "Queue a run of a pull request",
    .details =
        "It approves the head that the daemon last saw, whoever wrote it; --sha makes sure that\n"
        "this is the commit that you read. Without a JOB it runs the automatic ones.",
    .shared = CLI_CONFIG | CLI_REPO | CLI_JSON,
    .max_args = -1,
    .options = options,
    .run = run,
};
