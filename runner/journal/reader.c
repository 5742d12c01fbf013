/* A step's journal as a whole: its records, which invocations were planned and which ran, and what
 * is wrong with the step beyond its tests. */
#include "runner/journal/reader.h"

#include <string.h>

#include "mpitally/util/error.h"
#include "mpitally/util/text.h"
#include "runner/journal/invocation.h"

#define MAX_RUNNING_INVOCATIONS 1024
#define MAX_CAPTURE_BYTES (256 << 20)

struct Journal {
    JournalOptions options;
    JournalState state;
    GString *input, *body;
    gint64 log_start;
    GPtrArray *planned;  /* of char *: the invocations' names */
    guint started;       /* they start in order */
    GHashTable *running; /* of Invocation *, by number */
    int last_heard;      /* the invocation whose output is last in the suite run's log */
    StopReason stop;     /* why no further invocation started */
    char *node;          /* the agent's machine */
    GString *idle_globs; /* that match no program */
    Suite *suite;
    gboolean passed_limit; /* an invocation was killed for the host's memory or processes */
};

Journal *journal_new(const JournalOptions *options)
{
    Journal *journal = g_new0(Journal, 1);

    journal->options = *options;
    journal->input = g_string_new(NULL);
    journal->body = g_string_new(NULL);
    journal->idle_globs = g_string_new(NULL);
    journal->log_start = log_writer_size(options->log);
    journal->planned = g_ptr_array_new_with_free_func(g_free);
    journal->running = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)invocation_free);
    journal->suite = suite_new(options->suite->run ? "unknown" : "programs");
    journal->suite->finished = TRUE;
    return journal;
}

const JournalState *journal_state(const Journal *journal)
{
    return &journal->state;
}

/* Says in the suite run's log whose output follows. */
static void introduce(Journal *journal, int number)
{
    const char *name = journal->planned->pdata[number - 1];

    if (journal->last_heard != number && *name) {
        g_autofree char *line = g_strdup_printf("== %s\n", name);
        log_writer_add(journal->options.log, NULL, -1, line, strlen(line));
    }
    journal->last_heard = number;
}

static void take_invocation_record(Journal *journal, const Record *record, const char *body)
{
    gpointer key = GINT_TO_POINTER(record->invocation);
    Invocation *invocation = g_hash_table_lookup(journal->running, key);

    if (record->type == RECORD_PLANNED) {
        if ((guint)record->invocation == journal->planned->len + 1 &&
            record->invocation <= AGENT_MAX_INVOCATIONS && (record->invocation == 1 || *body))
            g_ptr_array_add(journal->planned, g_strdup(body));
    } else if (record->type == RECORD_START) {
        if ((guint)record->invocation != journal->started + 1 ||
            journal->started == journal->planned->len ||
            g_hash_table_size(journal->running) == MAX_RUNNING_INVOCATIONS)
            return;
        introduce(journal, record->invocation);
        invocation = invocation_new(&journal->options, record->invocation,
                                    journal->planned->pdata[journal->started++]);
        g_hash_table_insert(journal->running, key, invocation);
    } else if (invocation && record->type == RECORD_EXIT) {
        if (invocation->exits.ranks && (invocation->exits.each[0].seen & RANK_FOREIGN_MPI) &&
            !journal->state.foreign)
            journal->state.foreign = text_line(
                *invocation->name ? invocation->name : journal->options.suite->name, -1, 200);
        if (journal->options.recording && invocation->exits.ranks)
            invocation->exits.deadlocked =
                recording_has_stopped(journal->options.recording, record->invocation);
        journal->passed_limit |= stop_is_host_limit(invocation->exits.stop);
        invocation_finish(invocation, body, STOP_NONE, journal->suite);
        g_hash_table_remove(journal->running, key);
    } else if (invocation) {
        if (record->type == RECORD_OUTPUT)
            introduce(journal, record->invocation);
        invocation_take(invocation, record, body);
    }
}

static StopReason stop_of(gint64 number)
{
    return number < STOP_REASON_COUNT ? (StopReason)number : STOP_FAULT;
}

