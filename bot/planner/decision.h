/* What the planner wants done. Head, base, retry and bisection are all the same few actions. */
#pragma once

#include "bot/model/build.h"

typedef enum {
    ACTION_NEED_BUILD,
    ACTION_RUN_SUITE,
    ACTION_JOIN_SHARDS,
    ACTION_RELEASE_BUILD,
    ACTION_FINISH_JOB,
} ActionKind;

/* Owns all but build. */
typedef struct {
    ActionKind kind;
    const Build *build; /* the snapshot's: where a suite runs, or which is released */
    /* A build that is needed. */
    Side side;
    char *commit;
    char *host; /* the one that it must have, or NULL */
    GPtrArray *plan;
    gboolean is_early; /* a base, while its head still runs */
    gboolean is_for_timing;
    /* A suite run. */
    SuiteRun suite_run; /* its strings are the selection's */
    SuiteSelection *selection;
    GArray *shards; /* of gint64: the suite runs that it joins */
    /* An end. */
    BuildOutcome outcome;
    JobState state;
    char *message;
} Action;

typedef struct {
    GPtrArray *actions;  /* of Action *, in order; a job's end is last */
    GPtrArray *findings; /* of Finding *, in place of the job's; NULL leaves those */
    char *phase;         /* for people: "retrying"; or NULL */
    /* With a job's end. */
    gboolean whole;
    char *base_note;
    char *run_message;  /* a line for the run's message, or NULL */
    char *broken_since; /* the answer of a branch's bisection, or NULL */
} Decision;

Decision *decision_new(void);
void decision_free(Decision *decision);

/* Takes plan. Returns the action, borrowed. */
Action *decision_need_build(Decision *decision, Side side, const char *commit, const char *host,
                            GPtrArray *plan);
/* Takes selection. Returns the suite run to fill in, borrowed. */
SuiteRun *decision_run_suite(Decision *decision, const Build *build, SuiteSelection *selection);
/* Likewise, for the first try that these shards make up. Takes shards too. */
SuiteRun *decision_join_shards(Decision *decision, const Build *build, SuiteSelection *selection,
                               GArray *shards);
/* message may be NULL. */
void decision_release(Decision *decision, const Build *build, BuildOutcome outcome,
                      const char *message);
void decision_finish(Decision *decision, JobState state, const char *message);
gboolean decision_has(const Decision *decision, ActionKind kind);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Decision, decision_free)
