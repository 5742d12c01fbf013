/* The entries of merge queues, each known by the run that tests it. */
#pragma once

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
/* The run of a pull request's latest entry, if that was for this head; else 0. */
gint64 queue_entries_latest(Store *store, gint64 repo_id, gint64 pr, const char *pull_head);
