/* Finds the commands that are this site's, and gathers what the forge must say before they, or an
 * automatic run, can be decided. */
#include "bot/commands/dispatch.h"
#include "bot/commands/roles.h"
#include "bot/store/poll_state.h"
#include "mpitally/util/text.h"

#include <string.h>

static gboolean same_first_part(const char *pattern, const char *name)
{
    g_autofree char *wanted = g_ascii_strdown(pattern, (gssize)strcspn(pattern, "/"));
    g_autofree char *first = g_ascii_strdown(name, (gssize)strcspn(name, "/"));

    return text_glob(wanted, first);
}

/* Any other test: is another site's, or prose. */
static gboolean names_something(const RepoConfig *repo, const char *selector)
{
    GHashTableIter aliases;
    gpointer alias = NULL;

    for (guint i = 0; i < repo->jobs->len; i++)
        if (same_first_part(selector, ((const JobConfig *)repo->jobs->pdata[i])->spec->name))
            return TRUE;
    g_hash_table_iter_init(&aliases, repo->aliases);
    while (g_hash_table_iter_next(&aliases, &alias, NULL))
        if (same_first_part(selector, alias))
            return TRUE;
    return FALSE;
}

GPtrArray *commands_find(const RepoContext *site, const char *body)
{
    const RepoConfig *repo = site->repo;
    g_autoptr(GPtrArray) form_jobs = g_ptr_array_new();

    for (guint i = 0; i < repo->jobs->len; i++) {
        const JobConfig *job = repo->jobs->pdata[i];
        if (job->custom->len > 0)
            g_ptr_array_add(form_jobs, job->spec->name);
    }
    g_ptr_array_add(form_jobs, NULL);

    CommentRules rules = {command_table, site->config->site, repo->match_anywhere,
                          (char **)form_jobs->pdata};
    GPtrArray *commands = comment_parse(body, strlen(body), &rules);
    gboolean is_cut = commands->len > COMMENT_MAX_COMMANDS;
    for (guint i = commands->len - is_cut; i-- > 0;) {
        const ParsedCommand *parsed = commands->pdata[i];
        if (!command_is_offered(parsed->command, repo) ||
            (parsed->command->takes == ARG_JOB && !names_something(repo, parsed->name)))
            g_ptr_array_remove_index(commands, i);
    }
    /* The limit is named to whoever gave us a command, whatever it was that passed the limit. */
    if (is_cut && commands->len == 1)
        g_ptr_array_set_size(commands, 0);
    else if (is_cut)
        ((ParsedCommand *)commands->pdata[commands->len - 1])->command =
            ((const ParsedCommand *)commands->pdata[0])->command;
    return commands;
}

const char *commands_hold(const RepoContext *site, const ForgePull *pull)
{
    CommentRules rules = {command_table, site->config->site,
                          .anywhere = site->repo->match_anywhere};

    if (!pull->open)
        return "No automatic run: it is closed.";
    if (pull->draft && !site->repo->test_drafts)
        return "No automatic run: it is a draft.";
    if (comment_skips_ci(pull->title, pull->body, &rules))
        return "No automatic run: it says `bot:notest` or `[skip ci]`.";
    return NULL;
}

static gboolean look_up_roles(CommandContext *context, GError **error)
{
    gboolean needed[ROLE_COUNT] = {FALSE};

    context->holds[ROLE_ANYONE] = TRUE;
    for (guint i = 0; i < context->commands->len; i++)
        needed[((const ParsedCommand *)context->commands->pdata[i])->command->role] = TRUE;
    for (Role role = ROLE_TEST; role < ROLE_COUNT; role++)
        if (needed[role] &&
            !role_check(context->site, role, context->item->author, &context->holds[role], error))
            return FALSE;
    return TRUE;
}

static gboolean look_up_author(CommandContext *context, GError **error)
{
    const char *author = context->pull->author.login;

    context->author_is_trusted = g_strcmp0(author, context->item->author) == 0;
    return context->author_is_trusted ||
           role_check(context->site, ROLE_TEST, author, &context->author_is_trusted, error);
}

