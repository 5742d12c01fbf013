/* What the poller has seen of repositories and pull requests. Times that end in _at are on the
 * forge's clock, in milliseconds. */
#pragma once

#include "bot/model/pull.h"
#include "bot/store/store.h"

/* The numbers are stored. */
typedef enum { FEED_PULLS, FEED_CONVERSATION, FEED_INLINE, FEED_COUNT } Feed;

typedef struct {
    gint64 start_at; /* the first start; 0 before it */
    gint64 round;    /* how many polls were completed */
    gint64 polled_at;
    gint64 since_at[FEED_COUNT];
    char *tag[FEED_COUNT]; /* or NULL */
} Cursor;

/* Never NULL; the caller frees it. */
Cursor *cursor_load(Store *store, gint64 repo_id);
void cursor_save(Store *store, gint64 repo_id, const Cursor *cursor);
void cursor_free(Cursor *cursor);

/* Where the name now stands for another repository, all that was seen of the old one is forgotten,
 * so that this is a first start. */
void poll_state_set_repo(Store *store, gint64 repo_id, gint64 forge_id, const char *clone_url);

typedef struct {
    gboolean open;
    char *head;
    char *base_ref;
    gint64 seen_at; /* by when this head was there, on this base; 0 until the next poll */
    gint64 seen_round;
    gint64 updated_at;
    gint64 reviewed_at; /* when its reviews were last asked for */
    char *hold;         /* why it gets no automatic runs, or NULL */
} PullSnapshot;

/* The caller frees it; NULL where that pull request was never seen. */
PullSnapshot *pull_snapshot_load(Store *store, gint64 repo_id, gint64 number);
/* open, head and base_ref are taken from the pull request. */
void pull_snapshot_save(Store *store, gint64 repo_id, const ForgePull *pull,
                        const PullSnapshot *snapshot);
/* How many of the heads that a pull request was ever seen with start so. */
int poll_state_count_heads(Store *store, gint64 repo_id, gint64 number, const char *prefix);
/* Dates the heads that this poll, or something since the last, was the first to see. A head was
 * there in the second before now_at, unless its pull request has changed since. */
void poll_state_date(Store *store, gint64 repo_id, gint64 now_at, gint64 round);
/* The numbers (gint64) of the pull requests that changed last, in or after that second: at most
 * limit. The caller frees the array. */
GArray *poll_state_changed_since(Store *store, gint64 repo_id, gint64 since_at, int limit);
/* The forge's tag for a pull request's reviews, which the caller frees; or NULL. */
char *poll_state_review_tag(Store *store, gint64 repo_id, gint64 number);
void poll_state_set_review_tag(Store *store, gint64 repo_id, gint64 number, const char *tag);

/* Whether a job's latest result on that head has a new failure that fits the pattern. */
gboolean poll_state_has_new_failure(Store *store, gint64 repo_id, gint64 number, const char *head,
                                    const char *job, const char *pattern);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Cursor, cursor_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PullSnapshot, g_free)
