/* mpitally flaky: the tests that failed and then passed on the same commit. */
#include "bot/cli/reader.h"
#include "bot/report/history.h"
#include "mpitally/clock.h"
#include "mpitally/error.h"

/* Keeps the answer quick however old the site is. */
#define MAX_FLAKES 5000
#define DAY_MS (24 * 3600 * 1000)

static HistoryFilter filter;
static int days = 30;
static int limit = 50;

static ExitStatus flaky_run(const Cli *cli, GError **error)
{
    if (days < 1 || limit < 1)
        return error_input(error, "%s must be at least 1", days < 1 ? "--days" : "--limit");
    g_autoptr(Reader) reader = reader_open(cli, FALSE, error);
    if (!reader)
        return EXIT_USAGE;

    g_autoptr(GPtrArray) flakes = survey_flakes(reader->store, reader->repo_id,
                                                clock_now_ms() - (gint64)days * DAY_MS, MAX_FLAKES);
    if (!store_check(reader->store, error))
        return EXIT_SERVICE;

    const Term term = term_for(stdout);
    history_filter(flakes, &filter);
    if (cli->json) {
        g_autoptr(cJSON) json = history_flaky_to_json(flakes, limit);
        cli_print_json(json);
    } else if (flakes->len == 0) {
        term_print(&term, INK_PLAIN, "No test was flaky in the last %d day%s.\n", days,
                   days == 1 ? "" : "s");
    } else {
        history_print_flaky(&term, flakes, limit);
    }
    return EXIT_FINE;
}

static const GOptionEntry entries[] = {
    {"branch", 0, 0, G_OPTION_ARG_FILENAME, &filter.branch,
     "Only on that branch, and in pull requests into it", "NAME"},
    {"job", 0, 0, G_OPTION_ARG_FILENAME, &filter.job, "Only in those jobs", "JOB"},
    {"host", 0, 0, G_OPTION_ARG_FILENAME, &filter.host, "Only on that host", "HOST"},
    {"days", 0, 0, G_OPTION_ARG_INT, &days, "How far to look back (default: 30)", "N"},
    {"limit", 'L', 0, G_OPTION_ARG_INT, &limit, "How many tests to list (default: 50)", "N"},
    {0},
};

const CliCommand cli_flaky = {
    .name = "flaky",
    .summary = "List the flaky tests by branch, job and host",
    .details = "These are the failures whose verdict was \"flaky\", the most frequent first.\n"
               "\"mpitally history TEST\" also counts the runs in which one passed.\n\n"
               "Example:\n"
               "  mpitally flaky --days 7 --host build1\n",
    .shared = CLI_CONFIG | CLI_REPO | CLI_JSON,
    .options = entries,
    .run = flaky_run,
};
