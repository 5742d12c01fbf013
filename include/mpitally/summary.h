/* Output in the form in which it is compared: lines without what differs between any two runs of
 * the same code, and a bounded summary of all the lines of an output of any length. */
#pragma once

#include <glib.h>

#define SUMMARY_MAX_BYTES ((gsize)512 * 1024)

/* Sets out to one clean line without its tags, and with "#" for each pid, rank number, seed, time
 * and marked host name, for the folders of a path, and for the addresses of a frame. Returns how
 * many bytes of the line were tags. */
gsize line_normalize(GString *out, const char *line);
/* Puts "#" for these hosts' names, for names that differ from them only in their numbers, and for
 * these commits' ids. Both lists end in NULL, and may be NULL. */
void line_hide_names(GString *line, const char *const *hosts, const char *const *commits);
/* Whether a normalised line is a frame that only an offset in its program tells from others. */
gboolean line_is_unnamed_frame(const char *line);
/* The length of the word that starts at this place in line, or 0. A number is one word. */
gsize line_word_length(const char *line, const char *at);
/* Whether a word has a digit, or could be hexadecimal. */
gboolean word_is_number(const char *word, gsize len);
/* Sets out to the line with "*" for each word that has a digit. */
void line_shape(GString *out, const char *line);

/* Whether text has the mark of a cut: ours, or that of a harness. */
gboolean output_is_cut(const char *text);

/* Counts each distinct normalised line. Past SUMMARY_MAX_BYTES, many lines of one shape become one
 * digest; where even that is too much, or the input was cut, it says that it is incomplete. The
 * result depends neither on the order of the lines nor on how they came in pieces. */
typedef struct Summary Summary;

Summary *summary_new(void);
/* Takes arbitrary bytes. */
void summary_feed(Summary *summary, const char *bytes, gsize len);
/* Adds all the lines of other, whose last line ends here. */
void summary_merge(Summary *summary, Summary *other);
/* Ends the last line, and returns clean text for Evidence, which the caller frees. */
char *summary_text(Summary *summary);
/* Accepts NULL. */
void summary_free(Summary *summary);

/* With is_digest, line stands for many: it is their shape, a space and their digest. */
typedef void (*SummaryVisit)(gpointer data, const char *line, guint count, gboolean is_digest);
/* Reads what summary_text wrote. FALSE where that is incomplete or damaged. */
gboolean summary_read(const char *text, SummaryVisit visit, gpointer data);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Summary, summary_free)
