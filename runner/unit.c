/* Takes a unit's output to its logs and its parser, and makes its tests: one from its exit status,
 * or those that its harness printed, or those in its reports. */
#include "runner/unit.h"

#include <string.h>

#include "mpitally/text.h"

#define LONGEST_LINE_BYTES (64 * 1024)
#define STACKS_MAX_BYTES ((gsize)64 * 1024 * 1024)
/* How much of a log is searched for the line that tells why. */
#define SEARCHED_BYTES ((gsize)4 * 1024 * 1024)

struct Unit {
    const JournalOptions *options;
    const char *name;
    char *key;        /* of its own logs; NULL where the task's are its own */
    gint64 log_start; /* in the log of that key */
    gboolean has_output;
    Exits exits;
    GString **lines; /* unfinished ones: the launcher's, then each rank's */
    GString *stacks;
    Parser *parser; /* NULL where the exit status is the test */
    GError *parser_error;
    Parser *report; /* of the file that is coming in */
    char *report_name;
    Suite *reported; /* the reports' tests, and what was wrong with them */
    gboolean has_report;
};

const char *record_numbers(const char *body, gint64 *numbers, int count)
{
    char *rest = (char *)body;

    for (int i = 0; i < count; i++) {
        gint64 number = g_ascii_strtoll(rest, &rest, 10);
        numbers[i] = CLAMP(number, 0, (gint64)1 << 50);
    }
    return rest + (*rest == ' ');
}

Unit *unit_new(const JournalOptions *options, int number, const char *name)
{
    const SuiteSpec *suite = options->suite;
    Unit *unit = g_new0(Unit, 1);

    unit->options = options;
    unit->name = name;
    unit->key = *name ? g_strdup_printf("%d", number) : NULL;
    unit->log_start = unit->key ? 0 : task_log_size(options->log);
    unit->exits = (Exits){options->ranks, g_new0(RankEnd, options->ranks), .aborter = -1};
    unit->lines = g_new0(GString *, options->ranks + 1);
    if (suite->run && (suite->custom || strcmp(suite->format, FORMAT_EXIT) != 0)) {
        /* With reports, "junit" speaks of them and not of the output. */
        gboolean is_reports = *suite->reports && strcmp(suite->format, "junit") == 0;
        ParserOptions how = {is_reports ? NULL : suite->format, suite->custom, options->ranks};

        unit->parser = parser_new(&how, &unit->parser_error);
    }
    return unit;
}

static void add_to_logs(Unit *unit, int rank, const char *bytes, gsize len)
{
    task_log_add(unit->options->log, NULL, rank, bytes, len);
    if (unit->key)
        task_log_add(unit->options->log, unit->key, rank, bytes, len);
}

/* After MPI_Abort(0) every exit status is 0, and only the library's message tells. */
static void look_for_abort(Unit *unit, int rank, const char *line)
{
    static const char open_mpi[] = "MPI_ABORT was invoked on rank ";
    const char *at = strstr(line, open_mpi);

    if (unit->exits.aborted || (!at && !strstr(line, "application called MPI_Abort(")))
        return;
    /* A harness may have tests that abort on purpose, and a build may try that too. */
    if (unit->options->is_test && (unit->options->ranks || !unit->parser)) {
        unit->exits.aborted = TRUE;
        unit->exits.aborter = at ? (int)g_ascii_strtoll(at + strlen(open_mpi), NULL, 10) : rank;
    }
}

static void end_line(Unit *unit, int rank)
{
    GString *line = unit->lines[rank + 1];
    char tag[16];

    if (!line || !line->len)
        return;
    look_for_abort(unit, rank, line->str);
    if (unit->options->ranks) {
        if (line->str[line->len - 1] != '\n')
            g_string_append_c(line, '\n');
        if (rank >= 0 && unit->options->ranks > 1)
            add_to_logs(unit, -1, tag, g_snprintf(tag, sizeof tag, "[%d] ", rank));
        add_to_logs(unit, -1, line->str, line->len);
    } else if (line->str[line->len - 1] != '\n' && line->len < LONGEST_LINE_BYTES) {
        add_to_logs(unit, -1, "\n", 1);
    }
    g_string_truncate(line, 0);
}

