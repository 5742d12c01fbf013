/* Python's unittest, which mpi4py's suite uses: follows each rank through its tests and its report.
 *
 * Where lines may mix ranks, an outcome can stand beside the wrong name. So outcomes are taken at
 * face value for now and noted; summary.c then checks them against the report. */
#include "parsers/formats/unittest/unittest.h"

#include "parsers/diagnose/launcher_errors.h"

#define MAX_OPEN 4096

static void rank_clear(gpointer data)
{
    UnittestRank *own = data;

    g_clear_pointer(&own->open, g_ptr_array_unref);
    g_free(own->weak_reason);
    g_free(own->doubtful);
    traceback_clear(&own->traceback);
}

static UnittestRank *rank_of(Unittest *reader, int rank)
{
    UnittestRank *own = builder_rank_state(reader->builder, rank, sizeof *own, rank_clear);

    if (G_UNLIKELY(!own->open))
        own->open = g_ptr_array_new();
    return own;
}

/* A line in the making: its rank is PARSER_MIXED where the tag cannot be trusted. */
typedef struct {
    Unittest *reader;
    SuiteBuilder *builder;
    int rank;
    UnittestRank *run;
} UnittestLine;

static TestCase *name_test(Unittest *reader, const UnittestName *id)
{
    TestCase *item = builder_case(reader->builder, id->group, id->name);

    if (item->mark == 0) {
        UnittestNote note = {.item = item, .is_fixture = id->is_fixture, .message_rank = G_MAXINT};
        g_array_append_val(reader->notes, note);
        item->mark = reader->notes->len;
    }
    return item;
}

static void give_outcome(const UnittestLine *place, TestStatus status, Span reason)
{
    UnittestRank *run = place->run;

    g_clear_pointer(&run->weak_reason, g_free);
    run->wants_docstring = FALSE;
    /* Before 3.11, a class's set-up gives its outcome with no name. */
    if (run->open->len == 0)
        return;

    TestCase *item = g_ptr_array_remove_index(run->open, run->open->len - 1);
    /* A skip follows its announcement at once, even if another rank's "ok" slips in between. */
    TestCase *meant = status == TEST_SKIPPED && place->rank == PARSER_MIXED ? run->newest : item;
    run->outcomes[status]++;
    run->unpassed = status == TEST_PASSED ? NULL : item;
    unittest_note(place->reader, meant)->votes[status]++;
    builder_result(place->builder, place->rank, item, status);
    if (!test_status_is_bad(meant->test->status))
        builder_message(meant, reason);
}

static void give_weak_outcome(const UnittestLine *place)
{
    g_autofree char *reason = g_steal_pointer(&place->run->weak_reason);

    if (reason)
        give_outcome(place, place->run->weak_status, span_of(reason));
}

/* One rank runs one test at a time. Before 3.11, a test with a failed subtest has no outcome. */
static void close_silent_test(const UnittestLine *place)
{
    GPtrArray *open = place->run->open;

    give_weak_outcome(place);
    if (place->rank != PARSER_MIXED && open->len > 0)
        builder_result(place->builder, place->rank, g_ptr_array_remove_index(open, 0), TEST_PASSED);
}

static guint count_ranks(const Unittest *reader)
{
    return MAX(MAX(reader->tagged_ranks, (guint)builder_ranks(reader->builder)), 1);
}

static void start_test(const UnittestLine *place, const UnittestStart *start)
{
    UnittestRank *run = place->run;
    TestCase *item = name_test(place->reader, &start->id);
    UnittestNote *note = unittest_note(place->reader, item);

    if (start->subtest) {
        /* The first failed subtest takes the place of the test's outcome; more may follow. */
        if (!g_ptr_array_find(run->open, item, NULL) && run->open->len < MAX_OPEN)
            g_ptr_array_add(run->open, item);
        g_ptr_array_remove(run->open, item);
    } else {
        close_silent_test(place);
        note->starts++;
        note->jumbled_starts += place->rank == PARSER_MIXED;
        run->starts += !note->is_fixture;
        /* A test that fails again, as in its tearDown, is announced again. */
        run->repeats += !note->is_fixture && item == run->unpassed &&
                        (place->rank != PARSER_MIXED || count_ranks(place->reader) == 1);
        run->unpassed = NULL;
        if (note->starts % count_ranks(place->reader) == 0)
            place->reader->reached = item->mark;
        builder_start(place->builder, place->rank, item);
    }
    if (run->open->len == MAX_OPEN)
        g_ptr_array_remove_index(run->open, 0);
    g_ptr_array_add(run->open, item);
    run->newest = item;
    place->reader->newest = item->mark;
    run->wants_docstring = !span_ends(span_between(start->id.end, start->rest), "... ") &&
                           !span_ends(span_between(start->id.end, start->rest), "...");
}

