/* Seeded pull requests through the real store, planner and verdicts. Only the hosts are simulated:
 * they answer each suite run from a model of the code under test. `-m thorough` gives the manual's
 * figures. */
#include <stdio.h>

#include "bot/scheduler/actions.h"
#include "bot/scheduler/results.h"
#include "bot/scheduler/slots.h"
#include "bot/store/builds.h"
#include "bot/store/db.h"
#include "bot/store/hosts.h"
#include "bot/store/requests.h"
#include "bot/store/results.h"
#include "bot/store/runs.h"
#include "bot/store/suite_runs.h"
#include "bot/util/log.h"
#include "mpitally/util/clock.h"
#include "mpitally/util/files.h"

#define PULLS_PER_BASE 20
#define TESTS 30
#define FLAKY_TESTS 3 /* the first three; each fails one try in five */
#define NEEDS_FILE 3  /* this test fails on a host that has lost a file */
#define READS_INPUT 4 /* this one reads what the suite "write" made */

typedef enum {
    BUG_NONE,
    BUG_ASSERTION,
    BUG_CRASH,
    BUG_IN_FLAKY, /* a flaky test now always fails, with its usual message */
    BUG_IN_SUITE, /* passes alone */
    BUG_NEW_TEST,
    BUG_BUILD,
    BUG_LIKE_HOST,  /* on one host alone, with a log like a host's fault */
    BUG_NO_INPUT,   /* the first suite stops writing */
    BUG_LIKE_DRIFT, /* fails as the base did on a host that has been mended since */
    BUG_ALL_SKIP,
    BUG_TESTS_LOST,
    BUG_THEN_LOST, /* fails on one host, whose agent is then lost */
    BUG_LEFTOVERS, /* passes where an earlier try's files could not be put back */
    /* These hide behind a test that fails on the base. */
    BUG_OTHER_WORDS,
    BUG_MORE_RANKS,
    BUG_STOPS_SCRIPT,
    BUG_DIES_AFTER,
    BUG_RACE,
    BUG_COUNT
} Bug;

static const double race_rates[] = {0.1, 1.0 / 3, 0.5, 0.8};

typedef struct {
    GRand *rand;
    int broken;    /* the test that fails on the base, or -1 */
    int disk_full; /* for so many more pull requests, on the first host */
    int file_lost; /* likewise */
    Bug bug;
    int victim;
    int race;
    gboolean has_input; /* in the build that runs */
    gboolean was_seen;
    int tests_run;
} World;

typedef struct {
    int pulls, green, tests_run;
} Count;

static gboolean chance(World *world, double odds)
{
    return g_rand_double(world->rand) < odds;
}

static gboolean bug_strikes(World *world, Bug bug, int number, gboolean alone, gboolean first_host)
{
    if (number != world->victim || bug == BUG_NONE || bug == BUG_NO_INPUT)
        return FALSE;
    if (bug == BUG_RACE)
        return chance(world, race_rates[world->race]);
    if (bug == BUG_LIKE_HOST || bug == BUG_THEN_LOST)
        return first_host;
    return bug == BUG_IN_SUITE ? !alone : bug < BUG_OTHER_WORDS && bug != BUG_TESTS_LOST;
}

static const char *complaint(World *world, Bug bug, int number, gboolean strikes,
                             gboolean first_host)
{
    if (strikes && bug != BUG_IN_FLAKY && bug != BUG_LIKE_DRIFT)
        return "size is 10, expected 100";
    if (number == world->broken)
        return bug == BUG_OTHER_WORDS ? "extent is 16, expected 12\nchecksum differs"
                                      : "extent is 16, expected 12";
    if (number == READS_INPUT && !world->has_input)
        return "cannot open input";
    if (number == NEEDS_FILE && (strikes || (first_host && world->file_lost)))
        return "cannot open the mesh";
    return number < FLAKY_TESTS && (strikes || chance(world, 0.2)) ? "port is busy" : NULL;
}

