/* The statuses of a subject's commits, and a pull request's comment. commit_status.c decides for
 * one subject; here the worst is taken across variants and across subjects that share a commit. The
 * statuses of a commit do not depend on which of them asks. */
#include "bot/sync/desired.h"

#include <string.h>

#include "bot/forge/statuses.h"
#include "bot/report/failure_groups.h"
#include "bot/report/headlines.h"
#include "bot/report/markdown/comment.h"
#include "bot/report/markdown/markdown.h"
#include "bot/report/status_text.h"
#include "bot/store/queue_entries.h"
#include "bot/store/view.h"
#include "mpitally/util/text.h"

#define ANNOTATION_LINES 20

/* A subject that has runs on a commit. */
typedef struct {
    PullStatus *pull_status;
    /* Open or queued, and still at that commit. Others count only where no live one speaks: nobody
     * can rerun their jobs, so a cancelled one would keep the commit red for good. */
    gboolean live;
} SubjectStatus;

/* The worst of one job name so far. */
typedef struct {
    const SubjectStatus *subject;
    const JobHistory *history;
} Worst;

typedef struct {
    Store *store;
    const Config *config;
    const RepoConfig *repo;
    gint64 repo_id;
    DesiredState *desired;
} Builder;

void desired_state_free(DesiredState *desired)
{
    if (!desired)
        return;
    g_ptr_array_unref(desired->statuses);
    g_ptr_array_unref(desired->replacements);
    g_free(desired->comment);
    g_free(desired);
}

/* shared_by is the pull request that it is about, where others have that commit too; else 0. */
static CommitStatus *status_new(const Builder *builder, const char *sha, const char *context,
                                StatusState state, const ReportJob *job, gint64 shared_by,
                                const char *text)
{
    const char *public_url = builder->config->web.public_url;
    g_autofree char *line =
        shared_by ? g_strdup_printf("#%" G_GINT64_FORMAT ": %s", shared_by, text) : g_strdup(text);
    CommitStatus *status =
        commit_status_new(sha, context, state == STATUS_NONE ? STATUS_ERROR : state, line);

    if (job && public_url)
        status->url = g_strdup_printf("%s/runs/%" G_GINT64_FORMAT, public_url, job->run_id);
    return status;
}

static gboolean any_vouches(const GArray *subjects, const char *job, const char *base_ref)
{
    for (guint i = 0; i < subjects->len; i++) {
        if (pull_status_vouches(g_array_index(subjects, SubjectStatus, i).pull_status, job,
                                base_ref))
            return TRUE;
    }
    return FALSE;
}

/* A commit's success shows on every pull request that has it as its head, so it must hold for the
 * base of each. If not, adds a pending status instead and returns TRUE. job is NULL for the site.
 */
static gboolean hold_success(Builder *builder, const char *sha, const char *context,
                             const GArray *subjects, const char *job)
{
    g_autoptr(GPtrArray) pulls = view_open_pulls_at(builder->store, builder->repo_id, sha);
    const JobConfig *config = job ? repo_find_job(builder->repo, job) : NULL;

    for (guint i = 0; i < pulls->len; i++) {
        const PullView *pull = pulls->pdata[i];
        if (config && !job_config_applies(config, pull->base_ref))
            continue;
        if (any_vouches(subjects, job, pull->base_ref))
            continue;
        g_autofree char *text = g_strconcat("not tested against ", pull->base_ref, NULL);
        g_ptr_array_add(
            builder->desired->statuses,
            status_new(builder, sha, context, STATUS_PENDING, NULL, pull->number, text));
        return TRUE;
    }
    return FALSE;
}

/* Borrowed and still without a message; NULL where the place is not one in the tree, or is taken.
 */
static Annotation *add_annotation(CommitStatus *status, const ReportFinding *finding,
                                  const char *path, int line)
{
    while (path && g_str_has_prefix(path, "./"))
        path += 2;
    if (!path || !*path || *path == '/' || strstr(path, "../") || line < 1)
        return NULL;
    if (status->annotations->len == FORGE_MAX_ANNOTATIONS)
        return NULL;
    g_autofree char *title = text_line(finding->label, -1, 200);
    for (guint i = 0; i < status->annotations->len; i++) {
        const Annotation *other = status->annotations->pdata[i];
        if (other->line == line && !strcmp(other->path, path) && !strcmp(other->title, title))
            return NULL;
    }
    Annotation *annotation = g_new(Annotation, 1);
    *annotation = (Annotation){.path = g_strdup(path),
                               .line = line,
                               .title = g_steal_pointer(&title),
                               .blocking = finding->blocking};
    g_ptr_array_add(status->annotations, annotation);
    return annotation;
}

