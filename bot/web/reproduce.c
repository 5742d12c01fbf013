/* The script for a contributor's clone, and the command for whoever has the site's configuration.
 */
#include "bot/web/reproduce.h"

#include "bot/report/reproduce.h"
#include "bot/report/reproduce_script.h"

/* A file that stands alone has no script for a button; there a click selects the text. */
static void add_command(Page *page, const char *where, const char *text)
{
    if (!text)
        return;
    page_add(page, "<p class=\"hint\">%s</p><div class=\"command\">", where);
    if (page->root)
        page_add(page, "<button class=\"copy\" aria-live=\"polite\">Copy</button>");
    page_add(page, "<pre>%s</pre></div>", text);
}

void reproduce_add(Page *page, const Report *report, const ReportFinding *finding)
{
    g_autofree char *script =
        reproduce_script(config_find_repo(page->config, report->repo), finding);
    g_autofree char *command = reproduce_command(report, finding, NULL);

    if (!script && !command)
        return;
    page_add(page, "<details class=\"reproduce\"><summary>Reproduce</summary>");
    add_command(page, "In your clone:", script);
    add_command(page, "With this site's configuration, in a checkout of the commit:", command);
    page_add(page, "</details>");
}
