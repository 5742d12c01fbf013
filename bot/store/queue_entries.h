/* The entries of merge queues, each known by the run that tests it. */
#pragma once

#include "bot/model/finding.h"
#include "bot/store/store.h"

typedef struct {
    gint64 run_id;
    char *branch;
    char *head;
} QueueEntry;

/* Of QueueEntry *: those that were in a queue at the latest poll. The caller frees the array. */
GPtrArray *queue_entries_present(Store *store, gint64 repo_id);
void queue_entries_add(Store *store, gint64 run_id, const char *branch);
void queue_entries_mark_gone(Store *store, gint64 run_id);
gboolean queue_entries_is_present(Store *store, gint64 run_id);
/* The run of a pull request's latest entry, if that was for this head; else 0. */
gint64 queue_entries_latest(Store *store, gint64 repo_id, gint64 pr, const char *pull_head);
/* Of gint64: the runs of the entry at commit top and of those that it is stacked on, down to the
 * commit bottom, which is left out. The caller frees the array. */
GArray *queue_entries_stack(Store *store, gint64 repo_id, const char *top, const char *bottom);
/* The job of that name in an entry's run, or 0. */
gint64 queue_entries_job(Store *store, gint64 run_id, const char *name);
/* Whether the job ran that failure's test on its head, and it passed each time. */
gboolean queue_entries_job_passed(Store *store, gint64 job_id, const Finding *failure);
/* If the job is an entry's, has its namesakes in other entries planned again. */
void queue_entries_touch_jobs(Store *store, gint64 run_id, const char *name);
