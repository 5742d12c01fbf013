/* Around the build: starts from a kept one, this commit's or the base's, and keeps the new one. */
#include "runner/agent/agent.h"

#include <fnmatch.h>

/* For the build that will be kept: "source PATH" for what was checked out, "word WORD" for what its
 * scripts say, and those of outside.c. */
static List build_notes;
/* That of the base's build, where it starts from that; else 0. */
static time_t inherited_expiry;
/* What the job's folder held before the build. */
static List names_before;

/* The path up to and with its ".git", which the caller frees; or NULL. */
static char *git_folder_of(const char *path)
{
    for (const char *at = strstr(path, "/.git"); at; at = strstr(at + 1, "/.git")) {
        if (at[5] == '/' || !at[5])
            return format_new("%.*s", (int)(at + 5 - path), path);
    }
    return NULL;
}

static bool is_in_checkout(const char *path)
{
    return path_within(path, "work") || path_within(path, "sources");
}

static const char *shown_path(const char *path)
{
    return path + (starts_with(path, "work/") ? strlen("work/") : 0);
}

static void note_sources(void)
{
    AUTO_MANIFEST files = {0};

    manifest_scan(&(Workspace){0}, 0, &files);
    MANIFEST_EACH (entry, &files) {
        AUTO_STRING git = git_folder_of(entry->path);

        if (!git && is_in_checkout(entry->path))
            list_add(&build_notes, "source %s", entry->path);
    }
}

/* The shared cache is never taken back, so it must still have all that the build saw there. */
static const char *shared_cache_loss(const Workspace *workspace, const Manifest *kept)
{
    AUTO_MANIFEST live = {0};

    manifest_scan(workspace, 0, &live);
    MANIFEST_EACH (entry, kept) {
        const FileEntry *now = manifest_find(&live, entry->path);

        if (path_within(entry->path, "cache") &&
            (!now || (!S_ISDIR(entry->mode) &&
                      (now->size != entry->size || now->mtime_ns != entry->mtime_ns))))
            return entry->path;
    }
    return NULL;
}

/* Reads it as that pack. Returns why it can never serve again, or NULL. */
static char *read_kept(const Workspace *workspace, const char *name, int number, Manifest *kept)
{
    AUTO_STRING target = format_new("../kept/%s", name);
    AUTO_STRING path = pack_path(number);
    struct stat info;

    if (!tree_make(PACKS_DIR) || symlink(target, path) != 0 || stat(path, &info) != 0 ||
        !snapshot_read(number, kept))
        return format_new("it cannot be read");
    if (info.st_mtime <= time(NULL))
        return format_new("it is too old");
    inherited_expiry = info.st_mtime;
    MANIFEST_EACH (entry, kept)
        entry->pack = number;

    const char *changed = outside_change(&kept->notes);
    if (!changed && workspace->cache_is_shared)
        changed = shared_cache_loss(workspace, kept);
    return changed ? format_new("%s has changed since", changed) : NULL;
}

static bool name_fits(const char *path, const char *const *patterns)
{
    for (; *patterns; patterns++) {
        if (fnmatch(*patterns, strrchr(path, '/') + 1, 0) == 0)
            return true;
    }
    return false;
}

/* make rebuilds what is older than its sources, but not what was made by other rules. CMake and
 * Meson keep their options' first defaults, their checks' results and the programs of old targets.
 */
static bool holds_build_rules(const char *path)
{
    return name_fits(
        path, (const char *const[]){"*[Mm]akefile*", "*.mk", "*.mak", "*.make", "*.am", "*.m4",
                                    "configure.ac", "configure.in", "configure", "CMakeLists.txt",
                                    "*.cmake", "CMake*Presets.json", "meson.build", "meson.options",
                                    "meson_options.txt", "*.wrap", NULL});
}

static bool is_header(const char *path)
{
    return name_fits(path, (const char *const[]){"*.[hH]", "*.h[hp]", "*.hpp", "*.hxx", "*.cuh",
                                                 "*.in[cl]", "*.fh", NULL});
}

/* A script that `setup` or `build` runs, or a file of options, is as much a rule as they are. */
static bool is_named_by_script(const Manifest *base, const char *path)
{
    static const char *const sources[] = {"*.[cCfF]", "*.c[cu]",          "*.cpp",
                                          "*.cxx",    "*.[fF][0-9][0-9]", NULL};
    AUTO_STRING word = format_new("word %s", strrchr(path, '/') + 1);

    if (is_header(path) || name_fits(path, sources))
        return false;
    for (size_t i = 0; i < base->notes.count; i++) {
        if (strcmp(base->notes.items[i], word) == 0)
            return true;
    }
    return false;
}

