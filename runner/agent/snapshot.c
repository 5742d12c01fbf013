/* A retry is evidence only under the conditions of the first try. So each try begins with a
 * snapshot, and a retry first removes the files that are new, has git put back the tracked ones,
 * and afterwards names any other that it found altered and did not write anew.
 *
 * A snapshot is a sorted list of paths, a folder's with a slash at its end, and its own time of
 * modification divides the files of before from those of after. So taking one costs no stat. */
#include "runner/agent/agent.h"

/* The coarsest file times, as on Lustre, move once a second. */
#define FILE_TICK_MAX_MS 1100

/* The tree's .git is the job's to write, so this runs where the job does: inside the sandbox. */
static const char restore_script[] =
    "cd .. && for tree in work sources/*; do\n"
    "  [ ! -e \"$tree/.git\" ] || git -C \"$tree\" ls-files -z --recurse-submodules |\n"
    "    xargs -0r sh -c 'for file; do printf \"%s\\0\" \"$0/$file\"; done' \"$tree\"\n"
    "done | LC_ALL=C grep -zxFf \"$1\" | xargs -0r sh -c 'for file; do\n"
    "  mkdir -p \"${file%/*}\" && rm -f \"$file\" &&\n"
    "    git -C \"${file%/*}\" --literal-pathspecs checkout -q HEAD -- \"./${file##*/}\"\n"
    "done' restore";

typedef struct {
    List paths;
    size_t bytes;
} Snapshot;

static bool note_path(const char *path, void *data)
{
    Snapshot *snapshot = data;

    list_add(&snapshot->paths, "%s", path);
    snapshot->bytes += strlen(path) + 1;
    return snapshot->bytes < (size_t)REQUEST_MAX_BYTES;
}

static bool remove_if_new(const char *path, void *old_paths)
{
    if (list_sorted_has(old_paths, path))
        return true;
    tree_remove(path);
    return false;
}

/* Wherever a try can leave files for the next. The cache is meant for that, and so left out. */
static void walk_job(const char *folder, TreeVisit visit, void *data)
{
    AUTO_STRING temporary = private_folder("/tmp", folder, false);
    const char *roots[] = {"work", "sources", "home", "tmp", temporary};

    for (size_t i = 0; i < sizeof roots / sizeof *roots && roots[i]; i++)
        tree_walk(roots[i], visit, data);
}

static int64_t nanoseconds(struct timespec time)
{
    return (int64_t)time.tv_sec * 1000000000 + time.tv_nsec;
}

/* 0 where it is absent. Unlike the time of modification, this one cannot be set back. */
static int64_t changed_at(const char *path)
{
    struct stat info;
    return lstat(path, &info) == 0 ? nanoseconds(info.st_ctim) : 0;
}

bool restore_snapshot(const char *folder, const char *note)
{
    Snapshot snapshot = {{0}, 0};
    AUTO_BYTES text = {0};

    walk_job(folder, note_path, &snapshot);
    list_sort(&snapshot.paths);
    for (size_t i = 0; i < snapshot.paths.count; i++)
        bytes_add(&text, snapshot.paths.items[i], strlen(snapshot.paths.items[i]) + 1);
    list_clear(&snapshot.paths);
    if (!file_put(note, text.data, text.len))
        return false;

    /* File times move in ticks, and the last step may have written within this one. */
    int64_t written = changed_at(note), deadline_ms = now_ms() + FILE_TICK_MAX_MS;
    while (utimensat(AT_FDCWD, note, NULL, 0) == 0 && changed_at(note) == written &&
           now_ms() < deadline_ms)
        sleep_ms(1);
    return true;
}

/* What was checked out or built, less the tools' own books, which any later use brings up to date.
 * The other folders are for scratch. */
static bool is_watched(const char *path)
{
    static const char *const books[] = {"/.git/", "/.deps/", "/CMakeFiles/", "/.ninja_", NULL};

    for (const char *const *book = books; *book; book++) {
        if (strstr(path, *book))
            return false;
    }
    return (starts_with(path, "work/") || starts_with(path, "sources/")) &&
           path[strlen(path) - 1] != '/';
}

bool restore_reset(const char *folder, const char *note, const char *out_dir, Altered *altered)
{
    AUTO_STRING for_git = format_new("%s/altered", out_dir);
    AUTO_BYTES text = {0};
    AUTO_BYTES lines = {0};
    AUTO_LIST old = {0};
    int64_t since = changed_at(note);

    if (!bytes_load(&text, note))
        return errno == ENOENT; /* that suite run never got as far as the tree */
    /* By a snapshot that is not whole, old files would be taken for new ones. */
    if ((altered->unknown = text.len >= (size_t)REQUEST_MAX_BYTES))
        return true;
    for (size_t at = 0; at < text.len; at += strlen(text.data + at) + 1)
        list_add(&old, "%s", text.data + at);
    walk_job(folder, remove_if_new, &old);

    for (size_t i = 0; i < old.count; i++) {
        const char *path = old.items[i];
        int64_t when = is_watched(path) ? changed_at(path) : -1;

        if (when == 0 || when >= since) {
            list_add(&altered->files, "%lld %s", (long long)when, path);
            bytes_add(&lines, path, strlen(path));
            bytes_add(&lines, "\n", 1);
        }
    }
    return !lines.len || file_put(for_git, lines.data, lines.len);
}

void restore_tracked(const char *out_dir, int64_t deadline_ms)
{
    AUTO_STRING altered = format_new("%s/altered", out_dir);
    AUTO_LIST argv = {0};

    if (access(altered, F_OK) != 0)
        return;
    list_add_words(&argv, "/bin/sh", "-c", restore_script, "restore", altered, NULL);
    finish_by(spawn(argv.items, NULL, -1), deadline_ms);
}

/* A file that every try writes, such as a log, is taken for output. */
char *restore_shortfall(const Altered *altered)
{
    if (altered->unknown)
        return format_new("the names of the job's files are over the limit of %d MiB, so what an "
                          "earlier try left was not removed",
                          REQUEST_MAX_BYTES >> 20);
    for (size_t i = 0; i < altered->files.count; i++) {
        char *path;
        int64_t before = strtoll(altered->files.items[i], &path, 10), now = changed_at(++path);

        if (now == 0 || now == before)
            return format_new("an earlier try had %s %s", now ? "changed" : "deleted",
                              path + (starts_with(path, "work/") ? strlen("work/") : 0));
    }
    return NULL;
}
