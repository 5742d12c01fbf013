/* Decides each command of one text, and records it with its effect and its answer.
 *
 * The site has 500 writes an hour. The shares below keep one person from spending them, and they
 * end any conversation with another bot: once a reply is left out, it has nothing to answer. */
#include "bot/commands/dispatch.h"

#include "bot/commands/reply.h"
#include "bot/commands/roles.h"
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
    const CommandContext *order;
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

static void deny(const Effects *effects, CommandAction *intent)
{
    const CommandContext *order = effects->order;
    Role role = intent->typed->command->role;
    g_autofree char *members =
        g_strjoinv(", ", (char **)role_members(order->repo_context->repo, role));
    g_autofree char *said = g_strconcat("no role: ", order->item->author, NULL);

    action_ignore(intent, "%s does not have the %s role, which is for %s.", order->item->author,
                  role_name(role), members);
    /* Somebody who only likes a change has not tried to command anything. */
    if (intent->typed->command->decide != decide_thumbs &&
        !inbox_was_said(effects->store, order->item, said) &&
        !g_ptr_array_find_with_equal_func(effects->said, said, g_str_equal, NULL))
        intent->said = g_steal_pointer(&said);
}

static void decide(const Effects *effects, CommandAction *intent)
{
    const CommandContext *order = effects->order;
    const Command *command = intent->typed->command;

    if (!order->item->author) {
        action_ignore(intent, "The account was deleted.");
    } else if (!order->pull) {
        action_ignore(intent, "The pull request or issue is gone.");
    } else if (order->is_own) {
        action_ignore(intent, "It was written by the account that this site writes as. "
                              "Give the site an account of its own.");
    } else if (!order->holds[command->role]) {
        deny(effects, intent);
    } else if (intent->typed->mistake) {
        intent->outcome = OUTCOME_REFUSED;
        intent->detail = g_strdup(intent->typed->mistake);
    } else if (!command->decide) {
        action_ignore(intent, "It counts only in a pull request's title or description.");
    } else if (command->pulls_only && !order->pull->is_pull) {
        action_refuse(intent, "This works only on a pull request.");
    } else {
        command->decide(order, intent);
    }
    if (intent->outcome != OUTCOME_DONE)
        return;

    WriteTally tally = writes_tally(effects->store, order->item, TRUE, NULL, effects->now_ms);
    if (order->item->edited && !role_allows_edits(order->repo_context->repo, command->role))
        action_refuse(intent, "This text may have been edited, which any writer can do. "
                              "Please write the command in a new comment.");
    else if (intent->changes->len > 0 &&
             tally.by_author + (int)intent->changes->len > PERSON_WRITES)
        action_refuse(intent, "One person may cause %d writes an hour. Please try again later.",
                      PERSON_WRITES);
}

static gint64 request_run(const Effects *effects, RunKind kind, const char *cause,
                          const GArray *jobs)
{
    const CommandContext *order = effects->order;
    RunRequest request = {.kind = kind,
                          .repo_id = order->item->repo_id,
                          .pr = order->item->number,
                          .head = order->pull->head,
                          .branch = order->pull->base_ref,
                          .requester = order->item->author,
                          .cause = cause,
                          .comment = order->item->body,
                          .jobs = (const JobRequest *)jobs->data,
                          .job_count = jobs->len};

    return requests_add(effects->store, &request, effects->now_ms);
}

static void add_jobs(Effects *effects, const CommandAction *intent, gint64 command_id)
{
    g_autoptr(GArray) alone = g_array_new(FALSE, FALSE, sizeof(JobRequest));

    for (guint i = 0; i < intent->jobs->len; i++) {
        JobRequest job = {.name = ((const JobConfig *)intent->jobs->pdata[i])->spec->name,
                          .only = intent->typed->only,
                          .repeat = intent->typed->repeat,
                          .failed_only = intent->failed_only,
                          .custom = intent->custom};
        g_array_append_val(intent->kind == RUN_PULL ? effects->jobs : alone, job);
    }
    if (intent->kind != RUN_PULL) {
        inbox_set_run(effects->store, command_id,
                      request_run(effects, intent->kind, intent->typed->text, alone));
        return;
    }
    g_array_append_val(effects->askers, command_id);
    effects->cause = effects->cause ? effects->cause : intent->typed->text;
}

static void cancel_runs(const Effects *effects, CommandAction *intent)
{
    const InboxItem *item = effects->order->item;
    g_autofree char *reason = g_strconcat("cancelled by ", item->author, NULL);
    int count = requests_cancel_pull(effects->store, item->repo_id, item->number, NULL, reason);

    action_accept(intent, count == 1 ? "Stopped %d run." : "Stopped %d runs.", count);
}

static void add_mistake(Effects *effects, const CommandAction *intent)
{
    if (effects->mistakes->len > MAX_MISTAKES_BYTES)
        return;
    phrase_add(effects->mistakes, "- %s: ", intent->typed->text);
    g_string_append_printf(effects->mistakes, "%s\n", intent->detail);
    if (effects->mistakes->len > MAX_MISTAKES_BYTES)
        g_string_append(effects->mistakes, "- Any further mistakes do not fit here.\n");
}

