/* The steps of one suite run. A suite whose tests are listed has one step that lists them and one
 * that runs those that were asked for; and more, where a test takes its harness down with it. Each
 * follows from the journals before it, so a restarted collector takes the same steps. */
#include <string.h>

#include "mpitally/util/text.h"
#include "runner/collector/internal.h"
#include "runner/harness/choice.h"
#include "runner/harness/harness.h"

#define MAX_CALLS 50

/* All borrowed. */
typedef struct {
    Host *host;
    const Step *whole; /* the suite run as if it were one step */
    LogWriter *log;
    CollectorResult *result;
    const Harness *harness;
    gint64 earlier_ms; /* the result's duration before the first step */
} SuiteSteps;

static gint64 time_left_ms(const SuiteSteps *steps)
{
    return steps->whole->suite->timeout_ms - (steps->result->duration_ms - steps->earlier_ms);
}

static void add_number(HarnessCall *call, const char *key, gint64 number)
{
    g_autofree char *value = g_strdup_printf("%" G_GINT64_FORMAT, number);

    harness_call_add_entry(call, key, value);
}

static void add_script_entries(const SuiteSteps *steps, HarnessCall *call)
{
    g_autofree char *name = g_strconcat("MPITALLY_SUITE=", call->suite->name, NULL);
    g_autofree char *ranks = g_strdup_printf("MPITALLY_RANKS=%d", call->ranks);

    harness_call_add_entry(call, "env", name);
    harness_call_add_entry(call, "env", ranks);
    if (call->tests) {
        harness_call_add_entry(call, "harness",
                               steps->harness->is_one_process ? HARNESS_ONE_PROCESS
                                                              : HARNESS_PROCESSES);
        add_number(call, "test_timeout_ms", call->suite->test_timeout_ms);
        return;
    }
    harness_call_add_entry(call, "harness", HARNESS_LISTING);
    add_number(call, "snapshot", steps->host->number);
    add_number(call, "reset", steps->whole->suite_run->reset_to);
    add_number(call, "stall_ms", call->stall_ms);
}

/* Runs a call as a suite that has its script. A listing is a script of ours, with no tests. */
static Suite *run_call(const SuiteSteps *steps, HarnessCall *call, Step step, GError **error)
{
    const Harness *harness = steps->harness;
    SuiteSpec suite = *steps->whole->suite;
    SuiteRequest request = *steps->whole->suite_run;

    request.tests = NULL;
    request.pattern = NULL;
    if (!call->tests)
        suite.fail_on = suite.pass_on = NULL;
    suite.stall_ms = call->stall_ms;
    if (step.earlier && step.earlier->tests->len)
        suite.timeout_ms = time_left_ms(steps);
    if (harness->format || !call->tests) {
        suite.run = call->script->str;
        suite.format = (char *)(call->tests ? harness->format : FORMAT_EXIT);
        step.ranks = harness->ranks == RANKS_EACH_RANK ? call->ranks : 0;
        add_script_entries(steps, call);
    }
    step.suite = &suite;
    step.suite_run = call->tests ? &request : NULL;
    step.entries = call->entries;
    return session_step(steps->host, &step, steps->log, steps->result, error);
}

static void start_call(const SuiteSteps *steps, HarnessCall *call)
{
    call->suite = steps->whole->suite;
    call->ranks = steps->whole->ranks;
    call->cores = steps->host->spec->cores;
    harness_call_init(call);
}

/* The listing's failure, as the suite's. */
static Suite *explain_listing(const SuiteSteps *steps, const Suite *listing)
{
    Suite *suite = suite_new(steps->harness->format ? steps->harness->format : "programs");
    const Test *failure = suite_first_failure(listing);
    Evidence *evidence = test_evidence(suite_add_problem(suite, "(test list)", "list", "-"));

    evidence_copy(evidence, failure->evidence);
    g_autofree char *said = evidence->message;
    evidence->message = g_strdup_printf("the tests could not be listed: %s", said);
    if (!evidence->cause)
        evidence->cause = g_strdup("list");
    suite->host_fault = g_strdup(listing->host_fault);
    return suite;
}

static Suite *empty_suite(const SuiteSteps *steps, const char *complaint)
{
    Suite *suite = suite_new(steps->harness->format ? steps->harness->format : "programs");

    suite->finished = TRUE;
    if (complaint)
        suite_add_problem(suite, "(no tests)", "no tests", complaint);
    return suite;
}

/* Returns an empty suite, or one with the reason why the list is of no use. */
static Suite *list_tests(const SuiteSteps *steps, TestList *list, GError **error)
{
    const SuiteSpec *spec = steps->whole->suite;
    g_autoptr(GString) notes = g_string_new(NULL);
    g_autoptr(GError) unread = NULL;
    g_auto(HarnessCall) call = {0};
    Step step = *steps->whole;

    start_call(steps, &call);
    steps->harness->list(&call);
    step.name = "list";
    step.listing = notes;
    g_autoptr(Suite) listing = run_call(steps, &call, step, error);
    if (!listing)
        return NULL;
    if (!suite_ok(listing))
        return explain_listing(steps, listing);
    if (!steps->harness->read_list(notes, list, &unread))
        return empty_suite(steps, unread->message);
    if (list->tests->len)
        return empty_suite(steps, NULL);

    g_autofree char *none =
        g_strdup_printf("%s lists no tests in %s; check the suite's dir and args",
                        steps->harness->name, spec->dir ? spec->dir : "the top folder");
    return empty_suite(steps, none);
}

