/* The commands that change a pull request's or an issue's milestone, labels and people. */
#include "bot/commands/dispatch.h"
#include "mpitally/util/text.h"

#include <string.h>

#define MAX_NAME_CHARS 255
#define MAX_USERS 10

/* The choice that is spelt so; else the first that differs only in case; else NULL. */
static const char *find_choice(char *const *choices, const char *name)
{
    g_autofree char *folded = g_utf8_casefold(name, -1);
    const char *found = NULL;

    for (; *choices; choices++) {
        if (g_str_equal(*choices, name))
            return *choices;
        g_autofree char *valid = g_utf8_make_valid(*choices, -1);
        g_autofree char *choice = g_utf8_casefold(valid, -1);
        if (!found && g_str_equal(choice, folded))
            found = *choices;
    }
    return found;
}

/* What the typed text may stand for, longest first: it loses its last punctuation mark, or else its
 * last word, until nothing is left. */
static GPtrArray *readings_of(const ParsedCommand *typed)
{
    GPtrArray *readings = g_ptr_array_new_with_free_func(g_free);
    g_autofree char *text =
        g_utf8_substring(typed->name, 0, MIN(g_utf8_strlen(typed->name, -1), MAX_NAME_CHARS));

    for (gsize len = strlen(text); len > 0; len = strlen(g_strchomp(text))) {
        g_ptr_array_add(readings, g_strdup(text));
        char *space = strrchr(text, ' ');
        if (typed->quoted)
            break;
        if (strchr(".,;:!?)", text[len - 1]))
            text[len - 1] = '\0';
        else
            *(space ? space : text) = '\0';
    }
    return readings;
}

/* Borrowed from choices, and noted in the intent; or NULL, where the intent has been decided. */
static const char *resolve(CommandAction *intent, char *const *choices, const char *kind)
{
    const ParsedCommand *typed = intent->typed;
    g_autoptr(GPtrArray) readings = readings_of(typed);
    const char *found = NULL, *nearest = NULL;

    for (guint i = 0; i < readings->len && !found; i++) {
        found = find_choice(choices, readings->pdata[i]);
        const char *left = typed->name + strlen(readings->pdata[i]);
        if (found && typed->ends_line && !typed->quoted && left[strspn(left, " .,;:!?)")]) {
            action_ignore(intent, "It stands in mid-sentence.");
            return NULL;
        }
        nearest = nearest ? nearest : text_nearest(readings->pdata[i], (const char **)choices);
    }
    g_autofree char *line =
        g_strdup_printf("bot:%s:%s", typed->command->name, nearest ? nearest : "");
    g_autofree char *format =
        g_strconcat("There is no ", kind, " %s.", nearest ? " Did you mean %s?" : "", NULL);
    if (!found)
        action_refuse(intent, format, typed->name, line);
    intent->name = g_strdup(found);
    return found;
}

static int count_commands(const CommandContext *order,
                          void (*decide)(const CommandContext *, CommandAction *),
                          const Command *other_than)
{
    int count = 0;

    for (guint i = 0; i < order->commands->len; i++) {
        const ParsedCommand *typed = order->commands->pdata[i];
        count +=
            typed->command->decide == decide && typed->command != other_than && !typed->mistake;
    }
    return count;
}

void decide_milestone(const CommandContext *order, CommandAction *intent)
{
    const char *title =
        intent->typed->name ? resolve(intent, order->milestones, "milestone") : NULL;

    if (intent->outcome != OUTCOME_DONE)
        return;
    if (count_commands(order, decide_milestone, NULL) > 1) {
        intent->may_recur = TRUE;
        action_refuse(intent, "A comment may set or clear the milestone only once.");
        return;
    }
    action_add_change(intent, WRITE_MILESTONE, title, title != NULL);
    if (title)
        action_accept(intent, "Set the milestone %s.", title);
    else
        action_accept(intent, "Cleared the milestone.");
}

static void change_label(const CommandContext *order, CommandAction *intent, gboolean present)
{
    const char *label = resolve(intent, order->labels, "label");

    if (!label)
        return;
    action_add_change(intent, WRITE_LABEL, label, present);
    action_accept(intent, present ? "Added the label %s." : "Removed the label %s.", label);
}

void decide_label(const CommandContext *order, CommandAction *intent)
{
    change_label(order, intent, TRUE);
}

void decide_nolabel(const CommandContext *order, CommandAction *intent)
{
    change_label(order, intent, FALSE);
}

void decide_thumbs(const CommandContext *order, CommandAction *intent)
{
    const RepoConfig *repo = order->repo_context->repo;
    gboolean up = intent->typed->command == command_find("+1");
    const char *wanted = up ? repo->thumbs_up_label : repo->thumbs_down_label;
    const char *unwanted = up ? repo->thumbs_down_label : repo->thumbs_up_label;
    const char *set = find_choice(order->labels, wanted);
    const char *drop = unwanted ? find_choice(order->labels, unwanted) : NULL;

    if (count_commands(order, decide_thumbs, intent->typed->command) > 0) {
        intent->may_recur = TRUE;
        action_refuse(intent, "This comment has a thumb up and a thumb down.");
    } else if (!set) {
        action_refuse(intent, "There is no label %s, which this site's configuration names.",
                      wanted);
    } else {
        action_add_change(intent, WRITE_LABEL, set, TRUE);
        if (drop)
            action_add_change(intent, WRITE_LABEL, drop, FALSE);
        action_accept(intent, "Added the label %s.", set);
    }
}

static void change_users(CommandAction *intent, WriteKind kind, gboolean present)
{
    g_auto(GStrv) logins = g_strsplit(intent->typed->name, ",", MAX_USERS + 1);

    if (g_strv_length(logins) > MAX_USERS) {
        action_refuse(intent, "A command may name %d people.", MAX_USERS);
        return;
    }
    for (char **login = logins; *login; login++) {
        if (g_regex_match_simple("^[A-Za-z0-9][A-Za-z0-9_.-]{0,99}$", *login, 0, 0))
            action_add_change(intent, kind, *login, present);
        else
            action_refuse(intent, "%s is not a user's name.", *login);
    }
}

void decide_assign(const CommandContext *order G_GNUC_UNUSED, CommandAction *intent)
{
    action_accept(intent, "Assigned %s.", intent->typed->name);
    change_users(intent, WRITE_ASSIGNEE, TRUE);
}

void decide_unassign(const CommandContext *order G_GNUC_UNUSED, CommandAction *intent)
{
    if (intent->typed->name) {
        action_accept(intent, "Unassigned %s.", intent->typed->name);
        change_users(intent, WRITE_ASSIGNEE, FALSE);
    } else {
        action_accept(intent, "Unassigned everybody.");
        action_add_change(intent, WRITE_ASSIGNEE, NULL, FALSE);
    }
}

void decide_reviewer(const CommandContext *order G_GNUC_UNUSED, CommandAction *intent)
{
    action_accept(intent, "Asked %s for a review.", intent->typed->name);
    change_users(intent, WRITE_REVIEWER, TRUE);
}
