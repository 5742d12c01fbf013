/* Output for people: colour, aligned tables and relative times. Colour and cutting to the width
 * happen only on a terminal, so a pipe gets every word and no escape sequence. */
#pragma once

#include <stdio.h>

#include "bot/model/report.h"

typedef enum {
    COLOR_PLAIN,
    COLOR_BOLD,
    COLOR_DIM,
    COLOR_RED,
    COLOR_GREEN,
    COLOR_YELLOW,
    COLOR_CYAN
} Color;

typedef struct {
    FILE *out;
    gboolean live;   /* a terminal that can move its cursor */
    gboolean colour; /* and NO_COLOR is not set */
    int width;       /* 0: no limit */
    int height;
} Term;

/* Asks the terminal for its size as it is now. */
Term term_for(FILE *out);
/* Like fprintf. The text is cleaned, so it may hold anybody's bytes. */
void term_print(const Term *term, Color color, const char *format, ...) G_GNUC_PRINTF(3, 4);
/* Each line of text after indent spaces. */
void term_print_block(const Term *term, Color color, int indent, const char *text);
Color term_state_color(JobState state);
/* Static: "✓ passed". */
const char *term_state_word(JobState state);
/* The same for a run or one of its jobs, which may be a bisection. */
Color term_run_color(const Report *run, JobState state);
const char *term_run_word(const Report *run, JobState state);
Color term_verdict_color(Verdict verdict);
/* "3 min ago", "in 2 h". The caller frees it. */
char *term_ago(gint64 then_ms, gint64 now_ms);

typedef struct Table Table;

/* titles is "RUN|STATE|..."; with "||", a table of three columns has no heading. A
 * title that ends in "?" marks a column that a narrow terminal does without, the last first. */
Table *table_new(const char *titles);
/* Adds the next cell, made into one clean line. Rows end by themselves. */
void table_add(Table *table, Color color, const char *format, ...) G_GNUC_PRINTF(3, 4);
/* The same for a string that it frees; NULL is an empty cell. */
void table_take(Table *table, Color color, char *text);
/* The widest columns are cut until it fits. Prints nothing without rows. */
void table_print(const Table *table, const Term *term);
void table_free(Table *table);

/* Lines that are drawn again and again in one place on a terminal. */
typedef struct Screen Screen;

/* Without in_place it treats a terminal as it does a pipe, but for colour and width. */
Screen *screen_new(FILE *out, gboolean in_place);
/* Starts a frame: print it on the Term, which is borrowed, and then call screen_show. */
const Term *screen_begin(Screen *screen);
/* Replaces the frame before, cut to the terminal's size. Elsewhere than on a terminal it prints a
 * frame only when it differs from the one before. */
void screen_show(Screen *screen);
/* Erases the last frame from a terminal. */
void screen_clear(Screen *screen);
/* Leaves the last frame where it is. Accepts NULL. */
void screen_free(Screen *screen);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Table, table_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Screen, screen_free)
