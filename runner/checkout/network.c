/* A repository on the network. Refs are read from the server's own list, never from the mirror:
 * fetching a ref that is gone succeeds, and would leave its old value. */
#include <string.h>

#include "mpitally/util/crash_point.h"
#include "runner/checkout/transport.h"

/* Refs are kept only to tell the server what we have, so they may overwrite each other. */
#define SEEN_REF_DIGITS 2

typedef struct {
    TransportTarget target;
    git_remote *remote;
    git_fetch_options options;
    const git_remote_head **heads;
    size_t count;
} Connection;

static void connection_clear(Connection *connection)
{
    git_remote_free(connection->remote);
    g_clear_error(&connection->target.failure);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Connection, connection_clear)

static Connection connection_for(const Mirror *mirror)
{
    return (Connection){.target = {mirror->remote, mirror->address, mirror->dir, NULL}};
}

static int make_transport(git_transport **out, git_remote *owner, void *data)
{
    TransportTarget *target = data;
    gboolean is_http = g_regex_match_simple("^https?://", target->address, G_REGEX_CASELESS, 0);
    git_smart_subtransport_definition definition = {.callback = is_http ? transport_http_new
                                                                        : transport_ssh_new,
                                                    .rpc = is_http,
                                                    .param = target};

    if (g_str_has_prefix(target->address, "git://"))
        return git_transport_new(out, owner, target->address);
    return git_transport_smart(out, owner, &definition);
}

static gboolean connection_ok(Connection *connection, int result, GError **error)
{
    if (result >= 0)
        return TRUE;

    const git_error *last = git_error_last();
    g_autofree char *address = url_public(connection->target.address);
    if (connection->target.failure)
        g_propagate_error(error, g_steal_pointer(&connection->target.failure));
    else
        checkout_fail(error, FAULT_TRANSIENT, "%s",
                      last ? last->message : "libgit2 gave no reason");
    g_prefix_error(error, "cannot fetch %s: ", address);
    return FALSE;
}

/* repo may be NULL where nothing is downloaded. */
static gboolean connection_open(Connection *connection, git_repository *repo, GError **error)
{
    git_fetch_options *options = &connection->options;
    const char *address = connection->target.address;

    git_fetch_options_init(options, GIT_FETCH_OPTIONS_VERSION);
    options->callbacks.transport = make_transport;
    options->callbacks.payload = &connection->target;
    options->download_tags = GIT_REMOTE_DOWNLOAD_TAGS_NONE;

    int result = repo ? git_remote_create_anonymous(&connection->remote, repo, address)
                      : git_remote_create_detached(&connection->remote, address);
    if (result == 0)
        result = git_remote_connect(connection->remote, GIT_DIRECTION_FETCH, &options->callbacks,
                                    NULL, NULL);
    if (result == 0)
        result = git_remote_ls(&connection->heads, &connection->count, connection->remote);
    return connection_ok(connection, result, error);
}

static gboolean is_tag(const char *name)
{
    return g_str_has_prefix(name, "refs/tags/") && git_reference_is_valid_name(name);
}

static gboolean remember(const Mirror *mirror, const char *name, const git_oid *id, GError **error)
{
    g_autofree char *hash = g_compute_checksum_for_string(G_CHECKSUM_SHA1, name, -1);
    gboolean pull = g_str_has_prefix(name, "refs/pull/");
    g_autofree char *own =
        g_strdup_printf("refs/seen/%s-%.*s", pull ? "pull" : "branch", SEEN_REF_DIGITS, hash);
    g_autoptr(git_reference) ref = NULL;
    git_oid before;

    if (!mirror_has(mirror, id) ||
        (git_reference_name_to_id(&before, mirror->repo, own) == 0 && git_oid_equal(&before, id)))
        return TRUE;
    return checkout_ok(git_reference_create(&ref, mirror->repo, own, id, TRUE, NULL), error,
                       "cannot write to %s", mirror->dir);
}

