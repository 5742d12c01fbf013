/* What `gc` asks of the database. */
#pragma once

#include "bot/store/store.h"

/* When a run ended and left its hosts: 0 while it has not, and -1 where there is no such run. */
gint64 retention_run_over_ms(Store *store, gint64 run_id);
/* When the oldest unfinished run was asked for, or G_MAXINT64. */
gint64 retention_oldest_open_ms(Store *store);
/* When a host last had work: G_MAXINT64 while it has, and 0 if it never had. */
gint64 retention_host_used_ms(Store *store, const char *host);
