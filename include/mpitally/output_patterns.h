/* A suite's fail_on and pass_on: what a test's output must not, and must, contain. */
#pragma once

#include <glib.h>

/* The error of a suite whose log lacks the output that the patterns are for. */
#define OUTPUT_NOT_SHOWN "(output not shown)"
/* The cause of a test that failed by a pattern. */
#define CAUSE_OUTPUT "output"

/* Either may be NULL. */
typedef struct {
    GRegex *fail_on;
    GRegex *pass_on;
} OutputPatterns;

/* What some output held. Zeroed is nothing. */
typedef struct {
    char *forbidden; /* the first line that fits fail_on */
    gboolean has_wanted;
} OutputMatches;

/* Either pattern may be NULL. patterns must be cleared even where this fails. */
gboolean output_patterns_init(OutputPatterns *patterns, const char *fail_on, const char *pass_on,
                              GError **error);
void output_patterns_clear(OutputPatterns *patterns);
/* Searches each line of text, which is arbitrary bytes. */
void output_patterns_search(const OutputPatterns *patterns, const char *text, gsize len,
                            OutputMatches *matches);
/* Why a test with that output fails, which the caller frees; or NULL. */
char *output_patterns_explain(const OutputPatterns *patterns, const OutputMatches *matches);

/* Adds from to to, and empties it. */
void output_matches_move(OutputMatches *to, OutputMatches *from);
void output_matches_clear(OutputMatches *matches);

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(OutputPatterns, output_patterns_clear)
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(OutputMatches, output_matches_clear)
