/* Removes folders. It works from descriptors, so that a link put in a folder's place leads nowhere.
 */
#include "runner/util/remove_tree.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define REMOVE_MAX_DEPTH 128

/* What lies too deep to hold a descriptor for each level is moved up to top, for another pass. */
static bool remove_below(int parent, const char *name, int top, int depth, bool *moved)
{
    struct stat info;
    char higher[32];
    int failure = 0;

    if (unlinkat(parent, name, 0) == 0 || errno == ENOENT)
        return true;
    if (fstatat(parent, name, &info, AT_SYMLINK_NOFOLLOW) != 0 || !S_ISDIR(info.st_mode))
        return false;
    if ((info.st_mode & 0700) != 0700)
        fchmodat(parent, name, 0700, 0);
    if (depth > REMOVE_MAX_DEPTH) {
        snprintf(higher, sizeof higher, "deep-%llu", (unsigned long long)info.st_ino);
        bool renamed = renameat(parent, name, top, higher) == 0;
        *moved |= renamed;
        return renamed;
    }
    int fd = openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    DIR *dir = fd < 0 ? NULL : fdopendir(fd);
    if (!dir)
        return errno == ENOENT;
    for (const struct dirent *entry; (entry = readdir(dir));) {
        if (strcmp(entry->d_name, ".") == 0 || strcmp(entry->d_name, "..") == 0)
            continue;
        if (!remove_below(fd, entry->d_name, depth ? top : fd, depth + 1, moved))
            failure = errno;
    }
    closedir(dir);
    errno = failure;
    return !failure && (unlinkat(parent, name, AT_REMOVEDIR) == 0 || errno == ENOENT);
}

bool tree_remove(const char *path)
{
    for (bool moved = true; moved;) {
        moved = false;
        if (remove_below(AT_FDCWD, path, -1, 0, &moved))
            return true;
    }
    return false;
}
