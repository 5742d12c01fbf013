/* Decides each command of one text, and records it with its effect and its answer.
 *
 * The site has 500 writes an hour. The shares below keep one person from spending them, and they
 * end any conversation with another bot: once a reply is left out, it has nothing to answer. */
#include "bot/commands/dispatch.h"

#include "bot/commands/roles.h"
#include "bot/store/overrides.h"
#include "bot/store/published.h"
#include "bot/util/reply.h"
#include "mpitally/util/text.h"

#define PERSON_WRITES 150
#define PERSON_EXTRA_REPLIES 3 /* to say that the share is spent */
#define STRANGER_WRITES 10
#define ALL_STRANGERS_WRITES 60
#define REPLIES_HERE 20
#define SAME_REPLIES_HERE 3
#define MAX_MISTAKES_BYTES 12000
#define MAX_RECORD_CHARS 300

typedef struct {
    const CommandContext *context;
    Store *store;
    gint64 now_ms;
    gboolean trusted; /* whether the writer has any role */
    gboolean reacts;
    GString *mistakes;
    GString *replies;
    GPtrArray *said;   /* of borrowed strings */
    GArray *jobs;      /* of JobRequest: the run that the commands ask for together */
    GArray *askers;    /* of gint64: the ids of those commands */
    const char *cause; /* the first of them */
} Effects;

static void deny(const Effects *effects, CommandAction *action)
{
    const CommandContext *context = effects->context;
    Role role = action->parsed->command->role;
    g_autofree char *members = g_strjoinv(", ", (char **)role_members(context->site->repo, role));
    g_autofree char *said = g_strconcat("no role: ", context->item->author, NULL);

    action_ignore(action, "%s does not have the %s role, which is for %s.", context->item->author,
                  role_name(role), members);
    /* Somebody who only likes a change has not tried to command anything. */
    if (!action->parsed->command->thumb && !inbox_was_said(effects->store, context->item, said) &&
        !g_ptr_array_find_with_equal_func(effects->said, said, g_str_equal, NULL))
        action->said = g_steal_pointer(&said);
}

static void decide(const Effects *effects, CommandAction *action)
{
    const CommandContext *context = effects->context;
    const Command *command = action->parsed->command;

    if (!context->item->author) {
        action_ignore(action, "The account was deleted.");
    } else if (!context->pull) {
        action_ignore(action, "The pull request or issue is gone.");
    } else if (context->is_own) {
        action_ignore(action, "It was written by the account that this site writes as. "
                              "Give the site an account of its own.");
    } else if (!context->holds[command->role]) {
        deny(effects, action);
    } else if (action->parsed->mistake) {
        action->outcome = OUTCOME_REFUSED;
        action->detail = g_strdup(action->parsed->mistake);
    } else if (!command->decide) {
        action_ignore(action, "It counts only in a pull request's title or description.");
    } else if (command->pulls_only && !context->pull->is_pull) {
        action_refuse(action, "This works only on a pull request.");
    } else {
        command->decide(context, action);
    }
    if (action->outcome != OUTCOME_DONE)
        return;

    RecentWrites recent =
        queued_writes_recent(effects->store, context->item, TRUE, NULL, effects->now_ms);
    if (context->item->edited && !role_allows_edits(context->site->repo, command->role))
        action_refuse(action, "This text may have been edited, which any writer can do. "
                              "Please write the command in a new comment.");
    else if (action->changes->len > 0 &&
             recent.by_author + (int)action->changes->len > PERSON_WRITES)
        action_refuse(action, "One person may cause %d writes an hour. Please try again later.",
                      PERSON_WRITES);
}

static gint64 request_run(const Effects *effects, RunKind kind, const char *cause,
                          const GArray *jobs)
{
    const CommandContext *context = effects->context;
    RunRequest request = {.kind = kind,
                          .repo_id = context->item->repo_id,
                          .pr = context->item->number,
                          .head = context->pull->head,
                          .branch = context->pull->base_ref,
                          .requester = context->item->author,
                          .cause = cause,
                          .comment = context->item->body,
                          .jobs = (const JobRequest *)jobs->data,
                          .job_count = jobs->len};

    return requests_add(effects->store, &request, effects->now_ms);
}

