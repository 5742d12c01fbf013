/* XML as a stream. libxml2 gets blocks whose bounds depend on the bytes alone, because how it
 * recovers from damage depends on them; and never an illegal character, at which it can stop. */
#include "parsers/stream/xml.h"

#include <string.h>

#include "mpitally/util/text.h"
#include "parsers/stream/libxml.h"

#define BLOCK_BYTES (32 * 1024)
#define CDATA_OPEN "<![CDATA["
#define CDATA_CLOSE "]]>"
/* libxml2 compares each attribute of an element with every other. */
#define MAX_ATTRIBUTES 20000
#define MAX_SEQUENCE_BYTES 48
/* So many NULs in a row are a piece of the file that was lost, not a test's output. */
#define HOLE_BYTES 512

struct XmlAttributes {
    const xmlChar **fields; /* five each: name, prefix, URI, value, end of value */
    int count;
};

struct XmlStream {
    const XmlHandler *handler;
    gpointer data;
    xmlParserCtxt *parser;
    GString *pending;
    GString *block;
    gboolean utf8;
    gboolean in_cdata;
    gboolean complete;
    gboolean moved; /* the parser reported something from the last block */
    gsize unread_attributes;
    gsize nuls; /* in a row, up to the last block's end */
    int depth;
    char *damage;
    const char *refusal;
};

gboolean xml_attribute(const XmlAttributes *attributes, const char *name, GString *value)
{
    g_string_truncate(value, 0);
    for (int i = 0; i < attributes->count; i++) {
        const char *const *field = (const char *const *)attributes->fields + 5 * i;
        if (field[0][0] != name[0] || strcmp(field[0], name) != 0)
            continue;
        /* As long as libxml2 substitutes no entities, it leaves each ampersand as a reference. */
        Span rest = span_between(field[3], field[4]);
        for (const char *at = NULL; (at = memchr(rest.text, '&', rest.len));) {
            g_string_append_len(value, rest.text, at + 1 - rest.text);
            rest = span_between(at + 1, field[4]);
            if (span_starts(rest, "#38;"))
                rest = span_between(at + strlen("&#38;"), field[4]);
        }
        g_string_append_len(value, rest.text, (gssize)rest.len);
        return TRUE;
    }
    return FALSE;
}

static void refuse(XmlStream *stream, const char *why)
{
    stream->refusal = why;
    libxml()->xmlStopParser(stream->parser);
}

static void on_open(void *data, const xmlChar *name, G_GNUC_UNUSED const xmlChar *prefix,
                    G_GNUC_UNUSED const xmlChar *uri, G_GNUC_UNUSED int namespace_count,
                    G_GNUC_UNUSED const xmlChar **namespaces, int count,
                    G_GNUC_UNUSED int defaulted, const xmlChar **fields)
{
    XmlStream *stream = data;

    stream->moved = TRUE;
    if (++stream->depth > XML_MAX_DEPTH)
        refuse(stream, "the XML is nested deeper than the limit of 256 levels");
    else
        stream->handler->open(stream->data, (const char *)name, &(XmlAttributes){fields, count});
}

static void on_close(void *data, const xmlChar *name, G_GNUC_UNUSED const xmlChar *prefix,
                     G_GNUC_UNUSED const xmlChar *uri)
{
    XmlStream *stream = data;

    if (stream->refusal || stream->depth == 0)
        return;
    stream->complete = --stream->depth == 0;
    stream->handler->close(stream->data, (const char *)name);
}

static void on_text(void *data, const xmlChar *text, int len)
{
    XmlStream *stream = data;

    stream->moved = TRUE;
    stream->handler->text(stream->data, (Span){(const char *)text, len});
}

static void on_entity(void *data, G_GNUC_UNUSED const xmlChar *name, G_GNUC_UNUSED int type,
                      G_GNUC_UNUSED const xmlChar *public_id,
                      G_GNUC_UNUSED const xmlChar *system_id, G_GNUC_UNUSED xmlChar *content)
{
    XmlStream *stream = data;

    /* Stopping here would free the input under libxml2's feet; without a handler that keeps it,
     * the entity stays undefined for the rest of the block. */
    stream->refusal = "the XML declares an entity, and no entity is ever expanded";
}

static void on_error(void *data, const xmlError *error)
{
    XmlStream *stream = data;

    if (error->level == XML_ERR_FATAL && !stream->damage) {
        g_autofree char *message = text_line(error->message, -1, 200);
        stream->damage = g_strdup_printf("line %d: %s", error->line, message);
    }
}

/* UTF-16 is decoded before it gets here, so a declaration of it is no longer true. */
static gboolean declares_legacy_encoding(Span head)
{
    const char *end = span_starts(head, "<?xml") ? span_find(head, "?>") : NULL;
    const char *at = end ? span_find(span_between(head.text, end), "encoding") : NULL;

    if (!at)
        return FALSE;
    at += strlen("encoding");
    at += strspn(at, " =\"'");
    return g_ascii_strncasecmp(at, "utf", 3) != 0 && g_ascii_strncasecmp(at, "us-ascii", 8) != 0 &&
           g_ascii_strncasecmp(at, "ascii", 5) != 0;
}

