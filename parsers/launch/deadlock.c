/* A deadlock is proven when every rank has finished or is blocked, and each blocked call needs
 * something that no rank has done. The records need not be of one instant: the first call to return
 * would have needed only what they already show.
 *
 * The sentence follows who waits for whom to where the trouble starts, and tells it from there. */
#include "parsers/launch/checks.h"

#include "parsers/launch/describe.h"

#define CLAUSES_MAX 4

gboolean deadlock_is_possible(const Launch *launch, guint quiet_ms)
{
    gboolean was_stopped = FALSE, has_ended = FALSE;

    for (guint i = 0; i < launch->ranks->len; i++) {
        const LaunchRank *rank = launch->ranks->pdata[i];
        const RecordHead *head = &rank->record->head;

        if (head->gaps & (GAP_TRAFFIC | GAP_OUTSIDERS))
            return FALSE;
        if (rank->finalized)
            continue;
        if (head->quiet_changes != head->changes || head->quiet_ms < quiet_ms)
            return FALSE;
        was_stopped |= rank->ending == ENDING_STOPPED;
        has_ended |= rank->ending != ENDING_NONE && rank->ending != ENDING_EXIT;
    }
    return launch->ranks->len == (guint)launch->size && (was_stopped || !has_ended);
}

static gboolean is_done(const Waiting *waiting)
{
    return waiting->rank->finalized || waiting->obstacle.kind == OBSTACLE_FINALIZE;
}

static gboolean is_proven(const World *world, const Waiting *waiting)
{
    gboolean all_are_done = TRUE;

    for (int rank = 0; rank < world->size; rank++) {
        if (waiting[rank].rank->finalized)
            continue;
        if (!obstacle_blocks(&waiting[rank].obstacle))
            return FALSE;
        if (call_mode(waiting[rank].call.call) == MODE_POLL)
            return FALSE;
        all_are_done &= is_done(&waiting[rank]);
    }
    return !all_are_done;
}

/* A message that has come for a receive, but for its tag or its communicator. */
static const Flow *near_miss(const World *world, const Waiting *waiting)
{
    const RecordCall *receive = waiting->obstacle.operation;
    const Flow *found = NULL;

    if (waiting->obstacle.kind != OBSTACLE_NO_SEND || receive->recv.tag < RECORD_ANY)
        return NULL;
    const GPtrArray *inbound = world->inbound[waiting->call.rank];
    for (guint i = 0; i < inbound->len; i++) {
        const Flow *flow = inbound->pdata[i];
        gboolean is_awaited = FALSE;

        if (receive->recv.peer != RECORD_ANY && flow->from != receive->recv.peer)
            continue;
        for (guint r = 0; r < waiting->rank->record->head.used[TABLE_REQUESTS]; r++) {
            const RecordRequest *request = &waiting->rank->record->requests[r];
            is_awaited |= request->state == REQUEST_PENDING && flow_fits(flow, &request->call);
        }
        if (is_awaited || flow->tag < 0 || flow_fits(flow, receive))
            continue;
        if (flow->comm == receive->comm)
            return flow;
        if (flow->tag == receive->recv.tag || receive->recv.tag == RECORD_ANY)
            found = flow;
    }
    return found;
}

static LaunchDiagnosis *tell_near_miss(Diagnoser *diagnoser, const Waiting *waiting,
                                       const Flow *flow)
{
    const Waiting *receiver = &waiting[flow->to], *sender = &waiting[flow->from];
    const RecordCall *blocked = sender->obstacle.operation;
    gboolean is_sending = sender->obstacle.kind == OBSTACLE_NO_RECEIVE &&
                          blocked->send.peer == flow->to && blocked->send.tag == flow->tag;
    g_autofree char *waits = waiting_text(diagnoser, receiver, FALSE, FALSE);
    g_autofree char *comm = launch_comm_text(sender->rank->record, flow->comm);
    g_autofree char *who = receiver->obstacle.peer == RECORD_ANY
                               ? g_strdup_printf("but rank %d", flow->from)
                               : g_strdup("which");
    gboolean is_same_comm = flow->comm == receiver->obstacle.operation->comm;
    LaunchDiagnosis *diagnosis =
        diagnoser_add(diagnoser, LAUNCH_DEADLOCK, "rank %d %s, %s %s it tag %d%s%s", flow->to,
                      waits, who, is_sending ? "is sending" : "has sent", flow->tag,
                      is_same_comm ? "" : " on ", is_same_comm ? "" : comm);

    if (is_sending && flow->from < flow->to)
        waiting_cite(diagnoser, diagnosis, sender);
    waiting_cite(diagnoser, diagnosis, receiver);
    if (!is_sending)
        diagnoser_cite_site(diagnoser, diagnosis, flow->from,
                            record_function(flow->send_function)->name,
                            record_site(sender->rank->record, flow->send_site));
    return diagnosis;
}

static LaunchDiagnosis *tell_conflict(Diagnoser *diagnoser, const Conflict *conflict)
{
    g_autofree char *text = conflict_text(diagnoser, conflict);
    LaunchDiagnosis *diagnosis = diagnoser_add(diagnoser, LAUNCH_DEADLOCK, "%s", text);

    diagnoser_cite(diagnoser, diagnosis, conflict->first);
    diagnoser_cite(diagnoser, diagnosis, conflict->second);
    return diagnosis;
}

/* -1 where the chain of waiting ends. */
static int next_in_chain(const Waiting *waiting)
{
    return is_done(waiting) ? -1 : waiting->obstacle.peer;
}

