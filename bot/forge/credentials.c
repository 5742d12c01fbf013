/* Where tokens come from, and the one place where threads share them. */
#include "bot/forge/credentials.h"

#include <string.h>

#include "mpitally/util/clock.h"
#include "mpitally/util/error.h"
#include "mpitally/util/files.h"

#define FIRST_TOKEN_WAIT_US ((gint64)15 * G_USEC_PER_SEC)

typedef struct {
    char *text;
    gint64 good_until_ms;
} AppToken;

static char *environment_token;

static GMutex lock;
static GCond renewed;
static GHashTable *app_tokens; /* AppToken * by repository; NULL for one whose first login failed */
static gint64 first_tokens_due_us;

void credentials_init(void)
{
    char *value = (char *)g_getenv("GITHUB_TOKEN");

    if (!value)
        return;
    g_free(environment_token);
    environment_token = g_strstrip(g_strdup(value));
    /* /proc/PID/environ shows the original bytes, whatever is unset. */
    memset(value, 0, strlen(value));
    g_unsetenv("GITHUB_TOKEN");
}

static char *read_token(const ForgeConfig *forge, GError **error)
{
    if (forge->token_file)
        return files_read_secret(forge->token_file, error);
    if (environment_token && *environment_token)
        return g_strdup(environment_token);
    error_input(error,
                "there is no token for %s: name a file that holds one in forge.token_file, "
                "or set GITHUB_TOKEN",
                forge->url);
    return NULL;
}

gboolean credentials_is_token(const char *text)
{
    for (const char *at = text; at && *at; at++) {
        if (!g_ascii_isgraph(*at))
            return FALSE;
    }
    return text && *text;
}

char *credentials_token(const ForgeConfig *forge, GError **error)
{
    g_autofree char *token = read_token(forge, error);

    if (token && !credentials_is_token(token)) {
        error_input(error, "%s should hold only the token, as one word on one line",
                    forge->token_file ? forge->token_file : "GITHUB_TOKEN");
        return NULL;
    }
    return g_steal_pointer(&token);
}

static void app_token_free(gpointer data)
{
    AppToken *token = data;

    if (token)
        g_free(token->text);
    g_free(token);
}

void credentials_expect_app_tokens(void)
{
    g_autoptr(GMutexLocker) locked G_GNUC_UNUSED = g_mutex_locker_new(&lock);

    if (!app_tokens)
        app_tokens = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, app_token_free);
    first_tokens_due_us = g_get_monotonic_time() + FIRST_TOKEN_WAIT_US;
}

void credentials_set_app_token(const char *repo_name, const char *token, gint64 good_until_ms)
{
    g_autoptr(GMutexLocker) locked G_GNUC_UNUSED = g_mutex_locker_new(&lock);
    g_autofree char *key = g_ascii_strdown(repo_name, -1);
    AppToken *kept = token ? g_new(AppToken, 1) : NULL;

    if (kept)
        *kept = (AppToken){g_strdup(token), good_until_ms};
    if (kept || !g_hash_table_contains(app_tokens, key))
        g_hash_table_replace(app_tokens, g_steal_pointer(&key), kept);
    g_cond_broadcast(&renewed);
}

static char *renewed_token(const char *repo_name)
{
    g_autoptr(GMutexLocker) locked G_GNUC_UNUSED = g_mutex_locker_new(&lock);
    g_autofree char *key = g_ascii_strdown(repo_name, -1);

    if (!app_tokens)
        return NULL;
    /* After a restart, a queued run can want its checkout before the first login has ended. */
    while (!g_hash_table_contains(app_tokens, key) &&
           g_cond_wait_until(&renewed, &lock, first_tokens_due_us)) {
    }
    const AppToken *token = g_hash_table_lookup(app_tokens, key);
    return token && clock_steady_ms() < token->good_until_ms ? g_strdup(token->text) : NULL;
}

char *credentials_origin(const char *url)
{
    const char *slashes = strstr(url, "://");
    const char *host = slashes ? slashes + 3 : url;
    g_autofree char *origin = g_ascii_strdown(url, host - url + strcspn(host, "/"));
    const char *usual_port = g_str_has_prefix(origin, "https:") ? ":443" : ":80";

    if (g_str_has_suffix(origin, usual_port))
        *strrchr(origin, ':') = '\0';
    return g_strconcat(origin, "/", NULL);
}

char *credentials_git_token(const ForgeConfig *forge, const char *repo_name)
{
    if (forge->kind == FORGE_LOCAL)
        return NULL;
    return forge->app_id ? renewed_token(repo_name) : credentials_token(forge, NULL);
}

char *credentials_git_url(const ForgeConfig *forge)
{
    if (forge->kind == FORGE_LOCAL)
        return NULL;
    g_autofree char *origin = credentials_origin(forge->url);

    /* github.com and Enterprise Cloud have their API on a host of its own; Enterprise Server and
     * Gitea have it under a path. */
    if (forge->kind == FORGE_GITHUB &&
        (g_str_equal(origin, "https://api.github.com/") ||
         (g_str_has_prefix(origin, "https://api.") && g_str_has_suffix(origin, ".ghe.com/"))))
        return g_strconcat("https://", origin + strlen("https://api."), NULL);
    return g_steal_pointer(&origin);
}
