/* Groups records into launches. Ranks with the same launch name and size belong together, until a
 * rank comes a second time: a launcher's name can be used again, and a script that it starts can
 * run one program after another. */
#include "parsers/launch/set.h"

#include "parsers/launch/record.h"

struct LaunchSet {
    GHashTable *ranks;   /* by name */
    GPtrArray *launches; /* NULL when it has to be made anew */
};

typedef struct {
    Launch launch;
    GHashTable *seen; /* rank numbers */
    gboolean is_inside_launch;
} LaunchGroup;

static void group_free(gpointer data)
{
    LaunchGroup *group = data;

    g_ptr_array_unref(group->launch.ranks);
    g_hash_table_unref(group->seen);
    g_free(group);
}

LaunchSet *launch_set_new(void)
{
    LaunchSet *set = g_new0(LaunchSet, 1);

    set->ranks =
        g_hash_table_new_full(g_str_hash, g_str_equal, NULL, (GDestroyNotify)launch_rank_free);
    return set;
}

void launch_set_free(LaunchSet *set)
{
    if (!set)
        return;
    g_clear_pointer(&set->launches, g_ptr_array_unref);
    g_hash_table_unref(set->ranks);
    g_free(set);
}

void launch_set_remove(LaunchSet *set, const char *name)
{
    g_clear_pointer(&set->launches, g_ptr_array_unref);
    g_hash_table_remove(set->ranks, name);
}

gboolean launch_set_add(LaunchSet *set, const char *name, const void *bytes, gsize length)
{
    LaunchRank *rank = launch_rank_read(name, bytes, length);

    launch_set_remove(set, name);
    if (rank)
        g_hash_table_insert(set->ranks, rank->name, rank);
    return rank != NULL;
}

static int compare_starts(gconstpointer a, gconstpointer b)
{
    const LaunchRank *left = a, *right = b;

    if (left->started_us != right->started_us)
        return left->started_us < right->started_us ? -1 : 1;
    return strcmp(left->name, right->name);
}

static int compare_ranks(gconstpointer a, gconstpointer b)
{
    return (*(LaunchRank *const *)a)->rank - (*(LaunchRank *const *)b)->rank;
}

static LaunchGroup *group_new(const LaunchRank *first)
{
    const RecordHead *head = &first->record->head;
    LaunchGroup *group = g_new0(LaunchGroup, 1);

    group->launch.size = head->size == 1 ? MAX(head->launcher_size, 1) : head->size;
    group->launch.ranks = g_ptr_array_new();
    group->launch.started_us = first->started_us;
    group->seen = g_hash_table_new(NULL, NULL);
    return group;
}

static void add_to_group(LaunchSet *set, GHashTable *latest, LaunchRank *rank)
{
    const RecordHead *head = &rank->record->head;
    int size = head->size == 1 ? -head->launcher_size : head->size;
    char *key = g_strdup_printf("%d %s", size, head->launch);
    LaunchGroup *group = g_hash_table_lookup(latest, key);

    if (!group || g_hash_table_contains(group->seen, GINT_TO_POINTER(rank->rank))) {
        group = group_new(rank);
        g_ptr_array_add(set->launches, group);
    }
    g_hash_table_insert(latest, key, group);
    g_hash_table_add(group->seen, GINT_TO_POINTER(rank->rank));
    g_ptr_array_add(group->launch.ranks, rank);
    group->launch.ended_us = MAX(group->launch.ended_us, rank->ended_us);
}

const GPtrArray *launch_set_launches(LaunchSet *set)
{
    if (set->launches)
        return set->launches;
    g_autoptr(GList) ranks = g_list_sort(g_hash_table_get_values(set->ranks), compare_starts);
    g_autoptr(GHashTable) latest = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GHashTable) real_worlds = g_hash_table_new(g_str_hash, g_str_equal);

    set->launches = g_ptr_array_new_with_free_func(group_free);
    for (GList *item = ranks; item; item = item->next) {
        LaunchRank *rank = item->data;

        add_to_group(set, latest, rank);
        if (rank->record->head.size > 1 && rank->record->head.phase != PHASE_STARTING)
            g_hash_table_add(real_worlds, rank->record->head.launch);
    }
    for (guint i = 0; i < set->launches->len; i++) {
        LaunchGroup *group = set->launches->pdata[i];
        const LaunchRank *first = group->launch.ranks->pdata[0];

        group->is_inside_launch = g_hash_table_contains(real_worlds, first->record->head.launch);
        g_ptr_array_sort(group->launch.ranks, compare_ranks);
    }
    return set->launches;
}

gboolean launch_shares_launcher_with_world(const Launch *launch)
{
    return ((const LaunchGroup *)launch)->is_inside_launch;
}

/* The greater, the likelier it is the rank's own doing. */
static int failure_weight(const LaunchRank *rank)
{
    switch (rank->ending) {
    case ENDING_SIGNAL:
    case ENDING_ABORT:
        return 2;
    case ENDING_REFUSED:
        return rank->code ? 2 : 1;
    case ENDING_EXIT:
        if (rank->code == 0 && rank->finalized)
            return 0;
        return rank->ending_function ? 1 : 2;
    default:
        return 0;
    }
}

const LaunchRank *launch_first_failure(const Launch *launch)
{
    const LaunchRank *first = NULL;
    int best = 0;

    for (guint i = 0; i < launch->ranks->len; i++) {
        const LaunchRank *rank = launch->ranks->pdata[i];
        int weight = failure_weight(rank);

        if (weight > best || (first && weight == best && rank->ended_us < first->ended_us)) {
            first = rank;
            best = weight;
        }
    }
    return first;
}
