/* Turns a builder into a suite. Every rule against a false green that is not one harness's own is
 * here: tests and runs that never ended, no tests, the exit status, a death after the last test. */
#include "mpitally/util/text.h"
#include "parsers/builder/internal.h"
#include "parsers/diagnose/launcher_errors.h"

typedef struct {
    SuiteBuilder *builder;
    const LogText *log;
    const ParserEnd *end;
    char *text;               /* of log->all, once needed */
    LaunchError launch_error; /* the caller's word, else the log's, else the exit status's */
} Validation;

static const char *log_text(Validation *validation)
{
    if (!validation->text)
        validation->text = bounded_buffer_text(validation->log->all);
    return validation->text;
}

static gboolean has_rank(const GArray *ranks, int rank)
{
    for (guint i = 0; ranks && i < ranks->len; i++) {
        if (g_array_index(ranks, int, i) == rank)
            return TRUE;
    }
    return FALSE;
}

/* Hydra does not say which rank died, but that rank's own output often does. */
static GArray *find_crashed_ranks(const SuiteBuilder *builder)
{
    GArray *ranks = g_array_new(FALSE, FALSE, sizeof(int));

    for (int rank = 0; rank + 1 < (int)builder->by_rank->len; rank++) {
        const BuilderRank *own = builder->by_rank->pdata[rank + 1];
        if (own && launch_error_is_own(own->output.bytes, own->output.len))
            g_array_append_val(ranks, rank);
    }
    return ranks;
}

static void find_launch_error(Validation *validation)
{
    const ParserEnd *end = validation->end;
    LaunchError *launch_error = &validation->launch_error;
    g_auto(LaunchError) by_exit = {0};

    launch_error_read(launch_error, log_text(validation));
    /* Whatever a launcher says after timeout(1) signalled it is only the consequence. */
    if (end->exit_known && launch_error_from_exit(&by_exit, end->exit_code) &&
        (!launch_error->cause || strcmp(by_exit.cause, "timeout") == 0)) {
        launch_error_clear(launch_error);
        *launch_error = by_exit;
        by_exit = (LaunchError){0};
    }
    if (end->cause) {
        launch_error_clear(launch_error);
        launch_error->cause = end->cause;
    }
    if (end->message) {
        g_free(launch_error->message);
        launch_error->message = g_strdup(end->message);
    }
    if (end->culprits && end->culprits->len > 0) {
        g_clear_pointer(&launch_error->culprits, g_array_unref);
        launch_error->culprits = g_array_append_vals(g_array_new(FALSE, FALSE, sizeof(int)),
                                                     end->culprits->data, end->culprits->len);
    }
    if (!launch_error->culprits)
        launch_error->culprits = find_crashed_ranks(validation->builder);
}

static void give_launch_error(Validation *validation, TestCase *item)
{
    const LaunchError *launch_error = &validation->launch_error;
    Evidence *evidence = test_evidence(item->test);

    builder_cause(item, launch_error->cause ? launch_error->cause : "unfinished");
    builder_message(item, span_of(launch_error->message));
    if (validation->end->stacks && !evidence->stacks)
        evidence->stacks = text_clean(validation->end->stacks, -1);
}

/* Gives each open test the last output of the ranks that were in it, and blames the culprits among
 * them. Returns the tests in which a culprit was, which the caller frees. */
static GHashTable *visit_running(Validation *validation)
{
    SuiteBuilder *builder = validation->builder;
    const GArray *culprits = validation->launch_error.culprits;
    GHashTable *fatal = g_hash_table_new(NULL, NULL);

    for (int rank = PARSER_MIXED; rank + 1 < (int)builder->by_rank->len; rank++) {
        TestCase *item = builder->by_rank->pdata[rank + 1] ? builder_running(builder, rank) : NULL;
        if (!item)
            continue;
        builder_keep_output(builder, rank, item);
        if (has_rank(culprits, rank)) {
            builder_blame(item, rank);
            g_hash_table_add(fatal, item);
        }
    }
    return fatal;
}

/* Whether the culprits were in the harness but in no test, as when one exits 1 while another lags.
 */
