/* A run's failures and changes, as sections of its page. Call these inside a transaction. */
#pragma once

#include "bot/web/page.h"

/* Those that block, or may; or else the others. */
void failures_add_section(Page *page, const Report *report, gboolean urgent);
/* What was fixed, vanished or became skipped, and rules that are out of date. */
void failures_add_changes(Page *page, const Report *report);
