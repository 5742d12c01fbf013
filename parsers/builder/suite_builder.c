/* A builder's results, evidence and runs. */
#include "mpitally/util/text.h"
#include "parsers/builder/internal.h"

#define MAX_MESSAGE_BYTES 4096

static void rank_free(gpointer data)
{
    BuilderRank *own = data;

    if (!own)
        return;
    if (own->clear_state)
        own->clear_state(own->state);
    g_free(own->state);
    g_clear_pointer(&own->repeats, g_hash_table_unref);
    bounded_buffer_clear(&own->output);
    output_matches_clear(&own->matches);
    g_free(own);
}

static void case_free(gpointer data)
{
    TestCase *item = data;

    if (item->output) {
        bounded_buffer_clear(&item->output->buffer);
        output_matches_clear(&item->output->matches);
    }
    g_free(item->output);
    g_free(item);
}

SuiteBuilder *builder_new(const char *format, int ranks)
{
    SuiteBuilder *builder = g_new0(SuiteBuilder, 1);

    builder->suite = suite_new(format);
    builder->ranks = ranks;
    builder->cases = g_ptr_array_new_with_free_func(case_free);
    builder->by_id = g_hash_table_new(test_id_hash, test_id_equal);
    builder->by_rank = g_ptr_array_new_with_free_func(rank_free);
    builder->group = g_string_new(NULL);
    builder->name = g_string_new(NULL);
    return builder;
}

void builder_free(SuiteBuilder *builder)
{
    if (!builder)
        return;
    g_ptr_array_unref(builder->by_rank);
    g_hash_table_unref(builder->by_id);
    g_ptr_array_unref(builder->cases);
    g_string_free(builder->group, TRUE);
    g_string_free(builder->name, TRUE);
    suite_free(builder->suite);
    g_free(builder->seed);
    g_free(builder->refusal);
    g_free(builder);
}

BuilderRank *builder_add_rank(SuiteBuilder *builder, int rank)
{
    guint index = rank + 1;

    g_ptr_array_set_size(builder->by_rank, MAX(builder->by_rank->len, index + 1));
    BuilderRank *own = g_new0(BuilderRank, 1);
    own->output.summarizes = builder->summarizes;
    return builder->by_rank->pdata[index] = own;
}

void builder_keep_open(SuiteBuilder *builder, int rank)
{
    if (!builder_is_open(builder, rank))
        builder_begin(builder, rank);
}

static void remember_failed(SuiteBuilder *builder, TestCase *item)
{
    for (int i = 0; i < PEEK_MAX_FAILURES && builder->failed[i] != item; i++) {
        if (!builder->failed[i]) {
            builder->failed[i] = item;
            return;
        }
    }
}

static void remember_started(SuiteBuilder *builder, TestCase *item)
{
    for (int i = 0; i < PEEK_MAX_RUNNING && builder->started[i] != item; i++) {
        if (!builder->started[i] || builder->started[i]->open == 0) {
            builder->started[i] = item;
            return;
        }
    }
}

static void set_status(SuiteBuilder *builder, TestCase *item, TestStatus status)
{
    if (item->has_result)
        builder->counts[item->test->status]--;
    builder->counts[status]++;
    item->test->status = status;
    item->has_result = TRUE;
    item->dropped = FALSE;
    if (test_status_is_bad(status))
        remember_failed(builder, item);
    if (builder->seed && test_status_is_bad(status) && !test_evidence(item->test)->seed)
        item->test->evidence->seed = g_strdup(builder->seed);
}

void builder_drop(SuiteBuilder *builder, TestCase *item)
{
    if (item->has_result)
        builder->counts[item->test->status]--;
    item->has_result = FALSE;
    item->open = 0;
    item->dropped = TRUE;
}

void builder_start(SuiteBuilder *builder, int rank, TestCase *item)
{
    BuilderRank *own = builder_rank(builder, rank);

    builder_keep_open(builder, rank);
    remember_started(builder, item);
    builder_forget_output(builder, rank);
    own->running = item;
    item->open++;
    item->dropped = FALSE;
}

TestCase *builder_running(SuiteBuilder *builder, int rank)
{
    TestCase *item = builder_rank(builder, rank)->running;

    return item && item->open > 0 ? item : NULL;
}

static void keep_for_patterns(SuiteBuilder *builder, int rank, TestCase *item)
{
    BuilderRank *own = builder_rank(builder, rank);

    if (builder->patterns && (own->matches.forbidden || builder->patterns->pass_on))
        builder_keep_output(builder, rank, item);
    bounded_buffer_reset(&own->output);
}

