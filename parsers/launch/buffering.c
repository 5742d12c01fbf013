/* Replays a finished launch as if no standard send were buffered. If ranks then wait for each other
 * in a circle with such a send in it, the launch finished only because of the buffering.
 *
 * Wherever the program could have done otherwise (a test, a wait for any, a receive from any
 * source), a rank that cannot go on is left out of every circle. A call whose partner is no longer
 * in the ring waits for nothing. */
#include "parsers/launch/checks.h"

#include "parsers/launch/describe.h"

#define CLAUSES_MAX 3

typedef struct {
    RankCall receiver, sender; /* the partners of the call's send and of its receive */
    guint first_completed;     /* 1 + the index of an operation that this call completed, or 0 */
    guint next_completed;      /* 1 + the index of the next that the same call completed */
} Step;

typedef struct {
    const RankRecord *record;
    Step *steps;
    guint at;                    /* the call that it has entered */
    const RecordCall *operation; /* that keeps it there */
    gboolean is_sending;
    int peer; /* for which it waits, or -1 */
    GSList *waiters;
} Player;

typedef struct {
    const World *world;
    Player *players;
    GHashTable *entered; /* by round: how many of its first calls are known to have been entered */
} Replay;

static void player_init(Player *player, const RankRecord *record)
{
    *player = (Player){.record = record, .steps = g_new0(Step, record->call_count), .peer = -1};
    for (guint i = record->call_count; i-- > 0;) {
        const RecordCall *completer = record_call(record, record->calls[i].done);

        if (!completer || call_kind(completer) == KIND_REQUEST_FREE)
            continue;
        player->steps[i].next_completed = player->steps[completer - record->calls].first_completed;
        player->steps[completer - record->calls].first_completed = i + 1;
    }
}

static Step *step_of(const Replay *replay, RankCall call)
{
    const Player *player = &replay->players[call.rank];
    return &player->steps[call.call - player->record->calls];
}

static gboolean is_entered(const Replay *replay, RankCall call)
{
    const Player *player = &replay->players[call.rank];
    return !call.call || (guint)(call.call - player->record->calls) <= player->at;
}

/* Only what a collective cannot do without counts: the data of others, or a barrier. */
static int awaited_in_round(Replay *replay, int rank, const RecordCall *call)
{
    const Round *round = world_round(replay->world, call);
    RecordMode mode = call_mode(call);

    if (!round || mode < MODE_BARRIER || mode > MODE_ALLGATHER || mode == MODE_SCAN)
        return -1;
    if (g_array_index(round->comm->members, Member, 0).comm->kind != COMM_INTRA)
        return -1;
    if (mode != MODE_BARRIER && !call->send.count && !call->recv.count)
        return -1;
    if (call_takes(call, 'r')) {
        const RankCall *root = round_root(round, call->send.peer);

        if (root && (mode == MODE_BCAST || mode == MODE_SCATTER))
            return is_entered(replay, *root) ? -1 : root->rank;
        if (!root || root->rank != rank)
            return -1;
    }
    guint known = GPOINTER_TO_UINT(g_hash_table_lookup(replay->entered, round));
    while (known < round->calls->len &&
           is_entered(replay, g_array_index(round->calls, RankCall, known)))
        known++;
    g_hash_table_insert(replay->entered, (gpointer)round, GUINT_TO_POINTER(known));
    return known < round->calls->len ? g_array_index(round->calls, RankCall, known).rank : -1;
}

/* Sets what the rank's present call waits for. Returns FALSE if that is nothing. */
static gboolean find_wait(Replay *replay, int rank)
{
    Player *player = &replay->players[rank];

    player->peer = -1;
    for (guint *link = &player->steps[player->at].first_completed; *link;) {
        const Step *step = &player->steps[*link - 1];
        const RecordCall *call = &player->record->calls[*link - 1];

        player->operation = call;
        player->is_sending =
            call_mode(call) != MODE_BUFFERED && !is_entered(replay, step->receiver);
        if (player->is_sending)
            player->peer = step->receiver.rank;
        else if (!is_entered(replay, step->sender))
            player->peer = step->sender.rank;
        else if (call_kind(call) == KIND_COLLECTIVE)
            player->peer = awaited_in_round(replay, rank, call);
        if (player->peer >= 0)
            return TRUE;
        *link = step->next_completed;
    }
    return FALSE;
}

static void play(Replay *replay)
{
    GQueue ready = G_QUEUE_INIT;

    for (int rank = 0; rank < replay->world->size; rank++)
        g_queue_push_tail(&ready, GINT_TO_POINTER(rank));
    while (ready.length) {
        int rank = GPOINTER_TO_INT(g_queue_pop_head(&ready));
        Player *player = &replay->players[rank];
        guint before = player->at;

        while (player->at < player->record->call_count && !find_wait(replay, rank))
            player->at++;
        while (player->at != before && player->waiters) {
            g_queue_push_tail(&ready, player->waiters->data);
            player->waiters = g_slist_delete_link(player->waiters, player->waiters);
        }
        if (player->peer >= 0) {
            Player *peer = &replay->players[player->peer];
            peer->waiters = g_slist_prepend(peer->waiters, GINT_TO_POINTER(rank));
        }
    }
}

