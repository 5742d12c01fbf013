/* mpitally status: the site, one run, a pull request or a milestone. */
#include <string.h>

#include "bot/cli/reader.h"
#include "bot/report/milestone.h"
#include "bot/report/overview.h"
#include "bot/store/inbox.h"
#include "bot/util/wake.h"
#include "bot/web/web.h"
#include "mpitally/util/clock.h"
#include "mpitally/util/error.h"
#include "mpitally/util/files.h"
#include "mpitally/util/text.h"

#define WATCH_GAP_US (G_USEC_PER_SEC / 2)
#define DEFAULT_RUNS 20
/* A script that waits for its run must find it, so JSON reaches further back. */
#define DEFAULT_JSON_RUNS 100
#define MAX_COMMANDS_SHOWN 20

static struct {
    char *pr;
    char *milestone;
    char *html;
    gboolean watch;
    int limit;
} options = {.limit = -1};

static void print_document(const Term *term, const cJSON *json)
{
    g_autofree char *text = json_print(json);
    fprintf(term->out, "%s\n", text);
}

static void draw_site(const Cli *cli, Reader *reader, const Term *term)
{
    int limit = options.limit >= 0 ? options.limit : cli->json ? DEFAULT_JSON_RUNS : DEFAULT_RUNS;
    g_autoptr(GPtrArray) runs = overview_runs(reader->store, reader->repo_id, limit);

    if (cli->json) {
        g_autoptr(cJSON) json = overview_to_json(reader->store, reader->config, runs);
        print_document(term, json);
    } else {
        overview_print(term, reader->store, reader->config, runs,
                       options.watch && !term->live ? 0 : clock_now_ms());
    }
}

static void draw_milestone(const Cli *cli, Reader *reader, const Term *term)
{
    g_autoptr(GPtrArray) pulls = view_milestone(reader->store, reader->repo_id, options.milestone);
    g_autoptr(cJSON) json =
        milestone_to_json(reader->store, reader->repo, reader->repo_id, options.milestone, pulls);

    if (cli->json) {
        print_document(term, json);
        return;
    }
    milestone_print(term, json);
    g_auto(GStrv) names = view_milestone_names(reader->store, reader->repo_id);
    g_autofree char *known = g_strjoinv(", ", names);
    if (pulls->len == 0 && *known)
        term_print(term, COLOR_PLAIN, "Milestones that were seen: %s\n", known);
}

/* Nothing is shown until the state is known to have been read whole. */
static gboolean show_overview(const Cli *cli, Reader *reader, GError **error)
{
    g_autoptr(Screen) screen = screen_new(stdout, options.watch && !cli->json);

    for (;;) {
        const Term *term = screen_begin(screen);
        store_begin_read(reader->store);
        if (options.milestone)
            draw_milestone(cli, reader, term);
        else
            draw_site(cli, reader, term);
        if (!store_commit(reader->store, error))
            return FALSE;
        screen_show(screen);
        if (!options.watch || ferror(stdout))
            return TRUE;
        g_usleep(WATCH_GAP_US);
        if (!reader_refresh(reader, error))
            return FALSE;
    }
}

static gboolean watch_run(Reader *reader, gint64 run_id, FILE *out, GError **error)
{
    g_autoptr(Progress) progress = progress_new(out);
    gboolean ended = FALSE, warned = FALSE;

    for (;;) {
        g_autoptr(Report) run = report_load(reader->store, NULL, run_id, REPORT_COUNTS, error);
        if (!run || !job_state_is_open(run->state))
            return run != NULL;
        if (!warned && run->kind != RUN_LOCAL && !wake_daemon_runs(reader->config->state_dir)) {
            progress_clear(progress);
            fputs("The daemon is not running; this run waits for \"mpitally serve\".\n", stderr);
            warned = TRUE;
        }
        if (!progress_update(progress, reader->store, run_id, &ended, error))
            return FALSE;
        if (!ended)
            g_usleep(WATCH_GAP_US);
    }
}

