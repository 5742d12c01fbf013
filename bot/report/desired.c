/* The statuses of a pull request's commits, and its comment. standing.c decides for one pull
 * request; here the worst is taken across variants and across pull requests that share a commit.
 * The statuses of a commit do not depend on which of them asks. */
#include "bot/report/desired.h"

#include <string.h>

#include "bot/report/markdown/comment.h"
#include "bot/report/markdown/markdown.h"
#include "bot/store/view.h"
#include "mpitally/util/text.h"

#define MAX_ANNOTATIONS 50
#define ANNOTATION_LINES 20

/* A pull request that has runs on a commit. */
typedef struct {
    PullStatus *standing;
    /* Open, and still at that commit. Others count only where no live one speaks: nobody can rerun
     * their jobs, so a cancelled one would keep the commit red for good. */
    gboolean live;
} Claim;

/* The worst of one job name so far. */
typedef struct {
    const Claim *claim;
    const Lane *lane;
} Worst;

typedef struct {
    Store *store;
    const Config *config;
    const RepoConfig *repo;
    gint64 repo_id;
    Answer *answer;
} Builder;

static void annotation_free(gpointer data)
{
    Annotation *annotation = data;

    g_free(annotation->path);
    g_free(annotation->title);
    g_free(annotation->message);
    g_free(annotation);
}

CommitStatus *commit_status_new(const char *sha, const char *state, const char *description)
{
    CommitStatus *status = g_new(CommitStatus, 1);

    *status = (CommitStatus){.sha = g_strdup(sha),
                             .state = state,
                             .description = text_line(description, -1, 400),
                             .annotations = g_ptr_array_new_with_free_func(annotation_free)};
    return status;
}

void commit_status_free(gpointer data)
{
    CommitStatus *status = data;

    g_ptr_array_unref(status->annotations);
    g_free(status->sha);
    g_free(status->context);
    g_free(status->description);
    g_free(status->url);
    g_free(status->summary);
    g_free(status);
}

void answer_free(Answer *answer)
{
    if (!answer)
        return;
    g_ptr_array_unref(answer->statuses);
    g_ptr_array_unref(answer->replacements);
    g_free(answer->comment);
    g_free(answer);
}

/* job is the one that the status links to, or NULL. */
static CommitStatus *status_new(const Builder *builder, const char *sha, StatusState light,
                                const ReportJob *job, const char *description)
{
    static const char *const states[] = {"error", "success", "pending", "error", "failure"};
    const char *public_url = builder->config->web.public_url;
    CommitStatus *status = commit_status_new(sha, states[light], description);

    if (job && public_url)
        status->url = g_strdup_printf("%s/runs/%" G_GINT64_FORMAT, public_url, job->run_id);
    return status;
}

static void add_annotations(CommitStatus *status, const ReportJob *job)
{
    g_autoptr(GHashTable) seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);

    for (guint i = 0; i < job->failures->len && status->annotations->len < MAX_ANNOTATIONS; i++) {
        const ReportFinding *finding = job->failures->pdata[i];
        const Evidence *evidence = report_evidence(finding->test);
        const char *path = evidence->file;
        while (path && g_str_has_prefix(path, "./"))
            path += 2;
        if (!path || !*path || *path == '/' || strstr(path, "../") || evidence->line < 1 ||
            finding->blame == VERDICT_KNOWN ||
            !g_hash_table_add(seen,
                              g_strdup_printf("%s:%d:%s", path, evidence->line, finding->label)))
            continue;
        g_autofree char *shown = words_evidence(finding, ANNOTATION_LINES);
        Annotation *annotation = g_new(Annotation, 1);
        *annotation = (Annotation){
            .path = g_strdup(path),
            .line = evidence->line,
            .title = text_line(finding->label, -1, 200),
            .message = g_strconcat(shown, *finding->note ? "\n" : NULL, finding->note, NULL),
            .blocking = finding->blocking};
        g_ptr_array_add(status->annotations, annotation);
    }
}