static void add_annotations(CommitStatus *status, const ReportJob *job)
{
    for (guint i = 0; i < job->failures->len; i++) {
        const ReportFinding *finding = job->failures->pdata[i];
        const Evidence *evidence = report_evidence(finding->test);
        if (finding->verdict == VERDICT_KNOWN)
            continue;
        Annotation *annotation = add_annotation(status, finding, evidence->file, evidence->line);
        if (!annotation)
            continue;
        g_autofree char *shown = describe_evidence(finding, ANNOTATION_LINES);
        annotation->message = g_strconcat(shown, *finding->note ? "\n" : NULL, finding->note, NULL);
    }
    for (guint i = 0; i < job->remarks->len; i++) {
        const ReportFinding *remark = job->remarks->pdata[i];
        Annotation *annotation = add_annotation(status, remark, remark->file, remark->line);
        if (annotation)
            annotation->message = g_strdup(remark->note);
    }
}

static gboolean shows_failure(const ReportJob *job)
{
    if (job->state != STATE_RUNNING)
        return FALSE;
    for (guint i = 0; i < job->provisional->len; i++) {
        if (((const ProvisionalFailure *)job->provisional->pdata[i])->message)
            return TRUE;
    }
    return job->failures->len && finding_is_urgent(job->failures->pdata[0]);
}

static void add_job_status(Builder *builder, const char *sha, const Worst *worst,
                           const GArray *subjects)
{
    const JobHistory *history = worst->history;
    const ReportJob *job = history->decider;
    const PullStatus *pull = worst->subject->pull_status;
    g_autofree char *context = g_strconcat(builder->config->site, "/", job->name, NULL);

    if (history->state == STATUS_SUCCESS &&
        hold_success(builder, sha, context, subjects, job->name))
        return;
    g_autofree char *text = status_text_job(pull, history);
    CommitStatus *status = status_new(builder, sha, context, history->state, job,
                                      subjects->len > 1 ? pull->pr : 0, text);

    status->cancelled =
        !history->stale && history->state == STATUS_ERROR && job->state == STATE_CANCELLED;
    status->job_id = job->id;
    status->has_failure = !history->stale && shows_failure(job);
    builder->desired->has_failure |= status->has_failure;
    status->summary = history->stale ? quoting_markdown.prose(status->description)
                                     : comment_job_summary(builder->repo, job);
    if (!history->stale && !job_state_is_open(job->state))
        add_annotations(status, job);
    g_ptr_array_add(builder->desired->statuses, status);
}

/* A live subject goes before the others, then the worse state, then the later job. */
static gboolean is_worse(const Worst *a, const Worst *b)
{
    if (a->subject->live != b->subject->live)
        return a->subject->live;
    if (a->history->state != b->history->state)
        return a->history->state > b->history->state;
    return a->history->decider->id > b->history->decider->id;
}

static void add_job_statuses(Builder *builder, const char *sha, const GArray *subjects)
{
    g_autoptr(GPtrArray) worsts = g_ptr_array_new_with_free_func(g_free);
    /* A forge's contexts ignore case. */
    g_autoptr(GHashTable) by_name = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);

    for (guint i = 0; i < subjects->len; i++) {
        const SubjectStatus *subject = &g_array_index(subjects, SubjectStatus, i);
        for (guint j = 0; j < subject->pull_status->histories->len; j++) {
            Worst next = {subject, subject->pull_status->histories->pdata[j]};
            if (next.history->state == STATUS_NONE)
                continue;
            g_autofree char *name = g_ascii_strdown(next.history->decider->name, -1);
            Worst *worst = g_hash_table_lookup(by_name, name);
            if (!worst) {
                worst = g_new0(Worst, 1);
                g_ptr_array_add(worsts, worst);
                g_hash_table_insert(by_name, g_steal_pointer(&name), worst);
            }
            if (!worst->history || is_worse(&next, worst))
                *worst = next;
        }
    }
    for (guint i = 0; i < worsts->len; i++)
        add_job_status(builder, sha, worsts->pdata[i], subjects);
}

static void add_site_status(Builder *builder, const char *sha, const GArray *subjects)
{
    const SubjectStatus *worst = &g_array_index(subjects, SubjectStatus, 0);
    const JobHistory *cause = NULL;

    for (guint i = 1; i < subjects->len; i++) {
        const SubjectStatus *subject = &g_array_index(subjects, SubjectStatus, i);
        if (subject->live != worst->live ? subject->live
                                         : subject->pull_status->state > worst->pull_status->state)
            worst = subject;
    }
    const PullStatus *pull_status = worst->pull_status;
    if (pull_status->state == STATUS_SUCCESS &&
        hold_success(builder, sha, builder->config->site, subjects, NULL))
        return;
    gboolean cancelled = pull_status->state == STATUS_ERROR && pull_status->missing->len == 0;
    for (guint i = 0; i < pull_status->histories->len; i++) {
        const JobHistory *history = pull_status->histories->pdata[i];
        if (!cause || history->state > cause->state ||
            (history->state == cause->state && history->decider->id > cause->decider->id))
            cause = history;
        cancelled &= history->state != STATUS_ERROR || history->decider->state == STATE_CANCELLED;
    }

    g_autofree char *text = status_text_site(pull_status);
    CommitStatus *status =
        status_new(builder, sha, builder->config->site, pull_status->state, cause->decider,
                   subjects->len > 1 ? pull_status->pr : 0, text);
    status->cancelled = cancelled;
    g_ptr_array_add(pull_status->state == STATUS_NONE ? builder->desired->replacements
                                                      : builder->desired->statuses,
                    status);
}

