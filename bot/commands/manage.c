/* The commands that change a pull request's or an issue's milestone, labels and people. */
#include "bot/commands/order.h"
#include "mpitally/text.h"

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
static GPtrArray *readings_of(const Typed *typed)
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

/* Borrowed from choices, and noted in the plan; or NULL, where the plan has been decided. */
static const char *resolve(Plan *plan, char *const *choices, const char *kind)
{
    const Typed *typed = plan->typed;
    g_autoptr(GPtrArray) readings = readings_of(typed);
    const char *found = NULL, *nearest = NULL;

    for (guint i = 0; i < readings->len && !found; i++) {
        found = find_choice(choices, readings->pdata[i]);
        const char *left = typed->name + strlen(readings->pdata[i]);
        if (found && typed->ends_line && !typed->quoted && left[strspn(left, " .,;:!?)")]) {
            plan_ignore(plan, "It stands in mid-sentence.");
            return NULL;
        }
        nearest = nearest ? nearest : text_nearest(readings->pdata[i], (const char **)choices);
    }
    g_autofree char *line =
        g_strdup_printf("bot:%s:%s", typed->command->name, nearest ? nearest : "");
    g_autofree char *format =
        g_strconcat("There is no ", kind, " %s.", nearest ? " Did you mean %s?" : "", NULL);
    if (!found)
        plan_refuse(plan, format, typed->name, line);
    plan->name = g_strdup(found);
    return found;
}

static int count_commands(const Order *order, void (*decide)(const Order *, Plan *),
                          const Command *other_than)
{
    int count = 0;

    for (guint i = 0; i < order->commands->len; i++) {
        const Typed *typed = order->commands->pdata[i];
        count += typed->command->plan == decide && typed->command != other_than && !typed->mistake;
    }
    return count;
}

void plan_milestone(const Order *order, Plan *plan)
{
    const char *title = plan->typed->name ? resolve(plan, order->milestones, "milestone") : NULL;

    if (plan->outcome != OUTCOME_DONE)
        return;
    if (count_commands(order, plan_milestone, NULL) > 1) {
        plan->may_recur = TRUE;
        plan_refuse(plan, "A comment may set or clear the milestone only once.");
        return;
    }
    plan_add_change(plan, WRITE_MILESTONE, title, title != NULL);
    if (title)
        plan_accept(plan, "Set the milestone %s.", title);
    else
        plan_accept(plan, "Cleared the milestone.");
}

static void change_label(const Order *order, Plan *plan, gboolean present)
{
    const char *label = resolve(plan, order->labels, "label");

    if (!label)
        return;
    plan_add_change(plan, WRITE_LABEL, label, present);
    plan_accept(plan, present ? "Added the label %s." : "Removed the label %s.", label);
}

void plan_label(const Order *order, Plan *plan)
{
    change_label(order, plan, TRUE);
}

void plan_nolabel(const Order *order, Plan *plan)
{
    change_label(order, plan, FALSE);
}

void plan_thumbs(const Order *order, Plan *plan)
{
    const RepoConfig *repo = order->desk->repo;
    gboolean up = plan->typed->command == command_find("+1");
    const char *wanted = up ? repo->thumbs_up_label : repo->thumbs_down_label;
    const char *unwanted = up ? repo->thumbs_down_label : repo->thumbs_up_label;
    const char *set = find_choice(order->labels, wanted);
    const char *drop = unwanted ? find_choice(order->labels, unwanted) : NULL;

    if (count_commands(order, plan_thumbs, plan->typed->command) > 0) {
        plan->may_recur = TRUE;
        plan_refuse(plan, "This comment has a thumb up and a thumb down.");
    } else if (!set) {
        plan_refuse(plan, "There is no label %s, which this site's configuration names.", wanted);
    } else {
        plan_add_change(plan, WRITE_LABEL, set, TRUE);
        if (drop)
            plan_add_change(plan, WRITE_LABEL, drop, FALSE);
        plan_accept(plan, "Added the label %s.", set);
    }
}

static void change_users(Plan *plan, WriteKind kind, gboolean present)
{
    g_auto(GStrv) logins = g_strsplit(plan->typed->name, ",", MAX_USERS + 1);

    if (g_strv_length(logins) > MAX_USERS) {
        plan_refuse(plan, "A command may name %d people.", MAX_USERS);
        return;
    }
    for (char **login = logins; *login; login++) {
        if (g_regex_match_simple("^[A-Za-z0-9][A-Za-z0-9_.-]{0,99}$", *login, 0, 0))
            plan_add_change(plan, kind, *login, present);
        else
            plan_refuse(plan, "%s is not a user's name.", *login);
    }
}

void plan_assign(const Order *order G_GNUC_UNUSED, Plan *plan)
{
    plan_accept(plan, "Assigned %s.", plan->typed->name);
    change_users(plan, WRITE_ASSIGNEE, TRUE);
}

void plan_unassign(const Order *order G_GNUC_UNUSED, Plan *plan)
{
    if (plan->typed->name) {
        plan_accept(plan, "Unassigned %s.", plan->typed->name);
        change_users(plan, WRITE_ASSIGNEE, FALSE);
    } else {
        plan_accept(plan, "Unassigned everybody.");
        plan_add_change(plan, WRITE_ASSIGNEE, NULL, FALSE);
    }
}

void plan_reviewer(const Order *order G_GNUC_UNUSED, Plan *plan)
{
    plan_accept(plan, "Asked %s for a review.", plan->typed->name);
    change_users(plan, WRITE_REVIEWER, TRUE);
}
