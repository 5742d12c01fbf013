/* Whether a test fails in the same way on two commits. */
#include <string.h>

#include "bot/triage/same_way.h"
#include "mpitally/summary.h"

#define HEAD_COMMIT "1a2b3c4d5e6f7a8b9c0d1a2b3c4d5e6f7a8b9c0d"
#define BASE_COMMIT "fedcba9876543210fedcba9876543210fedcba98"
#define LOST                                                                                       \
    "[vm:05571] [[31037,0],0] ORTE_ERROR_LOG: Data unpack would read past end of buffer in file "  \
    "../../../orte/util/show_help.c at line 513\n"
#define BANNER(code)                                                                               \
    "-----------------\nMPI_ABORT was invoked on rank 1 in communicator MPI_COMM_WORLD\n"          \
    "with errorcode " code ".\n\nexactly when Open MPI kills them.\n-----------------\n"

static const WayContext context = {.base_name = "main",
                                   .commits = (const char *const[]){HEAD_COMMIT, BASE_COMMIT, NULL},
                                   .hosts = (const char *const[]){"cn017.lab", "oak", NULL}};

typedef struct {
    Suite *suite;
    GPtrArray *head;
    GPtrArray *base;
} Tries;

static Tries tries_start(void)
{
    return (Tries){suite_new("exit"), g_ptr_array_new(), g_ptr_array_new()};
}

static void tries_clear(Tries *tries)
{
    suite_free(tries->suite);
    g_ptr_array_unref(tries->head);
    g_ptr_array_unref(tries->base);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Tries, tries_clear)

static Evidence *add_try(Tries *tries, GPtrArray *side, const char *output)
{
    Test *test = suite_add(tries->suite, NULL, "t", TEST_FAILED);

    g_ptr_array_add(side, test);
    test_evidence(test)->output = g_strdup(output);
    return test->evidence;
}

/* A bar parts the tries of a side. */
static Tries tries_of(const char *head, const char *base)
{
    Tries tries = tries_start();
    g_auto(GStrv) heads = g_strsplit(head, "|", -1);
    g_auto(GStrv) bases = g_strsplit(base, "|", -1);

    for (char **output = heads; *output; output++)
        add_try(&tries, tries.head, *output);
    for (char **output = bases; *output; output++)
        add_try(&tries, tries.base, *output);
    return tries;
}

static Evidence *evidence_at(const GPtrArray *side, guint index)
{
    return ((Test *)side->pdata[index])->evidence;
}

/* As "different, retry head base: only here: ...". */
static char *answer(const Tries *tries)
{
    static const char *const ways[] = {"same", "different", "cannot tell"};
    g_auto(WayComparison) found = same_way_compare(tries->head, tries->base, &context);

    return g_strconcat(ways[found.way], found.retry_head || found.retry_base ? ", retry" : "",
                       found.retry_head ? " head" : "", found.retry_base ? " base" : "",
                       found.difference ? ": " : NULL, found.difference, NULL);
}

static void assert_answer(const Tries *tries, const char *start)
{
    g_autofree char *found = answer(tries);

    if (!g_str_has_prefix(found, start))
        g_error("\"%s\" against \"%s\": expected %s, but got %s",
                evidence_at(tries->head, 0)->output, evidence_at(tries->base, 0)->output, start,
                found);
}

/* With each side printing the same in two tries, so that nothing is learnt from what varies. */
static void assert_pair(const char *head, const char *base, const char *start)
{
    g_auto(Tries) tries = tries_start();

    for (int i = 0; i < 2; i++) {
        add_try(&tries, tries.head, head);
        add_try(&tries, tries.base, base);
    }
    assert_answer(&tries, start);
}

