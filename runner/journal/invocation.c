/* Takes a unit's records in: its output goes to its logs and its parser, its reports to theirs. */
#include "runner/journal/invocation.h"

#include <string.h>

#include "mpitally/util/text.h"

#define MAX_TEST_LOGS 500
#define LONGEST_LINE_BYTES (64 * 1024)
#define STACKS_MAX_BYTES ((gsize)64 * 1024 * 1024)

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
        ParserOptions how = {.format = is_reports ? NULL : suite->format,
                             .custom = suite->custom,
                             .ranks = options->ranks};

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

/* After MPI_Abort(0) every exit status is 0, and only the library's message tells. Open MPI 4
 * often loses that on its way to the launcher, so it is also asked for the caller's stack. */
static void look_for_abort(Unit *unit, int rank, const char *text, gsize len)
{
    static const char open_mpi[] = "MPI_ABORT was invoked on rank ";
    static const char mpich[] = "application called MPI_Abort(";
    static const char frame[] = "(ompi_mpi_abort+";

    /* A harness may have tests that abort on purpose, and a build may try that too. */
    if (unit->exits.aborted || !unit->options->is_test || (unit->parser && !unit->options->ranks))
        return;
    const char *at = memmem(text, len, open_mpi, strlen(open_mpi));
    unit->exits.aborted =
        at || memmem(text, len, mpich, strlen(mpich)) || memmem(text, len, frame, strlen(frame));
    unit->exits.aborter = at ? (int)g_ascii_strtoll(at + strlen(open_mpi), NULL, 10) : rank;
}

/* Passes on the first len bytes of what is held back. Ranks reach the common log a whole line at a
 * time, each with its tag. */
static void release_lines(Unit *unit, int rank, gsize len)
{
    GString *held = unit->lines[rank + 1];
    g_autoptr(GString) out = g_string_new(NULL);
    char tag[16] = "";

    look_for_abort(unit, rank, held->str, len);
    if (rank >= 0 && unit->options->ranks > 1)
        g_snprintf(tag, sizeof tag, "[%d] ", rank);
    for (const char *at = held->str, *end = at + len; unit->options->ranks && at < end;) {
        const char *newline = memchr(at, '\n', end - at);
        const char *stop = newline ? newline : end;

        g_string_append_c(g_string_append_len(g_string_append(out, tag), at, stop - at), '\n');
        at = stop + 1;
    }
    add_to_logs(unit, -1, out->str, out->len);
    g_string_erase(held, 0, (gssize)len);
}

static void end_lines(Unit *unit)
{
    for (int rank = -1; rank < unit->options->ranks; rank++) {
        const GString *held = unit->lines[rank + 1];

        if (held && held->len && !unit->options->ranks)
            add_to_logs(unit, -1, "\n", 1);
        if (held && held->len)
            release_lines(unit, rank, held->len);
    }
}

static void take_output(Unit *unit, int rank, const char *bytes, gsize len)
{
    gboolean is_harness = rank >= 0 || !unit->options->ranks;
    const char *newline = memrchr(bytes, '\n', len);

    unit->has_output = TRUE;
    if (is_harness)
        add_to_logs(unit, rank, bytes, len);
    /* What a harness says while it is being killed is not about the test that hung. */
    if (is_harness && unit->parser && !unit->parser_error && !unit->exits.stop)
        parser_feed(unit->parser, rank < 0 ? PARSER_MIXED : rank, bytes, len, &unit->parser_error);
    if (!unit->lines[rank + 1])
        unit->lines[rank + 1] = g_string_new(NULL);

    const GString *held = g_string_append_len(unit->lines[rank + 1], bytes, (gssize)len);
    if (newline)
        release_lines(unit, rank, held->len - (bytes + len - newline - 1));
    else if (held->len >= LONGEST_LINE_BYTES)
        release_lines(unit, rank, held->len);
}

static void take_test_log(Unit *unit, const char *body, gsize len)
{
    gsize skip = MIN(strlen(body) + 1, len);

    if (!unit->test_logs)
        unit->test_logs = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    if (g_hash_table_size(unit->test_logs) < MAX_TEST_LOGS)
        g_hash_table_insert(unit->test_logs, g_strconcat("/", body, NULL),
                            text_clip(body + skip, (gssize)(len - skip), RESULT_MAX_OUTPUT_BYTES));
}

/* The parser is told in make's own words, which make may not live to say. It alone knows the
 * test's group. */
static void take_running(Unit *unit, const char *body)
{
    g_autofree char *name = text_line(body, -1, 1000);
    g_autofree char *line = g_strdup_printf("\nmake: *** [%s.log] Terminated\n", name);

    if (unit->parser && !unit->parser_error)
        parser_feed(unit->parser, PARSER_MIXED, line, strlen(line), &unit->parser_error);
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
    gint64 numbers[4];

    if (record->type == RECORD_OUTPUT) {
        take_output(unit, rank, body, record->len);
    } else if (record->type == RECORD_STOP) {
        record_numbers(body, numbers, 1);
        unit->exits.stop = numbers[0] && numbers[0] < STOP_FAULT ? (Stop)numbers[0] : STOP_FAULT;
    } else if (record->type == RECORD_RANK && rank >= 0) {
        record_numbers(body, numbers, 4);
        unit->exits.each[rank] = (RankEnd){numbers[0] <= RANK_ENDED ? numbers[0] : RANK_KILLED,
                                           (int)MIN(numbers[1], 255), (int)MIN(numbers[2], 127),
                                           (int)MIN(numbers[3], 255)};
    } else if (record->type == RECORD_RUNNING) {
        take_running(unit, body);
    } else if (record->type == RECORD_TEST_LOG) {
        take_test_log(unit, body, record->len);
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

static void log_ending(Unit *unit, const Ending *ending, const char *stacks)
{
    g_autoptr(GString) text = g_string_new(NULL);
    gboolean has_logs = unit->key && unit->has_output;

    if (ending->message && *unit->name)
        g_string_append_printf(text, "mpitally: %s: %s\n", unit->name, ending->message);
    else if (ending->cause || (ending->message && unit->options->ranks))
        g_string_append_printf(text, "mpitally: %s\n", ending->message);
    if (stacks)
        g_string_append_printf(text, "%s\n%s\n", stacks, unit->stacks ? unit->stacks->str : "");
    task_log_add(unit->options->log, NULL, -1, text->str, text->len);
    if (has_logs)
        task_log_add(unit->options->log, unit->key, -1, text->str, text->len);
    for (int rank = -1; has_logs && rank < unit->options->ranks; rank++)
        task_log_close(unit->options->log, unit->key, rank);
}

void unit_finish(Unit *unit, const char *body, Stop stop, Suite *suite)
{
    g_auto(Ending) ending = {0};
    g_autofree char *stacks = NULL;
    gint64 numbers[3];

    end_lines(unit);
    record_numbers(body ? body : "", numbers, 3);
    unit->exits.own =
        (RankEnd){RANK_ENDED, (int)MIN(numbers[0], 255), (int)MIN(numbers[1], 127), 0};
    if (!body && !unit->exits.stop)
        unit->exits.stop = stop ? stop : STOP_FAULT;
    ending_judge(&ending, &unit->exits, unit->options);
    if (g_strcmp0(ending.cause, "timeout") == 0) {
        stacks = stacks_group(unit->stacks ? unit->stacks->str : "", &unit->exits);
        unit->has_output |= unit->key != NULL;
    }

    end_report(unit);
    unit_add_tests(unit, &ending, stacks, body ? (float)numbers[2] / 1000 : -1, suite);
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
    g_clear_pointer(&unit->test_logs, g_hash_table_unref);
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
