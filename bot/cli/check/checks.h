/* Tries what a configuration names, for `mpitally check`. Nothing is written to a forge. */
#pragma once

#include "bot/config/config.h"
#include "bot/report/term.h"

typedef enum { CHECK_OK, CHECK_WARNING, CHECK_FAILED } CheckState;

typedef struct {
    Config *config;
    gint64 timeout_ms; /* of each wait for a server or a queue */
    const Term *term;  /* NULL for JSON */
    cJSON *outcomes;   /* an array */
    int failures;
} CheckContext;

/* Called as each outcome is known. What is not fine says how to mend it. */
void check_report(CheckContext *context, CheckState state, const char *subject, const char *format,
                  ...) G_GNUC_PRINTF(4, 5);
/* The token and its rights, and each clone and source. */
void check_forge_access(CheckContext *context);
/* The state folder, the sandbox, each host and each launcher. */
void check_all_hosts(CheckContext *context);