static gboolean look_up(CommandContext *context, GError **error)
{
    const RepoContext *site = context->site;
    gboolean author = FALSE, labels = FALSE, milestones = FALSE;

    const ForgeUser *self = forge_self(site->forge, error);
    if (!self)
        return FALSE;
    context->is_own = context->item->source != INBOX_DESCRIPTION &&
                      g_strcmp0(context->item->author, self->login) == 0;
    if (context->is_own)
        return TRUE;
    if (!look_up_roles(context, error))
        return FALSE;
    for (guint i = 0; i < context->commands->len; i++) {
        const ParsedCommand *parsed = context->commands->pdata[i];
        ArgKind takes = parsed->command->takes;
        if (parsed->mistake || !context->holds[parsed->command->role])
            continue;
        author = author || takes == ARG_JOB || takes == ARG_OPTIONS;
        labels = labels || takes == ARG_LABEL || parsed->command->thumb;
        milestones = milestones || takes == ARG_MILESTONE;
    }
    if (author && context->pull->is_pull && !look_up_author(context, error))
        return FALSE;
    if (labels && !(context->labels = forge_labels(site->forge, site->repo->name, error)))
        return FALSE;
    return !milestones ||
           (context->milestones = forge_milestones(site->forge, site->repo->name, error)) != NULL;
}

static gboolean finish(const RepoContext *site, const InboxItem *item, GError **error)
{
    inbox_finish(site->store, item->id);
    return store_commit(site->store, error);
}

gboolean commands_handle_text(const RepoContext *site, const InboxItem *item, const ForgePull *pull,
                              gint64 now_ms, GError **error)
{
    g_autoptr(GPtrArray) commands = commands_find(site, item->body);
    CommandContext context = {
        .site = site, .table = command_table, .item = item, .pull = pull, .commands = commands};
    gboolean handled = !pull || look_up(&context, error);

    if (handled) {
        store_begin(site->store);
        dispatch_commands(&context, now_ms);
        handled = finish(site, item, error);
    }
    g_strfreev(context.labels);
    g_strfreev(context.milestones);
    return handled;
}

gint64 commands_queue_jobs(Store *store, RunRequest request, const GPtrArray *jobs, gint64 now_ms)
{
    g_autofree JobRequest *asked = g_new0(JobRequest, jobs->len);

    for (guint i = 0; i < jobs->len; i++)
        asked[i].name = ((const JobConfig *)jobs->pdata[i])->spec->name;
    request.jobs = asked;
    request.job_count = jobs->len;
    return requests_add(store, &request, now_ms);
}

static void run_head(const RepoContext *site, const InboxItem *item, const char *base_ref,
                     gint64 now_ms)
{
    /* Every result against the old base is to be replaced, whoever asked for it. */
    g_autoptr(GPtrArray) jobs = g_str_equal(item->body, CAUSE_RETARGETED)
                                    ? commands_usual_jobs(site, item->number, NULL, base_ref)
                                    : repo_automatic_jobs(site->repo, base_ref);
    RunRequest request = {.kind = RUN_PULL,
                          .repo_id = item->repo_id,
                          .pr = item->number,
                          .head = item->head,
                          .branch = base_ref,
                          .requester = item->author,
                          .cause = item->body};

    commands_queue_jobs(site->store, request, jobs, now_ms);
}

gboolean commands_handle_head(const RepoContext *site, const InboxItem *item, gint64 now_ms,
                              GError **error)
{
    g_autoptr(PullSnapshot) snapshot = pull_snapshot_load(site->store, item->repo_id, item->number);
    gboolean current = snapshot && g_strcmp0(snapshot->head, item->head) == 0, trusted = FALSE;
    g_autofree char *text = g_strdup_printf("(%s)", item->body);

    if (!store_check(site->store, error) ||
        (current && !snapshot->hold && !role_check(site, ROLE_TEST, item->author, &trusted, error)))
        return FALSE;

    store_begin(site->store);
    if (trusted) {
        run_head(site, item, snapshot->base_ref, now_ms);
    } else if (current) {
        const char *why = "No automatic run: its author does not have the `test` role.";
        inbox_record(site->store, item, text, "", OUTCOME_IGNORED,
                     snapshot->hold ? snapshot->hold : why, now_ms);
    }
    return finish(site, item, error);
}
