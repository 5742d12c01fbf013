/* Sentences about one failure, and the few lines that show it. */
#include <string.h>

#include "bot/report/summary_text.h"
#include "mpitally/util/text.h"

#define LAUNCHER_RULE_CHARS 74
#define MAX_LINE_CHARS 200
#define MAX_NOTES 2

const char *describe_verdict(const ReportFinding *finding)
{
    const ReportJob *job = finding->job;

    if (finding->verdict == VERDICT_UNDECIDED)
        return "checking";
    if (finding->verdict == VERDICT_UNKNOWN && (!job->base || g_strcmp0(job->base, job->head) == 0))
        return "failed";
    return verdict_name(finding->verdict);
}

char *describe_test(const ReportFinding *finding)
{
    if (!finding->test || !test_is_synthetic(finding->test) ||
        strcmp(finding->label, "(build)") == 0)
        return g_strdup(finding->label);
    return g_strconcat(finding->suite, " ", finding->label, NULL);
}

static const ReportFinding *finding_at(const ReportItem *item, guint i)
{
    return item->findings->pdata[i];
}

/* The cause that all of the item's failures have, or NULL. */
static const char *shared_cause(const ReportItem *item)
{
    const char *cause = report_evidence(finding_at(item, 0)->test)->cause;

    for (guint i = 1; i < item->findings->len; i++) {
        const Evidence *evidence = finding_at(item, i)->test->evidence;
        if (evidence && g_strcmp0(evidence->cause, cause) != 0)
            return NULL;
    }
    return cause;
}

/* Whether its note begins with the same rate, to set the base's beside it. */
static gboolean note_has_rate(const ReportFinding *finding)
{
    g_autofree char *rate = g_strdup_printf("failed %d of %d", finding->failures, finding->tries);

    return g_str_has_prefix(finding->note, rate) && !g_ascii_isdigit(finding->note[strlen(rate)]);
}

/* "failed 1 of 3": each place's own numbers where they agree, else their sums. */
static void add_tries(GString *text, const ReportItem *item)
{
    const ReportFinding *first = finding_at(item, 0);
    gboolean alike = TRUE;
    int failures = 0, tries = 0;

    for (guint i = 0; i < item->findings->len; i++) {
        const ReportFinding *finding = finding_at(item, i);
        alike &= finding->failures == first->failures && finding->tries == first->tries;
        failures += finding->failures;
        tries += finding->tries;
    }
    if (!alike)
        g_string_append_printf(text, " %d of %d", failures, tries);
    else if (first->tries > 1 && !note_has_rate(first))
        g_string_append_printf(text, " %d of %d", first->failures, first->tries);
}

static void add_verb(GString *text, const ReportItem *item)
{
    const Test *test = finding_at(item, 0)->test;
    const char *cause = shared_cause(item);
    g_autoptr(GString) tries = g_string_new(NULL);

    add_tries(tries, item);
    if (g_strcmp0(cause, "timeout") == 0 || g_strcmp0(cause, "stall") == 0) {
        g_autofree char *time = text_duration((gint64)(test->seconds * 1000));
        g_string_append(text, "hung");
        if (test->seconds >= 1)
            g_string_append_printf(text, " for %s", time);
        if (tries->len)
            g_string_append(text, ", failed");
    } else if (g_strcmp0(cause, "crash") == 0) {
        g_string_append(text, tries->len ? "crashed, failed" : "crashed");
    } else {
        g_string_append(text, "failed");
    }
    g_string_append(text, tries->str);
}

