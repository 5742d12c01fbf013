/* Whichever build is idle takes the next shard that is neither done nor running. So a lost shard is
 * run again, and the head needs no other slot: it waits only for shards that run. */
#include "bot/planner/shards.h"

#include "bot/planner/host_fault.h"
#include "bot/planner/placement.h"

static int shard_count(const JobSnapshot *snapshot, const SuiteSelection *selection)
{
    const SuiteSpec *suite = job_spec_suite(snapshot->config->spec, selection->suite);
    return suite && suite_can_shard(suite) && !selection_is_subset(selection) ? suite->shards : 1;
}

static gboolean is_shard(const SuiteRun *suite_run, const SuiteSelection *asked,
                         const SuiteSelection *of, int shard)
{
    return suite_run->purpose == PURPOSE_SHARD && suite_run->state != SUITE_RUN_LOST &&
           suite_run->ranks == of->ranks && g_str_equal(suite_run->suite, of->suite) &&
           asked->shard == shard;
}

/* The suite run that has this shard, or NULL. Sets *is_done unless it may yet be run again. */
static const SuiteRun *find_shard(const Decision *decision, const JobSnapshot *snapshot,
                                  const SuiteSelection *of, int shard, gboolean *is_done)
{
    const Build *head = snapshot_latest(snapshot, SIDE_HEAD);

    *is_done = FALSE;
    for (guint i = 0; i < decision->actions->len; i++) {
        const Action *action = decision->actions->pdata[i];
        if (action->kind == ACTION_RUN_SUITE &&
            is_shard(&action->suite_run, action->selection, of, shard))
            return &action->suite_run;
    }
    for (guint b = 0; b < snapshot->builds->len; b++) {
        const Build *build = snapshot->builds->pdata[b];
        for (guint i = 0; build->id >= head->id && i < build->suite_runs->len; i++) {
            const SuiteRun *suite_run = build->suite_runs->pdata[i];
            gboolean is_last = i + 1 == build->suite_runs->len;
            if (!is_shard(suite_run, suite_run->selection, of, shard) ||
                (is_last && build->outcome == ENDED_SUSPECT))
                continue;
            *is_done =
                suite_run->state == SUITE_RUN_DONE &&
                !(is_last && build->outcome == ENDED_NOT && host_fault_suspected(snapshot, build));
            return suite_run;
        }
    }
    return NULL;
}

/* 0 where there is none. */
static int free_shard(const Decision *decision, const JobSnapshot *snapshot,
                      const SuiteSelection *of, int first)
{
    gboolean is_done = FALSE;

    for (int shard = first; shard <= shard_count(snapshot, of); shard++) {
        if (!find_shard(decision, snapshot, of, shard, &is_done))
            return shard;
    }
    return 0;
}

static void run_shard(Decision *decision, const JobSnapshot *snapshot, const Build *build,
                      const SuiteSelection *of, int shard)
{
    const SuiteRun *before = build->suite_runs->pdata[build->suite_runs->len - 1];
    SuiteSelection *selection = selection_copy(of);
    SuiteRun *suite_run = decision_run_suite(decision, build, selection);

    selection->shard = shard;
    selection->shard_count = shard_count(snapshot, of);
    suite_run->purpose = PURPOSE_SHARD;
    suite_run->number = 1;
    /* Not what the recent failures left when they ran ahead of it. */
    if (before->purpose == PURPOSE_RECENT)
        suite_run->reset_to = before->step;
}

void shards_need_builds(Decision *decision, const JobSnapshot *snapshot, const Build *head)
{
    const Build *extra = snapshot_latest(snapshot, SIDE_EXTRA);
    int wanted = 1, slots = 0;

    if ((extra && extra->id > head->id) ||
        !placement_has_host(snapshot, SIDE_EXTRA, head->commit, NULL))
        return;
    for (guint i = 0; i < head->plan->len; i++) {
        if (free_shard(decision, snapshot, head->plan->pdata[i], 2))
            wanted = MAX(wanted, shard_count(snapshot, head->plan->pdata[i]));
    }
    for (guint i = 0; i < snapshot->config->hosts->len; i++) {
        const HostSpec *host = snapshot->config->hosts->pdata[i];
        if (host_caps(host)->runs_whole_job)
            return;
        slots += host->slots;
    }
    for (int i = 1; i < MIN(wanted, slots); i++)
        decision_need_build(decision, SIDE_EXTRA, head->commit, NULL, plan_new());
}

gboolean shards_plan_head(Decision *decision, const JobSnapshot *snapshot, const Build *head,
                          const SuiteSelection *selection)
{
    int count = shard_count(snapshot, selection),
        shard = free_shard(decision, snapshot, selection, 1);
    g_autoptr(GArray) ids = g_array_new(FALSE, FALSE, sizeof(gint64));
    const SuiteRun *first = NULL;

    if (count == 1)
        return FALSE;
    if (shard) {
        run_shard(decision, snapshot, head, selection, shard);
        return TRUE;
    }
    gboolean agree = TRUE;
    for (shard = 1; shard <= count; shard++) {
        gboolean is_done = FALSE;
        const SuiteRun *suite_run = find_shard(decision, snapshot, selection, shard, &is_done);
        if (!is_done)
            return TRUE;
        first = first ? first : suite_run;
        agree &= suite_run->selection->shard_count == count && suite_run->list_digest &&
                 g_strcmp0(suite_run->list_digest, first->list_digest) == 0;
        g_array_append_val(ids, suite_run->id);
    }
    /* Builds that list different tests have divided them differently, and some may be in no shard.
     */
    if (agree)
        decision_join_shards(decision, head, selection_copy(selection), g_steal_pointer(&ids))
            ->step = first->step;
    return agree;
}

/* The first shard is the head's own, whose files its retries go back to. */
static const SuiteSelection *next_for_extra(const Decision *decision, const JobSnapshot *snapshot,
                                            const Build *extra, int *shard)
{
    const Build *head = snapshot_latest(snapshot, SIDE_HEAD);

    for (guint i = 0; head->outcome == ENDED_NOT && head->id < extra->id && i < head->plan->len;
         i++) {
        if ((*shard = free_shard(decision, snapshot, head->plan->pdata[i], 2)))
            return head->plan->pdata[i];
    }
    return NULL;
}

gboolean shards_are_left(const Decision *decision, const JobSnapshot *snapshot, const Build *extra)
{
    int shard = 0;
    return next_for_extra(decision, snapshot, extra, &shard) != NULL;
}

gboolean shards_plan_extra(Decision *decision, const JobSnapshot *snapshot, const Build *extra)
{
    int shard = 0;
    const SuiteSelection *of = next_for_extra(decision, snapshot, extra, &shard);

    if (of)
        run_shard(decision, snapshot, extra, of, shard);
    return of != NULL;
}
