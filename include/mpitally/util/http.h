/* Blocking HTTP through libcurl, for the forge, git and Jenkins. */
#pragma once

#include <glib.h>

#define HTTP_MAX_REPLY_BYTES ((gsize)32 * 1024 * 1024)

typedef struct Http Http;

/* All borrowed. */
typedef struct {
    const char *method;
    const char *url;
    const char *const *headers; /* "Name: value", NULL-terminated; or NULL */
    const char *body;           /* or NULL */
    gboolean may_repeat;        /* a POST that changes nothing, and so can share a connection */
    gint64 timeout_ms;          /* 0: 30 s */
    /* Optional: takes the body of a 2xx reply as it comes, without a limit. FALSE stops it. */
    gboolean (*sink)(const char *bytes, gsize len, gpointer data);
    gpointer data;
} HttpRequest;

typedef struct {
    int status;
    GString *body;
    GHashTable *headers; /* by lower-case name */
} HttpReply;

/* For one thread. Without proxy, the environment's is used; ca_file may be NULL too. */
Http *http_new(const char *proxy, const char *ca_file);
void http_free(Http *http);
/* Follows no redirect and never sends a POST twice, unless it may_repeat. Returns a reply of any
 * status, which the caller frees, or NULL with error set, in which case the request may still have
 * arrived. */
HttpReply *http_send(Http *http, const HttpRequest *request, GError **error);
/* After a failure: FALSE where nothing of that request left this machine. */
gboolean http_may_have_arrived(const Http *http);
/* After a failure: whether it was the server's certificate. */
gboolean http_was_untrusted(const Http *http);
/* Borrowed, or NULL. */
const char *http_header(const HttpReply *reply, const char *lower_case_name);
void http_reply_free(HttpReply *reply);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Http, http_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(HttpReply, http_reply_free)
