/* Picks the message, the place and the random seed from output that no harness wrote. */
#include "mpitally/parser.h"
#include "mpitally/util/text.h"
#include "parsers/diagnose/launcher_errors.h"
#include "parsers/diagnose/output.h"
#include "parsers/util/span.h"

#define MAX_MESSAGE_CHARS 500
#define MAX_LOOKED_AT_BYTES 2000

/* How much a line says. The first line of the highest worth is the message. */
typedef enum {
    SCORE_NOTHING,
    SCORE_ECHO,    /* what launchers and make add to any failure */
    SCORE_PLAIN,   /* of these the last is taken */
    SCORE_LIBRARY, /* MPI speaks of an error, as it also does in tests that pass */
    SCORE_PLACED,  /* it names a line of the source */
    SCORE_WORD,    /* it speaks of an error */
    SCORE_LAUNCH_ERROR,
    SCORE_CAUSE,
    SCORE_FATAL, /* nothing goes on after it, so whatever came before was harmless */
} LineScore;

typedef struct {
    const char *text;
    LineScore score;
} Mark;

/* The first that a line holds decides. */
static const Mark marks[] = {
    {"collect2: error", SCORE_WORD},
    {"srun: error: ", SCORE_WORD},
    {"Fatal Python error", SCORE_LAUNCH_ERROR},
    {": warning: ", SCORE_ECHO},
    {": note: ", SCORE_ECHO},
    {"configure: error: ", SCORE_FATAL},
    {"configure: line ", SCORE_WORD},
    {"configure: WARNING", SCORE_ECHO},
    {"conftest.c", SCORE_ECHO},
    {"CMake Error", SCORE_FATAL},
    {"No rule to make target", SCORE_FATAL},
    {"*** MPI_ERR_", SCORE_CAUSE},
    {"() function was called ", SCORE_CAUSE},
    {"' failed.", SCORE_CAUSE},
    {"forrtl: severe", SCORE_CAUSE},
    {"error: ", SCORE_CAUSE},
    {"Error: ", SCORE_CAUSE},
    {"Exception: ", SCORE_CAUSE},
    {"undefined reference to", SCORE_CAUSE},
    {"multiple definition of", SCORE_CAUSE},
    {"error while loading", SCORE_CAUSE},
    {"Assertion ", SCORE_CAUSE},
    {"assertion failed", SCORE_CAUSE},
    {"what():", SCORE_CAUSE},
    {"Sanitizer: ", SCORE_CAUSE},
    {"Fatal error in ", SCORE_CAUSE},
    {"command not found", SCORE_CAUSE},
    {"*** An error occurred in", SCORE_LAUNCH_ERROR},
    {"Segmentation fault", SCORE_LAUNCH_ERROR},
    {"] Signal: ", SCORE_LAUNCH_ERROR},
    {"exited on signal", SCORE_LAUNCH_ERROR},
    {"EXIT STRING: ", SCORE_LAUNCH_ERROR},
    {"MPI_ABORT was invoked", SCORE_ECHO},
    {"util/show_help.c at line", SCORE_ECHO},
    {"application called MPI_Abort", SCORE_ECHO},
    {"End of error message", SCORE_NOTHING},
    {"Traceback (most recent", SCORE_NOTHING},
    {"(exit status: ", SCORE_ECHO},
    {": *** ", SCORE_ECHO},
    {"ing directory ", SCORE_NOTHING},
    {"not remade because", SCORE_NOTHING},
};

/* Open MPI frames its help between rules; these open the ones that follow any failure. */
static const char *const launcher_notes[] = {"Primary job ", "detected that one or more processes",
                                             "has exited due to process rank",
                                             "MPI_ABORT was invoked", "BAD TERMINATION"};

#define FATAL_CALL "*** An error occurred in "

static const char *const error_words[] = {
    "error", "fail",      "mismatch",  "expected", "wrong",  "cannot", "unable", "invalid",
    "fatal", "incorrect", "not found", "assert",   "differ", " != ",   "should", "got "};

static gboolean holds_any(const char *line, const char *const *words, gsize count)
{
    for (gsize i = 0; i < count; i++) {
        if (strstr(line, words[i]))
            return TRUE;
    }
    return FALSE;
}

static LineScore mark_score(const char *line, const char *lower, gboolean placed)
{
    for (guint i = 0; i < G_N_ELEMENTS(marks); i++) {
        if (strstr(line, marks[i].text))
            return marks[i].score;
    }
    if (strstr(line, " -W") || strstr(lower, "no errors") || strstr(lower, " 0 errors"))
        return SCORE_PLAIN;
    if (holds_any(lower, error_words, G_N_ELEMENTS(error_words)))
        return SCORE_WORD;
    return placed ? SCORE_PLACED : SCORE_PLAIN;
}

