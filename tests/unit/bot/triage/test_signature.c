/* Which failures a report lists as one, and the search for a bisection's next commit. */
#include "bot/triage/bisect.h"
#include "bot/triage/signature.h"

static gboolean same(Evidence a, Evidence b)
{
    g_autofree char *first = signature_of(&(Test){"", "t", &a, 0, TEST_FAILED, FALSE}, NULL);
    g_autofree char *second = signature_of(&(Test){"", "t", &b, 0, TEST_FAILED, FALSE}, NULL);
    return g_str_equal(first, second);
}

#define SAME(field, a, b) same((Evidence){.field = (a)}, (Evidence){.field = (b)})

static void test_noise_is_ignored(void)
{
    static char *const pairs[][2] = {
        {"bad pointer 0x7ffd1c2a3b40", "bad pointer 0x55e0aa01f2c0"},
        {"[node01:04411] bad window", "[cn-17.lab:00093] bad window"},
        {"lost pid 77 on node a1", "lost pid 123456 on node b2"},
        {"cannot map /tmp/ompi.a.0/x1", "cannot map /tmp/ompi.b.7/y2"},
        {"gave up at 12:00:01 after 1.5 s", "gave up at 09:41:57 after 20.25 s"},
        {"2026-01-02T03:04:05Z no route", "2026-03-04T23:00:00Z no route"},
        {"rank 1 died of SIGSEGV", "rank 3 died of SIGSEGV"},
    };
    for (guint i = 0; i < G_N_ELEMENTS(pairs); i++)
        g_assert_true(SAME(message, pairs[i][0], pairs[i][1]));
    g_assert_true(SAME(output, "b\na\na\n", "a\nb\n"));
    g_assert_true(SAME(stacks, "ranks 0,2  MPI_Recv  a.c:8", "rank 1     MPI_Recv  a.c:8"));
}

static void test_the_machines_own_names_are_ignored(void)
{
    Evidence head = {.message = "cn017.lab.example lost cn018: 3 left",
                     .node = "cn017.lab.example"};

    g_assert_true(same(head, (Evidence){.message = "oak lost oak: 3 left", .node = "oak"}));
    g_assert_false(same(head, (Evidence){.message = "oak lost oak: 4 left", .node = "oak"}));
    g_assert_false(same((Evidence){.message = "bad in cn1.c", .node = "cn1"},
                        (Evidence){.message = "bad in cn2.c", .node = "cn1"}));
}

static void test_substance_is_not(void)
{
    g_assert_false(SAME(message, "AssertionError: 10 != 100", "AssertionError: 20 != 100"));
    g_assert_false(SAME(message, "flags are 0x10", "flags are 0x20"));
    g_assert_false(SAME(message, "sum is 0x00000010", "sum is 0xdeadbeef"));
    g_assert_false(SAME(message, "rank 1 died of SIGSEGV", "rank 1 died of SIGABRT"));
    g_assert_false(SAME(stacks, "ranks 0,2  MPI_Recv  a.c:8", "ranks 0,2  MPI_Recv  a.c:9"));
    g_assert_false(SAME(line, 8, 9));
    g_assert_false(SAME(exit_code, 1, 2));
    g_assert_false(SAME(output, "wrote 3 blocks", "wrote 4 blocks"));
}

static void test_a_second_complaint_is_another_failure(void)
{
    Evidence one = {.message = "extent is 16", .output = "step 1\nerror: extent is 16\n"};
    Evidence chatty = {.message = "extent is 16", .output = "step 2\nerror: extent is 16\n"};
    Evidence two = {.message = "extent is 16",
                    .output = "error: extent is 16\nerror: size is 10\n"};

    g_assert_true(same(one, chatty));
    g_assert_false(same(one, two));
}

static void test_only_a_particular_message_ties_tests_together(void)
{
    static char *const messages[] = {"size is 10, expected 100", "exit status 1",
                                     "rank 1 died of SIGSEGV", "hung for 60 s with 4 ranks", NULL};
    for (guint i = 0; i < G_N_ELEMENTS(messages); i++) {
        gboolean telling = i != 0;
        g_free(signature_of(
            &(Test){"", "t", &(Evidence){.message = messages[i]}, 0, TEST_FAILED, FALSE},
            &telling));
        g_assert_cmpint(telling, ==, i == 0);
    }
}

static void test_bisection_finds_the_commit_whatever_does_not_build(void)
{
    enum { COUNT = 8 };

    for (int culprit = 0; culprit < COUNT; culprit++) {
        for (guint broken = 0; broken < 1U << (COUNT - 1); broken++) {
            CommitMark marks[COUNT] = {0};
            int first = 0, last = 0, steps = 0;
            for (int next; (next = triage_bisect(marks, COUNT, &first, &last)) >= 0; steps++)
                marks[next] = broken >> next & 1 ? COMMIT_SKIPPED
                              : next >= culprit  ? COMMIT_BAD
                                                 : COMMIT_GOOD;
            g_assert_true(first <= culprit && culprit <= last);
            for (int i = first; i < last; i++)
                g_assert_true(broken >> i & 1);
            g_assert_true(broken || steps <= 3);
        }
    }
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/signature/noise-is-ignored", test_noise_is_ignored);
    g_test_add_func("/signature/the-machines-own-names-are-ignored",
                    test_the_machines_own_names_are_ignored);
    g_test_add_func("/signature/substance-is-not", test_substance_is_not);
    g_test_add_func("/signature/a-second-complaint-is-another-failure",
                    test_a_second_complaint_is_another_failure);
    g_test_add_func("/signature/only-a-particular-message-ties-tests-together",
                    test_only_a_particular_message_ties_tests_together);
    g_test_add_func("/bisect/finds-the-commit-whatever-does-not-build",
                    test_bisection_finds_the_commit_whatever_does_not_build);
    return g_test_run();
}
