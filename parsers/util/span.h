/* Looking at a line without allocating. A cursor is a pointer into text that ends in a NUL; each
 * scan_ call moves it past what it matched, and leaves it alone when it returns FALSE. */
#pragma once

#include <glib.h>
#include <string.h>

/* Borrowed bytes, which need not end in a NUL. */
typedef struct {
    const char *text;
    gsize len;
} Span;

#define SPAN_NONE ((Span){"", 0})

/* Accepts NULL. */
static inline Span span_of(const char *text)
{
    return text ? (Span){text, strlen(text)} : SPAN_NONE;
}

static inline Span span_of_string(const GString *string)
{
    return (Span){string->str, string->len};
}

static inline Span span_between(const char *start, const char *end)
{
    return (Span){start, (gsize)(end - start)};
}

static inline Span span_trim(Span span)
{
    while (span.len && g_ascii_isspace(span.text[0]))
        span = (Span){span.text + 1, span.len - 1};
    while (span.len && g_ascii_isspace(span.text[span.len - 1]))
        span.len--;
    return span;
}

static inline gboolean span_starts(Span span, const char *prefix)
{
    gsize len = strlen(prefix);
    return span.len >= len && memcmp(span.text, prefix, len) == 0;
}

static inline gboolean span_ends(Span span, const char *suffix)
{
    gsize len = strlen(suffix);
    return span.len >= len && memcmp(span.text + span.len - len, suffix, len) == 0;
}

static inline gboolean span_is(Span span, const char *text)
{
    return span.len == strlen(text) && span_starts(span, text);
}

/* Where needle first occurs, or NULL. */
static inline const char *span_find(Span span, const char *needle)
{
    return memmem(span.text, span.len, needle, strlen(needle));
}

static inline gboolean scan_text(const char **cursor, const char *text)
{
    const char *at = *cursor;

    for (; *text; text++, at++) {
        if (*at != *text)
            return FALSE;
    }
    *cursor = at;
    return TRUE;
}

/* Decimal digits; a number past G_MAXINT counts as G_MAXINT. */
static inline gboolean scan_number(const char **cursor, int *number)
{
    const char *at = *cursor;
    gint64 value = 0;

    for (; *at >= '0' && *at <= '9'; at++)
        value = MIN(value * 10 + (*at - '0'), G_MAXINT);
    if (at == *cursor)
        return FALSE;
    *cursor = at;
    *number = (int)value;
    return TRUE;
}

/* Spaces and tabs; FALSE if there were none. */
static inline gboolean scan_blanks(const char **cursor)
{
    const char *start = *cursor;

    while (**cursor == ' ' || **cursor == '\t')
        ++*cursor;
    return *cursor != start;
}

/* Whether text, which ends in a NUL, starts so. */
static inline gboolean text_starts(const char *text, const char *prefix)
{
    return scan_text(&text, prefix);
}