static void test_what_the_text_marks_as_noise_is_ignored(void)
{
    static const char *const pairs[][2] = {
        {"[3] error: wrong sum", "[2] error: wrong sum"},
        {"[3] 3: wrong sum", "[2] 2: wrong sum"},
        {"[1,0]<stderr>:bad", "[1,3]<stderr>:bad"},
        {"[rank 0]\nbad", "[rank 2]\nbad"},
        {"Rank 1 of 4: bad", "Rank 3 of 4: bad"},
        {"rank=1 PE 1 rank_1 rank1", "rank=0 PE 0 rank_0 rank0"},
        {"ranks 0,2 wait", "rank 1 wait"},
        {"[node01:04411] bad window", "[cn-17.lab:00093] bad window"},
        {"[oak:7223] bad in [oak:7223]", "[oak:17223] bad in [oak:17223]"},
        {"[oak:44] bad window", "[cn018:9] bad window"},
        {"[a:7881 :0:7881] Caught signal 11", "[b:123456:0:123456] Caught signal 11"},
        {"==77==ERROR: AddressSanitizer", "==812==ERROR: AddressSanitizer"},
        {"lost pid 77 on node a1", "lost pid 123456 on node b2"},
        {"cn017.lab lost cn018: 3 left", "oak lost oak: 3 left"},
        {"no route to 10.0.0.1:4411", "no route to 10.0.3.77:51000"},
        {"t.sh: line 5: 771 Segmentation fault", "t.sh: line 5: 90210 Segmentation fault"},
        {"cannot map /tmp/ompi.a.0/x1", "cannot map /tmp/ompi.b.7/y2"},
        {"cannot read /scratch/a/in.dat", "cannot read /home/b/c/in.dat"},
        {"gave up at 12:00:01 after 1.5 s", "gave up at 09:41:57 after 20.25 s"},
        {"2026-01-02T03:04:05.123Z no route", "2026-03-04T23:00:00+01:00 no route"},
        {"Tue Dec 29 03:32:58 UTC 2026", "Wed Dec  2 11:00:00 UTC 2026"},
        {"FAILED t (3 ms), elapsed: 0.25", "FAILED t (12 ms), elapsed: 7"},
        {"hung for 1 min 3 s", "hung for 2 min 10 s"},
        {"seed=17, Seed: 0x1f", "seed=90210, Seed: 0xa"},
        {"built from 1a2b3c4 as v1.0-1-g1a2b3c4d", "built from " BASE_COMMIT " as v1.0"},
        {"make[2]: *** [Makefile:12: check] Error 1", "make[2]: *** [Makefile:19: check] Error 1"},
        {"[ 1] ./t(solve+0x1a)[0x55d16f7f9376]", "[ 1] ./t(solve+0x2c)[0x560428153131]"},
        {"#1 0x55d16f7f9376 in solve t.c:3", "#1 0x560428153131 in solve t.c:3"},
        {"[0] func:./t(+0x11a5) [0x55d16f7f9376]", "[1] func:./t(+0x12b0) [0x560428153131]"},
        {"Abort(67783174) on node 1: bad", "Abort(738871814) on node 0: bad"},
        {"a\nb  c\n\n", "b c\na"},
        {"bad\n" LOST, "bad\n" BANNER("3")},
        {"bad\n" BANNER("3"), "bad\n" LOST},
        {"PMIX ERROR: UNREACHABLE in file a.c at line 21",
         "PMIX ERROR: UNREACHABLE in file a.c at line 7"},
    };

    for (guint i = 0; i < G_N_ELEMENTS(pairs); i++)
        assert_pair(pairs[i][0], pairs[i][1], "same");
}

