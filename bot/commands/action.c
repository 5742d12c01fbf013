/* What one command is to do. */
#include "bot/commands/dispatch.h"
#include "bot/commands/reply.h"

static void write_clear(gpointer write)
{
    g_free(((Write *)write)->text);
}

CommandAction *action_new(const ParsedCommand *typed)
{
    CommandAction *intent = g_new0(CommandAction, 1);

    intent->typed = typed;
    intent->outcome = OUTCOME_DONE;
    intent->changes = g_array_new(FALSE, FALSE, sizeof(Write));
    g_array_set_clear_func(intent->changes, write_clear);
    return intent;
}

void action_free(gpointer data)
{
    CommandAction *intent = data;

    g_free(intent->detail);
    g_free(intent->name);
    g_free(intent->reply);
    g_free(intent->said);
    g_clear_pointer(&intent->jobs, g_ptr_array_unref);
    g_strfreev(intent->custom);
    g_array_unref(intent->changes);
    g_free(intent);
}

static void G_GNUC_PRINTF(3, 0)
    conclude(CommandAction *intent, CommandOutcome outcome, const char *format, va_list arguments)
{
    g_free(intent->detail);
    intent->detail = phrase_from_list(format, arguments);
    intent->outcome = outcome;
}

void action_accept(CommandAction *intent, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    conclude(intent, OUTCOME_DONE, format, arguments);
    va_end(arguments);
}

void action_refuse(CommandAction *intent, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    conclude(intent, OUTCOME_REFUSED, format, arguments);
    va_end(arguments);
}

void action_ignore(CommandAction *intent, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    conclude(intent, OUTCOME_IGNORED, format, arguments);
    va_end(arguments);
}

void action_add_change(CommandAction *intent, WriteKind kind, const char *text, gboolean present)
{
    Write change = {kind, g_strdup(text), present};
    g_array_append_val(intent->changes, change);
}

char *action_meaning(const CommandAction *intent)
{
    const ParsedCommand *typed = intent->typed;
    const char *name = intent->name ? intent->name : typed->name;
    g_autofree char *folded = g_utf8_casefold(name ? name : "", -1);
    GString *meaning = g_string_new(intent->may_recur ? "with others: " : "");

    if (typed->mistake)
        g_string_append_printf(meaning, "mistake: %s\n%s\n", typed->text, typed->mistake);
    g_string_append_printf(meaning, "%s\n%s\n%s\n%s\n%d", typed->command->name, folded,
                           typed->sha ? typed->sha : "", typed->only ? typed->only : "",
                           typed->repeat);
    for (guint i = 0; typed->form && i < typed->form->len; i++) {
        const FormValue *value = typed->form->pdata[i];
        g_string_append_printf(meaning, "\n%s=%s", value->key, value->value);
    }
    return g_string_free(meaning, FALSE);
}
