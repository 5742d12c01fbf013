/* Calls that belong together and disagree: a send and its receive, two receives with one
 * piece of memory, the calls of one collective, or the two ends of a one-sided access. */
#include "parsers/launch/checks.h"

#include "parsers/launch/describe.h"
#include "parsers/launch/signature.h"

#define OVERLAP_REACH 32

static gboolean check_pair(Diagnoser *diagnoser, const Pair *pair)
{
    Payload sent = payload_sent(world_record(diagnoser->world, pair->send.rank), pair->send.call);
    Payload room =
        payload_received(world_record(diagnoser->world, pair->receive.rank), pair->receive.call);

    if (!payloads_disagree(sent, room, FALSE))
        return FALSE;
    g_autofree char *sent_text = payload_text(sent);
    g_autofree char *room_text = payload_text(room);
    g_autofree char *on_comm = diagnoser_on_comm(diagnoser, pair->send);
    gboolean is_too_long = payload_bytes(sent) > payload_bytes(room);
    LaunchDiagnosis *diagnosis = diagnoser_add(
        diagnoser, LAUNCH_MISMATCH, "rank %d sends %s with tag %d%s to rank %d, which %s %s",
        pair->send.rank, sent_text, pair->send.call->send.tag, on_comm, pair->receive.rank,
        is_too_long ? "has room for only" : "receives it as", room_text);
    diagnoser_cite(diagnoser, diagnosis, pair->send);
    diagnoser_cite(diagnoser, diagnosis, pair->receive);
    return TRUE;
}

/* How many bytes the receive writes from its buffer's address on, or 0 if that is not known. */
static guint64 bytes_written(const World *world, const Pair *pair)
{
    gint64 sent =
        payload_bytes(payload_sent(world_record(world, pair->send.rank), pair->send.call));
    gint64 room = payload_bytes(
        payload_received(world_record(world, pair->receive.rank), pair->receive.call));

    return pair->receive.call->flags & CALL_PREDEFINED ? (guint64)MAX(0, MIN(sent, room)) : 0;
}

/* One buffer for several receives is taken for what it usually is, a place to throw data away. */
static gboolean receives_overlap(const World *world, const Pair *a, const Pair *b)
{
    guint64 start_a = (guint64)a->receive.call->send.count;
    guint64 start_b = (guint64)b->receive.call->send.count;
    guint64 bytes_a = bytes_written(world, a), bytes_b = bytes_written(world, b);

    if (!bytes_a || !bytes_b || start_a == start_b)
        return FALSE;
    return start_a < start_b ? start_b - start_a < bytes_a : start_a - start_b < bytes_b;
}

/* Compares a receive with the next few that were posted while it was pending. */
static gboolean check_overlap(Diagnoser *diagnoser, const GArray *pairs, guint index)
{
    const Pair *first = &g_array_index(pairs, Pair, index);
    const RankRecord *record = world_record(diagnoser->world, first->receive.rank);
    const RecordCall *completer = record_call(record, first->receive.call->done);

    for (guint i = index + 1; completer && i < MIN(pairs->len, index + 1 + OVERLAP_REACH); i++) {
        const Pair *second = &g_array_index(pairs, Pair, i);

        if (second->receive.rank != first->receive.rank || second->receive.call >= completer)
            break;
        if (!receives_overlap(diagnoser->world, first, second))
            continue;
        LaunchDiagnosis *diagnosis = diagnoser_add(
            diagnoser, LAUNCH_MISMATCH,
            "on rank %d, the buffers of two pending receives overlap: one for tag %d from rank %d, "
            "one for tag %d from rank %d",
            first->receive.rank, first->send.call->send.tag, first->send.rank,
            second->send.call->send.tag, second->send.rank);
        diagnoser_cite(diagnoser, diagnosis, second->receive);
        diagnoser_cite(diagnoser, diagnosis, first->receive);
        return TRUE;
    }
    return FALSE;
}

static void cite_round(Diagnoser *diagnoser, LaunchDiagnosis *diagnosis, const Round *round)
{
    for (guint i = 0; i < round->calls->len; i++)
        diagnoser_cite(diagnoser, diagnosis, g_array_index(round->calls, RankCall, i));
}

static gboolean check_conflict(Diagnoser *diagnoser, const Communicator *comm)
{
    Conflict conflict = communicator_conflict(diagnoser->world, comm, FALSE);

    if (!conflict.kind)
        return FALSE;
    g_autofree char *text = conflict_text(diagnoser, &conflict);
    LaunchDiagnosis *diagnosis = diagnoser_add(diagnoser, LAUNCH_MISMATCH, "%s", text);
    diagnoser_cite(diagnoser, diagnosis, conflict.first);
    diagnoser_cite(diagnoser, diagnosis, conflict.second);
    cite_round(diagnoser, diagnosis, conflict.round);
    return TRUE;
}

