/* Reads a harness's notes. They come from the job, so they only ever add to a result: none makes a
 * test pass. */
#include "runner/journal/test_notes.h"

#include <stdlib.h>
#include <string.h>

#include "mpitally/parser.h"
#include "mpitally/util/text.h"
#include "runner/agent/protocol.h"

#define MAX_STOPS 10000

typedef struct {
    double start, seconds; /* the latter is negative until it ends */
    GPtrArray *logs;       /* of paths, or NULL */
} NotedTest;

struct TestNotes {
    GString *line;
    GHashTable *tests;   /* of NotedTest *, by id */
    GHashTable *running; /* some of those ids */
    GHashTable *logs;    /* borrowed */
    GHashTable *stops;   /* stacks by pid */
};

static void noted_test_free(gpointer test)
{
    g_clear_pointer(&((NotedTest *)test)->logs, g_ptr_array_unref);
    g_free(test);
}

TestNotes *test_notes_new(GHashTable *logs)
{
    TestNotes *notes = g_new(TestNotes, 1);

    notes->line = g_string_new(NULL);
    notes->tests = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, noted_test_free);
    notes->running = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    notes->logs = logs;
    notes->stops = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    return notes;
}

static void take_start(TestNotes *notes, const char *id, double now)
{
    if (g_hash_table_size(notes->tests) == RESULT_MAX_TESTS)
        return;
    NotedTest *test = g_new(NotedTest, 1);
    *test = (NotedTest){.start = now, .seconds = -1};
    if (!g_hash_table_contains(notes->tests, id))
        g_hash_table_insert(notes->tests, g_strdup(id), test);
    else
        noted_test_free(test);
    g_hash_table_add(notes->running, g_strdup(id));
}

static void take_end(TestNotes *notes, const char *id, double now)
{
    NotedTest *test = g_hash_table_lookup(notes->tests, id);

    if (test && now >= test->start && now - test->start < G_MAXINT)
        test->seconds = now - test->start;
    g_hash_table_remove(notes->running, id);
}

static void take_output(TestNotes *notes, char *id)
{
    char *tab = strchr(id, '\t');

    if (!tab)
        return;
    *tab = '\0';
    /* Another rank may be ahead of the one that notes the starts. */
    if (!g_hash_table_contains(notes->tests, id)) {
        take_start(notes, id, G_MAXDOUBLE);
        g_hash_table_remove(notes->running, id);
    }
    NotedTest *test = g_hash_table_lookup(notes->tests, id);
    if (!test)
        return;
    if (!test->logs)
        test->logs = g_ptr_array_new_with_free_func(g_free);
    g_ptr_array_add(test->logs, g_strconcat("/", tab + 1, NULL));
}

static void take_line(TestNotes *notes, const char *bytes, gssize len)
{
    g_autofree char *line = text_clean(bytes, len);
    char *rest = strchr(line, ' ');

    if (g_str_has_prefix(line, "output ")) {
        take_output(notes, rest + 1);
        return;
    }
    double now = rest ? g_ascii_strtod(rest, &rest) : 0;
    if (!rest || *rest != ' ')
        return;
    if (g_str_has_prefix(line, "start "))
        take_start(notes, rest + 1, now);
    else if (g_str_has_prefix(line, "end "))
        take_end(notes, rest + 1, now);
}

void test_notes_feed(TestNotes *notes, const char *bytes, gsize len)
{
    for (const char *end; (end = memchr(bytes, '\n', len));) {
        g_string_append_len(notes->line, bytes, end - bytes);
        take_line(notes, notes->line->str, (gssize)notes->line->len);
        g_string_truncate(notes->line, 0);
        len -= end + 1 - bytes;
        bytes = end + 1;
    }
    if (notes->line->len < RECORD_MAX_BYTES)
        g_string_append_len(notes->line, bytes, (gssize)len);
}

void test_notes_add_stop(TestNotes *notes, int pid, char *stacks)
{
    if (g_hash_table_size(notes->stops) < MAX_STOPS)
        g_hash_table_insert(notes->stops, GINT_TO_POINTER(pid), stacks);
    else
        g_free(stacks);
}

/* What make printed near a result is chance, such as a compiler's lines or another test's. */
static void use_log(Evidence *evidence, const TestLog *log, gboolean keeps_message)
{
    /* Without a cause, a message is from that other output, or says that there was none. */
    g_autofree char *said =
        evidence->cause || keeps_message ? NULL : g_steal_pointer(&evidence->message);

    g_free(evidence->output);
    g_free(evidence->summary);
    g_clear_pointer(&evidence->file, g_free);
    evidence->line = 0;
    evidence->output = g_strdup(log->text);
    evidence->summary = g_strdup(log->summary);
    evidence_from_output(evidence, log->text, strlen(log->text));
    evidence_blame_from_launcher(evidence);
    if (!evidence->message)
        evidence->message = g_steal_pointer(&said);
}

/* The points of a TAP test are named "ID 3 - what", and share its log but not its time. */
static void add_noted_facts(const TestNotes *notes, Test *test)
{
    g_autofree char *id = test_id(test->group, test->name);
    const NotedTest *noted = g_hash_table_lookup(notes->tests, id);
    gboolean is_point = !noted;

    if (noted && test->seconds < 0)
        test->seconds = (float)noted->seconds;
    if (!test_status_is_bad(test->status))
        return;
    id[strcspn(id, " ")] = '\0';
    if (is_point)
        noted = g_hash_table_lookup(notes->tests, id);

    const char *path = noted && noted->logs ? noted->logs->pdata[0] : NULL;
    const TestLog *log = path ? g_hash_table_lookup(notes->logs, path) : NULL;
    /* A log has all of a test's output; any other file only stands in for the harness's report. */
    if (log && g_strcmp0(test_evidence(test)->output, log->text) == 0)
        return;
    if (log && (!test_evidence(test)->output || g_str_has_suffix(path, ".log")))
        use_log(test_evidence(test), log, is_point);
}

