/* The sentences of commit statuses: one line of plain text each, which the caller frees. */
#pragma once

#include "bot/triage/commit_status.h"

/* The one thing to know, in ASCII words without any name. */
char *status_text_headline(const PullStatus *status);
/* Of SITE's status: that, or the counts where all is well. */
char *status_text_site(const PullStatus *status);
/* Of a job's status. */
char *status_text_job(const PullStatus *status, const JobHistory *history);
