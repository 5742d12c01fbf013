/* What one command is to do. */
#include "bot/commands/order.h"
#include "bot/commands/phrase.h"

static void write_clear(gpointer write)
{
    g_free(((Write *)write)->text);
}

Plan *plan_new(const Typed *typed)
{
    Plan *plan = g_new0(Plan, 1);

    plan->typed = typed;
    plan->outcome = OUTCOME_DONE;
    plan->changes = g_array_new(FALSE, FALSE, sizeof(Write));
    g_array_set_clear_func(plan->changes, write_clear);
    return plan;
}

void plan_free(gpointer data)
{
    Plan *plan = data;

    g_free(plan->detail);
    g_free(plan->name);
    g_free(plan->reply);
    g_free(plan->said);
    g_clear_pointer(&plan->jobs, g_ptr_array_unref);
    g_strfreev(plan->custom);
    g_array_unref(plan->changes);
    g_free(plan);
}

static void G_GNUC_PRINTF(3, 0)
    conclude(Plan *plan, CommandOutcome outcome, const char *format, va_list arguments)
{
    g_free(plan->detail);
    plan->detail = phrase_from_list(format, arguments);
    plan->outcome = outcome;
}

void plan_accept(Plan *plan, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    conclude(plan, OUTCOME_DONE, format, arguments);
    va_end(arguments);
}

void plan_refuse(Plan *plan, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    conclude(plan, OUTCOME_REFUSED, format, arguments);
    va_end(arguments);
}

void plan_ignore(Plan *plan, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    conclude(plan, OUTCOME_IGNORED, format, arguments);
    va_end(arguments);
}

void plan_add_change(Plan *plan, WriteKind kind, const char *text, gboolean present)
{
    Write change = {kind, g_strdup(text), present};
    g_array_append_val(plan->changes, change);
}

char *plan_meaning(const Plan *plan)
{
    const Typed *typed = plan->typed;
    const char *name = plan->name ? plan->name : typed->name;
    g_autofree char *folded = g_utf8_casefold(name ? name : "", -1);
    GString *meaning = g_string_new(plan->may_recur ? "with others: " : "");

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
