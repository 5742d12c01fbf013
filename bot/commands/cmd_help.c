/* The commands that only answer: bot:help and test:?. */
#include "bot/commands/dispatch.h"
#include "bot/commands/roles.h"
#include "bot/util/reply.h"

/* Leaves room in a comment for the table of commands, and for mistakes. */
#define MAX_LIST_BYTES 24000

char *command_describe(const Command *command)
{
    return g_strdup_printf("| `%s` | %s | %s |\n", command->usage, role_name(command->role),
                           command->help);
}

static void add_job(GString *text, const JobConfig *job)
{
    g_autofree char *line = g_strconcat("test:", job->spec->name, NULL);

    reply_append(text, job->automatic ? "- %s (automatic)" : "- %s", line);
    for (guint i = 0; i < job->custom->len; i++)
        reply_append(text, i == 0 ? " takes %s" : ", %s",
                     ((CustomKey *)job->custom->pdata[i])->key);
    g_string_append_c(text, '\n');
}

static void add_jobs(GString *text, const CommandContext *context)
{
    const RepoConfig *repo = context->site->repo;
    const char *base_ref = context->pull->base_ref;
    g_autoptr(GList) aliases =
        g_list_sort(g_hash_table_get_keys(repo->aliases), (GCompareFunc)g_strcmp0);
    gsize start = text->len;
    int left_out = 0;

    for (GList *alias = aliases; alias && text->len < MAX_LIST_BYTES; alias = alias->next) {
        g_autoptr(GPtrArray) jobs = repo_select_jobs(repo, base_ref, alias->data);
        g_autofree char *line = g_strconcat("test:", alias->data, NULL);
        if (jobs->len > 0)
            reply_append(text, "- %s (an alias for %d of the jobs)\n", line, (int)jobs->len);
    }
    for (guint i = 0; i < repo->jobs->len; i++) {
        if (!job_config_applies(repo->jobs->pdata[i], base_ref))
            continue;
        if (text->len < MAX_LIST_BYTES)
            add_job(text, repo->jobs->pdata[i]);
        else
            left_out++;
    }
    if (left_out)
        reply_append(text, "- and %d more, which do not fit here\n", left_out);
    if (text->len == start)
        g_string_append(text, "None.\n");
}

void decide_list(const CommandContext *context, CommandAction *action)
{
    GString *text = g_string_new(NULL);

    reply_append(text, "The jobs of %s:\n\n", context->site->config->site);
    add_jobs(text, context);
    action->reply = g_string_free(text, FALSE);
    action_accept(action, "Listed the jobs.");
}

static void add_role(GString *text, const RepoConfig *repo, Role role)
{
    g_autofree char *members = g_strjoinv(", ", (char **)role_members(repo, role));

    if (*members)
        reply_append(text, "The %s role is for %s.\n", role_name(role), members);
}

void decide_help(const CommandContext *context, CommandAction *action)
{
    const RepoConfig *repo = context->site->repo;
    const char *site = context->site->config->site;

    if (inbox_was_said(context->site->store, context->item, "help")) {
        action_ignore(action, "The help was already given here.");
        return;
    }
    GString *text = g_string_new(NULL);
    reply_append(text, "The commands of %s:\n\n| Command | Role | Effect |\n|---|---|---|\n", site);
    for (const Command *command = context->table; command->name; command++) {
        g_autofree char *row = command_describe(command);
        if (command_is_offered(command, repo) && (context->pull->is_pull || !command->pulls_only))
            g_string_append(text, row);
    }
    g_string_append_c(text, '\n');
    add_role(text, repo, ROLE_TEST);
    add_role(text, repo, ROLE_MANAGE);
    if (context->pull->is_pull) {
        g_autofree char *here = g_strdup_printf("bot:%s:retest", site);
        reply_append(text,
                     "%s is for this site alone. %s, %s and %s narrow a run, and %s looks for "
                     "races.\n\nThe jobs:\n\n",
                     here, "sha=COMMIT", "only=TEST", "repeat=N", "shake=N");
        add_jobs(text, context);
    }
    action->reply = g_string_free(text, FALSE);
    action->said = g_strdup("help");
    action_accept(action, "Gave the help.");
}
