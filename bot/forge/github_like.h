/* The operations of backend.h that GitHub and Gitea have in common, and the pieces of the others.
 */
#pragma once

#include "bot/forge/rest.h"

gboolean github_like_self(Forge *forge, ForgeUser *self, GError **error);
ForgeRepo *github_like_repo(Forge *forge, const char *repo, GError **error);
ForgePull *github_like_pull(Forge *forge, const char *repo, gint64 number, GError **error);
ForgePull *github_like_issue(Forge *forge, const char *repo, gint64 number, GError **error);
gboolean github_like_permission(Forge *forge, const char *repo, const char *login,
                                ForgePermission *permission, GError **error);
GStrv github_like_milestones(Forge *forge, const char *repo, GError **error);
gboolean github_like_shows_status(Forge *forge, const char *repo, const CommitStatus *status,
                                  gboolean *shown, GError **error);
gint64 github_like_create_comment(Forge *forge, const char *repo, gint64 number, const char *body,
                                  GError **error);
gboolean github_like_edit_comment(Forge *forge, const char *repo, gint64 id, const char *body,
                                  GError **error);
gboolean github_like_react(Forge *forge, const char *repo, ForgeCommentKind kind, gint64 id,
                           const char *content, GError **error);
gboolean github_like_set_milestone(Forge *forge, const char *repo, gint64 number, const char *title,
                                   GError **error);
gboolean github_like_request_review(Forge *forge, const char *repo, gint64 number,
                                    const char *login, GError **error);
gboolean github_like_post_status(Forge *forge, const char *repo, const CommitStatus *status,
                                 GError **error);

#define GITHUB_LIKE_OPS                                                                            \
    .self = github_like_self, .repo = github_like_repo, .pull = github_like_pull,                  \
    .issue = github_like_issue, .permission = github_like_permission,                              \
    .milestones = github_like_milestones, .shows_status = github_like_shows_status,                \
    .create_comment = github_like_create_comment, .edit_comment = github_like_edit_comment,        \
    .react = github_like_react, .set_milestone = github_like_set_milestone,                        \
    .request_review = github_like_request_review, .post_status = github_like_post_status

/* Adds a page of pull requests, newest first, to a feed. Sets ended at the first that is older than
 * since_ms, or at an empty page. */
gboolean github_like_add_pulls(const cJSON *page, gint64 since_ms, ForgeFeed *feed, gboolean *ended,
                               GError **error);
/* Adds the review if it was submitted and has a body. */
gboolean github_like_add_review(const cJSON *review, gint64 number, GPtrArray *into,
                                GError **error);
/* Asks a URL that answers "no" with a 404. */
gboolean github_like_exists(Forge *forge, const char *repo, const char *url, gboolean *exists,
                            GError **error);
/* {key: [value]}. */
cJSON *github_like_list_of_one(const char *key, const char *value);
/* Checks the issue that came back from a change of assignees; login as for forge_set_assignee. */
gboolean github_like_confirm_assignee(const cJSON *issue, const char *login, gboolean present,
                                      GError **error);
/* FORGE_REFUSED for a change that the forge accepted and did not make. Returns FALSE. */
gboolean github_like_dropped(GError **error, const char *what);
