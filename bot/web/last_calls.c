/* Each rank's last MPI calls as a table: a column for each group of ranks, the latest call last. */
#include "bot/web/last_calls.h"

#include "mpitally/util/text.h"

static void add_titles(Page *page, const GPtrArray *groups)
{
    page_add(page, "<thead><tr>");
    for (guint i = 0; i < groups->len; i++) {
        const LastCalls *group = groups->pdata[i];

        page_add(page, "<th>%s %s</th>", group->ranks->len > 1 ? "ranks" : "rank",
                 page_keep(page, text_ranks(group->ranks)));
    }
    page_add(page, "</tr></thead>");
}

/* age is 1 for the latest call. */
static void add_row(Page *page, const GPtrArray *groups, guint age)
{
    page_add(page, "<tr>");
    for (guint i = 0; i < groups->len; i++) {
        const LastCalls *group = groups->pdata[i];
        guint count = g_strv_length(group->calls);

        page_add(page, "<td><code>%s</code></td>", age <= count ? group->calls[count - age] : "");
    }
    page_add(page, "</tr>");
}

void last_calls_add_table(Page *page, const Evidence *evidence, gboolean open)
{
    const GPtrArray *groups = evidence->last_calls;
    guint rows = 0;

    if (!groups)
        return;
    for (guint i = 0; i < groups->len; i++)
        rows = MAX(rows, g_strv_length(((LastCalls *)groups->pdata[i])->calls));
    page_add(page, open ? "<details open>" : "<details>");
    page_add(page, "<summary>each rank's last MPI calls</summary>"
                   "<div class=\"scroll\"><table class=\"calls\">");
    add_titles(page, groups);
    page_add(page, "<tbody>");
    for (guint age = rows; age > 0; age--)
        add_row(page, groups, age);
    page_add(page, "</tbody></table></div></details>");
}