static LineScore line_score(const char *line, const char *lower, gboolean placed,
                            gboolean host_at_fault)
{
    gboolean has_words = FALSE;

    for (const char *at = line; *at && !has_words; at++)
        has_words = g_ascii_isalnum(*at) || (guchar)*at > 127;
    if (!has_words || (text_starts(line, "[rank ") && g_str_has_suffix(line, "]")) ||
        output_is_frame(line))
        return SCORE_NOTHING;
    if (host_at_fault && host_fault_find(line, strlen(line)))
        return SCORE_FATAL;
    if (output_is_compiler_error(line) && !strstr(line, "collect2: ") && !strstr(line, "ninja: "))
        return SCORE_FATAL;
    /* The questions of configure and CMake. */
    if ((text_starts(line, "checking ") && strstr(line, "... ")) || text_starts(line, "-- "))
        return SCORE_ECHO;

    LineScore score = mark_score(line, lower, placed);
    if (!output_is_of_library(line) || score == SCORE_LAUNCH_ERROR || strstr(line, "] *** "))
        return score;
    return score >= SCORE_WORD && !strstr(lower, "warn") ? SCORE_LIBRARY : MIN(score, SCORE_ECHO);
}

static gboolean is_source_file(Span file)
{
    static const char *const endings[] = {".c",  ".h",   ".cc",  ".cpp", ".cxx", ".hpp", ".cu",
                                          ".f",  ".F",   ".f90", ".F90", ".py",  ".pyx", ".sh",
                                          ".pl", ".txt", ".t",   ".rs",  ".jl",  ".js"};

    for (guint i = 0; i < G_N_ELEMENTS(endings); i++) {
        if (span_ends(file, endings[i]))
            return TRUE;
    }
    return FALSE;
}

/* Finds "file.c:12", or Python's frame. */
static gboolean find_place(const char *line, Span *file, int *number)
{
    const char *at = line;

    scan_blanks(&at);
    if (scan_text(&at, "File \"")) {
        const char *close = strstr(at, "\", line ");
        *file = span_between(at, close ? close : at);
        return close && scan_text(&close, "\", line ") && scan_number(&close, number);
    }
    for (at = strchr(line, ':'); at; at = strchr(at + 1, ':')) {
        const char *digits = at + 1;
        const char *start = at;

        while (start > line && !strchr(" \t:([<'\"`", start[-1]))
            start--;
        *file = span_between(start, at);
        if (scan_number(&digits, number) && is_source_file(*file))
            return TRUE;
    }
    return FALSE;
}

/* "seed: 12", "Seed=0x1f", "--seed 12", "with a seed of 12", "random seed is 12". */
static Span find_seed(const char *line, const char *lower)
{
    for (const char *word = lower; (word = strstr(word, "seed")); word++) {
        const char *at = line + (word - lower) + strlen("seed");

        at += strspn(at, " \t:=(");
        if (scan_text(&at, "of ") || scan_text(&at, "is ") || scan_text(&at, "value") ||
            scan_text(&at, "used"))
            at += strspn(at, " \t:=");

        const char *end = at + (*at == '-');
        if (!g_ascii_isdigit(*end) && !text_starts(at, "R02S"))
            continue;
        while (g_ascii_isalnum(*end))
            end++;
        return span_between(at, end);
    }
    return SPAN_NONE;
}

typedef struct {
    LineScore score;
    char *message;
    char *file;
    int line;
    char *frame_file; /* the last place seen, for a message that has none */
    int frame_line;
    char *call; /* in which Open MPI says that an error occurred */
    gboolean after_rule;
    gboolean in_note;
    gboolean host_at_fault; /* somewhere in the output, so it is worth looking in each line */
} Pick;

static void consider(Pick *pick, const char *line, const char *lower)
{
    Span file = SPAN_NONE;
    int number = 0;

    gboolean is_rule = text_starts(line, "-----") || text_starts(line, "=====");
    if (holds_any(line, launcher_notes, G_N_ELEMENTS(launcher_notes)) ||
        (pick->after_rule && text_starts(line, "WARNING: ")))
        pick->in_note = TRUE;
    else if (is_rule)
        pick->in_note = FALSE;
    pick->after_rule = is_rule;

    const char *call = strstr(line, FATAL_CALL);
    if (call && !pick->call)
        pick->call = g_strdup(call + strlen(FATAL_CALL));

    gboolean placed = !output_is_of_library(line) && find_place(line, &file, &number);
    LineScore score =
        line_score(line, lower, placed && !strstr(line, "File \""), pick->host_at_fault);
    if (pick->in_note)
        score = MIN(score, SCORE_ECHO);
    /* Python and gfortran give the place on a line before the message. */
    if (placed && (strstr(line, "File \"") || g_str_has_suffix(line, ":"))) {
        g_free(pick->frame_file);
        pick->frame_file = text_clean(file.text, file.len);
        pick->frame_line = number;
    }
    if (score < pick->score || (score == pick->score && score != SCORE_PLAIN))
        return;
    pick->score = score;
    g_free(pick->message);
    g_free(pick->file);
    const char *class = pick->call ? strstr(line, "MPI_ERR_") : NULL;
    pick->message = class ? g_strdup_printf("%s: %s", pick->call, class) : g_strdup(line);
    pick->file = placed ? text_clean(file.text, file.len) : g_strdup(pick->frame_file);
    pick->line = placed ? number : pick->frame_line;
}

