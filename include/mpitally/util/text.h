/* Text on its way out: one escaping function for each place, and small helpers for messages.
 * Input is arbitrary bytes; a len of -1 means up to the NUL, and then NULL counts as empty.
 * Every returned string is valid UTF-8, and the caller frees it unless it is said to be borrowed.
 */
#pragma once

#include <glib.h>

/* Without colour and other escape sequences, control characters (tab and newline stay) and
 * whatever XML 1.0 forbids; invalid UTF-8 becomes U+FFFD. Safe for a terminal and for an XML
 * writer. The functions below all start with this. */
char *text_clean(const char *bytes, gssize len);
/* Whether text_clean would change nothing. */
gboolean text_is_clean(const char *bytes, gssize len);
/* Borrowed: where the escape sequence ends whose ESC is just before at. */
const char *text_skip_escape(const char *at, const char *end);
/* One line of at most max_chars characters, ending in an ellipsis where it was cut. */
char *text_line(const char *bytes, gssize len, gsize max_chars);
/* At most max_bytes: the head and the tail, with the cut marked. */
char *text_clip(const char *bytes, gssize len, gsize max_bytes);
/* For HTML text and quoted attributes. */
char *text_html(const char *bytes, gssize len);
/* A Markdown code span on one line, backticks included. in_table also protects the pipe.
 * Here and in a block, a space follows every 32 backticks in a row. */
char *text_markdown_code(const char *bytes, gssize len, gboolean in_table);
/* A fenced Markdown block, ending in a newline, that its contents cannot close. */
char *text_markdown_fence(const char *bytes, gssize len);
/* One shell word, quoted only where it has to be. */
char *text_shell_word(const char *word);

/* Borrowed: the choice nearest to word, ignoring case, or NULL when none is near. */
const char *text_nearest(const char *word, const char *const *choices);
/* Whether the whole text fits a pattern in which only * and ? are special. */
gboolean text_glob(const char *pattern, const char *text);
/* "1,412". */
char *text_count(guint64 count);
/* "250 ms", "60 s", "5 min 3 s", "1 h 30 min". */
char *text_duration(gint64 ms);
/* "SIGSEGV", or "signal 40". */
char *text_signal(int number);
/* Ascending ints as "0,2,4-7". */
char *text_ranks(const GArray *ranks);
