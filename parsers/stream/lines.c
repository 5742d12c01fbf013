/* Splits decoded bytes into clean lines, each of one rank.
 *
 * A row is what the log has between two line ends. Open MPI 4 and Hydra tag each chunk that they
 * read, so a row can hold pieces of several ranks' lines; a piece waits with its rank for the rest.
 * A lone \r ends a row as well: what a terminal would overwrite may be a failure. */
#include "parsers/stream/lines.h"

#include "parsers/stream/line_prefix.h"

#define SRUN_PIECE_BYTES 1024
#define MAX_STAMP_GAP 2
#define MAX_NODE_ID_BYTES 256

struct Lines {
    LineSink sink;
    gpointer data;
    int rank;
    int ranks;

    char *row; /* so far */
    gsize row_len;
    gsize row_size;
    gboolean dirty;    /* it may hold NULs or escapes */
    gboolean after_cr; /* it has ended, and the next byte says whether in \r or \r\n */

    TagStyle styles; /* that are looked for */
    gboolean any_stamp;
    TagStyle row_style;
    gboolean row_stamped;
    int row_rank;        /* of the last piece */
    gboolean row_joined; /* to the one before, by a lone \r */
    gsize stamp_gap;     /* the fewest spaces seen after a timestamp */
    gboolean open_mpi_4; /* some tag had no space after it */
    int highest_rank;
    GPtrArray *waiting; /* of GString * or NULL, by rank */
};

static void free_waiting(gpointer text)
{
    if (text)
        g_string_free(text, TRUE);
}

Lines *lines_new(int rank, int ranks, LineSink sink, gpointer data)
{
    Lines *lines = g_new0(Lines, 1);

    lines->sink = sink;
    lines->data = data;
    lines->rank = rank;
    lines->ranks = ranks;
    lines->stamp_gap = MAX_STAMP_GAP;
    lines->waiting = g_ptr_array_new_with_free_func(free_waiting);
    lines_unsettle(lines);
    return lines;
}

void lines_free(Lines *lines)
{
    if (!lines)
        return;
    g_ptr_array_unref(lines->waiting);
    g_free(lines->row);
    g_free(lines);
}

void lines_settle(Lines *lines, gboolean verbatim)
{
    lines->styles &= lines->row_style | (verbatim ? TAG_NONE : TAG_OPEN_MPI);
    lines->any_stamp = lines->row_stamped;
}

void lines_unsettle(Lines *lines)
{
    lines->styles = lines->rank == PARSER_MIXED ? TAG_ANY : TAG_NONE;
    lines->any_stamp = lines->rank == PARSER_MIXED;
}

static void hold_piece(Lines *lines, int rank, Span piece)
{
    if (piece.len == 0)
        return;
    if ((guint)rank >= lines->waiting->len)
        g_ptr_array_set_size(lines->waiting, rank + 1);
    if (!lines->waiting->pdata[rank])
        lines->waiting->pdata[rank] = g_string_new(NULL);

    GString *text = lines->waiting->pdata[rank];
    g_string_append_len(text, piece.text, MIN(piece.len, LINES_MAX_BYTES - text->len));
}

/* piece ends in a NUL. */
static void end_line(Lines *lines, int rank, Span piece, gboolean overwritten)
{
    GString *held = (guint)rank < lines->waiting->len ? lines->waiting->pdata[rank] : NULL;
    Line line = {piece.text, piece.len, rank,
                 rank == PARSER_MIXED || (lines->row_style == TAG_OPEN_MPI && !lines->open_mpi_4),
                 overwritten};

    if (held && held->len > 0) {
        hold_piece(lines, rank, piece);
        line.text = held->str;
        line.len = held->len;
    }
    if (line.len > 0 || !overwritten)
        lines->sink(lines->data, &line);
    if (held && held->len > 0)
        g_string_truncate(held, 0);
}

static const char *skip_timestamp(Lines *lines, const char *text)
{
    gboolean certain = FALSE;
    gsize len = prefix_timestamp(text, &certain);
    gboolean stamped = len > 0 && (certain || lines->any_stamp);

    lines->row_stamped = stamped || (lines->row_joined && lines->row_stamped);
    if (!stamped)
        return text;

    /* Jenkins puts one space or two, by version; any more is the line's own indentation. */
    gsize gap = strspn(text + len, " ");
    if (certain)
        return text + len + MIN(gap, 1);
    if (gap > 0 && text[len + gap] != '\0')
        lines->stamp_gap = MIN(lines->stamp_gap, gap);
    return text + len + MIN(gap, lines->stamp_gap);
}

static const char *skip_prefixes(Lines *lines, const char *text)
{
    if (lines->any_stamp)
        text += prefix_job_and_step(text);
    text = skip_timestamp(lines, text);

    gsize len = lines->any_stamp ? prefix_of_builder(text) : 0;
    lines->row_stamped |= len > 0;
    return text + len;
}

static const char *skip_open_mpi_tag(Lines *lines, const char *text, int *rank)
{
    const char *rest = prefix_open_mpi(text, rank);

    if (!rest || lines->open_mpi_4 || *rest == '\0')
        return rest;
    lines->open_mpi_4 = *rest != ' ';
    return rest + !lines->open_mpi_4;
}

/* In mid-line, "[1] " is also an index, a list or pytest's parameter. */
static const char *skip_inner_hydra_tag(const Lines *lines, Span before, int *rank)
{
    const char *at = before.text + before.len;
    const char *rest = prefix_hydra(at, rank);
    gsize reach = MIN(before.len, MAX_NODE_ID_BYTES);

    if (!rest || (lines->ranks > 0 && *rank >= lines->ranks && *rank > lines->highest_rank))
        return NULL;
    if (rest[-1] != ' ' || text_starts(rest, "= ") || text_starts(rest, "== ") ||
        text_starts(rest, "!= "))
        return NULL;
    /* As in t.py::test_sum[1] PASSED, but not in t.py::test_sum PASSED[1] more. */
    if (before.len > 0 && (g_ascii_isalnum(at[-1]) || at[-1] == '_') &&
        memrchr(at - reach, ':', reach) && !span_ends(before, "ED"))
        return NULL;
    return rest;
}