/* Takes text that is nothing but outcomes: several, where ranks write at once. */
static gboolean take_outcomes(const UnittestLine *place, Span text)
{
    TestStatus status;
    Span reason;
    Span rest = text;

    for (gsize len; (len = unittest_read_outcome(rest, &status, &reason));)
        rest = (Span){rest.text + len, rest.len - len};
    if (rest.len > 0)
        return FALSE;
    for (gsize len; (len = unittest_read_outcome(text, &status, &reason));) {
        give_outcome(place, status, reason);
        text = (Span){text.text + len, text.len - len};
    }
    return TRUE;
}

/* An outcome and its newline are written apart, so other output may come between. Returns
 * the rest. */
static Span take_outcome_before_message(const UnittestLine *place, Span text)
{
    TestStatus status;
    Span reason;
    gsize len = unittest_read_outcome(text, &status, &reason);

    /* The long ones are not the start of a test's own words. */
    if (len == 0 || (status < TEST_SKIPPED &&
                     launch_error_find_start(text.text + len, text.len - len) != text.text + len))
        return text;
    give_outcome(place, status, reason);
    return (Span){text.text + len, text.len - len};
}

/* As in "checked for MPI ERROR". */
static gboolean is_prose(Span text)
{
    return (span_ends(text, " ERROR") || span_ends(text, " FAIL")) && !span_find(text, " ... ");
}

/* Takes what stands between announcements: outcomes, a docstring or the test's own output. */
static void take_between(const UnittestLine *place, Span text, gboolean whole_line)
{
    UnittestRank *run = place->run;
    TestStatus status;
    Span reason;

    if (G_UNLIKELY(run->wants_docstring) && span_ends(text, " ...")) {
        run->wants_docstring = FALSE;
        return;
    }
    if (G_UNLIKELY(run->wants_docstring) && span_find(text, " ... ")) {
        const char *end = text.text + text.len;
        /* The docstring may itself hold " ... ok". */
        for (const char *dots; (dots = span_find(text, " ... "));)
            text = span_between(dots + 5, end);
        run->wants_docstring = FALSE;
        whole_line = FALSE;
    }
    while (span_starts(text, " ... "))
        text = (Span){text.text + strlen(" ... "), text.len - strlen(" ... ")};
    if (text.len == 0 ? !whole_line : take_outcomes(place, text))
        return;
    text = take_outcome_before_message(place, text);
    if (run->open->len > 0 && unittest_ends_in_outcome(text, &status, &reason) &&
        !(place->rank == PARSER_MIXED && is_prose(text))) {
        if (place->rank == PARSER_MIXED && run->open->len > 1)
            give_weak_outcome(place);
        g_free(run->weak_reason);
        run->weak_reason = g_strndup(reason.text, reason.len);
        run->weak_status = status;
    }
    builder_output(place->builder,
                   &(Line){.text = text.text, .len = text.len, .rank = place->rank});
}

static void end_block(UnittestRank *own, Unittest *reader, int rank)
{
    TestCase *item = g_steal_pointer(&own->block);

    if (!item)
        return;

    /* The lowest rank's words stand, so that they do not depend on who wrote first. */
    UnittestNote *note = unittest_note(reader, item);
    if (own->traceback.message && rank < note->message_rank) {
        note->message_rank = rank;
        g_clear_pointer(&test_evidence(item->test)->message, g_free);
        g_clear_pointer(&item->test->evidence->file, g_free);
        builder_message(item, span_of(own->traceback.message));
        builder_place(item, span_of(own->traceback.file), own->traceback.line);
    }
    traceback_clear(&own->traceback);
}

