/* Takes an invocation's records in: its output goes to its logs and its parser, its reports to
 * theirs. */
#include "runner/journal/invocation.h"

#include <errno.h>
#include <string.h>

#include "mpitally/util/error.h"
#include "mpitally/util/files.h"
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

static void test_log_free(gpointer data)
{
    TestLog *log = data;

    g_free(log->text);
    g_free(log->summary);
    g_free(log);
}

static GHashTable *test_logs_new(void)
{
    return g_hash_table_new_full(g_str_hash, g_str_equal, g_free, test_log_free);
}

/* Nothing in pytest's output says whether it captures that of the tests. */
static gboolean shows_pytest_output(const SuiteSpec *suite)
{
    /* The workers of xdist keep it to themselves. */
    if (suite->parallel)
        return FALSE;
    return g_regex_match_simple(
        "pytest[^;&|\\n]*\\s['\"]?(?:-[vqx]*s[vqx]*|--capture[= ]no)['\"]?(?:\\s|$)", suite->run,
        G_REGEX_RAW, 0);
}

Invocation *invocation_new(const JournalOptions *options, int number, const char *name)
{
    const SuiteSpec *suite = options->suite;
    Invocation *invocation = g_new0(Invocation, 1);

    invocation->options = options;
    invocation->name = name;
    invocation->key = *name ? g_strdup_printf("%d", number) : NULL;
    invocation->log_start = invocation->key ? 0 : log_writer_size(options->log);
    invocation->exits =
        (ProcessExits){options->ranks, g_new0(RankEnd, options->ranks), .aborter = -1};
    invocation->lines = g_new0(GString *, options->ranks + 1);
    if (suite->run && (suite->custom || strcmp(suite->format, FORMAT_EXIT) != 0)) {
        /* With reports, "junit" speaks of them and not of the output. */
        gboolean is_reports = *suite->reports && strcmp(suite->format, "junit") == 0;
        ParserOptions how = {.format = is_reports ? NULL : suite->format,
                             .custom = suite->custom,
                             .ranks = options->ranks,
                             .summarizes = TRUE,
                             .fail_on = suite->fail_on,
                             .pass_on = suite->pass_on,
                             .shows_output = shows_pytest_output(suite)};

        invocation->parser = parser_new(&how, &invocation->parser_error);
    }
    invocation->shown = options->is_test ? shown_output_new(suite) : NULL;
    if (suite->harness && options->is_test) {
        invocation->test_logs = test_logs_new();
        invocation->notes = test_notes_new(invocation->test_logs);
    }
    return invocation;
}

static void add_to_logs(Invocation *invocation, int rank, const char *bytes, gsize len)
{
    log_writer_add(invocation->options->log, NULL, rank, bytes, len);
    if (invocation->key)
        log_writer_add(invocation->options->log, invocation->key, rank, bytes, len);
}

/* After MPI_Abort(0) every exit status is 0, and only the library's message tells. Open MPI 4
 * often loses that on its way to the launcher, so it is also asked for the caller's stack. */
static void look_for_abort(Invocation *invocation, int rank, const char *text, gsize len)
{
    static const char open_mpi[] = "MPI_ABORT was invoked on rank ";
    static const char mpich[] = "application called MPI_Abort(";
    static const char frame[] = "(ompi_mpi_abort+";

    /* A harness may have tests that abort on purpose, and a build may try that too. */
    if (invocation->exits.aborted || !invocation->options->is_test ||
        (invocation->parser && !invocation->options->ranks))
        return;
    const char *at = memmem(text, len, open_mpi, strlen(open_mpi));
    invocation->exits.aborted =
        at || memmem(text, len, mpich, strlen(mpich)) || memmem(text, len, frame, strlen(frame));
    invocation->exits.aborter = at ? (int)g_ascii_strtoll(at + strlen(open_mpi), NULL, 10) : rank;
}

/* Passes on the first len bytes of what is held back. Ranks reach the common log a whole line at a
 * time, each with its tag. */
