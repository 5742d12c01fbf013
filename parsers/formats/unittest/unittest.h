/* What the reader of unittest has seen, for summary.c to draw the conclusions. */
#pragma once

#include "parsers/formats/unittest/line.h"

/* Of one test; a TestCase's mark is its index plus one. */
typedef struct {
    TestCase *item;
    guint starts;                    /* on all ranks */
    guint jumbled_starts;            /* those in lines that may mix ranks */
    guint votes[TEST_STATUS_COUNT];  /* outcomes beside its name */
    guint placed[TEST_STATUS_COUNT]; /* outcomes that are its own by their rank's place */
    guint reported;                  /* a bit for each status of which it has a block */
    int message_rank;
    gboolean is_fixture;
} UnittestNote;

/* Of one rank. All lines that may mix ranks share the one of PARSER_MIXED. */
typedef struct {
    GPtrArray *open; /* of TestCase *: announced and without an outcome, the newest last */
    TestCase *newest;
    TestCase *unpassed;     /* the test that has just had an outcome other than "ok", or NULL */
    TestStatus weak_status; /* an outcome glued to output: it counts if no better one follows */
    char *weak_reason;      /* set while there is one */
    gboolean wants_docstring;
    guint64 starts;  /* of real tests */
    guint64 repeats; /* those of them that may only bring a test's second outcome */
    guint64 outcomes[TEST_STATUS_COUNT];
    guint64 blocks; /* of failures and errors */
    guint64 ran;
    guint64 totals[TEST_STATUS_COUNT];
    guint summaries;
    guint awaited; /* "Ran" lines whose "OK" or "FAILED" is still to come */
    int first_ran;
    gboolean rans_differ;
    gboolean said_failed;

    /* These are the rank's own even where the above are shared. */
    char *doubtful; /* the line before, if that may have been an announcement */
    guint position; /* the mark of the last test for which it had an outcome */
    gboolean is_counted;
    gboolean after_rule;
    gboolean in_report;
    TestCase *block;
    Traceback traceback;
} UnittestRank;

typedef struct {
    SuiteBuilder *builder;
    GArray *notes;
    gboolean newer_form; /* see UnittestName */

    /* For Open MPI 5's tags. */
    guint tagged_ranks;
    guint newest;                    /* the mark of the test that was announced last */
    guint reached;                   /* and of the last that all ranks have announced */
    const UnittestRank *last_to_end; /* whose outcome ended the line before, or NULL */
} Unittest;

static inline UnittestNote *unittest_note(const Unittest *reader, const TestCase *item)
{
    return &g_array_index(reader->notes, UnittestNote, item->mark - 1);
}

void unittest_settle(Unittest *reader);
