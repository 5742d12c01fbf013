/* Checks out one commit as a repository of its own. The commit may be a stranger's, and need not
 * have been made by git, so its trees are looked over before anything is written. */
#include <string.h>

#include "mpitally/util/files.h"
#include "runner/checkout/internal.h"

/* A few trees that name each other many times could otherwise describe billions of files. */
#define MAX_ENTRIES 2000000
#define MAX_PATH_BYTES 3000

typedef struct {
    git_repository *repo;
    GHashTable *links;
    gsize entries;
    GError **error;
} Survey;

static gboolean survey_tree(Survey *survey, const git_oid *id, const char *prefix)
{
    g_autoptr(git_tree) tree = NULL;
    g_autoptr(GHashTable) names = g_hash_table_new(g_str_hash, g_str_equal);

    if (!checkout_ok(git_tree_lookup(&tree, survey->repo, id), survey->error, "cannot read a tree"))
        return FALSE;
    for (size_t i = 0; i < git_tree_entrycount(tree); i++) {
        const git_tree_entry *entry = git_tree_entry_byindex(tree, i);
        const char *name = git_tree_entry_name(entry);
        g_autofree char *path = g_strconcat(prefix, name, NULL);
        /* A link and a folder of one name would write outside the tree. */
        if (!g_hash_table_add(names, (gpointer)name) || strchr(name, '/') ||
            strcmp(name, ".") == 0 || strcmp(name, "..") == 0 ||
            g_ascii_strcasecmp(name, ".git") == 0 || strlen(path) > MAX_PATH_BYTES)
            return checkout_fail(survey->error, FAULT_CODE, "the commit has an unsafe path: %.200s",
                                 path);
        if (++survey->entries > MAX_ENTRIES)
            return checkout_fail(survey->error, FAULT_CODE,
                                 "the commit has more than the limit of 2,000,000 files");
        if (git_tree_entry_type(entry) == GIT_OBJECT_COMMIT) {
            git_oid *link = g_new(git_oid, 1);
            *link = *git_tree_entry_id(entry);
            g_hash_table_insert(survey->links, g_steal_pointer(&path), link);
        } else if (git_tree_entry_type(entry) == GIT_OBJECT_TREE) {
            g_autofree char *inside = g_strconcat(path, "/", NULL);
            if (!survey_tree(survey, git_tree_entry_id(entry), inside))
                return FALSE;
        }
    }
    return TRUE;
}

/* libgit2 reads .gitmodules from the disk as any configuration, following links and includes. */
static gboolean check_gitmodules(git_repository *repo, const git_commit *commit, GError **error)
{
    g_autoptr(git_tree) tree = NULL;
    g_autoptr(git_blob) blob = NULL;

    if (!checkout_ok(git_commit_tree(&tree, commit), error, "cannot read a tree"))
        return FALSE;
    const git_tree_entry *entry = git_tree_entry_byname(tree, ".gitmodules");
    if (!entry)
        return TRUE;
    if (git_tree_entry_filemode(entry) == GIT_FILEMODE_LINK ||
        git_blob_lookup(&blob, repo, git_tree_entry_id(entry)) < 0)
        return checkout_fail(error, FAULT_CODE, ".gitmodules is not a plain file");
    g_autoptr(GRegex) include =
        g_regex_new("\\[\\s*include", G_REGEX_CASELESS | G_REGEX_RAW, 0, NULL);
    return !g_regex_match_full(include, git_blob_rawcontent(blob), (gssize)git_blob_rawsize(blob),
                               0, 0, NULL, NULL) ||
           checkout_fail(error, FAULT_CODE, ".gitmodules includes another file");
}

static gboolean create_repository(const char *dir, const char *origin, Mirror *mirror,
                                  GError **error)
{
    git_repository_init_options options = {.version = GIT_REPOSITORY_INIT_OPTIONS_VERSION};
    g_autoptr(git_repository) repo = NULL;

    options.flags = GIT_REPOSITORY_INIT_MKPATH | GIT_REPOSITORY_INIT_NO_REINIT;
    options.origin_url = origin;
    return files_remove_tree(dir, error) &&
           checkout_ok(git_repository_init_ext(&repo, dir, &options), error, "cannot make %s",
                       dir) &&
           mirror_copy_to(mirror, git_repository_path(repo), error);
}

static gboolean write_files(git_repository *repo, const git_commit *commit, GError **error)
{
    git_checkout_options options = {.version = GIT_CHECKOUT_OPTIONS_VERSION,
                                    .checkout_strategy = GIT_CHECKOUT_FORCE};

    int result = git_checkout_tree(repo, (const git_object *)commit, &options);
    if (result == 0)
        result = git_repository_set_head_detached(repo, git_commit_id(commit));
    return checkout_ok(result, error, "cannot check out %.7s",
                       git_oid_tostr_s(git_commit_id(commit)));
}

git_repository *tree_write(const char *dir, const char *address, Mirror *mirror,
                           const git_oid *commit, GHashTable *links, GError **error)
{
    g_autoptr(git_repository) repo = NULL;
    g_autoptr(git_commit) head = NULL;
    gboolean created = create_repository(dir, address, mirror, error);

    mirror_close(mirror);
    if (!created || !(repo = folder_open(dir, error)) ||
        !checkout_ok(git_commit_lookup(&head, repo, commit), error, "cannot read the commit"))
        return NULL;

    Survey survey = {.repo = repo, .links = links, .error = error};
    if (!survey_tree(&survey, git_commit_tree_id(head), "") ||
        !check_gitmodules(repo, head, error) || !write_files(repo, head, error))
        return NULL;
    return g_steal_pointer(&repo);
}
