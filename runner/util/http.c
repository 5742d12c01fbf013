/* Blocking HTTP through libcurl. One handle is kept, so that reads share a connection. */
#include "mpitally/util/http.h"

#include <curl/curl.h>
#include <string.h>

#include "mpitally/util/error.h"

#define DEFAULT_TIMEOUT_MS 30000

struct Http {
    CURL *curl;
    char *proxy;
    char *ca_file;
    gboolean sent;
    gboolean untrusted;
    gboolean by_folder; /* the system's authorities are looked up one by one, in their folder */
};

typedef struct {
    CURL *curl;
    const HttpRequest *request;
    HttpReply *reply;
    gboolean too_long;
    char detail[CURL_ERROR_SIZE];
} Transfer;

static gboolean has_ca_folder(G_GNUC_UNUSED CURL *curl)
{
    const char *folder = NULL;

#if LIBCURL_VERSION_NUM >= 0x075400
    curl_easy_getinfo(curl, CURLINFO_CAPATH, &folder);
#endif
    return folder && g_file_test(folder, G_FILE_TEST_IS_DIR);
}

Http *http_new(const char *proxy, const char *ca_file)
{
    static gsize started;

    if (g_once_init_enter(&started)) {
        curl_global_init(CURL_GLOBAL_DEFAULT);
        g_once_init_leave(&started, 1);
    }
    Http *http = g_new0(Http, 1);
    http->curl = curl_easy_init();
    if (!http->curl)
        g_error("out of memory");
    http->proxy = g_strdup(proxy);
    http->ca_file = g_strdup(ca_file);
    http->by_folder = !ca_file && has_ca_folder(http->curl);
    return http;
}

void http_free(Http *http)
{
    if (!http)
        return;
    curl_easy_cleanup(http->curl);
    g_free(http->proxy);
    g_free(http->ca_file);
    g_free(http);
}

void http_reply_free(HttpReply *reply)
{
    g_string_free(reply->body, TRUE);
    g_hash_table_unref(reply->headers);
    g_free(reply);
}

const char *http_header(const HttpReply *reply, const char *lower_case_name)
{
    return g_hash_table_lookup(reply->headers, lower_case_name);
}

gboolean http_may_have_arrived(const Http *http)
{
    return http->sent;
}

gboolean http_was_untrusted(const Http *http)
{
    return http->untrusted;
}

/* Before libcurl 7.62 these are two codes. */
static gboolean is_untrusted(CURLcode code)
{
    return code == CURLE_PEER_FAILED_VERIFICATION || code == CURLE_SSL_CACERT;
}

static size_t take_header(char *bytes, size_t size, size_t count, void *data)
{
    Transfer *transfer = data;
    g_autofree char *line = g_strndup(bytes, size * count);
    char *colon = strchr(line, ':');

    /* A proxy's answer to CONNECT, or a "100 Continue", comes before the real one. */
    if (g_str_has_prefix(line, "HTTP/")) {
        g_hash_table_remove_all(transfer->reply->headers);
    } else if (colon) {
        char *name = g_ascii_strdown(line, colon - line);
        const char *earlier = http_header(transfer->reply, name);
        const char *value = g_strstrip(colon + 1);
        g_hash_table_replace(transfer->reply->headers, name,
                             earlier && strlen(earlier) < CURL_MAX_HTTP_HEADER
                                 ? g_strconcat(earlier, ", ", value, NULL)
                                 : g_strdup(value));
    }
    return size * count;
}

static size_t take_body(char *bytes, size_t size, size_t count, void *data)
{
    Transfer *transfer = data;
    const HttpRequest *request = transfer->request;
    size_t len = size * count;
    long status = 0;

    curl_easy_getinfo(transfer->curl, CURLINFO_RESPONSE_CODE, &status);
    if (request->sink && status / 100 == 2)
        return request->sink(bytes, len, request->data) ? len : 0;
    if (transfer->reply->body->len + len > HTTP_MAX_REPLY_BYTES) {
        transfer->too_long = TRUE;
        return 0;
    }
    g_string_append_len(transfer->reply->body, bytes, len);
    return len;
}

