/* Real logs of HDF5, MPICH, ctest, gtest, pytest and meson, and their JUnit files. */
#include <string.h>

#include "mpitally/parser.h"

#define LOGS "tests/fixtures/logs/"

/* The counts are of passed, failed, error, skipped, xfail and xpass. */
typedef struct {
    const char *log;
    const char *counts;
    const char *bad; /* the ids of the failures and errors, in order */
} Outcome;

static const Outcome outcomes[] = {
    {"ctest/pass", "2 0 0 2 0 0", ""},
    {"ctest/faults", "2 2 3 2 0 0", "halo, nested, segv, stall, missing"},
    {"ctest/progress", "3 1 0 1 0 0", "halo"},
    {"ctest/verbose-repeat", "2 1 0 0 0 0", "halo"},
    {"gtest/pass", "1 0 0 2 0 0", ""},
    {"gtest/faults", "2 1 0 2 0 0", "Sizes/Blocks/Divide/1"},
    {"gtest/brief", "2 1 0 0 0 0", "Sizes/Blocks/Divide/1"},
    {"gtest/crash", "1 0 1 0 0 0", "Crash.Segv"},
    {"gtest/fixture", "1 0 1 1 0 0", "(set-up or tear-down)"},
    {"gtest/two-ranks-tagged", "1 1 0 2 0 0", "Halo.LastRank"},
    {"hdf5/pass-api", "2 0 0 1 0 0", ""},
    {"hdf5/pass-serial", "3 0 0 1 0 0", ""},
    {"hdf5/api-hidden", "2 0 1 1 0 0", "(totals)"},
    {"hdf5/api-tagged", "1 1 0 1 0 0", "halo exchange.ghost cells"},
    {"hdf5/frame", "1 2 0 1 0 0", "close, halo"},
    {"hdf5/frame-count-only", "2 0 1 2 0 0", "(totals)"},
    {"hdf5/serial", "2 1 0 1 0 0", "file creation #2"},
    {"hdf5/serial-crash", "1 0 1 0 0 0", "file creation #2"},
    {"hdf5/vrfy-abort", "1 1 1 0 0 0", "halo, (unfinished)"},
    {"hdf5/vrfy-tagged", "2 1 0 0 0 0", "halo"},
    {"junit/ctest", "2 4 1 3 0 0", "halo, nested, segv, stall, (not run)"},
    {"junit/ctest-not-run", "1 0 1 1 0 0", "(not run)"},
    {"junit/gtest", "2 1 0 2 0 0", "Sizes/Blocks/Divide/1"},
    {"junit/meson", "4 2 0 1 0 0", "grid.grid:mpi / halo OK, grid.grid:mpi / segv"},
    {"junit/mpich", "2 4 2 1 1 0",
     "./coll/halo 1, ./coll/halo 2, ./coll/segv 2, ./coll/stall 1, ./coll/status 1, "
     "./coll/broken 1"},
    {"junit/pytest", "3 2 1 1 1 0", NULL},
    {"meson/pass", "1 0 0 1 1 0", ""},
    {"meson/faults", "1 1 3 1 1 1",
     "grid:mpi.halo OK, grid:mpi.segv, grid:mpi.stall, (unexpected passes)"},
    {"meson/faults-new", "1 1 3 1 1 1",
     "grid:mpi.halo OK, grid:mpi.segv, grid:mpi.stall, (unexpected passes)"},
    {"meson/quiet-unexpected-pass", "1 0 1 0 0 1", "(unexpected passes)"},
    {"meson/verbose", "1 1 0 0 0 0", "grid:mpi.halo OK"},
    {"mpich/pass", "2 0 0 0 0 0", ""},
    {"mpich/console", "2 5 2 0 0 0",
     "./coll/halo, ./coll/halo #2, ./coll/segv, ./coll/stall, ./coll/known, ./coll/status, "
     "./coll/broken"},
    {"mpich/console-v4", "2 6 2 0 0 0",
     "./coll/halo, ./coll/halo #2, ./coll/segv, ./coll/stall, ./coll/known, ./coll/gpu, "
     "./coll/status, ./coll/broken"},
    {"mpich/shared-program", "1 1 1 0 0 0", "./shared/halo 2 -count=4, ./shared/segv 2"},
    {"mpich/tap", "2 4 2 1 1 0",
     "./coll/halo 1, ./coll/halo 2, ./coll/segv 2, ./coll/stall 1, ./coll/status 1, "
     "./coll/broken 1"},
    {"mpich/verbose", "2 5 2 1 0 0",
     "./coll/halo 1, ./coll/halo 2, ./coll/segv 2, ./coll/stall 1, ./coll/known 1, "
     "./coll/status 1, ./coll/broken"},
    {"pytest/pass", "1 0 0 1 1 0", ""},
    {"pytest/pass-torn", NULL, ""},
    {"pytest/default", "3 2 1 1 1 0", NULL},
    {"pytest/quiet", "3 2 1 1 1 0", NULL},
    {"pytest/uncaptured", "3 2 1 1 1 0", NULL},
    {"pytest/subtests", "1 1 0 0 0 0", "sub/test_sub.py::test_cells"},
    {"pytest/xdist", "3 2 1 1 1 0", NULL},
    {"pytest/two-ranks-mixed", "2 3 1 1 1 0", NULL},
    {"pytest/no-names", "4 0 1 1 1 0", "(totals)"},
    {"pytest/crash", "1 0 1 0 0 0", "tests/test_grid.py::test_crash"},
    {"pytest/interrupted", "1 0 2 0 0 0", "tests/test_grid.py::test_stop, (interrupted)"},
};

