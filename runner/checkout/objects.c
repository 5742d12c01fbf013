/* The files of an object store. A tree gets copies of the mirror's packs as they are: libgit2
 * would compress every object anew to make a pack, and a hard link would let a job change the
 * mirror. The kernel shares the blocks where the file system can. */
#include <errno.h>
#include <fcntl.h>
#include <git2/sys/odb_backend.h>
#include <glib/gstdio.h>
#include <string.h>
#include <sys/sendfile.h>
#include <unistd.h>

#include "mpitally/util/crash_point.h"
#include "mpitally/util/error.h"
#include "mpitally/util/files.h"
#include "runner/checkout/internal.h"

#define MAX_LOOSE_OBJECTS 400
#define MAX_SMALL_PACKS 24
#define SMALL_PACK_BYTES ((off_t)4 * 1024 * 1024)
#define COPY_BYTES ((size_t)1 << 30)

G_DEFINE_AUTOPTR_CLEANUP_FUNC(git_packbuilder, git_packbuilder_free)

static gboolean copy_bytes(int from, int to)
{
    for (;;) {
        ssize_t copied = copy_file_range(from, NULL, to, NULL, COPY_BYTES, 0);
        if (copied < 0)
            copied = sendfile(to, from, NULL, COPY_BYTES);
        if (copied <= 0)
            return copied == 0;
    }
}

gboolean objects_copy_file(const char *from_dir, const char *to_dir, const char *name,
                           GError **error)
{
    g_autofree char *from_path = g_build_filename(from_dir, name, NULL);
    g_autofree char *to_path = g_build_filename(to_dir, name, NULL);
    int from = open(from_path, O_RDONLY | O_CLOEXEC);

    if (from < 0)
        return errno == ENOENT || error_errno(error, "cannot read %s", from_path);
    int to = open(to_path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
    gboolean ok = to >= 0 && copy_bytes(from, to);
    ok = (to >= 0 && close(to) == 0 && ok) || error_errno(error, "cannot write %s", to_path);
    close(from);
    return ok;
}

static gboolean is_fan_out(const char *name)
{
    return strlen(name) == 2 && g_ascii_isxdigit(name[0]) && g_ascii_isxdigit(name[1]);
}

/* The names, from dir, of the loose objects, the packs and their indexes. */
static GPtrArray *list_files(const char *dir)
{
    GPtrArray *files = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GDir) top = g_dir_open(dir, 0, NULL);

    for (const char *folder; top && (folder = g_dir_read_name(top));) {
        gboolean packs = strcmp(folder, "pack") == 0;
        g_autofree char *path = g_build_filename(dir, folder, NULL);
        g_autoptr(GDir) inside = packs || is_fan_out(folder) ? g_dir_open(path, 0, NULL) : NULL;
        for (const char *name; inside && (name = g_dir_read_name(inside));) {
            if (packs ? g_str_has_suffix(name, ".pack") || g_str_has_suffix(name, ".idx")
                      : g_ascii_isxdigit(*name))
                g_ptr_array_add(files, g_build_filename(folder, name, NULL));
        }
    }
    return files;
}

static gboolean is_empty(const char *dir, const char *name)
{
    g_autofree char *path = g_build_filename(dir, name, NULL);
    GStatBuf status;

    return g_stat(path, &status) == 0 && status.st_size == 0;
}

gboolean objects_copy(const char *from, const char *to, GError **error)
{
    g_autoptr(GPtrArray) files = list_files(from);

    for (guint i = 0; i < files->len; i++) {
        g_autofree char *folder = g_path_get_dirname(files->pdata[i]);
        g_autofree char *path = g_build_filename(to, folder, NULL);
        if (is_empty(from, files->pdata[i]))
            continue;
        if (!files_make_dir(path, error) || !objects_copy_file(from, to, files->pdata[i], error))
            return FALSE;
    }
    return TRUE;
}

gboolean objects_any_empty(const char *dir)
{
    g_autoptr(GPtrArray) files = list_files(dir);

    for (guint i = 0; i < files->len; i++) {
        if (is_empty(dir, files->pdata[i]))
            return TRUE;
    }
    return FALSE;
}

