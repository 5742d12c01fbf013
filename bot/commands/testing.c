/* The commands that start and stop runs. */
#include "bot/commands/order.h"
#include "bot/store/sightings.h"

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

GPtrArray *testing_usual_jobs(const Desk *desk, gint64 number, const char *base_ref)
{
    GPtrArray *jobs = repo_automatic_jobs(desk->repo, base_ref);
    g_auto(GStrv) asked = requests_asked_jobs(desk->store, desk->repo_id, number);

    add_named(jobs, desk->repo, asked, base_ref);
    return jobs;
}

static GPtrArray *failed_jobs(const Order *order, gboolean only_new)
{
    const Desk *desk = order->desk;
    GPtrArray *jobs = g_ptr_array_new();
    g_auto(GStrv) names = requests_failed_jobs(desk->store, desk->repo_id, order->pull->number,
                                               order->pull->head, only_new);

    add_named(jobs, desk->repo, names, order->pull->base_ref);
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

static void accept_run(Plan *plan)
{
    if (plan->jobs->len == 1)
        plan_accept(plan, "Asked for %s.", ((JobConfig *)plan->jobs->pdata[0])->spec->name);
    else
        plan_accept(plan, "Asked for %d jobs.", (int)plan->jobs->len);
}

void plan_retest(const Order *order, Plan *plan)
{
    const char *parts = plan->typed->name, *base_ref = order->pull->base_ref;

    plan->jobs =
        keep_with_parts(testing_usual_jobs(order->desk, order->pull->number, base_ref), parts);
    if (plan->jobs->len == 0 && parts) {
        g_ptr_array_unref(plan->jobs);
        plan->jobs = keep_with_parts(repo_select_jobs(order->desk->repo, base_ref, "*"), parts);
    }
    if (plan->jobs->len == 0 && parts)
        plan_refuse(plan, "No job for %s has the part %s; %s lists the jobs.", base_ref, parts,
                    "test:?");
    else if (plan->jobs->len == 0)
        plan_refuse(plan, "No job runs by itself for %s; %s lists the jobs.", base_ref, "test:?");
    else if (approval_check(order, plan))
        accept_run(plan);
}

void plan_retest_failed(const Order *order, Plan *plan)
{
    plan->jobs = keep_with_parts(failed_jobs(order, FALSE), plan->typed->name);
    plan->failed_only = TRUE;
    if (plan->jobs->len == 0)
        plan_refuse(plan, "Nothing has failed on this head; %s runs everything.", "bot:retest");
    else if (approval_check(order, plan))
        accept_run(plan);
}

static void refuse_unknown_job(const Order *order, Plan *plan)
{
    const char *name = plan->typed->name;
    g_autoptr(GPtrArray) elsewhere = repo_select_jobs(order->desk->repo, NULL, name);
    const char *nearest = repo_nearest_job(order->desk->repo, name);
    g_autofree char *line = g_strconcat("test:", nearest ? nearest : "?", NULL);

    if (elsewhere->len > 0)
        plan_refuse(plan, "%s is not for pull requests into %s.", name, order->pull->base_ref);
    else if (nearest)
        plan_refuse(plan, "There is no job %s. Did you mean %s?", name, line);
    else
        plan_refuse(plan, "There is no job %s; %s lists the jobs.", name, line);
}

void plan_test(const Order *order, Plan *plan)
{
    plan->jobs = repo_select_jobs(order->desk->repo, order->pull->base_ref, plan->typed->name);
    if (plan->jobs->len == 0)
        refuse_unknown_job(order, plan);
    else if (form_check(plan->jobs->pdata[0], plan) && approval_check(order, plan))
        accept_run(plan);
}

void plan_bisect(const Order *order, Plan *plan)
{
    const Desk *desk = order->desk;
    const char *only = plan->typed->only;
    g_autoptr(GPtrArray) failed = failed_jobs(order, TRUE);

    plan->kind = RUN_BISECT;
    plan->jobs = g_ptr_array_new();
    for (guint i = 0; i < failed->len && plan->jobs->len == 0; i++) {
        JobConfig *job = failed->pdata[i];
        if (!only || sightings_has_new_failure(desk->store, desk->repo_id, order->pull->number,
                                               order->pull->head, job->spec->name, only))
            g_ptr_array_add(plan->jobs, job);
    }
    if (failed->len == 0)
        plan_refuse(plan, "This head has no new failure to look for.");
    else if (plan->jobs->len == 0)
        plan_refuse(plan, "No new failure on this head fits %s.", only);
    else if (approval_check(order, plan))
        accept_run(plan);
}

void plan_cancel(const Order *order G_GNUC_UNUSED, Plan *plan)
{
    plan->cancels = TRUE;
}