/* Each failure has a pid, a time, a port and a rank of its own. */
static void add_noisy_evidence(World *world, Test *test, const char *message, int ranks)
{
    Evidence *evidence = test_evidence(test);
    int first = g_rand_int_range(world->rand, 0, 4);

    evidence->node = g_strdup("node");
    evidence->message = g_strndup(message, strcspn(message, "\n"));
    evidence->output = g_strdup_printf("[node:%d] listening on port %d\n%s\ndone in %.3f s\n",
                                       g_rand_int_range(world->rand, 10000, 99999),
                                       g_rand_int_range(world->rand, 30000, 60000), message,
                                       g_rand_double(world->rand));
    evidence->ranks_failed = g_array_new(FALSE, FALSE, sizeof(int));
    for (int rank = first; rank < first + ranks; rank++)
        g_array_append_val(evidence->ranks_failed, rank);
}

/* Returns whether the suite goes on. */
static gboolean run_test(World *world, Bug bug, int number, gboolean alone, gboolean first_host,
                         Suite *suite)
{
    g_autofree char *name = g_strdup_printf("t%d", number);
    gboolean strikes = bug_strikes(world, bug, number, alone, first_host) && !suite->altered;
    const char *message = complaint(world, bug, number, strikes, first_host);
    Test *test = suite_add(suite, "", name,
                           bug == BUG_ALL_SKIP ? TEST_SKIPPED
                           : message           ? TEST_FAILED
                                               : TEST_PASSED);

    world->tests_run++;
    world->was_seen |= strikes;
    if (test->status == TEST_FAILED)
        add_noisy_evidence(world, test, message,
                           bug == BUG_MORE_RANKS && number == world->broken ? 4 : 1);
    if (strikes && bug == BUG_LIKE_HOST)
        suite->host_fault = g_strdup("disk_full");
    if (strikes && bug == BUG_CRASH) {
        test->status = TEST_ERROR;
        test->evidence->cause = g_strdup("crash");
    }
    return !strikes || (bug != BUG_CRASH && bug != BUG_THEN_LOST);
}

static Suite *run_suite(World *world, Bug bug, const SuiteSelection *selection, gboolean is_retry,
                        gboolean first_host)
{
    Suite *suite = suite_new("tap");
    int count = bug == BUG_TESTS_LOST ? TESTS / 2 : TESTS + (bug == BUG_NEW_TEST);

    suite->finished = TRUE;
    suite->altered = bug == BUG_LEFTOVERS && is_retry ? g_strdup("a file was not put back") : NULL;
    if (g_str_equal(selection->suite, "write")) {
        world->has_input = bug != BUG_NO_INPUT;
        world->tests_run++;
        suite_add(suite, "", "write", TEST_PASSED);
        return suite;
    }
    for (char **name = selection->tests; *name; name++)
        run_test(world, bug, (int)g_ascii_strtoll(*name + 1, NULL, 10), TRUE, first_host, suite);
    for (int i = 0; !selection->tests[0] && suite->finished && i < count; i++)
        suite->finished = run_test(world, bug, i, FALSE, first_host, suite);
    if (bug == BUG_STOPS_SCRIPT)
        suite->cut_short = g_strdup("the script stopped");
    if (bug == BUG_DIES_AFTER)
        suite_add_problem(suite, "(crash)", "crash", "heap overflow");
    return suite;
}

