/* mpitally serve: the daemon. */
#include "bot/cli/cli.h"
#include "bot/daemon.h"
#include "bot/util/log.h"

static DaemonOptions flags;

static const GOptionEntry options[] = {{"until-idle", 0, 0, G_OPTION_ARG_NONE, &flags.until_idle,
                                        "Poll, finish all work, publish it, and exit", NULL},
                                       {"dry-run", 0, 0, G_OPTION_ARG_NONE, &flags.dry_run,
                                        "Run the tests, but only print what would be posted", NULL},
                                       {0}};

static ExitStatus run(const Cli *cli, GError **error)
{
    g_autoptr(Config) config = config_load(cli->config_path, error);

    if (cli->json)
        log_as_json();
    return config && daemon_serve(config, flags, error) ? EXIT_FINE : EXIT_SERVICE;
}

const CliCommand cli_serve = {
    .name = "serve",
    .summary = "Run the daemon: poll the forge, run the jobs and answer",
    .details =
        "It logs to standard error. SIGHUP reloads the configuration. SIGTERM stops the daemon\n"
        "and leaves its jobs running; the next one picks them up. It exits 0 whatever the\n"
        "results of its runs. With --json, each line of the log is an object.",
    .shared = CLI_CONFIG | CLI_JSON,
    .options = options,
    .run = run,
};
