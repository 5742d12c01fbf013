/* Any bytes, as a log of the format that FUZZ_FORMAT names or else of any. Besides not crashing:
 * chunks do not matter, a suite that is not ok has a bad test, ids are unique, JUnit is XML. */
#include <libxml/parser.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "mpitally/junit.h"
#include "mpitally/parser.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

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
                                   .all_ranks_write = size % 2 == 0};
    g_autoptr(Parser) parser = parser_new(&options, NULL);
    int rank = size % 7 == 0 ? 1 : PARSER_MIXED;

    for (gsize at = 0; at < size; at += chunk) {
        if (!parser_feed(parser, rank, bytes + at, MIN(chunk, size - at), NULL))
            return NULL;
    }
    return parser_finish(parser, &(ParserEnd){.exit_known = TRUE, .exit_code = size % 5 == 0},
                         NULL);
}

/* NULL for NULL. The caller frees it with free(). */
static char *to_json(const Suite *suite)
{
    char *text = NULL;
    size_t size = 0;

    if (!suite)
        return NULL;

    FILE *out = open_memstream(&text, &size);
    suite_write_json(suite, out);
    fclose(out);
    return text;
}

static void check_junit(const Suite *suite)
{
    char *text = NULL;
    size_t size = 0;
    FILE *out = open_memstream(&text, &size);

    g_assert_true(junit_write(suite, &(JunitOptions){.name = "fuzz", .seconds = -1}, out, NULL));
    fclose(out);

    xmlDoc *document = xmlReadMemory(text, (int)size, NULL, NULL, XML_PARSE_NONET);
    g_assert_nonnull(document);
    xmlFreeDoc(document);
    free(text);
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
    char *expected = to_json(whole);
    char *got = to_json(split);

    g_assert_cmpstr(got, ==, expected);
    if (whole)
        check_suite(whole);
    free(expected);
    free(got);
    return 0;
}
