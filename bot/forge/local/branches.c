/* Reads a git folder's branches with libgit2. */
#include "bot/forge/local/branches.h"

#include <git2.h>
#include <string.h>

#include "mpitally/util/error.h"
#include "mpitally/util/text.h"

G_DEFINE_AUTOPTR_CLEANUP_FUNC(git_repository, git_repository_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(git_reference, git_reference_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(git_branch_iterator, git_branch_iterator_free)

static int read_tips(git_repository *git, GHashTable *tips)
{
    g_autoptr(git_branch_iterator) iterator = NULL;
    int code = git_branch_iterator_new(&iterator, git, GIT_BRANCH_LOCAL);

    while (code == 0) {
        g_autoptr(git_reference) ref = NULL;
        git_branch_t type = GIT_BRANCH_LOCAL;
        git_oid tip;

        code = git_branch_next(&ref, &type, iterator);
        if (code == 0 && git_reference_name_to_id(&tip, git, git_reference_name(ref)) == 0)
            g_hash_table_insert(tips, g_strdup(git_reference_name(ref) + strlen("refs/heads/")),
                                g_strdup(git_oid_tostr_s(&tip)));
    }
    return code == GIT_ITEROVER ? 0 : code;
}

/* The branch that a symbolic reference names after that prefix, or NULL. */
static char *branch_behind(git_repository *git, const char *name, const char *prefix)
{
    g_autoptr(git_reference) ref = NULL;
    const char *target =
        git_reference_lookup(&ref, git, name) == 0 ? git_reference_symbolic_target(ref) : NULL;

    return target && g_str_has_prefix(target, prefix) ? g_strdup(target + strlen(prefix)) : NULL;
}

/* In a working folder, HEAD is most often the very branch that is to be tested. */
static char *usual_base(git_repository *git, GHashTable *tips)
{
    g_autofree char *head = branch_behind(git, "HEAD", "refs/heads/");
    g_autofree char *origin =
        branch_behind(git, "refs/remotes/origin/HEAD", "refs/remotes/origin/");
    const char *guesses[] = {git_repository_is_bare(git) ? head : NULL, "main", "master", origin,
                             head};

    for (gsize i = 0; i < G_N_ELEMENTS(guesses); i++) {
        if (guesses[i] && g_hash_table_contains(tips, guesses[i]))
            return g_strdup(guesses[i]);
    }
    return NULL;
}

Branches *branches_read(const RepoConfig *repo, GError **error)
{
    static gsize started;

    if (g_once_init_enter(&started)) {
        git_libgit2_init();
        g_once_init_leave(&started, 1);
    }
    if (!repo->clone) {
        error_input(error, "%s needs `clone`, the git folder that holds its branches", repo->name);
        return NULL;
    }
    g_autofree char *from_url = g_filename_from_uri(repo->clone, NULL, NULL);
    g_autoptr(git_repository) git = NULL;
    g_autoptr(Branches) branches = g_new0(Branches, 1);

    branches->tips = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    if (git_repository_open(&git, from_url ? from_url : repo->clone) != 0 ||
        read_tips(git, branches->tips) != 0) {
        const git_error *cause = git_error_last();
        error_input(error,
                    "the embedded forge needs a git folder as `clone`, and cannot read %s: %s",
                    repo->clone, cause ? cause->message : "unknown error");
        return NULL;
    }
    branches->usual_base = usual_base(git, branches->tips);
    return g_steal_pointer(&branches);
}

const char *branches_tip(const Branches *branches, const char *name, GError **error)
{
    const char *tip = g_hash_table_lookup(branches->tips, name);

    if (tip)
        return tip;
    g_autofree gpointer *names = g_hash_table_get_keys_as_array(branches->tips, NULL);
    const char *near = text_nearest(name, (const char *const *)names);
    if (near)
        error_input(error, "there is no branch \"%s\" (did you mean \"%s\"?)", name, near);
    else
        error_input(error, "there is no branch \"%s\"", name);
    return NULL;
}

void branches_free(Branches *branches)
{
    if (!branches)
        return;
    g_hash_table_unref(branches->tips);
    g_free(branches->usual_base);
    g_free(branches);
}
