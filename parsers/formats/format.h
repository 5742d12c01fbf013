/* What a harness's reader implements: one file under formats/, and one row in formats/table.c.
 *
 * The core decodes the log, splits it by rank and into lines, and cleans them. A reader reports
 * what it sees to a SuiteBuilder (suite_builder.h), which merges ranks and repeats. The core then
 * checks the whole: exit status, tests that never ended, a harness that never ended, no tests, host
 * faults.
 *
 * Detection never goes back. A reader is created at the first line for which its sniff gives any
 * clue, and gets that line and the later ones. From a sure clue, and for as long as its run is open
 * (builder_begin to builder_end), it alone gets lines: that is how a harness inside another stays
 * mere output. Two formats with sure clues and tests make the log ambiguous. */
#pragma once

#include "parsers/builder/suite_builder.h"
#include "parsers/util/span.h"

typedef enum {
    CONFIDENCE_NONE,
    CONFIDENCE_WAKE, /* says nothing, but the reader needs it: "make: Entering directory" */
    CONFIDENCE_HINT, /* counts only where no format is sure: "PASS: x", "Testing x" */
    CONFIDENCE_SURE, /* hardly anything else prints it: "[==========] Running 3 tests" */
} Confidence;

typedef struct {
    const char *name;
    FormatTraits traits;
    /* It runs other programs and quotes them, as ctest does. While its run is open, lines come as
     * they are, without a search for rank tags ("3: text" is not srun's). */
    gboolean runs_programs;
    /* Its lines keep their trailing spaces, which others lose. Terminals pad lines and editors trim
     * them, so this is for a harness that cannot be read otherwise. */
    gboolean keeps_padding;
    /* Where it may leave out the output of tests that pass: how to make it show that. */
    const char *hides_output;
    /* The name of a format whose lines it may print before its own, and a test for its own. */
    const char *echoes;
    gboolean (*is_own_result)(const Line *line);
    /* Called for every line outside an open run, so it must be quick: no regex, no allocation. */
    Confidence (*sniff)(const Line *line);
    /* Returns the reader's state, which keeps the borrowed builder. Where this is NULL, the state
     * is the builder itself. */
    gpointer (*create)(SuiteBuilder *builder);
    /* Must be quick for a line that means nothing. */
    void (*line)(gpointer state, const Line *line);
    /* See parser_note_running(). May be NULL. */
    void (*running)(gpointer state, Span name);
    /* After the last line: checks totals, and settles what was pending. May be NULL. */
    void (*finish)(gpointer state);
    /* May be NULL. */
    void (*destroy)(gpointer state);

    /* A format of documents sets these two instead of sniff and line. It gets the bytes after gzip
     * and UTF-16 were undone and a BOM was dropped, so a declared UTF-16 is by then untrue. claims
     * sees the first FORMAT_HEAD_BYTES, or all if there are fewer. To refuse the input, feed or
     * finish calls builder_refuse(). Each rank may bring a document of its own. */
    gboolean (*claims)(const char *head, gsize len);
    void (*feed)(gpointer state, int rank, const char *bytes, gsize len);
} Format;

#define FORMAT_HEAD_BYTES 1024

/* NULL-terminated. */
extern const Format *const format_table[];
