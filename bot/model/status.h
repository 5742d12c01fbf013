/* What a commit's status, or a check run, shows. */
#pragma once

#include <glib.h>

/* From best to worst, but for the last. */
typedef enum {
    STATUS_NONE, /* there is nothing to show */
    STATUS_SUCCESS,
    STATUS_PENDING,
    STATUS_ERROR,
    STATUS_FAILURE,
    STATUS_FINAL, /* only of a comment: nothing is queued or running */
} StatusState;

/* Static: the forge's word, which is also stored. STATUS_NONE has an empty one. */
const char *status_state_name(StatusState state);
StatusState status_state_parse(const char *name);

typedef struct {
    char *path; /* relative to the top of the repository */
    int line;
    char *title;
    char *message;
    gboolean blocking;
} Annotation;

typedef struct {
    char *sha;
    char *context; /* "SITE" or "SITE/JOB" */
    StatusState state;
    char *description;      /* one clean line; the forge cuts it to its own rules */
    char *url;              /* or NULL */
    gboolean cancelled;     /* an error that stands for a cancelled job */
    gint64 job_id;          /* whose result it is, or 0: a new id is a new check run */
    gboolean has_failure;   /* it tells of a failure with its message */
    char *summary;          /* Markdown for a check run, or NULL */
    GPtrArray *annotations; /* of Annotation * */
} CommitStatus;

/* Copies its arguments. The caller frees it. */
CommitStatus *commit_status_new(const char *sha, const char *context, StatusState state,
                                const char *description);
void commit_status_free(gpointer status);
