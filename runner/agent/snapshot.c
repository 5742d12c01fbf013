/* Snapshots of a job's files, so that a retry starts as the first try did. A snapshot copies only
 * the files that no earlier one has, and going back rewrites only those that differ. A file is
 * known to be unchanged by its inode and its time of last change, which nobody can set back. */
#include "runner/agent/agent.h"

/* The coarsest file times, as on Lustre, move once a second. */
#define FILE_TICK_MAX_MS 1100
#define CLOCK_FILE PACKS_DIR "/clock"

/* The files as the last snapshot or restore left them. */
static Manifest current;

int64_t snapshot_wait_for_tick(void)
{
    int64_t deadline_ms = now_ms() + FILE_TICK_MAX_MS;
    struct stat first = {0}, now = {0};

    file_put(CLOCK_FILE, "", 0);
    stat(CLOCK_FILE, &first);
    while (utimensat(AT_FDCWD, CLOCK_FILE, NULL, 0) == 0 && stat(CLOCK_FILE, &now) == 0 &&
           nanoseconds(now.st_ctim) == nanoseconds(first.st_ctim) && now_ms() < deadline_ms)
        sleep_ms(1);
    return nanoseconds(now.st_mtim);
}

/* Also says where a pack has the contents of each file that is unchanged. */
static void scan_files(const Workspace *workspace, mode_t rights, Manifest *live)
{
    manifest_scan(workspace, rights, live);
    MANIFEST_EACH (entry, live) {
        const FileEntry *known = manifest_find(&current, entry->path);

        if (known && known->inode == entry->inode && known->ctime_ns == entry->ctime_ns &&
            known->size == entry->size && known->mtime_ns == entry->mtime_ns) {
            entry->pack = known->pack;
            entry->offset = known->offset;
        }
    }
}

/* A file that is written later must get a later time. */
static void remember(Manifest *files)
{
    manifest_clear(&current);
    current = *files;
    *files = (Manifest){0};
    snapshot_wait_for_tick();
}

static void lock_folders_again(const Workspace *workspace, const Manifest *live)
{
    for (size_t i = live->count; i--;) {
        const FileEntry *entry = &live->items[i];

        if (S_ISDIR(entry->mode) && (entry->mode & 0500) != 0500) {
            AUTO_STRING path = workspace_path(workspace, entry->path);
            chmod(path, entry->mode);
        }
    }
}

static bool needs_copy(const FileEntry *entry, int number)
{
    if (!entry_has_contents(entry))
        return false;
    /* The build's pack may be kept, so it must be whole in itself. */
    return entry->pack == PACK_UNKNOWN || entry->pack == number || number == PACK_BUILD;
}

/* Copies what fits in room_bytes. False with errno set where the pack cannot be written. */
static bool write_pack(const Workspace *workspace, int number, Manifest *live, int64_t room_bytes)
{
    static int64_t unsaved;
    AUTO_STRING path = pack_path(number);
    int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    int64_t end = 0;
    bool works = fd >= 0;

    for (size_t i = 0; works && i < live->count; i++) {
        FileEntry *entry = &live->items[i];
        int64_t bytes = entry->disk_bytes < entry->size ? entry->disk_bytes : entry->size;

        if (!needs_copy(entry, number))
            continue;
        AUTO_STRING real = workspace_path(workspace, entry->path);
        errno = 0;
        if (bytes <= room_bytes && !work_must_end() && pack_add(fd, &end, real, entry)) {
            entry->pack = number;
            room_bytes -= bytes;
        } else if (errno_means_full()) {
            works = false;
        } else {
            entry->pack = PACK_UNSAVED;
            entry->offset = unsaved++;
        }
    }
    works = works && manifest_write(live, fd, end);
    /* Started now, so that keeping the build need not wait for it. */
    if (works && number == PACK_BUILD)
        sync_file_range(fd, 0, 0, SYNC_FILE_RANGE_WRITE);
    if (fd >= 0 && close(fd) != 0)
        works = false;
    if (!works)
        unlink(path);
    return works;
}

