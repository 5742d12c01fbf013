/* What bot/sync alone needs of a forge: commit statuses, check runs, and its
 * upkeep. The rules of forge.h hold here too. */
#pragma once

#include "bot/forge/forge.h"
#include "bot/model/status.h"

/* GitHub's limit for one request. */
#define FORGE_MAX_ANNOTATIONS 50

/* The description is cut to the forge's rules. */
gboolean forge_post_status(Forge *forge, const char *repo, const CommitStatus *status,
                           GError **error);
/* Sets shown to whether the latest status of that commit and context is this very one. */
gboolean forge_shows_status(Forge *forge, const char *repo, const CommitStatus *status,
                            gboolean *shown, GError **error);

typedef struct {
    const char *external_id; /* borrowed: ours, and chosen before the first write */
    gint64 id;               /* the forge's; 0 until it exists */
    guint annotations;       /* how many have arrived; an update appends to them */
    gboolean shown;          /* forge_find_check found it in the status's state and words */
} CheckRun;

/* Whether we are an App that may write check runs there. */
gboolean forge_takes_checks(Forge *forge, const char *repo);
/* Creates or updates the run and brings run up to date. The first annotations, as many as one
 * request takes, go with the first result. */
gboolean forge_put_check(Forge *forge, const char *repo, const CommitStatus *status, CheckRun *run,
                         GError **error);
/* Brings run up to date after a write whose reply was lost. Its id stays 0 if it does not exist. */
gboolean forge_find_check(Forge *forge, const char *repo, const CommitStatus *status, CheckRun *run,
                          GError **error);

/* Whether the latest refusal was about what was sent, and not about our rights. */
gboolean forge_refused_as_invalid(const Forge *forge);
/* The least time between two writes; 0 where writes cost nothing. */
gint64 forge_write_gap_ms(const Forge *forge);
/* How long to wait before a comment that is missing from the list counts as never written. */
gint64 forge_listing_lag_ms(const Forge *forge);
/* Renews at most one of an App's tokens, so that git always has a live one, and logs a failure.
 * Returns the milliseconds until the next is due. */
gint64 forge_renew_tokens(Forge *forge);

/* The hour's allowance of requests, as of the latest reply; all 0 where the forge has none. */
typedef struct {
    gint64 limit;
    gint64 remaining;
    gint64 reset_ms;
} ForgeAllowance;

ForgeAllowance forge_allowance(const Forge *forge);
/* Makes a forge that replaces another keep to that one's waits. */
void forge_inherit_waits(Forge *forge, const Forge *old);
