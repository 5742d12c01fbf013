/* A test's results as strips, and its durations as SVG. Failures differ in height, not only in
 * colour, and every mark leads to its try. The list of results has the same links, so the marks
 * are no stops for the Tab key. */
#include "bot/web/chart.h"

#include "bot/report/history.h"
#include "bot/web/widgets.h"
#include "mpitally/util/text.h"

#define MAX_STRIPS 40
#define MARKS_A_STRIP 50
#define MAX_BARS 120
#define MIN_SLOTS 30

/* Where the bars are: down in pixels, and across in percent, so that any width fits. */
enum { HEIGHT = 170, TOP = 24, BOTTOM = 144, LEFT = 1, RIGHT = 99 };

const char *chart_tone(const Occurrence *occurrence)
{
    return occurrence->verdict ? widget_verdict_tone(verdict_parse(occurrence->verdict), FALSE)
                               : widget_status_tone(occurrence->status);
}

static const char *caption_of(Page *page, const Occurrence *occurrence)
{
    return page_format(page, "Run " ID ", %s, %s: %s", occurrence->run_id,
                       page_keep(page, history_subject(occurrence)), occurrence->job,
                       page_keep(page, history_result(occurrence)));
}

static void add_strip(Page *page, const GPtrArray *strip)
{
    const Occurrence *latest = strip->pdata[0];

    page_add(
        page,
        "<tr><td>%s</td><td class=\"hint\">%s</td><td class=\"hint\">%s</td><td class=\"strip\">",
        latest->job, page_keep(page, describe_suite(latest->suite, latest->ranks)),
        page_keep(page, history_branch(latest)));
    for (guint i = MIN(strip->len, MARKS_A_STRIP); i-- > 0;) {
        const Occurrence *occurrence = strip->pdata[i];
        page_add(page, "<a class=\"%s\" tabindex=\"-1\" href=\"%s%s\" title=\"%s\"></a>",
                 chart_tone(occurrence), page->root, page_keep(page, history_path(occurrence)),
                 caption_of(page, occurrence));
    }
    page_add(page, "</td></tr>\n");
}

void chart_add_results(Page *page, const GPtrArray *occurrences)
{
    g_autoptr(GHashTable) strips =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_ptr_array_unref);

    for (guint i = 0; i < occurrences->len; i++) {
        Occurrence *occurrence = occurrences->pdata[i];
        g_autofree char *branch = history_branch(occurrence);
        g_autofree char *key =
            g_strdup_printf("%d%s\n%s\n%s\n%09d", !occurrence->baseline, branch, occurrence->job,
                            occurrence->suite, occurrence->ranks);
        GPtrArray *strip = g_hash_table_lookup(strips, key);
        if (!strip && g_hash_table_size(strips) < MAX_STRIPS) {
            strip = g_ptr_array_new();
            g_hash_table_insert(strips, g_steal_pointer(&key), strip);
        }
        if (strip)
            g_ptr_array_add(strip, occurrence);
    }
    g_autoptr(GList) keys = g_list_sort(g_hash_table_get_keys(strips), (GCompareFunc)g_strcmp0);
    page_add(page, "<section id=\"results\"><h2>History</h2>");
    widget_table(page, "Job|Suite|On|Results, oldest first");
    for (const GList *key = keys; key; key = key->next)
        add_strip(page, g_hash_table_lookup(strips, key->data));
    widget_table_end(page);
    page_add(page, "<p class=\"key\"><span>The newest is last.</span> <span><i class=\"good\"></i> "
                   "passed</span> "
                   "<span><i class=\"bad\"></i> failed</span> <span><i class=\"warn\"></i> failed, "
                   "but flaky, known or on the base too</span> "
                   "<span><i class=\"mute\"></i> skipped</span></p></section>\n");
}

/* The least of 2, 4, 10, 20, 40, ... that holds ms, so that its half is round too. */
static gint64 scale_for(gint64 ms)
{
    gint64 scale = 2;

    for (int step = 0; scale < ms && scale < G_MAXINT64 / 10; step++)
        scale = step % 3 == 1 ? scale * 5 / 2 : scale * 2;
    return scale;
}

static void add_axes(Page *page, gint64 scale_ms)
{
    for (int half = 0; half <= 2; half++) {
        int y = BOTTOM - half * (BOTTOM - TOP) / 2;
        page_add(page, "<line x1=\"0\" x2=\"%s\" y1=\"%d\" y2=\"%d\"/>", "100%", y, y);
        if (half)
            page_add(page, "<text x=\"8\" y=\"%d\">%s</text>", y - 4,
                     page_keep(page, text_duration(scale_ms * half / 2)));
    }
}

static const char *percent(Page *page, double value)
{
    char digits[G_ASCII_DTOSTR_BUF_SIZE];

    return page_format(page, "%s%%", g_ascii_formatd(digits, sizeof digits, "%.2f", value));
}

/* The newest is at the right edge, away from the scale. */
static void add_bars(Page *page, const GPtrArray *timed, gint64 scale_ms)
{
    double slot = (double)(RIGHT - LEFT) / MAX(timed->len, MIN_SLOTS);

    for (guint i = timed->len; i-- > 0;) {
        const Occurrence *occurrence = timed->pdata[i];
        double height = MAX((double)occurrence->ms / (double)scale_ms * (BOTTOM - TOP), 2);
        page_add(page,
                 "<a tabindex=\"-1\" href=\"%s%s\"><rect class=\"%s\" x=\"%s\" y=\"%.1f\""
                 " width=\"%s\" height=\"%.1f\"><title>%s, in %s</title></rect></a>\n",
                 page->root, page_keep(page, history_path(occurrence)), chart_tone(occurrence),
                 percent(page, RIGHT - slot * (i + 1)), BOTTOM - height, percent(page, slot * 0.8),
                 height, caption_of(page, occurrence),
                 page_keep(page, text_duration(occurrence->ms)));
    }
    gint64 first_id = ((Occurrence *)timed->pdata[timed->len - 1])->run_id;
    gint64 last_id = ((Occurrence *)timed->pdata[0])->run_id;
    page_add(page, "<text x=\"%s\" y=\"%d\" text-anchor=\"end\">run " ID, percent(page, RIGHT),
             BOTTOM + 18, first_id);
    if (last_id != first_id)
        page_add(page, " to run " ID, last_id);
    page_add(page, "</text>");
}

void chart_add_durations(Page *page, const GPtrArray *occurrences)
{
    g_autoptr(GPtrArray) timed = g_ptr_array_new();
    gint64 longest_ms = 0;

    for (guint i = 0; i < occurrences->len && timed->len < MAX_BARS; i++) {
        Occurrence *occurrence = occurrences->pdata[i];
        if (occurrence->ms >= 0)
            g_ptr_array_add(timed, occurrence);
        longest_ms = MAX(longest_ms, occurrence->ms);
    }
    if (timed->len == 0)
        return;
    page_add(page,
             "<section id=\"durations\"><h2>Duration</h2><div class=\"scroll\">"
             "<svg height=\"%d\" aria-label=\"Durations, oldest first\">",
             HEIGHT);
    add_bars(page, timed, scale_for(longest_ms));
    add_axes(page, scale_for(longest_ms));
    page_add(page, "</svg></div></section>\n");
}
