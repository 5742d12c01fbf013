/* mpitally hosts: lists the hosts, and takes one out of service or back. */
#include "bot/store/hosts.h"
#include "bot/cli/reader.h"
#include "bot/report/overview.h"
#include "bot/util/wake.h"
#include "mpitally/util/clock.h"
#include "mpitally/util/error.h"

static gboolean change(const Config *config, const char *verb, const char *name, GError **error)
{
    g_autoptr(GPtrArray) choices = g_ptr_array_new();
    gboolean drain = g_str_equal(verb, "drain");

    if (!drain && !g_str_equal(verb, "resume")) {
        g_ptr_array_add(choices, "drain");
        g_ptr_array_add(choices, "resume");
        return reader_no_such(error, "there is no action", verb, choices);
    }
    if (!name)
        return error_input(error, "which host? Usage: mpitally hosts %s NAME", verb);
    for (guint i = 0; i < config->hosts->len; i++)
        g_ptr_array_add(choices, ((HostSpec *)config->hosts->pdata[i])->name);
    const HostSpec *host = config_find_host(config, name);
    if (!host)
        return reader_no_such(error, "there is no host", name, choices);

    g_autoptr(Store) store = store_open(config->state_dir, STORE_CREATE, error);
    if (!store)
        return FALSE;
    store_begin(store);
    hosts_set_drained(store, host->name, drain);
    if (!drain)
        hosts_set_healthy(store, host->name);
    if (!store_commit(store, error))
        return FALSE;
    wake_send(config->state_dir, WAKE_SCHEDULER);
    return TRUE;
}

static ExitStatus hosts_run(const Cli *cli, GError **error)
{
    g_autoptr(Reader) reader = reader_open(cli, FALSE, error);

    if (!reader || (cli->arg_count && !(change(reader->config, cli->args[0], cli->args[1], error) &&
                                        reader_refresh(reader, error))))
        return EXIT_USAGE;

    g_autoptr(Screen) screen = screen_new(stdout, FALSE);
    g_autoptr(cJSON) json = cJSON_CreateObject();
    store_begin_read(reader->store);
    if (cli->json)
        cJSON_AddItemToObject(json, "hosts", overview_hosts_to_json(reader->store, reader->config));
    else
        overview_print_hosts(screen_begin(screen), reader->store, reader->config, clock_now_ms());
    if (!store_commit(reader->store, error))
        return EXIT_SERVICE;
    if (cli->json)
        cli_print_json(json);
    else
        screen_show(screen);
    return EXIT_FINE;
}

const CliCommand cli_hosts = {
    .name = "hosts",
    .usage = "[drain|resume NAME]",
    .summary = "List the hosts, or drain or resume one",
    .details = "A drained host finishes its jobs and gets no new one. Resuming a host also brings\n"
               "back an unhealthy (benched) one, without waiting for its next probe.\n\n"
               "Examples:\n"
               "  mpitally hosts\n"
               "  mpitally hosts drain build1\n"
               "  mpitally hosts resume build1\n",
    .shared = CLI_CONFIG | CLI_JSON,
    .max_args = 2,
    .run = hosts_run,
};
