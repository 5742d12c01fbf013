/* Before a suite run: takes its snapshot, or for a retry goes back to an earlier one's. */
#include "runner/agent/agent.h"

/* The cache of trusted jobs is shared. Each adds a byte to a file beside it and holds a lock on
 * that, so it can tell whether the cache has been its own all along. */
static int cache_users = -1;
static off_t cache_users_when_alone = -1;
static bool cache_was_left; /* for a copy in the job's own folder */
static int64_t last_suite_run, last_with_snapshot;

static off_t cache_users_if_alone(void)
{
    struct flock lock = {.l_type = F_WRLCK};
    struct stat info;

    if (fcntl(cache_users, F_GETLK, &lock) != 0 || lock.l_type != F_UNLCK ||
        fstat(cache_users, &info) != 0)
        return -1;
    return info.st_size;
}

static void join_cache_users(const char *cache)
{
    AUTO_STRING path = format_new("%s.users", cache);
    struct flock lock = {.l_type = F_RDLCK};

    cache_users = open(path, O_RDWR | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
    if (fcntl(cache_users, F_SETLK, &lock) == 0 && write_all(cache_users, "\n", 1))
        cache_users_when_alone = cache_users_if_alone();
}

/* Of two settings of a key the first holds. */
static void use_own_cache(const char *folder, Bytes *step, Workspace *workspace)
{
    AUTO_STRING own = format_new("cache=%s/cache", folder);
    Bytes changed = {0};

    bytes_add(&changed, own, strlen(own) + 1);
    bytes_add(&changed, step->data, step->len);
    bytes_clear(step);
    *step = changed;
    workspace->cache = step_get(step, "cache");
    workspace->cache_is_shared = false;
    tree_make(workspace->cache);
    cache_was_left = true;
}

void workspace_open(Workspace *workspace, const char *folder, Bytes *step)
{
    *workspace = (Workspace){private_folder("/tmp", folder, true), step_get(step, "cache"),
                             step_get(step, "cache_is_shared") != NULL};
    if (workspace->cache_is_shared && cache_users < 0)
        join_cache_users(workspace->cache);
    if (workspace->cache && cache_was_left)
        use_own_cache(folder, step, workspace);
}

void workspace_clear(Workspace *workspace)
{
    string_clear(&workspace->temporary);
}

/* The shared cache is not changed under another job. */
static char *settle_shared_cache(const char *folder, Bytes *step, Workspace *workspace,
                                 const Manifest *wanted)
{
    AUTO_MANIFEST live = {0};

    if (cache_users_when_alone >= 0 && cache_users_if_alone() == cache_users_when_alone)
        return NULL;
    const char *changed = snapshot_cache_change(workspace, wanted, &live);
    if (!changed)
        return NULL;
    /* Only in the sandbox can a copy have the same path. */
    if (step_get(step, "sandbox")) {
        use_own_cache(folder, step, workspace);
        return NULL;
    }
    workspace->cache = NULL;
    return format_new("%s could not be put back: another job has used that cache meanwhile",
                      changed);
}

/* A suite run that never came to the files left them as the next one found them. */
static bool read_first_from(int64_t number, Manifest *manifest)
{
    for (; number <= last_with_snapshot; number++) {
        AUTO_STRING began = format_new("ctl/%lld.began", (long long)number);

        if (file_exists(began))
            return snapshot_read((int)number, manifest);
    }
    return false;
}

static char *go_back(const char *folder, Bytes *step, Workspace *workspace, int64_t number)
{
    AUTO_MANIFEST wanted = {0};
    AUTO_STRING cache_problem = NULL;

    if (!read_first_from(number, &wanted))
        return format_new("the disk had no room for a copy of the job's files");
    /* That empties TMPDIR on the other nodes. */
    if (nodes_are_several())
        nodes_run("sweep", folder, NULL);
    if (workspace->cache_is_shared)
        cache_problem = settle_shared_cache(folder, step, workspace, &wanted);
    char *problem = snapshot_restore(workspace, &wanted);
    return problem || !cache_problem ? problem : format_new("%s", cache_problem);
}

char *retry_prepare(const char *folder, Bytes *step, Workspace *workspace)
{
    static char *problem;
    int64_t number = step_number(step, "snapshot"), reset = step_number(step, "reset");
    AUTO_STRING began = format_new("ctl/%lld.began", (long long)number);
    const char *call = step_get(step, "harness");

    /* A suite run may have several steps. */
    if (number != last_suite_run) {
        string_clear(&problem);
        last_suite_run = number;
        if (reset && reset <= last_with_snapshot)
            problem = go_back(folder, step, workspace, reset);
    }
    /* What a listing builds is kept for the retries. */
    if (number != last_with_snapshot && !(call && strcmp(call, HARNESS_LISTING) == 0)) {
        AUTO_STRING own = pack_path((int)number);
        AUTO_STRING earlier = format_new("%lld", (long long)reset);
        AUTO_STRING earlier_path = pack_path((int)reset);
        if (problem || !reset || !file_exists(earlier_path) || symlink(earlier, own) != 0)
            snapshot_take(workspace, (int)number, NULL);
        file_put(began, "", 0);
        last_with_snapshot = number;
    }
    return problem ? format_new("%s", problem) : NULL;
}
