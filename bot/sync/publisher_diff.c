/* Compares a subject's desired state with what was sent, and orders the differences. */
#include "bot/sync/publisher_diff.h"

#include "mpitally/util/clock.h"

/* Progress on one status or comment is sent at most once in this many write gaps. */
#define PROGRESS_GAPS 30
/* Of the statuses that a commit and context can take, the last hundred are kept for results. */
#define RESULT_STATUSES 100
/* Ends the digest of what tells of a failure. The first such write does not wait that long. */
#define HAS_FAILURE "!"

typedef struct {
    const PublishContext *publishing;
    const DirtySubject *subject;
    Diff *diff;
    GHashTable *covered; /* "SHA context" of every status that is wanted */
} Comparison;

static void write_free(gpointer data)
{
    DiffWrite *write = data;

    published_free(write->sent);
    g_free(write->body);
    g_free(write->digest);
    g_free(write);
}

void diff_free(Diff *diff)
{
    if (!diff)
        return;
    g_ptr_array_unref(diff->writes);
    g_ptr_array_unref(diff->extra);
    desired_state_free(diff->desired);
    g_free(diff);
}

char *diff_marker(const Config *config)
{
    return g_strdup_printf("<!-- mpitally summary: %s -->", config->site);
}

static Published *load_published(const Comparison *comparison, const char *place,
                                 PublishedKind kind, const char *name)
{
    const PublishContext *publishing = comparison->publishing;

    return published_get(publishing->store, forge_is_dry(publishing->forge),
                         comparison->subject->repo_id, place, kind, name);
}

static gboolean may_be_green(const Published *sent)
{
    return sent->was_green || sent->state == STATUS_SUCCESS;
}

static gboolean is_unsettled(const Published *sent)
{
    return sent->unconfirmed || sent->state == STATUS_PENDING;
}

static gint64 hold_ms(const Comparison *comparison, const Published *sent)
{
    gint64 span_ms = PROGRESS_GAPS * forge_write_gap_ms(comparison->publishing->forge);
    gint64 age_ms = clock_now_ms() - sent->sent_ms;

    /* An age below zero means that the clock has jumped. */
    if (sent->unconfirmed || sent->state != STATUS_PENDING || age_ms < 0)
        return 0;
    return MAX(span_ms - age_ms, 0);
}

/* Takes sent. Returns the write, or NULL where the forge shows that already. */
static DiffWrite *add_write(Comparison *comparison, Published *sent, StatusState state,
                            const char *shown, gboolean has_failure, WritePriority priority)
{
    g_autofree char *sum = g_compute_checksum_for_string(G_CHECKSUM_SHA1, shown, -1);
    g_autofree char *digest = g_strconcat(sum, has_failure ? HAS_FAILURE : "", NULL);

    if (!sent->unconfirmed && g_str_equal(digest, sent->digest)) {
        published_free(sent);
        return NULL;
    }
    gboolean revokes = may_be_green(sent) && state != STATUS_SUCCESS;
    gboolean progress = !revokes && state == STATUS_PENDING;
    gboolean is_first_failure = has_failure && !g_str_has_suffix(sent->digest, HAS_FAILURE);
    DiffWrite *write = g_new(DiffWrite, 1);
    *write = (DiffWrite){.sent = sent,
                         .state = state,
                         .digest = g_steal_pointer(&digest),
                         .urgency = progress ? FORGE_PROGRESS : FORGE_FINAL,
                         .priority = revokes ? PRIORITY_REVOKE : priority,
                         .hold_ms = progress && !is_first_failure ? hold_ms(comparison, sent) : 0};
    g_ptr_array_add(comparison->diff->writes, write);
    return write;
}

static const CommitStatus *add_extra(Comparison *comparison, const char *sha, const char *context,
                                     StatusState state, const char *description)
{
    CommitStatus *status = commit_status_new(sha, context, state, description);

    status->cancelled = TRUE;
    g_ptr_array_add(comparison->diff->extra, status);
    return status;
}

static gboolean is_site(const Comparison *comparison, const char *context)
{
    return g_ascii_strcasecmp(context, comparison->publishing->config->site) == 0;
}

static void want_status(Comparison *comparison, const CommitStatus *status)
{
    g_autoptr(Published) sent =
        load_published(comparison, status->sha, PUBLISHED_STATUS, status->context);
    int limit = forge_caps(&comparison->publishing->config->forge)->max_statuses;

    /* The last status that GitHub takes stays for ever, so it must not be a green one. */
    if (limit && sent->writes >= limit - 1)
        status = add_extra(comparison, status->sha, status->context, STATUS_ERROR,
                           "This commit can take no more statuses; push a new one");
    else if (limit && sent->writes >= limit - RESULT_STATUSES && status->state == STATUS_PENDING &&
             !may_be_green(sent))
        return;
    g_autofree char *shown =
        g_strjoin("\n", status_state_name(status->state), status->description, status->url, NULL);
    DiffWrite *write =
        add_write(comparison, g_steal_pointer(&sent), status->state, shown, status->has_failure,
                  is_site(comparison, status->context) ? PRIORITY_SITE : PRIORITY_JOB);
    if (write)
        write->status = status;
}

/* A job's status shows its progress, so a check run is pending only to replace an earlier result.
 */
static void want_check(Comparison *comparison, const CommitStatus *status)
{
    if (!forge_takes_checks(comparison->publishing->forge, comparison->subject->repo))
        return;
    g_autoptr(Published) sent =
        load_published(comparison, status->sha, PUBLISHED_CHECK, status->context);
    gboolean pending = status->state == STATUS_PENDING;

    if (sent->state == STATUS_NONE &&
        (pending || !status->job_id || is_site(comparison, status->context)))
        return;
    g_autofree char *shown =
        pending ? g_strdup(status_state_name(status->state))
                : g_strdup_printf("%s\n%" G_GINT64_FORMAT "\n%s\n%s",
                                  status_state_name(status->state), status->job_id,
                                  status->description, status->summary ? status->summary : "");
    DiffWrite *write =
        add_write(comparison, g_steal_pointer(&sent), status->state, shown, FALSE, PRIORITY_CHECK);
    if (write)
        write->status = status;
}