static void subject_status_clear(gpointer data)
{
    pull_status_free(((SubjectStatus *)data)->pull_status);
}

static void add_statuses(Builder *builder, const char *sha, const GPtrArray *jobs)
{
    g_autoptr(GArray) subjects = g_array_new(FALSE, FALSE, sizeof(SubjectStatus));
    g_autoptr(GHashTable) seen = g_hash_table_new(g_int64_hash, g_int64_equal);

    g_array_set_clear_func(subjects, subject_status_clear);
    for (guint i = 0; i < jobs->len; i++) {
        ReportJob *job = jobs->pdata[i];
        if (!g_hash_table_add(seen, &job->pr))
            continue;
        g_autoptr(PullView) pull = view_pull(builder->store, builder->repo_id, job->pr);
        SubjectStatus subject = {
            pull_status_new(jobs, builder->repo, job->pr, pull ? pull->base_ref : NULL),
            pull && pull->open && g_strcmp0(pull->head, sha) == 0};
        g_array_append_val(subjects, subject);
    }
    /* A commit that is queued again is tested again, and only the latest entry counts. */
    g_autoptr(GArray) ids =
        view_commit_runs(builder->store, builder->repo_id, sha, SUBJECT_QUEUE_ENTRY);
    g_autoptr(Report) entry =
        ids->len
            ? view_run(builder->store, g_array_index(ids, gint64, ids->len - 1), REPORT_FAILURES)
            : NULL;
    if (entry) {
        SubjectStatus subject = {
            pull_status_new(entry->jobs, builder->repo, entry->pr, entry->branch),
            queue_entries_is_present(builder->store, entry->id)};
        g_array_append_val(subjects, subject);
    }
    if (subjects->len == 0)
        return;
    add_job_statuses(builder, sha, subjects);
    add_site_status(builder, sha, subjects);
}

static void add_current_head(Builder *builder, const PullView *pull)
{
    g_autoptr(GPtrArray) jobs =
        view_commit_jobs(builder->store, builder->repo_id, pull->head, REPORT_FAILURES);
    g_autoptr(PullStatus) pull_status =
        pull_status_new(jobs, builder->repo, pull->number, pull->base_ref);
    CommentInput input = {builder->store,   builder->config, builder->repo,
                          builder->repo_id, pull->head,      pull_status};
    gboolean waits = FALSE;

    headlines_choose(builder->store, jobs);
    add_statuses(builder, pull->head, jobs);
    builder->desired->comment = comment_write(&input, &waits);
    builder->desired->final = !pull_status->unfinished && !waits;
}

static void add_commit(Builder *builder, const char *sha)
{
    g_autoptr(GPtrArray) jobs =
        view_commit_jobs(builder->store, builder->repo_id, sha, REPORT_FAILURES);

    headlines_choose(builder->store, jobs);
    add_statuses(builder, sha, jobs);
}

DesiredState *desired_state_build(Store *store, const Config *config, const RepoConfig *repo,
                                  Subject subject, gint64 id, char *const *other_heads,
                                  GError **error)
{
    g_autoptr(DesiredState) desired = g_new(DesiredState, 1);

    *desired = (DesiredState){.final = TRUE,
                              .statuses = g_ptr_array_new_with_free_func(commit_status_free),
                              .replacements = g_ptr_array_new_with_free_func(commit_status_free)};
    store_begin_read(store);
    Builder builder = {store, config, repo, store_repo_id(store, repo->name, FALSE), desired};
    g_autoptr(PullView) pull =
        subject == SUBJECT_PULL ? view_pull(store, builder.repo_id, id) : NULL;
    g_autoptr(Report) run = subject == SUBJECT_PULL ? NULL : view_run(store, id, REPORT_COUNTS);

    if (pull && pull->head)
        add_current_head(&builder, pull);
    if (run) {
        add_commit(&builder, run->head);
        desired->final = !job_state_is_open(run->state);
    }
    for (; other_heads && *other_heads; other_heads++)
        add_commit(&builder, *other_heads);
    return store_commit(store, error) ? g_steal_pointer(&desired) : NULL;
}
