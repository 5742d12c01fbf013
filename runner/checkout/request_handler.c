/* Carries out a request: resolve, check out or list. */
#include <string.h>

#include "mpitally/util/files.h"
#include "runner/checkout/internal.h"

/* GIT_OPT_SET_OWNER_VALIDATION came with patch releases and backports, so no version tells whether
 * it is there. A libgit2 without it refuses the number, and checks no owner. */
#define OPTION_SET_OWNER_VALIDATION 36

#ifdef __SANITIZE_ADDRESS__
const char *__lsan_default_suppressions(void);

/* libgit2 1.5 leaks PCRE's match data. A GRegex that we lose is still reported, as GLib's block. */
const char *__lsan_default_suppressions(void)
{
    return "leak:libpcre2-8.so\n";
}
#endif

static gboolean parse_hash(const char *text, git_oid *id)
{
    return text && strlen(text) == GIT_OID_HEXSZ && git_oid_fromstr(id, text) == 0;
}

static void add_hash(cJSON *object, const char *key, const git_oid *id)
{
    json_add_string(object, key, git_oid_is_zero(id) ? NULL : git_oid_tostr_s(id));
}

static Mirror *open_main(const CheckoutRemote *remote, GError **error)
{
    const char *address = remote->source_dir ? remote->source_dir : remote->clone;
    return mirror_open(remote, address, remote->source_dir != NULL, error);
}

/* A forge may list a push in its API a moment before git can fetch it. */
static gboolean fail_absent(const Mirror *mirror, const char *kind, const char *name,
                            gboolean may_come, GError **error)
{
    g_autofree char *address = url_public(mirror->address);
    return checkout_fail(error, may_come && !mirror->folder ? FAULT_TRANSIENT : FAULT_LASTING,
                         "%s has no %s %s", address, kind, name);
}

static gboolean need_commit(Mirror *mirror, const char *hash, git_oid *id, GError **error)
{
    if (!parse_hash(hash, id))
        return checkout_fail(error, FAULT_LASTING, "\"%s\" is not the whole hash of a commit",
                             hash ? hash : "");
    return mirror_has(mirror, id) ||
           (mirror_seek(mirror, id, error) &&
            (mirror_has(mirror, id) || fail_absent(mirror, "commit", hash, TRUE, error)));
}

static gboolean resolve_refs(Mirror *mirror, const cJSON *request, git_oid *head, git_oid *base,
                             GError **error)
{
    const char *head_ref = json_string(request, "head_ref");
    const char *base_ref = json_string(request, "base_ref");
    g_autofree char *branch = base_ref ? g_strconcat("refs/heads/", base_ref, NULL) : NULL;
    const char *const names[] = {head_ref ? head_ref : "HEAD", branch, NULL};
    git_oid ids[2] = {{{0}}};

    if (!mirror_update(mirror, names, ids, error))
        return FALSE;
    *head = ids[0];
    *base = ids[1];
    if (base_ref && git_oid_is_zero(base))
        return fail_absent(mirror, "branch", base_ref, FALSE, error);
    if (json_string(request, "head"))
        return need_commit(mirror, json_string(request, "head"), head, error);
    return !git_oid_is_zero(head) ||
           fail_absent(mirror, "ref", names[0], g_str_has_prefix(names[0], "refs/pull/"), error);
}

static gboolean resolve_working(Mirror *mirror, const char *base_ref, git_oid *head, git_oid *base,
                                GError **error)
{
    if (base_ref && !mirror->folder)
        return checkout_fail(error, FAULT_LASTING,
                             "%s is not the top of a git repository, so it has no base %s",
                             mirror->address, base_ref);
    if (base_ref) {
        g_autofree char *tracking = g_strconcat("origin/", base_ref, NULL);
        folder_resolve(mirror->folder, base_ref, base);
        if (git_oid_is_zero(base))
            folder_resolve(mirror->folder, tracking, base);
        if (git_oid_is_zero(base))
            return fail_absent(mirror, "revision", base_ref, FALSE, error);
    }
    return (!base_ref || folder_import(mirror, base, error)) &&
           snapshot_commit(mirror, head, error);
}

static char *source_key(const cJSON *source)
{
    return g_strdup_printf("%s %s", json_string(source, "clone"), json_string(source, "ref"));
}

static gboolean resolve_source(const CheckoutRemote *remote, const cJSON *source, git_oid *id,
                               GError **error)
{
    const char *ref = json_string(source, "ref");
    g_autoptr(Mirror) mirror = mirror_open(remote, json_string(source, "clone"), FALSE, error);

    if (!mirror)
        return FALSE;
    if (parse_hash(ref, id))
        return need_commit(mirror, ref, id, error);

    g_autofree char *branch = g_strconcat("refs/heads/", ref, NULL);
    g_autofree char *tag = g_strconcat("refs/tags/", ref, NULL);
    gboolean whole = strcmp(ref, "HEAD") == 0 || g_str_has_prefix(ref, "refs/");
    git_oid ids[2] = {{{0}}};
    if (!mirror_update(mirror, (const char *[]){whole ? ref : branch, tag, NULL}, ids, error))
        return FALSE;
    *id = ids[git_oid_is_zero(&ids[0])];
    return !git_oid_is_zero(id) || fail_absent(mirror, "branch or tag", ref, FALSE, error);
}

