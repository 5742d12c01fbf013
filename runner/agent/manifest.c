/* A manifest lists a job's files, sorted by path, so that a folder comes before what is in it. It
 * is made by a scan, or read from the end of a pack. No process of the job lives during a scan. */
#include "runner/agent/agent.h"

#define SCAN_MAX_DEPTH 128
#define SCAN_MAX_FILES 5000000
/* The last bytes of a pack: where its manifest starts. */
#define FOOTER_START "mpitally pack 1 "
#define FOOTER_BYTES 36

typedef struct {
    const Workspace *workspace;
    Manifest *manifest;
    mode_t rights;
} Scan;

char *workspace_path(const Workspace *workspace, const char *path)
{
    /* The site may have made the cache a link. */
    if (path_within(path, "cache"))
        return format_new("%s/.%s", workspace->cache, path + strlen("cache"));
    if (path_within(path, "TMPDIR"))
        return format_new("%s%s", workspace->temporary, path + strlen("TMPDIR"));
    return format_new("%s", path);
}

FileEntry *manifest_add(Manifest *manifest, const FileEntry *entry)
{
    if (manifest->count == manifest->room) {
        manifest->room = manifest->room * 2 + 64;
        manifest->items = grow(manifest->items, manifest->room * sizeof *entry);
    }
    FileEntry *copy = &manifest->items[manifest->count++];
    *copy = *entry;
    copy->path = format_new("%s", entry->path);
    copy->target = format_new("%s", entry->target ? entry->target : "");
    return copy;
}

static int compare_entries(const void *a, const void *b)
{
    return strcmp(((const FileEntry *)a)->path, ((const FileEntry *)b)->path);
}

void manifest_sort(Manifest *manifest)
{
    if (manifest->count)
        qsort(manifest->items, manifest->count, sizeof(FileEntry), compare_entries);
}

FileEntry *manifest_find(const Manifest *manifest, const char *path)
{
    FileEntry key = {.path = (char *)path};

    if (!manifest->count)
        return NULL;
    return bsearch(&key, manifest->items, manifest->count, sizeof key, compare_entries);
}

void manifest_clear(Manifest *manifest)
{
    MANIFEST_EACH (entry, manifest) {
        free(entry->path);
        free(entry->target);
    }
    free(manifest->items);
    list_clear(&manifest->notes);
    *manifest = (Manifest){0};
}

/* Opening a file is what makes a network file system tell of another node's writes. */
static bool stat_anew(const char *path, struct stat *info)
{
    if (lstat(path, info) != 0)
        return false;
    if (!S_ISREG(info->st_mode) || !nodes_are_several())
        return true;
    int fd = open(path, O_RDONLY | O_NONBLOCK | O_NOFOLLOW | O_CLOEXEC);
    if (fd >= 0) {
        fstat(fd, info);
        close(fd);
    }
    return true;
}

static void scan_path(Scan *scan, const char *path, int depth)
{
    AUTO_STRING real = workspace_path(scan->workspace, path);
    AUTO_LIST names = {0};
    char target[PATH_MAX];
    struct stat info;

    /* What it holds makes a compiler faster, and never different. */
    if (strcmp(path, "cache/ccache") == 0)
        return;
    if (!stat_anew(real, &info)) {
        scan->manifest->partial |= errno != ENOENT;
        return;
    }
    if (depth > SCAN_MAX_DEPTH || scan->manifest->count >= SCAN_MAX_FILES) {
        scan->manifest->partial = true;
        return;
    }
    ssize_t len = S_ISLNK(info.st_mode) ? readlink(real, target, sizeof target - 1) : 0;
    target[len > 0 ? len : 0] = '\0';
    manifest_add(scan->manifest, &(FileEntry){.path = (char *)path,
                                              .target = target,
                                              .mode = info.st_mode,
                                              .size = S_ISREG(info.st_mode) ? info.st_size : 0,
                                              .mtime_ns = nanoseconds(info.st_mtim),
                                              .pack = PACK_UNKNOWN,
                                              .inode = info.st_ino,
                                              .ctime_ns = nanoseconds(info.st_ctim),
                                              .disk_bytes = (int64_t)info.st_blocks * 512,
                                              .has_other_names = info.st_nlink > 1});
    if (!S_ISDIR(info.st_mode))
        return;
    if ((info.st_mode & scan->rights) != scan->rights)
        chmod(real, info.st_mode | scan->rights);
    scan->manifest->partial |= !tree_list(real, &names);
    for (size_t i = 0; i < names.count; i++) {
        AUTO_STRING below = format_new("%s/%s", path, names.items[i]);
        scan_path(scan, below, depth + 1);
    }
}

