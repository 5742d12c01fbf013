/* A backoff, and the latest failure, for each row of a queue that is in the database. */
#pragma once

#include "mpitally/util/backoff.h"

typedef struct {
    Backoff backoff;
    char *error;
} Retry;

/* Counts a failure, and logs it unless it is the same as the last. Takes over message.
 * Returns whether it logged it. */
gboolean retry_fail(Retry *retry, char *message);
/* Forgets the failures. */
void retry_clear(Retry *retry);

/* A table of Retry by id, which the caller frees. */
GHashTable *retries_new(void);
/* Borrowed; a new one where that id has none. */
Retry *retries_get(GHashTable *retries, gint64 id);
/* Borrowed, or NULL where that id has not failed. */
const Retry *retries_find(GHashTable *retries, gint64 id);
/* 0 when that id is due. */
gint64 retries_wait_ms(GHashTable *retries, gint64 id);
/* Forgets all but those ids (gint64): a row can leave its queue without ever having succeeded. */
void retries_keep(GHashTable *retries, const GArray *ids);
