/* What every subcommand shares: its row, its options and how it ends. */
#pragma once

#include <glib.h>

#include "mpitally/util/json.h"

typedef enum {
    EXIT_FINE = 0,
    EXIT_TESTS = 1,   /* tests failed, or a failure blocks */
    EXIT_USAGE = 2,   /* wrong usage, configuration or input */
    EXIT_SERVICE = 3, /* a host or service failed */
} ExitStatus;

/* The options that a subcommand shares with others. */
typedef enum { CLI_CONFIG = 1, CLI_REPO = 2, CLI_JSON = 4 } CliShared;

typedef struct CliCommand CliCommand;

typedef struct {
    const CliCommand *const *commands; /* all of them, for those that list them */
    const char *config_path;           /* -c, or NULL */
    const char *repo;                  /* --repo, or NULL */
    gboolean json;
    char **args; /* the words that are not options */
    int arg_count;
    char **tail; /* the words after "--", or NULL; only with takes_tail */
} Cli;

/* One file defines one of these, and bot/cli/table.c lists it. Dispatch, --help, shell completion
 * and the man page all read it. */
struct CliCommand {
    const char *name;
    const char *usage;   /* its arguments, such as "RUN JOB [TEST]" */
    const char *summary; /* one line; NULL hides the command, which only mpitally itself starts */
    const char *details; /* paragraphs and examples for --help, or NULL */
    CliShared shared;
    int min_args;
    int max_args; /* -1: any number */
    gboolean takes_tail;
    const GOptionEntry *options; /* or NULL */
    /* When error is set, main prints it and takes the exit status from it. */
    ExitStatus (*run)(const Cli *cli, GError **error);
};

/* NULL-terminated, in the order of --help. */
extern const CliCommand *const cli_commands[];

/* A command's own and shared options, the latter pointing into cli: a terminated array of
 * GOptionEntry, which the caller frees. */
GArray *cli_options(const CliCommand *command, Cli *cli);
/* Prints a document and a newline on standard output. */
void cli_print_json(const cJSON *json);
