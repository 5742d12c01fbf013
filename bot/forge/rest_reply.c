/* Reads a reply of the forge's API: its clock, its limits, its class of error, and its JSON. */
#include "bot/forge/rest.h"

#include <curl/curl.h>
#include <string.h>

#include "bot/util/log.h"
#include "mpitally/util/clock.h"
#include "mpitally/util/text.h"

void rest_reply_free(RestReply *reply)
{
    if (!reply)
        return;
    cJSON_Delete(reply->json);
    g_free(reply->etag);
    g_free(reply->next);
    g_free(reply->scopes);
    g_free(reply);
}

gint64 rest_now_ms(const Rest *rest)
{
    return rest->clock_offset_ms ? clock_steady_ms() + rest->clock_offset_ms : clock_now_ms();
}

/* -1 where it is absent or no count. */
static gint64 header_count(const HttpReply *reply, const char *name)
{
    const char *text = http_header(reply, name);
    gint64 count = -1;

    if (text)
        g_ascii_string_to_signed(text, 10, 0, G_MAXINT64 / 1000, &count, NULL);
    return count;
}

static gint64 header_time_ms(const HttpReply *reply, const char *name)
{
    const char *text = http_header(reply, name);
    return text ? (gint64)curl_getdate(text, NULL) * 1000 : -1;
}

/* Times in headers are compared with the forge's clock, so ours may be wrong. 0: none is named. */
static gint64 asked_wait_ms(const Rest *rest, const HttpReply *reply)
{
    gint64 seconds = header_count(reply, "retry-after");
    gint64 until_ms = header_time_ms(reply, "retry-after");

    if (seconds >= 0)
        return MAX(seconds, 1) * 1000;
    if (until_ms < 0 && header_count(reply, "x-ratelimit-remaining") == 0)
        until_ms = header_count(reply, "x-ratelimit-reset") * 1000;
    if (until_ms < 0)
        return 0;
    until_ms -= rest_now_ms(rest);
    return MAX(until_ms, 1000);
}

gboolean rest_observe(Forge *forge, const HttpReply *reply)
{
    Rest *rest = forge->rest;
    gint64 date_ms = header_time_ms(reply, "date");

    if (date_ms > 0)
        rest->clock_offset_ms = date_ms - clock_steady_ms();
    if (header_count(reply, "x-ratelimit-limit") > 0)
        rest->allowance = (ForgeAllowance){
            .limit = header_count(reply, "x-ratelimit-limit"),
            .remaining = header_count(reply, "x-ratelimit-remaining"),
            .reset_ms = header_count(reply, "x-ratelimit-reset") * 1000,
        };

    gint64 wait_ms = asked_wait_ms(rest, reply);
    gboolean limited =
        reply->status == 429 ||
        (reply->status == 403 && (wait_ms > 0 || strcasestr(reply->body->str, "rate limit")));
    if (limited || wait_ms > 0) {
        rate_limit_pause(&forge->rate_limit, wait_ms, clock_steady_ms());
        g_autofree char *wait = text_duration(forge_wait_ms(forge));
        if (forge->store)
            log_line("the forge's rate limit is reached: waiting %s", wait);
    }
    return limited;
}

/* The four digits of a \u escape at that place, or -1. */
static int escape_at(const char *at)
{
    int code = 0;

    if (at[0] != '\\' || at[1] != 'u')
        return -1;
    for (int i = 2; i < 6; i++) {
        if (!g_ascii_isxdigit(at[i]))
            return -1;
        code = code * 16 + g_ascii_xdigit_value(at[i]);
    }
    return code;
}

/* In cJSON a lone surrogate fails the whole document, and a NUL cuts its string short. Anyone can
 * write either in a comment, which must not stop the feed. */