/* The ranks from the first blocked one on: up to one that waits for nobody in particular, of which
 * only the last two are kept; or round a circle, of which only the circle is kept. */
static GArray *find_chain(const World *world, const Waiting *waiting, gboolean *is_circle)
{
    g_autofree guint *places = g_new0(guint, world->size);
    GArray *chain = g_array_new(FALSE, FALSE, sizeof(int));
    int rank = 0;

    while (is_done(&waiting[rank]))
        rank++;
    for (; rank >= 0 && !places[rank]; rank = next_in_chain(&waiting[rank])) {
        g_array_append_val(chain, rank);
        places[rank] = chain->len;
    }
    *is_circle = rank >= 0;
    guint skipped = *is_circle ? places[rank] - 1 : chain->len - MIN(chain->len, 2);
    return skipped ? g_array_remove_range(chain, 0, skipped) : chain;
}

static gboolean wait_together(const Waiting *a, const Waiting *b)
{
    if (a->obstacle.kind != OBSTACLE_ABSENT || b->obstacle.kind != OBSTACLE_ABSENT)
        return a == b;
    return a->obstacle.operation->comm == b->obstacle.operation->comm &&
           a->obstacle.operation->ordinal == b->obstacle.operation->ordinal;
}

static void append_first_clause(Diagnoser *diagnoser, GString *text, const Waiting *waiting,
                                int first)
{
    g_autoptr(GArray) ranks = g_array_new(FALSE, FALSE, sizeof(int));

    for (int rank = 0; rank < diagnoser->world->size; rank++) {
        if (wait_together(&waiting[first], &waiting[rank]))
            g_array_append_val(ranks, rank);
    }
    g_autofree char *subject = launch_ranks_text(ranks);
    g_autofree char *waits = waiting_text(diagnoser, &waiting[first], ranks->len > 1, FALSE);
    g_string_append_printf(text, "%s %s", subject, waits);
}

static void append_clause(Diagnoser *diagnoser, GString *text, const Waiting *before,
                          const Waiting *waiting)
{
    g_autofree char *waits = waiting_text(diagnoser, waiting, FALSE, FALSE);
    g_autoptr(GArray) absent = NULL;

    if (before->obstacle.kind == OBSTACLE_ABSENT)
        absent = obstacle_absent_ranks(diagnoser->world, before->obstacle.operation);
    if (absent && absent->len > 1)
        g_string_append_printf(text, ", of which rank %d %s", waiting->call.rank, waits);
    else
        g_string_append_printf(text, ", which %s", waits);
}

static LaunchDiagnosis *tell_chain(Diagnoser *diagnoser, const Waiting *waiting,
                                   const GArray *chain, gboolean is_circle)
{
    const int *ranks = (const int *)chain->data;
    g_autoptr(GString) text = g_string_new(NULL);
    guint told = chain->len <= CLAUSES_MAX ? chain->len : 2;
    gboolean is_unbuffered = FALSE;

    append_first_clause(diagnoser, text, waiting, ranks[0]);
    for (guint i = 1; i < told; i++)
        append_clause(diagnoser, text, &waiting[ranks[i - 1]], &waiting[ranks[i]]);
    if (told < chain->len)
        g_string_append_printf(text, ", and so on in a circle of %u ranks", chain->len);
    if (is_circle && chain->len == 1)
        g_string_append(text, ", which is itself");
    if (!is_circle && !is_done(&waiting[ranks[chain->len - 1]]))
        g_string_append(text, ", and no rank is left to send it");
    for (guint i = 0; i < chain->len; i++) {
        const Obstacle *obstacle = &waiting[ranks[i]].obstacle;
        is_unbuffered |=
            obstacle->kind == OBSTACLE_NO_RECEIVE && (obstacle->operation->flags & CALL_UNBUFFERED);
    }
    if (is_unbuffered)
        g_string_append(text, "; with shake, sends are not buffered");
    LaunchDiagnosis *diagnosis = diagnoser_add(diagnoser, LAUNCH_DEADLOCK, "%s", text->str);
    for (guint i = 0; i < told; i++)
        waiting_cite(diagnoser, diagnosis, &waiting[ranks[i]]);
    return diagnosis;
}

static LaunchDiagnosis *tell(Diagnoser *diagnoser, const Waiting *waiting)
{
    gboolean is_circle = FALSE;
    g_autoptr(GArray) chain = find_chain(diagnoser->world, waiting, &is_circle);

    for (int rank = 0; rank < diagnoser->world->size; rank++) {
        if (waiting[rank].obstacle.kind == OBSTACLE_CONFLICT)
            return tell_conflict(diagnoser, &waiting[rank].obstacle.conflict);
    }
    for (guint i = 0; i < chain->len; i++) {
        const Flow *flow = near_miss(diagnoser->world, &waiting[g_array_index(chain, int, i)]);

        if (flow)
            return tell_near_miss(diagnoser, waiting, flow);
    }
    return tell_chain(diagnoser, waiting, chain, is_circle);
}

gboolean diagnose_deadlock(Diagnoser *diagnoser, const Waiting *waiting)
{
    if (!diagnoser->world->is_whole || !is_proven(diagnoser->world, waiting))
        return FALSE;
    LaunchDiagnosis *diagnosis = tell(diagnoser, waiting);
    for (int rank = 0; rank < diagnoser->world->size; rank++)
        waiting_cite(diagnoser, diagnosis, &waiting[rank]);
    return TRUE;
}