#define REDUCE "tests/test_grid.py::test_reduce[a::b - [c] PASSED]"

/* A log, a test's id, and pieces of that test's JSON. */
static const char *const evidence[][6] = {
    {"ctest/faults", "halo", "expected 8 cells", "\"line\":31"},
    {"ctest/faults", "nested", "inner_bad"},
    {"ctest/faults", "stall", "\"cause\":\"timeout\"", "waiting for rank 1"},
    {"ctest/faults", "missing", "\"message\":\"Unable to find executable"},
    {"ctest/pass", "ok.two words ... and dots", "passed"},
    {"ctest/verbose-repeat", "halo", "\"message\":\"halo.c:31: expected 8"},
    {"ctest/verbose-repeat", "once", "passed on a repeat"},
    {"gtest/faults", "Sizes/Blocks/Divide/1", "\"seed\":\"42\"", "Sizes/Blocks.Divide/1",
     "\"line\":9"},
    {"gtest/fixture", "(set-up or tear-down)", "no scratch folder"},
    {"gtest/two-ranks-tagged", "Halo.LastRank", "\"ranks_failed\":[1]", "stale cell"},
    {"hdf5/api-hidden", "(totals)", "prints no verdicts", "\"seed\":\"1"},
    {"hdf5/api-tagged", "halo exchange.ghost cells", "\"message\":\"cell 7 is stale\"",
     "\"selector\":\"dataset\""},
    {"hdf5/frame", "close", "from H5Fclose is -1", "\"file\":\"frame.c\""},
    {"hdf5/serial", "file creation #2", "\"message\":\"H5Fcreate(): unable", "\"line\":6"},
    {"hdf5/vrfy-abort", "halo", "VRFY (halo cells match) failed", "\"ranks_failed\":[1]"},
    {"hdf5/vrfy-tagged", "halo", "\"ranks_failed\":[1]", "\"line\":4"},
    {"junit/gtest", "Sizes/Blocks/Divide/1", "\"message\":\"Expected", "Sizes/Blocks.Divide/1"},
    {"junit/mpich", "./coll/ring 2 -count=4", "passed"},
    {"junit/mpich", "./coll/known 1", "xfail", "\"message\":\"ticket7\""},
    {"junit/pytest", "tests.test_grid.TestHalo.test_cells",
     "tests/test_grid.py::TestHalo::test_cells"},
    {"meson/faults", "grid:mpi.halo OK", "expected 8 cells", "\"selector\":\"halo OK\""},
    {"meson/faults", "grid:mpi.segv", "\"cause\":\"crash\"", "SIGSEGV"},
    {"meson/verbose", "grid:mpi.halo OK", "expected 8 cells"},
    {"mpich/console", "./coll/halo #2", "\"message\":\"cell 7 is stale\"",
     "\"selector\":\"./coll/halo\""},
    {"mpich/console", "./coll/broken", "undeclared", "\"file\":\"broken.c\""},
    {"mpich/tap", "./coll/stall 1", "\"cause\":\"timeout\""},
    {"mpich/verbose", "./coll/status 1", "\"exit_code\":3"},
    {"pytest/default", REDUCE, "\"message\":\"AssertionError: assert 'a::b", "\"line\":29"},
    {"pytest/quiet", "tests/test_grid.py::test_leak", "\"cause\":\"teardown\"", "request leaked"},
    {"pytest/uncaptured", "tests/test_grid.py::test_ok_ring", "passed"},
    {"pytest/uncaptured", REDUCE, "failed"},
    {"pytest/xdist", "tests/test_grid.py::TestHalo::test_cells", "assert 7 == 8", "exchanging"},
    {"pytest/two-ranks-mixed", "tests/test_grid.py::TestHalo::test_last_rank", "assert 1 == 0"},
    {"pytest/subtests", "sub/test_sub.py::test_cells", "assert 1 != 1", "\"line\":4"},
    {"meson/faults-new", "grid:mpi.segv", "\"selector\":\"grid:segv\""},
    {"mpich/shared-program", "./shared/halo 2 -count=4", "\"message\":\"cell 7 is stale\""},
    {"pytest/pass", "tests/test_grid.py::test_ok_gpu", "\"message\":\"no device (yet)\""},
};

