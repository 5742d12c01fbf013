/* When a job leaves a host, and what becomes of the failures that it saw there. */
#include "bot/planner/host_fault.h"

#include "bot/planner/baseline.h"
#include "bot/planner/placement.h"
#include "bot/planner/selection.h"
#include "bot/triage/verdict.h"

#define MAX_MOVES 2

static const SuiteRun *last_suite_run(const Build *build)
{
    return build->suite_runs->pdata[build->suite_runs->len - 1];
}

const char *host_fault_suspected(const JobSnapshot *snapshot, const Build *build)
{
    const SuiteRun *last = last_suite_run(build);
    int moves = 0;

    if (build->side == SIDE_BASE || last->is_joined || !last->host_fault ||
        !suite_run_has_failures(last))
        return NULL;
    for (guint i = 0; i < snapshot->builds->len; i++)
        moves += ((const Build *)snapshot->builds->pdata[i])->outcome == ENDED_SUSPECT;
    return moves < MAX_MOVES && placement_can_move(snapshot, build) ? last->host_fault : NULL;
}

const SuiteRun *host_fault_left_at(const JobSnapshot *snapshot, const char *host)
{
    for (guint i = 0; i < snapshot->builds->len; i++) {
        const Build *build = snapshot->builds->pdata[i];
        if (build->outcome == ENDED_SUSPECT && g_strcmp0(build->host, host) == 0)
            return last_suite_run(build);
    }
    return NULL;
}

/* base has the host's preflight in it. */
static gboolean shows_fault(const Build *base, const char *fault)
{
    for (guint i = 0; base && i < base->suite_runs->len; i++) {
        const SuiteRun *suite_run = base->suite_runs->pdata[i];
        if (suite_run_has_failures(suite_run) && g_strcmp0(suite_run->host_fault, fault) == 0)
            return TRUE;
    }
    return base && base->outcome == ENDED_HOST_ERROR;
}

/* The base's build that must be waited for, or asked for, before the host is cleared or blamed. */
static gboolean await_base(Decision *decision, const JobSnapshot *snapshot, const Build *left,
                           const Build *base)
{
    if (base)
        return base->outcome == ENDED_NOT;
    if (!baseline_is_wanted(snapshot) ||
        !placement_has_host(snapshot, SIDE_BASE, snapshot->run->base, left->host))
        return FALSE;
    decision_need_build(decision, SIDE_BASE, snapshot->run->base, left->host,
                        plan_whole(snapshot->config->spec, NULL, 0));
    return TRUE;
}

gboolean host_fault_judge_lost(Decision *decision, const JobSnapshot *snapshot, const Build *head,
                               GPtrArray *findings)
{
    const Triage triage = snapshot_triage(snapshot);
    gboolean decided = TRUE;

    for (guint i = 0; i < snapshot->builds->len; i++) {
        const Build *left = snapshot->builds->pdata[i];
        /* An extra build has results of its own only where they are in no first try. */
        if (left->side != SIDE_EXTRA &&
            (left->side != SIDE_HEAD || !build_outcome_is_lost(left->outcome)))
            continue;
        gboolean suspect = left->outcome == ENDED_SUSPECT;
        const Build *base = baseline_own(snapshot, head, left->host);
        if (suspect && (triage.is_baseline || shows_fault(base, last_suite_run(left)->host_fault)))
            continue;
        g_autofree char *how = g_strdup_printf(
            suspect ? "the job left %s, which was not seen to fail without this change"
                    : "the build on %s was then lost",
            left->host);
        gboolean stands = FALSE;
        for (guint s = 0; s < left->results->len; s++) {
            const SuiteTries *lost = left->results->pdata[s];
            stands |= verdict_judge_lost(
                &triage, lost, tries_pick(head->results, lost->suite, lost->ranks), how, findings);
        }
        if (suspect && stands && await_base(decision, snapshot, left, base))
            decided = FALSE;
    }
    return decided;
}
