/* Compares the ranks' calls in one collective, and says how they differ. */
#include "parsers/launch/rounds.h"

#include "parsers/launch/describe.h"
#include "parsers/launch/signature.h"

static RankCall call_at(const Round *round, guint index)
{
    return g_array_index(round->calls, RankCall, index);
}

static Payload sent_by(const World *world, RankCall entry)
{
    return payload_sent(world_record(world, entry.rank), entry.call);
}

static Payload expected_by(const World *world, RankCall entry)
{
    return payload_received(world_record(world, entry.rank), entry.call);
}

static ConflictKind compare_arguments(const RecordCall *a, const RecordCall *b)
{
    if (a->function != b->function)
        return CONFLICT_FUNCTION;
    if (a->send.peer != b->send.peer)
        return CONFLICT_ROOT;
    return a->op != b->op ? CONFLICT_OP : CONFLICT_NONE;
}

static Conflict compare_transfer(const World *world, const Round *round, RankCall from, RankCall to)
{
    gboolean differs = payloads_disagree(sent_by(world, from), expected_by(world, to), TRUE);
    return (Conflict){differs ? CONFLICT_TRANSFER : CONFLICT_NONE, round, from, to};
}

/* reference is the root, or the first rank where there is none. */
static Conflict compare_data(const World *world, const Round *round, RankCall reference,
                             RankCall other)
{
    RecordMode mode = call_mode(reference.call);

    if (mode == MODE_SCATTER)
        return compare_transfer(world, round, reference, other);
    if (mode == MODE_ALLGATHER &&
        payloads_disagree(expected_by(world, reference), expected_by(world, other), TRUE))
        return (Conflict){CONFLICT_ROOM, round, reference, other};
    if (mode == MODE_GATHER || mode == MODE_ALLGATHER)
        return compare_transfer(world, round, other, reference);
    gboolean differs = payloads_disagree(sent_by(world, reference), sent_by(world, other), TRUE);
    return (Conflict){differs ? CONFLICT_DATA : CONFLICT_NONE, round, reference, other};
}

/* The recorder has weighted each message's bytes, so the two sums are equal if all agree. */
static Conflict compare_counts(const Round *round, RankCall reference)
{
    RecordMode mode = call_mode(reference.call);
    guint64 sent = 0, expected = 0;
    Conflict none = {0};

    if (round->calls->len != (guint)g_array_index(round->comm->members, Member, 0).comm->size)
        return none;
    for (guint i = 0; i < round->calls->len; i++) {
        const RecordCall *call = call_at(round, i).call;
        gboolean is_reference = call == reference.call;
        gboolean sends = mode != MODE_SCATTERV || is_reference;
        gboolean receives = mode != MODE_REDUCE_SCATTER && (mode != MODE_GATHERV || is_reference);

        if ((sends && !call->send_type) || (receives && !call->recv_type))
            return none;
        if (mode == MODE_REDUCE_SCATTER && call->send.count != reference.call->send.count)
            return (Conflict){CONFLICT_COUNTS, round, reference, call_at(round, i)};
        if (mode == MODE_ALLGATHERV && call->recv.count != reference.call->recv.count)
            return (Conflict){CONFLICT_COUNTS, round, reference, call_at(round, i)};
        sent += sends ? (guint64)call->send.count : 0;
        expected += receives && (mode != MODE_ALLGATHERV || is_reference) ? call->recv.count : 0;
    }
    if (mode == MODE_REDUCE_SCATTER || sent == expected)
        return none;
    return (Conflict){CONFLICT_COUNTS, round, reference, reference};
}

Conflict round_conflict(const World *world, const Round *round)
{
    RankCall reference = call_at(round, 0);
    RecordMode mode = call_mode(reference.call);
    Conflict conflict = {0};

    for (guint i = 1; i < round->calls->len; i++) {
        ConflictKind kind = compare_arguments(reference.call, call_at(round, i).call);

        if (kind != CONFLICT_NONE)
            return (Conflict){kind, round, reference, call_at(round, i)};
    }
    if (mode < MODE_BCAST || mode > MODE_ALLTOALLV)
        return conflict;
    if (call_takes(reference.call, 'r')) {
        const RankCall *root = round_root(round, reference.call->send.peer);

        if (!root && mode > MODE_SCAN)
            return conflict;
        reference = root ? *root : reference;
    }
    if (mode >= MODE_REDUCE_SCATTER)
        return compare_counts(round, reference);
    for (guint i = 0; i < round->calls->len && !conflict.kind; i++)
        conflict = compare_data(world, round, reference, call_at(round, i));
    return conflict;
}

