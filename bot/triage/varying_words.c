/* Lines with the same punctuation are laid one above the other, so that their words form columns. A
 * word that every try of a side has in a column is not random, and the lines are parted by it: so
 * "x[0] = 3817" may vary while "x[1] = 5" still counts. What differs in the end is what varies. */
#include "bot/triage/varying_words.h"

#include <string.h>

#include "mpitally/summary.h"

/* Lines that are not settled by then stay as they are, and so count in full. */
#define MAX_PARTINGS 24
/* A word without digits may name another way to fail, until it has been new this many times. */
#define MIN_RANDOM_NAMES 4
#define HIDDEN "\001"

typedef struct {
    SeenLine *line;
    char *store;      /* its words, each ended by a NUL */
    GPtrArray *words; /* into store */
} Row;

typedef struct {
    GPtrArray *rows;
    gboolean is_steady;
    guint counts[]; /* as in a SeenLine */
} Word;

typedef struct {
    GHashTable *words; /* to Word * */
    guint steady_rows;
    guint distinct[SIDE_COUNT];
    guint numbers;
    gboolean repeats; /* some word is in two tries */
} Column;

static void row_free(gpointer data)
{
    Row *row = data;

    g_ptr_array_unref(row->words);
    g_free(row->store);
    g_free(row);
}

/* Sets frame to the line with HIDDEN for each word. */
static Row *row_new(SeenLine *line, GString *frame)
{
    Row *row = g_new(Row, 1);

    *row = (Row){line, g_malloc(2 * strlen(line->text) + 1), g_ptr_array_new()};
    g_string_truncate(frame, 0);
    char *to = row->store;
    for (const char *at = line->text; *at;) {
        gsize len = line_word_length(line->text, at);
        if (len == 0) {
            g_string_append_c(frame, *at++);
            continue;
        }
        g_string_append(frame, HIDDEN);
        g_ptr_array_add(row->words, to);
        to = mempcpy(to, at, len);
        *to++ = '\0';
        at += len;
    }
    return row;
}

static void word_free(gpointer data)
{
    g_ptr_array_unref(((Word *)data)->rows);
    g_free(data);
}

static void column_clear(Column *column)
{
    g_clear_pointer(&column->words, g_hash_table_unref);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Column, column_clear)

static void weigh_word(const SeenLines *seen, Column *column, const char *text, Word *word)
{
    guint tries[SIDE_COUNT];

    for (Side side = 0; side < SIDE_COUNT; side++) {
        tries[side] = seen_lines_spread(seen, word->counts, side).tries;
        column->distinct[side] += tries[side] > 0;
        word->is_steady |= tries[side] > 1 && tries[side] == seen->tries[side];
    }
    /* If the head has the word of the base's only try, the head's other words may be its own. */
    word->is_steady |= seen->tries[SIDE_BASE] == 1 && tries[SIDE_BASE] && tries[SIDE_HEAD];
    column->steady_rows += word->is_steady ? word->rows->len : 0;
    column->numbers += word_is_number(text, strlen(text));
    column->repeats |= tries[SIDE_HEAD] + tries[SIDE_BASE] > 1;
}

static Column read_column(const SeenLines *seen, const GPtrArray *rows, guint index)
{
    Column column = {.words = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, word_free)};
    guint tries = seen->tries[SIDE_HEAD] + seen->tries[SIDE_BASE];
    GHashTableIter each;
    gpointer text = NULL, value = NULL;

    for (guint i = 0; i < rows->len; i++) {
        Row *row = rows->pdata[i];
        Word *word = g_hash_table_lookup(column.words, row->words->pdata[index]);
        if (!word) {
            word = g_malloc0(sizeof *word + tries * sizeof(guint));
            word->rows = g_ptr_array_new();
            g_hash_table_insert(column.words, row->words->pdata[index], word);
        }
        g_ptr_array_add(word->rows, row);
        for (guint try = 0; try < tries; try++)
            word->counts[try] |= row->line->counts[try];
    }
    for (g_hash_table_iter_init(&each, column.words); g_hash_table_iter_next(&each, &text, &value);)
        weigh_word(seen, &column, text, value);
    return column;
}

static gboolean is_constant(const GPtrArray *rows, guint index)
{
    const char *first = ((const Row *)rows->pdata[0])->words->pdata[index];

    for (guint i = 1; i < rows->len; i++) {
        if (strcmp(first, ((const Row *)rows->pdata[i])->words->pdata[index]) != 0)
            return FALSE;
    }
    return TRUE;
}