static gboolean start_block(const UnittestLine *place, UnittestRank *own, const Line *line)
{
    TestStatus status;
    UnittestName id;
    const char *rest = unittest_read_heading(line->text, &status);

    if (!rest)
        return FALSE;
    if (!unittest_read_name(rest, &id) || !(own->after_rule || own->in_report || id.repeated)) {
        if (!own->after_rule)
            return FALSE;
        id = (UnittestName){.name = span_of(rest), .group = SPAN_NONE}; /* such as a doctest file */
    }
    end_block(own, place->reader, line->rank);
    give_weak_outcome(place);
    builder_keep_open(place->builder, place->rank);

    TestCase *item = name_test(place->reader, &id);
    unittest_note(place->reader, item)->reported |= 1U << status;
    own->in_report = TRUE;
    if (status == TEST_XPASS)
        return TRUE;
    place->run->blocks++;
    own->block = item;
    if (!item->has_result || !test_status_is_bad(item->test->status))
        builder_overrule(place->builder, item, status);
    builder_blame(item, line->rank);

    g_autofree char *heading = line->rank < 0 || builder_ranks(place->builder) == 1
                                   ? g_strdup(line->text)
                                   : g_strdup_printf("[rank %d] %s", line->rank, line->text);
    builder_append(item, span_of(heading));
    return TRUE;
}

static gboolean take_summary(const UnittestLine *place, UnittestRank *own, const Line *line)
{
    UnittestRank *run = place->run;
    UnittestTotals totals;
    const char *at = line->text;
    int ran;

    while (unittest_find_ran(&at, &ran)) {
        end_block(own, place->reader, line->rank);
        close_silent_test(place);
        builder_keep_open(place->builder, place->rank);
        run->first_ran = run->summaries + run->awaited == 0 ? ran : run->first_ran;
        run->rans_differ |= ran != run->first_ran;
        run->ran += ran;
        run->awaited++;
        run->unpassed = NULL;
    }
    while (run->awaited > 0 && unittest_find_totals(&at, &totals)) {
        for (int status = 0; status < TEST_STATUS_COUNT; status++)
            run->totals[status] += totals.counts[status];
        run->said_failed |= totals.failed;
        run->summaries++;
        builder_reported(place->builder, place->rank, FALSE);
        if (--run->awaited == 0)
            builder_end(place->builder, place->rank);
        own->in_report = line->mixed && own->in_report;
    }
    return at != line->text;
}

/* Takes the rules, headings and totals that close a run. */
static gboolean take_report(const UnittestLine *place, UnittestRank *own, const Line *line)
{
    Span text = {line->text, line->len};
    char last = line->len > 0 ? line->text[line->len - 1] : '\0';
    gboolean taken = FALSE;

    if (line->text[0] == 'F' || line->text[0] == 'E' || line->text[0] == 'U')
        taken = start_block(place, own, line);
    if (!taken && (own->in_report || place->run->awaited > 0 || line->text[0] == 'R'))
        taken = take_summary(place, own, line);
    own->after_rule = last == '=' && unittest_ends_in_rule(text, '=');
    if (own->after_rule)
        end_block(own, place->reader, line->rank);
    if (own->after_rule || (last == '-' && unittest_ends_in_rule(text, '-'))) {
        own->in_report = TRUE;
        return text.text[0] == last;
    }
    return taken && !(line->mixed && strstr(line->text, ") ..."));
}

static void take_doubtful(const UnittestLine *place, UnittestRank *own, const Line *line)
{
    g_autofree char *before = g_steal_pointer(&own->doubtful);
    Span text = span_of(before);
    UnittestStart start;
    UnittestStart next;

    if (strstr(line->text, " ...") &&
        !unittest_find_start(line->text, line->text + line->len, &next) &&
        unittest_find_start(before, before + text.len, &start))
        start_test(place, &start);
    else
        take_between(place, text, TRUE);
}

/* Open MPI 5 joins the ranks' unfinished lines, and gives the whole the tag of the rank that ends
 * it. So an outcome at a line's end is that rank's, whatever name stands before it. All ranks run
 * the same tests in the same order, so it is for the test after that rank's last. */
static void place_outcome(Unittest *reader, UnittestRank *own, Span rest, guint announced,
                          gboolean is_subtest)
{
    TestStatus status;
    Span reason;
    gboolean was_alone = reader->last_to_end == own && announced == 1;

    reader->last_to_end = NULL;
    if (reader->notes->len == 0 || !unittest_ends_in_outcome(rest, &status, &reason) ||
        is_prose(rest))
        return;
    own->position = MAX(own->position + 1, reader->reached);
    if (was_alone || is_subtest || own->position > reader->notes->len)
        own->position = reader->newest;
    reader->last_to_end = own;
    if (own->position == 0)
        return;

    UnittestNote *note = &g_array_index(reader->notes, UnittestNote, own->position - 1);
    note->placed[status]++;
    if (!test_status_is_bad(note->item->test->status))
        builder_message(note->item, reason);
}

