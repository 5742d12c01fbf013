/* The logs of one suite run, at the paths of build_dir_log_path(). A restarted collector writes the
 * same bytes to the same places, so that whoever follows a log sees it only grow. */
#pragma once

#include <glib.h>

typedef struct LogWriter LogWriter;

LogWriter *log_writer_new(const char *dir, int number);
/* Appends to the log of that key (NULL: the suite run's own) and rank (-1: all output). A failure
 * is kept for log_writer_flush. */
void log_writer_add(LogWriter *log, const char *key, int rank, const char *bytes, gsize len);
/* Says that no more will be added to that log. */
void log_writer_close(LogWriter *log, const char *key, int rank);
gboolean log_writer_flush(LogWriter *log, GError **error);
/* How much the suite run's own log has been given. */
gint64 log_writer_size(LogWriter *log);
/* What was added to a log that is not closed, from an offset on: at most max_bytes, head and tail,
 * as clean text that the caller frees. */
char *log_writer_excerpt(LogWriter *log, const char *key, int rank, gint64 from, gsize max_bytes);
/* The summary (summary.h) of the same, for all ranks, which the caller frees. */
char *log_writer_summary(LogWriter *log, const char *key, gint64 from);
/* Accepts NULL. */
void log_writer_free(LogWriter *log);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(LogWriter, log_writer_free)
