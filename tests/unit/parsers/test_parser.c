/* The parser as the runner calls it: ranks fed apart, and what the caller knows of the end. */
#include <string.h>

#include "mpitally/parser.h"
#include "mpitally/util/text.h"

#define START_A "test_a (m.C.test_a) ... "
#define START_B "test_b (m.C.test_b) ... "
#define RAN_TWO "\nRan 2 tests in 0.1s\n\nOK\n"

static Parser *parser_for(int ranks)
{
    return parser_new(&(ParserOptions){.ranks = ranks}, NULL);
}

static void feed(Parser *parser, int rank, const char *text)
{
    g_assert_true(parser_feed(parser, rank, text, strlen(text), NULL));
}

static const Test *find(const Suite *suite, const char *name)
{
    for (guint i = 0; i < suite->tests->len; i++) {
        const Test *test = suite->tests->pdata[i];
        if (strcmp(test->name, name) == 0)
            return test;
    }
    g_error("there is no test %s", name);
}

static void assert_ranks(const Test *test, const char *expected)
{
    const GArray *ranks = test->evidence->ranks_failed;
    g_autofree char *text = ranks ? text_ranks(ranks) : NULL;

    g_assert_cmpstr(text, ==, expected);
}

static void test_the_crashed_rank_is_told_from_the_killed(void)
{
    g_autoptr(Parser) parser = parser_for(3);
    g_autoptr(GArray) culprits = g_array_append_vals(g_array_new(0, 0, sizeof(int)), &(int){2}, 1);

    feed(parser, 0, START_A "ok\n" START_B);
    feed(parser, 1, START_A);
    feed(parser, 2, START_A "last words\n");

    g_autoptr(Suite) suite = parser_finish(
        parser, &(ParserEnd){.cause = "crash", .message = "rank 2 died", .culprits = culprits},
        NULL);
    const Test *crashed = find(suite, "test_a");
    g_assert_cmpint(crashed->status, ==, TEST_ERROR);
    g_assert_cmpstr(crashed->evidence->cause, ==, "crash");
    g_assert_cmpstr(crashed->evidence->message, ==, "rank 2 died");
    g_assert_nonnull(strstr(crashed->evidence->output, "[rank 2]\nlast words"));
    assert_ranks(crashed, "2");
    g_assert_cmpstr(find(suite, "test_b")->evidence->cause, ==, "killed");
    assert_ranks(find(suite, "test_b"), NULL);
    g_assert_cmpuint(suite->tests->len, ==, 2);
}

static void test_a_hang_gives_its_stacks_to_the_running_test(void)
{
    g_autoptr(Parser) parser = parser_for(2);
    const ParserEnd end = {
        .cause = "timeout", .message = "hung", .stacks = "ranks 0,1 MPI_Barrier"};

    feed(parser, 0, START_A);
    feed(parser, 1, START_A);

    g_autoptr(Suite) suite = parser_finish(parser, &end, NULL);
    g_assert_cmpstr(find(suite, "test_a")->evidence->stacks, ==, end.stacks);
    g_assert_cmpstr(find(suite, "test_a")->evidence->cause, ==, "timeout");
}

static void test_a_cause_after_the_last_test_is_a_test_of_its_own(void)
{
    g_autoptr(Parser) parser = parser_for(1);

    feed(parser, 0, START_A "ok\n" START_B "ok\n" RAN_TWO);

    g_autoptr(Suite) suite = parser_finish(parser, &(ParserEnd){.cause = "timeout"}, NULL);
    g_assert_false(suite_ok(suite));
    g_assert_cmpint(find(suite, "(timeout)")->status, ==, TEST_ERROR);
}

static void test_a_rank_without_its_report_leaves_the_suite_unfinished(void)
{
    g_autoptr(Parser) parser = parser_for(2);

    feed(parser, 0, START_A "ok\n" START_B "ok\n" RAN_TWO);
    feed(parser, 1, START_A "ok\n");

    g_autoptr(Suite) suite = parser_finish(parser, &(ParserEnd){0}, NULL);
    g_assert_false(suite->finished);
    g_assert_cmpint(find(suite, "(unfinished)")->status, ==, TEST_ERROR);
}

static void test_tags_in_one_ranks_own_output_are_text(void)
{
    g_autoptr(Parser) parser = parser_for(1);

    feed(parser, 0, "1..1\n1: not ok 1 - quoted\nok 1 - real\n");

    g_autoptr(Suite) suite = parser_finish(parser, &(ParserEnd){0}, NULL);
    g_assert_true(suite_ok(suite));
}

