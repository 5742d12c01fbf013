/* `mpitally checkout`: the child that fetches. See mpitally/checkout.h. */
#include <signal.h>

#include "bot/cli/cli.h"
#include "mpitally/checkout.h"

static ExitStatus checkout_run(const Cli *cli G_GNUC_UNUSED, GError **error)
{
    g_autoptr(GString) text = g_string_new(NULL);
    char block[4096];

    for (gsize len; (len = fread(block, 1, sizeof block, stdin)) > 0;)
        g_string_append_len(text, block, len);
    g_autoptr(cJSON) request = json_parse(text->str, text->len, error);
    if (!request)
        return EXIT_USAGE;

    /* A server that hangs up must give an answer, not a dead child. */
    signal(SIGPIPE, SIG_IGN);
    g_autoptr(cJSON) answer = checkout_answer(request);
    cli_print_json(answer);
    return EXIT_FINE;
}

const CliCommand cli_checkout = {.name = "checkout", .run = checkout_run};
