/* The jobs and the pull request that a command line names. */
#pragma once

#include "bot/config/config.h"
#include "bot/store/requests.h"

/* The jobs that the words select for that branch, each once; without words, the automatic ones.
 * Returns an array of JobRequest, each a copy of like with a borrowed name, which the caller frees;
 * or NULL with error set. */
GArray *jobs_select(const RepoConfig *repo, const char *branch, char *const *words,
                    const JobRequest *like, GError **error);
/* The head and base of the pull request that --pr names, which the caller frees. */
gboolean jobs_find_pull(Store *store, const RepoConfig *repo, gint64 pr, char **head, char **base,
                        GError **error);
