/* A builder's tests by name: finding them, making them, and telling repeated names apart.
 * Tests are the same when test_id() is, wherever the group ends. */
#include "mpitally/util/text.h"
#include "parsers/builder/internal.h"
#include "parsers/util/memory.h"

#define MAX_NAME_BYTES 1000
#define EACH_BYTE(byte) (0x0101010101010101U * (byte))

static guint64 load_word(const char *bytes)
{
    guint64 word;

    memcpy(&word, bytes, sizeof word);
    return word;
}

/* The key is random, so that a log cannot choose names that collide. */
static guint32 hash_id(const Names *names, gsize len)
{
    guint64 hash = names->key;

    for (gsize at = 0; at < len; at += sizeof hash) {
        hash = (hash ^ load_word(names->id + at)) * 0x9e3779b97f4a7c15U;
        hash ^= hash >> 32;
    }
    return (hash * 0x9e3779b97f4a7c15U) >> 32;
}

/* Huge suites number their tests. Names that differ only in their last digit get the same high
 * bits, and so neighbouring places in the index, which saves nine cache misses in ten. */
static guint32 hash_near_siblings(Names *names, gsize len)
{
    gsize end = len;

    while (end > 0 && !g_ascii_isdigit(names->id[end - 1]))
        end--;
    if (end == 0)
        return hash_id(names, len);

    char digit = names->id[end - 1];
    names->id[end - 1] = '0';
    guint32 hash = hash_id(names, len);
    names->id[end - 1] = digit;
    return hash ^ (((guint32)(digit - '0') * 0x9e3779b9U) >> 15);
}

static gboolean is_printable_ascii(Span text)
{
    guint64 odd = 0;
    gsize at = 0;

    for (; at + sizeof odd <= text.len; at += sizeof odd) {
        guint64 word = load_word(text.text + at);
        odd |= (word | (word - EACH_BYTE(' ')) | (word + EACH_BYTE(1))) & EACH_BYTE(0x80);
    }
    for (; at < text.len; at++)
        odd |= (guchar)(text.text[at] - ' ') > '~' - ' ';
    return odd == 0;
}

/* Writes at most MAX_NAME_BYTES, then a word of NULs for hash_id. Returns the length. */
static gsize copy_clean(char *to, Span raw)
{
    g_autoptr(GString) clean = NULL;

    if (raw.len > MAX_NAME_BYTES || !is_printable_ascii(raw)) {
        g_autofree char *text = g_strdelimit(text_clean(raw.text, raw.len), "\t\n", ' ');
        clean = g_string_new(text);
        if (clean->len > MAX_NAME_BYTES) {
            g_string_truncate(clean,
                              g_utf8_find_prev_char(text, text + MAX_NAME_BYTES - 20) - text);
            g_string_append_printf(clean, "... %08x", g_str_hash(text));
        }
        raw = (Span){clean->str, clean->len};
    }
    if (raw.len > 0)
        memcpy(to, raw.text, raw.len);
    memset(to + raw.len, 0, sizeof(guint64));
    return raw.len;
}

/* Leaves the clean group in names->group, and the id in names->id. Returns the id's length. */
static gsize spell_id(Names *names, Span group, Span name)
{
    if (group.len != names->group_len ||
        (group.len > 0 && memcmp(group.text, names->group, group.len) != 0)) {
        names->group_len = copy_clean(names->group, group);

        g_autofree char *prefix = test_id(names->group, "");
        names->name_offset = g_stpcpy(names->id, prefix) - names->id;
    }
    char *own = names->id + names->name_offset;
    gsize len = copy_clean(own, name);
    return names->name_offset + (len > 0 ? len : copy_clean(own, span_of("unnamed")));
}

static gboolean has_id(const Names *names, const Test *test)
{
    if (strcmp(test->group, names->group) == 0)
        return strcmp(test->name, names->id + names->name_offset) == 0;

    g_autofree char *id = test_id(test->group, test->name);
    return strcmp(id, names->id) == 0;
}

void names_init(Names *names)
{
    names->key = (guint64)g_random_int() << 32 | g_random_int();
    names->group = g_malloc0(MAX_NAME_BYTES + sizeof(guint64));
    names->id = g_malloc0(2 * (MAX_NAME_BYTES + sizeof(guint64)));
}

void names_clear(Names *names)
{
    name_index_clear(&names->index);
    g_free(names->group);
    g_free(names->id);
}

static TestCase *look_up(SuiteBuilder *builder, Span group, Span name, guint32 *hash)
{
    Names *names = &builder->names;
    gsize cursor = 0;

    *hash = hash_near_siblings(names, spell_id(names, group, name));
    for (guint32 number; (number = name_index_next(&names->index, *hash, &cursor));) {
        TestCase *item = builder_at(builder, number - 1);
        if (has_id(names, item->test))
            return item;
    }
    return NULL;
}

guint builder_size(const SuiteBuilder *builder)
{
    return builder->size;
}

TestCase *builder_at(const SuiteBuilder *builder, guint index)
{
    return builder_case_at(builder, index);
}

char *builder_folder_group(Span folder)
{
    gboolean plain = folder.len > 0 && !memchr(folder.text, '/', folder.len);

    return g_strdup_printf("%.*s%s", (int)folder.len, folder.text, plain ? "/" : "");
}

TestCase *builder_find(SuiteBuilder *builder, Span group, Span name)
{
    guint32 hash;
    TestCase *item = look_up(builder, group, name, &hash);

    return item && !item->dropped ? item : NULL;
}

static TestCase *find_or_add(SuiteBuilder *builder, Span group, Span name)
{
    Names *names = &builder->names;
    guint32 hash;
    TestCase *item = look_up(builder, group, name, &hash);

    if (item)
        return item;
    if (builder->size == RESULT_MAX_TESTS) {
        g_autofree char *limit = text_count(RESULT_MAX_TESTS);
        builder_refuse(builder, "the log has more than %s tests, which is the limit for a suite",
                       limit);
        return builder_at(builder, 0);
    }
    guint place = builder->size + BUILDER_FIRST_BLOCK;
    if ((place & (place - 1)) == 0)
        g_ptr_array_add(builder->blocks, memory_new_large(place * sizeof(TestCase)));
    name_index_add(&names->index, hash);
    item = builder_at(builder, builder->size++);
    item->test =
        suite_add(builder->suite, names->group, names->id + names->name_offset, TEST_ERROR);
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
