/* The entries of GitHub's merge queues. */
#pragma once

#include "bot/forge/backend.h"

/* The operation queue_entries of backend.h. */
gboolean github_queue_entries(Forge *forge, const char *repo, GPtrArray *into, GError **error);