/* Ranks reach the common log a whole line at a time, each with its tag. */
static void take_output(Unit *unit, int rank, const char *bytes, gsize len)
{
    gboolean is_harness = rank >= 0 || !unit->options->ranks;

    unit->has_output = TRUE;
    if (is_harness)
        add_to_logs(unit, rank, bytes, len);
    /* What a harness says while it is being killed is not about the test that hung. */
    if (is_harness && unit->parser && !unit->parser_error && !unit->exits.stop)
        parser_feed(unit->parser, rank < 0 ? PARSER_MIXED : rank, bytes, len, &unit->parser_error);
    if (!unit->lines[rank + 1])
        unit->lines[rank + 1] = g_string_new(NULL);
    for (const char *end = bytes + len; bytes < end;) {
        const char *newline = memchr(bytes, '\n', end - bytes);
        const char *next = newline ? newline + 1 : end;

        g_string_append_len(unit->lines[rank + 1], bytes, next - bytes);
        if (newline || unit->lines[rank + 1]->len >= LONGEST_LINE_BYTES)
            end_line(unit, rank);
        bytes = next;
    }
}

static Suite *reported(Unit *unit)
{
    if (!unit->reported) {
        unit->reported = suite_new("junit");
        unit->reported->finished = TRUE;
    }
    return unit->reported;
}

static void fail_report(Unit *unit, const char *why)
{
    g_autofree char *message = g_strdup_printf("%s: %s", unit->report_name, why);

    suite_add_problem(reported(unit), "(reports)", "reports", message);
    g_clear_pointer(&unit->report, parser_free);
}

static void end_report(Unit *unit)
{
    g_autoptr(GError) error = NULL;

    if (!unit->report)
        return;
    g_autoptr(Suite) suite = parser_finish(unit->report, &(ParserEnd){0}, &error);
    g_clear_pointer(&unit->report, parser_free);
    if (!suite) {
        fail_report(unit, error->message);
        return;
    }
    /* One file of many may rightly be empty. */
    const Test *first = suite->tests->len == 1 ? suite->tests->pdata[0] : NULL;
    if (suite->finished && first && strcmp(first->name, "(no tests)") == 0)
        return;
    unit->has_report = TRUE;
    suite_merge(reported(unit), g_steal_pointer(&suite));
}

static void take_report(Unit *unit, const Record *record, const char *body)
{
    g_autoptr(GError) error = NULL;

    if (record->type == RECORD_DATA) {
        if (unit->report && !parser_feed(unit->report, PARSER_MIXED, body, record->len, &error))
            fail_report(unit, error->message);
        return;
    }
    end_report(unit);
    if (record->type == RECORD_MISSING) {
        /* A rerun need not write what the whole suite does. */
        if (!unit->options->is_rerun || !unit->options->suite->rerun)
            suite_add_problem(reported(unit), "(reports)", "reports", body);
        return;
    }
    g_free(unit->report_name);
    unit->report_name = g_strdup(body);
    if (!(unit->report = parser_new(&(ParserOptions){.format = "junit"}, &error)))
        fail_report(unit, error->message);
}

void unit_take(Unit *unit, const Record *record, const char *body)
{
    int rank = record->rank >= 0 && record->rank < unit->options->ranks ? record->rank : -1;
    gint64 numbers[3];

    if (record->type == RECORD_OUTPUT) {
        take_output(unit, rank, body, record->len);
    } else if (record->type == RECORD_STOP) {
        record_numbers(body, numbers, 1);
        unit->exits.stop = numbers[0] && numbers[0] < STOP_FAULT ? (Stop)numbers[0] : STOP_FAULT;
    } else if (record->type == RECORD_RANK && rank >= 0) {
        record_numbers(body, numbers, 3);
        unit->exits.each[rank] = (RankEnd){numbers[0] <= RANK_ENDED ? numbers[0] : RANK_KILLED,
                                           (int)MIN(numbers[1], 255), (int)MIN(numbers[2], 127)};
    } else if (record->type == RECORD_STACKS) {
        if (!unit->stacks)
            unit->stacks = g_string_new(NULL);
        if (unit->stacks->len < STACKS_MAX_BYTES)
            g_string_append(unit->stacks, body);
    } else if (*unit->options->suite->reports &&
               (record->type == RECORD_FILE || record->type == RECORD_DATA ||
                record->type == RECORD_MISSING)) {
        take_report(unit, record, body);
    }
}

void unit_progress(const Unit *unit, guint counts[TEST_STATUS_COUNT])
{
    guint own[TEST_STATUS_COUNT] = {0};

    if (unit->parser)
        parser_progress(unit->parser, own);
    for (int i = 0; i < TEST_STATUS_COUNT; i++)
        counts[i] += own[i];
}

