/* Tests that need each other form a group. The longest group goes to the shard with the least to
 * do, then the next longest, and so on. */
#include "runner/harness/shards.h"

#include <string.h>

typedef struct TestGroup {
    const ListedTest *test;
    struct TestGroup *leader; /* towards the member with the first id; itself for that one */
    gint64 ms;                /* for a leader, of all members */
    int shard;
} TestGroup;

static TestGroup *leader_of(TestGroup *group)
{
    while (group->leader != group) {
        group->leader = group->leader->leader;
        group = group->leader;
    }
    return group;
}

static void join_groups(TestGroup *a, TestGroup *b)
{
    TestGroup *first = leader_of(a), *second = leader_of(b);

    if (strcmp(first->test->id, second->test->id) < 0)
        second->leader = first;
    else
        first->leader = second;
}

/* A fixture links nothing: one that all tests need would leave a single group. */
static void join_by_needs(const TestList *list, TestGroup *groups)
{
    g_autoptr(GHashTable) by_id = g_hash_table_new(g_str_hash, g_str_equal);

    for (guint i = 0; i < list->tests->len; i++) {
        if (!groups[i].test->is_fixture)
            g_hash_table_insert(by_id, groups[i].test->id, &groups[i]);
    }
    for (guint i = 0; i < list->tests->len; i++) {
        const ListedTest *test = groups[i].test;

        for (guint n = 0; !test->is_fixture && n < test->needs->len; n++) {
            TestGroup *needed = g_hash_table_lookup(by_id, test->needs->pdata[n]);

            if (needed)
                join_groups(&groups[i], needed);
        }
    }
}

/* What a test that was never timed is taken to cost. */
static gint64 mean_ms(const TestList *list)
{
    gint64 sum = 0, count = 0;

    for (guint i = 0; i < list->tests->len; i++) {
        const ListedTest *test = list->tests->pdata[i];

        sum += MAX(test->ms, 0);
        count += test->ms >= 0;
    }
    return count ? sum / count : 0;
}

static int compare_longest_first(gconstpointer a, gconstpointer b)
{
    const TestGroup *x = *(TestGroup *const *)a, *y = *(TestGroup *const *)b;

    if (x->ms != y->ms)
        return x->ms > y->ms ? -1 : 1;
    return strcmp(x->test->id, y->test->id);
}

static void assign_shards(GPtrArray *leaders, int count)
{
    g_autofree gint64 *load_ms = g_new0(gint64, count);

    g_ptr_array_sort(leaders, compare_longest_first);
    for (guint i = 0; i < leaders->len; i++) {
        TestGroup *group = leaders->pdata[i];
        int least = 0;

        for (int other = 1; other < count; other++) {
            if (load_ms[other] < load_ms[least])
                least = other;
        }
        load_ms[least] += group->ms;
        group->shard = least + 1;
    }
}

GHashTable *shard_tests(const TestList *list, int shard, int count)
{
    guint len = list->tests->len;
    g_autofree TestGroup *groups = g_new(TestGroup, len);
    g_autoptr(GPtrArray) leaders = g_ptr_array_new();
    GHashTable *tests = g_hash_table_new(NULL, NULL);
    gint64 usual_ms = mean_ms(list);

    for (guint i = 0; i < len; i++)
        groups[i] = (TestGroup){.test = list->tests->pdata[i], .leader = &groups[i]};
    join_by_needs(list, groups);
    for (guint i = 0; i < len; i++) {
        gint64 ms = groups[i].test->ms;

        leader_of(&groups[i])->ms += MAX(ms < 0 ? usual_ms : ms, 1);
        if (groups[i].leader == &groups[i])
            g_ptr_array_add(leaders, &groups[i]);
    }
    assign_shards(leaders, count);
    for (guint i = 0; i < len; i++) {
        if (leader_of(&groups[i])->shard == shard)
            g_hash_table_add(tests, list->tests->pdata[i]);
    }
    return tests;
}
