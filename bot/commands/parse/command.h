/* A row of the table of commands. */
#pragma once

#include <glib.h>

typedef struct CommandContext CommandContext;
typedef struct CommandAction CommandAction;

typedef enum { ROLE_ANYONE, ROLE_TEST, ROLE_MANAGE, ROLE_COUNT } Role;

typedef enum {
    ARG_NOTHING,
    ARG_OPTIONS, /* sha=, only=, repeat= and shake= */
    ARG_JOB,     /* a job's name, then options */
    ARG_LABEL,   /* a name that may hold spaces, as does a milestone's */
    ARG_MILESTONE,
    ARG_USER,
    ARG_USER_OR_NOTHING,
    ARG_REASON, /* the rest of the line, whatever it holds */
} ArgKind;

/* Decides what is to be done, and changes nothing. */
typedef void CommandDecide(const CommandContext *context, CommandAction *action);

typedef struct {
    const char *name;
    gboolean is_verb; /* whether it is typed as bot:NAME */
    const char *usage;
    const char *help;
    Role role;
    ArgKind takes;
    gboolean pulls_only;
    int thumb;             /* +1 for a thumb up, -1 for a thumb down */
    CommandDecide *decide; /* NULL where a comment has no effect */
} Command;