static char *describe_job(const Worst *worst, gboolean shared)
{
    const ReportJob *job = worst->lane->decider;
    const PullStatus *standing = worst->claim->standing;
    g_autofree char *scope = words_scope(job);
    g_autofree char *results = words_job(job, &quoting_plain, TRUE);
    GString *text = g_string_new(NULL);

    if (shared)
        g_string_printf(text, "#%" G_GINT64_FORMAT ": ", standing->pr);
    if (worst->lane->stale) {
        g_string_append_printf(text, "not tested against %s",
                               standing->base_ref ? standing->base_ref : "its base");
        return g_string_free(text, FALSE);
    }
    if (job->state == REPORT_CANCELLED || !*results)
        g_string_append_printf(text, "%s%s", report_state_name(job->state), *results ? ": " : "");
    g_string_append(text, results);
    if (*scope)
        g_string_append_printf(text, " (%s)", scope);
    return g_string_free(text, FALSE);
}

static void add_job_status(Builder *builder, const char *sha, const Worst *worst, gboolean shared)
{
    const Lane *lane = worst->lane;
    const ReportJob *job = lane->decider;
    g_autofree char *description = describe_job(worst, shared);
    CommitStatus *status = status_new(builder, sha, lane->light, job, description);

    status->context = g_strconcat(builder->config->site, "/", job->name, NULL);
    status->cancelled =
        !lane->stale && lane->light == STATUS_ERROR && job->state == REPORT_CANCELLED;
    status->job_id = job->id;
    status->summary = lane->stale ? quoting_markdown.prose(description) : comment_job_summary(job);
    if (!lane->stale && !report_state_is_open(job->state))
        add_annotations(status, job);
    g_ptr_array_add(builder->answer->statuses, status);
}

/* A live pull request goes before the others, then the worse light, then the later job. */
static gboolean is_worse(const Worst *a, const Worst *b)
{
    if (a->claim->live != b->claim->live)
        return a->claim->live;
    if (a->lane->light != b->lane->light)
        return a->lane->light > b->lane->light;
    return a->lane->decider->id > b->lane->decider->id;
}

static void add_job_statuses(Builder *builder, const char *sha, const GArray *claims)
{
    g_autoptr(GPtrArray) worsts = g_ptr_array_new_with_free_func(g_free);
    /* A forge's contexts ignore case. */
    g_autoptr(GHashTable) by_name = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);

    for (guint i = 0; i < claims->len; i++) {
        const Claim *claim = &g_array_index(claims, Claim, i);
        for (guint j = 0; j < claim->standing->lanes->len; j++) {
            Worst next = {claim, claim->standing->lanes->pdata[j]};
            if (next.lane->light == STATUS_NONE)
                continue;
            g_autofree char *name = g_ascii_strdown(next.lane->decider->name, -1);
            Worst *worst = g_hash_table_lookup(by_name, name);
            if (!worst) {
                worst = g_new0(Worst, 1);
                g_ptr_array_add(worsts, worst);
                g_hash_table_insert(by_name, g_steal_pointer(&name), worst);
            }
            if (!worst->lane || is_worse(&next, worst))
                *worst = next;
        }
    }
    for (guint i = 0; i < worsts->len; i++)
        add_job_status(builder, sha, worsts->pdata[i], claims->len > 1);
}

