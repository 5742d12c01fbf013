/* What the files in ctl/ say of the agent. */
#include "runner/agent/agent.h"

bool ctl_has(const char *name)
{
    DIR *dir = opendir("ctl");
    const struct dirent *entry = NULL;

    if (!dir)
        return false;
    for (errno = 0; (entry = readdir(dir)) && strcmp(entry->d_name, name) != 0;)
        continue;
    int failure = errno ? errno : ENOENT;
    bool found = entry != NULL;
    closedir(dir);
    errno = failure;
    return found;
}

int work_state(void)
{
    struct flock lock = {.l_type = F_RDLCK};
    /* The agent takes its lock before it says that it started, so this order misses none. */
    int state = ctl_has("started") ? AGENT_STARTED : 0;
    int fd = ctl_has("lock") ? open("ctl/lock", O_RDONLY | O_CLOEXEC) : -1;

    /* Where locks do not work, only its own word counts. */
    if (fd >= 0 && (fcntl(fd, F_GETLK, &lock) != 0 || lock.l_type != F_UNLCK))
        state |= AGENT_LOCKED;
    if (fd >= 0)
        close(fd);
    return ctl_has("gone") ? (state & ~AGENT_LOCKED) | AGENT_GONE : state;
}

bool work_must_end(void)
{
    return stop_signal || ctl_has("stop") ||
           (!ctl_has("started") && (errno == ENOENT || errno == ESTALE));
}

bool work_left_in_order(void)
{
    struct stat gone;
    return !ctl_has("started") ||
           (ctl_has("gone") && stat("ctl/gone", &gone) == 0 && gone.st_size == 0);
}
