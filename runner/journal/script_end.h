/* Whether a suite's script did all that it was to do before it failed. */
#pragma once

#include "mpitally/parser.h"
#include "runner/journal/reader.h"

/* What the agent saw. Zeroed is nothing. */
typedef struct {
    gboolean came_to_end;     /* of a script that was marked */
    gboolean all_folders_ran; /* as in ParserEnd */
    char *ran;        /* the indexes of the marked commands that ran, each between newlines */
    GPtrArray *files; /* of CalledFile *; or NULL */
} ScriptEnd;

/* These take the bodies of RECORD_SCRIPT and RECORD_CALLED. */
void script_end_take(ScriptEnd *end, const char *body);
void script_end_take_file(ScriptEnd *end, const char *body, gsize len);
void script_end_clear(ScriptEnd *end);
/* Why tests of the suite may not have run, which the caller frees; or NULL. make_failures is of
 * MakeFailure *, or NULL. */
char *script_end_doubt(const ScriptEnd *end, const JournalOptions *options, const Suite *suite,
                       const GPtrArray *make_failures);