static void test_all_else_counts(void)
{
    static const char *const pairs[][2] = {
        {"buf[3] = 0, should be 9\nerror: no lustre", "error: no lustre"},
        {"error: no lustre", "reading the mesh\nerror: no lustre"},
        {"[init.c:7] check failed", "[coll.c:120] check failed"},
        {"[big.c:12345] check failed", "[big.c:12346] check failed"},
        {"[solver:7] check failed", "[solver:8] check failed"},
        {"got 0xdeadbeefdeadbeef", "got 0x00000000000000fe"},
        {"got [0xdeadbeefdeadbeef]", "got [0x00000000000000fe]"},
        {"#3 0xdeadbeef != 0", "#3 0x000000fe != 0"},
        {"checksum 9f86d081884c7d65", "checksum 60303ae22b998861"},
        {"max 7 min 2", "max 8 min 2"},
        {"got -5", "got 5"},
        {"3 steps", "4 steps"},
        {"ranks=4", "ranks=2"},
        {"rank 1 of 4", "rank 1 of 2"},
        {"[0] 3: wrong", "[0] 2: wrong"},
        {"cannot read /data/set/a.h5", "cannot read /data/set/b.h5"},
        {"no dataset /left/x", "no dataset /right/x"},
        {"/tmp/b/a.c:12: bad", "/tmp/b/b.c:12: bad"},
        {"bad in cn1.c", "bad in cn2.c"},
        {"[ 1] ./t(solve+0x1a)[0x55d16f7f9376]", "[ 1] ./t(setup+0x1a)[0x55d16f7f9376]"},
        {"[0] bad\n[1] bad\n[2] bad", "[1] bad"},
        {BANNER("3"), BANNER("4")},
        {"bad\n" LOST "worse", "bad\n" BANNER("3")},
    };

    for (guint i = 0; i < G_N_ELEMENTS(pairs); i++) {
        assert_pair(pairs[i][0], pairs[i][1],
                    i + 2 == G_N_ELEMENTS(pairs) ? "cannot" : "different");
        assert_pair(pairs[i][0], pairs[i][0], "same");
    }
}

#define THROWN "terminate called after throwing an instance of '"
#define THROWS THROWN "E'\n  what():  no mesh"

static void test_tries_show_what_varies(void)
{
    static const char *const rows[][3] = {
        {"id 4f2a: bad|id 9c01: bad", "id 77e0: bad|id beef: bad", "same"},
        {"at 0x7ffd1c2a3b40|at 0x7ffd1c2a0000", "at 0x55e0aa01f2c0", "same"},
        {"job kqzw failed|job mmxp failed", "job rtyu failed|job plok failed", "same"},
        {"7b1e-44e9-12ab|00c3-4e1d-9f00", "aaaa-4001-8e77|5d5d-4f00-bc12", "same"},
        {"r 1e-05|r 0.25", "r -3|r 2.5e+10", "same"},
        {"bad|bad\n" LOST "|bad\n" BANNER("3"), "bad\n" BANNER("3") "|bad\n" BANNER("3"), "same"},
        {"bad|bad\nPMIX ERROR: NO in file a.c at line 9", "bad|bad", "same"},
        {"wait\nbad|wait\nwait\nbad", "wait\nwait\nwait\nbad|wait\nwait\nwait\nwait\nbad", "same"},
        {"[a:09314] [a:09315] [ 3] [12] ./t(f+0x1)[0x55d16f7f9376]|./t(f+0x1)[0x55d16f7f9000]",
         "[a:00001] [ 3] ./t(f+0x1)[0x55d16f7f1376]|[a:00002] [ 3] ./t(f+0x1)[0x55d16f7f2376]",
         "same"},
        {"bad|bad\nbad\nbad", "bad|bad",
         "cannot tell, retry base: printed 3 times here, 1 on main"},
        {"error: xerror: x\n|error: x\nerror: x", "error: x\nerror: x|error: x\nerror: x", "same"},
        {"bad on rank 0bad on rank 1bad on rank 2|bad on rank 2\nbad on rank 1bad on rank 0",
         "bad on rank 0\nbad on rank 1\nbad on rank 2", "same"},
        {THROWN THROWN "E'\n  what():  no mesh\nE'\n  what():  no mesh|" THROWS "\n" THROWS,
         THROWS "\n" THROWS "|" THROWS "\n" THROWS, "same"},
        {THROWN "  what():  no grid\nE'|" THROWN "  what():  no grid\nE'", THROWS "|" THROWS,
         "different"},
        {"error: xerror: y|error: xerror: y", "error: x|error: x", "different"},
        {"error: xerror: x|error: xerror: x", "error: x|error: x", "different"},
        {"got 12\n2|got 12\n2", "got 1\n2\n2|got 1\n2\n2", "different"},
        {"one way|one way", "one way|another", "same"},
        {"id 1: got 5|id 2: got 5", "id 3: got 6|id 4: got 6",
         "different: only here: \"id 1: got 5\"; on main: \"id 3: got 6\""},
        {"x[0]=11 t1\nx[1]=6 t1|x[0]=12 t2\nx[1]=6 t2",
         "x[0]=13 t3\nx[1]=5 t3|x[0]=14 t4\nx[1]=5 t4", "different: only here: \"x[1]=6 t1\""},
        {"id 1\nid 2|id 3\nid 4", "id 5|id 6",
         "different, retry head base: printed 2 times here, 1"},
        {"new 1\nbad|new 2\nbad", "bad|bad", "different: only here: \"new 1\""},
        {"bad|bad", "start\nbad|start\nbad", "different: only on main: \"start\""},
        {"id 1", "id 2", "cannot tell, retry head base: only here: \"id 1\"; on main: \"id 2\""},
        {"bad|bad\ncorrupt", "bad|bad",
         "cannot tell, retry base: only here, at times: \"corrupt\""},
        {"errors: 1|errors: 57|errors: 9", "errors: 1|errors: 1", "cannot tell, retry base"},
        {"errors: 1|errors: 57|errors: 9", "errors: 1", "cannot tell, retry base"},
        {"got 0|got 0", "got 3817|got 112", "cannot tell, retry head"},
        {"error: timeout|error: corrupt", "error: timeout|error: refused",
         "cannot tell, retry base"},
        {"error: no lustre|error: data corrupt", "error: disk full|error: bad key", "cannot tell"},
        {"*** MPI_ERR_RANK: invalid rank", LOST, "cannot tell, retry base: Open MPI lost"},
        {"a\n[... 9 bytes cut ...]\nb", "a\n[... 9 bytes cut ...]\nb",
         "cannot tell: the output is"},
    };

    for (guint i = 0; i < G_N_ELEMENTS(rows); i++) {
        g_auto(Tries) tries = tries_of(rows[i][0], rows[i][1]);
        assert_answer(&tries, rows[i][2]);
    }
}

