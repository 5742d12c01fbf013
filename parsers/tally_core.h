/* The core's side of a Tally: making one, and turning it into a suite. Formats do not include it.
 */
#pragma once

#include "parsers/clip.h"
#include "parsers/tally.h"

typedef struct CaseOutput {
    Clip clip;
    int rank; /* that wrote last */
} CaseOutput;

typedef struct {
    Clip output;
    Case *running;
    guint runs;          /* that are open */
    GHashTable *repeats; /* Case * to a count, for those of which this is not the first_rank */
    gpointer state;
    GDestroyNotify clear_state;
} TallyRank;

struct Tally {
    Suite *suite;
    int ranks;
    GPtrArray *blocks; /* of arrays of Case, which never move */
    guint size;
    GHashTable *names; /* a set of Case * */
    GString *group;    /* scratch */
    GString *name;
    GPtrArray *by_rank; /* of TallyRank * or NULL, at rank + 1 */
    guint counts[TEST_STATUS_COUNT];
    guint open_ranks;
    guint ended_runs;
    guint problems;
    gboolean claimed;
    char *seed;
    char *refusal;
};

/* What the log says apart from the harness. */
typedef struct {
    const Clip *all;
    const Clip *before; /* the first run */
    const Clip *after;  /* what is no run's own, since the first */
    gboolean damaged;   /* it could not all be unpacked */
} LogText;

Tally *tally_new(const char *format, int ranks);
/* Accepts NULL. */
void tally_free(Tally *tally);
/* Made on first use. */
TallyRank *tally_rank(Tally *tally, int rank);
/* Weighs all against a false green, and returns the suite, which the caller frees. */
Suite *tally_judge(Tally *tally, const LogText *log, const ParserEnd *end);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Tally, tally_free)
