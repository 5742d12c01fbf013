/* The results page: read-only, but for a signed webhook that wakes the poller. */
#pragma once

#include "bot/config/config.h"
#include "bot/store/store.h"

typedef struct Web Web;

/* Serves web.listen, if that is set, on a thread and a connection of its own. The state must exist.
 * NULL with error set. */
Web *web_start(Config *config, GError **error);
/* Always takes the configuration. FALSE, with error set, where a new address cannot be had; the old
 * one then stays. */
gboolean web_reload(Web *web, Config *config, GError **error);
/* Accepts NULL. */
void web_free(Web *web);

/* A run as one HTML document that needs no server, which the caller frees; or NULL with error set.
 * Call it outside a transaction. */
char *web_render_run(Store *store, const Config *config, gint64 run_id, GError **error);
