/* Lays out the comment: what the author must fix, the jobs, and then the rest, folded. Each part
 * has a share of the size, so that no part can crowd out another; the list of every test gets what
 * is left. */
#include "bot/report/markdown/comment.h"
#include "bot/report/headlines.h"

#include <string.h>

#include "bot/report/failure_groups.h"
#include "bot/report/markdown/markdown.h"
#include "bot/report/status_text.h"
#include "bot/store/queue_entries.h"
#include "bot/store/results.h"
#include "bot/store/view.h"
#include "mpitally/util/text.h"

/* These leave 9 KB for the heading, a bisect, the folds and the last line, whose quoted text is
 * bounded. */
#define TROUBLES_BYTES 5000
#define URGENT_BYTES 22000
#define PROVISIONAL_BYTES 3000
#define TABLE_BYTES 9000
#define ASIDES_BYTES 2000
#define OTHERS_BYTES 7000
#define REMARKS_BYTES 800  /* for each kind */
#define EARLIER_BYTES 2000 /* for each of two commits */
#define QUEUE_BYTES 6000   /* taken from URGENT_BYTES */
#define DIAGNOSES_BYTES 3000
#define END_BYTES 400
#define MAX_UNFOLDED_JOBS 12
/* No line in the list of every test is shorter. */
#define MIN_TEST_BYTES 10

static void add_commit(GString *page, const char *commit)
{
    g_autofree char *start = g_strndup(commit, 7);
    sentence_quote(page, quoting_markdown.prose, start);
}

/* Of ReportJob *, borrowed: an entry's jobs that put it out of the queue. */
static GPtrArray *jobs_that_failed(const Report *entry)
{
    GPtrArray *jobs = g_ptr_array_new();

    for (guint i = 0; entry && i < entry->jobs->len; i++) {
        ReportJob *job = entry->jobs->pdata[i];
        if (job->state == STATE_FAILED || job->state == STATE_ERROR)
            g_ptr_array_add(jobs, job);
    }
    return jobs;
}

static void add_queue_entry(GString *page, const CommentInput *input, const Report *entry,
                            const GPtrArray *failed)
{
    g_autofree char *headline = jobs_headline(failed);

    g_string_append(page, "**Merge queue:** its entry ");
    add_commit(page, entry->head);
    if (failed->len == 0) {
        g_string_append_printf(page, " %s.\n\n",
                               job_state_is_open(entry->state) ? "is being tested"
                               : entry->state == STATE_PASSED
                                   ? "passed"
                                   : "was removed or cancelled before its tests had ended");
        return;
    }
    g_string_append_printf(
        page, " did not pass in run %" G_GINT64_FORMAT ": %s. An entry holds this pull request, ",
        entry->id, headline);
    sentence_quote(page, quoting_markdown.name, entry->branch);
    g_string_append(page, " and whatever was ahead in the queue.\n\n");
    headlines_choose(input->store, failed);
    g_autoptr(GPtrArray) items = failure_groups_of_jobs(input->store, input->repo, failed);
    markdown_items(page, QUEUE_BYTES * 3 / 4, items, TRUE, input->repo);
    markdown_troubles(page, QUEUE_BYTES / 4, failed);
    g_string_append(page, "---\n\n");
}

static void add_override(GString *page, const GPtrArray *jobs)
{
    const ReportJob *job = jobs_latest_override(jobs);

    if (!job)
        return;
    g_string_append(page, "**Overridden** by ");
    sentence_quote(page, quoting_markdown.name, job->override_by);
    g_string_append(page, ", until the next push: ");
    sentence_quote(page, quoting_markdown.name, job->override_reason);
    g_string_append(page, "\n\n");
}