static void add_site_status(Builder *builder, const char *sha, const GArray *claims)
{
    const Claim *worst = &g_array_index(claims, Claim, 0);
    const Lane *cause = NULL;

    for (guint i = 1; i < claims->len; i++) {
        const Claim *claim = &g_array_index(claims, Claim, i);
        if (claim->live != worst->live ? claim->live
                                       : claim->standing->light > worst->standing->light)
            worst = claim;
    }
    const PullStatus *standing = worst->standing;
    gboolean cancelled = standing->light == STATUS_ERROR && standing->missing->len == 0;
    for (guint i = 0; i < standing->lanes->len; i++) {
        const Lane *lane = standing->lanes->pdata[i];
        if (!cause || lane->light > cause->light ||
            (lane->light == cause->light && lane->decider->id > cause->decider->id))
            cause = lane;
        cancelled &= lane->light != STATUS_ERROR || lane->decider->state == REPORT_CANCELLED;
    }

    g_autofree char *headline = pull_status_headline(standing);
    g_autofree char *tally = words_tally(standing->current, &quoting_plain);
    g_autoptr(GString) text = g_string_new(NULL);
    if (claims->len > 1)
        g_string_printf(text, "#%" G_GINT64_FORMAT ": ", standing->pr);
    g_string_append(text, strcmp(headline, "passed") == 0 && *tally ? tally : headline);

    CommitStatus *status = status_new(builder, sha, standing->light, cause->decider, text->str);
    status->context = g_strdup(builder->config->site);
    status->cancelled = cancelled;
    g_ptr_array_add(standing->light == STATUS_NONE ? builder->answer->replacements
                                                   : builder->answer->statuses,
                    status);
}

static void claim_clear(gpointer data)
{
    pull_status_free(((Claim *)data)->standing);
}

static void add_statuses(Builder *builder, const char *sha, const GPtrArray *jobs)
{
    g_autoptr(GArray) claims = g_array_new(FALSE, FALSE, sizeof(Claim));
    g_autoptr(GHashTable) seen = g_hash_table_new(g_int64_hash, g_int64_equal);

    g_array_set_clear_func(claims, claim_clear);
    for (guint i = 0; i < jobs->len; i++) {
        ReportJob *job = jobs->pdata[i];
        if (!g_hash_table_add(seen, &job->pr))
            continue;
        g_autoptr(PullView) pull = view_pull(builder->store, builder->repo_id, job->pr);
        Claim claim = {pull_status_new(jobs, builder->repo, job->pr, pull ? pull->base_ref : NULL),
                       pull && pull->open && g_strcmp0(pull->head, sha) == 0};
        g_array_append_val(claims, claim);
    }
    if (claims->len == 0)
        return;
    add_job_statuses(builder, sha, claims);
    add_site_status(builder, sha, claims);
}

static void add_current_head(Builder *builder, const PullView *pull)
{
    g_autoptr(GPtrArray) jobs =
        view_commit_jobs(builder->store, builder->repo_id, pull->head, REPORT_FAILURES);
    g_autoptr(PullStatus) standing =
        pull_status_new(jobs, builder->repo, pull->number, pull->base_ref);
    CommentInput input = {builder->store,   builder->config, builder->repo,
                          builder->repo_id, pull->head,      standing};
    gboolean bisecting = FALSE;

    add_statuses(builder, pull->head, jobs);
    builder->answer->comment = comment_write(&input, &bisecting);
    builder->answer->final = !standing->unfinished && !bisecting;
}

Answer *answer_build(Store *store, const Config *config, const RepoConfig *repo, gint64 pr,
                     char *const *other_heads, GError **error)
{
    g_autoptr(Answer) answer = g_new(Answer, 1);
    g_autoptr(GHashTable) done = g_hash_table_new(g_str_hash, g_str_equal);

    *answer = (Answer){.final = TRUE,
                       .statuses = g_ptr_array_new_with_free_func(commit_status_free),
                       .replacements = g_ptr_array_new_with_free_func(commit_status_free)};
    store_begin_read(store);
    Builder builder = {store, config, repo, store_repo_id(store, repo->name, FALSE), answer};
    g_autoptr(PullView) pull = view_pull(store, builder.repo_id, pr);

    if (pull && pull->head) {
        g_hash_table_add(done, pull->head);
        add_current_head(&builder, pull);
    }
    for (; other_heads && *other_heads; other_heads++) {
        if (!g_hash_table_add(done, *other_heads))
            continue;
        g_autoptr(GPtrArray) jobs =
            view_commit_jobs(store, builder.repo_id, *other_heads, REPORT_FAILURES);
        add_statuses(&builder, *other_heads, jobs);
    }
    return store_commit(store, error) ? g_steal_pointer(&answer) : NULL;
}
