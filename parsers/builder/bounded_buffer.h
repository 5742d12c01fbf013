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

void bounded_buffer_add(BoundedBuffer *clip, const char *bytes, gsize len);
void bounded_buffer_add_clip(BoundedBuffer *clip, const BoundedBuffer *other);
/* Clean text of at most RESULT_MAX_OUTPUT_BYTES with the cut marked, which the caller frees. */
char *bounded_buffer_text(const BoundedBuffer *clip);
/* Releases the memory and leaves it empty. */
void bounded_buffer_clear(BoundedBuffer *clip);

/* Adds a newline too. */
static inline void bounded_buffer_add_line(BoundedBuffer *clip, const char *text, gsize len)
{
    if (G_LIKELY(clip->len + len < clip->size)) {
        memcpy(clip->bytes + clip->len, text, len);
        clip->len += len;
        clip->bytes[clip->len++] = '\n';
        return;
    }
    bounded_buffer_add(clip, text, len);
    bounded_buffer_add(clip, "\n", 1);
}

static inline void bounded_buffer_reset(BoundedBuffer *clip)
{
    clip->len = 0;
    clip->dropped = 0;
}
