/* Measures the memory and the processes of a step, from /proc alone. Memory is what the kernel
 * cannot simply drop: private and shared pages, swap, and the sandbox's files in memory. Address
 * space does not count, since ASan and MPI libraries reserve terabytes of it. */
#include "runner/agent/agent.h"

#include <sys/statvfs.h>

/* A launcher's daemon forks, and only then gives its child the job's environment. */
#define USAGE_SETTLE_MS 2000

/* The number after "\nKEY:" in a file of /proc, or -1. */
static int64_t usage_field(const Bytes *text, const char *key)
{
    const char *at = text->data ? strstr(text->data, key) : NULL;

    return at ? strtoll(at + strlen(key), NULL, 10) : -1;
}

static int64_t usage_field_bytes(const Bytes *text, const char *key)
{
    int64_t kibibytes = usage_field(text, key);

    return kibibytes > 0 ? kibibytes * 1024 : 0;
}

static int usage_compare_pids(const void *a, const void *b)
{
    return ((const ProcessUsage *)a)->pid - ((const ProcessUsage *)b)->pid;
}

static ProcessUsage *usage_find(const Usage *usage, pid_t pid)
{
    ProcessUsage key = {.pid = pid};

    return usage->count ? bsearch(&key, usage->all, usage->count, sizeof key, usage_compare_pids)
                        : NULL;
}

/* The invocation that the process's mark names; 0 for the step itself; -1 without that mark. */
static int usage_marked_invocation(const Usage *usage, pid_t pid)
{
    AUTO_BYTES environment = {0};

    proc_load(&environment, pid, "environ");
    const char *mark = step_get(&environment, MARK_VARIABLE);
    if (!mark || !path_within(mark, usage->mark))
        return -1;
    mark += strlen(usage->mark);
    long number = *mark ? strtol(mark + 1, NULL, 10) : 0;
    return number > 0 && number <= AGENT_MAX_INVOCATIONS ? (int)number : 0;
}

/* False where it is gone. Shared pages count in full for each process that has them. */
static bool usage_read_process(const Usage *usage, ProcessUsage *process)
{
    AUTO_BYTES status = {0};

    if (!proc_load(&status, process->pid, "status") || usage_field(&status, "\nPPid:") < 0)
        return false;
    process->parent = (pid_t)usage_field(&status, "\nPPid:");
    process->threads = (int)usage_field(&status, "\nThreads:");
    process->shared_bytes = usage_field_bytes(&status, "\nRssShmem:");
    process->private_bytes =
        usage_field_bytes(&status, "\nRssAnon:") + usage_field_bytes(&status, "\nVmSwap:");
    process->ours |= process->pid == usage->root;
    if (process->invocation <= 0 && now_ms() - process->first_seen_ms < USAGE_SETTLE_MS) {
        int invocation = usage_marked_invocation(usage, process->pid);

        process->ours |= invocation >= 0;
        process->invocation = invocation > 0 ? invocation : 0;
    }
    return true;
}

/* A process that has cleared its environment belongs where its parent does. */
static void usage_inherit(const Usage *usage)
{
    for (bool changed = true; changed;) {
        changed = false;
        for (ProcessUsage *each = usage->all; each < usage->all + usage->count; each++) {
            const ProcessUsage *parent = usage_find(usage, each->parent);

            if (!parent || !parent->ours)
                continue;
            changed |= !each->ours || (!each->invocation && parent->invocation);
            each->ours = true;
            each->invocation = each->invocation ? each->invocation : parent->invocation;
        }
    }
}

