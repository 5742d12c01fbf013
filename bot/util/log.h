/* The daemon's log, on standard error. */
#pragma once

#include <glib.h>

/* One cleaned line with the time before it. */
void log_line(const char *format, ...) G_GNUC_PRINTF(1, 2);
/* Makes every later line an object with "time" and "message". Call it before any thread starts. */
void log_as_json(void);
/* Drops every later line, for commands that show progress themselves. */
void log_silence(void);
