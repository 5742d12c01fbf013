/* Which rank began a launch's bad end, how, and where. */
#include <string.h>

#include "mpitally/util/text.h"
#include "runner/launches/internal.h"

gboolean fault_is_orderly(const LaunchRank *rank)
{
    return rank->ending == ENDING_EXIT && rank->finalized;
}

const LaunchRank *fault_that_strands(const Launch *launch)
{
    const LaunchRank *fault = launch_first_failure(launch);

    if (!fault || fault_is_orderly(fault))
        return NULL;
    return fault->ending == ENDING_EXIT && fault->code == 0 ? NULL : fault;
}

static gboolean is_in_call(const LaunchRank *rank)
{
    g_autoptr(GPtrArray) calls = launch_rank_last_calls(rank, 1);

    return calls->len && !((const LaunchCall *)calls->pdata[0])->returned;
}

/* A rank that leaves by _exit has no ending either, but is outside MPI. */
const LaunchRank *fault_cut_off(const Launch *launch)
{
    gboolean one_failed = launch_first_failure(launch) != NULL;

    for (guint i = 0; i < launch->ranks->len; i++) {
        const LaunchRank *rank = launch->ranks->pdata[i];

        if (rank->ending == ENDING_NONE && !rank->finalized && (one_failed || is_in_call(rank)))
            return rank;
    }
    return NULL;
}

static gboolean left_early(const LaunchRank *rank)
{
    return rank->ending == ENDING_EXIT && rank->code == 0 && !rank->finalized;
}

gboolean fault_is_missing_finalize(const Launch *launch, const FrameContext *context)
{
    const LaunchRank *fault = launch_first_failure(launch);

    if (!fault || !left_early(fault))
        return FALSE;
    for (guint i = 0; i < launch->ranks->len; i++) {
        const LaunchRank *rank = launch->ranks->pdata[i];

        if (rank->ending == ENDING_NONE ? rank->call_count != fault->call_count : !left_early(rank))
            return FALSE;
    }
    g_autofree char *own_frames = frames_describe(fault->ending_frames, context);
    return !own_frames;
}

static gboolean ended_alike(const LaunchRank *a, const LaunchRank *b)
{
    if (fault_is_orderly(a) && fault_is_orderly(b))
        return (a->code != 0) == (b->code != 0);
    if (a->ending != b->ending || a->code != b->code)
        return FALSE;
    if (fault_is_orderly(a) || !a->ending_frames->len || !b->ending_frames->len)
        return a->finalized == b->finalized;
    return g_array_index(a->ending_frames, LaunchFrame, 0).address ==
           g_array_index(b->ending_frames, LaunchFrame, 0).address;
}

static GArray *ranks_like(const Launch *launch, const LaunchRank *fault)
{
    GArray *ranks = g_array_new(FALSE, FALSE, sizeof(int));

    for (guint i = 0; i < launch->ranks->len; i++) {
        const LaunchRank *rank = launch->ranks->pdata[i];

        if (ended_alike(rank, fault))
            g_array_append_val(ranks, rank->rank);
    }
    return ranks;
}

static char *describe_fault(const LaunchRank *fault, const GArray *ranks)
{
    g_autofree char *list = text_ranks(ranks);
    g_autofree char *signal = text_signal(fault->code);
    GString *text = g_string_new(NULL);

    g_string_printf(text, "rank%s %s ", ranks->len > 1 ? "s" : "", list);
    if (fault->ending == ENDING_SIGNAL)
        g_string_append_printf(text, "died of %s", signal);
    else if (fault->ending == ENDING_ABORT && fault->code % 256 == 0)
        g_string_append(text, "called MPI_Abort, though with the status 0");
    else if (fault->ending == ENDING_ABORT)
        g_string_append_printf(text, "called MPI_Abort with code %d", fault->code);
    else if (fault->ending == ENDING_REFUSED)
        g_string_append(text, "ended on an error");
    else if (left_early(fault))
        g_string_append(text, "exited before MPI_Finalize, though with the status 0");
    else
        g_string_append_printf(text, "exited with status %d", fault->code);
    if (fault->ending_function && fault->ending != ENDING_ABORT)
        g_string_append_printf(text, " in %s", fault->ending_function);
    if (fault->reason)
        g_string_append_printf(text, ": %s", fault->reason);
    return g_string_free(text, FALSE);
}

/* What the test itself printed says why, where the records only say how. */
static gboolean is_launchers_word(const char *message)
{
    return !message ||
           g_regex_match_simple("^(a )?rank |^a process died|^the command ended|Caught signal |"
                                "\\] Signal: |received signal |application called MPI_Abort|"
                                " noticed that process rank |"
                                "^Fatal Python error: (Segm|Abort|Bus|Float|Illegal)",
                                message, 0, 0);
}

/* A launcher names only the first rank that exits badly, and ctest does not tell the status. */
void fault_add_exits(const Launch *launch, const LaunchRank *fault, Evidence *evidence)
{
    g_autoptr(GArray) ranks = ranks_like(launch, fault);

    if (!evidence->exit_code && (fault->ending == ENDING_EXIT || fault->ending == ENDING_ABORT))
        evidence->exit_code = fault->code & 255;
    if (!evidence->ranks_failed || evidence->ranks_failed->len >= ranks->len)
        return;
    g_array_unref(evidence->ranks_failed);
    evidence->ranks_failed = g_steal_pointer(&ranks);
}

void fault_explain(const Launch *launch, const LaunchRank *fault, const FrameContext *context,
                   Evidence *evidence)
{
    g_auto(LaunchPlace) place = {0};
    gboolean is_own_choice = fault->ending == ENDING_ABORT || fault->ending == ENDING_EXIT;

    if (fault_is_orderly(fault) && evidence->ranks_failed)
        return;
    g_clear_pointer(&evidence->ranks_failed, g_array_unref);
    evidence->ranks_failed = ranks_like(launch, fault);
    g_free(evidence->frames);
    evidence->frames = frames_describe(fault->ending_frames, context);
    frames_resolve((gconstpointer)fault->ending_frames->data, fault->ending_frames->len, &place,
                   (gpointer)context);

    /* A check that prints its own line often leaves through a function that all checks share. */
    gboolean takes_place = place.file && !(is_own_choice && evidence->file);
    gboolean is_about_another_line = takes_place && evidence->file && evidence->line != place.line;
    /* Open MPI answers an early exit with a page of advice, no line of which says why. */
    gboolean is_advice = left_early(fault) && !evidence->file;
    if (is_about_another_line || is_advice || is_launchers_word(evidence->message)) {
        g_free(evidence->message);
        evidence->message = describe_fault(fault, evidence->ranks_failed);
    }
    if (!takes_place)
        return;
    g_free(evidence->file);
    evidence->file = g_strdup(place.file);
    evidence->line = place.line;
}
