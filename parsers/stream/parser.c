/* The streaming core. Each source of bytes passes through a splitter of lines, or
 * goes whole to a format of documents; the detector takes the lines of all sources. */
#include "parsers/stream/parser.h"

#include "mpitally/util/error.h"
#include "mpitally/util/text.h"
#include "parsers/formats/custom.h"
#include "parsers/stream/detect.h"
#include "parsers/stream/lines.h"
#include "parsers/stream/outside.h"

#define UTF8_MARK "\xef\xbb\xbf"

typedef struct {
    Parser *parser;
    int rank;
    gboolean is_document; /* a format of documents reads it */
    Lines *lines;
    GString *head; /* held back while it may be the start of a document */
} RankStream;

struct Parser {
    Detector detector;
    GPtrArray *sources; /* of RankStream * or NULL, at rank + 1 */
    gboolean had_text;
    gboolean damaged;
    gboolean has_list; /* of formats */
    gboolean all_ranks_write;
    BoundedBuffer all;
    Outside outside;
    OutputPatterns patterns;
    OutputMatches matches; /* in any line */
};

static void source_free(gpointer data)
{
    RankStream *source = data;

    if (!source)
        return;
    lines_free(source->lines);
    if (source->head)
        g_string_free(source->head, TRUE);
    g_free(source);
}

void parser_free(Parser *parser)
{
    if (!parser)
        return;
    detector_clear(&parser->detector);
    g_ptr_array_unref(parser->sources);
    bounded_buffer_clear(&parser->all);
    outside_clear(&parser->outside);
    output_patterns_clear(&parser->patterns);
    output_matches_clear(&parser->matches);
    g_free(parser);
}

static const Format *find_format(const char *name, GError **error)
{
    for (const Format *const *format = format_table; *format; format++) {
        if (g_ascii_strcasecmp((*format)->name, name) == 0)
            return *format;
    }
    const char *nearest = text_nearest(name, parser_formats());
    g_autofree char *all = g_strjoinv(", ", (char **)parser_formats());
    if (nearest)
        error_input(error, "unknown format \"%s\" (did you mean \"%s\"?)", name, nearest);
    else
        error_input(error, "unknown format \"%s\"; the formats are auto, %s", name, all);
    return NULL;
}

static gboolean list_formats(Parser *parser, const char *list, GError **error)
{
    g_auto(GStrv) names = g_strsplit(list, ",", -1);

    for (char **name = names; *name; name++) {
        const Format *format = find_format(g_strstrip(*name), error);
        if (!format)
            return FALSE;
        if (format->feed)
            return error_input(error, "%s is a file of its own, not a part of a log", *name);
        detector_list(&parser->detector, format);
    }
    return TRUE;
}

Parser *parser_new(const ParserOptions *options, GError **error)
{
    const Format *format = NULL;
    gboolean has_list = !options->custom && options->format && strchr(options->format, ',');

    if (options->custom) {
        if (!custom_format_check(options->custom, error))
            return NULL;
        format = &format_custom;
    } else if (options->format && !has_list && strcmp(options->format, "auto") != 0) {
        if (!(format = find_format(options->format, error)))
            return NULL;
    }
    g_autoptr(Parser) parser = g_new0(Parser, 1);
    parser->has_list = has_list;
    parser->sources = g_ptr_array_new_with_free_func(source_free);
    parser->all_ranks_write = options->all_ranks_write;
    outside_init(&parser->outside);
    detector_init(&parser->detector, options->ranks);
    parser->detector.summarizes = options->summarizes;
    parser->detector.shows_output = options->shows_output;
    if (!output_patterns_init(&parser->patterns, options->fail_on, options->pass_on, error))
        return NULL;
    if (options->fail_on || options->pass_on)
        parser->detector.patterns = &parser->patterns;
    if (format)
        detector_give(&parser->detector, format, options->custom);
    if (has_list && !list_formats(parser, options->format, error))
        return NULL;
    return g_steal_pointer(&parser);
}

