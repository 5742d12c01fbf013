/* `rank`: what the launcher starts in place of each rank. It gives the rank its own output and exit
 * status, in PREFIX.RANK.out and PREFIX.RANK.rc, because launchers' tags lose data and their exit
 * codes mislead. */
#include "runner/agent/agent.h"

#include <termios.h>

/* How long a rank that failed waits for the others, before the launcher learns and kills them. */
#define LINGER_MS 3000
/* How long output is still taken from what the rank left running. */
#define RANK_GRACE_MS 500
/* The longest time between two looks at a rank's MPI library. */
#define LOOK_MAX_MS ((int64_t)100)

/* A status file is "STATE CODE SIGNAL SEEN" of a fixed width, then this word once it is so. */
#define STATUS_BYTES 12
#define COPIED "copied"

bool rank_is_copying(const char *prefix, int rank)
{
    AUTO_STRING path = format_new("%s.%d.rc", prefix, rank);
    AUTO_BYTES text = {0};

    return bytes_load(&text, path) && text.len == STATUS_BYTES;
}

RankEnd rank_read(const char *prefix, int rank)
{
    AUTO_STRING path = format_new("%s.%d.rc", prefix, rank);
    AUTO_BYTES text = {0};
    int state, code, signal_number, seen;

    if (!bytes_load(&text, path) ||
        sscanf(text.data, "%d %d %d %d", &state, &code, &signal_number, &seen) != 4 ||
        (state != RANK_ENDED && state != RANK_KILLED))
        return (RankEnd){RANK_NEVER_RAN, 0, 0, 0};
    return (RankEnd){(RankState)state, code, signal_number, seen};
}

static int rank_open(const char *prefix, int rank, const char *suffix, int flags)
{
    AUTO_STRING path = format_new("%s.%d.%s", prefix, rank, suffix);
    return open(path, O_WRONLY | O_CLOEXEC | flags, 0600);
}

static void rank_write(const char *prefix, int rank, RankEnd end)
{
    AUTO_STRING text =
        format_new("%d %3d %3d %d\n", (int)end.state, end.code, end.signal, end.seen);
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

static void __attribute__((noreturn, noinline)) become_rank(char **command, int out)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    /* Under Yama, lets the stack tools attach, which are no ancestors. */
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
    become(command, environ, out);
}

static pid_t rank_spawn(char **command, int out)
{
    pid_t child = vfork(); /* NOLINT(bugprone-unsafe-functions) */

    if (child == 0)
        become_rank(command, out);
    if (child < 0)
        die("cannot fork: %m");
    return child;
}

/* Copies until every writer is gone or, after SIGTERM, until nothing is waiting. */
static bool copy_output(int in, int out)
{
    struct pollfd fds[] = {{in, POLLIN, 0}, {signals_catch(), POLLIN, 0}};
    char chunk[RECORD_MAX_BYTES];

    for (int last_reads = 256; last_reads > 0; last_reads -= stop_signal != 0) {
        bool is_last = stop_signal;

        if (poll(fds, is_last ? 1 : 2, is_last ? 0 : -1) < 0)
            continue;
        drain(fds[1].revents ? fds[1].fd : -1);
        if (!fds[0].revents && !is_last)
            continue;
        ssize_t got = fds[0].revents ? read(in, chunk, sizeof chunk) : 0;
        if (got <= 0)
            break;
        if (!write_all(out, chunk, got))
            return false;
    }
    return close(out) == 0;
}

/* The copier has a process group of its own. On MPI_Abort a launcher kills the rank's whole group
 * at once, and the rank's final output, which say why, must outlive that. */
static pid_t copier_spawn(const char *prefix, int rank, const int ends[2])
{
    int out = rank_open(prefix, rank, "out", O_APPEND);

    if (out < 0)
        die("cannot write to %s: %m; jobs over several nodes need a shared workdir", prefix);
    pid_t child = fork();
    if (child == 0) {
        prctl(PR_SET_PDEATHSIG, SIGTERM);
        close(ends[1]);
        if (!copy_output(ends[0], out))
            die("cannot keep a rank's output: %m");
        _exit(pwrite(rank_open(prefix, rank, "rc", 0), COPIED, strlen(COPIED), STATUS_BYTES) < 0);
    }
    /* Done here, so that the rank need not wait for the copier to run. */
    if (child < 0 || setpgid(child, child) != 0)
        die("cannot start to copy a rank's output: %m");
    close(out);
    close(ends[0]);
    return child;
}