static void add_ranks(GString *text, const ReportItem *item)
{
    const ReportFinding *first = finding_at(item, 0);
    const GArray *failed = report_evidence(first->test)->ranks_failed;
    g_autofree char *ranks = text_ranks(failed);
    gboolean same_ranks = *ranks != '\0', same_count = first->ranks > 0;

    for (guint i = 1; i < item->findings->len; i++) {
        const Evidence *evidence = finding_at(item, i)->test->evidence;
        g_autofree char *other = evidence ? text_ranks(evidence->ranks_failed) : NULL;
        same_ranks &= !other || strcmp(other, ranks) == 0;
        same_count &= finding_at(item, i)->ranks == first->ranks;
    }
    gboolean on_all = same_count && same_ranks && failed->len == (guint)first->ranks;

    if (same_ranks && !on_all) {
        g_autofree char *line = text_line(ranks, -1, 60);
        g_string_append_printf(text, ", on rank%s %s", failed->len > 1 ? "s" : "", line);
        if (same_count && !item->only_ranks)
            g_string_append_printf(text, " of %d", first->ranks);
    } else if (same_count && !item->only_ranks) {
        g_string_append(text, ", with ");
        sentence_count(text, first->ranks, "rank", "ranks");
    }
    if (item->only_ranks) {
        g_string_append(text, ", only at ");
        sentence_count(text, item->only_ranks, "rank", "ranks");
    }
}

static void add_notes(GString *text, const ReportItem *item, const Quoting *quoting)
{
    g_autoptr(GPtrArray) notes = g_ptr_array_new();
    gboolean carried = TRUE;

    for (guint i = 0; i < item->findings->len; i++) {
        const ReportFinding *finding = finding_at(item, i);
        carried &= finding->carried;
        if (*finding->note && notes->len < MAX_NOTES &&
            !g_ptr_array_find_with_equal_func(notes, finding->note, g_str_equal, NULL))
            g_ptr_array_add(notes, finding->note);
    }
    for (guint i = 0; i < notes->len; i++) {
        g_string_append(text, "; ");
        sentence_quote(text, quoting->prose, notes->pdata[i]);
    }
    if (item->verdict == VERDICT_UNDECIDED)
        g_string_append(text, "; its verdict is still being decided");
    if (carried)
        g_string_append(text, "; not run again");
}

char *describe_item(const ReportItem *item, const Quoting *quoting)
{
    GString *text = g_string_new(NULL);

    add_verb(text, item);
    g_string_append(text, " in ");
    if (item->jobs->len > 1)
        sentence_count(text, item->jobs->len, "job", "jobs");
    else
        sentence_quote(text, quoting->name, item->jobs->pdata[0]);
    add_ranks(text, item);
    if (item->only_with) {
        g_string_append(text, ", only with ");
        sentence_quote(text, quoting->prose, item->only_with);
    }
    add_notes(text, item, quoting);
    return g_string_free(text, FALSE);
}

/* Appends the first lines of text or, with from_end, the last. Returns how many. */
static guint add_lines(GString *block, const char *text, guint max, gboolean from_end)
{
    g_autofree char *clean = g_strchomp(text_clean(text, -1));
    g_auto(GStrv) lines = g_strsplit(clean + strspn(clean, "\n"), "\n", -1);
    guint count = g_strv_length(lines);
    guint shown = MIN(count, max);
    guint start = from_end ? count - shown : 0;

    for (guint i = start; i < start + shown; i++) {
        gboolean cut = g_utf8_strlen(lines[i], -1) > MAX_LINE_CHARS;
        if (cut)
            *g_utf8_offset_to_pointer(lines[i], MAX_LINE_CHARS - 1) = '\0';
        g_string_append_printf(block, "%s%s\n", lines[i], cut ? "…" : "");
    }
    if (shown < count && shown > 0 && !from_end)
        g_string_insert(block, (gssize)block->len - 1, " …");
    return shown;
}

/* Whether the line has the tag "[R] " of a rank that did not fail. Moves it past any tag. */
static gboolean is_bystander(const GArray *ranks_failed, const char **line)
{
    gsize digits = **line == '[' ? strspn(*line + 1, G_CSET_DIGITS) : 0;

    if (digits == 0 || !g_str_has_prefix(*line + 1 + digits, "] "))
        return FALSE;
    gint64 rank = g_ascii_strtoll(*line + 1, NULL, 10);
    *line += digits + strlen("[] ");
    for (guint i = 0; ranks_failed && i < ranks_failed->len; i++) {
        if (g_array_index(ranks_failed, int, i) == rank)
            return FALSE;
    }
    return ranks_failed && ranks_failed->len > 0;
}

