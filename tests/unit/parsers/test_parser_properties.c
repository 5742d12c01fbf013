/* What holds for every log under tests/fixtures/logs, whatever its format. The seed is fixed. */
#include <libxml/parser.h>
#include <libxml/xpath.h>
#include <string.h>

#include "mpitally/parser.h"
#include "tests/unit/suite_text.h"

#define FOLDER "tests/fixtures/logs"
#define SEED 20240229
#define CUTS 150
#define MUTANTS 15

static GString *read_log(const char *path)
{
    g_autofree char *bytes = NULL;
    gsize size;

    g_assert_true(g_file_get_contents(path, &bytes, &size, NULL));
    return g_string_new_len(bytes, size);
}

/* In chunks of 1 to max_chunk bytes. NULL where the log is refused. */
static Suite *parse(const char *bytes, gsize size, gsize max_chunk, GRand *random)
{
    g_autoptr(Parser) parser = parser_new(&(ParserOptions){0}, NULL);

    for (gsize chunk; size > 0; bytes += chunk, size -= chunk) {
        chunk = random ? (gsize)g_rand_int_range(random, 1, max_chunk + 1) : max_chunk;
        chunk = MIN(chunk, size);
        if (!parser_feed(parser, PARSER_MIXED, bytes, chunk, NULL))
            return NULL;
    }
    /* The worst case: the exit status was lost in a pipe. */
    return parser_finish(parser, &(ParserEnd){.exit_known = TRUE}, NULL);
}

static guint count_all(const Suite *suite)
{
    guint counts[TEST_STATUS_COUNT];
    guint sum = 0;

    suite_count(suite, counts);
    for (int status = 0; status < TEST_STATUS_COUNT; status++)
        sum += counts[status];
    return sum;
}

static void test_chunk_size_does_not_matter(gconstpointer path)
{
    g_autoptr(GString) log = read_log(path);
    g_autoptr(GRand) random = g_rand_new_with_seed(SEED);
    g_autoptr(Suite) whole = parse(log->str, log->len, log->len, NULL);
    g_autofree char *expected = suite_as_json(whole);

    for (gsize max_chunk = 1; max_chunk < 5000; max_chunk = max_chunk * 2 + 1) {
        g_autoptr(Suite) split = parse(log->str, log->len, max_chunk, random);
        g_autofree char *got = suite_as_json(split);
        g_assert_cmpstr(got, ==, expected);
    }
}

/* One rank can be through before another has begun, and nothing tells of that one. */
static gboolean failed_only_on_unheard_ranks(const Test *test, const char *text)
{
    const GArray *ranks = test->evidence ? test->evidence->ranks_failed : NULL;

    for (guint i = 0; ranks && i < ranks->len; i++) {
        g_autofree char *open_mpi = g_strdup_printf(",%d]<", g_array_index(ranks, int, i));
        g_autofree char *hydra = g_strdup_printf("[%d] ", g_array_index(ranks, int, i));
        const char *heard = strstr(text, open_mpi) ? strstr(text, open_mpi) : strstr(text, hydra);
        if (heard && strstr(heard, test->name))
            return FALSE;
    }
    return ranks != NULL;
}

/* A log may be green where it ends between two runs of a harness, but never inside one. */
static void check_green_cut(const Suite *whole, const Suite *cut, const char *text)
{
    const Test *last = cut->tests->len ? cut->tests->pdata[cut->tests->len - 1] : NULL;

    for (guint i = 0; i < whole->tests->len; i++) {
        const Test *test = whole->tests->pdata[i];

        if (test_is_synthetic(test) || failed_only_on_unheard_ranks(test, text))
            continue;
        if (test_status_is_bad(test->status) && strstr(text, test->name))
            g_error("green although %s fails, when cut at %zu", test->name, strlen(text));
        if (i >= cut->tests->len && last && strcmp(last->group, test->group) == 0)
            g_error("green although %s has not run, when cut at %zu", test->name, strlen(text));
    }
}