static void change_owner(Parser *parser, const RankStream *source, const FormatReader *was)
{
    const FormatReader *owner = parser->detector.owner;
    RankStream *mixed = parser->sources->pdata[0];

    parser->outside.had_run = TRUE;
    if (mixed)
        lines_unsettle(mixed->lines);
    /* A script's own lines and its launchers' tagged ones take turns, so it never settles. */
    if (owner && source == mixed && owner->format != &format_custom)
        lines_settle(mixed->lines, owner->format->runs_programs);
    /* A script that has no pattern for a test's start gives its outcome after the output. */
    if (was && was->format == &format_custom) {
        outside_clear(&parser->outside);
        outside_init(&parser->outside);
        parser->outside.had_run = TRUE;
    }
}

/* A launcher may speak of one rank's end, and a rank may die, while another is still in its run. */
static gboolean is_outside_run(const FormatReader *owner, const Line *line)
{
    const BuilderRank *own = builder_rank(owner->builder, line->rank);

    if (own->runs > 0 || owner->format->runs_programs || owner->format == &format_custom)
        return FALSE;
    return line->rank == PARSER_MIXED || own->has_ended;
}

static void take_line(gpointer data, const Line *line)
{
    RankStream *source = data;
    Parser *parser = source->parser;
    const FormatReader *was = parser->detector.owner;

    bounded_buffer_add_line(&parser->all, line->text, line->len);
    if (parser->patterns.fail_on && !parser->matches.forbidden)
        output_patterns_search(&parser->patterns, line->text, line->len, &parser->matches);
    detector_line(&parser->detector, line);

    const FormatReader *owner = parser->detector.owner;
    if (G_UNLIKELY(owner != was))
        change_owner(parser, source, was);
    else if (!owner || is_outside_run(owner, line))
        outside_line(&parser->outside, line, detector_failures(&parser->detector));
}

static void pass_on(RankStream *source, const char *bytes, gsize len)
{
    Parser *parser = source->parser;
    const FormatReader *given = parser->detector.given;

    if (source->is_document) {
        if (!builder_refused(given->builder))
            given->format->feed(given->state, source->rank, bytes, len);
    } else if (given && given->format->feed) {
        bounded_buffer_add(&parser->all, bytes, len);
        bounded_buffer_add(&parser->outside.after, bytes, len);
    } else {
        lines_feed(source->lines, bytes, len);
    }
}

static gboolean is_claimed(const Format *format, const GString *head)
{
    return format->claims && format->claims(head->str, MIN(head->len, FORMAT_HEAD_BYTES));
}

/* The first source to speak decides whether documents are read. Of the later ones, those that are
 * no document are a launcher's words or a dying rank's. */
static void release_head(RankStream *source)
{
    Parser *parser = source->parser;
    g_autoptr(GString) head = g_steal_pointer(&source->head);

    if (text_starts(head->str, UTF8_MARK))
        g_string_erase(head, 0, strlen(UTF8_MARK));
    for (const Format *const *format = format_table; *format; format++) {
        if (!parser->had_text && !parser->detector.given && is_claimed(*format, head))
            detector_give(&parser->detector, *format, NULL);
    }
    const FormatReader *given = parser->detector.given;
    source->is_document =
        given && given->format->feed && (!parser->had_text || is_claimed(given->format, head));
    parser->outside.had_run |= source->is_document;
    parser->had_text = TRUE;
    pass_on(source, head->str, head->len);
}

static void take_text(RankStream *source, const char *bytes, gsize len)
{
    if (len == 0)
        return;
    if (!source->head) {
        pass_on(source, bytes, len);
        return;
    }
    GString *head = g_string_append_len(source->head, bytes, len);
    /* What cannot be markup is not kept waiting, so that progress shows from the first line. */
    char first = head->str[strspn(head->str, " \t\r\n" UTF8_MARK)];
    if (head->len >= FORMAT_HEAD_BYTES || (first != '<' && first != '\0'))
        release_head(source);
}

static RankStream *source_of(Parser *parser, int rank)
{
    guint index = rank + 1;

    if (index >= parser->sources->len)
        g_ptr_array_set_size(parser->sources, index + 1);
    if (!parser->sources->pdata[index]) {
        RankStream *source = g_new0(RankStream, 1);
        source->parser = parser;
        source->rank = rank;
        source->lines = lines_new(rank, parser->detector.ranks, take_line, source);
        source->head = g_string_new(NULL);
        parser->sources->pdata[index] = source;
    }
    return parser->sources->pdata[index];
}

