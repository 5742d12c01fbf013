/* Checks out a tree's submodules, each from a mirror of its own. libgit2's submodule functions
 * would clone afresh each time, from wherever .gitmodules says. */
#include <stdlib.h>
#include <string.h>

#include "runner/checkout/internal.h"

#define MAX_DEPTH 8
#define MAX_SUBMODULES 256

G_DEFINE_AUTOPTR_CLEANUP_FUNC(git_config_iterator, git_config_iterator_free)

typedef struct {
    const TreeCheckout *parent;
    const char *path;
    const git_oid *commit;
    char *address;
} Submodule;

/* The copy that is checked out in the parent's folder, if it has the commit. That needs no network,
 * and is the only place for changes that were not pushed. */
static Mirror *open_checked_out(const Submodule *submodule)
{
    const TreeCheckout *parent = submodule->parent;

    if (!parent->folder)
        return NULL;
    g_autofree char *path = g_build_filename(parent->folder, submodule->path, NULL);
    g_autofree char *real = realpath(path, NULL);
    g_autofree char *dot_git = g_build_filename(path, ".git", NULL);
    if (g_strcmp0(real, path) != 0 || !g_file_test(dot_git, G_FILE_TEST_EXISTS))
        return NULL;
    g_autoptr(Mirror) mirror = mirror_open(parent->remote, path, parent->working, NULL);
    if (!mirror || !mirror_seek(mirror, submodule->commit, NULL) ||
        !mirror_has(mirror, submodule->commit))
        return NULL;
    return g_steal_pointer(&mirror);
}

static Mirror *open_remote(const Submodule *submodule, GError **error)
{
    g_autoptr(Mirror) mirror =
        mirror_open(submodule->parent->remote, submodule->address, FALSE, error);

    if (mirror && mirror_seek(mirror, submodule->commit, error) &&
        (mirror_has(mirror, submodule->commit) ||
         checkout_fail(error, FAULT_CODE, "%s has no commit %s; was it pushed?", submodule->address,
                       git_oid_tostr_s(submodule->commit))))
        return g_steal_pointer(&mirror);
    /* The commit chose this address. A certificate is the site's affair all the same. */
    if (g_error_matches(*error, CHECKOUT_ERROR, FAULT_LASTING) &&
        !strstr((*error)->message, "ca_file"))
        (*error)->code = FAULT_CODE;
    return NULL;
}

static Mirror *open_mirror(Submodule *submodule, const char *url, GError **error)
{
    const TreeCheckout *parent = submodule->parent;
    g_autoptr(GError) refusal = NULL;

    if (parent->depth >= MAX_DEPTH || ++*parent->submodules > MAX_SUBMODULES) {
        checkout_fail(error, FAULT_CODE, "past the limit of %d submodules, nested %d deep",
                      MAX_SUBMODULES, MAX_DEPTH);
        return NULL;
    }
    submodule->address = url_of_submodule(url, parent->address, parent->top,
                                          parent->remote->submodule_urls, &refusal);
    Mirror *mirror = open_checked_out(submodule);
    if (!mirror && refusal)
        g_propagate_error(error, g_steal_pointer(&refusal));
    return mirror || !submodule->address ? mirror : open_remote(submodule, error);
}

static gboolean check_out_one(Submodule *submodule, git_repository *repo, git_config *modules,
                              const char *section, GError **error)
{
    g_autofree char *url_key = g_strconcat(section, ".url", NULL);
    g_autofree char *update_key = g_strconcat(section, ".update", NULL);
    g_autofree char *dir = g_build_filename(submodule->parent->dir, submodule->path, NULL);
    g_autofree char *path = g_strconcat(submodule->parent->path, submodule->path, "/", NULL);
    g_autoptr(git_config) config = NULL;
    g_auto(git_buf) url = {0};
    g_auto(git_buf) update = {0};

    if (git_config_get_string_buf(&url, modules, url_key) < 0 ||
        (git_config_get_string_buf(&update, modules, update_key) == 0 &&
         strcmp(update.ptr, "none") == 0))
        return TRUE;
    Mirror *mirror = open_mirror(submodule, url.ptr, error);
    g_autofree char *address = submodule->address;
    if (!mirror) {
        g_prefix_error(error, "submodule %s%s: ", submodule->parent->path, submodule->path);
        return FALSE;
    }
    TreeCheckout checkout = *submodule->parent;
    checkout.address = address;
    checkout.dir = dir;
    checkout.path = path;
    checkout.depth++;
    /* With its address in the parent's configuration, git counts it as initialised. */
    return tree_check_out(checkout, mirror, submodule->commit, error) &&
           checkout_ok(git_repository_config(&config, repo), error, "cannot register %s", path) &&
           checkout_ok(git_config_set_string(config, url_key, address ? address : dir), error,
                       "cannot register %s", path);
}

static gboolean check_out_submodules(const TreeCheckout *checkout, git_repository *repo,
                                     GHashTable *links, GError **error)
{
    g_autofree char *file = g_build_filename(checkout->dir, ".gitmodules", NULL);
    g_autoptr(git_config) modules = NULL;
    g_autoptr(git_config_iterator) each = NULL;
    git_config_entry *entry = NULL;

    if (git_config_open_ondisk(&modules, file) < 0 ||
        git_config_iterator_glob_new(&each, modules, "^submodule\\..*\\.path$") < 0)
        return checkout_fail(error, FAULT_CODE, "%s.gitmodules cannot be parsed", checkout->path);
    while (git_config_next(&entry, each) == 0) {
        /* Only a path that the commit has as a submodule is used, and only once. */
        const git_oid *commit = entry->value ? g_hash_table_lookup(links, entry->value) : NULL;
        if (!commit)
            continue;
        g_autofree char *section = g_strndup(entry->name, strlen(entry->name) - strlen(".path"));
        Submodule submodule = {.parent = checkout, .path = entry->value, .commit = commit};
        if (!check_out_one(&submodule, repo, modules, section, error))
            return FALSE;
        g_hash_table_remove(links, entry->value);
    }
    return TRUE;
}

/* A folder's submodules are relative to its own origin, as they are for git. */
static char *origin_of(const Mirror *mirror)
{
    g_autoptr(git_remote) origin = NULL;

    if (mirror->folder && git_remote_lookup(&origin, mirror->folder, "origin") == 0 &&
        git_remote_url(origin) && *git_remote_url(origin) != '.')
        return url_public(git_remote_url(origin));
    return url_public(mirror->address);
}

gboolean tree_check_out(TreeCheckout checkout, Mirror *mirror, const git_oid *commit,
                        GError **error)
{
    g_autofree char *origin = origin_of(mirror);
    g_autofree char *folder = mirror->folder ? g_strdup(mirror->address) : NULL;
    g_autoptr(GHashTable) links = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);

    checkout.folder = folder;
    checkout.address = checkout.address ? checkout.address : origin;
    g_autoptr(git_repository) repo =
        tree_write(checkout.dir, checkout.address, mirror, commit, links, error);
    if (!repo)
        return FALSE;
    return g_hash_table_size(links) ? check_out_submodules(&checkout, repo, links, error) : TRUE;
}
