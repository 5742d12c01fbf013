/* Reading one command out of a line, for the comment parser alone. */
#pragma once

#include "bot/commands/parse/comment.h"

typedef enum { OPENER_BOT, OPENER_TEST, OPENER_PHRASE, OPENER_THUMB } Opener;

/* Something in a line that looks like a command, wherever it stands. */
typedef struct {
    Opener opener;
    const char *start;
    const char *rest;     /* after the verb */
    ParsedCommand *typed; /* NULL where it is for another site or bot */
    gboolean spaced;      /* written "bot: x" or "test: x", as prose also is */
    gboolean tidy; /* only its arguments lie between it and the next, or the end of the line */
} Candidate;

/* Whether a command starts here. If so, fills candidate in; its typed is then the caller's. */
gboolean verb_read(const char *at, const CommentRules *rules, Candidate *candidate);

/* Reads what lies between candidate->rest and end, and sets tidy. */
void arguments_read(Candidate *candidate, const char *end, const CommentRules *rules);
/* Reads one of the lines below a custom form. */
void arguments_read_form(ParsedCommand *typed, const char *line);

ParsedCommand *typed_new(const Command *command);
/* Accepts NULL. */
void typed_free(gpointer typed);
/* Sets the mistake, unless there is one. In format, each %s is shown as a code span. */
void typed_mistake(ParsedCommand *typed, const char *format, ...) G_GNUC_PRINTF(2, 3);
