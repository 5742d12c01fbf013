/* A tally's tests by name: finding them, making them, and telling repeated names apart. */
#include "mpitally/text.h"
#include "parsers/tally_core.h"

#define BLOCK_CASES 256
#define MAX_NAME_BYTES 1000

static guint case_hash(gconstpointer item)
{
    return ((const Case *)item)->hash;
}

/* Tests are the same when test_id() is, wherever the group ends. */
static gboolean case_equal(gconstpointer a, gconstpointer b)
{
    const Test *one = ((const Case *)a)->test;
    const Test *other = ((const Case *)b)->test;

    if (strcmp(one->group, other->group) == 0)
        return strcmp(one->name, other->name) == 0;

    g_autofree char *one_id = test_id(one->group, one->name);
    g_autofree char *other_id = test_id(other->group, other->name);
    return strcmp(one_id, other_id) == 0;
}

/* FNV-1a, without what test_id() may put between group and name. */
static guint hash_more(guint hash, const GString *text)
{
    for (const char *at = text->str; *at; at++) {
        if (*at != '.' && *at != '/' && *at != ':')
            hash = (hash ^ (guchar)*at) * 16777619U;
    }
    return hash;
}

static void set_clean(GString *text, Span raw)
{
    guchar odd = raw.len > MAX_NAME_BYTES;

    for (gsize i = 0; i < raw.len; i++)
        odd |= (guchar)(raw.text[i] - ' ') > '~' - ' ';
    if (!odd) {
        g_string_set_size(text, raw.len);
        memcpy(text->str, raw.len ? raw.text : "", raw.len);
        return;
    }
    g_autofree char *clean = g_strdelimit(text_clean(raw.text, raw.len), "\t\n", ' ');
    g_string_assign(text, clean);
    if (text->len > MAX_NAME_BYTES) {
        g_string_truncate(text, g_utf8_find_prev_char(clean, clean + MAX_NAME_BYTES - 20) - clean);
        g_string_append_printf(text, "... %08x", g_str_hash(clean));
    }
}

/* Leaves the clean names in the tally's scratch strings. */
static Case *look_up(Tally *tally, Span group, Span name, guint *hash)
{
    set_clean(tally->group, group);
    set_clean(tally->name, name);
    if (tally->name->len == 0)
        g_string_assign(tally->name, "unnamed");
    if (!tally->names)
        tally->names = g_hash_table_new(case_hash, case_equal);

    Test test = {.group = tally->group->str, .name = tally->name->str};
    Case probe = {.test = &test,
                  .hash = hash_more(hash_more(2166136261U, tally->group), tally->name)};
    *hash = probe.hash;
    return g_hash_table_lookup(tally->names, &probe);
}

guint tally_size(const Tally *tally)
{
    return tally->size;
}

Case *tally_at(const Tally *tally, guint index)
{
    return (Case *)tally->blocks->pdata[index / BLOCK_CASES] + index % BLOCK_CASES;
}

Case *tally_find(Tally *tally, Span group, Span name)
{
    guint hash;
    Case *item = look_up(tally, group, name, &hash);

    return item && !item->dropped ? item : NULL;
}

static Case *find_or_add(Tally *tally, Span group, Span name)
{
    guint hash;
    Case *item = look_up(tally, group, name, &hash);

    if (item)
        return item;
    if (tally->size == RESULT_MAX_TESTS) {
        g_autofree char *limit = text_count(RESULT_MAX_TESTS);
        tally_refuse(tally, "the log has more than %s tests, which is the limit for a suite",
                     limit);
        return tally_at(tally, 0);
    }
    if (tally->size % BLOCK_CASES == 0)
        g_ptr_array_add(tally->blocks, g_new0(Case, BLOCK_CASES));
    item = tally_at(tally, tally->size++);
    item->hash = hash;
    item->test = suite_add(tally->suite, tally->group->str, tally->name->str, TEST_ERROR);
    g_hash_table_add(tally->names, item);
    return item;
}

Case *tally_case(Tally *tally, Span group, Span name)
{
    Case *item = find_or_add(tally, group, name);

    item->dropped = FALSE;
    return item;
}

/* How often the rank has given this name, this time included. */
static guint count_repeat(Tally *tally, int rank, Case *item)
{
    if (item->repeats == 0)
        item->first_rank = rank;
    if (item->first_rank == rank)
        return ++item->repeats;

    TallyRank *own = tally_rank(tally, rank);
    if (!own->repeats)
        own->repeats = g_hash_table_new(NULL, NULL);
    guint count = GPOINTER_TO_UINT(g_hash_table_lookup(own->repeats, item)) + 1;
    g_hash_table_insert(own->repeats, item, GUINT_TO_POINTER(count));
    return count;
}

Case *tally_next(Tally *tally, int rank, Span group, Span name)
{
    Case *item = find_or_add(tally, group, name);

    /* More than one round where the harness itself has a test called "name #2". */
    for (guint count; (count = count_repeat(tally, rank, item)) > 1 && !tally->refusal;) {
        g_autofree char *numbered = g_strdup_printf("%s #%u", item->test->name, count);
        item = find_or_add(tally, group, span_of(numbered));
    }
    item->dropped = FALSE;
    return item;
}
