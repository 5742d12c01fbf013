/* Each rank's last MPI calls, side by side. */
#pragma once

#include "bot/web/page.h"

/* Nothing where the evidence has none. */
void last_calls_add_table(Page *page, const Evidence *evidence, gboolean open);
