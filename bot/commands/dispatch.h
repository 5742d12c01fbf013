/* A context is one text with all that the forge had to say about it; an action is what one of its
 * commands is to do. For the files of bot/commands alone. */
#pragma once

#include "bot/commands/commands.h"
#include "bot/store/outbox.h"
#include "bot/store/requests.h"

struct CommandContext {
    const RepoContext *site;
    const Command *table;
    const InboxItem *item;
    const ForgePull *pull;
    GPtrArray *commands;        /* of ParsedCommand * */
    gboolean is_own;            /* a comment by the account that we write as */
    gboolean holds[ROLE_COUNT]; /* the writer's roles, of those that the commands need */
    gboolean author_is_trusted; /* the pull request's; known only where a command runs code */
    GStrv labels;               /* each NULL unless a command needs it */
    GStrv milestones;
};

struct CommandAction {
    const ParsedCommand *parsed;
    CommandOutcome outcome; /* starts as done */
    char *detail;           /* for the record and, when it is refused, for the reply */
    char *name;             /* what parsed->name turned out to mean, or NULL */
    gboolean may_recur;     /* refused for its company: an edit of that may let it through */
    char *reply;            /* Markdown to post, or NULL */
    char *said;             /* what is not to be said again once it is, or NULL */
    gboolean cancels;
    GArray *overridden_jobs; /* of gint64 */
    RunKind kind;
    GPtrArray *jobs; /* of const JobConfig *, borrowed; or NULL */
    gboolean failed_only;
    GStrv custom;
    GArray *changes; /* of Write, whose texts it owns */
};

CommandAction *action_new(const ParsedCommand *parsed);
void action_free(gpointer action);
/* Sets the outcome and the detail; format is that of reply_format. A refusal gets a reply. */
void action_conclude(CommandAction *action, CommandOutcome outcome, const char *format, ...)
    G_GNUC_PRINTF(3, 4);
#define action_accept(action, ...) action_conclude(action, OUTCOME_DONE, __VA_ARGS__)
#define action_refuse(action, ...) action_conclude(action, OUTCOME_REFUSED, __VA_ARGS__)
#define action_ignore(action, ...) action_conclude(action, OUTCOME_IGNORED, __VA_ARGS__)
void action_add_change(CommandAction *action, WriteKind kind, const char *text, gboolean present);
/* Equal for commands that do the same. The caller frees it. */
char *action_meaning(const CommandAction *action);

/* The table's functions. */
CommandDecide decide_retest, decide_retest_failed, decide_test, decide_bisect, decide_cancel,
    decide_override, decide_milestone, decide_label, decide_nolabel, decide_assign, decide_unassign,
    decide_reviewer, decide_thumbs, decide_list, decide_help;

/* Whether the command may run the pull request's head. If not, it has refused the action. */
gboolean approval_check(const CommandContext *context, CommandAction *action);
/* Whether the comment was provably written about the pull request's present head. */
gboolean approval_is_about_head(const CommandContext *context);
/* Sets action->custom from a custom form, or refuses the action. */
gboolean custom_params_check(const JobConfig *job, CommandAction *action);
/* Decides the text's commands, and records them with their effects. Call it in a transaction. */
void dispatch_commands(const CommandContext *context, gint64 now_ms);
