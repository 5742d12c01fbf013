/* Logs are shown a bounded window at a time, and saved as a stream: one may have a gigabyte. */
#include "bot/web/log.h"

#include <errno.h>
#include <fcntl.h>
#include <glib/gstdio.h>
#include <unistd.h>

#include "bot/report/logs.h"
#include "bot/report/report.h"
#include "bot/web/routes.h"
#include "mpitally/build_dir.h"
#include "mpitally/util/error.h"
#include "mpitally/util/text.h"

#define WINDOW_BYTES ((gint64)2 * 1024 * 1024)
#define EMBEDDED_BYTES ((gint64)32 * 1024)
#define ALL_EMBEDDED_BYTES ((gsize)8 * 1024 * 1024)
#define MAX_FAILED_RANKS 16

typedef struct {
    gint64 from; /* negative, on the way in, for the end */
    gint64 to;
    gint64 size;
} Window;

/* Clean text, or NULL with error set. */
static char *read_window(const char *path, gint64 max_bytes, Window *window, GError **error)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
    struct stat info = {0};
    char *text = NULL;

    if (fd < 0 && errno == ENOENT) {
        error_input(error, "there is no such log: nothing was printed, or gc has removed it");
    } else if (fd < 0 ? errno == ELOOP : fstat(fd, &info) == 0 && !S_ISREG(info.st_mode)) {
        error_input(error, "that is not a regular file");
    } else {
        window->size = info.st_size;
        window->from =
            window->from < 0 ? MAX(info.st_size - max_bytes, 0) : MIN(window->from, info.st_size);
        gsize wanted = MIN(max_bytes, info.st_size - window->from);
        g_autofree char *bytes = g_malloc(wanted + 1);
        gssize got = fd < 0 ? -1 : pread(fd, bytes, wanted, window->from);
        window->to = window->from + got;
        if (got < 0)
            error_errno(error, "cannot read %s", path);
        else
            text = text_clean(bytes, got);
    }
    if (fd >= 0)
        close(fd);
    return text;
}

static void send_plain(Page *page, const char *text, const Window *window)
{
    page->type = PAGE_TEXT;
    if (window->from > 0)
        g_string_append_printf(page->body,
                               "[from byte " ID " of " ID "; for the part before, put from=" ID
                               " in the address, and for all of it all=1]\n",
                               window->from, window->size, MAX(window->from - WINDOW_BYTES, 0));
    g_string_append(page->body, text);
    if (window->to < window->size)
        g_string_append_printf(
            page->body, "\n[cut at 2 MiB; for the next part, put from=" ID " in the address]\n",
            window->to);
}

static void add_window_links(Page *page, const Window *window)
{
    const char *query = page_format(
        page, "?log=%s&rank=%s&name=%s", page_escape(page, page_text(page, "log")),
        page_escape(page, page_text(page, "rank")), page_escape(page, page_text(page, "name")));

    page_add(page,
             "<p class=\"bar\">This is a part of %s. <a href=\"%s&amp;all=1\">Save all of it</a>",
             page_keep(page, g_format_size_full(window->size, G_FORMAT_SIZE_IEC_UNITS)), query);
    if (window->from > 0)
        page_add(page, "<a href=\"%s&amp;from=" ID "\">The part before</a>", query,
                 MAX(window->from - WINDOW_BYTES, 0));
    if (window->to < window->size)
        page_add(page, "<a href=\"%s&amp;from=" ID "\">The next part</a>", query, window->to);
    page_add(page, "</p>");
}

/* A phone shows plain text too small to read. */
static void send_html(Page *page, const char *name, const char *text, const Window *window)
{
    page->bare = TRUE;
    page->title = name;
    if (window->from > 0 || window->to < window->size)
        add_window_links(page, window);
    page_add(page, "<pre>%s</pre>", text);
}

