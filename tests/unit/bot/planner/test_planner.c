/* Whole jobs through the planner, with no database: each action is carried out in the snapshot, and
 * written down. tests/unit/tries_text.h explains the words for results. */
#include <string.h>

#include "bot/planner/job_result.h"
#include "bot/planner/planner.h"
#include "bot/planner/selection.h"
#include "tests/unit/tries_text.h"

#define ONE "jobs: {app: {suites: {s: {programs: '*'}}}}"
#define TWO "jobs: {app: {suites: {w: {programs: w}, s: {programs: s}, z: {programs: z}}}}"
#define HOUR_MS ((gint64)3600 * 1000)

typedef struct {
    const char *title;
    const char *keys;
    /* What the suite s gives, or "broken" and "unfit" for the build. Other suites pass. */
    const char *head, *base;
    const char *steps;
    const char *head_on_two;
    const char *stored; /* a finished build of the base */
    const char *stored_host, *stored_environment;
    gint64 stored_age_ms;
    gboolean has_harness;
    gboolean slot_is_free;
    const char *failed_before; /* makes it a rerun of that suite's test a */
} Row;

static const Row rows[] = {
    {"green", TWO, "..", .steps = "head@one w s z done passed"},
    {"a new failure", ONE, "F.", "..",
     .steps = "head@one s s(a) s(a) done base@one s done failed a:new"},
    {"the base runs the suites before", TWO, "F.", "F.",
     .steps = "head@one w s z s(a) s(a) done base@one w s s(a) s(a) done passed a:base"},
    {"a harness runs just the test", ONE, "F.", "..", .has_harness = TRUE,
     .steps = "head@one s s(a) s(a) done base@one s(a) done failed a:new"},
    {"but takes a failure in order", ONE, "F.", "F.", .has_harness = TRUE,
     .steps = "head@one s s(a) s(a) done base@one s(a) s s(a) done passed a:base"},
    {"a stored pass serves", ONE, "F.", .stored = "..",
     .steps = "head@one s s(a) s(a) done failed a:new"},
    {"not from another host", ONE, "F.", "..", .stored = "..", .stored_host = "two",
     .steps = "head@one s s(a) s(a) done base@one s done failed a:new"},
    {"not from another env", ONE, "F.", "..", .stored = "..", .stored_environment = "old",
     .steps = "head@one s s(a) s(a) done base@one s done failed a:new"},
    {"not after base_max_age", ONE, "F.", "..", .stored = "..", .stored_age_ms = 25 * HOUR_MS,
     .steps = "head@one s s(a) s(a) done base@one s done failed a:new"},
    {"a stored failure is seen once more", ONE, "F.", "F.", .stored = "F.",
     .steps = "head@one s s(a) s(a) done base@one s done passed a:base"},
    {"the base starts early on a free slot", ONE, "F.", "..", .slot_is_free = TRUE,
     .steps = "head@one s s(a) base@one s(a) done s done failed a:new"},
    {"no comparison", "compare_base: false, " ONE, "F.",
     .steps = "head@one s s(a) s(a) done failed a:unknown"},
    {"the build fails", ONE, "broken", "..",
     .steps = "head@one build_failed base@one done failed (build):new"},
    {"on the base too", ONE, "broken", "broken",
     .steps = "head@one build_failed base@one build_failed error (build):base"},
    {"only the base's fails", ONE, "F.", "broken",
     .steps = "head@one s s(a) s(a) done base@one build_failed failed a:unknown"},
    {"an unfit host", ONE, "unfit", .head_on_two = "..",
     .steps = "head@one head@two s done passed"},
    {"two unfit hosts", ONE, "unfit", .steps = "head@one head@two error"},
    {"a host's fault that the base shows", ONE, "F.H", "F.H", .head_on_two = "..",
     .steps = "head@one s suspect head@two s done base@one s done passed"},
    {"or the preflight", ONE, "F.H", "unfit", .head_on_two = "..",
     .steps = "head@one s suspect head@two s done base@one passed"},
    {"one that only the head shows", ONE, "F.H", "..", .head_on_two = "..",
     .steps = "head@one s suspect head@two s done base@one s done failed a:unknown"},
    {"a rerun runs the suites before", TWO, "..", .failed_before = "s",
     .steps = "head@one w s(a) done passed"},
};

typedef struct {
    const Row *row;
    JobSnapshot *snapshot;
    GString *steps;
    gint64 next_id;
} World;

