/* What the poller needs of the commands: finding them, and carrying them out. */
#pragma once

#include "bot/commands/parse/comment.h"
#include "bot/forge/forge.h"
#include "bot/store/inbox.h"
#include "bot/store/requests.h"

/* One repository of this site. All borrowed. */
typedef struct {
    const Config *config;
    const RepoConfig *repo;
    gint64 repo_id;
    Store *store;
    Forge *forge;
} RepoContext;

/* Ends with a row whose name is NULL. */
extern const Command command_table[];
/* The command's line in a Markdown table of command, role and effect. The caller frees it. */
char *command_describe(const Command *command);

/* The commands in a text on which this site does not stay silent: an array of ParsedCommand * that
 * the caller frees. */
GPtrArray *commands_find(const RepoContext *site, const char *body);
/* Why a pull request gets no automatic runs, whoever wrote it; static, or NULL. */
const char *commands_hold(const RepoContext *site, const ForgePull *pull);

/* Both ask the forge what they need to know, and then finish the item in one transaction with its
 * effects. After an error nothing has changed, and the item still waits. */
/* pull was fetched after the item was, and the store knows it; NULL where it is gone. */
gboolean commands_handle_text(const RepoContext *site, const InboxItem *item, const ForgePull *pull,
                              gint64 now_ms, GError **error);
gboolean commands_handle_head(const RepoContext *site, const InboxItem *item, gint64 now_ms,
                              GError **error);

/* The automatic jobs and those of requests_asked_jobs: an array of borrowed const JobConfig *. */
GPtrArray *commands_usual_jobs(const RepoContext *site, gint64 number, const char *head,
                               const char *base_ref);
/* Queues a run of jobs, which is of const JobConfig *, each in full. Returns its id. */
gint64 commands_queue_jobs(Store *store, RunRequest request, const GPtrArray *jobs, gint64 now_ms);

/* The cause of a head's item after a change of base. */
#define CAUSE_RETARGETED "new base"