Conflict communicator_conflict(const World *world, const Communicator *comm, gboolean in_order_only)
{
    for (guint i = 0; i < comm->rounds->len; i++) {
        Conflict conflict = round_conflict(world, comm->rounds->pdata[i]);

        if (conflict.kind && (!in_order_only || conflict.kind <= CONFLICT_ROOT))
            return conflict;
    }
    return (Conflict){0};
}

/* What one call gives for the argument in conflict. */
static char *disputed_value(const World *world, ConflictKind kind, RankCall entry)
{
    switch (kind) {
    case CONFLICT_FUNCTION:
        return g_strdup(call_name(entry.call));
    case CONFLICT_ROOT:
        return g_strdup_printf("root %d", entry.call->send.peer);
    case CONFLICT_OP:
        return g_strdup(launch_op_text(entry.call->op));
    case CONFLICT_ROOM:
        return payload_text(expected_by(world, entry));
    default:
        return payload_text(sent_by(world, entry));
    }
}

/* "ranks 0,2 give", with all the ranks that give this value. */
static char *ranks_that(const World *world, const Conflict *conflict, const char *value,
                        const char *verb)
{
    g_autoptr(GArray) ranks = g_array_new(FALSE, FALSE, sizeof(int));

    for (guint i = 0; i < conflict->round->calls->len; i++) {
        RankCall entry = call_at(conflict->round, i);
        g_autofree char *own = disputed_value(world, conflict->kind, entry);

        if (g_str_equal(own, value))
            g_array_append_val(ranks, entry.rank);
    }
    g_autofree char *subject = launch_ranks_text(ranks);
    return g_strconcat(subject, " ", verb, ranks->len == 1 ? "s" : "", NULL);
}

static char *transfer_text(const World *world, const Conflict *conflict, const char *call)
{
    RankCall first = conflict->first, second = conflict->second;

    if (conflict->kind == CONFLICT_COUNTS && first.rank != second.rank)
        return g_strdup_printf("in %s, ranks %d and %d give different counts", call, first.rank,
                               second.rank);
    if (conflict->kind == CONFLICT_COUNTS)
        return g_strdup_printf(
            "in %s, the amounts that are sent differ from those that are expected", call);
    g_autofree char *sent = payload_text(sent_by(world, first));
    g_autofree char *expected = payload_text(expected_by(world, second));
    if (first.rank == second.rank)
        return g_strdup_printf("in %s, rank %d sends %s, but itself expects %s", call, first.rank,
                               sent, expected);
    return g_strdup_printf("in %s, rank %d sends %s, but rank %d expects %s", call, first.rank,
                           sent, second.rank, expected);
}

char *conflict_text(Diagnoser *diagnoser, const Conflict *conflict)
{
    const World *world = diagnoser->world;
    ConflictKind kind = conflict->kind;
    g_autofree char *name = diagnoser_name_call(diagnoser, conflict->first);
    g_autofree char *comm =
        launch_comm_text(world_record(world, conflict->first.rank), conflict->first.call->comm);
    g_autofree char *call = g_strconcat(name, " on ", comm, NULL);

    if (kind == CONFLICT_TRANSFER || kind == CONFLICT_COUNTS)
        return transfer_text(world, conflict, call);
    const char *verb = kind == CONFLICT_FUNCTION ? "call"
                       : kind == CONFLICT_ROOM   ? "expect"
                                                 : "give";
    g_autofree char *first = disputed_value(world, kind, conflict->first);
    g_autofree char *second = disputed_value(world, kind, conflict->second);
    g_autofree char *some = ranks_that(world, conflict, first, verb);
    g_autofree char *others = ranks_that(world, conflict, second, verb);
    if (kind != CONFLICT_FUNCTION)
        return g_strdup_printf("in %s, %s %s, but %s %s", call, some, first, others, second);
    g_autofree char *other_name = diagnoser_name_call(diagnoser, conflict->second);
    return g_strdup_printf("%s %s where %s %s", some, call, others, other_name);
}
