/* What was sent to the forge, and for which subjects more may be due. dry selects a dry run's
 * own records. Arrays and vectors are the caller's. */
#pragma once

#include "bot/model/status.h"
#include "bot/model/subject.h"
#include "bot/store/store.h"

/* Says that what the forge should show for a subject may have changed. id is a pull request's
 * number; any other subject has one run, and is known by that. */
void published_touch(Store *store, gint64 repo_id, Subject subject, gint64 id);
/* The same for every open pull request that has a run. */
void published_touch_all(Store *store);

typedef struct {
    gint64 turn;     /* grows along the queue, and stays the same while it is in it */
    gint64 revision; /* grows with each change during that turn */
    gint64 repo_id;
    char *repo; /* the configured name */
    char *kind; /* subject_name() */
    gint64 id;
    gint64 pr;
    char *head;    /* or NULL */
    gboolean open; /* somebody still waits for its statuses */
} DirtySubject;

/* DirtySubject *, in the order of their turn: those that were touched since published_mark_clean.
 */
GPtrArray *published_dirty(Store *store, gboolean dry);
/* Says that all of that revision is sent. Does nothing if there is a later one. */
void published_mark_clean(Store *store, const DirtySubject *subject);

typedef enum { PUBLISHED_STATUS, PUBLISHED_CHECK, PUBLISHED_COMMENT } PublishedKind;

/* A row of the table published, which explains the fields. */
typedef struct {
    char *place;
    PublishedKind kind;
    char *name;
    StatusState state;
    char *digest;
    gboolean unconfirmed;
    gboolean was_green;
    int writes;
    gint64 sent_ms;
    gint64 forge_id;
    gint64 job_id;
    char *external_id;
    guint annotations;
} Published;

/* Never NULL: what was never sent has STATUS_NONE and an empty digest. */
Published *published_get(Store *store, gboolean dry, gint64 repo_id, const char *place,
                         PublishedKind kind, const char *name);
void published_put(Store *store, gboolean dry, const DirtySubject *subject, const Published *sent);
/* Accepts NULL. */
void published_free(Published *sent);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Published, published_free)

/* The subject's earlier heads on which a status or a check run is pending or unconfirmed; and the
 * contexts of which that is true on one commit. */
GStrv published_pending_heads(Store *store, gboolean dry, const DirtySubject *subject);
GStrv published_pending_contexts(Store *store, gboolean dry, gint64 repo_id, const char *sha);
/* Whether another subject is, or was tested, at that commit too. */
gboolean published_commit_is_shared(Store *store, const DirtySubject *subject, const char *sha);

/* Of gint64, ascending: when writes were made in that span. */
GArray *published_write_times(Store *store, gint64 from_ms, gint64 to_ms);
/* Also forgets those that are further than keep_ms from now. */
void published_add_write_time(Store *store, gint64 now_ms, gint64 keep_ms);
