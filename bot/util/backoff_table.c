/* Failures by the id of what failed. */
#include "bot/util/backoff_table.h"

#include "bot/util/log.h"

gboolean retry_fail(Retry *retry, char *message)
{
    gboolean is_news = g_strcmp0(retry->error, message) != 0;

    if (is_news)
        log_line("%s", message);
    g_free(retry->error);
    retry->error = message;
    backoff_fail(&retry->backoff);
    return is_news;
}

void retry_clear(Retry *retry)
{
    g_free(retry->error);
    *retry = (Retry){0};
}

static void retry_free(gpointer retry)
{
    retry_clear(retry);
    g_free(retry);
}

GHashTable *retries_new(void)
{
    return g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, retry_free);
}

Retry *retries_get(GHashTable *retries, gint64 id)
{
    if (!g_hash_table_contains(retries, &id)) {
        gint64 *key = g_new(gint64, 1);
        *key = id;
        g_hash_table_insert(retries, key, g_new0(Retry, 1));
    }
    return g_hash_table_lookup(retries, &id);
}

const Retry *retries_find(GHashTable *retries, gint64 id)
{
    return g_hash_table_lookup(retries, &id);
}

gint64 retries_wait_ms(GHashTable *retries, gint64 id)
{
    const Retry *retry = retries_find(retries, id);
    return retry ? backoff_wait_ms(&retry->backoff) : 0;
}

static gboolean is_absent(gpointer id, G_GNUC_UNUSED gpointer retry, gpointer present)
{
    return !g_hash_table_contains(present, id);
}

void retries_keep(GHashTable *retries, const GArray *ids)
{
    if (g_hash_table_size(retries) == 0)
        return;
    g_autoptr(GHashTable) present = g_hash_table_new(g_int64_hash, g_int64_equal);

    for (guint i = 0; i < ids->len; i++)
        g_hash_table_add(present, &g_array_index(ids, gint64, i));
    g_hash_table_foreach_remove(retries, is_absent, present);
}
