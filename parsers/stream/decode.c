/* Undoes how a log was saved, with zlib and iconv. Each stage holds back its first bytes until it
 * can tell from them what the stream is. */
#include "parsers/stream/decode.h"

#include <errno.h>
#include <string.h>
#define ZLIB_CONST
#include <zlib.h>

#define MAGIC_BYTES 3
#define BUFFER_BYTES (64 * 1024)

typedef struct {
    char bytes[MAGIC_BYTES];
    gsize len;
    gboolean known;
} Magic;

struct Decoder {
    DecodeSink sink;
    gpointer data;
    Magic packing;
    z_stream *gzip;
    gboolean member_ended;
    gboolean damaged;
    guint64 unpacked;
    Magic encoding;
    GIConv utf16;
    GByteArray *unconverted; /* set when utf16 is */
};

/* Takes bytes from the input until there are enough to judge by. */
static gboolean magic_fill(Magic *magic, const char **bytes, gsize *len)
{
    for (; *len > 0 && magic->len < MAGIC_BYTES; --*len)
        magic->bytes[magic->len++] = *(*bytes)++;
    magic->known = magic->len == MAGIC_BYTES;
    return magic->known;
}

static void convert(Decoder *decoder, const char *bytes, gsize len)
{
    GByteArray *input = g_byte_array_append(decoder->unconverted, (const guint8 *)bytes, len);
    char *in = (char *)input->data;
    gsize in_left = input->len;
    int problem = 0;

    while (in_left > 0 && problem != EINVAL) {
        char buffer[4096];
        char *out = buffer;
        gsize out_left = sizeof buffer;

        problem = g_iconv(decoder->utf16, &in, &in_left, &out, &out_left) == (gsize)-1 ? errno : 0;
        decoder->sink(decoder->data, buffer, out - buffer);
        if (problem == EILSEQ) {
            decoder->sink(decoder->data, "\xef\xbf\xbd", 3);
            in += 2;
            in_left -= 2;
        }
    }
    g_byte_array_remove_range(input, 0, input->len - in_left);
}

static void take_text(Decoder *decoder, const char *bytes, gsize len)
{
    if (!decoder->encoding.known) {
        const char *magic = decoder->encoding.bytes;

        if (!magic_fill(&decoder->encoding, &bytes, &len))
            return;
        if (memcmp(magic, "\xff\xfe", 2) == 0 || memcmp(magic, "\xfe\xff", 2) == 0) {
            decoder->utf16 = g_iconv_open("UTF-8", "UTF-16");
            if ((gintptr)decoder->utf16 != -1)
                decoder->unconverted = g_byte_array_new();
        }
        if (memcmp(magic, "\xef\xbb\xbf", 3) != 0)
            take_text(decoder, magic, MAGIC_BYTES);
    }
    if (decoder->unconverted)
        convert(decoder, bytes, len);
    else
        decoder->sink(decoder->data, bytes, len);
}

static void unpack(Decoder *decoder, const char *bytes, gsize len)
{
    z_stream *gzip = decoder->gzip;
    char buffer[BUFFER_BYTES];

    gzip->next_in = (const Bytef *)bytes;
    gzip->avail_in = len;
    while (!decoder->damaged && decoder->unpacked <= DECODE_MAX_UNPACKED_BYTES) {
        if (decoder->member_ended && gzip->avail_in == 0)
            return;
        if (decoder->member_ended)
            inflateReset(gzip);
        gzip->next_out = (Bytef *)buffer;
        gzip->avail_out = sizeof buffer;

        int status = inflate(gzip, Z_NO_FLUSH);
        decoder->member_ended = status == Z_STREAM_END;
        decoder->damaged = status != Z_OK && status != Z_STREAM_END && status != Z_BUF_ERROR;
        decoder->unpacked += sizeof buffer - gzip->avail_out;
        take_text(decoder, buffer, sizeof buffer - gzip->avail_out);
        if (gzip->avail_in == 0 && gzip->avail_out > 0)
            return;
    }
}

Decoder *decoder_new(DecodeSink sink, gpointer data)
{
    Decoder *decoder = g_new0(Decoder, 1);

    decoder->sink = sink;
    decoder->data = data;
    return decoder;
}

gboolean decoder_feed(Decoder *decoder, const char *bytes, gsize len)
{
    if (!decoder->packing.known) {
        if (!magic_fill(&decoder->packing, &bytes, &len))
            return TRUE;
        if (memcmp(decoder->packing.bytes, "\x1f\x8b\x08", 3) == 0) {
            decoder->gzip = g_new0(z_stream, 1);
            decoder->damaged = inflateInit2(decoder->gzip, 16 + MAX_WBITS) != Z_OK;
        }
        decoder_feed(decoder, decoder->packing.bytes, MAGIC_BYTES);
    }
    /* zlib and GByteArray count in 32 bits. */
    for (gsize part; len > 0; bytes += part, len -= part) {
        part = MIN(len, 16 * BUFFER_BYTES);
        if (decoder->gzip)
            unpack(decoder, bytes, part);
        else
            take_text(decoder, bytes, part);
    }
    return decoder->unpacked <= DECODE_MAX_UNPACKED_BYTES;
}

gboolean decoder_finish(Decoder *decoder)
{
    if (!decoder->packing.known)
        take_text(decoder, decoder->packing.bytes, decoder->packing.len);
    if (!decoder->encoding.known)
        decoder->sink(decoder->data, decoder->encoding.bytes, decoder->encoding.len);
    return !decoder->gzip || (decoder->member_ended && !decoder->damaged);
}

void decoder_free(Decoder *decoder)
{
    if (!decoder)
        return;
    if (decoder->gzip)
        inflateEnd(decoder->gzip);
    if (decoder->unconverted) {
        g_iconv_close(decoder->utf16);
        g_byte_array_unref(decoder->unconverted);
    }
    g_free(decoder->gzip);
    g_free(decoder);
}
