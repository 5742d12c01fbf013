/* The evidence in pytest's blocks of failures. */
#include "parsers/formats/pytest/blocks.h"

#include "parsers/builder/bounded_buffer.h"

/* Many ranks print the same block, and a few copies say it all. */
#define MAX_COPIES 4

typedef enum { PHASE_CALL, PHASE_SETUP, PHASE_TEARDOWN, PHASE_COLLECTION, PHASE_COUNT } Phase;

static const char *const phase_prefixes[] = {"", "ERROR at setup of ", "ERROR at teardown of ",
                                             "ERROR collecting "};
static const char *const phase_causes[] = {NULL, "setup", "teardown", "collection"};

struct PytestBlock {
    Phase phase;
    int rank;
    BoundedBuffer text;
    char *message; /* the first E line of the last exception */
    char *first_file;
    char *file; /* the last place before that, or the one after it */
    int line;
    gboolean in_exception;
    gboolean captured;
    gboolean given;
};

typedef struct {
    char *name;
    GPtrArray *blocks;
    guint phases[PHASE_COUNT];
    gboolean asked;
} Headline;

struct PytestBlocks {
    GHashTable *by_name;
    GPtrArray *headlines;
};

static void block_free(gpointer data)
{
    PytestBlock *block = data;

    bounded_buffer_clear(&block->text);
    g_free(block->message);
    g_free(block->first_file);
    g_free(block->file);
    g_free(block);
}

static void headline_free(gpointer data)
{
    Headline *headline = data;

    g_free(headline->name);
    g_ptr_array_unref(headline->blocks);
    g_free(headline);
}

PytestBlocks *pytest_blocks_new(void)
{
    PytestBlocks *blocks = g_new0(PytestBlocks, 1);

    blocks->by_name = g_hash_table_new(g_str_hash, g_str_equal);
    blocks->headlines = g_ptr_array_new_with_free_func(headline_free);
    return blocks;
}

void pytest_blocks_free(PytestBlocks *blocks)
{
    g_hash_table_unref(blocks->by_name);
    g_ptr_array_unref(blocks->headlines);
    g_free(blocks);
}

/* "test_cells[2] [cell] (n=1)" is a block of test_cells[2]. */
static void drop_subtest(char *name)
{
    int depth = 0;

    for (char *at = name; *at && *name != '['; at++) {
        depth += (*at == '[') - (*at == ']');
        if (depth == 0 && at[0] == ' ' && (at[1] == '[' || at[1] == '(')) {
            *at = '\0';
            return;
        }
    }
}

PytestBlock *pytest_blocks_open(PytestBlocks *blocks, Span text, int rank)
{
    PytestBlock *block = g_new0(PytestBlock, 1);

    block->rank = rank;
    block->text.summarizes = TRUE;
    block->phase = PHASE_COUNT - 1;
    while (!span_starts(text, phase_prefixes[block->phase]))
        block->phase--;

    gsize skipped = strlen(phase_prefixes[block->phase]);
    g_autofree char *name = g_strndup(text.text + skipped, text.len - skipped);
    if (block->phase == PHASE_CALL)
        drop_subtest(name);
    Headline *headline = g_hash_table_lookup(blocks->by_name, name);
    if (!headline) {
        headline = g_new0(Headline, 1);
        headline->name = g_steal_pointer(&name);
        headline->blocks = g_ptr_array_new_with_free_func(block_free);
        g_hash_table_insert(blocks->by_name, headline->name, headline);
        g_ptr_array_add(blocks->headlines, headline);
    }
    headline->phases[block->phase]++;
    g_ptr_array_add(headline->blocks, block);
    return block;
}

/* "tests/test_comm.py:14: AssertionError", "tests/test_comm.py:14: in test_sum" */
static void read_place(PytestBlock *block, const char *at)
{
    Span file = {at, strcspn(at, ": ")};
    int number = 0;

    at += file.len;
    if (!memchr(file.text, '.', file.len) || !scan_text(&at, ":") || !scan_number(&at, &number) ||
        !scan_text(&at, ":"))
        return;
    /* The project's own frame is the one that its developers can open. */
    if (block->file && (span_starts(file, "/") || span_starts(file, "../")))
        return;
    g_free(block->file);
    block->file = g_strndup(file.text, file.len);
    block->line = number;
    if (!block->first_file)
        block->first_file = g_strdup(block->file);
}

