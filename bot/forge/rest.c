/* Sends requests to a forge's API. The token goes to the configured origin and to no other,
 * whatever a redirect or a link says. */
#include "bot/forge/rest.h"

#include <string.h>

#include "bot/forge/credentials.h"
#include "mpitally/util/clock.h"
#include "mpitally/util/text.h"

#define MAX_REDIRECTS 5
#define GITEA_PAGE 50

Rest *rest_new(const ForgeConfig *settings)
{
    Rest *rest = g_new0(Rest, 1);

    rest->http = http_new(settings->proxy, settings->ca_file);
    rest->origin = credentials_origin(settings->url);
    rest->moved = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    rest->cached =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)rest_reply_free);
    return rest;
}

void rest_free(Rest *rest)
{
    if (!rest)
        return;
    http_free(rest->http);
    g_clear_pointer(&rest->app_logins, g_hash_table_unref);
    g_free(rest->token);
    g_free(rest->origin);
    g_hash_table_unref(rest->moved);
    g_hash_table_unref(rest->cached);
    g_free(rest);
}

static void append_part(GString *url, const char *part)
{
    /* libcurl would take these two for steps along the path. */
    if (g_str_equal(part, ".") || g_str_equal(part, ".."))
        g_string_append(url, part[1] ? "%2E%2E" : "%2E");
    else
        g_string_append_uri_escaped(url, part, NULL, FALSE);
}

char *rest_url(const Forge *forge, const char *repo, const char *path, ...)
{
    const char *moved = repo ? g_hash_table_lookup(forge->rest->moved, repo) : NULL;
    GString *url = g_string_new(moved ? moved : forge->config->forge.url);
    va_list args;

    if (repo && !moved) {
        g_string_append(url, "/repos/");
        g_string_append_uri_escaped(url, repo, "/", FALSE);
    }
    va_start(args, path);
    while (*path) {
        if (*path != '{') {
            g_string_append_c(url, *path++);
            continue;
        }
        if (path[1] == 's')
            append_part(url, va_arg(args, const char *));
        else
            g_string_append_printf(url, "%" G_GINT64_FORMAT, va_arg(args, gint64));
        path += strlen("{s}");
    }
    va_end(args);
    return g_string_free(url, FALSE);
}

/* The file is read each time, so that a token can be replaced while we run. In the moment when it
 * is absent or half written, the earlier token serves. */
static char *current_token(Forge *forge, const char *repo, GError **error)
{
    Rest *rest = forge->rest;

    if (rest->app_logins)
        return rest->app_token(forge, repo, error);
    g_autofree char *token = credentials_token(&forge->config->forge, NULL);
    if (token && !g_str_equal(token, rest->token)) {
        g_free(rest->token);
        rest->token = g_steal_pointer(&token);
        forge->knows_self = FALSE;
    }
    return g_strdup(rest->token);
}

static GPtrArray *headers_for(const Forge *forge, const RestRequest *request, const char *token)
{
    const ForgeConfig *settings = &forge->config->forge;
    GPtrArray *headers = g_ptr_array_new_with_free_func(g_free);

    g_ptr_array_add(headers, g_strconcat("Authorization: Bearer ", token, NULL));
    if (settings->kind == FORGE_GITHUB) {
        g_ptr_array_add(headers, g_strdup("Accept: application/vnd.github+json"));
        g_ptr_array_add(headers,
                        g_strconcat("X-GitHub-Api-Version: ", settings->api_version, NULL));
    }
    if (request->method)
        g_ptr_array_add(headers, g_strdup("Content-Type: application/json"));
    if (request->etag)
        g_ptr_array_add(headers, g_strconcat("If-None-Match: ", request->etag, NULL));
    g_ptr_array_add(headers, NULL);
    return headers;
}

/* From now on, goes straight to where a renamed repository is: /repositories/ID. */
static void remember_move(Forge *forge, const char *repo, const char *location)
{
    g_autofree char *prefix = rest_url(forge, NULL, "/repositories/");

    if (!repo || !g_str_has_prefix(location, prefix))
        return;
    gsize digits = strspn(location + strlen(prefix), "0123456789");
    if (digits)
        g_hash_table_replace(forge->rest->moved, g_strdup(repo),
                             g_strndup(location, strlen(prefix) + digits));
}

