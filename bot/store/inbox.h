/* Commands that wait to be handled, and the record of those that were. */
#pragma once

#include "bot/store/store.h"

/* The strings are other people's text: clean them on their way out. */
typedef struct {
    gint64 at_ms;  /* when it was handled */
    char *who;     /* NULL for a deleted account */
    char *text;    /* as typed, or "(push)" for a head that got no automatic run */
    char *outcome; /* pending, done, refused or ignored */
    char *detail;  /* what was done, or why not: one line of Markdown that reads well as text */
    gint64 run_id; /* or 0 */
} CommandRecord;

/* A pull request's commands, oldest first: an array of CommandRecord * that the caller frees. */
GPtrArray *inbox_records(Store *store, gint64 repo_id, gint64 number);
