/* Reads a saved log or report into a parser, undoing gzip and UTF-16. */
#include <errno.h>
#include <string.h>
#include <zlib.h>

#include "mpitally/parser.h"
#include "mpitally/util/error.h"
#include "parsers/stream/parser.h"
#include "parsers/util/recode.h"

#define READ_BYTES (64 * 1024)
#define MAX_UNPACKED_BYTES ((guint64)1 << 30)

typedef struct {
    FILE *in;
    z_stream zlib; /* holds the unread input, packed or not */
    gboolean is_gzip;
    gboolean in_member;
    gboolean damaged;
    guchar input[READ_BYTES];
    char text[READ_BYTES];
} SavedFile;

static gboolean has_input(SavedFile *file)
{
    if (file->zlib.avail_in == 0) {
        file->zlib.next_in = file->input;
        file->zlib.avail_in = fread(file->input, 1, READ_BYTES, file->in);
    }
    return file->zlib.avail_in > 0;
}

/* Not gzread(), which silently drops whatever follows the last member. Only zeros may. */
static gsize unpack(SavedFile *file)
{
    z_stream *zlib = &file->zlib;

    zlib->next_out = (Bytef *)file->text;
    zlib->avail_out = READ_BYTES;
    while (zlib->avail_out > 0 && !file->damaged && (has_input(file) || file->in_member)) {
        if (!file->in_member && *zlib->next_in == 0) {
            zlib->next_in++;
            zlib->avail_in--;
            continue;
        }
        int status = inflate(zlib, Z_NO_FLUSH);
        file->in_member = status != Z_STREAM_END;
        file->damaged = file->in_member ? status != Z_OK : inflateReset(zlib) != Z_OK;
    }
    return READ_BYTES - zlib->avail_out;
}

/* Fills file->text, and returns how much of it: 0 at the end. */
static gsize read_text(SavedFile *file)
{
    if (file->is_gzip)
        return unpack(file);

    gsize len = has_input(file) ? file->zlib.avail_in : 0;
    memcpy(file->text, file->input, len);
    file->zlib.avail_in = 0;
    return len;
}

static gboolean feed_text(Parser *parser, int rank, SavedFile *file, GError **error)
{
    g_autoptr(GString) raw = g_string_new(NULL);
    g_autoptr(GString) utf8 = g_string_new(NULL);
    gsize len = read_text(file);
    gboolean is_utf16 = !memcmp(file->text, "\xff\xfe", 2) || !memcmp(file->text, "\xfe\xff", 2);
    GIConv converter = is_utf16 ? g_iconv_open("UTF-8", "UTF-16") : NULL;
    guint64 total = 0;
    char last = '\n';
    gboolean fed = TRUE;

    if ((gintptr)converter == -1)
        return error_input(error, "this system cannot convert UTF-16");
    for (; fed && len > 0; len = read_text(file)) {
        const char *text = file->text;

        total += len;
        if (is_utf16) {
            recode(converter, 2, g_string_append_len(raw, text, (gssize)len),
                   g_string_truncate(utf8, 0));
            text = utf8->str;
            len = utf8->len;
        }
        if (len > 0)
            last = text[len - 1];
        fed = file->is_gzip && total > MAX_UNPACKED_BYTES
                  ? error_input(error, "the gzip data unpacks to more than 1 GiB, which is the "
                                       "limit; pipe a larger log through zcat")
                  : parser_feed(parser, rank, text, len, error);
    }
    if (is_utf16)
        g_iconv_close(converter);
    /* A rank's standard error may follow, and must not run into this. A rank whose file is empty
     * was there all the same. */
    return fed && parser_feed(parser, rank, "\n", rank != PARSER_MIXED && last != '\n', error);
}

gboolean parser_feed_file(Parser *parser, int rank, FILE *in, GError **error)
{
    g_autofree SavedFile *file = g_new0(SavedFile, 1);

    file->in = in;
    file->is_gzip = has_input(file) && memcmp(file->input, "\x1f\x8b\x08", 3) == 0;
    if (file->is_gzip && inflateInit2(&file->zlib, 16 + MAX_WBITS) != Z_OK)
        g_error("out of memory");

    gboolean fed = feed_text(parser, rank, file, error);
    if (file->is_gzip)
        inflateEnd(&file->zlib);
    if (file->damaged)
        parser_note_damage(parser);
    if (fed && ferror(in))
        return error_input(error, "%s", g_strerror(errno));
    return fed;
}
