/* Finds the logs of a job or of one of its tests, and reads them. */
#pragma once

#include <stdio.h>

#include "bot/model/report.h"
#include "bot/store/store.h"

/* Strings are borrowed, and NULL for any. */
typedef struct {
    const char *test; /* its whole name, its name alone, or a pattern that matches one test */
    const char *suite;
    const char *host;   /* the job's build on that host, instead of the one that counts */
    int ranks;          /* 0: any */
    int rank;           /* -1: all output */
    int try_number;     /* 0: the first, or for a test the one in which it failed */
    gboolean base;      /* the comparison on the base commit */
    gboolean all_tries; /* with a try_number of 0 and no test */
} LogQuery;

typedef struct {
    char *title; /* "py at 4 ranks, try 2" */
    char *suite;
    gboolean growing; /* its task has not ended */
    int ranks;
    int try_number;
    char *path;   /* it need not exist; NULL where test is all that there is to show */
    Test *test;   /* borrowed; only where a test was asked for */
    gboolean own; /* the file holds that test's output alone */
} LogSource;

typedef struct {
    GPtrArray *sources;   /* of LogSource *, in the order in which they ran; perhaps none */
    GPtrArray *artifacts; /* of char *: paths */
    char *host;           /* NULL where the job has not been on one */
    gboolean removed;     /* its folder is gone */
    Suite *tests;         /* private */
} Logs;

/* What fits the query, which the caller frees. NULL with an ERROR_INPUT where it names a suite,
 * test or host that the job does not have, or several tests. Call it outside a transaction. */
Logs *logs_find(Store *store, const ReportJob *job, const LogQuery *query, GError **error);
/* Accepts NULL. */
void logs_free(Logs *logs);

/* Of SuiteRun *, as suite_runs_of gives them. The task that is running, or that a host lost, has a
 * log and no row: it comes last, with an id of 0. */
GPtrArray *logs_suite_runs(Store *store, const Build *build);

/* "py at 4 ranks, try 2" or "py, a shard". The caller frees it. */
char *logs_step_title(const SuiteRun *row);
/* Whether the folder of one of a job's builds is gone. */
gboolean logs_were_removed(Store *store, const ReportJob *job, const Build *build);

/* Copies a file from *offset to its end, cleaned unless raw, and moves *offset. Unless final, the
 * start of a line that may yet grow is left for the next call. An absent file is empty. */
gboolean logs_copy(const char *path, gint64 *offset, gboolean final, gboolean raw, FILE *out,
                   GError **error);
/* The same for one piece of it, which is appended to text. At the end *offset stays. */
gboolean logs_read(const char *path, gint64 *offset, gboolean final, gboolean raw, GString *text,
                   GError **error);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Logs, logs_free)
