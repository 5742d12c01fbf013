/* `mpitally comment`: the local forge's command line. */
#include "bot/cli/cli.h"
#include "bot/forge/forge.h"
#include "bot/forge/local/comments.h"
#include "bot/util/wake.h"
#include "mpitally/util/error.h"
#include "mpitally/util/text.h"

static char *base;
static char **new_labels;
static char **new_milestones;

static const GOptionEntry options[] = {
    {"base", 0, 0, G_OPTION_ARG_STRING, &base, "The branch to merge into (default: main or master)",
     "BRANCH"},
    {"new-label", 0, 0, G_OPTION_ARG_STRING_ARRAY, &new_labels,
     "Make a label exist, for bot:label:NAME", "NAME"},
    {"new-milestone", 0, 0, G_OPTION_ARG_STRING_ARRAY, &new_milestones,
     "Make a milestone exist, for bot:milestone:NAME", "NAME"},
    {0},
};

static void confirm(const Config *config, const NewComment *request, gint64 number)
{
    g_autofree char *word = text_shell_word(request->branch);
    g_autofree char *branch = text_clean(word, -1);

    printf("%s pull request %" G_GINT64_FORMAT ". `mpitally comment %s` shows the answer.\n",
           request->text ? "Commented on" : "Updated", number, branch);
    if (!wake_daemon_runs(config->state_dir))
        puts("No daemon is running: `mpitally serve --until-idle` will act on it.");
}

static ExitStatus run(const Cli *cli, GError **error)
{
    g_autoptr(Config) config = config_load(cli->config_path, error);
    const RepoConfig *repo = config ? config_pick_repo(config, cli->repo, error) : NULL;
    g_autofree char *text = cli->arg_count > 1 ? g_strjoinv(" ", cli->args + 1) : NULL;
    NewComment request = {cli->args[0], text, base, new_labels, new_milestones};
    gboolean writes = text || base || new_labels || new_milestones;

    if (!repo)
        return EXIT_USAGE;
    if (forge_caps(&config->forge)->is_remote) {
        error_input(error,
                    "this site's pull requests are at %s: comment there, or use "
                    "`mpitally start --pr N`",
                    config->forge.url);
        return EXIT_USAGE;
    }
    g_autoptr(Store) store =
        store_open(config->state_dir, writes ? STORE_CREATE : STORE_READ, error);
    gint64 number = store && writes ? local_comment_add(store, repo, &request, error) : 0;
    if (!store || (writes && !number))
        return EXIT_USAGE;
    if (writes && !cli->json) {
        confirm(config, &request, number);
        return EXIT_FINE;
    }

    g_autoptr(cJSON) conversation = local_comments_read(store, repo, request.branch, error);
    if (conversation && cli->json)
        cli_print_json(conversation);
    else if (conversation)
        local_comments_print(conversation, stdout);
    return conversation ? EXIT_FINE : EXIT_USAGE;
}

const CliCommand cli_comment = {
    .name = "comment",
    .usage = "BRANCH [TEXT...]",
    .summary = "Comment on a branch of the embedded forge, or read its conversation",
    .details =
        "The first comment on a branch makes it a pull request, and later commits on it are\n"
        "pushes. Without TEXT, prints the comments and the statuses.\n"
        "\n"
        "  mpitally comment fix bot:retest\n"
        "  mpitally serve --until-idle\n"
        "  mpitally comment fix",
    .shared = CLI_CONFIG | CLI_REPO | CLI_JSON,
    .min_args = 1,
    .max_args = -1,
    .options = options,
    .run = run,
};
