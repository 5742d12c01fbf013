/* The commands, and finding one by its name. */
#include "bot/commands/table.h"

#include "bot/commands/dispatch.h"
#include "mpitally/util/text.h"

const Command command_table[] = {
    {"retest", TRUE, "bot:retest", "Run the automatic jobs, and those asked for here before",
     ROLE_TEST, ARG_OPTIONS, .pulls_only = TRUE, .decide = decide_retest},
    {"retest:failed", FALSE, "bot:retest:failed", "Run only what failed last time", ROLE_TEST,
     ARG_OPTIONS, .pulls_only = TRUE, .decide = decide_retest_failed},
    {"test", FALSE, "test:NAME", "Run a job, an alias, or the jobs that fit a prefix or a glob",
     ROLE_TEST, ARG_JOB, .pulls_only = TRUE, .decide = decide_test},
    {"test:?", FALSE, "test:?", "List the jobs", ROLE_TEST, ARG_NOTHING, .decide = decide_list},
    {"bisect", TRUE, "bot:bisect", "Find the commit that brought a new failure", ROLE_TEST,
     ARG_OPTIONS, .pulls_only = TRUE, .decide = decide_bisect},
    {"cancel", TRUE, "bot:cancel", "Stop this pull request's runs", ROLE_TEST, ARG_NOTHING,
     .pulls_only = TRUE, .decide = decide_cancel},
    {"milestone", TRUE, "bot:milestone:NAME", "Set the milestone", ROLE_MANAGE, ARG_MILESTONE,
     .decide = decide_milestone},
    {"nomilestone", TRUE, "bot:nomilestone", "Clear the milestone", ROLE_MANAGE, ARG_NOTHING,
     .decide = decide_milestone},
    {"label", TRUE, "bot:label:NAME", "Add a label that exists", ROLE_MANAGE, ARG_LABEL,
     .decide = decide_label},
    {"nolabel", TRUE, "bot:nolabel:NAME", "Remove a label", ROLE_MANAGE, ARG_LABEL,
     .decide = decide_nolabel},
    {"assign", TRUE, "bot:assign:USER", "Add an assignee", ROLE_MANAGE, ARG_USER,
     .decide = decide_assign},
    {"unassign", TRUE, "bot:unassign", "Remove every assignee, or the one that is named",
     ROLE_MANAGE, ARG_USER_OR_NOTHING, .decide = decide_unassign},
    {"reviewer", TRUE, "bot:reviewer:USER", "Ask for a review", ROLE_MANAGE, ARG_USER,
     .pulls_only = TRUE, .decide = decide_reviewer},
    {"+1", FALSE, ":+1:", "Set the thumbs-up label and drop the thumbs-down label", ROLE_MANAGE,
     ARG_NOTHING, .decide = decide_thumbs},
    {"-1", FALSE, ":-1:", "Set the thumbs-down label and drop the thumbs-up label", ROLE_MANAGE,
     ARG_NOTHING, .decide = decide_thumbs},
    {"help", TRUE, "bot:help", "List the commands and jobs, once for each pull request",
     ROLE_ANYONE, ARG_NOTHING, .decide = decide_help},
    {"notest", TRUE, "bot:notest", "In the title or description: no automatic runs", ROLE_ANYONE,
     ARG_NOTHING, .pulls_only = TRUE},
    {0},
};

const Command *command_find(const char *name)
{
    for (const Command *command = command_table; name && command->name; command++)
        if (g_ascii_strcasecmp(command->name, name) == 0)
            return command;
    return NULL;
}

const Command *command_find_verb(const char *word)
{
    const Command *command = command_find(word);
    return command && command->is_verb ? command : NULL;
}

const Command *command_nearest_verb(const char *word)
{
    const char *verbs[G_N_ELEMENTS(command_table)] = {NULL};
    gsize count = 0;

    for (const Command *command = command_table; command->name; command++)
        if (command->is_verb)
            verbs[count++] = command->name;
    return command_find(text_nearest(word, verbs));
}

const char *role_name(Role role)
{
    return role == ROLE_TEST ? "test" : role == ROLE_MANAGE ? "manage" : "anyone";
}

char *const *role_members(const RepoConfig *repo, Role role)
{
    return role == ROLE_TEST ? repo->allow_test : repo->allow_manage;
}

char *command_describe(const Command *command)
{
    return g_strdup_printf("| `%s` | %s | %s |\n", command->usage, role_name(command->role),
                           command->help);
}
