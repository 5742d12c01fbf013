/* Output of any length in bounded memory. The buffer has room for the head and two tails, so that
 * bytes are moved down only once for each tail's worth of input. */
#include "parsers/builder/bounded_buffer.h"

#include "mpitally/util/text.h"

#define MARK_BYTES 128
#define PART_BYTES ((gsize)(RESULT_MAX_OUTPUT_BYTES - MARK_BYTES) / 2)
#define FULL_BYTES (3 * PART_BYTES)

/* Output that is never cut, as nearly all is, costs no summary. */
static Summary *update_summary(BoundedBuffer *buffer)
{
    static const char unknown[] = "\n[... some bytes cut ...]\n";

    if (!buffer->summary) {
        buffer->summary = summary_new();
        if (buffer->dropped)
            summary_feed(buffer->summary, unknown, strlen(unknown));
    }
    if (buffer->len > buffer->summarized)
        summary_feed(buffer->summary, buffer->bytes + buffer->summarized,
                     buffer->len - buffer->summarized);
    buffer->summarized = buffer->len;
    return buffer->summary;
}

static void store(BoundedBuffer *buffer, const char *bytes, gsize len, gboolean summarize)
{
    if (buffer->len + len > buffer->size && buffer->size < FULL_BYTES) {
        buffer->size = MIN(MAX(buffer->len + len, 2 * buffer->size), FULL_BYTES);
        buffer->bytes = g_realloc(buffer->bytes, buffer->size);
    }
    while (len > 0) {
        if (buffer->len == FULL_BYTES) {
            if (summarize)
                update_summary(buffer);
            memcpy(buffer->bytes + PART_BYTES, buffer->bytes + 2 * PART_BYTES, PART_BYTES);
            buffer->len -= PART_BYTES;
            buffer->summarized = summarize ? buffer->len : 0;
            buffer->dropped += PART_BYTES;
        }
        gsize part = MIN(len, buffer->size - buffer->len);
        memcpy(buffer->bytes + buffer->len, bytes, part);
        buffer->len += part;
        bytes += part;
        len -= part;
    }
}

void bounded_buffer_add(BoundedBuffer *buffer, const char *bytes, gsize len)
{
    store(buffer, bytes, len, buffer->summarizes);
}

void bounded_buffer_add_unshown(BoundedBuffer *buffer, BoundedBuffer *other)
{
    summary_merge(update_summary(buffer), update_summary(other));
}

void bounded_buffer_add_buffer(BoundedBuffer *buffer, BoundedBuffer *other)
{
    if (!other->dropped) {
        bounded_buffer_add(buffer, other->bytes, other->len);
        return;
    }
    bounded_buffer_add_unshown(buffer, other);
    /* Where other has a gap, it holds two parts or more, which push that gap into ours. */
    store(buffer, other->bytes, other->len, FALSE);
    buffer->summarized = buffer->len;
    buffer->dropped += other->dropped;
}

char *bounded_buffer_summary(BoundedBuffer *buffer, const char *text)
{
    return buffer->summary || output_is_cut(text) ? summary_text(update_summary(buffer)) : NULL;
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
    summary_free(buffer->summary);
    *buffer = (BoundedBuffer){0};
}
