/* Shell completion. Each shell's script asks the hidden `mpitally complete`, which reads the table
 * of subcommands and the configuration, so no list is kept twice. */
#include <stdio.h>
#include <string.h>

#include "bot/cli/cli.h"
#include "bot/config/config.h"
#include "mpitally/util/error.h"

static const char *const scripts[][2] = {
    {"bash",
     "_mpitally() {\n"
     "    mapfile -t COMPREPLY < <(mpitally complete -- \"${COMP_WORDS[@]:1:COMP_CWORD}\")\n"
     "}\n"
     "complete -o default -F _mpitally mpitally\n"},
    {"zsh",
     "#compdef mpitally\n"
     "_mpitally() {\n"
     "    local -a found=(${(f)\"$(mpitally complete -- \"${(@)words[2,CURRENT]}\")\"})\n"
     "    (( $#found )) && compadd -- $found || _files\n"
     "}\n"
     "if [[ $funcstack[1] == _mpitally ]]; then _mpitally; else compdef _mpitally mpitally; fi\n"},
    {"fish", "function __mpitally_complete\n"
             "    set -l before (commandline -opc)\n"
             "    set -e before[1]\n"
             "    set -l word (commandline -ct)\n"
             "    mpitally complete -- $before \"$word\"; or __fish_complete_path \"$word\"\n"
             "end\n"
             "complete -c mpitally -f -a '(__mpitally_complete)'\n"},
};

static ExitStatus print_script(const Cli *cli, GError **error)
{
    for (guint i = 0; i < G_N_ELEMENTS(scripts); i++) {
        if (strcmp(scripts[i][0], cli->args[0]) == 0)
            return fputs(scripts[i][1], stdout) < 0 ? EXIT_SERVICE : EXIT_FINE;
    }
    return error_input(error, "no completion for \"%s\"; there is for bash, zsh and fish",
                       cli->args[0]);
}

typedef struct {
    const char *typed;
    int found;
} Offer;

static void offer(Offer *to, const char *prefix, const char *name)
{
    g_autofree char *word = g_strconcat(prefix, name, NULL);

    if (g_str_has_prefix(word, to->typed)) {
        puts(word);
        to->found++;
    }
}

static void offer_all(Offer *to, const char *const *words)
{
    for (; *words; words++)
        offer(to, "", *words);
}

static void offer_configured(Offer *to, const CliCommand *command, char **words, const char *before)
{
    const char *path = NULL;

    for (char **word = words; word[0] && word[1]; word++) {
        if (strcmp(*word, "-c") == 0 || strcmp(*word, "--config") == 0)
            path = word[1];
    }
    g_autoptr(Config) config = config_load(path, NULL);
    gboolean hosts = strcmp(command->name, "hosts") == 0;
    for (guint i = 0; config && hosts && i < config->hosts->len; i++)
        offer(to, "", ((const HostSpec *)config->hosts->pdata[i])->name);
    for (guint r = 0; config && !hosts && r < config->repos->len; r++) {
        const RepoConfig *repo = config->repos->pdata[r];
        if (strcmp(before, "--repo") == 0) {
            offer(to, "", repo->name);
            continue;
        }
        for (guint j = 0; j < repo->jobs->len; j++)
            offer(to, "", ((const JobConfig *)repo->jobs->pdata[j])->spec->name);
    }
}

static void offer_argument(Offer *to, const CliCommand *command, char **words, const char *before)
{
    g_autoptr(GArray) options = cli_options(command, &(Cli){0});
    const char *awaited = ""; /* the option whose value is being typed */

    for (guint i = 0; i < options->len; i++) {
        const GOptionEntry *option = &g_array_index(options, GOptionEntry, i);
        if (to->typed[0] == '-')
            offer(to, "--", option->long_name);
        if (option->arg != G_OPTION_ARG_NONE && before[0] == '-' && before[1] &&
            (before[1] == option->short_name || strcmp(before + 2, option->long_name) == 0))
            awaited = option->long_name;
    }
    if (to->typed[0] == '-')
        offer(to, "--", "help");
    else if (strcmp(awaited, "format") == 0)
        offer_all(to, parser_formats());
    else if (strcmp(before, "hosts") == 0)
        offer_all(to, (const char *[]){"drain", "resume", NULL});
    else if (strcmp(before, "completion") == 0)
        offer_all(to, (const char *[]){"bash", "zsh", "fish", NULL});
    else if (strcmp(before, "log") == 0)
        return; /* a run's number comes first */
    else if (*awaited ? strcmp(awaited, "repo") == 0 || strcmp(awaited, "job") == 0
                      : g_strv_contains((const char *[]){"run", "start", "log", "hosts", NULL},
                                        command->name))
        offer_configured(to, command, words, before);
}

/* The last word is being typed. Exits 1 where it has nothing, and files are the best guess. */
static ExitStatus complete(const Cli *cli, G_GNUC_UNUSED GError **error)
{
    Offer to = {cli->args[cli->arg_count - 1], 0};
    gboolean config_first = cli->arg_count > 2 &&
                            g_strv_contains((const char *[]){"-c", "--config", NULL}, cli->args[0]);
    int name_at = config_first ? 2 : 0;

    for (const CliCommand *const *command = cli->commands; *command; command++) {
        if (!(*command)->summary)
            continue;
        if (cli->arg_count == name_at + 1 || strcmp(cli->args[name_at], "help") == 0)
            offer(&to, "", (*command)->name);
        else if (strcmp((*command)->name, cli->args[name_at]) == 0)
            offer_argument(&to, *command, cli->args, cli->args[cli->arg_count - 2]);
    }
    if (cli->arg_count == 1 && to.typed[0] == '-')
        offer_all(&to, (const char *[]){"--help", "--version", NULL});
    return to.found ? EXIT_FINE : EXIT_TESTS;
}

const CliCommand cli_completion = {
    .name = "completion",
    .usage = "bash|zsh|fish",
    .summary = "Print a shell's completion script",
    .details = "\"make install\" and the package put these in place. Otherwise:\n\n"
               "  source <(mpitally completion bash)",
    .min_args = 1,
    .max_args = 1,
    .run = print_script,
};

const CliCommand cli_complete = {
    .name = "complete", .min_args = 1, .max_args = -1, .run = complete};
