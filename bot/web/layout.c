/* What surrounds every HTML page. The style and the script are inside it, and the policy names them
 * by their hashes: nothing else may style, run or load. */
#include <string.h>

#include "bot/web/routes.h"
#include "mpitally/util/embed.h"

EMBED(frame_style, "bot/web/style.css");
EMBED(frame_script, "bot/web/page.js");

static char *hash_of(const char *text)
{
    g_autoptr(GChecksum) checksum = g_checksum_new(G_CHECKSUM_SHA256);
    guint8 digest[32];
    gsize size = sizeof digest;

    g_checksum_update(checksum, (const guchar *)text, -1);
    g_checksum_get_digest(checksum, digest, &size);
    return g_base64_encode(digest, size);
}

static char *policy_new(gboolean served)
{
    g_autofree char *style = hash_of(frame_style);
    g_autofree char *script = hash_of(frame_script);
    GString *policy = g_string_new(NULL);

    g_string_printf(
        policy, "default-src 'none'; base-uri 'none'; img-src data:; style-src 'sha256-%s'", style);
    if (served)
        g_string_append_printf(policy,
                               "; script-src 'sha256-%s'; connect-src 'self'; form-action 'self'; "
                               "frame-ancestors 'none'",
                               script);
    return g_string_free(policy, FALSE);
}

const char *layout_policy(const Page *page)
{
    static char *policy;

    if (strcmp(page->type, PAGE_HTML) != 0)
        return "default-src 'none'; frame-ancestors 'none'; sandbox";
    if (g_once_init_enter(&policy))
        g_once_init_leave(&policy, policy_new(TRUE));
    return policy;
}

static void add_head(Page *page)
{
    page_add(page, "<!DOCTYPE html>\n<html lang=\"en\"><head><meta charset=\"utf-8\">");
    if (!page->root)
        page_add(page, "<meta http-equiv=\"Content-Security-Policy\" content=\"%s\">",
                 page_keep(page, policy_new(FALSE)));
    page_add(page,
             "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">"
             "<link rel=\"icon\" href=\"data:,\"><title>%s · %s</title>",
             page->title, page->config->site);
    g_string_append_printf(page->body, "<style>%s</style></head>\n", frame_style);
}

static void add_bar(Page *page)
{
    const char *root = page->root;

    if (!root) {
        page_add(page, "<header><b class=\"site\">%s</b></header>\n", page->config->site);
        return;
    }
    page_add(page,
             "<header><a class=\"site\" href=\"%s\">%s</a><nav><a href=\"%s\">Runs</a>"
             "<a href=\"%s#hosts\">Hosts</a>"
             "<a href=\"%sflaky\">Flaky tests</a></nav><form action=\"%stest\">"
             "<input type=\"search\" name=\"name\" size=\"28\" placeholder=\"Test, pull request or "
             "author\" required"
             " aria-label=\"Find a test, pull request, author or commit\"></form></header>\n",
             root, page->config->site, root, root, root, root);
}

void layout_wrap(Page *page)
{
    g_autoptr(GString) content = page->body;

    page->body = g_string_sized_new(content->len + strlen(frame_style) * 2);
    add_head(page);
    if (page->bare) {
        g_string_append_printf(page->body, "<body class=\"log\">%s</body></html>\n", content->str);
        return;
    }
    page_add(page, "<body>");
    add_bar(page);
    page_add(page, page->live ? "<main data-live>" : "<main>");
    g_string_append_len(page->body, content->str, (gssize)content->len);
    page_add(page, "</main>\n<footer>mpitally " MPITALLY_VERSION);
    if (page->root && page->json_link)
        page_add(page, " · <a href=\"%s%s\">JSON</a>", page->root, page->json_link);
    page_add(page, "</footer>");
    if (page->live)
        page_add(page, "<p id=\"stale\" role=\"status\" hidden>The server does not answer, "
                       "so this page may be out of date.</p>");
    if (page->root)
        g_string_append_printf(page->body, "<script>%s</script>", frame_script);
    page_add(page, "</body></html>\n");
}