static int compare_inodes(const void *a, const void *b)
{
    const FileEntry *x = *(FileEntry *const *)a, *y = *(FileEntry *const *)b;
    return x->inode != y->inode ? (x->inode > y->inode) - (x->inode < y->inode)
                                : strcmp(x->path, y->path);
}

/* Only within one of the job's folders, since they may be on different disks. */
static void find_hard_links(Manifest *manifest)
{
    FileEntry **linked = grow(NULL, manifest->count * sizeof(FileEntry *));
    size_t count = 0;

    MANIFEST_EACH (entry, manifest) {
        if (S_ISREG(entry->mode) && entry->has_other_names)
            linked[count++] = entry;
    }
    qsort(linked, count, sizeof(FileEntry *), compare_inodes);
    for (size_t first = 0, i = 1; i < count; i++) {
        const char *path = linked[first]->path;

        if (linked[i]->inode != linked[first]->inode ||
            strncmp(linked[i]->path, path, strcspn(path, "/") + 1) != 0) {
            first = i;
            continue;
        }
        free(linked[i]->target);
        linked[i]->target = format_new("%s", path);
    }
    free(linked);
}

void manifest_scan(const Workspace *workspace, mode_t rights, Manifest *manifest)
{
    static const char *const roots[] = {"work", "sources", "home", "tmp", NULL};
    Scan scan = {workspace, manifest, rights};

    for (const char *const *root = roots; *root; root++)
        scan_path(&scan, *root, 0);
    if (workspace->temporary)
        scan_path(&scan, "TMPDIR", 0);
    if (workspace->cache)
        scan_path(&scan, "cache", 0);
    manifest_sort(manifest);
    find_hard_links(manifest);
}

/* Each record is two strings. A file's are "MODE SIZE MTIME PACK OFFSET PATH" and its target. */
bool manifest_write(const Manifest *manifest, int fd, int64_t start)
{
    AUTO_BYTES text = {0};
    AUTO_STRING footer = format_new(FOOTER_START "%019lld\n", (long long)start);

    for (size_t i = 0; i < manifest->notes.count; i++) {
        bytes_add(&text, "note", sizeof "note");
        bytes_add(&text, manifest->notes.items[i], strlen(manifest->notes.items[i]) + 1);
    }
    if (manifest->partial)
        bytes_add(&text, "partial\0", sizeof "partial\0");
    MANIFEST_EACH (entry, manifest) {
        AUTO_STRING head = format_new("%u %lld %lld %d %lld %s", (unsigned)entry->mode,
                                      (long long)entry->size, (long long)entry->mtime_ns,
                                      entry->pack, (long long)entry->offset, entry->path);

        bytes_add(&text, head, strlen(head) + 1);
        bytes_add(&text, entry->target, strlen(entry->target) + 1);
    }
    bytes_add(&text, footer, FOOTER_BYTES);
    return lseek(fd, start, SEEK_SET) == start && write_all(fd, text.data, text.len);
}

static void read_entry(Manifest *manifest, char *head, char *target)
{
    FileEntry entry = {.target = target};

    entry.mode = (mode_t)strtoul(head, &head, 10);
    entry.size = strtoll(head, &head, 10);
    entry.mtime_ns = strtoll(head, &head, 10);
    entry.pack = (int)strtol(head, &head, 10);
    entry.offset = strtoll(head, &head, 10);
    entry.path = head + (*head == ' ');
    manifest_add(manifest, &entry);
}

bool manifest_read(int fd, Manifest *manifest)
{
    AUTO_BYTES text = {0};
    char footer[FOOTER_BYTES + 1] = "";
    off_t end = lseek(fd, -FOOTER_BYTES, SEEK_END);

    if (end < 0 || read(fd, footer, FOOTER_BYTES) < 0 || !starts_with(footer, FOOTER_START))
        return false;
    off_t start = strtoll(footer + strlen(FOOTER_START), NULL, 10);
    if (start > end || lseek(fd, start, SEEK_SET) != start)
        return false;
    while (bytes_read(&text, fd) > 0)
        continue;
    if ((off_t)text.len != end - start + FOOTER_BYTES)
        return false;
    for (char *at = text.data, *stop = at + (end - start); at < stop;) {
        char *second = at + strlen(at) + 1;

        if (second >= stop)
            return false;
        if (strcmp(at, "note") == 0)
            list_add(&manifest->notes, "%s", second);
        else if (strcmp(at, "partial") == 0)
            manifest->partial = true;
        else
            read_entry(manifest, at, second);
        at = second + strlen(second) + 1;
    }
    return manifest->count > 0;
}
