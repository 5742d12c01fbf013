/* Logs in as a GitHub App: a signed claim buys a token for an installation, which lasts an hour.
 * Times are taken from GitHub's clock and kept on the monotonic one, so ours may be wrong. */
#include "bot/forge/rest.h"

#include <openssl/evp.h>
#include <openssl/pem.h>
#include <string.h>

#include "bot/forge/credentials.h"
#include "bot/forge/decode.h"
#include "bot/util/log.h"
#include "mpitally/util/backoff.h"
#include "mpitally/util/clock.h"
#include "mpitally/util/error.h"
#include "mpitally/util/files.h"

G_DEFINE_AUTOPTR_CLEANUP_FUNC(BIO, BIO_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(EVP_PKEY, EVP_PKEY_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(EVP_MD_CTX, EVP_MD_CTX_free)

/* One repository's login. */
typedef struct {
    gint64 installation; /* 0 until it is known */
    cJSON *grant;        /* GitHub's reply, with the token and its permissions; or NULL */
    gint64 renew_ms;
    gint64 good_until_ms; /* for git */
    Backoff backoff;
} Login;

/* Keeps OpenSSL from asking on the terminal. */
static int no_passphrase(char *buffer G_GNUC_UNUSED, int size G_GNUC_UNUSED,
                         int writing G_GNUC_UNUSED, void *data G_GNUC_UNUSED)
{
    return -1;
}

/* Read for each signature, so that a key too can be replaced while we run. */
static EVP_PKEY *read_key(const char *path, GError **error)
{
    g_autofree char *text = files_read_secret(path, error);

    if (!text)
        return NULL;
    g_autoptr(BIO) stream = BIO_new_mem_buf(text, -1);
    g_autoptr(EVP_PKEY) key = PEM_read_bio_PrivateKey(stream, NULL, no_passphrase, NULL);
    if (!key || EVP_PKEY_base_id(key) != EVP_PKEY_RSA) {
        error_input(error,
                    "%s is not an RSA private key in PEM form without a passphrase; "
                    "generate one on the App's settings page",
                    path);
        return NULL;
    }
    return g_steal_pointer(&key);
}

static void login_free(gpointer data)
{
    Login *login = data;

    cJSON_Delete(login->grant);
    g_free(login);
}

static void append_base64url(GString *text, const void *bytes, gsize len)
{
    g_autofree char *encoded = g_base64_encode(bytes, len);

    g_strdelimit(encoded, "+", '-');
    g_strdelimit(encoded, "/", '_');
    g_string_append_len(text, encoded, strcspn(encoded, "="));
}

static char *signed_claim(const Forge *forge, GError **error)
{
    static const char header[] = "{\"typ\":\"JWT\",\"alg\":\"RS256\"}";
    const ForgeConfig *settings = &forge->config->forge;
    g_autoptr(EVP_PKEY) key = read_key(settings->app_key_file, error);

    if (!key)
        return NULL;
    gint64 now_s = rest_now_ms(forge->rest) / 1000;
    g_autofree char *claims = g_strdup_printf(
        "{\"iat\":%" G_GINT64_FORMAT ",\"exp\":%" G_GINT64_FORMAT ",\"iss\":%" G_GINT64_FORMAT "}",
        now_s - 60, now_s + 480, settings->app_id);
    g_autoptr(GString) jwt = g_string_new(NULL);
    append_base64url(jwt, header, strlen(header));
    g_string_append_c(jwt, '.');
    append_base64url(jwt, claims, strlen(claims));

    g_autoptr(EVP_MD_CTX) context = EVP_MD_CTX_new();
    size_t len = EVP_PKEY_size(key);
    g_autofree guchar *signature = g_malloc(len);
    if (EVP_DigestSignInit(context, NULL, EVP_sha256(), NULL, key) != 1 ||
        EVP_DigestSign(context, signature, &len, (const guchar *)jwt->str, jwt->len) != 1) {
        error_input(error, "cannot sign with the key in %s", settings->app_key_file);
        return NULL;
    }
    g_string_append_c(jwt, '.');
    append_base64url(jwt, signature, len);
    return g_strdup(jwt->str);
}

static Login *login_of(GHashTable *logins, const char *repo)
{
    Login *login = g_hash_table_lookup(logins, repo);

    if (!login) {
        login = g_new0(Login, 1);
        g_hash_table_insert(logins, g_strdup(repo), login);
    }
    return login;
}

static gboolean is_fresh(const Login *login)
{
    return login->grant && clock_steady_ms() < login->renew_ms;
}

static gboolean find_installation(Forge *forge, const char *repo, Login *login, GError **error)
{
    g_autofree char *url = rest_url(forge, repo, "/installation");
    g_autoptr(cJSON) installation = rest_get(forge, NULL, url, error);

    if (!installation)
        return FALSE;
    login->installation = json_int(installation, "id", 0);
    return login->installation > 0 || rest_nonsense(error, "an installation");
}

/* One token serves all the repositories of an installation. */
static gboolean share_grant(GHashTable *logins, Login *login)
{
    GHashTableIter iter;
    gpointer value = NULL;

    g_hash_table_iter_init(&iter, logins);
    while (g_hash_table_iter_next(&iter, NULL, &value)) {
        const Login *other = value;
        if (other->installation == login->installation && is_fresh(other)) {
            cJSON_Delete(login->grant);
            login->grant = cJSON_Duplicate(other->grant, TRUE);
            login->renew_ms = other->renew_ms;
            login->good_until_ms = other->good_until_ms;
            return TRUE;
        }
    }
    return FALSE;
}

static gboolean buy_grant(Forge *forge, Login *login, GError **error)
{
    g_autofree char *url =
        rest_url(forge, NULL, "/app/installations/{n}/access_tokens", login->installation);
    g_autoptr(cJSON) grant = rest_write(forge, "POST", NULL, url, NULL, error);

    if (!grant)
        return FALSE;
    gint64 life_ms = decode_time_ms(grant, "expires_at") - rest_now_ms(forge->rest);
    if (!credentials_is_token(json_string(grant, "token")) || life_ms <= 0)
        return rest_nonsense(error, "a token");
    cJSON_Delete(login->grant);
    login->grant = g_steal_pointer(&grant);
    /* Half its life is left for a checkout that has just taken it. */
    login->renew_ms = clock_steady_ms() + MIN(life_ms, HOUR_MS) / 2;
    login->good_until_ms = clock_steady_ms() + life_ms / 10 * 9;
    return TRUE;
}

static char *repo_token(Forge *forge, const char *repo, GError **error)
{
    GHashTable *logins = forge->rest->app_logins;
    Login *login = login_of(logins, repo);

    if (!is_fresh(login)) {
        gboolean done = (login->installation > 0 || find_installation(forge, repo, login, error)) &&
                        (share_grant(logins, login) || buy_grant(forge, login, error));
        credentials_set_app_token(repo, done ? json_string(login->grant, "token") : NULL,
                                  login->good_until_ms);
        if (!done) {
            /* An App that is installed again has another id. */
            login->installation = 0;
            return NULL;
        }
    }
    return g_strdup(json_string(login->grant, "token"));
}

static char *app_token(Forge *forge, const char *repo, GError **error)
{
    g_autoptr(GError) failure = NULL;
    char *token = repo ? repo_token(forge, repo, &failure) : signed_claim(forge, &failure);

    /* Whatever kept us from logging in says nothing about the thing that was wanted. */
    if (!token)
        forge_fail(error, FORGE_LATER, "cannot log in as the App%s: %s",
                   forge_error_is(failure, FORGE_GONE) ? " (is it installed there?)" : "",
                   failure->message);
    return token;
}

static void app_forget_token(GHashTable *logins, const char *repo)
{
    gint64 installation = repo ? login_of(logins, repo)->installation : 0;
    GHashTableIter iter;
    gpointer value = NULL;

    g_hash_table_iter_init(&iter, logins);
    while (installation && g_hash_table_iter_next(&iter, NULL, &value)) {
        Login *login = value;
        if (login->installation == installation)
            login->renew_ms = 0;
    }
}

void app_attach(Rest *rest, const ForgeConfig *settings, GError **error)
{
    g_autoptr(EVP_PKEY) key = read_key(settings->app_key_file, error);

    if (!key)
        return;
    rest->app_logins = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, login_free);
    rest->app_token = app_token;
    rest->app_forget_token = app_forget_token;
    credentials_expect_app_tokens();
}

const char *app_permission(GHashTable *logins, const char *repo, const char *name)
{
    const Login *login = g_hash_table_lookup(logins, repo);
    const cJSON *permissions = login ? json_get(login->grant, "permissions") : NULL;

    return permissions ? json_string(permissions, name) : "write";
}

gint64 forge_renew_tokens(Forge *forge)
{
    gint64 wait_ms = WAIT_FOREVER_MS;

    for (guint i = 0; forge->rest && forge->rest->app_logins && i < forge->config->repos->len;
         i++) {
        const RepoConfig *repo = forge->config->repos->pdata[i];
        Login *login = login_of(forge->rest->app_logins, repo->name);
        gint64 due_ms = MAX(login->renew_ms, login->backoff.due_ms) - clock_steady_ms();
        g_autoptr(GError) error = NULL;

        if (due_ms > 0) {
            wait_ms = MIN(wait_ms, due_ms);
            continue;
        }
        g_autofree char *token = app_token(forge, repo->name, &error);
        if (token) {
            login->backoff = (Backoff){0};
            return 0;
        }
        if (login->backoff.failures == 0)
            log_line("%s: %s", repo->name, error->message);
        backoff_fail(&login->backoff);
        /* Logins that hang until their time-out must leave the poller and the publisher a turn. */
        return 1;
    }
    return wait_ms;
}
