/* One interface to GitHub, Gitea and the local forge. A Forge is for one thread, its calls
 * block, and none may be made inside a transaction.
 *
 * repo is always the configured "OWNER/NAME"; a rename is followed underneath. Times are the
 * forge's own, in milliseconds since the epoch, and on GitHub and Gitea whole seconds. Whatever is
 * returned is the caller's, with its elements, unless it is said to be borrowed. NULL, FALSE or 0
 * comes with a FORGE_ERROR. Text from the forge is a stranger's: clean it on its way out. */
#pragma once

#include "bot/config/config.h"
#include "bot/model/pull.h"

#define FORGE_ERROR (forge_error_quark())
#define FORGE_MAX_COMMENT_BYTES 65535

typedef enum {
    FORGE_REFUSED, /* it said no, or dropped the change in silence; asking again will not help */
    FORGE_GONE,    /* no such thing (or no access to it) */
    FORGE_LATER, /* nothing happened: down, limited, a bad token, or a reply that makes no sense */
    FORGE_MAYBE, /* a write may have happened; look before repeating one that is not harmless */
} ForgeErrorCode;

GQuark forge_error_quark(void);
/* Whether error is of that class. An error of another domain counts as FORGE_LATER. */
gboolean forge_error_is(const GError *error, ForgeErrorCode code);

/* What a kind of forge can do. */
typedef struct {
    /* It is a server: it takes a token, its clock has whole seconds, its lists can lag, and it has
     * a past on which a first start must not act. */
    gboolean is_remote;
    gboolean has_write_budget; /* forge.writes_per_hour applies */
    int max_statuses;          /* for one commit and context; 0: no limit */
} ForgeCaps;

/* Static. */
const ForgeCaps *forge_caps(const ForgeConfig *settings);
/* The git ref of a pull request's head. branch is the name of the author's own branch. */
char *forge_pull_ref(const ForgeConfig *settings, gint64 number, const char *branch);

typedef struct Forge Forge;
struct Store;

/* Makes no request, but fails (ERROR_INPUT) without a usable token or key. Takes a reference to
 * the configuration and borrows the store. With dry_run, each write is printed on standard output
 * in place of being sent, and succeeds. */
Forge *forge_new(Config *config, struct Store *store, gboolean dry_run, GError **error);
void forge_free(Forge *forge);
gboolean forge_is_dry(const Forge *forge);

/* ---- Rate limits. These waits are on the monotonic clock. ---- */

/* The less urgent a write, the more of the hour's budget it leaves for the others. */
typedef enum {
    FORGE_FINAL,    /* results, and anything that takes a green away */
    FORGE_REPLY,    /* reactions, replies, labels */
    FORGE_PROGRESS, /* "queued", "running" */
} ForgeUrgency;

/* How long the forge has told us to stay away. Until then every call fails as FORGE_LATER without
 * a request, which should not count as a failure of the thing that was tried. */
gint64 forge_wait_ms(const Forge *forge);
/* That, the write gap and the budget. Write only when it is 0, and then once. */
gint64 forge_write_wait_ms(const Forge *forge, ForgeUrgency urgency);

/* ---- Reading ---- */

typedef struct {
    gint64 id;
    char *clone_url;
    gint64 now_ms; /* the forge's clock */
} ForgeRepo;

/* Ids of different kinds may collide. */
typedef enum {
    FORGE_CONVERSATION,
    FORGE_INLINE,
    FORGE_REVIEW,
    FORGE_DESCRIPTION, /* only for forge_react, whose id is then the number */
} ForgeCommentKind;

typedef struct {
    ForgeCommentKind kind;
    gint64 id;
    gint64 number; /* of its pull request or issue; forge_issue says which */
    ForgeUser user;
    char *body; /* never NULL */
    char *head; /* the commit that it was written on, where the forge says (inline comments,
                   reviews, and all on the local forge); else NULL */
    gint64 created_ms;
    gint64 updated_ms; /* a review's is created_ms */
    gint64 review_id;  /* of an inline comment: the review that it came with; or 0 */
} ForgeComment;

/* What a feed gave. Items may repeat what an earlier call gave. */
typedef struct {
    GPtrArray *items;   /* empty when unchanged */
    gboolean unchanged; /* since the call that gave the tag; this cost nothing */
    char *tag;          /* or NULL. Pass it to the next call once every item is dealt with. A tag of
                           other arguments is harmless, but then the call is not free. */
    gint64 now_ms;      /* the forge's clock when the call began */
} ForgeFeed;

/* A commit that a merge queue waits to hear about: the base branch, the pull requests that are
 * ahead, and this one. */
typedef struct {
    char *branch; /* the queue's own, temporary one */
    char *head;
    gint64 number;
    char *base_ref;
} ForgeQueueEntry;

typedef enum { FORGE_NO_ACCESS, FORGE_READ, FORGE_WRITE, FORGE_ADMIN } ForgePermission;

/* Borrowed: the account that we write as. Asks only once. */
const ForgeUser *forge_self(Forge *forge, GError **error);
/* Conditional, as is forge_branch_tip: free while nothing changes. */
ForgeRepo *forge_repo(Forge *forge, const char *repo, GError **error);
char *forge_branch_tip(Forge *forge, const char *repo, const char *branch, GError **error);
/* ForgeQueueEntry *, of every merge queue of the repository. Conditional too. */
GPtrArray *forge_queue_entries(Forge *forge, const char *repo, GError **error);

