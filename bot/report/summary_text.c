/* Sentences about jobs and runs. Those about one failure are in failure_text.c. */
#include "bot/report/summary_text.h"

#include <string.h>

#include "bot/report/failure_groups.h"
#include "mpitally/util/text.h"

#define MAX_PLAIN_CHARS 400

static char *plain_line(const char *text)
{
    return text_line(text, -1, MAX_PLAIN_CHARS);
}

const Quoting quoting_plain = {plain_line, plain_line};

const RemarkKind diagnosis_remark = {FINDING_DIAGNOSIS, "test passes, but has an MPI error",
                                     "tests pass, but have MPI errors"};

const RemarkKind remark_kinds[] = {
    {FINDING_FIXED, "test is fixed", "tests are fixed"},
    {FINDING_SLOWER, "test is slower", "tests are slower"},
    {FINDING_VANISHED, "test vanished", "tests vanished"},
    {FINDING_SKIPPED, "test became skipped", "tests became skipped"},
    {FINDING_UNEXPECTED_PASS, "expected failure passed", "expected failures passed"},
    {FINDING_UNUSED_RULE, "expected-failure rule matches nothing",
     "expected-failure rules match nothing"},
    {0},
};

void sentence_quote(GString *sentence, char *(*quote)(const char *), const char *text)
{
    g_autofree char *quoted = quote(text);
    g_string_append(sentence, quoted);
}

void sentence_count(GString *sentence, guint64 count, const char *one, const char *many)
{
    g_autofree char *number = text_count(count);
    g_string_append_printf(sentence, "%s %s", number, count == 1 ? one : many);
}

void sentence_list(GString *sentence, const GPtrArray *names, guint max, const Quoting *quoting)
{
    guint shown = MIN(names->len, max);

    for (guint i = 0; i < shown; i++) {
        if (i > 0)
            g_string_append(sentence, i + 1 == names->len ? " and " : ", ");
        sentence_quote(sentence, quoting->name, names->pdata[i]);
    }
    if (shown < names->len) {
        g_string_append(sentence, " and ");
        sentence_count(sentence, names->len - shown, "more", "more");
    }
}

gboolean job_has_own_cause(const ReportJob *job)
{
    return job->state == STATE_ERROR || job->state == STATE_CANCELLED ||
           (job->state == STATE_FAILED && !job->blocked);
}

/* Jobs and their tests, counted. */
typedef struct {
    guint states[STATE_CANCELLED + 1];
    guint unexplained; /* jobs that failed without a test that blocks */
    guint64 results[TEST_STATUS_COUNT];
    guint by_verdict[VERDICT_COUNT];
    guint urgent[VERDICT_COUNT];
    gboolean only_builds; /* every urgent failure is a build */
    const char *branch;
} JobCounts;

static JobCounts count_jobs(const GPtrArray *jobs)
{
    JobCounts totals = {.only_builds = TRUE};
    /* From a name's id to the bits of the verdicts under which it was counted. */
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);

    for (guint i = 0; i < jobs->len; i++) {
        const ReportJob *job = jobs->pdata[i];
        totals.states[job->state]++;
        totals.unexplained += job->state == STATE_FAILED && !job->blocked;
        totals.branch = job->branch ? job->branch : totals.branch;
        for (int status = 0; status < TEST_STATUS_COUNT; status++)
            totals.results[status] += job->counts[status];
        for (guint j = 0; j < job->failures->len; j++) {
            const ReportFinding *finding = job->failures->pdata[j];
            gboolean urgent = finding_is_urgent(finding);
            gpointer name = GSIZE_TO_POINTER(finding->name_id);
            guint before = GPOINTER_TO_UINT(g_hash_table_lookup(seen, name));
            guint any_bit = 1U << finding->verdict;
            guint urgent_bit = urgent ? any_bit << VERDICT_COUNT : 0;
            totals.by_verdict[finding->verdict] += !(before & any_bit);
            totals.urgent[finding->verdict] += urgent && !(before & urgent_bit);
            totals.only_builds =
                totals.only_builds && (!urgent || strcmp(finding->label, "(build)") == 0);
            g_hash_table_insert(seen, name, GUINT_TO_POINTER(before | any_bit | urgent_bit));
        }
    }
    return totals;
}

static void add_part(GString *text, const char *gap, guint64 count, const char *one,
                     const char *many)
{
    if (count == 0)
        return;
    g_string_append(text, text->len ? gap : "");
    sentence_count(text, count, one, many);
}

static void add_urgent(GString *text, const JobCounts *totals)
{
    guint others = 0;

    for (Verdict verdict = VERDICT_UNKNOWN; verdict < VERDICT_COUNT; verdict++)
        others += verdict == VERDICT_UNDECIDED ? 0 : totals->urgent[verdict];
    if (totals->only_builds && totals->urgent[VERDICT_NEW] + others > 0) {
        g_string_append(text, "the build fails");
        return;
    }
    add_part(text, ", ", totals->urgent[VERDICT_NEW], "new failure", "new failures");
    if (text->len)
        add_part(text, ", ", others, "other failure", "other failures");
    else
        add_part(text, ", ", others, "failure", "failures");
    add_part(text, ", ", totals->urgent[VERDICT_UNDECIDED], "failure being checked",
             "failures being checked");
}

