/* The JUnit writer. */
#include <libxml/parser.h>
#include <libxml/xpath.h>
#include <string.h>

#include "tests/unit/suite_text.h"

G_DEFINE_AUTOPTR_CLEANUP_FUNC(xmlDoc, xmlFreeDoc)

static xmlDoc *write_report(const Suite *suite, const JunitOptions *options)
{
    g_autofree char *text = suite_as_junit(suite, options);
    xmlDoc *doc = xmlReadDoc(BAD_CAST text, NULL, NULL, XML_PARSE_NONET);

    g_assert_nonnull(doc);
    return doc;
}

static void check(xmlDoc *doc, const char *path, const char *wanted)
{
    xmlXPathContext *context = xmlXPathNewContext(doc);
    xmlXPathObject *found = xmlXPathEvalExpression(BAD_CAST path, context);
    xmlChar *text = xmlXPathCastToString(found);

    g_assert_cmpstr((char *)text, ==, wanted);
    xmlFree(text);
    xmlXPathFreeObject(found);
    xmlXPathFreeContext(context);
}

static Suite *finished_suite(void)
{
    Suite *suite = suite_new("tap");

    suite->finished = TRUE;
    return suite;
}

static void test_a_failures_text_holds_its_whole_reason(void)
{
    g_autoptr(Suite) suite = finished_suite();
    g_autoptr(GArray) ranks = g_array_new(FALSE, FALSE, sizeof(int));
    Test *test = suite_add(suite, "m.C", "t", TEST_ERROR);
    const char *const properties[] = {"sha", "a\"b", NULL};

    g_array_append_vals(ranks, (int[]){1}, 1);
    test->seconds = 1.25F;
    evidence_copy(test_evidence(test), &(Evidence){.message = "hung",
                                                   .output = "\033[1m]]> <\377",
                                                   .file = "a.c",
                                                   .line = 7,
                                                   .cause = "timeout",
                                                   .seed = "42",
                                                   .ranks_failed = ranks,
                                                   .stacks = "rank 1 MPI_Recv"});
    g_autoptr(xmlDoc) doc = write_report(
        suite, &(JunitOptions){"py", .started_ms = 86400000, -1, .properties = properties});
    check(doc, "//error", "hung\non rank 1\nat a.c:7\nseed 42\n\nrank 1 MPI_Recv\n\n]]> <\uFFFD");
    check(doc, "concat(//error/@type, /*/@errors, ' ', /*/@time, ' ', /*/@timestamp)",
          "timeout1 1.250 1970-01-02T00:00:00Z");
    check(doc, "//property/@value", "a\"b");
}

static void test_a_classname_splits_where_a_class_starts(void)
{
    const char *const cases[][2] = {{"m.C", "job.m.C"},     {"t/ring.c", "job.t/ring_c"},
                                    {"v4.1", "job.v4_1"},   {"t/x.py::C", "job.t.x.C"},
                                    {"./attr", "job.attr"}, {"tests/", "job.tests"},
                                    {"./", "job.np_4"},     {"", "job.np_4"}};

    for (gsize i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(Suite) suite = finished_suite();
        suite_add(suite, cases[i][0], "t", TEST_PASSED);
        g_autoptr(xmlDoc) doc =
            write_report(suite, &(JunitOptions){.name = "np.4", .class_prefix = "job"});
        check(doc, "//@classname", cases[i][1]);
    }
}

static void test_no_two_cases_share_their_names(void)
{
    g_autoptr(Suite) suite = finished_suite();

    suite_add(suite, "a.c", "t", TEST_PASSED);
    suite_add(suite, "a_c", "t", TEST_PASSED);
    suite_add(suite, "a_c", "t #2", TEST_XFAIL);
    suite->unnamed[TEST_PASSED] = 2;
    g_autoptr(xmlDoc) doc = write_report(suite, &(JunitOptions){.name = "s"});
    check(doc, "concat(/*/*[2]/@name, ', ', /*/*[3]/@name, ', ', /*/*[5]/@name)",
          "t #2, t #2 #2, unnamed passed 2");
    check(doc, "concat(/*/@tests, /*/@skipped, //skipped/@message)", "51expected failure");
}

static void annotate(const Test *test, JunitNote *note, gpointer reruns)
{
    note->flaky = g_str_equal(test->name, "flaky");
    note->skip_reason = g_str_equal(test->name, "known") ? "known failure" : NULL;
    note->prefix = "new";
    note->reruns = reruns;
}

static void test_further_tries_are_written_as_jenkins_reads_them(void)
{
    g_autoptr(Suite) suite = finished_suite();
    g_autoptr(Suite) reruns = finished_suite();

    suite_add(suite, "g", "flaky", TEST_ERROR);
    suite_add(suite, "g", "known", TEST_FAILED);
    suite_add(suite, "g", "failed", TEST_FAILED);
    suite_add(suite, "g", "crashed", TEST_ERROR);
    suite_add(reruns, "g", "any", TEST_FAILED);
    g_autoptr(xmlDoc) doc = write_report(
        suite, &(JunitOptions){.name = "s", .annotate = annotate, .data = reruns->tests});
    check(doc, "concat(/*/@failures, /*/@errors, /*/@skipped)", "111");
    check(doc, "concat(count(/*/*[1]/*), count(/*/*[1]/flakyFailure/stackTrace))", "22");
    check(doc, "concat(count(/*/*[2]/*), //skipped/@message)", "1known failure");
    check(doc, "concat(//failure/@message, ' ', name(/*/*[3]/*[2]))", "new: failed rerunFailure");
    check(doc, "concat(name(/*/*[4]/*[1]), ' ', name(/*/*[4]/*[2]))", "rerunFailure error");
}

static void test_an_unfinished_suite_is_never_green(void)
{
    g_autoptr(Suite) suite = suite_new("tap");

    suite_add(suite, "g", "t", TEST_PASSED);
    g_autoptr(xmlDoc) doc = write_report(suite, &(JunitOptions){.name = "s"});
    check(doc, "concat(/*/@errors, //error/../@name)", "1(unfinished)");
}

static void test_a_full_disk_is_an_error(void)
{
    g_autoptr(Suite) suite = finished_suite();
    g_autoptr(GError) error = NULL;
    FILE *out = fopen("/dev/full", "w");

    g_assert_false(junit_write(suite, &(JunitOptions){.name = "s"}, out, &error));
    g_assert_nonnull(strstr(error->message, "cannot write the JUnit report"));
    fclose(out);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/junit/a-failures-text-holds-its-whole-reason",
                    test_a_failures_text_holds_its_whole_reason);
    g_test_add_func("/junit/a-classname-splits-where-a-class-starts",
                    test_a_classname_splits_where_a_class_starts);
    g_test_add_func("/junit/no-two-cases-share-their-names", test_no_two_cases_share_their_names);
    g_test_add_func("/junit/further-tries-are-written-as-jenkins-reads-them",
                    test_further_tries_are_written_as_jenkins_reads_them);
    g_test_add_func("/junit/an-unfinished-suite-is-never-green",
                    test_an_unfinished_suite_is_never_green);
    g_test_add_func("/junit/a-full-disk-is-an-error", test_a_full_disk_is_an_error);
    return g_test_run();
}
