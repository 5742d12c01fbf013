/* Splits decoded bytes into clean lines, each of one rank. */
#pragma once

#include "parsers/builder/suite_builder.h"

#define LINES_MAX_BYTES (1024 * 1024)

typedef struct Lines Lines;
typedef void (*LineSink)(gpointer data, const Line *line);

/* With PARSER_MIXED it looks for rank tags. ranks is how many there are, or 0. */
Lines *lines_new(int rank, int ranks, LineSink sink, gpointer data);
void lines_feed(Lines *lines, const char *bytes, gsize len);
/* Hands over the lines that have no end. */
void lines_finish(Lines *lines);
/* Accepts NULL. */
void lines_free(Lines *lines);

/* For the sink, when the line in hand opens a harness's run: from now on only the kinds of tag and
 * timestamp that this line had are taken as such, since a test may itself print "0: " or the time.
 * Open MPI's tags cannot be mistaken, and are taken unless verbatim is set. */
void lines_settle(Lines *lines, gboolean verbatim);
void lines_unsettle(Lines *lines);