static CollectorResult answer(World *world, const Build *build, const SuiteSelection *selection,
                              gboolean is_retry)
{
    Bug bug = build->side == SIDE_HEAD && build->subject == SUBJECT_PULL ? world->bug : BUG_NONE;
    gboolean first_host = g_str_equal(build->host, "first");
    CollectorResult result = {.outcome = OUTCOME_DONE};

    world->has_input &= build->step > 0;
    if (build->step == 0 && first_host && bug == BUG_NONE && build->side == SIDE_HEAD &&
        chance(world, 0.05)) {
        result =
            (CollectorResult){.outcome = OUTCOME_HOST_ERROR, .message = "its preflight failed"};
    } else if (build->step == 0 && bug == BUG_BUILD) {
        result = (CollectorResult){
            .outcome = OUTCOME_BUILD_FAILED, .message = "it failed", .suite = suite_new("build")};
        suite_add_problem(result.suite, "(build)", "exit", "a.c:1: error: no such name");
    } else if (build->step > 0 && first_host && world->disk_full) {
        result.suite = suite_new("unknown");
        result.suite->host_fault = g_strdup("disk_full");
        suite_add_problem(result.suite, "(no tests)", "exit", "No space left on device");
    } else if (build->step > 0) {
        result.suite = run_suite(world, bug, selection, is_retry, first_host);
        result.outcome =
            bug == BUG_THEN_LOST && !result.suite->finished ? OUTCOME_HOST_ERROR : OUTCOME_DONE;
        result.message = result.outcome == OUTCOME_DONE ? NULL : "its agent was lost";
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
    CollectorResult result = answer(world, build, selection, reset_to > 0);
    gint64 id = suite_runs_under_way(store, build->id);
    for (guint i = 0; result.suite && i < result.suite->tests->len; i++)
        results_add(store, id, result.suite->tests->pdata[i]);
    results_finish(store, step->config, build, id, &result, clock_now_ms());
    suite_free(result.suite);
}

/* A pull request's number of 0 tests the branch itself. */
static gboolean ends_green(StepContext *step, World *world, int pr, int base_number)
{
    Store *store = step->store;
    g_autofree char *head = g_strdup_printf("head%04d", pr),
                    *base = g_strdup_printf("base%04d", base_number);
    const RunRequest request = {.kind = pr ? RUN_PULL : RUN_WATCH,
                                .subject = pr ? SUBJECT_PULL : SUBJECT_BRANCH,
                                .repo_id = store_repo_id(store, "lab/app", TRUE),
                                .pr = pr,
                                .head = pr ? head : base,
                                .branch = "main",
                                .cause = "push",
                                .jobs = &(JobRequest){.name = "app"},
                                .job_count = 1};
    gint64 run_id = requests_add(store, &request, clock_now_ms());
    gint64 job_id = db_int(store, "SELECT max(id) FROM jobs", "");

    db_run(store, "UPDATE runs SET base = ?, merged = head, resolved = '{}' WHERE id = ?", "sl",
           pr ? base : NULL, run_id);
    hosts_set_healthy(store, "first");
    for (int steps = 0; runs_is_busy(store, run_id); steps++) {
        g_assert_cmpint(steps, <, 300);
        g_assert_true(actions_plan_job(store, step->config, job_id, NULL));
        g_assert_true(slots_step(step, NULL));
        store_begin(store);
        g_autoptr(GPtrArray) builds = builds_holding_slots(store);
        for (guint i = 0; i < builds->len; i++)
            play_host(step, world, builds->pdata[i]);
        g_assert_true(store_commit(store, NULL));
    }
    g_autofree char *state = db_text(store, "SELECT state FROM runs WHERE id = ?", "l", run_id);
    if (pr && !world->bug && !g_str_equal(state, "passed") && g_test_verbose()) {
        g_autofree char *note =
            db_text(store, "SELECT note FROM findings WHERE job_id = ? AND blocking", "l", job_id);
        printf("# innocent and %s: %s\n", state, note ? note : "");
    }
    return g_str_equal(state, "passed");
}

/* A host's trouble lasts for a few pull requests. */
static int drift(World *world, int left)
{
    return left ? left - 1 : chance(world, 0.01) ? 3 : 0;
}

static void plant(World *world)
{
    gboolean was_mended = world->file_lost == 1;

    world->disk_full = drift(world, world->disk_full);
    world->file_lost = drift(world, world->file_lost);
    world->bug = chance(world, 0.2)    ? g_rand_int_range(world->rand, 1, BUG_RACE)
                 : chance(world, 0.25) ? BUG_RACE
                                       : BUG_NONE;
    world->bug = was_mended ? BUG_LIKE_DRIFT : world->bug;
    /* Where the host hides a bug from the base too, no test can show it. */
    if ((world->bug >= BUG_OTHER_WORDS && world->bug < BUG_RACE && world->broken < 0) ||
        (world->disk_full && (world->bug == BUG_LIKE_HOST || world->bug == BUG_THEN_LOST)) ||
        (world->file_lost && world->bug == BUG_LIKE_DRIFT))
        world->bug = BUG_ASSERTION;
    do
        world->victim = g_rand_int_range(world->rand, READS_INPUT + 1, TESTS);
    while (world->victim == world->broken);
    world->victim = world->bug == BUG_NEW_TEST     ? TESTS
                    : world->bug == BUG_LIKE_DRIFT ? NEEDS_FILE
                    : world->bug == BUG_IN_FLAKY   ? 0
                                                   : world->victim;
    world->race = g_rand_int_range(world->rand, 0, G_N_ELEMENTS(race_rates));
    world->was_seen = FALSE;
    world->tests_run = 0;
}

typedef struct {
    Count by_bug[BUG_COUNT];
    Count races[G_N_ELEMENTS(race_rates)]; /* those that were seen at all */
} Totals;

static void simulate(guint32 seed, int pulls, Totals *totals)
{
    g_autofree char *dir = g_dir_make_tmp("simulation-XXXXXX", NULL);
    const char *text = "state_dir: .\nhosts: {first: {kind: local}, second: {kind: local}}\n"
                       "repos: {lab/app: {clone: ., jobs: {app: {suites: {write: {programs: w}, "
                       "all: {programs: '*'}}}}}}\n";
    g_autoptr(Config) config = config_parse("/site/mpitally.yml", text, strlen(text), NULL);
    g_autoptr(Store) store = store_open(dir, STORE_CREATE, NULL);
    g_autoptr(GHashTable) none = g_hash_table_new(NULL, NULL);
    g_autoptr(GRand) rand = g_rand_new_with_seed(seed);
    StepContext step = {.config = config, .store = store, .owned = none, .foreign = none};
    World world = {.rand = rand};

    db_run(store, "PRAGMA synchronous = OFF", "");
    for (int number = 0; number < pulls; number++) {
        if (number % PULLS_PER_BASE == 0) {
            world.broken =
                chance(&world, 0.3) ? g_rand_int_range(rand, READS_INPUT + 1, TESTS) : -1;
            ends_green(&step, &world, 0, number / PULLS_PER_BASE);
        }
        plant(&world);
        gboolean green = ends_green(&step, &world, number + 1, number / PULLS_PER_BASE);
        if (green && world.bug != BUG_NONE && world.bug != BUG_RACE)
            g_error("with the seed %u, pull request %d is green with the bug %d", seed, number + 1,
                    world.bug);
        Count *count = world.bug == BUG_RACE && world.was_seen ? &totals->races[world.race]
                                                               : &totals->by_bug[world.bug];
        count->pulls++;
        count->green += green;
        count->tests_run += world.tests_run;
    }
    g_assert_true(files_remove_tree(dir, NULL));
}

static void test_bugs_are_red_and_the_innocent_are_green(void)
{
    Totals totals = {0};
    Count frequent = {0};
    int planted = 0;

    log_silence();
    for (guint32 seed = 1; seed <= (g_test_thorough() ? 3 : 2); seed++)
        simulate(seed, g_test_thorough() ? 1000 : 40, &totals);
    for (int bug = BUG_NONE + 1; bug < BUG_RACE; bug++) {
        planted += totals.by_bug[bug].pulls;
        g_assert_true(totals.by_bug[bug].pulls > 0 || !g_test_thorough());
    }
    const Count *innocent = &totals.by_bug[BUG_NONE];
    printf("# %d with a deterministic bug, none green\n", planted);
    printf("# %d innocent, %d green, with %.2f test runs for each test\n", innocent->pulls,
           innocent->green, (double)innocent->tests_run / innocent->pulls / (TESTS + 1));
    for (guint i = 0; i < G_N_ELEMENTS(race_rates); i++) {
        const Count *races = &totals.races[i];
        printf("# races that fail %.2f of their tries: %d seen, %d cleared, with %.2f test runs "
               "for each test\n",
               race_rates[i], races->pulls, races->green,
               (double)races->tests_run / MAX(races->pulls, 1) / (TESTS + 1));
        frequent.pulls += i > 0 ? races->pulls : 0;
        frequent.green += i > 0 ? races->green : 0;
    }
    /* The short run has too few pull requests for the exact shares. */
    g_assert_cmpint(innocent->green * 100, >=, innocent->pulls * (g_test_thorough() ? 95 : 90));
    g_assert_cmpint(frequent.green * 100, <, frequent.pulls * (g_test_thorough() ? 5 : 15));
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/simulation/bugs-are-red-and-the-innocent-are-green",
                    test_bugs_are_red_and_the_innocent_are_green);
    return g_test_run();
}
