/* The runs that Jenkins has yet to hear of. The database queues each as it ends. */
#pragma once

#include "bot/store/store.h"

typedef struct {
    gint64 run_id;
    gint64 repo_id;
    char *repo;
    gint64 ended_ms;
    gboolean dry;   /* it ended during a dry run */
    gboolean tried; /* a request may have arrived */
} JenkinsTrigger;

/* Of JenkinsTrigger *: the oldest of each repository; with dry_only, among those of dry runs. The
 * caller frees the array. */
GPtrArray *jenkins_triggers_next(Store *store, gboolean dry_only);
void jenkins_triggers_mark_tried(Store *store, gint64 run_id);
void jenkins_triggers_remove(Store *store, gint64 run_id);
/* Whether the runs that end from now on belong to a dry run. */
void jenkins_triggers_set_dry(Store *store, gboolean dry);
