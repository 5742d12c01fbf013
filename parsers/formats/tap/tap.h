/* The state that the reader of TAP (tap.c) shares with that of prove around it (prove.c). */
#pragma once

#include "parsers/formats/tap/line.h"

#define TAP_MAX_DEPTH 16

/* Plans against points. They are sums, since programs or untagged ranks may each add a stream. */
typedef struct {
    guint plans;
    guint64 planned;
    guint64 points;
    guint64 planned_numbers; /* 1 + 2 + ... for each plan, to match against the points' own */
    guint64 numbers;
    gboolean unnumbered;
} TapCount;

typedef struct {
    guint64 points;
    int planned;
    gboolean has_plan;
    gboolean failed;
} TapSubtest;

/* One rank's. */
typedef struct {
    SuiteBuilder *builder;
    int rank;
    TapCount count;
    int since_plan; /* points, for naming one that has neither name nor number */
    gint64 bare;    /* lines of just "ok" that may be points */
    gboolean bailed_out;
    TestCase *last; /* to which diagnostics belong */
    TapNotes notes;
    gsize yaml_indent; /* 0 outside a block */
    gboolean after_point;
    TapSubtest subtests[TAP_MAX_DEPTH]; /* by depth, from 1 */
    guint deepest;
    char *announced; /* by "# Subtest:" */
    GPtrArray *seen; /* of TestCase * by number, where ranks without tags may repeat a point */
    GString *buffer;

    gboolean in_prove;
    gboolean guessed; /* from headings that another program may have printed */
    guint first_case; /* of the guess */
    gsize heading_width;
    int files_seen; /* in this run of prove */
    int files_told; /* by its summary */
    gboolean in_summary;
    char *file;        /* whose lines these are, or NULL */
    gboolean file_bad; /* one of its points failed */
    gboolean file_told;
    TestStatus file_status;
    char *file_message;
    GString *strays; /* diagnostics that came apart from their point */
} TapStream;

gboolean tap_last_is_bad(const TapStream *stream);
/* Ends the diagnostics of the last point. */
void tap_end_notes(TapStream *stream);
/* What is wrong with the plan, which the caller frees; or NULL. */
char *tap_check_plan(const TapCount *count);

/* Takes the line if it is prove's own. */
gboolean prove_line(TapStream *stream, const Line *line);
/* For a comment that follows no failure, and for a point that failed. */
void prove_keep_stray(TapStream *stream, const Line *line);
void prove_use_strays(TapStream *stream, Span name);
/* Gives the file in hand, if any, its result. */
void prove_end_file(TapStream *stream);
