/* What HDF5's two harnesses share: h5test, whose lines end in an outcome (hdf5.c), and the test
 * frame of testhdf5 and testphdf5, which prints nothing for a pass (testframe.c); and `make
 * check`, which runs both (make.c). */
#pragma once

#include "parsers/builder/suite_builder.h"

/* Zeroed at first, but for the builder. */
typedef struct {
    SuiteBuilder *builder;
    char *group;            /* the program, where make names it; or NULL */
    gboolean titled;        /* the frame itself has named a test */
    TestCase *last;         /* the test that any rank started last */
    guint failures;         /* seen so far */
    GPtrArray *aborts;      /* failed checks whose test is known only at the end; may be NULL */
    GHashTable *complaints; /* TestCase * to its first line that speaks of a failure; may be NULL */
} Hdf5Frame;

/* One rank's part; zeroed at first. */
typedef struct {
    TestCase *running;
    gboolean failed;
    gboolean in_table;
    int reporter;      /* 1 + the rank named by the last "Proc 2: *** Parallel ERROR ***" */
    char *check;       /* a failed check of a rank that prints no names, until its next line */
    TestCase *suspect; /* the test that was running then */
} Hdf5FrameRank;

/* Whether the line starts or skips a test of the frame, which may be NULL. */
gboolean hdf5_frame_sniff(const Hdf5Frame *frame, const char *text);
/* Returns whether the line was the frame's own. */
gboolean hdf5_frame_line(Hdf5Frame *frame, Hdf5FrameRank *own, const Line *line);
/* The running test, if any, came to its end. */
void hdf5_frame_leave(Hdf5Frame *frame, Hdf5FrameRank *own, int rank);
/* The program has counted errors, in those words, that no check showed. Fails the tests that spoke
 * of a failure, if outcome is set, and forgets them. */
void hdf5_frame_use_complaints(Hdf5Frame *frame, const char *outcome);
/* After the last line, for each rank and then once. */
void hdf5_frame_finish_rank(Hdf5Frame *frame, Hdf5FrameRank *own, int rank);
void hdf5_frame_finish(Hdf5Frame *frame);

/* Zeroed at first. */
typedef struct {
    int sections;      /* directories whose tests have begun and not ended */
    TestCase *program; /* whose log this is, or NULL */
    gboolean ignored;  /* it failed, and HDF5_Make_Ignore let make go on */
    guint failures_before;
} Hdf5Make;

typedef enum { HDF5_MAKE_NONE, HDF5_MAKE_START, HDF5_MAKE_FINISH } Hdf5MakeEvent;

/* Whether the line begins or ends a directory's tests. */
gboolean hdf5_make_sniff(const char *text);
/* Sets name, a part of the line, where a program starts. */
Hdf5MakeEvent hdf5_make_read(Hdf5Make *make, const Line *line, Span *name);
/* The program before it must have been left. */
void hdf5_make_start(Hdf5Make *make, Hdf5Frame *frame, Span name);
/* Gives a result to the program, if any. One that did not finish and shows no failure stays open.
 */
void hdf5_make_leave(Hdf5Make *make, Hdf5Frame *frame, gboolean finished);
