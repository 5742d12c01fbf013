/* Makes the forge show what the state says: one comment for each pull request, and its statuses and
 * check runs. It sends only the difference from what it sent before, so an outage or a limit delays
 * it and no more, and changes that come meanwhile are coalesced. */
#pragma once

#include "bot/forge/forge.h"
#include "bot/store/store.h"
#include "bot/sync/state.h"

typedef struct Publisher Publisher;

/* Borrows all three. */
Publisher *publisher_new(const Config *config, Store *store, Forge *forge);
/* Accepts NULL. */
void publisher_free(Publisher *publisher);

/* Writes that keep failing step aside, so that they cannot use up others' turns or budget. */
typedef enum {
    QUEUE_RESULTS,  /* results, and whatever takes a green away */
    QUEUE_RETRIES,  /* results that have failed more than once */
    QUEUE_PROGRESS, /* "queued" and "running", and what was refused before */
} WriteQueue;

/* Works out what there is to send. */
void publisher_look(Publisher *publisher);
/* Makes at most one write of that queue, from what the last look found. Returns the milliseconds
 * until there may be another: 0 at once. It logs its failures. */
gint64 publisher_step(Publisher *publisher, WriteQueue queue_kind);
/* Sets error when stuck. */
ForgeSyncState publisher_state(Publisher *publisher, GError **error);
