/* From a finished Jenkins build to the result of a job. */
#pragma once

#include "mpitally/build_dir.h"

#define JENKINS_CASES_TREE                                                                         \
    "failCount,suites[name,cases[className,name,status,duration,errorDetails,errorStackTrace,"     \
    "skippedMessage]]"
/* Matrix and Maven jobs wrap one report for each of their parts. */
#define JENKINS_REPORT_TREE JENKINS_CASES_TREE ",childReports[result[" JENKINS_CASES_TREE "]]"

/* All borrowed. */
typedef struct {
    const char *result; /* "SUCCESS", "UNSTABLE", ... */
    const char *url;
    const cJSON *report; /* or NULL: the console is parsed instead */
    const char *console_path;
} JenkinsEnding;

/* Sets outcome, message, suite and whole. Only a SUCCESS without a failed test is green. */
void jenkins_result_fill(CollectorResult *result, const JobSpec *job, const JenkinsEnding *ending);