static char *redirect_of(Forge *forge, const RestRequest *request, const HttpReply *reply)
{
    const char *location = http_header(reply, "location");

    if (reply->status / 100 != 3 || reply->status == 304 || !location)
        return NULL;
    if (*location == '/')
        return g_strconcat(forge->rest->origin, location + 1, NULL);
    remember_move(forge, request->repo, location);
    return g_strdup(location);
}

/* Logging in creates no content. */
static gboolean is_write(const RestRequest *request)
{
    return request->method && request->repo;
}

static HttpReply *exchange(Forge *forge, const RestRequest *request, const char *token,
                           GError **error)
{
    Rest *rest = forge->rest;
    g_autoptr(GPtrArray) headers = headers_for(forge, request, token);
    g_autofree char *body = request->body ? json_print(request->body) : NULL;
    g_autofree char *url = g_strdup(request->url);

    for (int redirects = 0; redirects <= MAX_REDIRECTS; redirects++) {
        g_autofree char *origin = credentials_origin(url);
        g_autoptr(GError) failure = NULL;

        if (!g_str_equal(origin, rest->origin)) {
            forge_fail(error, FORGE_LATER,
                       "sent on to %s, which may not see the token; if the "
                       "forge has moved, change forge.url",
                       origin);
            return NULL;
        }
        HttpRequest out = {.method = request->method ? request->method : "GET",
                           .url = url,
                           .headers = (const char *const *)headers->pdata,
                           .body = body,
                           .timeout_ms = forge->config->forge.timeout_ms};
        g_autoptr(HttpReply) reply = http_send(rest->http, &out, &failure);
        if (!reply) {
            gboolean maybe = is_write(request) && http_may_have_arrived(rest->http);
            forge_fail(error, maybe ? FORGE_MAYBE : FORGE_LATER, "%s", failure->message);
            return NULL;
        }
        g_free(url);
        url = redirect_of(forge, request, reply);
        if (!url)
            return g_steal_pointer(&reply);
    }
    forge_fail(error, FORGE_LATER, "more than %d redirects", MAX_REDIRECTS);
    return NULL;
}

/* A proxy's error page may quote the request. */
static void hide_token(GError *error, const char *token)
{
    for (char *at; error && (at = strstr(error->message, token));)
        memset(at, *token == '*' ? '#' : '*', strlen(token));
}

static RestReply *send_once(Forge *forge, const RestRequest *request, GError **error)
{
    Rest *rest = forge->rest;
    g_autofree char *token = current_token(forge, request->repo, error);

    rest->status = 0;
    if (!token)
        return NULL;
    g_autoptr(HttpReply) raw = exchange(forge, request, token, error);
    gboolean limited = raw && rest_observe(forge, raw);
    rest->status = raw ? raw->status : 0;
    /* Tries during an outage must not use up the budget that the results will need after it. */
    if (is_write(request))
        forge_note_write(forge, raw && !limited && raw->status < 500 && raw->status != 401);
    if (raw && raw->status < 300 && is_write(request))
        forge->rate_limit.unexplained_limits = 0;

    RestReply *reply = raw ? rest_interpret(raw, is_write(request), limited, error) : NULL;
    hide_token(*error, token);
    return reply;
}

RestReply *rest_send(Forge *forge, const RestRequest *request, GError **error)
{
    Rest *rest = forge->rest;
    g_autoptr(GError) failure = NULL;

    if (forge_wait_ms(forge) > 0) {
        g_autofree char *wait = text_duration(forge_wait_ms(forge));
        forge_fail(error, FORGE_LATER, "the forge's rate limit holds for another %s", wait);
        return NULL;
    }
    RestReply *reply = send_once(forge, request, &failure);
    /* A token was revoked early; or our clock is wrong, and the reply has told us the time. */
    if (!reply && rest->app_logins && rest->status == 401) {
        g_clear_error(&failure);
        rest->app_forget_token(rest->app_logins, request->repo);
        reply = send_once(forge, request, &failure);
    }
    if (reply && reply->unchanged && !request->etag) {
        g_clear_pointer(&reply, rest_reply_free);
        rest_nonsense(&failure, "a body");
    }
    if (!reply)
        g_propagate_prefixed_error(error, g_steal_pointer(&failure),
                                   "%s %.*s: ", request->method ? request->method : "GET",
                                   (int)strcspn(request->url, "?"), request->url);
    return reply;
}