static char *with_suffix(const char *path, const char *suffix)
{
    return g_strdup_printf("%.*s%s", (int)(strrchr(path, '.') - path), path, suffix);
}

/* A pack and its index are put in place one after the other. */
static gboolean is_half_a_pack(const char *path)
{
    gboolean index = g_str_has_suffix(path, ".idx");

    if (!index && !g_str_has_suffix(path, ".pack"))
        return FALSE;
    g_autofree char *other = with_suffix(path, index ? ".pack" : ".idx");
    return !g_file_test(other, G_FILE_TEST_EXISTS);
}

void objects_sweep(const char *dir)
{
    g_autoptr(GDir) listing = g_dir_open(dir, 0, NULL);

    for (const char *name; listing && (name = g_dir_read_name(listing));) {
        g_autofree char *path = g_build_filename(dir, name, NULL);
        if (g_str_has_suffix(name, ".lock") || strstr(name, "_git2_") || is_half_a_pack(path))
            g_unlink(path);
        else if (!is_fan_out(name))
            objects_sweep(path);
    }
}

static int pack_object(const git_oid *id, void *builder)
{
    return git_packbuilder_insert(builder, id, NULL);
}

/* Writes one pack with the objects of these files, and gives its name. */
static int write_pack(git_repository *repo, const char *dir, const GPtrArray *files, char **name)
{
    g_autoptr(git_odb) odb = NULL;
    g_autoptr(git_packbuilder) builder = NULL;
    g_autofree char *pack_dir = g_build_filename(dir, "pack", NULL);
    git_odb_backend *backend = NULL;

    if (git_odb_new(&odb) < 0 || git_odb_backend_loose(&backend, dir, -1, 0, 0, 0) < 0 ||
        git_odb_add_backend(odb, backend, 1) < 0)
        return -1;
    for (guint i = 0; i < files->len; i++) {
        if (g_str_has_suffix(files->pdata[i], ".idx") &&
            (git_odb_backend_one_pack(&backend, files->pdata[i]) < 0 ||
             git_odb_add_backend(odb, backend, 1) < 0))
            return -1;
    }
    if (git_packbuilder_new(&builder, repo) < 0 || git_odb_foreach(odb, pack_object, builder) < 0)
        return -1;
    git_libgit2_opts(GIT_OPT_ENABLE_FSYNC_GITDIR, 1);
    int result = git_packbuilder_write(builder, pack_dir, 0, NULL, NULL);
    git_libgit2_opts(GIT_OPT_ENABLE_FSYNC_GITDIR, 0);
    *name = result < 0 ? NULL : g_strdup(git_oid_tostr_s(git_packbuilder_hash(builder)));
    return result;
}

gboolean objects_compact(git_repository *repo, const char *dir, GError **error)
{
    g_autoptr(GPtrArray) all = list_files(dir);
    g_autoptr(GPtrArray) joined = g_ptr_array_new_with_free_func(g_free);
    g_autofree char *name = NULL;
    guint packs = 0;

    for (guint i = 0; i < all->len; i++) {
        g_autofree char *path = g_build_filename(dir, all->pdata[i], NULL);
        GStatBuf status;
        if (!g_str_has_prefix(all->pdata[i], "pack/")) {
            g_ptr_array_add(joined, g_steal_pointer(&path));
        } else if (g_str_has_suffix(path, ".pack") && g_stat(path, &status) == 0 &&
                   status.st_size < SMALL_PACK_BYTES) {
            g_ptr_array_add(joined, with_suffix(path, ".idx"));
            g_ptr_array_add(joined, g_steal_pointer(&path));
            packs++;
        }
    }
    if (packs <= MAX_SMALL_PACKS && joined->len - 2 * packs <= MAX_LOOSE_OBJECTS)
        return TRUE;
    if (!checkout_ok(write_pack(repo, dir, joined, &name), error, "cannot repack %s", dir))
        return FALSE;
    for (guint i = 0; i < joined->len; i++) {
        if (!strstr(joined->pdata[i], name))
            g_unlink(joined->pdata[i]);
        if (i == 0)
            crash_point();
    }
    return TRUE;
}
