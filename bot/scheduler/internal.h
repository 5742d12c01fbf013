/* The inside of the scheduler, shared by its parts:
 *
 *   runs.c       pins a run's commits, cancels and ends it
 *   decide.c     what a job needs next, or its result; bisect.c does that for a bisection
 *   placement.c  gives a job a host
 *   attempt.c    takes an attempt from checkout to a clean host; tasks.c chooses its tasks
 *   work.c       loads a job with what surrounds it
 *   order.c      tells a job folder about its run; fetch.c runs the checkouts
 *   bench.c      probes unfit hosts
 *   upkeep.c     runs `mpitally gc`, and says when the disk is full
 */
#pragma once

#include <string.h>

#include "bot/scheduler/children.h"
#include "bot/scheduler/scheduler.h"
#include "bot/store/ledger.h"
#include "bot/triage/selection.h"
#include "mpitally/build_dir.h"
#include "mpitally/checkout.h"

struct Scheduler {
    Config *config;
    Store *store;
    ScheduleMode mode;
    gint64 now_ms;
    gint64 due_ms;        /* monotonic: when the next step is due at the latest */
    gint64 rounds_ms;     /* monotonic: when resting workers are next looked at anyway */
    gint64 last_local;    /* the newest local run that it has seen */
    gboolean changed;     /* this pass committed something */
    gboolean cramped;     /* the log says that the state's disk is nearly full */
    GHashTable *owned;    /* the local runs in its charge: id to the descriptor of its lock */
    GHashTable *foreign;  /* the ids of local runs in another process's charge */
    GHashTable *children; /* a key of scheduler_worker to Worker * */
};

typedef struct {
    Subprocess child;
    gboolean wanted;       /* asked for in this pass; the others are cleared after it */
    int told;              /* how far its user has got; 0 at first */
    gboolean lacked_token; /* a checkout that began while the App could not log in */
    gboolean resting;      /* its user has nothing to do until the child speaks or ends */
} Worker;

static inline gboolean is(const char *text, const char *word)
{
    return text && strcmp(text, word) == 0;
}

/* Borrowed until the end of the first pass that does not ask for it. */
Worker *scheduler_worker(Scheduler *scheduler, const char *format, ...) G_GNUC_PRINTF(2, 3);
gboolean scheduler_in_charge(const Scheduler *scheduler, gint64 run_id);
/* Has a step come no later than this monotonic time. */
void scheduler_due(Scheduler *scheduler, gint64 due_ms);
/* Commits, and has the publisher and another pass look at what changed. */
gboolean scheduler_commit(Scheduler *scheduler, GError **error);

/* A job with what surrounds it. repo and config are NULL where they are no longer configured. */
typedef struct {
    Scheduler *scheduler;
    Store *store;
    RunRow *run;
    JobRow *job;
    const RepoConfig *repo;
    const JobConfig *config;
    Triage triage;
} Work;

/* NULL where the store has failed. */
Work *work_load(Scheduler *scheduler, gint64 job_id);
void work_free(Work *work);
/* Ends the job, and its run with the last job. */
void work_end(const Work *work, const char *state, const char *message);
/* Of all that makes two results comparable. The caller frees it. */
char *work_fingerprint(const Work *work);
/* Asks for a host for an attempt. */
void work_request(const Work *work, const char *side, const char *commit, const GPtrArray *plan);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Work, work_free)

/* Makes the request for a checkout, which is only done when a child is to be started. */
typedef cJSON *(*FetchRequest)(const CheckoutRemote *remote, gconstpointer data);

/* Takes a checkout one step further in worker. Returns its answer, which the caller frees, once
 * there is one or trying has been given up; until then NULL. */
cJSON *fetch_step(Scheduler *scheduler, Worker *worker, const RunRow *run, FetchRequest request,
                  gconstpointer data);
/* Has a child load its libraries now, for a checkout that starts in this pass or the next. */
void fetch_expect_another(Scheduler *scheduler);
/* The conflict in an answer as a sentence, which the caller frees; or NULL. */
char *fetch_conflict(const cJSON *answer, const char *branch);

/* Keeps a collector running on dir. Returns why it cannot be, which the caller frees; else NULL. */
char *collector_keep(Scheduler *scheduler, Worker *worker, const char *dir);
/* Writes the order for an attempt, or with NULL work for a probe, into dir. name is unique in this
 * state folder. */
gboolean order_write(Scheduler *scheduler, const char *dir, const char *name, const HostSpec *host,
                     const Work *work, const AttemptRow *attempt, GError **error);

/* The parts of a step. */
gboolean runs_step(Scheduler *scheduler, GError **error);
gboolean attempts_step(Scheduler *scheduler, GError **error);
gboolean decide_step(Scheduler *scheduler, GError **error);
gboolean placement_step(Scheduler *scheduler, GError **error);
gboolean bench_step(Scheduler *scheduler, GError **error);
gboolean upkeep_step(Scheduler *scheduler, GError **error);

/* Ends a run whose jobs have all ended. */
void runs_finish(Scheduler *scheduler, const RunRow *run);
/* In a transaction: ends the attempt, unless it has ended, and has its job stopped. */
void attempt_cancel(Scheduler *scheduler, const AttemptRow *attempt, const char *message);
/* Stores the result of an attempt's task, and gives it its next task or its outcome. */
void tasks_record(const Work *work, const AttemptRow *attempt, const CollectorResult *result);
/* Hands an attempt's current task to its job folder. */
gboolean tasks_write(Store *store, const AttemptRow *attempt, const char *dir, GError **error);
void bisect_decide(const Work *work, const GPtrArray *attempts);

/* Whether an attempt on this side and commit can be made on some host that has not failed it, and
 * that is not except. attempts are the job's. */
gboolean placement_has_host(const Work *work, const GPtrArray *attempts, const char *side,
                            const char *commit, const char *except);
/* Why there is none, as a sentence that the caller frees. */
char *placement_explain(const Work *work, const GPtrArray *attempts, const char *side,
                        const char *commit);
/* Whether the attempt ended through its host and not through the code, so another may be made. */
gboolean attempt_was_unlucky(const AttemptRow *attempt);
