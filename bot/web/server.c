/* HTTP through libmicrohttpd. Its one thread makes every page, so they share one connection. */
#include "bot/web/web.h"

#include <fcntl.h>
#include <microhttpd.h>
#include <string.h>
#include <unistd.h>

#include "bot/forge/forge.h"
#include "bot/util/log.h"
#include "bot/util/wake.h"
#include "bot/web/listen.h"
#include "bot/web/routes.h"
#include "mpitally/util/error.h"

#define MAX_CONNECTIONS 128
#define IDLE_SECONDS 20
#define DOWNLOAD_BLOCK_BYTES ((gsize)64 * 1024)
#define MAX_WEBHOOK_BYTES ((gsize)1024 * 1024)

#if MHD_VERSION < 0x00097002
typedef int Handled;
#else
typedef enum MHD_Result Handled;
#endif

struct Web {
    /* These change only while no server runs. */
    struct MHD_Daemon *server;
    char *address;
    gboolean loopback;
    Store *store;

    GMutex lock; /* for config */
    Config *config;
};

/* A log on its way. Other requests are answered between its pieces. */
typedef struct {
    WholeLog *log;
    GString *piece;
    gsize sent;
} Download;

static ssize_t download_read(void *data, G_GNUC_UNUSED uint64_t position, char *bytes, size_t max)
{
    Download *download = data;
    g_autoptr(GError) error = NULL;

    if (download->sent == download->piece->len) {
        download->sent = 0;
        if (!whole_log_read(download->log, g_string_truncate(download->piece, 0), &error)) {
            log_line("%s", error->message);
            return MHD_CONTENT_READER_END_WITH_ERROR;
        }
    }
    gsize count = MIN(max, download->piece->len - download->sent);
    memcpy(bytes, download->piece->str + download->sent, count);
    download->sent += count;
    return count > 0 ? (ssize_t)count : MHD_CONTENT_READER_END_OF_STREAM;
}

static void download_free(void *data)
{
    Download *download = data;

    whole_log_free(download->log);
    g_string_free(download->piece, TRUE);
    g_free(download);
}

static struct MHD_Response *download_new(WholeLog *log)
{
    Download *download = g_new(Download, 1);

    *download = (Download){.log = log, .piece = g_string_new(NULL)};
    struct MHD_Response *response = MHD_create_response_from_callback(
        MHD_SIZE_UNKNOWN, DOWNLOAD_BLOCK_BYTES, download_read, download, download_free);
    if (!response)
        download_free(download);
    return response;
}

static struct MHD_Response *response_of(Page *page)
{
    if (page->log)
        return download_new(g_steal_pointer(&page->log));
    if (!page->file)
        return MHD_create_response_from_buffer(page->body->len, page->body->str,
                                               MHD_RESPMEM_MUST_COPY);
    int fd = fcntl(fileno(page->file), F_DUPFD_CLOEXEC, 0);
    struct MHD_Response *response =
        fd < 0 ? NULL : MHD_create_response_from_fd64(ftello(page->file), fd);
    if (!response && fd >= 0)
        close(fd);
    return response;
}

static Handled send_page(struct MHD_Connection *connection, Page *page)
{
    struct MHD_Response *response = response_of(page);
    const char *const headers[][2] = {
        {"Content-Type", page->type},          {"Content-Security-Policy", layout_policy(page)},
        {"X-Content-Type-Options", "nosniff"}, {"Referrer-Policy", "no-referrer"},
        {"Cache-Control", "no-cache"},         {"Vary", "Accept"},
        {page->header, page->header_value},
    };

    if (!response)
        return MHD_NO;
    for (guint i = 0; i < G_N_ELEMENTS(headers) && headers[i][0]; i++)
        MHD_add_response_header(response, headers[i][0], headers[i][1]);
    Handled queued = MHD_queue_response(connection, page->status, response);
    MHD_destroy_response(response);
    return queued;
}

static const char *header_of(struct MHD_Connection *connection, const char *name)
{
    return MHD_lookup_connection_value(connection, MHD_HEADER_KIND, name);
}

static const char *argument_of(gpointer connection, const char *name)
{
    return MHD_lookup_connection_value(connection, MHD_GET_ARGUMENT_KIND, name);
}

/* Nothing in a delivery is believed, or even parsed: it only makes the next poll come now. */
static void take_webhook(Page *page, struct MHD_Connection *connection, const GString *body)
{
    if (!forge_webhook_is_signed(&page->config->forge, header_of(connection, "X-Hub-Signature-256"),
                                 body->str, body->len)) {
        page_say(page, MHD_HTTP_FORBIDDEN, "X-Hub-Signature-256 is missing or wrong");
        return;
    }
    wake_send(page->config->state_dir, WAKE_POLLER);
    page_say(page, MHD_HTTP_ACCEPTED, "polling");
}