static void take_progress(const UnittestLine *place, UnittestRank *own, const Line *line)
{
    const char *end = line->text + line->len;
    const char *at = line->text;
    UnittestStart start;
    guint announced = 0;
    gboolean is_subtest = FALSE;

    for (const char *from = at; unittest_find_start(from, end, &start); from = start.rest) {
        /* Where tests are named in the newer form, "rate (m.s) ... " is a test's own output. */
        if (place->reader->newer_form && !start.id.repeated && !start.id.is_fixture &&
            !start.doubtful && !span_starts(start.id.name, "test"))
            continue;
        place->reader->newer_form |= start.id.repeated;
        take_between(place, span_between(at, start.begin), FALSE);
        if (start.doubtful) {
            own->doubtful = g_strdup(start.begin);
            return;
        }
        start_test(place, &start);
        own->in_report = line->mixed && own->block;
        at = start.rest;
        announced++;
        is_subtest = start.subtest;
    }
    if (place->rank != line->rank)
        place_outcome(place->reader, own, span_between(at, end), announced, is_subtest);
    take_between(place, span_between(at, end), at == line->text);
}

static void unittest_line(gpointer state, const Line *line)
{
    Unittest *reader = state;
    UnittestRank *own = rank_of(reader, line->rank);
    UnittestLine place = {reader, reader->builder, line->rank, own};

    if (line->mixed && line->rank != PARSER_MIXED) {
        reader->tagged_ranks += !own->is_counted;
        own->is_counted = TRUE;
        place.rank = PARSER_MIXED;
        place.run = rank_of(reader, PARSER_MIXED);
    }
    if (G_UNLIKELY(own->doubtful))
        take_doubtful(&place, own, line);
    if (take_report(&place, own, line))
        return;

    /* Another rank may still be running tests while this one reports. */
    UnittestStart start;
    if (own->block &&
        !(line->mixed && line->text[0] != ' ' &&
          ((unittest_find_start(line->text, line->text + line->len, &start) && !start.doubtful) ||
           (place.run->open->len > 0 && strcmp(line->text, "ok") == 0)))) {
        traceback_line(&own->traceback, line->text, own->block->test->name);
        builder_append(own->block, (Span){line->text, line->len});
        return;
    }
    take_progress(&place, own, line);
}

static Confidence unittest_sniff(const Line *line)
{
    Span text = {line->text, line->len};
    const char *at = line->text;
    UnittestStart start;
    UnittestName id;
    TestStatus status;
    int ran;

    if (line->len < 12)
        return CONFIDENCE_NONE;
    if (text_starts(at, "Ran ") && unittest_find_ran(&at, &ran))
        return CONFIDENCE_SURE;
    if ((at = unittest_read_heading(line->text, &status)))
        return unittest_read_name(at, &id) && id.repeated ? CONFIDENCE_SURE : CONFIDENCE_NONE;
    if (unittest_ends_in_rule(text, '=') || unittest_ends_in_rule(text, '-'))
        return CONFIDENCE_WAKE;
    if (!unittest_read_name(line->text, &id) ||
        !unittest_find_start(line->text, line->text + line->len, &start))
        return CONFIDENCE_NONE;
    if (start.doubtful || (*id.end == '\0' && !id.repeated))
        return CONFIDENCE_HINT;
    return id.repeated || id.is_fixture || span_starts(id.name, "test") ? CONFIDENCE_SURE
                                                                        : CONFIDENCE_HINT;
}

static gpointer unittest_create(SuiteBuilder *builder)
{
    Unittest *reader = g_new0(Unittest, 1);

    reader->builder = builder;
    reader->notes = g_array_new(FALSE, FALSE, sizeof(UnittestNote));
    return reader;
}

static void end_rank(gpointer state, int rank, gpointer rank_state)
{
    end_block(rank_state, state, rank);
}

static void unittest_finish(gpointer state)
{
    Unittest *reader = state;

    builder_each_rank(reader->builder, end_rank, reader);
    unittest_settle(reader);
}

static void unittest_destroy(gpointer state)
{
    g_array_unref(((Unittest *)state)->notes);
    g_free(state);
}

const Format format_unittest = {.name = "unittest",
                                .sniff = unittest_sniff,
                                .create = unittest_create,
                                .line = unittest_line,
                                .finish = unittest_finish,
                                .destroy = unittest_destroy};
