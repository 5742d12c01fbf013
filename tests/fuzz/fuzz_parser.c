/* Any bytes, as a log of the format that FUZZ_FORMAT names or else of any. Besides not crashing:
 * chunks do not matter, a suite that is not ok has a bad test, ids are unique, JUnit is XML. */
#include <libxml/parser.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "mpitally/parser.h"
#include "tests/unit/suite_text.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static gboolean feed(Parser *parser, int rank, const char *bytes, gsize size, gsize chunk)
{
    for (gsize at = 0; at < size; at += chunk) {
        if (!parser_feed(parser, rank, bytes + at, MIN(chunk, size - at), NULL))
            return FALSE;
    }
    return TRUE;
}

static Suite *parse(const char *bytes, gsize size, gsize chunk)
{
    static const CustomFormat custom = {.name = "custom",
                                        .start = "^(?:Start|Testing) (?<name>\\S+)",
                                        .pass = "^(?:PASS:|ok) ?(?<name>\\S*)",
                                        .fail = "^FAIL: (?<name>\\S+)(?<message>.*)",
                                        .skip = "^SKIP: (?<group>\\w+/)?(?<name>.+)"};
    const char *format = getenv("FUZZ_FORMAT");
    const ParserOptions options = {.format = format,
                                   .custom = g_strcmp0(format, "custom") == 0 ? &custom : NULL,
                                   .ranks = (int)(size % 3),
                                   .all_ranks_write = size % 2 == 0,
                                   .summarizes = TRUE};
    g_autoptr(Parser) parser = parser_new(&options, NULL);
    /* Some inputs are one rank's own output, and some of those are halved between two ranks. */
    gsize first = size % 14 == 0 ? size / 2 : size;

    if (!feed(parser, size % 7 == 0 ? 1 : PARSER_MIXED, bytes, first, chunk) ||
        !feed(parser, 0, bytes + first, size - first, chunk))
        return NULL;
    return parser_finish(parser, &(ParserEnd){.exit_known = TRUE, .exit_code = size % 5 == 0},
                         NULL);
}

static void check_junit(const Suite *suite)
{
    g_autofree char *text = suite_as_junit(suite, &(JunitOptions){.name = "fuzz", .seconds = -1});
    xmlDoc *document = xmlReadDoc(BAD_CAST text, NULL, NULL, XML_PARSE_NONET);

    g_assert_nonnull(document);
    xmlFreeDoc(document);
}

static void check_suite(const Suite *suite)
{
    g_autoptr(GHashTable) ids = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    guint counts[TEST_STATUS_COUNT];
    guint64 all = 0;

    suite_count(suite, counts);
    g_assert_true(suite_ok(suite) || counts[TEST_FAILED] > 0 || counts[TEST_ERROR] > 0);
    for (guint i = 0; i < suite->tests->len; i++) {
        const Test *test = suite->tests->pdata[i];
        g_assert_true(g_hash_table_add(ids, test_id(test->group, test->name)));
    }
    for (int status = 0; status < TEST_STATUS_COUNT; status++)
        all += counts[status];
    /* One line can count millions of tests, and writing them would take all the time. */
    if (all < 2000)
        check_junit(suite);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autoptr(Suite) whole = parse((const char *)data, size, size);
    g_autoptr(Suite) split = parse((const char *)data, size, 1 + size % 61);
    g_autofree char *expected = whole ? suite_as_json(whole) : NULL;
    g_autofree char *got = split ? suite_as_json(split) : NULL;

    g_assert_cmpstr(got, ==, expected);
    if (whole)
        check_suite(whole);
    return 0;
}