/* extra is for the JSON, and may be NULL. */
static gboolean show_run(const Cli *cli, Reader *reader, gint64 run_id, const cJSON *extra,
                         GError **error)
{
    g_autoptr(Report) report = report_load(reader->store, reader->config, run_id,
                                           cli->json ? REPORT_TESTS : REPORT_FAILURES, error);
    if (!report)
        return FALSE;
    if (cli->json)
        report_write_json(report, extra, stdout);
    else
        report_print(report, cli->config_path, stdout);
    return TRUE;
}

static cJSON *pull_to_json(const PullView *pull, const Readiness *readiness, GPtrArray *records)
{
    cJSON *json = cJSON_CreateObject();
    cJSON *current = cJSON_AddObjectToObject(json, "current");
    cJSON *commands = cJSON_AddArrayToObject(json, "commands");

    json_add_string(current, "head", pull ? pull->head : NULL);
    json_add_string(current, "state", readiness->state);
    json_add_string(current, "summary", readiness->summary);
    for (guint i = 0; i < records->len; i++) {
        const CommandRecord *record = records->pdata[i];
        cJSON *entry = json_append_object(commands);
        json_add_int(entry, "at_ms", record->at_ms);
        json_add_string(entry, "who", record->who);
        json_add_string(entry, "text", record->text);
        json_add_string(entry, "outcome", record->outcome);
        json_add_string(entry, "detail", record->detail);
        json_add_positive(entry, "run", record->run_id);
    }
    return json;
}

/* Not a table: why a command was ignored must never be cut off. */
static void print_commands(const Term *term, const GPtrArray *records)
{
    guint first = records->len - MIN(records->len, MAX_COMMANDS_SHOWN);

    if (records->len > 0)
        term_print(term, COLOR_BOLD, "\nCommands\n");
    if (first > 0)
        term_print(term, COLOR_PLAIN, "(%u earlier ones are in --json)\n", first);
    for (guint i = first; i < records->len; i++) {
        const CommandRecord *record = records->pdata[i];
        g_autofree char *ago = term_ago(record->at_ms, clock_now_ms());
        g_autofree char *text = text_line(record->text, -1, 200);
        term_print(term, g_strcmp0(record->outcome, "done") == 0 ? COLOR_GREEN : COLOR_YELLOW,
                   "%-8s", record->outcome);
        term_print(term, COLOR_PLAIN, "%s", text);
        term_print(term, COLOR_DIM, " · %s · %s", record->who ? record->who : "a deleted account",
                   ago);
        if (record->run_id)
            term_print(term, COLOR_DIM, " · run %" G_GINT64_FORMAT, record->run_id);
        fputc('\n', term->out);
        term_print_block(term, COLOR_PLAIN, 8, record->detail);
    }
}

static gint64 latest_run(Reader *reader, gint64 pr)
{
    g_autoptr(GArray) runs = view_run_ids(reader->store, reader->repo_id, pr, 1);
    return runs->len ? g_array_index(runs, gint64, 0) : 0;
}

static gboolean show_pull(const Cli *cli, Reader *reader, gint64 pr, GError **error)
{
    store_begin_read(reader->store);
    gint64 run_id = latest_run(reader, pr);
    g_autoptr(PullView) pull = view_pull(reader->store, reader->repo_id, pr);
    g_autoptr(GPtrArray) records = inbox_records(reader->store, reader->repo_id, pr);
    g_auto(Readiness) readiness = readiness_load(reader->store, reader->repo, reader->repo_id,
                                                 pull ? pull : &(PullView){.number = pr});
    if (!store_commit(reader->store, error))
        return FALSE;
    if (!pull && !run_id && records->len == 0)
        return error_input(error,
                           "nothing is known of %s#%" G_GINT64_FORMAT ": it has no run and "
                           "no command",
                           reader->repo->name, pr);

    g_autoptr(cJSON) json = pull_to_json(pull, &readiness, records);
    if (run_id && !show_run(cli, reader, run_id, json, error))
        return FALSE;
    if (cli->json && !run_id) {
        cJSON_AddNullToObject(json, "id");
        json_add_string(json, "repo", reader->repo->name);
        json_add_int(json, "pr", pr);
        cJSON_AddNullToObject(json, "state");
        cJSON_AddArrayToObject(json, "jobs");
        cli_print_json(json);
    }
    if (cli->json)
        return TRUE;

    const Term term = term_for(stdout);
    if (!run_id)
        term_print(&term, COLOR_PLAIN, "%s#%" G_GINT64_FORMAT " has no run.\n", reader->repo->name,
                   pr);
    if (run_id && pull && pull->head) {
        term_print(&term, COLOR_PLAIN, "\nAt its head %.7s, #%" G_GINT64_FORMAT " is ", pull->head,
                   pr);
        term_print(&term, readiness.color, "%s", readiness.state);
        term_print(&term, COLOR_PLAIN, ": %s\n", readiness.summary);
    }
    print_commands(&term, records);
    return TRUE;
}

