/* Decides what a step starts: which invocations, in what order, and how many at once. */
#include "runner/agent/agent.h"

#include <fnmatch.h>
#include <sched.h>

typedef struct {
    char *path;
    int64_t took_ms;
} Timed;

static bool fits_pattern(const char *pattern, const char *path)
{
    const char *slash = strrchr(path, '/');

    return fnmatch(pattern, path, 0) == 0 || (slash && fnmatch(pattern, slash + 1, 0) == 0);
}

static int compare_paths(const void *a, const void *b)
{
    return strcmp(((const Timed *)a)->path, ((const Timed *)b)->path);
}

static int compare_longest_first(const void *a, const void *b)
{
    int64_t x = ((const Timed *)a)->took_ms, y = ((const Timed *)b)->took_ms;
    return x != y ? (x < y) - (x > y) : compare_paths(a, b);
}

/* names is sorted. A program that was never timed may be the longest of all. */
static void order_longest_first(const Bytes *step, List *names)
{
    Timed *timed = grow(NULL, names->count * sizeof *timed);

    for (size_t i = 0; i < names->count; i++)
        timed[i] = (Timed){names->items[i], INT64_MAX};
    STEP_EACH (entry, step, "took") {
        char *end;
        int64_t took_ms = strtoll(entry, &end, 10);
        Timed key = {end + (*end == ' '), 0};
        Timed *found = bsearch(&key, timed, names->count, sizeof *timed, compare_paths);

        if (found)
            found->took_ms = took_ms;
    }
    qsort(timed, names->count, sizeof *timed, compare_longest_first);
    for (size_t i = 0; i < names->count; i++)
        names->items[i] = timed[i].path;
    free(timed);
}

void select_add_programs(const char *glob, List *found, List *idle_globs)
{
    AUTO_LIST files = {0};
    size_t before = found->count;

    tree_glob(glob, &files);
    for (size_t i = 0; i < files.count; i++) {
        if (access(files.items[i], X_OK) == 0)
            list_add(found, "%s", files.items[i]);
    }
    if (found->count == before)
        list_add(idle_globs, "%s", glob);
}

static void select_programs(const Bytes *step, List *names, List *idle_globs)
{
    const char *pattern = step_get(step, "pattern");
    AUTO_LIST found = {0};
    AUTO_LIST only = {0};

    STEP_EACH (glob, step, "program")
        select_add_programs(glob, &found, idle_globs);
    STEP_EACH (selector, step, "only")
        list_add(&only, "%s", selector);
    list_sort(&found);
    list_sort(&only);
    for (size_t i = 0; i < found.count; i++) {
        const char *path = found.items[i];

        if ((!only.count || list_sorted_has(&only, path)) &&
            (!pattern || fits_pattern(pattern, path)))
            list_add(names, "%s", path);
    }
    if (only.count || pattern)
        list_clear(idle_globs);
    if (step_get(step, "cores"))
        order_longest_first(step, names);
}

void select_invocations(const Bytes *step, List *names, List *idle_globs)
{
    if (step_get(step, "program")) {
        select_programs(step, names, idle_globs);
        return;
    }
    STEP_EACH (test, step, "test")
        list_add(names, "%s", test);
    if (!names->count)
        list_add(names, "%s", "");
}

int select_usable_cores(void)
{
    cpu_set_t usable;

    if (sched_getaffinity(0, sizeof usable, &usable) == 0)
        return CPU_COUNT(&usable);
    return (int)sysconf(_SC_NPROCESSORS_ONLN);
}

int select_slots(const Bytes *step)
{
    int64_t cores = step_number(step, "cores");
    int64_t ranks = step_number(step, "ranks");

    if (!step_get(step, "cores"))
        return 1;
    if (!cores)
        cores = select_usable_cores();
    int64_t slots = cores / (ranks ? ranks : 1);
    /* Each holds a descriptor, of which there may be only 1,024. */
    return slots < 1 ? 1 : slots > 512 ? 512 : (int)slots;
}
