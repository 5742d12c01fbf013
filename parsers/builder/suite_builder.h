/* Where a format's reader reports: it merges ranks and repeats into one test each, keeps bounded
 * output, and remembers what never ended.
 *
 * Every string given is arbitrary bytes, and is cleaned and copied. A rank is 0 or more, or
 * PARSER_MIXED for a line with no tag. */
#pragma once

#include "mpitally/parser.h"
#include "parsers/builder/bounded_buffer.h"
#include "parsers/util/span.h"

/* One line of one rank, without its end, tags, timestamp, escape sequences and NULs. It may be
 * invalid UTF-8. It is valid during the call only. */
typedef struct {
    const char *text; /* ends in a NUL */
    gsize len;
    int rank;
    gboolean mixed;       /* ranks' words may be jumbled in it: no tag, or Open MPI 5's */
    gboolean overwritten; /* it ended in a lone \r, as progress does */
} Line;

typedef struct SuiteBuilder SuiteBuilder;

/* One logical test; valid as long as the builder. */
typedef struct TestCase {
    Test *test; /* set seconds and test_evidence(test) freely; status through the calls below */
    guint mark; /* the reader's own; starts as 0 */

    /* The rest is private. */
    guint open;    /* starts without a result */
    guint repeats; /* how often first_rank gave this name to builder_next */
    signed first_rank : 24;
    guint has_result : 1;
    guint dropped : 1;
    guint shown : 1; /* the log has its output, even if it passed */
    struct CaseOutput *output;
} TestCase;

/* Naming a test. group may be SPAN_NONE. A test that never gets a result ends as an error. */

/* The one test of that name, made on first use: all ranks and repeats are the same test. */
TestCase *builder_case(SuiteBuilder *builder, Span group, Span name);
/* The group for tests in that folder, whose ids then read "folder/name". The caller frees it. */
char *builder_folder_group(Span folder);
/* As builder_case, but NULL if it was never named. */
TestCase *builder_find(SuiteBuilder *builder, Span group, Span name);
/* For harnesses in which a repeated name is another test: the nth time that a rank gives a name is
 * the nth test of that name, called "name #n" from the second on. */
TestCase *builder_next(SuiteBuilder *builder, int rank, Span group, Span name);
/* Takes back what turned out not to be a test, such as a heading. */
void builder_drop(SuiteBuilder *builder, TestCase *item);

/* Results. */

/* The test now runs on that rank, whose output so far is forgotten. Each start needs a result, or
 * the test ends as an error with the output of the rank, the crash and its culprit. Several may be
 * open at once. */
void builder_start(SuiteBuilder *builder, int rank, TestCase *item);
/* The test last started on that rank, if it has no result there yet; else NULL. */
TestCase *builder_running(SuiteBuilder *builder, int rank);
/* Closes one start, if any is open. The worst status of all calls stands: error, failed, xpass,
 * xfail, passed, skipped. A bad one adds the rank, unless it is PARSER_MIXED, to ranks_failed, and
 * does builder_keep_output(); a good one forgets the rank's output. */
void builder_result(SuiteBuilder *builder, int rank, TestCase *item, TestStatus status);
/* Replaces the status and closes every start: for a retry that passed, or a summary that knows
 * better. A good status clears ranks_failed. */
void builder_overrule(SuiteBuilder *builder, TestCase *item, TestStatus status);
/* For a rank that the text names. */
void builder_blame(TestCase *item, int rank);
/* Tests that the log counts but does not name. */
void builder_unnamed(SuiteBuilder *builder, TestStatus status, guint count);

/* Evidence. The first value that is not empty stands. At the end, a bad test's missing message,
 * place and seed are taken from its output (evidence_from_output). */

void builder_message(TestCase *item, Span message);
void builder_place(TestCase *item, Span file, int line);
void builder_cause(TestCase *item, const char *cause);
void builder_selector(TestCase *item, Span selector);
/* The seed for each test that goes bad from now on. */
void builder_seed(SuiteBuilder *builder, Span seed);
/* Adds the line to its rank's pending output, which is bounded. Cheap. */
void builder_output(SuiteBuilder *builder, const Line *line);
/* Moves that rank's pending output to the end of the test's, which is bounded too. */
void builder_keep_output(SuiteBuilder *builder, int rank, TestCase *item);
/* The log shows all of this test's output, which that rank has pending. Keeps it only where a
 * pattern may fail the test. */