static char *read_log(const char *name, gsize *len)
{
    g_autofree char *path = g_strconcat(LOGS, name, ".log", NULL);
    char *bytes = NULL;

    g_assert_true(g_file_get_contents(path, &bytes, len, NULL));
    return bytes;
}

/* As if the harness had exited with 0, so that only the log can make it red. */
static Suite *parse(const char *bytes, gsize len, GError **error)
{
    g_autoptr(Parser) parser = parser_new(&(ParserOptions){0}, NULL);

    if (!parser_feed(parser, PARSER_MIXED, bytes, len, error))
        return NULL;
    return parser_finish(parser, &(ParserEnd){.exit_known = TRUE}, error);
}

static Suite *parse_log(const char *name)
{
    gsize len = 0;
    g_autofree char *bytes = read_log(name, &len);

    return parse(bytes, len, NULL);
}

/* The log with every from replaced. */
static Suite *parse_changed(const char *name, const char *from, const char *to)
{
    g_autofree char *bytes = read_log(name, NULL);
    g_auto(GStrv) parts = g_strsplit(bytes, from, -1);
    g_autofree char *changed = g_strjoinv(to, parts);

    g_assert_nonnull(parts[1]);
    return parse(changed, strlen(changed), NULL);
}

static void check_bad(const Suite *suite, const char *wanted)
{
    g_autoptr(GString) ids = g_string_new(NULL);

    for (guint i = 0; i < suite->tests->len; i++) {
        const Test *test = suite->tests->pdata[i];
        g_autofree char *id = test_id(test->group, test->name);
        if (test_status_is_bad(test->status))
            g_string_append_printf(ids, "%s%s", ids->len ? ", " : "", id);
    }
    g_assert_cmpstr(ids->str, ==, wanted);
    g_assert_cmpint(suite_ok(suite), ==, !*wanted);
}

static char *json_of(const Suite *suite, const char *wanted)
{
    for (guint i = 0; i < suite->tests->len; i++) {
        const Test *test = suite->tests->pdata[i];
        g_autofree char *id = test_id(test->group, test->name);
        g_autoptr(cJSON) json = g_str_equal(id, wanted) ? test_to_json(test) : NULL;
        if (json)
            return json_print(json);
    }
    g_error("there is no test %s", wanted);
}

static void test_each_log_is_detected_and_gives_its_results(void)
{
    for (gsize i = 0; i < G_N_ELEMENTS(outcomes); i++) {
        g_autoptr(Suite) suite = parse_log(outcomes[i].log);
        guint n[TEST_STATUS_COUNT];

        g_test_message("%s", outcomes[i].log);
        g_assert_true(g_str_has_prefix(outcomes[i].log, suite->format));
        suite_count(suite, n);
        g_autofree char *counts =
            g_strdup_printf("%u %u %u %u %u %u", n[0], n[1], n[2], n[3], n[4], n[5]);
        if (outcomes[i].counts)
            g_assert_cmpstr(counts, ==, outcomes[i].counts);
        if (outcomes[i].bad)
            check_bad(suite, outcomes[i].bad);
    }
}

