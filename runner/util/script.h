/* Finds the commands of a shell script. A script stops at a command that fails, so a failure
 * hides nothing only where it was that one's. */
#pragma once

#include <glib.h>

/* The shell variable that names the file which a marked script makes at its last command. The file
 * of that name and ".ran" gets the index of each marked command that runs, on a line. */
#define SCRIPT_END_VARIABLE "mpitally_end"

typedef struct {
    /* Whether anything may follow its failure all the same: it is in a loop or a function, say. */
    gboolean has_no_end;
    gboolean is_alone;  /* it is the whole script */
    gboolean is_unread; /* the script was not understood */
    gsize start;
    gsize end;
} LastCommand;

typedef enum {
    COMMAND_WORKS,    /* anything but the following */
    COMMAND_IS_PLAIN, /* echo, cd, rm: it runs no test, and decides nothing */
    COMMAND_SETS,     /* only variables or redirections */
    COMMAND_ASKS,     /* test, grep */
    COMMAND_LEAVES,   /* exit, break */
} CommandRole;

/* A simple command or a pipe. */
typedef struct {
    gsize start;
    gsize end;
    CommandRole role;
    gboolean is_conditional; /* whether it runs may depend on how another ended */
    gboolean is_handler;     /* it follows "||" */
    gboolean is_checked;     /* -e lets it fail */
    gboolean is_nested;
    gboolean repeats;     /* it is in a loop or a function */
    gboolean is_call;     /* of one of the script's functions */
    gboolean is_compound; /* its end is not sure enough for a mark */
} ScriptCommand;

LastCommand script_last_command(const char *script);
/* Of ScriptCommand, which the caller frees; NULL for a script that is not understood. */
GArray *script_commands(const char *script);
gboolean script_command_is_marked(const ScriptCommand *command);
/* The script, changed to tell how far it came, which the caller frees; or NULL for no change. */
char *script_mark(const char *script);