/* Where either part is cut, so is the whole, and no summary then stands for it. */
static void append_output(Evidence *evidence, const char *text)
{
    g_autofree char *earlier = evidence->output;
    g_autofree char *whole = earlier ? g_strconcat(earlier, "\n", text, NULL) : g_strdup(text);

    g_clear_pointer(&evidence->summary, g_free);
    evidence->output = text_clip(whole, -1, RESULT_MAX_OUTPUT_BYTES);
}

/* A harness that ends early has not printed why its tests failed. Each rank, subtest and tear-down
 * has noted its own reason, and all of them count when the failure is compared. */
static void add_unprinted_reasons(const TestNotes *notes, Test *test)
{
    g_autofree char *id = test_id(test->group, test->name);
    const NotedTest *noted = g_hash_table_lookup(notes->tests, id);

    if (!noted || !noted->logs || !test_status_is_bad(test->status))
        return;
    Evidence *evidence = test_evidence(test);
    for (guint i = 0; i < noted->logs->len; i++) {
        const char *path = noted->logs->pdata[i];
        const TestLog *log = g_hash_table_lookup(notes->logs, path);

        if (g_str_has_suffix(path, ".log"))
            continue;
        if (!log)
            append_output(evidence, "[... further bytes cut ...]");
        else if (i > 0 || g_strcmp0(evidence->output, log->text) != 0)
            append_output(evidence, log->text);
    }
}

/* Such a point has its test's log, but failed before the test hung. */
static gboolean is_failed_point(const TestNotes *notes, const Test *test)
{
    g_autofree char *id = test_id(test->group, test->name);

    return test->status == TEST_FAILED && !g_hash_table_contains(notes->tests, id) &&
           g_hash_table_size(notes->tests) && strchr(test->name, ' ');
}

/* Returns the pid in the test's output that the agent stopped, or 0. What follows that line is
 * about the killing. */
static int mark_timeout(const TestNotes *notes, Test *test, const char *message)
{
    Evidence *evidence = test->evidence;
    char *line = evidence && evidence->output ? strstr(evidence->output, TEST_STOPPED_LINE) : NULL;
    int pid = line ? (int)strtol(line + strlen(TEST_STOPPED_LINE), NULL, 10) : 0;
    const char *stacks = g_hash_table_lookup(notes->stops, GINT_TO_POINTER(pid));

    if (!stacks || !test_status_is_bad(test->status) || test_is_synthetic(test))
        return 0;
    if (is_failed_point(notes, test))
        return 0;
    *line = '\0';
    if (!*g_strchomp(evidence->output))
        g_clear_pointer(&evidence->output, g_free);
    test->status = TEST_ERROR;
    g_free(evidence->cause);
    g_free(evidence->message);
    g_free(evidence->stacks);
    evidence->cause = g_strdup("timeout");
    evidence->message = g_strdup(message);
    evidence->stacks = g_strdup(stacks);
    evidence->exit_code = 0;
    g_clear_pointer(&evidence->ranks_failed, g_array_unref);
    return pid;
}

void test_notes_apply(const TestNotes *notes, Suite *suite, const char *timeout_message)
{
    g_autoptr(GHashTable) placed = g_hash_table_new(NULL, NULL);
    GHashTableIter iter;
    gpointer pid, stacks;

    for (guint i = 0; i < suite->tests->len; i++) {
        Test *test = suite->tests->pdata[i];

        add_noted_facts(notes, test);
        g_hash_table_add(placed, GINT_TO_POINTER(mark_timeout(notes, test, timeout_message)));
        if (!suite->finished)
            add_unprinted_reasons(notes, test);
    }
    /* To a harness that expects a test to fail, being killed will do. */
    for (g_hash_table_iter_init(&iter, notes->stops);
         g_hash_table_iter_next(&iter, &pid, &stacks);) {
        if (g_hash_table_contains(placed, pid))
            continue;
        g_autofree char *message = g_strdup_printf(
            "a test %s and was stopped, but the harness reports no such failure", timeout_message);
        test_evidence(suite_add_problem(suite, "(timeout)", "timeout", message))->stacks =
            g_strdup(stacks);
        break;
    }
}

static int compare_ids(gconstpointer a, gconstpointer b)
{
    return strcmp(a, b);
}

void test_notes_peek(const TestNotes *notes, Peek *peek, const char *timeout_message)
{
    g_autoptr(GList) running = g_list_sort(g_hash_table_get_keys(notes->running), compare_ids);

    if (g_hash_table_size(notes->tests))
        g_ptr_array_set_size(peek->running, 0);
    for (const GList *each = running; each; each = each->next)
        peek_add_running(peek, each->data);
    for (guint i = 0; i < peek->failures->tests->len; i++) {
        add_noted_facts(notes, peek->failures->tests->pdata[i]);
        mark_timeout(notes, peek->failures->tests->pdata[i], timeout_message);
    }
}

void test_notes_free(TestNotes *notes)
{
    if (!notes)
        return;
    g_string_free(notes->line, TRUE);
    g_hash_table_unref(notes->tests);
    g_hash_table_unref(notes->running);
    g_hash_table_unref(notes->stops);
    g_free(notes);
}
