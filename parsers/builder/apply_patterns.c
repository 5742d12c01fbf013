/* Fails the tests that passed against fail_on or pass_on. Output that the log lacks proves nothing,
 * so that is an error of the suite. */
#include "parsers/builder/internal.h"

/* Returns whether its output was there to be searched. */
static gboolean check_case(SuiteBuilder *builder, TestCase *item, gboolean all_shown)
{
    static const OutputMatches none;
    const OutputMatches *matches = item->output ? &item->output->matches : &none;

    if (!all_shown && !item->shown && !matches->forbidden)
        return FALSE;

    g_autofree char *why = output_patterns_explain(builder->patterns, matches);
    if (!why)
        return TRUE;
    builder_overrule(builder, item, TEST_FAILED);
    builder_cause(item, CAUSE_OUTPUT);
    builder_message(item, span_of(why));
    return TRUE;
}

void builder_apply_patterns(SuiteBuilder *builder, const LogText *log, const ParserEnd *end)
{
    gboolean all_shown = !builder->hides_output;
    gboolean any_hidden =
        builder->suite->unnamed[TEST_PASSED] > 0 && (!all_shown || builder->patterns->pass_on);

    for (guint i = 0; i < builder_size(builder); i++) {
        TestCase *item = builder_at(builder, i);

        if (item->has_result && item->test->status == TEST_PASSED && item->open == 0)
            any_hidden |= !check_case(builder, item, all_shown);
    }
    if (log->forbidden && !builder_any_bad(builder))
        builder_problem(builder, "(fail_on)", CAUSE_OUTPUT, "%s (matches fail_on)", log->forbidden);
    if (any_hidden && !(end->searches_test_logs && log->has_test_logs))
        builder_problem(builder, OUTPUT_NOT_SHOWN, "not shown",
                        "fail_on and pass_on need the output of each test that passed: %s",
                        all_shown ? "make the harness name every test" : builder->hides_output);
}
