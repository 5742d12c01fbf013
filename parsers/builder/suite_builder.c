/* A tally's results, evidence and runs. */
#include "mpitally/util/text.h"
#include "parsers/builder/internal.h"

#define MAX_MESSAGE_BYTES 4096

static void rank_free(gpointer data)
{
    TallyRank *own = data;

    if (!own)
        return;
    if (own->clear_state)
        own->clear_state(own->state);
    g_free(own->state);
    g_clear_pointer(&own->repeats, g_hash_table_unref);
    bounded_buffer_clear(&own->output);
    g_free(own);
}

static void output_free(gpointer output)
{
    bounded_buffer_clear(&((CaseOutput *)output)->clip);
    g_free(output);
}

Tally *tally_new(const char *format, int ranks)
{
    Tally *tally = g_new0(Tally, 1);

    tally->suite = suite_new(format);
    tally->ranks = ranks;
    tally->blocks = g_ptr_array_new_with_free_func(g_free);
    tally->by_rank = g_ptr_array_new_with_free_func(rank_free);
    tally->outputs = g_ptr_array_new_with_free_func(output_free);
    names_init(&tally->names);
    return tally;
}

void tally_free(Tally *tally)
{
    if (!tally)
        return;
    g_ptr_array_unref(tally->by_rank);
    g_ptr_array_unref(tally->outputs);
    names_clear(&tally->names);
    g_ptr_array_unref(tally->blocks);
    suite_free(tally->suite);
    g_free(tally->seed);
    g_free(tally->refusal);
    g_free(tally);
}

TallyRank *tally_add_rank(Tally *tally, int rank)
{
    guint index = rank + 1;

    g_ptr_array_set_size(tally->by_rank, MAX(tally->by_rank->len, index + 1));
    return tally->by_rank->pdata[index] = g_new0(TallyRank, 1);
}

void tally_keep_open(Tally *tally, int rank)
{
    if (!tally_is_open(tally, rank))
        tally_begin(tally, rank);
}

static void set_status(Tally *tally, Case *item, TestStatus status)
{
    if (item->judged)
        tally->counts[item->test->status]--;
    tally->counts[status]++;
    item->test->status = status;
    item->judged = TRUE;
    item->dropped = FALSE;
    if (tally->seed && test_status_is_bad(status) && !test_evidence(item->test)->seed)
        item->test->evidence->seed = g_strdup(tally->seed);
}

void tally_drop(Tally *tally, Case *item)
{
    if (item->judged)
        tally->counts[item->test->status]--;
    item->judged = FALSE;
    item->open = 0;
    item->dropped = TRUE;
}

void tally_start(Tally *tally, int rank, Case *item)
{
    TallyRank *own = tally_rank(tally, rank);

    tally_keep_open(tally, rank);
    bounded_buffer_reset(&own->output);
    own->running = item;
    item->open++;
    item->dropped = FALSE;
}

Case *tally_running(Tally *tally, int rank)
{
    Case *item = tally_rank(tally, rank)->running;

    return item && item->open > 0 ? item : NULL;
}

void tally_result(Tally *tally, int rank, Case *item, TestStatus status)
{
    static const int weight[] = {[TEST_SKIPPED] = 0, [TEST_PASSED] = 1, [TEST_XFAIL] = 2,
                                 [TEST_XPASS] = 3,   [TEST_FAILED] = 4, [TEST_ERROR] = 5};
    TallyRank *own = tally_rank(tally, rank);

    if (!item->judged)
        tally_keep_open(tally, rank);
    if (!item->judged || weight[status] > weight[item->test->status]) {
        /* Why one rank skipped it is not why another failed. */
        if (item->judged && item->test->status == TEST_SKIPPED && item->test->evidence)
            g_clear_pointer(&item->test->evidence->message, g_free);
        set_status(tally, item, status);
    }
    item->open -= item->open > 0;
    if (own->running == item)
        own->running = NULL;
    if (test_status_is_bad(status)) {
        tally_blame(item, rank);
        tally_keep_output(tally, rank, item);
    }
    bounded_buffer_reset(&own->output);
}

void tally_overrule(Tally *tally, Case *item, TestStatus status)
{
    set_status(tally, item, status);
    item->open = 0;
    if (!test_status_is_bad(status) && item->test->evidence)
        g_clear_pointer(&item->test->evidence->ranks_failed, g_array_unref);
}

void tally_blame(Case *item, int rank)
{
    if (rank < 0)
        return;

    Evidence *evidence = test_evidence(item->test);
    if (!evidence->ranks_failed)
        evidence->ranks_failed = g_array_new(FALSE, FALSE, sizeof(int));

    GArray *ranks = evidence->ranks_failed;
    guint at = ranks->len;
    while (at > 0 && g_array_index(ranks, int, at - 1) > rank)
        at--;
    if (at == 0 || g_array_index(ranks, int, at - 1) != rank)
        g_array_insert_val(ranks, at, rank);
}

void tally_unnamed(Tally *tally, TestStatus status, guint count)
{
    if (count > RESULT_MAX_TESTS - tally->suite->unnamed[status]) {
        g_autofree char *limit = text_count(RESULT_MAX_TESTS);
        tally_refuse(tally, "the log counts more than %s tests, which is the limit for a suite",
                     limit);
        return;
    }
    tally->suite->unnamed[status] += count;
}

static void set_once(char **field, Span text)
{
    if (*field)
        return;
    *field = g_strstrip(text_clip(text.text, text.len, MAX_MESSAGE_BYTES));
    if (**field == '\0')
        g_clear_pointer(field, g_free);
}

