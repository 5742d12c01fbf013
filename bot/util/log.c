/* Writes the daemon's log, as text or as JSON. */
#include "bot/util/log.h"

#include <stdio.h>
#include <time.h>

#include "mpitally/util/clock.h"
#include "mpitally/util/json.h"
#include "mpitally/util/text.h"

#define MAX_LINE_CHARS 2000

static gint silent;
static gboolean as_json;

void log_line(const char *format, ...)
{
    if (g_atomic_int_get(&silent))
        return;

    va_list args;
    va_start(args, format);
    g_autofree char *raw = g_strdup_vprintf(format, args);
    va_end(args);

    g_autofree char *line = text_line(raw, -1, MAX_LINE_CHARS);
    time_t now = clock_now_ms() / 1000;
    struct tm parts;
    char stamp[32];
    strftime(stamp, sizeof stamp, "%Y-%m-%dT%H:%M:%SZ", gmtime_r(&now, &parts));
    if (!as_json) {
        fprintf(stderr, "%s %s\n", stamp, line);
        return;
    }
    g_autoptr(cJSON) json = cJSON_CreateObject();
    json_add_string(json, "time", stamp);
    json_add_string(json, "message", line);
    g_autofree char *text = json_print(json);
    fprintf(stderr, "%s\n", text);
}

void log_as_json(void)
{
    as_json = TRUE;
}

void log_silence(void)
{
    g_atomic_int_set(&silent, TRUE);
}
