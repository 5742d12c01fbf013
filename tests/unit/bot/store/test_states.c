/* The store refuses a step between states that the model does not have. */
#include <string.h>

#include "bot/store/builds.h"
#include "bot/store/db.h"
#include "bot/store/jobs.h"
#include "bot/store/requests.h"
#include "bot/store/runs.h"
#include "bot/store/suite_runs.h"

static void assert_refused(Store *store, const char *words)
{
    g_autoptr(GError) error = NULL;

    g_assert_false(store_check(store, &error));
    g_assert_nonnull(strstr(error->message, words));
}

static void test_an_illegal_step_is_refused(void)
{
    /* A state that is not there is read as an empty one in memory. */
    g_autoptr(Store) store = store_open("/nonexistent", STORE_READ, NULL);
    g_autoptr(GPtrArray) plan = plan_new();
    gint64 run = requests_add(store,
                              &(RunRequest){.repo_id = store_repo_id(store, "a/b", TRUE),
                                            .cause = "push",
                                            .jobs = &(JobRequest){.name = "app"},
                                            .job_count = 1},
                              1);
    gint64 build = builds_add(
        store, &(Build){.job_id = 1, .commit = "c", .fingerprint = "f", .plan = plan}, FALSE);
    gint64 suite_run = suite_runs_add(store, build, &(SuiteRun){.suite = "s"}, NULL);

    runs_set_state(store, run, STATE_FAILED, 2);
    jobs_set_state(store, 1, STATE_FAILED, NULL, 2);
    suite_runs_set_state(store, suite_run, SUITE_RUN_LOST);
    g_assert_true(store_check(store, NULL));

    runs_set_state(store, run, STATE_PASSED, 3);
    assert_refused(store, "run 1 cannot go from failed to passed");
    jobs_set_state(store, 1, STATE_PASSED, NULL, 3);
    assert_refused(store, "job 1 cannot go from failed to passed");
    builds_set_state(store, build, BUILD_READY, ENDED_NOT, NULL, 3);
    assert_refused(store, "build 1 cannot go from queued to ready");
    suite_runs_set_state(store, suite_run, SUITE_RUN_DONE);
    assert_refused(store, "suite run 1 cannot go from lost to done");
    db_run(store, "UPDATE jobs SET state = 'splendid'", "");
    assert_refused(store, "CHECK");

    g_autoptr(Job) job = jobs_load(store, 1);
    g_assert_cmpint(job->state, ==, STATE_FAILED);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/states/an-illegal-step-is-refused", test_an_illegal_step_is_refused);
    return g_test_run();
}
