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
/* The same as [{"rank", "bytes", "path"}], which the caller frees. */
cJSON *log_links_to_json(Page *page, const LogPlace *place);
/* Answers with part of a regular file as clean plain text. Follows no link. */
gboolean log_send_file(Page *page, const char *path, GError **error);