void pytest_block_add(PytestBlock *block, const Line *line)
{
    gboolean is_exception = text_starts(line->text, "E   ");

    if (block->text.len > 0 || line->len > 0)
        bounded_buffer_add_line(&block->text, line->text, line->len);
    if (text_starts(line->text, "---") && strstr(line->text, "- Captured "))
        block->captured = TRUE;
    if (block->captured)
        return;
    if ((is_exception && !block->in_exception) || text_starts(line->text, "[XPASS(strict)]")) {
        g_free(block->message);
        block->message = g_strndup(line->text + is_exception, MIN(line->len, 4096));
    }
    block->in_exception = is_exception;
    if (!is_exception)
        read_place(block, line->text);
}

static void give_block(PytestBlock *block, SuiteBuilder *builder, TestCase *item,
                       gboolean with_text)
{
    block->given = TRUE;
    builder_blame(item, block->rank);
    builder_message(item, span_trim(span_of(block->message)));
    builder_place(item, span_of(block->file), block->line);
    builder_cause(item, phase_causes[block->phase]);
    if (block->text.len == 0 || (!with_text && !builder_summarizes(builder)))
        return;
    if (with_text && block->rank != PARSER_MIXED && builder_ranks(builder) != 1) {
        g_autofree char *heading = g_strdup_printf("[rank %d]", block->rank);
        builder_append(item, span_of(heading));
    }
    builder_append_buffer(item, &block->text, with_text);
}

/* The id without its file, and with dots between classes. */
static char *headline_of(const Test *test)
{
    const char *classes = strstr(test->group, "::");
    g_auto(GStrv) parts = g_strsplit(classes ? classes + 2 : "", "::", -1);
    g_autofree char *dotted = g_strjoinv(".", parts);

    return g_strconcat(dotted, classes ? "." : "", test->name, NULL);
}

static gboolean is_of_file(const PytestBlock *block, Span file)
{
    return span_is(file, block->first_file ? block->first_file : "");
}

void pytest_blocks_give(PytestBlocks *blocks, SuiteBuilder *builder, TestCase *item)
{
    g_autofree char *name = headline_of(item->test);
    Headline *headline = g_hash_table_lookup(blocks->by_name, name);
    const char *group = item->test->group;
    Span file = span_between(group, strstr(group, "::") ? strstr(group, "::") : strchr(group, 0));
    gboolean by_file = FALSE;
    guint copies = 0;

    if (!headline)
        return;
    headline->asked = TRUE;
    /* Tests of one name in several files are told apart by their first frame. */
    for (guint i = 0; i < headline->blocks->len && !by_file; i++)
        by_file = is_of_file(headline->blocks->pdata[i], file);
    for (guint i = 0; i < headline->blocks->len; i++) {
        PytestBlock *block = headline->blocks->pdata[i];
        if (!block->given && (!by_file || is_of_file(block, file)))
            give_block(block, builder, item, copies++ < MAX_COPIES);
    }
}

void pytest_blocks_give_rest(PytestBlocks *blocks, SuiteBuilder *builder)
{
    for (guint i = 0; i < blocks->headlines->len; i++) {
        Headline *headline = blocks->headlines->pdata[i];
        for (guint j = 0; !headline->asked && j < headline->blocks->len; j++) {
            PytestBlock *block = headline->blocks->pdata[j];
            gboolean has_file = block->phase != PHASE_COLLECTION;
            TestCase *item = builder_case(builder, span_of(has_file ? block->first_file : NULL),
                                          span_of(headline->name));
            builder_overrule(builder, item, block->phase == PHASE_CALL ? TEST_FAILED : TEST_ERROR);
            give_block(block, builder, item, j < MAX_COPIES);
        }
    }
}

guint pytest_blocks_count_teardowns(const PytestBlocks *blocks)
{
    guint count = 0;

    for (guint i = 0; i < blocks->headlines->len; i++) {
        const Headline *headline = blocks->headlines->pdata[i];
        count += headline->phases[PHASE_TEARDOWN] && !headline->phases[PHASE_CALL] &&
                 !headline->phases[PHASE_SETUP];
    }
    return count;
}
