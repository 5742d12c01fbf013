/* Writes the script and the files of one call of a harness. */
#include <string.h>

#include "mpitally/util/text.h"
#include "runner/harness/harness.h"

#define NAME_START G_CSET_a_2_z G_CSET_A_2_Z "_"

/* The length of the "$NAME" or "${NAME}" at text, or 0. */
static gsize variable_length(const char *text)
{
    gboolean braced = text[0] == '$' && text[1] == '{';
    const char *name = text + 1 + braced;

    if (text[0] != '$' || !strspn(name, NAME_START))
        return 0;
    gsize len = strspn(name, NAME_START G_CSET_DIGITS);
    if (!braced)
        return len + 1;
    return name[len] == '}' ? len + 3 : 0;
}

/* One word, in which the shell replaces variables and reads nothing else. An unset variable is an
 * error, since an empty filter could choose other tests than were meant. */
static void add_word_with_variables(GString *script, const char *text)
{
    g_string_append(script, " \"");
    while (*text) {
        gsize len = variable_length(text);
        int braced = len && text[1] == '{';

        if (len) {
            g_string_append_printf(script, "${%.*s?is not set}", (int)len - 1 - 2 * braced,
                                   text + 1 + braced);
            text += len;
            continue;
        }
        text += g_str_has_prefix(text, "$$");
        if (strchr("\"\\`$", *text))
            g_string_append_c(script, '\\');
        g_string_append_c(script, *text++);
    }
    g_string_append_c(script, '"');
}

void harness_call_init(HarnessCall *call)
{
    call->script = g_string_new(NULL);
    call->entries = g_ptr_array_new_with_free_func(g_free);
    call->stall_ms = call->suite->stall_ms;
    if (!call->suite->dir)
        return;
    g_string_append(call->script, "cd --");
    add_word_with_variables(call->script, call->suite->dir);
    g_string_append_c(call->script, '\n');
}

void harness_call_clear(HarnessCall *call)
{
    g_string_free(call->script, TRUE);
    g_ptr_array_unref(call->entries);
}

void harness_call_add(HarnessCall *call, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    g_string_append_vprintf(call->script, format, args);
    va_end(args);
}

void harness_call_add_word(HarnessCall *call, const char *word)
{
    g_autofree char *quoted = text_shell_word(word);

    harness_call_add(call, " %s", quoted);
}

void harness_call_add_arg(HarnessCall *call, const char *arg)
{
    add_word_with_variables(call->script, arg);
}

void harness_call_add_args(HarnessCall *call)
{
    for (char **arg = call->suite->args; *arg; arg++)
        harness_call_add_arg(call, *arg);
}

void harness_call_add_launcher(HarnessCall *call, int ranks)
{
    if (ranks)
        harness_call_add(call, "${MPIEXEC:-mpiexec} -n %d ", ranks);
}

void harness_call_add_cores(HarnessCall *call)
{
    int each = MAX(call->ranks, 1);

    if (!call->suite->parallel)
        harness_call_add(call, " 1");
    else if (call->cores)
        harness_call_add(call, " %d", MAX(call->cores / each, 1));
    else
        harness_call_add(call, " $((MPITALLY_CORES > %d ? MPITALLY_CORES / %d : 1))", each, each);
}

void harness_call_add_entry(HarnessCall *call, const char *key, const char *value)
{
    g_ptr_array_add(call->entries, g_strconcat(key, "=", value, NULL));
}

void harness_call_add_file(HarnessCall *call, const char *name, const char *text)
{
    g_ptr_array_add(call->entries, g_strconcat("file=", name, "\n", text, NULL));
}

void harness_call_add_chosen(HarnessCall *call)
{
    g_autoptr(GString) lines = g_string_new(NULL);

    for (guint i = 0; i < call->tests->len; i++) {
        const ListedTest *test = call->tests->pdata[i];

        for (guint h = 0; h < test->handles->len; h++)
            g_string_append_printf(lines, "%s\n", (const char *)test->handles->pdata[h]);
    }
    harness_call_add_file(call, "chosen", lines->str);
}

gboolean harness_call_is_whole(const HarnessCall *call)
{
    return call->tests->len == call->list->tests->len;
}
