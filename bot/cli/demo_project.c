/* Makes the demo's git repository and configuration from the files in configs/demo. */
#include "bot/cli/demo.h"

#include <git2.h>

#include "mpitally/util/embed.h"
#include "mpitally/util/error.h"
#include "mpitally/util/files.h"

EMBED(demo_site, "configs/demo/mpitally.yml");
EMBED(demo_makefile, "configs/demo/Makefile");
EMBED(demo_header, "configs/demo/pario.h");
EMBED(demo_library, "configs/demo/pario.c");
EMBED(demo_allreduce, "configs/demo/tests/allreduce.c");
EMBED(demo_datatype, "configs/demo/tests/datatype.c");
EMBED(demo_preallocate, "configs/demo/tests/preallocate.c");
EMBED(demo_scratch_mount, "configs/demo/tests/scratch_mount.c");
EMBED(demo_split_comm, "configs/demo/tests/split_comm.c");

G_DEFINE_AUTOPTR_CLEANUP_FUNC(git_repository, git_repository_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(git_index, git_index_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(git_tree, git_tree_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(git_object, git_object_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(git_signature, git_signature_free)

static char *replace(const char *text, const char *old, const char *new)
{
    g_auto(GStrv) parts = g_strsplit(text, old, -1);
    return g_strjoinv(new, parts);
}

static gboolean put(const char *dir, const char *name, const char *text, GError **error)
{
    g_autofree char *path = g_build_filename(dir, name, NULL);
    g_autofree char *folder = g_path_get_dirname(path);

    return files_make_dir(folder, error) && files_write(path, text, -1, error);
}

/* Commits the project with this library on a branch, which starts where the last commit was. */
static gboolean commit(const char *dir, const char *branch, const char *library,
                       const char *subject, GError **error)
{
    g_autofree char *path = g_build_filename(dir, "pario", NULL);
    g_autofree char *ref = g_strconcat("refs/heads/", branch, NULL);
    g_autoptr(git_repository) repo = NULL;
    g_autoptr(git_index) index = NULL;
    g_autoptr(git_tree) tree = NULL;
    g_autoptr(git_object) parent = NULL;
    g_autoptr(git_signature) author = NULL;
    git_oid id;

    if (!put(path, "pario.c", library, error))
        return FALSE;
    git_libgit2_init();
    if (git_repository_init(&repo, path, FALSE) == 0)
        git_revparse_single(&parent, repo, "HEAD");
    if (!repo || git_repository_index(&index, repo) ||
        git_index_add_all(index, &(git_strarray){0}, GIT_INDEX_ADD_FORCE, NULL, NULL) ||
        git_index_write(index) || git_index_write_tree(&id, index) ||
        git_tree_lookup(&tree, repo, &id) ||
        git_signature_now(&author, "mpitally demo", "demo@example.invalid") ||
        git_commit_create_v(&id, repo, ref, author, author, NULL, subject, tree, parent != NULL,
                            parent) ||
        git_repository_set_head(repo, ref))
        return error_service(error, "cannot commit in %s: %s", path, git_error_last()->message);
    return TRUE;
}

static gboolean write_site(const char *dir, gboolean sandbox, GError **error)
{
    g_autofree char *scratch = g_build_filename(dir, "scratch", NULL);
    g_autofree char *mount = g_build_filename(scratch, "mount", NULL);
    /* JSON is YAML, and quotes any path. */
    g_autoptr(cJSON) values = cJSON_CreateObject();
    json_add_strv(values, "write", (char *[]){scratch, NULL});
    g_autofree char *sandboxed = json_print(values);
    json_add_string(values, "mount", mount);
    g_autofree char *quoted = json_print(json_get(values, "mount"));
    g_autofree char *half = replace(demo_site, "@SANDBOX@", sandbox ? sandboxed : "false");
    g_autofree char *site = replace(half, "@SCRATCH@", quoted);

    return files_make_dir(scratch, error) && put(dir, "mpitally.yml", site, error);
}

gboolean demo_create(const char *dir, gboolean sandbox, GError **error)
{
    const char *const files[][2] = {{"pario/Makefile", demo_makefile},
                                    {"pario/pario.h", demo_header},
                                    {"pario/tests/allreduce.c", demo_allreduce},
                                    {"pario/tests/datatype.c", demo_datatype},
                                    {"pario/tests/preallocate.c", demo_preallocate},
                                    {"pario/tests/scratch_mount.c", demo_scratch_mount},
                                    {"pario/tests/split_comm.c", demo_split_comm}};
    g_autofree char *shrinks = replace(demo_library, "size > now ? size : now", "size");
    g_autofree char *hangs =
        replace(shrinks, "MPI_File_open(comm,",
                "MPI_File_open(comm == MPI_COMM_SELF ? comm : MPI_COMM_WORLD,");

    for (guint i = 0; i < G_N_ELEMENTS(files); i++) {
        if (!put(dir, files[i][0], files[i][1], error))
            return FALSE;
    }
    return write_site(dir, sandbox, error) &&
           commit(dir, "main", demo_library, "Add the library and its tests", error) &&
           commit(dir, DEMO_BRANCH, shrinks, "Preallocate without comparing sizes", error) &&
           commit(dir, DEMO_BRANCH, hangs, "Open shared files on all ranks", error);
}

gboolean demo_mend(const char *dir, GError **error)
{
    return commit(dir, DEMO_BRANCH, demo_library, "Keep the size and the communicator", error);
}
