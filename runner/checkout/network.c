/* A repository on the network. Refs are read from the server's own list, never from the mirror:
 * fetching a ref that is gone succeeds, and would leave its old value. */
#include <string.h>

#include "mpitally/util/crash_point.h"
#include "mpitally/util/http.h"
#include "runner/checkout/internal.h"

#define TOKEN_USER "x-access-token"
#define SYSTEM_CERTIFICATES "/etc/ssl/certs"
#define MAX_REDIRECTS 5
/* Refs are kept only to tell the server what we have, so they may overwrite each other. */
#define SEEN_REF_DIGITS 2

typedef struct {
    const CheckoutRemote *settings;
    const char *address;
    git_remote *remote;
    git_fetch_options options;
    const git_remote_head **heads;
    size_t count;
    guint attempts;
    const char *refusal; /* why no credential was given */
} Connection;

static void connection_clear(Connection *connection)
{
    git_remote_free(connection->remote);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Connection, connection_clear)

static gboolean has_token(const Connection *connection)
{
    return connection->settings->token &&
           url_same_origin(connection->address, connection->settings->token_url);
}

/* Told to stay on the host, libgit2 still follows a redirect to another port, and takes along
 * a password that it already has. So the way is walked here first. Asking in version 2 of the
 * protocol keeps the reply short. */
static gboolean stays_on_origin(const Connection *connection)
{
    const CheckoutRemote *settings = connection->settings;
    g_autoptr(Http) http = http_new(settings->proxy, settings->ca_file);
    g_autofree char *pair = g_strconcat(TOKEN_USER ":", settings->token, NULL);
    g_autofree char *encoded = g_base64_encode((const guchar *)pair, strlen(pair));
    g_autofree char *login = g_strconcat("Authorization: Basic ", encoded, NULL);
    const char *const headers[] = {login, "Git-Protocol: version=2", NULL};
    g_autofree char *url =
        g_strconcat(connection->address, g_str_has_suffix(connection->address, "/") ? "" : "/",
                    "info/refs?service=git-upload-pack", NULL);

    for (int hop = 0; hop < MAX_REDIRECTS && url_same_origin(url, settings->token_url); hop++) {
        HttpRequest request = {.method = "GET", .url = url, .headers = headers};
        g_autoptr(HttpReply) reply = http_send(http, &request, NULL);
        if (!reply)
            return FALSE;
        const char *location = reply->status / 100 == 3 ? http_header(reply, "location") : NULL;
        if (!location)
            return TRUE;
        g_autofree char *last = url;
        int origin_len = (int)(strchr(strstr(last, "://") + 3, '/') - last);
        gboolean path_only = location[0] == '/' && location[1] != '/';
        url = g_strdup_printf("%.*s%s", path_only ? origin_len : 0, last, location);
    }
    return FALSE;
}

static int give_ssh_key(git_credential **out, const char *user, Connection *connection)
{
    static const char *const names[] = {"id_ed25519", "id_ecdsa", "id_rsa"};
    const char *agent = g_getenv("SSH_AUTH_SOCK");

    /* A daemon outlives the login whose agent it inherited, and libgit2 would give up there. */
    if (connection->attempts++ == 0 && agent && g_file_test(agent, G_FILE_TEST_EXISTS))
        return git_credential_ssh_key_from_agent(out, user);
    connection->attempts = MAX(connection->attempts, 2);
    for (; connection->attempts - 2 < G_N_ELEMENTS(names); connection->attempts++) {
        g_autofree char *key =
            g_build_filename(g_get_home_dir(), ".ssh", names[connection->attempts - 2], NULL);
        if (g_file_test(key, G_FILE_TEST_EXISTS))
            return git_credential_ssh_key_new(out, user, NULL, key, NULL);
    }
    connection->refusal = "it took no key of the ssh agent or of ~/.ssh";
    return GIT_EAUTH;
}

static int give_credential(git_credential **out, const char *url, const char *user,
                           unsigned int allowed, void *data)
{
    Connection *connection = data;

    if (allowed & GIT_CREDENTIAL_USERNAME)
        return git_credential_username_new(out, g_get_user_name());
    if (allowed & GIT_CREDENTIAL_SSH_KEY)
        return give_ssh_key(out, user, connection);
    if (!url_same_origin(url, connection->address))
        connection->refusal = "it redirects to another server, which gets no token";
    else if (!has_token(connection) || !g_str_has_prefix(url, "http"))
        connection->refusal = "it is private or absent, and there is no token for that host";
    else if (connection->attempts++ > 0)
        connection->refusal = "the token was refused; it needs the right to read the contents";
    else if (!stays_on_origin(connection))
        return GIT_EUSER;
    else
        return git_credential_userpass_plaintext_new(out, TOKEN_USER, connection->settings->token);
    return GIT_EAUTH;
}

