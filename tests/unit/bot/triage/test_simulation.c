/* 1,000 seeded pull requests through the real store, placement, retries and verdicts. Only the
 * hosts are simulated: they answer each task from a model of the code under test. */
#include <stdio.h>

#include "bot/scheduler/actions.h"
#include "bot/scheduler/results.h"
#include "bot/scheduler/slots.h"
#include "bot/store/builds.h"
#include "bot/store/db.h"
#include "bot/store/hosts.h"
#include "bot/store/jobs.h"
#include "bot/store/requests.h"
#include "bot/store/results.h"
#include "bot/store/runs.h"
#include "bot/store/suite_runs.h"
#include "bot/util/log.h"
#include "mpitally/util/clock.h"
#include "mpitally/util/files.h"

#define PULLS 1000
#define PULLS_PER_BASE 20
#define TESTS 30
#define FLAKY_TESTS 3 /* the first three; each fails one try in five */

typedef enum {
    BUG_NONE,
    BUG_ASSERTION,
    BUG_CRASH,       /* ends the suite */
    BUG_IN_FLAKY,    /* a flaky test now always fails, with its usual message */
    BUG_BEHIND_BASE, /* the test that fails on the base fails in another way */
    BUG_IN_SUITE,    /* passes alone */
    BUG_NEW_TEST,
    BUG_BUILD,
    BUG_LIKE_HOST,  /* its log looks like a host's fault */
    BUG_CUTS_SUITE, /* the suite stops after the base's failure */
    BUG_COUNT
} Bug;

typedef struct {
    GRand *rand;
    int broken; /* the test that fails on the base, or -1 */
    Bug bug;
    int victim;
    gboolean first_try_seen;
    gboolean first_try_passed;
} World;

static gboolean chance(World *world, double odds)
{
    return g_rand_double(world->rand) < odds;
}

/* Returns whether the suite goes on. */
static gboolean run_test(World *world, Bug bug, int number, gboolean alone, Suite *suite)
{
    g_autofree char *name = g_strdup_printf("t%d", number);
    gboolean hit = bug && number == world->victim && !(bug == BUG_IN_SUITE && alone);
    const char *message = NULL;

    if (hit && bug != BUG_CUTS_SUITE)
        message = bug == BUG_IN_FLAKY ? "port is busy" : "size is 10, expected 100";
    else if (number == world->broken)
        message = "extent is 16, expected 12";
    else if (number < FLAKY_TESTS && chance(world, 0.2))
        message = "port is busy";

    Test *test = suite_add(suite, "", name, message ? TEST_FAILED : TEST_PASSED);
    if (message)
        test_evidence(test)->message =
            g_strdup_printf("[node:%05d] %s", g_rand_int_range(world->rand, 1, 99999), message);
    if (hit && bug == BUG_LIKE_HOST)
        suite->host_fault = g_strdup("disk_full");
    if (hit && bug == BUG_CRASH) {
        test->status = TEST_ERROR;
        test->evidence->cause = g_strdup("crash");
    }
    return alone || !hit || (bug != BUG_CRASH && bug != BUG_CUTS_SUITE);
}

static Suite *run_suite(World *world, Bug bug, const SuiteSelection *task)
{
    Suite *suite = suite_new("tap");

    suite->finished = TRUE;
    for (char **name = task->tests; *name; name++)
        run_test(world, bug, (int)g_ascii_strtoll(*name + 1, NULL, 10), TRUE, suite);
    for (int i = 0; !task->tests[0] && suite->finished && i < TESTS + (bug == BUG_NEW_TEST); i++)
        suite->finished = run_test(world, bug, i, FALSE, suite);
    return suite;
}

static CollectorResult answer(World *world, const Build *build, const SuiteSelection *task)
{
    Bug bug = build->side == SIDE_HEAD ? world->bug : BUG_NONE;
    gboolean shaky = g_str_equal(build->host, "shaky");
    CollectorResult result = {.outcome = OUTCOME_DONE};

    if (!task && shaky && chance(world, 0.05)) {
        result =
            (CollectorResult){.outcome = OUTCOME_HOST_ERROR, .message = "its preflight failed"};
    } else if (!task && bug == BUG_BUILD) {
        result = (CollectorResult){.outcome = OUTCOME_BUILD_FAILED,
                                   .message = "the build failed",
                                   .suite = suite_new("unknown")};
        suite_add_problem(result.suite, "(build)", "exit", "a.c:1: error: no such name");
    } else if (task && shaky && chance(world, 0.02)) {
        result.suite = suite_new("unknown");
        result.suite->host_fault = g_strdup("disk_full");
        suite_add_problem(result.suite, "(no tests)", "exit", "No space left on device");
    } else if (task) {
        result.suite = run_suite(world, bug, task);
    }
    if (!world->first_try_seen && (result.outcome != OUTCOME_DONE || result.suite)) {
        world->first_try_seen = TRUE;
        world->first_try_passed = result.suite && suite_ok(result.suite);
    }
    return result;
}