const char *evidence_from_log(Evidence *evidence, TaskLog *log, const char *key, gint64 from)
{
    g_autofree char *text = task_log_excerpt(log, key, -1, from, SEARCHED_BYTES);

    evidence_from_output(evidence, text, strlen(text));
    if (!evidence->output && *text)
        evidence->output = task_log_excerpt(log, key, -1, from, RESULT_MAX_OUTPUT_BYTES);
    return host_fault_find(text, strlen(text));
}

static void note_host_fault(Suite *suite, const char *kind)
{
    if (!suite->host_fault)
        suite->host_fault = g_strdup(kind);
}

/* The culprit's own words tell more than the launcher's, or those of ranks that it took along. */
static void explain(Unit *unit, const Ending *ending, Evidence *evidence, Suite *suite)
{
    TaskLog *log = unit->options->log;
    gboolean is_plain = !ending->cause && !g_str_has_suffix(ending->message, "status 0");

    if (!is_plain)
        evidence->message = g_strdup(ending->message);
    if (ending->culprits && unit->options->is_test) {
        g_autofree char *own = task_log_excerpt(
            log, unit->key, g_array_index(ending->culprits, int, 0), 0, SEARCHED_BYTES);

        evidence_from_output(evidence, own, strlen(own));
        if (!evidence->message)
            evidence->message = g_strdup(ending->message);
    }
    note_host_fault(suite, evidence_from_log(evidence, log, unit->key, unit->log_start));
    if (!evidence->message)
        evidence->message = g_strdup(ending->message);
    evidence->cause = g_strdup(ending->cause);
    evidence->exit_code = unit->exits.stop ? 0 : ending->exit_code;
    evidence->ranks_failed = ending->culprits ? g_array_ref(ending->culprits) : NULL;
}

static Test *add_exit_test(Unit *unit, const Ending *ending, const char *stacks, Suite *suite)
{
    const SuiteSpec *spec = unit->options->suite;
    const char *slash = spec->run ? NULL : strrchr(unit->name, '/');
    g_autofree char *group = slash ? g_strndup(unit->name, slash - unit->name) : NULL;
    const char *name = spec->run ? spec->name : slash ? slash + 1 : unit->name;
    TestStatus status = !ending->exit_code                      ? TEST_PASSED
                        : ending->cause                         ? TEST_ERROR
                        : ending->exit_code == 77 && !spec->run ? TEST_SKIPPED
                                                                : TEST_FAILED;
    Test *test = suite_add(suite, group, name, status);

    if (status != TEST_PASSED) {
        g_autoptr(Suite) unheeded = suite_new(FORMAT_EXIT);
        Evidence *evidence = test_evidence(test);

        explain(unit, ending, evidence, status == TEST_SKIPPED ? unheeded : suite);
        evidence->stacks = g_strdup(stacks);
        if (status == TEST_SKIPPED)
            g_clear_pointer(&evidence->ranks_failed, g_array_unref);
    }
    if (unit->key && unit->has_output)
        test_evidence(test)->log = g_strdup(unit->key);
    if (!spec->run && test->evidence)
        test->evidence->selector = text_clean(unit->name, -1);
    return test;
}

static void hint_at_formats(Test *test)
{
    Evidence *evidence = test_evidence(test);

    g_free(evidence->message);
    evidence->message = g_strdup("the output is in no known format, so no test was counted; name "
                                 "the JUnit files in `reports`, or use `format: exit` to make the "
                                 "command itself the test");
}

static Suite *parse_output(Unit *unit, const Ending *ending, const char *stacks)
{
    ParserEnd end = {
        .exit_known = TRUE,
        .exit_code = ending->exit_code,
        .cause = ending->cause,
        .message = ending->cause || unit->exits.aborted ? ending->message : NULL,
        .stacks = stacks,
        .culprits = ending->culprits,
        .tests_optional = *unit->options->suite->reports != NULL && unit->reported,
    };
    Suite *suite =
        unit->parser_error ? NULL : parser_finish(unit->parser, &end, &unit->parser_error);

    if (!suite) {
        suite = suite_new("unknown");
        /* The reports may still tell all. */
        if (!unit->has_report || ending->exit_code)
            suite_add_problem(suite, "(output)", "format", unit->parser_error->message);
    }
    for (guint i = 0; i < suite->tests->len; i++) {
        Test *test = suite->tests->pdata[i];

        if (!test_status_is_bad(test->status))
            continue;
        if (!ending->exit_code && strcmp(suite->format, "unknown") == 0 &&
            strcmp(test->name, "(no tests)") == 0)
            hint_at_formats(test);
        if (unit->key && unit->has_output && !test_evidence(test)->log)
            test->evidence->log = g_strdup(unit->key);
        /* The launcher's own words, which no parser has seen. */
        if (test_is_synthetic(test) && unit->options->ranks)
            note_host_fault(suite, evidence_from_log(test_evidence(test), unit->options->log,
                                                     unit->key, unit->log_start));
    }
    return suite;
}

