/* A run on a terminal: its jobs, what must be fixed with the commands to go on, and the rest. */
#include <string.h>

#include "bot/report/activity.h"
#include "bot/report/failure_groups.h"
#include "bot/report/report.h"
#include "bot/report/reproduce.h"
#include "bot/report/summary_text.h"
#include "bot/report/term.h"
#include "mpitally/util/clock.h"
#include "mpitally/util/text.h"

/* Of the urgent items, and of the others. */
#define MAX_ITEMS 50
#define MAX_NAMES 10
#define MAX_EXAMPLES 3
#define URGENT_LINES 20
#define OTHER_LINES 2

static void print_origin(const Term *term, const Report *report)
{
    g_autofree char *age = term_ago(report->created_ms, clock_now_ms());
    g_autofree char *time = text_duration(report->ended_ms - report->started_ms);
    g_autofree char *title = text_line(report->title, -1, 100);
    g_autoptr(GString) line = g_string_new(report->repo);

    if (report->pr)
        g_string_append_printf(line, "#%" G_GINT64_FORMAT "%s%s", report->pr, *title ? " " : "",
                               title);
    else if (report->source_dir)
        g_string_append_printf(line, " in %s", report->source_dir);
    term_print(term, COLOR_PLAIN, "%s\n", line->str);

    g_string_truncate(line, 0);
    if (report->head)
        g_string_append_printf(line, "%.7s", report->head);
    if (report->head && report->branch)
        g_string_append_printf(line, " %s %s", report->kind == RUN_WATCH ? "on" : "against",
                               report->branch);
    if (report->head && report->base && strcmp(report->head, report->base) != 0)
        g_string_append_printf(line, " at %.7s", report->base);
    g_string_append_printf(line, "%s%s", line->len ? " · " : "", report->cause);
    if (report->requester)
        g_string_append_printf(line, " by %s", report->requester);
    g_string_append_printf(line, " · %s", age);
    if (report->started_ms && report->ended_ms > report->started_ms)
        g_string_append_printf(line, " · took %s", time);
    term_print_block(term, COLOR_DIM, 0, line->str);
}

static void print_jobs(const Term *term, const Report *report)
{
    g_autoptr(Table) table = table_new("JOB|STATE|HOST?|TIME?|RESULTS");

    for (guint i = 0; i < report->jobs->len; i++) {
        const ReportJob *job = report->jobs->pdata[i];
        g_autofree char *scope = describe_scope(job);
        gint64 end_ms = job->ended_ms ? job->ended_ms : clock_now_ms();
        table_add(table, COLOR_PLAIN, *scope ? "%s (%s)" : "%s%s", job->name, scope);
        table_add(table, term_run_color(report, job->state), "%s",
                  term_run_word(report, job->state));
        table_take(table, COLOR_PLAIN, g_strdup(job->host));
        table_take(table, COLOR_DIM,
                   job->started_ms && !job->imported ? text_duration(end_ms - job->started_ms)
                                                     : NULL);
        table_take(table, COLOR_PLAIN,
                   describe_job(job, &quoting_plain, job->state == STATE_CANCELLED));
    }
    fputc('\n', term->out);
    table_print(table, term);
}

static void print_hint(const Term *term, const char *title, char *command)
{
    if (command) {
        term_print(term, COLOR_DIM, "    %-11s", title);
        term_print(term, COLOR_CYAN, "%s", command);
        fputc('\n', term->out);
    }
    g_free(command);
}

static void print_job_notes(const Term *term, const Report *report, const ReportJob *job,
                            const char *config_path)
{
    g_autoptr(GPtrArray) moves = describe_moves(job, &quoting_plain);
    /* What stopped the whole run, such as a conflict, stands above the jobs already. */
    gboolean tell = job->message &&
                    (job->build_id || g_strcmp0(job->message, report->message) != 0) &&
                    job->state != STATE_CANCELLED && job_has_own_cause(job);

    if (!tell && moves->len == 0 && !(job->base_note && job->failures->len > 0))
        return;
    term_print(term, COLOR_BOLD, "\n%s\n", job->name);
    for (guint i = 0; i < moves->len; i++)
        term_print_block(term, COLOR_PLAIN, 4, moves->pdata[i]);
    if (job->base_note && job->failures->len > 0)
        term_print_block(term, COLOR_PLAIN, 4, job->base_note);
    if (tell)
        term_print_block(term, COLOR_RED, 4, job->message);
    if (tell && job->build_id)
        print_hint(term, "log:", job_log_command(job, config_path));
}

static void print_names(const Term *term, const char *title, const GPtrArray *names)
{
    g_autoptr(GString) line = g_string_new(NULL);

    if (names->len < 2)
        return;
    sentence_list(line, names, MAX_NAMES, &quoting_plain);
    term_print(term, COLOR_DIM, "    %-11s", title);
    term_print(term, COLOR_PLAIN, "%s\n", line->str);
}