/* Half of the free space stays for the job. */
static int64_t room_for_copies(const Manifest *live, int number)
{
    int64_t wanted_bytes = 0, min_free_bytes = kept_setting("min_free");

    MANIFEST_EACH (entry, live)
        wanted_bytes += needs_copy(entry, number) ? entry->disk_bytes : 0;
    kept_make_room(min_free_bytes + 2 * wanted_bytes);
    return (tree_free_bytes(".") - min_free_bytes) / 2;
}

const Manifest *snapshot_take(const Workspace *workspace, int number, const List *notes)
{
    AUTO_MANIFEST live = {0};

    if (!tree_make(PACKS_DIR))
        return NULL;
    scan_files(workspace, 0500, &live);
    for (size_t i = 0; notes && i < notes->count; i++)
        list_add(&live.notes, "%s", notes->items[i]);
    bool written = write_pack(workspace, number, &live, room_for_copies(&live, number));
    /* Under a quota, only a write tells. */
    if (!written && errno_means_full() && kept_make_room(INT64_MAX))
        written = write_pack(workspace, number, &live, room_for_copies(&live, number));
    if (!written)
        written = write_pack(workspace, number, &live, -1);
    lock_folders_again(workspace, &live);
    if (!written)
        return NULL;
    remember(&live);
    return &current;
}

bool snapshot_read(int number, Manifest *manifest)
{
    AUTO_PACK reader = {0};
    return pack_open(&reader, number) >= 0 && manifest_read(reader.fd, manifest);
}

static bool is_same_file(const FileEntry *live, const FileEntry *wanted)
{
    if (!live || !wanted || (live->mode & S_IFMT) != (wanted->mode & S_IFMT) ||
        strcmp(live->target, wanted->target) != 0)
        return false;
    return !entry_has_contents(wanted) ||
           (live->pack == wanted->pack && live->offset == wanted->offset &&
            live->size == wanted->size);
}

const char *snapshot_cache_change(const Workspace *workspace, const Manifest *wanted,
                                  Manifest *live)
{
    scan_files(workspace, 0, live);
    MANIFEST_EACH (entry, live) {
        if (path_within(entry->path, "cache") &&
            !is_same_file(entry, manifest_find(wanted, entry->path)))
            return entry->path;
    }
    MANIFEST_EACH (entry, wanted) {
        if (path_within(entry->path, "cache") && !manifest_find(live, entry->path))
            return entry->path;
    }
    return NULL;
}

typedef struct {
    const Workspace *workspace;
    PackReader reader;
    char *problem;
} Restore;

static void note_failure(Restore *restore, const FileEntry *entry, const char *cause)
{
    const char *path = entry->path + (starts_with(entry->path, "work/") ? strlen("work/") : 0);

    if (!restore->problem)
        restore->problem = format_new("%s could not be put back: %s", path, cause);
}

static bool create_file(Restore *restore, const FileEntry *entry, const char *path)
{
    if (S_ISDIR(entry->mode))
        return mkdir(path, 0700) == 0;
    if (S_ISLNK(entry->mode))
        return symlink(entry->target, path) == 0;
    if (!S_ISREG(entry->mode))
        return mknod(path, entry->mode, 0) == 0;
    if (entry_has_contents(entry))
        return pack_extract(&restore->reader, entry, path);
    AUTO_STRING first = workspace_path(restore->workspace, entry->target);
    return link(first, path) == 0;
}

static bool is_unsaved(const FileEntry *entry)
{
    return entry && entry_has_contents(entry) && entry->pack == PACK_UNSAVED;
}

