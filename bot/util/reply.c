/* Sentences for replies, in which no outside text can mention, link or command. */
#include "bot/util/reply.h"

#include "mpitally/util/text.h"

#define MAX_SPAN_CHARS 300

char *reply_vformat(const char *format, va_list arguments)
{
    GString *text = g_string_new(NULL);

    for (const char *at = format; *at; at++) {
        if (*at != '%') {
            g_string_append_c(text, *at);
        } else if (*++at == 'd') {
            g_string_append_printf(text, "%d", va_arg(arguments, int));
        } else {
            g_autofree char *line = text_line(va_arg(arguments, const char *), -1, MAX_SPAN_CHARS);
            g_autofree char *span = text_markdown_code(line, -1, FALSE);
            g_string_append(text, span);
        }
    }
    return g_string_free(text, FALSE);
}

char *reply_format(const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    char *text = reply_vformat(format, arguments);
    va_end(arguments);
    return text;
}

void reply_append(GString *text, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    g_autofree char *more = reply_vformat(format, arguments);
    va_end(arguments);
    g_string_append(text, more);
}
