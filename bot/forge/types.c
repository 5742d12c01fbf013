/* The forge's errors, its rules for text, and freeing what it returns. */
#include "bot/forge/backend.h"

#include "mpitally/util/text.h"

G_DEFINE_QUARK(mpitally_forge_error, forge_error)

gboolean forge_error_is(const GError *error, ForgeErrorCode code)
{
    return error && (error->domain == FORGE_ERROR ? error->code : FORGE_LATER) == (int)code;
}

gboolean forge_fail(GError **error, ForgeErrorCode code, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    g_propagate_error(error, g_error_new_valist(FORGE_ERROR, code, format, args));
    va_end(args);
    return FALSE;
}

char *forge_narrow_text(const char *text)
{
    GString *plain = g_string_new(NULL);

    for (const char *at = text; *at; at = g_utf8_next_char(at)) {
        gunichar c = g_utf8_get_char(at);
        g_string_append_unichar(plain, c > 0xFFFF ? 0xFFFD : c);
    }
    return g_string_free(plain, FALSE);
}

char *forge_short_text(const char *text, gsize max_chars)
{
    g_autofree char *line = text_line(text, -1, max_chars);
    return forge_narrow_text(line);
}

void forge_repo_free(ForgeRepo *repo)
{
    if (!repo)
        return;
    g_free(repo->clone_url);
    g_free(repo);
}

void forge_comment_free(ForgeComment *comment)
{
    if (!comment)
        return;
    g_free(comment->user.login);
    g_free(comment->body);
    g_free(comment->head);
    g_free(comment);
}

void forge_pull_free(ForgePull *pull)
{
    if (!pull)
        return;
    g_free(pull->title);
    g_free(pull->body);
    g_free(pull->author.login);
    g_free(pull->url);
    g_free(pull->milestone);
    g_free(pull->head);
    g_free(pull->head_ref);
    g_free(pull->head_clone_url);
    g_free(pull->base_ref);
    g_free(pull);
}

void forge_feed_free(ForgeFeed *feed)
{
    if (!feed)
        return;
    g_ptr_array_unref(feed->items);
    g_free(feed->tag);
    g_free(feed);
}
