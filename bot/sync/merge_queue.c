/* Keeps one run for each entry of a repository's merge queues. An entry is a branch at a commit, so
 * one that the forge rebuilds on another entry is a new one. */
#include "bot/store/queue_entries.h"
#include "bot/store/runs.h"
#include "bot/store/view.h"
#include "bot/sync/poller_internal.h"
#include "bot/util/wake.h"

static char *key_of(const char *branch, const char *head)
{
    return g_strconcat(head, " ", branch, NULL);
}

/* It gets every job with a status on its pull request's head, since any of them may be required. */
static gboolean start_run(const RepoContext *site, const ForgeQueueEntry *entry, gint64 now_ms,
                          GError **error)
{
    g_autoptr(PullView) pull = view_pull(site->store, site->repo_id, entry->number);
    g_autoptr(GPtrArray) jobs =
        commands_usual_jobs(site, entry->number, pull ? pull->head : NULL, entry->base_ref);
    RunRequest request = {.kind = RUN_QUEUE,
                          .subject = SUBJECT_QUEUE_ENTRY,
                          .repo_id = site->repo_id,
                          .pr = entry->number,
                          .head = entry->head,
                          .branch = entry->base_ref,
                          .cause = "merge queue"};

    if (jobs->len == 0)
        return store_check(site->store, error);
    store_begin(site->store);
    queue_entries_add(site->store, commands_queue_jobs(site->store, request, jobs, now_ms),
                      entry->branch);
    if (!store_commit(site->store, error))
        return FALSE;
    wake_send(site->config->state_dir, WAKE_SCHEDULER);
    return TRUE;
}

/* False also where the run's base was not settled before the merge, and so would excuse anything.
 */
static gboolean was_merged(const RepoContext *site, gint64 run_id)
{
    g_autoptr(Run) run = runs_load(site->store, run_id);

    if (!run || !run->base)
        return FALSE;
    g_autofree char *tip = forge_branch_tip(site->forge, site->repo->name, run->branch, NULL);
    g_autoptr(GArray) merged = queue_entries_stack(site->store, site->repo_id, tip, run->base);
    for (guint i = 0; i < merged->len; i++) {
        if (g_array_index(merged, gint64, i) == run_id)
            return TRUE;
    }
    return FALSE;
}

static gboolean end_run(const RepoContext *site, gint64 run_id, GError **error)
{
    /* Cancelling the jobs that the queue did not wait for would turn the base branch red. */
    gboolean goes_on = runs_is_busy(site->store, run_id) && was_merged(site, run_id);

    store_begin(site->store);
    queue_entries_mark_gone(site->store, run_id);
    if (!goes_on)
        requests_cancel_run(site->store, run_id, "its entry left the merge queue");
    runs_touch(site->store, run_id);
    if (!store_commit(site->store, error))
        return FALSE;
    wake_send(site->config->state_dir, WAKE_SCHEDULER);
    return TRUE;
}

gboolean poller_read_queue(const RepoContext *site, gint64 now_ms, GError **error)
{
    g_autoptr(GPtrArray) entries = site->repo->merge_queue
                                       ? forge_queue_entries(site->forge, site->repo->name, error)
                                       : g_ptr_array_new();
    if (!entries) {
        g_prefix_error(error, "cannot read the merge queue: ");
        return FALSE;
    }
    g_autoptr(GPtrArray) known = queue_entries_present(site->store, site->repo_id);
    g_autoptr(GHashTable) untested = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    if (!store_check(site->store, error))
        return FALSE;

    for (guint i = 0; i < entries->len; i++) {
        const ForgeQueueEntry *entry = entries->pdata[i];
        g_hash_table_add(untested, key_of(entry->branch, entry->head));
    }
    for (guint i = 0; i < known->len; i++) {
        const QueueEntry *entry = known->pdata[i];
        g_autofree char *key = key_of(entry->branch, entry->head);
        if (!g_hash_table_remove(untested, key) && !end_run(site, entry->run_id, error))
            return FALSE;
    }
    for (guint i = 0; i < entries->len; i++) {
        const ForgeQueueEntry *entry = entries->pdata[i];
        g_autofree char *key = key_of(entry->branch, entry->head);
        if (g_hash_table_remove(untested, key) && !start_run(site, entry, now_ms, error))
            return FALSE;
    }
    return TRUE;
}
