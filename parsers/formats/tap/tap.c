/* TAP 12 to 14. Only top-level points are tests: a subtest is one test, failed if any part is. */
#include "parsers/formats/tap/tap.h"

#define SUBTEST_INDENT 4

static void stream_clear(gpointer data)
{
    TapStream *stream = data;

    tap_notes_end(&stream->notes, NULL);
    g_free(stream->announced);
    g_free(stream->file);
    g_free(stream->file_message);
    g_ptr_array_unref(stream->seen);
    g_string_free(stream->buffer, TRUE);
    g_string_free(stream->strays, TRUE);
}

static TapStream *stream_of(SuiteBuilder *builder, int rank)
{
    TapStream *stream = builder_rank_state(builder, rank, sizeof *stream, stream_clear);

    if (G_UNLIKELY(!stream->builder)) {
        stream->builder = builder;
        stream->rank = rank;
        stream->seen = g_ptr_array_new();
        stream->buffer = g_string_new(NULL);
        stream->strays = g_string_new(NULL);
    }
    return stream;
}

/* A run is open while plans and points disagree; under prove, until its last line. */
static void update_run(TapStream *stream)
{
    gboolean complete = !stream->in_prove && stream->count.plans > 0 &&
                        stream->count.planned == stream->count.points;

    if (!complete) {
        builder_keep_open(stream->builder, stream->rank);
        return;
    }
    builder_end(stream->builder, stream->rank);
    stream->since_plan = 0;
    if (builder_ranks(stream->builder) <= 1)
        g_ptr_array_set_size(stream->seen, 0);
}

/* Whether item is a test of that name, be it "name" or "name #2". */
static gboolean is_called(TapStream *stream, const TestCase *item, Span name)
{
    const TestCase *first = builder_find(stream->builder, span_of(stream->file), name);
    const char *rest = item->test->name;

    return first &&
           (first == item || (scan_text(&rest, first->test->name) && text_starts(rest, " #")));
}

/* Without tags, a point that comes again with its number and name is another rank's. */
static TestCase *name_point(TapStream *stream, const TapPoint *point, Span name)
{
    GPtrArray *seen = stream->seen;
    gboolean may_repeat = stream->rank == PARSER_MIXED && point->number > 0;
    guint index = point->number - 1;

    if (may_repeat && index < seen->len && is_called(stream, seen->pdata[index], name))
        return seen->pdata[index];

    TestCase *item = builder_next(stream->builder, stream->rank, span_of(stream->file), name);
    if (may_repeat && index == seen->len)
        g_ptr_array_add(seen, item);
    return item;
}

/* Ends the subtests below that depth, and says whether the one just below went wrong. */
static gboolean end_subtests(TapStream *stream, guint depth)
{
    if (G_LIKELY(stream->deepest <= depth))
        return FALSE;

    const TapSubtest *below = &stream->subtests[depth + 1];
    gboolean failed =
        below->failed || (below->has_plan && (guint64)below->planned != below->points);
    for (; stream->deepest > depth; stream->deepest--)
        stream->subtests[stream->deepest] = (TapSubtest){0};
    return failed;
}

static void take_point(TapStream *stream, TapPoint *point)
{
    char number[16];
    Span name = tap_unescape(point->name, stream->buffer);

    tap_end_notes(stream);
    stream->since_plan++;
    if (name.len == 0)
        name = (Span){number, g_snprintf(number, sizeof number, "%d",
                                         point->number ? point->number : stream->since_plan)};

    TestCase *item = stream->last = name_point(stream, point, name);
    if (end_subtests(stream, 0) && point->status == TEST_PASSED) {
        point->status = TEST_FAILED;
        point->reason = span_of("it says ok, but a subtest failed or fell short of its plan");
    }
    builder_result(stream->builder, stream->rank, item, point->status);
    if (point->reason.len > 0 && item->test->status == point->status)
        builder_message(item, point->reason);
    if (point->seconds >= 0)
        item->test->seconds = point->seconds;
    if (point->status == TEST_FAILED && stream->file) {
        stream->file_bad = TRUE;
        builder_selector(item, span_of(stream->file));
        prove_use_strays(stream, name);
    }
    g_clear_pointer(&stream->announced, g_free);
    stream->count.points++;
    stream->count.numbers += point->number;
    stream->count.unnumbered |= point->number == 0;
    update_run(stream);
}

/* Any program may print a bare "ok". Where no plan is waiting for it, it counts only once a later
 * number or plan leaves a gap of just that size. */