/* ForgeComment *, of FORGE_CONVERSATION or FORGE_INLINE: all that were written or edited at or
 * after since_ms, ours too, by updated_ms. A comment can turn up late, so the caller overlaps
 * since_ms by minutes; and moves it only when there was news, or the tag is of no use. The inline
 * feed is empty on Gitea (see forge_reviews) and on the local forge. */
ForgeFeed *forge_comments(Forge *forge, const char *repo, ForgeCommentKind kind, gint64 since_ms,
                          const char *tag, GError **error);
/* ForgePull *, open or closed: all that changed at or after since_ms, newest first. One request
 * when nothing did, and the tag holds whatever since_ms is. With since_ms 0: every open one.
 *
 * The local forge has no past to protect: a first start there takes since_ms 1 for both feeds,
 * and treats all that they give as new. */
ForgeFeed *forge_pulls(Forge *forge, const char *repo, gint64 since_ms, const char *tag,
                       GError **error);
/* ForgeComment *: a pull request's submitted reviews that have a body, oldest first. On Gitea,
 * which has no feed of them, their inline comments too. *tag is NULL or from an earlier call, and
 * may be replaced; there are none where nothing has changed since that call, which then cost
 * nothing. */
GPtrArray *forge_reviews(Forge *forge, const char *repo, gint64 number, char **tag, GError **error);
/* An inline comment that was drafted in a review is dated from its draft, and looks edited from the
 * review's submission. This dates it from the submission, so that only a real edit shows. */
gboolean forge_date_inline_comment(Forge *forge, const char *repo, ForgeComment *comment,
                                   GError **error);
/* FORGE_GONE where the number is an issue's. */
ForgePull *forge_pull(Forge *forge, const char *repo, gint64 number, GError **error);
/* Either; a pull request comes in full. */
ForgePull *forge_issue(Forge *forge, const char *repo, gint64 number, GError **error);

/* These two set permission or member. An unknown user is no error. On the
 * embedded forge everybody is an admin and a member. */
gboolean forge_permission(Forge *forge, const char *repo, const char *login,
                          ForgePermission *permission, GError **error);
/* Of the team or, where that is NULL, of the organisation. */
gboolean forge_is_member(Forge *forge, const char *repo, const char *org, const char *team,
                         const char *login, gboolean *member, GError **error);

/* Every label's name; every milestone's title, the open ones first. */
GStrv forge_labels(Forge *forge, const char *repo, GError **error);
GStrv forge_milestones(Forge *forge, const char *repo, GError **error);
/* Sets id to that of our own oldest comment there whose body ends in marker, or to 0. */
gboolean forge_find_comment(Forge *forge, const char *repo, gint64 number, const char *marker,
                            gint64 *id, GError **error);

/* ---- Writing. Each call is one write, and passes a crash point after it. All but
 * forge_create_comment and the check runs are harmless to repeat. ---- */

/* Returns the new comment's id. Record that it is being tried, and from then on look with
 * forge_find_comment before trying again. */
gint64 forge_create_comment(Forge *forge, const char *repo, gint64 number, const char *body,
                            GError **error);
gboolean forge_edit_comment(Forge *forge, const char *repo, gint64 number, gint64 id,
                            const char *body, GError **error);
/* content is "+1", "eyes", "rocket", "confused" and so on. A review takes none, which succeeds. */
gboolean forge_react(Forge *forge, const char *repo, ForgeCommentKind kind, gint64 id,
                     const char *content, GError **error);
/* name is as forge_labels gave it. One that does not exist is FORGE_REFUSED and is never created.
 * Removing what is not there succeeds. */
gboolean forge_set_label(Forge *forge, const char *repo, gint64 number, const char *name,
                         gboolean present, GError **error);
/* title is as forge_milestones gave it, or NULL to clear. */
gboolean forge_set_milestone(Forge *forge, const char *repo, gint64 number, const char *title,
                             GError **error);
/* Adds or removes one assignee; with a NULL login and present FALSE, removes all. */
gboolean forge_set_assignee(Forge *forge, const char *repo, gint64 number, const char *login,
                            gboolean present, GError **error);
gboolean forge_request_review(Forge *forge, const char *repo, gint64 number, const char *login,
                              GError **error);

/* Statuses and check runs, which only the publisher sends, are in bot/forge/statuses.h. */

/* ---- For other parts of the program ---- */

/* For `mpitally check`: tries the token and its rights on each repository, by reading only. report
 * is called once for each thing tried, with a line for people that, when it is not fine, says how
 * to mend it. Needs no state. Returns whether all were fine. */
typedef void (*ForgeCheckReport)(gboolean fine, const char *line, gpointer data);
gboolean forge_verify_access(Config *config, ForgeCheckReport report, gpointer data);

/* Whether signature, the X-Hub-Signature-256 header (which Gitea sends too) or NULL, is that of the
 * raw body under forge.webhook_secret_file, which is read each time. For any thread. Without a
 * secret nothing is valid. */
gboolean forge_webhook_is_signed(const ForgeConfig *forge, const char *signature, const char *body,
                                 gsize len);

/* All accept NULL. */
void forge_repo_free(ForgeRepo *repo);
void forge_comment_free(ForgeComment *comment);
void forge_pull_free(ForgePull *pull);
void forge_feed_free(ForgeFeed *feed);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Forge, forge_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ForgeRepo, forge_repo_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ForgeComment, forge_comment_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ForgePull, forge_pull_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ForgeFeed, forge_feed_free)
