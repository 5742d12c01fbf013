/* Reads XML from strangers as a stream of elements and text, through libxml2's push parser. It
 * reads on past damage where it can, expands no entity and fetches nothing. */
#pragma once

#include "parsers/util/span.h"

#define XML_MAX_DEPTH 256

typedef struct XmlStream XmlStream;
typedef struct XmlAttributes XmlAttributes;

/* Names are without their namespace prefix. Everything is valid during the call only. */
typedef struct {
    void (*open)(gpointer data, const char *name, const XmlAttributes *attributes);
    void (*close)(gpointer data, const char *name);
    void (*text)(gpointer data, Span text);
} XmlHandler;

/* The texts are borrowed from the stream. */
typedef struct {
    gboolean complete;   /* the root element was closed */
    const char *damage;  /* the first thing that is not well-formed, or NULL */
    const char *refusal; /* the limit that stopped the reading, or NULL */
} XmlEnd;

/* handler is borrowed. */
XmlStream *xml_stream_new(const XmlHandler *handler, gpointer data);
/* Any chunking gives the same calls. Returns the refusal so far, as in XmlEnd. */
const char *xml_stream_feed(XmlStream *stream, const char *bytes, gsize len);
XmlEnd xml_stream_finish(XmlStream *stream);
void xml_stream_free(XmlStream *stream);

/* Replaces value with the attribute's; FALSE, and value empty, where there is none. */
gboolean xml_attribute(const XmlAttributes *attributes, const char *name, GString *value);
