/* CTest's console. Tests run side by side, so a line belongs to a test by its number. A failed
 * test's output follows its result and may be a whole other ctest run, which stays mere output.
 * With --repeat the last try decides, as it does for ctest. */
#include "parsers/builder/bounded_buffer.h"
#include "parsers/formats/ctest/last_test.h"
#include "parsers/formats/format.h"

typedef struct {
    TestCase *item;
    char *name;
    BoundedBuffer output; /* under -V, until the result */
    gboolean running;
    gboolean bad;
} CtestSlot;

typedef struct {
    SuiteBuilder *builder;
    GHashTable *slots; /* of this run, by test number */
    CtestSlot *quoted; /* the failure whose output may follow */
    int nested;        /* runs open inside that output */
    int planned;
    int disabled;
    int total; /* from the summary, or -1 before it */
    int failed;
    gboolean announces; /* --progress is on */
    gboolean listing;   /* in "The following tests FAILED:" */
    LastTest last_test;
    gboolean has_defects;
    gboolean in_defects; /* after "Memory checking results:" */
} Ctest;

/* " 3/16 Test  #5: name ....***Failed    0.35 sec"; a repeat has no "3/16". */
typedef struct {
    int planned;
    int number;
    const char *rest;
} CtestLine;

static gboolean scan_result(const char *at, CtestLine *result)
{
    int done = 0;

    result->planned = 0;
    scan_blanks(&at);
    if (scan_number(&at, &done) &&
        !(scan_text(&at, "/") && scan_number(&at, &result->planned) && scan_blanks(&at)))
        return FALSE;
    if (!(scan_text(&at, "Test") || scan_text(&at, "MemCheck")) || !scan_blanks(&at))
        return FALSE;
    if (!scan_text(&at, "#") || !scan_number(&at, &result->number) || !scan_text(&at, ": "))
        return FALSE;
    result->rest = at;
    return TRUE;
}

/* "40% tests passed, 9 tests failed out of 15"; newer versions leave out a count of 0. */
static gboolean scan_summary(const char *at, int *failed, int *total)
{
    int percent = 0;

    *failed = 0;
    if (!scan_number(&at, &percent) || !scan_text(&at, "% tests passed"))
        return FALSE;
    if (scan_text(&at, ", ") && !(scan_number(&at, failed) && scan_text(&at, " tests failed")))
        return FALSE;
    return scan_text(&at, " out of ") && scan_number(&at, total);
}

static Confidence ctest_sniff(const Line *line)
{
    CtestLine result;

    if (text_starts(line->text, "Test project /") || last_test_sniff(line->text))
        return CONFIDENCE_SURE;
    return scan_result(line->text, &result) && result.planned ? CONFIDENCE_SURE : CONFIDENCE_NONE;
}

static void slot_free(gpointer data)
{
    CtestSlot *slot = data;

    g_free(slot->name);
    bounded_buffer_clear(&slot->output);
    g_free(slot);
}

static CtestSlot *find_slot(Ctest *ctest, int number)
{
    return g_hash_table_lookup(ctest->slots, GINT_TO_POINTER(number));
}

static CtestSlot *add_slot(Ctest *ctest, int number, Span name)
{
    CtestSlot *slot = g_new0(CtestSlot, 1);

    slot->name = g_strndup(name.text, name.len);
    slot->output.summarizes = builder_summarizes(ctest->builder);
    slot->item = builder_next(ctest->builder, PARSER_MIXED, SPAN_NONE, name);
    g_hash_table_insert(ctest->slots, GINT_TO_POINTER(number), slot);
    return slot;
}

static void release_output(CtestSlot *slot, gboolean keep)
{
    if (keep && slot->output.len > 0)
        builder_append_buffer(slot->item, &slot->output, TRUE);
    bounded_buffer_clear(&slot->output);
}

