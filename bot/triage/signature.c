/* A failure's signature: its evidence, without what differs between two runs of the same code.
 * Too strict a signature leaves a failure red, too lax a one clears a bug, so doubt goes to strict:
 * numbers, files and lines all count. */
#include "bot/triage/signature.h"

#include <string.h>

#define MAX_REMEMBERED 50000

typedef struct {
    char digest[25];
    gboolean explained;
} Signature;

typedef struct {
    GRegex *noise;
    GRegex *filler;
    GRegex *complaint;
    GRegex *call;
    GRegex *digits;
} Patterns;

static GRegex *compile(const char *pattern)
{
    return g_regex_new(pattern, G_REGEX_CASELESS | G_REGEX_OPTIMIZE | G_REGEX_RAW, 0, NULL);
}

static const Patterns *patterns(void)
{
    static Patterns all;
    static gsize ready;

    if (!g_once_init_enter(&ready))
        return &all;
    all.noise = compile(
        /* addresses; but eight digits are a 32-bit value unless the text says otherwise */
        "\\+0x[0-9a-f]+|\\b0x(?![0-9a-f]{8}\\b)[0-9a-f]{6,}\\b"
        "|\\b(?:at|addr(?:ess)?|ptr|pointer)[ =:]+\\K0x[0-9a-f]{8}\\b"
        "|\\b(?=[0-9]*[a-f])[0-9a-f]{12,}\\b"
        /* processes and ranks */
        "|\\[[\\w.-]+:\\d+(?::\\d+)*\\]|\\[\\[?\\d+,\\d+\\](?:,\\d+\\])?|==\\d+=="
        "|\\b(?:pid|tid|process|proc|thread|jobid|port|seed|ranks?)[ =:#(]+\\d+(?:[,-]\\d+)*"
        "|(?<=: )\\s*\\d+(?= (?:Segmentation|Aborted|Killed|Bus|Floating|Illegal))"
        /* hosts */
        "|\\b(?:on|at|from) (?:node|host) [\\w.-]+|\\b(?:local )?(?:host|hostname|node) ?[=:] "
        "*[\\w.-]+"
        "|\\brunning at [\\w.-]+|\\b\\d{1,3}(?:\\.\\d{1,3}){3}(?::\\d+)?"
        /* temporary paths */
        "|(?<![\\w.])(?:/var)?/tmp/[^\\s:'\"(),]*|/dev/shm/[^\\s:'\"(),]*|/tmp[\\w.-]{6,}"
        /* times */
        "|\\b\\d{4}-\\d\\d-\\d\\d(?:[T ]\\d\\d:\\d\\d\\S*)?|\\b\\d\\d?:\\d\\d:\\d\\d(?:[.,]\\d+)?"
        "|\\b(?:mon|tue|wed|thu|fri|sat|sun) \\w{3} +\\d+"
        "|\\b\\d+(?:\\.\\d+)? ?(?:[mun]?s|secs?|seconds?|min|minutes?)\\b");
    /* The words of a message that says only that something went wrong. */
    all.filler =
        compile("\\b(?:exit(?:ed)?|with|status|code|fail(?:ed|ure)?|error|test|not|ok|of|on"
                "|died|hung|for|timed?|out|timeout|after|killed|by|signal|sig[a-z]{3,4}"
                "|ranks?|no|output|segfault|segmentation|fault|abort(?:ed)?|subprocess"
                "|exception|core|dumped|and|the|it|was|assertionerror)\\b|[^a-z]+");
    all.complaint = compile("assert|error|fail|mismatch|wrong|expected");
    all.call = compile("^\\s*ranks? [\\d,-]+ +\\S+ {2,}\\S|\\bP?MPI_\\w+|\\bshmem_\\w+");
    all.digits = compile("\\d+");
    g_once_init_leave(&ready, 1);
    return &all;
}

static char *without(const GRegex *pattern, const char *text, const char *mark)
{
    char *rest = g_regex_replace_literal(pattern, text, -1, 0, mark, 0, NULL);
    return rest ? rest : g_strdup(text);
}

/* Fits this machine's name, with or without its domain, and those of its cluster, which differ in
 * their numbers. NULL for a name that could as well be a variable or a number. */
static GRegex *nodes_like(const char *node)
{
    g_autofree char *name = g_strndup(node ? node : "", node ? strcspn(node, ".") : 0);

    if (strlen(name) < 3 || name[strspn(name, G_CSET_DIGITS)] == '\0')
        return NULL;
    g_autofree char *literal = g_regex_escape_string(name, -1);
    g_autofree char *shape = without(patterns()->digits, literal, "\\d+");
    g_autofree char *pattern =
        g_strdup_printf("(?<![\\w/-])%s(?:(?:\\.[a-z][\\w-]+)+)?(?![\\w-]|\\.\\w)", shape);
    return g_regex_new(pattern, G_REGEX_RAW, 0, NULL);
}

static char *without_noise(const char *text, const GRegex *nodes, const char *mark)
{
    g_autofree char *quiet = without(patterns()->noise, text, mark);
    return nodes ? without(nodes, quiet, mark) : g_steal_pointer(&quiet);
}

