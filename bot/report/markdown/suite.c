/* Shows a parsed suite as a job with one try and no base, so that its failures are grouped and told
 * as those of a run are. */
#include "bot/report/markdown/suite.h"

#include <string.h>

#include "bot/report/failure_groups.h"
#include "bot/report/markdown/comment.h"
#include "bot/report/markdown/markdown.h"
#include "bot/triage/signature.h"
#include "mpitally/util/text.h"

#define FAILURES_BYTES 30000
#define DIAGNOSES_BYTES 10000
#define END_BYTES 400
#define MAX_SIGNATURES 500

static void add_failure(ReportJob *job, Test *test)
{
    ReportFinding *finding = g_new(ReportFinding, 1);
    gboolean telling = FALSE;
    g_autofree char *signature =
        job->failures->len < MAX_SIGNATURES ? signature_of(test, &telling) : NULL;

    *finding = (ReportFinding){.job = job,
                               .suite = g_strdup(job->name),
                               .name_id = job->failures->len + 1,
                               .label = test_id(test->group, test->name),
                               .note = g_strdup(""),
                               .test = test,
                               .verdict = VERDICT_UNKNOWN,
                               .blocking = TRUE,
                               .tries = 1,
                               .failures = 1,
                               .signature = telling ? g_steal_pointer(&signature) : NULL,
                               .suite_run_id = 1};
    g_ptr_array_add(job->failures, finding);
}

static ReportJob *job_of(const Suite *suite, const char *name)
{
    ReportJob *job = report_job_new();

    job->name = g_strdup(name);
    job->state = suite_ok(suite) ? STATE_PASSED : STATE_FAILED;
    suite_count(suite, job->counts);
    for (guint i = 0; i < suite->tests->len; i++) {
        if (test_status_is_bad(((Test *)suite->tests->pdata[i])->status))
            add_failure(job, suite->tests->pdata[i]);
    }
    job->blocked = job->failures->len > 0;
    return job;
}

static void add_note(GString *page, const char *title, const char *text)
{
    if (!text)
        return;
    g_string_append_printf(page, "**%s:** ", title);
    sentence_quote(page, quoting_markdown.prose, text);
    g_string_append(page, "\n\n");
}

static void add_heading(GString *page, const Suite *suite, const GPtrArray *jobs)
{
    const ReportJob *job = jobs->pdata[0];
    g_autofree char *headline =
        job->blocked ? jobs_headline(jobs) : g_strdup(job_state_name(job->state));
    g_autofree char *counts = describe_counts(jobs, &quoting_markdown);
    guint unnamed = suite->unnamed[TEST_FAILED] + suite->unnamed[TEST_ERROR];

    g_string_append(page, "### ");
    sentence_quote(page, quoting_markdown.prose, job->name);
    g_string_append_printf(page, ": %s\n%s", headline, counts);
    if (unnamed > 0)
        g_string_append_printf(page, "%s%u failed that the log does not name", *counts ? " · " : "",
                               unnamed);
    g_string_append(page, "\n\n");
    add_note(page, "This looks like the host's fault", suite->host_fault);
    add_note(page, "Not finished", suite->finished ? NULL : "the harness did not reach its end");
    add_note(page, "Tests may not have run", suite->cut_short);
}

static void add_diagnosed_passes(GString *page, const Suite *suite)
{
    BoundedWriter writer = bounded_writer_start(page, DIAGNOSES_BYTES);
    g_autoptr(GString) piece = g_string_new(NULL);

    for (guint i = 0; i < suite->tests->len; i++) {
        const Test *test = suite->tests->pdata[i];
        if (test_status_is_bad(test->status) || !report_evidence(test)->diagnoses)
            continue;
        g_autofree char *label = test_id(test->group, test->name);
        g_autofree char *text = diagnoses_describe(test->evidence->diagnoses);
        sentence_quote(g_string_truncate(piece, 0), quoting_markdown.name, label);
        g_string_append(piece, " did not fail, but has an MPI error\n");
        markdown_block(piece, text);
        bounded_writer_add(&writer, g_string_append_c(piece, '\n'), 1);
    }
    bounded_writer_end(&writer, "more test with an MPI error", "more tests with MPI errors");
}

/* A list that would not fit is left out. */
static void add_every_test(GString *page, const Suite *suite)
{
    g_autoptr(GString) list = g_string_new(NULL);
    g_autoptr(GString) title = g_string_new("Every test: ");

    for (guint i = 0; i < suite->tests->len && list->len < COMMENT_MAX_BYTES; i++) {
        const Test *test = suite->tests->pdata[i];
        g_autofree char *label = test_id(test->group, test->name);
        markdown_test_line(list, test_status_name(test->status), label);
    }
    g_autofree char *fence = text_markdown_fence(list->str, (gssize)list->len);
    if (list->len == 0 || page->len + strlen(fence) + END_BYTES > COMMENT_MAX_BYTES)
        return;
    sentence_count(title, suite->tests->len, "result", "results");
    markdown_fold(page, title->str, FALSE);
    g_string_append(page, fence);
    markdown_unfold(page);
}

char *markdown_of_suite(const Suite *suite, const char *name)
{
    g_autoptr(GPtrArray) jobs = g_ptr_array_new_with_free_func((GDestroyNotify)report_job_free);
    ReportJob *job = job_of(suite, name);
    g_autoptr(GPtrArray) items = failure_groups_new(job->failures);
    GString *page = g_string_new(NULL);

    g_ptr_array_add(jobs, job);
    add_heading(page, suite, jobs);
    markdown_items(page, FAILURES_BYTES, items, TRUE, NULL);
    add_diagnosed_passes(page, suite);
    add_every_test(page, suite);
    return g_string_free(page, FALSE);
}
