/* The local forge, as its users see it. It works whether or not a daemon runs. */
#pragma once

#include <stdio.h>

#include "bot/config/config.h"
#include "bot/store/store.h"

/* All borrowed. */
typedef struct {
    const char *branch;
    const char *text; /* or NULL, to change only what follows */
    const char *base; /* NULL: as it is or, for a new pull request, the usual one */
    /* Labels and milestones that are to exist from now on; or NULL. */
    char *const *new_labels;
    char *const *new_milestones;
} NewComment;

/* Comments as the user who runs this process, and wakes the daemon. A branch's first comment makes
 * it a pull request. Returns the pull request's number, or 0 with error set. */
gint64 local_comment_add(Store *store, const RepoConfig *repo, const NewComment *request,
                         GError **error);

/* A branch's pull request, which the caller frees; or NULL with error set:
 *   "repo", "pr", "branch", "base", "head", "open", "milestone", "labels", "assignees", "reviewers"
 *   "comments": [{"id", "author", "bot", "body", "created_ms", "updated_ms", "reactions"}, ...]
 *   "statuses": [{"context", "state", "description", "url"}, ...], those of the head */
cJSON *local_comments_read(Store *store, const RepoConfig *repo, const char *branch,
                           GError **error);
/* Prints that for a terminal. */
void local_comments_print(const cJSON *conversation, FILE *out);
