/* Reads a failure's evidence into the table of lines. */
#include "bot/triage/failure_lines.h"

#include <string.h>

#include "mpitally/summary.h"

/* Bounds on the search for glued lines. A shorter part could be a digit of a changed value. */
#define MAX_GLUED_LINES 32
#define MAX_GLUED_BYTES 600
#define MIN_PART_BYTES 4

/* libstdc++ writes these, the type, a quote and the reason each by itself. */
#define THROWN_TYPE "terminate called after throwing an instance of '"
#define THROWN_REASON "what():"

typedef struct {
    SeenLines *seen;
    guint try;
    const char *const *hosts;
    const char *const *commits;
    GString *line;
} LineReader;

/* Borrowed: the entry for reader->line, or NULL for a line that says nothing. */
static SeenLine *find_line(const LineReader *reader, const char *shown, LineKind own_kind)
{
    line_hide_names(reader->line, reader->hosts, reader->commits);

    SeenLine *known = g_hash_table_lookup(reader->seen->by_text, reader->line->str);
    if (known)
        return known;
    LineKind kind = launcher_line_classify(reader->line);
    if (kind == LINE_FILLER)
        return NULL;
    return seen_lines_get(reader->seen, reader->line->str, shown,
                          kind == LINE_OWN ? own_kind : kind);
}

static void add_summarized(gpointer data, const char *text, guint count, gboolean is_digest)
{
    const LineReader *reader = data;
    SeenLine *line = NULL;

    if (is_digest) {
        const char *space = strrchr(text, ' ');
        g_autofree char *shape = g_strndup(text, space ? space - text : 0);
        line = seen_lines_get(reader->seen, text, shape, LINE_DIGEST);
    } else {
        g_string_assign(reader->line, text);
        line = find_line(reader, text, LINE_OWN);
    }
    if (line)
        line->counts[reader->try] += count;
}

/* A fact that the try has printed too does not count twice. */
static void add_line(const LineReader *reader, const char *text, LineKind kind)
{
    gsize tags = line_normalize(reader->line, text);
    SeenLine *line = find_line(reader, text + tags, kind);

    if (line && (kind == LINE_OWN || line->counts[reader->try] == 0))
        line->counts[reader->try]++;
}

static void add_text(const LineReader *reader, const char *text, LineKind kind)
{
    g_autofree char *copy = g_strdup(text);

    for (char *rest = copy; rest;)
        add_line(reader, strsep(&rest, "\n"), kind);
}

/* Most messages are picked from the output, and which rank's line is picked is chance. */
static void add_message(const LineReader *reader, const Evidence *evidence)
{
    static const char *const additions[] = {" (exit status ", " (MPI_Abort, exit status ", "…"};
    g_autofree char *message = g_strdup(evidence->message);

    for (gsize i = 0; i < G_N_ELEMENTS(additions); i++) {
        char *at = g_strrstr(message, additions[i]);
        const char *rest = at ? at + strlen(additions[i]) : NULL;
        if (rest && !rest[strspn(rest, G_CSET_DIGITS ")")])
            *at = '\0';
    }
    if (!evidence->output || !strstr(evidence->output, message))
        add_text(reader, message, LINE_FACT);
}

static void add_place(const LineReader *reader, const Evidence *evidence)
{
    const char *slash = strrchr(evidence->file, '/');
    g_autofree char *place = g_strdup_printf("%s:%d", evidence->file, evidence->line);
    g_autofree char *python = g_strdup_printf("%s\", line %d", evidence->file, evidence->line);
    gsize folders = slash ? slash + 1 - evidence->file : 0;
    const char *output = evidence->output ? evidence->output : "";

    /* Frames tell the place in full, and only of the tries that were recorded. */
    if (evidence->frames || strstr(output, place + folders) || strstr(output, python + folders))
        return;
    g_autofree char *line = g_strconcat("failed at ", place, NULL);
    add_line(reader, line, LINE_FACT);
}

gboolean failure_lines_add(SeenLines *seen, guint try, const Evidence *evidence,
                           const char *const *hosts, const char *const *commits)
{
    g_autoptr(GString) line = g_string_new(NULL);
    LineReader reader = {seen, try, hosts, commits, line};
    gboolean whole = TRUE;

    if (evidence->summary)
        whole = summary_read(evidence->summary, add_summarized, &reader);
    else if (evidence->output)
        whole = !output_is_cut(evidence->output);
    else if (evidence->message)
        whole = !output_is_cut(evidence->message);
    if (!whole)
        return FALSE;
    if (!evidence->summary)
        add_text(&reader, evidence->output, LINE_OWN);
    if (evidence->message)
        add_message(&reader, evidence);
    if (evidence->file)
        add_place(&reader, evidence);
    add_text(&reader, evidence->stacks, LINE_FACT);
    return TRUE;
}