typedef struct {
    const char *prefix;
    int rank;
    bool watched; /* for its library; one rank speaks for all */
    bool told_to_stop;
    int seen;
} Wrapper;

/* Returns how long to wait for the next look. It is short at first, as many programs are. */
static int rank_look(Wrapper *wrapper, LibraryWatch *watch, pid_t child, int64_t age_ms)
{
    int seen = library_look(watch, child);

    /* At once, since a launcher may kill this process. */
    if (seen != wrapper->seen)
        rank_write(wrapper->prefix, wrapper->rank, (RankEnd){RANK_KILLED, 0, 0, seen});
    wrapper->seen = seen;
    /* Where the rank itself is the MPI program, a later look can show nothing more. */
    wrapper->watched = !(watch->fits && watch->user == child);
    if (!wrapper->watched)
        return -1;
    return age_ms < 16 * LOOK_MAX_MS ? 3 + (int)(age_ms / 16) : LOOK_MAX_MS;
}

/* Returns the rank's wait status, once its output is copied too. */
static int rank_follow(Wrapper *wrapper, pid_t child, pid_t copier, int signals)
{
    LibraryWatch watch = {0};
    int64_t began_ms = now_ms();
    int status, copier_status;

    while (waitpid(child, &status, WNOHANG) != child) {
        if (stop_signal && !wrapper->told_to_stop) {
            wrapper->told_to_stop = true;
            kill(child, stop_signal);
        }
        poll(&(struct pollfd){signals, POLLIN, 0}, 1,
             wrapper->watched ? rank_look(wrapper, &watch, child, now_ms() - began_ms) : -1);
        drain(signals);
    }
    for (int64_t leave_ms = now_ms() + RANK_GRACE_MS;
         waitpid(copier, &copier_status, WNOHANG) != copier; drain(signals)) {
        if (now_ms() > leave_ms)
            kill(copier, SIGTERM);
        poll(&(struct pollfd){signals, POLLIN, 0}, 1, 50);
    }
    if (copier_status != 0)
        exit(125);
    return status;
}

static bool others_end_soon(const char *prefix, int ranks)
{
    int64_t deadline_ms = now_ms() + LINGER_MS;

    for (int rank = 0; rank < ranks;) {
        if (rank_read(prefix, rank).state == RANK_ENDED)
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
    Wrapper wrapper = {.prefix = prefix, .rank = rank, .watched = rank == 0 && ranks > 1};
    int ends[2];

    prctl(PR_SET_NAME, AGENT_NAME);
    setenv(MARK_VARIABLE, mark, 1);
    if (getenv("TMPDIR"))
        mkdir(getenv("TMPDIR"), 0700);
    open_terminal(ends);
    pid_t copier = copier_spawn(prefix, rank, ends);
    rank_write(prefix, rank, (RankEnd){RANK_KILLED, 0, 0, 0});
    pid_t child = rank_spawn(command, ends[1]);
    close(ends[1]);

    int status = rank_follow(&wrapper, child, copier, signals);
    int code = shell_status(status);
    /* A signal to the whole group may end the child before this process has seen its own. */
    bool killed = (wrapper.told_to_stop || (stop_signal && code > 128)) && !is_crash(code - 128);
    rank_write(prefix, rank,
               (RankEnd){killed ? RANK_KILLED : RANK_ENDED, code,
                         WIFSIGNALED(status) ? WTERMSIG(status) : 0, wrapper.seen});
    /* With every status on record the launcher has nobody to kill, which saves it a second. */
    bool failed_calmly = code != 0 && !killed && !WIFSIGNALED(status) && !is_crash(code - 128);
    return failed_calmly && others_end_soon(prefix, ranks) ? 0 : code;
}
