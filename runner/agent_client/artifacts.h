/* Brings a job's artifacts from its host. */
#pragma once

#include "runner/agent_client/connection.h"

/* Writes the files that fit the globs below build_dir_artifacts(dir), as regular files, and lists
 * those that were refused in NOT-KEPT.txt there. */
gboolean artifacts_fetch(AgentConnection *connection, char *const *globs, const char *dir,
                         GError **error);
