/* The parts of a comment. Other people's text appears only in code spans and fences, where GitHub
 * looks for no mention or link and no bot looks for a command. Text is cut before it is quoted,
 * never after, so a cut cannot leave a fence open. */
#include "bot/report/markdown/markdown.h"

#include <string.h>

#include "bot/report/failure_groups.h"
#include "bot/report/reproduce_script.h"
#include "mpitally/util/text.h"

#define MAX_NAME_CHARS 240
#define MAX_BLOCK_BYTES 1500
#define MAX_FULL_ITEMS 10
#define MAX_EXAMPLES 3
#define EVIDENCE_LINES 12
#define MAX_LISTED 8
/* For the line that counts what was left out. */
#define LEFT_OUT_BYTES 80

static char *code(const char *text, gboolean in_table)
{
    g_autofree char *line = text_line(text, -1, MAX_NAME_CHARS);
    return text_markdown_code(line, -1, in_table);
}

/* Letters and digits, with single marks between them that neither Markdown nor GitHub acts on. */
static gboolean is_plain_word(const char *word, gsize length)
{
    g_autofree char *lower = g_ascii_strdown(word, (gssize)length);

    for (gsize i = 0; i < length; i++) {
        gboolean between =
            i > 0 && i + 1 < length && g_ascii_isalnum(word[i - 1]) && g_ascii_isalnum(word[i + 1]);
        if (!g_ascii_isalnum(word[i]) && !(between && strchr("-'/_.", word[i])))
            return FALSE;
    }
    return !strstr(lower, "gh-") && !strstr(lower, "www.");
}

/* Plain words stay as they are, and any other becomes a code span. */
static char *prose(const char *text, gboolean in_table)
{
    g_autofree char *line = text_line(text, -1, MAX_NAME_CHARS);
    g_autofree char *lower = g_ascii_strdown(line, -1);
    g_auto(GStrv) words = g_strsplit(line, " ", -1);

    /* Commands that are made of plain words, or that allow a space after the colon. */
    if (strstr(lower, "please") || strstr(lower, "to test") || strstr(lower, "bot:") ||
        strstr(lower, "test:"))
        return code(line, in_table);
    /* A quotation from a test's output is one span. */
    const char *open = strstr(line, " \""), *next = open ? strstr(open, "\"; ") : NULL;
    const char *close = next ? next : strrchr(line, '"');
    if (open && close > open + 2) {
        g_autofree char *before = g_strndup(line, open - line),
                        *inside = g_strndup(open + 2, close - open - 2);
        g_autofree char *start = prose(before, in_table), *span = code(inside, in_table);
        g_autofree char *end = prose(close + 1 + (close[1] == ' '), in_table);
        return g_strconcat(start, " ", span, *end && *end != ';' ? " " : "", end, NULL);
    }
    GString *out = g_string_new(NULL);
    for (char **word = words; *word; word++) {
        const char *start = *word + strspn(*word, "(");
        gsize length = strlen(start);
        while (length > 0 && strchr(".,;:)", start[length - 1]))
            length--;
        g_autofree char *core = g_strndup(start, length);
        g_autofree char *quoted = is_plain_word(core, length) ? NULL : code(core, in_table);
        g_string_append_printf(out, "%s%.*s%s%s", word == words ? "" : " ", (int)(start - *word),
                               *word, quoted ? quoted : core, start + length);
    }
    return g_string_free(out, FALSE);
}

static char *code_in_text(const char *text)
{
    return code(text, FALSE);
}

static char *code_in_cell(const char *text)
{
    return code(text, TRUE);
}

static char *prose_in_text(const char *text)
{
    return prose(text, FALSE);
}

static char *prose_in_cell(const char *text)
{
    return prose(text, TRUE);
}

const Quoting quoting_markdown = {code_in_text, prose_in_text};
const Quoting quoting_markdown_cell = {code_in_cell, prose_in_cell};

BoundedWriter bounded_writer_start(GString *page, gsize budget)
{
    return (BoundedWriter){page, page->len + budget - MIN(budget, LEFT_OUT_BYTES), 0};
}

static gboolean bounded_writer_fits(const BoundedWriter *writer, const GString *piece)
{
    return writer->left_out == 0 && writer->page->len + piece->len <= writer->limit;
}