static void add_heading(GString *page, const CommentInput *input, gboolean failed_in_queue)
{
    const PullStatus *pull_status = input->pull_status;
    g_autofree char *headline = status_text_headline(pull_status);
    g_autofree char *totals = describe_counts(pull_status->current, &quoting_markdown);
    const ReportJob *merged = NULL;

    for (guint i = 0; i < pull_status->current->len; i++) {
        const ReportJob *job = pull_status->current->pdata[i];
        if (job->base && job->branch && job->build_id && (!merged || job->id > merged->id))
            merged = job;
    }
    g_string_append(page, "### ");
    sentence_quote(page, quoting_markdown.prose, input->config->site);
    g_string_append_printf(page, ": %s%s\n",
                           failed_in_queue ? "did not pass in the merge queue; by itself, " : "",
                           headline);
    add_commit(page, input->head);
    if (merged) {
        g_string_append(page, " merged into ");
        sentence_quote(page, quoting_markdown.name, merged->branch);
        g_string_append(page, " at ");
        add_commit(page, merged->base);
    } else if (pull_status->base_ref) {
        g_string_append(page, " for ");
        sentence_quote(page, quoting_markdown.name, pull_status->base_ref);
    }
    g_string_append_printf(page, "%s%s\n\n", *totals ? " · " : "", totals);
}

static void add_provisional(GString *page, const GPtrArray *jobs)
{
    g_autoptr(GString) list = g_string_new(NULL);
    g_autoptr(GString) piece = g_string_new(NULL);
    BoundedWriter writer = bounded_writer_start(list, PROVISIONAL_BYTES);

    for (guint i = 0; i < jobs->len; i++) {
        const ReportJob *job = jobs->pdata[i];
        for (guint j = 0; j < job->provisional->len; j++) {
            g_autofree char *line =
                words_provisional(job->provisional->pdata[j], &quoting_markdown);
            g_string_assign(piece, "- In ");
            sentence_quote(piece, quoting_markdown.name, job->name);
            g_string_append_printf(piece, ", %s\n", line);
            bounded_writer_add(&writer, piece, 1);
        }
    }
    if (!piece->len)
        return;
    bounded_writer_end(&writer, "more", "more");
    g_string_append_printf(page, "**Failed so far**, in suites that still run:\n%s", list->str);
}

static void add_bisect(GString *page, const Report *bisect)
{
    if (job_state_is_open(bisect->state)) {
        g_string_append_printf(page, "**Bisect:** %s.\n\n", job_state_name(bisect->state));
        return;
    }
    const char *message = bisect->message;
    for (guint i = 0; !message && i < bisect->jobs->len; i++)
        message = ((ReportJob *)bisect->jobs->pdata[i])->message;
    g_string_append(page, "**Bisect:**\n");
    markdown_block(page, message ? message : job_state_name(bisect->state));
    g_string_append_c(page, '\n');
}

static void add_jobs(GString *page, const CommentInput *input)
{
    const GPtrArray *jobs = input->pull_status->current;
    const GPtrArray *missing = input->pull_status->missing;
    g_autoptr(GString) summary = g_string_new(NULL);

    sentence_count(summary, jobs->len, "job", "jobs");
    if (jobs->len > MAX_UNFOLDED_JOBS)
        markdown_fold(page, summary->str, FALSE);
    if (jobs->len > 0)
        markdown_job_table(page, TABLE_BYTES, jobs, input->config->web.public_url);
    if (jobs->len > MAX_UNFOLDED_JOBS)
        markdown_unfold(page);
    markdown_asides(page, ASIDES_BYTES, jobs);
    if (missing->len > 0) {
        g_string_append(page, "Not yet run in full on this commit: ");
        sentence_list(page, missing, 3, &quoting_markdown);
        g_string_append(page, ".\n\n");
    }
}

static void add_others(GString *page, const GPtrArray *items)
{
    g_autoptr(GString) summary = g_string_new(NULL);
    gboolean all_cleared = TRUE;
    guint tests = 0;

    for (guint i = 0; i < items->len; i++) {
        const ReportItem *item = items->pdata[i];
        tests += item->urgent ? 0 : item->labels->len;
        all_cleared &= item->urgent || item->verdict >= VERDICT_BASE;
    }
    if (tests == 0)
        return;
    if (all_cleared)
        sentence_count(summary, tests, "failure that is not this pull request's",
                       "failures that are not this pull request's");
    else
        sentence_count(summary, tests, "failure that does not block", "failures that do not block");
    markdown_fold(page, summary->str, FALSE);
    markdown_items(page, OTHERS_BYTES, items, FALSE, NULL);
    markdown_unfold(page);
}