static void take_bare_points(TapStream *stream, gint64 gap)
{
    gint64 count = gap == stream->bare ? gap : 0;

    stream->bare = 0;
    for (; count > 0 && !builder_refused(stream->builder); count--)
        take_point(stream, &(TapPoint){TEST_PASSED, 0, SPAN_NONE, SPAN_NONE, -1});
}

static void take_plan(TapStream *stream, int count, const char *skip)
{
    tap_end_notes(stream);
    stream->count.plans++;
    stream->count.planned += count;
    if (!stream->file)
        builder_plan(stream->builder, count);
    stream->count.planned_numbers += (guint64)count * ((guint64)count + 1) / 2;
    if (skip && !stream->file) {
        TestCase *item = builder_case(stream->builder, SPAN_NONE, span_of("all tests"));
        builder_result(stream->builder, stream->rank, item, TEST_SKIPPED);
        builder_message(item, span_of(skip));
    }
    update_run(stream);
}

static gboolean take_bail_out(TapStream *stream, const char *text)
{
    if (g_ascii_strncasecmp(text, "Bail out!", strlen("Bail out!")) != 0)
        return FALSE;

    Span reason = span_trim(span_of(text + strlen("Bail out!")));
    stream->bailed_out = TRUE;
    builder_begin(stream->builder, stream->rank); /* and never ends */
    builder_problem(stream->builder, "(bail out)", "bail out", "Bail out! %.*s", (int)reason.len,
                    reason.text);
    return TRUE;
}

static void keep_line(TapStream *stream, const Line *line)
{
    if (tap_last_is_bad(stream))
        builder_append(stream->last, (Span){line->text, line->len});
    else
        builder_output(stream->builder, line);
}

static gboolean take_yaml(TapStream *stream, const Line *line, gsize indent)
{
    const char *text = line->text + indent;

    /* A block that lacks its end must not swallow the points after it. */
    if (indent < stream->yaml_indent && *text != '\0') {
        stream->yaml_indent = 0;
        return FALSE;
    }
    if (indent == stream->yaml_indent && text_starts(text, "..."))
        stream->yaml_indent = 0;
    else if (stream->last)
        tap_notes_yaml(&stream->notes, line->text, stream->last);
    if (!stream->last || tap_last_is_bad(stream))
        keep_line(stream, line);
    return TRUE;
}

static void take_indented(TapStream *stream, const Line *line, gsize indent)
{
    const char *text = line->text + indent;
    guint depth = indent % SUBTEST_INDENT == 0 ? indent / SUBTEST_INDENT : 0;
    TapSubtest *own = depth > 0 && depth < TAP_MAX_DEPTH - 1 ? &stream->subtests[depth] : NULL;
    const char *skip;
    TapPoint point;

    if (own && tap_read_point(span_between(text, line->text + line->len), &point)) {
        gboolean part_failed = end_subtests(stream, depth);
        tap_end_notes(stream);
        own->failed |= point.status == TEST_FAILED || (part_failed && point.status == TEST_PASSED);
        own->points++;
        stream->deepest = depth;
        stream->after_point = TRUE;
    } else if (own && tap_read_plan(text, &own->planned, &skip)) {
        tap_end_notes(stream);
        own->has_plan = TRUE;
        stream->deepest = MAX(stream->deepest, depth);
    } else if (own && take_bail_out(stream, text)) {
        return;
    }
    keep_line(stream, line);
}

static void take_comment(TapStream *stream, const Line *line)
{
    const char *at = line->text;

    if (scan_text(&at, "# Subtest: ")) {
        tap_end_notes(stream);
        g_free(stream->announced);
        stream->announced = g_strdup(at);
        if (!stream->in_prove)
            builder_keep_open(stream->builder, stream->rank);
        return;
    }
    /* Before the first point, or between programs, a seed is not one test's own. */
    if (stream->since_plan == 0 && !tap_last_is_bad(stream) && strcasestr(at, "seed")) {
        Evidence found = {0};
        evidence_from_output(&found, at, line->len);
        if (found.seed)
            builder_seed(stream->builder, span_of(found.seed));
        evidence_clear(&found);
    }
    if (stream->in_prove || builder_size(stream->builder) == 0)
        prove_keep_stray(stream, line);
    if (tap_last_is_bad(stream))
        tap_notes_comment(&stream->notes, line->text);
    keep_line(stream, line);
}

