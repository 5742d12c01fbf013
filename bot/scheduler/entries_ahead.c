/* By the time that an entry is merged, so are those ahead of it. A test that one of them mends is
 * therefore no longer broken on the base branch, and this entry must not break it again. */
#include "bot/scheduler/entries_ahead.h"

#include "bot/store/jobs.h"
#include "bot/store/queue_entries.h"

static gboolean is_excused_by_base(const Finding *finding)
{
    return finding->kind == FINDING_FAILURE && finding->verdict == VERDICT_BASE &&
           !finding->blocking;
}

static gboolean any_is_excused_by_base(const GPtrArray *findings)
{
    for (guint i = 0; findings && i < findings->len; i++) {
        if (is_excused_by_base(findings->pdata[i]))
            return TRUE;
    }
    return FALSE;
}

static void block_what_passed(Store *store, gint64 job_id, GPtrArray *findings)
{
    for (guint i = 0; i < findings->len; i++) {
        Finding *finding = findings->pdata[i];
        if (!is_excused_by_base(finding) || !queue_entries_job_passed(store, job_id, finding))
            continue;
        finding->verdict = VERDICT_NEW;
        finding->blocking = TRUE;
        g_free(finding->note);
        finding->note = g_strdup("passes on an entry ahead in the queue");
    }
}

void entries_ahead_review(Store *store, const JobSnapshot *snapshot, Decision *decision)
{
    const Run *run = snapshot->run;
    gboolean must_wait = FALSE;

    if (!subject_policy(run->subject)->holds_other_pulls ||
        !decision_has(decision, ACTION_FINISH_JOB) || !any_is_excused_by_base(decision->findings))
        return;
    Action *end = decision->actions->pdata[decision->actions->len - 1];
    g_autoptr(GArray) stack = queue_entries_stack(store, run->repo_id, run->head, run->base);

    /* The first is this entry's own. */
    for (guint i = 1; i < stack->len; i++) {
        gint64 id = queue_entries_job(store, g_array_index(stack, gint64, i), snapshot->job->name);
        g_autoptr(Job) ahead = jobs_load(store, id);
        if (ahead && job_state_is_open(ahead->state))
            must_wait = TRUE;
        else if (ahead)
            block_what_passed(store, id, decision->findings);
    }
    if (end->state != STATE_PASSED)
        return;
    if (findings_block(decision->findings)) {
        end->state = STATE_FAILED;
    } else if (must_wait) {
        g_ptr_array_remove(decision->actions, end);
        g_free(decision->phase);
        decision->phase = g_strdup("waiting for the entries ahead");
    }
}
