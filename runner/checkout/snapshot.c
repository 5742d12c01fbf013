/* Turns a working folder into a commit in its mirror, as `git add -A; git commit` would, without
 * writing anything to the folder or its .git. */
#include <errno.h>
#include <git2/sys/repository.h>
#include <glib/gstdio.h>
#include <string.h>

#include "mpitally/util/error.h"
#include "runner/checkout/internal.h"

G_DEFINE_AUTOPTR_CLEANUP_FUNC(git_treebuilder, git_treebuilder_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(git_filter_list, git_filter_list_free)

typedef struct {
    Mirror *mirror;
    git_repository *rules; /* knows what is ignored, tracked and filtered */
    git_index *index;
    time_t index_time;
    GError **error;
} WorkingTree;

static gboolean is_same_file(const char *path, const GStatBuf *status)
{
    GStatBuf other;
    return path && g_stat(path, &other) == 0 && other.st_ino == status->st_ino &&
           other.st_dev == status->st_dev;
}

static gboolean is_tracked(const WorkingTree *snapshot, const char *name)
{
    g_autofree char *inside = g_strconcat(name, "/", NULL);
    size_t at = 0;

    return git_index_find(&at, snapshot->index, name) == 0 ||
           git_index_find_prefix(&at, snapshot->index, inside) == 0;
}

static gboolean is_left_out(const WorkingTree *snapshot, const char *name, const GStatBuf *status)
{
    const CheckoutRemote *remote = snapshot->mirror->remote;
    gboolean folder = S_ISDIR(status->st_mode);
    int ignored = 0;

    if (folder &&
        (is_same_file(remote->exclude_dir, status) || is_same_file(remote->mirrors_dir, status)))
        return TRUE;
    if (is_tracked(snapshot, name))
        return FALSE;
    for (char **secret = remote->secrets; secret && *secret; secret++) {
        if (is_same_file(*secret, status))
            return TRUE;
    }
    g_autofree char *asked = g_strconcat(name, folder ? "/" : "", NULL);
    return git_ignore_path_is_ignored(&ignored, snapshot->rules, asked) == 0 && ignored;
}

/* As in git, an entry is not trusted where the file changed in the second that it was indexed. */
static gboolean is_unchanged(const WorkingTree *snapshot, const git_index_entry *entry,
                             const GStatBuf *status)
{
    return entry && entry->file_size == status->st_size && entry->ino == (guint32)status->st_ino &&
           entry->mtime.seconds == status->st_mtime && entry->ctime.seconds == status->st_ctime &&
           status->st_ctime < snapshot->index_time && status->st_mtime < snapshot->index_time &&
           git_odb_exists(snapshot->mirror->odb, &entry->id);
}

static gboolean store_file(const WorkingTree *snapshot, const char *name, const char *path,
                           const GStatBuf *status, git_oid *id)
{
    const git_index_entry *entry = git_index_get_bypath(snapshot->index, name, 0);
    git_repository *repo = snapshot->mirror->repo;
    g_autoptr(git_filter_list) filters = NULL;
    g_auto(git_buf) filtered = {0};
    int result = 0;

    if (is_unchanged(snapshot, entry, status)) {
        *id = entry->id;
        return TRUE;
    }
    if (S_ISREG(status->st_mode))
        result = git_filter_list_load(&filters, snapshot->rules, NULL, name, GIT_FILTER_TO_ODB,
                                      GIT_FILTER_ALLOW_UNSAFE);
    if (result == 0 && filters)
        result = git_filter_list_apply_to_file(&filtered, filters, snapshot->rules, name);
    if (result == 0)
        result = filters ? git_blob_create_from_buffer(id, repo, filtered.ptr, filtered.size)
                         : git_blob_create_from_disk(id, repo, path);
    return checkout_ok(result, snapshot->error, "cannot read %s", path);
}

static gboolean store_submodule(const WorkingTree *snapshot, const char *path,
                                const git_index_entry *entry, git_oid *id)
{
    g_autofree char *dot_git = g_build_filename(path, ".git", NULL);

    *id = entry->id;
    if (!g_file_test(dot_git, G_FILE_TEST_EXISTS))
        return TRUE;
    g_autoptr(Mirror) mirror = mirror_open(snapshot->mirror->remote, path, TRUE, snapshot->error);
    return mirror && snapshot_commit(mirror, id, snapshot->error);
}

static gboolean store_folder(const WorkingTree *snapshot, const char *prefix, const char *dir,
                             git_oid *id, gboolean *empty);

/* Leaves mode at 0 for what does not belong in the tree. */
static gboolean store_entry(const WorkingTree *snapshot, const char *name, const char *path,
                            git_oid *id, git_filemode_t *mode)
{
    const git_index_entry *entry = git_index_get_bypath(snapshot->index, name, 0);
    GStatBuf status;

    if (g_lstat(path, &status) != 0)
        return errno == ENOENT || error_errno(snapshot->error, "cannot read %s", path);
    if (is_left_out(snapshot, name, &status))
        return TRUE;
    if (S_ISLNK(status.st_mode) || S_ISREG(status.st_mode)) {
        *mode = status.st_mode & S_IXUSR ? GIT_FILEMODE_BLOB_EXECUTABLE : GIT_FILEMODE_BLOB;
        *mode = S_ISLNK(status.st_mode) ? GIT_FILEMODE_LINK : *mode;
        return store_file(snapshot, name, path, &status, id);
    }
    if (!S_ISDIR(status.st_mode))
        return TRUE;
    if (entry && entry->mode == GIT_FILEMODE_COMMIT) {
        *mode = GIT_FILEMODE_COMMIT;
        return store_submodule(snapshot, path, entry, id);
    }
    g_autofree char *prefix = g_strconcat(name, "/", NULL);
    gboolean empty = TRUE;
    gboolean ok = store_folder(snapshot, prefix, path, id, &empty);
    *mode = empty ? 0 : GIT_FILEMODE_TREE;
    return ok;
}

static gboolean store_folder(const WorkingTree *snapshot, const char *prefix, const char *dir,
                             git_oid *id, gboolean *empty)
{
    g_autoptr(GError) cause = NULL;
    g_autoptr(GDir) listing = g_dir_open(dir, 0, &cause);
    g_autoptr(git_treebuilder) builder = NULL;

    if (!listing)
        return checkout_fail(snapshot->error, FAULT_LASTING, "%s", cause->message);
    int result = git_treebuilder_new(&builder, snapshot->mirror->repo, NULL);
    for (const char *last; result == 0 && (last = g_dir_read_name(listing));) {
        g_autofree char *name = g_strconcat(prefix, last, NULL);
        g_autofree char *path = g_build_filename(dir, last, NULL);
        git_filemode_t mode = 0;
        if (g_ascii_strcasecmp(last, ".git") != 0 && !store_entry(snapshot, name, path, id, &mode))
            return FALSE;
        if (mode)
            result = git_treebuilder_insert(NULL, builder, last, id, mode);
    }
    if (result == 0) {
        *empty = git_treebuilder_entrycount(builder) == 0;
        result = git_treebuilder_write(id, builder);
    }
    return checkout_ok(result, snapshot->error, "cannot store %s", dir);
}

/* The repository whose rules hold in the folder, and the folder's path in it. A folder inside a
 * repository follows that one's, unless it is ignored as a whole; any other has only its own
 * .gitignore files, which a second handle on the mirror reads. */
static int open_rules(const Mirror *mirror, git_repository **rules, char **prefix)
{
    g_autofree char *dir = g_strconcat(mirror->address, "/", NULL);
    g_autoptr(git_index) nothing = NULL;
    int ignored = 0;

    if (git_repository_open_ext(rules, dir, 0, NULL) == 0) {
        const char *top = git_repository_workdir(*rules);
        const char *rest = top && g_str_has_prefix(dir, top) ? dir + strlen(top) : NULL;
        if (rest &&
            (!*rest || (git_ignore_path_is_ignored(&ignored, *rules, rest) == 0 && !ignored))) {
            *prefix = g_strdup(rest);
            return 0;
        }
        g_clear_pointer(rules, git_repository_free);
    }
    *prefix = g_strdup("");
    if (git_repository_open_bare(rules, git_repository_path(mirror->repo)) < 0 ||
        git_index_new(&nothing) < 0 || git_repository_set_index(*rules, nothing) < 0)
        return -1;
    return git_repository_set_workdir(*rules, dir, FALSE);
}

/* The files that a sparse checkout leaves out are not deleted. Those that a partial clone never
 * fetched cannot be had, and stay out. */
static gboolean add_sparse_files(const WorkingTree *snapshot, const char *prefix, git_oid *tree)
{
    const Mirror *mirror = snapshot->mirror;
    g_autoptr(git_index) whole = NULL;
    g_autoptr(git_tree) on_disk = NULL;
    int result = 0;

    for (size_t i = 0; result == 0 && i < git_index_entrycount(snapshot->index); i++) {
        git_index_entry entry = *git_index_get_byindex(snapshot->index, i);

        if (!(entry.flags_extended & GIT_INDEX_ENTRY_SKIP_WORKTREE) ||
            !g_str_has_prefix(entry.path, prefix) ||
            (entry.mode != GIT_FILEMODE_COMMIT && !git_odb_exists(mirror->odb, &entry.id)))
            continue;
        if (!whole && (git_tree_lookup(&on_disk, mirror->repo, tree) < 0 ||
                       git_index_new(&whole) < 0 || git_index_read_tree(whole, on_disk) < 0))
            result = -1;
        entry.path += strlen(prefix);
        if (result == 0 && !git_index_get_bypath(whole, entry.path, 0))
            result = git_index_add(whole, &entry);
    }
    if (result == 0 && whole)
        result = git_index_write_tree_to(tree, whole, mirror->repo);
    return checkout_ok(result, snapshot->error, "cannot store %s", mirror->address);
}

static gboolean store_tree(Mirror *mirror, git_oid *tree, GError **error)
{
    g_autoptr(git_repository) rules = NULL;
    g_autofree char *prefix = NULL;
    GStatBuf status = {0};
    gboolean empty = TRUE;

    if (!checkout_ok(open_rules(mirror, &rules, &prefix), error, "cannot read %s", mirror->address))
        return FALSE;
    g_autoptr(git_index) index = index_open(rules, error);
    if (!index)
        return FALSE;
    if (git_index_path(index))
        g_stat(git_index_path(index), &status);
    WorkingTree snapshot = {mirror, rules, index, status.st_mtime, error};
    return store_folder(&snapshot, prefix, mirror->address, tree, &empty) &&
           add_sparse_files(&snapshot, prefix, tree);
}

gboolean snapshot_commit(Mirror *mirror, git_oid *commit, GError **error)
{
    g_autoptr(git_commit) parent = NULL;
    git_oid head = {{0}};
    git_oid tree;

    if ((mirror->folder && !mirror_update(mirror, (const char *[]){"HEAD", NULL}, &head, error)) ||
        !store_tree(mirror, &tree, error))
        return FALSE;
    if (!git_oid_is_zero(&head) &&
        !checkout_ok(git_commit_lookup(&parent, mirror->repo, &head), error, "cannot read HEAD"))
        return FALSE;
    if (parent && git_oid_equal(git_commit_tree_id(parent), &tree)) {
        *commit = head;
        return TRUE;
    }
    const git_commit *parents[] = {parent};
    return merge_write_commit(mirror->repo, &tree, parents, parent != NULL,
                              "Changes in the working folder\n", commit, error);
}