static void test_progress_counts_what_has_a_result(void)
{
    g_autoptr(Parser) parser = parser_for(0);
    g_auto(Peek) peek = {0};

    peek_init(&peek);
    feed(parser, PARSER_MIXED, START_A "FAIL\n" START_B "\n");
    parser_peek(parser, &peek);
    g_assert_cmpuint(peek.counts[TEST_FAILED], ==, 1);
    g_assert_cmpuint(peek.counts[TEST_PASSED] + peek.counts[TEST_ERROR], ==, 0);
    g_assert_cmpuint(peek.failures->tests->len, ==, 1);
    g_assert_cmpuint(peek.running->len, ==, 1);
}

static Suite *parse_optional(const char *log, int exit_code)
{
    g_autoptr(Parser) parser = parser_for(0);

    feed(parser, PARSER_MIXED, log);
    return parser_finish(
        parser, &(ParserEnd){.exit_known = TRUE, .exit_code = exit_code, .tests_optional = TRUE},
        NULL);
}

static void test_optional_tests_forgive_only_a_good_end(void)
{
    g_autoptr(Suite) quiet = parse_optional("Testing the ring\nPASS: ring\nall well\n", 0);
    g_autoptr(Suite) failed = parse_optional("all well\n", 1);
    g_autoptr(Suite) aborted = parse_optional("MPI_ABORT was invoked on rank 1 in it\n", 0);
    g_autoptr(Suite) short_plan = parse_optional("1..2\nok 1\n", 0);

    g_assert_true(quiet->finished);
    g_assert_cmpuint(quiet->tests->len, ==, 0);
    g_assert_cmpint(find(failed, "(exit status)")->evidence->exit_code, ==, 1);
    assert_ranks(find(aborted, "(abort)"), "1");
    g_assert_cmpint(find(short_plan, "(plan)")->status, ==, TEST_ERROR);
}

static void test_every_name_of_many_is_found_again(void)
{
    g_autoptr(Parser) parser = parser_for(2);

    for (int rank = 0; rank < 2; rank++) {
        for (int number = 1; number <= 20000; number++) {
            g_autofree char *line = g_strdup_printf("ok %d - case %d\n", number, number);
            feed(parser, rank, line);
        }
        feed(parser, rank, "1..20000\n");
    }
    g_autoptr(Suite) suite = parser_finish(parser, &(ParserEnd){0}, NULL);
    g_assert_true(suite_ok(suite));
    g_assert_cmpuint(suite->tests->len, ==, 20000);
}

static void test_evidence_comes_from_the_most_telling_line(void)
{
    static const struct {
        const char *output, *message, *file;
        int line;
    } cases[] = {
        {"cc -Werror -c a.c\na.c:3:1: warning: odd\na.c:5:2: error: no x\nmake: *** [a.o] Error "
         "1\n",
         "a.c:5:2: error: no x", "a.c", 5},
        {"ring: src/ring.c:31: main: Assertion `n == 2' failed.\n[n:1] Signal: Aborted (6)\n",
         "ring: src/ring.c:31: main: Assertion `n == 2' failed.", "src/ring.c", 31},
        {"Traceback (most recent call last):\n  File \"t.py\", line 4, in f\n    g()\nKeyError: "
         "1\n",
         "KeyError: 1", "t.py", 4},
        {"begin\ngot 3 for 4\n-----\nPrimary job  terminated normally, but 1 "
         "process\nfailed\n-----\n",
         "got 3 for 4", NULL, 0},
        {"./configure: line 9: tool: command not found\nchecking for error: yes\n"
         "conftest.c:1:1: error: no y\nsrc/a.c:5:2: error: no x\n",
         "src/a.c:5:2: error: no x", "src/a.c", 5},
        {"[n][[7,1],0][btl_tcp_proc.c:266:create_graph] Unable to find reachable pairing\n"
         "halo.c:31: 3 is not 4\nbye\n",
         "halo.c:31: 3 is not 4", "halo.c", 31},
        {"[n:7] [0] func:/lib/libopen-pal.so(opal_backtrace_buffer+0x33) [0x7f]\n"
         "[n:7] *** An error occurred in MPI_Send\n[n:7] *** MPI_ERR_RANK: invalid rank\n",
         "MPI_Send: MPI_ERR_RANK: invalid rank", NULL, 0},
        {"sum is 3\n[n:7] [[11089,0],0] ORTE_ERROR_LOG: Out of resource in file "
         "../../../orte/util/show_help.c at line 507\n",
         "sum is 3", NULL, 0},
    };

    for (guint i = 0; i < G_N_ELEMENTS(cases); i++) {
        Evidence evidence = {0};
        evidence_from_output(&evidence, cases[i].output, strlen(cases[i].output));
        g_assert_cmpstr(evidence.message, ==, cases[i].message);
        g_assert_cmpstr(evidence.file, ==, cases[i].file);
        g_assert_cmpint(evidence.line, ==, cases[i].line);
        evidence_clear(&evidence);
    }
}

