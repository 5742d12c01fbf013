/* Reads a finished build: its test report or else its console, and Jenkins's own verdict. Either
 * can make the job red; it takes both to make it green. */
#include "runner/hosts/jenkins/result.h"

#include <string.h>

#include "mpitally/util/error.h"
#include "mpitally/util/files.h"
#include "mpitally/util/text.h"

#define MAX_MESSAGE_CHARS 500

static TestStatus status_of(const char *status)
{
    static const struct {
        const char *name;
        TestStatus status;
    } known[] = {{"PASSED", TEST_PASSED},
                 {"FIXED", TEST_PASSED},
                 {"FAILED", TEST_FAILED},
                 {"REGRESSION", TEST_FAILED},
                 {"SKIPPED", TEST_SKIPPED}};

    for (gsize i = 0; i < G_N_ELEMENTS(known); i++) {
        if (g_strcmp0(status, known[i].name) == 0)
            return known[i].status;
    }
    return TEST_ERROR;
}

static void add_case(Suite *suite, const cJSON *row)
{
    const char *name = json_string(row, "name");
    Test *test = suite_add(suite, json_string(row, "className"), name && *name ? name : "?",
                           status_of(json_string(row, "status")));
    const char *message =
        json_string(row, test->status == TEST_SKIPPED ? "skippedMessage" : "errorDetails");
    const char *trace = json_string(row, "errorStackTrace");

    test->seconds = (float)json_double(row, "duration", -1);
    if (test->status == TEST_PASSED)
        return;
    Evidence *evidence = test_evidence(test);
    if (test->status == TEST_ERROR) {
        evidence->cause = g_strdup("report");
        message = "Jenkins gives this test a status that is not known here";
    }
    if (message && *message)
        evidence->message = text_line(message, -1, MAX_MESSAGE_CHARS);
    if (trace) {
        evidence->output = text_clip(trace, -1, RESULT_MAX_OUTPUT_BYTES);
        evidence_from_output(evidence, trace, strlen(trace));
    }
}

static void add_cases(Suite *suite, const cJSON *report)
{
    const cJSON *group = NULL;
    const cJSON *row = NULL;

    cJSON_ArrayForEach (group, json_get(report, "suites")) {
        cJSON_ArrayForEach (row, json_get(group, "cases"))
            add_case(suite, row);
    }
}

static guint count_bad(const Suite *suite)
{
    guint counts[TEST_STATUS_COUNT] = {0};

    suite_count(suite, counts);
    return counts[TEST_FAILED] + counts[TEST_ERROR];
}

static Suite *suite_of_report(const cJSON *report)
{
    Suite *suite = suite_new("jenkins");
    const cJSON *child = NULL;

    add_cases(suite, report);
    cJSON_ArrayForEach (child, json_get(report, "childReports"))
        add_cases(suite, json_get(child, "result"));
    if (json_int(report, "failCount", 0) > count_bad(suite))
        suite_add_problem(suite, "(test report)", "report",
                          "Jenkins counts more failed tests than its report names");
    if (suite->tests->len == 0)
        suite_add_problem(suite, "(no tests)", "report", "Jenkins's test report names no test");
    suite_number_repeats(suite);
    suite->finished = TRUE;
    return suite;
}

static Suite *suite_of_console(const JobSpec *job, const char *path, GError **error)
{
    const SuiteSpec *spec = job->suites->len ? job->suites->pdata[0] : NULL;
    gboolean by_exit = spec && g_str_equal(spec->format, "exit");
    ParserOptions options = {.format = spec && !by_exit ? spec->format : NULL,
                             .custom = spec ? spec->custom : NULL,
                             .fail_on = spec ? spec->fail_on : NULL,
                             .pass_on = spec ? spec->pass_on : NULL};
    g_autoptr(Parser) parser = parser_new(&options, error);

    if (!parser)
        return NULL;
    g_autoptr(FILE) log = fopen(path, "rbe");
    if (!log) {
        error_errno(error, "cannot read %s", path);
        return NULL;
    }
    if (!parser_feed_file(parser, PARSER_MIXED, log, error))
        return NULL;
    /* A job that lists a suite expects tests; without one, the build may be the whole test. */
    return parser_finish(parser, &(ParserEnd){.tests_optional = !spec || by_exit}, error);
}

static void add_build_problem(Suite *suite, const char *name, const char *message, const char *path)
{
    Evidence *evidence = test_evidence(suite_add_problem(suite, name, "exit", NULL));
    g_autoptr(GMappedFile) log = g_mapped_file_new(path, FALSE, NULL);
    gsize size = log ? g_mapped_file_get_length(log) : 0;

    if (size > 0) {
        gsize len = MIN(size, (gsize)RESULT_MAX_OUTPUT_BYTES);
        const char *tail = g_mapped_file_get_contents(log) + size - len;
        evidence->output = text_clip(tail, (gssize)len, RESULT_MAX_OUTPUT_BYTES);
        evidence_from_output(evidence, tail, len);
        if (!suite->host_fault)
            suite->host_fault = g_strdup(host_fault_find(tail, len));
    }
    g_autofree char *telling = g_steal_pointer(&evidence->message);
    evidence->message = telling ? g_strdup_printf("%s: %s", message, telling) : g_strdup(message);
}

static Suite *suite_of_build(const JobSpec *job, const JenkinsEnding *ending)
{
    g_autoptr(GError) error = NULL;
    Suite *suite = ending->report ? suite_of_report(ending->report)
                                  : suite_of_console(job, ending->console_path, &error);

    if (!suite) {
        suite = suite_new("unknown");
        suite_add_problem(suite, "(console)", "format", error->message);
    }
    return suite;
}

void jenkins_result_fill(CollectorResult *result, const JobSpec *job, const JenkinsEnding *ending)
{
    g_autofree char *verdict = text_line(ending->result, -1, 40);
    g_autofree char *ended = g_strdup_printf("the Jenkins build ended as %s", verdict);
    gboolean success = g_str_equal(verdict, "SUCCESS");
    gboolean failure = g_str_equal(verdict, "FAILURE");

    if (!success && !failure && !g_str_equal(verdict, "UNSTABLE")) {
        result->outcome = g_str_equal(verdict, "ABORTED") ? OUTCOME_CANCELLED : OUTCOME_SITE_ERROR;
        result->message = g_strdup_printf("%s (%s)", ended, ending->url);
        return;
    }
    result->suite = suite_of_build(job, ending);
    if (failure && g_str_equal(result->suite->format, "unknown")) {
        suite_free(result->suite);
        result->suite = suite_new("unknown");
        add_build_problem(result->suite, "(build)", ended, ending->console_path);
        result->outcome = OUTCOME_BUILD_FAILED;
        result->message = g_strdup_printf("%s (%s)", ended, ending->url);
        return;
    }
    /* Reported failures explain UNSTABLE alone. Behind a FAILURE there may be more, which must not
     * be excused along with them. */
    if (!success && (count_bad(result->suite) == 0 || (failure && ending->report)))
        add_build_problem(result->suite, "(build result)", ended, ending->console_path);
    result->outcome = OUTCOME_DONE;
    result->whole = TRUE;
}
