/* mpitally history: one test's record. */
#include "bot/cli/filter.h"
#include "bot/cli/reader.h"
#include "bot/report/summary_text.h"
#include "mpitally/util/error.h"

#define MAX_CANDIDATES 11

static HistoryFilter filter;
static gboolean with_pulls;
static int limit = 20;

static gboolean check_found(const char *text, GStrv labels, GError **error)
{
    g_autoptr(GString) list = g_string_new(NULL);

    if (!labels[0])
        return error_input(error, "no test like \"%s\" has run here", text);
    if (!labels[1])
        return TRUE;
    for (guint i = 0; labels[i]; i++) {
        g_string_append(list, "\n  ");
        sentence_quote(list, quoting_plain.name, i + 1 < MAX_CANDIDATES ? labels[i] : "and more");
    }
    return error_input(error, "\"%s\" matches several tests; name one of them:%s", text, list->str);
}

static ExitStatus history_run(const Cli *cli, GError **error)
{
    if (limit < 0)
        return error_input(error, "--limit must not be negative");
    g_autoptr(Reader) reader = reader_open(cli, FALSE, error);
    if (!reader)
        return EXIT_USAGE;

    filter.repo_id = reader->repo_id;
    filter.baseline_only = filter.branch && !with_pulls;
    store_begin_read(reader->store);
    g_auto(GStrv) labels = test_history_find(reader->store, cli->args[0], TRUE, MAX_CANDIDATES);
    g_autoptr(GPtrArray) records = history_load(reader->store, labels[0], &filter);
    if (!store_commit(reader->store, error) || !check_found(cli->args[0], labels, error))
        return EXIT_USAGE;

    if (cli->json) {
        g_autoptr(cJSON) json = history_to_json(records, limit);
        cli_print_json(json);
    } else {
        const Term term = term_for(stdout);
        history_print(&term, records, limit);
    }
    return EXIT_FINE;
}

static const GOptionEntry entries[] = {
    FILTER_OPTIONS(filter, "Only that branch's own commits"),
    {"pulls", 0, 0, G_OPTION_ARG_NONE, &with_pulls, "With --branch, also the pull requests into it",
     NULL},
    {"limit", 'L', 0, G_OPTION_ARG_INT, &limit, "How many results to list (default: 20)", "N"},
    {0},
};

const CliCommand cli_history = {
    .name = "history",
    .usage = "TEST",
    .summary = "Show a test's record by branch, job and host",
    .details =
        "TEST is a test's whole name, or a part or pattern that matches one test. Its latest\n"
        "2,000 tries are counted, apart for each repository. If it broke on a branch, this\n"
        "says since which commit and on which hosts.\n\n"
        "Examples:\n"
        "  mpitally history testPreallocate\n"
        "  mpitally history split_comm --branch main --job oshmpi/mpich\n",
    .shared = CLI_CONFIG | CLI_REPO | CLI_JSON,
    .min_args = 1,
    .max_args = 1,
    .options = entries,
    .run = history_run,
};
