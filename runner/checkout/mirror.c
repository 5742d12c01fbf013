/* Mirrors. Each is a folder with
 *     lock   held while it is in use; its time is that of the last use
 *     busy   there while it is in use, so whoever finds it knows that a process was killed
 *     git/   the bare repository, which appears whole
 *     tags   the tags, as a packed-refs file for the trees
 * No object is ever dropped, so a resolved commit needs no ref. An object is written only after all
 * that it leads to, so to have a commit is to have its history. */
#include <fcntl.h>
#include <glib/gstdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "mpitally/util/crash_point.h"
#include "mpitally/util/error.h"
#include "mpitally/util/files.h"
#include "runner/checkout/internal.h"

git_repository *folder_open(const char *folder, GError **error)
{
    git_repository *repo = NULL;
    int result = git_repository_open_ext(&repo, folder, GIT_REPOSITORY_OPEN_NO_SEARCH, NULL);

    if (result == GIT_ENOTFOUND)
        checkout_fail(error, FAULT_LASTING, "%s is not a git repository", folder);
    else
        checkout_ok(result, error, "cannot open %s", folder);
    return repo;
}

static char *mirror_path(const Mirror *mirror, const char *name)
{
    return g_build_filename(mirror->dir, name, NULL);
}

/* A shallow folder has a mirror for each cut through its history, as deepening it would otherwise
 * leave commits here without their parents. */
static char *name_dir(const Mirror *mirror, gboolean working, const char *shallow)
{
    g_autofree char *identity = g_strdup_printf("%d %s\n%s", working, mirror->address, shallow);
    g_autofree char *hash = g_compute_checksum_for_string(G_CHECKSUM_SHA256, identity, -1);
    g_autofree char *last = g_path_get_basename(mirror->address);

    g_strcanon(last, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "-", '_');
    return g_strdup_printf("%s/%.40s-%.16s", mirror->remote->mirrors_dir, last, hash);
}

static gboolean take_lock(Mirror *mirror, GError **error)
{
    g_autofree char *path = mirror_path(mirror, "lock");
    struct stat held;
    struct stat there;

    for (;;) {
        if (!files_make_dir(mirror->dir, error))
            return FALSE;
        mirror->lock = files_lock(path, TRUE, error);
        if (mirror->lock < 0)
            return FALSE;
        /* It may have expired while we waited. */
        if (fstat(mirror->lock, &held) == 0 && stat(path, &there) == 0 &&
            held.st_ino == there.st_ino)
            return futimens(mirror->lock, NULL) == 0 || error_errno(error, "cannot touch %s", path);
        close(mirror->lock);
        mirror->lock = -1;
    }
}

/* Copying a folder's packs takes a moment, where copying each object would take minutes. */
static gboolean seed(const Mirror *mirror, const char *git_dir, GError **error)
{
    const char *source = git_repository_commondir(mirror->folder);
    g_autofree char *from = g_build_filename(source, "objects", NULL);
    g_autofree char *to = g_build_filename(git_dir, "objects", NULL);
    g_autofree char *alternates = g_build_filename(from, "info", "alternates", NULL);

    return objects_copy_file(source, mirror->dir, "shallow", error) &&
           (g_file_test(alternates, G_FILE_TEST_EXISTS) || objects_copy(from, to, error));
}

static gboolean create(const Mirror *mirror, const char *git_dir, GError **error)
{
    g_autofree char *draft = mirror_path(mirror, "draft");
    g_autoptr(git_repository) repo = NULL;

    if (!files_remove_tree(draft, error) ||
        !checkout_ok(git_repository_init(&repo, draft, TRUE), error, "cannot make %s", draft) ||
        (mirror->folder && !seed(mirror, draft, error)))
        return FALSE;
    crash_point();
    return g_rename(draft, git_dir) == 0 || error_errno(error, "cannot make %s", git_dir);
}

/* It goes in one step, so that no half of it is ever taken for a mirror. */
static gboolean remove_repository(const char *dir, GError **error)
{
    g_autofree char *git_dir = g_build_filename(dir, "git", NULL);
    g_autofree char *draft = g_build_filename(dir, "draft", NULL);
    g_autofree char *tags = g_build_filename(dir, "tags", NULL);

    if (!files_remove_tree(draft, error) || !files_remove_tree(tags, error))
        return FALSE;
    if (g_rename(git_dir, draft) != 0 && g_file_test(git_dir, G_FILE_TEST_EXISTS))
        return error_errno(error, "cannot remove %s", git_dir);
    return files_remove_tree(draft, error);
}