static gboolean has_open_wildcard(const Player *player, guint64 comm)
{
    const RecordCall *calls = player->record->calls;

    for (guint i = 0; i <= player->at && i < player->record->call_count; i++) {
        if ((calls[i].flags & CALL_ANY_SOURCE) && calls[i].comm == comm &&
            call_is_message(&calls[i]) && player->at < player->record->call_count &&
            calls[i].done >= calls[player->at].number)
            return TRUE;
    }
    return FALSE;
}

/* A receive that follows a probe is made only once the message has been seen. */
static gboolean follows_probe(const Player *player)
{
    for (const RecordCall *call = player->operation; call-- > player->record->calls;) {
        if (call_kind(call) == KIND_PROBE && !(call->flags & CALL_EMPTY))
            return call_mode(call) == MODE_POLL || (call->flags & CALL_ANY_SOURCE);
        if (call_is_message(call) && call->recv.peer >= 0)
            break;
    }
    return FALSE;
}

/* The rank that this one cannot do without, or -1. */
static int certain_peer(const Replay *replay, int rank)
{
    const Player *player = &replay->players[rank];

    if (player->peer < 0)
        return -1;
    const RecordCall *call = &player->record->calls[player->at];
    if (call_mode(call) == MODE_POLL || call_mode(call) == MODE_ANY)
        return -1;
    if (call != player->operation && player->is_sending &&
        (player->record->head.gaps & GAP_REQUESTS))
        return -1;
    if (player->is_sending)
        return has_open_wildcard(&replay->players[player->peer], player->operation->comm)
                   ? -1
                   : player->peer;
    return (player->operation->flags & CALL_ANY_SOURCE) || follows_probe(player) ? -1
                                                                                 : player->peer;
}

static gboolean is_standard_send(const Player *player)
{
    return player->is_sending && call_mode(player->operation) == MODE_STANDARD;
}

/* Returns a rank whose standard send is in a circle, or -1. */
static int find_circle(const Replay *replay)
{
    g_autofree int *walk_of = g_new0(int, replay->world->size);

    for (int start = 0; start < replay->world->size; start++) {
        int rank = start;

        for (; rank >= 0 && !walk_of[rank]; rank = certain_peer(replay, rank))
            walk_of[rank] = start + 1;
        if (rank < 0 || walk_of[rank] != start + 1)
            continue;
        int member = rank;
        do {
            if (is_standard_send(&replay->players[member]))
                return member;
            member = replay->players[member].peer;
        } while (member != rank);
    }
    return -1;
}

static void append_wait(Diagnoser *diagnoser, GString *text, const Player *player, int rank)
{
    const RecordCall *operation = player->operation;
    g_autofree char *name = diagnoser_name_call(diagnoser, (RankCall){rank, operation});

    if (player->is_sending)
        g_string_append_printf(text, "sends tag %d to rank %d with %s", operation->send.tag,
                               player->peer, name);
    else if (call_kind(operation) == KIND_COLLECTIVE)
        g_string_append_printf(text, "waits in %s for rank %d", name, player->peer);
    else
        g_string_append_printf(text, "waits for tag %d from rank %d", operation->recv.tag,
                               player->peer);
}

static void tell_circle(Diagnoser *diagnoser, const Replay *replay, int first)
{
    g_autoptr(GString) text = g_string_new(NULL);
    int rank = replay->players[first].peer;

    g_string_printf(text, "it finishes only because a send is buffered: rank %d ", first);
    append_wait(diagnoser, text, &replay->players[first], first);
    if (rank == first)
        g_string_append(text, ", and receives it only afterwards");
    for (int told = 1; rank != first && told < CLAUSES_MAX; told++) {
        g_string_append_printf(text, ", while rank %d ", rank);
        append_wait(diagnoser, text, &replay->players[rank], rank);
        rank = replay->players[rank].peer;
    }
    if (rank != first)
        g_string_append(text, ", and so on in a circle");
    LaunchDiagnosis *diagnosis = diagnoser_add(diagnoser, LAUNCH_NEEDS_BUFFERING, "%s", text->str);
    rank = first;
    do {
        diagnoser_cite(diagnoser, diagnosis, (RankCall){rank, replay->players[rank].operation});
        rank = replay->players[rank].peer;
    } while (rank != first);
}

void diagnose_buffering(Diagnoser *diagnoser, const GArray *pairs)
{
    const World *world = diagnoser->world;

    for (int rank = 0; rank < world->size; rank++) {
        if (world_record(world, rank)->head.gaps & GAP_ORDER)
            return;
    }
    g_autoptr(GHashTable) entered = g_hash_table_new(NULL, NULL);
    g_autofree Player *players = g_new(Player, world->size);
    Replay replay = {world, players, entered};
    for (int rank = 0; rank < world->size; rank++)
        player_init(&players[rank], world_record(world, rank));
    for (guint i = 0; i < pairs->len; i++) {
        const Pair *pair = &g_array_index(pairs, Pair, i);

        step_of(&replay, pair->send)->receiver = pair->receive;
        step_of(&replay, pair->receive)->sender = pair->send;
    }
    play(&replay);
    int first = find_circle(&replay);
    if (first >= 0)
        tell_circle(diagnoser, &replay, first);
    for (int rank = 0; rank < world->size; rank++) {
        g_free(players[rank].steps);
        g_slist_free(players[rank].waiters);
    }
}
