/* How to make a failure happen again, as part of a page. */
#pragma once

#include "bot/web/page.h"

/* The commands, each with a copy button; nothing where there are none. */
void reproduce_add(Page *page, const Report *report, const ReportFinding *finding);