static void take_recorder_record(Journal *journal, const Record *record, const char *body)
{
    /* Under `ranks`, the launch is the one that runs the tests. */
    if (record->type == RECORD_OUTPUT && !journal->options.ranks)
        recording_take_output(journal->options.recording, body, record->len);
    recording_take(journal->options.recording, record->type, body, record->len);
}

char *journal_take_stops(Journal *journal)
{
    return journal->options.recording ? recording_take_stops(journal->options.recording) : NULL;
}

static void take_record(Journal *journal, const Record *record, const char *body)
{
    JournalState *state = &journal->state;
    gint64 numbers[3];

    if (record->type == RECORD_OUTPUT && journal->options.capture) {
        if (journal->options.capture->len < MAX_CAPTURE_BYTES)
            g_string_append(journal->options.capture, body);
        return;
    }
    if (journal->options.recording)
        take_recorder_record(journal, record, body);
    if (record->invocation > 0) {
        take_invocation_record(journal, record, body);
        return;
    }
    const char *rest = record_numbers(body, numbers, 3);
    state->entered |= record->type == RECORD_ENTERED;
    state->ready |= record->type == RECORD_READY;
    if (record->type == RECORD_OUTPUT) {
        log_writer_add(journal->options.log, NULL, -1, body, record->len);
    } else if (record->type == RECORD_MISSING && journal->idle_globs->len < RECORD_MAX_BYTES) {
        g_string_append_printf(journal->idle_globs, "%s%s", journal->idle_globs->len ? ", " : "",
                               body);
    } else if (record->type == RECORD_BEGAN) {
        state->began_ms = numbers[0];
        g_free(journal->node);
        journal->node = text_clean(record_numbers(body, numbers, 1), -1);
    } else if (record->type == RECORD_ALTERED) {
        g_free(journal->suite->altered);
        journal->suite->altered = text_line(body, -1, 300);
    } else if (record->type == RECORD_ORIGIN && numbers[0] <= ORIGIN_INCREMENTAL) {
        state->origin = (BuildOrigin)numbers[0];
    } else if (record->type == RECORD_DONE) {
        state->done = TRUE;
        journal->stop = stop_of(numbers[0]);
    } else if (record->type == RECORD_END) {
        state->ended = TRUE;
        state->stop = stop_of(numbers[0]);
        state->status = (int)MIN(numbers[1], 255);
        state->duration_ms = numbers[2];
        state->problem = text_line(rest, -1, 300);
    }
}

gboolean journal_feed(Journal *journal, const char *bytes, gsize len, GError **error)
{
    GString *input = g_string_append_len(journal->input, bytes, (gssize)len);
    gsize at = 0;

    while (!journal->state.ended && input->len - at >= RECORD_HEAD_BYTES) {
        Record record = record_decode(input->str + at);

        if (record.len > RECORD_MAX_BYTES)
            return error_service(error, "the agent's journal is damaged");
        if (input->len - at - RECORD_HEAD_BYTES < record.len)
            break;
        /* A copy, for the NUL at its end. */
        g_string_truncate(journal->body, 0);
        g_string_append_len(journal->body, input->str + at + RECORD_HEAD_BYTES, record.len);
        take_record(journal, &record, journal->body->str);
        at += RECORD_HEAD_BYTES + record.len;
    }
    g_string_erase(input, 0, (gssize)at);
    return log_writer_flush(journal->options.log, error);
}

static void add_setup_failure(Journal *journal)
{
    const JournalState *state = &journal->state;
    Test *test = suite_add_problem(journal->suite, "(setup)", NULL, NULL);
    Evidence *evidence = test_evidence(test);
    const char *fault = evidence_from_log(evidence, journal->options.log, NULL, journal->log_start);
    g_autofree char *said = g_steal_pointer(&evidence->message);
    g_autofree char *how = state->stop ? stop_message(state->stop, &journal->options)
                                       : g_strdup_printf("exited with status %d", state->status);

    evidence->message = g_strdup_printf("setup %s%s%s", how, said ? ": " : "", said ? said : "");
    evidence->cause = g_strdup(state->stop ? stop_cause(state->stop) : "setup");
    evidence->exit_code = state->stop ? 0 : state->status;
    if (!journal->suite->host_fault)
        journal->suite->host_fault = g_strdup(fault);
}

