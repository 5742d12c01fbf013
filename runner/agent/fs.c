/* Folders that a job has had its hands on: they may hold links, pipes, and nesting without end. */
#include "runner/agent/agent.h"

#include <fnmatch.h>
#include <sys/inotify.h>
#include <sys/statvfs.h>

bool tree_make(const char *path)
{
    if (mkdir(path, 0777) == 0 || errno == EEXIST)
        return true;
    const char *slash = strrchr(path, '/');
    if (errno != ENOENT || !slash || slash == path)
        return false;
    AUTO_STRING parent = format_new("%.*s", (int)(slash - path), path);
    return tree_make(parent) && (mkdir(path, 0777) == 0 || errno == EEXIST);
}

static const struct dirent *next_entry(DIR *dir)
{
    const struct dirent *entry;

    do
        entry = dir ? readdir(dir) : NULL;
    while (entry && (strcmp(entry->d_name, ".") == 0 || strcmp(entry->d_name, "..") == 0));
    return entry;
}

static bool is_folder(DIR *dir, const struct dirent *entry)
{
    struct stat info;

    if (entry->d_type != DT_UNKNOWN)
        return entry->d_type == DT_DIR;
    return fstatat(dirfd(dir), entry->d_name, &info, AT_SYMLINK_NOFOLLOW) == 0 &&
           S_ISDIR(info.st_mode);
}

typedef struct {
    List *paths;
    const char *fence; /* no folder outside this one is read; or NULL */
} Glob;

static void glob_from(const char *prefix, const char *pattern, const Glob *glob);

static DIR *glob_open(const char *path, const Glob *glob)
{
    AUTO_STRING real = glob->fence ? realpath(path, NULL) : NULL;

    return !glob->fence || (real && path_within(real, glob->fence)) ? opendir(path) : NULL;
}

/* Goes on from a name that fits; rest is what follows it in the pattern. */
static void glob_step(const char *prefix, const char *name, const char *rest, const Glob *glob)
{
    AUTO_STRING path = format_new("%s%s%s", prefix, name, *rest ? "/" : "");
    struct stat info;

    if (*rest)
        glob_from(path, rest + strspn(rest, "/"), glob);
    else if (glob->paths->count <= AGENT_MAX_INVOCATIONS && stat(path, &info) == 0 &&
             S_ISREG(info.st_mode))
        list_add(glob->paths, "%s", path);
}

static void glob_from(const char *prefix, const char *pattern, const Glob *glob)
{
    size_t len = strcspn(pattern, "/");
    AUTO_STRING part = format_new("%.*s", (int)len, pattern);
    const char *rest = pattern + len;
    bool any_depth = strcmp(part, "**") == 0;

    if (strcmp(part, ".") == 0 && *rest) {
        glob_from(prefix, rest + strspn(rest, "/"), glob);
        return;
    }
    if (!strpbrk(part, "*?[\\")) {
        glob_step(prefix, part, rest, glob);
        return;
    }
    if (any_depth)
        glob_from(prefix, *rest ? rest + strspn(rest, "/") : "*", glob);

    DIR *dir = glob_open(*prefix ? prefix : ".", glob);
    for (const struct dirent *entry; (entry = next_entry(dir));) {
        if (fnmatch(part, entry->d_name, FNM_PERIOD) != 0)
            continue;
        if (!any_depth) {
            glob_step(prefix, entry->d_name, rest, glob);
        } else if (is_folder(dir, entry)) {
            AUTO_STRING below = format_new("%s%s/", prefix, entry->d_name);
            glob_from(below, pattern, glob);
        }
    }
    if (dir)
        closedir(dir);
}

void tree_glob(const char *pattern, List *paths)
{
    tree_glob_within(NULL, pattern, paths);
}

void tree_glob_within(const char *fence, const char *pattern, List *paths)
{
    glob_from("", pattern, &(Glob){paths, fence});
}

bool tree_list(const char *path, List *names)
{
    DIR *dir = opendir(path);

    for (const struct dirent *entry; (entry = next_entry(dir));)
        list_add(names, "%s", entry->d_name);
    return dir && closedir(dir) == 0;
}

/* A program that fails for want of one often gives a few back. */
#define FEWEST_INODES 32

int64_t tree_free_bytes(const char *path)
{
    struct statvfs disk;

    /* Some file systems tell nothing. */
    if (statvfs(path, &disk) != 0 || disk.f_blocks == 0)
        return INT64_MAX;
    return disk.f_files && disk.f_favail < FEWEST_INODES ? 0
                                                         : (int64_t)(disk.f_bavail * disk.f_frsize);
}

int tree_watch(const char *path, uint32_t events)
{
    int fd = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);

    if (fd >= 0 && inotify_add_watch(fd, path, events) < 0) {
        close(fd);
        return -1;
    }
    return fd;
}
