/* Keeps and prints each outcome of `mpitally check`. */
#include "bot/cli/check/checks.h"

void check_report(CheckContext *context, CheckState state, const char *subject, const char *format,
                  ...)
{
    static const char *const words[] = {"ok", "warning", "failed"};
    static const Color colors[] = {COLOR_GREEN, COLOR_YELLOW, COLOR_RED};
    va_list args;

    va_start(args, format);
    g_autofree char *message = g_strdup_vprintf(format, args);
    va_end(args);
    cJSON *item = json_append_object(context->outcomes);
    json_add_string(item, "subject", subject);
    json_add_string(item, "state", words[state]);
    json_add_string(item, "message", message);
    context->failures += state == CHECK_FAILED;
    if (!context->term)
        return;
    term_print(context->term, colors[state], "%-8s ", words[state]);
    term_print(context->term, COLOR_PLAIN, "%s: %s\n", subject, message);
    fflush(stdout);
}
