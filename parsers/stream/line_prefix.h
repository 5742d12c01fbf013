/* What terminals, CI servers and launchers add to a line: escape sequences, timestamps, rank tags.
 * Each function reads text that ends in a NUL. */
#pragma once

#include <glib.h>

typedef enum {
    TAG_NONE = 0,
    TAG_OPEN_MPI = 1, /* [1,0]<stdout>: */
    TAG_HYDRA = 2,    /* [0] */
    TAG_SRUN = 4,     /* 0: */
    TAG_ANY = 7,
} TagStyle;

/* Removes NULs and escape sequences from len bytes in place, and returns the new length. */
gsize prefix_strip_escapes(char *text, gsize len);
/* The length of a leading timestamp, without the space after it, or 0. Sets *certain where only a
 * CI server writes that form; programs write the others too. */
gsize prefix_timestamp(const char *text, gboolean *certain);

/* The length of the job and step that `gh run view --log` puts before a timestamp, or 0. */
gsize prefix_job_and_step(const char *text);
/* The length of what a package builder, Docker or GitLab puts before each line of a build, or 0. */
gsize prefix_of_builder(const char *text);

/* Each returns what follows the tag that text starts with, or NULL. */

/* Leaves the space that Open MPI 5 adds. */
const char *prefix_open_mpi(const char *text, int *rank);
const char *prefix_hydra(const char *text, int *rank);
const char *prefix_srun(const char *text, int *rank);
