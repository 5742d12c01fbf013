/* Collects a bounded look at a suite that still runs. */
#include "mpitally/peek.h"

#include <string.h>

void peek_init(Peek *peek)
{
    *peek = (Peek){.running = g_ptr_array_new_with_free_func(g_free), .failures = suite_new(NULL)};
}

void peek_add_running(Peek *peek, const char *id)
{
    if (peek->running->len < PEEK_MAX_RUNNING &&
        !g_ptr_array_find_with_equal_func(peek->running, id, g_str_equal, NULL))
        g_ptr_array_add(peek->running, g_strdup(id));
}

Test *peek_add_failure(Peek *peek, const Test *test)
{
    const GPtrArray *tests = peek->failures->tests;

    if (tests->len == PEEK_MAX_FAILURES)
        return NULL;
    for (guint i = 0; i < tests->len; i++) {
        const Test *other = tests->pdata[i];

        if (strcmp(other->name, test->name) == 0 && strcmp(other->group, test->group) == 0)
            return NULL;
    }
    Test *copy = suite_add_copy(peek->failures, test);
    test_evidence(copy);
    return copy;
}

void peek_add_suite(Peek *peek, const Suite *suite)
{
    for (int status = 0; status < TEST_STATUS_COUNT; status++)
        peek->counts[status] += suite->unnamed[status];
    for (guint i = 0; i < suite->tests->len; i++) {
        const Test *test = suite->tests->pdata[i];

        peek->counts[test->status]++;
        if (test_status_is_bad(test->status))
            peek_add_failure(peek, test);
    }
}

void peek_clear(Peek *peek)
{
    g_ptr_array_unref(peek->running);
    suite_free(peek->failures);
}
