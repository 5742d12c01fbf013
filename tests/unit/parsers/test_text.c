/* Text on its way out. */
#include <string.h>

#include "mpitally/util/text.h"

static void check(char *got, const char *wanted)
{
    g_assert_cmpstr(got, ==, wanted);
    g_free(got);
}

static void test_cleaning_leaves_only_text(void)
{
    check(text_clean(NULL, -1), "");
    check(text_clean("\033[1;31mred\033[0m\r\n\ttab\a\177", -1), "red\n\ttab");
    check(text_clean("a\0b", 3), "ab");
    check(text_clean("\033]0;title\007a\033]8;;url\033\\b\033(Bc\033", -1), "abc");
    check(text_clean("\033]never ends\nkept", -1), "never ends\nkept");
    check(text_clean("caf\351 \355\240\200", -1), "caf\uFFFD \uFFFD\uFFFD\uFFFD");
    check(text_clean("\302\233\357\277\277\342\200\256\u00e9\U0001F600", -1), "\u00e9\U0001F600");
    g_assert_true(text_is_clean("\u00e9\n", -1));
    g_assert_false(text_is_clean("\303\251", 1));
}

static void test_a_line_is_cut_between_characters(void)
{
    check(text_line("  two \n\n  lines  here\t", -1, 80), "two lines  here");
    check(text_line("\u00e9\u00e9\u00e9", -1, 3), "\u00e9\u00e9\u00e9");
    check(text_line("\u00e9\u00e9\u00e9\u00e9", -1, 3), "\u00e9\u00e9\u2026");
    check(text_line("abc", -1, 0), "");
}

static void test_a_clip_keeps_both_ends_within_any_limit(void)
{
    g_autoptr(GString) text = g_string_new("head");

    for (int i = 0; i < 100; i++)
        g_string_append(text, "\u20ac");
    g_string_append(text, "tail");
    for (gsize limit = 0; limit <= text->len; limit++) {
        g_autofree char *clip = text_clip(text->str, -1, limit);
        g_assert_cmpuint(strlen(clip), <=, limit);
        g_assert_true(g_utf8_validate(clip, -1, NULL));
        if (limit < 60)
            continue;
        g_assert_true(g_str_has_prefix(clip, "head") && g_str_has_suffix(clip, "tail"));
        g_assert_cmpint(strstr(clip, "bytes cut") != NULL, ==, limit < text->len);
    }
}

static void test_markup_stays_text(void)
{
    check(text_html("<a href=\"x\">&'", -1), "&lt;a href=&quot;x&quot;&gt;&amp;&apos;");
    check(text_markdown_code("a|b\n@c", -1, FALSE), "`a|b @c`");
    check(text_markdown_code("a|b\\|", -1, TRUE), "`a\\|b\\ \\|`");
    check(text_markdown_code("`x``", -1, FALSE), "``` `x`` ```");
    check(text_markdown_code("", -1, FALSE), "` `");
    check(text_markdown_fence("a\n````\nb", -1), "`````\na\n````\nb\n`````\n");
    check(text_markdown_fence("a\n", -1), "```\na\n```\n");
}

static void test_a_long_run_of_backticks_needs_no_longer_fence(void)
{
    g_autofree char *run = g_strnfill(300, '`');
    g_autofree char *code = text_markdown_code(run, -1, FALSE);
    g_autofree char *fence = text_markdown_fence(run, -1);

    g_assert_cmpuint(strspn(code, "`"), ==, 33);
    g_assert_cmpuint(strspn(fence, "`"), ==, 33);
    g_assert_cmpuint(strlen(strstr(fence + 1, run + 300 - 33)), ==, 34);
}

static void test_a_shell_word_is_quoted_where_needed(void)
{
    check(text_shell_word("tests/a.py::test_b"), "tests/a.py::test_b");
    check(text_shell_word(""), "''");
    check(text_shell_word("$(x) it's"), "'$(x) it'\\''s'");
    check(text_shell_word("~"), "'~'");
}

static void test_only_a_near_word_is_suggested(void)
{
    const char *const keys[] = {"timeout", "run", "rerun", "ranks", NULL};

    g_assert_cmpstr(text_nearest("timout", keys), ==, "timeout");
    g_assert_cmpstr(text_nearest("RNU", keys), ==, "run");
    g_assert_cmpstr(text_nearest("rank", keys), ==, "ranks");
    g_assert_null(text_nearest("colour", keys));
    g_assert_null(text_nearest("", keys));
}

static void test_a_pattern_has_only_two_special_characters(void)
{
    g_autofree char *long_text = g_strnfill(5000, 'a');

    g_assert_true(text_glob("app/*/b?iltin", "app/open/mpi/b\u00fciltin"));
    g_assert_true(text_glob("t[1]*", "t[1]"));
    g_assert_false(text_glob("t[1]", "t1"));
    g_assert_false(text_glob("a?", "a"));
    g_assert_false(text_glob("*a*a*a*a*a*a*a*a*a*a*b", long_text));
}

static void test_numbers_read_as_people_write_them(void)
{
    const int numbers[] = {0, 2, 3, 5, 6, 7, 8};
    g_autoptr(GArray) ranks = g_array_new(FALSE, FALSE, sizeof(int));

    check(text_count(999), "999");
    check(text_count(1234567), "1,234,567");
    check(text_duration(250), "250 ms");
    check(text_duration(1500), "1.5 s");
    check(text_duration(60000), "60 s");
    check(text_duration(303000), "5 min 3 s");
    check(text_duration(5400000), "1 h 30 min");
    check(text_duration(7200000), "2 h");
    check(text_ranks(NULL), "");
    check(text_ranks(g_array_append_vals(ranks, numbers, G_N_ELEMENTS(numbers))), "0,2,3,5-8");
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/text/cleaning-leaves-only-text", test_cleaning_leaves_only_text);
    g_test_add_func("/text/a-line-is-cut-between-characters",
                    test_a_line_is_cut_between_characters);
    g_test_add_func("/text/a-clip-keeps-both-ends-within-any-limit",
                    test_a_clip_keeps_both_ends_within_any_limit);
    g_test_add_func("/text/markup-stays-text", test_markup_stays_text);
    g_test_add_func("/text/a-long-run-of-backticks-needs-no-longer-fence",
                    test_a_long_run_of_backticks_needs_no_longer_fence);
    g_test_add_func("/text/a-shell-word-is-quoted-where-needed",
                    test_a_shell_word_is_quoted_where_needed);
    g_test_add_func("/text/only-a-near-word-is-suggested", test_only_a_near_word_is_suggested);
    g_test_add_func("/text/a-pattern-has-only-two-special-characters",
                    test_a_pattern_has_only_two_special_characters);
    g_test_add_func("/text/numbers-read-as-people-write-them",
                    test_numbers_read_as_people_write_them);
    return g_test_run();
}
