/* Tries what a configuration names, for `mpitally check`. Nothing is written to a forge. */
#pragma once

#include "bot/config/config.h"

typedef enum { TRIAL_OK, TRIAL_WARNING, TRIAL_FAILED } TrialState;

typedef struct {
    Config *config;
    gint64 timeout_ms; /* of each wait for a server or a queue */
    /* Called as each outcome is known. What is not fine says how to mend it. */
    void (*report)(TrialState state, const char *subject, const char *message, gpointer data);
    gpointer data;
} Trials;

void trials_say(const Trials *trials, TrialState state, const char *subject, const char *format,
                ...) G_GNUC_PRINTF(4, 5);
/* The token and its rights, and each clone and source. */
void trials_run_forge(const Trials *trials);
/* The state folder, the sandbox, each host and each launcher. */
void trials_run_hosts(const Trials *trials);
