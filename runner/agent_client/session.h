/* The collector's client for a host's agent: session.c gets there and follows steps, step_file.c
 * writes them, and cleanup.c comes back to hosts that were out of reach. */
#pragma once

#include "runner/hosts/host.h"
#include "runner/journal/reader.h"

typedef struct AgentSession AgentSession;

/* One step: a suite, or a script of ours that is run as one. All is borrowed. */
typedef struct {
    const char *name;  /* unique in its suite run */
    const char *phase; /* for progress */
    const SuiteSpec *suite;
    const SuiteRequest *suite_run; /* NULL for a script of ours */
    int ranks;
    const GPtrArray *entries; /* further KEY=VALUE for its file; or NULL */
    GString *listing;         /* gets a harness's notes as they are; or NULL */
    /* For progress: the tests of the steps before, or NULL; and how many are to run, or 0. */
    const Suite *earlier;
    guint planned;
    gboolean outside; /* the site's own: no sandbox, no setup, not in the tree */
    const char *pmi;  /* the kind that srun must use, or NULL */
    const char *kept; /* what to do first with kept builds (protocol.h), or NULL */
    gboolean will_keep;
    Recording *recording; /* gets the recorder's records; NULL runs without it */
    GString *capture;     /* gets the output in place of the log; or NULL */
} Step;

/* Makes sure that the agent's folder is there, with the tree, and the agent started. */
gboolean session_reach(Host *host, GError **error);
/* Runs a step, or picks it up, and returns its tests; result gets its time added. NULL with error
 * set where the host, and not the code, failed; host->seen then has the tests so far. */
Suite *session_step(Host *host, const Step *step, LogWriter *log, CollectorResult *result,
                    GError **error);
/* The same without the recorder's explanations, for recorded_step.c. */
Suite *session_plain_step(Host *host, const Step *step, LogWriter *log, CollectorResult *result,
                          GError **error);
/* Tells an idle agent, if there is one, that it is still wanted. */
void session_renew_lease(Host *host, GError **error);
/* Stops whatever runs and leaves nothing on the host, also where it was never reached. */
gboolean session_end(Host *host, gboolean keep_artifacts, GError **error);
/* The same; where the host is out of reach, a later job there tries again. */
gboolean cleanup_host(Host *host, gboolean keep_artifacts, GError **error);
/* Drops the connection, and frees all that the operations have put in the host. */
void session_forget(Host *host);

/* Saves the provisional failures, for a later collector that cannot get the journal again. */
void seen_tests_save(const Host *host, const Suite *failures);
/* host->seen, or the saved failures where that has none; or NULL. The caller frees it. */
Suite *seen_tests_take(Host *host);
/* Sets host->seen from what a step that was cut short has given. */
void seen_tests_note(Host *host, const Step *step, const JournalState *state, const Suite *suite);
/* Where the host keeps its builds; the caller frees it. */
char *kept_builds_dir(const Host *host);
/* The body of REQUEST_OPEN, which the caller frees. It reads the whole checkout. */
GString *kept_settings_new(const Host *host);
typedef struct {
    gint64 started_ms, news_after_ms;
    guint failures_hash;
    gboolean is_untold;
} StepProgress;

void step_progress_start(StepProgress *progress);
void step_progress_write(StepProgress *progress, Host *host, const Step *step,
                         const Journal *journal);
/* To be called every few seconds. */
void step_progress_tick(StepProgress *progress, const Host *host);

/* The step's file (protocol.h), which the caller frees. */
GString *step_file_new(const Host *host, const Step *step);
/* In bytes. */
gint64 step_log_limit(const Host *host, const Step *step);
/* The job's cache on its host, which the caller frees; NULL where it has none. */
char *step_cache_dir(const Host *host);
/* A suite whose one test is a script's exit status. */
SuiteSpec *step_script_new(const char *name, const char *script, gint64 timeout_ms);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(SuiteSpec, suite_spec_free)
