/* From the hash of a test's id to its number, for millions of tests of which most are new. */
#pragma once

#include <glib.h>

#define NAME_INDEX_BATCH 64

typedef struct {
    guint32 hash;
    guint32 number; /* from 1; 0 when the slot is free */
} NameSlot;

/* Zeroed is empty. */
typedef struct {
    NameSlot *slots;
    guint64 *filter;
    gsize slot_count; /* a power of two */
    guint32 count;
    guint32 waiting[NAME_INDEX_BATCH]; /* the newest hashes, which are only in the filter yet */
    guint32 waiting_count;
} NameIndex;

/* Gives the hash the next number, starting from 1. */
void name_index_add(NameIndex *index, guint32 hash);
/* Returns each number with that hash in turn, then 0. *cursor starts as 0. */
guint32 name_index_next(NameIndex *index, guint32 hash, gsize *cursor);
void name_index_clear(NameIndex *index);
