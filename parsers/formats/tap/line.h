/* The lines of TAP and of prove, one by one. tap.c puts them together. Text ends in a NUL. */
#pragma once

#include "parsers/formats/format.h"

typedef struct {
    TestStatus status; /* with its directive applied */
    int number;        /* 0 when it has none */
    Span name;         /* still escaped */
    Span reason;       /* of the directive */
    float seconds;     /* negative when unknown */
} TapPoint;

gboolean tap_read_point(Span text, TapPoint *point);
/* "1..4". Sets *skip to the reason of "1..0 # SKIP reason", and else to NULL. */
gboolean tap_read_plan(const char *text, int *count, const char **skip);
/* prove's "t/file.t ..... ". Returns what follows, or NULL. */
const char *tap_read_file(const char *text, Span *file);
/* Undoes \# and \\, into buffer where there are any. */
Span tap_unescape(Span name, GString *buffer);

/* Picks the message, the place and the time from what follows a point. Zeroed is ready. */
typedef struct {
    GString *message;
    guint message_lines;
    gboolean from_yaml;
    gsize text_indent; /* of the key whose block of text is being read, plus one; else 0 */
    char *file;
    int line;
} TapNotes;

void tap_notes_comment(TapNotes *notes, const char *comment);
void tap_notes_yaml(TapNotes *notes, const char *line, TestCase *item);
/* Gives them to the test, which may be NULL, and leaves the notes ready again. */
void tap_notes_end(TapNotes *notes, TestCase *item);