/* Sets plain to the state that is all that the headline says, and leaves it where it says more. */
static char *headline_of(const GPtrArray *jobs, int *plain)
{
    JobCounts totals = count_jobs(jobs);
    const guint *states = totals.states;
    guint open = states[STATE_QUEUED] + states[STATE_RUNNING];
    GString *text = g_string_new(NULL);

    add_urgent(text, &totals);
    add_part(text, ", ", totals.unexplained, "job failed", "jobs failed");
    add_part(text, ", ", states[STATE_ERROR], "job could not be tested",
             "jobs could not be tested");
    add_part(text, ", ", states[STATE_CANCELLED], "job was cancelled", "jobs were cancelled");
    if (text->len) {
        add_part(text, "; ", open, "job to go", "jobs to go");
    } else if (open == jobs->len) {
        *plain = states[STATE_RUNNING] ? STATE_RUNNING : STATE_QUEUED;
        g_string_append(text, job_state_name(*plain));
    } else if (open) {
        g_string_append_printf(text, "running, %u of %u jobs passed", jobs->len - open, jobs->len);
    } else if (totals.by_verdict[VERDICT_NEW] + totals.by_verdict[VERDICT_UNKNOWN] > 0) {
        g_string_append(text, "passed, with ");
        sentence_count(text, totals.by_verdict[VERDICT_NEW] + totals.by_verdict[VERDICT_UNKNOWN],
                       "failure that does not block", "failures that do not block");
    } else {
        *plain = STATE_PASSED;
        g_string_append(text, "passed");
    }
    return g_string_free(text, FALSE);
}

char *jobs_headline(const GPtrArray *jobs)
{
    return headline_of(jobs, &(int){0});
}

char *describe_counts(const GPtrArray *jobs, const Quoting *quoting)
{
    static const char gap[] = " · ";
    JobCounts totals = count_jobs(jobs);
    GString *text = g_string_new(NULL);

    add_part(text, gap, totals.results[TEST_PASSED] + totals.results[TEST_XPASS], "passed",
             "passed");
    add_part(text, gap, totals.by_verdict[VERDICT_NEW], "new", "new");
    add_part(text, gap, totals.by_verdict[VERDICT_UNKNOWN], "failed", "failed");
    add_part(text, gap, totals.by_verdict[VERDICT_UNDECIDED], "being checked", "being checked");
    add_part(text, gap, totals.by_verdict[VERDICT_BASE], "also fails on ", "also fail on ");
    if (totals.by_verdict[VERDICT_BASE] && totals.branch)
        sentence_quote(text, quoting->name, totals.branch);
    else if (totals.by_verdict[VERDICT_BASE])
        g_string_append(text, "the base");
    add_part(text, gap, totals.by_verdict[VERDICT_FLAKY], "flaky", "flaky");
    add_part(text, gap, totals.by_verdict[VERDICT_KNOWN] + totals.results[TEST_XFAIL],
             "known to fail", "known to fail");
    add_part(text, gap, totals.results[TEST_SKIPPED], "skipped", "skipped");
    return g_string_free(text, FALSE);
}

char *describe_run(const Report *run, const Quoting *quoting)
{
    if (run->message && run->state != STATE_RUNNING)
        return quoting->prose(run->message);
    int plain = -1;
    g_autofree char *headline = headline_of(run->jobs, &plain);
    if (plain == (int)run->state)
        return describe_counts(run->jobs, quoting);
    return g_steal_pointer(&headline);
}

const ReportJob *jobs_latest_override(const GPtrArray *jobs)
{
    const ReportJob *latest = NULL;

    for (guint i = 0; i < jobs->len; i++) {
        const ReportJob *job = jobs->pdata[i];
        if (job->override_id > (latest ? latest->override_id : 0))
            latest = job;
    }
    return latest;
}

void sentence_override(GString *sentence, const ReportJob *job, const Quoting *quoting)
{
    g_string_append(sentence, sentence->len ? " · overridden by " : "overridden by ");
    sentence_quote(sentence, quoting->name, job->override_by);
    g_string_append(sentence, ": ");
    sentence_quote(sentence, quoting->name, job->override_reason);
}

char *describe_job(const ReportJob *job, const Quoting *quoting, gboolean with_reason)
{
    g_autoptr(GPtrArray) one = g_ptr_array_new();
    GString *text = g_string_new(NULL);

    if (job->state == STATE_QUEUED && job->queue_place == 1)
        g_string_append(text, "next in the queue");
    else if (job->state == STATE_QUEUED)
        g_string_append_printf(text, "number %d in the queue", job->queue_place);
    if (report_job_phase(job)) {
        g_string_append(text, text->len ? ", " : "");
        sentence_quote(text, quoting->prose, report_job_phase(job));
    }
    if (with_reason && job_has_own_cause(job) && job->message)
        sentence_quote(text, quoting->name, job->message);

    g_ptr_array_add(one, (gpointer)job);
    g_autofree char *totals = describe_counts(one, quoting);
    if (report_job_suite(job, "build", 0) && job->failures->len == 1 && job->suites->len == 1 &&
        !text->len)
        g_string_append(text, "the build fails");
    else if (*totals)
        g_string_append_printf(text, "%s%s", text->len ? " · " : "", totals);
    if (job->override_id)
        sentence_override(text, job, quoting);
    return g_string_free(text, FALSE);
}