static void release_lines(Invocation *invocation, int rank, gsize len)
{
    GString *held = invocation->lines[rank + 1];
    g_autoptr(GString) out = g_string_new(NULL);
    char tag[16] = "";

    look_for_abort(invocation, rank, held->str, len);
    if (invocation->shown && !invocation->parser)
        shown_output_add(invocation->shown, held->str, len);
    if (rank >= 0 && invocation->options->ranks > 1)
        g_snprintf(tag, sizeof tag, "[%d] ", rank);
    for (const char *at = held->str, *end = at + len; invocation->options->ranks && at < end;) {
        const char *newline = memchr(at, '\n', end - at);
        const char *stop = newline ? newline : end;

        g_string_append_c(g_string_append_len(g_string_append(out, tag), at, stop - at), '\n');
        at = stop + 1;
    }
    add_to_logs(invocation, -1, out->str, out->len);
    g_string_erase(held, 0, (gssize)len);
}

static void end_lines(Invocation *invocation)
{
    for (int rank = -1; rank < invocation->options->ranks; rank++) {
        const GString *held = invocation->lines[rank + 1];

        if (held && held->len && !invocation->options->ranks)
            add_to_logs(invocation, -1, "\n", 1);
        if (held && held->len)
            release_lines(invocation, rank, held->len);
    }
}

static void take_output(Invocation *invocation, int rank, const char *bytes, gsize len)
{
    gboolean is_harness = rank >= 0 || !invocation->options->ranks;
    const char *newline = memrchr(bytes, '\n', len);

    invocation->has_output = TRUE;
    if (is_harness)
        add_to_logs(invocation, rank, bytes, len);
    /* What a harness says while it is being killed is not about the test that hung. */
    if (is_harness && invocation->parser && !invocation->parser_error && !invocation->exits.stop)
        parser_feed(invocation->parser, rank < 0 ? PARSER_MIXED : rank, bytes, len,
                    &invocation->parser_error);
    if (!invocation->lines[rank + 1])
        invocation->lines[rank + 1] = g_string_new(NULL);

    const GString *held = g_string_append_len(invocation->lines[rank + 1], bytes, (gssize)len);
    if (newline)
        release_lines(invocation, rank, held->len - (bytes + len - newline - 1));
    else if (held->len >= LONGEST_LINE_BYTES)
        release_lines(invocation, rank, held->len);
}

static void take_test_log_part(Invocation *invocation, const char *body, gsize len)
{
    if (!invocation->test_log_parts)
        invocation->test_log_parts = summary_new();
    summary_feed(invocation->test_log_parts, body, len);
}

static void take_test_log(Invocation *invocation, const char *body, gsize len)
{
    g_autoptr(Summary) parts = g_steal_pointer(&invocation->test_log_parts);
    gsize skip = MIN(strlen(body) + 1, len);

    if (!invocation->test_logs)
        invocation->test_logs = test_logs_new();
    if (g_hash_table_size(invocation->test_logs) >= MAX_TEST_LOGS)
        return;
    TestLog *log = g_new(TestLog, 1);
    log->text = text_clip(body + skip, (gssize)(len - skip), RESULT_MAX_OUTPUT_BYTES);
    log->summary = parts ? summary_text(parts) : NULL;
    g_hash_table_insert(invocation->test_logs, g_strconcat("/", body, NULL), log);
}

static Suite *reported(Invocation *invocation)
{
    if (!invocation->reported) {
        invocation->reported = suite_new("junit");
        invocation->reported->finished = TRUE;
    }
    return invocation->reported;
}

static void fail_report(Invocation *invocation, const char *why)
{
    g_autofree char *message = g_strdup_printf("%s: %s", invocation->report_name, why);

    suite_add_problem(reported(invocation), "(reports)", "reports", message);
}

static Suite *read_report(const SuiteSpec *spec, FILE *report, GError **error)
{
    g_autoptr(Parser) parser = parser_new(&(ParserOptions){.format = "junit",
                                                           .summarizes = TRUE,
                                                           .fail_on = spec->fail_on,
                                                           .pass_on = spec->pass_on},
                                          NULL);

    if (fflush(report) != 0 || ferror(report)) {
        error_errno(error, "cannot write a temporary copy");
        return NULL;
    }
    rewind(report);
    if (!parser_feed_file(parser, PARSER_MIXED, report, error))
        return NULL;
    return parser_finish(parser, NULL, error);
}

