/* A bounded summary of all lines. Its text has "COUNT<tab>LINE" for each distinct line, sorted, and
 * "=<tab>SHAPE DIGEST" for each shape with too many; or it is the one word INCOMPLETE. */
#include "mpitally/summary.h"

#include <string.h>

#include "mpitally/util/text.h"

#define INCOMPLETE "incomplete"
#define MAX_SHAPE_BYTES (SUMMARY_MAX_BYTES / 4)
#define MAX_FED_BYTES ((gsize)128 * 1024 * 1024) /* it takes seconds to normalize so much */
#define MAX_LINES_OF_SHAPE 8
#define ENTRY_BYTES 4 /* for a count, a tab and a newline */

typedef struct {
    guint64 digest;    /* a sum, so that order does not matter */
    GHashTable *lines; /* NULL once there are too many */
} Shape;

struct Summary {
    GHashTable *lines;  /* to their counts; NULL once they have passed the bound */
    GHashTable *shapes; /* to Shape *, from then on; both are NULL when it is incomplete */
    gsize bytes;        /* of the keys of either */
    gsize shape_lines_bytes;
    gsize fed_bytes;
    GString *unended;
    GString *line;
    GString *shape;
};

gboolean output_is_cut(const char *text)
{
    return strstr(text, " bytes cut ...]") || strstr(text, " test output was removed since it ");
}

static GHashTable *lines_new(void)
{
    return g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
}

/* Returns by how many bytes the table has grown. */
static gsize count_line(GHashTable *lines, const char *line, guint64 count)
{
    guint64 *known = g_hash_table_lookup(lines, line);

    if (known) {
        *known += count;
        return 0;
    }
    known = g_new(guint64, 1);
    *known = count;
    g_hash_table_insert(lines, g_strdup(line), known);
    return strlen(line) + ENTRY_BYTES;
}

static void shape_free(gpointer data)
{
    g_clear_pointer(&((Shape *)data)->lines, g_hash_table_unref);
    g_free(data);
}

Summary *summary_new(void)
{
    Summary *summary = g_new0(Summary, 1);

    summary->lines = lines_new();
    summary->unended = g_string_new(NULL);
    summary->line = g_string_new(NULL);
    summary->shape = g_string_new(NULL);
    return summary;
}

static void give_up(Summary *summary)
{
    g_clear_pointer(&summary->lines, g_hash_table_unref);
    g_clear_pointer(&summary->shapes, g_hash_table_unref);
}

static gboolean is_complete(const Summary *summary)
{
    return summary->lines || summary->shapes;
}

void summary_free(Summary *summary)
{
    if (!summary)
        return;
    give_up(summary);
    g_string_free(summary->unended, TRUE);
    g_string_free(summary->line, TRUE);
    g_string_free(summary->shape, TRUE);
    g_free(summary);
}

/* FNV-1a, then mixed, or else changes to two lines could cancel in a sum. */
static guint64 hash_line(const char *line)
{
    guint64 hash = 14695981039346656037U;

    for (; *line; line++)
        hash = (hash ^ (guchar)*line) * 1099511628211U;
    hash = (hash ^ (hash >> 32)) * 0xd6e8feb86659fd93U;
    hash = (hash ^ (hash >> 32)) * 0xd6e8feb86659fd93U;
    return hash ^ (hash >> 32);
}

/* NULL when there is no room for another. */
static Shape *find_shape(Summary *summary, const char *text)
{
    Shape *shape = g_hash_table_lookup(summary->shapes, text);

    if (shape)
        return shape;
    summary->bytes += strlen(text) + ENTRY_BYTES;
    if (summary->bytes > MAX_SHAPE_BYTES) {
        give_up(summary);
        return NULL;
    }
    shape = g_new0(Shape, 1);
    shape->lines = lines_new();
    g_hash_table_insert(summary->shapes, g_strdup(text), shape);
    return shape;
}

static void add_to_shape(Summary *summary, const char *line, guint64 count)
{
    line_shape(summary->shape, line);

    Shape *shape = find_shape(summary, summary->shape->str);
    if (!shape)
        return;
    shape->digest += hash_line(line) * count;
    if (!shape->lines)
        return;
    summary->shape_lines_bytes += count_line(shape->lines, line, count);
    if (g_hash_table_size(shape->lines) > MAX_LINES_OF_SHAPE)
        g_clear_pointer(&shape->lines, g_hash_table_unref);
    if (summary->shape_lines_bytes > 2 * SUMMARY_MAX_BYTES)
        give_up(summary);
}

static void turn_to_shapes(Summary *summary)
{
    g_autoptr(GHashTable) lines = g_steal_pointer(&summary->lines);
    GHashTableIter each;
    gpointer line = NULL, count = NULL;

    summary->shapes = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, shape_free);
    summary->bytes = 0;
    g_hash_table_iter_init(&each, lines);
    while (summary->shapes && g_hash_table_iter_next(&each, &line, &count))
        add_to_shape(summary, line, *(guint64 *)count);
}