static gboolean has_synthetic_error(const Suite *suite)
{
    for (guint i = 0; i < suite->tests->len; i++) {
        if (test_is_synthetic(suite->tests->pdata[i]))
            return TRUE;
    }
    return FALSE;
}

static gboolean has_cause(const Suite *suite, const char *cause)
{
    for (guint i = 0; i < suite->tests->len; i++) {
        const Test *test = suite->tests->pdata[i];

        if (test->evidence && g_strcmp0(test->evidence->cause, cause) == 0)
            return TRUE;
    }
    return FALSE;
}

/* The failures of earlier calls must outlive a host that fails in a later one. */
static void keep_seen(Host *host, const Suite *earlier)
{
    if (!host->seen && earlier->tests->len)
        host->seen = suite_new(earlier->format);
    for (guint i = 0; i < earlier->tests->len; i++)
        suite_add_copy(host->seen, earlier->tests->pdata[i]);
}

/* Of Test *, borrowed: those in which a process of the harness died, or was killed. worker_death is
 * NULL for a call without workers, which such a test ends. */
static GPtrArray *find_fatal_tests(const Suite *results, const char *worker_death)
{
    static const char *const causes[] = {"crash", "abort", "exit", "unfinished", "timeout", NULL};
    guint most = worker_death ? MAX_CALLS : !results->finished;
    GPtrArray *fatal = g_ptr_array_new();

    for (guint i = 0; fatal->len < most && i < results->tests->len; i++) {
        Test *test = results->tests->pdata[i];
        const Evidence *evidence = test->evidence;

        if (!evidence || test_is_synthetic(test))
            continue;
        if ((evidence->cause && g_strv_contains(causes, evidence->cause)) ||
            (worker_death && evidence->output && strstr(evidence->output, worker_death)))
            g_ptr_array_add(fatal, test);
    }
    return fatal;
}

/* Puts the lines of output that the evidence lacks before its own. */
static void add_new_lines(Evidence *evidence, const char *output)
{
    g_auto(GStrv) known = g_strsplit(evidence->output ? evidence->output : "", "\n", -1);
    g_auto(GStrv) lines = g_strsplit(output, "\n", -1);
    g_autoptr(GString) text = g_string_new(NULL);

    for (char **line = lines; *line; line++) {
        if (**line && !g_strv_contains((const char *const *)known, *line))
            g_string_append_printf(text, "%s\n", *line);
    }
    if (!text->len)
        return;
    g_string_append(text, evidence->output ? evidence->output : "");
    g_free(evidence->output);
    g_clear_pointer(&evidence->summary, g_free);
    evidence->output = text_clip(text->str, (gssize)text->len, RESULT_MAX_OUTPUT_BYTES);
}

/* What a test printed before it died tells one death from another, and the harness has lost it. So
 * that test runs once more, only for its output. */
static gboolean recover_output(const SuiteSteps *steps, const TestList *list, const char *name,
                               Test *fatal, const Suite *earlier, GError **error)
{
    const SuiteSpec *spec = steps->whole->suite;

    if (!steps->harness->captures_output || spec->fail_on || spec->pass_on)
        return TRUE;
    g_autofree char *id = test_id(fatal->group, fatal->name);
    ListedTest *listed = test_list_find(list, id);
    if (!listed || time_left_ms(steps) <= 0)
        return TRUE;

    g_autoptr(GPtrArray) tests = g_ptr_array_new();
    g_auto(HarnessCall) call = {.list = list, .tests = tests, .shows_output = TRUE};
    Step step = *steps->whole;

    g_ptr_array_add(tests, listed);
    start_call(steps, &call);
    steps->harness->run(&call);
    step.name = name;
    step.earlier = earlier;
    step.planned = earlier->tests->len;
    g_autoptr(Suite) again = run_call(steps, &call, step, error);
    if (!again)
        return FALSE;
    g_autoptr(GPtrArray) repeats = find_fatal_tests(again, NULL);
    const Test *repeat = repeats->len ? repeats->pdata[0] : NULL;
    if (repeat && repeat->evidence->output)
        add_new_lines(fatal->evidence, repeat->evidence->output);
    return TRUE;
}

