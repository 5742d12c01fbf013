/* Hands each line to the formats that may want it, and in the end says which one wrote the log.
 * format.h gives the rules. */
#pragma once

#include "parsers/builder/internal.h"
#include "parsers/formats/format.h"

typedef struct FormatReader FormatReader;

struct FormatReader {
    const Format *format;
    SuiteBuilder *builder; /* NULL until its first clue */
    gpointer state;
    Confidence confidence; /* the best so far */
    gboolean listed;       /* the user named it as one of several that wrote the log */
    FormatReader *outer;   /* a runner of programs that was under way when this one became sure */
};

typedef struct {
    FormatReader *readers;
    guint count;
    int ranks;
    gboolean summarizes;
    const OutputPatterns *patterns; /* or NULL */
    gboolean shows_output;          /* as in ParserOptions */
    FormatReader *echoed; /* the last to become the owner, if echoer may be printing its lines */
    FormatReader *echoer;
    FormatReader *given; /* no detection: it gets everything */
    FormatReader *owner; /* it is sure, and its run is open */
} Detector;

void detector_init(Detector *detector, int ranks);
/* Ends detection in favour of that format. */
void detector_give(Detector *detector, const Format *format, const CustomFormat *custom);
/* Says that this format is one of several in the log, so that those are no rivals. */
void detector_list(Detector *detector, const Format *format);
/* Writes to the line's text, and leaves it as it was. */
void detector_line(Detector *detector, const Line *line);
/* The reader with the best claim so far, or NULL. */
const FormatReader *detector_leader(const Detector *detector);
/* Finishes every reader. Sets *winner, to NULL for an unknown format; FALSE if that is ambiguous.
 * With tests_optional, a mere hint does not make a program's chatter an unfinished harness. */
gboolean detector_finish(Detector *detector, gboolean tests_optional, const FormatReader **winner,
                         GError **error);
/* After detector_finish: whether the reader found a harness of its own in the log. */
gboolean detector_found(const FormatReader *reader);
/* How many results so far would fail a harness, by all the readers together. */
guint64 detector_failures(const Detector *detector);
/* Borrowed: why some reader refuses the input, or NULL. */
const char *detector_refusal(const Detector *detector);
void detector_clear(Detector *detector);
