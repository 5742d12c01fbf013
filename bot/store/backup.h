/* A copy of the database. */
#pragma once

#include "bot/store/store.h"

/* Writes one consistent copy into a file that is empty or absent. It needs no other file. */
gboolean store_backup(Store *store, const char *path, GError **error);
