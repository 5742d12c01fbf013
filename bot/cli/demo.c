/* mpitally demo: one pull request's whole story, with the real daemon and real ranks. */
#include "bot/cli/demo.h"

#include <signal.h>
#include <stdlib.h>

#include "bot/cli/cli.h"
#include "bot/forge/local/comments.h"
#include "bot/report/report.h"
#include "bot/store/requests.h"
#include "bot/util/events.h"
#include "mpitally/build_dir.h"
#include "mpitally/util/child.h"
#include "mpitally/util/error.h"
#include "mpitally/util/files.h"
#include "mpitally/util/text.h"

#define REDRAW_MS 500

typedef struct {
    const char *dir;
    const Config *config;
    const RepoConfig *repo;
    Store *store;
} Demo;

static char *make_folder(const char *wanted, GError **error)
{
    g_autofree char *made =
        wanted ? g_strdup(wanted) : g_dir_make_tmp("mpitally-demo-XXXXXX", error);
    g_autoptr(GDir) dir = made && files_make_dir(made, error) ? g_dir_open(made, 0, error) : NULL;

    if (dir && g_dir_read_name(dir))
        error_input(error, "%s is not empty", made);
    else if (dir)
        return realpath(made, NULL);
    return NULL;
}

/* Runs the daemon until it is idle, and shows how the run gets on. */
static gboolean serve(const Demo *demo, gint64 run_id, GError **error)
{
    static const char script[] =
        "cd \"$1\" && MPITALLY_CONFIG=$2 exec \"$0\" serve --until-idle 2>>serve.log </dev/null";
    g_autofree char *self = g_file_read_link(files_self(), error);
    const char *argv[] = {"sh", "-c", script, self, demo->dir, demo->config->path, NULL};
    g_autoptr(Progress) progress = progress_new(stdout);
    g_autoptr(Child) daemon = self ? child_start(argv, 0, error) : NULL;

    if (!daemon)
        return FALSE;
    events_catch_signals();
    while (!child_poll(daemon)) {
        events_wait(REDRAW_MS);
        if (events_take_signal(SIGINT) || events_take_signal(SIGTERM) ||
            events_take_signal(SIGHUP)) {
            /* The daemon leaves its job running, so another is started to cancel it. */
            kill(daemon->pid, SIGTERM);
            child_wait(daemon, G_MAXINT);
            requests_cancel_run(demo->store, run_id, "interrupted");
            g_autoptr(Child) again = child_start(argv, 0, NULL);
            if (again)
                child_wait(again, G_MAXINT);
            return error_service(error, "interrupted");
        }
        /* The run does not exist until the daemon has read the comment. */
        progress_update(progress, demo->store, run_id, NULL, NULL);
        fflush(stdout);
    }
    return daemon->status == 0 ||
           error_service(error, "the daemon failed; see %s/serve.log", demo->dir);
}

/* Shows the pull request after a run, and writes that run's JUnit. */
static gboolean play(const Demo *demo, gint64 run_id, JobState expected, GError **error)
{
    g_autofree char *junit = g_strdup_printf("%s/junit/%" G_GINT64_FORMAT, demo->dir, run_id);

    fflush(stdout);
    if (!serve(demo, run_id, error))
        return FALSE;
    g_autoptr(cJSON) conversation =
        local_comments_read(demo->store, demo->repo, DEMO_BRANCH, error);
    g_autoptr(Report) report =
        conversation ? report_load(demo->store, demo->config, run_id, REPORT_TESTS, error) : NULL;
    g_auto(GStrv) files = report ? report_write_junit(report, junit, error) : NULL;
    if (!files)
        return FALSE;
    putchar('\n');
    local_comments_print(conversation, stdout);
    if (report->state == STATE_FAILED) {
        printf("\n== The same in a terminal: mpitally status %" G_GINT64_FORMAT "\n\n", run_id);
        report_print(report, NULL, stdout);
    }
    putchar('\n');
    for (char **file = files; *file; file++)
        printf("JUnit: %s\n", *file);
    return report->state == expected ||
           error_service(error, "run %" G_GINT64_FORMAT " should have %s, but its state is %s",
                         run_id, job_state_name(expected), job_state_name(report->state));
}

static gboolean tell_story(const Demo *demo, GError **error)
{
    const NewComment request = {.branch = DEMO_BRANCH, .text = "bot:retest", .base = "main"};
    g_autofree char *dir = text_shell_word(demo->dir);

    printf(
        "== A small MPI project is in %s/pario.\n"
        "Its branch " DEMO_BRANCH " shrinks files when it preallocates, and deadlocks on a split\n"
        "communicator. One test already fails on main, one is flaky, and host node1 is broken.\n\n"
        "== Commenting: mpitally comment " DEMO_BRANCH " bot:retest\n",
        demo->dir);
    if (!local_comment_add(demo->store, demo->repo, &request, error) ||
        !play(demo, 1, STATE_FAILED, error))
        return FALSE;
    printf("\n== Pushing a fix for the two bugs that are the branch's own\n");
    if (!demo_mend(demo->dir, error) || !play(demo, 2, STATE_PASSED, error))
        return FALSE;
    printf("\n== Look around:\n  cd %s\n  mpitally status 1\n"
           "  mpitally log 1 pario tests/preallocate.x --rank 1\n  mpitally flaky\n",
           dir);
    return TRUE;
}

static ExitStatus run(const Cli *cli, GError **error)
{
    static const char *const needed[] = {"make", "mpicc", "mpiexec"};
    g_autoptr(GError) no_sandbox = NULL;

    for (guint i = 0; i < G_N_ELEMENTS(needed); i++) {
        g_autofree char *found = g_find_program_in_path(needed[i]);
        if (!found)
            return error_service(error,
                                 "the demo needs %s; on Debian, install make, openmpi-bin and "
                                 "libopenmpi-dev",
                                 needed[i]);
    }
    if (!sandbox_check(&no_sandbox))
        printf("Bubblewrap does not work here, so the demo runs its own code without a sandbox.\n");

    g_autofree char *dir = make_folder(cli->args[0], error);
    if (!dir || !demo_create(dir, !no_sandbox, error))
        return EXIT_SERVICE;
    g_autofree char *path = g_build_filename(dir, "mpitally.yml", NULL);
    g_autoptr(Config) config = config_load(path, error);
    g_autoptr(Store) store = config ? store_open(config->state_dir, STORE_CREATE, error) : NULL;
    return store && tell_story(&(Demo){dir, config, config->repos->pdata[0], store}, error)
               ? EXIT_FINE
               : EXIT_SERVICE;
}

const CliCommand cli_demo = {
    .name = "demo",
    .usage = "[DIR]",
    .summary = "Test a sample pull request, with no account or network",
    .details = "It makes a small MPI project and a site in DIR, or in a new temporary folder, and\n"
               "leaves them there for you to look at.",
    .max_args = 1,
    .run = run,
};
