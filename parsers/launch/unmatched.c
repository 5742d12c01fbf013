/* What is left over at the end: messages, requests, locks and accesses, or MPI_Finalize itself. */
#include "parsers/launch/checks.h"

#include "parsers/launch/describe.h"

static gboolean has_receive_for(const RankRecord *record, const Flow *flow)
{
    for (guint i = 0; i < record->head.used[TABLE_REQUESTS]; i++) {
        if (record->requests[i].state == REQUEST_PENDING &&
            flow_fits(flow, &record->requests[i].call))
            return TRUE;
    }
    return FALSE;
}

static gboolean is_lost(const World *world, const Flow *flow)
{
    return flow->in_flight > 0 && flow->tag >= 0 &&
           !has_receive_for(world_record(world, flow->to), flow);
}

static void check_messages(Diagnoser *diagnoser)
{
    const World *world = diagnoser->world;
    LaunchDiagnosis *diagnosis = NULL;

    for (guint i = 0; i < world->flows->len; i++) {
        const Flow *flow = world->flows->pdata[i];
        const RankRecord *sender = world_record(world, flow->from);

        if (!is_lost(world, flow))
            continue;
        if (!diagnosis) {
            RecordCall send = {.comm = flow->comm};
            g_autofree char *on_comm = diagnoser_on_comm(diagnoser, (RankCall){flow->from, &send});
            g_autofree char *what =
                flow->in_flight == 1
                    ? g_strdup("a message")
                    : g_strdup_printf("%" G_GINT64_FORMAT " messages", flow->in_flight);

            diagnosis = diagnoser_add(diagnoser, LAUNCH_UNMATCHED,
                                      "rank %d sends %s with tag %d%s that rank %d never receives",
                                      flow->from, what, flow->tag, on_comm, flow->to);
        }
        diagnoser_cite_site(diagnoser, diagnosis, flow->from,
                            record_function(flow->send_function)->name,
                            record_site(sender, flow->send_site));
    }
}

static const RecordCall *first_pending_request(const RankRecord *record)
{
    const RecordCall *first = NULL;

    for (guint i = 0; i < record->head.used[TABLE_REQUESTS]; i++) {
        const RecordCall *call = &record->requests[i].call;

        if (record->requests[i].state != REQUEST_PENDING || (call->flags & CALL_OPAQUE))
            continue;
        if (!first || call->number < first->number)
            first = call;
    }
    return first;
}

/* A receive that is freed while pending is complete once later traffic shows that it is. With none
 * before MPI_Finalize, the rank cannot have known. */
static const RecordCall *last_freed_receive(const RankRecord *record)
{
    for (guint i = record->call_count; i-- > 0;) {
        const RecordCall *call = &record->calls[i];
        const RecordCall *completer = record_call(record, call->done);

        if (call_kind(call) == KIND_FINALIZE || call_kind(call) == KIND_REQUEST_FREE)
            continue;
        if (!call_is_message(call) || !completer || call_kind(completer) != KIND_REQUEST_FREE)
            break;
        if (call->recv.peer >= 0)
            return call;
    }
    return NULL;
}

/* An access that no later call on its window completes. */
static const RecordCall *last_open_access(const RankRecord *record)
{
    g_autoptr(GHashTable) closed = g_hash_table_new(g_int64_hash, g_int64_equal);

    for (guint i = record->call_count; i-- > 0;) {
        const RecordCall *call = &record->calls[i];
        RecordKind kind = call_kind(call);

        if (call->function == FUNCTION_Win_fence || kind == KIND_COMPLETE || kind == KIND_UNLOCK)
            g_hash_table_add(closed, (gpointer)&call->comm);
        if (kind == KIND_ACCESS && call->send.peer >= 0 && !(call->flags & CALL_FAILED) &&
            !g_hash_table_contains(closed, &call->comm))
            return call;
    }
    return NULL;
}

static char *leftover_text(Diagnoser *diagnoser, RankCall left)
{
    const RecordCall *call = left.call;
    gboolean sends = call_takes(call, 'd');
    g_autofree char *name = diagnoser_name_call(diagnoser, left);
    g_autofree char *on_comm = diagnoser_on_comm(diagnoser, left);
    g_autofree char *peer = launch_peer_text(sends ? call->send.peer : call->recv.peer);
    g_autofree char *tag = launch_tag_text(sends ? call->send.tag : call->recv.tag);

    if (call_is_message(call))
        return g_strdup_printf("completes its %s %s %s with %s%s", name, sends ? "to" : "from",
                               peer, tag, on_comm);
    if (call_kind(call) == KIND_ACCESS)
        return g_strdup_printf("completes its %s at %s with a fence, an unlock or MPI_Win_complete",
                               name, peer);
    if (call_kind(call) == KIND_COLLECTIVE)
        return g_strdup_printf("completes its %s%s", name, on_comm);
    return g_strdup_printf("ends the epoch that its %s begins%s", name, on_comm);
}

static void check_requests(Diagnoser *diagnoser)
{
    const GPtrArray *ranks = diagnoser->world->launch->ranks;
    LaunchDiagnosis *diagnosis = NULL;

    for (guint i = 0; i < ranks->len; i++) {
        const LaunchRank *rank = ranks->pdata[i];
        const RecordHead *head = &rank->record->head;

        if (head->phase < PHASE_FINALIZING || (head->gaps & GAP_TRAFFIC))
            continue;
        RankCall left = {rank->rank, first_pending_request(rank->record)};
        if (!left.call && !(head->gaps & GAP_ORDER))
            left.call = last_open_access(rank->record);
        if (!left.call && !(head->gaps & GAP_ORDER))
            left.call = last_freed_receive(rank->record);
        if (!left.call)
            continue;
        if (!diagnosis) {
            g_autofree char *text = leftover_text(diagnoser, left);
            diagnosis =
                diagnoser_add(diagnoser, LAUNCH_UNMATCHED, "rank %d never %s", rank->rank, text);
        }
        diagnoser_cite(diagnoser, diagnosis, left);
    }
}

/* With another status it is the failure that matters. After one, the launcher may also have killed
 * a rank in an exit handler that was going to finalize. */
static void check_finalize(Diagnoser *diagnoser)
{
    const GPtrArray *all = diagnoser->world->launch->ranks;
    g_autoptr(GArray) ranks = g_array_new(FALSE, FALSE, sizeof(int));

    for (guint i = 0; i < all->len; i++) {
        const LaunchRank *rank = all->pdata[i];

        if (rank->ending != ENDING_NONE && (rank->ending != ENDING_EXIT || rank->code != 0))
            return;
        if (rank->ending == ENDING_EXIT && rank->record->head.phase == PHASE_RUNNING &&
            !rank->ending_function && !rank->record->head.in_call[0])
            g_array_append_val(ranks, rank->rank);
    }
    if (!ranks->len)
        return;
    g_autofree char *subject = launch_ranks_text(ranks);
    LaunchDiagnosis *diagnosis =
        diagnoser_add(diagnoser, LAUNCH_UNMATCHED, "%s exit%s without calling MPI_Finalize",
                      subject, ranks->len == 1 ? "s" : "");
    for (guint i = 0; i < ranks->len; i++) {
        int rank = g_array_index(ranks, int, i);
        const RecordCall *last = record_last_call(world_record(diagnoser->world, rank));

        if (last)
            diagnoser_cite(diagnoser, diagnosis, (RankCall){rank, last});
    }
}

void diagnose_unmatched(Diagnoser *diagnoser)
{
    if (world_has_finished(diagnoser->world))
        check_messages(diagnoser);
    check_requests(diagnoser);
    check_finalize(diagnoser);
}
