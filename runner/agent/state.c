/* What the files in ctl/ say of the agent. */
#include "runner/agent/agent.h"

int work_state(void)
{
    struct flock lock = {.l_type = F_RDLCK};
    /* The agent takes its lock before it says that it started, so this order misses none. */
    int state = file_exists("ctl/started") ? AGENT_STARTED : 0;
    int fd = open("ctl/lock", O_RDONLY | O_CLOEXEC);

    /* Where locks do not work, only its own word counts. */
    if (fd >= 0 && (fcntl(fd, F_GETLK, &lock) != 0 || lock.l_type != F_UNLCK))
        state |= AGENT_LOCKED;
    if (fd >= 0)
        close(fd);
    return file_exists("ctl/gone") ? (state & ~AGENT_LOCKED) | AGENT_GONE : state;
}

bool work_must_end(void)
{
    return stop_signal || file_exists("ctl/stop") ||
           (!file_exists("ctl/started") && (errno == ENOENT || errno == ESTALE));
}

bool work_left_in_order(void)
{
    struct stat gone;
    return !file_exists("ctl/started") || (stat("ctl/gone", &gone) == 0 && gone.st_size == 0);
}
