/* Pieces of HTML that several pages have. A tone is a class: good, bad, warn, busy or mute. */
#pragma once

#include "bot/web/page.h"

const char *part_status_tone(TestStatus status);
const char *part_blame_tone(Verdict verdict, gboolean urgent);
const char *part_blame_word(Verdict verdict);
/* A failure's tone, or where finding is NULL the status's. */
const char *part_result_tone(const ReportFinding *finding, TestStatus status);

void part_badge(Page *page, const char *tone, const char *word);
void part_state(Page *page, ReportState state);
/* "3 min ago"; the date itself in a file that stands alone. */
void part_time(Page *page, gint64 at_ms);
/* Kept by the page. Up to now where ended_ms is 0, and empty where started_ms is. */
const char *part_elapsed(Page *page, gint64 started_ms, gint64 ended_ms);
/* text in a link to one of our paths, or bare in a file that stands alone. */
void part_link(Page *page, const char *path, const char *text);
/* A test's name, which leads to its history. */
void part_test(Page *page, const char *label, const char *text);
/* Kept by the page: the path of a job's page, or with a name_id of that test's result there. */
const char *part_job_path(Page *page, const ReportJob *job, gint64 name_id);
/* A job's name and scope, which lead to its page. */
void part_job(Page *page, const ReportJob *job);
/* What a run is for: its pull request, branch or folder. */
void part_subject(Page *page, const Report *run);
/* A table's start and end. titles is "Run|State". */
void part_table(Page *page, const char *titles);
void part_table_end(Page *page);
/* Nothing where text is NULL or empty. */
void part_block(Page *page, const char *text);
void part_alert(Page *page, const char *title, const char *text);