/* Returns whether that is news. */
static gboolean cover(Comparison *comparison, const char *sha, const char *context)
{
    g_autofree char *key = g_strconcat(sha, " ", context, NULL);
    return g_hash_table_add(comparison->covered, g_ascii_strdown(key, -1));
}

/* Nothing may stay pending because its job has left the configuration, or the site has a new name.
 */
static void settle_leftovers(Comparison *comparison, const char *sha, gboolean is_head)
{
    const PublishContext *publishing = comparison->publishing;
    g_auto(GStrv) contexts = published_pending_contexts(
        publishing->store, forge_is_dry(publishing->forge), comparison->subject->repo_id, sha);

    comparison->diff->shared |=
        published_commit_is_shared(publishing->store, comparison->subject, sha);
    for (char **context = contexts; *context; context++) {
        g_autoptr(Published) sent = load_published(comparison, sha, PUBLISHED_STATUS, *context);
        gboolean may_come = is_head && !comparison->diff->desired->final;

        if (may_come || !cover(comparison, sha, *context))
            continue;
        const CommitStatus *status = add_extra(comparison, sha, *context, STATUS_ERROR,
                                               "No result will come for this commit");
        if (is_unsettled(sent))
            want_status(comparison, status);
        want_check(comparison, status);
    }
}

static void want_all(Comparison *comparison, const GPtrArray *statuses, gboolean only_to_replace)
{
    for (guint i = 0; statuses && i < statuses->len; i++) {
        const CommitStatus *status = statuses->pdata[i];
        g_autoptr(Published) sent =
            only_to_replace
                ? load_published(comparison, status->sha, PUBLISHED_STATUS, status->context)
                : NULL;

        if ((sent && sent->state == STATUS_NONE) ||
            !cover(comparison, status->sha, status->context))
            continue;
        want_status(comparison, status);
        want_check(comparison, status);
    }
}

static char *comment_place(const DirtySubject *subject)
{
    return g_strdup_printf("#%" G_GINT64_FORMAT, subject->pr);
}

/* The end of a trial must not bring a comment, and a mail, on all that was merged during it. */
static gboolean ended_in_dry_run(const PublishContext *publishing, const DirtySubject *subject)
{
    if (subject->open || forge_is_dry(publishing->forge))
        return FALSE;
    g_autofree char *place = comment_place(subject);
    const char *site = publishing->config->site;
    g_autoptr(Published) printed =
        published_get(publishing->store, TRUE, subject->repo_id, place, PUBLISHED_COMMENT, site);
    g_autoptr(Published) sent =
        published_get(publishing->store, FALSE, subject->repo_id, place, PUBLISHED_COMMENT, site);

    return printed->state != STATUS_NONE && sent->state == STATUS_NONE;
}

static void want_comment(Comparison *comparison)
{
    const DesiredState *desired = comparison->diff->desired;
    g_autofree char *place = comment_place(comparison->subject);
    g_autofree char *marker = diff_marker(comparison->publishing->config);
    gint64 last_job = 0;

    /* Each run edits the comment, if only to the same words: so we learn that it was deleted. */
    for (guint i = 0; i < desired->statuses->len; i++)
        last_job = MAX(last_job, ((const CommitStatus *)desired->statuses->pdata[i])->job_id);
    g_autofree char *shown =
        g_strdup_printf("%" G_GINT64_FORMAT "\n%s", last_job, desired->comment);
    DiffWrite *write = add_write(
        comparison,
        load_published(comparison, place, PUBLISHED_COMMENT, comparison->publishing->config->site),
        desired->final ? STATUS_FINAL : STATUS_PENDING, shown, desired->has_failure,
        PRIORITY_COMMENT);
    if (write)
        write->body = g_strconcat(desired->comment, "\n\n", marker, NULL);
}

static int by_priority(gconstpointer a, gconstpointer b)
{
    return (int)(*(DiffWrite *const *)a)->priority - (int)(*(DiffWrite *const *)b)->priority;
}

Diff *diff_build(const PublishContext *publishing, const RepoConfig *repo,
                 const DirtySubject *subject, GError **error)
{
    g_autoptr(Diff) diff = g_new0(Diff, 1);
    g_autoptr(GHashTable) covered = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    Comparison comparison = {publishing, subject, diff, covered};
    g_auto(GStrv) others =
        published_pending_heads(publishing->store, forge_is_dry(publishing->forge), subject);

    diff->extra = g_ptr_array_new_with_free_func(commit_status_free);
    diff->writes = g_ptr_array_new_with_free_func(write_free);
    if (!store_check(publishing->store, error))
        return NULL;
    diff->desired = desired_state_build(publishing->store, publishing->config, repo,
                                        subject_parse(subject->kind), subject->id, others, error);
    if (!diff->desired)
        return NULL;

    want_all(&comparison, diff->desired->statuses, FALSE);
    want_all(&comparison, diff->desired->replacements, TRUE);
    for (char **sha = others; *sha; sha++)
        settle_leftovers(&comparison, *sha, FALSE);
    if (subject->head)
        settle_leftovers(&comparison, subject->head, TRUE);
    if (diff->desired->comment && !ended_in_dry_run(publishing, subject))
        want_comment(&comparison);
    g_ptr_array_sort(diff->writes, by_priority);
    return store_check(publishing->store, error) ? g_steal_pointer(&diff) : NULL;
}