static gboolean culprits_were_between_tests(const Validation *validation)
{
    const GArray *culprits = validation->launch_error.culprits;
    const GPtrArray *by_rank = validation->builder->by_rank;

    for (guint i = 0; i < culprits->len; i++) {
        int rank = g_array_index(culprits, int, i);
        const BuilderRank *own = (guint)rank + 1 < by_rank->len ? by_rank->pdata[rank + 1] : NULL;
        if (!own || !(own->has_ended || own->runs > 0) ||
            builder_running(validation->builder, rank))
            return FALSE;
    }
    return culprits->len > 0;
}

/* Returns whether there were any. */
static gboolean close_open_tests(Validation *validation)
{
    SuiteBuilder *builder = validation->builder;
    const GArray *culprits = validation->launch_error.culprits;
    g_autoptr(GHashTable) fatal = visit_running(validation);
    gboolean cause_is_known =
        g_hash_table_size(fatal) > 0 || culprits_were_between_tests(validation);
    gboolean is_explained =
        builder_any_bad(builder) || g_strcmp0(validation->launch_error.cause, "exit") != 0;
    gboolean any = FALSE;

    for (guint i = 0; i < builder->cases->len; i++) {
        TestCase *item = builder_at(builder, i);
        if (item->dropped || (item->has_result && item->open == 0))
            continue;
        gboolean bystander = cause_is_known && !g_hash_table_contains(fatal, item);
        /* Another rank's result says more than that a slower one was killed in it. */
        if (bystander && item->has_result && (is_explained || g_hash_table_size(fatal) > 0)) {
            any |= test_status_is_bad(item->test->status);
            continue;
        }
        any = TRUE;
        if (item->has_result && !test_status_is_bad(item->test->status) && item->test->evidence)
            g_clear_pointer(&item->test->evidence->message, g_free);
        builder_overrule(builder, item, TEST_ERROR);
        if (bystander) {
            g_autofree char *message =
                g_strdup_printf("killed for a cause outside this test: %s",
                                validation->launch_error.message ? validation->launch_error.message
                                                                 : "another rank died");
            builder_cause(item, "killed");
            builder_message(item, span_of(message));
            continue;
        }
        for (guint j = 0; g_hash_table_size(fatal) == 0 && j < culprits->len; j++)
            builder_blame(item, g_array_index(culprits, int, j));
        give_launch_error(validation, item);
        builder_message(item, span_of("the log stops before this test's result"));
    }
    return any;
}

static TestCase *add_problem(Validation *validation, const char *name, const char *cause,
                             const char *message)
{
    TestCase *item = builder_problem(validation->builder, name, cause, "%s", message);
    const GArray *culprits = validation->launch_error.culprits;
    if (!item->output && *log_text(validation))
        builder_append(item, span_of(log_text(validation)));
    for (guint i = 0; culprits && i < culprits->len; i++)
        builder_blame(item, g_array_index(culprits, int, i));
    give_launch_error(validation, item);
    return item;
}

static void add_launch_error(Validation *validation)
{
    const LaunchError *launch_error = &validation->launch_error;
    const char *cause = launch_error->cause ? launch_error->cause : "unfinished";
    g_autofree char *name = g_strdup_printf("(%s)", strcmp(cause, "exit") ? cause : "exit status");

    add_problem(validation, name, cause,
                launch_error->message    ? launch_error->message
                : validation->end->cause ? cause
                                         : "the log stops before the harness's end");
}

static void add_no_tests(Validation *validation)
{
    const ParserEnd *end = validation->end;
    g_autoptr(GString) message = g_string_new("no tests were found in the log");
    Evidence found = {0};

    if (end->exit_known && end->exit_code != 0)
        g_string_append_printf(message, ", and the exit status was %d", end->exit_code);
    evidence_from_output(&found, log_text(validation), strlen(log_text(validation)));

    gboolean went_wrong = validation->launch_error.cause || !end->exit_known || end->exit_code != 0;
    const char *why =
        validation->launch_error.cause && strcmp(validation->launch_error.cause, "exit") != 0
            ? validation->launch_error.message
            : found.message;
    if (went_wrong && why)
        g_string_append_printf(message, ": %s", why);
    add_problem(validation, "(no tests)", "no tests", message->str);
    evidence_clear(&found);
}

