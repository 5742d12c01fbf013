/* The sentences of a report, shared by every way of showing it. The caller frees each string.
 * Arrays of jobs are of ReportJob *. */
#pragma once

#include "bot/model/report.h"

/* How untrusted text goes into a sentence: each returns a new string that is safe in its place.
 * Everything else in a sentence is plain ASCII words and "·". */
typedef struct {
    char *(*name)(const char *text);  /* a test, job, host or branch; or a line from a log */
    char *(*prose)(const char *text); /* a sentence of our own, which may hold such names */
} Quoting;

/* One clean line, unmarked: for terminals, statuses and JUnit. */
extern const Quoting quoting_plain;

/* Appends text, quoted by one of a Quoting's functions. */
void sentence_quote(GString *sentence, char *(*quote)(const char *), const char *text);
/* Appends "1 job" or "1,412 jobs". */
void sentence_count(GString *sentence, guint64 count, const char *one, const char *many);
/* Appends "a, b and 3 more" for an array of char *. */
void sentence_list(GString *sentence, const GPtrArray *names, guint max, const Quoting *quoting);

/* Appends who overrode a job's failures, and why. */
void sentence_override(GString *sentence, const ReportJob *job, const Quoting *quoting);
/* Borrowed: the job whose failures were overridden last, or NULL. */
const ReportJob *jobs_latest_override(const GPtrArray *jobs);

/* What happened, without the tests' names: "failed 3 of 3 in 2 jobs, on rank 1; passes on main". */
char *describe_item(const ReportItem *item, const Quoting *quoting);
/* Static: a failure's verdict as people are shown it. Without a base there is no verdict to find,
 * so what would be "unknown" is just "failed". */
const char *describe_verdict(const ReportFinding *finding);
/* The test's name, with its suite where it stands for one. Not quoted. */
char *describe_test(const ReportFinding *finding);
/* A few lines that show a failure: its place and message, stacks or last output. Clean but not
 * quoted; empty where nothing is known. */
char *describe_evidence(const ReportFinding *finding, guint max_lines);
/* The one thing to know: "2 new failures", "passed", "1 job could not run". */
char *jobs_headline(const GPtrArray *jobs);
/* "1,412 passed · 2 new · 1 also fails on main · 1 flaky"; empty without results. A test that fails
 * in several places counts once. */
char *describe_counts(const GPtrArray *jobs, const Quoting *quoting);
/* A run in a line, to stand beside its state: its message, its headline or else its tally. */
char *describe_run(const Report *run, const Quoting *quoting);
/* One job in a line: its place in the queue, its phase, its tally and, if asked for, the
 * reason why it did not pass. */
char *describe_job(const ReportJob *job, const Quoting *quoting, gboolean with_reason);
/* "bcast failed (provisional): bcast.c:9: got 3". */
char *words_provisional(const ProvisionalFailure *failure, const Quoting *quoting);
/* "only=X repeat=5", a custom form's values and the like; empty for a plain job. Not quoted. */
char *describe_scope(const ReportJob *job);
/* "py at 4 ranks". Not quoted. */
char *describe_suite(const char *name, int ranks);
/* The same, and ", try 2" after the first. */
char *describe_try(const char *suite, int ranks, int number);
/* Of char *: a sentence for each host that a job had to leave. The caller frees the array. */
GPtrArray *describe_moves(const ReportJob *job, const Quoting *quoting);
/* Whether a job did not pass for a reason that none of its failures shows. */
gboolean job_has_own_cause(const ReportJob *job);

/* The kinds of ReportJob.remarks, in the order in which they are shown; ends with FINDING_FAILURE.
 */
typedef struct {
    FindingKind kind;
    const char *one; /* follows "1 " */
    const char *many;
} RemarkKind;

extern const RemarkKind remark_kinds[];
/* Not among those, since its notes have several lines and are shown in full. */
extern const RemarkKind diagnosis_remark;

/* Of ReportFinding *, borrowed: the remarks of that kind, each name once. The caller frees it. */
GPtrArray *jobs_remarks(const GPtrArray *jobs, FindingKind kind);