/* What can be refused by its headers, before any of a body is read. */
static gboolean refuse(const Web *web, Page *page, struct MHD_Connection *connection,
                       const char *method, gboolean is_webhook)
{
    const char *length = header_of(connection, "Content-Length");

    if (is_webhook && !page->config->forge.webhook_secret_file) {
        page_say(page, MHD_HTTP_NOT_FOUND, "webhooks are off: set forge.webhook_secret_file");
    } else if (is_webhook ? strcmp(method, "POST") != 0
                          : strcmp(method, "GET") != 0 && strcmp(method, "HEAD") != 0) {
        page_say(page, MHD_HTTP_METHOD_NOT_ALLOWED, "this address does not take that method");
        page->header = "Allow";
        page->header_value = is_webhook ? "POST" : "GET, HEAD";
    } else if (length && g_ascii_strtoull(length, NULL, 10) > MAX_WEBHOOK_BYTES) {
        page_say(page, 413, "a request's body may have at most 1 MiB");
    } else if (!is_webhook && web->loopback &&
               !listen_knows_host(header_of(connection, "Host"), web->address,
                                  page->config->web.public_url)) {
        /* Else any site that a local browser visits could read the logs, by rebinding its name. */
        page_say(page, 421, "this host name is not known here: set web.public_url to it");
    } else {
        return FALSE;
    }
    return TRUE;
}

/* It is called for the headers, for each piece of a body, and then once more. */
static Handled on_request(void *data, struct MHD_Connection *connection, const char *url,
                          const char *method, G_GNUC_UNUSED const char *version, const char *bytes,
                          size_t *size, void **state)
{
    Web *web = data;
    GString *body = *state;

    if (body && *size > 0) {
        g_string_append_len(body, bytes, (gssize)*size);
        *size = 0;
        /* In mid-body libmicrohttpd can only hang up. */
        return body->len <= MAX_WEBHOOK_BYTES ? MHD_YES : MHD_NO;
    }
    g_mutex_lock(&web->lock);
    g_autoptr(Config) config = config_ref(web->config);
    g_mutex_unlock(&web->lock);
    g_autoptr(Page) page = page_new(web->store, config);
    const char *path = routes_strip_prefix(config, url);
    gboolean is_webhook = strcmp(path, "/webhook") == 0;
    const char *accepted = header_of(connection, "Accept");

    page->argument = argument_of;
    page->request = connection;
    page->for_browser = accepted && strstr(accepted, "text/html");
    if (!body && !refuse(web, page, connection, method, is_webhook)) {
        *state = g_string_new(NULL);
        return MHD_YES;
    }
    if (body && is_webhook)
        take_webhook(page, connection, body);
    else if (body)
        routes_answer(page, path);
    return send_page(connection, page);
}

static void on_done(G_GNUC_UNUSED void *data, G_GNUC_UNUSED struct MHD_Connection *connection,
                    void **state, G_GNUC_UNUSED enum MHD_RequestTerminationCode code)
{
    if (*state)
        g_string_free(g_steal_pointer(state), TRUE);
}

static void stop_server(Web *web)
{
    g_clear_pointer(&web->server, MHD_stop_daemon);
    g_clear_pointer(&web->address, g_free);
}

static gboolean start_server(Web *web, const char *address, GError **error)
{
    if (!address)
        return TRUE;
    if (!web->store && !(web->store = store_open(web->config->state_dir, STORE_READ, error)))
        return FALSE;
    int fd = listen_open(address, &web->loopback, error);
    if (fd < 0)
        return FALSE;

    web->address = g_strdup(address);
    web->server =
        MHD_start_daemon(MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_ITC, 0, NULL, NULL, on_request, web,
                         MHD_OPTION_LISTEN_SOCKET, fd, MHD_OPTION_NOTIFY_COMPLETED, on_done, NULL,
                         MHD_OPTION_CONNECTION_LIMIT, (unsigned)MAX_CONNECTIONS,
                         MHD_OPTION_CONNECTION_TIMEOUT, (unsigned)IDLE_SECONDS, MHD_OPTION_END);
    if (web->server)
        return TRUE;
    error_errno(error, "web.listen: cannot start the server on %s", address);
    stop_server(web);
    return FALSE;
}

Web *web_start(Config *config, GError **error)
{
    Web *web = g_new0(Web, 1);

    g_mutex_init(&web->lock);
    web->config = config_ref(config);
    if (start_server(web, config->web.listen, error))
        return web;
    web_free(web);
    return NULL;
}

gboolean web_reload(Web *web, Config *config, GError **error)
{
    g_autofree char *old_address = g_strdup(web->address);
    g_autoptr(GError) lost = NULL;

    g_mutex_lock(&web->lock);
    config_unref(web->config);
    web->config = config_ref(config);
    g_mutex_unlock(&web->lock);
    if (g_strcmp0(old_address, config->web.listen) == 0)
        return TRUE;
    /* The old one goes first, since the two may share a port. */
    stop_server(web);
    if (start_server(web, config->web.listen, error))
        return TRUE;
    if (!start_server(web, old_address, &lost))
        log_line("%s", lost->message);
    return FALSE;
}

void web_free(Web *web)
{
    if (!web)
        return;
    stop_server(web);
    store_close(web->store);
    config_unref(web->config);
    g_mutex_clear(&web->lock);
    g_free(web);
}
