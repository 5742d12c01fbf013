/* What the files of the collector share. */
#pragma once

#include "runner/agent_client/session.h"
#include "runner/build_dir_internal.h"

/* How long an idle agent goes without a sign of its collector. */
#define LEASE_RENEWAL_MS (60 * 1000)

/* steps.c: carries out a suite run, or with NULL the build, through the agent. It picks that up
 * where an earlier collector left it. NULL with error set where the host failed. */
CollectorResult *steps_run(Host *host, const SuiteRequest *suite_run, GError **error);

/* suite_steps.c: as session_step, for a whole suite run that may need several steps. */
Suite *suite_steps_run(Host *host, const Step *whole, LogWriter *log, CollectorResult *result,
                       GError **error);

/* launcher_check.c: tries the launcher, unless an earlier suite run has. Returns whether that could
 * be done; then either pmi is set as Step wants it, or failure to the suite that stands for the
 * suite run. A failure that is the site's is HOST_SITE. */
gboolean launcher_check(Host *host, int ranks, LogWriter *log, CollectorResult *result, char **pmi,
                        Suite **failure, GError **error);

/* kept_builds.c: notes that the host keeps a build, for kept_builds_remove. */
void kept_builds_note(const Host *host);

/* disk_full.c, about the disk of the state. The waits fail only as host_wait does. */

gboolean disk_full_is_cause(const GError *error);
gboolean disk_is_full(const Host *host);
/* Whether the job's own files are on it. */
gboolean disk_holds_job(const Host *host);
gboolean disk_wait_for_room(Host *host, GError **error);
/* Gives up after lost_timeout: that much may never come back, since this build's logs stay. */
void disk_wait_for_min_free(Host *host, GError **error);