static void play_host(StepContext *step, World *world, const Build *build)
{
    Store *store = step->store;
    int reset_to = 0;

    if (build->state == BUILD_RELEASING)
        builds_set_state(store, build->id, BUILD_RELEASED, ENDED_NOT, NULL, 0);
    if (build->state == BUILD_CHECKOUT) {
        builds_set_state(store, build->id, BUILD_BUILDING, ENDED_NOT, NULL, 0);
        suite_runs_add(store, build->id, &(SuiteRun){.suite = "build", .number = 1}, NULL);
    }
    if (build->step < 0)
        return;
    g_autoptr(SuiteSelection) selection =
        suite_runs_selection(store, build->id, build->step, &reset_to);
    CollectorResult result = answer(world, build, build->step ? selection : NULL);
    gint64 id = suite_runs_under_way(store, build->id);
    for (guint i = 0; result.suite && i < result.suite->tests->len; i++)
        results_add(store, id, result.suite->tests->pdata[i]);
    results_finish(store, step->config, build, id, &result, clock_now_ms());
    suite_free(result.suite);
}

static gboolean ends_green(StepContext *step, World *world, int number)
{
    Store *store = step->store;
    g_autofree char *head = g_strdup_printf("head%04d", number);
    g_autofree char *base = g_strdup_printf("base%04d", number / PULLS_PER_BASE);
    const RunRequest request = {.repo_id = store_repo_id(store, "lab/app", TRUE),
                                .pr = number + 1,
                                .head = head,
                                .branch = "main",
                                .cause = "push",
                                .jobs = &(JobRequest){.name = "app"},
                                .job_count = 1};
    gint64 run_id = requests_add(store, &request, number);
    gint64 job_id = db_int(store, "SELECT max(id) FROM jobs", "");

    db_run(store, "UPDATE runs SET base = ?, merged = head, resolved = '{}' WHERE id = ?", "sl",
           base, run_id);
    hosts_set_healthy(store, "shaky");
    for (int steps = 0; runs_is_busy(store, run_id); steps++) {
        g_assert_cmpint(steps, <, 200);
        g_assert_true(actions_plan_job(store, step->config, job_id, NULL) &&
                      slots_step(step, NULL));
        store_begin(store);
        g_autoptr(GPtrArray) builds = builds_holding_slots(store);
        for (guint i = 0; i < builds->len; i++)
            play_host(step, world, builds->pdata[i]);
        g_assert_true(store_commit(store, NULL));
    }
    g_autofree char *state = db_text(store, "SELECT state FROM runs WHERE id = ?", "l", run_id);
    return g_str_equal(state, "passed");
}

static void plant(World *world, int number)
{
    if (number % PULLS_PER_BASE == 0)
        world->broken =
            chance(world, 0.3) ? g_rand_int_range(world->rand, FLAKY_TESTS, TESTS - 1) : -1;
    world->bug = chance(world, 0.3) ? g_rand_int_range(world->rand, 1, BUG_COUNT) : BUG_NONE;
    world->first_try_seen = FALSE;
    gboolean needs_broken = world->bug == BUG_BEHIND_BASE || world->bug == BUG_CUTS_SUITE;
    if (needs_broken && world->broken < 0)
        world->bug = BUG_ASSERTION;
    if (needs_broken && world->broken >= 0)
        world->victim = world->broken;
    else if (world->bug == BUG_NEW_TEST)
        world->victim = TESTS;
    else
        world->victim =
            g_rand_int_range(world->rand, 0, world->bug == BUG_IN_FLAKY ? FLAKY_TESTS : TESTS);
}

static Config *configure(const char *dir)
{
    g_autofree char *path = g_build_filename(dir, "mpitally.yml", NULL);

    g_assert_true(
        files_write(path,
                    "state_dir: .\n"
                    "hosts: {shaky: {kind: local}, sound: {kind: local}}\n"
                    "repos: {lab/app: {clone: ., jobs: {app: {suites: {all: {programs: '*'}}}}}}\n",
                    -1, NULL));
    return config_load(path, NULL);
}

static void test_bugs_are_never_green_and_the_innocent_mostly_are(void)
{
    g_autofree char *dir = g_dir_make_tmp("simulation-XXXXXX", NULL);
    g_autoptr(Config) config = configure(dir);
    g_autoptr(Store) store = store_open(dir, STORE_CREATE, NULL);
    g_autoptr(GHashTable) none = g_hash_table_new(NULL, NULL);
    StepContext step = {.config = config, .store = store, .owned = none, .foreign = none};
    g_autoptr(GRand) rand = g_rand_new_with_seed(1);
    World world = {.rand = rand};
    int planted[BUG_COUNT] = {0}, green = 0, green_by_exit = 0;

    log_silence();
    db_run(store, "PRAGMA synchronous = OFF", "");
    for (int number = 0; number < PULLS; number++) {
        plant(&world, number);
        planted[world.bug]++;
        gboolean passed = ends_green(&step, &world, number);
        if (world.bug && passed)
            g_error("pull request %d is green with the bug %d", number, world.bug);
        green += passed;
        green_by_exit += !world.bug && world.first_try_passed;
    }
    for (int bug = 0; bug < BUG_COUNT; bug++)
        g_assert_cmpint(planted[bug], >, 0);
    printf("# %d with a bug, none green; of %d innocent, %d green, and %d by exit status alone\n",
           PULLS - planted[BUG_NONE], planted[BUG_NONE], green, green_by_exit);
    g_assert_cmpint(green * 100, >=, planted[BUG_NONE] * 95);
    g_assert_true(files_remove_tree(dir, NULL));
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/simulation/bugs-are-never-green-and-the-innocent-mostly-are",
                    test_bugs_are_never_green_and_the_innocent_mostly_are);
    return g_test_run();
}
