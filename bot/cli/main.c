/* The entry point: finds the subcommand, reads its options, and prints its error. */
#include <langinfo.h>
#include <locale.h>
#include <stdio.h>
#include <string.h>

#include "bot/cli/cli.h"
#include "bot/forge/credentials.h"
#include "mpitally/util/error.h"
#include "mpitally/util/text.h"

static void print_overview(FILE *out)
{
    fputs("mpitally runs the tests of an MPI project for its pull requests, and says which test\n"
          "failed, on which rank, and whether the pull request is to blame.\n\n"
          "Usage:\n  mpitally COMMAND [OPTION...]\n\nCommands:\n",
          out);
    for (const CliCommand *const *command = cli_commands; *command; command++) {
        if ((*command)->summary)
            fprintf(out, "  %-11s %s\n", (*command)->name, (*command)->summary);
    }
    fputs("\nRun \"mpitally COMMAND --help\" for its options, or \"mpitally --version\".\n", out);
}

static const CliCommand *find_command(const char *name, GError **error)
{
    g_autoptr(GPtrArray) names = g_ptr_array_new();

    for (const CliCommand *const *command = cli_commands; *command; command++) {
        if (strcmp((*command)->name, name) == 0)
            return *command;
        if ((*command)->summary)
            g_ptr_array_add(names, (gpointer)(*command)->name);
    }
    g_ptr_array_add(names, NULL);
    const char *nearest = text_nearest(name, (const char *const *)names->pdata);
    if (nearest)
        error_input(error, "unknown command \"%s\" (did you mean \"%s\"?)", name, nearest);
    else
        error_input(error, "unknown command \"%s\"; \"mpitally --help\" lists them", name);
    return NULL;
}

static GOptionContext *options_new(const CliCommand *command, Cli *cli)
{
    g_autoptr(GArray) options = cli_options(command, cli);
    GOptionContext *context = g_option_context_new(command->usage);

    g_option_context_set_summary(context, command->summary);
    g_option_context_set_description(context, command->details);
    g_option_context_add_main_entries(context, (const GOptionEntry *)options->data, NULL);
    return context;
}

/* argv[0] is the subcommand's name. */
static ExitStatus run_command(const CliCommand *command, int argc, char **argv, GError **error)
{
    static Cli cli = {.commands = cli_commands};
    g_autofree char *program = g_strconcat("mpitally ", command->name, NULL);
    g_autoptr(GOptionContext) context = options_new(command, &cli);
    g_autoptr(GPtrArray) args = g_ptr_array_new();
    int option_count = 0;

    while (option_count < argc && strcmp(argv[option_count], "--") != 0)
        option_count++;
    char **rest = argv + MIN(option_count + 1, argc);
    if (command->takes_tail && option_count < argc)
        cli.tail = rest;

    g_set_prgname(program);
    if (!g_option_context_parse(context, &option_count, &argv, error)) {
        g_autoptr(GError) cause = g_steal_pointer(error);
        return error_input(error, "%s; see \"%s --help\"", cause->message, program);
    }
    for (int i = 1; i < option_count; i++)
        g_ptr_array_add(args, argv[i]);
    for (; !cli.tail && *rest; rest++)
        g_ptr_array_add(args, *rest);
    cli.arg_count = args->len;
    g_ptr_array_add(args, NULL);
    cli.args = (char **)args->pdata;

    if (cli.arg_count < command->min_args ||
        (command->max_args >= 0 && cli.arg_count > command->max_args))
        return error_input(error, "too %s arguments; usage: %s [OPTION...] %s",
                           cli.arg_count < command->min_args ? "few" : "many", program,
                           command->usage ? command->usage : "");
    return command->run(&cli, error);
}

static ExitStatus dispatch(int argc, char **argv, GError **error)
{
    static char help_flag[] = "--help";

    if (argc < 2) {
        print_overview(stderr);
        return EXIT_USAGE;
    }
    if (strcmp(argv[1], "--version") == 0) {
        puts("mpitally " MPITALLY_VERSION);
        return EXIT_FINE;
    }
    if (g_strv_contains((const char *[]){"help", "--help", "-h", NULL}, argv[1])) {
        if (argc == 2) {
            print_overview(stdout);
            return EXIT_FINE;
        }
        argv[1] = argv[2];
        argv[2] = help_flag;
    }
    /* People also write the configuration first: mpitally -c FILE status. */
    if (argc > 3 && g_strv_contains((const char *[]){"-c", "--config", NULL}, argv[1])) {
        char *name = argv[3];
        memmove(argv + 2, argv + 1, 2 * sizeof *argv);
        argv[1] = name;
    }
    const CliCommand *command = find_command(argv[1], error);
    return command ? run_command(command, argc - 1, argv + 1, error) : EXIT_USAGE;
}

int main(int argc, char **argv)
{
    g_autoptr(GError) error = NULL;

    /* Arguments and output are UTF-8 in any locale; numbers keep their point. */
    if (!setlocale(LC_CTYPE, "") || strcmp(nl_langinfo(CODESET), "UTF-8") != 0)
        setlocale(LC_CTYPE, "C.UTF-8");

    credentials_init();

    ExitStatus status = dispatch(argc, argv, &error);
    if (!error && (fflush(stdout) != 0 || ferror(stdout)))
        error_errno(&error, "cannot write the output");
    if (!error)
        return status;

    g_autofree char *message = text_clean(error->message, -1);
    fprintf(stderr, "mpitally: %s\n", message);
    return error && error->domain == MPITALLY_ERROR && error->code != ERROR_INPUT ? EXIT_SERVICE
                                                                                  : EXIT_USAGE;
}