static void end_report(Invocation *invocation)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(FILE) report = g_steal_pointer(&invocation->report);

    if (!report)
        return;
    g_autoptr(Suite) suite = read_report(invocation->options->suite, report, &error);
    if (!suite) {
        fail_report(invocation, error->message);
        return;
    }
    /* One file of many may rightly be empty. */
    const Test *first = suite->tests->len == 1 ? suite->tests->pdata[0] : NULL;
    if (suite->finished && first && strcmp(first->name, "(no tests)") == 0)
        return;
    invocation->has_report = TRUE;
    suite_merge(reported(invocation), g_steal_pointer(&suite));
}

static void take_report(Invocation *invocation, const Record *record, const char *body)
{
    if (record->type == RECORD_DATA) {
        if (invocation->report)
            fwrite(body, 1, record->len, invocation->report);
        return;
    }
    end_report(invocation);
    if (record->type == RECORD_MISSING) {
        /* A rerun need not write what the whole suite does. */
        if (!invocation->options->is_rerun || !invocation->options->suite->rerun)
            suite_add_problem(reported(invocation), "(reports)", "reports", body);
        return;
    }
    g_free(invocation->report_name);
    invocation->report_name = g_strdup(body);
    invocation->report = tmpfile();
    if (!invocation->report)
        fail_report(invocation, g_strerror(errno));
}

static void take_notes(Invocation *invocation, const char *body, gsize len)
{
    GString *listing = invocation->options->listing;

    if (listing && listing->len < HARNESS_MAX_NOTES_BYTES)
        g_string_append_len(listing, body, (gssize)len);
    if (invocation->notes)
        test_notes_feed(invocation->notes, body, len);
}

static void take_test_stop(Invocation *invocation, const char *body)
{
    g_autoptr(GString) taken = g_steal_pointer(&invocation->stacks);
    gint64 pid;

    record_numbers(body, &pid, 1);
    if (!pid || !invocation->notes)
        return;
    char *stacks = stacks_group(taken ? taken->str : "", &invocation->exits);
    g_autofree char *text = g_strdup_printf("mpitally: a test is at its test_timeout\n%s\n%s\n",
                                            stacks, taken ? taken->str : "");
    log_writer_add(invocation->options->log, NULL, -1, text, strlen(text));
    test_notes_add_stop(invocation->notes, (int)MIN(pid, G_MAXINT), stacks);
}

static void take_shown(Invocation *invocation, const char *body, gsize len)
{
    gsize skip = MIN(strlen(body) + 1, len);
    const char *format = invocation->options->suite->format;

    if (!invocation->shown || !invocation->parser || invocation->parser_error)
        return;
    if (!g_str_has_suffix(body, "Temporary/LastTest.log"))
        shown_output_add_log(invocation->shown, body, body + skip, len - skip);
    else if (g_str_equal(format, "auto") || strstr(format, "ctest"))
        parser_feed(invocation->parser, PARSER_MIXED, body + skip, len - skip,
                    &invocation->parser_error);
}

void invocation_take(Invocation *invocation, const Record *record, const char *body)
{
    int rank = record->rank >= 0 && record->rank < invocation->options->ranks ? record->rank : -1;
    gint64 numbers[4];

    if (record->type == RECORD_OUTPUT) {
        take_output(invocation, rank, body, record->len);
    } else if (record->type == RECORD_STOP) {
        record_numbers(body, numbers, 1);
        invocation->exits.stop =
            numbers[0] && numbers[0] < STOP_REASON_COUNT ? (StopReason)numbers[0] : STOP_FAULT;
    } else if (record->type == RECORD_RANK && rank >= 0) {
        record_numbers(body, numbers, 4);
        invocation->exits.each[rank] = (RankEnd){
            numbers[0] <= RANK_ENDED ? numbers[0] : RANK_KILLED, (int)MIN(numbers[1], 255),
            (int)MIN(numbers[2], 127), (int)MIN(numbers[3], 255)};
    } else if (record->type == RECORD_NOTES) {
        take_notes(invocation, body, record->len);
    } else if (record->type == RECORD_TEST_STOP) {
        take_test_stop(invocation, body);
    } else if (record->type == RECORD_SHOWN) {
        take_shown(invocation, body, record->len);
    } else if (record->type == RECORD_SCRIPT) {
        script_end_take(&invocation->script_end, body);
    } else if (record->type == RECORD_CALLED) {
        script_end_take_file(&invocation->script_end, body, record->len);
    } else if (record->type == RECORD_RUNNING) {
        if (invocation->parser && !invocation->parser_error)
            parser_note_running(invocation->parser, body);
    } else if (record->type == RECORD_TEST_LOG && record->len > 0 && !*body) {
        take_test_log_part(invocation, body + 1, record->len - 1);
    } else if (record->type == RECORD_TEST_LOG) {
        take_test_log(invocation, body, record->len);
    } else if (record->type == RECORD_STACKS) {
        if (!invocation->stacks)
            invocation->stacks = g_string_new(NULL);
        if (invocation->stacks->len < STACKS_MAX_BYTES)
            g_string_append(invocation->stacks, body);
    } else if ((*invocation->options->suite->reports || invocation->notes) &&
               (record->type == RECORD_FILE || record->type == RECORD_DATA ||
                record->type == RECORD_MISSING)) {
        take_report(invocation, record, body);
    }
}

