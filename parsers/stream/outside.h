/* The lines that are no harness's own: the script's, make's, compilers' and launchers'. They show
 * what went wrong apart from the tests. */
#pragma once

#include "parsers/builder/internal.h"

typedef struct {
    BoundedBuffer before; /* the harness's first run */
    BoundedBuffer after;  /* since then: the stretches that tell of a bad end */
    GString *recent;      /* not yet searched for one */
    gboolean had_run;

    guint64 failures;      /* of tests, up to the last recipe that failed */
    int make_level;        /* of make's last error, or -1 */
    char *first_target;    /* the innermost of the targets that failed through each other */
    char *compiler_error;  /* the first */
    char *make_error;      /* the first that no test explains */
    MakeProgress progress; /* by the last error */
    gboolean left_folders; /* a recursive make gave up, whatever came later */
    gboolean has_more_goals;
    GPtrArray *make_failures; /* of MakeFailure * */
} Outside;

void outside_init(Outside *outside);
/* failures counts the results so far that make a harness fail. */
void outside_line(Outside *outside, const Line *line, guint64 failures);
/* Fills the fields of log that it knows, which stay its own. */
void outside_finish(Outside *outside, LogText *log);
void outside_clear(Outside *outside);