/* Open MPI's launcher prints each of its notices between two rules of this width. */
static gboolean is_launcher_rule(const char *line)
{
    return strlen(line) == LAUNCHER_RULE_CHARS && strspn(line, "-") == LAUNCHER_RULE_CHARS;
}

/* What the failed ranks printed, less what the message says already. Once the rank is known, the
 * launcher's notices would only crowd that out. */
static char *telling_output(const Evidence *evidence, const char *message)
{
    g_auto(GStrv) lines = g_strsplit(evidence->output, "\n", -1);
    GString *kept = g_string_new(NULL);
    gboolean in_notice = FALSE;

    for (char **line = lines; *line; line++) {
        const char *said = g_strchomp(*line);
        gboolean rule = evidence->ranks_failed && is_launcher_rule(said);
        in_notice ^= rule;
        if (rule || in_notice || is_bystander(evidence->ranks_failed, &said))
            continue;
        said += strspn(said, "# \t");
        if (*said && !(g_str_has_prefix(message, said) || g_str_has_suffix(message, said)))
            g_string_append_printf(kept, "%s\n", *line);
    }
    return g_string_free(kept, FALSE);
}

/* A diagnosis has the call and line of each rank that is in MPI, but not where the others are. */
static char *telling_stacks(const Evidence *evidence)
{
    if (!evidence->stacks || !evidence->diagnoses)
        return g_strdup(evidence->stacks);
    g_auto(GStrv) lines = g_strsplit(evidence->stacks, "\n", -1);
    GString *kept = g_string_new(NULL);
    for (char **line = lines; *line; line++) {
        if (strstr(*line, "  not in MPI"))
            g_string_append_printf(kept, "%s\n", *line);
    }
    return g_string_free(kept, FALSE);
}

char *describe_evidence(const ReportFinding *finding, guint max_lines)
{
    const Evidence *evidence = report_evidence(finding->test);
    const char *message = evidence->message && finding->suite_run_id ? evidence->message : "";
    g_autoptr(GString) head = g_string_new(NULL);
    GString *block = g_string_new(NULL);

    /* The item's sentence says that much. */
    if (evidence->stacks && g_str_has_prefix(message, "hung for "))
        message = "";
    if (evidence->file && !strstr(message, evidence->file)) {
        g_string_append(head, evidence->file);
        if (evidence->line > 0)
            g_string_append_printf(head, ":%d", evidence->line);
        g_string_append(head, *message ? ": " : "");
    }
    g_string_append(head, message);
    if (max_lines > 1 && evidence_message_is_diagnosis(evidence))
        g_string_truncate(head, 0);
    guint left = max_lines - add_lines(block, head->str, MAX(max_lines / 2, 1), FALSE);

    g_autofree char *recorded = evidence_describe_launch(evidence);
    left -= add_lines(block, recorded, left, FALSE);
    g_autofree char *stacks = telling_stacks(evidence);
    left -= add_lines(block, stacks, left, FALSE);
    /* A message with a place, or stacks, say enough. "exit status 1" does not. */
    gboolean has_stacks = evidence->stacks && strchr(evidence->stacks, '\n');
    if (!evidence->file && !has_stacks && evidence->output) {
        g_autofree char *output = telling_output(evidence, message);
        add_lines(block, output, MIN(left, max_lines / 2), TRUE);
    }
    if (evidence->seed && max_lines > 1) {
        g_autofree char *seed = text_line(evidence->seed, -1, MAX_LINE_CHARS);
        g_string_append_printf(block, "seed: %s\n", seed);
    }
    return g_strchomp(g_string_free(block, FALSE));
}
