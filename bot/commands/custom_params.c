/* Checks the values of MPICH's custom form against the keys that a job takes. */
#include "bot/commands/dispatch.h"
#include "bot/util/reply.h"

static const CustomKey *find_key(const JobConfig *job, const char *name)
{
    for (guint i = 0; i < job->custom->len; i++) {
        const CustomKey *key = job->custom->pdata[i];
        if (g_ascii_strcasecmp(key->key, name) == 0)
            return key;
    }
    return NULL;
}

static void list_keys(const JobConfig *job, GString *text)
{
    for (guint i = 0; i < job->custom->len; i++)
        reply_append(text, i == 0 ? " The keys are %s" : ", %s",
                     ((const CustomKey *)job->custom->pdata[i])->key);
    g_string_append_c(text, '.');
}

/* Sentences that name each value that is refused; empty where there is none. */
static char *find_faults(const JobConfig *job, const GPtrArray *form)
{
    GString *faults = g_string_new(NULL);
    gboolean unknown = FALSE;

    for (guint i = 0; i < form->len && faults->len < 1000; i++) {
        const FormValue *value = form->pdata[i];
        const CustomKey *key = find_key(job, value->key);
        unknown = unknown || !key;
        if (!key)
            reply_append(faults, " This job takes no %s.", value->key);
        else if (!g_regex_match(key->pattern, value->value, 0, NULL))
            reply_append(faults, " The value %s is not allowed for %s.", value->value, key->key);
    }
    if (unknown)
        list_keys(job, faults);
    return g_strchug(g_string_free(faults, FALSE));
}

gboolean custom_params_check(const JobConfig *job, CommandAction *action)
{
    const GPtrArray *form = action->parsed->form;
    if (!form)
        return TRUE;

    g_autofree char *faults = find_faults(job, form);
    if (*faults) {
        action->outcome = OUTCOME_REFUSED;
        action->detail = g_steal_pointer(&faults);
        return FALSE;
    }
    action->custom = g_new0(char *, 1);
    for (guint i = 0; i < form->len; i++) {
        const FormValue *value = form->pdata[i];
        const char *variable = find_key(job, value->key)->variable;
        const char *before = g_environ_getenv(action->custom, variable);
        g_autofree char *joined =
            before ? g_strconcat(before, "\n", value->value, NULL) : g_strdup(value->value);
        action->custom = g_environ_setenv(action->custom, variable, joined, TRUE);
    }
    return TRUE;
}