static gboolean write_html(Reader *reader, gint64 run_id, gint64 pr, GError **error)
{
    run_id = pr ? latest_run(reader, pr) : run_id;
    if (!store_check(reader->store, error))
        return FALSE;
    if (!run_id)
        return error_input(error, "%s#%" G_GINT64_FORMAT " has no run", reader->repo->name, pr);

    g_autofree char *html = web_render_run(reader->store, reader->config, run_id, error);
    if (!html || strcmp(options.html, "-") != 0)
        return html && files_write(options.html, html, -1, error);
    fputs(html, stdout);
    return TRUE;
}

static gboolean show(const Cli *cli, GError **error)
{
    gint64 run_id = 0, pr = 0;

    if (cli->arg_count + (options.pr != NULL) + (options.milestone != NULL) > 1)
        return error_input(error, "give only one of RUN, --pr and --milestone");
    if (options.html && (cli->json || (!cli->arg_count && !options.pr)))
        return error_input(error, "--html writes one run: give RUN or --pr, and no --json");
    if (options.limit < -1)
        return error_input(error, "--limit must not be negative");
    if ((cli->arg_count && !(run_id = reader_number(cli->args[0], "a run", error))) ||
        (options.pr && !(pr = reader_number(options.pr, "a pull request", error))))
        return FALSE;

    g_autoptr(Reader) reader = reader_open(cli, options.pr || options.milestone, error);
    if (!reader)
        return FALSE;
    if (!run_id && !pr)
        return show_overview(cli, reader, error);
    gint64 watched = !options.watch ? 0 : pr ? latest_run(reader, pr) : run_id;
    if (watched && !watch_run(reader, watched, cli->json || options.html ? stderr : stdout, error))
        return FALSE;
    if (options.html)
        return write_html(reader, run_id, pr, error);
    return pr ? show_pull(cli, reader, pr, error) : show_run(cli, reader, run_id, NULL, error);
}

static ExitStatus status_run(const Cli *cli, GError **error)
{
    return show(cli, error) ? EXIT_FINE : EXIT_USAGE;
}

static const GOptionEntry entries[] = {
    {"pr", 0, 0, G_OPTION_ARG_FILENAME, &options.pr,
     "A pull request: its latest run and its commands", "N"},
    {"milestone", 0, 0, G_OPTION_ARG_FILENAME, &options.milestone,
     "Which of a milestone's pull requests are green, red, stale or untested", "NAME"},
    {"html", 0, 0, G_OPTION_ARG_FILENAME, &options.html,
     "Write the run as one web page that needs no server (- for standard output)", "FILE"},
    {"watch", 'w', 0, G_OPTION_ARG_NONE, &options.watch,
     "Keep it up to date; for one run, until that ends", NULL},
    {"limit", 'L', 0, G_OPTION_ARG_INT, &options.limit,
     "How many runs to list besides the unfinished ones (default: 20; 100 in JSON)", "N"},
    {0},
};

const CliCommand cli_status = {
    .name = "status",
    .usage = "[RUN]",
    .summary = "Show the queue and recent runs, one run, a pull request or a milestone",
    .details = "It only reads the state, so it works while the daemon is down. It exits with 0\n"
               "whatever the results are.\n\n"
               "Examples:\n"
               "  mpitally status\n"
               "  mpitally status 7 --watch\n"
               "  mpitally status 7 --html run.html\n"
               "  mpitally status --pr 112\n"
               "  mpitally status --milestone v2.0.0\n",
    .shared = CLI_CONFIG | CLI_REPO | CLI_JSON,
    .max_args = 1,
    .options = entries,
    .run = status_run,
};