static void start_parser(XmlStream *stream)
{
    xmlSAXHandler sax = {
        .initialized = XML_SAX2_MAGIC,
        .startElementNs = on_open,
        .endElementNs = on_close,
        .characters = on_text,
        .ignorableWhitespace = on_text,
        .cdataBlock = on_text,
        .entityDecl = on_entity,
        .serror = (xmlStructuredErrorFunc)on_error, /* const only since 2.12 */
    };

    g_string_erase(stream->pending, 0, (gssize)strspn(stream->pending->str, " \t\r\n"));
    stream->utf8 = !declares_legacy_encoding((Span){stream->pending->str, stream->pending->len});
    stream->parser = libxml()->xmlCreatePushParserCtxt(&sax, stream, NULL, 0, NULL);
    if (!stream->parser)
        g_error("out of memory");
    libxml()->xmlCtxtUseOptions(stream->parser, XML_PARSE_RECOVER | XML_PARSE_NONET |
                                                    (stream->utf8 ? XML_PARSE_IGNORE_ENC : 0));
}

static gboolean is_legal_ascii(guchar byte)
{
    return (byte >= ' ' && byte < 0x80) || byte == '\n' || byte == '\t' || byte == '\r';
}

/* Whether eight bytes all lie between a space and 0x7F. */
static gboolean is_printable_word(const char *at)
{
    const guint64 ones = G_GUINT64_CONSTANT(0x0101010101010101);
    guint64 word = 0;

    memcpy(&word, at, sizeof word);
    return (((word - ones * ' ') | word) & ones * 0x80) == 0;
}

/* What follows an escape goes with it, so that it does not read as words of the test. */
static const char *skip_colour(const char *at, const char *end)
{
    const char *last = *at == '[' ? at + 1 + strspn(at + 1, "0123456789;?") : end;

    return last < end && g_ascii_isalpha(*last) ? last + 1 : at;
}

static void count_nul(XmlStream *stream, gboolean continues)
{
    stream->nuls = continues ? stream->nuls + 1 : 1;
    if (stream->nuls == HOLE_BYTES && !stream->damage)
        stream->damage = g_strdup("a part of it is overwritten with NULs");
}

static void copy_legal(XmlStream *stream, const char *at, const char *end)
{
    const char *start = at;

    while (at < end) {
        while (end - at >= 8 && is_printable_word(at))
            at += 8;
        if (at == end)
            break;
        guchar byte = *at;
        if (is_legal_ascii(byte) || (byte >= 0x80 && !stream->utf8)) {
            at++;
            continue;
        }
        gunichar c = byte < 0x80 ? 0 : g_utf8_get_char_validated(at, end - at);
        if (c > 0 && c <= 0x10FFFF && c != 0xFFFE && c != 0xFFFF) {
            at = g_utf8_next_char(at);
            continue;
        }
        g_string_append_len(stream->block, start, at - start);
        if (byte >= 0x80)
            g_string_append(stream->block, "\357\277\275");
        if (byte == '\0')
            count_nul(stream, at == start);
        start = at = byte == '\033' ? skip_colour(at + 1, end) : at + 1;
    }
    stream->nuls = at == start ? stream->nuls : 0;
    g_string_append_len(stream->block, start, at - start);
}

/* at is at "&#". Returns the end of a reference to an illegal character, or else NULL. */
static const char *skip_illegal_reference(const char *at, const char *end)
{
    gboolean hex = at[2] == 'x';
    char *rest = NULL;

    if (!g_ascii_isxdigit(at[2 + hex]))
        return NULL;

    guint64 c = g_ascii_strtoull(at + 2 + hex, &rest, hex ? 16 : 10);
    gboolean legal =
        c < 0x80 ? is_legal_ascii(c) : c <= 0x10FFFF && g_unichar_validate(c) && (c | 1) != 0xFFFF;
    if (legal || *rest != ';')
        return NULL;
    return c == '\033' ? skip_colour(rest + 1, end) : rest + 1;
}

/* Returns where the last CDATA mark in the text ends. */
static const char *follow_cdata(Span text, gboolean *in_cdata)
{
    const char *at = text.text;

    for (;;) {
        const char *mark = *in_cdata ? CDATA_CLOSE : CDATA_OPEN;
        const char *found = span_find(span_between(at, text.text + text.len), mark);
        if (!found)
            return at;
        at = found + strlen(mark);
        *in_cdata = !*in_cdata;
    }
}

