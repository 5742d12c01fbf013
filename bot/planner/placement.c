/* The pull request that holds the fewest slots goes first, so a large matrix does not keep a small
 * one waiting; among equals, the one whose turn is first. */
#include "bot/planner/placement.h"

#include <string.h>

/* A host that is healthy, yet lost a build, gets it once more. */
#define CHANCES 2

/* Best first. */
typedef enum { PREFER_FRESH, PREFER_SECOND_CHANCE, PREFER_UNHEALTHY, PREFER_NEVER } HostPreference;

static gboolean was_lost_on(const Build *build, const char *host, Side side, const char *commit)
{
    return build_outcome_is_lost(build->outcome) && build->outcome != ENDED_RESTARTED &&
           build->side == side && strcmp(build->commit, commit) == 0 &&
           g_strcmp0(build->host, host) == 0;
}

static HostPreference preference_for(const GPtrArray *builds, gint64 job_id, Side side,
                                     const char *commit, const char *host, HostState state)
{
    int used = 0;

    for (guint i = 0; i < builds->len; i++) {
        const Build *build = builds->pdata[i];
        if (build->job_id == job_id && was_lost_on(build, host, side, commit))
            used += build->outcome == ENDED_SITE_ERROR ? 1 : CHANCES;
    }
    if (state.drained || used >= CHANCES)
        return PREFER_NEVER;
    /* With nothing else left an unhealthy host is worth a try: it may have been mended. */
    if (state.unhealthy)
        return PREFER_UNHEALTHY;
    return used ? PREFER_SECOND_CHANCE : PREFER_FRESH;
}

static HostPreference best_preference(const JobSnapshot *snapshot, Side side, const char *commit,
                                      const char *only, const char *except)
{
    HostPreference best = PREFER_NEVER;

    for (guint i = 0; i < snapshot->config->hosts->len; i++) {
        const HostSpec *host = snapshot->config->hosts->pdata[i];
        HostPreference preference =
            preference_for(snapshot->builds, snapshot->job->id, side, commit, host->name,
                           g_array_index(snapshot->hosts, HostState, i));
        if (g_strcmp0(except, host->name) != 0 && (!only || strcmp(only, host->name) == 0))
            best = MIN(best, preference);
    }
    return best;
}

gboolean placement_has_host(const JobSnapshot *snapshot, Side side, const char *commit,
                            const char *host)
{
    return best_preference(snapshot, side, commit, host, NULL) < PREFER_NEVER;
}

gboolean placement_can_move(const JobSnapshot *snapshot, const Build *build)
{
    return best_preference(snapshot, build->side, build->commit, NULL, build->host) <
           PREFER_UNHEALTHY;
}

char *placement_explain(const JobSnapshot *snapshot, Side side, const char *commit)
{
    GString *text = g_string_new(NULL);

    for (guint h = 0; h < snapshot->config->hosts->len; h++) {
        const HostSpec *host = snapshot->config->hosts->pdata[h];
        const char *cause = "it is drained";
        for (guint i = 0; i < snapshot->builds->len; i++) {
            const Build *build = snapshot->builds->pdata[i];
            if (was_lost_on(build, host->name, side, commit))
                cause = build->message;
        }
        g_string_append_printf(text, "%s%s: %s", h ? "; " : "no host is left. ", host->name, cause);
    }
    return g_string_free(text, FALSE);
}

/* Slots in use. */
typedef struct {
    GHashTable *states;
    const GPtrArray *ended;
    GHashTable *by_host;  /* from a name to a count */
    GHashTable *by_owner; /* from a SlotRequest to the count of its pull request, or else its run */
    GHashTable *held_keys; /* of the kept builds that are about to be free */
} SlotUsage;

static guint owner_hash(gconstpointer data)
{
    const SlotRequest *slot = data;
    return (guint)(slot->pr ? slot->pr : slot->build->run_id);
}

static gboolean owner_equal(gconstpointer a_data, gconstpointer b_data)
{
    const SlotRequest *a = a_data, *b = b_data;
    return a->repo_id == b->repo_id && a->pr == b->pr &&
           (a->pr || a->build->run_id == b->build->run_id);
}

