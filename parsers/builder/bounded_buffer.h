/* Output of any length in bounded memory: its head and its tail. */
#pragma once

#include <string.h>

#include "mpitally/result.h"

/* Zeroed is empty. */
typedef struct {
    char *bytes;
    gsize len;
    gsize size;
    guint64 dropped; /* between the head and what follows it */
} BoundedBuffer;

void bounded_buffer_add(BoundedBuffer *buffer, const char *bytes, gsize len);
void bounded_buffer_add_buffer(BoundedBuffer *buffer, const BoundedBuffer *other);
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
}