static void add_line(Summary *summary, const char *line, guint64 count)
{
    if (summary->shapes)
        add_to_shape(summary, line, count);
    if (!summary->lines)
        return;
    summary->bytes += count_line(summary->lines, line, count);
    if (summary->bytes > SUMMARY_MAX_BYTES)
        turn_to_shapes(summary);
}

static void end_line(Summary *summary)
{
    GString *raw = summary->unended;
    g_autofree char *cleaned =
        text_is_clean(raw->str, (gssize)raw->len) ? NULL : text_clean(raw->str, (gssize)raw->len);
    g_auto(GStrv) parts = cleaned ? g_strsplit(cleaned, "\n", -1) : NULL;
    char *whole[] = {raw->str, NULL};

    if (output_is_cut(raw->str))
        give_up(summary);
    for (char **part = parts ? parts : whole; *part; part++) {
        line_normalize(summary->line, *part);
        if (summary->line->len > 0)
            add_line(summary, summary->line->str, 1);
    }
    g_string_truncate(raw, 0);
}

void summary_feed(Summary *summary, const char *bytes, gsize len)
{
    summary->fed_bytes += len;
    if (summary->fed_bytes > MAX_FED_BYTES)
        give_up(summary);
    while (len > 0 && is_complete(summary)) {
        const char *newline = memchr(bytes, '\n', len);
        gsize part = newline ? (gsize)(newline - bytes) : len;

        if (summary->unended->len + part > SUMMARY_MAX_BYTES) {
            give_up(summary);
            return;
        }
        g_string_append_len(summary->unended, bytes, (gssize)part);
        if (!newline)
            return;
        end_line(summary);
        bytes += part + 1;
        len -= part + 1;
    }
}

static void merge_line(gpointer line, gpointer count, gpointer summary)
{
    add_line(summary, line, *(guint64 *)count);
}

static void merge_shape(gpointer text, gpointer value, gpointer data)
{
    const Shape *other = value;
    Summary *summary = data;

    if (other->lines) {
        g_hash_table_foreach(other->lines, merge_line, summary);
        return;
    }
    Shape *shape = summary->shapes ? find_shape(summary, text) : NULL;
    if (!shape)
        return;
    shape->digest += other->digest;
    g_clear_pointer(&shape->lines, g_hash_table_unref);
}

void summary_merge(Summary *summary, Summary *other)
{
    end_line(summary);
    end_line(other);
    if (!is_complete(other))
        give_up(summary);
    if (other->lines)
        g_hash_table_foreach(other->lines, merge_line, summary);
    if (other->shapes && summary->lines)
        turn_to_shapes(summary);
    if (other->shapes)
        g_hash_table_foreach(other->shapes, merge_shape, summary);
}

static void list_line(gpointer line, gpointer count, gpointer list)
{
    g_ptr_array_add(list, g_strdup_printf("%u\t%s\n", (guint)MIN(*(guint64 *)count, G_MAXINT),
                                          (const char *)line));
}

static void list_shape(gpointer text, gpointer value, gpointer list)
{
    const Shape *shape = value;

    if (shape->lines)
        g_hash_table_foreach(shape->lines, list_line, list);
    else
        g_ptr_array_add(list, g_strdup_printf("=\t%s %016" G_GINT64_MODIFIER "x\n",
                                              (const char *)text, shape->digest));
}

static gint compare_entries(gconstpointer a, gconstpointer b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

char *summary_text(Summary *summary)
{
    g_autoptr(GPtrArray) list = g_ptr_array_new_with_free_func(g_free);

    end_line(summary);
    if (!is_complete(summary))
        return g_strdup(INCOMPLETE);
    if (summary->lines)
        g_hash_table_foreach(summary->lines, list_line, list);
    else
        g_hash_table_foreach(summary->shapes, list_shape, list);
    g_ptr_array_sort(list, compare_entries);
    g_ptr_array_add(list, NULL);
    return g_strjoinv("", (char **)list->pdata);
}

gboolean summary_read(const char *text, SummaryVisit visit, gpointer data)
{
    g_autofree char *copy = g_strdup(text);

    for (char *entry = copy, *end = NULL; *entry; entry = end + 1) {
        gboolean is_digest = *entry == '=';
        char *tab = entry + 1;
        guint64 count = is_digest ? 1 : g_ascii_strtoull(entry, &tab, 10);

        end = strchr(entry, '\n');
        if (!end || *tab != '\t' || tab > end || count == 0 || count > G_MAXINT)
            return FALSE;
        *end = '\0';
        visit(data, tab + 1, (guint)count, is_digest);
    }
    return TRUE;
}
