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

GPtrArray *testing_usual_jobs(const RepoContext *repo_context, gint64 number, const char *base_ref)
{
    GPtrArray *jobs = repo_automatic_jobs(repo_context->repo, base_ref);
    g_auto(GStrv) asked = requests_asked_jobs(repo_context->store, repo_context->repo_id, number);

    add_named(jobs, repo_context->repo, asked, base_ref);
    return jobs;
}

static GPtrArray *failed_jobs(const CommandContext *order, gboolean only_new)
{
    const RepoContext *repo_context = order->repo_context;
    GPtrArray *jobs = g_ptr_array_new();
    g_auto(GStrv) names = requests_failed_jobs(repo_context->store, repo_context->repo_id,
                                               order->pull->number, order->pull->head, only_new);

    add_named(jobs, repo_context->repo, names, order->pull->base_ref);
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

static void accept_run(CommandAction *intent)
{
    if (intent->jobs->len == 1)
        action_accept(intent, "Asked for %s.", ((JobConfig *)intent->jobs->pdata[0])->spec->name);
    else
        action_accept(intent, "Asked for %d jobs.", (int)intent->jobs->len);
}

void decide_retest(const CommandContext *order, CommandAction *intent)
{
    const char *parts = intent->typed->name, *base_ref = order->pull->base_ref;

    intent->jobs = keep_with_parts(
        testing_usual_jobs(order->repo_context, order->pull->number, base_ref), parts);
    if (intent->jobs->len == 0 && parts) {
        g_ptr_array_unref(intent->jobs);
        intent->jobs =
            keep_with_parts(repo_select_jobs(order->repo_context->repo, base_ref, "*"), parts);
    }
    if (intent->jobs->len == 0 && parts)
        action_refuse(intent, "No job for %s has the part %s; %s lists the jobs.", base_ref, parts,
                      "test:?");
    else if (intent->jobs->len == 0)
        action_refuse(intent, "No job runs by itself for %s; %s lists the jobs.", base_ref,
                      "test:?");
    else if (approval_check(order, intent))
        accept_run(intent);
}

void decide_retest_failed(const CommandContext *order, CommandAction *intent)
{
    intent->jobs = keep_with_parts(failed_jobs(order, FALSE), intent->typed->name);
    intent->failed_only = TRUE;
    if (intent->jobs->len == 0)
        action_refuse(intent, "Nothing has failed on this head; %s runs everything.", "bot:retest");
    else if (approval_check(order, intent))
        accept_run(intent);
}

static void refuse_unknown_job(const CommandContext *order, CommandAction *intent)
{
    const char *name = intent->typed->name;
    g_autoptr(GPtrArray) elsewhere = repo_select_jobs(order->repo_context->repo, NULL, name);
    const char *nearest = repo_nearest_job(order->repo_context->repo, name);
    g_autofree char *line = g_strconcat("test:", nearest ? nearest : "?", NULL);

    if (elsewhere->len > 0)
        action_refuse(intent, "%s is not for pull requests into %s.", name, order->pull->base_ref);
    else if (nearest)
        action_refuse(intent, "There is no job %s. Did you mean %s?", name, line);
    else
        action_refuse(intent, "There is no job %s; %s lists the jobs.", name, line);
}

void decide_test(const CommandContext *order, CommandAction *intent)
{
    intent->jobs =
        repo_select_jobs(order->repo_context->repo, order->pull->base_ref, intent->typed->name);
    if (intent->jobs->len == 0)
        refuse_unknown_job(order, intent);
    else if (form_check(intent->jobs->pdata[0], intent) && approval_check(order, intent))
        accept_run(intent);
}

void decide_bisect(const CommandContext *order, CommandAction *intent)
{
    const RepoContext *repo_context = order->repo_context;
    const char *only = intent->typed->only;
    g_autoptr(GPtrArray) failed = failed_jobs(order, TRUE);

    intent->kind = RUN_BISECT;
    intent->jobs = g_ptr_array_new();
    for (guint i = 0; i < failed->len && intent->jobs->len == 0; i++) {
        JobConfig *job = failed->pdata[i];
        if (!only || poll_state_has_new_failure(repo_context->store, repo_context->repo_id,
                                                order->pull->number, order->pull->head,
                                                job->spec->name, only))
            g_ptr_array_add(intent->jobs, job);
    }
    if (failed->len == 0)
        action_refuse(intent, "This head has no new failure to look for.");
    else if (intent->jobs->len == 0)
        action_refuse(intent, "No new failure on this head fits %s.", only);
    else if (approval_check(order, intent))
        accept_run(intent);
}

void decide_cancel(const CommandContext *order G_GNUC_UNUSED, CommandAction *intent)
{
    intent->cancels = TRUE;
}