static gboolean check_refusal(const Parser *parser, GError **error)
{
    const char *refusal = detector_refusal(&parser->detector);

    return !refusal || error_input(error, "%s", refusal);
}

gboolean parser_feed(Parser *parser, int rank, const char *bytes, gsize len, GError **error)
{
    if (rank < PARSER_MIXED || rank >= RESULT_MAX_RANKS)
        return error_input(error, "rank %d is past the limit of %d ranks", rank, RESULT_MAX_RANKS);
    take_text(source_of(parser, rank), bytes, len);
    return check_refusal(parser, error);
}

void parser_note_damage(Parser *parser)
{
    parser->damaged = TRUE;
}

void parser_note_running(Parser *parser, const char *name)
{
    for (guint i = 0; i < parser->detector.count; i++) {
        const FormatReader *reader = &parser->detector.readers[i];
        if (reader->builder && reader->format->running)
            reader->format->running(reader->state, span_of(name));
    }
}

const GPtrArray *parser_make_failures(const Parser *parser)
{
    return parser->outside.make_failures;
}

void parser_peek(const Parser *parser, Peek *peek)
{
    const FormatReader *leader = detector_leader(&parser->detector);

    if (leader)
        builder_peek(leader->builder, peek);
}

/* The launcher's own output goes last, as its words on a death do. */
static void drain_sources(Parser *parser)
{
    for (guint i = 1; i <= parser->sources->len; i++) {
        RankStream *source = parser->sources->pdata[i % parser->sources->len];
        if (!source)
            continue;
        if (source->head && source->head->len > 0)
            release_head(source);
        lines_finish(source->lines);
    }
}

/* How the command ended is weighed against the harness that best explains it. */
static int badness_of(const FormatReader *reader)
{
    return reader->builder->open_ranks > 0 ? 2 : builder_any_bad(reader->builder);
}

static Suite *finish_listed(const Detector *detector, const FormatReader *winner,
                            const LogText *log, const ParserEnd *end)
{
    static const BoundedBuffer nothing;
    LogText quiet = *log;
    Suite *all = suite_new(winner->format->name);
    Suite *absent = suite_new(NULL);
    const FormatReader *blamed = winner;

    quiet.after = &nothing;
    quiet.forbidden = quiet.compiler_error = quiet.make_error = NULL;
    quiet.make_progress = MAKE_WENT_ON;
    for (guint i = 0; i < detector->count; i++) {
        const FormatReader *reader = &detector->readers[i];
        if (reader->listed && detector_found(reader) && badness_of(reader) > badness_of(blamed))
            blamed = reader;
    }
    for (guint i = 0; i < detector->count; i++) {
        const FormatReader *reader = &detector->readers[i];
        if (reader == winner || (reader->listed && detector_found(reader))) {
            suite_merge(all, reader == blamed
                                 ? builder_finish(reader->builder, log, end)
                                 : builder_finish(reader->builder, &quiet, &(ParserEnd){0}));
        } else if (reader->listed) {
            g_autofree char *message =
                g_strdup_printf("the log has no tests of %s", reader->format->name);
            suite_add_problem(absent, "(no tests)", "no tests", message);
        }
    }
    absent->finished = all->finished;
    suite_merge(all, absent);
    return all;
}

Suite *parser_finish(Parser *parser, const ParserEnd *end, GError **error)
{
    static const ParserEnd nothing_known;
    LogText log = {.all = &parser->all,
                   .damaged = parser->damaged,
                   .sources = (int)parser->sources->len - 1,
                   .all_ranks_write = parser->all_ranks_write};
    const FormatReader *winner = NULL;

    drain_sources(parser);
    end = end ? end : &nothing_known;
    if (!check_refusal(parser, error) ||
        !detector_finish(&parser->detector, end->tests_optional, &winner, error) ||
        !check_refusal(parser, error))
        return NULL;
    outside_finish(&parser->outside, &log);
    log.forbidden = parser->matches.forbidden;
    log.has_test_logs = winner && winner->format->traits.has_test_logs;
    log.of_programs = winner && winner->format->runs_programs;

    if (winner && parser->has_list)
        return finish_listed(&parser->detector, winner, &log, end);

    g_autoptr(SuiteBuilder) unknown = winner ? NULL : builder_new("unknown", 0);
    return builder_finish(winner ? winner->builder : unknown, &log, end);
}
