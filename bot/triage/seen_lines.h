/* The lines of all failing tries of a test, on both sides, and how often each try has each. */
#pragma once

#include "bot/triage/launcher_lines.h"

typedef enum { SIDE_HEAD, SIDE_BASE, SIDE_COUNT } Side;

typedef struct {
    char *text;  /* normalised; NULL once it has become a part of another */
    char *shown; /* as it was first printed */
    LineKind kind;
    gboolean is_merged; /* of several */
    guint counts[];     /* for each try, those of the head first */
} SeenLine;

typedef struct {
    guint tries[SIDE_COUNT];
    GPtrArray *lines; /* of SeenLine *, in the order in which they were first seen */
    GHashTable *by_text;
} SeenLines;

/* What the tries of one side have of something that is counted. */
typedef struct {
    guint tries; /* that have it */
    guint least; /* among those */
    guint most;
} Spread;

SeenLines *seen_lines_new(guint head_tries, guint base_tries);
void seen_lines_free(SeenLines *seen);
/* Borrowed; made on first use, with all counts 0. */
SeenLine *seen_lines_get(SeenLines *seen, const char *text, const char *shown, LineKind kind);
void seen_lines_add_counts(const SeenLines *seen, SeenLine *to, const SeenLine *from, guint times);
/* Adds the counts of line to the line with that text, and takes line out. */
void seen_lines_rename(SeenLines *seen, SeenLine *line, const char *text);
void seen_lines_remove(SeenLines *seen, SeenLine *line);
/* counts has one number for each try, as in a SeenLine. */
Spread seen_lines_spread(const SeenLines *seen, const guint *counts, Side side);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(SeenLines, seen_lines_free)