static void add_result(World *world, Build *build, const SuiteRun *asked,
                       const SuiteSelection *selection, Suite *tests)
{
    SuiteRun *run = g_new(SuiteRun, 1);

    *run = *asked;
    run->id = ++world->next_id;
    run->suite = g_strdup(asked->suite);
    run->selection = selection ? selection_copy(selection) : NULL;
    run->state = SUITE_RUN_DONE;
    run->has_tests = tests != NULL;
    g_ptr_array_add(build->suite_runs, run);
    if (!tests)
        return;
    run->host_fault = g_strdup(tests->host_fault);
    suite_count(tests, run->counts);
    tries_add(build->results, build->id, run, tests);
}

static const char *behaviour(const World *world, const Build *build)
{
    if (build->side == SIDE_BASE)
        return world->row->base;
    return world->row->head_on_two && strcmp(build->host, "two") == 0 ? world->row->head_on_two
                                                                      : world->row->head;
}

static Build *new_build(World *world, Side side, const char *host, GPtrArray *plan)
{
    Build *build = g_new(Build, 1);

    *build = (Build){.id = ++world->next_id,
                     .job_id = 1,
                     .side = side,
                     .commit = g_strdup(side_name(side)),
                     .host = g_strdup(host),
                     .wanted_host = g_strdup(side == SIDE_BASE ? host : NULL),
                     .environment = g_strdup("env"),
                     .plan = plan,
                     .state = BUILD_READY,
                     .step = -1,
                     .ended_ms = world->snapshot->now_ms,
                     .suite_runs = g_ptr_array_new_with_free_func((GDestroyNotify)suite_run_free),
                     .results = tries_array_new()};
    return build;
}

static void make_build(World *world, const Action *action)
{
    const char *host = action->host ? action->host : world->snapshot->builds->len ? "two" : "one";
    Build *build = new_build(world, action->side, host, g_ptr_array_ref(action->plan));
    Suite *failure = NULL;

    build->is_early = action->is_early;
    g_string_append_printf(world->steps, " %s@%s", side_name(build->side), host);
    if (strcmp(behaviour(world, build), "broken") == 0) {
        build->state = BUILD_FAILED;
        failure = suite_new("build");
        suite_add_problem(failure, "(build)", "build", "no such name");
    } else if (strcmp(behaviour(world, build), "unfit") == 0) {
        build->state = BUILD_RELEASED;
        build->outcome = ENDED_HOST_ERROR;
        build->message = g_strdup("its preflight failed");
    }
    add_result(world, build, &(SuiteRun){.suite = "build", .number = 1}, NULL, failure);
    g_ptr_array_add(world->snapshot->builds, build);
}

static void run_suite(World *world, const Action *action)
{
    const SuiteSelection *selection = action->selection;
    Build *build = (Build *)action->build;
    g_autofree char *word =
        g_strdup(strcmp(selection->suite, "s") == 0 ? behaviour(world, build) : ".");
    g_autofree char *tests = g_strjoinv("", selection->tests);

    for (gsize i = 0; *tests && i < strspn(word, ".F"); i++) {
        if (!strchr(tests, (int)('a' + i)))
            word[i] = '-';
    }
    g_string_append_printf(world->steps, *tests ? " %s(%s)" : " %s%s", selection->suite, tests);
    add_result(world, build, &action->suite_run, selection, tries_text_suite(word));
}

static void release(World *world, const Action *action)
{
    Build *build = (Build *)action->build;

    g_assert_true(build_state_may_become(build->state, BUILD_RELEASING));
    build->state = BUILD_RELEASED;
    build->outcome = action->outcome;
    g_string_append_printf(world->steps, " %s", build_outcome_name(action->outcome));
    if (build->side != SIDE_BASE)
        return;
    Build *listed = new_build(world, SIDE_BASE, build->host, plan_new());
    listed->id = build->id;
    listed->outcome = build->outcome;
    g_ptr_array_insert(world->snapshot->baselines, 0, listed);
}

