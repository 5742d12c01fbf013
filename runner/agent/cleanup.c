/* Finds and ends what a job left. Descent finds a process whatever it does, but only while its
 * subreaper lives and only on this node. The mark covers the rest: ranks that descend from Slurm's
 * daemon, and the survivors of a killed agent. */
#include "runner/agent/agent.h"

#define SWEEP_PATIENCE_MS 10000

/* FNV-1a, with the NUL. */
char *mark_of(const char *folder)
{
    uint64_t hash = 0xcbf29ce484222325U;

    do
        hash = (hash ^ (unsigned char)*folder) * 0x100000001b3U;
    while (*folder++);
    return format_new("%016llx", (unsigned long long)hash);
}

bool proc_load(Bytes *bytes, pid_t pid, const char *file)
{
    AUTO_STRING path = format_new("/proc/%d/%s", (int)pid, file);
    return bytes_load(bytes, path);
}

static bool process_fits(Process *process, const char *mark)
{
    AUTO_BYTES environment = {0};
    AUTO_BYTES stat_line = {0};

    if (mark) {
        proc_load(&environment, process->pid, "environ");
        const char *own = step_get(&environment, MARK_VARIABLE);
        if (!own || !path_within(own, mark))
            return false;
        process->rank = rank_of(&environment);
        process->spawned =
            step_get(&environment, "OMPI_PARENT_PORT") || step_number(&environment, "PMI_SPAWNED");
    }
    /* "PID (NAME) STATE PARENT", where the name may hold anything. */
    const char *rest =
        proc_load(&stat_line, process->pid, "stat") ? strrchr(stat_line.data, ')') : NULL;
    if (!rest || strlen(rest) < 5)
        return false;
    process->parent = (pid_t)strtol(rest + 4, NULL, 10);
    return mark || process->parent == getpid();
}

Process *processes_find(const char *mark, size_t *count)
{
    Bytes found = {0};
    DIR *dir = opendir("/proc");

    for (const struct dirent *entry; dir && (entry = readdir(dir));) {
        Process process = {(pid_t)strtol(entry->d_name, NULL, 10), 0, -1, false};

        if (process.pid > 1 && process.pid != getpid() && process_fits(&process, mark))
            bytes_add(&found, &process, sizeof process);
    }
    if (dir)
        closedir(dir);
    *count = found.len / sizeof(Process);
    return (Process *)(void *)found.data;
}

const Process *processes_get(const Process *all, size_t count, pid_t pid)
{
    for (size_t i = 0; i < count; i++) {
        if (all[i].pid == pid)
            return &all[i];
    }
    return NULL;
}

ino_t process_output(pid_t pid)
{
    AUTO_STRING path = format_new("/proc/%d/fd/1", (int)pid);
    struct stat info;

    return stat(path, &info) == 0 ? info.st_ino : 0;
}

size_t processes_keep_test(Process *all, size_t count, ino_t output)
{
    size_t kept = 0;

    for (bool grew = true; grew;) {
        grew = false;
        for (size_t i = kept; i < count; i++) {
            Process process = all[i];

            if (process_output(process.pid) != output && !processes_get(all, kept, process.parent))
                continue;
            all[i] = all[kept];
            all[kept++] = process;
            grew = true;
        }
    }
    return kept;
}

/* A killed rank cannot remove its segments. A file is taken only if it is the very one that the
 * process has mapped for writing, which a sandbox's namesake is not. */
static void unlink_shared_memory(pid_t pid)
{
    AUTO_BYTES maps = {0};
    char *rest = NULL;

    if (!proc_load(&maps, pid, "maps"))
        return;
    for (char *line = strtok_r(maps.data, "\n", &rest); line; line = strtok_r(NULL, "\n", &rest)) {
        const char *path = strchr(line, '/');
        struct stat ours, theirs;

        if (!path || !strstr(line, " rw-s ") || !starts_with(path, "/dev/shm/") ||
            strchr(path + strlen("/dev/shm/"), '/'))
            continue;
        AUTO_STRING seen = format_new("/proc/%d/root%s", (int)pid, path);
        if (lstat(path, &ours) == 0 && lstat(seen, &theirs) == 0 && ours.st_uid == getuid() &&
            ours.st_dev == theirs.st_dev && ours.st_ino == theirs.st_ino)
            unlink(path);
    }
}

static size_t sweep_round(const char *mark, bool kills)
{
    size_t count;
    Process *found = processes_find(mark, &count);

    for (size_t i = 0; i < count; i++)
        unlink_shared_memory(found[i].pid);
    for (size_t i = 0; kills && i < count; i++)
        kill(found[i].pid, SIGKILL);
    free(found);
    return count;
}

void sweep_segments(const char *mark)
{
    sweep_round(mark, false);
}

void sweep_marked(const char *mark)
{
    int64_t deadline_ms = now_ms() + SWEEP_PATIENCE_MS;

    while (sweep_round(mark, true) && now_ms() < deadline_ms)
        sleep_ms(2);
}

void sweep_children(void)
{
    int64_t deadline_ms = now_ms() + SWEEP_PATIENCE_MS;

    for (pid_t ended; (ended = waitpid(-1, NULL, WNOHANG)) >= 0 && now_ms() < deadline_ms;) {
        if (ended == 0) {
            sweep_round(NULL, true);
            sleep_ms(1);
        }
    }
}

char *private_folder(const char *parent, const char *folder, bool make)
{
    AUTO_STRING mark = mark_of(folder);
    AUTO_STRING path = format_new("%s/mpitally-%s", parent, mark);
    struct stat info;

    if ((make && mkdir(path, 0700) != 0 && errno != EEXIST) || lstat(path, &info) != 0)
        return NULL;
    /* The name can be foreseen, so one that somebody else made is refused. */
    errno = EEXIST;
    return S_ISDIR(info.st_mode) && info.st_uid == getuid() ? format_new("%s", path) : NULL;
}

void sweep_node(const char *folder)
{
    static const char *const parents[] = {"/tmp", "/dev/shm"};
    AUTO_STRING mark = mark_of(folder);

    sweep_marked(mark);
    for (size_t i = 0; i < sizeof parents / sizeof *parents; i++) {
        AUTO_STRING path = private_folder(parents[i], folder, false);

        if (path)
            tree_remove(path);
    }
}

/* The batch job of kind batch sets the first; see runner/hosts/batch/batch_job.sh. */
bool nodes_are_several(void)
{
    const char *count = getenv(getenv("MPITALLY_NODES") ? "MPITALLY_NODES" : "SLURM_JOB_NUM_NODES");
    return count && strtol(count, NULL, 10) > 1;
}

void nodes_run(const char *command, const char *folder, const char *mark)
{
    const char *on_each_node = getenv("MPITALLY_ON_EACH_NODE");
    const char *count = getenv("SLURM_JOB_NUM_NODES");
    AUTO_LIST argv = {0};

    if (on_each_node && *on_each_node)
        list_add_words(&argv, "/bin/sh", "-c", "exec $MPITALLY_ON_EACH_NODE \"$@\"", "sh", NULL);
    else if (count)
        list_add_words(&argv, "srun", "--overlap", "--mpi=none", "--export=ALL", "--chdir=/", "-N",
                       count, "-n", count, "--ntasks-per-node=1", NULL);
    else
        return;
    list_add_words(&argv, self_path(), command, folder, mark, NULL);
    finish_by(spawn(argv.items, NULL, -1), now_ms() + (mark ? 180000 : 30000));
}
