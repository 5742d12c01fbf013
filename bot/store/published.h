/* What was sent to the forge, and for which pull requests more may be due. dry selects a dry run's
 * own records. Arrays and vectors are the caller's. */
#pragma once

#include "bot/store/store.h"

typedef struct {
    gint64 turn; /* grows along the queue, and stays the same while it is in it */
    gint64 repo_id;
    char *repo; /* the configured name */
    gint64 number;
    gint64 revision;
    char *head; /* or NULL */
    gboolean open;
} DirtyPull;

/* Unsent *, in the order of their turn: those whose revision has changed since sent_settle. */
GPtrArray *sent_unsent(Store *store, gboolean dry);
/* Says that all of that revision is sent. Does nothing if there is a later one. */
void sent_settle(Store *store, gboolean dry, const DirtyPull *pull);

typedef enum { SENT_STATUS, SENT_CHECK, SENT_COMMENT } SentKind;

/* A row of the table sent, which explains the fields. */
typedef struct {
    char *place;
    SentKind kind;
    char *name;
    char *state;
    char *digest;
    gboolean doubt;
    gboolean was_green;
    int writes;
    gint64 sent_ms;
    gint64 forge_id;
    gint64 job_id;
    char *external_id;
    guint annotations;
} Sent;

/* Never NULL: what was never sent has an empty state and digest. */
Sent *sent_get(Store *store, gboolean dry, gint64 repo_id, const char *place, SentKind kind,
               const char *name);
void sent_put(Store *store, gboolean dry, const DirtyPull *pull, const Sent *sent);
/* Accepts NULL. */
void sent_free(Sent *sent);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Sent, sent_free)

/* The pull request's earlier heads on which a status or a check run is pending or in doubt; and the
 * contexts of which that is true on one commit. */
GStrv sent_unsettled_heads(Store *store, gboolean dry, const DirtyPull *pull);
GStrv sent_unsettled_contexts(Store *store, gboolean dry, gint64 repo_id, const char *sha);
/* Whether another pull request was tested at that commit too. */
gboolean sent_commit_is_shared(Store *store, const DirtyPull *pull, const char *sha);

/* Of gint64, ascending: when writes were made in that span. */
GArray *sent_write_times(Store *store, gint64 from_ms, gint64 to_ms);
/* Also forgets those that are further than keep_ms from now. */
void sent_add_write_time(Store *store, gint64 now_ms, gint64 keep_ms);
