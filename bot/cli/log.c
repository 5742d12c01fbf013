/* mpitally log: what a job, a test or a rank printed. Standard output gets the logs; remarks about
 * them go to standard error. */
#include <errno.h>
#include <glib/gstdio.h>
#include <string.h>

#include "bot/cli/reader.h"
#include "bot/report/logs.h"
#include "bot/report/term.h"
#include "bot/report/whole_log.h"
#include "mpitally/util/error.h"

#define FOLLOW_GAP_US (G_USEC_PER_SEC / 4)
#define MAX_JSON_BYTES (1024 * 1024)
#define MAX_ARTIFACTS_SHOWN 20
/* No option has been given this; -1 is a mistake that a user can make. */
#define RANK_UNSET G_MININT

static LogQuery query = {.rank = RANK_UNSET};
static gboolean follow;
static gboolean raw;
static gboolean all;

/* By its name, else the only one that fits as a pattern or by its leading parts. */
static const ReportJob *find_job(const Report *report, const char *word, GError **error)
{
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    const ReportJob *fitting = NULL;
    guint fits = 0;

    for (guint i = 0; i < report->jobs->len; i++) {
        const ReportJob *job = report->jobs->pdata[i];
        if (g_ascii_strcasecmp(job->name, word) == 0)
            return job;
        g_ptr_array_add(names, job->name);
        if (job_name_fits(word, job->name)) {
            fitting = job;
            fits++;
        }
    }
    if (fits != 1)
        reader_no_such(error, fits ? "that run has more than one job like" : "that run has no job",
                       word, names);
    return fits == 1 ? fitting : NULL;
}

/* -1 where there is no such file. Any other error is left for its reader to report. */
static gint64 size_of(const LogSource *source)
{
    GStatBuf info;

    if (source->path && g_stat(source->path, &info) == 0)
        return info.st_size;
    return source->path && errno != ENOENT ? 1 : -1;
}

static void print_title(const LogSource *source)
{
    const Term term = term_for(stdout);

    term_print(&term, COLOR_BOLD, "==> %s <==", source->title);
    fputc('\n', stdout);
}

/* What is stored of a test, apart from what its log has just shown. */
static void print_evidence(const LogSource *source, gboolean log_shown)
{
    const Term term = term_for(stdout);
    const Evidence *evidence = report_evidence(source->test);

    if (!log_shown)
        term_print_block(&term, COLOR_PLAIN, 0, evidence->output);
    if (query.rank >= 0 && log_shown)
        return;
    if (evidence->message && !evidence_message_is_diagnosis(evidence) &&
        !(evidence->output && strstr(evidence->output, evidence->message)))
        term_print_block(&term, COLOR_BOLD, 0, evidence->message);
    g_autofree char *recorded = evidence_describe_launch(evidence);
    term_print_block(&term, COLOR_PLAIN, 0, recorded);
    if (!evidence_message_is_diagnosis(evidence))
        term_print_block(&term, COLOR_PLAIN, 0, evidence->stacks);
}

/* Whether a rank was asked for in a test that started its launcher itself, and so has one log. */
static gboolean ranks_are_mixed(const LogSource *source)
{
    return query.rank >= 0 && source->ranks == 0 && source->test &&
           report_evidence(source->test)->output;
}

static void remark_on_test(const LogSource *source, const Logs *logs)
{
    const Term notes = term_for(stderr);
    g_autofree char *label = test_id(source->test->group, source->test->name);

    fflush(stdout);
    term_print(&notes, COLOR_DIM, "%s: %s in %s on %s", label,
               test_status_name(source->test->status), source->title, logs->host);
    if (size_of(source) >= 0 && !source->own && !test_is_synthetic(source->test))
        term_print(&notes, COLOR_DIM, "; this is %s log of the whole suite",
                   query.rank >= 0 ? "that rank's" : "the");
    if (ranks_are_mixed(source))
        term_print(&notes, COLOR_DIM,
                   "; its ranks have no logs of their own, so this has them all");
    fputc('\n', stderr);
}

