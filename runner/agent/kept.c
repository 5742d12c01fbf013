/* The kept builds of a host. Each is one pack, called KEY.FOLDER, whose time of modification is
 * when it expires. A build holds absolute paths, so it serves only in the folder where it was made:
 * a job's folder is a link to the true one, and whoever makes that folder has it. The pack moves
 * into the folder for as long as the job lasts, so nobody else can use or drop it meanwhile. */
#include "runner/agent/agent.h"

#include <sys/statvfs.h>

/* More than a job writes between two looks at the disk. */
#define RESERVE_MAX_BYTES ((int64_t)1 << 30)
#define SETTINGS_FILE "ctl/keep"
/* An empty folder of this age was made by one who was killed before it could use it. */
#define ABANDONED_S 600

typedef struct {
    char *path;
    int64_t bytes, used_ns;
    bool expired;
} KeptBuild;

static Bytes keep_settings;

const char *kept_text(const char *key)
{
    if (!keep_settings.len)
        bytes_load(&keep_settings, SETTINGS_FILE);
    return step_get(&keep_settings, key);
}

int64_t kept_setting(const char *key)
{
    return kept_text(key) ? step_number(&keep_settings, key) : 0;
}

static void find_kept(const char *dir, Bytes *found)
{
    AUTO_LIST names = {0};

    tree_list(dir, &names);
    for (size_t i = 0; i < names.count; i++) {
        AUTO_STRING path = format_new("%s/%s", dir, names.items[i]);
        struct stat info;

        if (lstat(path, &info) != 0)
            continue;
        if (S_ISDIR(info.st_mode)) {
            find_kept(path, found);
            continue;
        }
        KeptBuild build = {format_new("%s", path), (int64_t)info.st_blocks * 512,
                           nanoseconds(info.st_ctim), info.st_mtime <= time(NULL)};
        bytes_add(found, &build, sizeof build);
    }
}

static int compare_newest_first(const void *a, const void *b)
{
    int64_t x = ((const KeptBuild *)a)->used_ns, y = ((const KeptBuild *)b)->used_ns;
    return (x < y) - (x > y);
}

/* Keeps the most recently used, up to limit_bytes and less over_bytes. Returns whether any went. */
static bool trim_kept(const char *dir, int64_t limit_bytes, int64_t over_bytes)
{
    AUTO_BYTES found = {0};
    int64_t total = 0;
    bool dropped = false;

    find_kept(dir, &found);
    KeptBuild *builds = (KeptBuild *)(void *)found.data;
    size_t count = found.len / sizeof *builds;
    for (size_t i = 0; i < count; i++)
        total += builds[i].bytes;
    if (total - over_bytes < limit_bytes)
        limit_bytes = total - over_bytes;
    if (count)
        qsort(builds, count, sizeof *builds, compare_newest_first);
    for (size_t i = 0; i < count; i++) {
        limit_bytes -= builds[i].expired ? 0 : builds[i].bytes;
        if (builds[i].expired || limit_bytes < 0)
            dropped |= unlink(builds[i].path) == 0;
        free(builds[i].path);
    }
    return dropped;
}

int64_t kept_reserve_bytes(void)
{
    struct statvfs disk = {0};
    int64_t least = 2 * kept_setting("min_free");

    if (kept_text("all"))
        statvfs(kept_text("all"), &disk);
    int64_t share = (int64_t)(disk.f_blocks * disk.f_frsize / 8);
    share = share < RESERVE_MAX_BYTES ? share : RESERVE_MAX_BYTES;
    return share > least ? share : least;
}

/* Hosts that share a workdir share its disk. */
bool kept_make_room(int64_t free_bytes)
{
    const char *all = kept_text("all");
    int64_t has_bytes = all ? tree_free_bytes(all) : INT64_MAX;

    if (!all || (has_bytes >= free_bytes && free_bytes != INT64_MAX))
        return false;
    return trim_kept(all, INT64_MAX, free_bytes == INT64_MAX ? INT64_MAX : free_bytes - has_bytes);
}

static bool claim_true_folder(const char *link_path, const char *name)
{
    AUTO_STRING path =
        format_new("%.*s/%s", (int)(strrchr(link_path, '/') - link_path), link_path, name);
    struct stat info;

    if (stat(path, &info) == 0 && info.st_mtime < time(NULL) - ABANDONED_S)
        rmdir(path);
    if (mkdir(path, 0700) != 0)
        return false;
    if (symlink(name, link_path) == 0)
        return true;
    rmdir(path);
    return false;
}