static void set_route(const Http *http, const HttpRequest *request)
{
    CURL *curl = http->curl;
    long timeout_ms = request->timeout_ms > 0 ? request->timeout_ms : DEFAULT_TIMEOUT_MS;

    curl_easy_setopt(curl, CURLOPT_URL, request->url);
#if LIBCURL_VERSION_NUM >= 0x075500
    curl_easy_setopt(curl, CURLOPT_PROTOCOLS_STR, "http,https");
#else
    curl_easy_setopt(curl, CURLOPT_PROTOCOLS, (long)(CURLPROTO_HTTP | CURLPROTO_HTTPS));
#endif
    curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(curl, CURLOPT_TIMEOUT_MS, timeout_ms);
    if (http->proxy)
        curl_easy_setopt(curl, CURLOPT_PROXY, http->proxy);
    /* Each connection would read the system's whole bundle: 50 ms and a megabyte. */
    if (http->by_folder)
        curl_easy_setopt(curl, CURLOPT_CAINFO, NULL);
    if (http->ca_file) {
        curl_easy_setopt(curl, CURLOPT_CAINFO, http->ca_file);
        curl_easy_setopt(curl, CURLOPT_PROXY_CAINFO, http->ca_file);
    }
}

static void set_method(CURL *curl, const HttpRequest *request)
{
    if (g_str_equal(request->method, "GET"))
        return;
    if (g_str_equal(request->method, "HEAD")) {
        curl_easy_setopt(curl, CURLOPT_NOBODY, 1L);
        return;
    }
    curl_easy_setopt(curl, CURLOPT_CUSTOMREQUEST, request->method);
    if (request->body || !g_str_equal(request->method, "DELETE"))
        curl_easy_setopt(curl, CURLOPT_POSTFIELDS, request->body ? request->body : "");
    if (request->may_repeat)
        return;
    /* When a reused connection dies, libcurl sends the request again without saying so. */
    curl_easy_setopt(curl, CURLOPT_FRESH_CONNECT, 1L);
    curl_easy_setopt(curl, CURLOPT_FORBID_REUSE, 1L);
}

static struct curl_slist *header_list(const HttpRequest *request)
{
    struct curl_slist *list = curl_slist_append(NULL, "Expect:");

    for (const char *const *header = request->headers; header && *header; header++)
        list = curl_slist_append(list, *header);
    return list;
}

static void explain(const Transfer *transfer, CURLcode code, GError **error)
{
    if (transfer->too_long)
        error_service(error, "the reply is longer than the limit of %zu MiB",
                      HTTP_MAX_REPLY_BYTES >> 20);
    else
        error_service(error, "%s%s",
                      *transfer->detail ? transfer->detail : curl_easy_strerror(code),
                      is_untrusted(code)
                          ? " (if your site has its own certificate authority, name it in ca_file)"
                          : "");
}

static HttpReply *send_once(Http *http, const HttpRequest *request, GError **error)
{
    CURL *curl = http->curl;
    g_autoptr(HttpReply) reply = g_new0(HttpReply, 1);
    Transfer transfer = {.curl = curl, .request = request, .reply = reply};
    struct curl_slist *headers = header_list(request);
    long status = 0;
    long sent_bytes = 0;

    reply->body = g_string_new(NULL);
    reply->headers = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    set_route(http, request);
    set_method(curl, request);
    curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers);
    curl_easy_setopt(curl, CURLOPT_USERAGENT, "mpitally/" MPITALLY_VERSION);
    curl_easy_setopt(curl, CURLOPT_ACCEPT_ENCODING, "");
    curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, transfer.detail);
    curl_easy_setopt(curl, CURLOPT_HEADERFUNCTION, take_header);
    curl_easy_setopt(curl, CURLOPT_HEADERDATA, &transfer);
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, take_body);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, &transfer);

    CURLcode code = curl_easy_perform(curl);
    curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &status);
    curl_easy_getinfo(curl, CURLINFO_REQUEST_SIZE, &sent_bytes);
    http->sent = code == CURLE_OK || sent_bytes > 0;
    http->untrusted = is_untrusted(code);
    if (code != CURLE_OK)
        explain(&transfer, code, error);
    /* Forgets the pointers into this frame, and keeps the connections. */
    curl_easy_reset(curl);
    curl_slist_free_all(headers);
    reply->status = (int)status;
    return code == CURLE_OK ? g_steal_pointer(&reply) : NULL;
}

HttpReply *http_send(Http *http, const HttpRequest *request, GError **error)
{
    HttpReply *reply = send_once(http, request, error);

    if (!http->untrusted || !http->by_folder)
        return reply;
    /* The authority may be in the bundle alone. Nothing was sent to a server that is not trusted.
     */
    http->by_folder = FALSE;
    g_clear_error(error);
    return send_once(http, request, error);
}
