/* The local forge's pull requests, comments, marks and statuses. Call what writes inside a
 * transaction. Arrays and vectors are the caller's, with their elements. */
#pragma once

#include "bot/store/store.h"

typedef struct {
    gint64 number;
    char *branch;
    char *base;
    char *head;
    gboolean open;
    char *author;
    gint64 created_ms;
    gint64 updated_ms;
} LocalPull;

typedef struct {
    gint64 id;
    gint64 number;
    char *author; /* NULL: the bot */
    char *body;
    char *head; /* or NULL */
    gint64 created_ms;
    gint64 updated_ms;
} LocalComment;

typedef struct {
    char *context;
    char *state;
    char *description;
    char *url; /* or NULL */
} LocalStatus;

/* The time of the latest change; and a later one, for a change that is being made. */
gint64 local_forge_last_ms(Store *store);
gint64 local_forge_tick(Store *store, gint64 now_ms);

/* EmbeddedPull *, the latest changed first. number and branch select one unless 0 and NULL. */
GPtrArray *local_forge_pulls(Store *store, gint64 repo_id, gint64 number, const char *branch);
/* Updates the branch's pull request, or makes it with the next number. Returns the number. */
gint64 local_forge_put_pull(Store *store, gint64 repo_id, const LocalPull *pull);

/* EmbeddedComment *, oldest first: a pull request's or, with the number 0, all since then. */
GPtrArray *local_forge_comments(Store *store, gint64 repo_id, gint64 number, gint64 since_ms);
/* Returns its id. */
gint64 local_forge_add_comment(Store *store, gint64 repo_id, const LocalComment *comment);
/* FALSE where there is none. */
gboolean local_forge_edit_comment(Store *store, gint64 id, const char *body, gint64 now_ms);

/* See the table local_forge_marks. Removing a NULL value removes all of that kind. */
GStrv local_forge_marks(Store *store, gint64 repo_id, gint64 number, const char *kind);
void local_forge_set_mark(Store *store, gint64 repo_id, gint64 number, const char *kind,
                          const char *value, gboolean present);

/* EmbeddedStatus *, by context. */
GPtrArray *local_forge_statuses(Store *store, gint64 repo_id, const char *sha);
void local_forge_put_status(Store *store, gint64 repo_id, const char *sha,
                            const LocalStatus *status);
