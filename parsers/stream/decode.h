/* Undoes how a log was saved: gzip, then UTF-16 and the byte order mark. */
#pragma once

#include <glib.h>

#define DECODE_MAX_UNPACKED_BYTES ((guint64)1 << 30)

typedef struct Decoder Decoder;
typedef void (*DecodeSink)(gpointer data, const char *bytes, gsize len);

Decoder *decoder_new(DecodeSink sink, gpointer data);
/* FALSE once gzip has unpacked to more than the limit. */
gboolean decoder_feed(Decoder *decoder, const char *bytes, gsize len);
/* FALSE if the gzip stream was damaged or cut off; the sink has had what could be read. */
gboolean decoder_finish(Decoder *decoder);
/* Accepts NULL. */
void decoder_free(Decoder *decoder);
