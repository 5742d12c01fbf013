/* The lines of TAP 12 to 14 and of prove, and the diagnostics that their usual producers write. */
#include "parsers/formats/tap/line.h"

#define MAX_MESSAGE_LINES 6

/* A directive is a word that starts with SKIP or TODO, in any case. */
static gboolean read_directive(const char *hash, const char *end, TapPoint *point)
{
    const char *at = hash + 1;

    scan_blanks(&at);
    if (scan_text(&at, "time=")) {
        char *unit;
        double time = g_ascii_strtod(at, &unit);
        if (time >= 0 && time < 1e9)
            point->seconds = text_starts(unit, "ms") ? time / 1000 : time;
        return TRUE;
    }
    gboolean failed = point->status == TEST_FAILED;
    if (g_ascii_strncasecmp(at, "todo", 4) == 0 && !g_ascii_isalnum(at[4]))
        point->status = failed ? TEST_XFAIL : TEST_XPASS;
    else if (g_ascii_strncasecmp(at, "skip", 4) == 0)
        point->status = failed ? TEST_FAILED : TEST_SKIPPED; /* as prove has it */
    else
        return FALSE;
    at += strcspn(at, " \t");

    const char *time = strstr(at, "# time=");
    point->reason = span_trim(span_between(at, time ? time : end));
    return TRUE;
}

static gboolean is_escaped(const char *start, const char *at)
{
    const char *first = at;

    while (first > start && first[-1] == '\\')
        first--;
    return (at - first) % 2 == 1;
}

gboolean tap_read_point(Span text, TapPoint *point)
{
    const char *end = text.text + text.len;
    const char *at = text.text;
    gboolean failed = scan_text(&at, "not ");

    if (at[0] != 'o' || at[1] != 'k' || (at[2] != '\0' && at[2] != ' ' && at[2] != '\t'))
        return FALSE;
    at += 2;
    *point = (TapPoint){failed ? TEST_FAILED : TEST_PASSED, 0, SPAN_NONE, SPAN_NONE, -1};
    scan_blanks(&at);

    const char *digits = at;
    if (scan_number(&at, &point->number) && (g_ascii_isalpha(*at) || *at == '.' || *at == '_')) {
        point->number = 0;
        at = digits;
    }
    scan_blanks(&at);
    if (at[0] == '-' && (at[1] == ' ' || at[1] == '\0'))
        at++;

    const char *hash = at;
    while ((hash = memchr(hash, '#', end - hash)) &&
           (is_escaped(at, hash) || !read_directive(hash, end, point)))
        hash++;
    point->name = span_trim(span_between(at, hash ? hash : end));
    /* Test2 opens a subtest so, when it prints the parts after the whole. */
    if (span_ends(point->name, " {"))
        point->name.len -= 2;
    return TRUE;
}

gboolean tap_read_plan(const char *text, int *count, const char **skip)
{
    if (!scan_text(&text, "1..") || !scan_number(&text, count))
        return FALSE;
    scan_blanks(&text);
    *skip = NULL;
    if (!scan_text(&text, "#"))
        return *text == '\0' || text_starts(text, "todo ");
    scan_blanks(&text);
    if (*count == 0 && g_ascii_strncasecmp(text, "skip", 4) == 0)
        *skip = text + strcspn(text, " \t");
    return TRUE;
}

const char *tap_read_file(const char *text, Span *file)
{
    const char *at = text + strcspn(text, " ");

    *file = span_between(text, at);
    if (file->len == 0 || !scan_text(&at, " .."))
        return NULL;

    gsize dots = 2 + strspn(at, ".");
    at += dots - 2;
    if (!scan_text(&at, " ") && *at != '\0')
        return NULL;
    /* Three dots are what any script prints. */
    if (span_ends(*file, ".t") || span_ends(*file, ".tap") || span_ends(*file, ".bats"))
        return at;
    return dots != 3 || memchr(file->text, '/', file->len) ? at : NULL;
}