static bool claim_kept(const char *link_path, const char *prefix)
{
    AUTO_STRING own_dir = format_new("%s/" KEPT_OWN_DIR, link_path);
    AUTO_LIST names = {0};

    if (prefix)
        tree_list(kept_text("dir"), &names);
    for (size_t i = 0; i < names.count; i++) {
        const char *name = names.items[i], *dot = strchr(name, '.');

        if (!dot || !starts_with(name, prefix) || !claim_true_folder(link_path, dot + 1))
            continue;
        AUTO_STRING from = format_new("%s/%s", kept_text("dir"), name);
        AUTO_STRING to = format_new("%s/%s", own_dir, name);
        /* If it was dropped just now, the job builds anew in that folder. */
        if (tree_make(own_dir))
            rename(from, to);
        return true;
    }
    return false;
}

bool kept_open_folder(const char *link_path, const Bytes *given)
{
    AUTO_STRING jobs = format_new("%.*s", (int)(strrchr(link_path, '/') - link_path), link_path);
    AUTO_STRING fresh = format_new("%s-files", strrchr(link_path, '/') + 1);
    AUTO_STRING fresh_path = format_new("%s/%s", jobs, fresh);
    AUTO_STRING path = format_new("%s/" SETTINGS_FILE, link_path);

    bytes_clear(&keep_settings);
    if (bytes_load(&keep_settings, path) || !given->len)
        return true;
    bytes_add(&keep_settings, given->data, given->len);
    trim_kept(kept_text("dir"), kept_setting("limit"), 0);
    kept_make_room(kept_reserve_bytes());
    if (kept_text("key") && !file_exists(link_path)) {
        /* The sandbox can only hide what is there. */
        if (!tree_make(kept_text("dir")) || !tree_make(jobs))
            return false;
        rmdir(fresh_path);
        if (!claim_kept(link_path, kept_text("key")) &&
            !claim_kept(link_path, kept_text("base_key")) && !claim_true_folder(link_path, fresh))
            return false;
    }
    AUTO_STRING control = format_new("%s/ctl", link_path);
    return tree_make(control) && file_put(path, given->data, given->len);
}

/* Processes of a killed agent may linger on other nodes, and a later sweep looks for them by the
 * folder's path. So nobody gets that path again. */
static void drop_all_made_in(const char *name)
{
    AUTO_LIST names = {0};

    tree_list(kept_text("dir"), &names);
    for (size_t i = 0; i < names.count; i++) {
        AUTO_STRING path = format_new("%s/%s", kept_text("dir"), names.items[i]);
        const char *dot = strchr(names.items[i], '.');

        if (dot && strcmp(dot + 1, name) == 0)
            unlink(path);
    }
}

static void give_back_packs(void)
{
    AUTO_LIST names = {0};

    tree_list(KEPT_OWN_DIR, &names);
    for (size_t i = 0; i < names.count; i++) {
        AUTO_STRING from = format_new(KEPT_OWN_DIR "/%s", names.items[i]);
        AUTO_STRING to = format_new("%s/%s", kept_text("dir"), names.items[i]);
        int fd = open(from, O_RDONLY | O_NOFOLLOW | O_CLOEXEC);

        /* A power cut must not leave half a pack under a good name. */
        if (fd >= 0 && fsync(fd) == 0 && tree_make(kept_text("dir")))
            rename(from, to);
        if (fd >= 0)
            close(fd);
    }
    trim_kept(kept_text("dir"), kept_setting("limit"), 0);
}

/* The link goes before the folder, so that a repeat never touches the folder's next user. What was
 * in the folder is moved aside first, which frees the path at once. */
static bool give_back_folder(const char *link_path, const char *folder, const char *aside)
{
    AUTO_LIST names = {0};

    if (chdir(folder) == 0 && kept_text("dir")) {
        if (work_left_in_order() && !file_exists("ctl/sweep.due"))
            give_back_packs();
        else
            drop_all_made_in(strrchr(folder, '/') + 1);
    }
    mkdir(aside, 0700);
    tree_list(folder, &names);
    for (size_t i = 0; i < names.count; i++) {
        AUTO_STRING from = format_new("%s/%s", folder, names.items[i]);
        AUTO_STRING to = format_new("%s/%s", aside, names.items[i]);

        if (rename(from, to) != 0 && !tree_remove(from))
            return false;
    }
    if (unlink(link_path) != 0)
        return false;
    rmdir(folder);
    return true;
}

bool kept_remove_folder(const char *link_path)
{
    AUTO_STRING aside = format_new("%s-removed", link_path);
    AUTO_STRING folder = realpath(link_path, NULL);
    struct stat info;

    if (folder && lstat(link_path, &info) == 0 && S_ISLNK(info.st_mode) &&
        !give_back_folder(link_path, folder, aside))
        return false;
    return chdir("/") == 0 && tree_remove(link_path) && tree_remove(aside);
}
