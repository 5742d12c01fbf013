/* Reads and writes the words of tries_text.h. */
#include "tests/unit/tries_text.h"

#include <string.h>

#define LETTERS ".FGCsx-"

Suite *tries_text_suite(const char *word)
{
    Suite *suite = suite_new("tap");

    for (gsize i = 0; i < strspn(word, LETTERS); i++) {
        const char name[] = {(char)('a' + i), 0};
        static const TestStatus statuses[] = {TEST_PASSED, TEST_FAILED,  TEST_FAILED,
                                              TEST_ERROR,  TEST_SKIPPED, TEST_XFAIL};
        if (word[i] == '-')
            continue;
        Test *test = suite_add(suite, "", name, statuses[strchr(LETTERS, word[i]) - LETTERS]);
        if (test_status_is_bad(test->status))
            test_evidence(test)->message =
                g_strdup(word[i] == 'G' ? "extent is wrong" : "sum is 41");
        if (word[i] == 'C')
            test->evidence->cause = g_strdup("crash");
    }
    if (strchr(word, 'X'))
        suite_add_problem(suite, "(crash)", "crash", "heap overflow");
    suite->finished = !strchr(word, '!');
    suite->cut_short = strchr(word, '~') ? g_strdup("the script stopped") : NULL;
    suite->host_fault = strchr(word, 'H') ? g_strdup("disk_full") : NULL;
    return suite;
}

GPtrArray *tries_text_parse(const char *text, gint64 build_id)
{
    GPtrArray *all = tries_array_new();
    g_auto(GStrv) words = g_strsplit(text ? text : "", " ", -1);
    gint64 id = 0;

    for (char **word = words; *word; word++) {
        const char *star = strchr(*word, '*');
        for (gint64 n = star ? g_ascii_strtoll(star + 1, NULL, 10) : 1; n > 0; n--) {
            g_autoptr(SuiteSelection) selection = selection_new("s", 0);
            const SuiteRun run = {
                .id = ++id, .suite = "s", .alone = **word == '@', .selection = selection};
            Suite *suite = tries_text_suite(*word + run.alone);
            selection_set_tests(selection, g_new0(char *, suite->tests->len + 2));
            for (guint i = 0; run.alone && i < suite->tests->len; i++)
                selection->tests[i] = g_strdup(((Test *)suite->tests->pdata[i])->name);
            if (run.alone && suite->tests->len == 0)
                selection->tests[0] = g_strdup("a");
            tries_add(all, build_id, &run, suite);
        }
    }
    return all;
}

char *tries_text_verdicts(const GPtrArray *findings)
{
    GString *text = g_string_new(NULL);

    for (guint i = 0; i < findings->len; i++) {
        const Finding *finding = findings->pdata[i];
        const char *verdict = verdict_name(finding->verdict);
        if (finding->kind == FINDING_FAILURE)
            g_string_append_printf(text, "%s%s:%s", text->len ? " " : "", finding->name,
                                   verdict ? verdict : "undecided");
    }
    return g_string_free(text, FALSE);
}

char *tries_text_need(const Need *need)
{
    GString *text = g_string_new(need_is_any(need) && need->is_sample ? "sample " : "");

    if (need->suite)
        g_string_append(text, "suite");
    for (guint i = 0; !need->suite && need->alone && i < need->alone->len; i++)
        g_string_append(text, need->alone->pdata[i]);
    return g_string_free(text, FALSE);
}

Config *tries_text_config(const char *repo_keys)
{
    g_autoptr(GError) error = NULL;
    g_autofree char *text = g_strdup_printf("hosts: {one: {kind: local, slots: 2}, two: {kind: "
                                            "local, slots: 1}}\nrepos: {lab/app: {clone: ., %s}}\n",
                                            repo_keys);
    Config *config = config_parse("/site/mpitally.yml", text, strlen(text), &error);

    g_assert_no_error(error);
    return config;
}
