/* Reads the forge's news, and turns it into pull requests, runs and entries of the outbox. */
#pragma once

#include "bot/forge/forge.h"
#include "bot/store/store.h"
#include "bot/sync/state.h"

typedef struct Poller Poller;

/* Borrows all three. A reload makes a new poller. Every repository is due at once. */
Poller *poller_new(const Config *config, Store *store, Forge *forge);
/* Accepts NULL. */
void poller_free(Poller *poller);
/* Makes every repository due. */
void poller_poll_soon(Poller *poller);

/* Polls at most one repository that is due, and returns the milliseconds until the next is: 0 at
 * once. now_ms is for records only. It is not called while forge_wait_ms is above 0. It logs its
 * failures, and wakes the scheduler when it has asked for a run. */
gint64 poller_step(Poller *poller, gint64 now_ms);

/* Busy until each repository was polled since poller_new or poller_poll_soon, or is stuck
 * (backoff_is_stuck). Sets error when stuck. */
ForgeSyncState poller_state(Poller *poller, GError **error);
/* Borrowed, for `status`: why a repository's latest poll failed, or NULL when none did. */
const char *poller_error(const Poller *poller);
/* For `status`: the now_ms of the latest poll that worked, or 0. */
gint64 poller_last_ms(const Poller *poller);