static void check_totals(Ctest *ctest, int named, int named_bad)
{
    /* --progress names only the failures. */
    gint64 unnamed = (gint64)ctest->total - ctest->failed - (named - named_bad - ctest->disabled);

    if (ctest->failed > named_bad)
        builder_problem(ctest->builder, "(totals)", "totals",
                        "ctest counts %d failed tests, but the log names %d", ctest->failed,
                        named_bad);
    if (unnamed > 0)
        builder_unnamed(ctest->builder, TEST_PASSED, MIN(unnamed, G_MAXINT));
    if (ctest->planned - ctest->disabled > ctest->total && ctest->failed > 0)
        builder_cut_short(ctest->builder,
                          "ctest stopped at a failure; leave out --stop-on-failure");
    else if (ctest->planned - ctest->disabled > ctest->total)
        builder_problem(ctest->builder, "(plan)", "plan", "ctest ran only %d of %d tests",
                        ctest->total, ctest->planned);
}

static void settle_run(gpointer state)
{
    Ctest *ctest = state;
    GHashTableIter iter;
    gpointer value = NULL;
    int named_bad = 0;

    g_hash_table_iter_init(&iter, ctest->slots);
    while (g_hash_table_iter_next(&iter, NULL, &value)) {
        CtestSlot *slot = value;
        release_output(slot, TRUE);
        named_bad += slot->bad || slot->running;
    }
    if (ctest->total >= 0)
        check_totals(ctest, (int)g_hash_table_size(ctest->slots), named_bad);
    g_hash_table_remove_all(ctest->slots);
    *ctest = (Ctest){.builder = ctest->builder,
                     .slots = ctest->slots,
                     .total = -1,
                     .last_test = ctest->last_test};
}

static void read_start(Ctest *ctest, int number, const char *name)
{
    CtestSlot *slot = find_slot(ctest, number);

    if (!slot || !g_str_equal(slot->name, name))
        slot = add_slot(ctest, number, span_of(name));
    slot->running = TRUE;
    ctest->quoted = NULL;
    builder_start(ctest->builder, PARSER_MIXED, slot->item);
}

static void give_result(Ctest *ctest, CtestSlot *slot, TestStatus status, const char *cause,
                        Span message)
{
    Evidence *earlier = slot->item->test->evidence;
    gboolean bad = test_status_is_bad(status);

    if (earlier) {
        g_clear_pointer(&earlier->message, g_free);
        g_clear_pointer(&earlier->cause, g_free);
    }
    if (bad)
        builder_keep_output(ctest->builder, PARSER_MIXED, slot->item);
    builder_forget_output(ctest->builder, PARSER_MIXED);
    release_output(slot, bad);
    /* This opens the run where the log lacks its first lines. */
    builder_result(ctest->builder, PARSER_MIXED, slot->item, status);
    builder_overrule(ctest->builder, slot->item, status);
    builder_message(slot->item, slot->bad && !bad ? span_of("passed on a repeat") : message);
    builder_cause(slot->item, cause);
    if (bad && !g_str_equal(slot->name, slot->item->test->name))
        builder_selector(slot->item, span_of(slot->name));
    slot->running = FALSE;
    slot->bad = bad;
    ctest->quoted = bad ? slot : NULL;
}

/* Takes "  0.35 sec" off the end. A reason that holds a newline has it on the next line. */
static Span take_seconds(Span text, Test *test)
{
    if (!span_ends(text, " sec"))
        return text;
    text.len -= strlen(" sec");
    while (text.len && (g_ascii_isdigit(text.text[text.len - 1]) || text.text[text.len - 1] == '.'))
        text.len--;
    test->seconds = (float)g_ascii_strtod(text.text + text.len, NULL);
    return span_trim(text);
}

