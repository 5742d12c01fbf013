/* Follows a recursive make through its directories. */
#pragma once

#include "parsers/util/span.h"

/* Zeroed is ready. */
typedef struct {
    GPtrArray *stack; /* of char *, as make printed them */
    char *top;
    char *announced; /* by "Making check in", and not yet entered */
} MakeDirs;

/* If make wrote this line, returns what follows "make[1]: "; else NULL. */
const char *make_message(const char *line);
/* Takes the line if it is about a directory. */
gboolean make_dirs_line(MakeDirs *dirs, const char *line);
/* Borrowed: where make is, from where it was started, so the same in any workspace. */
Span make_dirs_current(const MakeDirs *dirs);
guint make_dirs_depth(const MakeDirs *dirs);
void make_dirs_clear(MakeDirs *dirs);
