/* Decides what a step starts: which invocations, in what order, how many at once, under what
 * launcher. */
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

static void add_programs(const char *glob, List *found, List *idle_globs)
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
        add_programs(glob, &found, idle_globs);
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

/* Slurm writes "4(x2),8" for nodes of 4, 4 and 8. Returns 0 outside an allocation. */
static long allocated_cores(void)
{
    char *at = getenv("SLURM_JOB_CPUS_PER_NODE");
    long total = 0;

    while (at && *at) {
        long each = strtol(at, &at, 10);

        total += each * (starts_with(at, "(x") ? strtol(at + 2, &at, 10) : 1);
        at += strcspn(at, ",");
        at += *at == ',';
    }
    return total;
}

int select_slots(const Bytes *step)
{
    int64_t cores = step_number(step, "cores");
    int64_t ranks = step_number(step, "ranks");
    cpu_set_t usable;

    if (!step_get(step, "cores"))
        return 1;
    if (!cores)
        cores = sched_getaffinity(0, sizeof usable, &usable) == 0 ? CPU_COUNT(&usable)
                                                                  : sysconf(_SC_NPROCESSORS_ONLN);
    int64_t slots = cores / (ranks ? ranks : 1);
    /* Each holds a descriptor, of which there may be only 1,024. */
    return slots < 1 ? 1 : slots > 512 ? 512 : (int)slots;
}

/* Splits at spaces outside quotes, as the shell that wrote the value would have. */
static void add_split(List *argv, const char *text)
{
    while (*(text += strspn(text, " \t\n"))) {
        AUTO_BYTES word = {0};
        char quote = 0;

        bytes_add(&word, "", 0);
        for (; *text && (quote || !strchr(" \t\n", *text)); text++) {
            if (quote ? *text == quote : *text == '"' || *text == '\'')
                quote = (char)(quote ? 0 : *text);
            else
                bytes_add(&word, text, 1);
        }
        list_add(argv, "%s", word.data);
    }
}

/* Open MPI's settings are in the environment (sandbox.c), and MPICH's launcher needs none. srun's
 * come before the site's own flags, which so have the last word. */
void launcher_command(int ranks, List *argv)
{
    AUTO_LIST words = {0};
    const char *given = getenv("MPIEXEC");

    /* As in MPIEXEC=$MPITALLY_TREE/bin/mpiexec, where the job's folder has a space. */
    if (given && strchr(given, '/') && access(given, X_OK) == 0)
        list_add(&words, "%s", given);
    else
        add_split(&words, given ? given : "");
    if (!words.count)
        list_add(&words, "mpiexec");
    for (size_t i = 0; i < words.count; i++) {
        const char *slash = strrchr(words.items[i], '/');

        list_add(argv, "%s", words.items[i]);
        if (strcmp(slash ? slash + 1 : words.items[i], "srun") != 0)
            continue;
        list_add_words(argv, "--kill-on-bad-exit=1", "--overlap", "--cpu-bind=none", "--export=ALL",
                       NULL);
        if (allocated_cores() && ranks > allocated_cores())
            list_add(argv, "--overcommit");
    }
    list_add(argv, "-n");
    list_add(argv, "%d", ranks);
}