static void apply(Effects *effects, CommandAction *intent, const char *meaning)
{
    const InboxItem *item = effects->order->item;
    gboolean accepted = intent->outcome == OUTCOME_DONE;
    g_autofree char *text = text_line(intent->typed->text, -1, MAX_RECORD_CHARS);

    if (accepted && intent->cancels)
        cancel_runs(effects, intent);
    gboolean only_printed = item->dry && accepted && (intent->changes->len > 0 || intent->reply);
    g_autofree char *detail =
        g_strconcat(only_printed ? "Dry run, not sent: " : "", intent->detail, NULL);
    gint64 id = inbox_record(effects->store, item, text, meaning,
                             accepted && intent->changes->len ? OUTCOME_PENDING : intent->outcome,
                             detail, effects->now_ms);
    if (intent->said && (accepted || intent->outcome == OUTCOME_IGNORED))
        g_ptr_array_add(effects->said, intent->said);
    if (intent->outcome == OUTCOME_REFUSED || (intent->said && !accepted))
        add_mistake(effects, intent);
    if (!accepted)
        return;

    for (guint i = 0; i < intent->changes->len; i++)
        writes_add(effects->store, item, &g_array_index(intent->changes, Write, i), id, TRUE,
                   effects->now_ms);
    if (intent->jobs)
        add_jobs(effects, intent, id);
    if (intent->reply)
        g_string_append_printf(effects->replies, "\n%s", intent->reply);
    else
        effects->reacts = TRUE;
}

static gboolean may_reply(const Effects *effects, const WriteTally *tally)
{
    if (effects->order->item->by_bot || tally->replies_here >= REPLIES_HERE ||
        tally->same_replies >= SAME_REPLIES_HERE)
        return FALSE;
    if (effects->trusted)
        return tally->by_author < PERSON_WRITES + PERSON_EXTRA_REPLIES;
    return tally->by_author < STRANGER_WRITES && tally->by_strangers < ALL_STRANGERS_WRITES;
}

static void answer(const Effects *effects)
{
    const InboxItem *item = effects->order->item;
    g_autofree char *text = g_strconcat(effects->mistakes->str, effects->replies->str, NULL);
    Write reaction = {WRITE_REACTION, NULL, TRUE}, reply = {WRITE_REPLY, text, TRUE};
    WriteTally tally = writes_tally(effects->store, item, effects->trusted, text, effects->now_ms);

    if (effects->reacts && tally.by_author < PERSON_WRITES)
        writes_add(effects->store, item, &reaction, 0, effects->trusted, effects->now_ms);
    if (!*text || !may_reply(effects, &tally))
        return;
    writes_add(effects->store, item, &reply, 0, effects->trusted, effects->now_ms);
    for (guint i = 0; i < effects->said->len; i++)
        inbox_set_said(effects->store, item, effects->said->pdata[i]);
}

void order_carry_out(const CommandContext *order, gint64 now_ms)
{
    g_autoptr(GString) mistakes = g_string_new(NULL);
    g_autoptr(GString) replies = g_string_new(NULL);
    g_autoptr(GPtrArray) said = g_ptr_array_new();
    g_autoptr(GPtrArray) intents = g_ptr_array_new_with_free_func(action_free);
    g_autoptr(GArray) jobs = g_array_new(FALSE, FALSE, sizeof(JobRequest));
    g_autoptr(GArray) askers = g_array_new(FALSE, FALSE, sizeof(gint64));
    Effects effects = {.order = order,
                       .store = order->repo_context->store,
                       .now_ms = now_ms,
                       .trusted = order->holds[ROLE_TEST] || order->holds[ROLE_MANAGE],
                       .mistakes = mistakes,
                       .replies = replies,
                       .said = said,
                       .jobs = jobs,
                       .askers = askers};

    for (guint i = 0; i < order->commands->len; i++) {
        const ParsedCommand *typed = order->commands->pdata[i];
        /* bot:notest in its proper place is on record with the run that it holds back. */
        if (!typed->command->decide && !typed->mistake && order->item->source == INBOX_DESCRIPTION)
            continue;
        CommandAction *intent = action_new(typed);
        g_ptr_array_add(intents, intent);
        decide(&effects, intent);
        /* What an earlier version of the text said, or this one has said already, is settled. */
        g_autofree char *meaning = action_meaning(intent);
        if (!inbox_has_meaning(effects.store, order->item, meaning))
            apply(&effects, intent, meaning);
    }
    gint64 run_id = jobs->len ? request_run(&effects, RUN_PULL, effects.cause, jobs) : 0;
    for (guint i = 0; i < askers->len; i++)
        inbox_set_run(effects.store, g_array_index(askers, gint64, i), run_id);
    answer(&effects);
}
