/* Reading a request's arguments, and building its answer. */
#include "bot/web/page.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "mpitally/util/error.h"
#include "mpitally/util/text.h"

#define MAX_ARGUMENT_BYTES 8192
#define MAX_QUOTED_CHARS 400

Page *page_new(Store *store, const Config *config)
{
    Page *page = g_new(Page, 1);

    *page = (Page){.store = store,
                   .config = config,
                   .status = 200,
                   .type = PAGE_HTML,
                   .body = g_string_new(NULL),
                   .kept = g_ptr_array_new_with_free_func(g_free)};
    return page;
}

void page_free(Page *page)
{
    g_clear_pointer(&page->file, fclose);
    whole_log_free(page->log);
    g_string_free(page->body, TRUE);
    g_ptr_array_unref(page->kept);
    g_free(page);
}

const char *page_keep(Page *page, char *text)
{
    g_ptr_array_add(page->kept, text);
    return text;
}

const char *page_format(Page *page, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    char *text = g_strdup_vprintf(format, args);
    va_end(args);
    return page_keep(page, text);
}

const char *page_escape(Page *page, const char *text)
{
    return text ? page_keep(page, g_uri_escape_string(text, "/", FALSE)) : "";
}

const char *page_text(Page *page, const char *name)
{
    const char *text = page->argument ? page->argument(page->request, name) : NULL;

    if (text && strlen(text) > MAX_ARGUMENT_BYTES) {
        page->refusal = page_format(page, "%s may have at most %d bytes", name, MAX_ARGUMENT_BYTES);
        return NULL;
    }
    return text && *text ? text : NULL;
}

gint64 page_number(Page *page, const char *name, gint64 fallback)
{
    const char *text = page_text(page, name);
    gint64 number = fallback;

    if (text && !g_ascii_string_to_signed(text, 10, 0, G_MAXINT64 / 2, &number, NULL))
        page->refusal = page_format(page, "%s takes a whole number, not \"%s\"", name, text);
    return number;
}

void page_add_html(Page *page, char *html)
{
    g_string_append(page->body, html);
    g_free(html);
}

static void add_value(Page *page, char conversion, va_list *args)
{
    char digits[G_ASCII_DTOSTR_BUF_SIZE];

    if (conversion == 's') {
        page_add_html(page, text_html(va_arg(*args, const char *), -1));
        return;
    }
    if (conversion == 'f')
        g_ascii_formatd(digits, sizeof digits, "%.1f", va_arg(*args, double));
    else if (conversion == 'i')
        g_snprintf(digits, sizeof digits, ID, va_arg(*args, gint64));
    else if (conversion == 'u')
        g_snprintf(digits, sizeof digits, "%u", va_arg(*args, guint));
    else
        g_snprintf(digits, sizeof digits, "%d", va_arg(*args, int));
    g_string_append(page->body, digits);
}

/* Not g_markup_printf_escaped, which wants valid UTF-8 and keeps control characters. */
void page_add(Page *page, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    for (const char *at = format; *at;) {
        gsize plain = strcspn(at, "%");
        g_string_append_len(page->body, at, (gssize)plain);
        at += plain;
        if (*at) {
            at += strcspn(at, "sfiud");
            g_assert(*at);
            add_value(page, *at++, &args);
        }
    }
    va_end(args);
}

static char *quote_prose(const char *text)
{
    g_autofree char *line = text_line(text, -1, MAX_QUOTED_CHARS);
    return text_html(line, -1);
}

static char *quote_name(const char *text)
{
    g_autofree char *html = quote_prose(text);
    return g_strconcat("<code>", html, "</code>", NULL);
}

const Quoting quoting_html = {quote_name, quote_prose};

static void replace_body(Page *page, const char *type, char *text)
{
    g_clear_pointer(&page->file, fclose);
    g_clear_pointer(&page->log, whole_log_free);
    page->header = NULL;
    page->bare = FALSE;
    page->type = type;
    g_string_printf(page->body, "%s\n", text);
    g_free(text);
}

void page_say(Page *page, guint status, const char *line)
{
    page->status = status;
    replace_body(page, PAGE_TEXT, text_clean(line, -1));
}

void page_set_json(Page *page, cJSON *json)
{
    replace_body(page, PAGE_JSON, json_print(json));
    cJSON_Delete(json);
}

FILE *page_spool(Page *page, const char *type, GError **error)
{
    g_autofree char *path = g_build_filename(store_dir(page->store), "page.XXXXXX", NULL);
    int fd = g_mkstemp_full(path, O_RDWR | O_CLOEXEC, 0600);

    if (fd < 0 || unlink(path) != 0 || !(page->file = fdopen(fd, "w+"))) {
        error_errno(error, "cannot write in %s", store_dir(page->store));
        if (fd >= 0)
            close(fd);
        return NULL;
    }
    page->type = type;
    return page->file;
}

void page_save_as(Page *page, const char *name)
{
    g_autofree char *plain =
        g_strcanon(g_strdup(name), G_CSET_A_2_Z G_CSET_a_2_z G_CSET_DIGITS "._", '-');

    page->header = "Content-Disposition";
    page->header_value = page_format(page, "attachment; filename=\"%s\"", plain);
}