static void test_the_ending_must_agree(void)
{
    g_auto(Tries) tries = tries_of("bad|bad", "bad|bad");

    evidence_at(tries.head, 1)->exit_code = 2;
    assert_answer(&tries, "different, retry base: at times a failure with exit status 2 here, a "
                          "failure on main");
    evidence_at(tries.base, 0)->exit_code = 2;
    assert_answer(&tries, "same");
    evidence_at(tries.head, 0)->message = g_strdup("rank 1 died of SIGSEGV");
    assert_answer(&tries, "cannot tell");
    evidence_at(tries.base, 0)->message = g_strdup("rank 3 died of SIGSEGV");
    assert_answer(&tries, "same");
}

static void test_which_line_is_the_message_is_chance(void)
{
    g_auto(Tries) tries = tries_of("[0] left\n[1] right", "[1] right\n[0] left");

    evidence_at(tries.head, 0)->message = g_strdup("right (exit status 1)");
    evidence_at(tries.base, 0)->message = g_strdup("left (exit status 1)");
    assert_answer(&tries, "same");
    evidence_at(tries.head, 0)->file = g_strdup("a.c");
    assert_answer(&tries, "different");
}

static void set_ranks(const GPtrArray *side, guint index, int first, int count)
{
    Evidence *evidence = evidence_at(side, index);

    g_clear_pointer(&evidence->ranks_failed, g_array_unref);
    evidence->ranks_failed = g_array_new(FALSE, FALSE, sizeof(int));
    for (int rank = first; rank < first + count; rank++)
        g_array_append_val(evidence->ranks_failed, rank);
}

