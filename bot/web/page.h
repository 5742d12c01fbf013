/* One request and its answer. Everybody's text reaches HTML through page_add, which escapes it. */
#pragma once

#include <stdio.h>

#include "bot/config/config.h"
#include "bot/model/report.h"
#include "bot/report/summary_text.h"
#include "bot/report/whole_log.h"
#include "bot/store/store.h"

#define ID "%" G_GINT64_FORMAT
#define PAGE_HTML "text/html; charset=utf-8"
#define PAGE_TEXT "text/plain; charset=utf-8"
#define PAGE_JSON "application/json"

/* Strings are static, or kept by page_keep. */
typedef struct {
    Store *store;
    const Config *config;
    const char *(*argument)(gpointer request, const char *name); /* or NULL */
    gpointer request;
    gint64 ids[3]; /* the numbers in its path */
    gboolean json;
    gboolean for_browser; /* the request asks for HTML */
    /* The way from here to the top, "./" or "../../", so that links work under any prefix. NULL in
     * a file that stands alone, which links to nothing of ours. */
    const char *root;
    const char *refusal;  /* what is wrong with an argument */
    gsize embedded_bytes; /* of logs, in a file that stands alone */

    guint status;
    const char *type;
    const char *header; /* one more, or NULL */
    const char *header_value;
    GString *body;
    FILE *file;    /* instead of body, up to its position */
    WholeLog *log; /* instead of body */
    const char *title;
    const char *json_link; /* from the top */
    gboolean live;
    gboolean bare; /* without the bar and the footer */
    GPtrArray *kept;
} Page;

/* An empty HTML page with status 200. Both arguments are borrowed. */
Page *page_new(Store *store, const Config *config);
void page_free(Page *page);
/* Takes text, which may be NULL, and frees it with the page. */
const char *page_keep(Page *page, char *text);
const char *page_format(Page *page, const char *format, ...) G_GNUC_PRINTF(2, 3);
/* text as the value of an argument in an address. */
const char *page_escape(Page *page, const char *text);

/* The query's arguments. What is absent or empty gives NULL or the fallback; so does a bad one,
 * which also makes the answer a 400. */
const char *page_text(Page *page, const char *name);
gint64 page_number(Page *page, const char *name, gint64 fallback);

/* Appends HTML. It knows %s, which is escaped and may be NULL, %d, %u, ID and %.1f. */
void page_add(Page *page, const char *format, ...) G_GNUC_PRINTF(2, 3);
/* Appends HTML that is safe already, such as a sentence made with quoting_html, and frees it. */
void page_add_html(Page *page, char *html);
extern const Quoting quoting_html;

/* These replace the answer: with a line of plain text; with a document, which is freed; and with a
 * nameless file for the caller to write a large one to, or NULL with error set. */
void page_say(Page *page, guint status, const char *line);
void page_set_json(Page *page, cJSON *json);
FILE *page_spool(Page *page, const char *type, GError **error);
/* Has a browser save the answer under this name, in which odd characters are replaced. */
void page_save_as(Page *page, const char *name);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Page, page_free)
