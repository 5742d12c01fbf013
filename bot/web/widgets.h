/* Pieces of HTML that several pages have. A tone is a class: good, bad, warn, busy or mute. */
#pragma once

#include "bot/web/page.h"

const char *widget_status_tone(TestStatus status);
const char *widget_verdict_tone(Verdict verdict, gboolean urgent);
/* A failure's tone, or where finding is NULL the status's. */
const char *widget_result_tone(const ReportFinding *finding, TestStatus status);

void widget_badge(Page *page, const char *tone, const char *word);
void widget_state(Page *page, JobState state);
/* For the state of run or of one of its jobs. A bisection that has ended is "bisected". */
const char *widget_run_state_name(const Report *run, JobState state);
void widget_run_state(Page *page, const Report *run, JobState state);
/* "3 min ago"; the date itself in a file that stands alone. */
void widget_time(Page *page, gint64 at_ms);
/* Kept by the page. Up to now where ended_ms is 0, and empty where started_ms is. */
const char *widget_elapsed(Page *page, gint64 started_ms, gint64 ended_ms);
/* text in a link to one of our paths, or bare in a file that stands alone. */
void widget_link(Page *page, const char *path, const char *text);
/* The same for a test's name. */
void widget_test(Page *page, const char *path, const char *text);
/* Kept by the page. repo may be NULL. */
const char *widget_history_path(Page *page, const char *repo, const char *label);
/* Kept by the page: the path of a job's page, or with a name_id of that test's result there. */
const char *widget_job_path(Page *page, const ReportJob *job, gint64 name_id);
/* A job's name and scope, which lead to its page. */
void widget_job(Page *page, const ReportJob *job);
/* What a run is for: its pull request, branch or folder. */
void widget_subject(Page *page, const Report *run);
/* A table of the first count of runs, which is of Report *. */
void widget_runs(Page *page, const GPtrArray *runs, guint count);
/* How far a job is, after progress_refine; or else its results, as describe_job has them. */
void widget_progress(Page *page, const ReportJob *job, gboolean with_reason);
/* A table's start and end. titles is "Run|State". */
void widget_table(Page *page, const char *titles);
void widget_table_end(Page *page);
/* Nothing where text is NULL or empty. */
void widget_block(Page *page, const char *text);
void widget_alert(Page *page, const char *title, const char *text);
