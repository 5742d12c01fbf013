/* Sends the writes that happen once: reactions, replies, labels, milestones, assignees. */
#pragma once

#include "bot/forge/forge.h"
#include "bot/store/store.h"
#include "bot/sync/state.h"

typedef struct Outbox Outbox;

/* Borrows all three. A reload makes a new outbox. */
Outbox *outbox_new(const Config *config, Store *store, Forge *forge);
/* Accepts NULL. */
void outbox_free(Outbox *outbox);

/* Makes at most one write, and only when forge_write_wait_ms(FORGE_REPLY) is 0. Returns the
 * milliseconds until it may have more to do: 0 at once. It is called
 * on every step of the loop, after final results and before progress, and logs its failures. */
gint64 outbox_step(Outbox *outbox, gint64 now_ms);

/* Idle when it is empty; stuck, with error set, when all that is left is stuck (backoff_is_stuck).
 * The loop itself sees to long waits that the forge or the budget impose. */
ForgeSyncState outbox_state(Outbox *outbox, GError **error);