static void add_unrun(Journal *journal, StopReason stop)
{
    guint count = journal->planned->len - journal->started;
    const char *why = stop == STOP_TIMEOUT       ? "the suite's timeout was reached"
                      : stop == STOP_LOG_LIMIT   ? "the step's log_limit was reached"
                      : stop_is_host_limit(stop) ? "a limit of the host was passed"
                                                 : "the step ended";
    g_autofree char *message =
        g_strdup_printf("%u of %u did not run, because %s", count, journal->planned->len, why);
    g_autoptr(GString) names = g_string_new(NULL);

    for (guint i = journal->started;
         i < journal->planned->len && names->len < RESULT_MAX_OUTPUT_BYTES; i++)
        g_string_append_printf(names, "%s\n", (const char *)journal->planned->pdata[i]);
    Test *test = suite_add_problem(journal->suite, "(unfinished)", "unfinished", message);
    test_evidence(test)->output = text_clip(names->str, -1, RESULT_MAX_OUTPUT_BYTES);
}

static void add_no_tests(Journal *journal)
{
    const SuiteSpec *spec = journal->options.suite;
    g_autofree char *globs = journal->idle_globs->len
                                 ? text_line(journal->idle_globs->str, -1, 1000)
                                 : g_strjoinv(", ", spec->programs);
    g_autofree char *message =
        spec->run ? g_strdup("no test was counted")
                  : g_strdup_printf("no executable file matches %s%s", globs,
                                    journal->options.is_rerun ? " and the chosen tests" : "");

    suite_add_problem(journal->suite, "(no tests)", "no tests", message);
}

/* Makes failures compare equal from one job's folder to another's, and paths start at the tree. */
static void scrub(char **text, GRegex *paths)
{
    if (!*text || !strchr(*text, '/') || !g_regex_match(paths, *text, 0, NULL))
        return;

    g_autoptr(GMatchInfo) match = NULL;
    GString *plain = g_string_new(NULL);
    int done = 0, start, end;
    for (g_regex_match(paths, *text, 0, &match); g_match_info_matches(match);
         g_match_info_next(match, NULL)) {
        g_match_info_fetch_pos(match, 0, &start, &end);
        g_autofree char *tree = g_match_info_fetch(match, 1);
        g_autofree char *temporary = g_match_info_fetch(match, 2);

        g_string_append_len(plain, *text + done, start - done);
        g_string_append(plain, temporary && *temporary       ? "/tmp"
                               : !tree || !*tree             ? ".."
                               : g_str_has_suffix(tree, "/") ? ""
                                                             : ".");
        done = end;
    }
    g_string_append(plain, *text + done);
    g_clear_pointer(&match, g_match_info_free);
    g_free(*text);
    *text = g_string_free(plain, FALSE);
}

static GRegex *paths_regex_new(const char *folder)
{
    g_autofree char *clean = text_clean(folder, -1);
    g_autofree char *literal = g_regex_escape_string(clean, -1);
    g_autofree char *pattern =
        g_strdup_printf("%s(/work(?:/|\\b))?|(/tmp/mpitally-[0-9a-f]{16})", literal);

    return g_regex_new(pattern, 0, 0, NULL);
}

void journal_scrub_name(char **name, const char *folder)
{
    g_autoptr(GRegex) paths = strstr(*name, folder) ? paths_regex_new(folder) : NULL;

    if (paths)
        scrub(name, paths);
}

static void scrub_suite(Suite *suite, const char *folder)
{
    g_autofree char *clean = text_clean(folder, -1);
    g_autoptr(GRegex) paths = paths_regex_new(folder);

    for (guint i = 0; paths && i < suite->tests->len; i++) {
        Test *test = suite->tests->pdata[i];
        Evidence *evidence = test->evidence;

        if (strstr(test->group, clean) || strstr(test->name, clean)) {
            g_autofree char *group = g_strdup(test->group);
            g_autofree char *name = g_strdup(test->name);

            scrub(&group, paths);
            scrub(&name, paths);
            suite_rename(suite, test, group, name);
        }
        if (!evidence)
            continue;
        scrub(&evidence->message, paths);
        scrub(&evidence->output, paths);
        scrub(&evidence->selector, paths);
        scrub(&evidence->file, paths);
        while (evidence->file && g_str_has_prefix(evidence->file, "./"))
            memmove(evidence->file, evidence->file + 2, strlen(evidence->file) - 1);
    }
}