static gboolean resolve_main(const CheckoutRemote *remote, const cJSON *request, cJSON *answer,
                             GError **error)
{
    g_autoptr(Mirror) mirror = open_main(remote, error);
    const char *base_ref = json_string(request, "base_ref");
    git_oid head = {{0}};
    git_oid base = {{0}};

    if (!mirror || !(remote->source_dir ? resolve_working(mirror, base_ref, &head, &base, error)
                                        : resolve_refs(mirror, request, &head, &base, error)))
        return FALSE;
    const char *since = json_string(request, "since");
    if (since && !need_commit(mirror, since, &base, error))
        return FALSE;
    add_hash(answer, "head", &head);
    add_hash(answer, "base", &base);
    cJSON *commits = cJSON_AddArrayToObject(answer, "commits");
    git_oid merged = head;
    gboolean merges = base_ref && !json_bool(request, "no_merge");
    if (merges && !merge_commits(mirror, &base, &head, &merged, answer, error))
        return FALSE;
    if ((base_ref || since) && !merge_list_commits(mirror, &base, &head, commits, error))
        return FALSE;
    if (!json_get(answer, "conflicts"))
        add_hash(answer, "commit", &merged);
    return TRUE;
}

static gboolean resolve(const CheckoutRemote *remote, const cJSON *request, cJSON *answer,
                        GError **error)
{
    cJSON *resolved = cJSON_AddObjectToObject(answer, "sources");
    const cJSON *source = NULL;

    if (!resolve_main(remote, request, answer, error))
        return FALSE;
    cJSON_ArrayForEach (source, json_get(request, "sources")) {
        g_autofree char *key = source_key(source);
        git_oid id;
        if (json_get(resolved, key))
            continue;
        if (!resolve_source(remote, source, &id, error)) {
            g_prefix_error(error, "source %s: ", json_string(source, "name"));
            return FALSE;
        }
        add_hash(resolved, key, &id);
    }
    return TRUE;
}

/* Takes the mirror. */
static gboolean check_out_top(Mirror *mirror, gboolean working, const git_oid *commit,
                              const char *dir, GError **error)
{
    g_autofree char *top = g_strdup(mirror->address);
    int submodules = 0;
    TreeCheckout checkout = {.remote = mirror->remote,
                             .top = top,
                             .working = working,
                             .dir = dir,
                             .path = "",
                             .submodules = &submodules};

    return tree_check_out(checkout, mirror, commit, error);
}

static gboolean check_out_source(const CheckoutRemote *remote, const cJSON *request,
                                 const cJSON *source, GError **error)
{
    g_autofree char *key = source_key(source);
    g_autofree char *dir =
        g_build_filename(json_string(request, "sources_dir"), json_string(source, "name"), NULL);
    const char *hash = json_string(json_get(request, "pinned"), key);
    git_oid id;

    /* The configuration may have gained a source since the run was resolved. */
    if (!hash && !resolve_source(remote, source, &id, error))
        return FALSE;
    g_autoptr(Mirror) mirror = mirror_open(remote, json_string(source, "clone"), FALSE, error);
    return mirror && (!hash || need_commit(mirror, hash, &id, error)) &&
           check_out_top(g_steal_pointer(&mirror), FALSE, &id, dir, error);
}

static gboolean check_out_sources(const CheckoutRemote *remote, const cJSON *request,
                                  GError **error)
{
    const char *dir = json_string(request, "sources_dir");
    const cJSON *source = NULL;

    if (!dir)
        return TRUE;
    if (!files_remove_tree(dir, error) || !files_make_dir(dir, error))
        return FALSE;
    cJSON_ArrayForEach (source, json_get(request, "sources")) {
        if (check_out_source(remote, request, source, error))
            continue;
        /* The site chose the source, so nothing in it is the pull request's fault. */
        if (g_error_matches(*error, CHECKOUT_ERROR, FAULT_CODE))
            (*error)->code = FAULT_LASTING;
        g_prefix_error(error, "source %s: ", json_string(source, "name"));
        return FALSE;
    }
    return TRUE;
}

/* Trees that do not fit must not keep the disk full, or the scheduler would wait for room for ever.
 */
static void remove_if_disk_is_full(const cJSON *request, GError **error)
{
    if (files_has_room(json_string(request, "mirrors_dir"), 0))
        return;
    files_remove_tree(json_string(request, "tree_dir"), NULL);
    if (json_string(request, "sources_dir"))
        files_remove_tree(json_string(request, "sources_dir"), NULL);
    g_autoptr(GError) cause = g_steal_pointer(error);
    checkout_fail(error, FAULT_TRANSIENT, "the state's disk is full: %s", cause->message);
}