void builder_leave_output(SuiteBuilder *builder, int rank, TestCase *item)
{
    item->shown = TRUE;
    keep_for_patterns(builder, rank, item);
}

void builder_result(SuiteBuilder *builder, int rank, TestCase *item, TestStatus status)
{
    static const int weight[] = {[TEST_SKIPPED] = 0, [TEST_PASSED] = 1, [TEST_XFAIL] = 2,
                                 [TEST_XPASS] = 3,   [TEST_FAILED] = 4, [TEST_ERROR] = 5};
    BuilderRank *own = builder_rank(builder, rank);

    if (!item->has_result)
        builder_keep_open(builder, rank);
    if (!item->has_result || weight[status] > weight[item->test->status]) {
        /* Why one rank skipped it is not why another failed. */
        if (item->has_result && item->test->status == TEST_SKIPPED && item->test->evidence)
            g_clear_pointer(&item->test->evidence->message, g_free);
        set_status(builder, item, status);
    }
    builder->failures += test_status_is_bad(status) || status == TEST_XPASS;
    item->open -= item->open > 0;
    if (own->running == item)
        own->running = NULL;
    if (test_status_is_bad(status)) {
        builder_blame(item, rank);
        builder_keep_output(builder, rank, item);
    }
    keep_for_patterns(builder, rank, item);
}

void builder_overrule(SuiteBuilder *builder, TestCase *item, TestStatus status)
{
    set_status(builder, item, status);
    builder->failures += test_status_is_bad(status);
    item->open = 0;
    if (!test_status_is_bad(status) && item->test->evidence)
        g_clear_pointer(&item->test->evidence->ranks_failed, g_array_unref);
}

void builder_blame(TestCase *item, int rank)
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

void builder_unnamed(SuiteBuilder *builder, TestStatus status, guint count)
{
    if (count > RESULT_MAX_TESTS - builder->suite->unnamed[status]) {
        g_autofree char *limit = text_count(RESULT_MAX_TESTS);
        builder_refuse(builder, "the log counts more than %s tests, which is the limit for a suite",
                       limit);
        return;
    }
    builder->suite->unnamed[status] += count;
}

static void set_once(char **field, Span text)
{
    if (*field)
        return;
    *field = g_strstrip(text_clip(text.text, text.len, MAX_MESSAGE_BYTES));
    if (**field == '\0')
        g_clear_pointer(field, g_free);
}

void builder_message(TestCase *item, Span message)
{
    if (message.len > 0)
        set_once(&test_evidence(item->test)->message, message);
}

void builder_place(TestCase *item, Span file, int line)
{
    if (file.len == 0 || test_evidence(item->test)->file)
        return;
    set_once(&item->test->evidence->file, file);
    item->test->evidence->line = line;
}

void builder_cause(TestCase *item, const char *cause)
{
    if (cause)
        set_once(&test_evidence(item->test)->cause, span_of(cause));
}

void builder_selector(TestCase *item, Span selector)
{
    if (selector.len > 0)
        set_once(&test_evidence(item->test)->selector, selector);
}

void builder_seed(SuiteBuilder *builder, Span seed)
{
    g_clear_pointer(&builder->seed, g_free);
    set_once(&builder->seed, seed);
}

void builder_output(SuiteBuilder *builder, const Line *line)
{
    BuilderRank *own = builder_rank(builder, line->rank);

    bounded_buffer_add_line(&own->output, line->text, line->len);
    if (builder->patterns)
        output_patterns_search(builder->patterns, line->text, line->len, &own->matches);
}

static CaseOutput *case_output(TestCase *item)
{
    if (!item->output) {
        item->output = g_new0(CaseOutput, 1);
        item->output->rank = PARSER_MIXED;
        item->output->buffer.summarizes = TRUE;
    }
    return item->output;
}

void builder_keep_output(SuiteBuilder *builder, int rank, TestCase *item)
{
    BoundedBuffer *pending = &builder_rank(builder, rank)->output;

    if (pending->len == 0)
        return;

    CaseOutput *output = case_output(item);
    if (rank != output->rank && rank != PARSER_MIXED && builder->ranks != 1) {
        char heading[32];
        bounded_buffer_add(&output->buffer, heading,
                           g_snprintf(heading, sizeof heading, "[rank %d]\n", rank));
    }
    output->rank = rank;
    output_matches_move(&output->matches, &builder_rank(builder, rank)->matches);
    bounded_buffer_add_buffer(&output->buffer, pending);
    bounded_buffer_reset(pending);
}

