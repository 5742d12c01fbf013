/* Whether a suite's script did all that it was to do before it failed. */
#pragma once

#include "runner/journal/reader.h"

/* What the agent saw. Zeroed is nothing. */
typedef struct {
    gboolean came_to_end;     /* of a script that was marked */
    gboolean all_folders_ran; /* as in ParserEnd */
    char *called;             /* the text of the file that its last command ran, or NULL */
} ScriptEnd;

/* Why tests of the suite may not have run, which the caller frees; or NULL. */
char *script_end_doubt(const ScriptEnd *end, const JournalOptions *options, const Suite *suite);
