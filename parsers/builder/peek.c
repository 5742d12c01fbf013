/* What a builder has seen so far, at a cost that does not grow with the suite. */
#include "parsers/builder/internal.h"

void builder_plan(SuiteBuilder *builder, guint count)
{
    builder->planned = MAX(builder->planned, count);
}

static void peek_at_failure(const TestCase *item, Peek *peek)
{
    Test *copy = peek_add_failure(peek, item->test);

    if (!copy || !item->output)
        return;
    Evidence *evidence = copy->evidence;
    g_free(evidence->output);
    evidence->output = bounded_buffer_text(&item->output->buffer);
    evidence_from_output(evidence, evidence->output, strlen(evidence->output));
    evidence_blame_from_launcher(evidence);
}

void builder_peek(const SuiteBuilder *builder, Peek *peek)
{
    guint counts[TEST_STATUS_COUNT];

    builder_count(builder, counts);
    for (int status = 0; status < TEST_STATUS_COUNT; status++)
        peek->counts[status] += counts[status];
    peek->planned += builder->planned;
    for (int i = 0; i < PEEK_MAX_RUNNING && builder->started[i]; i++) {
        const TestCase *item = builder->started[i];
        g_autofree char *id = test_id(item->test->group, item->test->name);

        if (item->open > 0)
            peek_add_running(peek, id);
    }
    for (int i = 0; i < PEEK_MAX_FAILURES && builder->failed[i]; i++) {
        const TestCase *item = builder->failed[i];

        if (item->has_result && test_status_is_bad(item->test->status))
            peek_at_failure(item, peek);
    }
}