void builder_forget_output(SuiteBuilder *builder, int rank)
{
    BuilderRank *own = builder_rank(builder, rank);

    bounded_buffer_reset(&own->output);
    output_matches_clear(&own->matches);
}

gboolean builder_has_patterns(const SuiteBuilder *builder)
{
    return builder->patterns != NULL;
}

void builder_search_output(SuiteBuilder *builder, TestCase *item, Span text)
{
    item->shown = TRUE;
    if (builder->patterns)
        output_patterns_search(builder->patterns, text.text, text.len, &case_output(item)->matches);
}

void builder_hides_output(SuiteBuilder *builder, const char *remedy)
{
    builder->hides_output = remedy;
}

void builder_append(TestCase *item, Span text)
{
    bounded_buffer_add_line(&case_output(item)->buffer, text.len ? text.text : "",
                            text.len - span_ends(text, "\n"));
}

void builder_append_buffer(TestCase *item, BoundedBuffer *text, gboolean shown)
{
    BoundedBuffer *output = &case_output(item)->buffer;

    if (!shown) {
        bounded_buffer_add_unshown(output, text);
        return;
    }
    bounded_buffer_add_buffer(output, text);
    if (output->len > 0 && output->bytes[output->len - 1] != '\n')
        bounded_buffer_add(output, "\n", 1);
}

gboolean builder_summarizes(const SuiteBuilder *builder)
{
    return builder->summarizes;
}

void builder_begin(SuiteBuilder *builder, int rank)
{
    builder->open_ranks += builder_rank(builder, rank)->runs++ == 0;
}

void builder_end(SuiteBuilder *builder, int rank)
{
    BuilderRank *own = builder_rank(builder, rank);

    builder->ended_runs++;
    own->has_ended = TRUE;
    if (own->runs > 0)
        builder->open_ranks -= --own->runs == 0;
}

void builder_reported(SuiteBuilder *builder, int rank, gboolean may_be_alone)
{
    builder_rank(builder, rank)->reports++;
    builder->may_be_alone = may_be_alone;
}

void builder_ran(SuiteBuilder *builder, int rank, gboolean any_test)
{
    BuilderRank *own = builder_rank(builder, rank);

    own->ran_some |= any_test;
    own->ran_none |= !any_test;
}

void builder_cut_short(SuiteBuilder *builder, const char *why)
{
    set_once(&builder->suite->cut_short, span_of(why));
}

void builder_claim(SuiteBuilder *builder)
{
    builder->claimed = TRUE;
}

gboolean builder_is_open(SuiteBuilder *builder, int rank)
{
    return builder_rank(builder, rank)->runs > 0;
}

void builder_refuse(SuiteBuilder *builder, const char *format, ...)
{
    va_list args;

    if (builder->refusal)
        return;
    va_start(args, format);
    builder->refusal = g_strdup_vprintf(format, args);
    va_end(args);
}

gboolean builder_refused(const SuiteBuilder *builder)
{
    return builder->refusal != NULL;
}

int builder_ranks(const SuiteBuilder *builder)
{
    return builder->ranks;
}

void builder_count(const SuiteBuilder *builder, guint counts[TEST_STATUS_COUNT])
{
    for (int status = 0; status < TEST_STATUS_COUNT; status++)
        counts[status] = builder->counts[status] + builder->suite->unnamed[status];
}

guint builder_total(const SuiteBuilder *builder)
{
    guint sum = 0;

    for (int status = 0; status < TEST_STATUS_COUNT; status++)
        sum += builder->counts[status] + builder->suite->unnamed[status];
    return sum;
}

gboolean builder_any_bad(const SuiteBuilder *builder)
{
    guint counts[TEST_STATUS_COUNT];

    builder_count(builder, counts);
    return counts[TEST_FAILED] > 0 || counts[TEST_ERROR] > 0;
}

gpointer builder_rank_state(SuiteBuilder *builder, int rank, gsize size, GDestroyNotify clear)
{
    BuilderRank *own = builder_rank(builder, rank);

    if (G_UNLIKELY(!own->state)) {
        own->state = g_malloc0(size);
        own->clear_state = clear;
    }
    return own->state;
}

void builder_each_rank(SuiteBuilder *builder,
                       void (*visit)(gpointer data, int rank, gpointer rank_state), gpointer data)
{
    for (guint i = 0; i < builder->by_rank->len; i++) {
        const BuilderRank *own = builder->by_rank->pdata[i];
        if (own && own->state)
            visit(data, (int)i - 1, own->state);
    }
}
