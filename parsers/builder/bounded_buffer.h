/* Output of any length in bounded memory: its head and its tail. */
#pragma once

#include <string.h>

#include "mpitally/result.h"
#include "mpitally/summary.h"

/* Zeroed is empty. */
typedef struct {
    char *bytes;
    gsize len;
    gsize size;
    guint64 dropped;     /* between the head and what follows it */
    gboolean summarizes; /* set by the owner: what is dropped must still be known */
    Summary *summary;    /* once any is: of all but the bytes after summarized */
    gsize summarized;
} BoundedBuffer;

void bounded_buffer_add(BoundedBuffer *buffer, const char *bytes, gsize len);
void bounded_buffer_add_buffer(BoundedBuffer *buffer, BoundedBuffer *other);
/* Adds other's lines to the summary alone. */
void bounded_buffer_add_unshown(BoundedBuffer *buffer, BoundedBuffer *other);
/* For Evidence, given the buffer's text: NULL where that has every line. The caller frees it. */
char *bounded_buffer_summary(BoundedBuffer *buffer, const char *text);
/* Clean text of at most RESULT_MAX_OUTPUT_BYTES with the cut marked, which the caller frees. */
char *bounded_buffer_text(const BoundedBuffer *buffer);
/* Releases the memory and leaves it empty. */
void bounded_buffer_clear(BoundedBuffer *buffer);

/* Adds a newline too. */
static inline void bounded_buffer_add_line(BoundedBuffer *buffer, const char *text, gsize len)
{
    if (G_LIKELY(buffer->len + len < buffer->size)) {
        memcpy(buffer->bytes + buffer->len, text, len);
        buffer->len += len;
        buffer->bytes[buffer->len++] = '\n';
        return;
    }
    bounded_buffer_add(buffer, text, len);
    bounded_buffer_add(buffer, "\n", 1);
}

static inline void bounded_buffer_reset(BoundedBuffer *buffer)
{
    buffer->len = 0;
    buffer->dropped = 0;
    buffer->summarized = 0;
    if (G_UNLIKELY(buffer->summary))
        g_clear_pointer(&buffer->summary, summary_free);
}
