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
} Clip;

void clip_add(Clip *clip, const char *bytes, gsize len);
void clip_add_clip(Clip *clip, const Clip *other);
/* Clean text of at most RESULT_MAX_OUTPUT_BYTES with the cut marked, which the caller frees. */
char *clip_text(const Clip *clip);
/* Releases the memory and leaves it empty. */
void clip_clear(Clip *clip);

/* Adds a newline too. */
static inline void clip_add_line(Clip *clip, const char *text, gsize len)
{
    if (G_LIKELY(clip->len + len < clip->size)) {
        memcpy(clip->bytes + clip->len, text, len);
        clip->len += len;
        clip->bytes[clip->len++] = '\n';
        return;
    }
    clip_add(clip, text, len);
    clip_add(clip, "\n", 1);
}

static inline void clip_reset(Clip *clip)
{
    clip->len = 0;
    clip->dropped = 0;
}
