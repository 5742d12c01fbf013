/* Sentences for replies, in which no outside text can mention, link or command. */
#pragma once

#include <glib.h>

/* Markdown that the caller frees. format takes only %s, each of which becomes a code span of
 * bounded length, and %d. */
char *reply_format(const char *format, ...) G_GNUC_PRINTF(1, 2);
char *reply_vformat(const char *format, va_list arguments) G_GNUC_PRINTF(1, 0);
/* Appends to text. */
void reply_append(GString *text, const char *format, ...) G_GNUC_PRINTF(2, 3);
