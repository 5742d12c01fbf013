/* `work`: the agent proper. It lives in its folder, runs the steps that appear there, and leaves
 * nothing behind when it is told to stop or nobody has come for too long. */
#include "runner/agent/agent.h"

#include <sys/inotify.h>

#define FIRST_LEASE_S 3600

/* The lock is held until this process ends. */
static bool claim_folder(void)
{
    struct flock lock = {.l_type = F_WRLCK};

    if (file_exists("ctl/started"))
        return false;
    int fd = open("ctl/lock", O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (fd < 0)
        die("cannot make the lock: %m");
    if (fcntl(fd, F_SETLK, &lock) != 0 && (errno == EAGAIN || errno == EACCES))
        return false;
    fd = open("ctl/started", O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    return fd >= 0 && close(fd) == 0;
}

/* Returns the name of a step that has no journal, or NULL. */
static char *next_step(int64_t *lease_s)
{
    AUTO_LIST steps = {0};

    tree_glob("ctl/*.step", &steps);
    for (size_t i = 0; i < steps.count; i++) {
        const char *file = steps.items[i] + strlen("ctl/");
        AUTO_STRING name = format_new("%.*s", (int)(strlen(file) - strlen(".step")), file);
        AUTO_STRING journal = format_new("ctl/%s.journal", name);
        AUTO_BYTES step = {0};

        if (step_name_is_valid(name) && !file_exists(journal) &&
            bytes_load(&step, steps.items[i])) {
            *lease_s = step_number(&step, "lease_s");
            return format_new("%s", name);
        }
    }
    return NULL;
}

/* Only a change counts: the file's time comes from another clock. */
static bool lease_was_renewed(void)
{
    static time_t seen;
    struct stat info;

    if (!ctl_has("lease") || stat("ctl/lease", &info) != 0 || info.st_mtime == seen)
        return false;
    seen = info.st_mtime;
    return true;
}

/* Returns whether the lease ran out. */
static bool run_steps(const char *folder, int signals)
{
    int news = tree_watch("ctl", IN_MOVED_TO | IN_DELETE);
    int64_t lease_s = FIRST_LEASE_S, idle_since_ms = now_ms();

    while (!work_must_end()) {
        struct pollfd fds[] = {{signals, POLLIN, 0}, {news, POLLIN, 0}};
        AUTO_STRING name = next_step(&lease_s);

        if (name && !supervise_step(folder, name, signals, news))
            break;
        if (name || lease_was_renewed())
            idle_since_ms = now_ms();
        if ((now_ms() - idle_since_ms) / 1000 > lease_s)
            return true;
        if (!name)
            poll(fds, 2, TICK_MS);
        drain(signals);
        drain(news);
    }
    return false;
}

int work_main(const char *folder)
{
    static const char *const workspace[] = {"work", "sources", "home",       "tmp",      "cache",
                                            "out",  PACKS_DIR, KEPT_OWN_DIR, "programs", NULL};
    int signals = signals_catch();

    if (chdir(folder) != 0)
        die("cannot enter %s: %m", folder);
    if (!claim_folder())
        return 0;
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    /* A batch script has a rank of its own, and what the agent starts for itself is no job's. */
    rank_variables_unset();
    unsetenv(MARK_VARIABLE);

    bool abandoned = run_steps(folder, signals);
    sweep_children();
    sweep_node(folder);
    if (nodes_are_several())
        nodes_run("sweep", folder, NULL);
    for (const char *const *part = workspace; abandoned && *part; part++)
        tree_remove(*part);
    file_put("ctl/gone", "signal", stop_signal && !file_exists("ctl/stop") ? strlen("signal") : 0);
    return stop_signal ? 128 + stop_signal : 0;
}
