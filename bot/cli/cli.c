/* Output that subcommands share. */
#include "bot/cli/cli.h"

#include <stdio.h>

void cli_print_json(const cJSON *json)
{
    g_autofree char *text = json_print(json);
    puts(text);
}