void tally_message(Case *item, Span message)
{
    if (message.len > 0)
        set_once(&test_evidence(item->test)->message, message);
}

void tally_place(Case *item, Span file, int line)
{
    if (file.len == 0 || test_evidence(item->test)->file)
        return;
    set_once(&item->test->evidence->file, file);
    item->test->evidence->line = line;
}

void tally_cause(Case *item, const char *cause)
{
    if (cause)
        set_once(&test_evidence(item->test)->cause, span_of(cause));
}

void tally_selector(Case *item, Span selector)
{
    if (selector.len > 0)
        set_once(&test_evidence(item->test)->selector, selector);
}

void tally_seed(Tally *tally, Span seed)
{
    g_clear_pointer(&tally->seed, g_free);
    set_once(&tally->seed, seed);
}

void tally_output(Tally *tally, const Line *line)
{
    bounded_buffer_add_line(&tally_rank(tally, line->rank)->output, line->text, line->len);
}

static CaseOutput *case_output(Tally *tally, Case *item)
{
    if (!item->output) {
        item->output = g_new0(CaseOutput, 1);
        item->output->rank = PARSER_MIXED;
        g_ptr_array_add(tally->outputs, item->output);
    }
    return item->output;
}

void tally_keep_output(Tally *tally, int rank, Case *item)
{
    BoundedBuffer *pending = &tally_rank(tally, rank)->output;

    if (pending->len == 0)
        return;

    CaseOutput *output = case_output(tally, item);
    if (rank != output->rank && rank != PARSER_MIXED && tally->ranks != 1) {
        char heading[32];
        bounded_buffer_add(&output->clip, heading,
                           g_snprintf(heading, sizeof heading, "[rank %d]\n", rank));
    }
    output->rank = rank;
    bounded_buffer_add_clip(&output->clip, pending);
    bounded_buffer_reset(pending);
}

void tally_forget_output(Tally *tally, int rank)
{
    bounded_buffer_reset(&tally_rank(tally, rank)->output);
}

void tally_append(Tally *tally, Case *item, Span text)
{
    bounded_buffer_add_line(&case_output(tally, item)->clip, text.len ? text.text : "",
                            text.len - span_ends(text, "\n"));
}

void tally_begin(Tally *tally, int rank)
{
    tally->open_ranks += tally_rank(tally, rank)->runs++ == 0;
}

void tally_end(Tally *tally, int rank)
{
    TallyRank *own = tally_rank(tally, rank);

    tally->ended_runs++;
    own->has_ended = TRUE;
    if (own->runs > 0)
        tally->open_ranks -= --own->runs == 0;
}

void tally_reported(Tally *tally, int rank, gboolean may_be_alone)
{
    tally_rank(tally, rank)->reports++;
    tally->may_be_alone = may_be_alone;
}

void tally_ran(Tally *tally, int rank, gboolean any_test)
{
    TallyRank *own = tally_rank(tally, rank);

    own->ran_some |= any_test;
    own->ran_none |= !any_test;
}

void tally_claim(Tally *tally)
{
    tally->claimed = TRUE;
}

gboolean tally_is_open(Tally *tally, int rank)
{
    return tally_rank(tally, rank)->runs > 0;
}

void tally_problem(Tally *tally, const char *name, const char *cause, const char *format, ...)
{
    Case *item = tally_case(tally, SPAN_NONE, span_of(name));
    va_list args;

    va_start(args, format);
    g_autofree char *message = g_strdup_vprintf(format, args);
    va_end(args);
    tally->problems++;
    tally_overrule(tally, item, TEST_ERROR);
    tally_cause(item, cause);
    tally_message(item, span_of(message));
}

void tally_refuse(Tally *tally, const char *format, ...)
{
    va_list args;

    if (tally->refusal)
        return;
    va_start(args, format);
    tally->refusal = g_strdup_vprintf(format, args);
    va_end(args);
}

gboolean tally_refused(const Tally *tally)
{
    return tally->refusal != NULL;
}

int tally_ranks(const Tally *tally)
{
    return tally->ranks;
}

void tally_count(const Tally *tally, guint counts[TEST_STATUS_COUNT])
{
    for (int status = 0; status < TEST_STATUS_COUNT; status++)
        counts[status] = tally->counts[status] + tally->suite->unnamed[status];
}

guint tally_total(const Tally *tally)
{
    guint sum = 0;

    for (int status = 0; status < TEST_STATUS_COUNT; status++)
        sum += tally->counts[status] + tally->suite->unnamed[status];
    return sum;
}

gboolean tally_any_bad(const Tally *tally)
{
    guint counts[TEST_STATUS_COUNT];

    tally_count(tally, counts);
    return counts[TEST_FAILED] > 0 || counts[TEST_ERROR] > 0;
}

gpointer tally_rank_state(Tally *tally, int rank, gsize size, GDestroyNotify clear)
{
    TallyRank *own = tally_rank(tally, rank);

    if (G_UNLIKELY(!own->state)) {
        own->state = g_malloc0(size);
        own->clear_state = clear;
    }
    return own->state;
}

void tally_each_rank(Tally *tally, void (*visit)(gpointer data, int rank, gpointer rank_state),
                     gpointer data)
{
    for (guint i = 0; i < tally->by_rank->len; i++) {
        const TallyRank *own = tally->by_rank->pdata[i];
        if (own && own->state)
            visit(data, (int)i - 1, own->state);
    }
}
