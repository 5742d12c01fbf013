/* The commands that start and stop runs. */
#include "bot/commands/dispatch.h"
#include "bot/store/poll_state.h"

#include <string.h>

/* Adds those of the named jobs that the configuration still has for this base. */
static void add_named(GPtrArray *jobs, const RepoConfig *repo, char *const *names,
                      const char *base_ref)
{
    for (; *names; names++) {
        const JobConfig *job = repo_find_job(repo, *names);
        if (job && job->custom->len == 0 && job_config_applies(job, base_ref) &&
            !g_ptr_array_find(jobs, job, NULL))
            g_ptr_array_add(jobs, (gpointer)job);
    }
}

GPtrArray *commands_usual_jobs(const RepoContext *site, gint64 number, const char *head,
                               const char *base_ref)
{
    GPtrArray *jobs = repo_automatic_jobs(site->repo, base_ref);
    g_auto(GStrv) asked = requests_asked_jobs(site->store, site->repo_id, number, head);

    add_named(jobs, site->repo, asked, base_ref);
    return jobs;
}

static GPtrArray *failed_jobs(const CommandContext *context, gboolean only_new)
{
    const RepoContext *site = context->site;
    GPtrArray *jobs = g_ptr_array_new();
    g_auto(GStrv) names = requests_failed_jobs(site->store, site->repo_id, context->pull->number,
                                               context->pull->head, only_new);

    add_named(jobs, site->repo, names, context->pull->base_ref);
    return jobs;
}

/* Keeps the jobs whose names hold each of the parts; all of them where parts is NULL. */
static GPtrArray *keep_with_parts(GPtrArray *jobs, const char *parts)
{
    g_autofree char *lower = g_ascii_strdown(parts ? parts : "", -1);
    g_auto(GStrv) wanted = g_strsplit(lower, "/", -1);

    for (guint i = jobs->len; i-- > 0;) {
        g_autofree char *name = g_ascii_strdown(((JobConfig *)jobs->pdata[i])->spec->name, -1);
        g_auto(GStrv) held = g_strsplit(name, "/", -1);
        char **part = wanted;
        while (*part && g_strv_contains((const char *const *)held, *part))
            part++;
        if (*part)
            g_ptr_array_remove_index(jobs, i);
    }
    return jobs;
}

static void accept_run(CommandAction *action)
{
    if (action->jobs->len == 1)
        action_accept(action, "Asked for %s.", ((JobConfig *)action->jobs->pdata[0])->spec->name);
    else
        action_accept(action, "Asked for %d jobs.", (int)action->jobs->len);
}

void decide_retest(const CommandContext *context, CommandAction *action)
{
    const char *parts = action->parsed->name, *base_ref = context->pull->base_ref;

    action->jobs = keep_with_parts(
        commands_usual_jobs(context->site, context->pull->number, NULL, base_ref), parts);
    if (action->jobs->len == 0 && parts) {
        g_ptr_array_unref(action->jobs);
        action->jobs = keep_with_parts(repo_select_jobs(context->site->repo, base_ref, "*"), parts);
    }
    if (action->jobs->len == 0 && parts)
        action_refuse(action, "No job for %s has the part %s; %s lists the jobs.", base_ref, parts,
                      "test:?");
    else if (action->jobs->len == 0)
        action_refuse(action, "No job runs by itself for %s; %s lists the jobs.", base_ref,
                      "test:?");
    else if (approval_check(context, action))
        accept_run(action);
}

void decide_retest_failed(const CommandContext *context, CommandAction *action)
{
    action->jobs = keep_with_parts(failed_jobs(context, FALSE), action->parsed->name);
    action->failed_only = TRUE;
    if (action->jobs->len == 0)
        action_refuse(action, "Nothing has failed on this head; %s runs everything.", "bot:retest");
    else if (approval_check(context, action))
        accept_run(action);
}

static void refuse_unknown_job(const CommandContext *context, CommandAction *action)
{
    const char *name = action->parsed->name;
    g_autoptr(GPtrArray) elsewhere = repo_select_jobs(context->site->repo, NULL, name);
    const char *nearest = repo_nearest_job(context->site->repo, name);
    g_autofree char *line = g_strconcat("test:", nearest ? nearest : "?", NULL);

    if (elsewhere->len > 0)
        action_refuse(action, "%s is not for pull requests into %s.", name,
                      context->pull->base_ref);
    else if (nearest)
        action_refuse(action, "There is no job %s. Did you mean %s?", name, line);
    else
        action_refuse(action, "There is no job %s; %s lists the jobs.", name, line);
}

void decide_test(const CommandContext *context, CommandAction *action)
{
    action->jobs =
        repo_select_jobs(context->site->repo, context->pull->base_ref, action->parsed->name);
    if (action->jobs->len == 0)
        refuse_unknown_job(context, action);
    else if (custom_params_check(action->jobs->pdata[0], action) && approval_check(context, action))
        accept_run(action);
}

void decide_bisect(const CommandContext *context, CommandAction *action)
{
    const RepoContext *site = context->site;
    const char *only = action->parsed->only;
    g_autoptr(GPtrArray) failed = failed_jobs(context, TRUE);

    action->kind = RUN_BISECT;
    action->jobs = g_ptr_array_new();
    for (guint i = 0; i < failed->len && action->jobs->len == 0; i++) {
        JobConfig *job = failed->pdata[i];
        if (!only || poll_state_has_new_failure(site->store, site->repo_id, context->pull->number,
                                                context->pull->head, job->spec->name, only))
            g_ptr_array_add(action->jobs, job);
    }
    if (failed->len == 0)
        action_refuse(action, "This head has no new failure to look for.");
    else if (action->jobs->len == 0)
        action_refuse(action, "No new failure on this head matches %s.", only);
    else if (approval_check(context, action))
        accept_run(action);
}

void decide_cancel(const CommandContext *context G_GNUC_UNUSED, CommandAction *action)
{
    action->cancels = TRUE;
}
