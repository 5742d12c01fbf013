/* The core's side of a Tally: making one, and turning it into a suite. Formats do not include it.
 */
#pragma once

#include "parsers/builder/bounded_buffer.h"
#include "parsers/builder/name_index.h"
#include "parsers/builder/suite_builder.h"

#define TALLY_FIRST_BLOCK 64

typedef struct CaseOutput {
    BoundedBuffer clip;
    int rank; /* that wrote last */
} CaseOutput;

typedef struct {
    BoundedBuffer output;
    Case *running;
    guint runs; /* that are open */
    gboolean has_ended;
    guint reports;
    gboolean ran_some; /* by one of its reports */
    gboolean ran_none;
    GHashTable *repeats; /* Case * to a count, for those of which this is not the first_rank */
    gpointer state;
    GDestroyNotify clear_state;
} TallyRank;

/* The index of cases by id, and the name in hand. */
typedef struct {
    NameIndex index;
    guint64 key;
    char *group;
    gsize group_len;
    char *id;
    gsize name_offset;
} Names;

void names_init(Names *names);
void names_clear(Names *names);

struct Tally {
    Suite *suite;
    int ranks;
    GPtrArray *blocks; /* of arrays of Case, which never move; each is twice the last */
    guint size;
    Names names;
    GPtrArray *by_rank; /* of TallyRank * or NULL, at rank + 1 */
    guint counts[TEST_STATUS_COUNT];
    guint open_ranks;
    guint ended_runs;
    guint problems;
    GPtrArray *outputs; /* of CaseOutput *, which cases point to */
    gboolean claimed;
    gboolean may_be_alone;
    char *seed;
    char *refusal;
};

/* What the log says apart from the harness. */
typedef struct {
    const BoundedBuffer *all;
    const BoundedBuffer *before; /* the first run */
    const BoundedBuffer *after;  /* what is no run's own, since the first */
    gboolean damaged;            /* it could not all be unpacked */
    int sources;                 /* one more than the highest rank that has a stream of its own */
    gboolean all_ranks_write;
    gboolean of_programs; /* each test is a program, perhaps under a launcher of its own */
} LogText;

Tally *tally_new(const char *format, int ranks);
/* Accepts NULL. */
void tally_free(Tally *tally);
TallyRank *tally_add_rank(Tally *tally, int rank);
/* The sum of tally_count(). */
guint tally_total(const Tally *tally);
/* Weighs all against a false green, and returns the suite, which the caller frees. */
Suite *tally_judge(Tally *tally, const LogText *log, const ParserEnd *end);

/* Made on first use. */
static inline TallyRank *tally_rank(Tally *tally, int rank)
{
    TallyRank *own =
        (guint)(rank + 1) < tally->by_rank->len ? tally->by_rank->pdata[rank + 1] : NULL;

    return G_LIKELY(own) ? own : tally_add_rank(tally, rank);
}

static inline Case *tally_case_at(const Tally *tally, guint index)
{
    guint place = index + TALLY_FIRST_BLOCK;
    guint block = __builtin_clz(TALLY_FIRST_BLOCK) - __builtin_clz(place);

    return (Case *)tally->blocks->pdata[block] + (place - (TALLY_FIRST_BLOCK << block));
}

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Tally, tally_free)
