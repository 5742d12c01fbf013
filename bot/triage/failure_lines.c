/* Reads a failure's evidence into the table of lines. */
#include "bot/triage/failure_lines.h"

#include <string.h>

#include "mpitally/summary.h"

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