static gboolean can_show(const LogSource *source, const Logs *logs)
{
    return size_of(source) >= 0 || ranks_are_mixed(source) ||
           (source->test && (query.rank < 0 || logs->removed));
}

static gboolean explain_nothing(const ReportJob *job, const Logs *logs, GError **error)
{
    if (job->imported && (!query.test || query.rank >= 0))
        return error_input(error,
                           "%s was imported, so it has no log; give a TEST, without --rank, "
                           "to see what that printed",
                           job->name);
    if (!logs->host)
        return error_input(error, "%s has no log, as it %s%s%s", job->name,
                           job->state == STATE_QUEUED ? "is still queued" : "never reached a host",
                           job->message ? ": " : "", job->message ? job->message : "");
    if (logs->removed)
        return error_input(error, "the logs of that run were removed by gc; a failed test's own "
                                  "output is kept, so give a TEST");
    if (query.try_number && logs->sources->len == 0)
        return error_input(error, "there is no try %d of that", query.try_number);
    if (query.rank >= 0)
        return error_input(error,
                           "there is no output of rank %d; ranks count from 0, and only a "
                           "suite with \"ranks\" has a log for each",
                           query.rank);
    return error_input(error, "%s left no log on %s%s%s", job->name, logs->host,
                       job->message ? ": " : "", job->message ? job->message : "");
}

static void print_remarks(const Logs *logs)
{
    const Term notes = term_for(stderr);

    fflush(stdout);
    if (logs->removed)
        fputs("The logs of that run were removed by gc; this is what was kept.\n", stderr);
    if (logs->artifacts->len > 0)
        fputs("Artifacts:\n", stderr);
    for (guint i = 0; i < MIN(logs->artifacts->len, MAX_ARTIFACTS_SHOWN); i++)
        term_print_block(&notes, COLOR_PLAIN, 2, logs->artifacts->pdata[i]);
    if (logs->artifacts->len > MAX_ARTIFACTS_SHOWN)
        fprintf(stderr, "  and %u more\n", logs->artifacts->len - MAX_ARTIFACTS_SHOWN);
}

static gboolean print_logs(const Logs *logs, const GPtrArray *sources, GError **error)
{
    for (guint i = 0; i < sources->len; i++) {
        const LogSource *source = sources->pdata[i];
        gint64 offset = 0;
        if (sources->len > 1)
            print_title(source);
        if (source->test)
            remark_on_test(source, logs);
        if (source->path && !logs_copy(source->path, &offset, TRUE, raw, stdout, error))
            return FALSE;
        if (source->test && !(raw && offset > 0))
            print_evidence(source, offset > 0);
    }
    print_remarks(logs);
    return TRUE;
}

/* Only the end of a long log goes in; the path leads to the rest. */
static gboolean add_source_json(cJSON *array, const LogSource *source, GError **error)
{
    gint64 size = size_of(source);
    gint64 offset = MAX(size - MAX_JSON_BYTES, 0);
    cJSON *json = cJSON_CreateObject();
    g_autofree char *text = NULL;
    size_t length = 0;

    cJSON_AddItemToArray(array, json);
    json_add_string(json, "title", source->title);
    json_add_string(json, "suite", source->suite);
    json_add_positive(json, "ranks", source->ranks);
    json_add_int(json, "try", MAX(source->try_number, 1));
    json_add_string(json, "path", size >= 0 ? source->path : NULL);
    cJSON_AddBoolToObject(json, "cut", offset > 0);
    if (source->test)
        cJSON_AddItemToObject(json, "test", test_to_json(source->test));
    if (size < 0) {
        json_add_string(json, "text", source->test ? report_evidence(source->test)->output : NULL);
        return TRUE;
    }
    FILE *memory = open_memstream(&text, &length);
    if (!memory)
        g_error("out of memory");
    gboolean copied = logs_copy(source->path, &offset, TRUE, FALSE, memory, error);
    fclose(memory);
    json_add_string(json, "text", text);
    return copied;
}