char *words_provisional(const ProvisionalFailure *failure, const Quoting *quoting)
{
    GString *text = g_string_new(NULL);

    sentence_quote(text, quoting->name, failure->label);
    g_string_append(text, " failed");
    if (failure->ranks)
        g_string_append_printf(text, " at %d rank%s", failure->ranks,
                               failure->ranks > 1 ? "s" : "");
    g_string_append(text, " (provisional)");
    if (!failure->message)
        return g_string_free(text, FALSE);
    gboolean has_place = failure->file && !strstr(failure->message, failure->file);
    g_autofree char *message =
        has_place ? g_strdup_printf("%s:%d: %s", failure->file, failure->line, failure->message)
                  : g_strdup(failure->message);
    g_string_append(text, ": ");
    sentence_quote(text, quoting->name, message);
    return g_string_free(text, FALSE);
}

char *describe_scope(const ReportJob *job)
{
    GString *text = g_string_new(NULL);

    for (char **value = job->variant; *value; value++)
        g_string_append_printf(text, " %s", *value);
    if (job->failed_only)
        g_string_append(text, " failures only");
    if (job->only)
        g_string_append_printf(text, " only=%s", job->only);
    if (job->only_suite)
        g_string_append_printf(text, " suite=%s", job->only_suite);
    if (job->only_ranks)
        g_string_append_printf(text, " ranks=%d", job->only_ranks);
    if (job->repeat > 1)
        g_string_append_printf(text, " repeat=%d", job->repeat);
    if (job->shake)
        g_string_append_printf(text, " shake=%d", job->shake);
    if (job->imported)
        g_string_append(text, " imported");
    return g_strchug(g_string_free(text, FALSE));
}

char *describe_suite(const char *name, int ranks)
{
    return ranks ? g_strdup_printf("%s at %d rank%s", name, ranks, ranks == 1 ? "" : "s")
                 : g_strdup(name);
}

char *describe_try(const char *suite, int ranks, int number)
{
    g_autofree char *first = describe_suite(suite, ranks);
    return number > 1 ? g_strdup_printf("%s, try %d", first, number) : g_steal_pointer(&first);
}

static const Build *next_on_head(const ReportJob *job, guint after)
{
    for (guint i = after + 1; i < job->builds->len; i++) {
        const Build *build = job->builds->pdata[i];
        if (build->side == SIDE_HEAD)
            return build;
    }
    return NULL;
}

/* Whether it ended by a host's fault that the job's own message does not tell. */
static gboolean ended_untold(const ReportJob *job, const Build *build)
{
    return (build->outcome == ENDED_HOST_ERROR || build->outcome == ENDED_SITE_ERROR) &&
           !(job->message && build->message && strstr(job->message, build->message));
}

GPtrArray *describe_moves(const ReportJob *job, const Quoting *quoting)
{
    GPtrArray *moves = g_ptr_array_new_with_free_func(g_free);

    for (guint i = 0; i < job->builds->len; i++) {
        const Build *left = job->builds->pdata[i];
        const Build *next = next_on_head(job, i);
        if (left->id == job->build_id && left->origin == ORIGIN_INCREMENTAL)
            g_ptr_array_add(moves, g_strdup("the build was incremental, from that of the base"));
        if (left->side != SIDE_HEAD || !(next || ended_untold(job, left)))
            continue;
        GString *text = g_string_new(NULL);
        sentence_quote(text, quoting->name, left->host);
        g_string_append(text, left->outcome == ENDED_HOST_ERROR ? " was broken"
                              : left->outcome == ENDED_SUSPECT  ? " looked faulty"
                                                                : " lost the job");
        if (left->message) {
            g_string_append(text, " (");
            sentence_quote(text, quoting->name, left->message);
            g_string_append(text, ")");
        }
        if (next) {
            g_string_append(text,
                            strcmp(left->host, next->host) ? "; moved to " : "; tried again on ");
            sentence_quote(text, quoting->name, next->host);
        }
        g_ptr_array_add(moves, g_string_free(text, FALSE));
    }
    return moves;
}

GPtrArray *jobs_remarks(const GPtrArray *jobs, FindingKind kind)
{
    GPtrArray *remarks = g_ptr_array_new();
    g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);

    for (guint i = 0; i < jobs->len; i++) {
        const ReportJob *job = jobs->pdata[i];
        for (guint j = 0; j < job->remarks->len; j++) {
            ReportFinding *remark = job->remarks->pdata[j];
            if (remark->kind == kind && g_hash_table_add(seen, remark->label))
                g_ptr_array_add(remarks, remark);
        }
    }
    return remarks;
}