static void tap_line(gpointer state, const Line *line)
{
    TapStream *stream = stream_of(state, line->rank);
    gsize indent = line->text[0] == ' ' ? strspn(line->text, " ") : 0;
    gboolean after_point = stream->after_point;
    const char *skip;
    TapPoint point;
    int count;

    if (stream->yaml_indent > 0 && take_yaml(stream, line, indent))
        return;
    stream->after_point = after_point && line->text[indent] == '#';
    if (indent > 0 && after_point && text_starts(line->text + indent, "---")) {
        stream->yaml_indent = indent;
    } else if (line->text[0] == '#') {
        take_comment(stream, line);
    } else if (prove_line(stream, line)) {
        return;
    } else if (indent > 0) {
        take_indented(stream, line, indent);
    } else if (line->len == 2 && line->text[0] == 'o' && line->text[1] == 'k' &&
               stream->count.planned <= stream->count.points) {
        stream->bare++;
    } else if (tap_read_point((Span){line->text, line->len}, &point)) {
        take_bare_points(stream,
                         point.number == 0 ? stream->bare : point.number - 1 - stream->since_plan);
        take_point(stream, &point);
        stream->after_point = TRUE;
    } else if (tap_read_plan(line->text, &count, &skip)) {
        take_bare_points(stream, count - stream->since_plan);
        take_plan(stream, count, skip);
    } else if (line->len == 1 && line->text[0] == '}') {
        end_subtests(stream, 0);
    } else if ((line->text[0] | ' ') != 'b' || !take_bail_out(stream, line->text)) {
        stream->bare = stream->since_plan > 0 ? stream->bare : 0;
        builder_output(stream->builder, line);
    }
}

static Confidence tap_sniff(const Line *line)
{
    const char *text = line->text;
    const char *skip;
    TapPoint point;
    Span file;
    int count;

    if (tap_read_point((Span){text, line->len}, &point)) {
        if (point.number > 0 && (strstr(text, " - ") || point.status != TEST_PASSED))
            return CONFIDENCE_SURE;
        return point.number > 0 || point.status == TEST_FAILED || strstr(text, "ok - ")
                   ? CONFIDENCE_HINT
                   : CONFIDENCE_WAKE;
    }
    if (tap_read_plan(text, &count, &skip) || text_starts(text, "Bail out!"))
        return CONFIDENCE_SURE;
    if (text_starts(text, "TAP version 1") || text_starts(text, "# Subtest: "))
        return CONFIDENCE_HINT;
    if ((text[0] == '#' && strcasestr(text, "seed")) || text_starts(text, "#   Failed test"))
        return CONFIDENCE_WAKE;
    if (tap_read_file(text, &file))
        return span_ends(file, ".t") ? CONFIDENCE_SURE : CONFIDENCE_WAKE;
    return text_starts(text, "Files=") && strstr(text, ", Tests=") ? CONFIDENCE_SURE
                                                                   : CONFIDENCE_NONE;
}

static void find_largest_plan(gpointer data, int rank G_GNUC_UNUSED, gpointer rank_state)
{
    guint64 *largest = data;

    *largest = MAX(*largest, ((TapStream *)rank_state)->count.planned);
}

static void finish_stream(gpointer data, int rank, gpointer rank_state)
{
    TapStream *stream = rank_state;
    SuiteBuilder *builder = stream->builder;
    const TapCount *count = &stream->count;
    const guint64 *largest_plan = data;
    guint64 writers = rank == PARSER_MIXED ? MAX(builder_ranks(builder), 1) : 1;

    tap_end_notes(stream);
    if (stream->announced) {
        Span name = tap_unescape(span_of(stream->announced), stream->buffer);
        TestCase *item = builder_next(builder, rank, span_of(stream->file), name);
        builder_keep_output(builder, rank, item);
        builder_start(builder, rank, item);
    }
    prove_end_file(stream);
    if (rank != PARSER_MIXED && count->points + count->plans > 0)
        builder_reported(builder, rank, TRUE);
    if (stream->in_prove || stream->bailed_out)
        return;
    /* Often every rank prints its points, and only the first the plan. */
    if (count->points > 0 && count->points == *largest_plan * writers &&
        count->plans == (rank == PARSER_MIXED) && (writers > 1 || rank != PARSER_MIXED)) {
        builder_end(builder, rank);
        return;
    }
    g_autofree char *problem = tap_check_plan(count);
    if (problem)
        builder_blame(builder_problem(builder, "(plan)", "plan", "%s", problem), rank);
}

static void tap_finish(gpointer state)
{
    guint64 largest_plan = 0;

    builder_each_rank(state, find_largest_plan, &largest_plan);
    builder_each_rank(state, finish_stream, &largest_plan);
}

const Format format_tap = {
    .name = "tap", .sniff = tap_sniff, .line = tap_line, .finish = tap_finish};