static gboolean print_json(const ReportJob *job, const Logs *logs, const GPtrArray *sources,
                           GError **error)
{
    g_autoptr(cJSON) json = cJSON_CreateObject();

    json_add_int(json, "run", job->run_id);
    json_add_string(json, "job", job->name);
    json_add_string(json, "host", logs->host);
    cJSON_AddBoolToObject(json, "removed", logs->removed);
    cJSON *array = cJSON_AddArrayToObject(json, "logs");
    for (guint i = 0; i < sources->len; i++) {
        if (!add_source_json(array, sources->pdata[i], error))
            return FALSE;
    }
    g_ptr_array_add(logs->artifacts, NULL);
    json_add_strv(json, "artifacts", (char **)logs->artifacts->pdata);
    cli_print_json(json);
    return TRUE;
}

static gboolean show_once(const Cli *cli, Reader *reader, const ReportJob *job, GError **error)
{
    g_autoptr(Logs) logs = logs_find(reader->store, job, &query, error);
    g_autoptr(GPtrArray) sources = g_ptr_array_new();

    if (!logs)
        return FALSE;
    for (guint i = 0; i < logs->sources->len; i++) {
        if (can_show(logs->sources->pdata[i], logs))
            g_ptr_array_add(sources, logs->sources->pdata[i]);
    }
    if (sources->len == 0 && !(cli->json && logs->removed))
        return explain_nothing(job, logs, error);
    return cli->json ? print_json(job, logs, sources, error) : print_logs(logs, sources, error);
}

/* offsets is from a path to how much of it has been printed. */
static gboolean print_news(const Logs *logs, GHashTable *offsets, gboolean ended, GError **error)
{
    for (guint i = 0; i < logs->sources->len; i++) {
        const LogSource *source = logs->sources->pdata[i];
        gint64 *offset = g_hash_table_lookup(offsets, source->path);
        if (size_of(source) < 0)
            continue;
        if (!offset) {
            offset = g_new0(gint64, 1);
            g_hash_table_insert(offsets, g_strdup(source->path), offset);
            print_title(source);
        }
        if (!logs_copy(source->path, offset, ended || !source->growing, raw, stdout, error))
            return FALSE;
    }
    return fflush(stdout) == 0 || error_errno(error, "cannot write the output");
}

/* Prints a job's logs as they grow, or waits for a test's result. What was asked for may be yet to
 * come, so its absence is an error only once the job has ended. */
static gboolean show(const Cli *cli, Reader *reader, GError **error)
{
    g_autoptr(GHashTable) offsets = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);

    for (;; g_usleep(FOLLOW_GAP_US)) {
        g_autoptr(Report) report = reader_run(reader, cli->args[0], REPORT_COUNTS, error);
        const ReportJob *job = report ? find_job(report, cli->args[1], error) : NULL;
        if (!job)
            return FALSE;
        gboolean ended = !follow || !job_state_is_open(job->state);
        if (ended && g_hash_table_size(offsets) == 0)
            return show_once(cli, reader, job, error);

        g_autoptr(Logs) logs = logs_find(reader->store, job, &query, error);
        if (!logs && (ended || !g_error_matches(*error, MPITALLY_ERROR, ERROR_INPUT)))
            return FALSE;
        g_clear_error(error);
        if (logs && query.test && logs->sources->len > 0)
            return show_once(cli, reader, job, error);
        if (logs && !query.test && !cli->json && !print_news(logs, offsets, ended, error))
            return FALSE;
        if (ended) {
            print_remarks(logs);
            return TRUE;
        }
    }
}

static gboolean is_narrowed(void)
{
    return query.test || query.suite || query.host || query.ranks || query.rank >= 0 ||
           query.try_number || query.base;
}

