/* Colour, tables and redrawn frames on a terminal. */
#include "bot/report/term.h"

#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "mpitally/util/text.h"

#define COLUMN_GAP 2
#define MIN_COLUMN_WIDTH 4
/* A state, a commit or an age fits this whole. */
#define READABLE_COLUMN_WIDTH 12
#define MAX_CELL_CHARS 500

Term term_for(FILE *out)
{
    Term term = {.out = out};
    struct winsize size = {0};
    const char *no_colour = g_getenv("NO_COLOR");

    if (fileno(out) < 0 || !isatty(fileno(out)))
        return term;
    ioctl(fileno(out), TIOCGWINSZ, &size);
    term.live = g_strcmp0(g_getenv("TERM"), "dumb") != 0;
    term.colour = term.live && !(no_colour && *no_colour);
    term.width = size.ws_col ? size.ws_col : 80;
    term.height = size.ws_row ? size.ws_row : 24;
    return term;
}

static void put(const Term *term, Color color, const char *clean)
{
    static const char *const codes[] = {
        [COLOR_BOLD] = "1",   [COLOR_DIM] = "2",     [COLOR_RED] = "31",
        [COLOR_GREEN] = "32", [COLOR_YELLOW] = "33", [COLOR_CYAN] = "36"};

    if (term->colour && color != COLOR_PLAIN && *clean)
        fprintf(term->out, "\033[%sm%s\033[0m", codes[color], clean);
    else
        fputs(clean, term->out);
}

void term_print(const Term *term, Color color, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    g_autofree char *text = g_strdup_vprintf(format, args);
    va_end(args);
    g_autofree char *clean = text_clean(text, -1);
    put(term, color, clean);
}

void term_print_block(const Term *term, Color color, int indent, const char *text)
{
    g_autofree char *clean = g_strchomp(text_clean(text, -1));
    g_auto(GStrv) lines = g_strsplit(clean, "\n", -1);

    for (char **line = lines; *line; line++) {
        fprintf(term->out, "%*s", **line ? indent : 0, "");
        put(term, color, *line);
        fputc('\n', term->out);
    }
}

Color term_state_color(JobState state)
{
    static const Color inks[] = {COLOR_DIM, COLOR_YELLOW, COLOR_GREEN,
                                 COLOR_RED, COLOR_RED,    COLOR_DIM};
    return inks[state];
}

const char *term_state_word(JobState state)
{
    static const char *const words[] = {"· queued", "* running", "✓ passed",
                                        "✗ failed", "! error",   "- cancelled"};
    return words[state];
}

Color term_run_color(const Report *run, JobState state)
{
    return report_is_bisected(run, state) ? COLOR_DIM : term_state_color(state);
}

const char *term_run_word(const Report *run, JobState state)
{
    return report_is_bisected(run, state) ? "- bisected" : term_state_word(state);
}

Color term_verdict_color(Verdict verdict)
{
    return verdict <= VERDICT_UNKNOWN ? COLOR_RED
           : verdict == VERDICT_KNOWN ? COLOR_DIM
                                      : COLOR_YELLOW;
}

char *term_ago(gint64 then_ms, gint64 now_ms)
{
    static const struct {
        const char *name;
        gint64 seconds;
    } units[] = {{"days", 86400}, {"h", 3600}, {"min", 60}, {"s", 1}};
    gint64 seconds = ABS(now_ms - then_ms) / 1000;

    for (guint i = 0; i < G_N_ELEMENTS(units); i++) {
        if (seconds >= 2 * units[i].seconds)
            return g_strdup_printf(then_ms > now_ms ? "in %d %s" : "%d %s ago",
                                   (int)(seconds / units[i].seconds), units[i].name);
    }
    return g_strdup("just now");
}

static int char_width(gunichar c)
{
    return g_unichar_iszerowidth(c) ? 0 : g_unichar_iswide(c) ? 2 : 1;
}

/* Where text passes that many columns, or its end. Our own colour codes take no room. */
static const char *after_columns(const char *text, int columns, int *used)
{
    for (*used = 0; *text; text = g_utf8_next_char(text)) {
        if (*text == '\033') {
            text += strcspn(text, "m");
            continue;
        }
        int width = *text == '\t' ? 8 - *used % 8 : char_width(g_utf8_get_char(text));
        if (*used + width > columns)
            break;
        *used += width;
    }
    return text;
}

static int width_of(const char *text)
{
    int width = 0;

    after_columns(text, G_MAXINT - 8, &width);
    return width;
}

typedef struct {
    char *text;
    Color color;
} Cell;

struct Table {
    guint columns;
    gboolean titled;
    guint optional; /* a bit for each column */
    GArray *cells;  /* of Cell, row by row, the titles first */
};

Table *table_new(const char *titles)
{
    Table *table = g_new0(Table, 1);
    g_auto(GStrv) names = g_strsplit(titles, "|", -1);

    table->columns = g_strv_length(names);
    table->titled = titles[strspn(titles, "|")] != '\0';
    table->cells = g_array_new(FALSE, FALSE, sizeof(Cell));
    for (guint i = 0; i < table->columns; i++) {
        table->optional |= (guint)g_str_has_suffix(names[i], "?") << i;
        table_take(table, COLOR_DIM, g_strndup(names[i], strcspn(names[i], "?")));
    }
    return table;
}

void table_take(Table *table, Color color, char *text)
{
    Cell cell = {text_line(text, -1, MAX_CELL_CHARS), color};

    g_array_append_val(table->cells, cell);
    g_free(text);
}

