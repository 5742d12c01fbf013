/* A context is one text with all that the forge had to say about it; an action is what one of its
 * commands is to do. For the files of bot/commands alone. */
#pragma once

#include "bot/commands/commands.h"
#include "bot/store/outbox.h"
#include "bot/store/requests.h"

struct CommandContext {
    const RepoContext *repo_context;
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
    RunKind kind;
    GPtrArray *jobs; /* of const JobConfig *, borrowed; or NULL */
    gboolean failed_only;
    GStrv custom;
    GArray *changes; /* of Write, whose texts it owns */
};

CommandAction *action_new(const ParsedCommand *parsed);
void action_free(gpointer action);
/* These set the outcome and the detail; format is that of reply_format. A refusal gets a reply. */
void action_accept(CommandAction *action, const char *format, ...) G_GNUC_PRINTF(2, 3);
void action_refuse(CommandAction *action, const char *format, ...) G_GNUC_PRINTF(2, 3);
void action_ignore(CommandAction *action, const char *format, ...) G_GNUC_PRINTF(2, 3);
void action_add_change(CommandAction *action, WriteKind kind, const char *text, gboolean present);
/* Equal for commands that do the same. The caller frees it. */
char *action_meaning(const CommandAction *action);

/* The table's functions. */
void decide_retest(const CommandContext *context, CommandAction *action);
void decide_retest_failed(const CommandContext *context, CommandAction *action);
void decide_test(const CommandContext *context, CommandAction *action);
void decide_bisect(const CommandContext *context, CommandAction *action);
void decide_cancel(const CommandContext *context, CommandAction *action);
void decide_milestone(const CommandContext *context, CommandAction *action);
void decide_label(const CommandContext *context, CommandAction *action);
void decide_nolabel(const CommandContext *context, CommandAction *action);
void decide_assign(const CommandContext *context, CommandAction *action);
void decide_unassign(const CommandContext *context, CommandAction *action);
void decide_reviewer(const CommandContext *context, CommandAction *action);
void decide_thumbs(const CommandContext *context, CommandAction *action);
void decide_list(const CommandContext *context, CommandAction *action);
void decide_help(const CommandContext *context, CommandAction *action);

/* Whether the command may run the pull request's head. If not, it has refused the action. */
gboolean approval_check(const CommandContext *context, CommandAction *action);
/* Sets action->custom from a custom form, or refuses the action. */
gboolean custom_params_check(const JobConfig *job, CommandAction *action);
/* The automatic jobs and those asked for before: an array of borrowed const JobConfig *. */
GPtrArray *commands_usual_jobs(const RepoContext *repo_context, gint64 number,
                               const char *base_ref);
/* Whether this site answers that command at all. */
gboolean command_is_offered(const Command *command, const RepoConfig *repo);
/* Decides the text's commands, and records them with their effects. Call it in a transaction. */
void dispatch_commands(const CommandContext *context, gint64 now_ms);
