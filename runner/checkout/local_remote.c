/* A repository that is a folder on this machine. libgit2's own local transport packs every ref on
 * each fetch, and fails on a shallow clone; copying the objects that are missing does neither. */
#include <string.h>

#include "mpitally/util/crash_point.h"
#include "runner/checkout/internal.h"

G_DEFINE_AUTOPTR_CLEANUP_FUNC(git_odb_object, git_odb_object_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(git_reference_iterator, git_reference_iterator_free)

typedef struct {
    git_oid id;
    gboolean expanded; /* what it leads to is above it on the stack, or done */
} Pending;

static void push(GArray *stack, const git_oid *id)
{
    Pending pending = {.id = *id};
    g_array_append_val(stack, pending);
}

static void push_children(GArray *stack, const git_object *object)
{
    if (git_object_type(object) == GIT_OBJECT_TAG) {
        push(stack, git_tag_target_id((const git_tag *)object));
    } else if (git_object_type(object) == GIT_OBJECT_COMMIT) {
        const git_commit *commit = (const git_commit *)object;
        push(stack, git_commit_tree_id(commit));
        for (guint i = 0; i < git_commit_parentcount(commit); i++)
            push(stack, git_commit_parent_id(commit, i));
    } else if (git_object_type(object) == GIT_OBJECT_TREE) {
        for (size_t i = 0; i < git_tree_entrycount((const git_tree *)object); i++) {
            const git_tree_entry *entry = git_tree_entry_byindex((const git_tree *)object, i);
            if (git_tree_entry_type(entry) != GIT_OBJECT_COMMIT)
                push(stack, git_tree_entry_id(entry));
        }
    }
}

/* Takes the top of the stack one step further. */
static int import_step(Mirror *mirror, git_odb *from, GArray *stack)
{
    Pending *top = &g_array_index(stack, Pending, stack->len - 1);
    g_autoptr(git_object) object = NULL;
    g_autoptr(git_odb_object) raw = NULL;
    git_oid id = top->id;

    if (!top->expanded && !git_odb_exists(mirror->odb, &id)) {
        int result = git_object_lookup(&object, mirror->folder, &id, GIT_OBJECT_ANY);
        if (result == 0) {
            top->expanded = TRUE;
            push_children(stack, object);
        }
        /* A shallow or partial clone lacks some; checking out a tree tells whether that matters. */
        if (result != GIT_ENOTFOUND)
            return result;
    }
    gboolean wanted = top->expanded;
    g_array_set_size(stack, stack->len - 1);
    if (!wanted)
        return 0;
    if (git_odb_read(&raw, from, &id) < 0)
        return -1;
    crash_point();
    return git_odb_write(&id, mirror->odb, git_odb_object_data(raw), git_odb_object_size(raw),
                         git_odb_object_type(raw));
}

gboolean folder_import(Mirror *mirror, const git_oid *id, GError **error)
{
    g_autoptr(GArray) stack = g_array_new(FALSE, FALSE, sizeof(Pending));
    g_autoptr(git_odb) from = NULL;
    int result = git_repository_odb(&from, mirror->folder);

    if (!git_oid_is_zero(id))
        push(stack, id);
    while (result >= 0 && stack->len > 0)
        result = import_step(mirror, from, stack);
    return checkout_ok(result, error, "cannot copy from %s", mirror->address);
}

void folder_resolve(git_repository *folder, const char *revision, git_oid *id)
{
    g_autoptr(git_object) object = NULL;
    g_autoptr(git_object) commit = NULL;
    gboolean found = git_revparse_single(&object, folder, revision) == 0 &&
                     git_object_peel(&commit, object, GIT_OBJECT_COMMIT) == 0;

    *id = found ? *git_object_id(commit) : (git_oid){{0}};
}

static gboolean import_tags(Mirror *mirror, GError **error)
{
    g_autoptr(git_reference_iterator) each = NULL;
    g_autoptr(GString) lines = g_string_new(NULL);
    git_reference *next = NULL;

    if (!checkout_ok(git_reference_iterator_glob_new(&each, mirror->folder, "refs/tags/*"), error,
                     "cannot list the tags of %s", mirror->address))
        return FALSE;
    while (git_reference_next(&next, each) == 0) {
        g_autoptr(git_reference) tag = next;
        const git_oid *id = git_reference_target(tag);
        if (id && !folder_import(mirror, id, error))
            return FALSE;
        if (id && git_odb_exists(mirror->odb, id))
            g_string_append_printf(lines, "%s %s\n", git_oid_tostr_s(id), git_reference_name(tag));
    }
    return mirror_set_tags(mirror, lines->str, error);
}

gboolean folder_update(Mirror *mirror, const char *const *names, git_oid *ids, GError **error)
{
    for (guint i = 0; names[i]; i++) {
        int valid = git_reference_is_valid_name(names[i]);
        if (valid)
            folder_resolve(mirror->folder, names[i], &ids[i]);
        /* A fresh clone has its other branches only under origin. */
        if (valid && git_oid_is_zero(&ids[i]) && g_str_has_prefix(names[i], "refs/heads/")) {
            g_autofree char *tracking =
                g_strconcat("refs/remotes/origin/", names[i] + strlen("refs/heads/"), NULL);
            folder_resolve(mirror->folder, tracking, &ids[i]);
        }
        if (!folder_import(mirror, &ids[i], error))
            return FALSE;
    }
    return import_tags(mirror, error);
}

gboolean folder_list(const char *folder, cJSON *answer, GError **error)
{
    g_autoptr(git_repository) repo = folder_open(folder, error);
    g_autoptr(git_reference_iterator) each = NULL;
    g_autoptr(git_reference) head = NULL;
    git_reference *next = NULL;

    if (!repo || !checkout_ok(git_reference_iterator_glob_new(&each, repo, "refs/heads/*"), error,
                              "cannot list the branches of %s", folder))
        return FALSE;
    gboolean on_branch = git_repository_head(&head, repo) == 0 && git_reference_is_branch(head);
    json_add_string(answer, "default_branch", on_branch ? git_reference_shorthand(head) : NULL);
    cJSON *branches = cJSON_AddObjectToObject(answer, "branches");
    while (git_reference_next(&next, each) == 0) {
        g_autoptr(git_reference) branch = next;
        if (git_reference_target(branch))
            json_add_string(branches, git_reference_name(branch) + strlen("refs/heads/"),
                            git_oid_tostr_s(git_reference_target(branch)));
    }
    return TRUE;
}
