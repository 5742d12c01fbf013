/* The signature of a webhook's delivery. */
#include "bot/forge/forge.h"

#include <openssl/crypto.h>
#include <string.h>

#include "mpitally/util/files.h"

gboolean forge_webhook_is_signed(const ForgeConfig *forge, const char *signature, const char *body,
                                 gsize len)
{
    if (!forge->webhook_secret_file || !signature)
        return FALSE;
    g_autofree char *secret = files_read_secret(forge->webhook_secret_file, NULL);
    if (!secret)
        return FALSE;

    g_autofree char *digest = g_compute_hmac_for_data(G_CHECKSUM_SHA256, (const guchar *)secret,
                                                      strlen(secret), (const guchar *)body, len);
    g_autofree char *right = g_strconcat("sha256=", digest, NULL);
    return strlen(signature) == strlen(right) &&
           CRYPTO_memcmp(signature, right, strlen(right)) == 0;
}
