/* The JUnit writer against the reader: any bytes, as a report and as a test's names and output,
 * come out as a well-formed report that has the same failures. */
#include <stdint.h>
#include <string.h>

#include "mpitally/parser.h"
#include "tests/unit/suite_text.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static Suite *read_report(const char *bytes, gsize len)
{
    g_autoptr(Parser) parser = parser_new(&(ParserOptions){.format = "junit"}, NULL);

    if (!parser_feed(parser, PARSER_MIXED, bytes, len, NULL))
        return NULL;
    return parser_finish(parser, &(ParserEnd){0}, NULL);
}

static void check_round_trip(const Suite *suite, const char *name)
{
    g_autofree char *xml = suite_as_junit(suite, &(JunitOptions){.name = name, .seconds = -1});
    guint before[TEST_STATUS_COUNT];
    guint after[TEST_STATUS_COUNT];

    g_autoptr(Suite) back = read_report(xml, strlen(xml));
    g_assert(back && back->finished && back->tests->len == suite->tests->len);
    suite_count(suite, before);
    suite_count(back, after);
    g_assert(before[TEST_FAILED] + before[TEST_ERROR] == after[TEST_FAILED] + after[TEST_ERROR]);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autofree char *text = g_strndup((const char *)data, size);
    g_autoptr(Suite) read = read_report((const char *)data, size);
    g_autoptr(Suite) made = suite_new("tap");

    if (read)
        check_round_trip(read, "suite");
    made->finished = TRUE;
    evidence_copy(test_evidence(suite_add(made, text, text, TEST_FAILED)),
                  &(Evidence){.message = text, .output = text, .file = text, .cause = text});
    check_round_trip(made, text);
    return 0;
}
