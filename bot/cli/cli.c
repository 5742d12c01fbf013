/* Options and output that subcommands share. */
#include "bot/cli/cli.h"

#include <stdio.h>

void cli_print_json(const cJSON *json)
{
    g_autofree char *text = json_print(json);
    puts(text);
}

GArray *cli_options(const CliCommand *command, Cli *cli)
{
    const GOptionEntry shared[] = {
        {"config", 'c', 0, G_OPTION_ARG_FILENAME, &cli->config_path,
         "The configuration (default: $MPITALLY_CONFIG, then ./mpitally.yml)", "FILE"},
        {"repo", 0, 0, G_OPTION_ARG_FILENAME, &cli->repo,
         "The repository, where several are configured", "OWNER/NAME"},
        {"json", 0, 0, G_OPTION_ARG_NONE, &cli->json, "Print JSON", NULL},
    };
    GArray *options = g_array_sized_new(TRUE, FALSE, sizeof(GOptionEntry), 1);

    for (const GOptionEntry *own = command->options; own && own->long_name; own++)
        g_array_append_vals(options, own, 1);
    for (guint i = 0; i < G_N_ELEMENTS(shared); i++) {
        if (command->shared & (1U << i))
            g_array_append_vals(options, &shared[i], 1);
    }
    return options;
}