/* Without its seed, a failure that `shake` brought out would pass. */
static void keep_failing_seeds(const Effects *effects, JobRequest *job)
{
    const InboxItem *item = effects->context->item;
    const char *head = effects->context->pull->head;
    int asked_for = job->shake;

    requests_find_shake(effects->store, item->repo_id, item->number, head, job);
    job->shake = MAX(job->shake, asked_for);
}

static void add_jobs(Effects *effects, const CommandAction *action, gint64 command_id)
{
    const CommandContext *context = effects->context;
    g_auto(GStrv) failed = requests_failed_jobs(effects->store, context->item->repo_id,
                                                context->item->number, context->pull->head, FALSE);
    g_autoptr(GArray) alone = g_array_new(FALSE, FALSE, sizeof(JobRequest));

    for (guint i = 0; i < action->jobs->len; i++) {
        JobRequest job = {.name = ((const JobConfig *)action->jobs->pdata[i])->spec->name,
                          .only = action->parsed->only,
                          .repeat = action->parsed->repeat,
                          .shake = action->parsed->shake,
                          .failed_only = action->failed_only,
                          .custom = action->custom};
        if (action->kind == RUN_PULL && !(job.custom && *job.custom) &&
            g_strv_contains((const char *const *)failed, job.name))
            keep_failing_seeds(effects, &job);
        g_array_append_val(action->kind == RUN_PULL ? effects->jobs : alone, job);
    }
    if (action->kind != RUN_PULL) {
        inbox_set_run(effects->store, command_id,
                      request_run(effects, action->kind, action->parsed->text, alone));
        return;
    }
    g_array_append_val(effects->askers, command_id);
    effects->cause = effects->cause ? effects->cause : action->parsed->text;
}

static void cancel_runs(const Effects *effects, CommandAction *action)
{
    const InboxItem *item = effects->context->item;
    g_autofree char *reason = g_strconcat("cancelled by ", item->author, NULL);
    int count = requests_cancel_pull(effects->store, item->repo_id, item->number, NULL, reason);

    action_accept(action, count == 1 ? "Stopped %d run." : "Stopped %d runs.", count);
}

static void override_failures(const Effects *effects, const CommandAction *action)
{
    const InboxItem *item = effects->context->item;
    g_autofree char *reason = text_line(action->parsed->name, -1, MAX_RECORD_CHARS);

    for (guint i = 0; i < action->overridden_jobs->len; i++)
        overrides_add(effects->store, g_array_index(action->overridden_jobs, gint64, i),
                      item->author, reason);
    published_touch(effects->store, item->repo_id, SUBJECT_PULL, item->number);
}

static void add_mistake(Effects *effects, const CommandAction *action)
{
    if (effects->mistakes->len > MAX_MISTAKES_BYTES)
        return;
    reply_append(effects->mistakes, "- %s: ", action->parsed->text);
    g_string_append_printf(effects->mistakes, "%s\n", action->detail);
    if (effects->mistakes->len > MAX_MISTAKES_BYTES)
        g_string_append(effects->mistakes, "- Any further mistakes do not fit here.\n");
}

static void apply(Effects *effects, CommandAction *action, const char *meaning)
{
    const InboxItem *item = effects->context->item;
    gboolean accepted = action->outcome == OUTCOME_DONE;
    g_autofree char *text = text_line(action->parsed->text, -1, MAX_RECORD_CHARS);

    if (accepted && action->cancels)
        cancel_runs(effects, action);
    gboolean only_printed = item->dry && accepted && (action->changes->len > 0 || action->reply);
    g_autofree char *detail =
        g_strconcat(only_printed ? "Dry run, not sent: " : "", action->detail, NULL);
    gint64 id = inbox_record(effects->store, item, text, meaning,
                             accepted && action->changes->len ? OUTCOME_PENDING : action->outcome,
                             detail, effects->now_ms);
    if (action->said && (accepted || action->outcome == OUTCOME_IGNORED))
        g_ptr_array_add(effects->said, action->said);
    if (action->outcome == OUTCOME_REFUSED || (action->said && !accepted))
        add_mistake(effects, action);
    if (!accepted)
        return;

    for (guint i = 0; i < action->changes->len; i++)
        queued_write_add(effects->store, item, &g_array_index(action->changes, Write, i), id, TRUE,
                         effects->now_ms);
    if (action->overridden_jobs->len > 0)
        override_failures(effects, action);
    if (action->jobs)
        add_jobs(effects, action, id);
    if (action->reply)
        g_string_append_printf(effects->replies, "\n%s", action->reply);
    else
        effects->reacts = TRUE;
}

