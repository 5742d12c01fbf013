/* Applies fail_on and pass_on to output that no parser reads. */
#include "runner/journal/shown_output.h"

#include <string.h>

#include "mpitally/output_patterns.h"

#define MAX_LOGS 100000

typedef struct {
    char *path;
    OutputMatches matches;
} ShownLog;

struct ShownOutput {
    OutputPatterns patterns;
    OutputMatches own;
    GPtrArray *logs;     /* of ShownLog * */
    GHashTable *by_tail; /* each end of a path, from a slash on, to the shortest that has it */
};

static void log_free(gpointer data)
{
    ShownLog *log = data;

    g_free(log->path);
    output_matches_clear(&log->matches);
    g_free(log);
}

ShownOutput *shown_output_new(const SuiteSpec *spec)
{
    if (!spec->fail_on && !spec->pass_on)
        return NULL;

    ShownOutput *shown = g_new0(ShownOutput, 1);
    /* The configuration has checked them. */
    output_patterns_init(&shown->patterns, spec->fail_on, spec->pass_on, NULL);
    shown->logs = g_ptr_array_new_with_free_func(log_free);
    shown->by_tail = g_hash_table_new(g_str_hash, g_str_equal);
    return shown;
}

void shown_output_add(ShownOutput *shown, const char *lines, gsize len)
{
    output_patterns_search(&shown->patterns, lines, len, &shown->own);
}

static ShownLog *add_log(ShownOutput *shown, const char *path)
{
    ShownLog *log = g_new0(ShownLog, 1);

    log->path = g_strconcat("/", path, NULL);
    g_ptr_array_add(shown->logs, log);
    for (char *tail = log->path; tail; tail = strchr(tail + 1, '/')) {
        const ShownLog *other = g_hash_table_lookup(shown->by_tail, tail);

        if (!other || strlen(log->path) < strlen(other->path))
            g_hash_table_insert(shown->by_tail, tail, log);
    }
    return log;
}

void shown_output_add_log(ShownOutput *shown, const char *path, const char *lines, gsize len)
{
    ShownLog *log = shown->logs->len ? shown->logs->pdata[shown->logs->len - 1] : NULL;

    if (!log || strcmp(log->path + 1, path) != 0)
        log = shown->logs->len < MAX_LOGS ? add_log(shown, path) : NULL;
    if (log)
        output_patterns_search(&shown->patterns, lines, len, &log->matches);
}

gboolean shown_output_has_logs(const ShownOutput *shown)
{
    return shown->logs->len > 0;
}

static gboolean check(const ShownOutput *shown, const OutputMatches *matches, Test *test)
{
    char *why =
        test->status == TEST_PASSED ? output_patterns_explain(&shown->patterns, matches) : NULL;

    if (!why)
        return FALSE;
    test->status = TEST_FAILED;
    g_free(test_evidence(test)->message);
    test->evidence->message = why;
    test->evidence->cause = g_strdup(CAUSE_OUTPUT);
    return TRUE;
}

gboolean shown_output_check(const ShownOutput *shown, Test *test)
{
    return check(shown, &shown->own, test);
}

/* The log of "dir/name.sh 3 - what" is dir/name.sh.log or dir/name.log, below wherever make ran. */
static const ShownLog *find_log(const ShownOutput *shown, const Test *test)
{
    g_autofree char *program = g_strndup(test->name, strcspn(test->name, " "));
    g_autofree char *stem = g_build_filename("/", test->group, program, NULL);
    g_autofree char *whole = g_strconcat(stem, ".log", NULL);
    const ShownLog *log = g_hash_table_lookup(shown->by_tail, whole);
    const char *extension = strrchr(stem, '.');

    if (log || !extension)
        return log;

    g_autofree char *bare = g_strdup_printf("%.*s.log", (int)(extension - stem), stem);
    return g_hash_table_lookup(shown->by_tail, bare);
}

void shown_output_check_logs(const ShownOutput *shown, Suite *suite)
{
    g_autofree char *message = NULL;

    for (guint i = 0; i < suite->tests->len; i++) {
        Test *test = suite->tests->pdata[i];
        const ShownLog *log = test->status == TEST_PASSED ? find_log(shown, test) : NULL;

        if (log)
            check(shown, &log->matches, test);
        else if (test->status == TEST_PASSED && !message)
            message = g_strdup_printf("fail_on and pass_on need the log of %s, which was not found",
                                      test->name);
    }
    if (message)
        suite_add_problem(suite, OUTPUT_NOT_SHOWN, "not shown", message);
}

void shown_output_free(ShownOutput *shown)
{
    if (!shown)
        return;
    output_patterns_clear(&shown->patterns);
    output_matches_clear(&shown->own);
    g_hash_table_unref(shown->by_tail);
    g_ptr_array_unref(shown->logs);
    g_free(shown);
}