static void add_remarks(GString *page, const GPtrArray *jobs, const RemarkKind *kind)
{
    g_autoptr(GPtrArray) remarks = jobs_remarks(jobs, kind->kind);
    g_autoptr(GString) piece = g_string_new(NULL);

    if (remarks->len == 0)
        return;
    sentence_count(piece, remarks->len, kind->one, kind->many);
    markdown_fold(page, piece->str, FALSE);
    BoundedWriter writer = bounded_writer_start(page, REMARKS_BYTES);
    for (guint i = 0; i < remarks->len; i++) {
        const ReportFinding *remark = remarks->pdata[i];
        g_string_assign(piece, "- ");
        sentence_quote(piece, quoting_markdown.name, remark->label);
        if (*remark->note) {
            g_string_append(piece, ": ");
            sentence_quote(piece, quoting_markdown.prose, remark->note);
        }
        g_string_append_c(piece, '\n');
        bounded_writer_add(&writer, piece, 1);
    }
    bounded_writer_end(&writer, "more", "more");
    markdown_unfold(page);
}

static void add_diagnoses(GString *page, const GPtrArray *jobs)
{
    g_autoptr(GPtrArray) remarks = jobs_remarks(jobs, FINDING_DIAGNOSIS);
    g_autoptr(GString) piece = g_string_new(NULL);

    if (remarks->len == 0)
        return;
    sentence_count(piece, remarks->len, diagnosis_remark.one, diagnosis_remark.many);
    markdown_fold(page, piece->str, TRUE);
    BoundedWriter writer = bounded_writer_start(page, DIAGNOSES_BYTES);
    for (guint i = 0; i < remarks->len; i++) {
        const ReportFinding *remark = remarks->pdata[i];
        g_string_truncate(piece, 0);
        sentence_quote(piece, quoting_markdown.name, remark->label);
        g_string_append(piece, " in ");
        sentence_quote(piece, quoting_markdown.name, remark->job->name);
        g_string_append_c(piece, '\n');
        markdown_block(piece, remark->note);
        bounded_writer_add(&writer, piece, 1);
    }
    bounded_writer_end(&writer, "more", "more");
    markdown_unfold(page);
}

static char *place_of(const ReportFinding *finding)
{
    return g_strdup_printf("%s\n%s\n%d\n%s", finding->job->name, finding->suite, finding->ranks,
                           finding->label);
}

/* What the comment has said of a place: one that is cleared now must not hide that it blocked. */
enum { UNTOLD, TOLD_CLEARED, TOLD_URGENT };

/* Adds to found, which may be NULL, the failures of jobs that say more than told has, the newest
 * first. Those that say less than least are passed over. */
static void collect_untold(GPtrArray *found, const GPtrArray *jobs, GHashTable *told, int least)
{
    for (guint i = jobs->len; i-- > 0;) {
        const ReportJob *job = jobs->pdata[i];
        for (guint j = 0; j < job->failures->len; j++) {
            ReportFinding *finding = job->failures->pdata[j];
            g_autofree char *place = place_of(finding);
            int level = finding_is_urgent(finding) ? TOLD_URGENT : TOLD_CLEARED;
            if (level < least || level <= GPOINTER_TO_INT(g_hash_table_lookup(told, place)))
                continue;
            g_hash_table_insert(told, g_steal_pointer(&place), GINT_TO_POINTER(level));
            if (found)
                g_ptr_array_add(found, finding);
        }
    }
}

static void add_earlier(GString *page, GHashTable *told, const GPtrArray *jobs, int least,
                        const char *where)
{
    g_autoptr(GPtrArray) findings = g_ptr_array_new();
    g_autoptr(GPtrArray) troubled = g_ptr_array_new();
    g_autoptr(GString) summary = g_string_new(NULL);

    collect_untold(findings, jobs, told, least);
    for (guint i = 0; i < jobs->len; i++) {
        ReportJob *job = jobs->pdata[i];
        if (job->state != STATE_CANCELLED && job_has_own_cause(job))
            g_ptr_array_add(troubled, job);
    }
    g_autoptr(GPtrArray) items = failure_groups_new(findings);
    guint count = troubled->len;
    for (guint i = 0; i < items->len; i++)
        count += ((ReportItem *)items->pdata[i])->labels->len;
    if (count == 0)
        return;

    sentence_count(summary, count, "earlier failure", "earlier failures");
    g_string_append_printf(summary, " on %s", where);
    markdown_fold(page, summary->str, FALSE);
    markdown_item_lines(page, troubled->len ? EARLIER_BYTES * 2 / 3 : EARLIER_BYTES, items);
    markdown_troubles(page, items->len ? EARLIER_BYTES / 3 : EARLIER_BYTES, troubled);
    markdown_unfold(page);
}

