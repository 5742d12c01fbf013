/* A harness is one row: how to list its tests, and how to run all or some of them in one call. A
 * row only writes scripts and reads what they wrote; collector/suite_steps.c runs them.
 *
 * Both scripts start in the suite's dir. $MPITALLY_HARNESS is a folder with the call's files, and
 * the file "notes" in it reaches the collector: from a listing as the list, and from a run as the
 * lines that journal/test_notes.h describes. */
#pragma once

#include "mpitally/harness.h"
#include "runner/harness/test_list.h"

/* One call of a harness. A row reads the first part and adds to the rest. */
typedef struct {
    const SuiteSpec *suite;
    int ranks;
    int cores; /* 0: all */
    const TestList *list;
    const GPtrArray *tests; /* of ListedTest *: those to run, in order; NULL for a listing */
    gboolean shows_output;

    GString *script;
    GPtrArray *entries; /* of KEY=VALUE for the step's file */
    gint64 stall_ms;
} HarnessCall;

/* A test that a person wants to run. */
typedef struct {
    const char *id; /* as the list has it: its group, then its name */
    const char *group;
    const char *name;
} WantedTest;

typedef enum {
    RANKS_OWN,       /* its tests name their own rank counts */
    RANKS_EACH_TEST, /* it puts the launcher before each test */
    RANKS_EACH_RANK, /* every rank runs it */
} RanksUse;

typedef struct {
    const char *name;
    const char *format; /* of its output; NULL where the agent itself starts each test */
    RanksUse ranks;
    gboolean can_be_parallel;
    /* The tests share its process, so one that hangs or crashes ends the call. */
    gboolean is_one_process;
    /* What a test printed is lost if it takes the process down, unless the call shows_output. */
    gboolean captures_output;
    /* What it says in the output of a test that took a parallel worker down; or NULL. */
    const char *worker_death;
    /* A test may give several results, each named as the test is, then a space and more. */
    gboolean has_points;
    /* The beginnings of options that would defeat the choice of tests; NULL, or ending in NULL. */
    const char *const *refused_args;

    void (*list)(HarnessCall *call);
    gboolean (*read_list)(const GString *notes, TestList *list, GError **error);
    void (*run)(HarnessCall *call);
    /* What a person types to run that test, or with NULL all: a script that needs no file of ours.
     */
    void (*by_hand)(HarnessCall *call, const WantedTest *test);
} Harness;

extern const Harness harness_automake, harness_ctest, harness_meson, harness_mpich,
    harness_programs, harness_pytest, harness_unittest;

/* Adds the option that has ctest run only that test. */
void ctest_add_name(HarnessCall *call, const char *name);

/* The row of a suite that has harness or programs; NULL for a name that this version lacks. */
const Harness *harness_of(const SuiteSpec *suite);

/* Fills the second part, with a script that enters the suite's dir. */
void harness_call_init(HarnessCall *call);
void harness_call_clear(HarnessCall *call);
void harness_call_add(HarnessCall *call, const char *format, ...) G_GNUC_PRINTF(2, 3);
/* Adds a word to the script. */
void harness_call_add_word(HarnessCall *call, const char *word);
/* Adds one of the suite's args, or all. */
void harness_call_add_arg(HarnessCall *call, const char *arg);
void harness_call_add_args(HarnessCall *call);
/* Adds the launcher and a space, unless ranks is 0. */
void harness_call_add_launcher(HarnessCall *call, int ranks);
/* Adds how many tests may run at once. */
void harness_call_add_cores(HarnessCall *call);
void harness_call_add_entry(HarnessCall *call, const char *key, const char *value);
/* Has the agent write a file into $MPITALLY_HARNESS. */
void harness_call_add_file(HarnessCall *call, const char *name, const char *text);
/* Adds the file "chosen", with a line for each handle of the call's tests. */
void harness_call_add_chosen(HarnessCall *call);
gboolean harness_call_is_whole(const HarnessCall *call);

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(HarnessCall, harness_call_clear)