static gboolean open_repository(Mirror *mirror, GError **error)
{
    g_autofree char *git_dir = mirror_path(mirror, "git");
    g_autofree char *objects = mirror_path(mirror, "git/objects");
    g_autofree char *busy = mirror_path(mirror, "busy");

    if (g_file_test(busy, G_FILE_TEST_EXISTS))
        objects_sweep(git_dir);
    /* Dropping one object would leave commits without their history. */
    if (objects_any_empty(objects) && !remove_repository(mirror->dir, error))
        return FALSE;
    int marker = open(busy, O_WRONLY | O_CREAT | O_CLOEXEC, 0666);
    if (marker < 0)
        return error_errno(error, "cannot write %s", busy);
    close(marker);
    return (g_file_test(git_dir, G_FILE_TEST_EXISTS) || create(mirror, git_dir, error)) &&
           checkout_ok(git_repository_open_bare(&mirror->repo, git_dir), error,
                       "cannot open the mirror %s, which may be deleted", mirror->dir) &&
           checkout_ok(git_repository_odb(&mirror->odb, mirror->repo), error, "cannot read %s",
                       objects);
}

Mirror *mirror_open(const CheckoutRemote *remote, const char *address, gboolean working,
                    GError **error)
{
    g_autoptr(Mirror) mirror = g_new0(Mirror, 1);
    const char *folder = working ? address : url_folder(address);
    g_autofree char *shallow = NULL;

    mirror->remote = remote;
    mirror->lock = -1;
    mirror->address = folder ? realpath(folder, NULL) : g_strdup(address);
    if (!mirror->address) {
        checkout_fail(error, FAULT_LASTING, "there is no folder %s", folder);
        return NULL;
    }
    g_autofree char *dot_git = g_build_filename(mirror->address, ".git", NULL);
    if (folder && (!working || g_file_test(dot_git, G_FILE_TEST_EXISTS))) {
        mirror->folder = folder_open(mirror->address, error);
        if (!mirror->folder)
            return NULL;
        g_autofree char *path =
            g_build_filename(git_repository_commondir(mirror->folder), "shallow", NULL);
        mirror->shallow = g_file_get_contents(path, &shallow, NULL, NULL);
    }
    mirror->dir = name_dir(mirror, working, shallow ? shallow : "");
    if (!take_lock(mirror, error) || !open_repository(mirror, error))
        return NULL;
    return g_steal_pointer(&mirror);
}

void mirror_close(Mirror *mirror)
{
    if (!mirror)
        return;
    if (mirror->odb) {
        g_autofree char *busy = mirror_path(mirror, "busy");
        g_unlink(busy);
    }
    git_odb_free(mirror->odb);
    git_repository_free(mirror->repo);
    git_repository_free(mirror->folder);
    if (mirror->lock >= 0)
        close(mirror->lock);
    g_free(mirror->address);
    g_free(mirror->dir);
    g_free(mirror);
}

gboolean mirror_has(const Mirror *mirror, const git_oid *commit)
{
    g_autoptr(git_commit) found = NULL;
    return git_commit_lookup(&found, mirror->repo, commit) == 0;
}

gboolean mirror_set_tags(const Mirror *mirror, const char *lines, GError **error)
{
    g_autofree char *path = mirror_path(mirror, "tags");
    g_autofree char *before = NULL;

    g_file_get_contents(path, &before, NULL, NULL);
    return strcmp(before ? before : "", lines) == 0 || files_write(path, lines, -1, error);
}

gboolean mirror_copy_to(Mirror *mirror, const char *git_dir, GError **error)
{
    g_autofree char *from = mirror_path(mirror, "git/objects");
    g_autofree char *to = g_build_filename(git_dir, "objects", NULL);
    g_autofree char *tags = g_build_filename(git_dir, "tags", NULL);
    g_autofree char *refs = g_build_filename(git_dir, "packed-refs", NULL);

    if (!objects_compact(mirror->repo, from, error) || !objects_copy(from, to, error) ||
        !objects_copy_file(mirror->dir, git_dir, "shallow", error) ||
        !objects_copy_file(mirror->dir, git_dir, "tags", error))
        return FALSE;
    return !g_file_test(tags, G_FILE_TEST_EXISTS) || g_rename(tags, refs) == 0 ||
           error_errno(error, "cannot write %s", refs);
}

static gboolean is_idle(const char *lock, gint64 before_ms)
{
    GStatBuf status;
    return g_stat(lock, &status) == 0 && (gint64)status.st_mtime * 1000 < before_ms;
}

GStrv checkout_expire_mirrors(const char *mirrors_dir, gint64 before_ms, gboolean dry_run,
                              GError **error)
{
    g_autoptr(GPtrArray) expired = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GDir) listing = g_dir_open(mirrors_dir, 0, NULL);

    for (const char *name; listing && (name = g_dir_read_name(listing));) {
        g_autofree char *dir = g_build_filename(mirrors_dir, name, NULL);
        g_autofree char *path = g_build_filename(dir, "lock", NULL);
        int lock = is_idle(path, before_ms) ? files_lock(path, FALSE, NULL) : -1;
        if (lock < 0)
            continue;
        gboolean idle = is_idle(path, before_ms);
        gboolean ok =
            !idle || dry_run || (remove_repository(dir, error) && files_remove_tree(dir, error));
        close(lock);
        if (!ok)
            return NULL;
        if (idle)
            g_ptr_array_add(expired, g_steal_pointer(&dir));
    }
    g_ptr_array_add(expired, NULL);
    return (GStrv)g_ptr_array_free(g_steal_pointer(&expired), FALSE);
}