gboolean log_send_file(Page *page, const char *path, const char *name, GError **error)
{
    gboolean is_whole = page_number(page, "all", 0) > 0;
    Window window = {.from = page_number(page, "from", -1)};
    g_autofree char *text = read_window(path, is_whole ? 0 : WINDOW_BYTES, &window, error);

    if (!text)
        return FALSE;
    if (is_whole) {
        page->type = PAGE_TEXT;
        page->log = whole_log_new(FALSE);
        whole_log_add_file(page->log, path);
        page_save_as(page, name);
    } else if (page->for_browser) {
        send_html(page, name, text, &window);
    } else {
        send_plain(page, text, &window);
    }
    return TRUE;
}

gboolean log_page(Page *page, GError **error)
{
    g_autofree char *dir = store_build_dir(page->store, page->ids[0], page->ids[1]);
    gint64 rank = page_number(page, "rank", -1);
    g_autofree char *path = build_dir_log_path(dir, (int)MIN(page->ids[2], G_MAXINT),
                                               page_text(page, "log"), (int)MIN(rank, G_MAXINT));
    const char *name =
        page_format(page, "run-" ID "-build-" ID "-step-" ID "%s.log", page->ids[0], page->ids[1],
                    page->ids[2], rank >= 0 ? page_format(page, "-rank-" ID, rank) : "");

    return log_send_file(page, path, name, error);
}

gboolean run_log_page(Page *page, GError **error)
{
    g_autoptr(Report) run = report_load(page->store, NULL, page->ids[0], REPORT_COUNTS, error);
    const char *name = NULL;

    if (!run)
        return FALSE;
    page->type = PAGE_TEXT;
    page->log = whole_log_new(FALSE);
    store_begin_read(page->store);
    for (guint i = 0; i < run->jobs->len; i++) {
        const ReportJob *job = run->jobs->pdata[i];
        if (job->id == page->ids[1])
            name = job->name;
        if (job->id == page->ids[1] || !page->ids[1])
            whole_log_add_job(page->log, page->store, job);
    }
    if (!store_commit(page->store, error))
        return FALSE;
    if (page->ids[1] && !name)
        return error_input(error, "run " ID " has no such job", run->id);
    page_save_as(page, page_format(page, "%s-run-" ID "%s%s.log", run->repo, run->id,
                                   name ? "-" : "", name ? name : ""));
    return TRUE;
}

void log_add_removal_note(Page *page, const ReportJob *const *jobs, guint count)
{
    for (guint i = 0; i < count; i++) {
        for (guint j = 0; j < jobs[i]->builds->len; j++) {
            const Build *build = jobs[i]->builds->pdata[j];
            if (!build->is_built && build->outcome != ENDED_BUILD_FAILED)
                continue;
            if (!logs_were_removed(page->store, jobs[i], build))
                continue;
            page_add(
                page,
                "<p class=\"note\">This run's logs have been removed by <code>mpitally gc</code>. "
                "Its results and the output of its failed tests are kept.</p>");
            return;
        }
    }
}

static const char *key_of(const LogPlace *place)
{
    return place->evidence ? place->evidence->log : NULL;
}

static char *file_of(Page *page, const LogPlace *place, int rank)
{
    g_autofree char *dir = store_build_dir(page->store, place->build->run_id, place->build->id);
    return build_dir_log_path(dir, place->task, key_of(place), rank);
}

/* -1 where there is no such file. */
static gint64 size_of(Page *page, const LogPlace *place, int rank)
{
    g_autofree char *path = file_of(page, place, rank);
    GStatBuf info;

    return g_stat(path, &info) == 0 ? info.st_size : -1;
}

static const char *address_of(Page *page, const LogPlace *place, int rank)
{
    GString *path = g_string_new(NULL);

    g_string_printf(path, "runs/" ID "/logs/" ID "/%d", place->build->run_id, place->build->id,
                    place->task);
    if (key_of(place))
        g_string_append_printf(path, "?log=%s", page_escape(page, key_of(place)));
    if (rank >= 0)
        g_string_append_printf(path, "%crank=%d", key_of(place) ? '&' : '?', rank);
    return page_keep(page, g_string_free(path, FALSE));
}

