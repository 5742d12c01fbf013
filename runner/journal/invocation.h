/* One invocation of a journal: a program, or one call of a script. invocation.c takes in its
 * records, exit_status.c says how it ended, stacks.c where it hung, and invocation_results.c makes
 * its tests. */
#pragma once

#include "mpitally/summary.h"
#include "runner/journal/reader.h"
#include "runner/journal/script_end.h"
#include "runner/journal/shown_output.h"
#include "runner/journal/test_notes.h"

/* What is known of an invocation's processes. */
typedef struct {
    int ranks;
    RankEnd *each; /* one for each rank */
    RankEnd own;   /* the launcher's, or the one process's */
    StopReason stop;
    gboolean aborted;    /* MPI_Abort left its message */
    int aborter;         /* the rank that called it, or -1 */
    gboolean deadlocked; /* its ranks were asked to stop for that */
} ProcessExits;

typedef struct {
    int exit_code;     /* 0 only where nothing at all went wrong */
    const char *cause; /* of an error; else NULL */
    char *message;     /* NULL with exit code 0 */
    GArray *culprits;  /* of int, or NULL */
    gboolean says_all; /* the output has no better message */
} ExitSummary;

/* Fills a zeroed ending. */
void exit_summarize(ExitSummary *summary, const ProcessExits *exits, const JournalOptions *options);
/* What to say of a stop, which the caller frees. */
char *stop_message(StopReason stop, const JournalOptions *options);
gboolean stop_is_host_limit(StopReason stop);
const char *stop_cause(StopReason stop);
void exit_summary_clear(ExitSummary *summary);

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(ExitSummary, exit_summary_clear)

/* Groups the ranks in what the agent's stack tools printed by MPI call and call site, or says why
 * there are no stacks. The caller frees the result. */
char *stacks_group(const char *text, const ProcessExits *exits);

typedef struct {
    const JournalOptions *options;
    const char *name;
    char *key;        /* of its own logs; NULL where the suite run's are its own */
    gint64 log_start; /* in the log of that key */
    gboolean has_output;
    ProcessExits exits;
    GString **lines; /* unfinished ones: the launcher's, then each rank's */
    GString *stacks;
    Parser *parser; /* NULL where the exit status is the test */
    GError *parser_error;
    FILE *report; /* a copy of the file that is coming in */
    char *report_name;
    Suite *reported; /* the reports' tests, and what was wrong with them */
    gboolean has_report;
    GHashTable *test_logs;   /* of TestLog *, by path; or NULL */
    Summary *test_log_parts; /* of the test log that comes next */
    TestNotes *notes;        /* NULL unless it is a harness's call */
    ScriptEnd script_end;
    ShownOutput *shown; /* NULL where the suite has no fail_on or pass_on */
} Invocation;

/* name is its program or selector, or ""; both arguments are borrowed. */
Invocation *invocation_new(const JournalOptions *options, int number, const char *name);
/* Any record but the first and the last. */
void invocation_take(Invocation *invocation, const Record *record, const char *body);
/* Adds its tests so far. */
void invocation_peek(const Invocation *invocation, Peek *peek);
/* Adds its tests to suite. body is that of its last record; or NULL, where stop ended it. */
void invocation_finish(Invocation *invocation, const char *body, StopReason stop, Suite *suite);
void invocation_free(Invocation *invocation);
/* For invocation_finish; stacks may be NULL. */
void invocation_add_tests(Invocation *invocation, const ExitSummary *summary, const char *stacks,
                          float seconds, Suite *suite);

/* Gives evidence the output and, where it has none, its message from a log. Returns the kind of
 * host fault that the output looks like, or NULL. */
const char *evidence_from_log(Evidence *evidence, LogWriter *log, const char *key, gint64 from);
/* Reads up to count numbers of a record's body; those that are absent are 0. Returns the rest. */
const char *record_numbers(const char *body, gint64 *numbers, int count);