/* Opens the file systems in memory that the process has and this one lacks. */
static void usage_open_mounts(Usage *usage, pid_t pid)
{
    AUTO_BYTES ours = {0};
    AUTO_BYTES theirs = {0};
    char *rest = NULL;

    if (!proc_load(&ours, getpid(), "mountinfo") || !proc_load(&theirs, pid, "mountinfo") ||
        !theirs.len)
        return;
    for (char *line = strtok_r(theirs.data, "\n", &rest);
         line && usage->mount_count < USAGE_MAX_MOUNTS; line = strtok_r(NULL, "\n", &rest)) {
        char device[32], point[1024];

        if (!strstr(line, " - tmpfs ") ||
            sscanf(line, "%*d %*d %31s %*s %1023s", device, point) != 2)
            continue;
        AUTO_STRING word = format_new(" %s ", device);
        AUTO_STRING path = format_new("/proc/%d/root%s", (int)pid, point);
        int fd = strstr(ours.data, word) ? -1 : open(path, O_PATH | O_CLOEXEC);
        if (fd >= 0)
            usage->mounts[usage->mount_count++] = fd;
    }
}

static void usage_read_files(Usage *usage)
{
    for (size_t i = 0; usage->is_sandboxed && !usage->mount_count && i < usage->count; i++) {
        const ProcessUsage *each = &usage->all[i];

        /* The first two are bubblewrap's own, which may not have made the mounts yet. */
        if (each->ours && each->pid != usage->root && each->parent != usage->root)
            usage_open_mounts(usage, each->pid);
    }
    usage->file_bytes = 0;
    for (int i = 0; i < usage->mount_count; i++) {
        struct statvfs disk;

        if (fstatvfs(usage->mounts[i], &disk) == 0)
            usage->file_bytes += (int64_t)((disk.f_blocks - disk.f_bfree) * disk.f_frsize);
    }
}

void usage_measure(Usage *usage)
{
    Bytes found = {0};
    bool is_first = !usage->all;
    DIR *dir = opendir("/proc");

    for (const struct dirent *entry; dir && (entry = readdir(dir));) {
        pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);
        const ProcessUsage *known = usage_find(usage, pid);
        ProcessUsage process =
            known ? *known : (ProcessUsage){.pid = pid, .first_seen_ms = now_ms()};

        if (pid <= 1 || pid == getpid())
            continue;
        /* What has long been somebody else's stays so, which makes a look cheap. */
        bool is_foreign = !process.ours && now_ms() - process.first_seen_ms >= USAGE_SETTLE_MS;
        if (is_foreign || usage_read_process(usage, &process))
            bytes_add(&found, &process, sizeof process);
    }
    if (dir)
        closedir(dir);
    free(usage->all);
    usage->all = (ProcessUsage *)(void *)found.data;
    usage->count = found.len / sizeof(ProcessUsage);
    if (usage->count)
        qsort(usage->all, usage->count, sizeof(ProcessUsage), usage_compare_pids);
    usage_inherit(usage);
    /* No launcher has been called yet. */
    for (size_t i = 0; is_first && i < usage->count; i++)
        usage->all[i].first_seen_ms -= usage->all[i].ours ? 0 : USAGE_SETTLE_MS;
    usage_read_files(usage);
}

void usage_divide_shared(const Usage *usage)
{
    for (ProcessUsage *each = usage->all; each < usage->all + usage->count; each++) {
        AUTO_BYTES rollup = {0};

        if (!each->ours)
            continue;
        if (!proc_load(&rollup, each->pid, "smaps_rollup") && errno == EACCES)
            continue;
        int64_t swap_bytes = usage_field_bytes(&rollup, "\nSwapPss:");
        int64_t all_bytes = usage_field_bytes(&rollup, "\nPss:") + swap_bytes;
        if (usage_field(&rollup, "\nPss_Anon:") >= 0) {
            each->private_bytes = usage_field_bytes(&rollup, "\nPss_Anon:") + swap_bytes;
            each->shared_bytes = usage_field_bytes(&rollup, "\nPss_Shmem:");
        } else if (all_bytes > 0 && all_bytes < each->private_bytes + each->shared_bytes) {
            /* Before Linux 5.3 there is only the sum, which includes the program's files. */
            each->private_bytes = all_bytes < each->private_bytes ? all_bytes : each->private_bytes;
            each->shared_bytes = all_bytes - each->private_bytes;
        }
    }
}
