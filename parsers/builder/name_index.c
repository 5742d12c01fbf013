/* An open-addressed table behind a Bloom filter.
 *
 * With GHashTable, half the time for a million TAP lines went to cache misses in proving each name
 * new. The filter is small enough to stay in cache and proves that for 98 in 100. Those names then
 * enter the table in batches, whose misses overlap. */
#include "parsers/builder/name_index.h"

#include "parsers/util/memory.h"

#define FIRST_SLOTS 256
#define SLOTS_PER_WORD 8

/* By the hash's high bits, so that growing walks both tables in order. */
static gsize home_of(const NameIndex *index, guint32 hash)
{
    return ((guint64)hash * index->slot_count) >> 32;
}

static guint64 *word_of(const NameIndex *index, guint32 hash)
{
    return &index->filter[home_of(index, hash) / SLOTS_PER_WORD];
}

static guint64 bits_of(guint32 hash)
{
    return (guint64)1 << (hash & 63) | (guint64)1 << (hash >> 6 & 63);
}

static void place(NameIndex *index, NameSlot slot)
{
    gsize at = home_of(index, slot.hash);

    while (index->slots[at].number != 0)
        at = (at + 1) & (index->slot_count - 1);
    index->slots[at] = slot;
}

static void place_waiting(NameIndex *index)
{
    guint32 first = index->count - index->waiting_count + 1;

    for (guint32 i = 0; i < index->waiting_count; i++)
        place(index, (NameSlot){index->waiting[i], first + i});
    index->waiting_count = 0;
}

static void grow(NameIndex *index)
{
    place_waiting(index);

    g_autofree NameSlot *old = index->slots;
    gsize old_count = index->slot_count;
    index->slot_count = MAX(2 * old_count, FIRST_SLOTS);
    /* Behind the slots, the filter lies in a huge page too, and so costs no misses of the TLB. */
    index->slots = memory_new_large(index->slot_count * sizeof(NameSlot) +
                                    index->slot_count / SLOTS_PER_WORD * sizeof(guint64));
    index->filter = (guint64 *)(index->slots + index->slot_count);
    for (gsize i = 0; i < old_count; i++) {
        if (old[i].number == 0)
            continue;
        place(index, old[i]);
        *word_of(index, old[i].hash) |= bits_of(old[i].hash);
    }
}

void name_index_add(NameIndex *index, guint32 hash)
{
    if (index->count >= index->slot_count / 2)
        grow(index);
    if (index->waiting_count == NAME_INDEX_BATCH)
        place_waiting(index);
    __builtin_prefetch(&index->slots[home_of(index, hash)], 1);
    *word_of(index, hash) |= bits_of(hash);
    index->waiting[index->waiting_count++] = hash;
    index->count++;
}

guint32 name_index_next(NameIndex *index, guint32 hash, gsize *cursor)
{
    if (index->count == 0 || (*word_of(index, hash) & bits_of(hash)) != bits_of(hash))
        return 0;
    place_waiting(index);
    for (gsize home = home_of(index, hash);;) {
        const NameSlot *slot = &index->slots[(home + (*cursor)++) & (index->slot_count - 1)];
        if (slot->number == 0 || slot->hash == hash)
            return slot->number;
    }
}

void name_index_clear(NameIndex *index)
{
    g_free(index->slots);
}