static gboolean is_random(const SeenLines *seen, const Column *column)
{
    guint distinct = g_hash_table_size(column->words);
    gboolean varies = FALSE;

    for (Side side = 0; side < SIDE_COUNT; side++)
        varies |= seen->tries[side] > 1 && column->distinct[side] > 1;
    if (!varies || column->numbers == distinct)
        return varies;
    return !column->repeats && distinct >= MIN_RANDOM_NAMES;
}

static void hide_columns(SeenLines *seen, const GPtrArray *rows, const char *frame)
{
    const Row *first = rows->pdata[0];
    g_autoptr(GString) text = g_string_new(NULL);
    guint index = 0;

    for (; *frame; frame++) {
        if (*frame != *HIDDEN) {
            g_string_append_c(text, *frame);
            continue;
        }
        g_string_append(text, is_constant(rows, index) ? first->words->pdata[index] : HIDDEN);
        index++;
    }
    for (guint i = 0; i < rows->len; i++)
        seen_lines_rename(seen, ((Row *)rows->pdata[i])->line, text->str);
}

/* The column by which the rows must be parted, or -1 where they differ only in random words. That
 * with the most steady words comes first, since a few of a random one may be steady by chance. */
static int choose_column(const SeenLines *seen, const GPtrArray *rows)
{
    guint width = ((const Row *)rows->pdata[0])->words->len;
    guint constant = 0, names = 0;
    guint64 best = 0;
    int steadiest = -1, not_random = -1, first_name = -1;

    for (guint i = 0; i < width; i++) {
        if (is_constant(rows, i)) {
            constant++;
            continue;
        }
        g_auto(Column) column = read_column(seen, rows, i);
        guint64 score = (guint64)column.steady_rows << 32 | g_hash_table_size(column.words);
        if (column.steady_rows && score > best) {
            best = score;
            steadiest = (int)i;
        }
        if (not_random < 0 && !is_random(seen, &column))
            not_random = (int)i;
        if (2 * column.numbers <= g_hash_table_size(column.words) && names++ == 0)
            first_name = (int)i;
    }
    if (steadiest >= 0)
        return steadiest;
    if (not_random >= 0)
        return not_random;
    /* Lines that share so little are different sentences. */
    return names > MAX(1, constant / 2) ? first_name : -1;
}

static void settle(SeenLines *seen, const GPtrArray *rows, const char *frame, int partings)
{
    if (rows->len < 2 || partings > MAX_PARTINGS)
        return;
    int index = choose_column(seen, rows);
    if (index < 0) {
        hide_columns(seen, rows, frame);
        return;
    }
    g_auto(Column) column = read_column(seen, rows, index);
    g_autoptr(GPtrArray) rest = g_ptr_array_new();
    for (guint i = 0; i < rows->len; i++) {
        Row *row = rows->pdata[i];
        const Word *word = g_hash_table_lookup(column.words, row->words->pdata[index]);
        if (column.steady_rows && !word->is_steady)
            g_ptr_array_add(rest, row);
        else if (word->rows->pdata[0] == row)
            settle(seen, word->rows, frame, partings + 1);
    }
    settle(seen, rest, frame, partings + 1);
}

static gboolean is_in_every_try(const SeenLines *seen, const SeenLine *line)
{
    return seen_lines_spread(seen, line->counts, SIDE_HEAD).tries == seen->tries[SIDE_HEAD] &&
           seen_lines_spread(seen, line->counts, SIDE_BASE).tries == seen->tries[SIDE_BASE];
}

void varying_words_hide(SeenLines *seen)
{
    g_autoptr(GHashTable) by_frame =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_ptr_array_unref);
    g_autoptr(GString) frame = g_string_new(NULL);
    GHashTableIter each;
    gpointer key = NULL, rows = NULL;

    for (guint i = 0; i < seen->lines->len; i++) {
        SeenLine *line = seen->lines->pdata[i];
        if (!line->text || (line->kind != LINE_OWN && line->kind != LINE_FACT))
            continue;
        if (is_in_every_try(seen, line))
            continue;
        Row *row = row_new(line, frame);
        if (!(rows = g_hash_table_lookup(by_frame, frame->str))) {
            rows = g_ptr_array_new_with_free_func(row_free);
            g_hash_table_insert(by_frame, g_strdup(frame->str), rows);
        }
        g_ptr_array_add(rows, row);
    }
    for (g_hash_table_iter_init(&each, by_frame); g_hash_table_iter_next(&each, &key, &rows);)
        settle(seen, rows, key, 0);
}
