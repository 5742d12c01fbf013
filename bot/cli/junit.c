/* mpitally junit: a stored run as JUnit XML. */
#include "bot/cli/reader.h"
#include "bot/report/term.h"
#include "mpitally/util/error.h"

static char *out_dir;

static gboolean write_folder(const Cli *cli, const Report *report, GError **error)
{
    g_auto(GStrv) paths = report_write_junit(report, out_dir, error);
    const Term term = term_for(stdout);

    if (!paths)
        return FALSE;
    if (cli->json) {
        g_autoptr(cJSON) json = cJSON_CreateObject();
        json_add_int(json, "run", report->id);
        json_add_string(json, "state", job_state_name(report->state));
        json_add_strv(json, "files", paths);
        cli_print_json(json);
    }
    for (char **path = paths; !cli->json && *path; path++)
        term_print(&term, COLOR_PLAIN, "%s\n", *path);
    return TRUE;
}

static ExitStatus junit_run(const Cli *cli, GError **error)
{
    gboolean to_folder = out_dir && !g_str_equal(out_dir, "-");

    if (cli->json && !to_folder)
        return error_input(error,
                           "--json lists the files that were written, so it needs --out DIR");
    if (out_dir && !*out_dir)
        return error_input(error, "--out needs the name of a folder");
    g_autoptr(Reader) reader = reader_open(cli, FALSE, error);
    g_autoptr(Report) report =
        reader ? reader_run(reader, cli->args[0], REPORT_TESTS, error) : NULL;
    if (!report)
        return EXIT_USAGE;
    if (job_state_is_open(report->state))
        fprintf(stderr,
                "Run %" G_GINT64_FORMAT " has not ended; each unfinished job is an error.\n",
                report->id);
    if (to_folder ? write_folder(cli, report, error)
                  : report_write_junit_stream(report, stdout, error))
        return EXIT_FINE;
    return EXIT_SERVICE;
}

static const GOptionEntry entries[] = {
    {"out", 'o', 0, G_OPTION_ARG_FILENAME, &out_dir,
     "Write one file for each suite there (default: one document on standard output)", "DIR"},
    {0},
};

const CliCommand cli_junit = {
    .name = "junit",
    .usage = "RUN",
    .summary = "Write a run's results as JUnit XML",
    .details = "Files that mpitally wrote into that folder for an earlier run are removed, since\n"
               "Jenkins would count them. No other file is touched.\n\n"
               "Example:\n"
               "  mpitally junit 7 --out results\n",
    .shared = CLI_CONFIG | CLI_REPO | CLI_JSON,
    .min_args = 1,
    .max_args = 1,
    .options = entries,
    .run = junit_run,
};
