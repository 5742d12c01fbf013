/* Reading one command out of a line, for the comment parser alone. */
#pragma once

#include "bot/commands/parse/comment.h"

typedef enum { PREFIX_BOT, PREFIX_TEST, PREFIX_PHRASE, PREFIX_THUMB } CommandPrefix;

/* Something in a line that looks like a command, wherever it stands. */
typedef struct {
    const Command *table;
    CommandPrefix prefix;
    const char *start;
    const char *rest;      /* after the verb */
    ParsedCommand *parsed; /* NULL where it is for another site or bot */
    gboolean spaced;       /* written "bot: x" or "test: x", as prose also is */
    gboolean tidy; /* only its arguments lie between it and the next, or the end of the line */
} Candidate;

/* Whether a command starts here. If so, fills candidate in; its parsed is then the caller's. */
gboolean lexer_read_command(const char *at, const CommentRules *rules, Candidate *candidate);

/* Reads what lies between candidate->rest and end, and sets tidy. */
void arguments_read(Candidate *candidate, const char *end, const CommentRules *rules);
/* Reads one of the lines below a custom form. */
void arguments_read_form(ParsedCommand *parsed, const char *line);

ParsedCommand *parsed_command_new(const Command *command);
/* Accepts NULL. */
void parsed_command_free(gpointer parsed);
/* Sets the mistake, unless there is one. In format, each %s is shown as a code span. */
void parsed_command_mistake(ParsedCommand *parsed, const char *format, ...) G_GNUC_PRINTF(2, 3);
