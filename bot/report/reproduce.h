/* The shell commands that take a reader from a failure to its log, or make it happen again. Each is
 * one line that the caller frees, or NULL where there is no such command. config_path is repeated
 * after -c, unless it is NULL. */
#pragma once

#include "bot/model/report.h"

/* To be run in a checkout of the commit. */
char *reproduce_command(const Report *report, const ReportFinding *finding,
                        const char *config_path);
char *log_command(const ReportFinding *finding, const char *config_path);
char *job_log_command(const ReportJob *job, const char *config_path);
