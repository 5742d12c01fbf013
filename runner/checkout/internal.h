/* What the files of the checkout share. Whatever returns FALSE or NULL has set error. */
#pragma once

#include <git2.h>

#include "mpitally/checkout.h"

#define LIBGIT2_IS_AT_LEAST(major, minor)                                                          \
    (LIBGIT2_VER_MAJOR * 100 + LIBGIT2_VER_MINOR >= (major)*100 + (minor))

G_DEFINE_AUTOPTR_CLEANUP_FUNC(git_blob, git_blob_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(git_commit, git_commit_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(git_config, git_config_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(git_index, git_index_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(git_object, git_object_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(git_odb, git_odb_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(git_reference, git_reference_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(git_remote, git_remote_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(git_repository, git_repository_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(git_signature, git_signature_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(git_tree, git_tree_free)
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(git_buf, git_buf_dispose)

/* ---- error.c. An error of another domain is the disk's, and counts as transient. ---- */

#define CHECKOUT_ERROR (checkout_quark())

typedef enum { FAULT_LASTING, FAULT_TRANSIENT, FAULT_CODE } CheckoutFault;

GQuark checkout_quark(void);
gboolean checkout_fail(GError **error, CheckoutFault fault, const char *format, ...)
    G_GNUC_PRINTF(3, 4);
/* Whether a result of libgit2 is good; if not, its reason follows the message. */
gboolean checkout_ok(int result, GError **error, const char *format, ...) G_GNUC_PRINTF(3, 4);

/* ---- url.c ---- */

/* Borrowed: the folder that a clone address means, or NULL where it is on the network. */
const char *url_folder(const char *address);
/* Whether both are on the network, with the same scheme, host and port. */
gboolean url_same_origin(const char *a, const char *b);
/* Where an HTTP redirect leads, which the caller frees; NULL where that is on another host, or
 * without the encryption that from has. */
char *url_of_redirect(const char *from, const char *location);
/* Without a user and password, where it is http or https. The caller frees it. */
char *url_public(const char *address);
/* Where a submodule comes from, given the address of its parent and of the topmost repository.
 * Fails with FAULT_CODE where it may not come from there. */
char *url_of_submodule(const char *url, const char *parent, const char *top, GStrv patterns,
                       GError **error);

typedef struct {
    char *user; /* or NULL */
    char *host;
    char *port; /* or NULL */
    char *path;
} SshUrl;

/* FALSE, without an error, unless it is ssh://[USER@]HOST[:PORT]/PATH or [USER@]HOST:PATH and
 * nothing in it could pass for an option or for shell syntax in ssh's configuration. */
gboolean url_parse_ssh(const char *address, SshUrl *url);
void ssh_url_clear(SshUrl *url);

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(SshUrl, ssh_url_clear)

/* ---- mirror.c and fetch.c: a bare copy of one repository, locked while it is open ---- */

typedef struct {
    const CheckoutRemote *remote;
    char *address;
    char *dir;
    git_repository *repo;
    git_odb *odb;
    git_repository *folder; /* the repository itself, where it is a folder in git */
    gboolean shallow;
    int lock;
} Mirror;

/* With working, the address is a working folder, which need not be in git. */
Mirror *mirror_open(const CheckoutRemote *remote, const char *address, gboolean working,
                    GError **error);
void mirror_close(Mirror *mirror);
gboolean mirror_has(const Mirror *mirror, const git_oid *commit);
/* Fetches the named refs, and all tags. Each id becomes its ref's commit, or zero where the ref is
 * absent. A name is "HEAD" or starts with "refs/". */
gboolean mirror_update(Mirror *mirror, const char *const *names, git_oid *ids, GError **error);
/* Tries all ways to get a commit; mirror_has then tells whether one worked. */
gboolean mirror_seek(Mirror *mirror, const git_oid *commit, GError **error);
/* Keeps the tags for the trees, given as the lines of a packed-refs file. */
gboolean mirror_set_tags(const Mirror *mirror, const char *lines, GError **error);
/* Gives a new repository the mirror's objects and tags. */
gboolean mirror_copy_to(Mirror *mirror, const char *git_dir, GError **error);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Mirror, mirror_close)

/* ---- objects.c: "objects" folders as files ---- */

/* What is absent is not copied, and no failure. */
gboolean objects_copy_file(const char *from_dir, const char *to_dir, const char *name,
                           GError **error);
gboolean objects_copy(const char *from, const char *to, GError **error);
/* Whether an object or a pack is an empty file, as a power cut can leave one. */
gboolean objects_any_empty(const char *dir);
/* Removes what a killed process left half written in a repository's folder. */
void objects_sweep(const char *dir);
/* Joins loose objects and small packs into one pack, once there are many. */
gboolean objects_compact(git_repository *repo, const char *dir, GError **error);

/* ---- network.c and local_remote.c: the two ways to reach a repository ---- */

gboolean network_update(Mirror *mirror, const char *const *names, git_oid *ids, GError **error);
gboolean network_seek(Mirror *mirror, const git_oid *commit, GError **error);
/* These fill in the answer of a list request. */
gboolean network_list(const CheckoutRemote *remote, cJSON *answer, GError **error);
gboolean folder_list(const char *folder, cJSON *answer, GError **error);
git_repository *folder_open(const char *folder, GError **error);
gboolean folder_update(Mirror *mirror, const char *const *names, git_oid *ids, GError **error);
/* Copies an object and all that it leads to, if the folder has it. */
gboolean folder_import(Mirror *mirror, const git_oid *id, GError **error);
/* The commit of any revision, or zero. */
void folder_resolve(git_repository *folder, const char *revision, git_oid *id);

/* ---- index.c, snapshot.c, merge.c, tree.c, submodules.c ---- */

/* The index of a repository with a working folder, which the caller frees. */
git_index *index_open(git_repository *repo, GError **error);
/* Commits the files of a working folder to its mirror. */
gboolean snapshot_commit(Mirror *mirror, git_oid *commit, GError **error);

/* A commit that is the same each time: its author is fixed and its time is its parents', of which
 * it has two at most. */
gboolean merge_write_commit(git_repository *repo, const git_oid *tree, const git_commit **parents,
                            int count, const char *message, git_oid *commit, GError **error);
/* Sets merged, or else adds "conflicts" to the answer. */
gboolean merge_commits(const Mirror *mirror, const git_oid *base, const git_oid *head,
                       git_oid *merged, cJSON *answer, GError **error);
gboolean merge_list_commits(const Mirror *mirror, const git_oid *base, const git_oid *head,
                            cJSON *list, GError **error);

/* One repository or submodule on its way to the disk. All is borrowed. */
typedef struct {
    const CheckoutRemote *remote;
    const char *top;     /* the address of the topmost repository */
    const char *address; /* its own, from which relative submodules start */
    const char *folder;  /* where its submodules may already be checked out, or NULL */
    gboolean working;
    const char *dir;
    const char *path; /* of a submodule, from the top and with a last slash; else "" */
    int depth;
    int *submodules; /* how many were checked out so far */
} TreeCheckout;

/* Closes the mirror as soon as it can, also on failure. checkout.folder is worked out here. */
gboolean tree_check_out(TreeCheckout checkout, Mirror *mirror, const git_oid *commit,
                        GError **error);
/* The same without the submodules, which it adds to links, a table from path to git_oid. Returns
 * the new repository. */
git_repository *tree_write(const char *dir, const char *address, Mirror *mirror,
                           const git_oid *commit, GHashTable *links, GError **error);
