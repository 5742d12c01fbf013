/* The logs of one task, at the paths of build_dir_log_path(). A restarted collector writes the same
 * bytes to the same places, so that whoever follows a log sees it only grow. */
#pragma once

#include <glib.h>

typedef struct TaskLog TaskLog;

TaskLog *task_log_new(const char *dir, int task);
/* Appends to the log of that key (NULL: the task's own) and rank (-1: all output). A failure is
 * kept for task_log_flush. */
void task_log_add(TaskLog *log, const char *key, int rank, const char *bytes, gsize len);
/* Says that no more will be added to that log. */
void task_log_close(TaskLog *log, const char *key, int rank);
gboolean task_log_flush(TaskLog *log, GError **error);
/* How much the task's own log has been given. */
gint64 task_log_size(TaskLog *log);
/* What was added to a log that is not closed, from an offset on: at most max_bytes, head and tail,
 * as clean text that the caller frees. */
char *task_log_excerpt(TaskLog *log, const char *key, int rank, gint64 from, gsize max_bytes);
/* Accepts NULL. */
void task_log_free(TaskLog *log);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(TaskLog, task_log_free)
