/* prove, which runs files of TAP. With -v a file's points are its tests, and the file is their
 * group. Otherwise, and where the file went wrong apart from its points, the file is a test. */
#include "parsers/formats/tap/tap.h"

#define MAX_STRAY_BYTES (64 * 1024)

static void tell_file(TapStream *stream, TestStatus status, const char *message)
{
    if (stream->file_told && test_status_is_bad(stream->file_status) &&
        !text_starts(message, "Failed "))
        return;
    stream->file_told = TRUE;
    stream->file_status = status;
    g_free(stream->file_message);
    stream->file_message = g_strdup(message);
}

void prove_end_file(TapStream *stream)
{
    SuiteBuilder *builder = stream->builder;
    g_autofree char *file = g_steal_pointer(&stream->file);
    g_autofree char *message = g_steal_pointer(&stream->file_message);
    gboolean has_points = stream->count.points > 0;
    g_autofree char *problem = has_points ? tap_check_plan(&stream->count) : NULL;
    gboolean bad = stream->file_told && test_status_is_bad(stream->file_status);

    if (!file)
        return;
    tap_end_notes(stream);
    if (!stream->file_told && !problem && !has_points) {
        TestCase *item = builder_next(builder, stream->rank, SPAN_NONE, span_of(file));
        builder_keep_output(builder, stream->rank, item);
        builder_start(builder, stream->rank, item);
    } else if (!has_points || problem || (bad && !stream->file_bad)) {
        TestCase *item = builder_next(builder, stream->rank, SPAN_NONE, span_of(file));
        builder_result(builder, stream->rank, item, has_points ? TEST_ERROR : stream->file_status);
        if (!has_points && stream->file_status == TEST_PASSED)
            builder_hides_output(builder, "run prove with -v");
        builder_message(item, span_of(problem ? problem : message));
        builder_cause(item, problem ? "plan" : has_points ? "exit" : NULL);
    }
    stream->count = (TapCount){0};
    stream->since_plan = 0;
    stream->bare = 0;
    memset(stream->subtests, 0, sizeof stream->subtests);
    stream->deepest = 0;
    stream->file_told = stream->file_bad = FALSE;
    g_clear_pointer(&stream->announced, g_free);
    g_ptr_array_set_size(stream->seen, 0);
}

/* With --timer, the time follows. */
static gboolean is_ok(const char *text)
{
    int time;

    if (!scan_text(&text, "ok"))
        return FALSE;
    return *text == '\0' || (scan_blanks(&text) && scan_number(&text, &time) &&
                             (text_starts(text, " ms (") || strcmp(text, " ms") == 0));
}

static gboolean take_outcome(TapStream *stream, const char *text)
{
    const TapCount *count = &stream->count;
    const char *at = text;
    int number;

    if (is_ok(text) && count->points == count->planned)
        tell_file(stream, TEST_PASSED, "");
    else if (scan_text(&at, "skipped: "))
        tell_file(stream, TEST_SKIPPED, at);
    else if (text_starts(text, "Dubious, test returned ") || text_starts(text, "No subtests run") ||
             (scan_text(&at, "Failed ") && scan_number(&at, &number) && *at == '/') ||
             (scan_text(&at, "All ") && scan_number(&at, &number) && text_starts(at, " subtests")))
        tell_file(stream, TEST_FAILED, text);
    else
        return FALSE;
    return TRUE;
}

/* Takes back the passes of what only looked like prove, such as "lib/a.c ... ok" in a build. */
static void forget_guess(TapStream *stream)
{
    g_clear_pointer(&stream->file, g_free);
    for (guint i = stream->first_case; i < builder_size(stream->builder); i++) {
        TestCase *item = builder_at(stream->builder, i);
        if (item->test->status == TEST_PASSED)
            builder_drop(stream->builder, item);
    }
    stream->in_prove = stream->guessed = stream->file_told = FALSE;
    stream->files_seen = 0;
    builder_end(stream->builder, stream->rank);
}

static gboolean take_heading(TapStream *stream, const char *text)
{
    Span file;
    const char *rest = tap_read_file(text, &file);
    int number;

    if (!rest || (!stream->in_prove && stream->count.points + stream->count.plans > 0))
        return FALSE;

    /* After the dots come an outcome, progress such as 1/4, or nothing. */
    const char *at = rest;
    if (*rest && !is_ok(rest) && !text_starts(rest, "skipped: ") &&
        !text_starts(rest, "Dubious, ") && !text_starts(rest, "Failed ") &&
        !text_starts(rest, "No subtests") && !text_starts(rest, "All ") &&
        !(scan_number(&at, &number) && *at == '/') && !span_ends(file, ".t"))
        return FALSE;
    /* Any script may print "thing .... ok", so a first heading needs more to it. */
    if (!stream->in_prove && !memchr(file.text, '/', file.len) && !memchr(file.text, '.', file.len))
        return FALSE;
    /* prove pads all its headings to one width. */
    gsize width = file.len + 1 + strspn(text + file.len + 1, ".");
    if (stream->guessed && width != stream->heading_width)
        forget_guess(stream);
    if (!stream->in_prove) {
        stream->guessed = TRUE;
        stream->first_case = builder_size(stream->builder);
        stream->heading_width = width;
    }
    stream->guessed &= !span_ends(file, ".t");
    /* A terminal gets the heading again with each step of progress. */
    if (!stream->file || stream->file_told || !span_is(file, stream->file)) {
        prove_end_file(stream);
        stream->file = g_strndup(file.text, file.len);
        stream->files_seen++;
    }
    if (!stream->in_prove)
        builder_begin(stream->builder, stream->rank);
    stream->in_prove = TRUE;
    stream->in_summary = FALSE;
    take_outcome(stream, rest);
    return TRUE;
}

