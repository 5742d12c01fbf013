/* One unit of a journal: a program, or one call of a script. unit.c takes in its records, ending.c
 * says how it ended, stacks.c where it hung, and unit_tests.c makes its tests. */
#pragma once

#include "runner/journal/reader.h"

/* What is known of a unit's processes. */
typedef struct {
    int ranks;
    RankEnd *each; /* one for each rank */
    RankEnd own;   /* the launcher's, or the one process's */
    Stop stop;
    gboolean aborted; /* MPI_Abort left its message */
    int aborter;      /* the rank that called it, or -1 */
} Exits;

typedef struct {
    int exit_code;     /* 0 only where nothing at all went wrong */
    const char *cause; /* of an error; else NULL */
    char *message;     /* NULL with exit code 0 */
    GArray *culprits;  /* of int, or NULL */
    gboolean says_all; /* the output has no better message */
} Ending;

/* Fills a zeroed ending. */
void ending_judge(Ending *ending, const Exits *exits, const JournalOptions *options);
/* What to say of a stop, which the caller frees. */
char *ending_stop_message(Stop stop, const JournalOptions *options);
const char *ending_stop_cause(Stop stop);
void ending_clear(Ending *ending);

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Ending, ending_clear)

/* Groups the ranks in what the agent's stack tools printed by MPI call and call site, or says why
 * there are no stacks. The caller frees the result. */
char *stacks_group(const char *text, const Exits *exits);

typedef struct {
    const JournalOptions *options;
    const char *name;
    char *key;        /* of its own logs; NULL where the task's are its own */
    gint64 log_start; /* in the log of that key */
    gboolean has_output;
    Exits exits;
    GString **lines; /* unfinished ones: the launcher's, then each rank's */
    GString *stacks;
    Parser *parser; /* NULL where the exit status is the test */
    GError *parser_error;
    Parser *report; /* of the file that is coming in */
    char *report_name;
    Suite *reported; /* the reports' tests, and what was wrong with them */
    gboolean has_report;
    GHashTable *test_logs; /* text by path, or NULL */
} Unit;

/* name is its program or selector, or ""; both arguments are borrowed. */
Unit *unit_new(const JournalOptions *options, int number, const char *name);
/* Any record but the first and the last. */
void unit_take(Unit *unit, const Record *record, const char *body);
/* Adds its tests so far to counts. */
void unit_progress(const Unit *unit, guint counts[TEST_STATUS_COUNT]);
/* Adds its tests to suite. body is that of its last record; or NULL, where stop ended it. */
void unit_finish(Unit *unit, const char *body, Stop stop, Suite *suite);
void unit_free(Unit *unit);
/* For unit_finish; stacks may be NULL. */
void unit_add_tests(Unit *unit, const Ending *ending, const char *stacks, float seconds,
                    Suite *suite);

/* Gives evidence the output and, where it has none, its message from a log. Returns the kind of
 * host fault that the output looks like, or NULL. */
const char *evidence_from_log(Evidence *evidence, TaskLog *log, const char *key, gint64 from);
/* Reads up to count numbers of a record's body; those that are absent are 0. Returns the rest. */
const char *record_numbers(const char *body, gint64 *numbers, int count);