static void read_outcome(Ctest *ctest, CtestSlot *slot, const char *at)
{
    at += strspn(at, " .");
    Span outcome = take_seconds(span_trim(span_of(at)), slot->item->test);
    const char *stars = span_find(outcome, "***");
    Span word = stars ? span_between(stars + 3, outcome.text + outcome.len) : outcome;

    if (!stars && span_starts(word, "Passed")) {
        give_result(ctest, slot, TEST_PASSED, NULL, SPAN_NONE);
    } else if (span_starts(word, "Not Run (Disabled)")) {
        ctest->disabled++;
        give_result(ctest, slot, TEST_SKIPPED, NULL, span_of("disabled"));
    } else if (span_starts(word, "Skipped")) {
        give_result(ctest, slot, TEST_SKIPPED, NULL, SPAN_NONE);
    } else if (span_starts(word, "Not Run")) {
        give_result(ctest, slot, TEST_ERROR, "not run", SPAN_NONE);
    } else if (span_starts(word, "Timeout")) {
        give_result(ctest, slot, TEST_ERROR, "timeout", span_of("timed out"));
    } else if (span_starts(word, "Exception")) {
        give_result(ctest, slot, TEST_ERROR, "crash",
                    stars > outcome.text ? span_between(outcome.text, stars) : word);
    } else {
        if (span_starts(word, "Failed"))
            word = span_between(word.text + strlen("Failed"), word.text + word.len);
        give_result(ctest, slot, TEST_FAILED, NULL, span_trim(word));
    }
}

/* Where no Start line gave the name, it ends at the last run of dots before the outcome. NULL for
 * a line without an outcome, as --progress prints when a test starts. */
static const char *name_end(const char *rest)
{
    const char *outcome = strstr(rest, "***") ? strstr(rest, "***") : strstr(rest, "   Passed");
    const char *end = outcome ? g_strrstr_len(rest, outcome - rest, "..") : NULL;

    while (end && end > rest && end[-1] == '.')
        end--;
    return end && end > rest && end[-1] == ' ' ? end - 1 : end;
}

/* --progress prints a result over the line that announced the test, without a return. */
static void skip_announcement(CtestLine *result)
{
    char number[24];

    g_snprintf(number, sizeof number, " #%d: ", result->number);
    const char *again = strstr(result->rest, number);
    if (again)
        result->rest = again + strlen(number);
}

static gboolean read_result(Ctest *ctest, const CtestLine *result)
{
    CtestSlot *slot = find_slot(ctest, result->number);
    gboolean same_plan = !result->planned || !ctest->planned || result->planned == ctest->planned;
    gboolean awaited = slot && slot->running && g_str_has_prefix(result->rest, slot->name);

    if (ctest->nested && !(awaited && same_plan))
        return FALSE;
    if (!awaited) {
        const char *end = name_end(result->rest);
        ctest->announces |= !end;
        if (!end)
            return TRUE;
        Span name = span_between(result->rest, end);
        if (!slot || !span_is(name, slot->name))
            slot = add_slot(ctest, result->number, name);
    }
    ctest->nested = 0;
    ctest->planned = MAX(ctest->planned, result->planned);
    builder_plan(ctest->builder, ctest->planned);
    read_outcome(ctest, slot, result->rest + strlen(slot->name));
    return TRUE;
}

/* "\t  6 - deadlock (Timeout)", and in newer versions the labels after it. */
static void read_listed(Ctest *ctest, const char *at)
{
    int number = 0;

    scan_blanks(&at);
    ctest->listing = scan_number(&at, &number) && scan_text(&at, " - ");
    const char *reason = ctest->listing ? g_strrstr(at, " (") : NULL;
    if (!reason)
        return;

    CtestSlot *slot = find_slot(ctest, number);
    if (!slot)
        slot = add_slot(ctest, number, span_between(at, reason));
    if (!slot->bad)
        builder_overrule(ctest->builder, slot->item, TEST_FAILED);
    slot->bad = TRUE;
}

/* ctest -T memcheck passes such a test and exits 0. After its summary come
 * "1/2 MemCheck: #1: name ....   Defects: 2", and then the count of each kind. */
static void read_defects(Ctest *ctest, const char *text)
{
    const char *at = strstr(text, " MemCheck: #");
    const char *count = strstr(text, "Defects: ");
    int number = 0;
    int defects = 0;

    if (at && count && scan_text(&at, " MemCheck: #") && scan_number(&at, &number) &&
        scan_text(&count, "Defects: ") && scan_number(&count, &defects) && defects > 0 &&
        find_slot(ctest, number)) {
        TestCase *item = find_slot(ctest, number)->item;
        g_autofree char *message = g_strdup_printf("the memory checker found %d defect%s", defects,
                                                   defects == 1 ? "" : "s");

        if (!test_status_is_bad(item->test->status))
            builder_overrule(ctest->builder, item, TEST_FAILED);
        builder_message(item, span_of(message));
        builder_append(item, span_of(message));
        ctest->has_defects = TRUE;
    } else if (ctest->in_defects && !ctest->has_defects && (at = strstr(text, " - ")) &&
               scan_text(&at, " - ") && scan_number(&at, &defects) && !*at && defects > 0) {
        builder_problem(ctest->builder, "(memory check)", "memcheck", "%s", text);
    }
    ctest->in_defects = g_str_equal(text, "Memory checking results:");
}

