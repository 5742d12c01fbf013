/* Everything that talks to the forge, on one thread: the poller, the outbox and the publisher. */
#pragma once

#include "bot/config/config.h"
#include "bot/store/store.h"

typedef struct Liaison Liaison;

/* Borrows the store, and takes a reference to the configuration. With dry_run it prints what it
 * would write to the forge. Makes no request, but fails where there is no usable token or key. */
Liaison *liaison_new(Config *config, Store *store, gboolean dry_run, GError **error);
void liaison_free(Liaison *liaison);
/* Goes on with another configuration; after an error, with the old one. */
gboolean liaison_reload(Liaison *liaison, Config *config, GError **error);
/* Makes the next step poll. */
void liaison_poll_soon(Liaison *liaison);

/* Does what is due, but only a little of it, and returns the milliseconds until it has more to do:
 * 0 at once. It logs its failures and tries again later. */
gint64 liaison_step(Liaison *liaison, gint64 now_ms);

#define LIAISON_LONG_WAIT_MS 60000

typedef enum {
    LIAISON_BUSY,
    LIAISON_IDLE,  /* every repository was polled since the start, and everything is sent */
    LIAISON_STUCK, /* all that is left keeps failing, or waits past LIAISON_LONG_WAIT_MS */
} LiaisonState;

/* As of the last step. Sets error when stuck, for `serve --until-idle` to end with. */
LiaisonState liaison_state(Liaison *liaison, GError **error);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Liaison, liaison_free)
