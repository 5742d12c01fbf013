/* Turns arbitrary bytes into text that is safe for a terminal and for XML, and shortens it. */
#include "mpitally/util/text.h"

#include <string.h>

#define ESC '\033'
#define REPLACEMENT "\357\277\275"
#define ELLIPSIS "\342\200\246"

static gsize length_of(const char *bytes, gssize len)
{
    if (!bytes)
        return 0;
    return len < 0 ? strlen(bytes) : (gsize)len;
}

/* The marks that reorder text are left out too: they make a line read as something else. */
static gboolean is_allowed(gunichar c)
{
    return c >= 0xA0 && c != 0xFFFE && c != 0xFFFF && !(c >= 0x202A && c <= 0x202E) &&
           !(c >= 0x2066 && c <= 0x2069);
}

static gboolean is_valid(gunichar c)
{
    return c != (gunichar)-1 && c != (gunichar)-2;
}

/* Returns the first byte that cannot be copied as it is. */
static const char *skip_clean(const char *at, const char *end)
{
    while (at < end) {
        guchar byte = *at;
        if (G_LIKELY(byte >= ' ' && byte < 0x7F) || byte == '\n' || byte == '\t') {
            at++;
            continue;
        }
        if (byte < 0x80)
            break;
        gunichar c = g_utf8_get_char_validated(at, end - at);
        if (!is_valid(c) || !is_allowed(c))
            break;
        at = g_utf8_next_char(at);
    }
    return at;
}

/* A title or a link. Without its terminator only the opening goes, so that no text is lost. */
static const char *skip_control_string(const char *start, const char *end)
{
    for (const char *at = start; at < end && *at != '\n'; at++) {
        if (*at == '\a')
            return at + 1;
        if (*at == ESC)
            return at + 1 < end && at[1] == '\\' ? at + 2 : start;
    }
    return start;
}

/* The grammar is that of ECMA-48. */
const char *text_skip_escape(const char *at, const char *end)
{
    if (at == end)
        return at;
    if (*at && strchr("]PX^_", *at))
        return skip_control_string(at + 1, end);

    char last_inner = *at == '[' ? '?' : '/';
    if (*at == '[')
        at++;
    while (at < end && *at >= ' ' && *at <= last_inner)
        at++;
    return at != end && *at > last_inner && *at <= '~' ? at + 1 : at;
}

gboolean text_is_clean(const char *bytes, gssize len)
{
    gsize size = length_of(bytes, len);
    return size == 0 || skip_clean(bytes, bytes + size) == bytes + size;
}

char *text_clean(const char *bytes, gssize len)
{
    gsize size = length_of(bytes, len);
    if (size == 0)
        return g_strdup("");

    const char *end = bytes + size;
    const char *stop = skip_clean(bytes, end);
    if (stop == end)
        return g_strndup(bytes, size);

    GString *text = g_string_new_len(bytes, stop - bytes);
    while (stop < end) {
        const char *at = stop + 1;
        if (*stop == ESC)
            at = text_skip_escape(at, end);
        else if ((guchar)*stop >= 0x80 && is_valid(g_utf8_get_char_validated(stop, end - stop)))
            at = g_utf8_next_char(stop);
        else if ((guchar)*stop >= 0x80)
            g_string_append(text, REPLACEMENT);
        stop = skip_clean(at, end);
        g_string_append_len(text, at, stop - at);
    }
    return g_string_free(text, FALSE);
}

/* In place. A line break and the blanks around it become one space. */
static void join_lines(char *text)
{
    char *to = text;

    for (const char *from = text; *from;) {
        gsize blanks = strspn(from, " \t\n");
        if (blanks == 0) {
            *to++ = *from++;
            continue;
        }
        gsize kept = memchr(from, '\n', blanks) ? 1 : blanks;
        from += blanks;
        memset(to, ' ', kept);
        to += kept;
    }
    *to = '\0';
}

char *text_line(const char *bytes, gssize len, gsize max_chars)
{
    g_autofree char *text = text_clean(bytes, len);

    join_lines(g_strstrip(text));
    if ((gsize)g_utf8_strlen(text, -1) <= max_chars)
        return g_steal_pointer(&text);
    if (max_chars == 0)
        return g_strdup("");
    *g_utf8_offset_to_pointer(text, (glong)max_chars - 1) = '\0';
    return g_strconcat(text, ELLIPSIS, NULL);
}

static gboolean is_inside_character(char byte)
{
    return ((guchar)byte & 0xC0) == 0x80;
}

static char *cut_mark(gsize bytes)
{
    g_autofree char *count = text_count(bytes);
    return g_strdup_printf("\n[... %s bytes cut ...]\n", count);
}

char *text_clip(const char *bytes, gssize len, gsize max_bytes)
{
    g_autofree char *text = text_clean(bytes, len);
    gsize size = strlen(text);
    if (size <= max_bytes)
        return g_steal_pointer(&text);

    g_autofree char *longest_mark = cut_mark(size);
    gboolean roomy = max_bytes >= 2 * strlen(longest_mark);
    const char *short_mark = max_bytes >= strlen(ELLIPSIS) ? ELLIPSIS : "";
    gsize room = max_bytes - strlen(roomy ? longest_mark : short_mark);
    gsize head = room / 2;
    gsize tail = size - (room - head);

    while (head > 0 && is_inside_character(text[head]))
        head--;
    while (is_inside_character(text[tail]))
        tail++;
    g_autofree char *mark = roomy ? cut_mark(tail - head) : g_strdup(short_mark);
    text[head] = '\0';
    return g_strconcat(text, mark, text + tail, NULL);
}
