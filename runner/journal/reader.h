/* Reads a step's journal (agent/protocol.h) into logs and tests. The same bytes give the same logs
 * and the same suite however they are cut, and no bytes can do harm: most come from the job. */
#pragma once

#include "mpitally/recording.h"
#include "mpitally/spec.h"
#include "runner/agent/protocol.h"
#include "runner/journal/logs.h"

/* The format in which a command's exit status is the one test. */
#define FORMAT_EXIT "exit"

/* All borrowed. */
typedef struct {
    const SuiteSpec *suite;
    gboolean is_test;      /* not a build or another script of the site's */
    gboolean is_rerun;     /* of chosen tests */
    gboolean may_be_empty; /* it was narrowed by a pattern */
    int ranks;
    gint64 log_limit_bytes; /* for messages */
    const HostSpec *host;   /* for messages about its limits; or NULL */
    const char *folder;     /* the agent's, to be taken out of messages */
    GString *listing;       /* gets a harness's notes as they are; or NULL */
    LogWriter *log;
    Recording *recording; /* or NULL */
    GString *capture;     /* gets all output in place of the log and the parser; or NULL */
} JournalOptions;

typedef struct {
    gboolean entered, ready, done, ended; /* those records were seen */
    gint64 began_ms, duration_ms;
    StopReason stop; /* where the agent itself ended the step */
    int status;
    BuildOrigin origin;
    char *problem;
    char *foreign; /* the first invocation whose MPI is not the launcher's: its name, or NULL */
} JournalState;

typedef struct Journal Journal;

Journal *journal_new(const JournalOptions *options);
/* Fails where a log cannot be written, or the bytes are no journal. */
gboolean journal_feed(Journal *journal, const char *bytes, gsize len, GError **error);
/* Borrowed. */
const JournalState *journal_state(const Journal *journal);
/* Adds its tests so far. */
void journal_peek(const Journal *journal, Peek *peek);
/* As recording_take_stops. */
char *journal_take_stops(Journal *journal);
/* Returns the tests, once. A script of ours that is not ok has a failure with a message. */
Suite *journal_finish(Journal *journal);
/* Accepts NULL. */
void journal_free(Journal *journal);

/* Takes the agent's folder out of a test's name or group, as the tests of a journal have it. */
void journal_scrub_name(char **name, const char *folder);
/* Borrowed: its first failed test or error, or NULL. */
Test *suite_first_failure(const Suite *suite);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Journal, journal_free)
