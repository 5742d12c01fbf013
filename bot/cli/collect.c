/* `mpitally collect DIR`: the child that the scheduler starts for each job. */
#include <unistd.h>

#include "bot/cli/cli.h"
#include "mpitally/build_dir.h"

static gboolean waits;

static const GOptionEntry options[] = {
    {"wait", 0, 0, G_OPTION_ARG_NONE, &waits, "Leave DIR alone until a byte of input comes", NULL},
    {0},
};

static ExitStatus collect_run(const Cli *cli, GError **error)
{
    char byte = 0;

    if (waits && read(STDIN_FILENO, &byte, 1) != 1)
        return EXIT_FINE;
    return collector_run(cli->args[0], error) ? EXIT_FINE : EXIT_SERVICE;
}

const CliCommand cli_collect = {
    .name = "collect",
    .usage = "DIR",
    .min_args = 1,
    .max_args = 1,
    .options = options,
    .run = collect_run,
};
