/* The result model and its JSON. */
#include <string.h>

#include "mpitally/result.h"
#include "tests/unit/suite_text.h"

static Suite *from_json(char *text, gsize len, GError **error)
{
    FILE *in = fmemopen(text, len, "r");
    Suite *suite = suite_read_json(in, error);

    fclose(in);
    return suite;
}

static Suite *full_suite(void)
{
    Suite *suite = suite_new("unittest");
    const int ranks[] = {1, 3};
    g_autoptr(GArray) failed =
        g_array_append_vals(g_array_new(FALSE, FALSE, sizeof(int)), ranks, 2);
    g_autoptr(cJSON) said = cJSON_Parse(
        "[{\"kind\": \"stuck\", \"text\": \"why\", \"calls\": "
        "[{\"ranks\": [0, 2], \"call\": \"MPI_Recv\", \"file\": \"t.c\", \"line\": 3}]}]");
    g_autoptr(cJSON) made = cJSON_Parse("[{\"ranks\": [1], \"calls\": [\"MPI_Init\"]}]");
    g_autoptr(GPtrArray) diagnoses = diagnoses_from_json(said);
    g_autoptr(GPtrArray) last_calls = last_calls_from_json(made);
    const Evidence evidence = {.message = "10 != 100",
                               .output = "a\n\"b\"",
                               .file = "t.py",
                               .line = 49,
                               .cause = "crash",
                               .seed = "7",
                               .ranks_failed = failed,
                               .stacks = "stacks",
                               .exit_code = 139,
                               .selector = "sel",
                               .log = "key",
                               .node = "node01",
                               .diagnoses = diagnoses,
                               .frames = "solve t.c:3",
                               .last_calls = last_calls,
                               .not_recorded = "static",
                               .shake_seed = "9"};

    suite->finished = TRUE;
    suite->host_fault = g_strdup("disk");
    suite->unnamed[TEST_PASSED] = 40;
    suite_add(suite, "m.C", "plain", TEST_PASSED)->seconds = 0.01F;
    suite_add(suite, NULL, "q\"\\\033[0m\377", TEST_XFAIL);
    evidence_copy(test_evidence(suite_add(suite, "m.C", "bad", TEST_ERROR)), &evidence);
    return suite;
}

static void test_everything_survives_a_round_trip(void)
{
    g_autoptr(Suite) suite = full_suite();
    g_autofree char *text = suite_as_json(suite);
    g_autoptr(Suite) back = from_json(text, strlen(text), NULL);
    g_autofree char *again = suite_as_json(back);
    g_autoptr(cJSON) json = json_parse(text, strlen(text), NULL);

    g_assert_cmpstr(again, ==, text);
    g_assert_cmpuint(back->unnamed[TEST_PASSED], ==, 40);
    g_assert_null(((Test *)back->tests->pdata[0])->evidence);
    g_assert_cmpint(json_int(json_get(json, "counts"), "passed", 0), ==, 41);
    g_assert_cmpstr(json_string(json, "host_fault"), ==, "disk");
    g_assert_cmpint(cJSON_GetArraySize(cJSON_GetArrayItem(json_get(json, "tests"), 2)), ==, 20);
    g_assert_nonnull(
        strstr(text, "{\"ranks\":[0,2],\"call\":\"MPI_Recv\",\"file\":\"t.c\",\"line\":3}"));
    g_assert_nonnull(strstr(
        text, "{\"group\":\"m.C\",\"name\":\"plain\",\"status\":\"passed\",\"seconds\":0.01}"));
}

static void test_a_cut_document_is_an_error(void)
{
    g_autoptr(Suite) suite = full_suite();
    g_autofree char *text = suite_as_json(suite);

    for (gsize len = 1; len < strlen(text) - 1; len++) {
        g_autoptr(GError) error = NULL;
        g_assert_null(from_json(text, len, &error));
        g_assert_nonnull(error);
    }
}

static void test_ok_needs_an_end_a_test_and_no_failure(void)
{
    g_autoptr(Suite) suite = suite_new("tap");

    suite->finished = TRUE;
    g_assert_false(suite_ok(suite));
    suite->unnamed[TEST_PASSED] = 1;
    g_assert_true(suite_ok(suite));
    suite->finished = FALSE;
    g_assert_false(suite_ok(suite));
    suite->finished = TRUE;
    suite->unnamed[TEST_FAILED] = 1;
    g_assert_false(suite_ok(suite));
}

static void test_merging_numbers_repeats_and_keeps_an_unfinished_part(void)
{
    const char *const names[] = {"a", "(plan)", "a #2", "(plan #2)", "a #3", "(plan #3)"};
    g_autoptr(Suite) all = suite_new(NULL);

    for (int i = 0; i < 3; i++) {
        Suite *part = suite_new("tap");
        suite_add(part, "g", "a", TEST_FAILED);
        suite_add_problem(part, "(plan)", "plan", "short");
        part->finished = i != 1;
        suite_merge(all, part);
        g_assert_cmpint(all->finished, ==, i == 0);
    }
    g_assert_cmpstr(all->format, ==, "tap");
    for (guint i = 0; i < G_N_ELEMENTS(names); i++) {
        g_assert_cmpstr(((Test *)all->tests->pdata[i])->name, ==, names[i]);
        g_assert_cmpint(test_is_synthetic(all->tests->pdata[i]), ==, i % 2);
    }
    g_assert_cmpstr(((Test *)all->tests->pdata[2])->evidence->selector, ==, "g.a");
}

static void test_an_id_is_joined_as_its_harness_would(void)
{
    const char *const cases[][3] = {{NULL, "a", "a"},
                                    {"m.C", "a", "m.C.a"},
                                    {"t/x.py", "a", "t/x.py::a"},
                                    {"x.py::C", "a", "x.py::C::a"},
                                    {"./attr", "a 2", "./attr/a 2"},
                                    {"tests/", "a.x", "tests/a.x"}};

    for (gsize i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *id = test_id(cases[i][0], cases[i][1]);
        g_assert_cmpstr(id, ==, cases[i][2]);
    }
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/result/everything-survives-a-round-trip",
                    test_everything_survives_a_round_trip);
    g_test_add_func("/result/a-cut-document-is-an-error", test_a_cut_document_is_an_error);
    g_test_add_func("/result/ok-needs-an-end-a-test-and-no-failure",
                    test_ok_needs_an_end_a_test_and_no_failure);
    g_test_add_func("/result/merging-numbers-repeats-and-keeps-an-unfinished-part",
                    test_merging_numbers_repeats_and_keeps_an_unfinished_part);
    g_test_add_func("/result/an-id-is-joined-as-its-harness-would",
                    test_an_id_is_joined_as_its_harness_would);
    return g_test_run();
}
