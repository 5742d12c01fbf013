/* Compares the failing tries of one test on two commits: how they ended, and then what they
 * printed. Each check notes what it finds, and the weightiest difference is the answer. */
#include "bot/triage/same_way.h"

#include <string.h>

#include "bot/triage/failure_lines.h"
#include "bot/triage/signature.h"
#include "bot/triage/varying_words.h"
#include "mpitally/summary.h"
#include "mpitally/util/text.h"

#define MAX_QUOTED_CHARS 120
/* A launcher ends the other ranks when one fails, so how many get to fail is partly chance. */
#define TRIES_TO_TRUST_A_COUNT 5

/* In rising order. From WEIGHT_COUNT on, the answer is WAY_DIFFERENT. */
typedef enum {
    WEIGHT_NONE,
    WEIGHT_FRAME_OFFSET,
    WEIGHT_DOUBT,
    WEIGHT_COUNT,
    WEIGHT_LOST_LINE,
    WEIGHT_RANKS,
    WEIGHT_NEW_LINE,
    WEIGHT_ENDING,
} Weight;

typedef enum { RETRY_NONE = 0, RETRY_HEAD = 1, RETRY_BASE = 2, RETRY_BOTH = 3 } Retry;

typedef struct {
    GPtrArray *tests; /* of const Test *, those of the head first */
    SeenLines *seen;
    const char *on; /* the base's name */
    gboolean has_frames[SIDE_COUNT];
    gboolean lost_banner[SIDE_COUNT]; /* in every try */
    GHashTable *shapes[SIDE_COUNT];   /* to a SeenLine that only that side has */
    Weight weight;
    char *difference;
    Retry retry;
    gboolean is_final; /* some difference would outlast any further try */
} Comparison;

static const Evidence *evidence_of(const Test *test)
{
    static const Evidence none;

    return test->evidence ? test->evidence : &none;
}

static Side side_of(const Comparison *c, guint try)
{
    return try < c->seen->tries[SIDE_HEAD] ? SIDE_HEAD : SIDE_BASE;
}

/* The sides that have had fewer tries than that. */
static Retry sides_under(const Comparison *c, guint tries)
{
    return (c->seen->tries[SIDE_HEAD] < tries ? RETRY_HEAD : RETRY_NONE) |
           (c->seen->tries[SIDE_BASE] < tries ? RETRY_BASE : RETRY_NONE);
}

static void G_GNUC_PRINTF(4, 5)
    note(Comparison *c, Weight weight, Retry retry, const char *format, ...)
{
    va_list args;

    c->retry |= retry;
    c->is_final |= retry == RETRY_NONE;
    if (weight <= c->weight)
        return;
    c->weight = weight;
    g_free(c->difference);
    va_start(args, format);
    c->difference = g_strdup_vprintf(format, args);
    va_end(args);
}

static char *quote(const char *text)
{
    return g_strstrip(text_line(text, -1, MAX_QUOTED_CHARS));
}

/* Each describes one thing about a try, in words that the caller frees; NULL if it is not known. */
typedef char *(*Describe)(const Test *test);

static char *describe_ending(const Test *test)
{
    const Evidence *evidence = evidence_of(test);
    const char *how = test->status == TEST_ERROR ? "an error" : "a failure";
    g_autofree char *cause = evidence->cause ? g_strdup_printf(" (%s)", evidence->cause) : NULL;

    if (!evidence->exit_code)
        return g_strconcat(how, cause, NULL);
    return g_strdup_printf("%s%s with exit status %d", how, cause ? cause : "",
                           evidence->exit_code);
}

static char *describe_frames(const Test *test)
{
    if (!evidence_of(test)->frames)
        return NULL;
    g_auto(GStrv) frames = g_strsplit(test->evidence->frames, "\n", -1);
    g_autofree char *joined = g_strjoinv(" < ", frames);
    return g_strconcat("in ", joined, NULL);
}