static gboolean read_outer_line(Ctest *ctest, const char *text)
{
    const char *at = text;
    int number = 0;
    int failed = 0;

    if (scan_summary(text, &failed, &number) || text_starts(text, "No tests were found")) {
        ctest->failed = failed;
        ctest->total = number;
        ctest->quoted = NULL;
        builder_end(ctest->builder, PARSER_MIXED);
        return TRUE;
    }
    if (scan_number(&at, &number) && scan_text(&at, ":") && find_slot(ctest, number)) {
        CtestSlot *slot = find_slot(ctest, number);
        if (!slot->running)
            return FALSE;
        at += *at == ' ';
        builder_search_output(ctest->builder, slot->item, SPAN_NONE);
        if (!text_starts(at, "Test command: ") && !text_starts(at, "Working Directory: ") &&
            !text_starts(at, "Test timeout computed")) {
            bounded_buffer_add_line(&slot->output, at, strlen(at));
            builder_search_output(ctest->builder, slot->item, span_of(at));
        }
        return TRUE;
    }
    at = text;
    if (scan_text(&at, "test ") && scan_number(&at, &number) && !*at)
        return TRUE;
    at = text;
    if (!scan_blanks(&at) || !scan_text(&at, "Start") || !scan_blanks(&at) ||
        !scan_number(&at, &number) || !scan_text(&at, ": "))
        return FALSE;
    read_start(ctest, number, at);
    return TRUE;
}

static void ctest_line(gpointer state, const Line *line)
{
    Ctest *ctest = state;
    CtestLine result;
    int failed = 0;
    int total = 0;

    if (!ctest->quoted && last_test_line(&ctest->last_test, ctest->builder, line))
        return;
    if (text_starts(line->text, "Test project ")) {
        if (!ctest->quoted) {
            settle_run(ctest);
            builder_begin(ctest->builder, PARSER_MIXED);
            return;
        }
        ctest->nested++;
    } else if (scan_result(line->text, &result)) {
        if (ctest->total >= 0)
            settle_run(ctest);
        if (ctest->announces)
            skip_announcement(&result);
        if (read_result(ctest, &result))
            return;
    } else if (ctest->total >= 0) {
        read_defects(ctest, line->text);
        if (ctest->listing)
            read_listed(ctest, line->text);
        else
            ctest->listing = text_starts(line->text, "The following tests FAILED:");
        return;
    } else if (ctest->nested) {
        ctest->nested -= scan_summary(line->text, &failed, &total) ||
                         text_starts(line->text, "No tests were found");
    } else if (read_outer_line(ctest, line->text)) {
        return;
    }
    if (ctest->quoted && line->len > 0)
        builder_append(ctest->quoted->item, (Span){line->text, line->len});
    else if (line->len > 0)
        builder_output(ctest->builder, line);
}

static gpointer ctest_create(SuiteBuilder *builder)
{
    Ctest *ctest = g_new0(Ctest, 1);

    ctest->builder = builder;
    ctest->slots = g_hash_table_new_full(NULL, NULL, NULL, slot_free);
    ctest->total = -1;
    return ctest;
}

static void ctest_destroy(gpointer state)
{
    Ctest *ctest = state;

    g_hash_table_unref(ctest->slots);
    g_free(ctest->last_test.remark);
    g_free(ctest);
}

const Format format_ctest = {
    .name = "ctest",
    .traits = {.may_omit_details = TRUE},
    .hides_output = "run ctest with -V",
    .runs_programs = TRUE,
    .sniff = ctest_sniff,
    .create = ctest_create,
    .line = ctest_line,
    .finish = settle_run,
    .destroy = ctest_destroy,
};
