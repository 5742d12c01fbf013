/* The subcommands. */
#include "bot/cli/cli.h"

/* clang-format off */
#define COMMANDS(ROW) \
    ROW(parse) \
    ROW(comment) \
    ROW(collect) \
    ROW(status) \
    ROW(log) \
    ROW(junit) \
    ROW(history) \
    ROW(flaky) \
    ROW(hosts) \
    /* the end of the list */
/* clang-format on */

#define DECLARE(name) extern const CliCommand cli_##name;
#define POINT(name) &cli_##name,

COMMANDS(DECLARE)

const CliCommand *const cli_commands[] = {COMMANDS(POINT) NULL};