/* Nothing depends on a new header yet, though a compiler may find it ahead of an old one. */
static bool may_hide_header(const Manifest *base, const char *path)
{
    if (!is_header(path))
        return false;
    for (size_t i = 0; i < base->count; i++) {
        const char *name = strrchr(base->items[i].path, '/');

        if (name && strcmp(name, strrchr(path, '/')) == 0)
            return true;
    }
    return false;
}

/* Adds the checkout's files, with the base's times where they are the base's. Returns why that
 * would not give what a clean build gives, or NULL. */
static char *add_checkout(const Manifest *checkout, const Manifest *base, Manifest *merged)
{
    int64_t now_ns = snapshot_wait_for_tick();
    PackReader readers[2] = {{0}, {0}};
    char *refusal = NULL;

    for (size_t i = 0; i < checkout->count && !refusal; i++) {
        const char *path = checkout->items[i].path;
        const FileEntry *old = manifest_find(base, path);
        AUTO_STRING git = git_folder_of(path);

        if (!is_in_checkout(path))
            continue;
        FileEntry *entry = manifest_add(merged, &checkout->items[i]);
        if (git)
            continue;
        bool is_alike = old && (old->mode & S_IFMT) == (entry->mode & S_IFMT) &&
                        strcmp(old->target, entry->target) == 0;
        if (entry->pack == PACK_UNSAVED)
            refusal = format_new("the disk has no room for a copy of %s", shown_path(path));
        else if (old && !is_alike)
            refusal = format_new("%s is another kind of file, or link", shown_path(path));
        else if (old && (!entry_has_contents(entry) || pack_contents_equal(readers, entry, old)))
            entry->mtime_ns = old->mtime_ns;
        else if (holds_build_rules(path) || (old && is_named_by_script(base, path)))
            refusal = format_new("%s has changed, and the build may not see what that affects",
                                 shown_path(path));
        else if (!old && may_hide_header(base, path))
            refusal = format_new("%s is new, and may hide a header of that name", shown_path(path));
        else
            entry->mtime_ns = now_ns;
    }
    pack_close(&readers[0]);
    pack_close(&readers[1]);
    return refusal;
}

static char *merge_with_base(const Manifest *checkout, const Manifest *base, Manifest *merged)
{
    /* What was made from a file stays behind when that goes, and no build tool is sure to notice.
     */
    for (size_t i = 0; i < base->notes.count; i++) {
        const char *note = base->notes.items[i];

        if (starts_with(note, "source ") && !manifest_find(checkout, note + strlen("source ")))
            return format_new("%s was deleted or renamed", shown_path(note + strlen("source ")));
    }
    MANIFEST_EACH (entry, base) {
        AUTO_STRING git = git_folder_of(entry->path);

        if (!is_in_checkout(entry->path) || !manifest_find(checkout, git ? git : entry->path))
            manifest_add(merged, entry);
    }
    char *refusal = add_checkout(checkout, base, merged);
    manifest_sort(merged);
    return refusal;
}

static Workspace without_shared_cache(const Workspace *workspace)
{
    return (Workspace){workspace->temporary, workspace->cache_is_shared ? NULL : workspace->cache,
                       false};
}

/* Returns why it builds anew instead, or NULL. */
static char *restore_kept(const Workspace *workspace, const char *name, BuildOrigin origin,
                          char **fault)
{
    Workspace own = without_shared_cache(workspace);
    AUTO_MANIFEST kept = {0};
    AUTO_MANIFEST merged = {0};
    AUTO_STRING path = format_new(KEPT_OWN_DIR "/%s", name);
    char *refusal =
        read_kept(workspace, name, origin == ORIGIN_REUSED ? PACK_BUILD : PACK_BASE, &kept);

    if (refusal) {
        unlink(path);
        return refusal;
    }
    if (origin == ORIGIN_INCREMENTAL) {
        const Manifest *checkout = snapshot_take(&own, PACK_CHECKOUT, NULL);

        refusal = checkout && !checkout->partial ? merge_with_base(checkout, &kept, &merged)
                                                 : format_new("the checkout could not be copied");
    }
    if (!refusal && (*fault = snapshot_restore(&own, merged.count ? &merged : &kept)))
        unlink(path);
    return refusal;
}

