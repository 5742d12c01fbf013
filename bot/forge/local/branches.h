/* The branches of the git folder behind the local forge, as they are at one moment. */
#pragma once

#include "bot/config/config.h"

typedef struct {
    GHashTable *tips; /* hashes by branch name */
    char *usual_base; /* main, master, the origin's default or the one checked out; or NULL */
} Branches;

/* Returns what the caller frees, or NULL with error set (ERROR_INPUT). */
Branches *branches_read(const RepoConfig *repo, GError **error);
/* Borrowed; or NULL, with an error (ERROR_INPUT) that names the nearest branch. */
const char *branches_tip(const Branches *branches, const char *name, GError **error);
/* Accepts NULL. */
void branches_free(Branches *branches);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Branches, branches_free)
