/* What the forge should show for one subject, worked out from the state alone. */
#pragma once

#include "bot/config/config.h"
#include "bot/model/status.h"
#include "bot/model/subject.h"
#include "bot/store/store.h"

typedef struct {
    /* Markdown; NULL where there is nothing to say. It changes only when the state does: it holds
     * no running clock. */
    char *comment;
    gboolean has_failure; /* as CommitStatus has it, for the comment */
    gboolean final;       /* nothing is queued or running */
    /* Of CommitStatus *, for the current head and for each of other_heads. Where subjects
     * share a commit, each of them gives the same, worst statuses for it. */
    GPtrArray *statuses;
    /* Of CommitStatus *, none of them pending or a success. Each replaces what the forge already
     * shows under that commit and context, and is not sent where it shows nothing: a job that was
     * added to the configuration can leave SITE with nothing to say after it has spoken. */
    GPtrArray *replacements;
} DesiredState;

/* id is as for published_touch. other_heads are earlier commits, each once, on which something is
 * still pending on the forge; or NULL. Returns a state that the caller frees, or NULL with error
 * set. Call it outside a transaction.
 */
DesiredState *desired_state_build(Store *store, const Config *config, const RepoConfig *repo,
                                  Subject subject, gint64 id, char *const *other_heads,
                                  GError **error);
void desired_state_free(DesiredState *desired);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(DesiredState, desired_state_free)