gboolean bounded_writer_add(BoundedWriter *writer, const GString *piece, guint count)
{
    if (!bounded_writer_fits(writer, piece)) {
        writer->left_out += count;
        return FALSE;
    }
    g_string_append_len(writer->page, piece->str, (gssize)piece->len);
    return TRUE;
}

static void end_paragraph(GString *page)
{
    while (page->len > 0 && !g_str_has_suffix(page->str + page->len - MIN(page->len, 2), "\n\n"))
        g_string_append_c(page, '\n');
}

void bounded_writer_end(BoundedWriter *writer, const char *one, const char *many)
{
    end_paragraph(writer->page);
    if (writer->left_out == 0)
        return;
    g_string_append(writer->page, "Left out for size: ");
    sentence_count(writer->page, writer->left_out, one, many);
    g_string_append(writer->page, ".\n\n");
}

/* Without the blank line, what follows is not read as Markdown and a fence protects nothing. */
void markdown_fold(GString *page, const char *summary, gboolean open)
{
    g_string_append_printf(page, "<details%s><summary>%s</summary>\n\n", open ? " open" : "",
                           summary);
}

void markdown_unfold(GString *page)
{
    end_paragraph(page);
    g_string_append(page, "</details>\n\n");
}

void markdown_block(GString *page, const char *text)
{
    g_autofree char *clipped = text_clip(text, -1, MAX_BLOCK_BYTES);
    g_autofree char *fence = text_markdown_fence(clipped, -1);

    g_string_append(page, fence);
}

void markdown_test_line(GString *list, const char *status, const char *label)
{
    g_autofree char *line = text_line(label, -1, 200);
    g_string_append_printf(list, "%-8s%s\n", status, line);
}

/* "**`name`** and 2 more tests failed 3 of 3 in ...". */
static void add_sentence(GString *piece, const ReportItem *item, gboolean bold)
{
    g_autofree char *test = describe_test(item->findings->pdata[0]);
    g_autofree char *name = quoting_markdown.name(test);
    g_autofree char *sentence = describe_item(item, &quoting_markdown);

    g_string_append_printf(piece, bold ? "**%s**" : "%s", name);
    if (item->labels->len > 1) {
        g_string_append(piece, " and ");
        sentence_count(piece, item->labels->len - 1, "more test", "more tests");
    }
    g_string_append_printf(piece, " %s", sentence);
}

static void add_example(GString *piece, const ReportFinding *finding, gboolean one_of_several)
{
    g_autofree char *evidence = describe_evidence(finding, EVIDENCE_LINES);
    g_autofree char *suite = describe_suite(finding->suite, finding->ranks);

    if (!*evidence)
        return;
    if (one_of_several) {
        g_string_append(piece, "\nIn ");
        sentence_quote(piece, quoting_markdown.name, finding->job->name);
        g_string_append(piece, ", ");
        sentence_quote(piece, quoting_markdown.prose, suite);
        g_string_append(piece, ":\n");
    }
    markdown_block(piece, evidence);
}

static void write_full_item(GString *piece, const ReportItem *item)
{
    g_autoptr(GPtrArray) examples = item_examples(item, MAX_EXAMPLES);

    g_string_truncate(piece, 0);
    add_sentence(piece, item, TRUE);
    g_string_append_c(piece, '\n');
    for (guint i = 0; i < examples->len; i++)
        add_example(piece, examples->pdata[i], examples->len > 1);
    end_paragraph(piece);
    if (item->labels->len > 1) {
        g_string_append(piece, "Failed in the same way: ");
        sentence_list(piece, item->labels, MAX_LISTED, &quoting_markdown);
        end_paragraph(piece);
    }
}

/* A forge puts a copy button on each block. A script is whole or absent; room is what all may take.
 */
static void add_script(GString *piece, const RepoConfig *repo, const ReportItem *item, gsize *room)
{
    g_autofree char *script = reproduce_script(repo, item->findings->pdata[0]);
    g_autofree char *fence = text_markdown_fence(script, -1);

    if (!script || strlen(fence) > *room)
        return;
    *room -= strlen(fence);
    markdown_fold(piece, "Reproduce it in your clone", FALSE);
    g_string_append(piece, fence);
    markdown_unfold(piece);
}

