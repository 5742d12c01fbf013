/* mpitally cancel: stops a run. */
#include "bot/cli/reader.h"
#include "bot/store/requests.h"
#include "bot/util/wake.h"

static ExitStatus run(const Cli *cli, GError **error)
{
    g_autoptr(Reader) reader = reader_open(cli, FALSE, error);
    g_autoptr(Report) report =
        reader ? reader_run(reader, cli->args[0], REPORT_COUNTS, error) : NULL;
    g_autoptr(Store) store =
        report ? store_open(reader->config->state_dir, STORE_CREATE, error) : NULL;
    g_autofree char *reason = g_strdup_printf("cancelled by %s", g_get_user_name());

    if (!store)
        return EXIT_USAGE;
    store_begin(store);
    gboolean cancelled = requests_cancel_run(store, report->id, reason);
    if (!store_commit(store, error))
        return EXIT_SERVICE;
    wake_send(store_dir(store), WAKE_SCHEDULER);

    if (cli->json) {
        g_autoptr(cJSON) json = cJSON_CreateObject();
        json_add_int(json, "id", report->id);
        cJSON_AddBoolToObject(json, "cancelled", cancelled);
        cli_print_json(json);
    } else if (!cancelled) {
        printf("Run %" G_GINT64_FORMAT " has already ended.\n", report->id);
    } else {
        gboolean heard = report->source_dir || wake_daemon_runs(store_dir(store));
        printf("Run %" G_GINT64_FORMAT " %s.\n", report->id,
               heard ? "is being cancelled" : "will be cancelled once \"mpitally serve\" runs");
    }
    return EXIT_FINE;
}

const CliCommand cli_cancel = {
    .name = "cancel",
    .usage = "RUN",
    .summary = "Stop a run",
    .shared = CLI_CONFIG | CLI_JSON,
    .min_args = 1,
    .max_args = 1,
    .run = run,
};
