/* Whether a script, and the project's scripts that it runs, go on after a test has failed. */
#pragma once

#include <glib.h>

#define SCRIPT_REMEDY                                                                              \
    "give each harness a suite of its own, or let the script go on, as with `|| status=1`"

/* As the agent sends it: the text is "\177ELF" for a program, and empty for a long file. */
typedef struct {
    char *path;
    char *text;
} CalledFile;

typedef struct CalledFiles CalledFiles;

/* Both are borrowed. files is of CalledFile *, or NULL; format is that of the suite's tests. */
CalledFiles *called_files_new(const GPtrArray *files, const char *format);
/* Each returns why tests may not have run, which the caller frees; or NULL. A suite's own script
 * was marked: ran is as in ScriptEnd, and it is the caller who sees to its last command. */
char *called_files_check_script(CalledFiles *called, const char *script, const char *ran);
/* For the lines of a recipe, written as one script. One that has failed stopped there. */
char *called_files_check_recipe(CalledFiles *called, const char *name, const char *script,
                                gboolean has_failed);
/* Whether a test may be among what that script runs. */
gboolean called_files_may_test(CalledFiles *called, const char *script);
void called_files_free(CalledFiles *called);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(CalledFiles, called_files_free)
