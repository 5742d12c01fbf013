/* From a commit to a tree on disk, with libgit2. A call can block for ever on a silent server, so
 * it is made in a child, `mpitally checkout`, which reads a request from standard input, prints the
 * answer, and is killed at a deadline. Children that share a mirror take turns. */
#pragma once

#include "mpitally/spec.h"

/* All borrowed. */
typedef struct {
    const char *mirrors_dir;
    const char *clone; /* the repository's URL or folder */
    /* A working folder instead, in git or not: its files as they are now, without ignored ones,
     * become the head. base_ref is then NULL or any revision there. */
    const char *source_dir;
    const char *token_url; /* the token goes only to this URL's scheme, host and port */
    const char *token;     /* or NULL */
    const char *proxy;     /* or NULL: the environment's */
    const char *ca_file;   /* or NULL */
    /* Patterns for where submodules may come from, besides the clone's own host; or NULL. */
    GStrv submodule_urls;
    /* A folder of this machine that is never part of a source_dir: the state. Or NULL. */
    const char *exclude_dir;
    /* Files that are not part of a source_dir either, unless git tracks them. Or NULL. */
    GStrv secrets;
} CheckoutRemote;

/* Requests and answers are JSON, which the caller frees. A request holds the token. */

/* Fetches, and fixes the commits of a run. head_ref is "refs/pull/N/head" or "refs/heads/NAME".
 * With head, that exact commit is used wherever the ref has moved, or it is an error; without, the
 * ref's tip. base_ref is a branch name, or NULL for no merge. sources is of SourceSpec *, or NULL.
 * The answer:
 *   "head", "base" (null without base_ref), and "commit": the head merged into the base, the same
 *   hash each time, kept in the mirror; or instead of "commit", "conflicts": [path, ...]
 *   "sources": {"CLONE REF": hash, ...}
 *   "commits": [{"id", "subject"}, ...]: what the head adds to the base, along first parents,
 *   oldest first, the newest 1,000 at most */
cJSON *checkout_resolve_request(const CheckoutRemote *remote, const char *head_ref,
                                const char *head, const char *base_ref, const GPtrArray *sources);
/* Changes such a request, so that "commit" is the head as it is, whatever the base. */
void checkout_request_no_merge(cJSON *request);
/* Changes one without a base_ref, so that "base" is this commit, and "commits" those after it. */
void checkout_request_since(cJSON *request, const char *commit);

/* Checks out a resolved commit, first merged into the commit merge_into unless that is NULL, with
 * its submodules and a .git of its own, and each source at the hash in resolved, the "sources" of
 * the answer above. Whatever was in the two folders is replaced. The answer is {} or {"conflicts":
 * [...]}. */
cJSON *checkout_tree_request(const CheckoutRemote *remote, const char *commit,
                             const char *merge_into, const GPtrArray *sources,
                             const cJSON *resolved, const char *tree_dir, const char *sources_dir);

/* Only asks the remote for its refs. The answer: {"default_branch": NAME or null, "branches":
 * {NAME: hash}}. */
cJSON *checkout_list_request(const CheckoutRemote *remote);

/* Carries out a request in this process. What went wrong is the answer {"error": text,
 * "transient": whether trying again may help, "code_fault": whether the commit itself is to blame,
 * as with a submodule that is refused or missing}. */
cJSON *checkout_answer(const cJSON *request);

/* Removes the mirrors last used before that time since the epoch, but none that is in use. Returns
 * their folders, which the caller frees, or NULL with error set. Needs no child. */
GStrv checkout_expire_mirrors(const char *mirrors_dir, gint64 before_ms, gboolean dry_run,
                              GError **error);