static gboolean connection_ok(const Connection *connection, int result, GError **error)
{
    if (result >= 0)
        return TRUE;

    const git_error *last = git_error_last();
    const char *reason = last ? last->message : "libgit2 gave no reason";
    g_autofree char *address = url_public(connection->address);
    gboolean lasting = result == GIT_EAUTH || result == GIT_ECERTIFICATE ||
                       g_regex_match_simple("status code: 4(?!08|29)|redirect|unsupported URL",
                                            reason, G_REGEX_RAW, 0);
    if (connection->refusal)
        reason = connection->refusal;
    else if (result == GIT_EUSER)
        reason = "the token is withheld, as the server redirects elsewhere or stopped answering";
    return checkout_fail(error, lasting || connection->refusal ? FAULT_LASTING : FAULT_TRANSIENT,
                         "cannot fetch %s: %s%s", address, reason,
                         result == GIT_ECERTIFICATE && *address == 'h'
                             ? "; a site's own CA goes in forge.ca_file"
                             : "");
}

/* libgit2 looks for ~/.ssh/known_hosts where it looks for ~/.gitconfig, which we keep from it. */
static int connect_remote(git_remote *remote, const git_remote_connect_options *options)
{
    g_auto(git_buf) before = {0};

    git_libgit2_opts(GIT_OPT_GET_SEARCH_PATH, GIT_CONFIG_LEVEL_GLOBAL, &before);
    git_libgit2_opts(GIT_OPT_SET_SEARCH_PATH, GIT_CONFIG_LEVEL_GLOBAL, g_get_home_dir());
    int result = git_remote_connect_ext(remote, GIT_DIRECTION_FETCH, options);
    git_libgit2_opts(GIT_OPT_SET_SEARCH_PATH, GIT_CONFIG_LEVEL_GLOBAL, before.ptr);
    return result;
}

/* A ca_file can replace the system's authorities, and reading those anew takes a tenth of a second,
 * so they are added only for a server that the ca_file does not vouch for. */
static gboolean connect_trusting(Connection *connection, const git_remote_connect_options *options,
                                 GError **error)
{
    const char *ca_file = connection->settings->ca_file;

    if (ca_file && !checkout_ok(git_libgit2_opts(GIT_OPT_SET_SSL_CERT_LOCATIONS, ca_file, NULL),
                                error, "cannot use the ca_file %s", ca_file))
        return FALSE;
    int result = connect_remote(connection->remote, options);
    if (result == GIT_ECERTIFICATE && ca_file &&
        g_file_test(SYSTEM_CERTIFICATES, G_FILE_TEST_IS_DIR) &&
        git_libgit2_opts(GIT_OPT_SET_SSL_CERT_LOCATIONS, ca_file, SYSTEM_CERTIFICATES) == 0)
        result = connect_remote(connection->remote, options);
    return connection_ok(connection, result, error);
}

/* repo may be NULL where nothing is downloaded. */
static gboolean connection_open(Connection *connection, git_repository *repo, GError **error)
{
    git_fetch_options *options = &connection->options;
    git_remote_connect_options connect = {.version = GIT_REMOTE_CONNECT_OPTIONS_VERSION};

    git_fetch_options_init(options, GIT_FETCH_OPTIONS_VERSION);
    options->callbacks.credentials = give_credential;
    options->callbacks.payload = connection;
    options->proxy_opts.type = GIT_PROXY_AUTO;
    options->download_tags = GIT_REMOTE_DOWNLOAD_TAGS_NONE;
    /* Off the host, a redirect would take a submodule past submodule_urls. */
    options->follow_redirects = GIT_REMOTE_REDIRECT_NONE;
    connect.callbacks = options->callbacks;
    connect.proxy_opts = options->proxy_opts;
    connect.follow_redirects = options->follow_redirects;

    int result = repo ? git_remote_create_anonymous(&connection->remote, repo, connection->address)
                      : git_remote_create_detached(&connection->remote, connection->address);
    if (!connection_ok(connection, result, error) || !connect_trusting(connection, &connect, error))
        return FALSE;
    connection->attempts = 0;
    result = git_remote_ls(&connection->heads, &connection->count, connection->remote);
    return connection_ok(connection, result, error);
}

static gboolean is_tag(const char *name)
{
    int valid = 0;
    return g_str_has_prefix(name, "refs/tags/") && git_reference_name_is_valid(&valid, name) == 0 &&
           valid;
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
    g_auto(Connection) connection = {.settings = mirror->remote, .address = mirror->address};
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
    g_auto(Connection) connection = {.settings = mirror->remote, .address = mirror->address};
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
    g_auto(Connection) connection = {.settings = remote, .address = remote->clone};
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