static void add_item_line(BoundedWriter *writer, const ReportItem *item)
{
    g_autoptr(GString) piece = g_string_new("- ");

    if (writer->left_out == 0) {
        g_autofree char *evidence = describe_evidence(item->findings->pdata[0], 1);
        add_sentence(piece, item, FALSE);
        if (*evidence) {
            g_string_append(piece, " · ");
            sentence_quote(piece, quoting_markdown.name, evidence);
        }
        g_string_append_c(piece, '\n');
    }
    bounded_writer_add(writer, piece, item->labels->len);
}

void markdown_item_lines(GString *page, gsize budget, const GPtrArray *items)
{
    BoundedWriter writer = bounded_writer_start(page, budget);

    for (guint i = 0; i < items->len; i++)
        add_item_line(&writer, items->pdata[i]);
    bounded_writer_end(&writer, "more failure", "more failures");
}

/* What a fold takes, with its longest summary. */
#define FOLD_BYTES 120

void markdown_items(GString *page, gsize budget, const GPtrArray *items, gboolean urgent,
                    const RepoConfig *repo)
{
    gsize end = page->len + budget;
    BoundedWriter writer = bounded_writer_start(page, budget * 2 / 3);
    g_autoptr(GString) piece = g_string_new(NULL);
    g_autoptr(GPtrArray) rest = g_ptr_array_new();
    guint shown = 0, rest_tests = 0;
    gsize script_room = budget / 4;

    for (guint i = 0; i < items->len; i++) {
        ReportItem *item = items->pdata[i];
        if (item->urgent != urgent)
            continue;
        if (rest->len == 0 && shown++ < MAX_FULL_ITEMS) {
            write_full_item(piece, item);
            add_script(piece, repo, item, &script_room);
            if (bounded_writer_fits(&writer, piece) && bounded_writer_add(&writer, piece, 1))
                continue;
        }
        g_ptr_array_add(rest, item);
        rest_tests += item->labels->len;
    }
    if (rest->len == 0)
        return;
    g_string_truncate(piece, 0);
    sentence_count(piece, rest_tests, "more failure", "more failures");
    gsize left = end - page->len - MIN(end - page->len, FOLD_BYTES);
    if (urgent)
        markdown_fold(page, piece->str, FALSE);
    markdown_item_lines(page, left, rest);
    if (urgent)
        markdown_unfold(page);
}

/* Jobs, or their names, that have the same thing to say. */
typedef struct {
    const ReportJob *job; /* the first */
    char *text;
    GPtrArray *names;
} JobGroup;

static void job_group_free(gpointer data)
{
    JobGroup *group = data;

    g_ptr_array_unref(group->names);
    g_free(group->text);
    g_free(group);
}

static void job_group_join(GPtrArray *groups, const ReportJob *job, const char *text)
{
    JobGroup *group = NULL;

    for (guint i = 0; i < groups->len && !group; i++) {
        if (strcmp(((JobGroup *)groups->pdata[i])->text, text) == 0)
            group = groups->pdata[i];
    }
    if (!group) {
        group = g_new(JobGroup, 1);
        *group = (JobGroup){job, g_strdup(text), g_ptr_array_new()};
        g_ptr_array_add(groups, group);
    }
    if (!g_ptr_array_find_with_equal_func(group->names, job->name, g_str_equal, NULL))
        g_ptr_array_add(group->names, job->name);
}

static void write_trouble(GString *piece, const JobGroup *group)
{
    const ReportJob *job = group->job;

    g_string_assign(piece, job->state == STATE_FAILED  ? "**Failed:** "
                           : job->state == STATE_ERROR ? "**Could not be tested:** "
                                                       : "**Cancelled:** ");
    sentence_list(piece, group->names, 3, &quoting_markdown);
    if (job->message && job->state == STATE_CANCELLED) {
        g_string_append(piece, " (");
        sentence_quote(piece, quoting_markdown.prose, job->message);
        g_string_append(piece, ")");
    } else if (job->message) {
        g_string_append_c(piece, '\n');
        markdown_block(piece, job->message);
    }
    end_paragraph(piece);
}

