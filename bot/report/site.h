/* The site at a glance: the daemon's health, the hosts, the queue and the latest runs. */
#pragma once

#include "bot/config/config.h"
#include "bot/report/term.h"
#include "bot/store/store.h"

/* Of Report *, at REPORT_COUNTS and newest first: every unfinished run and the latest limit runs.
 * A repo_id of 0 is every repository. The caller frees it. */
GPtrArray *site_runs(Store *store, gint64 repo_id, int limit);

/* All of these read inside the caller's transaction. The caller frees the JSON. */
/* {"runs": [...], "daemon": {...}, "queue": [...], "hosts": [...]}. */
cJSON *site_to_json(Store *store, const Config *config, const GPtrArray *runs);
cJSON *site_hosts_to_json(Store *store, const Config *config);
/* With a now_ms of 0 nothing is printed that changes with the clock alone. */
void site_print(const Term *term, Store *store, const Config *config, const GPtrArray *runs,
                gint64 now_ms);
void site_print_hosts(const Term *term, Store *store, const Config *config, gint64 now_ms);