static void add_history(GString *page, const CommentInput *input, const char *previous)
{
    const PullStatus *pull_status = input->pull_status;
    g_autoptr(GHashTable) told = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);

    collect_untold(NULL, pull_status->current, told, TOLD_CLEARED);
    add_earlier(page, told, pull_status->earlier, TOLD_CLEARED, "this commit");
    if (!previous)
        return;

    g_autoptr(GPtrArray) all =
        view_commit_jobs(input->store, input->repo_id, previous, REPORT_FAILURES);
    g_autoptr(GPtrArray) own = g_ptr_array_new();
    g_autofree char *start = g_strndup(previous, 7);
    g_autofree char *where =
        g_strconcat("the previous head, ", g_strcanon(start, "0123456789abcdef", '?'), NULL);
    for (guint i = 0; i < all->len; i++) {
        if (((ReportJob *)all->pdata[i])->pr == pull_status->pr)
            g_ptr_array_add(own, all->pdata[i]);
    }
    add_earlier(page, told, own, TOLD_URGENT, where);
}

/* The failures first, as the report has them, and then the first try's other tests. */
static void write_suite(GString *piece, Store *store, const ReportJob *job,
                        const ReportSuite *suite)
{
    g_autoptr(Suite) first = results_load(store, suite->suite_run_id);
    g_autoptr(GHashTable) listed = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GString) list = g_string_new(NULL);
    g_autofree char *title = describe_suite(suite->name, suite->ranks);
    const GPtrArray *sources[] = {suite->results->tests, first->tests};

    for (guint from = 0; from < G_N_ELEMENTS(sources); from++) {
        for (guint i = 0; i < sources[from]->len; i++) {
            const Test *test = sources[from]->pdata[i];
            const ReportFinding *finding = g_hash_table_lookup(suite->failures, test);
            g_autofree char *label = test_id(test->group, test->name);
            if (g_hash_table_add(listed, g_strdup(label)))
                markdown_test_line(list,
                                   finding && finding->verdict == VERDICT_FLAKY
                                       ? "flaky"
                                       : test_status_name(test->status),
                                   label);
        }
    }
    for (int status = 0; status < TEST_STATUS_COUNT; status++) {
        if (first->unnamed[status])
            g_string_append_printf(list, "%-8s(%u that the log does not name)\n",
                                   test_status_name(status), first->unnamed[status]);
    }
    g_autofree char *fence = text_markdown_fence(list->str, (gssize)list->len);
    g_string_truncate(piece, 0);
    sentence_quote(piece, quoting_markdown.name, job->name);
    g_string_append(piece, ", ");
    sentence_quote(piece, quoting_markdown.prose, title);
    g_string_append_printf(piece, "\n%s\n", fence);
}

static void add_every_test(GString *page, const CommentInput *input)
{
    const GPtrArray *jobs = input->pull_status->current;
    gsize used = MIN(page->len + 2 * END_BYTES, COMMENT_MAX_BYTES);
    g_autoptr(GString) lists = g_string_new(NULL);
    g_autoptr(GString) piece = g_string_new(NULL);
    BoundedWriter writer = bounded_writer_start(lists, COMMENT_MAX_BYTES - used);
    guint64 total = 0;

    for (guint i = 0; i < jobs->len; i++) {
        const ReportJob *job = jobs->pdata[i];
        for (guint j = 0; j < job->suites->len; j++) {
            const ReportSuite *suite = job->suites->pdata[j];
            guint count = 0;
            for (int status = 0; status < TEST_STATUS_COUNT; status++)
                count += suite->counts[status];
            total += count;
            if (writer.left_out || lists->len + (gsize)count * MIN_TEST_BYTES > writer.limit) {
                writer.left_out += count;
            } else if (count > 0) {
                write_suite(piece, input->store, job, suite);
                bounded_writer_add(&writer, piece, count);
            }
        }
    }
    if (total == 0)
        return;
    bounded_writer_end(&writer, "result", "results");
    g_string_assign(piece, "Every test: ");
    sentence_count(piece, total, "result", "results");
    markdown_fold(page, piece->str, FALSE);
    g_string_append(page, lists->str);
    markdown_unfold(page);
}