/* The output tells of the same tests as the reports, so it counts only for what they cannot know:
 * a hang or crash, and a failure of which they have none. */
static Suite *join_reports(Unit *unit, Suite *printed, const Ending *ending)
{
    Suite *suite = g_steal_pointer(&unit->reported);

    if (!unit->has_report) {
        suite_merge(printed, suite);
        return printed;
    }
    gboolean adds = ending->cause || !suite_first_failure(suite);
    for (guint i = 0; adds && i < printed->tests->len; i++) {
        const Test *test = printed->tests->pdata[i];

        if (ending->exit_code ? test_status_is_bad(test->status) : test->status == TEST_FAILED)
            suite_add_copy(suite, test);
    }
    suite->finished &= !ending->cause;
    note_host_fault(suite, printed->host_fault);
    suite_free(printed);
    return suite;
}

static void add_script_tests(Unit *unit, const Ending *ending, const char *stacks, float seconds,
                             Suite *suite)
{
    Suite *own;

    end_report(unit);
    if (unit->parser || unit->parser_error) {
        own = parse_output(unit, ending, stacks);
    } else {
        own = suite_new(FORMAT_EXIT);
        own->finished = !ending->cause;
        add_exit_test(unit, ending, stacks, own)->seconds = seconds;
    }
    if (unit->reported)
        own = join_reports(unit, own, ending);
    /* The last line of defence: whatever a parser made of it, this did not pass. */
    if (ending->exit_code && !suite_first_failure(own))
        suite_add_problem(own, "(exit status)", "exit", ending->message);
    suite_merge(suite, own);
}

static void log_ending(Unit *unit, const Ending *ending, const char *stacks)
{
    g_autoptr(GString) text = g_string_new(NULL);

    if (ending->message && *unit->name)
        g_string_append_printf(text, "mpitally: %s: %s\n", unit->name, ending->message);
    else if (ending->cause || (ending->message && unit->options->ranks))
        g_string_append_printf(text, "mpitally: %s\n", ending->message);
    if (stacks)
        g_string_append_printf(text, "%s\n%s", stacks, unit->stacks ? unit->stacks->str : "");
    task_log_add(unit->options->log, NULL, -1, text->str, text->len);
    if (unit->key && (stacks || unit->has_output))
        task_log_add(unit->options->log, unit->key, -1, text->str, text->len);
    for (int rank = -1; unit->key && (stacks || unit->has_output) && rank < unit->options->ranks;
         rank++)
        task_log_close(unit->options->log, unit->key, rank);
}

void unit_finish(Unit *unit, const char *body, Stop stop, Suite *suite)
{
    g_auto(Ending) ending = {0};
    g_autofree char *stacks = NULL;
    gint64 numbers[3];

    for (int rank = -1; rank < unit->options->ranks; rank++)
        end_line(unit, rank);
    record_numbers(body ? body : "", numbers, 3);
    unit->exits.own = (RankEnd){RANK_ENDED, (int)MIN(numbers[0], 255), (int)MIN(numbers[1], 127)};
    if (!body && !unit->exits.stop)
        unit->exits.stop = stop ? stop : STOP_FAULT;
    ending_judge(&ending, &unit->exits, unit->options);
    if (g_strcmp0(ending.cause, "timeout") == 0) {
        stacks = stacks_group(unit->stacks ? unit->stacks->str : "", &unit->exits);
        unit->has_output |= unit->key != NULL;
    }

    float seconds = body ? (float)numbers[2] / 1000 : -1;
    if (unit->options->suite->run)
        add_script_tests(unit, &ending, stacks, seconds, suite);
    else
        add_exit_test(unit, &ending, stacks, suite)->seconds = seconds;
    log_ending(unit, &ending, stacks);
}

void unit_free(Unit *unit)
{
    for (int i = 0; i <= unit->options->ranks; i++) {
        if (unit->lines[i])
            g_string_free(unit->lines[i], TRUE);
    }
    if (unit->stacks)
        g_string_free(unit->stacks, TRUE);
    g_free(unit->lines);
    g_free(unit->key);
    g_free(unit->exits.each);
    parser_free(unit->parser);
    parser_free(unit->report);
    g_clear_error(&unit->parser_error);
    g_free(unit->report_name);
    suite_free(unit->reported);
    g_free(unit);
}
