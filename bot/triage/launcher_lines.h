/* Which lines of a failure's output are the launcher's, and what they are worth. */
#pragma once

#include <glib.h>

typedef enum {
    LINE_OWN,           /* the test's */
    LINE_FACT,          /* of how it ended; how often that is said is chance */
    LINE_UNNAMED_FRAME, /* any change to the program may move it */
    LINE_DIGEST,        /* stands for many lines of one shape */
    LINE_BANNER,        /* a launcher's word on the ending, which it may lose */
    LINE_ERROR_BANNER,  /* the same, but it may be all that says why */
    LINE_BANNER_LOST,   /* what Open MPI then prints */
    LINE_NOISE,         /* its complaints while it cleans up, which come and go */
    LINE_FILLER,        /* says nothing of this failure */
} LineKind;

/* Takes a normalised line. From noise, it removes the numbers. */
LineKind launcher_line_classify(GString *line);
