/* A site's own format: patterns for the lines of a script that starts mpirun many times. */
#include "parsers/formats/custom.h"

#include "mpitally/util/error.h"

/* In the order in which they are tried: a line that fits two is the worse one. */
typedef enum { KIND_FAIL, KIND_SKIP, KIND_PASS, KIND_START, KIND_END, KIND_COUNT } Kind;

static const char *const kind_names[] = {"fail", "skip", "pass", "start", "end"};
static const TestStatus kind_statuses[] = {TEST_FAILED, TEST_SKIPPED, TEST_PASSED};

typedef struct {
    Tally *tally;
    GRegex *patterns[KIND_COUNT];
    Case *last; /* that started or ended */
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
        /* A verdict may leave the name to the start before it. */
        if (pattern && !has_name_group(pattern) &&
            (kind == KIND_START || (kind != KIND_END && !format->start)))
            return error_input(error,
                               "the pattern for \"%s\" needs a group called \"name\", such as "
                               "(?<name>\\S+)",
                               kind_names[kind]);
    }
    return TRUE;
}

gpointer custom_create(Tally *tally, const CustomFormat *format)
{
    Custom *custom = g_new0(Custom, 1);

    custom->tally = tally;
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

static Case *case_of(Custom *custom, const GMatchInfo *match, const Line *line)
{
    Span name = fetch(match, line, "name");
    Span group = fetch(match, line, "group");
    Case *running = tally_running(custom->tally, line->rank);

    running = running ? running : custom->last;
    /* Often only the start gives the group. */
    if (running && (name.len == 0 || (group.len == 0 && span_is(name, running->test->name))))
        return running;
    return tally_case(custom->tally, group, name.len ? name : (Span){line->text, line->len});
}

static void take_verdict(Custom *custom, Kind kind, const GMatchInfo *match, const Line *line)
{
    Tally *tally = custom->tally;
    Case *item = custom->last = case_of(custom, match, line);

    if (kind == KIND_FAIL) {
        tally_keep_output(tally, line->rank, item);
        tally_keep_output(tally, PARSER_MIXED, item);
    }
    tally_forget_output(tally, PARSER_MIXED);
    /* The script's own verdict is for all the ranks that announced the test. */
    do
        tally_result(tally, line->rank, item, kind_statuses[kind]);
    while (line->rank == PARSER_MIXED && item->open > 0);
    if (kind != KIND_PASS)
        tally_message(item, fetch(match, line, "message"));
}

/* A run lasts until the end line, or without one for each test. */
static void close_runs(gpointer data, int rank, gpointer rank_state G_GNUC_UNUSED)
{
    while (tally_is_open(data, rank))
        tally_end(data, rank);
}

static void take_match(Custom *custom, Kind kind, const GMatchInfo *match, const Line *line)
{
    Tally *tally = custom->tally;

    tally_rank_state(tally, line->rank, 1, NULL); /* so that close_runs visits it */
    if (kind == KIND_START) {
        Case *item = tally_case(tally, fetch(match, line, "group"), fetch(match, line, "name"));
        Case *abandoned = tally_running(tally, line->rank);

        if (abandoned && abandoned != item)
            tally_keep_output(tally, line->rank, abandoned);
        tally_start(tally, line->rank, custom->last = item);
        return;
    }
    tally_keep_open(tally, line->rank);
    if (kind != KIND_END)
        take_verdict(custom, kind, match, line);
    if (kind == KIND_END || !custom->patterns[KIND_END])
        tally_each_rank(tally, close_runs, tally);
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
    /* All ranks' output goes together, since the verdict is usually the script's. */
    Line shared = *line;
    shared.rank = PARSER_MIXED;
    tally_output(custom->tally, &shared);
}

const Format format_custom = {.name = "custom", .line = custom_line, .destroy = custom_destroy};