void evidence_from_output(Evidence *evidence, const char *bytes, gsize len)
{
    g_autofree char *text = text_clean(len ? bytes : "", len);
    g_autofree char *lower = g_ascii_strdown(text, -1);
    gboolean wanted = !evidence->message || !evidence->file;
    Pick pick = {.host_at_fault = wanted && host_fault_find(text, strlen(text))};

    for (char *line = text, *next; *line; line = next) {
        gsize size = strcspn(line, "\n");
        char *lower_line = lower + (line - text);

        next = line + size + (line[size] != '\0');
        size = MIN(size, MAX_LOOKED_AT_BYTES);
        line[size] = lower_line[size] = '\0';

        Span seed = evidence->seed ? SPAN_NONE : find_seed(line, lower_line);
        if (seed.len > 0)
            evidence->seed = g_strndup(seed.text, seed.len);
        if (wanted && pick.score < SCORE_FATAL)
            consider(&pick, line, lower_line);
    }
    if (!evidence->message && pick.message)
        evidence->message = g_strstrip(text_line(pick.message, -1, MAX_MESSAGE_CHARS));
    if (!evidence->file && pick.file) {
        evidence->file = g_steal_pointer(&pick.file);
        evidence->line = pick.line;
    }
    g_free(pick.message);
    g_free(pick.file);
    g_free(pick.frame_file);
    g_free(pick.call);
}

/* A line without what differs from run to run. The caller frees it. */
static char *shape_of(const char *line)
{
    char *shape = text_line(line, -1, MAX_MESSAGE_CHARS);
    char *out = shape;

    if (!output_is_of_library(line))
        return shape;
    for (const char *at = strrchr(shape, ']') ? strrchr(shape, ']') : shape; *at; at++) {
        if (!g_ascii_isdigit(*at))
            *out++ = *at;
    }
    *out = '\0';
    return shape;
}

void evidence_prefer_unshared(Evidence *evidence, const char *passing, gsize len)
{
    if (!evidence->message || !evidence->output)
        return;

    g_autofree char *clean = text_clean(len ? passing : "", (gssize)len);
    g_auto(GStrv) theirs = g_strsplit(clean, "\n", -1);
    g_auto(GStrv) ours = g_strsplit(evidence->output, "\n", -1);
    g_autoptr(GHashTable) shared = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GString) rest = g_string_new(NULL);
    gboolean message_is_shared = FALSE;
    Evidence better = {0};

    for (char **line = theirs; *line; line++)
        g_hash_table_add(shared, shape_of(*line));
    for (char **line = ours; *line; line++) {
        g_autofree char *shape = shape_of(*line);

        if (!g_hash_table_contains(shared, shape))
            g_string_append_printf(rest, "%s\n", *line);
        else if (*g_strstrip(*line) && g_str_has_prefix(evidence->message, *line))
            message_is_shared = TRUE;
    }
    if (message_is_shared)
        evidence_from_output(&better, rest->str, rest->len);
    gboolean has_better = better.message != NULL;
    if (has_better) {
        g_free(evidence->message);
        evidence->message = g_steal_pointer(&better.message);
    }
    /* A place from the recorder's frames did not come from the message. */
    if (has_better && !evidence->frames) {
        g_free(evidence->file);
        evidence->file = g_steal_pointer(&better.file);
        evidence->line = better.line;
    }
    evidence_clear(&better);
}

void evidence_blame_from_launcher(Evidence *evidence)
{
    g_auto(LaunchError) launch_error = {0};

    if (evidence->ranks_failed || !evidence->output ||
        !launch_error_read(&launch_error, evidence->output))
        return;
    /* The test itself said nothing, and the first line of a notice says little. */
    if (launch_error.culprits && evidence->message &&
        holds_any(evidence->message, launcher_notes, G_N_ELEMENTS(launcher_notes))) {
        g_free(evidence->message);
        evidence->message = g_steal_pointer(&launch_error.message);
    }
    for (guint i = 0; launch_error.culprits && i < launch_error.culprits->len; i++) {
        int rank = g_array_index(launch_error.culprits, int, i);
        GArray *ranks = evidence->ranks_failed;
        if (!ranks)
            ranks = evidence->ranks_failed = g_array_new(FALSE, FALSE, sizeof(int));
        if (ranks->len == 0 || rank > g_array_index(ranks, int, ranks->len - 1))
            g_array_append_val(ranks, rank);
    }
}
