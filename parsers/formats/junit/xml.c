/* XML as a stream. libxml2 gets blocks whose bounds depend on the bytes alone, because how it
 * recovers from damage depends on them; and never an illegal character, at which it can stop. */
#include "parsers/formats/junit/xml.h"

#include <libxml/parser.h>
#include <string.h>

#include "mpitally/util/text.h"
#include "parsers/util/recode.h"

#define BLOCK_BYTES (32 * 1024)
/* libxml2 compares each attribute of an element with every other. */
#define MAX_ATTRIBUTES 20000
#define MAX_SEQUENCE_BYTES 48
/* So many NULs in a row are a piece of the file that was lost, not a test's output. */
#define HOLE_BYTES 512

/* Where markup and references are mere text. */
typedef struct {
    const char *open;
    const char *close;
} Section;

static const Section sections[] = {{"<![CDATA[", "]]>"}, {"<!--", "-->"}, {"<?", "?>"}};
#define CDATA (&sections[0])

struct XmlAttributes {
    const xmlChar **fields; /* five each: name, prefix, URI, value, end of value */
    int count;
};

struct XmlStream {
    const XmlHandler *handler;
    gpointer data;
    xmlParserCtxt *parser;
    GIConv converter; /* NULL for UTF-8 */
    GString *raw;
    GString *pending;       /* converted */
    const Section *section; /* that is open, or NULL */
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
    xmlStopParser(stream->parser);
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

/* UTF-16 is decoded before it gets here, so a declaration of it is no longer true. An encoding that
 * is unknown is read as UTF-8, which keeps the markup. */
static GIConv open_converter(Span head)
{
    const char *end = span_starts(head, "<?xml") ? span_find(head, "?>") : NULL;
    const char *at = end ? span_find(span_between(head.text, end), "encoding") : NULL;

    if (!at)
        return NULL;
    at += strlen("encoding");
    at += strspn(at, " =\"'");

    g_autofree char *name = g_ascii_strdown(at, (gssize)strcspn(at, "\"'"));
    if (text_starts(name, "utf") || strstr(name, "ascii"))
        return NULL;
    GIConv converter = g_iconv_open("UTF-8", name);
    return (gintptr)converter == -1 ? NULL : converter;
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

    g_string_erase(stream->raw, 0, (gssize)strspn(stream->raw->str, " \t\r\n"));
    stream->converter = open_converter(span_of_string(stream->raw));
    xmlInitParser();
    stream->parser = xmlCreatePushParserCtxt(&sax, stream, NULL, 0, NULL);
    if (!stream->parser)
        g_error("out of memory");
    xmlCtxtUseOptions(stream->parser, XML_PARSE_RECOVER | XML_PARSE_NONET | XML_PARSE_IGNORE_ENC);
}

static gboolean is_legal(guint64 c)
{
    if (c < ' ')
        return c == '\n' || c == '\t' || c == '\r';
    return c <= 0x10FFFF && g_unichar_validate(c) && (c | 1) != 0xFFFF;
}

/* Returns the end of the illegal character at at, or of a reference to one such as "&#27;"; else
 * at. The rest of a colour code goes with its escape. text_clean() would take markup too. */
static const char *skip_illegal(const XmlStream *stream, const char *at)
{
    char *last = (char *)at;
    guint64 c = (guchar)*at;

    if (!stream->section && text_starts(at, "&#") && g_ascii_isxdigit(at[2 + (at[2] == 'x')])) {
        c = g_ascii_strtoull(at + 2 + (at[2] == 'x'), &last, at[2] == 'x' ? 16 : 10);
        if (*last != ';')
            return at;
    } else if (text_starts(at, "\357\277\276") || text_starts(at, "\357\277\277")) {
        return at + 3;
    }
    if (is_legal(c))
        return at;

    const char *letter =
        c == '\033' && last[1] == '[' ? last + 2 + strspn(last + 2, "0123456789;?") : "";
    return (g_ascii_isalpha(*letter) ? letter : last) + 1;
}

/* Returns the length of the mark at at that opens or closes a section, or else 1. */
static gsize follow_sections(XmlStream *stream, const char *at)
{
    const Section *open = stream->section;

    if (open && text_starts(at, open->close)) {
        stream->section = NULL;
        return strlen(open->close);
    }
    for (guint i = 0; !open && *at == '<' && i < G_N_ELEMENTS(sections); i++) {
        if (text_starts(at, sections[i].open)) {
            stream->section = &sections[i];
            return strlen(sections[i].open);
        }
    }
    return 1;
}

static gboolean is_plain(guchar byte)
{
    if (byte >= 'a')
        return byte <= '~';
    return byte >= ' ' && byte != '&' && byte != '<' && byte != ']' && byte != '-' && byte != '?';
}

/* Takes about len pending bytes, cutting nothing in two. Returns them as legal UTF-8, which the
 * caller frees. */
static char *take_legal(XmlStream *stream, gsize len)
{
    char *start = stream->pending->str;
    char *out = start;
    const char *at = start;
    const char *end = start + len;

    while (at < end || ((guchar)*at & 0xC0) == 0x80) {
        const char *plain = at;

        /* Nearly all bytes are neither illegal nor the start of a mark. */
        while (at < end && is_plain(*at))
            at++;
        out = (char *)memmove(out, plain, at - plain) + (at - plain);
        stream->nuls = at > plain ? 0 : stream->nuls;
        if (at == end && at > plain)
            continue;

        const char *rest = skip_illegal(stream, at);
        stream->nuls = *at ? 0 : stream->nuls + 1;
        if (stream->nuls == HOLE_BYTES && !stream->damage)
            stream->damage = g_strdup("a part of it is overwritten with NULs");
        for (gsize kept = rest == at ? follow_sections(stream, at) : 0; kept > 0; kept--)
            *out++ = *rest++;
        at = rest;
    }
    char *legal = g_utf8_make_valid(start, out - start);
    g_string_erase(stream->pending, 0, at - start);
    return legal;
}

static void count_unread_attributes(XmlStream *stream, const char *block)
{
    if (stream->moved) {
        stream->unread_attributes = 0;
        return;
    }
    for (const char *at = strchr(block, '='); at; at = strchr(at, '=')) {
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
    if (stream->converter) {
        recode(stream->converter, 1, stream->raw, stream->pending);
    } else {
        g_string_append_len(stream->pending, stream->raw->str, (gssize)stream->raw->len);
        g_string_truncate(stream->raw, 0);
    }
    gsize held = last ? 0 : MIN(stream->pending->len, MAX_SEQUENCE_BYTES);
    g_autofree char *legal = take_legal(stream, stream->pending->len - held);
    /* libxml2 searches an open section from its start for every block, and gives up at 10 MB. */
    g_autofree char *block = g_strconcat(legal, stream->section == CDATA ? CDATA->close : NULL,
                                         last ? NULL : CDATA->open, NULL);
    stream->moved = FALSE;
    xmlParseChunk(stream->parser, block, (int)strlen(block), 0);
    count_unread_attributes(stream, block);
}

XmlStream *xml_stream_new(const XmlHandler *handler, gpointer data)
{
    XmlStream *stream = g_new0(XmlStream, 1);

    stream->handler = handler;
    stream->data = data;
    stream->pending = g_string_new(NULL);
    stream->raw = g_string_new(NULL);
    return stream;
}

const char *xml_stream_feed(XmlStream *stream, const char *bytes, gsize len)
{
    while (len > 0 && !stream->refusal) {
        gsize taken = MIN(len, BLOCK_BYTES - stream->raw->len);
        g_string_append_len(stream->raw, bytes, (gssize)taken);
        bytes += taken;
        len -= taken;
        if (stream->raw->len == BLOCK_BYTES)
            send_block(stream, FALSE);
    }
    return stream->refusal;
}

XmlEnd xml_stream_finish(XmlStream *stream)
{
    if (!stream->refusal)
        send_block(stream, TRUE);
    /* Told that the input has ended, libxml2 would make up the rest of a tag that is cut. */
    if (!stream->refusal && stream->complete)
        xmlParseChunk(stream->parser, NULL, 0, 1);
    return (XmlEnd){stream->complete, stream->damage, stream->refusal};
}

void xml_stream_free(XmlStream *stream)
{
    if (stream->parser) {
        /* libxml2 makes a document of its own for entity declarations. */
        xmlFreeDoc(stream->parser->myDoc);
        xmlFreeParserCtxt(stream->parser);
    }
    g_string_free(stream->pending, TRUE);
    g_string_free(stream->raw, TRUE);
    if (stream->converter)
        g_iconv_close(stream->converter);
    g_free(stream->damage);
    g_free(stream);
}
