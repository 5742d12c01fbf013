/* The jobs and the pull request that a command line names. */
#pragma once

#include "bot/config/config.h"
#include "bot/store/requests.h"

#define JOBS_SHORTEST_HASH 7

/* The jobs that the words select for that branch, each once; without words, the automatic ones.
 * Returns an array of JobRequest, each a copy of like with a borrowed name, which the caller frees;
 * or NULL with error set. */
GArray *jobs_select(const RepoConfig *repo, const char *branch, char *const *words,
                    const JobRequest *like, GError **error);
/* Whether what --sha gives is enough of the start of head. */
gboolean jobs_sha_is(const char *sha, const char *head);
/* The head and base of the pull request that --pr names, which the caller frees. */
gboolean jobs_find_pull(Store *store, const RepoConfig *repo, gint64 pr, char **head, char **base,
                        GError **error);
