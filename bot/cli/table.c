/* The subcommands. */
#include "bot/cli/cli.h"

/* clang-format off */
#define COMMANDS(ROW) \
    ROW(demo) \
    ROW(init) \
    ROW(check) \
    ROW(run) \
    ROW(parse) \
    ROW(serve) \
    ROW(status) \
    ROW(log) \
    ROW(junit) \
    ROW(history) \
    ROW(flaky) \
    ROW(hosts) \
    ROW(start) \
    ROW(cancel) \
    ROW(comment) \
    ROW(import) \
    ROW(gc) \
    ROW(backup) \
    ROW(completion) \
    ROW(complete) \
    ROW(manual) \
    ROW(collect) \
    ROW(checkout) \
    /* the end of the list */
/* clang-format on */

#define DECLARE(name) extern const CliCommand cli_##name;
#define POINT(name) &cli_##name,

COMMANDS(DECLARE)

const CliCommand *const cli_commands[] = {COMMANDS(POINT) NULL};