static gboolean check_out(const CheckoutRemote *remote, const cJSON *request, cJSON *answer,
                          GError **error)
{
    const char *merge_into = json_string(request, "merge_into");
    g_autoptr(Mirror) mirror = open_main(remote, error);
    git_oid head;
    git_oid base;

    if (!mirror || !need_commit(mirror, json_string(request, "commit"), &head, error))
        return FALSE;
    git_oid commit = head;
    if (merge_into && (!need_commit(mirror, merge_into, &base, error) ||
                       !merge_commits(mirror, &base, &head, &commit, answer, error)))
        return FALSE;
    if (json_get(answer, "conflicts"))
        return TRUE;
    if (check_out_top(g_steal_pointer(&mirror), remote->source_dir != NULL, &commit,
                      json_string(request, "tree_dir"), error) &&
        check_out_sources(remote, request, error))
        return TRUE;
    remove_if_disk_is_full(request, error);
    return FALSE;
}

static gboolean list(const CheckoutRemote *remote, cJSON *answer, GError **error)
{
    const char *folder = remote->source_dir ? remote->source_dir : url_folder(remote->clone);
    return folder ? folder_list(folder, answer, error) : network_list(remote, answer, error);
}

/* The account's own git settings (line ends, rewritten addresses) must not change what is tested.
 * They are read only to resolve a working folder, whose owner may ignore files through them. */
static void configure(gboolean own_settings)
{
    static const int levels[] = {GIT_CONFIG_LEVEL_SYSTEM, GIT_CONFIG_LEVEL_XDG,
                                 GIT_CONFIG_LEVEL_GLOBAL};

    for (guint i = 0; i < G_N_ELEMENTS(levels); i++)
        git_libgit2_opts(GIT_OPT_SET_SEARCH_PATH, levels[i], own_settings ? NULL : "");
#if LIBGIT2_IS_AT_LEAST(1, 3)
    /* A sparse or partial clone declares these, and neither changes what is read here. */
    git_libgit2_opts(GIT_OPT_SET_EXTENSIONS, (const char *[]){"worktreeconfig", "partialclone"},
                     (size_t)2);
#endif
    /* libgit2 runs no hook or filter program, so a folder of another user is safe to read. */
    git_libgit2_opts(OPTION_SET_OWNER_VALIDATION, 0);
}

static gboolean is_complete(const CheckoutRemote *remote, const cJSON *request, const char *action)
{
    const cJSON *source = NULL;

    cJSON_ArrayForEach (source, json_get(request, "sources")) {
        if (!json_string(source, "name") || !json_string(source, "clone") ||
            !json_string(source, "ref"))
            return FALSE;
    }
    if (!action || (!remote->clone && !remote->source_dir))
        return FALSE;
    return strcmp(action, "list") == 0 ||
           (remote->mirrors_dir &&
            (strcmp(action, "pin") == 0 ||
             (strcmp(action, "lay") == 0 && json_string(request, "tree_dir"))));
}

static gboolean carry_out(const cJSON *request, cJSON *answer, GError **error)
{
    const char *action = json_string(request, "action");
    g_auto(GStrv) submodule_urls = json_strv(request, "submodule_urls");
    g_auto(GStrv) secrets = json_strv(request, "secrets");
    const CheckoutRemote remote = {.mirrors_dir = json_string(request, "mirrors_dir"),
                                   .clone = json_string(request, "clone"),
                                   .source_dir = json_string(request, "source_dir"),
                                   .token_url = json_string(request, "token_url"),
                                   .token = json_string(request, "token"),
                                   .proxy = json_string(request, "proxy"),
                                   .ca_file = json_string(request, "ca_file"),
                                   .submodule_urls = submodule_urls,
                                   .exclude_dir = json_string(request, "exclude_dir"),
                                   .secrets = secrets};

    if (!is_complete(&remote, request, action))
        return checkout_fail(error, FAULT_LASTING, "the checkout request is incomplete");
    gboolean resolving = strcmp(action, "pin") == 0;
    configure(resolving && remote.source_dir);
    if (strcmp(action, "list") == 0)
        return list(&remote, answer, error);
    return (resolving ? resolve : check_out)(&remote, request, answer, error);
}

cJSON *checkout_answer(const cJSON *request)
{
    g_autoptr(cJSON) answer = cJSON_CreateObject();
    g_autoptr(GError) error = NULL;

    gboolean ok = checkout_ok(git_libgit2_init(), &error, "cannot start libgit2") &&
                  carry_out(request, answer, &error);
    git_libgit2_shutdown();
    if (ok)
        return g_steal_pointer(&answer);

    cJSON *failure = cJSON_CreateObject();
    json_add_string(failure, "error", error->message);
    cJSON_AddBoolToObject(failure, "transient",
                          error->domain != CHECKOUT_ERROR || error->code == FAULT_TRANSIENT);
    cJSON_AddBoolToObject(failure, "code_fault",
                          g_error_matches(error, CHECKOUT_ERROR, FAULT_CODE));
    return failure;
}
