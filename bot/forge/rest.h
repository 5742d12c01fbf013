/* Requests to the API of GitHub or Gitea: logging in, redirects, limits, paging, and the classes of
 * errors. For the files of bot/forge alone. */
#pragma once

#include "bot/forge/backend.h"
#include "mpitally/util/http.h"
#include "mpitally/util/json.h"

/* Past this, a list is taken to have no end. */
#define REST_MAX_PAGES 1000

struct Rest {
    Http *http;
    GHashTable *app_logins; /* app.c's, by repository; NULL with a plain token */
    /* A live token for that repository or, with NULL, one that stands for the App itself. */
    char *(*app_token)(Forge *forge, const char *repo, GError **error);
    /* After a 401: the next app_token logs in again. */
    void (*app_forget_token)(GHashTable *logins, const char *repo);
    char *token;        /* the plain token, as last read */
    char *origin;       /* the only one that a request may go to */
    GHashTable *moved;  /* the URLs of renamed repositories, by configured name */
    GHashTable *cached; /* RestReply * by URL, for rest_get_cached */
    ForgeAllowance allowance;
    gint64 clock_offset_ms; /* the forge's clock less the monotonic one; 0 before a reply */
    int status;             /* of the latest reply; 0 where there was none */
};

/* All borrowed. */
typedef struct {
    const char *method; /* NULL: GET */
    const char *repo;   /* whose token an App sends; NULL: the App speaks for itself */
    const char *url;
    const cJSON *body; /* or NULL */
    const char *etag;  /* or NULL */
} RestRequest;

typedef struct {
    gboolean unchanged; /* a 304 */
    cJSON *json;        /* NULL only for a 204 or a 304 */
    char *etag;         /* or NULL */
    char *next;         /* the next page's URL, or NULL */
    gint64 total;       /* Gitea's count of all pages' items, or -1 */
    char *scopes;       /* of a classic token, or NULL */
} RestReply;

/* The caller gives it a token or an App. */
Rest *rest_new(const ForgeConfig *settings);
void rest_free(Rest *rest);
void rest_reply_free(RestReply *reply);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(RestReply, rest_reply_free)

/* The forge's clock, or ours before its first reply. */
gint64 rest_now_ms(const Rest *rest);

/* A URL under a repository's or, with a NULL repo, under the API's. In path, {s} takes a string,
 * which is percent-encoded, and {n} a gint64. */
char *rest_url(const Forge *forge, const char *repo, const char *path, ...);

/* Any status but 2xx and 304 is an error. */
RestReply *rest_send(Forge *forge, const RestRequest *request, GError **error);
/* These return the reply's JSON; an empty reply gives an empty object. */
cJSON *rest_get(Forge *forge, const char *repo, const char *url, GError **error);
cJSON *rest_write(Forge *forge, const char *method, const char *repo, const char *url,
                  const cJSON *body, GError **error);
/* Conditional, for a few small things that are asked for again and again. Borrowed until the next
 * call. A caller that finds it wrong removes it from Rest.cached. */
const cJSON *rest_get_cached(Forge *forge, const char *repo, const char *url, GError **error);
/* The items of every page. member names the array where a page is an object, and is else NULL. */
cJSON *rest_list(Forge *forge, const char *repo, const char *url, const char *member,
                 GError **error);

/* Sets FORGE_LATER for a reply that lacks what we need, and returns FALSE. */
gboolean rest_nonsense(GError **error, const char *expected);
/* Where a 404 means "no": passes any other failure, which it takes, on to error. */
gboolean rest_allow_gone(GError *failure, GError **error);

/* The parts of rest_send that read a reply, in rest_reply.c. */

/* Notes the forge's clock and allowance, and returns whether the reply says that we are limited. */
gboolean rest_observe(Forge *forge, const HttpReply *reply);
/* Consumes the reply's body. */
RestReply *rest_interpret(HttpReply *reply, gboolean is_write, gboolean limited, GError **error);
/* The URL of rel="next" in a Link header, which may be NULL; or NULL. */
char *rest_next_link(const char *header);

/* A GitHub App's login, in app.c. */

/* Sets rest->app_logins and its two functions, or else error. */
void app_attach(Rest *rest, const ForgeConfig *settings, GError **error);
/* Borrowed: "read", "write", or NULL where the installation lacks that permission. "write" too
 * until a token has told us. */
const char *app_permission(GHashTable *logins, const char *repo, const char *name);
