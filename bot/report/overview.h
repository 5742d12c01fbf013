/* The site at a glance: the daemon's health, the hosts, the queue and the latest runs. */
#pragma once

#include "bot/config/config.h"
#include "bot/report/term.h"
#include "bot/store/store.h"

/* Of Report *, at REPORT_COUNTS and newest first: every unfinished run and the latest limit runs.
 * A repo_id of 0 is every repository. The caller frees it. */
GPtrArray *overview_runs(Store *store, gint64 repo_id, int limit);
/* The same for the limit runs before that one. */
GPtrArray *overview_runs_before(Store *store, gint64 before_id, int limit);

/* Both are borrowed. */
typedef struct {
    const Report *run;
    const ReportJob *job;
} OpenJob;

/* Of OpenJob: the running jobs of runs, and then the waiting ones, each oldest first. Sets
 * *running to how many the former are. The caller frees the array. */
GArray *overview_open_jobs(const GPtrArray *runs, guint *running);

/* All of these read inside the caller's transaction. The caller frees the JSON. */
/* {"runs": [...], "daemon": {...}, "queue": [...], "hosts": [...]}. */
cJSON *overview_to_json(Store *store, const Config *config, const GPtrArray *runs);
cJSON *overview_daemon_to_json(Store *store);
cJSON *overview_hosts_to_json(Store *store, const Config *config);
/* With a now_ms of 0 nothing is printed that changes with the clock alone. */
void overview_print(const Term *term, Store *store, const Config *config, const GPtrArray *runs,
                    gint64 now_ms);
void overview_print_hosts(const Term *term, Store *store, const Config *config, gint64 now_ms);