static void test_a_result_carries_its_evidence(void)
{
    for (gsize i = 0; i < G_N_ELEMENTS(evidence); i++) {
        g_autoptr(Suite) suite = parse_log(evidence[i][0]);
        g_autofree char *json = json_of(suite, evidence[i][1]);

        for (const char *const *piece = evidence[i] + 2; *piece; piece++) {
            if (!strstr(json, *piece))
                g_error("%s: %s is not in %s", evidence[i][0], *piece, json);
        }
    }
}

static void test_totals_that_disagree_with_the_results_are_red(void)
{
    static const char *const changes[][4] = {
        {"ctest/pass", "0 tests failed", "1 tests failed", "(totals)"},
        {"ctest/pass", "/4 Test", "/9 Test", "(plan)"},
        {"gtest/pass", "2 tests from 1 test suite ran", "3 tests from 1 test suite ran",
         "(totals)"},
        {"gtest/pass", "[  SKIPPED ] 1 test,", "[  FAILED  ] 1 test,", "(totals)"},
        {"hdf5/pass-api", "0/3 (", "1/3 (", "(totals)"},
        {"hdf5/pass-serial", "All grid tests passed.", "*** TESTS FAILED ***", "(totals)"},
        {"hdf5/pass-serial", "All grid", "*FAILED*\nAll grid", "(between tests)"},
        {"hdf5/pass-serial", " -SKIP-", "Aborted", "szip filter"},
        {"meson/pass", "\nFail:               0", "\nFail:               1", "(totals)"},
        {"meson/pass", "/3 grid", "/4 grid", "(plan)"},
        {"mpich/pass", " All 2 tests passed!", "1 tests failed out of 2", "(totals)"},
        {"mpich/pass", " All 2", "Terminating test because stopfile found\n All 2", "(stopped)"},
        {"pytest/pass", "1 passed,", "1 failed, 1 passed,", "(totals)"},
    };

    for (gsize i = 0; i < G_N_ELEMENTS(changes); i++) {
        g_autoptr(Suite) suite = parse_changed(changes[i][0], changes[i][1], changes[i][2]);
        g_test_message("%s: %s", changes[i][0], changes[i][2]);
        check_bad(suite, changes[i][3]);
    }
}

static void test_torn_lines_name_no_test_twice(void)
{
    g_autoptr(Suite) suite = parse_log("pytest/pass-torn");

    g_assert_cmpuint(suite->tests->len, ==, 40);
}

static void test_a_vrfy_finds_its_test_whichever_rank_is_read_first(void)
{
    const char *const files[] = {"Testing  -- ring exchange (ring) \n"
                                 "Testing  -- halo exchange (halo) \n",
                                 "Proc 1: *** Parallel ERROR ***\n"
                                 "    VRFY (cells match) failed at line    4 in vrfy.c\n"
                                 "aborting MPI processes\n"};

    for (int first = 0; first < 2; first++) {
        g_autoptr(Parser) parser = parser_new(&(ParserOptions){.ranks = 2}, NULL);
        for (int i = 0; i < 2; i++)
            parser_feed(parser, first ^ i, files[first ^ i], strlen(files[first ^ i]), NULL);
        g_autoptr(Suite) suite = parser_finish(parser, &(ParserEnd){0}, NULL);
        g_autofree char *json = json_of(suite, "halo");
        g_assert_nonnull(strstr(json, "VRFY (cells match) failed"));
        g_assert_nonnull(strstr(json, "\"ranks_failed\":[1]"));
    }
}

static void check_report(const char *xml, guint cases, const char *bad)
{
    g_autoptr(Suite) suite = parse(xml, strlen(xml), NULL);

    check_bad(suite, bad);
    g_assert_cmpuint(suite->tests->len, ==, cases);
}

