/* The comment parser takes any bytes, and what we quote from a comment is never a command. */
#include "bot/commands/commands.h"
#include "bot/util/reply.h"

#include <stdint.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static char *const form_jobs[] = {"mpich/custom", NULL};

static void check_typed(const ParsedCommand *typed, GString *reply)
{
    g_assert(typed->command && g_utf8_validate(typed->text, -1, NULL));
    g_assert(!typed->name || g_utf8_validate(typed->name, -1, NULL));
    g_assert(!typed->only || g_utf8_validate(typed->only, -1, NULL));
    g_assert(typed->repeat >= 0 && typed->repeat <= COMMENT_MAX_REPEAT);
    g_assert(typed->mistake || !typed->sha || strlen(typed->sha) >= 7);
    for (guint i = 0; typed->form && i < typed->form->len; i++)
        g_assert(g_utf8_validate(((const FormValue *)typed->form->pdata[i])->value, -1, NULL));
    reply_append(reply, "- %s: ", typed->text);
    g_string_append_printf(reply, "%s\n", typed->mistake ? typed->mistake : "Refused.");
}

static void check_silent(const GString *text)
{
    CommentRules rules = {command_table, "ibm", TRUE, form_jobs};
    g_autoptr(GPtrArray) commands = comment_parse(text->str, text->len, &rules);

    g_assert(commands->len == 0);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autofree char *body = g_strndup(size ? (const char *)data : "", size);
    g_autoptr(GString) reply = g_string_new(NULL);
    g_autoptr(GString) quote = g_string_new("> ");

    for (int anywhere = 0; anywhere <= 1; anywhere++) {
        CommentRules rules = {command_table, "ibm", anywhere, form_jobs};
        g_autoptr(GPtrArray) commands = comment_parse((const char *)data, size, &rules);
        g_assert(commands->len <= COMMENT_MAX_COMMANDS + 1);
        for (guint i = 0; i < commands->len; i++)
            check_typed(commands->pdata[i], reply);
        comment_skips_ci(body, body, &rules);
    }
    for (const char *at = body; *at; at++)
        g_string_append(g_string_append_c(quote, *at), *at == '\n' || *at == '\r' ? "> " : "");
    check_silent(reply);
    check_silent(quote);
    return 0;
}
