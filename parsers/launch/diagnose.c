/* Chooses the checks that apply to a launch, and makes those that need one record alone. */
#include "parsers/launch/checks.h"

#include "parsers/launch/describe.h"
#include "parsers/launch/set.h"

/* After a time-out there is no launch left to stop too early. */
#define TIMED_OUT_QUIET_MS 200
/* Ranks that one launcher kills all die within this time. */
#define KILLED_TOGETHER_US (2 * G_USEC_PER_SEC)

static const LaunchRank *rank_at(const Launch *launch, guint index)
{
    return launch->ranks->pdata[index];
}

static void check_launcher(Diagnoser *diagnoser)
{
    const Launch *launch = diagnoser->world->launch;
    const LaunchRank *first = rank_at(launch, 0);

    /* One such rank alone may be the only MPI program among those that the launcher ran. */
    if (first->record->head.size != 1 || launch->ranks->len < 2 ||
        launch_shares_launcher_with_world(launch))
        return;
    g_autofree char *library = first->library ? g_path_get_basename(first->library) : NULL;
    LaunchDiagnosis *diagnosis = diagnoser_add(
        diagnoser, LAUNCH_WRONG_LAUNCHER,
        "the launcher started %d processes, and each saw a world of 1: it does not belong to the "
        "program's MPI library%s%s",
        launch->size, library ? ", " : "", library ? library : "");
    for (guint i = 0; i < launch->ranks->len; i++) {
        const RecordCall *init = record_call(rank_at(launch, i)->record, 1);

        if (init)
            diagnoser_cite(diagnoser, diagnosis, (RankCall){rank_at(launch, i)->rank, init});
    }
}

/* MPI's reasons hold addresses, which differ from run to run. */
static char *without_addresses(const char *reason)
{
    g_autoptr(GRegex) address = g_regex_new("0x[0-9a-f]{9,}", 0, 0, NULL);
    return g_regex_replace_literal(address, reason, -1, 0, "an address", 0, NULL);
}

static void check_refusal(Diagnoser *diagnoser)
{
    const Launch *launch = diagnoser->world->launch;
    const LaunchRank *first = launch_first_failure(launch);

    /* An error that MPI does not blame on the call may be all that shows of a lost peer. */
    if (!first || first->ending != ENDING_REFUSED || !first->code)
        return;
    const char *function = first->ending_function ? first->ending_function : "a call";
    g_autofree char *name =
        diagnoser_name_site(diagnoser, first->rank, function, &first->record->head.end_site);
    g_autofree char *reason = without_addresses(first->reason ? first->reason : "no reason given");
    g_autoptr(GArray) ranks = g_array_new(FALSE, FALSE, sizeof(int));
    for (guint i = 0; i < launch->ranks->len; i++) {
        const LaunchRank *rank = rank_at(launch, i);

        if (rank->ending == ENDING_REFUSED && !g_strcmp0(rank->reason, first->reason) &&
            !g_strcmp0(rank->ending_function, first->ending_function))
            g_array_append_val(ranks, rank->rank);
    }
    g_autofree char *subject = launch_ranks_text(ranks);
    LaunchDiagnosis *diagnosis = diagnoser_add(diagnoser, LAUNCH_INVALID_ARGUMENT,
                                               "MPI refuses %s on %s: %s", name, subject, reason);
    for (guint i = 0; i < ranks->len; i++) {
        int rank = g_array_index(ranks, int, i);

        diagnoser_cite_site(diagnoser, diagnosis, rank, function,
                            &world_record(diagnoser->world, rank)->head.end_site);
    }
}

/* That is what a time-out of the harness or the launcher leaves. */
static gboolean was_killed_waiting(const Launch *launch)
{
    gboolean one_waited = FALSE;

    if (launch_first_failure(launch))
        return FALSE;
    for (guint i = 0; i < launch->ranks->len; i++) {
        const LaunchRank *rank = rank_at(launch, i);

        if (rank->finalized)
            continue;
        if (launch->ended_us - rank->ended_us > KILLED_TOGETHER_US)
            return FALSE;
        one_waited |= record_is_polling(rank->record);
        if (rank->record->head.in_call[0])
            one_waited |= record_idle_ms(rank->record) >= RECORD_QUIET_MS;
    }
    return one_waited;
}

static void check_hang(Diagnoser *diagnoser, LaunchState state)
{
    const Launch *launch = diagnoser->world->launch;
    gboolean has_timed_out = state == LAUNCH_TIMED_OUT || was_killed_waiting(launch);

    gboolean may_be_deadlock = deadlock_is_possible(
        launch, state == LAUNCH_TIMED_OUT ? TIMED_OUT_QUIET_MS : RECORD_QUIET_MS);

    if (!has_timed_out && !may_be_deadlock)
        return;
    g_autofree Waiting *waiting = waiting_of_ranks(diagnoser->world);
    if (may_be_deadlock && diagnose_deadlock(diagnoser, waiting))
        return;
    if (has_timed_out && state != LAUNCH_RUNNING)
        diagnose_stuck(diagnoser, waiting, state == LAUNCH_ENDED);
}

/* Communicators that are made in a loop show one mistake in the same words. */
static void drop_repeats(GPtrArray *diagnoses)
{
    for (guint i = diagnoses->len; i-- > 1;) {
        for (guint earlier = 0; earlier < i; earlier++) {
            const LaunchDiagnosis *a = diagnoses->pdata[earlier], *b = diagnoses->pdata[i];

            if (a->kind == b->kind && g_str_equal(a->text, b->text)) {
                g_ptr_array_remove_index(diagnoses, i);
                break;
            }
        }
    }
}

GPtrArray *launch_diagnose(const Launch *launch, LaunchState state, LaunchResolver resolver,
                           gpointer data)
{
    Diagnoser diagnoser = {NULL, resolver, data, diagnosis_list_new()};

    if (state == LAUNCH_RUNNING && !deadlock_is_possible(launch, RECORD_QUIET_MS))
        return diagnoser.diagnoses;
    g_autoptr(World) world = world_new(launch);
    diagnoser.world = world;
    if (state == LAUNCH_RUNNING) {
        check_hang(&diagnoser, state);
        return diagnoser.diagnoses;
    }
    g_autoptr(GArray) pairs = world->is_whole ? pairs_find(world) : NULL;
    check_launcher(&diagnoser);
    check_hang(&diagnoser, state);
    if (pairs)
        diagnose_mismatch(&diagnoser, pairs);
    check_refusal(&diagnoser);
    diagnose_unmatched(&diagnoser);
    if (world_has_finished(world))
        diagnose_buffering(&diagnoser, pairs);
    drop_repeats(diagnoser.diagnoses);
    return diagnoser.diagnoses;
}