static const char *skip_first_tag(Lines *lines, const char *text, int *rank)
{
    const char *rest = NULL;

    if ((lines->styles & TAG_OPEN_MPI) && (rest = skip_open_mpi_tag(lines, text, rank)))
        lines->row_style = TAG_OPEN_MPI;
    else if ((lines->styles & TAG_HYDRA) && (rest = prefix_hydra(text, rank)))
        lines->row_style = TAG_HYDRA;
    else if ((lines->styles & TAG_SRUN) && (rest = prefix_srun(text, rank)))
        lines->row_style = TAG_SRUN;
    if (rest) {
        lines->highest_rank = MAX(lines->highest_rank, *rank);
        return rest;
    }
    if (!lines->row_joined)
        lines->row_style = TAG_NONE;
    *rank = lines->row_joined ? lines->row_rank : lines->rank;
    return text;
}

/* Gives each piece but the last to its rank, and returns the last. */
static const char *split_pieces(Lines *lines, const char *piece, const char *end, int *rank)
{
    for (const char *at = piece; (at = memchr(at, '[', end - at));) {
        Span before = span_between(piece, at);
        int next;
        const char *rest = lines->row_style == TAG_HYDRA
                               ? skip_inner_hydra_tag(lines, before, &next)
                               : skip_open_mpi_tag(lines, at, &next);
        if (!rest) {
            at++;
            continue;
        }
        if (*rank == PARSER_MIXED) {
            /* The script's own unfinished words, before the launcher's first. */
            *(char *)at = '\0';
            end_line(lines, *rank, before, FALSE);
            lines->row_style = TAG_OPEN_MPI;
        } else {
            hold_piece(lines, *rank, before);
        }
        *rank = next;
        piece = at = rest;
    }
    return piece;
}

static void end_row(Lines *lines, gboolean overwritten)
{
    const char *text = lines->row;
    int rank;

    lines->row[lines->row_len] = '\0';
    if (lines->dirty)
        lines->row_len = prefix_strip_escapes(lines->row, lines->row_len);
    const char *end = text + lines->row_len;

    scan_text(&text, "\xef\xbb\xbf"); /* where saved logs were joined */
    text = skip_first_tag(lines, skip_prefixes(lines, text), &rank);
    if (lines->row_style == TAG_HYDRA ||
        (lines->row_style != TAG_SRUN && (lines->styles & TAG_OPEN_MPI)))
        text = split_pieces(lines, text, end, &rank);
    if (lines->row_style == TAG_SRUN && end - text == SRUN_PIECE_BYTES)
        hold_piece(lines, rank, span_between(text, end));
    else
        end_line(lines, rank, span_between(text, end), overwritten);

    lines->row_rank = rank;
    lines->row_joined = overwritten;
    lines->row_len = 0;
    lines->dirty = FALSE;
}

static void extend_row(Lines *lines, const char *bytes, gsize len)
{
    if (G_UNLIKELY(lines->row_len + len >= lines->row_size)) {
        len = MIN(len, LINES_MAX_BYTES - lines->row_len);
        lines->row_size = MIN(2 * (lines->row_len + len), LINES_MAX_BYTES) + 1;
        lines->row = g_realloc(lines->row, lines->row_size);
    }
    memcpy(lines->row + lines->row_len, bytes, len);
    lines->row_len += len;
}

static const char *find(const char *at, const char *end, char wanted)
{
    const char *found = memchr(at, wanted, end - at);

    return found ? found : end;
}

void lines_feed(Lines *lines, const char *bytes, gsize len)
{
    const char *end = bytes + len;
    /* Each is searched for again only once it has been passed, so a rare byte costs one scan. */
    const char *newline = find(bytes, end, '\n');
    const char *cr = find(bytes, end, '\r');
    const char *escape = find(bytes, end, '\033');
    const char *nul = find(bytes, end, '\0');

    for (const char *at = bytes; at < end;) {
        if (G_UNLIKELY(lines->after_cr)) {
            /* A NUL here is the other half of UTF-16 that has no byte order mark. */
            if (*at == '\r' || *at == '\0') {
                at++;
                continue;
            }
            lines->after_cr = FALSE;
            end_row(lines, *at != '\n');
            at += *at == '\n';
            continue;
        }
        newline = newline < at ? find(at, end, '\n') : newline;
        cr = cr < at ? find(at, end, '\r') : cr;
        escape = escape < at ? find(at, end, '\033') : escape;
        nul = nul < at ? find(at, end, '\0') : nul;

        const char *stop = MIN(newline, cr);
        lines->dirty |= escape < stop || nul < stop;
        extend_row(lines, at, stop - at);
        if (stop == end)
            return;
        if (stop == cr)
            lines->after_cr = TRUE;
        else
            end_row(lines, FALSE);
        at = stop + 1;
    }
}

void lines_finish(Lines *lines)
{
    if (lines->row_len > 0)
        end_row(lines, FALSE);
    /* The last row may have been the launcher's, but what waits came with a tag. */
    if (lines->row_style == TAG_NONE)
        lines->row_style = TAG_HYDRA;
    for (guint rank = 0; rank < lines->waiting->len; rank++) {
        const GString *held = lines->waiting->pdata[rank];
        if (held && held->len > 0)
            end_line(lines, rank, SPAN_NONE, FALSE);
    }
}
