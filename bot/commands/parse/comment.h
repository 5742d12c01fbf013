/* The comment parser: text in, typed commands out. It knows no jobs, labels or people. */
#pragma once

#include "bot/commands/parse/command.h"

#define COMMENT_MAX_COMMANDS 50
#define COMMENT_MAX_REPEAT 100

typedef struct {
    char *key; /* "args" for the rest of the test: line */
    char *value;
} FormValue;

/* The strings are valid UTF-8, and NULL where nothing was typed. */
typedef struct {
    const Command *command; /* after a mistake, the one that was probably meant */
    char *text;             /* as typed */
    char *mistake;          /* a sentence of Markdown; then nothing below counts */
    /* A job, a user, a reason or a PART. For a label or milestone, unless it was quoted, all that
     * is left of the line, of which the name is the start. */
    char *name;
    gboolean quoted;
    gboolean ends_line; /* the command counts only if all of name is the name */
    char *sha;          /* lower case, perhaps abbreviated */
    char *only;
    int repeat;      /* or 0 */
    int shake;       /* or 0 */
    GPtrArray *form; /* of FormValue *; NULL unless this is a custom form */
} ParsedCommand;

typedef struct {
    const Command *table; /* ends with a row whose name is NULL */
    const char *site;
    gboolean anywhere;      /* commands count in mid-sentence too */
    char *const *form_jobs; /* the jobs that take the custom form, or NULL */
} CommentRules;

/* The commands for this site, in order, from arbitrary bytes: an array of ParsedCommand * that the
 * caller frees. It has at most one more than COMMENT_MAX_COMMANDS: a mistake that names the limit.
 */
GPtrArray *comment_parse(const char *body, gsize len, const CommentRules *rules);
/* Whether a pull request asks to have no automatic runs. */
gboolean comment_skips_ci(const char *title, const char *description, const CommentRules *rules);