static void test_a_damaged_report_gives_up_its_cases_and_is_red(void)
{
    check_report("<testsuite><testcase name='a'/><testcase name='b'><system-out><![CDATA[x", 3,
                 "b, (unfinished)");
    check_report("<testsuite><testcase name='a'/><testcase name='b", 2, "(unfinished)");
    check_report("<testsuite><testcase name='a\033[1m'><system-out>\377\001&#27;&nbsp;</system-out>"
                 "</testcase><testcase name='b'><failure/></testcase></testsuite>",
                 3, "b, (malformed report)");
    check_report("<testsuite><testcase name='a'/></testsuite><testsuite><testcase name='b'>"
                 "<failure/></testcase></testsuite>",
                 2, "(malformed report)");
}

static void test_a_report_is_read_as_its_writer_meant_it(void)
{
    check_report("\n<?xml version='1.0' encoding='ISO-8859-1'?><testsuite name='s'>"
                 "<testcase name='caf\351 &amp;amp; &#38;' status='failed'/></testsuite>",
                 1, "s.caf\u00e9 &amp; &");
    check_report("<testsuite name='s' failures='3'><testcase name='a'><flakyFailure/></testcase>"
                 "<testcase name='a'><skipped/><failure/></testcase><error/></testsuite>",
                 3, "s.a #2, s.initialization");
}

static void test_a_huge_section_of_output_is_read_in_pieces(void)
{
    g_autoptr(GString) xml = g_string_new("<testsuite><testcase name='a'><failure><![CDATA[head");

    while (xml->len < 12 * 1000 * 1000)
        g_string_append(xml, "\u20ac]] <![CDATA[ ]");
    g_string_append(xml, "tail]]></failure></testcase><testcase name='b'/></testsuite>");

    g_autoptr(Suite) suite = parse(xml->str, xml->len, NULL);
    const char *output = ((Test *)suite->tests->pdata[0])->evidence->output;
    check_bad(suite, "a");
    g_assert_true(g_str_has_prefix(output, "head") && strstr(output, "tail"));
    g_assert_cmpuint(strlen(output), <=, RESULT_MAX_OUTPUT_BYTES);
}

static void check_refused(const char *start, const char *piece, int times, const char *reason)
{
    g_autoptr(GString) xml = g_string_new(start);
    g_autoptr(GError) error = NULL;

    for (int i = 0; i < times; i++)
        g_string_append(xml, piece);
    g_assert_null(parse(xml->str, xml->len, &error));
    g_assert_nonnull(strstr(error->message, reason));
}

static void test_a_report_past_a_limit_is_refused_by_name(void)
{
    check_refused("", "<testsuite>", 257, "256 levels");
    check_refused("<testsuite", " a='1'", 100000, "20,000 attributes");
    check_refused("<!DOCTYPE testsuite [<!ENTITY a 'aa'>]><testsuite>", "&a;", 1, "entity");
    check_refused("<!DOCTYPE testsuite [<!ENTITY a SYSTEM '" LOGS "ctest/pass.log'>]><testsuite>",
                  "&a;", 1, "entity");
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/harnesses/each-log-is-detected-and-gives-its-results",
                    test_each_log_is_detected_and_gives_its_results);
    g_test_add_func("/harnesses/a-result-carries-its-evidence", test_a_result_carries_its_evidence);
    g_test_add_func("/harnesses/totals-that-disagree-with-the-results-are-red",
                    test_totals_that_disagree_with_the_results_are_red);
    g_test_add_func("/harnesses/torn-lines-name-no-test-twice", test_torn_lines_name_no_test_twice);
    g_test_add_func("/harnesses/a-vrfy-finds-its-test-whichever-rank-is-read-first",
                    test_a_vrfy_finds_its_test_whichever_rank_is_read_first);
    g_test_add_func("/harnesses/a-damaged-report-gives-up-its-cases-and-is-red",
                    test_a_damaged_report_gives_up_its_cases_and_is_red);
    g_test_add_func("/harnesses/a-report-is-read-as-its-writer-meant-it",
                    test_a_report_is_read_as_its_writer_meant_it);
    g_test_add_func("/harnesses/a-huge-section-of-output-is-read-in-pieces",
                    test_a_huge_section_of_output_is_read_in_pieces);
    g_test_add_func("/harnesses/a-report-past-a-limit-is-refused-by-name",
                    test_a_report_past_a_limit_is_refused_by_name);
    return g_test_run();
}
