/* Which host a build gets, and whose turn it is. */
#pragma once

#include "bot/planner/snapshot.h"

/* Whether some host is left for such a build of the job; or that host, unless it is NULL. */
gboolean placement_has_host(const JobSnapshot *snapshot, Side side, const char *commit,
                            const char *host);
/* Why none is, as a sentence that the caller frees. */
char *placement_explain(const JobSnapshot *snapshot, Side side, const char *commit);
/* Whether another, healthy host could take this build's place. */
gboolean placement_can_move(const JobSnapshot *snapshot, const Build *build);

/* A slot that a build holds or waits for. Everything is borrowed. */
typedef struct {
    const Build *build;
    gint64 repo_id;
    gint64 pr;
    gboolean frees_kept_build; /* in a moment */
    /* Of one that waits. */
    const char *kept_on;    /* a host that may have a kept build for it, or NULL */
    const JobConfig *job;   /* NULL where it is no longer configured */
    const HostSpec *chosen; /* the answer, */
    gboolean hopeless;      /* or that no host is left for it */
} SlotRequest;

/* Gives hosts to those of slots, of SlotRequest in the order of their turn, whose builds are
 * queued. states maps a host's name to its HostState, where it has one. ended, of Build *, holds
 * their jobs' other builds. */
void placement_assign(GArray *slots, GHashTable *states, const GPtrArray *ended);
