/* Finds the last command of a shell script. A script stops at a command that fails, so a failure
 * hides nothing only where it was that one's. */
#pragma once

#include <glib.h>

/* The shell variable that names the file which a marked script makes. */
#define SCRIPT_END_VARIABLE "mpitally_end"

typedef struct {
    /* Whether anything may follow its failure all the same: it is in a loop or a function, say. */
    gboolean has_no_end;
    gboolean is_alone; /* it is the whole script */
    gsize start;
    gsize end;
} LastCommand;

LastCommand script_last_command(const char *script);
/* The script, changed to make a file when it comes to its last command. The caller frees it. */
char *script_mark_end(const char *script, const LastCommand *last);
/* The path of the file that the last command runs, if that may be a script; else NULL. The caller
 * frees it. */
char *script_called_file(const char *script, const LastCommand *last);
/* Whether that file runs under -e, whatever it says itself. */
gboolean script_hands_on_errexit(const char *script, const LastCommand *last);
/* Whether it may come to its end and yet leave out tests behind a failure of the harness of that
 * format, as "a && b" and "break" do. */
gboolean script_may_pass_over(const char *script, const char *format);
/* For a script that cannot be marked: whether it may leave at a failure of the harness of that
 * format with more still to do. */
gboolean script_may_stop_early(const char *script, const char *format, gboolean has_errexit);