static gint compare_lines(gconstpointer a, gconstpointer b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

/* Ranks print in any order and repeat each other, so lines count as a set. Returns how many. */
static guint add_lines(GChecksum *sum, const char *text, const GRegex *wanted, const GRegex *nodes)
{
    g_auto(GStrv) lines = g_strsplit(text ? text : "", "\n", -1);
    g_autoptr(GPtrArray) kept = g_ptr_array_new_with_free_func(g_free);

    for (char **line = lines; *line; line++) {
        if (!*g_strstrip(*line) || (wanted && !g_regex_match(wanted, *line, 0, NULL)))
            continue;
        g_autofree char *quiet = without_noise(*line, nodes, "#");
        /* Columns are padded to the widest pid or list of ranks. */
        char *to = quiet;
        for (const char *from = quiet; *from; from++) {
            if (from[0] != ' ' || from[1] != ' ')
                *to++ = *from;
        }
        g_ptr_array_add(kept, g_strndup(quiet, to - quiet));
    }
    g_ptr_array_sort(kept, compare_lines);
    for (guint i = 0; i < kept->len; i++) {
        if (i == 0 || strcmp(kept->pdata[i], kept->pdata[i - 1]) != 0)
            g_checksum_update(sum, kept->pdata[i], (gssize)strlen(kept->pdata[i]) + 1);
    }
    g_checksum_update(sum, (const guchar *)"\n", 1);
    return kept->len;
}

static gboolean says_something(const char *message, const GRegex *nodes)
{
    g_autofree char *quiet = without_noise(message ? message : "", nodes, " ");
    g_autofree char *rest = without(patterns()->filler, quiet, "");
    return *rest != '\0';
}

static Signature make_signature(const Evidence *evidence, const char *facts)
{
    g_autoptr(GChecksum) sum = g_checksum_new(G_CHECKSUM_SHA256);
    g_autoptr(GRegex) nodes = nodes_like(evidence->node);

    g_checksum_update(sum, (const guchar *)facts, -1);
    add_lines(sum, evidence->message, NULL, nodes);
    gboolean located = add_lines(sum, evidence->stacks, patterns()->call, nodes) > 0;
    /* A program's message that is no complaint is only the last thing that it printed. */
    gboolean explained =
        located || (says_something(evidence->message, nodes) &&
                    (!evidence->exit_code ||
                     g_regex_match(patterns()->complaint, evidence->message, 0, NULL)));
    /* The message is one complaint of perhaps several: a second one makes it another failure. */
    add_lines(sum, evidence->output, explained ? patterns()->complaint : NULL, nodes);

    Signature signature = {.explained = explained};
    g_strlcpy(signature.digest, g_checksum_get_string(sum), sizeof signature.digest);
    return signature;
}

static char *key_of(const Evidence *evidence, const char *facts)
{
    const char *parts[] = {facts, evidence->node, evidence->message, evidence->stacks,
                           evidence->output};
    g_autoptr(GChecksum) sum = g_checksum_new(G_CHECKSUM_SHA256);

    for (guint i = 0; i < G_N_ELEMENTS(parts); i++) {
        const char *part = parts[i] ? parts[i] : "";
        g_checksum_update(sum, (const guchar *)part, (gssize)strlen(part) + 1);
    }
    return g_strdup(g_checksum_get_string(sum));
}

/* Each decision loads the evidence anew, so signatures are remembered by its content. */
static Signature find_signature(const Evidence *evidence, const char *facts)
{
    static GMutex lock;
    static GHashTable *made;
    g_autofree char *key = key_of(evidence, facts);
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&lock);

    if (!made)
        made = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    Signature *signature = g_hash_table_lookup(made, key);
    if (signature)
        return *signature;
    if (g_hash_table_size(made) >= MAX_REMEMBERED)
        g_hash_table_remove_all(made);
    signature = g_new(Signature, 1);
    *signature = make_signature(evidence, facts);
    g_hash_table_insert(made, g_steal_pointer(&key), signature);
    return *signature;
}

char *signature_of(const Test *test, gboolean *telling)
{
    static const Evidence none;
    const Evidence *evidence = test->evidence ? test->evidence : &none;
    g_autofree char *facts =
        g_strdup_printf("%d %s %d %s:%d\n", test->status, evidence->cause ? evidence->cause : "",
                        evidence->exit_code, evidence->file ? evidence->file : "", evidence->line);
    Signature signature = find_signature(evidence, facts);

    if (telling)
        *telling = signature.explained && !test_is_synthetic(test);
    return g_strdup(signature.digest);
}

gboolean signature_is_hang(const Test *test)
{
    const char *cause = test->evidence ? test->evidence->cause : NULL;
    return g_strcmp0(cause, "timeout") == 0 || g_strcmp0(cause, "stall") == 0;
}

gboolean signature_is_violent(const Test *test)
{
    const Evidence *evidence = test->evidence;

    if (test_is_synthetic(test))
        return TRUE;
    return evidence && ((test->status == TEST_ERROR && evidence->cause) ||
                        (evidence->exit_code > 128 && evidence->exit_code < 160));
}

gboolean signature_is_blank(const Test *test, const char *format)
{
    /* These run whole programs and may keep their exit status. A line of TAP is one assertion. */
    static const char *const withholding[] = {"ctest", "automake", "junit", NULL};
    const Evidence *evidence = test->evidence;

    return g_strv_contains(withholding, format) &&
           !(evidence && (evidence->message || evidence->output || evidence->file ||
                          evidence->cause || evidence->exit_code));
}
