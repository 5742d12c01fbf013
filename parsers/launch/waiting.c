/* Finds the call that each rank is in, and says what that call waits for. */
#include "parsers/launch/waiting.h"

#include "parsers/launch/describe.h"

static Waiting waiting_of_rank(Obstacles *obstacles, const LaunchRank *rank)
{
    const RankRecord *record = rank->record;
    Waiting waiting = {.rank = rank, .call = {rank->rank, record_last_call(record)}};

    for (guint i = 0; i < RECORD_THREADS; i++) {
        RankCall call = {rank->rank, record_call(record, record->head.in_call[i])};
        Obstacle obstacle = {.kind = OBSTACLE_UNKNOWN};

        if (!record->head.in_call[i])
            continue;
        if (call.call)
            obstacle = obstacles_find(obstacles, call);
        if (waiting.is_in_call && obstacle.kind >= waiting.obstacle.kind)
            continue;
        waiting.is_in_call = TRUE;
        waiting.call = call;
        waiting.obstacle = obstacle;
    }
    if (!waiting.is_in_call && record_is_polling(record)) {
        waiting.is_in_call = TRUE;
        waiting.obstacle = obstacles_find(obstacles, waiting.call);
    }
    return waiting;
}

Waiting *waiting_of_ranks(const World *world)
{
    g_autoptr(Obstacles) obstacles = obstacles_new(world);
    const GPtrArray *ranks = world->launch->ranks;
    Waiting *all = g_new(Waiting, ranks->len);

    for (guint i = 0; i < ranks->len; i++)
        all[i] = waiting_of_rank(obstacles, ranks->pdata[i]);
    return all;
}

static char *receive_text(const RecordCall *receive)
{
    g_autofree char *peer = launch_peer_text(receive->recv.peer);
    g_autofree char *tag = launch_tag_text(receive->recv.tag);

    if (call_kind(receive) == KIND_ACCESS_START)
        return g_strconcat(" for MPI_Win_post from ", peer, NULL);
    if (call_kind(receive) == KIND_POST)
        return g_strconcat(" for MPI_Win_complete from ", peer, NULL);
    return g_strconcat(" for ", tag, " from ", peer, NULL);
}

static char *collective_text(Diagnoser *diagnoser, const Waiting *waiting)
{
    const RecordCall *collective = waiting->obstacle.operation;
    g_autoptr(GArray) absent = obstacle_absent_ranks(diagnoser->world, collective);
    g_autofree char *ranks = launch_ranks_text(absent);
    g_autofree char *comm = launch_comm_text(waiting->rank->record, collective->comm);
    g_autoptr(GString) text = g_string_new(NULL);

    if (collective != waiting->call.call)
        g_string_append_printf(text, " on its %s", call_name(collective));
    if (call_takes(collective, 'r') && collective->send.peer >= 0)
        g_string_append_printf(text, " with root %d", collective->send.peer);
    return g_strconcat(text->str, " on ", comm, " for ", ranks, NULL);
}

/* Ends in the rank that is waited for, so that a clause about that one can follow. */
static char *obstacle_text(Diagnoser *diagnoser, const Waiting *waiting)
{
    const Obstacle *obstacle = &waiting->obstacle;
    const RecordCall *operation = obstacle->operation;
    RankCall subject = {waiting->call.rank, operation ? operation : waiting->call.call};
    g_autofree char *on_comm = diagnoser_on_comm(diagnoser, subject);
    g_autofree char *rest = NULL;

    if (obstacle->kind == OBSTACLE_ABSENT)
        return collective_text(diagnoser, waiting);
    if (obstacle->kind == OBSTACLE_NO_SEND) {
        rest = receive_text(operation);
    } else if (obstacle->kind == OBSTACLE_NO_RECEIVE) {
        rest = g_strdup_printf(" to send tag %d to rank %d", operation->send.tag, obstacle->peer);
    } else if (obstacle->kind == OBSTACLE_LOCK) {
        g_autofree char *target = launch_peer_text(operation->send.peer);
        rest = g_strdup_printf(" for the lock at %s held by rank %d", target, obstacle->peer);
    }
    return g_strconcat(on_comm, rest, NULL);
}

static gboolean goes_without_saying(const Waiting *waiting, const char *name)
{
    if (!obstacle_blocks(&waiting->obstacle))
        return FALSE;
    return g_str_equal(name, "MPI_Recv") || g_str_equal(name, "MPI_Mprobe");
}

char *waiting_text(Diagnoser *diagnoser, const Waiting *waiting, gboolean is_plural,
                   gboolean names_call)
{
    const char *is = is_plural ? "are" : "is", *ending = is_plural ? "" : "s";

    if (waiting->rank->finalized)
        return g_strdup_printf("%s returned from MPI_Finalize", is_plural ? "have" : "has");
    if (!waiting->call.call)
        return g_strdup_printf("%s %s MPI", is, waiting->is_in_call ? "inside" : "outside");
    g_autofree char *name = diagnoser_name_call(diagnoser, waiting->call);
    if (!waiting->is_in_call)
        return g_strdup_printf("%s outside MPI after %s", is, name);
    g_autofree char *rest = obstacle_text(diagnoser, waiting);
    if (call_mode(waiting->call.call) == MODE_POLL)
        return g_strdup_printf("poll%s with %s%s", ending, name, rest);
    if (!obstacle_blocks(&waiting->obstacle) || waiting->obstacle.kind == OBSTACLE_FINALIZE)
        return g_strdup_printf("%s in %s%s", is, name, rest);
    if (!names_call && goes_without_saying(waiting, name))
        return g_strdup_printf("wait%s%s", ending, rest);
    return g_strdup_printf("wait%s in %s%s", ending, name, rest);
}

void waiting_cite(Diagnoser *diagnoser, LaunchDiagnosis *diagnosis, const Waiting *waiting)
{
    const RecordCall *operation = waiting->obstacle.operation;

    if (!waiting->call.call)
        return;
    diagnoser_cite(diagnoser, diagnosis, waiting->call);
    if (operation && operation != waiting->call.call && call_kind(waiting->call.call) == KIND_WAIT)
        diagnoser_cite(diagnoser, diagnosis, (RankCall){waiting->call.rank, operation});
}