static void print_item(const Term *term, const Report *report, const ReportItem *item,
                       const char *config_path)
{
    g_autoptr(GPtrArray) examples = item_examples(item, MAX_EXAMPLES);
    g_autofree char *test = describe_test(examples->pdata[0]);
    g_autofree char *name = quoting_plain.name(test);
    g_autofree char *sentence = describe_item(item, &quoting_plain);

    fputc('\n', term->out);
    term_print(term, term_verdict_color(item->verdict), "[%s] ",
               item->verdict == VERDICT_UNDECIDED ? "undecided"
                                                  : describe_verdict(examples->pdata[0]));
    term_print(term, COLOR_BOLD, "%s", name);
    if (item->labels->len > 1)
        term_print(term, COLOR_PLAIN, " and %u more", item->labels->len - 1);
    term_print(term, COLOR_PLAIN, " %s\n", sentence);
    print_names(term, "tests:", item->labels);
    print_names(term, "jobs:", item->jobs);
    for (guint i = 0; i < examples->len; i++) {
        const ReportFinding *finding = examples->pdata[i];
        g_autofree char *evidence =
            describe_evidence(finding, item->urgent ? URGENT_LINES : OTHER_LINES);
        term_print_block(term, COLOR_PLAIN, 4, evidence);
        print_hint(term, "reproduce:", reproduce_command(report, finding, config_path));
        print_hint(term, "log:", log_command(finding, config_path));
    }
}

static void print_items(const Term *term, const Report *report, gboolean urgent,
                        const char *config_path)
{
    guint shown = 0, left_out = 0;

    for (guint i = 0; i < report->items->len; i++) {
        const ReportItem *item = report->items->pdata[i];
        if (item->urgent != urgent)
            continue;
        if (shown == 0 && !urgent)
            term_print(term, COLOR_BOLD, "\nFailures that do not block\n");
        if (shown++ < MAX_ITEMS)
            print_item(term, report, item, config_path);
        else
            left_out += item->labels->len;
    }
    if (left_out) {
        g_autofree char *count = text_count(left_out);
        term_print(term, COLOR_DIM, "\nand %s more; --json has them all\n", count);
    }
}

static void print_diagnoses(const Term *term, const Report *report)
{
    g_autoptr(GPtrArray) remarks = jobs_remarks(report->jobs, FINDING_DIAGNOSIS);

    for (guint i = 0; i < MIN(remarks->len, MAX_ITEMS); i++) {
        const ReportFinding *remark = remarks->pdata[i];
        g_autofree char *name = quoting_plain.name(remark->label);
        term_print(term, COLOR_BOLD, "\n%s", name);
        term_print(term, COLOR_PLAIN, " passes in %s, but has an MPI error\n", remark->job->name);
        term_print_block(term, COLOR_PLAIN, 4, remark->note);
    }
    if (remarks->len > MAX_ITEMS)
        term_print(term, COLOR_DIM, "\nand %u more; --json has them all\n",
                   remarks->len - MAX_ITEMS);
}

static void print_remarks(const Term *term, const Report *report)
{
    for (const RemarkKind *kind = remark_kinds; kind->kind; kind++) {
        g_autoptr(GPtrArray) remarks = jobs_remarks(report->jobs, kind->kind);
        g_autoptr(GPtrArray) names = g_ptr_array_new();
        g_autoptr(GString) line = g_string_new("\n");
        for (guint i = 0; i < remarks->len; i++)
            g_ptr_array_add(names, ((ReportFinding *)remarks->pdata[i])->label);
        if (names->len == 0)
            continue;
        sentence_count(line, names->len, kind->one, kind->many);
        g_string_append(line, ": ");
        sentence_list(line, names, MAX_NAMES, &quoting_plain);
        term_print(term, COLOR_PLAIN, "%s\n", line->str);
    }
}

void report_print(const Report *report, const char *config_path, FILE *out)
{
    const Term term = term_for(out);
    g_autofree char *headline = jobs_headline(report->jobs);
    g_autofree char *totals = describe_counts(report->jobs, &quoting_plain);
    const char *state = job_state_name(report->state);

    term_print(&term, COLOR_BOLD, "Run %" G_GINT64_FORMAT " ", report->id);
    term_print(&term, term_run_color(report, report->state), "%s",
               term_run_word(report, report->state));
    if (report->kind != RUN_BISECT && g_str_has_prefix(headline, state))
        term_print(&term, COLOR_PLAIN, "%s", headline + strlen(state));
    else if (report->jobs->len > 0 && report->kind != RUN_BISECT)
        term_print(&term, COLOR_PLAIN, ": %s", headline);
    fputc('\n', out);
    print_origin(&term, report);
    term_print_block(&term, COLOR_PLAIN, 0, report->message);
    print_jobs(&term, report);
    progress_print_failures(&term, report, MAX_ITEMS);
    for (guint i = 0; i < report->jobs->len; i++)
        print_job_notes(&term, report, report->jobs->pdata[i], config_path);
    print_items(&term, report, TRUE, config_path);
    print_items(&term, report, FALSE, config_path);
    print_diagnoses(&term, report);
    print_remarks(&term, report);
    if (*totals && (report->jobs->len > 1 || report->items->len > 0))
        term_print(&term, COLOR_BOLD, "\n%s\n", totals);
}