/* Downloads what the refspecs name, and the tags. */
static gboolean download(Mirror *mirror, Connection *connection, GPtrArray *specs, GError **error)
{
    g_autoptr(GString) tags = g_string_new(NULL);

    g_ptr_array_add(specs, g_strdup("refs/tags/*:refs/tags/*"));
    git_strarray wanted = {(char **)specs->pdata, specs->len};
    git_libgit2_opts(GIT_OPT_ENABLE_FSYNC_GITDIR, 1);
    int result = git_remote_download(connection->remote, &wanted, &connection->options);
    git_libgit2_opts(GIT_OPT_ENABLE_FSYNC_GITDIR, 0);
    if (result == 0)
        result = git_remote_ls(&connection->heads, &connection->count, connection->remote);
    if (!connection_ok(connection, result, error))
        return FALSE;
    crash_point();
    for (size_t i = 0; i < connection->count; i++) {
        const git_remote_head *head = connection->heads[i];
        if (is_tag(head->name) && git_odb_exists(mirror->odb, &head->oid))
            g_string_append_printf(tags, "%s %s\n", git_oid_tostr_s(&head->oid), head->name);
    }
    return mirror_set_tags(mirror, tags->str, error);
}

static const git_oid *find_head(const Connection *connection, const char *name)
{
    for (size_t i = 0; i < connection->count; i++) {
        if (strcmp(connection->heads[i]->name, name) == 0)
            return &connection->heads[i]->oid;
    }
    return NULL;
}

gboolean network_update(Mirror *mirror, const char *const *names, git_oid *ids, GError **error)
{
    g_auto(Connection) connection = connection_for(mirror);
    g_autoptr(GPtrArray) specs = g_ptr_array_new_with_free_func(g_free);

    if (!connection_open(&connection, mirror->repo, error))
        return FALSE;
    for (guint i = 0; names[i]; i++) {
        if (find_head(&connection, names[i]))
            g_ptr_array_add(specs, g_strdup(names[i]));
    }
    if (!download(mirror, &connection, specs, error))
        return FALSE;
    for (guint i = 0; names[i]; i++) {
        const git_oid *id = find_head(&connection, names[i]);
        if (id)
            folder_resolve(mirror->repo, git_oid_tostr_s(id), &ids[i]);
        if (id && !remember(mirror, names[i], &ids[i], error))
            return FALSE;
    }
    return TRUE;
}

static gboolean fetch_spec(Mirror *mirror, const char *spec, GError **error)
{
    g_auto(Connection) connection = connection_for(mirror);
    g_autoptr(GPtrArray) specs = g_ptr_array_new_with_free_func(g_free);

    g_ptr_array_add(specs, g_strdup(spec));
    if (!connection_open(&connection, mirror->repo, error) ||
        !download(mirror, &connection, specs, error))
        return FALSE;
    for (size_t i = 0; i < connection.count; i++) {
        const git_remote_head *head = connection.heads[i];
        if (g_str_has_prefix(head->name, "refs/heads/") &&
            !remember(mirror, head->name, &head->oid, error))
            return FALSE;
    }
    return TRUE;
}

gboolean network_seek(Mirror *mirror, const git_oid *commit, GError **error)
{
    g_autofree char *hash = g_strdup(git_oid_tostr_s(commit));

    if (!fetch_spec(mirror, "refs/heads/*:refs/heads/*", error))
        return FALSE;
    /* A server that does not give commits by hash fails in ways that say nothing else. */
    if (!mirror_has(mirror, commit))
        fetch_spec(mirror, hash, NULL);
    return mirror_has(mirror, commit) || fetch_spec(mirror, "refs/*:refs/*", error);
}

gboolean network_list(const CheckoutRemote *remote, cJSON *answer, GError **error)
{
    g_auto(Connection) connection = {.target = {remote, remote->clone, g_get_tmp_dir(), NULL}};
    g_auto(git_buf) main_ref = {0};
    const gsize prefix = strlen("refs/heads/");

    if (!connection_open(&connection, NULL, error))
        return FALSE;
    gboolean known = git_remote_default_branch(&main_ref, connection.remote) == 0 &&
                     g_str_has_prefix(main_ref.ptr, "refs/heads/");
    json_add_string(answer, "default_branch", known ? main_ref.ptr + prefix : NULL);
    cJSON *branches = cJSON_AddObjectToObject(answer, "branches");
    for (size_t i = 0; i < connection.count; i++) {
        const git_remote_head *head = connection.heads[i];
        if (g_str_has_prefix(head->name, "refs/heads/"))
            json_add_string(branches, head->name + prefix, git_oid_tostr_s(&head->oid));
    }
    return TRUE;
}