void table_add(Table *table, Color color, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    table_take(table, color, g_strdup_vprintf(format, args));
    va_end(args);
}

/* The table's width, were no column wider than cap. */
static int total_width(const Table *table, const int *widths, int cap)
{
    int total = -COLUMN_GAP;

    for (guint i = 0; i < table->columns; i++)
        total += widths[i] ? MIN(widths[i], cap) + COLUMN_GAP : 0;
    return total;
}

/* A column that gets the width 0 is left out, as is any without text below its title. */
static int *column_widths(const Table *table, int limit)
{
    int *widths = g_new0(int, table->columns);

    for (guint i = table->cells->len; i-- > 0;) {
        int *width = &widths[i % table->columns];
        if (i >= table->columns || *width > 0)
            *width = MAX(*width, width_of(g_array_index(table->cells, Cell, i).text));
    }
    for (guint i = table->columns; limit > 0 && i-- > 0;) {
        if (table->optional & 1U << i && total_width(table, widths, READABLE_COLUMN_WIDTH) > limit)
            widths[i] = 0;
    }
    for (int total = total_width(table, widths, G_MAXINT); limit > 0 && total > limit; total--) {
        guint widest = 0;
        for (guint i = 1; i < table->columns; i++)
            widest = widths[i] >= widths[widest] ? i : widest;
        if (widths[widest] <= MIN_COLUMN_WIDTH)
            break;
        widths[widest]--;
    }
    return widths;
}

/* Returns the columns that it took. */
static int print_cell(const Term *term, const Cell *cell, int width)
{
    int used = 0;

    if (!*after_columns(cell->text, width, &used)) {
        put(term, cell->color, cell->text);
        return used;
    }
    const char *end = after_columns(cell->text, width - 1, &used);
    g_autofree char *cut = g_strdup_printf("%.*s…", (int)(end - cell->text), cell->text);
    put(term, cell->color, cut);
    return used + 1;
}

void table_print(const Table *table, const Term *term)
{
    if (table->cells->len == table->columns)
        return;
    g_autofree int *widths = column_widths(table, term->width);
    int padding = 0;

    for (guint i = table->titled ? 0 : table->columns; i < table->cells->len; i++) {
        const Cell *cell = &g_array_index(table->cells, Cell, i);
        int width = widths[i % table->columns];
        if (width > 0 && *cell->text) {
            fprintf(term->out, "%*s", padding, "");
            padding = -print_cell(term, cell, width);
        }
        padding += width > 0 ? width + COLUMN_GAP : 0;
        if ((i + 1) % table->columns == 0) {
            fputc('\n', term->out);
            padding = 0;
        }
    }
}

void table_free(Table *table)
{
    for (guint i = 0; i < table->cells->len; i++)
        g_free(g_array_index(table->cells, Cell, i).text);
    g_array_unref(table->cells);
    g_free(table);
}

struct Screen {
    FILE *out;
    gboolean in_place;
    Term term; /* prints into frame */
    char *frame;
    size_t frame_bytes;
    char *shown;
    int shown_lines;
};

Screen *screen_new(FILE *out, gboolean in_place)
{
    Screen *screen = g_new0(Screen, 1);

    screen->out = out;
    screen->in_place = in_place;
    return screen;
}

const Term *screen_begin(Screen *screen)
{
    screen->term = term_for(screen->out);
    screen->term.live &= screen->in_place;
    screen->term.out = open_memstream(&screen->frame, &screen->frame_bytes);
    if (!screen->term.out)
        g_error("out of memory");
    return &screen->term;
}

/* A line that wrapped, or scrolled off the top, could not be reached to erase it. */
static void redraw(Screen *screen)
{
    g_auto(GStrv) lines = g_strsplit(g_strchomp(screen->frame), "\n", -1);
    int count = (int)g_strv_length(lines);
    int room = MAX(screen->term.height - 1, 2);
    int fitting = count > room ? room - 1 : count;

    if (screen->shown_lines)
        fprintf(screen->out, "\r\033[%dA", screen->shown_lines);
    for (int i = 0; i < fitting; i++) {
        int used = 0;
        const char *end = after_columns(lines[i], screen->term.width, &used);
        fprintf(screen->out, "\033[K%.*s%s\n", (int)(end - lines[i]), lines[i],
                *end && screen->term.colour ? "\033[0m" : "");
    }
    if (fitting < count)
        fprintf(screen->out, "\033[K(%d more lines)\n", count - fitting);
    fputs("\033[J", screen->out);
    screen->shown_lines = MIN(count, room);
}

void screen_show(Screen *screen)
{
    g_clear_pointer(&screen->term.out, fclose);
    if (g_strcmp0(screen->frame, screen->shown) != 0) {
        g_free(screen->shown);
        screen->shown = g_strdup(screen->frame);
        if (screen->term.live)
            redraw(screen);
        else
            fputs(screen->frame, screen->out);
        fflush(screen->out);
    }
    g_clear_pointer(&screen->frame, free);
}

void screen_clear(Screen *screen)
{
    if (screen->shown_lines == 0)
        return;
    fprintf(screen->out, "\r\033[%dA\033[J", screen->shown_lines);
    fflush(screen->out);
    screen->shown_lines = 0;
    g_clear_pointer(&screen->shown, g_free);
}

void screen_free(Screen *screen)
{
    if (!screen)
        return;
    g_clear_pointer(&screen->term.out, fclose);
    free(screen->frame);
    g_free(screen->shown);
    g_free(screen);
}
