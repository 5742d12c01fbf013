/* The hidden `mpitally manual`: the man page, made from the table of subcommands. */
#include <stdio.h>

#include "bot/cli/cli.h"

static void print_text(const char *text)
{
    fputs("\\&", stdout);
    for (; text && *text; text++) {
        if (*text == '\\')
            fputs("\\e", stdout);
        else if (*text == '-')
            fputs("\\-", stdout);
        else if (*text == '\'')
            fputs("\\(aq", stdout);
        else if (*text == '\n')
            fputs("\n\\&", stdout);
        else
            putchar(*text);
    }
    putchar('\n');
}

static void print_details(const char *details)
{
    g_auto(GStrv) paragraphs = g_strsplit(details ? details : "", "\n\n", -1);

    for (char **paragraph = paragraphs; *paragraph; paragraph++) {
        gboolean example = **paragraph == ' ' || g_strstr_len(*paragraph, -1, "\n ");
        puts(example ? ".PP\n.nf" : ".PP");
        print_text(g_strchomp(*paragraph));
        if (example)
            puts(".fi");
    }
}

static void print_command(const CliCommand *command)
{
    g_autofree char *heading = g_strjoin(" ", command->name, command->usage, NULL);
    g_autofree char *summary = g_strconcat(command->summary, ".", NULL);
    g_autoptr(GArray) options = cli_options(command, &(Cli){0});

    puts(".SS");
    print_text(heading);
    print_text(summary);
    print_details(command->details);
    for (guint i = 0; i < options->len; i++) {
        const GOptionEntry *option = &g_array_index(options, GOptionEntry, i);
        g_autoptr(GString) flag = g_string_new(NULL);
        if (option->short_name)
            g_string_append_printf(flag, "-%c, ", option->short_name);
        g_string_append_printf(flag, "--%s %s", option->long_name,
                               option->arg_description ? option->arg_description : "");
        puts(".TP\n.B");
        print_text(g_strchomp(flag->str));
        print_text(option->description);
    }
}

static ExitStatus run(const Cli *cli, G_GNUC_UNUSED GError **error)
{
    puts(".TH MPITALLY 1 \"\" \"mpitally " MPITALLY_VERSION "\"\n"
         ".nh\n.ad l\n" /* a hyphen in a path or a flag would be copied with it */
         ".SH NAME\nmpitally \\- a CI bot for MPI projects\n"
         ".SH SYNOPSIS\n.B mpitally\n.IR COMMAND \" [\" OPTION ...]\n"
         ".SH DESCRIPTION\n"
         "It runs the tests of an MPI project for its pull requests, and says which test failed,\n"
         "on which rank, and whether the pull request is to blame.\n"
         ".SH COMMANDS");
    for (const CliCommand *const *command = cli->commands; *command; command++) {
        if ((*command)->summary)
            print_command(*command);
    }
    puts(".SH EXIT STATUS\n"
         ".TP\n0\nAll is well.\n.TP\n1\nTests failed, or a failure blocks.\n"
         ".TP\n2\nWrong usage, configuration or input.\n.TP\n3\nA host or service failed.\n"
         ".SH ENVIRONMENT\n"
         ".TP\n.B MPITALLY_CONFIG\nThe configuration, unless \\-c names one.\n"
         ".TP\n.B GITHUB_TOKEN\nThe forge's token, unless the configuration names a file.\n"
         ".TP\n.B NO_COLOR\nTurns colour off.\n"
         ".SH SEE ALSO\n.BR mpitally.yml (5),\nand the manual in share/doc/mpitally.");
    return EXIT_FINE;
}

const CliCommand cli_manual = {.name = "manual", .run = run};