/* What stays has a mode afterwards. */
static void remove_the_different(Restore *restore, Manifest *live, const Manifest *wanted)
{
    MANIFEST_EACH (entry, live) {
        const FileEntry *then = manifest_find(wanted, entry->path);
        bool is_hard_link = S_ISREG(entry->mode) && *entry->target;

        if (is_same_file(entry, then) &&
            (!is_hard_link || manifest_find(live, entry->target)->mode))
            continue;
        /* A changed file is more use than none. */
        if (is_unsaved(then) && S_ISREG(entry->mode))
            continue;
        AUTO_STRING path = workspace_path(restore->workspace, entry->path);
        if (!tree_remove(path))
            note_failure(restore, entry, strerror(errno));
        entry->mode = 0;
    }
}

/* It stops at a failure, after which a link could be in a folder's place. */
static bool create_the_missing(Restore *restore, const Manifest *live, Manifest *wanted)
{
    if (restore->problem)
        return false;
    MANIFEST_EACH (entry, wanted) {
        const FileEntry *now = manifest_find(live, entry->path);

        if (is_unsaved(entry) && !is_same_file(now, entry)) {
            note_failure(restore, entry, "there had been no room for a copy of it");
            entry->pack = PACK_UNKNOWN;
        } else if (!now || !now->mode) {
            AUTO_STRING path = workspace_path(restore->workspace, entry->path);

            if (!create_file(restore, entry, path)) {
                note_failure(restore, entry, strerror(errno));
                return false;
            }
        } else if (!S_ISDIR(entry->mode) && now->mode == entry->mode &&
                   now->mtime_ns == entry->mtime_ns) {
            entry->inode = now->inode;
            entry->ctime_ns = now->ctime_ns;
        }
    }
    return true;
}

/* Folders come after what is in them. */
static void set_modes_and_times(const Workspace *workspace, Manifest *wanted)
{
    for (size_t i = wanted->count; i--;) {
        FileEntry *entry = &wanted->items[i];
        int64_t seconds = entry->mtime_ns / 1000000000 - (entry->mtime_ns % 1000000000 < 0);
        const struct timespec times[] = {{0, UTIME_OMIT},
                                         {seconds, entry->mtime_ns - seconds * 1000000000}};
        struct stat info;

        if (entry->ctime_ns)
            continue;
        AUTO_STRING path = workspace_path(workspace, entry->path);
        if (lstat(path, &info) != 0)
            continue;
        if (info.st_mode != entry->mode && !S_ISLNK(info.st_mode))
            chmod(path, entry->mode);
        if (nanoseconds(info.st_mtim) != entry->mtime_ns)
            utimensat(AT_FDCWD, path, times, AT_SYMLINK_NOFOLLOW);
        if (!S_ISDIR(info.st_mode) && lstat(path, &info) == 0) {
            entry->inode = info.st_ino;
            entry->ctime_ns = nanoseconds(info.st_ctim);
        }
    }
}

char *snapshot_restore(const Workspace *workspace, const Manifest *files)
{
    Restore restore = {workspace, {0}, NULL};
    AUTO_MANIFEST live = {0};
    AUTO_MANIFEST wanted = {0};

    MANIFEST_EACH (entry, files) {
        if (!workspace->cache && path_within(entry->path, "cache"))
            continue;
        if (workspace->temporary || !path_within(entry->path, "TMPDIR"))
            manifest_add(&wanted, entry)->ctime_ns = 0;
    }
    scan_files(workspace, 0700, &live);
    remove_the_different(&restore, &live, &wanted);
    if (create_the_missing(&restore, &live, &wanted))
        set_modes_and_times(workspace, &wanted);
    else
        manifest_clear(&wanted);
    pack_close(&restore.reader);
    remember(&wanted);
    if (!restore.problem && (files->partial || live.partial))
        return format_new("not all of the job's files could be listed: the limit is 5,000,000, "
                          "in folders 128 deep");
    return restore.problem;
}

void snapshots_drop(void)
{
    manifest_clear(&current);
    tree_remove(PACKS_DIR);
    tree_remove(KEPT_OWN_DIR);
}
