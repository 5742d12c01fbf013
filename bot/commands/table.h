/* The commands. This one table drives the parser, the roles, dispatch, bot:help and the manual. */
#pragma once

#include "bot/config/config.h"

typedef struct CommandContext CommandContext;
typedef struct CommandAction CommandAction;

typedef enum { ROLE_ANYONE, ROLE_TEST, ROLE_MANAGE, ROLE_COUNT } Role;

typedef enum {
    ARG_NOTHING,
    ARG_OPTIONS, /* sha=, only= and repeat= */
    ARG_JOB,     /* a job's name, then options */
    ARG_LABEL,   /* a name that may hold spaces, as does a milestone's */
    ARG_MILESTONE,
    ARG_USER,
    ARG_USER_OR_NOTHING,
} ArgKind;

typedef struct {
    const char *name;
    gboolean is_verb; /* whether it is typed as bot:NAME */
    const char *usage;
    const char *help;
    Role role;
    ArgKind takes;
    gboolean pulls_only;
    /* Decides what is to be done, and changes nothing. NULL where a comment has no effect. */
    void (*decide)(const CommandContext *context, CommandAction *action);
} Command;

/* Ends with a row whose name is NULL. */
extern const Command command_table[];

/* These ignore case, and return a row or NULL. */
const Command *command_find(const char *name);
const Command *command_find_verb(const char *word);
const Command *command_nearest_verb(const char *word);

const char *role_name(Role role);
/* Borrowed: the list in the configuration. Not for ROLE_ANYONE. */
char *const *role_members(const RepoConfig *repo, Role role);
/* The command's line in a Markdown table of command, role and effect. The caller frees it. */
char *command_describe(const Command *command);