static gboolean show_all(const Cli *cli, Reader *reader, GError **error)
{
    g_autoptr(Report) report = reader_run(reader, cli->args[0], REPORT_COUNTS, error);
    g_autoptr(WholeLog) log = whole_log_new(raw);
    g_autoptr(GString) text = g_string_new(NULL);
    const ReportJob *only = NULL;

    if (!report || (cli->args[1] && !(only = find_job(report, cli->args[1], error))))
        return FALSE;
    store_begin_read(reader->store);
    for (guint i = 0; i < report->jobs->len; i++) {
        if (!only || only == report->jobs->pdata[i])
            whole_log_add_job(log, reader->store, report->jobs->pdata[i]);
    }
    if (!store_commit(reader->store, error))
        return FALSE;
    do {
        if (!whole_log_read(log, g_string_truncate(text, 0), error))
            return FALSE;
    } while (fwrite(text->str, 1, text->len, stdout) > 0);
    return !ferror(stdout) || error_errno(error, "cannot write the output");
}

static ExitStatus log_run(const Cli *cli, GError **error)
{
    if (!all && cli->arg_count < 2)
        return error_input(error, "give a JOB, or --all for the whole run");
    if (query.rank < 0 && query.rank != RANK_UNSET)
        return error_input(error, "--rank counts from 0");
    if (query.ranks < 0 || query.try_number < 0)
        return error_input(error, "--ranks and --try count from 1");
    query.rank = MAX(query.rank, -1);
    query.test = cli->arg_count > 2 ? cli->args[2] : NULL;
    query.all_tries = follow;
    if (all && (is_narrowed() || follow || cli->json))
        return error_input(error, "--all prints everything; only a JOB and --raw go with it");

    g_autoptr(Reader) reader = reader_open(cli, FALSE, error);
    return reader && (all ? show_all : show)(cli, reader, error) ? EXIT_FINE : EXIT_USAGE;
}

static const GOptionEntry entries[] = {
    {"all", 0, 0, G_OPTION_ARG_NONE, &all, "Every step and try of the run or JOB, the base's too",
     NULL},
    {"rank", 0, 0, G_OPTION_ARG_INT, &query.rank, "Only what that rank printed", "R"},
    {"follow", 'f', 0, G_OPTION_ARG_NONE, &follow, "Print it as it grows, until the job ends",
     NULL},
    {"suite", 0, 0, G_OPTION_ARG_FILENAME, &query.suite, "Only that suite, or \"build\"", "NAME"},
    {"ranks", 0, 0, G_OPTION_ARG_INT, &query.ranks, "Only what ran with that many ranks", "N"},
    {"try", 0, 0, G_OPTION_ARG_INT, &query.try_number, "That try; 2 is the first retry", "N"},
    {"base", 0, 0, G_OPTION_ARG_NONE, &query.base, "The comparison on the base commit", NULL},
    {"host", 0, 0, G_OPTION_ARG_FILENAME, &query.host, "The build on a host that the job left",
     "HOST"},
    {"raw", 0, 0, G_OPTION_ARG_NONE, &raw, "The bytes as they were, escape sequences included",
     NULL},
    {0},
};

const CliCommand cli_log = {
    .name = "log",
    .usage = "RUN [JOB [TEST]]",
    .summary = "Show what a run, a job, a test or one rank printed",
    .details =
        "Without TEST it shows the build and each suite's first try. With TEST it shows the\n"
        "try in which that test failed. Artifacts are listed on standard error.\n\n"
        "Examples:\n"
        "  mpitally log 7 --all >run-7.log\n"
        "  mpitally log 7 oshmpi/mpich/builtin --follow\n"
        "  mpitally log 7 oshmpi/mpich/builtin testPreallocate --rank 1\n"
        "  mpitally log 7 oshmpi/mpich/builtin split_comm --base\n",
    .shared = CLI_CONFIG | CLI_REPO | CLI_JSON,
    .min_args = 1,
    .max_args = 3,
    .options = entries,
    .run = log_run,
};