/* In mid-sentence and in a code span, so that no bot takes it for a command. */
static void add_next_steps(GString *page, const PullStatus *pull_status)
{
    gboolean failed = FALSE, custom = FALSE, incomplete = pull_status->missing->len > 0;

    for (guint i = 0; i < pull_status->histories->len; i++) {
        const JobHistory *history = pull_status->histories->pdata[i];
        const ReportJob *job = history->decider;
        if (history->state < STATUS_ERROR || history->stale || job->imported)
            continue;
        if (job->variant[0])
            custom = TRUE;
        else if (job->state == STATE_CANCELLED)
            incomplete = TRUE;
        else
            failed = TRUE;
    }
    if (failed)
        g_string_append(page, "Comment `bot:retest:failed` to run the failures again, or "
                              "`bot:retest` to run everything.\n");
    else if (incomplete)
        g_string_append(page, "Comment `bot:retest` to run every job.\n");
    if (custom)
        g_string_append(page, "A custom run counts until the same form is posted again.\n");
}

char *comment_write(const CommentInput *input, gboolean *waits)
{
    const PullStatus *pull_status = input->pull_status;
    Store *store = input->store;
    g_autofree char *previous =
        view_previous_head(store, input->repo_id, pull_status->pr, input->head);
    g_autoptr(Report) bisect = view_run(
        store, view_bisect_id(store, input->repo_id, pull_status->pr, input->head), REPORT_COUNTS);
    g_autoptr(GArray) runs = view_run_ids(store, input->repo_id, pull_status->pr, 1);
    g_autoptr(Report) entry =
        view_run(store, queue_entries_latest(store, input->repo_id, pull_status->pr, input->head),
                 REPORT_FAILURES);
    g_autoptr(GPtrArray) failed_in_queue = jobs_that_failed(entry);

    *waits = bisect && job_state_is_open(bisect->state);
    *waits |= entry && job_state_is_open(entry->state) && failed_in_queue->len == 0;
    if (runs->len == 0)
        return NULL;
    g_autoptr(GPtrArray) items = failure_groups_of_jobs(store, input->repo, pull_status->current);
    GString *page = g_string_new(NULL);

    add_heading(page, input, failed_in_queue->len > 0);
    add_override(page, pull_status->current);
    if (entry)
        add_queue_entry(page, input, entry, failed_in_queue);
    markdown_items(page, URGENT_BYTES - (entry ? QUEUE_BYTES : 0), items, TRUE, input->repo);
    add_provisional(page, pull_status->current);
    markdown_troubles(page, TROUBLES_BYTES, pull_status->current);
    if (bisect)
        add_bisect(page, bisect);
    add_diagnoses(page, pull_status->current);
    add_jobs(page, input);
    add_others(page, items);
    for (const RemarkKind *kind = remark_kinds; kind->kind; kind++)
        add_remarks(page, pull_status->current, kind);
    add_history(page, input, previous);
    add_every_test(page, input);
    add_next_steps(page, pull_status);
    return g_string_free(page, FALSE);
}

char *comment_job_summary(const RepoConfig *repo, const ReportJob *job)
{
    g_autoptr(GPtrArray) jobs = g_ptr_array_new();
    g_autoptr(GPtrArray) items = failure_groups_new(job->failures);
    g_autofree char *line = describe_job(job, &quoting_markdown, FALSE);
    GString *page = g_string_new(*line ? line : job_state_name(job->state));

    g_ptr_array_add(jobs, (gpointer)job);
    g_string_append(page, "\n\n");
    markdown_items(page, URGENT_BYTES, items, TRUE, repo);
    markdown_troubles(page, TROUBLES_BYTES, jobs);
    add_diagnoses(page, jobs);
    markdown_asides(page, ASIDES_BYTES, jobs);
    add_others(page, items);
    return g_string_free(page, FALSE);
}
