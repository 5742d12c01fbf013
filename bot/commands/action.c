/* What one command is to do. */
#include "bot/commands/dispatch.h"
#include "bot/util/reply.h"

static void write_clear(gpointer write)
{
    g_free(((Write *)write)->text);
}

CommandAction *action_new(const ParsedCommand *parsed)
{
    CommandAction *action = g_new0(CommandAction, 1);

    action->parsed = parsed;
    action->outcome = OUTCOME_DONE;
    action->changes = g_array_new(FALSE, FALSE, sizeof(Write));
    g_array_set_clear_func(action->changes, write_clear);
    action->overridden_jobs = g_array_new(FALSE, FALSE, sizeof(gint64));
    return action;
}

void action_free(gpointer data)
{
    CommandAction *action = data;

    g_free(action->detail);
    g_free(action->name);
    g_free(action->reply);
    g_free(action->said);
    g_clear_pointer(&action->jobs, g_ptr_array_unref);
    g_strfreev(action->custom);
    g_array_unref(action->changes);
    g_array_unref(action->overridden_jobs);
    g_free(action);
}

void action_conclude(CommandAction *action, CommandOutcome outcome, const char *format, ...)
{
    va_list arguments;

    g_free(action->detail);
    va_start(arguments, format);
    action->detail = reply_vformat(format, arguments);
    va_end(arguments);
    action->outcome = outcome;
}

void action_add_change(CommandAction *action, WriteKind kind, const char *text, gboolean present)
{
    Write change = {kind, g_strdup(text), present};
    g_array_append_val(action->changes, change);
}

char *action_meaning(const CommandAction *action)
{
    const ParsedCommand *parsed = action->parsed;
    const char *name = action->name ? action->name : parsed->name;
    g_autofree char *folded = g_utf8_casefold(name ? name : "", -1);
    GString *meaning = g_string_new(action->may_recur ? "with others: " : "");

    if (parsed->mistake)
        g_string_append_printf(meaning, "mistake: %s\n%s\n", parsed->text, parsed->mistake);
    g_string_append_printf(meaning, "%s\n%s\n%s\n%s\n%d", parsed->command->name, folded,
                           parsed->sha ? parsed->sha : "", parsed->only ? parsed->only : "",
                           parsed->repeat);
    if (parsed->shake)
        g_string_append_printf(meaning, "\nshake %d", parsed->shake);
    for (guint i = 0; parsed->form && i < parsed->form->len; i++) {
        const FormValue *value = parsed->form->pdata[i];
        g_string_append_printf(meaning, "\n%s=%s", value->key, value->value);
    }
    return g_string_free(meaning, FALSE);
}