void markdown_troubles(GString *page, gsize budget, const GPtrArray *jobs)
{
    BoundedWriter writer = bounded_writer_start(page, budget);
    g_autoptr(GPtrArray) groups = g_ptr_array_new_with_free_func(job_group_free);
    g_autoptr(GString) piece = g_string_new(NULL);

    for (guint i = 0; i < jobs->len; i++) {
        const ReportJob *job = jobs->pdata[i];
        g_string_printf(piece, "%d%s", job->state, job->message ? job->message : "");
        if (job_has_own_cause(job))
            job_group_join(groups, job, piece->str);
    }
    for (guint i = 0; i < groups->len; i++) {
        const JobGroup *group = groups->pdata[i];
        write_trouble(piece, group);
        bounded_writer_add(&writer, piece, group->names->len);
    }
    bounded_writer_end(&writer, "more job that did not pass", "more jobs that did not pass");
}

void markdown_asides(GString *page, gsize budget, const GPtrArray *jobs)
{
    BoundedWriter writer = bounded_writer_start(page, budget);
    g_autoptr(GPtrArray) groups = g_ptr_array_new_with_free_func(job_group_free);
    g_autoptr(GString) piece = g_string_new(NULL);

    for (guint i = 0; i < jobs->len; i++) {
        const ReportJob *job = jobs->pdata[i];
        g_autoptr(GPtrArray) moves = describe_moves(job, &quoting_markdown);
        if (job->base_note && job->failures->len > 0)
            g_ptr_array_add(moves, quoting_markdown.prose(job->base_note));
        for (guint j = 0; j < moves->len; j++)
            job_group_join(groups, job, moves->pdata[j]);
    }
    for (guint i = 0; i < groups->len; i++) {
        const JobGroup *group = groups->pdata[i];
        g_string_assign(piece, "- ");
        sentence_list(piece, group->names, 2, &quoting_markdown);
        g_string_append_printf(piece, ": %s\n", group->text);
        bounded_writer_add(&writer, piece, 1);
    }
    bounded_writer_end(&writer, "more note", "more notes");
}

static void write_row(GString *piece, const ReportJob *job, const char *public_url)
{
    static const char *const marks[] = {"⏳", "⏳", "✅", "❌", "⚠️", "⛔"};
    const Quoting *quoting = &quoting_markdown_cell;
    JobState state = job->state == STATE_PASSED && job->blocked ? STATE_FAILED : job->state;
    g_autofree char *scope = describe_scope(job);
    g_autofree char *results = describe_job(job, quoting, FALSE);

    g_string_assign(piece, "| ");
    sentence_quote(piece, quoting->name, job->name);
    if (*scope) {
        g_string_append(piece, " (");
        sentence_quote(piece, quoting->prose, scope);
        g_string_append(piece, ")");
    }
    g_string_append_printf(piece, " | %s&nbsp;", marks[state]);
    if (public_url)
        g_string_append_printf(piece, "[%s](<%s/runs/%" G_GINT64_FORMAT ">)", job_state_name(state),
                               public_url, job->run_id);
    else
        g_string_append(piece, job_state_name(state));
    g_string_append_printf(piece, " | %s | ", results);
    if (job->host)
        sentence_quote(piece, quoting->prose, job->host);
    g_string_append_printf(piece, " | %" G_GINT64_FORMAT " |\n", job->run_id);
}

void markdown_job_table(GString *page, gsize budget, const GPtrArray *jobs, const char *public_url)
{
    static const JobState order[] = {STATE_FAILED,  STATE_ERROR,  STATE_CANCELLED,
                                     STATE_RUNNING, STATE_QUEUED, STATE_PASSED};
    BoundedWriter writer = bounded_writer_start(page, budget);
    g_autoptr(GString) piece = g_string_new(NULL);

    g_string_append(page, "| Job | State | Tests | Host | Run |\n|---|---|---|---|--:|\n");
    for (guint pass = 0; pass < G_N_ELEMENTS(order); pass++) {
        for (guint i = 0; i < jobs->len; i++) {
            const ReportJob *job = jobs->pdata[i];
            if (job->state != order[pass])
                continue;
            write_row(piece, job, public_url);
            bounded_writer_add(&writer, piece, 1);
        }
    }
    bounded_writer_end(&writer, "more job", "more jobs");
}
