/* Output of any length in bounded memory. The buffer has room for the head and two tails, so that
 * bytes are moved down only once for each tail's worth of input. */
#include "parsers/builder/bounded_buffer.h"

#include "mpitally/util/text.h"

#define MARK_BYTES 128
#define PART_BYTES ((gsize)(RESULT_MAX_OUTPUT_BYTES - MARK_BYTES) / 2)
#define FULL_BYTES (3 * PART_BYTES)

void bounded_buffer_add(BoundedBuffer *buffer, const char *bytes, gsize len)
{
    if (buffer->len + len > buffer->size && buffer->size < FULL_BYTES) {
        buffer->size = MIN(MAX(buffer->len + len, 2 * buffer->size), FULL_BYTES);
        buffer->bytes = g_realloc(buffer->bytes, buffer->size);
    }
    while (len > 0) {
        if (buffer->len == FULL_BYTES) {
            memcpy(buffer->bytes + PART_BYTES, buffer->bytes + 2 * PART_BYTES, PART_BYTES);
            buffer->len -= PART_BYTES;
            buffer->dropped += PART_BYTES;
        }
        gsize part = MIN(len, buffer->size - buffer->len);
        memcpy(buffer->bytes + buffer->len, bytes, part);
        buffer->len += part;
        bytes += part;
        len -= part;
    }
}

void bounded_buffer_add_buffer(BoundedBuffer *buffer, const BoundedBuffer *other)
{
    /* Where other has a gap, it holds two parts or more, which push that gap into ours. */
    bounded_buffer_add(buffer, other->bytes, other->len);
    buffer->dropped += other->dropped;
}

char *bounded_buffer_text(const BoundedBuffer *buffer)
{
    if (buffer->dropped == 0 && buffer->len <= 2 * PART_BYTES)
        return text_clip(buffer->len ? buffer->bytes : "", buffer->len, RESULT_MAX_OUTPUT_BYTES);

    g_autoptr(GString) text = g_string_new_len(buffer->bytes, PART_BYTES);
    g_autofree char *count = text_count(buffer->dropped + buffer->len - 2 * PART_BYTES);

    g_string_append_printf(text, "\n[... %s bytes cut ...]\n", count);
    g_string_append_len(text, buffer->bytes + buffer->len - PART_BYTES, PART_BYTES);
    return text_clip(text->str, text->len, RESULT_MAX_OUTPUT_BYTES);
}

void bounded_buffer_clear(BoundedBuffer *buffer)
{
    g_free(buffer->bytes);
    *buffer = (BoundedBuffer){0};
}