cJSON *rest_write(Forge *forge, const char *method, const char *repo, const char *url,
                  const cJSON *body, GError **error)
{
    RestRequest request = {.method = method, .repo = repo, .url = url, .body = body};
    g_autoptr(RestReply) reply = rest_send(forge, &request, error);

    if (!reply)
        return NULL;
    return reply->json ? g_steal_pointer(&reply->json) : cJSON_CreateObject();
}

cJSON *rest_get(Forge *forge, const char *repo, const char *url, GError **error)
{
    return rest_write(forge, NULL, repo, url, NULL, error);
}

const cJSON *rest_get_cached(Forge *forge, const char *repo, const char *url, GError **error)
{
    RestReply *kept = g_hash_table_lookup(forge->rest->cached, url);
    RestRequest request = {.repo = repo, .url = url, .etag = kept ? kept->etag : NULL};
    g_autoptr(RestReply) reply = rest_send(forge, &request, error);

    if (!reply)
        return NULL;
    if (reply->unchanged)
        return kept->json;
    if (!reply->json) {
        rest_nonsense(error, "a body");
        return NULL;
    }
    g_hash_table_replace(forge->rest->cached, g_strdup(url), reply);
    return ((RestReply *)g_steal_pointer(&reply))->json;
}

static char *page_url(const Forge *forge, const char *url, int page)
{
    char joint = strchr(url, '?') ? '&' : '?';

    if (forge->config->forge.kind == FORGE_GITEA)
        return g_strdup_printf("%s%climit=%d&page=%d", url, joint, GITEA_PAGE, page);
    return g_strdup_printf("%s%cper_page=100", url, joint);
}

cJSON *rest_list(Forge *forge, const char *repo, const char *url, const char *member,
                 GError **error)
{
    g_autoptr(cJSON) all = cJSON_CreateArray();
    g_autofree char *next = page_url(forge, url, 1);
    gint64 seen = 0;

    for (int page = 1; next; page++) {
        g_autoptr(RestReply) reply =
            rest_send(forge, &(RestRequest){.repo = repo, .url = next}, error);
        if (!reply)
            return NULL;
        cJSON *items = member ? (cJSON *)json_get(reply->json, member) : reply->json;
        /* Gitea writes some empty lists as null. */
        gboolean none = forge->config->forge.kind == FORGE_GITEA && cJSON_IsNull(items);
        if ((!cJSON_IsArray(items) && !none) || page > REST_MAX_PAGES) {
            rest_nonsense(error, "a list that ends");
            return NULL;
        }
        int count = cJSON_GetArraySize(items);
        while (items->child)
            cJSON_AddItemToArray(all, cJSON_DetachItemViaPointer(items, items->child));
        seen += count;

        /* Gitea's links are missing on some lists, and name its public address on the others. */
        g_clear_pointer(&next, g_free);
        if (forge->config->forge.kind != FORGE_GITEA)
            next = g_steal_pointer(&reply->next);
        else if (count == GITEA_PAGE ? seen != reply->total : count > 0 && seen < reply->total)
            next = page_url(forge, url, page + 1);
    }
    return g_steal_pointer(&all);
}

gboolean rest_nonsense(GError **error, const char *expected)
{
    return forge_fail(error, FORGE_LATER, "the forge's reply makes no sense: %s was expected",
                      expected);
}

gboolean rest_allow_gone(GError *failure, GError **error)
{
    if (failure && !forge_error_is(failure, FORGE_GONE)) {
        g_propagate_error(error, failure);
        return FALSE;
    }
    g_clear_error(&failure);
    return TRUE;
}
