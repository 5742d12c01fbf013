/* What a kind of forge provides, for the files of bot/forge alone. Each operation keeps the
 * contract of the function with its name in forge.h or statuses.h, which sees to dry runs, crash
 * points and the rules that all kinds share. */
#pragma once

#include "bot/forge/rate_limit.h"
#include "bot/forge/statuses.h"

typedef struct Rest Rest;

typedef struct {
    ForgeCaps caps;
    /* Unless it is remote: whether the repository can be read, without any state. */
    gboolean (*try_folder)(const RepoConfig *repo, GError **);
    gboolean (*self)(Forge *, ForgeUser *self, GError **);
    ForgeRepo *(*repo)(Forge *, const char *repo, GError **);
    char *(*branch_tip)(Forge *, const char *repo, const char *branch, GError **);
    /* Adds ForgeQueueEntry *. NULL where there are no merge queues. */
    gboolean (*queue_entries)(Forge *, const char *repo, GPtrArray *into, GError **);
    gboolean (*comments)(Forge *, const char *repo, ForgeCommentKind kind, gint64 since_ms,
                         const char *tag, ForgeFeed *feed, GError **);
    gboolean (*pulls)(Forge *, const char *repo, gint64 since_ms, const char *tag, ForgeFeed *feed,
                      GError **);
    /* These two add ForgeComment * to an array. reviews may be NULL. */
    gboolean (*reviews)(Forge *, const char *repo, gint64 number, char **tag, GPtrArray *into,
                        GError **);
    /* Leaves submitted_ms as it is where there is no such review. NULL without an inline feed. */
    gboolean (*review_time)(Forge *, const char *repo, gint64 number, gint64 id,
                            gint64 *submitted_ms, GError **);
    gboolean (*conversation)(Forge *, const char *repo, gint64 number, GPtrArray *into, GError **);
    ForgePull *(*pull)(Forge *, const char *repo, gint64 number, GError **);
    ForgePull *(*issue)(Forge *, const char *repo, gint64 number, GError **);
    /* These two are NULL where whoever can comment can write the state, and so could do anything.
     */
    gboolean (*permission)(Forge *, const char *repo, const char *login, ForgePermission *,
                           GError **);
    /* With a NULL team, of the organisation. */
    gboolean (*membership)(Forge *, const char *repo, const char *org, const char *team,
                           const char *login, gboolean *member, GError **);
    GStrv (*labels)(Forge *, const char *repo, GError **);
    GStrv (*milestones)(Forge *, const char *repo, GError **);
    /* NULL where only the latest status is kept, so that sending one again does no harm. */
    gboolean (*shows_status)(Forge *, const char *repo, const CommitStatus *, gboolean *shown,
                             GError **);

    gint64 (*create_comment)(Forge *, const char *repo, gint64 number, const char *body, GError **);
    gboolean (*edit_comment)(Forge *, const char *repo, gint64 id, const char *body, GError **);
    gboolean (*react)(Forge *, const char *repo, ForgeCommentKind kind, gint64 id,
                      const char *content, GError **);
    gboolean (*set_label)(Forge *, const char *repo, gint64 number, const char *name,
                          gboolean present, GError **);
    gboolean (*set_milestone)(Forge *, const char *repo, gint64 number, const char *title,
                              GError **);
    gboolean (*set_assignee)(Forge *, const char *repo, gint64 number, const char *login,
                             gboolean present, GError **);
    gboolean (*request_review)(Forge *, const char *repo, gint64 number, const char *login,
                               GError **);
    gboolean (*post_status)(Forge *, const char *repo, const CommitStatus *, GError **);
} ForgeOps;

extern const ForgeOps forge_github, forge_gitea, forge_local;

struct Forge {
    const ForgeOps *ops;
    Config *config;
    struct Store *store; /* NULL in forge_verify_access */
    gboolean dry_run;
    RateLimit rate_limit;
    ForgeUser self;
    gboolean knows_self; /* cleared when the token is replaced */
    Rest *rest;          /* NULL on the local forge */
};

/* Sets error and returns FALSE. */
gboolean forge_fail(GError **error, ForgeErrorCode code, const char *format, ...)
    G_GNUC_PRINTF(3, 4);
/* Charges the budget with the writes that the store remembers. */
gboolean forge_load_write_times(Forge *forge, GError **error);
/* Says that a write was tried and, with charged, that the forge will have counted it. */
void forge_note_write(Forge *forge, gboolean charged);
/* Returns done. A write that fails at a look or a login before it starts the write gap too, so an
 * outage gets no more tries however much waits to be sent. */
gboolean forge_note_failure(Forge *forge, gboolean done);
/* Valid UTF-8 without the characters of four bytes, which GitHub refuses outside comments. */
char *forge_narrow_text(const char *text);
/* Any text as one such line. */
char *forge_short_text(const char *text, gsize max_chars);
/* forge_put_check, past the dry run. */
gboolean check_run_put(Forge *forge, const char *repo, const CommitStatus *status, CheckRun *run,
                       GError **error);