static gboolean may_reply(const Effects *effects, const RecentWrites *recent)
{
    if (effects->context->item->by_bot || recent->replies_here >= REPLIES_HERE ||
        recent->same_replies >= SAME_REPLIES_HERE)
        return FALSE;
    if (effects->trusted)
        return recent->by_author < PERSON_WRITES + PERSON_EXTRA_REPLIES;
    return recent->by_author < STRANGER_WRITES && recent->by_strangers < ALL_STRANGERS_WRITES;
}

static void queue_answers(const Effects *effects)
{
    const InboxItem *item = effects->context->item;
    g_autofree char *text = g_strconcat(effects->mistakes->str, effects->replies->str, NULL);
    Write reaction = {WRITE_REACTION, NULL, TRUE}, reply = {WRITE_REPLY, text, TRUE};
    RecentWrites recent =
        queued_writes_recent(effects->store, item, effects->trusted, text, effects->now_ms);

    if (effects->reacts && recent.by_author < PERSON_WRITES)
        queued_write_add(effects->store, item, &reaction, 0, effects->trusted, effects->now_ms);
    if (!*text || !may_reply(effects, &recent))
        return;
    queued_write_add(effects->store, item, &reply, 0, effects->trusted, effects->now_ms);
    for (guint i = 0; i < effects->said->len; i++)
        inbox_set_said(effects->store, item, effects->said->pdata[i]);
}

void dispatch_commands(const CommandContext *context, gint64 now_ms)
{
    g_autoptr(GString) mistakes = g_string_new(NULL);
    g_autoptr(GString) replies = g_string_new(NULL);
    g_autoptr(GPtrArray) said = g_ptr_array_new();
    g_autoptr(GPtrArray) intents = g_ptr_array_new_with_free_func(action_free);
    g_autoptr(GArray) jobs = g_array_new(FALSE, FALSE, sizeof(JobRequest));
    g_autoptr(GArray) askers = g_array_new(FALSE, FALSE, sizeof(gint64));
    Effects effects = {.context = context,
                       .store = context->site->store,
                       .now_ms = now_ms,
                       .trusted = context->holds[ROLE_TEST] || context->holds[ROLE_MANAGE],
                       .mistakes = mistakes,
                       .replies = replies,
                       .said = said,
                       .jobs = jobs,
                       .askers = askers};

    for (guint i = 0; i < context->commands->len; i++) {
        const ParsedCommand *parsed = context->commands->pdata[i];
        /* bot:notest in its proper place is on record with the run that it holds back. */
        if (!parsed->command->decide && !parsed->mistake &&
            context->item->source == INBOX_DESCRIPTION)
            continue;
        CommandAction *action = action_new(parsed);
        g_ptr_array_add(intents, action);
        decide(&effects, action);
        /* What an earlier version of the text said, or this one has said already, is settled. */
        g_autofree char *meaning = action_meaning(action);
        if (!inbox_has_meaning(effects.store, context->item, meaning))
            apply(&effects, action, meaning);
    }
    gint64 run_id = jobs->len ? request_run(&effects, RUN_PULL, effects.cause, jobs) : 0;
    for (guint i = 0; i < askers->len; i++)
        inbox_set_run(effects.store, g_array_index(askers, gint64, i), run_id);
    queue_answers(&effects);
}
