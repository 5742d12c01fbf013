/* `mpitally collect DIR`: the child that the scheduler starts for each build. */
#include "bot/cli/cli.h"
#include "mpitally/build_dir.h"

static ExitStatus collect_run(const Cli *cli, GError **error)
{
    return collector_run(cli->args[0], error) ? EXIT_FINE : EXIT_SERVICE;
}

const CliCommand cli_collect = {
    .name = "collect",
    .usage = "DIR",
    .min_args = 1,
    .max_args = 1,
    .run = collect_run,
};