void journal_peek(const Journal *journal, Peek *peek)
{
    GHashTableIter iter;
    gpointer invocation;

    if (!journal->options.is_test)
        return;
    peek_add_suite(peek, journal->suite);
    g_hash_table_iter_init(&iter, journal->running);
    while (g_hash_table_iter_next(&iter, NULL, &invocation))
        invocation_peek(invocation, peek);
    if (!journal->options.suite->run || journal->planned->len > 1)
        peek->planned = journal->planned->len;
    if (journal->options.recording)
        recording_explain_early(journal->options.recording, peek->failures);
    scrub_suite(peek->failures, journal->options.folder);
}

static void note_node(Suite *suite, const char *node)
{
    for (guint i = 0; node && *node && i < suite->tests->len; i++) {
        const Test *test = suite->tests->pdata[i];

        if (test->evidence && test_status_is_bad(test->status))
            test->evidence->node = g_strdup(node);
    }
}

static int compare_tests(gconstpointer a, gconstpointer b)
{
    const Test *x = *(Test *const *)a, *y = *(Test *const *)b;
    int order = strcmp(x->group, y->group);

    return order ? order : strcmp(x->name, y->name);
}

static void finish_invocations(Journal *journal, StopReason stop)
{
    for (guint number = 1; number <= journal->started && g_hash_table_size(journal->running);
         number++) {
        Invocation *invocation = g_hash_table_lookup(journal->running, GUINT_TO_POINTER(number));

        if (invocation) {
            invocation_finish(invocation, NULL, stop, journal->suite);
            g_hash_table_remove(journal->running, GUINT_TO_POINTER(number));
            journal->suite->finished = FALSE;
        }
    }
    /* The order in which programs ended is chance. */
    if (!journal->options.suite->run)
        g_ptr_array_sort(journal->suite->tests, compare_tests);
}

Suite *journal_finish(Journal *journal)
{
    const JournalState *state = &journal->state;
    Suite *suite = journal->suite;
    StopReason stop = state->stop ? state->stop : journal->stop;
    guint counts[TEST_STATUS_COUNT];

    finish_invocations(journal, stop);
    if (!state->ready)
        add_setup_failure(journal);
    else if (journal->started < journal->planned->len)
        add_unrun(journal, stop);
    if (!state->ready || !state->done || state->stop || journal->started < journal->planned->len ||
        (stop && suite_first_failure(suite)))
        suite->finished = FALSE;
    if (journal->idle_globs->len)
        add_no_tests(journal);

    suite_count(suite, counts);
    if (!suite_ok(suite) && !suite_first_failure(suite) && !counts[TEST_FAILED] &&
        !counts[TEST_ERROR]) {
        g_autofree char *message = stop_message(stop, &journal->options);

        if (!suite->finished)
            suite_add_problem(suite, "(unfinished)", stop_cause(stop), message);
        else if (!journal->options.may_be_empty)
            add_no_tests(journal);
    }
    /* "Cannot allocate memory" and the like are then the test's own doing. */
    if (journal->passed_limit || stop_is_host_limit(stop))
        g_clear_pointer(&suite->host_fault, g_free);
    scrub_suite(suite, journal->options.folder);
    note_node(suite, journal->node);
    suite_number_repeats(suite);
    return g_steal_pointer(&journal->suite);
}

void journal_free(Journal *journal)
{
    if (!journal)
        return;
    g_hash_table_unref(journal->running);
    g_ptr_array_unref(journal->planned);
    g_string_free(journal->input, TRUE);
    g_string_free(journal->body, TRUE);
    g_string_free(journal->idle_globs, TRUE);
    g_free(journal->state.problem);
    g_free(journal->node);
    g_free(journal->state.foreign);
    suite_free(journal->suite);
    g_free(journal);
}