static guint count_of(GHashTable *counts, gconstpointer key)
{
    return GPOINTER_TO_UINT(g_hash_table_lookup(counts, key));
}

static void take_slot(SlotUsage *usage, char *host, SlotRequest *slot)
{
    g_hash_table_insert(usage->by_host, host, GUINT_TO_POINTER(count_of(usage->by_host, host) + 1));
    g_hash_table_insert(usage->by_owner, slot,
                        GUINT_TO_POINTER(count_of(usage->by_owner, slot) + 1));
}

/* Nobody waits for the bisection of a branch, so it takes only a host that is idle. */
static gboolean is_background(const Build *build)
{
    return build->side == SIDE_BISECT && subject_policy(build->subject)->is_baseline;
}

static gboolean is_held(const SlotUsage *usage, const char *key)
{
    return key && g_hash_table_contains(usage->held_keys, key);
}

/* A build waits for its best hosts, rather than take a worse one that is free. Among the free, one
 * that has kept a build for it comes first. */
static void choose(SlotUsage *usage, SlotRequest *slot)
{
    const Build *build = slot->build;
    HostPreference best = PREFER_NEVER;

    for (guint i = 0; slot->job && i < slot->job->hosts->len; i++) {
        const HostSpec *host = slot->job->hosts->pdata[i];
        const HostState *state = g_hash_table_lookup(usage->states, host->name);
        HostPreference preference =
            preference_for(usage->ended, build->job_id, build->side, build->commit, host->name,
                           state ? *state : (HostState){0});
        gboolean has_room =
            (int)count_of(usage->by_host, host->name) < (is_background(build) ? 1 : host->slots);
        if (build->wanted_host && strcmp(build->wanted_host, host->name) != 0)
            continue;
        if (preference < best)
            slot->chosen = NULL;
        best = MIN(best, preference);
        gboolean is_better = !slot->chosen || g_strcmp0(slot->kept_on, host->name) == 0;
        if (preference == best && best < PREFER_NEVER && is_better && has_room)
            slot->chosen = host;
    }
    slot->hopeless = best == PREFER_NEVER;
    if (is_held(usage, build->build_key) || is_held(usage, build->base_key))
        slot->chosen = NULL;
    if (slot->chosen)
        take_slot(usage, slot->chosen->name, slot);
}

void placement_assign(GArray *slots, GHashTable *states, const GPtrArray *ended)
{
    g_autoptr(GHashTable) by_host = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GHashTable) by_owner = g_hash_table_new(owner_hash, owner_equal);
    g_autoptr(GPtrArray) waiting = g_ptr_array_new(), background = g_ptr_array_new();
    g_autoptr(GHashTable) held_keys = g_hash_table_new(g_str_hash, g_str_equal);
    SlotUsage usage = {states, ended, by_host, by_owner, held_keys};

    for (guint i = 0; i < slots->len; i++) {
        SlotRequest *slot = &g_array_index(slots, SlotRequest, i);
        if (slot->build->state == BUILD_QUEUED)
            g_ptr_array_add(is_background(slot->build) ? background : waiting, slot);
        else
            take_slot(&usage, slot->build->host, slot);
        if (slot->frees_kept_build && slot->build->build_key)
            g_hash_table_add(held_keys, slot->build->build_key);
        if (slot->frees_kept_build && slot->build->base_key)
            g_hash_table_add(held_keys, slot->build->base_key);
    }
    /* Round by round: a build's turn comes when its owner holds no more slots than the round. */
    for (guint round = 0, left = waiting->len; left > 0; round++) {
        for (guint i = 0; i < waiting->len; i++) {
            if (!waiting->pdata[i] || count_of(by_owner, waiting->pdata[i]) > round)
                continue;
            choose(&usage, g_steal_pointer(&waiting->pdata[i]));
            left--;
        }
    }
    for (guint i = 0; i < background->len; i++)
        choose(&usage, background->pdata[i]);
}
