/* libxml2, loaded on first use. Distributions link it to ICU and the C++ runtime, which cost 2 MiB
 * and some milliseconds in each process, and most of our processes never see XML. */
#pragma once

#include <libxml/parser.h>
#include <libxml/xmlwriter.h>

#define LIBXML_FUNCTIONS(ROW)                                                                      \
    ROW(xmlInitParser)                                                                             \
    ROW(xmlCreatePushParserCtxt)                                                                   \
    ROW(xmlCtxtUseOptions)                                                                         \
    ROW(xmlParseChunk)                                                                             \
    ROW(xmlStopParser)                                                                             \
    ROW(xmlFreeDoc)                                                                                \
    ROW(xmlFreeParserCtxt)                                                                         \
    ROW(xmlOutputBufferCreateIO)                                                                   \
    ROW(xmlNewTextWriter)                                                                          \
    ROW(xmlTextWriterSetIndent)                                                                    \
    ROW(xmlTextWriterStartElement)                                                                 \
    ROW(xmlTextWriterEndElement)                                                                   \
    ROW(xmlTextWriterWriteAttribute)                                                               \
    ROW(xmlTextWriterWriteFormatAttribute)                                                         \
    ROW(xmlTextWriterWriteString)                                                                  \
    ROW(xmlTextWriterWriteRawLen)                                                                  \
    ROW(xmlFreeTextWriter)

#define LIBXML_FIELD(name) __typeof__(name) *(name);

typedef struct {
    LIBXML_FUNCTIONS(LIBXML_FIELD)
} Libxml;

/* For any thread. Where the library is missing it ends the process, as the loader would have. */
const Libxml *libxml(void);