void builder_leave_output(SuiteBuilder *builder, int rank, TestCase *item);
gboolean builder_has_patterns(const SuiteBuilder *builder);
/* Searches text, which the log shows of the test whatever its result, for the patterns. */
void builder_search_output(SuiteBuilder *builder, TestCase *item, Span text);
/* Replaces the Format's hides_output; NULL where this log shows the output of all tests. */
void builder_hides_output(SuiteBuilder *builder, const char *remedy);
void builder_forget_output(SuiteBuilder *builder, int rank);
/* Adds text, and a newline unless it ends in one, straight to the test's output. */
void builder_append(TestCase *item, Span text);
/* The same for what a reader has gathered. Unless shown, it counts only in comparisons. */
void builder_append_buffer(TestCase *item, BoundedBuffer *text, gboolean shown);
/* What a reader gives such a buffer as its summarizes. */
gboolean builder_summarizes(const SuiteBuilder *builder);

/* The harness as a whole. The suite is finished when some run ended and none is open. */

/* A run of the harness opens on that rank. Runs are counted, so three untagged banners need three
 * ends. Starting a test, or a test's first result, opens a run where the rank has none open. */
void builder_begin(SuiteBuilder *builder, int rank);
/* The harness says how many tests it is going to run. Only for progress. */
void builder_plan(SuiteBuilder *builder, guint count);
/* Opens a run on that rank unless one is open. */
void builder_keep_open(SuiteBuilder *builder, int rank);
/* The harness printed its last word on that rank. Harmless when no run is open. */
void builder_end(SuiteBuilder *builder, int rank);
/* For a harness that every rank runs: that rank has given its whole report. Unless the first rank
 * is the only one to do so, all must. may_be_alone says that the harness's users usually silence
 * the other ranks, even where they give the number of ranks. */
void builder_reported(SuiteBuilder *builder, int rank, gboolean may_be_alone);
/* Whether a report of that rank has any test. A rank with none, beside one with some, is an error.
 */
void builder_ran(SuiteBuilder *builder, int rank, gboolean any_test);
/* It signs off without having run all its tests. why is a sentence with the remedy. */
void builder_cut_short(SuiteBuilder *builder, const char *why);
/* Counts as a sure clue, where that takes more than one line to see. */
void builder_claim(SuiteBuilder *builder);
/* Whether that rank has an open run. */
gboolean builder_is_open(SuiteBuilder *builder, int rank);
/* Adds a synthetic error such as "(totals)", once for each name; name includes the parentheses. */
TestCase *builder_problem(SuiteBuilder *builder, const char *name, const char *cause,
                          const char *format, ...) G_GNUC_PRINTF(4, 5);
/* The input is past a limit: parsing fails with this message. */
void builder_refuse(SuiteBuilder *builder, const char *format, ...) G_GNUC_PRINTF(2, 3);
gboolean builder_refused(const SuiteBuilder *builder);

/* Looking back. */

/* What the caller said, or 0. */
int builder_ranks(const SuiteBuilder *builder);
/* Tests that have a result, and unnamed ones. Takes constant time. */
void builder_count(const SuiteBuilder *builder, guint counts[TEST_STATUS_COUNT]);
/* Cases in the order of their naming, dropped ones included. */
guint builder_size(const SuiteBuilder *builder);
TestCase *builder_at(const SuiteBuilder *builder, guint index);
/* Whether any test has failed or is an error. */
gboolean builder_any_bad(const SuiteBuilder *builder);
/* The reader's own state for that rank: size zeroed bytes on first use. clear, which may be NULL,
 * releases what the state points to when the builder is freed. */
gpointer builder_rank_state(SuiteBuilder *builder, int rank, gsize size, GDestroyNotify clear);
/* Calls visit for each such state, by ascending rank. */
void builder_each_rank(SuiteBuilder *builder,
                       void (*visit)(gpointer data, int rank, gpointer rank_state), gpointer data);