/* Borrowed: the program's own line that this text is, or NULL. */
static SeenLine *find_known(const LineReader *reader, const char *text, gsize len)
{
    g_autofree char *part = g_strndup(text, len);

    line_normalize(reader->line, part);
    line_hide_names(reader->line, reader->hosts, reader->commits);
    SeenLine *line = g_hash_table_lookup(reader->seen->by_text, reader->line->str);
    return line && line->kind == LINE_OWN ? line : NULL;
}

/* Adds the known lines that text is made of, taking the shortest each time. starts says which bytes
 * begin a line. */
static gboolean find_parts(const LineReader *reader, const char *text, const gboolean *starts,
                           GPtrArray *parts)
{
    const char *from = text;

    for (const char *at = text + 1; at[-1]; at++) {
        gboolean may_end =
            at - from >= MIN_PART_BYTES && (*at ? starts[(guchar)*at] : from != text);
        SeenLine *part = may_end ? find_known(reader, from, at - from) : NULL;

        if (part) {
            g_ptr_array_add(parts, part);
            from = at;
        }
    }
    return !*from;
}

static const char *skip_spaces(const char *text)
{
    return text + strspn(text, " ");
}

/* Borrowed: the base's most usual line that has this start and more, or NULL. */
static SeenLine *find_usual(const SeenLines *seen, const char *start)
{
    SeenLine *best = NULL;
    guint most = 0;

    for (guint i = 0; i < seen->lines->len; i++) {
        SeenLine *line = seen->lines->pdata[i];
        const char *text = skip_spaces(line->shown);

        if (!line->text || !g_str_has_prefix(text, start) || !*skip_spaces(text + strlen(start)))
            continue;
        guint tries = seen_lines_spread(seen, line->counts, SIDE_BASE).tries;
        if (tries > most) {
            best = line;
            most = tries;
        }
    }
    return best;
}

/* Whether text is made of those pieces alone; uses gets how often it has each. */
static gboolean is_made_of(const char *text, const char *const *pieces, guint *uses)
{
    for (text = skip_spaces(text); *text;) {
        guint i = 0;

        while (pieces[i] && (!*pieces[i] || !g_str_has_prefix(text, pieces[i])))
            i++;
        if (!pieces[i])
            return FALSE;
        uses[i]++;
        text = skip_spaces(text + strlen(pieces[i]));
    }
    return TRUE;
}

/* Ranks that end on the same C++ exception mix the pieces of its two lines. */
static void sort_out_exceptions(SeenLines *seen)
{
    SeenLine *type = find_usual(seen, THROWN_TYPE), *reason = find_usual(seen, THROWN_REASON);

    if (!type || !reason)
        return;
    const char *quoted = skip_spaces(type->shown) + strlen(THROWN_TYPE);
    g_autofree char *name = g_strndup(quoted, strcspn(quoted, "'"));
    const char *why = skip_spaces(skip_spaces(reason->shown) + strlen(THROWN_REASON));
    const char *const pieces[] = {THROWN_TYPE, THROWN_REASON, name, why, "'", NULL};

    for (guint i = 0; i < seen->lines->len; i++) {
        SeenLine *line = seen->lines->pdata[i];
        guint uses[G_N_ELEMENTS(pieces)] = {0};

        if (!line->text || line == type || line == reason || !is_made_of(line->shown, pieces, uses))
            continue;
        seen_lines_add_counts(seen, type, line, uses[0]);
        seen_lines_add_counts(seen, reason, line, uses[1]);
        seen_lines_remove(seen, line);
    }
}

void failure_lines_part_glued(SeenLines *seen, const char *const *hosts, const char *const *commits)
{
    g_autoptr(GString) text = g_string_new(NULL);
    const LineReader reader = {seen, 0, hosts, commits, text};
    guint tries = seen->tries[SIDE_HEAD] + seen->tries[SIDE_BASE], tried = 0;
    gboolean starts[256] = {['['] = TRUE};

    sort_out_exceptions(seen);
    for (guint i = 0; i < seen->lines->len; i++)
        starts[(guchar)((const SeenLine *)seen->lines->pdata[i])->shown[0]] = TRUE;
    for (guint i = 0; i < seen->lines->len && tried < MAX_GLUED_LINES; i++) {
        SeenLine *line = seen->lines->pdata[i];
        guint seen_in = seen_lines_spread(seen, line->counts, SIDE_HEAD).tries +
                        seen_lines_spread(seen, line->counts, SIDE_BASE).tries;

        if (!line->text || line->kind != LINE_OWN || seen_in == tries ||
            strlen(line->shown) > MAX_GLUED_BYTES)
            continue;
        tried++;
        g_autoptr(GPtrArray) parts = g_ptr_array_new();
        if (!find_parts(&reader, line->shown, starts, parts) || g_ptr_array_find(parts, line, NULL))
            continue;
        for (guint p = 0; p < parts->len; p++)
            seen_lines_add_counts(seen, parts->pdata[p], line, 1);
        seen_lines_remove(seen, line);
    }
}
