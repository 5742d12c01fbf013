/* A builder's tests by name: finding them, making them, and telling repeated names apart.
 * Tests are the same when test_id() is, wherever the group ends. */
#include "mpitally/util/text.h"
#include "parsers/builder/internal.h"

#define MAX_NAME_BYTES 1000

/* Names are clean, on one line, and of bounded length. */
static const char *clean_name(GString *clean, Span raw)
{
    /* Most groups are those of the test before. */
    if (raw.len == clean->len && (raw.len == 0 || memcmp(raw.text, clean->str, raw.len) == 0))
        return clean->str;
    g_string_append_len(g_string_truncate(clean, 0), raw.text, (gssize)raw.len);
    if (raw.len > MAX_NAME_BYTES || !text_is_clean(raw.text, (gssize)raw.len)) {
        g_autofree char *text = text_clean(raw.text, (gssize)raw.len);

        g_string_assign(clean, g_strdelimit(text, "\t\n", ' '));
        if (clean->len > MAX_NAME_BYTES) {
            g_string_truncate(clean,
                              g_utf8_find_prev_char(text, text + MAX_NAME_BYTES - 20) - text);
            g_string_append_printf(clean, "... %08x", g_str_hash(text));
        }
    }
    for (char *at = clean->str; (at = strpbrk(at, "\t\n"));)
        *at = ' ';
    return clean->str;
}

/* Leaves the clean names in the builder. */
static TestCase *look_up(SuiteBuilder *builder, Span group, Span name)
{
    if (!*clean_name(builder->name, name))
        g_string_assign(builder->name, "unnamed");
    return g_hash_table_lookup(builder->by_id, &(Test){.group = clean_name(builder->group, group),
                                                       .name = builder->name->str});
}

guint builder_size(const SuiteBuilder *builder)
{
    return builder->cases->len;
}

TestCase *builder_at(const SuiteBuilder *builder, guint index)
{
    return builder->cases->pdata[index];
}

char *builder_folder_group(Span folder)
{
    gboolean plain = folder.len > 0 && !memchr(folder.text, '/', folder.len);

    return g_strdup_printf("%.*s%s", (int)folder.len, folder.text, plain ? "/" : "");
}

TestCase *builder_find(SuiteBuilder *builder, Span group, Span name)
{
    TestCase *item = look_up(builder, group, name);

    return item && !item->dropped ? item : NULL;
}

static TestCase *find_or_add(SuiteBuilder *builder, Span group, Span name)
{
    TestCase *item = look_up(builder, group, name);

    if (item)
        return item;
    if (builder->cases->len == RESULT_MAX_TESTS) {
        g_autofree char *limit = text_count(RESULT_MAX_TESTS);
        builder_refuse(builder, "the log has more than %s tests, which is the limit for a suite",
                       limit);
        return builder_at(builder, 0);
    }
    item = g_new0(TestCase, 1);
    item->test = suite_add(builder->suite, builder->group->str, builder->name->str, TEST_ERROR);
    g_ptr_array_add(builder->cases, item);
    g_hash_table_insert(builder->by_id, item->test, item);
    return item;
}

TestCase *builder_case(SuiteBuilder *builder, Span group, Span name)
{
    TestCase *item = find_or_add(builder, group, name);

    item->dropped = FALSE;
    return item;
}

/* How often the rank has given this name, this time included. */
static guint count_repeat(SuiteBuilder *builder, int rank, TestCase *item)
{
    if (item->repeats == 0)
        item->first_rank = rank;
    if (item->first_rank == rank)
        return ++item->repeats;

    BuilderRank *own = builder_rank(builder, rank);
    if (!own->repeats)
        own->repeats = g_hash_table_new(NULL, NULL);
    guint count = GPOINTER_TO_UINT(g_hash_table_lookup(own->repeats, item)) + 1;
    g_hash_table_insert(own->repeats, item, GUINT_TO_POINTER(count));
    return count;
}

TestCase *builder_next(SuiteBuilder *builder, int rank, Span group, Span name)
{
    TestCase *item = find_or_add(builder, group, name);

    /* More than one round where the harness itself has a test called "name #2". */
    for (guint count; (count = count_repeat(builder, rank, item)) > 1 && !builder->refusal;) {
        g_autofree char *numbered = g_strdup_printf("%s #%u", item->test->name, count);
        item = find_or_add(builder, group, span_of(numbered));
    }
    item->dropped = FALSE;
    return item;
}

TestCase *builder_problem(SuiteBuilder *builder, const char *name, const char *cause,
                          const char *format, ...)
{
    TestCase *item = builder_case(builder, SPAN_NONE, span_of(name));
    va_list args;

    va_start(args, format);
    g_autofree char *message = g_strdup_vprintf(format, args);
    va_end(args);
    item->test->synthetic = TRUE;
    builder->problems++;
    builder_overrule(builder, item, TEST_ERROR);
    if (g_str_equal(cause, "unfinished") || g_str_equal(cause, "plan"))
        builder_cut_short(builder, message);
    builder_cause(item, cause);
    builder_message(item, span_of(message));
    return item;
}
