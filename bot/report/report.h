/* Loading a run (bot/model/report.h), and showing it on a terminal, as JSON and as JUnit. */
#pragma once

#include "bot/config/config.h"
#include "bot/model/report.h"
#include "bot/store/store.h"

/* One consistent view of a run, which the caller frees; or NULL with error set, an ERROR_INPUT
 * where there is no such run. config may be NULL, where no item or hint is shown. Call it outside a
 * transaction. REPORT_FAILURES is enough for report_print; JSON and JUnit want REPORT_TESTS. */
Report *report_load(Store *store, const Config *config, gint64 run_id, ReportDepth depth,
                    GError **error);

/* For people: the jobs, then each failure with the commands that reproduce it and show its log.
 * Colour and width follow out. config_path is what the user gave with -c, or NULL: the commands
 * that are printed repeat it. The caller checks the stream. */
void report_print(const Report *report, const char *config_path, FILE *out);

/* The document of `status RUN --json` and a newline, written a test at a time. The members of
 * extra, which may be NULL, are added to it. The caller checks the stream. */
void report_write_json(const Report *report, const cJSON *extra, FILE *out);
/* The same without the tests, as a tree that the caller frees. Any depth will do. */
cJSON *report_to_json(const Report *report);

/* Makes dir, writes one file for each job, suite and rank count, and removes the other files that
 * an earlier call left there. Returns the paths, which the caller frees; or NULL with error set. */
GStrv report_write_junit(const Report *report, const char *dir, GError **error);
/* Makes sure that dir can be written, and removes the files that report_write_junit left there. */
gboolean report_prepare_junit(const char *dir, GError **error);
/* The same suites as one testsuites document. */
gboolean report_write_junit_stream(const Report *report, FILE *out, GError **error);

/* Live progress of a run. On a terminal it redraws a few lines in place; elsewhere it prints a
 * line whenever a job changes. */
typedef struct Progress Progress;

Progress *progress_new(FILE *out);
/* Call it about twice a second, outside a transaction. Sets *ended, unless that is NULL, to
 * whether the run is over. */
gboolean progress_update(Progress *progress, Store *store, gint64 run_id, gboolean *ended,
                         GError **error);
/* Takes the display off a terminal, so that something else can be printed; the next update draws
 * it again. */
void progress_clear(Progress *progress);
/* Clears it too. Accepts NULL. */
void progress_free(Progress *progress);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Progress, progress_free)
