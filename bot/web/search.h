/* The answer to a search that fits no single test. */
#pragma once

#include "bot/web/page.h"

#define SEARCH_MAX_FOUND 100

/* labels are those of tests, and run_ids is of gint64. Call it inside a transaction. */
void search_show(Page *page, const char *text, GStrv labels, const GArray *run_ids);