static void set_the_scene(World *world)
{
    const Row *row = world->row;

    if (row->has_harness)
        ((SuiteSpec *)world->snapshot->config->spec->suites->pdata[0])->harness = g_strdup("ctest");
    if (row->stored) {
        Build *build =
            new_build(world, SIDE_BASE, row->stored_host ? row->stored_host : "one", plan_new());
        g_free(build->environment);
        build->environment = g_strdup(row->stored_environment ? row->stored_environment : "env");
        build->outcome = ENDED_DONE;
        build->ended_ms -= row->stored_age_ms;
        add_result(world, build, &(SuiteRun){.purpose = PURPOSE_BASE, .suite = "s", .number = 1},
                   NULL, tries_text_suite(row->stored));
        g_ptr_array_add(world->snapshot->baselines, build);
    }
    if (row->failed_before) {
        Job *earlier = g_new(Job, 1);
        Finding *failure = findings_add(world->snapshot->earlier_failures, FINDING_FAILURE,
                                        row->failed_before, 0, "", "a", g_strdup(""));
        *earlier = (Job){.whole = TRUE, .state = STATE_FAILED, .outcome = ENDED_DONE};
        g_ptr_array_add(world->snapshot->earlier, earlier);
        failure->blocking = failure->fails_alone = TRUE;
        failure->selector = g_strdup("a");
    }
}

/* FALSE once the job has ended. */
static gboolean take_step(World *world)
{
    g_autoptr(Decision) decision = planner_next(world->snapshot);

    g_assert_cmpuint(decision->actions->len, >, 0);
    for (guint i = 0; i < decision->actions->len; i++) {
        const Action *action = decision->actions->pdata[i];
        if (action->kind == ACTION_NEED_BUILD)
            make_build(world, action);
        if (action->kind == ACTION_RUN_SUITE)
            run_suite(world, action);
        if (action->kind == ACTION_RELEASE_BUILD)
            release(world, action);
        if (action->kind != ACTION_FINISH_JOB)
            continue;
        g_autofree char *verdicts =
            decision->findings ? tries_text_verdicts(decision->findings) : g_strdup("");
        g_string_append_printf(world->steps, " %s %s", job_state_name(action->state), verdicts);
    }
    return !decision_has(decision, ACTION_FINISH_JOB);
}

static void test_job(gconstpointer data)
{
    const Row *row = data;
    g_autoptr(Config) config = tries_text_config(row->keys);
    g_autoptr(GString) steps = g_string_new(NULL);
    g_autoptr(JobSnapshot) snapshot = snapshot_new(g_new(Run, 1), g_new(Job, 1));
    World world = {row, snapshot, steps, 0};

    *snapshot->run =
        (Run){.branch = g_strdup("main"), .base = g_strdup("base"), .merged = g_strdup("head")};
    *snapshot->job = (Job){.id = 1,
                           .name = g_strdup("app"),
                           .repeat = 1,
                           .whole = !row->failed_before,
                           .failed_only = row->failed_before != NULL};
    snapshot->now_ms = 100 * HOUR_MS;
    snapshot->repo = config->repos->pdata[0];
    snapshot->config = snapshot->repo->jobs->pdata[0];
    snapshot->slot_is_free = row->slot_is_free;
    g_array_set_size(snapshot->hosts, 2);
    set_the_scene(&world);
    for (int turns = 0; take_step(&world);)
        g_assert_cmpint(++turns, <, 100);
    g_assert_cmpstr(g_strstrip(steps->str), ==, row->steps);
}

static void test_a_run_ends_as_its_worst_job(void)
{
    static const struct {
        JobState first, second;
        gboolean asked_to_cancel;
        JobState run;
    } cases[] = {{STATE_PASSED, STATE_PASSED, FALSE, STATE_PASSED},
                 {STATE_FAILED, STATE_QUEUED, FALSE, STATE_RUNNING},
                 {STATE_PASSED, STATE_ERROR, FALSE, STATE_ERROR},
                 {STATE_ERROR, STATE_FAILED, FALSE, STATE_FAILED},
                 {STATE_PASSED, STATE_CANCELLED, FALSE, STATE_CANCELLED},
                 {STATE_FAILED, STATE_CANCELLED, FALSE, STATE_FAILED},
                 {STATE_FAILED, STATE_CANCELLED, TRUE, STATE_CANCELLED}};

    for (guint i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(GPtrArray) jobs = g_ptr_array_new();
        g_ptr_array_add(jobs, &(Job){.state = cases[i].first});
        g_ptr_array_add(jobs, &(Job){.state = cases[i].second});
        g_assert_cmpint(
            job_result_of_run(&(Run){.cancel = cases[i].asked_to_cancel ? "why" : NULL}, jobs), ==,
            cases[i].run);
    }
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    for (guint i = 0; i < G_N_ELEMENTS(rows); i++) {
        g_autofree char *path = g_strconcat("/planner/", rows[i].title, NULL);
        g_test_add_data_func(g_strdelimit(path, " ", '-'), &rows[i], test_job);
    }
    g_test_add_func("/planner/a-run-ends-as-its-worst-job", test_a_run_ends_as_its_worst_job);
    return g_test_run();
}
