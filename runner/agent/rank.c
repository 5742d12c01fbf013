/* `rank`: what the launcher starts in place of each rank. It gives the rank its own output and exit
 * status, in PREFIX.RANK.out and PREFIX.RANK.rc, because launchers' tags lose data and their exit
 * codes mislead. */
#include "runner/agent/agent.h"

#include <termios.h>

/* How long a rank that failed waits for the others, before the launcher learns and kills them. */
#define LINGER_MS 3000
/* How long output is still taken from what the rank left running. */
#define RANK_GRACE_MS 500

RankState rank_read(const char *prefix, int rank, int *code, int *signal_number)
{
    AUTO_STRING path = format_new("%s.%d.rc", prefix, rank);
    AUTO_BYTES text = {0};
    int state;

    if (!bytes_load(&text, path) || sscanf(text.data, "%d %d %d", &state, code, signal_number) != 3)
        state = *code = *signal_number = 0;
    return state == RANK_ENDED || state == RANK_KILLED ? (RankState)state : RANK_NEVER_RAN;
}

static int rank_open(const char *prefix, int rank, const char *suffix, int flags)
{
    AUTO_STRING path = format_new("%s.%d.%s", prefix, rank, suffix);
    return open(path, O_WRONLY | O_CLOEXEC | flags, 0600);
}

static void rank_write(const char *prefix, int rank, RankState state, int code, int signal_number)
{
    AUTO_STRING text = format_new("%d %3d %3d\n", (int)state, code, signal_number);
    int fd = rank_open(prefix, rank, "rc", 0);

    if (fd < 0 || !write_all(fd, text, strlen(text)) || close(fd) != 0)
        die("cannot record the status of rank %d in %s: %m", rank, prefix);
}

/* Under a launcher that names no rank, each process takes the first free number. */
static int rank_learn(const char *prefix, int ranks)
{
    AUTO_BYTES environment = {0};

    for (char **entry = environ; *entry; entry++)
        bytes_add(&environment, *entry, strlen(*entry) + 1);
    int rank = rank_of(&environment);
    for (int i = 0; rank < 0 && i < ranks; i++) {
        if (rank_open(prefix, i, "claim", O_CREAT | O_EXCL) >= 0)
            rank = i;
    }
    if (rank < 0 || rank >= ranks)
        die("the launcher started more than the %d ranks that were asked for", ranks);
    return rank;
}

/* A terminal keeps stdio line-buffered, so that a crash or hang loses no line. */
static void open_terminal(int ends[2])
{
    struct termios modes;

    ends[0] = posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC);
    ends[1] = ends[0] >= 0 && unlockpt(ends[0]) == 0 && ptsname(ends[0])
                  ? open(ptsname(ends[0]), O_RDWR | O_NOCTTY | O_CLOEXEC)
                  : -1;
    if (ends[1] >= 0 && tcgetattr(ends[1], &modes) == 0) {
        cfmakeraw(&modes);
        if (tcsetattr(ends[1], TCSANOW, &modes) == 0)
            return;
    }
    if (pipe2(ends, O_CLOEXEC) != 0)
        die("cannot make a pipe: %m");
}

static pid_t rank_spawn(char **command, int out)
{
    pid_t child = fork();

    if (child < 0)
        die("cannot fork: %m");
    if (child > 0)
        return child;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    /* Under Yama, lets the stack tools attach, which are no ancestors. */
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
    dup2(out, 1);
    dup2(out, 2);
    execvp(command[0], command);
    fprintf(stderr, "cannot run %s: %m\n", command[0]);
    _exit(127);
}

/* Copies output until the child has ended and fallen silent. Returns its wait status. */
static int rank_follow(pid_t child, int in, int out, int signals, bool *told_to_stop)
{
    struct pollfd fds[] = {{in, POLLIN, 0}, {signals, POLLIN, 0}};
    char chunk[RECORD_MAX_BYTES];
    int64_t leave_ms = INT64_MAX;
    int status = -1;

    while (status < 0 || fds[0].fd >= 0) {
        if (poll(fds, 2, status < 0 ? -1 : 50) <= 0)
            fds[0].revents = 0;
        if (fds[0].revents) {
            ssize_t got = read(in, chunk, sizeof chunk);

            if (got <= 0)
                fds[0].fd = -1;
            else if (!write_all(out, chunk, got))
                die("cannot keep a rank's output: %m");
        }
        /* Whatever the child itself wrote is read first, however slow the machine. */
        if (status >= 0 && now_ms() > leave_ms + (fds[0].revents ? 10 * RANK_GRACE_MS : 0))
            break;
        if (!fds[1].revents && fds[0].revents)
            continue;
        drain(signals);
        if (status < 0 && waitpid(child, &status, WNOHANG) == child)
            leave_ms = now_ms() + RANK_GRACE_MS;
        if (status < 0 && stop_signal && !*told_to_stop) {
            *told_to_stop = true;
            kill(child, stop_signal);
        }
    }
    return status;
}

static bool others_end_soon(const char *prefix, int ranks)
{
    int64_t deadline_ms = now_ms() + LINGER_MS;
    int code, signal_number;

    for (int rank = 0; rank < ranks;) {
        if (rank_read(prefix, rank, &code, &signal_number) == RANK_ENDED)
            rank++;
        else if (stop_signal || now_ms() > deadline_ms)
            return false;
        else
            sleep_ms(10);
    }
    return true;
}

static bool is_crash(int signal_number)
{
    return signal_number == SIGSEGV || signal_number == SIGBUS || signal_number == SIGFPE ||
           signal_number == SIGILL || signal_number == SIGABRT;
}

int rank_main(const char *prefix, int ranks, const char *mark, char **command)
{
    int signals = signals_catch();
    int rank = rank_learn(prefix, ranks);
    int out = rank_open(prefix, rank, "out", O_APPEND);
    bool told_to_stop = false;
    int ends[2];

    if (out < 0)
        die("cannot write to %s: %m; jobs over several nodes need a shared workdir", prefix);
    rank_write(prefix, rank, RANK_KILLED, 0, 0);
    setenv(MARK_VARIABLE, mark, 1);
    if (getenv("TMPDIR"))
        mkdir(getenv("TMPDIR"), 0700);
    open_terminal(ends);
    pid_t child = rank_spawn(command, ends[1]);
    close(ends[1]);

    int status = rank_follow(child, ends[0], out, signals, &told_to_stop);
    int code = shell_status(status);
    if (close(out) != 0)
        die("cannot keep a rank's output: %m");
    /* A signal to the whole group may end the child before this process has seen its own. */
    bool killed = (told_to_stop || (stop_signal && code > 128)) && !is_crash(code - 128);
    rank_write(prefix, rank, killed ? RANK_KILLED : RANK_ENDED, code,
               WIFSIGNALED(status) ? WTERMSIG(status) : 0);
    /* With every status on record the launcher has nobody to kill, and is spared a second's wait.
     */
    bool failed_calmly = code != 0 && !killed && !WIFSIGNALED(status) && !is_crash(code - 128);
    return failed_calmly && others_end_soon(prefix, ranks) ? 0 : code;
}