/* With every test well, the command may still have gone wrong after them. */
static void check_aftermath(Validation *validation)
{
    const ParserEnd *end = validation->end;
    g_autofree char *after = bounded_buffer_text(validation->log->after);
    gboolean told = launch_error_read(&validation->launch_error, after);

    if (end->exit_known && end->exit_code != 0) {
        if (!told)
            launch_error_from_exit(&validation->launch_error, end->exit_code);

        const char *why = end->message ? end->message : validation->launch_error.message;
        g_autofree char *message = g_strdup_printf("no test failed, but the exit status was %d%s%s",
                                                   end->exit_code, why ? ": " : "", why ? why : "");
        if (end->culprits && end->culprits->len > 0) {
            g_clear_pointer(&validation->launch_error.culprits, g_array_unref);
            validation->launch_error.culprits = g_array_ref((GArray *)end->culprits);
        }
        TestCase *item = add_problem(
            validation, "(exit status)",
            validation->launch_error.cause ? validation->launch_error.cause : "exit", message);
        item->test->evidence->exit_code = end->exit_code;
    } else if (told) {
        add_launch_error(validation);
    }
}

/* Whether a failed test shows that same end, as where a script prints the test's log afterwards. */
static gboolean is_a_tests_own(const Validation *validation, const LaunchError *late)
{
    for (guint i = 0; validation->log->of_programs && i < builder_size(validation->builder); i++) {
        const TestCase *item = builder_at(validation->builder, i);

        if (!test_status_is_bad(item->test->status))
            continue;
        if (item->test->evidence && g_strcmp0(item->test->evidence->cause, late->cause) == 0)
            return TRUE;

        g_autofree char *output = item->output ? bounded_buffer_text(&item->output->buffer) : NULL;
        g_auto(LaunchError) own = {0};
        if (output && launch_error_read_fault(&own, output) &&
            g_str_equal(own.message, late->message))
            return TRUE;
    }
    return FALSE;
}

/* A failed test explains a bad exit status, a call of MPI_Abort and ranks that were killed. It does
 * not explain a crash or a hang after the harness's end, which must show even where that failure is
 * excused. */
static void check_late_error(Validation *validation)
{
    const ParserEnd *end = validation->end;
    LaunchError *late = &validation->launch_error;
    g_autofree char *after = bounded_buffer_text(validation->log->after);

    if (launch_error_read_fault(late, after) && is_a_tests_own(validation, late))
        launch_error_clear(late);
    /* Test::More exits with the number of failures. */
    if (!late->cause && end->exit_known &&
        (guint)end->exit_code != validation->builder->counts[TEST_FAILED] &&
        launch_error_from_exit(late, end->exit_code) &&
        (g_str_equal(late->cause, "killed") || is_a_tests_own(validation, late)))
        launch_error_clear(late);
    if (late->cause)
        add_launch_error(validation);
}

/* Nor does it explain what else failed around the harness, or show that all was run. */
static void check_surroundings(Validation *validation)
{
    SuiteBuilder *builder = validation->builder;
    const LogText *log = validation->log;
    g_autofree char *before = bounded_buffer_text(log->before);
    g_auto(LaunchError) early = {0};
    MakeProgress make = log->make_progress;

    if (log->compiler_error)
        builder_append(
            builder_problem(builder, "(compile error)", "compile", "%s", log->compiler_error),
            span_of(log->compiler_error));
    else if (log->make_error)
        builder_problem(builder, "(make error)", "exit", "%s", log->make_error);
    if (make == MAKE_STOPPED || (make == MAKE_LEFT_FOLDERS && !validation->end->all_folders_ran) ||
        (make == MAKE_STOPPED_UNLESS_CTEST && !g_str_equal(builder->suite->format, "ctest")))
        builder_cut_short(
            builder,
            "make stopped at the failure; use make -k, with a target for each test program");
    if (!log->of_programs && log->before != log->after && launch_error_read_fault(&early, before)) {
        g_autofree char *why =
            g_strconcat("something failed before the first test: ", early.message, NULL);
        builder_cut_short(builder, why);
    }
}