/* A collective that some ranks got through, although others finished without it. */
static gboolean check_left_out(Diagnoser *diagnoser, const Communicator *comm)
{
    for (guint i = 0; i < comm->rounds->len; i++) {
        const Round *round = comm->rounds->pdata[i];
        RankCall first = g_array_index(round->calls, RankCall, 0);
        g_autoptr(GArray) absent = obstacle_absent_ranks(diagnoser->world, first.call);

        if (!absent->len)
            continue;
        g_autofree char *name = diagnoser_name_call(diagnoser, first);
        g_autofree char *on =
            launch_comm_text(world_record(diagnoser->world, first.rank), comm->id);
        g_autofree char *ranks = launch_ranks_text(absent);
        cite_round(diagnoser,
                   diagnoser_add(diagnoser, LAUNCH_MISMATCH,
                                 "rank %d calls %s on %s, but %s never %s", first.rank, name, on,
                                 ranks, absent->len == 1 ? "does" : "do"),
                   round);
        return TRUE;
    }
    return FALSE;
}

/* The rings have lost the calls, but the digests have not. */
static gboolean check_digests(Diagnoser *diagnoser, const Communicator *comm)
{
    const Member *first = &g_array_index(comm->members, Member, 0);

    for (guint i = 1; i < comm->members->len; i++) {
        const Member *other = &g_array_index(comm->members, Member, i);

        if (other->comm->collectives == first->comm->collectives &&
            other->comm->digest == first->comm->digest)
            continue;
        g_autofree char *on =
            launch_comm_text(world_record(diagnoser->world, first->rank), comm->id);
        diagnoser_add(diagnoser, LAUNCH_MISMATCH,
                      "ranks %d and %d disagree on the order, root or operation of a collective on "
                      "%s, too long before the end for the call to be known",
                      first->rank, other->rank, on);
        return TRUE;
    }
    return FALSE;
}

static const RecordComm *window_at(const World *world, const RecordCall *access)
{
    return record_comm(world_record(world, access->send.peer), access->comm);
}

static char *access_fault(const World *world, RankCall access)
{
    const RecordCall *call = access.call;
    Payload origin = payload_sent(world_record(world, access.rank), call);
    Payload target = payload_received(world_record(world, access.rank), call);
    gboolean gets = call_mode(call) == MODE_GET;
    const RecordComm *window = call->flags & CALL_PREDEFINED ? window_at(world, call) : NULL;

    if (payloads_disagree(gets ? target : origin, gets ? origin : target, FALSE)) {
        g_autofree char *origin_text = payload_text(origin);
        g_autofree char *target_text = payload_text(target);
        return g_strdup_printf("gives %s for its own buffer, but %s for the target", origin_text,
                               target_text);
    }
    if (!window || window->window_bytes < 0 || window->window_unit <= 0 ||
        window->window_unit > G_MAXINT32)
        return NULL;
    gint64 start = window->window_unit * call->ordinal,
           bytes = payload_bytes(gets ? target : origin);
    if (bytes <= 0 || bytes <= window->window_bytes - start)
        return NULL;
    return g_strdup_printf("reaches %" G_GINT64_FORMAT " bytes from byte %" G_GINT64_FORMAT
                           " on, but the window of rank %d has %" G_GINT64_FORMAT,
                           bytes, start, call->send.peer, window->window_bytes);
}

static gboolean check_accesses(Diagnoser *diagnoser, int rank)
{
    const RankRecord *record = world_record(diagnoser->world, rank);

    for (guint i = 0; i < record->call_count; i++) {
        RankCall access = {rank, &record->calls[i]};

        if (call_kind(access.call) != KIND_ACCESS || access.call->send.peer < 0 ||
            (access.call->flags & CALL_FAILED))
            continue;
        g_autofree char *fault = access_fault(diagnoser->world, access);
        if (!fault)
            continue;
        g_autofree char *name = diagnoser_name_call(diagnoser, access);
        diagnoser_cite(
            diagnoser,
            diagnoser_add(diagnoser, LAUNCH_MISMATCH, "in %s, rank %d %s", name, rank, fault),
            access);
        return TRUE;
    }
    return FALSE;
}

void diagnose_mismatch(Diagnoser *diagnoser, const GArray *pairs)
{
    const World *world = diagnoser->world;
    gboolean has_finished = world_has_finished(world);
    guint found = 0;

    for (guint i = 0; i < world->comms->len && found < DIAGNOSES_OF_A_KIND_MAX; i++) {
        const Communicator *comm = world->comms->pdata[i];

        if (check_conflict(diagnoser, comm))
            found++;
        else if (has_finished)
            found += check_left_out(diagnoser, comm) || check_digests(diagnoser, comm);
    }
    for (guint i = 0; i < pairs->len; i++) {
        if (check_pair(diagnoser, &g_array_index(pairs, Pair, i)) ||
            check_overlap(diagnoser, pairs, i))
            break;
    }
    for (int rank = 0; rank < world->size; rank++) {
        if (check_accesses(diagnoser, rank))
            break;
    }
}
