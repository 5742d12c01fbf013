/* The comment on a pull request, and the summary of a check run. Call these inside a reading
 * transaction. */
#pragma once

#include "bot/store/store.h"
#include "bot/triage/commit_status.h"

/* Leaves room for the publisher's hidden marker within GitHub's 65,535 bytes. */
#define COMMENT_MAX_BYTES 65000

typedef struct {
    Store *store;
    const Config *config;
    const RepoConfig *repo;
    gint64 repo_id;
    const char *head;
    const PullStatus *pull_status; /* on that head, loaded with REPORT_FAILURES */
} CommentInput;

/* At most COMMENT_MAX_BYTES, which the caller frees; NULL where there is nothing to say.
 * Sets *bisecting to whether a bisect or an entry of a merge queue is queued or running. */
char *comment_write(const CommentInput *input, gboolean *waits);
/* One job's failures; the caller frees it. */
char *comment_job_summary(const RepoConfig *repo, const ReportJob *job);
