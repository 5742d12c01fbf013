/* git's smart HTTP, through the same client as the forge's API. Each request is one stream: what
 * libgit2 writes is its body, and the first read sends it. */
#include <errno.h>
#include <glib/gstdio.h>
#include <string.h>
#include <unistd.h>

#include "mpitally/util/error.h"
#include "mpitally/util/http.h"
#include "runner/checkout/transport.h"

#define TOKEN_USER "x-access-token"
#define REFS_PATH "/info/refs"
#define MAX_REDIRECTS 5

typedef struct {
    git_smart_subtransport base;
    TransportTarget *target;
    Http *http;
    gboolean uses_ca_file;
    char *url;   /* of the repository, after redirects and without a final slash */
    char *login; /* the header with the token, once this server has asked for it */
} HttpTransport;

typedef struct {
    git_smart_subtransport_stream base;
    GString *body; /* NULL where the refs are listed */
    FILE *reply;   /* NULL until the request is sent */
} HttpStream;

static gboolean write_reply(const char *bytes, gsize len, gpointer file)
{
    return fwrite(bytes, 1, len, file) == len;
}

static HttpReply *send_trusting(HttpTransport *transport, const HttpRequest *request,
                                GError **error)
{
    g_autoptr(GError) cause = NULL;
    HttpReply *reply = http_send(transport->http, request, &cause);

    /* A submodule or source may be on a public host, for which the site's authority says nothing.
     */
    if (!reply && transport->uses_ca_file && http_was_untrusted(transport->http)) {
        http_free(transport->http);
        transport->http = http_new(transport->target->settings->proxy, NULL);
        transport->uses_ca_file = FALSE;
        g_clear_error(&cause);
        reply = http_send(transport->http, request, &cause);
    }
    if (!reply)
        checkout_fail(error, http_was_untrusted(transport->http) ? FAULT_LASTING : FAULT_TRANSIENT,
                      "%s", cause->message);
    return reply;
}

static HttpReply *send_request(HttpTransport *transport, HttpStream *stream, GError **error)
{
    g_autofree char *url =
        g_strconcat(transport->url,
                    stream->body ? "/git-upload-pack" : REFS_PATH "?service=git-upload-pack", NULL);
    /* Some forges tell a git client from a browser by this name. */
    const char *headers[] = {"Content-Type: application/x-git-upload-pack-request",
                             "User-Agent: git/2.0 (mpitally " MPITALLY_VERSION ")",
                             transport->login, NULL};
    HttpRequest request = {.method = stream->body ? "POST" : "GET",
                           .url = url,
                           .headers = stream->body ? headers : headers + 1,
                           .body = stream->body ? stream->body->str : NULL,
                           .may_repeat = TRUE,
                           .timeout_ms = G_MAXINT, /* fetch_timeout ends the whole process */
                           .sink = write_reply,
                           .data = stream->reply};

    return send_trusting(transport, &request, error);
}

static gboolean log_in(HttpTransport *transport, GError **error)
{
    const TransportTarget *target = transport->target;
    const CheckoutRemote *settings = target->settings;

    if (!url_same_origin(transport->url, target->address))
        return checkout_fail(error, FAULT_LASTING,
                             "it redirects to another server, which gets no token");
    if (!settings->token || !url_same_origin(transport->url, settings->token_url))
        return checkout_fail(error, FAULT_LASTING,
                             "it is private or absent, and there is no token for that host");
    if (transport->login)
        return checkout_fail(error, FAULT_LASTING,
                             "the token was refused; it needs the right to read the contents");

    g_autofree char *pair = g_strconcat(TOKEN_USER ":", settings->token, NULL);
    g_autofree char *encoded = g_base64_encode((const guchar *)pair, strlen(pair));
    transport->login = g_strconcat("Authorization: Basic ", encoded, NULL);
    return TRUE;
}

/* Off the host, a redirect would take a submodule past submodule_urls. */
static gboolean follow_redirect(HttpTransport *transport, const char *location, GError **error)
{
    g_autofree char *url = url_of_redirect(transport->url, location);
    char *end = url ? g_strrstr(url, REFS_PATH) : NULL;

    if (!end)
        return checkout_fail(error, FAULT_LASTING,
                             "it redirects to another host, or to what is not a repository");
    *end = '\0';
    if (!url_same_origin(url, transport->url))
        g_clear_pointer(&transport->login, g_free);
    g_free(transport->url);
    transport->url = g_steal_pointer(&url);
    return TRUE;
}

