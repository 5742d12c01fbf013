/* Whether a test fails in the same way with a change as without it. */
#pragma once

#include "mpitally/result.h"

typedef enum { WAY_SAME, WAY_DIFFERENT, WAY_CANNOT_TELL } Way;

/* All is borrowed, and any of it may be NULL. */
typedef struct {
    const char *base_name;      /* for the sentence, as "main" */
    const char *format;         /* the suite's: some keep a test's output to themselves */
    const char *const *commits; /* NULL-terminated ids, which a test may print */
    const char *const *hosts;   /* NULL-terminated; each Evidence's own node is known anyway */
} WayContext;

typedef struct {
    Way way;
    /* NULL for WAY_SAME; else as `only here: "..."` or "4 ranks fail here, 1 on main". It quotes
     * a test's output, on one clean line. */
    char *difference;
    /* Whether one more failing try of that side could make it WAY_SAME. They may stay set however
     * many tries there are, so the caller sets the limit. */
    gboolean retry_head;
    gboolean retry_base;
} WayComparison;

/* head and base hold the failing tries of one test, as const Test *, at least one each. A word that
 * varies within a side is taken to be random, so each side must be of one commit: compare with
 * stored history a commit at a time. WAY_SAME means that every try of head fails in a way that base
 * has shown. It has no effect, and may be called from any thread. */
WayComparison same_way_compare(const GPtrArray *head, const GPtrArray *base,
                               const WayContext *context);
void way_comparison_clear(WayComparison *comparison);

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(WayComparison, way_comparison_clear)
