/* The writes that would bring one subject up to date, for the publisher's files alone. */
#pragma once

#include "bot/forge/statuses.h"
#include "bot/store/published.h"
#include "bot/sync/desired.h"
#include "mpitally/util/backoff.h"

/* All borrowed. */
typedef struct {
    const Config *config;
    Store *store;
    Forge *forge;
} PublishContext;

/* In the order in which one subject's writes go. */
typedef enum {
    PRIORITY_REVOKE,
    PRIORITY_JOB,
    PRIORITY_SITE,
    PRIORITY_COMMENT,
    PRIORITY_CHECK
} WritePriority;

typedef struct {
    Published *sent;            /* what was there before; it also names the thing */
    const CommitStatus *status; /* borrowed from the diff; NULL for the comment */
    char *body;                 /* the comment, with its marker */
    StatusState state;
    char *digest;
    ForgeUrgency urgency;
    WritePriority priority;
    gint64 hold_ms; /* progress waits this long after the diff was made */
} DiffWrite;

typedef struct {
    DesiredState *desired;
    GPtrArray
        *extra; /* CommitStatus *: those that settle what the desired state no longer covers */
    GPtrArray *writes; /* Write *, by priority */
    gboolean shared;   /* another subject's results bear on it, unseen by its revision */
} Diff;

/* Returns a diff that the caller frees, or NULL with error set. */
Diff *diff_build(const PublishContext *publishing, const RepoConfig *repo,
                 const DirtySubject *subject, GError **error);
/* Accepts NULL. */
void diff_free(Diff *diff);
/* The line that ends a site's comment. The caller frees it. */
char *diff_marker(const Config *config);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Diff, diff_free)

typedef enum {
    SEND_DONE,
    SEND_MORE, /* a step was made, and more are needed */
    SEND_FAILED,
} SendResult;

/* How the tries to send one thing have gone. It outlives diffs, and starts as all zero. */
typedef struct {
    Backoff backoff;
    gboolean has_waited;       /* for a comment unconfirmed to turn up */
    gboolean has_looked_again; /* for a comment that could not be edited */
    gboolean refused;
    char *digest;     /* of the write that failed, or NULL */
    char *last_error; /* the latest failure, or NULL */
} RetryState;

/* Sends a write and records it, with at most one write to the forge. Sets error when it fails. */
SendResult diff_deliver(const PublishContext *publishing, const DirtySubject *subject,
                        DiffWrite *write, RetryState *retry, GError **error);
/* Records a write as made, though the forge will never take it. */
gboolean diff_abandon(const PublishContext *publishing, const DirtySubject *subject,
                      DiffWrite *write, GError **error);
