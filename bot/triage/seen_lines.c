/* A table of lines by try. */
#include "bot/triage/seen_lines.h"

static void line_free(gpointer data)
{
    SeenLine *line = data;

    g_free(line->text);
    g_free(line->shown);
    g_free(line);
}

SeenLines *seen_lines_new(guint head_tries, guint base_tries)
{
    SeenLines *seen = g_new(SeenLines, 1);

    *seen = (SeenLines){.tries = {head_tries, base_tries},
                        .lines = g_ptr_array_new_with_free_func(line_free),
                        .by_text = g_hash_table_new(g_str_hash, g_str_equal)};
    return seen;
}

void seen_lines_free(SeenLines *seen)
{
    g_hash_table_unref(seen->by_text);
    g_ptr_array_unref(seen->lines);
    g_free(seen);
}

SeenLine *seen_lines_get(SeenLines *seen, const char *text, const char *shown, LineKind kind)
{
    SeenLine *line = g_hash_table_lookup(seen->by_text, text);

    if (line)
        return line;
    line =
        g_malloc0(sizeof *line + (seen->tries[SIDE_HEAD] + seen->tries[SIDE_BASE]) * sizeof(guint));
    line->text = g_strdup(text);
    line->shown = g_strdup(shown);
    line->kind = kind;
    g_ptr_array_add(seen->lines, line);
    g_hash_table_insert(seen->by_text, line->text, line);
    return line;
}

void seen_lines_add_counts(const SeenLines *seen, SeenLine *to, const SeenLine *from, guint times)
{
    for (guint i = 0; i < seen->tries[SIDE_HEAD] + seen->tries[SIDE_BASE]; i++)
        to->counts[i] += times * from->counts[i];
}

void seen_lines_rename(SeenLines *seen, SeenLine *line, const char *text)
{
    SeenLine *other = seen_lines_get(seen, text, line->shown, line->kind);

    if (other == line)
        return;
    seen_lines_add_counts(seen, other, line, 1);
    other->is_merged = TRUE;
    seen_lines_remove(seen, line);
}

void seen_lines_remove(SeenLines *seen, SeenLine *line)
{
    g_hash_table_remove(seen->by_text, line->text);
    g_clear_pointer(&line->text, g_free);
}

Spread seen_lines_spread(const SeenLines *seen, const guint *counts, Side side)
{
    Spread spread = {0};

    if (side == SIDE_BASE)
        counts += seen->tries[SIDE_HEAD];
    for (guint i = 0; i < seen->tries[side]; i++) {
        if (counts[i] == 0)
            continue;
        spread.least = spread.tries++ ? MIN(spread.least, counts[i]) : counts[i];
        spread.most = MAX(spread.most, counts[i]);
    }
    return spread;
}
