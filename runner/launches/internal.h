/* recording.c collects launches, lookup.c asks the host about them, tie.c finds their tests,
 * explain.c gives those their evidence, and unrun.c lists the tests that never ran. */
#pragma once

#include "mpitally/launch.h"
#include "mpitally/recording.h"
#include "runner/launches/frames.h"
#include "runner/launches/test_list.h"

/* A launch that is over, and about which there may be something to say. */
typedef struct {
    LaunchSet *set;
    const Launch *launch;
    GHashTable *copies;  /* the path of a program's copy by its own */
    gboolean ended_well; /* each rank left with the status 0, and not by MPI_Abort */
    gboolean was_stopped;
} KeptLaunch;

struct Recording {
    RecordingOptions options;
    GString *part;      /* the bytes of the file that is coming in */
    LaunchSet *live;    /* launches that may still run */
    GHashTable *files;  /* of their ranks, by name */
    GPtrArray *kept;    /* of KeptLaunch *, the earliest first once all are over */
    gsize held_bytes;   /* of all these */
    guint launch_count; /* of those that are over, kept or not */
    GHashTable
        *starts; /* when each of those began: a GArray of gint64 by program, folder and size */
    Ancestors ancestors;
    GString *output_tail;
    GString *stops;
    GHashTable *stopped_invocations;
    char *deadlock;     /* what can be said of each launch that was stopped; or NULL */
    gboolean is_absent; /* the host has no recorder */
    Symbols *symbols;
    TestLists *test_lists;
};

/* recording.c */

/* Takes every launch as over. */
void recording_end(Recording *recording);
/* Borrowed, or NULL. */
const char *kept_launch_variable(const KeptLaunch *kept, const char *name);
/* Borrowed: the process of its first rank. */
const LaunchProcess *kept_launch_process(const KeptLaunch *kept);
/* Its place, from 0, among the launches of the same program, folder and size; and their count. */
guint kept_launch_ordinal(const KeptLaunch *kept, const Recording *recording, guint *count);
FrameContext kept_launch_frame_context(const KeptLaunch *kept, const Recording *recording);

/* tie.c */

typedef struct TestFinder TestFinder;

TestFinder *test_finder_new(const Recording *recording, Suite *suite);
/* The test that a process with this note belongs to, or NULL. */
Test *test_finder_by_ancestor(TestFinder *finder, const char *ancestor_id, gboolean failed);
/* The test that started the launch, or NULL. */
Test *test_finder_by_launch(TestFinder *finder, const KeptLaunch *kept);
/* For a launch that holds several tests: the one that made a call, or NULL. pytest_test and
 * function are those of the call, and may be NULL. */
Test *test_finder_by_call(TestFinder *finder, const char *pytest_test, const char *function);
/* For a launch that went wrong: the failures that it must have caused, the first of them first. The
 * caller frees the array. */
GPtrArray *test_finder_by_failure(TestFinder *finder, const KeptLaunch *kept);
/* The first that hung or crashed, or NULL. */
Test *test_finder_first_interrupted(const TestFinder *finder);
/* Whether there is a test of that id, name or first word. */
gboolean test_finder_has(const TestFinder *finder, const char *name);
void test_finder_free(TestFinder *finder);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(TestFinder, test_finder_free)

/* fault.c */

/* Borrowed: the rank that failed in the middle, which is why the others wait; or NULL. */
const LaunchRank *fault_that_strands(const Launch *launch);
/* Borrowed: a rank that was killed before its end, and cannot have meant that; or NULL. */
const LaunchRank *fault_cut_off(const Launch *launch);
/* Whether a rank returned from main without MPI_Finalize, and any that was killed for that had made
 * as many calls. */
gboolean fault_is_missing_finalize(const Launch *launch, const FrameContext *context);
/* Whether it only returned a bad status after MPI_Finalize, as a harness does. */
gboolean fault_is_orderly(const LaunchRank *rank);
/* For a test that is the whole launch: completes ranks_failed and exit_code. */
void fault_add_exits(const Launch *launch, const LaunchRank *fault, Evidence *evidence);
/* Fills ranks_failed, frames, file, line and message, where the records know better. */
void fault_explain(const Launch *launch, const LaunchRank *fault, const FrameContext *context,
                   Evidence *evidence);

/* last_calls.c */

void last_calls_want(const Launch *launch, FrameContext *context);
/* As Evidence has them. */
GPtrArray *last_calls_collect(const Launch *launch, FrameContext *context);

/* unrun.c */

/* Adds an error that names the tests which a harness was to run and never started. */
void unrun_add(const Recording *recording, const TestFinder *finder, Suite *suite);
