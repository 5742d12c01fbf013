/* Everything that talks to the forge, on one thread: the poller, the outbox and the publisher. */
#pragma once

#include "bot/config/config.h"
#include "bot/store/store.h"
#include "bot/sync/state.h"

typedef struct ForgeSync ForgeSync;

/* Borrows the store, and takes a reference to the configuration. With dry_run it prints what it
 * would write to the forge. Makes no request, but fails where there is no usable token or key. */
ForgeSync *forge_sync_new(Config *config, Store *store, gboolean dry_run, GError **error);
void forge_sync_free(ForgeSync *forge_sync);
/* Goes on with another configuration; after an error, with the old one. */
gboolean forge_sync_reload(ForgeSync *forge_sync, Config *config, GError **error);
/* Makes the next step poll. */
void forge_sync_poll_soon(ForgeSync *forge_sync);

/* Does what is due, but only a little of it, and returns the milliseconds until it has more to do:
 * 0 at once. It logs its failures and tries again later. */
gint64 forge_sync_step(ForgeSync *forge_sync, gint64 now_ms);

/* As of the last step. Sets error when stuck, for `serve --until-idle` to end with. */
ForgeSyncState forge_sync_state(ForgeSync *forge_sync, GError **error);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(ForgeSync, forge_sync_free)
