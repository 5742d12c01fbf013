/* The options with which `history` and `flaky` choose among occurrences. */
#pragma once

#include "bot/report/history.h"

/* Entries for an array of GOptionEntry, which fill a static HistoryFilter. */
/* clang-format off */
#define FILTER_OPTIONS(filter, branch_help) \
    {"branch", 0, 0, G_OPTION_ARG_FILENAME, &(filter).branch, branch_help, "NAME"}, \
    {"job", 0, 0, G_OPTION_ARG_FILENAME, &(filter).job, "Only in those jobs", "JOB"}, \
    {"host", 0, 0, G_OPTION_ARG_FILENAME, &(filter).host, "Only on that host", "HOST"}
/* clang-format on */