static guint reports_of(const SuiteBuilder *builder, int rank)
{
    const BuilderRank *own =
        rank + 1 < (int)builder->by_rank->len ? builder->by_rank->pdata[rank + 1] : NULL;

    return own ? own->reports : 0;
}

/* A rank that died before its harness began, or whose output was lost, leaves no open test. */
static void check_ranks(Validation *validation)
{
    SuiteBuilder *builder = validation->builder;
    int ranks = MAX(builder->ranks, validation->log->sources);
    int tagged = 0;

    for (int rank = 0; rank + 1 < (int)builder->by_rank->len; rank++) {
        tagged += reports_of(builder, rank) > 0;
        ranks = reports_of(builder, rank) > 0 ? MAX(ranks, rank + 1) : ranks;
    }
    /* Without tags, reports may be those of launches in sequence, so it takes the user's word. */
    int reported = tagged || !validation->log->all_ranks_write
                       ? tagged
                       : (int)MIN(reports_of(builder, PARSER_MIXED), (guint)ranks);
    gboolean first_alone = tagged ? tagged == 1 && reports_of(builder, 0) > 0 : reported == 1;
    if (reported == 0 || reported == ranks ||
        (first_alone && (builder->may_be_alone || !validation->log->all_ranks_write)))
        return;

    g_autofree char *message =
        g_strdup_printf("only %d of %d ranks reported%s", reported, ranks,
                        first_alone ? "; if the others are silenced, give --ranks 1" : "");
    TestCase *item = add_problem(validation, "(missing ranks)", "unfinished", message);
    for (int rank = 0; tagged && rank < ranks; rank++) {
        if (reports_of(builder, rank) == 0)
            builder_blame(item, rank);
    }
    builder->suite->finished = FALSE;
}

static void check_idle_ranks(SuiteBuilder *builder)
{
    g_autoptr(GArray) idle = g_array_new(FALSE, FALSE, sizeof(int));
    gboolean any_ran = FALSE;

    for (int rank = PARSER_MIXED; rank + 1 < (int)builder->by_rank->len; rank++) {
        const BuilderRank *own = builder->by_rank->pdata[rank + 1];
        any_ran |= own && own->ran_some;
        if (own && rank >= 0 && own->ran_none && !own->ran_some)
            g_array_append_val(idle, rank);
    }
    if (!any_ran || idle->len == 0)
        return;
    g_autofree char *who = text_ranks(idle);
    builder_problem(builder, "(no tests)", "no tests", "rank%s %s ran no test, though others did",
                    idle->len > 1 ? "s" : "", who);
}

static gboolean has_open_tests(const SuiteBuilder *builder)
{
    for (guint i = 0; i < builder->cases->len; i++) {
        const TestCase *item = builder_at(builder, i);
        if (!item->dropped && (!item->has_result || item->open > 0))
            return TRUE;
    }
    return FALSE;
}

static void add_suite_errors(Validation *validation)
{
    SuiteBuilder *builder = validation->builder;
    const ParserEnd *end = validation->end;
    gboolean open_tests = has_open_tests(builder);
    gboolean empty = !open_tests && builder_total(builder) == 0;
    gboolean ended = builder->ended_runs > 0 && builder->open_ranks == 0;

    builder->suite->finished = ended;
    check_idle_ranks(builder);
    if (validation->log->damaged)
        add_problem(validation, "(damaged log)", "unfinished",
                    "the gzip data is damaged or cut off");
    if (empty && end->tests_optional && !end->cause &&
        strcmp(builder->suite->format, "unknown") == 0) {
        check_aftermath(validation);
        builder->suite->finished = !builder_any_bad(builder);
    } else if (empty || open_tests || !ended || end->cause) {
        find_launch_error(validation);
        if (close_open_tests(validation))
            return;
        if (empty && !end->cause)
            add_no_tests(validation);
        else if (validation->launch_error.cause || builder->problems == 0)
            add_launch_error(validation);
    } else if (builder_any_bad(builder)) {
        check_late_error(validation);
        check_surroundings(validation);
        check_ranks(validation);
    } else {
        check_aftermath(validation);
        if (!builder_any_bad(builder))
            check_ranks(validation);
    }
}

