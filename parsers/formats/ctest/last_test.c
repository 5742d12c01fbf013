/* CTest's LastTest.log. It says "Test Passed." also of a test that was disabled or could not start,
 * which shows only by its empty command. Printed after the console, it adds only output. */
#include "parsers/formats/ctest/last_test.h"

#define OUTPUT_END "<end of output>"

gboolean last_test_sniff(const char *text)
{
    return scan_text(&text, "Start testing: ") && strchr(text, ':');
}

/* "3/4 Test: name" */
static const char *skip_count(const char *at)
{
    int number;

    return scan_number(&at, &number) && scan_text(&at, "/") && scan_number(&at, &number) ? at : "";
}

static void start_test(LastTest *log, SuiteBuilder *builder, const char *name)
{
    log->item = builder_case(builder, SPAN_NONE, span_of(name));
    /* Under --repeat a test comes again in the log itself, and the last try decides. */
    log->known = log->item->has_result && !log->item->mark;
    log->launched = TRUE;
    if (log->known)
        return;
    log->item->mark = TRUE;
    builder_start(builder, PARSER_MIXED, log->item);
}

static void give_result(LastTest *log, SuiteBuilder *builder, TestStatus status)
{
    TestCase *item = log->item;

    if (log->known) {
        if (test_status_is_bad(item->test->status) && !item->output)
            builder_keep_output(builder, PARSER_MIXED, item);
        builder_leave_output(builder, PARSER_MIXED, item);
        return;
    }
    if (!log->launched)
        status = log->remark ? TEST_ERROR : TEST_SKIPPED;
    builder_result(builder, PARSER_MIXED, item, status);
    builder_leave_output(builder, PARSER_MIXED, item);
    builder_overrule(builder, item, status);
    if (!log->launched)
        builder_message(item, span_of(log->remark ? log->remark : "disabled"));
    if (status == TEST_ERROR)
        builder_cause(item, "not run");
}

static void read_reason(LastTest *log, SuiteBuilder *builder, const char *text)
{
    log->has_reason = FALSE;
    if (log->known)
        return;
    if (text_starts(text, "Skip regular expression"))
        builder_overrule(builder, log->item, TEST_SKIPPED);
    if (log->item->test->status != TEST_PASSED)
        builder_message(log->item, span_of(text));
}

static void read_test_line(LastTest *log, SuiteBuilder *builder, const char *at)
{
    if (log->has_reason) {
        read_reason(log, builder, at);
    } else if (g_str_equal(at, "Command: \"\"")) {
        log->launched = FALSE;
    } else if (g_str_equal(at, "Output:")) {
        log->starting = TRUE;
    } else if (scan_text(&at, "Test time =")) {
        log->item->test->seconds = (float)g_ascii_strtod(at, NULL);
    } else if (text_starts(at, "Test Pass") || text_starts(at, "Test Fail")) {
        give_result(log, builder, text_starts(at, "Test Pass") ? TEST_PASSED : TEST_FAILED);
        log->has_reason = g_str_has_suffix(at, " Reason:");
    } else if (strstr(at, "\" time elapsed: ")) {
        log->item = NULL;
        g_clear_pointer(&log->remark, g_free);
    }
}

gboolean last_test_line(LastTest *log, SuiteBuilder *builder, const Line *line)
{
    const char *counted = skip_count(line->text);

    if (!log->open) {
        log->open = last_test_sniff(line->text);
        if (log->open)
            builder_begin(builder, PARSER_MIXED);
        return log->open;
    }
    if (log->starting) {
        log->starting = FALSE;
        log->in_output = TRUE;
        builder_forget_output(builder, PARSER_MIXED);
    } else if (log->in_output) {
        log->in_output = !g_str_equal(line->text, OUTPUT_END);
        if (log->in_output)
            builder_output(builder, &(Line){line->text, line->len, PARSER_MIXED, TRUE, FALSE});
    } else if (scan_text(&counted, " Test: ")) {
        start_test(log, builder, counted);
    } else if (log->item) {
        read_test_line(log, builder, line->text);
    } else if (text_starts(line->text, "End testing: ")) {
        log->open = FALSE;
        builder_end(builder, PARSER_MIXED);
    } else if (!*counted && line->len > 0 && line->text[0] != '-' && !log->remark) {
        log->remark = g_strdup(line->text);
    }
    return TRUE;
}
