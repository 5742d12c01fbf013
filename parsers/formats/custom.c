/* A site's own format: patterns for the lines of a script that starts mpirun many times. */
#include "parsers/formats/custom.h"

#include "mpitally/util/error.h"

/* In the order in which they are tried: a line that fits two is the worse one. */
typedef enum { KIND_FAIL, KIND_SKIP, KIND_PASS, KIND_START, KIND_END, KIND_COUNT } Kind;

static const char *const kind_names[] = {"fail", "skip", "pass", "start", "end"};
static const TestStatus kind_statuses[] = {TEST_FAILED, TEST_SKIPPED, TEST_PASSED};

typedef struct {
    SuiteBuilder *builder;
    GRegex *patterns[KIND_COUNT];
    TestCase *last; /* that started or ended */
} Custom;

static const char *pattern_of(const CustomFormat *format, Kind kind)
{
    const char *const patterns[] = {format->fail, format->skip, format->pass, format->start,
                                    format->end};
    return patterns[kind];
}

/* Raw, because a line may be invalid UTF-8. */
static GRegex *compile(const char *pattern, GError **error)
{
    return g_regex_new(pattern, G_REGEX_RAW | G_REGEX_OPTIMIZE | G_REGEX_DUPNAMES, 0, error);
}

static gboolean has_name_group(const char *pattern)
{
    return strstr(pattern, "(?<name>") || strstr(pattern, "(?P<name>") ||
           strstr(pattern, "(?'name'");
}

gboolean custom_format_check(const CustomFormat *format, GError **error)
{
    if (!format->pass)
        return error_input(error, "the format needs a pattern for \"pass\"");
    for (Kind kind = 0; kind < KIND_COUNT; kind++) {
        const char *pattern = pattern_of(format, kind);
        g_autoptr(GError) cause = NULL;
        g_autoptr(GRegex) regex = pattern ? compile(pattern, &cause) : NULL;

        if (pattern && !regex)
            return error_input(error, "the pattern for \"%s\" is wrong: %s", kind_names[kind],
                               cause->message);
        /* An outcome may leave the name to the start before it. */
        if (pattern && !has_name_group(pattern) &&
            (kind == KIND_START || (kind != KIND_END && !format->start)))
            return error_input(error,
                               "the pattern for \"%s\" needs a group called \"name\", such as "
                               "(?<name>\\S+)",
                               kind_names[kind]);
    }
    return TRUE;
}

gpointer custom_create(SuiteBuilder *builder, const CustomFormat *format)
{
    Custom *custom = g_new0(Custom, 1);

    custom->builder = builder;
    for (Kind kind = 0; kind < KIND_COUNT; kind++) {
        if (pattern_of(format, kind))
            custom->patterns[kind] = compile(pattern_of(format, kind), NULL);
    }
    return custom;
}

static void custom_destroy(gpointer state)
{
    Custom *custom = state;

    for (Kind kind = 0; kind < KIND_COUNT; kind++)
        g_clear_pointer(&custom->patterns[kind], g_regex_unref);
    g_free(custom);
}

static Span fetch(const GMatchInfo *match, const Line *line, const char *group)
{
    int start = -1;
    int end = -1;

    if (!g_match_info_fetch_named_pos(match, group, &start, &end) || start < 0 || end < start)
        return SPAN_NONE;
    return span_trim(span_between(line->text + start, line->text + end));
}

static TestCase *case_of(Custom *custom, const GMatchInfo *match, const Line *line)
{
    Span name = fetch(match, line, "name");
    Span group = fetch(match, line, "group");
    TestCase *running = builder_running(custom->builder, line->rank);

    running = running ? running : custom->last;
    /* Often only the start gives the group. */
    if (running && (name.len == 0 || (group.len == 0 && span_is(name, running->test->name))))
        return running;
    return builder_case(custom->builder, group, name.len ? name : (Span){line->text, line->len});
}

static void take_outcome(Custom *custom, Kind kind, const GMatchInfo *match, const Line *line)
{
    SuiteBuilder *builder = custom->builder;
    TestCase *item = custom->last = case_of(custom, match, line);

    if (kind == KIND_FAIL) {
        builder_keep_output(builder, line->rank, item);
        builder_keep_output(builder, PARSER_MIXED, item);
    }
    builder_leave_output(builder, PARSER_MIXED, item);
    /* The script's own outcome is for all the ranks that announced the test. */
    do
        builder_result(builder, line->rank, item, kind_statuses[kind]);
    while (line->rank == PARSER_MIXED && item->open > 0);
    if (kind != KIND_PASS)
        builder_message(item, fetch(match, line, "message"));
}

/* A run lasts until the end line, or without one for each test. */
static void close_runs(gpointer data, int rank, gpointer rank_state G_GNUC_UNUSED)
{
    while (builder_is_open(data, rank))
        builder_end(data, rank);
}

static void take_match(Custom *custom, Kind kind, const GMatchInfo *match, const Line *line)
{
    SuiteBuilder *builder = custom->builder;

    builder_rank_state(builder, line->rank, 1, NULL); /* so that close_runs visits it */
    if (kind == KIND_START) {
        TestCase *item =
            builder_case(builder, fetch(match, line, "group"), fetch(match, line, "name"));
        TestCase *abandoned = builder_running(builder, line->rank);

        if (abandoned && abandoned != item)
            builder_keep_output(builder, line->rank, abandoned);
        builder_start(builder, line->rank, custom->last = item);
        return;
    }
    builder_keep_open(builder, line->rank);
    if (kind != KIND_END)
        take_outcome(custom, kind, match, line);
    if (kind == KIND_END || !custom->patterns[KIND_END])
        builder_each_rank(builder, close_runs, builder);
}

static void custom_line(gpointer state, const Line *line)
{
    Custom *custom = state;

    for (Kind kind = 0; kind < KIND_COUNT; kind++) {
        g_autoptr(GMatchInfo) match = NULL;

        if (custom->patterns[kind] &&
            g_regex_match_full(custom->patterns[kind], line->text, line->len, 0, 0, &match, NULL)) {
            take_match(custom, kind, match, line);
            return;
        }
    }
    /* All ranks' output goes together, since the outcome is usually the script's. */
    Line shared = *line;
    shared.rank = PARSER_MIXED;
    builder_output(custom->builder, &shared);
}

const Format format_custom = {.name = "custom", .line = custom_line, .destroy = custom_destroy};
