/* Small helpers for messages: near words, patterns, counts, durations and ranks. */
#include "mpitally/util/text.h"

#include <signal.h>
#include <string.h>

#define MAX_WORD_BYTES 255

/* Edits between two words, where swapping neighbours is one edit. */
static gsize distance(const char *a, gsize a_len, const char *b, gsize b_len)
{
    gsize rows[3][MAX_WORD_BYTES + 1] = {{0}};

    for (gsize i = 0; i <= a_len; i++) {
        gsize *row = rows[i % 3];
        const gsize *above = rows[(i + 2) % 3];
        const gsize *two_above = rows[(i + 1) % 3];
        for (gsize j = 0; j <= b_len; j++) {
            if (i == 0 || j == 0) {
                row[j] = i + j;
                continue;
            }
            row[j] = MIN(MIN(above[j], row[j - 1]) + 1, above[j - 1] + (a[i - 1] != b[j - 1]));
            if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
                row[j] = MIN(row[j], two_above[j - 2] + 1);
        }
    }
    return rows[a_len % 3][b_len];
}

const char *text_nearest(const char *word, const char *const *choices)
{
    gsize len = word ? strlen(word) : 0;
    if (len == 0 || len > MAX_WORD_BYTES)
        return NULL;

    g_autofree char *lower = g_ascii_strdown(word, -1);
    const char *nearest = NULL;
    gsize least = G_MAXSIZE;

    for (; choices && *choices; choices++) {
        g_autofree char *choice = g_ascii_strdown(*choices, -1);
        gsize choice_len = strlen(choice);
        if (choice_len > MAX_WORD_BYTES)
            continue;
        gsize edits = distance(lower, len, choice, choice_len);
        gsize longer = MAX(len, choice_len);
        if (edits < least && edits < longer && edits <= MAX(1, longer / 3)) {
            least = edits;
            nearest = *choices;
        }
    }
    return nearest;
}

gboolean text_glob(const char *pattern, const char *text)
{
    /* Branch names and addresses need not be valid UTF-8. */
    g_autofree char *valid_pattern = g_utf8_make_valid(pattern ? pattern : "", -1);
    g_autofree char *valid_text = g_utf8_make_valid(text ? text : "", -1);

    return g_pattern_match_simple(valid_pattern, valid_text);
}

char *text_count(guint64 count)
{
    GString *text = g_string_new(NULL);

    g_string_printf(text, "%" G_GUINT64_FORMAT, count);
    for (gssize at = (gssize)text->len - 3; at > 0; at -= 3)
        g_string_insert_c(text, at, ',');
    return g_string_free(text, FALSE);
}

static char *two_units(gint64 small, int per_large, const char *large_unit, const char *small_unit)
{
    if (small % per_large == 0)
        return g_strdup_printf("%" G_GINT64_FORMAT " %s", small / per_large, large_unit);
    return g_strdup_printf("%" G_GINT64_FORMAT " %s %d %s", small / per_large, large_unit,
                           (int)(small % per_large), small_unit);
}

char *text_duration(gint64 ms)
{
    ms = CLAMP(ms, 0, G_MAXINT64 - 500);
    gint64 tenths = (ms + 50) / 100;
    gint64 seconds = (ms + 500) / 1000;

    if (ms < 1000)
        return g_strdup_printf("%d ms", (int)ms);
    if (tenths < 100 && tenths % 10 != 0)
        return g_strdup_printf("%d.%d s", (int)tenths / 10, (int)tenths % 10);
    if (seconds < 120)
        return g_strdup_printf("%d s", (int)seconds);
    if (seconds < 3600)
        return two_units(seconds, 60, "min", "s");
    if (seconds < 48 * 3600)
        return two_units(seconds / 60, 60, "h", "min");
    return two_units(seconds / 3600, 24, "d", "h");
}

char *text_ranks(const GArray *ranks)
{
    GString *text = g_string_new(NULL);

    for (guint i = 0; ranks && i < ranks->len; i++) {
        const int *rank = &g_array_index(ranks, int, i);
        guint run = 1;
        while (i + run < ranks->len && rank[run] == (gint64)rank[0] + run)
            run++;
        g_string_append_printf(text, "%s%d", i ? "," : "", rank[0]);
        if (run > 2) {
            g_string_append_printf(text, "-%d", rank[run - 1]);
            i += run - 1;
        }
    }
    return g_string_free(text, FALSE);
}

char *text_signal(int number)
{
    static const char *const names[] = {
        [SIGHUP] = "HUP",   [SIGINT] = "INT",   [SIGQUIT] = "QUIT", [SIGILL] = "ILL",
        [SIGTRAP] = "TRAP", [SIGABRT] = "ABRT", [SIGBUS] = "BUS",   [SIGFPE] = "FPE",
        [SIGKILL] = "KILL", [SIGUSR1] = "USR1", [SIGSEGV] = "SEGV", [SIGUSR2] = "USR2",
        [SIGPIPE] = "PIPE", [SIGALRM] = "ALRM", [SIGTERM] = "TERM", [SIGXCPU] = "XCPU",
        [SIGXFSZ] = "XFSZ", [SIGSYS] = "SYS",
    };

    if ((guint)number < G_N_ELEMENTS(names) && names[number])
        return g_strconcat("SIG", names[number], NULL);
    return g_strdup_printf("signal %d", number);
}