static gint compare_strings(gconstpointer a, gconstpointer b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

static void list_calls(const Diagnosis *diagnosis, GPtrArray *parts)
{
    if (!diagnosis->calls || diagnosis->calls->len == 0)
        g_ptr_array_add(parts, g_strdup(diagnosis->kind));
    for (guint i = 0; diagnosis->calls && i < diagnosis->calls->len; i++) {
        const DiagnosisCall *call = diagnosis->calls->pdata[i];
        g_autofree char *place =
            call->file ? g_strdup_printf(" at %s:%d", call->file, call->line) : NULL;
        g_ptr_array_add(parts, g_strconcat(diagnosis->kind, " in ", call->call, place, NULL));
    }
}

static char *describe_diagnoses(const Test *test)
{
    const GPtrArray *diagnoses = evidence_of(test)->diagnoses;
    g_autoptr(GPtrArray) parts = g_ptr_array_new_with_free_func(g_free);
    GString *text = g_string_new(diagnoses ? NULL : "no diagnosis");

    for (guint i = 0; diagnoses && i < diagnoses->len; i++)
        list_calls(diagnoses->pdata[i], parts);
    g_ptr_array_sort(parts, compare_strings);
    for (guint i = 0; i < parts->len; i++) {
        if (i == 0 || strcmp(parts->pdata[i], parts->pdata[i - 1]) != 0)
            g_string_append_printf(text, "%s%s", i ? ", " : "", (char *)parts->pdata[i]);
    }
    return g_string_free(text, FALSE);
}

/* Whatever a try of the head shows, some try of the base must show too. */
static void check_fact(Comparison *c, Describe describe)
{
    g_autoptr(GHashTable) on_base = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autofree char *usual = NULL;
    g_autofree char *strange = NULL;
    gboolean shared = FALSE;

    for (guint i = c->tests->len; i-- > 0;) {
        g_autofree char *fact = describe(c->tests->pdata[i]);
        if (!fact)
            continue;
        if (side_of(c, i) == SIDE_BASE) {
            usual = usual ? usual : quote(fact);
            g_hash_table_add(on_base, g_steal_pointer(&fact));
        } else if (g_hash_table_contains(on_base, fact)) {
            shared = TRUE;
        } else if (!strange) {
            strange = quote(fact);
        }
    }
    if (!strange || !usual)
        return;
    gboolean may_come = shared || g_hash_table_size(on_base) > 1 || c->seen->tries[SIDE_BASE] == 1;
    note(c, WEIGHT_ENDING, may_come ? RETRY_BASE : RETRY_NONE, "%s%s here, %s on %s",
         shared ? "at times " : "", strange, usual, c->on);
}

static void check_frames(Comparison *c)
{
    gboolean crashed = FALSE, recorded = TRUE;

    for (guint i = 0; i < c->tests->len; i++) {
        const Evidence *evidence = evidence_of(c->tests->pdata[i]);
        c->has_frames[side_of(c, i)] |= evidence->frames != NULL;
        crashed |= side_of(c, i) == SIDE_HEAD && g_strcmp0(evidence->cause, "crash") == 0;
        recorded &= evidence->last_calls != NULL;
    }
    check_fact(c, describe_frames);
    /* A recorded rank has frames unless it returned from main. */
    if (recorded && !crashed && c->has_frames[SIDE_HEAD] != c->has_frames[SIDE_BASE])
        note(c, WEIGHT_DOUBT, RETRY_BASE, "a rank ends in the middle of the program only %s%s",
             c->has_frames[SIDE_HEAD] ? "here" : "on ", c->has_frames[SIDE_HEAD] ? "" : c->on);
    if (!crashed || c->has_frames[SIDE_HEAD] == c->has_frames[SIDE_BASE])
        return;
    if (c->has_frames[SIDE_HEAD])
        note(c, WEIGHT_DOUBT, RETRY_BASE, "where it crashes on %s is not known", c->on);
    else
        note(c, WEIGHT_DOUBT, RETRY_HEAD, "where it crashes here is not known");
}

static gboolean is_steady(Spread spread)
{
    return spread.least == spread.most;
}

static gboolean overlap(Spread a, Spread b)
{
    return a.least <= b.most && b.least <= a.most;
}

/* For counts of which the two sides have none in common. */
static Retry retry_for_counts(const Comparison *c, Spread head, Spread base)
{
    return is_steady(head) && is_steady(base) ? sides_under(c, TRIES_TO_TRUST_A_COUNT) : RETRY_BOTH;
}

static void check_ranks(Comparison *c)
{
    g_autofree guint *counts = g_new0(guint, c->tests->len);

    for (guint i = 0; i < c->tests->len; i++) {
        const GArray *ranks = evidence_of(c->tests->pdata[i])->ranks_failed;
        counts[i] = ranks ? ranks->len : 0;
    }
    Spread head = seen_lines_spread(c->seen, counts, SIDE_HEAD);
    Spread base = seen_lines_spread(c->seen, counts, SIDE_BASE);

    /* A launcher names the first rank to fail, or at times none. */
    if (!head.tries)
        head = (Spread){.least = 1, .most = 1};
    if (!base.tries)
        base = (Spread){.least = 1, .most = 1};
    if (!overlap(head, base))
        note(c, WEIGHT_RANKS, retry_for_counts(c, head, base), "%u %s here, %u on %s", head.most,
             head.most == 1 ? "rank fails" : "ranks fail", base.most, c->on);
    else if (head.most > base.most && is_steady(base))
        note(c, WEIGHT_DOUBT, RETRY_BASE, "at times %u ranks fail here, %u on %s", head.most,
             base.most, c->on);
}

/* Under ctest or make, only this shows that four ranks complain where one did. */
static void check_repeats(Comparison *c, const SeenLine *line, Spread head, Spread base)
{
    gboolean at_times_more = head.most > base.most && is_steady(base);

    if (line->kind != LINE_OWN || (overlap(head, base) && !at_times_more))
        return;
    /* Such as the turns of a loop that waits. */
    if (!is_steady(head) && !is_steady(base))
        return;
    g_autofree char *text = quote(line->shown);
    gboolean is_sure = is_steady(head) && is_steady(base) && head.tries > 1 && base.tries > 1;
    Retry retry = overlap(head, base) ? RETRY_BASE : retry_for_counts(c, head, base);
    note(c, is_sure ? WEIGHT_COUNT : WEIGHT_DOUBT, retry,
         "printed %u time%s here, %u on %s: \"%s\"", head.most, head.most == 1 ? "" : "s",
         base.most, c->on, text);
}

/* Borrowed: a line of the other side alone that differs from this one only in its numbers. */
static const SeenLine *find_counterpart(const Comparison *c, const SeenLine *line, Side side)
{
    g_autoptr(GString) shape = g_string_new(NULL);

    line_shape(shape, line->shown);
    return g_hash_table_lookup(c->shapes[!side], shape->str);
}

static gboolean varies(const Comparison *c, const SeenLine *line, Side side)
{
    return line->is_merged ||
           seen_lines_spread(c->seen, line->counts, side).tries < c->seen->tries[side];
}

static void note_line(Comparison *c, const SeenLine *line, Side side, Weight weight, Retry retry)
{
    const SeenLine *other = find_counterpart(c, line, side);

    /* What varies on one side may turn out to vary on the other. */
    if (other && varies(c, line, side) != varies(c, other, !side))
        retry |= varies(c, line, side) == (side == SIDE_HEAD) ? RETRY_BASE : RETRY_HEAD;
    if (other && (retry || sides_under(c, 2)))
        weight = MIN(weight, WEIGHT_DOUBT);
    retry |= sides_under(c, 2);

    g_autofree char *text = quote(line->shown);
    g_autofree char *instead = other ? quote(other->shown) : NULL;
    gboolean always = seen_lines_spread(c->seen, line->counts, side).tries == c->seen->tries[side];
    if (line->kind == LINE_DIGEST)
        note(c, weight, retry, "the lines like \"%s\" differ, and are too many to list", text);
    else if (side == SIDE_BASE)
        note(c, weight, retry, "only on %s: \"%s\"", c->on, text);
    else if (instead)
        note(c, weight, retry, "only here: \"%s\"; on %s: \"%s\"", text, c->on, instead);
    else
        note(c, weight, retry, "only here%s: \"%s\"", always ? "" : ", at times", text);
}

/* For a line that no try of the other side has. */
static void check_lone_line(Comparison *c, const SeenLine *line, Side side, guint tries)
{
    gboolean always = tries == c->seen->tries[side];
    Retry other = side == SIDE_HEAD ? RETRY_BASE : RETRY_HEAD;

    if (line->kind == LINE_BANNER_LOST)
        return;
    if (line->kind == LINE_NOISE && (!always || tries == 1))
        return;
    if (line->kind == LINE_BANNER && c->lost_banner[!side])
        return;
    if (line->kind == LINE_UNNAMED_FRAME && c->has_frames[SIDE_HEAD] && c->has_frames[SIDE_BASE])
        return;
    if (line->kind == LINE_ERROR_BANNER && c->lost_banner[!side]) {
        note(c, WEIGHT_DOUBT, other, "Open MPI lost its message on the error%s%s",
             side == SIDE_HEAD ? " on " : " here", side == SIDE_HEAD ? c->on : "");
        return;
    }
    /* The base may fail in more ways than the head does. */
    if (side == SIDE_BASE && !always)
        return;
    if (!always)
        note_line(c, line, side, WEIGHT_DOUBT, RETRY_BASE);
    else if (line->kind == LINE_UNNAMED_FRAME)
        note_line(c, line, side, WEIGHT_FRAME_OFFSET, RETRY_NONE);
    else if (line->kind == LINE_NOISE || line->kind == LINE_BANNER)
        note_line(c, line, side, WEIGHT_DOUBT, RETRY_BOTH);
    else
        note_line(c, line, side, side == SIDE_HEAD ? WEIGHT_NEW_LINE : WEIGHT_LOST_LINE,
                  RETRY_NONE);
}

static void index_lines(Comparison *c)
{
    g_autoptr(GString) shape = g_string_new(NULL);
    g_autofree guint *lost = g_new0(guint, c->tests->len);

    for (guint i = 0; i < c->seen->lines->len; i++) {
        SeenLine *line = c->seen->lines->pdata[i];
        gboolean on_head = seen_lines_spread(c->seen, line->counts, SIDE_HEAD).tries > 0;
        gboolean on_base = seen_lines_spread(c->seen, line->counts, SIDE_BASE).tries > 0;

        for (guint try = 0; line->kind == LINE_BANNER_LOST && try < c->tests->len; try++)
            lost[try] |= line->counts[try];
        if (!line->text || on_head == on_base)
            continue;
        line_shape(shape, line->shown);
        g_hash_table_insert(c->shapes[on_head ? SIDE_HEAD : SIDE_BASE], g_strdup(shape->str), line);
    }
    for (Side side = 0; side < SIDE_COUNT; side++)
        c->lost_banner[side] = seen_lines_spread(c->seen, lost, side).tries == c->seen->tries[side];
}

static gboolean read_lines(Comparison *c, const WayContext *context)
{
    g_autoptr(GPtrArray) hosts = g_ptr_array_new();

    for (const char *const *host = context->hosts; host && *host; host++)
        g_ptr_array_add(hosts, (gpointer)*host);
    for (guint i = 0; i < c->tests->len; i++) {
        char *node = evidence_of(c->tests->pdata[i])->node;
        if (node && !g_ptr_array_find_with_equal_func(hosts, node, g_str_equal, NULL))
            g_ptr_array_add(hosts, node);
    }
    g_ptr_array_add(hosts, NULL);
    for (guint i = 0; i < c->tests->len; i++) {
        if (!failure_lines_add(c->seen, i, evidence_of(c->tests->pdata[i]),
                               (const char *const *)hosts->pdata, context->commits))
            return FALSE;
    }
    failure_lines_part_glued(c->seen, (const char *const *)hosts->pdata, context->commits);
    return TRUE;
}

static void check_lines(Comparison *c, const WayContext *context)
{
    if (!read_lines(c, context)) {
        note(c, WEIGHT_DOUBT, RETRY_NONE, "the output is too long to compare in full");
        return;
    }
    varying_words_hide(c->seen);
    index_lines(c);
    for (guint i = 0; i < c->seen->lines->len; i++) {
        const SeenLine *line = c->seen->lines->pdata[i];
        Spread head = seen_lines_spread(c->seen, line->counts, SIDE_HEAD);
        Spread base = seen_lines_spread(c->seen, line->counts, SIDE_BASE);

        if (!line->text)
            continue;
        if (head.tries && base.tries)
            check_repeats(c, line, head, base);
        else
            check_lone_line(c, line, head.tries ? SIDE_HEAD : SIDE_BASE, head.tries + base.tries);
    }
}

/* The usual case, in which nothing needs to be normalised. */
static gboolean all_print_the_same(const Comparison *c)
{
    const Evidence *first = evidence_of(c->tests->pdata[0]);

    if (first->summary || (first->output && output_is_cut(first->output)))
        return FALSE;
    for (guint i = 1; i < c->tests->len; i++) {
        const Evidence *other = evidence_of(c->tests->pdata[i]);
        if (other->summary || g_strcmp0(first->output, other->output) ||
            g_strcmp0(first->message, other->message) || g_strcmp0(first->stacks, other->stacks) ||
            g_strcmp0(first->file, other->file) || first->line != other->line)
            return FALSE;
    }
    return TRUE;
}

static void check_all(Comparison *c, const WayContext *context)
{
    for (guint i = 0; context->format && i < c->seen->tries[SIDE_HEAD]; i++) {
        if (signature_is_blank(c->tests->pdata[i], context->format))
            note(c, WEIGHT_DOUBT, RETRY_NONE, "there is no output or exit status to compare");
    }
    check_fact(c, describe_ending);
    check_frames(c);
    check_fact(c, describe_diagnoses);
    check_ranks(c);
    if (!all_print_the_same(c))
        check_lines(c, context);
}

WayComparison same_way_compare(const GPtrArray *head, const GPtrArray *base,
                               const WayContext *context)
{
    static const WayContext no_context;
    g_autoptr(GPtrArray) tests = g_ptr_array_new();
    g_autoptr(SeenLines) seen = seen_lines_new(head->len, base->len);
    g_autoptr(GHashTable) head_shapes =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GHashTable) base_shapes =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    Comparison c = {.tests = tests, .seen = seen, .shapes = {head_shapes, base_shapes}};

    context = context ? context : &no_context;
    c.on = context->base_name ? context->base_name : "the base";
    for (guint i = 0; i < head->len + base->len; i++)
        g_ptr_array_add(tests, i < head->len ? head->pdata[i] : base->pdata[i - head->len]);
    if (head->len && base->len)
        check_all(&c, context);
    else
        note(&c, WEIGHT_DOUBT, sides_under(&c, 1), "there is no failure to compare with");
    return (WayComparison){.way = c.weight == WEIGHT_NONE   ? WAY_SAME
                                  : c.weight < WEIGHT_COUNT ? WAY_CANNOT_TELL
                                                            : WAY_DIFFERENT,
                           .difference = c.difference,
                           .retry_head = !c.is_final && (c.retry & RETRY_HEAD),
                           .retry_base = !c.is_final && (c.retry & RETRY_BASE)};
}

void way_comparison_clear(WayComparison *comparison)
{
    g_clear_pointer(&comparison->difference, g_free);
}
