/* The index of a working folder. libgit2 cannot read a split or a sparse one, nor before 1.8 one
 * without a checksum. git, which wrote it, lists the entries of those. */
#include <git2/sys/repository.h>
#include <string.h>

#include "mpitally/util/child.h"
#include "runner/checkout/internal.h"

#define LIST_TIMEOUT_MS 600000

/* "TAG MODE HASH STAGE\tPATH". The tag is S for a file that a sparse checkout leaves out. */
static int add_entry(git_index *index, const char *line)
{
    git_index_entry entry = {0};
    char *hash = NULL;
    const char *tab = strchr(line, '\t');

    if (!tab)
        return -1;
    entry.mode = (guint32)g_ascii_strtoull(line + 1, &hash, 8);
    entry.path = tab + 1;
    entry.flags_extended = *line == 'S' ? GIT_INDEX_ENTRY_SKIP_WORKTREE : 0;
    if (tab - hash <= GIT_OID_HEXSZ || git_oid_fromstrn(&entry.id, hash + 1, GIT_OID_HEXSZ) < 0)
        return -1;
    return git_index_add(index, &entry);
}

static git_index *list_with_git(const char *dir, GError **error)
{
    /* The monitor is a program that the folder's configuration names. */
    const char *const argv[] = {
        "git", "-C", dir, "-c", "core.fsmonitor=", "ls-files", "-t", "-z", "--stage", NULL};
    g_autoptr(Child) git = child_start(argv, CHILD_PIPES | CHILD_DIES_WITH_PARENT, error);
    g_autoptr(git_index) index = NULL;

    if (!git)
        return NULL;
    if (!child_wait(git, LIST_TIMEOUT_MS) || child_exit_code(git) != 0) {
        g_autofree char *why = child_complaint(git->errors->str, "git ls-files failed");
        checkout_fail(error, FAULT_LASTING, "%s", why);
        return NULL;
    }
    int result = git_index_new(&index);
    for (gsize at = 0; result == 0 && at < git->output->len;
         at += strlen(git->output->str + at) + 1)
        result = add_entry(index, git->output->str + at);
    return checkout_ok(result, error, "git lists a bad entry") ? g_steal_pointer(&index) : NULL;
}

git_index *index_open(git_repository *repo, GError **error)
{
    g_autoptr(git_index) index = NULL;
    g_autoptr(GError) cause = NULL;
    const char *dir = git_repository_workdir(repo);

    if (git_repository_index(&index, repo) == 0)
        return g_steal_pointer(&index);
    index = list_with_git(dir, &cause);
    if (!index) {
        checkout_fail(error, FAULT_LASTING, "cannot read the index of %s: %s", dir, cause->message);
        return NULL;
    }
    /* The ignore rules and filters would try to read it again. */
    git_repository_set_index(repo, index);
    return g_steal_pointer(&index);
}