void invocation_peek(const Invocation *invocation, Peek *peek)
{
    if (invocation->parser)
        parser_peek(invocation->parser, peek);
    else if (*invocation->name)
        peek_add_running(peek, invocation->name);
    if (!invocation->notes)
        return;
    g_autofree char *message = stop_message(STOP_PROGRAM_TIMEOUT, invocation->options);
    test_notes_peek(invocation->notes, peek, message);
}

static void log_exit(Invocation *invocation, const ExitSummary *summary, const char *stacks)
{
    g_autoptr(GString) text = g_string_new(NULL);
    gboolean has_logs = invocation->key && invocation->has_output;

    if (summary->message && *invocation->name)
        g_string_append_printf(text, "mpitally: %s: %s\n", invocation->name, summary->message);
    else if (summary->cause || (summary->message && invocation->options->ranks))
        g_string_append_printf(text, "mpitally: %s\n", summary->message);
    if (stacks)
        g_string_append_printf(text, "%s\n%s\n", stacks,
                               invocation->stacks ? invocation->stacks->str : "");
    log_writer_add(invocation->options->log, NULL, -1, text->str, text->len);
    if (has_logs)
        log_writer_add(invocation->options->log, invocation->key, -1, text->str, text->len);
    for (int rank = -1; has_logs && rank < invocation->options->ranks; rank++)
        log_writer_close(invocation->options->log, invocation->key, rank);
}

void invocation_finish(Invocation *invocation, const char *body, StopReason stop, Suite *suite)
{
    g_auto(ExitSummary) summary = {0};
    g_autofree char *stacks = NULL;
    gint64 numbers[3];

    end_lines(invocation);
    record_numbers(body ? body : "", numbers, 3);
    invocation->exits.own =
        (RankEnd){RANK_ENDED, (int)MIN(numbers[0], 255), (int)MIN(numbers[1], 127), 0};
    if (!body && !invocation->exits.stop)
        invocation->exits.stop = stop ? stop : STOP_FAULT;
    exit_summarize(&summary, &invocation->exits, invocation->options);
    if (g_strcmp0(summary.cause, "timeout") == 0 && invocation->exits.stop) {
        stacks =
            stacks_group(invocation->stacks ? invocation->stacks->str : "", &invocation->exits);
        invocation->has_output |= invocation->key != NULL;
    }

    end_report(invocation);
    invocation_add_tests(invocation, &summary, stacks, body ? (float)numbers[2] / 1000 : -1, suite);
    log_exit(invocation, &summary, stacks);
}

void invocation_free(Invocation *invocation)
{
    for (int i = 0; i <= invocation->options->ranks; i++) {
        if (invocation->lines[i])
            g_string_free(invocation->lines[i], TRUE);
    }
    if (invocation->stacks)
        g_string_free(invocation->stacks, TRUE);
    test_notes_free(invocation->notes);
    g_clear_pointer(&invocation->test_logs, g_hash_table_unref);
    summary_free(invocation->test_log_parts);
    shown_output_free(invocation->shown);
    script_end_clear(&invocation->script_end);
    g_free(invocation->lines);
    g_free(invocation->key);
    g_free(invocation->exits.each);
    parser_free(invocation->parser);
    g_clear_pointer(&invocation->report, fclose);
    g_clear_error(&invocation->parser_error);
    g_free(invocation->report_name);
    suite_free(invocation->reported);
    g_free(invocation);
}
