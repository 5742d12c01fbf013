/* The shell commands that take a reader from a failure to its log, or make it happen again. Each is
 * one line that the caller frees, or NULL where there is no such command. config_path is repeated
 * after -c, unless it is NULL. */
#pragma once

#include "bot/model/report.h"

/* To be run in a checkout of the commit. */
char *hint_reproduce(const Report *report, const ReportFinding *finding, const char *config_path);
char *hint_log(const ReportFinding *finding, const char *config_path);
char *hint_job_log(const ReportJob *job, const char *config_path);