static void take_result(TapStream *stream, const char *result)
{
    prove_end_file(stream);
    stream->in_prove = stream->in_summary = FALSE;
    builder_claim(stream->builder);
    builder_end(stream->builder, stream->rank);
    if (text_starts(result, "FAIL") && !builder_any_bad(stream->builder))
        builder_problem(stream->builder, "(totals)", "totals",
                        "prove says FAIL, but names no failure");
    if (text_starts(result, "PASS") && stream->files_seen == 0)
        builder_unnamed(stream->builder, TEST_PASSED, stream->files_told);
    else if (stream->files_seen > stream->files_told && !builder_any_bad(stream->builder) &&
             stream->rank == PARSER_MIXED && builder_ranks(stream->builder) <= 1)
        builder_problem(stream->builder, "(unfinished)", "unfinished",
                        "prove counts %d files of %d: an earlier run has no summary",
                        stream->files_told, stream->files_seen);
    stream->files_seen = stream->files_told = 0;
}

gboolean prove_line(TapStream *stream, const Line *line)
{
    const char *at = line->text;

    /* Under prove, TAP never follows a file's outcome. */
    if (stream->guessed && stream->file_told &&
        (text_starts(at, "1..") || text_starts(at, "ok 1") || text_starts(at, "not ok 1") ||
         text_starts(at, "TAP version")))
        forget_guess(stream);
    if (!stream->in_prove && stream->count.plans + stream->count.points == 0 &&
        text_starts(at, "Files=") && strstr(at, ", Tests=")) {
        stream->in_prove = TRUE; /* prove -Q has no headings */
        builder_begin(stream->builder, stream->rank);
    }
    if (!stream->in_prove)
        return stream->count.plans + stream->count.points == 0 && take_heading(stream, at);
    if (text_starts(at, "Test Summary Report") || text_starts(at, "All tests successful.") ||
        (text_starts(at, "Files=") && strstr(at, ", Tests="))) {
        prove_end_file(stream);
        if (scan_text(&at, "Files="))
            scan_number(&at, &stream->files_told);
        stream->in_summary = TRUE;
        stream->guessed = FALSE;
        return TRUE;
    }
    if (stream->in_summary && scan_text(&at, "Result: ")) {
        take_result(stream, at);
        return TRUE;
    }
    if (scan_text(&at, "Bailout called.  Further testing stopped:")) {
        builder_problem(stream->builder, "(bail out)", "bail out", "Bail out!%s", at);
        return TRUE;
    }
    return take_heading(stream, at) || stream->in_summary ||
           (stream->file && take_outcome(stream, at));
}

/* Test::More writes diagnostics to standard error, which overtakes prove's own output. */
void prove_keep_stray(TapStream *stream, const Line *line)
{
    const char *at = line->text;

    if (scan_text(&at, "#   Failed test '") && g_str_has_suffix(at, "'")) {
        TestCase *item =
            builder_find(stream->builder, span_of(stream->file), (Span){at, strlen(at) - 1});
        if (item != stream->last)
            tap_end_notes(stream);
        if (item && test_status_is_bad(item->test->status))
            stream->last = item;
    }
    if (tap_last_is_bad(stream))
        return;
    if (stream->strays->len > MAX_STRAY_BYTES)
        g_string_truncate(stream->strays, 0);
    g_string_append_len(stream->strays, line->text, line->len);
    g_string_append_c(stream->strays, '\n');
}

void prove_use_strays(TapStream *stream, Span name)
{
    g_autofree char *first = g_strdup_printf("#   Failed test '%.*s'\n", (int)name.len, name.text);
    char *start = strstr(stream->strays->str, first);

    if (!start)
        return;

    const char *next = strstr(start + 1, "#   Failed ");
    g_autofree char *own = next ? g_strndup(start, next - start) : g_strdup(start);
    g_auto(GStrv) lines = g_strsplit(own, "\n", -1);
    g_string_erase(stream->strays, start - stream->strays->str, strlen(own));
    builder_append(stream->last, span_of(own));
    for (char **line = lines; *line && **line; line++)
        tap_notes_comment(&stream->notes, *line);
}
