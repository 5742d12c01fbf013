/* Output of any length in bounded memory. The buffer has room for the head and two tails, so that
 * bytes are moved down only once for each tail's worth of input. */
#include "parsers/builder/bounded_buffer.h"

#include "mpitally/util/text.h"

#define MARK_BYTES 128
#define PART_BYTES ((gsize)(RESULT_MAX_OUTPUT_BYTES - MARK_BYTES) / 2)
#define FULL_BYTES (3 * PART_BYTES)

void bounded_buffer_add(BoundedBuffer *clip, const char *bytes, gsize len)
{
    if (clip->len + len > clip->size && clip->size < FULL_BYTES) {
        clip->size = MIN(MAX(clip->len + len, 2 * clip->size), FULL_BYTES);
        clip->bytes = g_realloc(clip->bytes, clip->size);
    }
    while (len > 0) {
        if (clip->len == FULL_BYTES) {
            memcpy(clip->bytes + PART_BYTES, clip->bytes + 2 * PART_BYTES, PART_BYTES);
            clip->len -= PART_BYTES;
            clip->dropped += PART_BYTES;
        }
        gsize part = MIN(len, clip->size - clip->len);
        memcpy(clip->bytes + clip->len, bytes, part);
        clip->len += part;
        bytes += part;
        len -= part;
    }
}

void bounded_buffer_add_clip(BoundedBuffer *clip, const BoundedBuffer *other)
{
    /* Where other has a gap, it holds two parts or more, which push that gap into ours. */
    bounded_buffer_add(clip, other->bytes, other->len);
    clip->dropped += other->dropped;
}

char *bounded_buffer_text(const BoundedBuffer *clip)
{
    if (clip->dropped == 0 && clip->len <= 2 * PART_BYTES)
        return text_clip(clip->len ? clip->bytes : "", clip->len, RESULT_MAX_OUTPUT_BYTES);

    g_autoptr(GString) text = g_string_new_len(clip->bytes, PART_BYTES);
    g_autofree char *count = text_count(clip->dropped + clip->len - 2 * PART_BYTES);

    g_string_append_printf(text, "\n[... %s bytes cut ...]\n", count);
    g_string_append_len(text, clip->bytes + clip->len - PART_BYTES, PART_BYTES);
    return text_clip(text->str, text->len, RESULT_MAX_OUTPUT_BYTES);
}

void bounded_buffer_clear(BoundedBuffer *clip)
{
    g_free(clip->bytes);
    *clip = (BoundedBuffer){0};
}