static void test_the_number_of_failing_ranks_counts(void)
{
    g_auto(Tries) tries = tries_of("bad|bad", "bad|bad");

    for (guint i = 0; i < 2; i++) {
        set_ranks(tries.head, i, 2, 1);
        set_ranks(tries.base, i, 3, 1);
    }
    assert_answer(&tries, "same");
    set_ranks(tries.head, 0, 0, 4);
    assert_answer(&tries, "cannot tell, retry base: at times 4 ranks fail here, 1 on main");
    set_ranks(tries.head, 1, 0, 4);
    assert_answer(&tries, "different, retry head base: 4 ranks fail here, 1 on main");
    set_ranks(tries.base, 1, 0, 4);
    assert_answer(&tries, "same");
}

static void test_a_crash_must_be_in_the_same_place(void)
{
    g_auto(Tries) tries =
        tries_of("[ 1] ./t(+0x1376)[0x55d16f7f9376]", "[ 1] ./t(+0x11a5)[0x5604281531a5]");
    Evidence *head = evidence_at(tries.head, 0), *base = evidence_at(tries.base, 0);

    head->cause = g_strdup("crash");
    base->cause = g_strdup("crash");
    assert_answer(&tries, "cannot tell");
    head->frames = g_strdup("solve t.c:3\nmain t.c:8");
    assert_answer(&tries, "cannot tell, retry head base: where it crashes on main is not known");
    base->frames = g_strdup(head->frames);
    assert_answer(&tries, "same");
    memcpy(base->frames, "setup", strlen("setup"));
    assert_answer(&tries, "different, retry base: in solve t.c:3 < main t.c:8 here, in setup");
}

static void test_a_recorded_rank_that_leaves_early_on_one_side_is_a_doubt(void)
{
    g_auto(Tries) tries = tries_of("bad", "bad");
    Evidence *head = evidence_at(tries.head, 0), *base = evidence_at(tries.base, 0);

    head->frames = g_strdup("main t.c:6");
    assert_answer(&tries, "same");
    head->last_calls = g_ptr_array_new();
    base->last_calls = g_ptr_array_new();
    assert_answer(&tries,
                  "cannot tell, retry base: a rank ends in the middle of the program only here");
}

static void diagnose(Evidence *evidence, const char *kind, int rank, const char *call)
{
    g_autofree char *text = g_strdup_printf(
        "{\"diagnoses\": [{\"kind\": \"%s\", \"text\": \"t\", \"calls\": [{\"ranks\": [%d],"
        " \"call\": \"%s\", \"file\": \"a.c\", \"line\": 3}]}]}",
        kind, rank, call);
    g_autoptr(cJSON) json = cJSON_Parse(text);

    evidence_from_json(evidence, json);
}

static void test_the_diagnosis_must_agree(void)
{
    g_auto(Tries) tries = tries_of("x", "x");

    diagnose(evidence_at(tries.head, 0), "deadlock", 0, "MPI_Recv");
    diagnose(evidence_at(tries.base, 0), "deadlock", 1, "MPI_Recv");
    assert_answer(&tries, "same");
    diagnose(evidence_at(tries.base, 0), "stuck", 0, "MPI_Recv");
    assert_answer(&tries, "different, retry base: deadlock in MPI_Recv at a.c:3 here, stuck in");
    diagnose(evidence_at(tries.base, 0), "deadlock", 0, "MPI_Wait");
    assert_answer(&tries, "different");
}

/* As the runner stores four ranks: tagged, in any order, with a random id in each line. */
static char *tagged_output(const int *values, int count)
{
    GString *output = g_string_new(NULL);

    for (int i = 0; i < count; i++) {
        int rank = g_test_rand_int_range(0, 4);
        g_autofree char *line =
            g_strdup_printf("[%d] rank %d, request %08x: cell %d has %d after %d ms\n", rank, rank,
                            (guint)g_test_rand_int(), i, values[i], g_test_rand_int_range(0, 99));
        g_string_insert(output, g_test_rand_bit() ? 0 : -1, line);
    }
    return g_string_free(output, FALSE);
}

static void add_tagged_tries(Tries *tries, GPtrArray *side, const int *values, int count)
{
    for (int try = g_test_rand_int_range(2, 5); try > 0; try--) {
        g_autofree char *output = tagged_output(values, count);
        add_try(tries, side, output);
    }
}

