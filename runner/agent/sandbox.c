/* The files that a step sees under bubblewrap. The sandbox starts empty and
 * gets what is listed here; the job's folders keep their paths, for the stack tools. */
#include "runner/agent/agent.h"

#include <pwd.h>

/* /dev is the one folder that is ours to add to, whatever the site binds. */
#define SANDBOX_AGENT "/dev/mpitally-agent"

/* clang-format off */
static const char *const system_paths[] = {
    "/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32", "/etc", "/sys",
    "/opt", "/apps", "/sw", "/software", "/cvmfs", "/nix/store", "/gnu/store",
    "/var/lib/sss/mc", "/var/lib/sss/pipes/nss", NULL,
};
/* clang-format on */

typedef struct {
    const Bytes *step;
    List *argv;
    List covered; /* the folders directly in /tmp that have a mount of their own */
} Sandbox;

/* Covers a secret that the binding of real at path would show. */
static void hide_below(Sandbox *box, const char *real, const char *path, const char *secret)
{
    AUTO_STRING hidden = secret ? realpath(secret, NULL) : NULL;
    struct stat info;

    if (!hidden || !path_within(hidden, real) || stat(hidden, &info) != 0)
        return;
    AUTO_STRING at = format_new("%s%s", path, hidden + (real[1] ? strlen(real) : 1));
    if (S_ISDIR(info.st_mode)) {
        list_add_words(box->argv, "--tmpfs", at, NULL);
    } else {
        list_add_words(box->argv, "--ro-bind", "/dev/null", at, NULL);
    }
}

static void bind_path(Sandbox *box, const char *option, const char *source, const char *path)
{
    /* Mount points must not be made in the job's own /tmp, where an earlier step could have left a
     * link. The first level is safe, since it is a mount point in every step. */
    if (starts_with(path, "/tmp/")) {
        size_t len = strlen("/tmp/") + strcspn(path + strlen("/tmp/"), "/");
        AUTO_STRING first = format_new("%.*s", (int)len, path);

        if (path[len] && !list_sorted_has(&box->covered, first))
            list_add_words(box->argv, "--tmpfs", first, NULL);
        list_add(&box->covered, "%s", first);
        list_sort(&box->covered);
    }
    list_add_words(box->argv, option, source, path, NULL);
}

static void bind_shown(Sandbox *box, const char *option, const char *path)
{
    AUTO_STRING real = realpath(path, NULL);

    /* For one that is absent, bubblewrap has the message. */
    bind_path(box, option, real ? real : path, path);
    if (!real)
        return;
    STEP_EACH (secret, box->step, "hide")
        hide_below(box, real, path, secret);
}

static void bind_system_path(Sandbox *box, const char *path)
{
    const struct passwd *user = getpwuid(getuid());
    const char *homes[] = {getenv("HOME"), user ? user->pw_dir : NULL};
    AUTO_STRING real = realpath(path, NULL);

    if (!real)
        return;
    /* A merged /usr keeps its links, so that a file has the same true path inside and outside. */
    if (strcmp(real, path) != 0 && path_within(real, "/usr") && !strchr(path + 1, '/')) {
        list_add_words(box->argv, "--symlink", real + 1, path, NULL);
        return;
    }
    bind_shown(box, "--ro-bind", path);
    for (size_t i = 0; i < 2; i++) {
        if (homes[i] && strcmp(homes[i], path) != 0 && !starts_with(homes[i], "/usr/sbin"))
            hide_below(box, real, path, homes[i]);
    }
}

static void bind_system(Sandbox *box)
{
    AUTO_STRING resolver = realpath("/etc/resolv.conf", NULL);

    for (const char *const *path = system_paths; *path; path++)
        bind_system_path(box, *path);
    if (resolver && (path_within(resolver, "/run") || path_within(resolver, "/mnt")))
        bind_shown(box, "--ro-bind", resolver);
}

/* Those below /tmp and /dev must come after the sandbox's own, and the others before. */
static void bind_site(Sandbox *box, bool late)
{
    static const char *const kinds[][2] = {
        {"read", "--ro-bind"}, {"write", "--bind"}, {"device", "--dev-bind"}};

    for (size_t i = 0; i < sizeof kinds / sizeof *kinds; i++) {
        STEP_EACH (path, box->step, kinds[i][0]) {
            if ((path_within(path, "/tmp") || path_within(path, "/dev")) == late)
                bind_shown(box, kinds[i][1], path);
        }
    }
}

static void add_bubblewrap(const char *folder, const char *name, const Bytes *step, List *argv)
{
    Sandbox box = {step, argv, {0}};
    AUTO_STRING temporary = format_new("%s/tmp", folder);
    AUTO_STRING recorder = step_get(step, "record") ? preload_library() : NULL;
    AUTO_LIST own = {0};

    list_add_words(argv, "bwrap", "--unshare-all", "--die-with-parent", "--new-session",
                   "--cap-drop", "ALL", NULL);
    if (step_get(step, "network"))
        list_add(argv, "--share-net");
    bind_system(&box);
    bind_site(&box, false);
    list_add_words(argv, "--proc", "/proc", "--dev", "/dev", "--bind", temporary, "/tmp",
                   "--ro-bind", self_path(), SANDBOX_AGENT, NULL);
    bind_site(&box, true);
    /* At its own path, where the stack tools look for it, and beside the agent. */
    if (recorder) {
        bind_path(&box, "--ro-bind", recorder, recorder);
        list_add_words(argv, "--symlink", recorder, "/dev/" RECORDER_LIBRARY, NULL);
    }

    list_add(&own, "%s/work", folder);
    list_add(&own, "%s/sources", folder);
    list_add(&own, "%s/home", folder);
    list_add(&own, "%s/programs", folder);
    list_add(&own, "%s/out/%s", folder, name);
    for (size_t i = 0; i < own.count; i++)
        bind_path(&box, "--bind", own.items[i], own.items[i]);
    if (step_get(step, "cache") && step_get(step, "cache_at"))
        bind_path(&box, "--bind", step_get(step, "cache"), step_get(step, "cache_at"));
    list_add_words(argv, "--remount-ro", "/", "--chdir", own.items[0], NULL);
    list_clear(&box.covered);
}

void sandbox_command(const char *folder, const char *name, const Bytes *step, List *argv)
{
    bool sandboxed = step_get(step, "sandbox");

    if (sandboxed)
        add_bubblewrap(folder, name, step, argv);
    list_add_words(argv, sandboxed ? SANDBOX_AGENT : self_path(), "run", folder, name, NULL);
}
