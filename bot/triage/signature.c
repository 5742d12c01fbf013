/* A failure's signature: a digest by which a report puts alike failures of several tests together.
 * It leaves out most of the output, so it must never excuse a failure; same_way.c does that. */
#include "bot/triage/signature.h"

#include <string.h>

#include "mpitally/parser.h"
#include "mpitally/summary.h"

#define DIGEST_DIGITS 24
#define POINTER_DIGITS 12

static const char *const complaints[] = {"assert", "error",    "fail", "mismatch",
                                         "wrong",  "expected", NULL};
static const char *const calls[] = {"mpi_", "shmem_", "not in mpi", NULL};
/* The words of a message that says only that something went wrong. */
static const char filler[] =
    " exit exited with status code fail failed failure error test not ok of on died hung for time"
    " timed out timeout after killed by signal rank ranks no output segfault segmentation fault"
    " abort aborted subprocess exception core dumped and the it was assertionerror ";

static gboolean holds_any(const char *text, const char *const *words)
{
    for (; *words; words++) {
        if (strcasestr(text, *words))
            return TRUE;
    }
    return FALSE;
}

static void normalize(GString *out, const char *line, const Evidence *evidence)
{
    const char *const hosts[] = {evidence->node, NULL};

    line_normalize(out, line);
    line_hide_names(out, hosts, NULL);
    for (char *at = out->str; (at = strstr(at, "0x"));) {
        at += strlen("0x");
        if (strspn(at, "0123456789abcdef") == POINTER_DIGITS)
            memset(at, '0', POINTER_DIGITS);
    }
}

static gint compare_lines(gconstpointer a, gconstpointer b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

/* Adds the lines that hold a wanted word, or all. Ranks print in any order and repeat each other,
 * so lines count as a set. Returns whether there were any. */
static gboolean add_lines(GChecksum *sum, const Evidence *evidence, const char *text,
                          const char *const *wanted)
{
    g_autoptr(GPtrArray) kept = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GString) plain = g_string_new(NULL);
    g_autofree char *copy = g_strdup(text);

    for (char *rest = copy; rest;) {
        const char *line = strsep(&rest, "\n");
        if (wanted && !holds_any(line, wanted))
            continue;
        normalize(plain, line, evidence);
        if (plain->len > 0)
            g_ptr_array_add(kept, g_strdup(plain->str));
    }
    g_ptr_array_sort(kept, compare_lines);
    for (guint i = 0; i < kept->len; i++) {
        if (i == 0 || strcmp(kept->pdata[i], kept->pdata[i - 1]) != 0)
            g_checksum_update(sum, kept->pdata[i], (gssize)strlen(kept->pdata[i]) + 1);
    }
    g_checksum_update(sum, (const guchar *)"\n", 1);
    return kept->len > 0;
}

static gboolean is_filler(const char *word, int len)
{
    g_autofree char *spaced = g_strdup_printf(" %.*s ", len, word);
    gboolean is_signal = (len == 6 || len == 7) && g_ascii_strncasecmp(word, "sig", 3) == 0;

    return is_signal || strcasestr(filler, spaced);
}

static gboolean message_explains(const Evidence *evidence)
{
    g_autoptr(GString) plain = g_string_new(NULL);

    if (!evidence->message)
        return FALSE;
    /* A program's message that is no complaint is only the last thing that it printed. */
    if (evidence->exit_code && !holds_any(evidence->message, complaints))
        return FALSE;
    normalize(plain, evidence->message, evidence);
    for (const char *at = plain->str; *at;) {
        int len = (int)strspn(at, G_CSET_a_2_z G_CSET_A_2_Z);
        if (len > 0 && !is_filler(at, len))
            return TRUE;
        at += MAX(len, 1);
    }
    return FALSE;
}

char *signature_of(const Test *test, gboolean *telling)
{
    static const Evidence none;
    const Evidence *evidence = test->evidence ? test->evidence : &none;
    g_autoptr(GChecksum) sum = g_checksum_new(G_CHECKSUM_SHA256);
    g_autofree char *facts =
        g_strdup_printf("%d %s %d %s:%d\n", test->status, evidence->cause ? evidence->cause : "",
                        evidence->exit_code, evidence->file ? evidence->file : "", evidence->line);

    g_checksum_update(sum, (const guchar *)facts, -1);
    add_lines(sum, evidence, evidence->message, NULL);
    gboolean located = add_lines(sum, evidence, evidence->stacks, calls);
    gboolean explained = located || evidence->frames || message_explains(evidence);
    /* The message is one complaint of perhaps several: a second one makes it another failure. */
    add_lines(sum, evidence, evidence->output, explained ? complaints : NULL);
    if (telling)
        *telling = explained && !test_is_synthetic(test);
    return g_strndup(g_checksum_get_string(sum), DIGEST_DIGITS);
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
    const Evidence *evidence = test->evidence;

    return parser_format_traits(format)->may_omit_details &&
           !(evidence && (evidence->message || evidence->output || evidence->file ||
                          evidence->cause || evidence->exit_code));
}
