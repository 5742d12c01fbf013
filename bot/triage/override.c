/* An override names findings, not jobs, so a failure that nobody has seen yet still blocks. */
#include "bot/triage/override.h"

static guint count_blocking(const GPtrArray *findings)
{
    guint count = 0;

    for (guint i = 0; i < findings->len; i++)
        count += ((const ReportFinding *)findings->pdata[i])->blocking != FALSE;
    return count;
}

guint override_count_blocking(const ReportJob *job)
{
    return count_blocking(job->failures) + count_blocking(job->remarks);
}

gboolean override_may_cover(const ReportJob *job)
{
    if (job_state_is_open(job->state) || override_count_blocking(job) == 0)
        return FALSE;
    /* How a narrowed job ended has no say in the status, apart from its failures. */
    if (!job->whole)
        return TRUE;
    /* A message names a cause besides the findings. */
    return job->state == STATE_PASSED || (job->state == STATE_FAILED && !job->message);
}

static char *key_of(const char *kind, const char *suite, int ranks, gint64 name_id)
{
    return g_strdup_printf("%s %d %" G_GINT64_FORMAT " %s", kind, ranks, name_id, suite);
}

/* Returns the later of latest and the overrides that were used. */
static const Override *unblock(GPtrArray *findings, GHashTable *by_key, const Override *latest)
{
    for (guint i = 0; i < findings->len; i++) {
        ReportFinding *finding = findings->pdata[i];
        g_autofree char *key = key_of(finding_kind_name(finding->kind), finding->suite,
                                      finding->ranks, finding->name_id);
        const Override *override = g_hash_table_lookup(by_key, key);
        if (!override || !finding->blocking)
            continue;
        g_autofree char *note = finding->note;
        finding->note = g_strconcat(note, *note ? "; " : "", "overridden by ", override->who, NULL);
        finding->blocking = FALSE;
        if (!latest || override->id > latest->id)
            latest = override;
    }
    return latest;
}

static int blocking_first(gconstpointer a, gconstpointer b)
{
    return (*(ReportFinding *const *)b)->blocking - (*(ReportFinding *const *)a)->blocking;
}

void override_apply(ReportJob *job, const GPtrArray *overrides)
{
    g_autoptr(GHashTable) by_key = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);

    if (overrides->len == 0)
        return;
    for (guint i = 0; i < overrides->len; i++) {
        Override *each = overrides->pdata[i];
        g_hash_table_insert(by_key, key_of(each->kind, each->suite, each->ranks, each->name_id),
                            each);
    }
    const Override *latest = unblock(job->remarks, by_key, unblock(job->failures, by_key, NULL));
    if (!latest)
        return;
    g_ptr_array_sort(job->failures, blocking_first);
    job->override_id = latest->id;
    job->override_by = g_strdup(latest->who);
    job->override_reason = g_strdup(latest->reason);
    job->blocked = count_blocking(job->failures) > 0;
    if (job->state == STATE_FAILED && override_count_blocking(job) == 0)
        job->state = STATE_PASSED;
}
