/* What is done to a record's file from outside the rank. libc alone.
 *
 * The file belongs to the code under test: open it with O_NOFOLLOW | O_NONBLOCK, and anew for each
 * look, which is what makes NFS show another node's writes. */
#pragma once

#include <unistd.h>

#include "mpitally/record.h"

static inline bool record_read_head(int fd, RecordHead *head)
{
    return pread(fd, head, sizeof *head, 0) == (ssize_t)sizeof *head && head->magic == RECORD_MAGIC;
}

/* Copies the head and the used part of each table to out, which has room for a RecordFile. That is
 * the form that parsers/launch reads. Returns its length, or 0 if this is no record. */
static inline size_t record_pack(int fd, char *out)
{
    RecordHead head, after;
    size_t length = sizeof head;

    if (!record_read_head(fd, &head))
        return 0;
    for (int table = 0; table < TABLE_COUNT; table++) {
        RecordTableShape shape = record_table_shape(table);
        size_t bytes = head.used[table] * shape.item_bytes;

        if (head.used[table] > shape.capacity)
            return 0;
        if (pread(fd, out + length, bytes, (off_t)shape.offset) != (ssize_t)bytes)
            return 0;
        length += bytes;
    }
    if (!record_read_head(fd, &after))
        return 0;
    /* A rank that went on meanwhile is not blocked, and its tables need not agree with each other,
     * unless it only repeats a test. */
    if (after.changes != head.changes)
        head.quiet_ms = head.idle_ms = 0;
    if (after.last_call != head.last_call)
        head.gaps |= GAP_TRAFFIC | GAP_ORDER;
    memcpy(out, &head, sizeof head);
    return length;
}

/* Asks the rank, on whatever node it runs, to kill itself. It does so within RECORD_TICK_MS if it
 * is still blocked. fd is open for writing. */
static inline bool record_ask_to_stop(int fd)
{
    return pwrite(fd, "", 1, sizeof(RecordFile)) == 1;
}