BuildOrigin reuse_start(const Workspace *workspace, char **remark, char **fault)
{
    AUTO_LIST names = {0};
    AUTO_STRING build_pack = pack_path(PACK_BUILD);

    tree_list(KEPT_OWN_DIR, &names);
    list_clear(&names_before);
    tree_list(".", &names_before);
    note_sources();
    if (!names.count || !kept_text("key"))
        return ORIGIN_FRESH;
    bool is_own = starts_with(names.items[0], kept_text("key"));
    BuildOrigin origin = is_own ? ORIGIN_REUSED : ORIGIN_INCREMENTAL;
    AUTO_STRING refusal = restore_kept(workspace, names.items[0], origin, fault);

    if (!refusal) {
        *remark = format_new(is_own ? "using the kept build of this commit"
                                    : "building incrementally, from the kept build of the base");
        return origin;
    }
    *remark = format_new("not using the kept build of %s: %s", is_own ? "this commit" : "the base",
                         refusal);
    unlink(build_pack);
    inherited_expiry = 0;
    return ORIGIN_FRESH;
}

char *reuse_undo(const Workspace *workspace)
{
    Workspace own = without_shared_cache(workspace);
    AUTO_MANIFEST checkout = {0};

    inherited_expiry = 0;
    if (!snapshot_read(PACK_CHECKOUT, &checkout))
        return format_new("the disk had no room for a copy of the checkout");
    return snapshot_restore(&own, &checkout);
}

static void note_words(const char *script)
{
    static const char ends[] = " \t\n/=;&|<>()`\"'";

    while (script && *(script += strspn(script, ends))) {
        list_add(&build_notes, "word %.*s", (int)strcspn(script, ends), script);
        script += strcspn(script, ends);
    }
}

void reuse_note_build(const char *folder, const Bytes *step, const char *out_dir)
{
    AUTO_STRING path = format_new("%s/environment", out_dir);
    AUTO_BYTES environment = {0};

    while (build_notes.count && starts_with(build_notes.items[build_notes.count - 1], "outside "))
        string_clear(&build_notes.items[--build_notes.count]);
    note_words(step_get(step, "setup"));
    note_words(step_get(step, "script"));
    bytes_load(&environment, path);
    outside_note(folder, step, &environment, &build_notes);
}

static bool is_whole(const Manifest *files)
{
    MANIFEST_EACH (entry, files) {
        if (entry_has_contents(entry) && entry->pack != PACK_BUILD)
            return false;
    }
    return !files->partial;
}

/* The name, which the caller frees, of what the build has put beside the tree, as `cmake -B
 * ../build` does; or NULL. No manifest has that. */
static char *made_beside_tree(void)
{
    static const char *const own[] = {"home", "tmp", "cache", "out", "programs", NULL};
    AUTO_LIST names = {0};

    tree_list(".", &names);
    for (size_t i = 0; i < names.count; i++) {
        bool is_known = false;

        for (const char *const *name = own; *name; name++)
            is_known |= strcmp(names.items[i], *name) == 0;
        for (size_t n = 0; n < names_before.count; n++)
            is_known |= strcmp(names.items[i], names_before.items[n]) == 0;
        if (!is_known)
            return format_new("%s", names.items[i]);
    }
    return NULL;
}

char *reuse_keep(const char *folder, const Workspace *workspace)
{
    if (!kept_text("key"))
        return NULL;
    AUTO_STRING beside = made_beside_tree();
    if (beside)
        return format_new("this build is not kept: ../%s is outside the tree", beside);

    const Manifest *files = snapshot_take(workspace, PACK_BUILD, &build_notes);
    AUTO_STRING name = format_new("%s%s", kept_text("key"), strrchr(folder, '/') + 1);
    AUTO_STRING path = pack_path(PACK_BUILD);
    AUTO_STRING kept_path = format_new(KEPT_OWN_DIR "/%s", name);
    AUTO_STRING target = format_new("../kept/%s", name);
    time_t expiry = inherited_expiry ? inherited_expiry : time(NULL) + kept_setting("max_age_s");
    const struct timespec times[] = {{0, UTIME_OMIT}, {expiry, 0}};
    struct stat info;

    if (!files || !is_whole(files) || stat(path, &info) != 0)
        return format_new("this build is not kept: not all of its files could be copied");
    if ((int64_t)info.st_blocks * 512 > kept_setting("limit"))
        return format_new("this build is not kept: it is larger than keep_builds");
    if (!tree_make(KEPT_OWN_DIR) || utimensat(AT_FDCWD, path, times, 0) != 0 ||
        rename(path, kept_path) != 0 || symlink(target, path) != 0)
        return format_new("this build is not kept: %m");
    return NULL;
}