static void test_a_cut_log_is_never_green(gconstpointer path)
{
    g_autoptr(GString) log = read_log(path);
    g_autoptr(GRand) random = g_rand_new_with_seed(SEED);
    g_autoptr(Suite) whole = parse(log->str, log->len, log->len, NULL);

    for (int round = 0; round < CUTS; round++) {
        gsize size = g_rand_int_range(random, 0, log->len);
        if (round % 2)
            size = MIN(size + strcspn(log->str + size, "\n") + 1, log->len);

        g_autofree char *text = g_strndup(log->str, size);
        g_autoptr(Suite) cut = parse(log->str, size, size, NULL);
        if (cut && suite_ok(cut))
            check_green_cut(whole, cut, text);
    }
}

static void mutate(GString *log, GRand *random)
{
    static const char *const pieces[] = {
        "\xff\xfe", "\x01", "]]>", "<&\"", "\033[31m", "\r", "\xed\xa0\x80", "\n", "\xef\xbf\xbe"};

    for (int count = g_rand_int_range(random, 1, 30); count > 0; count--) {
        gsize at = g_rand_int_range(random, 0, log->len);
        if (g_rand_boolean(random))
            g_string_insert(log, at, pieces[g_rand_int_range(random, 0, G_N_ELEMENTS(pieces))]);
        else
            log->str[at] = (char)g_rand_int(random);
    }
}

static double count_nodes(xmlDoc *document, const char *expression)
{
    xmlXPathContext *context = xmlXPathNewContext(document);
    xmlXPathObject *result = xmlXPathEvalExpression(BAD_CAST expression, context);
    double count = result->floatval;

    xmlXPathFreeObject(result);
    xmlXPathFreeContext(context);
    return count;
}

static void check_junit(const Suite *suite)
{
    g_autofree char *text = suite_as_junit(suite, &(JunitOptions){.name = "s", .seconds = -1});
    xmlDoc *document = xmlReadDoc(BAD_CAST text, NULL, NULL, XML_PARSE_NONET);

    g_assert_nonnull(document);
    g_assert_cmpfloat(count_nodes(document, "count(//testcase)"), ==, count_all(suite));
    g_assert_cmpint(count_nodes(document, "count(//failure|//error)") == 0, ==, suite_ok(suite));
    xmlFreeDoc(document);
}

static void test_the_junit_is_always_valid_and_as_red(gconstpointer path)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(SEED);

    for (int round = 0; round <= MUTANTS; round++) {
        g_autoptr(GString) log = read_log(path);
        if (round > 0)
            mutate(log, random);

        g_autoptr(Suite) suite = parse(log->str, log->len, log->len, NULL);
        if (suite)
            check_junit(suite);
    }
}

static void add_tests(const char *format, const char *file)
{
    static const struct {
        const char *name;
        GTestDataFunc run;
    } properties[] = {{"chunks", test_chunk_size_does_not_matter},
                      {"cuts", test_a_cut_log_is_never_green},
                      {"junit", test_the_junit_is_always_valid_and_as_red}};

    for (guint i = 0; i < G_N_ELEMENTS(properties); i++) {
        g_autofree char *name = g_strdup_printf("/%s/%s/%s", properties[i].name, format, file);
        g_test_add_data_func_full(name, g_build_filename(FOLDER, format, file, NULL),
                                  properties[i].run, g_free);
    }
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    for (const char *const *format = parser_formats(); *format; format++) {
        g_autofree char *folder = g_build_filename(FOLDER, *format, NULL);
        g_autoptr(GDir) dir = g_dir_open(folder, 0, NULL);

        for (const char *file; dir && (file = g_dir_read_name(dir));) {
            if (g_str_has_suffix(file, ".log") || g_str_has_suffix(file, ".xml"))
                add_tests(*format, file);
        }
    }
    return g_test_run();
}
