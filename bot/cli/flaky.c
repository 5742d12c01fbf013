/* mpitally flaky: the tests that failed and then passed on the same commit. */
#include "bot/cli/filter.h"
#include "bot/cli/reader.h"
#include "mpitally/util/error.h"

static HistoryFilter filter;
static int days = HISTORY_FLAKY_DAYS;
static int limit = 50;

static ExitStatus flaky_run(const Cli *cli, GError **error)
{
    if (days < 1 || limit < 1)
        return error_input(error, "%s must be at least 1", days < 1 ? "--days" : "--limit");
    g_autoptr(Reader) reader = reader_open(cli, FALSE, error);
    if (!reader)
        return EXIT_USAGE;

    filter.repo_id = reader->repo_id;
    g_autoptr(GPtrArray) flakes = history_flakes(reader->store, &filter, days);
    if (!store_check(reader->store, error))
        return EXIT_SERVICE;

    const Term term = term_for(stdout);
    if (cli->json) {
        g_autoptr(cJSON) json = history_flaky_to_json(flakes, limit);
        cli_print_json(json);
    } else if (flakes->len == 0) {
        term_print(&term, COLOR_PLAIN, "No test was flaky in the last %d day%s.\n", days,
                   days == 1 ? "" : "s");
    } else {
        history_print_flaky(&term, flakes, limit);
    }
    return EXIT_FINE;
}

static const GOptionEntry entries[] = {
    FILTER_OPTIONS(filter, "Only on that branch, and in pull requests into it"),
    {"days", 0, 0, G_OPTION_ARG_INT, &days, "How far to look back (default: 30)", "N"},
    {"limit", 'L', 0, G_OPTION_ARG_INT, &limit, "How many tests to list (default: 50)", "N"},
    {0},
};

const CliCommand cli_flaky = {
    .name = "flaky",
    .summary = "List the flaky tests by branch, job and host",
    .details = "These are the failures whose verdict was \"flaky\", and the tests that failed\n"
               "and then passed in a comparison with the base, the most frequent first.\n"
               "\"mpitally history TEST\" also counts the runs in which one passed.\n\n"
               "Example:\n"
               "  mpitally flaky --days 7 --host build1\n",
    .shared = CLI_CONFIG | CLI_REPO | CLI_JSON,
    .options = entries,
    .run = flaky_run,
};
