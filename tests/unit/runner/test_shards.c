/* Dividing a harness's tests among shards. */
#include "runner/harness/shards.h"

#define TESTS 200

static char *name_of(int number)
{
    return g_strdup_printf("t%d", number);
}

/* Every tenth test needs the one before it, and every third was never timed. */
static TestList *list_new(gboolean backwards)
{
    TestList *list = test_list_new("/job", FALSE);
    g_autoptr(GHashTable) times = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);

    for (int i = 0; i < TESTS; i++) {
        int number = backwards ? TESTS - 1 - i : i;
        g_autofree char *name = name_of(number);
        ListedTest *test = test_list_add(list, "", name, name);

        if (number % 10 == 9)
            g_ptr_array_add(test->needs, name_of(number - 1));
        if (number % 3)
            g_hash_table_insert(times, name_of(number), GINT_TO_POINTER(number % 7 * 100));
    }
    g_hash_table_insert(times, g_strdup("removed since"), GINT_TO_POINTER(100000));
    test_list_set_times(list, times);
    return list;
}

static void test_every_test_has_one_shard_whatever_the_order_of_the_list(void)
{
    static const int counts[] = {1, 2, 3, 7, TESTS + 5};
    g_autoptr(TestList) forwards = list_new(FALSE);
    g_autoptr(TestList) backwards = list_new(TRUE);

    for (guint c = 0; c < G_N_ELEMENTS(counts); c++) {
        g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);

        for (int shard = 1; shard <= counts[c]; shard++) {
            const TestList *list = shard % 2 ? forwards : backwards;
            g_autoptr(GHashTable) share = shard_tests(list, shard, counts[c]);
            g_autoptr(GList) tests = g_hash_table_get_keys(share);

            for (const GList *each = tests; each; each = each->next) {
                const ListedTest *test = each->data;

                g_assert_true(g_hash_table_add(seen, test->id));
                if (test->needs->len)
                    g_assert_true(
                        g_hash_table_contains(share, test_list_find(list, test->needs->pdata[0])));
            }
        }
        g_assert_cmpuint(g_hash_table_size(seen), ==, TESTS);
    }
}

static void test_shards_take_about_equally_long(void)
{
    g_autoptr(TestList) list = test_list_new("/job", FALSE);

    for (int i = 1; i <= 40; i++) {
        g_autofree char *name = name_of(i);

        test_list_add(list, "", name, name)->ms = i;
    }
    for (int shard = 1; shard <= 4; shard++) {
        g_autoptr(GHashTable) share = shard_tests(list, shard, 4);
        g_autoptr(GList) tests = g_hash_table_get_keys(share);
        gint64 sum_ms = 0;

        for (const GList *each = tests; each; each = each->next)
            sum_ms += ((const ListedTest *)each->data)->ms;
        g_assert_cmpint(sum_ms, ==, 205);
    }
}

static void test_the_digest_is_of_the_tests_and_their_needs(void)
{
    g_autoptr(TestList) forwards = list_new(FALSE);
    g_autoptr(TestList) backwards = list_new(TRUE);
    g_autofree char *first = test_list_digest(forwards);
    g_autofree char *same = test_list_digest(backwards);

    g_assert_cmpstr(first, ==, same);
    g_ptr_array_add(test_list_find(backwards, "t5")->needs, name_of(1));
    g_autofree char *linked = test_list_digest(backwards);
    g_assert_cmpstr(first, !=, linked);
    test_list_add(forwards, "", "new", "new");
    g_autofree char *longer = test_list_digest(forwards);
    g_assert_cmpstr(first, !=, longer);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/shards/every-test-has-one-shard-whatever-the-order-of-the-list",
                    test_every_test_has_one_shard_whatever_the_order_of_the_list);
    g_test_add_func("/shards/shards-take-about-equally-long", test_shards_take_about_equally_long);
    g_test_add_func("/shards/the-digest-is-of-the-tests-and-their-needs",
                    test_the_digest_is_of_the_tests_and_their_needs);
    return g_test_run();
}
