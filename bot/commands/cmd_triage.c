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
static GPtrArray *readings_of(const ParsedCommand *parsed)
{
    GPtrArray *readings = g_ptr_array_new_with_free_func(g_free);
    g_autofree char *text =
        g_utf8_substring(parsed->name, 0, MIN(g_utf8_strlen(parsed->name, -1), MAX_NAME_CHARS));

    for (gsize len = strlen(text); len > 0; len = strlen(g_strchomp(text))) {
        g_ptr_array_add(readings, g_strdup(text));
        char *space = strrchr(text, ' ');
        if (parsed->quoted)
            break;
        if (strchr(".,;:!?)", text[len - 1]))
            text[len - 1] = '\0';
        else
            *(space ? space : text) = '\0';
    }
    return readings;
}

/* Borrowed from choices, and noted in the action; or NULL, where the action has been decided. */
static const char *resolve(CommandAction *action, char *const *choices, const char *kind)
{
    const ParsedCommand *parsed = action->parsed;
    g_autoptr(GPtrArray) readings = readings_of(parsed);
    const char *found = NULL, *nearest = NULL;

    for (guint i = 0; i < readings->len && !found; i++) {
        found = find_choice(choices, readings->pdata[i]);
        const char *left = parsed->name + strlen(readings->pdata[i]);
        if (found && parsed->ends_line && !parsed->quoted && left[strspn(left, " .,;:!?)")]) {
            action_ignore(action, "It is in the middle of a sentence.");
            return NULL;
        }
        nearest = nearest ? nearest : text_nearest(readings->pdata[i], (const char **)choices);
    }
    g_autofree char *line =
        g_strdup_printf("bot:%s:%s", parsed->command->name, nearest ? nearest : "");
    g_autofree char *format =
        g_strconcat("There is no ", kind, " %s.", nearest ? " Did you mean %s?" : "", NULL);
    if (!found)
        action_refuse(action, format, parsed->name, line);
    action->name = g_strdup(found);
    return found;
}

static int count_commands(const CommandContext *context, CommandDecide *decide,
                          const Command *other_than)
{
    int count = 0;

    for (guint i = 0; i < context->commands->len; i++) {
        const ParsedCommand *parsed = context->commands->pdata[i];
        count +=
            parsed->command->decide == decide && parsed->command != other_than && !parsed->mistake;
    }
    return count;
}

void decide_milestone(const CommandContext *context, CommandAction *action)
{
    const char *title =
        action->parsed->name ? resolve(action, context->milestones, "milestone") : NULL;

    if (action->outcome != OUTCOME_DONE)
        return;
    if (count_commands(context, decide_milestone, NULL) > 1) {
        action->may_recur = TRUE;
        action_refuse(action, "A comment may set or clear the milestone only once.");
        return;
    }
    action_add_change(action, WRITE_MILESTONE, title, title != NULL);
    if (title)
        action_accept(action, "Set the milestone %s.", title);
    else
        action_accept(action, "Cleared the milestone.");
}

static void change_label(const CommandContext *context, CommandAction *action, gboolean present)
{
    const char *label = resolve(action, context->labels, "label");

    if (!label)
        return;
    action_add_change(action, WRITE_LABEL, label, present);
    action_accept(action, present ? "Added the label %s." : "Removed the label %s.", label);
}

void decide_label(const CommandContext *context, CommandAction *action)
{
    change_label(context, action, TRUE);
}

void decide_nolabel(const CommandContext *context, CommandAction *action)
{
    change_label(context, action, FALSE);
}

void decide_thumbs(const CommandContext *context, CommandAction *action)
{
    const RepoConfig *repo = context->site->repo;
    gboolean up = action->parsed->command->thumb > 0;
    const char *wanted = up ? repo->thumbs_up_label : repo->thumbs_down_label;
    const char *unwanted = up ? repo->thumbs_down_label : repo->thumbs_up_label;
    const char *set = find_choice(context->labels, wanted);
    const char *drop = unwanted ? find_choice(context->labels, unwanted) : NULL;

    if (count_commands(context, decide_thumbs, action->parsed->command) > 0) {
        action->may_recur = TRUE;
        action_refuse(action, "This comment has a thumb up and a thumb down.");
    } else if (!set) {
        action_refuse(action, "There is no label %s, which this site's configuration names.",
                      wanted);
    } else {
        action_add_change(action, WRITE_LABEL, set, TRUE);
        if (drop)
            action_add_change(action, WRITE_LABEL, drop, FALSE);
        action_accept(action, "Added the label %s.", set);
    }
}

static void change_users(CommandAction *action, WriteKind kind, gboolean present)
{
    g_auto(GStrv) logins = g_strsplit(action->parsed->name, ",", MAX_USERS + 1);

    if (g_strv_length(logins) > MAX_USERS) {
        action_refuse(action, "A command may name %d people.", MAX_USERS);
        return;
    }
    for (char **login = logins; *login; login++) {
        if (g_regex_match_simple("^[A-Za-z0-9][A-Za-z0-9_.-]{0,99}$", *login, 0, 0))
            action_add_change(action, kind, *login, present);
        else
            action_refuse(action, "%s is not a user's name.", *login);
    }
}

void decide_assign(const CommandContext *context G_GNUC_UNUSED, CommandAction *action)
{
    action_accept(action, "Assigned %s.", action->parsed->name);
    change_users(action, WRITE_ASSIGNEE, TRUE);
}

void decide_unassign(const CommandContext *context G_GNUC_UNUSED, CommandAction *action)
{
    if (action->parsed->name) {
        action_accept(action, "Unassigned %s.", action->parsed->name);
        change_users(action, WRITE_ASSIGNEE, FALSE);
    } else {
        action_accept(action, "Unassigned everybody.");
        action_add_change(action, WRITE_ASSIGNEE, NULL, FALSE);
    }
}

void decide_reviewer(const CommandContext *context G_GNUC_UNUSED, CommandAction *action)
{
    action_accept(action, "Asked %s for a review.", action->parsed->name);
    change_users(action, WRITE_REVIEWER, TRUE);
}
