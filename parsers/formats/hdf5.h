/* What HDF5's two harnesses share: h5test, whose lines end in a verdict (hdf5.c), and the test
 * frame of testhdf5 and testphdf5, which prints nothing for a pass (hdf5_frame.c). */
#pragma once

#include "parsers/tally.h"

/* Zeroed at first, but for the tally. */
typedef struct {
    Tally *tally;
    gboolean titled;   /* the frame itself has named a test */
    Case *last;        /* the test that any rank started last */
    guint failures;    /* seen so far */
    GPtrArray *aborts; /* failed checks whose test is known only at the end; may be NULL */
} Hdf5Frame;

/* One rank's part; zeroed at first. */
typedef struct {
    Case *running;
    gboolean failed;
    gboolean in_table;
    int reporter;  /* 1 + the rank named by the last "Proc 2: *** Parallel ERROR ***" */
    char *check;   /* a failed check of a rank that prints no names, until its next line */
    Case *suspect; /* the test that was running then */
} Hdf5FrameRank;

/* Whether the line starts or skips a test of the frame, which may be NULL. */
gboolean hdf5_frame_sniff(const Hdf5Frame *frame, const char *text);
/* Returns whether the line was the frame's own. */
gboolean hdf5_frame_line(Hdf5Frame *frame, Hdf5FrameRank *own, const Line *line);
/* The running test, if any, came to its end. */
void hdf5_frame_leave(Hdf5Frame *frame, Hdf5FrameRank *own, int rank);
/* After the last line, for each rank and then once. */
void hdf5_frame_finish_rank(Hdf5Frame *frame, Hdf5FrameRank *own, int rank);
void hdf5_frame_finish(Hdf5Frame *frame);