static void test_a_line_that_the_passing_side_has_is_no_headline(void)
{
    static const char passing[] = "error: no cache, going on\nsum is 4\n";
    Evidence evidence = {.output = g_strdup("error: no cache, going on\nsum is 3\n")};

    evidence_from_output(&evidence, evidence.output, strlen(evidence.output));
    g_assert_cmpstr(evidence.message, ==, "error: no cache, going on");
    evidence_prefer_unshared(&evidence, passing, strlen(passing));
    g_assert_cmpstr(evidence.message, ==, "sum is 3");
    evidence_clear(&evidence);
}

static void test_seeds_are_found_as_programs_print_them(void)
{
    static const char *const cases[][2] = {{"Random seed: 42\n", "42"},
                                           {"using --seed=0x1f.\n", "0x1f"},
                                           {"with a seed of 7 .\n", "7"},
                                           {"seeding the mesh\n3 seeds\n", NULL}};

    for (guint i = 0; i < G_N_ELEMENTS(cases); i++) {
        Evidence evidence = {0};
        evidence_from_output(&evidence, cases[i][0], strlen(cases[i][0]));
        g_assert_cmpstr(evidence.seed, ==, cases[i][1]);
        evidence_clear(&evidence);
    }
}

static void test_only_a_hosts_fault_is_called_one(void)
{
    static const char *const cases[][2] = {
        {"cp: error writing 'a': No space left on device\n", "disk_full"},
        {"cc: fatal error: Killed signal terminated program cc1\n", "out_of_memory"},
        {"slurmstepd: error: *** JOB 1 CANCELLED AT 1 DUE TO NODE FAILURE ***\n", "node_failed"},
        {"a.c:1:2: error: x\n    1 | puts(\"No space left on device\")\n", NULL},
        {"a.o: undefined reference to `f'\nmpirun was unable to find the specified executable\n",
         NULL},
        {"a.c:1:10: fatal error: typo.h: No such file or directory\n", NULL},
        {"Unable to find executable: /opt/mpi/bin/mpiexec\n", "executable_not_found"},
        {"Unable to find executable: MPIEXEC_EXECUTABLE-NOTFOUND\r\n", "executable_not_found"},
        {"./t.sh: line 2: /opt/bin/mpirun.mpich: No such file or directory\n",
         "executable_not_found"},
        {"./t.sh: 2: exec: srun: not found\n", "executable_not_found"},
        {"FileNotFoundError: [Errno 2] No such file or directory: 'mpiexec'\n",
         "executable_not_found"},
        {"Unable to find executable: /src/mpiexec/build/ring\n", NULL},
        {"mpiexec: cannot open hosts: No such file or directory\n", NULL},
        {"test_connect: Connection refused\n", NULL}};

    for (guint i = 0; i < G_N_ELEMENTS(cases); i++)
        g_assert_cmpstr(host_fault_find(cases[i][0], strlen(cases[i][0])), ==, cases[i][1]);
}

static void test_a_wrong_custom_format_names_its_pattern(void)
{
    g_autoptr(GError) unnamed = NULL;
    g_autoptr(GError) broken = NULL;

    g_assert_false(custom_format_check(&(CustomFormat){.pass = "^ok"}, &unnamed));
    g_assert_nonnull(strstr(unnamed->message, "\"pass\" needs a group"));
    g_assert_false(
        custom_format_check(&(CustomFormat){.pass = "(?<name>.)", .fail = "("}, &broken));
    g_assert_nonnull(strstr(broken->message, "\"fail\" is wrong"));
}

#define ADD(name) g_test_add_func("/parser/" #name, test_##name)

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    ADD(the_crashed_rank_is_told_from_the_killed);
    ADD(a_hang_gives_its_stacks_to_the_running_test);
    ADD(a_cause_after_the_last_test_is_a_test_of_its_own);
    ADD(a_rank_without_its_report_leaves_the_suite_unfinished);
    ADD(tags_in_one_ranks_own_output_are_text);
    ADD(progress_counts_what_has_a_result);
    ADD(optional_tests_forgive_only_a_good_end);
    ADD(every_name_of_many_is_found_again);
    ADD(evidence_comes_from_the_most_telling_line);
    ADD(a_line_that_the_passing_side_has_is_no_headline);
    ADD(seeds_are_found_as_programs_print_them);
    ADD(only_a_hosts_fault_is_called_one);
    ADD(a_wrong_custom_format_names_its_pattern);
    return g_test_run();
}