static void replace_bad_escapes(char *text)
{
    static const char replacement[] = {'f', 'f', 'f', 'd'};

    for (char *at = text; (at = strchr(at, '\\')) && at[1]; at += 2) {
        int code = escape_at(at);

        if (code < 0)
            continue;
        if ((code & 0xFC00) == 0xD800 && (escape_at(at + 6) & 0xFC00) == 0xDC00)
            at += 6;
        else if (code == 0 || (code & 0xF800) == 0xD800)
            memcpy(at + 2, replacement, sizeof replacement);
    }
}

char *rest_next_link(const char *header)
{
    g_autoptr(GRegex) next =
        header ? g_regex_new("<([^>]*)>[^<]*\\brel=\"?next\\b", G_REGEX_RAW, 0, NULL) : NULL;
    g_autoptr(GMatchInfo) match = NULL;

    return next && g_regex_match(next, header, 0, &match) ? g_match_info_fetch(match, 1) : NULL;
}

static char *error_text_of(const HttpReply *reply, const cJSON *json)
{
    const char *needs = http_header(reply, "x-accepted-github-permissions");
    g_autoptr(GString) text = g_string_new(json_string(json, "message"));
    const cJSON *detail = NULL;

    cJSON_ArrayForEach (detail, json_get(json, "errors")) {
        const char *message =
            cJSON_IsString(detail) ? detail->valuestring : json_string(detail, "message");
        const char *field = json_string(detail, "field");
        const char *code = json_string(detail, "code");

        if (message)
            g_string_append_printf(text, "; %s", message);
        else if (field && code)
            g_string_append_printf(text, "; %s is %s", field, code);
    }
    if (reply->status == 401)
        g_string_append(text, "; the token or key is wrong, has expired or was revoked");
    if (reply->status == 403 && needs)
        g_string_append_printf(text, "; the token needs %s", needs);
    if (reply->status == 403 && strstr(text->str, "by personal access token"))
        g_string_append(text,
                        "; a fine-grained token also cannot write as an outside collaborator");
    return text_line(text->str, -1, 1000);
}

static ForgeErrorCode class_of(int status, const char *error_text, gboolean is_write)
{
    if (status >= 500)
        return is_write ? FORGE_MAYBE : FORGE_LATER;
    /* These are about us, the way there or the API's version, and not about what was asked. */
    if (status < 400 || status == 401 || status == 407 || status == 408 ||
        ((status == 400 || status == 410) && strcasestr(error_text, "version")))
        return FORGE_LATER;
    return status == 404 || status == 410 ? FORGE_GONE : FORGE_REFUSED;
}

RestReply *rest_interpret(HttpReply *raw, gboolean is_write, gboolean limited, GError **error)
{
    g_autoptr(RestReply) reply = g_new0(RestReply, 1);
    g_autoptr(GError) failure = NULL;

    reply->unchanged = raw->status == 304;
    replace_bad_escapes(raw->body->str);
    if (raw->status != 204 && !reply->unchanged)
        reply->json = json_parse(raw->body->str, raw->body->len, &failure);

    if (raw->status / 100 != 2 && !reply->unchanged) {
        g_autofree char *error_text = error_text_of(raw, reply->json);
        /* A page that is no JSON comes from something on the way, and is not the forge's word. */
        gboolean unheard = limited || (!reply->json && raw->status < 500);
        forge_fail(error, unheard ? FORGE_LATER : class_of(raw->status, error_text, is_write),
                   "HTTP %d%s%s", raw->status, *error_text ? ": " : "", error_text);
        return NULL;
    }
    if (failure) {
        forge_fail(error, is_write ? FORGE_MAYBE : FORGE_LATER, "the reply is %s",
                   failure->message);
        return NULL;
    }
    reply->etag = g_strdup(http_header(raw, "etag"));
    reply->next = rest_next_link(http_header(raw, "link"));
    reply->total = header_count(raw, "x-total-count");
    reply->scopes = g_strdup(http_header(raw, "x-oauth-scopes"));
    return g_steal_pointer(&reply);
}
