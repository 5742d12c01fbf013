/* bot:override: lets the failures that stand on a pull request's head pass. */
#include "bot/commands/dispatch.h"
#include "bot/store/view.h"
#include "bot/triage/commit_status.h"
#include "bot/triage/override.h"
#include "bot/util/reply.h"

/* Whether the status stays short of success for a reason that no override covers. */
static gboolean has_more_to_do(const PullStatus *status)
{
    for (guint i = 0; i < status->current->len; i++) {
        const ReportJob *job = status->current->pdata[i];
        if (job->whole && job->state != STATE_PASSED && !override_may_cover(job))
            return TRUE;
    }
    return status->unfinished || status->missing->len > 0;
}

void decide_override(const CommandContext *context, CommandAction *action)
{
    const RepoContext *site = context->site;
    const ForgePull *pull = context->pull;
    g_autoptr(GPtrArray) jobs =
        view_commit_jobs(site->store, site->repo_id, pull->head, REPORT_COUNTS);
    g_autoptr(PullStatus) status = pull_status_new(jobs, site->repo, pull->number, pull->base_ref);
    int count = 0;

    for (guint i = 0; i < status->current->len; i++) {
        const ReportJob *job = status->current->pdata[i];
        if (!override_may_cover(job))
            continue;
        count += (int)override_count_blocking(job);
        g_array_append_val(action->overridden_jobs, job->id);
    }
    if (!pull->open) {
        action_refuse(action, "This pull request is closed.");
    } else if (count == 0) {
        action_refuse(action, "No finished job has a failure that blocks this head. A job that is "
                              "unfinished or could not be tested cannot be overridden.");
    } else if (!approval_is_about_head(context)) {
        action_refuse(action,
                      "Nothing was overridden, because the head may have moved since this was "
                      "written. If you have looked at the present failures, write it again.");
    } else {
        action_accept(action, count == 1 ? "Overrode %d failure." : "Overrode %d failures.", count);
        if (has_more_to_do(status))
            action->reply = reply_format("%s overrode the failures so far. Jobs that are "
                                         "unfinished or could not be tested must still pass.\n",
                                         site->config->site);
    }
}
