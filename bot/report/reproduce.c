/* Builds the commands that reproduce a failure and show its log. */
#include "bot/report/reproduce.h"

#include <string.h>

#include "mpitally/util/text.h"

static void add_word(GString *command, const char *option, const char *word)
{
    g_autofree char *quoted = text_shell_word(word);

    if (option)
        g_string_append_printf(command, " %s%c", option, *word == '-' ? '=' : ' ');
    else
        g_string_append_c(command, ' ');
    g_string_append(command, quoted);
}

static GString *command_new(const char *name, const char *config_path)
{
    GString *command = g_string_new("mpitally ");

    g_string_append(command, name);
    if (config_path)
        add_word(command, "-c", config_path);
    return command;
}

/* How many of the job's suites have this name, and how many another. */
static void count_suites(const ReportFinding *finding, guint *same, guint *other)
{
    const GPtrArray *suites = finding->job->suites;

    *same = 0;
    for (guint i = 0; i < suites->len; i++)
        *same += strcmp(((ReportSuite *)suites->pdata[i])->name, finding->suite) == 0;
    *other = suites->len - *same;
}

static gboolean is_build(const ReportFinding *finding)
{
    return strcmp(finding->suite, "build") == 0 && strcmp(finding->label, "(build)") == 0;
}

char *reproduce_command(const Report *report, const ReportFinding *finding, const char *config_path)
{
    guint same = 0, other = 0;

    if (finding->job->imported)
        return NULL;
    GString *command = command_new("run", config_path);
    count_suites(finding, &same, &other);
    add_word(command, NULL, finding->job->name);
    if (report->needs_repo)
        add_word(command, "--repo", report->repo);
    if (report->source_dir) {
        g_autofree char *here = g_get_current_dir();
        if (strcmp(here, report->source_dir) != 0)
            add_word(command, "--source", report->source_dir);
    }
    if (!is_build(finding) && (other > 0 || test_is_synthetic(finding->test)))
        add_word(command, "--suite", finding->suite);
    if (!test_is_synthetic(finding->test))
        add_word(command, "--only", finding->label);
    if (finding->ranks)
        g_string_append_printf(command, " --ranks %d", finding->ranks);
    if (report_evidence(finding->test)->shake_seed)
        add_word(command, "--shake 1 --shake-seed", report_evidence(finding->test)->shake_seed);
    return g_string_free(command, FALSE);
}

static GString *log_command_new(gint64 run_id, const ReportJob *job, const char *config_path)
{
    GString *command = command_new("log", config_path);

    g_string_append_printf(command, " %" G_GINT64_FORMAT, run_id);
    add_word(command, NULL, job->name);
    return command;
}

char *log_command(const ReportFinding *finding, const char *config_path)
{
    GString *command = log_command_new(finding->run_id, finding->job, config_path);
    const GArray *failed = report_evidence(finding->test)->ranks_failed;
    gboolean named = !test_is_synthetic(finding->test);
    /* After "--", since it would be taken for an option. */
    gboolean last = named && *finding->label == '-';
    guint same = 0, other = 0;

    count_suites(finding, &same, &other);
    if (named && !last)
        add_word(command, NULL, finding->label);
    if (other > 0)
        add_word(command, "--suite", finding->suite);
    if (same > 1 && finding->ranks)
        g_string_append_printf(command, " --ranks %d", finding->ranks);
    if (failed && failed->len > 0 && failed->len < (guint)finding->ranks && !finding->job->imported)
        g_string_append_printf(command, " --rank %d", g_array_index(failed, int, 0));
    if (last) {
        g_string_append(command, " --");
        add_word(command, NULL, finding->label);
    }
    return g_string_free(command, FALSE);
}

char *job_log_command(const ReportJob *job, const char *config_path)
{
    return g_string_free(log_command_new(job->run_id, job, config_path), FALSE);
}
