/* Many logs as one text, which is read a piece at a time: it may have gigabytes. */
#pragma once

#include "bot/model/report.h"
#include "bot/store/store.h"

typedef struct WholeLog WholeLog;

/* Empty. Unless raw, the text is cleaned. */
WholeLog *whole_log_new(gboolean raw);
/* Adds every step of each of a job's builds, each under a title. Call it inside a transaction;
 * afterwards the log needs neither the store nor the job. */
void whole_log_add_job(WholeLog *log, Store *store, const ReportJob *job);
void whole_log_add_file(WholeLog *log, const char *path);
/* Appends the next piece to text, and nothing at the end. */
gboolean whole_log_read(WholeLog *log, GString *text, GError **error);
/* Accepts NULL. */
void whole_log_free(WholeLog *log);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(WholeLog, whole_log_free)
