/* An order is one text with all that the forge had to say about it; an intent is what one of its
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
    const ParsedCommand *typed;
    CommandOutcome outcome; /* starts as done */
    char *detail;           /* for the record and, when it is refused, for the reply */
    char *name;             /* what typed->name turned out to mean, or NULL */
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

CommandAction *action_new(const ParsedCommand *typed);
void action_free(gpointer intent);
/* These set the outcome and the detail; format is that of phrase_new. A refusal gets a reply. */
void action_accept(CommandAction *intent, const char *format, ...) G_GNUC_PRINTF(2, 3);
void action_refuse(CommandAction *intent, const char *format, ...) G_GNUC_PRINTF(2, 3);
void action_ignore(CommandAction *intent, const char *format, ...) G_GNUC_PRINTF(2, 3);
void action_add_change(CommandAction *intent, WriteKind kind, const char *text, gboolean present);
/* Equal for commands that do the same. The caller frees it. */
char *action_meaning(const CommandAction *intent);

/* The table's functions. */
void decide_retest(const CommandContext *order, CommandAction *intent);
void decide_retest_failed(const CommandContext *order, CommandAction *intent);
void decide_test(const CommandContext *order, CommandAction *intent);
void decide_bisect(const CommandContext *order, CommandAction *intent);
void decide_cancel(const CommandContext *order, CommandAction *intent);
void decide_milestone(const CommandContext *order, CommandAction *intent);
void decide_label(const CommandContext *order, CommandAction *intent);
void decide_nolabel(const CommandContext *order, CommandAction *intent);
void decide_assign(const CommandContext *order, CommandAction *intent);
void decide_unassign(const CommandContext *order, CommandAction *intent);
void decide_reviewer(const CommandContext *order, CommandAction *intent);
void decide_thumbs(const CommandContext *order, CommandAction *intent);
void decide_list(const CommandContext *order, CommandAction *intent);
void decide_help(const CommandContext *order, CommandAction *intent);

/* Whether the command may run the pull request's head. If not, it has refused the intent. */
gboolean approval_check(const CommandContext *order, CommandAction *intent);
/* Sets intent->custom from a custom form, or refuses the intent. */
gboolean form_check(const JobConfig *job, CommandAction *intent);
/* The automatic jobs and those asked for before: an array of borrowed const JobConfig *. */
GPtrArray *testing_usual_jobs(const RepoContext *repo_context, gint64 number, const char *base_ref);
/* Whether this site answers that command at all. */
gboolean command_is_offered(const Command *command, const RepoConfig *repo);
/* Decides the order's commands, and records them with their effects. Call it in a transaction. */
void order_carry_out(const CommandContext *order, gint64 now_ms);
