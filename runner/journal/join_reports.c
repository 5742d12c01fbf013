/* The output tells of the same tests as the reports, so it counts only for what they cannot know:
 * a hang or crash, what went wrong around the harness, and a run that wrote no report. */
#include "runner/journal/join_reports.h"

#include <string.h>

#include "mpitally/output_patterns.h"

typedef struct {
    GHashTable *by_name; /* the reported tests */
    gboolean same_names; /* the output calls some test as the reports do */
    gboolean any_failure;
    int exit_code;
    gboolean was_stopped;
} Reports;

static gboolean has_cause(const Test *test, const char *cause)
{
    return test->evidence && g_strcmp0(test->evidence->cause, cause) == 0;
}

static Test *find_error(const Suite *suite, const char *name)
{
    for (guint i = 0; i < suite->tests->len; i++) {
        Test *test = suite->tests->pdata[i];

        if (test->synthetic && g_str_equal(test->name, name))
            return test;
    }
    return NULL;
}

/* These say only that the output was not understood, which is what reports are for. */
static gboolean is_about_reading(const Test *test)
{
    static const char *const names[] = {
        "(no tests)",          "(output)", "(totals)", "(plan)", "(exit status)", "(missing ranks)",
        "(unexpected passes)", NULL};

    return test->synthetic && g_strv_contains(names, test->name) && !has_cause(test, "crash") &&
           !has_cause(test, "timeout");
}

static gboolean adds_something(const Reports *reports, const Suite *printed, const Test *test)
{
    if (!test_status_is_bad(test->status) || g_str_equal(test->name, OUTPUT_NOT_SHOWN))
        return FALSE;
    if (reports->was_stopped)
        return TRUE;
    if (!reports->any_failure && (reports->exit_code || test->status == TEST_FAILED))
        return TRUE;
    if (test->synthetic)
        return !is_about_reading(test) || (!reports->any_failure && has_cause(test, "exit"));
    /* A harness that outlives a test's crash has that in its report. */
    if (test->status == TEST_ERROR && !printed->finished)
        return TRUE;
    if (has_cause(test, "crash") && reports->exit_code > 128)
        return TRUE;
    return reports->same_names && !g_hash_table_contains(reports->by_name, test->name);
}

/* Borrowed: the one list of the printed failures that have the test's name, or its program; or
 * NULL. */
static const char *find_list(const Suite *printed, const Test *test, gboolean by_program)
{
    const char *ends = by_program ? " " : "#";
    gsize len = strcspn(test->name, ends);
    const char *list = NULL;

    len -= len > 0 && test->name[len] == '#';
    for (guint i = 0; i < printed->tests->len; i++) {
        const Test *other = printed->tests->pdata[i];
        const char *own = other->evidence ? other->evidence->list : NULL;

        if (!own || strcmp(other->group, test->group) != 0 ||
            strncmp(other->name, test->name, len) != 0)
            continue;
        if (other->name[len] && !g_str_has_prefix(other->name + len, by_program ? " " : " #"))
            continue;
        if (list && strcmp(list, own) != 0)
            return NULL;
        list = own;
    }
    return list;
}

/* runtests names a test's list only on its console, and there, without -verbose, the test by its
 * program alone. */
static void copy_list(const Suite *printed, Test *test)
{
    const char *list = find_list(printed, test, FALSE);

    if (!list)
        list = find_list(printed, test, TRUE);
    /* That one is ours, and holds tests of any list. */
    if (list && !g_str_has_suffix(list, ".mpitally") && !test_evidence(test)->list)
        test->evidence->list = g_strdup(list);
}

/* The patterns fail a test wherever its output was seen. */
static gboolean take_pattern_failure(Suite *reported, GHashTable *by_id, const Reports *reports,
                                     const Test *test)
{
    if (test->status != TEST_FAILED || !has_cause(test, CAUSE_OUTPUT))
        return FALSE;

    Test *same = g_hash_table_lookup(by_id, test);
    if (!same)
        same = g_hash_table_lookup(reports->by_name, test->name);
    if (same && has_cause(same, CAUSE_OUTPUT))
        return TRUE;
    if (!same || same->status != TEST_PASSED) {
        suite_add_copy(reported, test);
        return TRUE;
    }
    same->status = TEST_FAILED;
    evidence_copy(test_evidence(same), test->evidence);
    return TRUE;
}

Suite *join_reports(Suite *reported, Suite *printed, int exit_code, gboolean was_stopped)
{
    g_autoptr(GHashTable) by_name = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GHashTable) by_id = g_hash_table_new(test_id_hash, test_id_equal);
    Reports reports = {.by_name = by_name, .exit_code = exit_code, .was_stopped = was_stopped};
    gboolean is_known = !g_str_equal(printed->format, "unknown");
    Test *not_shown = find_error(reported, OUTPUT_NOT_SHOWN);

    if (not_shown && is_known && !find_error(printed, OUTPUT_NOT_SHOWN)) {
        for (guint i = reported->tests->len; i > 0; i--) {
            const Test *test = reported->tests->pdata[i - 1];
            if (test->synthetic && has_cause(test, "not shown"))
                g_ptr_array_remove_index(reported->tests, i - 1);
        }
    }
    for (guint i = 0; i < reported->tests->len; i++) {
        Test *test = reported->tests->pdata[i];

        g_hash_table_insert(by_name, (gpointer)test->name, test);
        g_hash_table_add(by_id, test);
        reports.any_failure |= test_status_is_bad(test->status);
        if (test_status_is_bad(test->status))
            copy_list(printed, test);
    }
    for (guint i = 0; i < printed->tests->len && !g_str_equal(printed->format, "mpich"); i++)
        reports.same_names |=
            g_hash_table_contains(by_name, ((Test *)printed->tests->pdata[i])->name);
    for (guint i = 0; i < printed->tests->len; i++) {
        const Test *test = printed->tests->pdata[i];

        if (take_pattern_failure(reported, by_id, &reports, test) ||
            !adds_something(&reports, printed, test))
            continue;
        suite_add_copy(reported, test);
        reported->finished &= printed->finished || test->status != TEST_ERROR;
    }
    reported->finished &= !was_stopped;
    if (!reported->host_fault)
        reported->host_fault = g_steal_pointer(&printed->host_fault);
    if (!reported->cut_short)
        reported->cut_short = g_steal_pointer(&printed->cut_short);
    suite_free(printed);
    return reported;
}
