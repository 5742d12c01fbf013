/* Folders that a job has had its hands on: they may hold links, pipes, and nesting without end. */
#include "runner/agent/agent.h"

#include <fnmatch.h>
#include <sys/inotify.h>
#include <sys/statvfs.h>

#define TREE_MAX_DEPTH 128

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

static DIR *open_below(int parent, const char *name)
{
    int fd = openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    return fd < 0 ? NULL : fdopendir(fd);
}

static const struct dirent *next_entry(DIR *dir)
{
    const struct dirent *entry;

    do
        entry = dir ? readdir(dir) : NULL;
    while (entry && (strcmp(entry->d_name, ".") == 0 || strcmp(entry->d_name, "..") == 0));
    return entry;
}

/* What lies too deep to hold a descriptor for each level is moved up to top, for another pass. */
static bool remove_below(int parent, const char *name, int top, int depth, long *moved)
{
    struct stat info;

    if (unlinkat(parent, name, 0) == 0 || errno == ENOENT)
        return true;
    if (fstatat(parent, name, &info, AT_SYMLINK_NOFOLLOW) != 0 || !S_ISDIR(info.st_mode))
        return false;
    if ((info.st_mode & 0700) != 0700)
        fchmodat(parent, name, 0700, 0);
    if (depth > TREE_MAX_DEPTH) {
        AUTO_STRING higher = format_new("deep-%llu", (unsigned long long)info.st_ino);
        bool renamed = renameat(parent, name, top, higher) == 0;

        *moved += renamed;
        return renamed;
    }
    DIR *dir = open_below(parent, name);
    if (!dir)
        return errno == ENOENT;
    for (const struct dirent *entry; (entry = next_entry(dir));)
        remove_below(dirfd(dir), entry->d_name, depth ? top : dirfd(dir), depth + 1, moved);
    closedir(dir);
    return unlinkat(parent, name, AT_REMOVEDIR) == 0 || errno == ENOENT;
}

static bool remove_entry(int parent, const char *name)
{
    for (;;) {
        long moved = 0;

        if (remove_below(parent, name, -1, 0, &moved))
            return true;
        if (!moved)
            return false;
    }
}

bool tree_remove(const char *path)
{
    return remove_entry(AT_FDCWD, path);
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
    else if (glob->paths->count <= AGENT_MAX_UNITS && stat(path, &info) == 0 &&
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
        struct stat info;

        if (fnmatch(part, entry->d_name, FNM_PERIOD) != 0)
            continue;
        if (!any_depth) {
            glob_step(prefix, entry->d_name, rest, glob);
        } else if (fstatat(dirfd(dir), entry->d_name, &info, AT_SYMLINK_NOFOLLOW) == 0 &&
                   S_ISDIR(info.st_mode)) {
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

static int compare_hashes(const void *a, const void *b)
{
    uint64_t x = *(const uint64_t *)a, y = *(const uint64_t *)b;
    return (x > y) - (x < y);
}

/* A snapshot is the sorted hashes of all paths. This adds to one, or prunes by it. */
static void snapshot_walk(int parent, const char *name, uint64_t seed, int depth, Bytes *hashes,
                          bool prune)
{
    DIR *dir = depth < TREE_MAX_DEPTH ? open_below(parent, name) : NULL;

    for (const struct dirent *entry; (entry = next_entry(dir));) {
        uint64_t hash = hash_text(seed, entry->d_name);

        if (!prune)
            bytes_add(hashes, &hash, sizeof hash);
        if (prune &&
            !bsearch(&hash, hashes->data, hashes->len / sizeof hash, sizeof hash, compare_hashes))
            remove_entry(dirfd(dir), entry->d_name);
        else if (entry->d_type == DT_DIR || entry->d_type == DT_UNKNOWN)
            snapshot_walk(dirfd(dir), entry->d_name, hash, depth + 1, hashes, prune);
    }
    if (dir)
        closedir(dir);
}

/* Wherever a try can leave files for the next. The cache is meant for that, and so left out. */
static void snapshot_walk_all(const char *folder, Bytes *hashes, bool prune)
{
    AUTO_STRING temporary = private_folder("/tmp", folder, false);
    const char *roots[] = {"work", "sources", "home", "tmp", temporary};

    for (size_t i = 0; i < sizeof roots / sizeof *roots && roots[i]; i++)
        snapshot_walk(AT_FDCWD, roots[i], hash_text(0, roots[i]), 0, hashes, prune);
}

bool tree_snapshot(const char *folder, const char *note)
{
    AUTO_BYTES hashes = {0};

    snapshot_walk_all(folder, &hashes, false);
    if (hashes.len)
        qsort(hashes.data, hashes.len / sizeof(uint64_t), sizeof(uint64_t), compare_hashes);
    return file_put(note, hashes.data, hashes.len);
}

bool tree_reset(const char *folder, const char *note)
{
    AUTO_BYTES hashes = {0};

    if (!bytes_load(&hashes, note))
        return errno == ENOENT; /* that task never got as far as the tree */
    /* By a snapshot that was not read in full, old files would be taken for new ones. */
    if (hashes.len < (size_t)REQUEST_MAX_BYTES)
        snapshot_walk_all(folder, &hashes, true);
    return true;
}

int64_t tree_free_bytes(const char *path)
{
    struct statvfs disk;

    /* Some file systems tell nothing. */
    if (statvfs(path, &disk) != 0 || disk.f_blocks == 0)
        return INT64_MAX;
    return disk.f_files && !disk.f_favail ? 0 : (int64_t)(disk.f_bavail * disk.f_frsize);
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