static gboolean check_reply(const HttpReply *reply, GError **error)
{
    const char *type = http_header(reply, "content-type");
    gboolean may_pass = reply->status >= 500 || reply->status == 408 || reply->status == 429;

    if (reply->status != 200)
        return checkout_fail(error, may_pass ? FAULT_TRANSIENT : FAULT_LASTING,
                             "the server answered with status %d", reply->status);
    if (!type || !g_str_has_prefix(type, "application/x-git-upload-pack-"))
        return checkout_fail(error, FAULT_TRANSIENT, "the answer is not in git's smart protocol");
    return TRUE;
}

static gboolean download_reply(HttpTransport *transport, HttpStream *stream, GError **error)
{
    for (int redirects = 0; redirects <= MAX_REDIRECTS;) {
        g_autoptr(HttpReply) reply = send_request(transport, stream, error);

        if (!reply)
            return FALSE;
        const char *location = reply->status / 100 == 3 ? http_header(reply, "location") : NULL;
        if (location && !stream->body) {
            if (!follow_redirect(transport, location, error))
                return FALSE;
            redirects++;
        } else if (reply->status != 401) {
            return check_reply(reply, error);
        } else if (!log_in(transport, error)) {
            return FALSE;
        }
    }
    return checkout_fail(error, FAULT_LASTING, "it redirects more than %d times", MAX_REDIRECTS);
}

static gboolean receive_reply(HttpTransport *transport, HttpStream *stream, GError **error)
{
    const char *dir = transport->target->scratch_dir;
    g_autofree char *path = g_build_filename(dir, "reply-XXXXXX", NULL);
    int fd = g_mkstemp(path);

    if (fd < 0 || g_unlink(path) != 0 || !(stream->reply = fdopen(fd, "w+")))
        return error_errno(error, "cannot write in %s", dir);
    gboolean received = download_reply(transport, stream, error);
    if (ferror(stream->reply) || fseek(stream->reply, 0, SEEK_SET) != 0) {
        g_clear_error(error);
        return error_errno(error, "cannot write in %s", dir);
    }
    return received;
}

static int http_stream_read(git_smart_subtransport_stream *base, char *buffer, size_t size,
                            size_t *got)
{
    HttpStream *stream = (HttpStream *)base;
    HttpTransport *transport = (HttpTransport *)base->subtransport;
    GError **failure = &transport->target->failure;

    *got = 0;
    if (*failure || (!stream->reply && !receive_reply(transport, stream, failure)))
        return GIT_EUSER;
    *got = fread(buffer, 1, size, stream->reply);
    return 0;
}

static int http_stream_write(git_smart_subtransport_stream *base, const char *bytes, size_t len)
{
    g_string_append_len(((HttpStream *)base)->body, bytes, (gssize)len);
    return 0;
}

static void http_stream_free(git_smart_subtransport_stream *base)
{
    HttpStream *stream = (HttpStream *)base;

    if (stream->body)
        g_string_free(stream->body, TRUE);
    if (stream->reply)
        fclose(stream->reply);
    g_free(stream);
}

static int http_transport_action(git_smart_subtransport_stream **out, git_smart_subtransport *base,
                                 G_GNUC_UNUSED const char *url, git_smart_service_t service)
{
    HttpStream *stream = g_new0(HttpStream, 1);

    stream->base = (git_smart_subtransport_stream){base, http_stream_read, http_stream_write,
                                                   http_stream_free};
    stream->body = service == GIT_SERVICE_UPLOADPACK ? g_string_new(NULL) : NULL;
    *out = &stream->base;
    return 0;
}

static int http_transport_close(G_GNUC_UNUSED git_smart_subtransport *base)
{
    return 0;
}

static void http_transport_free(git_smart_subtransport *base)
{
    HttpTransport *transport = (HttpTransport *)base;

    http_free(transport->http);
    g_free(transport->url);
    g_free(transport->login);
    g_free(transport);
}

int transport_http_new(git_smart_subtransport **out, G_GNUC_UNUSED git_transport *owner, void *data)
{
    TransportTarget *target = data;
    const char *address = target->address;
    const char *ca_file = target->settings->ca_file;

    if (ca_file && access(ca_file, R_OK) != 0) {
        checkout_fail(&target->failure, FAULT_LASTING, "cannot use the ca_file %s: %s", ca_file,
                      g_strerror(errno));
        return GIT_EUSER;
    }
    HttpTransport *transport = g_new0(HttpTransport, 1);
    transport->base =
        (git_smart_subtransport){http_transport_action, http_transport_close, http_transport_free};
    transport->target = target;
    transport->http = http_new(target->settings->proxy, ca_file);
    transport->uses_ca_file = ca_file != NULL;
    transport->url = g_strndup(address, strlen(address) - g_str_has_suffix(address, "/"));
    *out = &transport->base;
    return 0;
}
