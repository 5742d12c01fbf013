/* Logs on a page: links to them, or in a file that stands alone their ends. */
#pragma once

#include "bot/web/page.h"

/* One task's logs, or one test's among them. All is borrowed. */
typedef struct {
    const Build *build;
    int task;
    int ranks;
    const Evidence *evidence; /* of the test; or NULL */
} LogPlace;

/* All output, and each rank's. Past max_ranks only those that failed are added. */
void log_add_links(Page *page, const LogPlace *place, int max_ranks);
/* The same for a test that did not fail. Its suite's ranks would show other tests' errors. */
void log_add_pass_links(Page *page, const LogPlace *place, int max_ranks);
/* The links as [{"rank", "bytes", "path"}], which the caller frees. */
cJSON *log_links_to_json(Page *page, const LogPlace *place);
/* Says so if gc has removed the logs of any of these jobs. */
void log_add_removal_note(Page *page, const ReportJob *const *jobs, guint count);
/* Answers with a regular file as clean text: a part, or with the argument "all" the whole, to be
 * saved as name. Follows no link. */
gboolean log_send_file(Page *page, const char *path, const char *name, GError **error);
