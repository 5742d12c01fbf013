/* The core's side of a SuiteBuilder: making one, and turning it into a suite. Formats do not
 * include it.
 */
#pragma once

#include "mpitally/output_patterns.h"
#include "parsers/builder/bounded_buffer.h"
#include "parsers/builder/suite_builder.h"

typedef struct CaseOutput {
    BoundedBuffer buffer;
    int rank; /* that wrote last */
    OutputMatches matches;
} CaseOutput;

typedef struct {
    BoundedBuffer output;
    OutputMatches matches; /* in that output */
    TestCase *running;
    guint runs; /* that are open */
    gboolean has_ended;
    guint reports;
    gboolean ran_some; /* by one of its reports */
    gboolean ran_none;
    GHashTable *repeats; /* Case * to a count, for those of which this is not the first_rank */
    gpointer state;
    GDestroyNotify clear_state;
} BuilderRank;

struct SuiteBuilder {
    Suite *suite;
    int ranks;
    GPtrArray *cases;  /* of TestCase *, in the order of suite->tests */
    GHashTable *by_id; /* Test * to TestCase * */
    GString *group;    /* of the test that is being looked up */
    GString *name;
    GPtrArray *by_rank; /* of BuilderRank * or NULL, at rank + 1 */
    guint counts[TEST_STATUS_COUNT];
    /* For builder_peek; the unused places, at the end, are NULL. */
    TestCase *started[PEEK_MAX_RUNNING];
    TestCase *failed[PEEK_MAX_FAILURES];
    guint planned;
    guint open_ranks;
    guint ended_runs;
    guint problems;
    gboolean summarizes;            /* as in ParserOptions */
    guint64 failures;               /* results that fail a harness, repeats included */
    const OutputPatterns *patterns; /* or NULL */
    const char *hides_output;       /* as in Format, until the log shows otherwise */
    gboolean claimed;
    gboolean may_be_alone;
    char *seed;
    char *refusal;
};

/* What make did after its last error. */
typedef enum {
    MAKE_WENT_ON, /* or had nothing more to do */
    MAKE_LEFT_FOLDERS,
    MAKE_STOPPED_UNLESS_CTEST, /* CMake's target "test" only runs ctest */
    MAKE_STOPPED,
} MakeProgress;

/* What the log says apart from the harness. */
typedef struct {
    const BoundedBuffer *all;
    const BoundedBuffer *before; /* the first run */
    const BoundedBuffer *after;  /* what is no run's own, since the first */
    const char *compiler_error;
    const char *make_error; /* that no test explains */
    MakeProgress make_progress;
    const char *forbidden;  /* the first line that fits fail_on */
    gboolean has_test_logs; /* as in FormatTraits */
    gboolean damaged;       /* it could not all be unpacked */
    int sources;            /* one more than the highest rank that has a stream of its own */
    gboolean all_ranks_write;
    gboolean of_programs; /* each test is a program, perhaps under a launcher of its own */
} LogText;

SuiteBuilder *builder_new(const char *format, int ranks);
/* Accepts NULL. */
void builder_free(SuiteBuilder *builder);
BuilderRank *builder_add_rank(SuiteBuilder *builder, int rank);
void builder_peek(const SuiteBuilder *builder, Peek *peek);
/* The sum of builder_count(). */
guint builder_total(const SuiteBuilder *builder);
/* Only where it has patterns. */
void builder_apply_patterns(SuiteBuilder *builder, const LogText *log, const ParserEnd *end);
/* Checks all against a false green, and returns the suite, which the caller frees. */
Suite *builder_finish(SuiteBuilder *builder, const LogText *log, const ParserEnd *end);

/* Made on first use. */
static inline BuilderRank *builder_rank(SuiteBuilder *builder, int rank)
{
    BuilderRank *own =
        (guint)(rank + 1) < builder->by_rank->len ? builder->by_rank->pdata[rank + 1] : NULL;

    return G_LIKELY(own) ? own : builder_add_rank(builder, rank);
}

G_DEFINE_AUTOPTR_CLEANUP_FUNC(SuiteBuilder, builder_free)
