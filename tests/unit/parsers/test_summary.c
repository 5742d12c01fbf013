/* The summary of output that is too long to keep. */
#include <string.h>

#include "mpitally/parser.h"
#include "mpitally/summary.h"

static char *summarize(const char *text, gsize chunk)
{
    g_autoptr(Summary) summary = summary_new();

    for (gsize at = 0, len = strlen(text); at < len; at += chunk)
        summary_feed(summary, text + at, MIN(chunk, len - at));
    return summary_text(summary);
}

static GString *steps(const char *prefix, int from, int to)
{
    GString *text = g_string_new(NULL);

    for (int step = from; step != to; step += from < to ? 1 : -1)
        g_string_append_printf(text, "%sstep %d of the solver has converged\n", prefix, step);
    return text;
}

static void test_lines_are_counted_without_their_noise(void)
{
    g_autofree char *text = summarize("[1] b 3 ms\r\n\n\033[31ma\033[0m\n[0] b 41 ms", 3);

    g_assert_cmpstr(text, ==, "1\ta\n2\tb #\n");
}

static void test_order_pieces_and_merging_do_not_matter(void)
{
    for (int count = 100; count <= 40000; count *= 20) {
        g_autoptr(GString) up = steps("", 1, count + 1);
        g_autoptr(GString) down = steps("", count, 0);
        g_autofree char *whole = summarize(up->str, up->len);
        g_autofree char *reversed = summarize(down->str, 7);
        g_autoptr(Summary) first = summary_new();
        g_autoptr(Summary) second = summary_new();
        gsize third = strchr(up->str + up->len / 3, '\n') - up->str;

        summary_feed(first, up->str, third);
        summary_feed(second, up->str + third, up->len - third);
        summary_merge(first, second);
        g_autofree char *merged = summary_text(first);
        g_assert_cmpstr(reversed, ==, whole);
        g_assert_cmpstr(merged, ==, whole);
        g_assert_cmpuint(strlen(whole), <=, SUMMARY_MAX_BYTES);
    }
}

static void count_entry(gpointer data, const char *line G_GNUC_UNUSED, guint count,
                        gboolean is_digest G_GNUC_UNUSED)
{
    *(guint *)data += count;
}

static void test_past_the_bound_it_says_so(void)
{
    g_autoptr(GString) prose = g_string_new(NULL);
    g_autofree char *one_line = g_strnfill(SUMMARY_MAX_BYTES + 1, 'x');
    guint count = 0;

    for (gsize i = 0; i < 2 * SUMMARY_MAX_BYTES; i++)
        g_string_append_c(prose, i % 40 ? (char)g_test_rand_int_range('a', 'z') : '\n');
    const char *const texts[] = {prose->str, one_line, "a\n[... 1,024 bytes cut ...]\nb\n"};
    for (guint i = 0; i < G_N_ELEMENTS(texts); i++) {
        g_autofree char *text = summarize(texts[i], 4096);
        g_assert_false(summary_read(text, count_entry, &count));
    }
    g_assert_false(summary_read("1\tcut off", count_entry, &count));
    g_assert_false(summary_read("=", count_entry, &count));
}

static void test_any_line_can_be_normalized(void)
{
    static const char *const pieces[] = {"[",     "]",      "(",      ")", ":",    " ",       "/",
                                         "#",     "+",      "-",      ".", ",",    "=",       "0x",
                                         "1",     "12345",  "abcdef", "e", "rank", "on node", "Tue",
                                         "/tmp/", "Abort(", " in ",   "s", "é",    "oak",     "-g"};
    const char *const names[] = {"oak", "abcdef12345", "", NULL};
    g_autoptr(GString) out = g_string_new(NULL);

    for (int round = 0; round < 20000; round++) {
        g_autoptr(GString) line = g_string_new(NULL);
        for (int i = g_test_rand_int_range(0, 10); i > 0; i--)
            g_string_append(line, pieces[g_test_rand_int_range(0, G_N_ELEMENTS(pieces))]);
        g_autofree char *exact = g_strdup(line->str);
        g_assert_cmpuint(line_normalize(out, exact), <=, line->len);
        line_hide_names(out, names, names);
        g_assert_true(g_utf8_validate(out->str, (gssize)out->len, NULL));
    }
}

/* What is before the test's output, before each line of it, and after it. */
static const struct {
    const char *format, *start, *prefix, *end;
} harnesses[] = {
    {"tap", "1..1\n", "# ", "not ok 1 - t\n"},
    {"tap", "1..1\nnot ok 1 - t\n", "# ", ""},
    {"gtest", "[==========] Running 1 test from 1 test suite.\n[ RUN      ] A.t\n", "",
     "[  FAILED  ] A.t (1 ms)\n[==========] 1 test from 1 test suite ran. (1 ms total)\n"},
    {"ctest", "Test project /a\n    Start 1: t\n", "1: ",
     "1/1 Test #1: t ...***Failed    0.01 sec\n\n0% tests passed, 1 tests failed out of 1\n"},
    {"ctest", "Test project /a\n    Start 1: t\n1/1 Test #1: t ...***Failed    0.01 sec\n", "",
     "\n0% tests passed, 1 tests failed out of 1\n"},
    {"junit", "<testsuite><testcase name='t'><failure/><system-out>", "",
     "</system-out></testcase></testsuite>"},
    {"pytest", "=== test session starts ===\na.py::t FAILED [100%]\n=== FAILURES ===\n___ t ___\n",
     "", "=== 1 failed in 0.01s ===\n"},
};

static void test_a_failure_has_every_line_in_each_format(void)
{
    enum { STEPS = 6000 };

    for (guint i = 0; i < G_N_ELEMENTS(harnesses); i++) {
        g_autoptr(GString) log = steps(harnesses[i].prefix, 0, STEPS);
        g_autoptr(Parser) parser =
            parser_new(&(ParserOptions){.format = harnesses[i].format, .summarizes = TRUE}, NULL);
        guint count = 0;

        g_test_message("%s", harnesses[i].start);
        g_string_append(g_string_prepend(log, harnesses[i].start), harnesses[i].end);
        g_assert_true(parser_feed(parser, PARSER_MIXED, log->str, log->len, NULL));
        g_autoptr(Suite) suite = parser_finish(parser, NULL, NULL);
        const Test *test = suite->tests->pdata[0];
        g_autoptr(cJSON) shown = test_to_json(test);

        g_assert_null(strstr(test->evidence->output, "step 3000 "));
        g_assert_nonnull(strstr(test->evidence->summary, "step 3000 "));
        g_assert_true(summary_read(test->evidence->summary, count_entry, &count));
        g_assert_cmpuint(count, ==, STEPS);
        g_assert_null(json_get(shown, "summary"));
    }
}

#define ADD(name) g_test_add_func("/summary/" #name, test_##name)

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    ADD(lines_are_counted_without_their_noise);
    ADD(order_pieces_and_merging_do_not_matter);
    ADD(past_the_bound_it_says_so);
    ADD(any_line_can_be_normalized);
    ADD(a_failure_has_every_line_in_each_format);
    return g_test_run();
}