/* Adds the results to suite. go_on says whether another call could run what is left. */
static gboolean call_harness(const SuiteSteps *steps, HarnessCall *call, int number,
                             TestChoice *choice, Suite *suite, gboolean *go_on, GError **error)
{
    g_autofree char *name = g_strdup_printf("suite-%d", number);
    Step step = *steps->whole;

    steps->harness->run(call);
    step.name = name;
    step.earlier = suite;
    step.planned = suite->tests->len + call->tests->len;
    Suite *results = run_call(steps, call, step, error);
    if (!results) {
        keep_seen(steps->host, suite);
        return FALSE;
    }

    *go_on = test_choice_take(choice, results) && steps->harness->is_one_process &&
             time_left_ms(steps) > 0 && number < MAX_CALLS && !has_cause(results, "log limit");
    g_autoptr(GPtrArray) fatal = find_fatal_tests(
        results, steps->whole->suite->parallel ? steps->harness->worker_death : NULL);
    /* Where a test is known to have ended the call, the list tells whether all the others ran. */
    if (*go_on && suite_first_failure(results) && !has_synthetic_error(results)) {
        results->finished = TRUE;
        g_clear_pointer(&results->cut_short, g_free);
    }
    if (!suite->altered)
        suite->altered = g_strdup(results->altered);
    suite_merge(suite, results);
    for (guint i = 0; i < fatal->len; i++) {
        g_autofree char *step_name = g_strdup_printf("output-%d-%u", number, i);

        if (!recover_output(steps, call->list, step_name, fatal->pdata[i], suite, error)) {
            keep_seen(steps->host, suite);
            return FALSE;
        }
    }
    return TRUE;
}

static gboolean run_chosen(const SuiteSteps *steps, const TestList *list, TestChoice *choice,
                           Suite *suite, GError **error)
{
    gboolean go_on = TRUE;

    for (int number = 1; go_on; number++) {
        g_autoptr(GPtrArray) tests = test_choice_remaining(choice, steps->whole->suite->parallel);

        if (!tests->len)
            break;
        g_auto(HarnessCall) call = {.list = list, .tests = tests};
        start_call(steps, &call);
        if (!call_harness(steps, &call, number, choice, suite, &go_on, error))
            return FALSE;
    }
    test_choice_finish(choice, suite);
    return TRUE;
}

static Suite *run_listed(const SuiteSteps *steps, GError **error)
{
    const SuiteRequest *request = steps->whole->suite_run;
    g_autoptr(TestList) list = test_list_new(steps->host->folder, steps->harness->has_points);
    g_autoptr(Suite) suite = list_tests(steps, list, error);

    if (!suite)
        return NULL;
    if (!suite->tests->len) {
        steps->result->list_digest = test_list_digest(list);
        steps->result->list_count = (int)list->tests->len;
        test_list_set_times(list, request->times);

        g_autoptr(TestChoice) choice = test_choice_new(list, request);
        if (test_choice_is_empty(choice) && request->tests && !request->tests_optional)
            suite_add_problem(suite, "(no tests)", "no tests",
                              "none of the chosen tests is listed");
        if (!run_chosen(steps, list, choice, suite, error))
            return NULL;
    }
    return g_steal_pointer(&suite);
}

static gboolean has_test_named(const Suite *suite, const char *name)
{
    for (guint i = 0; i < suite->tests->len; i++) {
        const Test *test = suite->tests->pdata[i];
        g_autofree char *id = test_id(test->group, test->name);

        if (!test_is_synthetic(test) && (strcmp(id, name) == 0 || strcmp(test->name, name) == 0))
            return TRUE;
    }
    return FALSE;
}

/* Nothing lists such a suite's tests, so rerun is given the pattern in case it is one's name. */
static Suite *run_by_rerun(const SuiteSteps *steps, GError **error)
{
    SuiteRequest request = *steps->whole->suite_run;
    const char *name = request.pattern;
    Step step = *steps->whole;

    request.tests = (char *[]){(char *)name, NULL};
    step.name = "rerun";
    step.suite_run = &request;
    g_autoptr(Suite) suite = session_step(steps->host, &step, steps->log, steps->result, error);
    if (!suite || has_test_named(suite, name))
        return g_steal_pointer(&suite);
    request.tests = NULL;
    step.name = steps->whole->name;
    return session_step(steps->host, &step, steps->log, steps->result, error);
}

Suite *suite_steps_run(Host *host, const Step *whole, LogWriter *log, CollectorResult *result,
                       GError **error)
{
    const SuiteSpec *suite = whole->suite;
    const SuiteRequest *request = whole->suite_run;
    SuiteSteps steps = {host, whole, log, result, harness_of(suite), result->duration_ms};
    gboolean needs_list = request->shard_count > 1 || request->known_hangs;

    if (!steps.harness) {
        host_fail(error, HOST_SITE, "this version has no harness \"%s\"", suite->harness);
        return NULL;
    }
    if (suite->harness || (needs_list && suite_can_shard(suite)))
        return run_listed(&steps, error);
    if (suite->rerun && request->pattern && !request->tests && !strpbrk(request->pattern, "*?") &&
        *request->pattern != '-')
        return run_by_rerun(&steps, error);
    return session_step(host, whole, log, result, error);
}
