/* What `mpitally parse` prints for people: each failure with its evidence, then the counts. */
#include <string.h>

#include "bot/cli/parse/parse.h"
#include "mpitally/util/text.h"

#define MAX_FAILURES 100
#define MAX_MESSAGE_LINES 8
#define MAX_LINE_CHARS 300

static void print_indented(const char *text, FILE *out)
{
    g_auto(GStrv) lines = g_strsplit(text, "\n", MAX_MESSAGE_LINES + 1);

    for (int i = 0; lines[i] && i < MAX_MESSAGE_LINES; i++) {
        g_autofree char *line = text_line(lines[i], -1, MAX_LINE_CHARS);
        if (*line)
            fprintf(out, "    %s\n", line);
    }
}

/* Returns whether there was anything. The lines keep their columns. */
static gboolean print_launch(const Evidence *evidence, FILE *out)
{
    g_autofree char *text = evidence_describe_launch(evidence);
    g_auto(GStrv) lines = g_strsplit(text ? text : "", "\n", -1);

    for (char **line = lines; *line; line++)
        fprintf(out, "    %s\n", *line);
    return text != NULL;
}

static const char *status_word(TestStatus status)
{
    if (!test_status_is_bad(status))
        return "NOTE  ";
    return status == TEST_FAILED ? "FAILED" : "ERROR ";
}

static void print_failure(const Test *test, FILE *out)
{
    static const Evidence none;
    const Evidence *evidence = test->evidence ? test->evidence : &none;
    g_autofree char *id = test_id(test->group, test->name);
    g_autofree char *name = text_line(id, -1, MAX_LINE_CHARS);
    gboolean place_is_shown =
        evidence->file && evidence->message && strstr(evidence->message, evidence->file);

    fprintf(out, "%s %s", status_word(test->status), name);
    if (evidence->ranks_failed && evidence->ranks_failed->len > 0) {
        g_autofree char *ranks = text_ranks(evidence->ranks_failed);
        fprintf(out, " on rank%s %s", evidence->ranks_failed->len > 1 ? "s" : "", ranks);
    }
    fputc('\n', out);
    if (evidence->message && !evidence_message_is_diagnosis(evidence))
        print_indented(evidence->message, out);
    if (print_launch(evidence, out) && (evidence->frames || evidence->diagnoses))
        place_is_shown = TRUE;
    if (evidence->file && !place_is_shown) {
        g_autofree char *place = evidence->line > 0
                                     ? g_strdup_printf("at %s:%d", evidence->file, evidence->line)
                                     : g_strconcat("in ", evidence->file, NULL);
        print_indented(place, out);
    }
    if (evidence->seed) {
        g_autofree char *seed = g_strconcat("seed ", evidence->seed, NULL);
        print_indented(seed, out);
    }
}

static void print_counts(const Suite *suite, const guint *counts, gboolean ok, FILE *out)
{
    fprintf(out, "%s: %s:", ok ? "OK" : "FAILED", suite->format);
    for (int status = 0; status < TEST_STATUS_COUNT; status++) {
        g_autofree char *count = text_count(counts[status]);
        if (counts[status] > 0 || status <= TEST_FAILED)
            fprintf(out, "%s %s %s%s", status > 0 ? "," : "", count, test_status_name(status),
                    status == TEST_ERROR && counts[status] > 1 ? "s" : "");
    }
    fputs(suite->finished ? "\n" : " (not finished)\n", out);
}

void parse_print_summary(const Suite *suite, gboolean ok, FILE *out)
{
    guint counts[TEST_STATUS_COUNT];
    guint failures = 0;

    for (guint i = 0; i < suite->tests->len; i++) {
        const Test *test = suite->tests->pdata[i];
        gboolean is_diagnosed = test->evidence && test->evidence->diagnoses;
        if ((test_status_is_bad(test->status) || is_diagnosed) &&
            (++failures <= MAX_FAILURES || test_is_synthetic(test)))
            print_failure(test, out);
    }
    if (failures > MAX_FAILURES)
        fprintf(out, "Only the first %d failures are shown; --json and --junit have all.\n",
                MAX_FAILURES);
    if (suite->host_fault)
        fprintf(out, "This looks like the host's fault, not the code's: %s\n", suite->host_fault);
    if (!suite->host_fault && strcmp(suite->format, "unknown") == 0)
        fputs("No known harness was found; \"mpitally parse --help\" lists those for --format.\n",
              out);
    if (failures > 0)
        fputc('\n', out);
    suite_count(suite, counts);
    print_counts(suite, counts, ok, out);
}