static gboolean log_exists(Page *page, const LogPlace *place)
{
    return size_of(page, place, -1) >= 0;
}

static void embed(Page *page, const LogPlace *place, int rank, const char *title)
{
    g_autofree char *path = file_of(page, place, rank);
    Window window = {.from = -1};

    if (page->embedded_bytes >= ALL_EMBEDDED_BYTES) {
        page_add(page, "<span class=\"dim\">%s: left out, past 8 MiB of logs</span>", title);
        return;
    }
    g_autofree char *text = read_window(path, EMBEDDED_BYTES, &window, NULL);
    if (!text)
        return;
    page->embedded_bytes += window.to - window.from;
    page_add(page, "<details><summary>%s%s</summary><pre>%s</pre></details>", title,
             window.from > 0 ? ", the last 32 KiB" : "", text);
}

static void add_link(Page *page, const LogPlace *place, int rank, gboolean failed)
{
    const char *title = rank >= 0          ? page_format(page, "rank %d", rank)
                        : place->ranks > 0 ? "all ranks"
                                           : "log";

    if (size_of(page, place, rank) <= 0)
        page_add(page, "<span class=\"%s\">%s: no output</span>", failed ? "bad" : "dim", title);
    else if (!page->root)
        embed(page, place, rank, failed ? page_format(page, "%s (failed)", title) : title);
    else
        page_add(page,
                 failed ? "<a class=\"bad\" title=\"This rank failed\" href=\"%s%s\">%s</a>"
                        : "<a href=\"%s%s\">%s</a>",
                 page->root, address_of(page, place, rank), title);
}

void log_add_links(Page *page, const LogPlace *place, int max_ranks)
{
    const GArray *failed = place->evidence ? place->evidence->ranks_failed : NULL;
    guint next = 0;
    g_autoptr(GArray) silent = g_array_new(FALSE, FALSE, sizeof(int));
    int shown = 0;

    if (!log_exists(page, place))
        return;
    page_add(page, "<div class=\"logs\">");
    if (place->evidence && !key_of(place))
        page_add(page, "<b>The whole suite:</b> ");
    add_link(page, place, -1, FALSE);
    for (int rank = 0; rank < place->ranks; rank++) {
        gboolean bad = failed && next < failed->len && g_array_index(failed, int, next) == rank;
        next += bad;
        if (rank >= max_ranks && !(bad && next <= MAX_FAILED_RANKS))
            continue;
        if (bad || size_of(page, place, rank) > 0)
            add_link(page, place, rank, bad);
        else
            g_array_append_val(silent, rank);
        shown++;
    }
    if (silent->len > 0)
        page_add(page, "<span class=\"dim\">rank%s %s: no output</span>",
                 silent->len > 1 ? "s" : "", page_keep(page, text_ranks(silent)));
    if (shown < place->ranks)
        page_add(page, "<span class=\"dim\">and %d more ranks</span>", place->ranks - shown);
    page_add(page, "</div>");
}

void log_add_pass_links(Page *page, const LogPlace *place, int max_ranks)
{
    if (key_of(place))
        log_add_links(page, place, max_ranks);
    else if (size_of(page, place, -1) > 0)
        page_add(page,
                 "<p class=\"dim\">This try has no log of its own. <a href=\"%s%s\">The whole "
                 "suite's log</a> has other tests too.</p>",
                 page->root, address_of(page, place, -1));
}

cJSON *log_links_to_json(Page *page, const LogPlace *place)
{
    cJSON *links = cJSON_CreateArray();

    for (int rank = -1; rank < place->ranks; rank++) {
        gint64 size = size_of(page, place, rank);
        if (size < 0)
            continue;
        cJSON *link = cJSON_CreateObject();
        cJSON_AddItemToObject(link, "rank",
                              rank < 0 ? cJSON_CreateNull() : cJSON_CreateNumber(rank));
        json_add_int(link, "bytes", size);
        json_add_string(link, "path", address_of(page, place, rank));
        cJSON_AddItemToArray(links, link);
    }
    return links;
}
