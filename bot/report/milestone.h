/* Where pull requests stand on their current heads: one of them, or a milestone's. */
#pragma once

#include "bot/config/config.h"
#include "bot/report/term.h"
#include "bot/store/view.h"

typedef struct {
    /* green, red, pending, stale (tested on an earlier head or against another base) or untested */
    const char *state;
    Color color;
    char *summary;
    gint64 run_id; /* its latest, or 0 */
} Readiness;

/* All of these read inside the caller's transaction. pulls is of PullView *. */
Readiness readiness_load(Store *store, const RepoConfig *repo, gint64 repo_id,
                         const PullView *pull);
void readiness_clear(Readiness *readiness);
/* The caller frees it. */
cJSON *milestone_to_json(Store *store, const RepoConfig *repo, gint64 repo_id,
                         const char *milestone, const GPtrArray *pulls);
void milestone_print(const Term *term, const cJSON *release);

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Readiness, readiness_clear)
