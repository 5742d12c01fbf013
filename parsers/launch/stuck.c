/* At a time-out without a proof: says where each rank is, those that hold up the rest first. */
#include "parsers/launch/checks.h"

#include "parsers/launch/describe.h"

#define GROUPS_MAX 4

/* Ranks of which the same is said. */
typedef struct {
    char *text;
    const Waiting *first;
    GArray *ranks;
} RankGroup;

static void group_clear(gpointer data)
{
    RankGroup *group = data;

    g_free(group->text);
    g_array_unref(group->ranks);
}

static gboolean has_ended(const Waiting *waiting)
{
    return !waiting->rank->finalized && waiting->rank->ending != ENDING_NONE &&
           waiting->rank->ending != ENDING_STOPPED;
}

static char *state_text(Diagnoser *diagnoser, const Waiting *waiting, gboolean is_plural)
{
    static const char *const endings[] = {[ENDING_EXIT] = "exited",
                                          [ENDING_SIGNAL] = "crashed",
                                          [ENDING_ABORT] = "called MPI_Abort",
                                          [ENDING_REFUSED] = "had a call refused"};

    if (has_ended(waiting))
        return g_strconcat(is_plural ? "have " : "has ", endings[waiting->rank->ending], NULL);
    return waiting_text(diagnoser, waiting, is_plural, TRUE);
}

static gboolean holds_up_others(const Waiting *waiting)
{
    return has_ended(waiting) ||
           (!waiting->rank->finalized && !obstacle_blocks(&waiting->obstacle));
}

static void add_to_groups(Diagnoser *diagnoser, GArray *groups, const Waiting *waiting)
{
    g_autofree char *text = state_text(diagnoser, waiting, FALSE);
    guint at = 0;

    while (at < groups->len && !g_str_equal(g_array_index(groups, RankGroup, at).text, text))
        at++;
    if (at == GROUPS_MAX)
        return;
    if (at == groups->len) {
        RankGroup group = {g_steal_pointer(&text), waiting, g_array_new(FALSE, FALSE, sizeof(int))};
        g_array_append_val(groups, group);
    }
    g_array_append_val(g_array_index(groups, RankGroup, at).ranks, waiting->call.rank);
}

static gboolean calls_match(const World *world, const Waiting *waiting)
{
    gboolean one_matches = FALSE;

    for (guint i = 0; i < world->launch->ranks->len; i++) {
        const RankRecord *record = waiting[i].rank->record;

        if (waiting[i].rank->finalized)
            continue;
        if (waiting[i].obstacle.kind == OBSTACLE_UNKNOWN || has_ended(&waiting[i]))
            return FALSE;
        if (record_idle_ms(record) < RECORD_QUIET_MS)
            return FALSE;
        one_matches |= waiting[i].obstacle.kind == OBSTACLE_NONE;
    }
    return one_matches;
}

static gboolean has_busy_threads(const World *world, const Waiting *waiting)
{
    for (guint i = 0; i < world->launch->ranks->len; i++) {
        const RankRecord *record = waiting[i].rank->record;

        if (obstacle_blocks(&waiting[i].obstacle) &&
            record_idle_ms(record) >= 2 * RECORD_QUIET_MS && !record_is_quiet(&record->head))
            return TRUE;
    }
    return FALSE;
}

static char *stuck_text(Diagnoser *diagnoser, const Waiting *waiting, const GArray *groups)
{
    const Launch *launch = diagnoser->world->launch;
    GString *text = g_string_new(NULL);
    guint untold = launch->ranks->len, unseen = (guint)launch->size - launch->ranks->len;

    for (guint i = 0; i < groups->len; i++) {
        const RankGroup *group = &g_array_index(groups, RankGroup, i);
        g_autofree char *subject = launch_ranks_text(group->ranks);
        g_autofree char *state = state_text(diagnoser, group->first, group->ranks->len > 1);

        g_string_append_printf(text, "%s%s %s", i ? "; " : "", subject, state);
        untold -= group->ranks->len;
    }
    if (untold)
        g_string_append_printf(text, "; %u more %s elsewhere", untold, untold == 1 ? "is" : "are");
    if (unseen)
        g_string_append_printf(text, "; %u of the %d ranks left no record", unseen, launch->size);
    if (calls_match(diagnoser->world, waiting))
        g_string_append(text, "; the calls match, and the MPI library does not finish them");
    else if (has_busy_threads(diagnoser->world, waiting))
        g_string_append(text, "; other threads could still make calls");
    return g_string_free(text, FALSE);
}

void diagnose_stuck(Diagnoser *diagnoser, const Waiting *waiting, gboolean was_killed)
{
    g_autoptr(GArray) groups = g_array_new(FALSE, FALSE, sizeof(RankGroup));
    g_autoptr(GPtrArray) ordered = g_ptr_array_new();
    guint count = diagnoser->world->launch->ranks->len;

    g_array_set_clear_func(groups, group_clear);
    for (guint i = 0; i < 2 * count; i++) {
        if (holds_up_others(&waiting[i % count]) == (i < count))
            g_ptr_array_add(ordered, (gpointer)&waiting[i % count]);
    }
    for (guint i = 0; i < count; i++)
        add_to_groups(diagnoser, groups, ordered->pdata[i]);
    g_autofree char *text = stuck_text(diagnoser, waiting, groups);
    LaunchDiagnosis *diagnosis = diagnoser_add(
        diagnoser, LAUNCH_STUCK, "%s%s", was_killed ? "the launch was killed here: " : "", text);
    diagnosis->calls_match = calls_match(diagnoser->world, waiting);
    for (guint i = 0; i < count; i++)
        waiting_cite(diagnoser, diagnosis, ordered->pdata[i]);
}