static void test_changing_a_value_changes_the_answer(void)
{
    for (int round = 0; round < 200; round++) {
        g_auto(Tries) tries = tries_start();
        int values[30];
        int count = g_test_rand_int_range(1, G_N_ELEMENTS(values) + 1);

        for (int i = 0; i < count; i++)
            values[i] = g_test_rand_int_range(-3, round % 2 ? 4 : 1000);
        add_tagged_tries(&tries, tries.base, values, count);
        add_tagged_tries(&tries, tries.head, values, count);
        assert_answer(&tries, "same");
        values[g_test_rand_int_range(0, count)] += g_test_rand_int_range(1, 4);
        g_ptr_array_set_size(tries.head, 0);
        add_tagged_tries(&tries, tries.head, values, count);
        assert_answer(&tries, "different");
    }
}

static char *summarize_steps(int count, int odd_step, const char *odd_line)
{
    g_autoptr(Summary) summary = summary_new();

    for (int step = 0; step < count; step++) {
        g_autofree char *usual = g_strdup_printf("step %d of the solver has converged\n", step);
        const char *line = step == odd_step ? odd_line : usual;
        summary_feed(summary, line, strlen(line));
    }
    return summary_text(summary);
}

static void test_a_line_amid_long_output_counts(void)
{
    static const char *const rows[][2] = {
        {"step 2500 of the solver has converged\n", "same"},
        {"step 2500 of the solver has converged\nNaN\n",
         "different, retry head base: only here: \"NaN\""},
        {"step 2501 of the solver has converged\n", ""},
        {"[... 9 bytes cut ...]\n", "cannot tell: the output is too long"},
    };

    for (int count = 5000; count <= 20000; count *= 4) {
        g_autofree char *usual = summarize_steps(count, -1, NULL);
        for (guint i = 0; i < G_N_ELEMENTS(rows); i++) {
            g_auto(Tries) tries = tries_of("[... 9 bytes cut ...]", "[... 9 bytes cut ...]");
            evidence_at(tries.head, 0)->summary = summarize_steps(count, 2500, rows[i][0]);
            evidence_at(tries.base, 0)->summary = g_strdup(usual);
            g_autofree char *found = answer(&tries);
            g_assert_true(g_str_has_prefix(found, rows[i][1]));
            g_assert_true(g_str_equal(found, "same") == (i == 0));
        }
    }
}

static void test_a_harness_that_says_nothing_proves_nothing(void)
{
    g_auto(Tries) tries = tries_start();

    add_try(&tries, tries.head, NULL);
    add_try(&tries, tries.base, NULL);
    g_auto(WayComparison) ctest =
        same_way_compare(tries.head, tries.base, &(WayContext){.format = "ctest"});
    g_auto(WayComparison) tap =
        same_way_compare(tries.head, tries.base, &(WayContext){.format = "tap"});
    g_assert_cmpint(ctest.way, ==, WAY_CANNOT_TELL);
    g_assert_cmpint(tap.way, ==, WAY_SAME);
}

#define ADD(name) g_test_add_func("/same-way/" #name, test_##name)

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    ADD(what_the_text_marks_as_noise_is_ignored);
    ADD(all_else_counts);
    ADD(tries_show_what_varies);
    ADD(the_ending_must_agree);
    ADD(which_line_is_the_message_is_chance);
    ADD(the_number_of_failing_ranks_counts);
    ADD(a_crash_must_be_in_the_same_place);
    ADD(the_diagnosis_must_agree);
    ADD(changing_a_value_changes_the_answer);
    ADD(a_line_amid_long_output_counts);
    ADD(a_harness_that_says_nothing_proves_nothing);
    g_test_add_func("/same-way/a-recorded-rank-that-leaves-early-on-one-side-is-a-doubt",
                    test_a_recorded_rank_that_leaves_early_on_one_side_is_a_doubt);
    return g_test_run();
}
