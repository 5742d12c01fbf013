/* The demo's project and site, which are built into the program. */
#pragma once

#include <glib.h>

#define DEMO_BRANCH "faster-io"

/* Writes mpitally.yml into dir, and the repository pario with a branch that has two bugs. */
gboolean demo_create(const char *dir, gboolean sandbox, GError **error);
/* Adds a commit to that branch that mends both. */
gboolean demo_mend(const char *dir, GError **error);
