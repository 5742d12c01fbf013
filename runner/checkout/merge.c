/* Merges a head into its base inside the mirror, and lists what the head adds. */
#include <string.h>

#include "mpitally/util/crash_point.h"
#include "runner/checkout/internal.h"

#define MAX_COMMITS 1000
#define QUICK_RENAME_LIMIT 1000
/* git's own default. */
#define MAX_RENAME_PAIRS ((guint64)7000 * 7000)

G_DEFINE_AUTOPTR_CLEANUP_FUNC(git_diff, git_diff_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(git_revwalk, git_revwalk_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(git_index_conflict_iterator, git_index_conflict_iterator_free)

gboolean merge_write_commit(git_repository *repo, const git_oid *tree, const git_commit **parents,
                            int count, const char *message, git_oid *commit, GError **error)
{
    g_autoptr(git_signature) author = NULL;
    g_autoptr(git_tree) files = NULL;
    git_time_t time = 0;

    for (int i = 0; i < count; i++)
        time = MAX(time, git_commit_time(parents[i]));
    int result = git_signature_new(&author, "mpitally", "mpitally@localhost", time, 0);
    if (result == 0)
        result = git_tree_lookup(&files, repo, tree);
    crash_point();
    /* The type of git_commit_create's array differs between versions. */
    if (result == 0)
        result =
            git_commit_create_v(commit, repo, NULL, author, author, NULL, message, files, count,
                                count > 0 ? parents[0] : NULL, count > 1 ? parents[1] : NULL);
    return checkout_ok(result, error, "cannot commit to the mirror");
}

/* libgit2's own walks fail at the edge of a shallow history. This one gives the hashes of a
 * commit's ancestors; with stop, it ends at the nearest one in that set, and sets met. */
static GHashTable *walk_shallow(git_repository *repo, const git_oid *start, GHashTable *stop,
                                git_oid *met)
{
    GHashTable *seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GArray) queue = g_array_new(FALSE, FALSE, sizeof(git_oid));

    g_array_append_vals(queue, start, 1);
    for (guint i = 0; i < queue->len; i++) {
        git_oid id = g_array_index(queue, git_oid, i);
        g_autoptr(git_commit) commit = NULL;
        if (git_commit_lookup(&commit, repo, &id) < 0 ||
            !g_hash_table_add(seen, g_strdup(git_oid_tostr_s(&id))))
            continue;
        if (stop && g_hash_table_contains(stop, git_oid_tostr_s(&id))) {
            *met = id;
            break;
        }
        for (guint j = 0; j < git_commit_parentcount(commit); j++)
            g_array_append_vals(queue, git_commit_parent_id(commit, j), 1);
    }
    return seen;
}

static gboolean find_ancestor(const Mirror *mirror, const git_oid *base, const git_oid *head,
                              git_oid *ancestor, GError **error)
{
    *ancestor = (git_oid){{0}};
    if (mirror->shallow) {
        g_autoptr(GHashTable) of_base = walk_shallow(mirror->repo, base, NULL, NULL);
        g_hash_table_unref(walk_shallow(mirror->repo, head, of_base, ancestor));
        return !git_oid_is_zero(ancestor) ||
               checkout_fail(error, FAULT_LASTING,
                             "%s is too shallow to merge with the base; run git fetch --unshallow",
                             mirror->address);
    }
    int result = git_merge_base(ancestor, mirror->repo, base, head);
    if (result == GIT_ENOTFOUND)
        return checkout_fail(error, FAULT_CODE, "the head and the base have no commit in common");
    return checkout_ok(result, error, "cannot compare the head with the base");
}

/* The trees of the common ancestor and of the two sides. */
typedef struct {
    git_tree *before, *ours, *theirs;
} MergeTrees;

static void merge_trees_clear(MergeTrees *trees)
{
    git_tree_free(trees->before);
    git_tree_free(trees->ours);
    git_tree_free(trees->theirs);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(MergeTrees, merge_trees_clear)

/* The comparisons that it takes to find a side's renames: each deleted file with each added. */
static guint64 count_rename_pairs(git_repository *repo, git_tree *before, git_tree *after)
{
    g_autoptr(git_diff) diff = NULL;

    if (git_diff_tree_to_tree(&diff, repo, before, after, NULL) < 0)
        return G_MAXUINT64;
    return (guint64)git_diff_num_deltas_of_type(diff, GIT_DELTA_DELETED) *
           git_diff_num_deltas_of_type(diff, GIT_DELTA_ADDED);
}

static int merge_once(const Mirror *mirror, const git_commit **sides, const MergeTrees *trees,
                      guint rename_limit, git_index **index)
{
    git_merge_options options;

    git_merge_options_init(&options, GIT_MERGE_OPTIONS_VERSION);
    options.target_limit = rename_limit;
    if (!mirror->shallow)
        return git_merge_commits(index, mirror->repo, sides[0], sides[1], &options);
    return git_merge_trees(index, mirror->repo, trees->before, trees->ours, trees->theirs,
                           &options);
}

/* Among many added files, libgit2 looks only for renames without a change. Looking for all is slow,
 * so that is done only where there seems to be a conflict. */
static int merge_index(const Mirror *mirror, const git_commit **sides, const git_oid *ancestor,
                       git_index **index)
{
    g_autoptr(git_commit) common = NULL;
    g_auto(MergeTrees) trees = {0};

    if (git_commit_lookup(&common, mirror->repo, ancestor) < 0 ||
        git_commit_tree(&trees.before, common) < 0 || git_commit_tree(&trees.ours, sides[0]) < 0 ||
        git_commit_tree(&trees.theirs, sides[1]) < 0)
        return -1;
    int result = merge_once(mirror, sides, &trees, QUICK_RENAME_LIMIT, index);
    if (result < 0 || !git_index_has_conflicts(*index))
        return result;
    if (count_rename_pairs(mirror->repo, trees.before, trees.ours) > MAX_RENAME_PAIRS ||
        count_rename_pairs(mirror->repo, trees.before, trees.theirs) > MAX_RENAME_PAIRS)
        return 0;
    g_clear_pointer(index, git_index_free);
    return merge_once(mirror, sides, &trees, G_MAXINT, index);
}

static gboolean list_conflicts(git_index *index, cJSON *answer, GError **error)
{
    g_autoptr(git_index_conflict_iterator) each = NULL;
    const git_index_entry *before = NULL;
    const git_index_entry *ours = NULL;
    const git_index_entry *theirs = NULL;

    if (!checkout_ok(git_index_conflict_iterator_new(&each, index), error, "cannot merge"))
        return FALSE;
    g_autoptr(GPtrArray) paths = g_ptr_array_new();
    while (git_index_conflict_next(&before, &ours, &theirs, each) == 0) {
        const git_index_entry *side = theirs ? theirs : ours;
        g_ptr_array_add(paths, (gpointer)(side ? side : before)->path);
    }
    g_ptr_array_add(paths, NULL);
    json_add_strv(answer, "conflicts", (char *const *)paths->pdata);
    return TRUE;
}

gboolean merge_commits(const Mirror *mirror, const git_oid *base, const git_oid *head,
                       git_oid *merged, cJSON *answer, GError **error)
{
    g_autoptr(git_commit) ours = NULL;
    g_autoptr(git_commit) theirs = NULL;
    g_autoptr(git_index) index = NULL;
    git_oid ancestor;
    git_oid tree;

    if (!find_ancestor(mirror, base, head, &ancestor, error))
        return FALSE;
    if (git_oid_equal(&ancestor, base) || git_oid_equal(&ancestor, head)) {
        *merged = git_oid_equal(&ancestor, base) ? *head : *base;
        return TRUE;
    }
    if (!checkout_ok(git_commit_lookup(&ours, mirror->repo, base), error, "cannot read the base") ||
        !checkout_ok(git_commit_lookup(&theirs, mirror->repo, head), error, "cannot read the head"))
        return FALSE;
    const git_commit *sides[] = {ours, theirs};
    if (!checkout_ok(merge_index(mirror, sides, &ancestor, &index), error, "cannot merge"))
        return FALSE;
    if (git_index_has_conflicts(index))
        return list_conflicts(index, answer, error);

    g_autofree char *head_hash = g_strdup(git_oid_tostr_s(head));
    g_autofree char *message =
        g_strdup_printf("Merge %s into %s\n", head_hash, git_oid_tostr_s(base));
    return checkout_ok(git_index_write_tree_to(&tree, index, mirror->repo), error,
                       "cannot merge") &&
           merge_write_commit(mirror->repo, &tree, sides, 2, message, merged, error);
}

/* The hashes of the commits that the head has and the base lacks. */
static GHashTable *added_commits(const Mirror *mirror, const git_oid *base, const git_oid *head)
{
    g_autoptr(git_revwalk) walk = NULL;
    git_oid id;

    if (mirror->shallow) {
        g_autoptr(GHashTable) of_base = walk_shallow(mirror->repo, base, NULL, NULL);
        g_autoptr(GList) hashes = g_hash_table_get_keys(of_base);
        GHashTable *of_head = walk_shallow(mirror->repo, head, NULL, NULL);
        for (const GList *hash = hashes; hash; hash = hash->next)
            g_hash_table_remove(of_head, hash->data);
        return of_head;
    }
    if (git_revwalk_new(&walk, mirror->repo) < 0 || git_revwalk_push(walk, head) < 0 ||
        git_revwalk_hide(walk, base) < 0)
        return NULL;
    GHashTable *added = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    while (git_revwalk_next(&id, walk) == 0)
        g_hash_table_add(added, g_strdup(git_oid_tostr_s(&id)));
    return added;
}

gboolean merge_list_commits(const Mirror *mirror, const git_oid *base, const git_oid *head,
                            cJSON *list, GError **error)
{
    g_autoptr(GHashTable) added = added_commits(mirror, base, head);
    git_oid id = *head;

    if (!added)
        return checkout_ok(-1, error, "cannot list the commits");
    for (int i = 0; i < MAX_COMMITS && g_hash_table_contains(added, git_oid_tostr_s(&id)); i++) {
        g_autoptr(git_commit) commit = NULL;
        if (!checkout_ok(git_commit_lookup(&commit, mirror->repo, &id), error,
                         "cannot list the commits"))
            return FALSE;
        cJSON *item = cJSON_CreateObject();
        json_add_string(item, "id", git_oid_tostr_s(&id));
        json_add_string(item, "subject", git_commit_summary(commit));
        if (i == 0)
            cJSON_AddItemToArray(list, item);
        else
            cJSON_InsertItemInArray(list, 0, item);
        if (git_commit_parentcount(commit) == 0)
            break;
        id = *git_commit_parent_id(commit, 0);
    }
    return TRUE;
}