static void complete_evidence(const Validation *validation, TestCase *item, const char *seed)
{
    Test *test = item->test;

    if (item->output && validation->builder->patterns && test->status == TEST_PASSED)
        bounded_buffer_clear(&item->output->buffer);
    if (item->output && item->output->buffer.len > 0 && !test_evidence(test)->output)
        test->evidence->output = bounded_buffer_text(&item->output->buffer);
    if (item->output && item->output->buffer.len > 0 && validation->builder->summarizes &&
        test_status_is_bad(test->status))
        test->evidence->summary =
            bounded_buffer_summary(&item->output->buffer, test->evidence->output);
    if (item->output)
        bounded_buffer_clear(&item->output->buffer);
    if (!test_status_is_bad(test->status))
        return;

    Evidence *evidence = test_evidence(test);
    /* A suite's time-out has the end of the log as its output, and any place named there belongs to
     * an earlier test. */
    if (evidence->output && strcmp(test->name, "(timeout)") != 0)
        evidence_from_output(evidence, evidence->output, strlen(evidence->output));
    if (validation->log->of_programs && !test_is_synthetic(test))
        evidence_blame_from_launcher(evidence);
    if (!evidence->seed)
        evidence->seed = g_strdup(seed);
    if (!evidence->message && evidence->exit_code != 0)
        evidence->message = g_strdup_printf("exit status %d", evidence->exit_code);
    if (test->status == TEST_ERROR && !evidence->cause)
        evidence->cause = g_strdup("error");
}

static void complete_tests(Validation *validation)
{
    SuiteBuilder *builder = validation->builder;
    GPtrArray *tests = builder->suite->tests;
    Evidence banner = {0};
    gboolean any_bad = builder_any_bad(builder);
    guint kept = 0;

    if (any_bad && validation->log->before->len > 0)
        evidence_from_output(&banner, validation->log->before->bytes, validation->log->before->len);
    /* Cases and tests are in the same order. The dropped move to the end, to be freed there. */
    for (guint i = 0; i < builder->cases->len; i++) {
        TestCase *item = builder_at(builder, i);
        if (item->dropped)
            continue;
        if (item->output || any_bad)
            complete_evidence(validation, item, banner.seed);
        tests->pdata[i] = tests->pdata[kept];
        tests->pdata[kept++] = item->test;
    }
    g_ptr_array_set_size(tests, kept);
    evidence_clear(&banner);
}

/* A test may print "No space left on device" on purpose, so the host is blamed only where that
 * explains every failure. */
static const char *find_host_fault(Validation *validation)
{
    const Suite *suite = validation->builder->suite;
    const char *kind = NULL;

    for (guint i = 0; i < suite->tests->len; i++) {
        const Test *test = suite->tests->pdata[i];
        if (!test_status_is_bad(test->status))
            continue;

        const Evidence *evidence = test->evidence;
        Span output = span_of(evidence->output);
        Span message = span_of(evidence->message);
        const char *own = host_fault_find(output.text, output.len);
        if (!own)
            own = host_fault_find(message.text, message.len);
        if (!own && test->status == TEST_ERROR && (!suite->finished || test_is_synthetic(test))) {
            Span all = span_of(log_text(validation));
            own = kind ? kind : host_fault_find(all.text, all.len);
        }
        if (!own)
            return NULL;
        kind = own;
    }
    return kind;
}

Suite *builder_finish(SuiteBuilder *builder, const LogText *log, const ParserEnd *end)
{
    Validation validation = {.builder = builder, .log = log, .end = end};

    add_suite_errors(&validation);
    if (builder->patterns)
        builder_apply_patterns(builder, log, end);
    complete_tests(&validation);
    if (builder_any_bad(builder))
        builder->suite->host_fault = g_strdup(find_host_fault(&validation));
    else
        g_clear_pointer(&builder->suite->cut_short, g_free);
    launch_error_clear(&validation.launch_error);
    g_free(validation.text);
    return g_steal_pointer(&builder->suite);
}
