/* Keeps a copy of each MPI program that a suite builds for itself. Frames are looked up once the
 * suite is over, and by then a harness such as MPICH's has removed such a program, or a script has
 * written another in its place. A copy costs less than the link that has just made it. */
#include "runner/agent/agent.h"

#define PROGRAMS_MAX_BYTES ((int64_t)512 << 20)
#define PROGRAMS_MIN_FREE_BYTES ((int64_t)2 << 30)

void program_keeper_start(ProgramKeeper *keeper, const char *dir)
{
    struct stat info;

    /* By the file system's clock, which need not be ours. */
    if (!tree_make(dir) || utimensat(AT_FDCWD, dir, NULL, 0) != 0 || stat(dir, &info) != 0)
        return;
    *keeper = (ProgramKeeper){format_new("%s", dir), info.st_mtim, PROGRAMS_MAX_BYTES};
}

static bool program_is_new(const ProgramKeeper *keeper, const struct stat *info)
{
    if (info->st_ctim.tv_sec != keeper->since.tv_sec)
        return info->st_ctim.tv_sec > keeper->since.tv_sec;
    return info->st_ctim.tv_nsec >= keeper->since.tv_nsec;
}

static bool program_copy(ProgramKeeper *keeper, int from, off_t size, const char *path)
{
    char chunk[RECORD_MAX_BYTES];
    ssize_t got;

    if (access(path, F_OK) == 0)
        return true;
    if (size > keeper->left_bytes || tree_free_bytes(keeper->dir) < PROGRAMS_MIN_FREE_BYTES)
        return false;
    int to = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (to < 0)
        return false;
    keeper->left_bytes -= size;
    while (size > 0 && (got = read(from, chunk, sizeof chunk)) > 0 && write_all(to, chunk, got))
        size -= got;
    close(to);
    return true;
}

bool program_keep(ProgramKeeper *keeper, pid_t pid, Bytes *paths)
{
    AUTO_STRING link = format_new("/proc/%d/exe", (int)pid);
    AUTO_STRING original = keeper->dir ? realpath(link, NULL) : NULL;
    int fd = original ? open(link, O_RDONLY | O_CLOEXEC) : -1;
    struct stat info;

    if (fd < 0)
        return false;
    if (fstat(fd, &info) == 0 && program_is_new(keeper, &info)) {
        AUTO_STRING copy =
            format_new("%s/%llu-%lld.%ld", keeper->dir, (unsigned long long)info.st_ino,
                       (long long)info.st_ctim.tv_sec, info.st_ctim.tv_nsec);

        if (program_copy(keeper, fd, info.st_size, copy)) {
            bytes_add(paths, original, strlen(original) + 1);
            bytes_add(paths, copy, strlen(copy) + 1);
        }
    }
    close(fd);
    return paths->len > 0;
}