Span tap_unescape(Span name, GString *buffer)
{
    if (!memchr(name.text, '\\', name.len))
        return name;
    g_string_truncate(buffer, 0);
    for (gsize i = 0; i < name.len; i++) {
        if (name.text[i] == '\\' && i + 1 < name.len && strchr("#\\", name.text[i + 1]))
            i++;
        g_string_append_c(buffer, name.text[i]);
    }
    return (Span){buffer->str, buffer->len};
}

static void add_message(TapNotes *notes, Span text)
{
    text = span_trim(text);
    if (text.len == 0 || notes->message_lines++ >= MAX_MESSAGE_LINES)
        return;
    if (!notes->message)
        notes->message = g_string_new(NULL);
    if (notes->message->len > 0)
        g_string_append_c(notes->message, '\n');
    g_string_append_len(notes->message, text.text, text.len);
}

/* Reads "FILE" + between + "LINE". */
static gboolean set_place(TapNotes *notes, const char *text, const char *between)
{
    const char *close = strstr(text, between);
    const char *at = close;
    int line;

    if (!close || !scan_text(&at, between) || !scan_number(&at, &line))
        return FALSE;
    if (!notes->file) {
        notes->file = g_strndup(text, close - text);
        notes->line = line;
    }
    return TRUE;
}

void tap_notes_comment(TapNotes *notes, const char *comment)
{
    const char *at = comment + 1;

    scan_blanks(&at);
    const char *rest = at;
    if (text_starts(at, "Looks like ") || notes->from_yaml ||
        (scan_text(&rest, "at ") && set_place(notes, rest, " line ")) ||
        (scan_text(&rest, "(in test file ") && set_place(notes, rest, ", line ")) ||
        (scan_text(&rest, "Failed test at ") && set_place(notes, rest, " line ")))
        return;
    add_message(notes, span_of(at));
}

static Span unquote(Span value)
{
    value = span_trim(value);
    if (value.len >= 2 && strchr("'\"", value.text[0]) &&
        value.text[value.len - 1] == value.text[0])
        return (Span){value.text + 1, value.len - 2};
    return value;
}

void tap_notes_yaml(TapNotes *notes, const char *line, TestCase *item)
{
    gsize indent = strspn(line, " ");
    const char *at = line + indent;

    if (notes->text_indent > 0 && (indent >= notes->text_indent || *at == '\0')) {
        add_message(notes, span_of(at));
        return;
    }
    notes->text_indent = 0;
    if (scan_text(&at, "duration_ms: ")) {
        double ms = g_ascii_strtod(at, NULL);
        item->test->seconds = ms >= 0 && ms < 1e12 ? ms / 1000 : -1;
    } else if (!test_status_is_bad(item->test->status)) {
        return;
    } else if (!notes->from_yaml && (scan_text(&at, "message: ") || scan_text(&at, "error: "))) {
        notes->from_yaml = TRUE;
        notes->message_lines = 0;
        if (notes->message)
            g_string_truncate(notes->message, 0);
        if (*at == '|' || *at == '>')
            notes->text_indent = indent + 1;
        else
            add_message(notes, unquote(span_of(at)));
    } else if (scan_text(&at, "location: ") || scan_text(&at, "at: ")) {
        set_place(notes, at + (*at == '\'' || *at == '"'), ":");
    } else if (!notes->file && (scan_text(&at, "file: ") || scan_text(&at, "fileName: "))) {
        Span file = unquote(span_of(at));
        notes->file = g_strndup(file.text, file.len);
    } else if (notes->line == 0 && (scan_text(&at, "line: ") || scan_text(&at, "lineNumber: "))) {
        scan_number(&at, &notes->line);
    }
}

void tap_notes_end(TapNotes *notes, TestCase *item)
{
    if (item && notes->message)
        builder_message(item, span_of(notes->message->str));
    if (item && notes->file)
        builder_place(item, span_of(notes->file), notes->line);
    if (notes->message)
        g_string_free(notes->message, TRUE);
    g_free(notes->file);
    *notes = (TapNotes){0};
}