/* Some writers put an escape as "&#27;", which is no more legal. In CDATA it is mere text. */
static void drop_illegal_references(GString *block, gboolean in_cdata)
{
    const char *end = block->str + block->len;
    const char *followed = block->str;
    const char *kept = block->str;
    char *out = block->str;

    for (const char *at = kept; (at = strstr(at, "&#"));) {
        const char *rest = skip_illegal_reference(at, end);
        if (rest) {
            follow_cdata(span_between(followed, at), &in_cdata);
            followed = rest;
        }
        if (rest && !in_cdata) {
            out = (char *)memmove(out, kept, at - kept) + (at - kept);
            kept = rest;
        }
        at = rest ? rest : at + 1;
    }
    g_string_erase(block, out - block->str, kept - out);
}

/* Where a colour code or a reference starts that may go on past the cut, or else the cut. */
static const char *back_to_sequence(const char *start, const char *cut)
{
    for (const char *at = cut; at > start && cut - at < MAX_SEQUENCE_BYTES;) {
        if (*--at == '&' || *at == '\033')
            return at;
    }
    return cut;
}

/* Follows CDATA through the pending bytes, and returns how many can go without cutting one of its
 * marks or a character in two. */
static gsize find_cut(XmlStream *stream)
{
    const char *start = stream->pending->str;
    const char *end = start + stream->pending->len;
    const char *at = follow_cdata(span_between(start, end), &stream->in_cdata);
    const char *cut = end - MIN(strlen(CDATA_OPEN), (gsize)(end - at));
    for (int i = 0; i < 3 && cut > at && ((guchar)*cut & 0xC0) == 0x80; i++)
        cut--;
    return back_to_sequence(at, cut) - start;
}

static void count_unread_attributes(XmlStream *stream)
{
    if (stream->moved) {
        stream->unread_attributes = 0;
        return;
    }
    for (const char *at = strchr(stream->block->str, '='); at; at = strchr(at, '=')) {
        at += 1 + strspn(at + 1, " \t\r\n");
        stream->unread_attributes += *at == '"' || *at == '\'';
    }
    if (stream->unread_attributes > MAX_ATTRIBUTES)
        refuse(stream, "an XML element has more than the limit of 20,000 attributes");
}

static void send_block(XmlStream *stream, gboolean last)
{
    if (!stream->parser)
        start_parser(stream);

    gboolean starts_in_cdata = stream->in_cdata;
    gsize cut = find_cut(stream);
    if (last)
        cut = stream->pending->len;
    g_string_truncate(stream->block, 0);
    copy_legal(stream, stream->pending->str, stream->pending->str + cut);
    drop_illegal_references(stream->block, starts_in_cdata);
    g_string_erase(stream->pending, 0, (gssize)cut);
    /* libxml2 searches an open section from its start for every block, and gives up at 10 MB. */
    if (stream->in_cdata)
        g_string_append(stream->block, last ? CDATA_CLOSE : CDATA_CLOSE CDATA_OPEN);
    stream->moved = FALSE;
    libxml()->xmlParseChunk(stream->parser, stream->block->str, (int)stream->block->len, 0);
    count_unread_attributes(stream);
}

XmlStream *xml_stream_new(const XmlHandler *handler, gpointer data)
{
    XmlStream *stream = g_new0(XmlStream, 1);

    stream->handler = handler;
    stream->data = data;
    stream->pending = g_string_new(NULL);
    stream->block = g_string_new(NULL);
    return stream;
}

void xml_stream_feed(XmlStream *stream, const char *bytes, gsize len)
{
    while (len > 0 && !stream->refusal) {
        gsize taken = MIN(len, BLOCK_BYTES - stream->pending->len);
        g_string_append_len(stream->pending, bytes, (gssize)taken);
        bytes += taken;
        len -= taken;
        if (stream->pending->len == BLOCK_BYTES)
            send_block(stream, FALSE);
    }
}

void xml_stream_finish(XmlStream *stream)
{
    if (!stream->refusal)
        send_block(stream, TRUE);
    /* Told that the input has ended, libxml2 would make up the rest of a tag that is cut. */
    if (!stream->refusal && stream->complete)
        libxml()->xmlParseChunk(stream->parser, NULL, 0, 1);
}

gboolean xml_stream_complete(const XmlStream *stream)
{
    return stream->complete;
}

const char *xml_stream_damage(const XmlStream *stream)
{
    return stream->damage;
}

const char *xml_stream_refusal(const XmlStream *stream)
{
    return stream->refusal;
}

void xml_stream_free(XmlStream *stream)
{
    if (stream->parser) {
        /* libxml2 makes a document of its own for entity declarations. */
        libxml()->xmlFreeDoc(stream->parser->myDoc);
        libxml()->xmlFreeParserCtxt(stream->parser);
    }
    g_string_free(stream->pending, TRUE);
    g_string_free(stream->block, TRUE);
    g_free(stream->damage);
    g_free(stream);
}
