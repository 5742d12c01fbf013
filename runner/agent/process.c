/* Starting processes, waiting for them, and telling which rank one is. */
#include "runner/agent/agent.h"

volatile sig_atomic_t stop_signal;
static int signal_pipe[2];

static void on_signal(int number)
{
    int saved = errno;

    if (number != SIGCHLD && number != SIGPIPE)
        stop_signal = number;
    ssize_t written = write(signal_pipe[1], "", 1);
    (void)written; /* a full pipe is readable already */
    errno = saved;
}

int signals_catch(void)
{
    /* Caught, never ignored or blocked, since tests would inherit that. */
    static const int caught[] = {SIGCHLD, SIGPIPE, SIGTERM, SIGINT, SIGHUP};
    struct sigaction action = {.sa_handler = on_signal, .sa_flags = SA_RESTART | SA_NOCLDSTOP};
    sigset_t none;

    if (pipe2(signal_pipe, O_NONBLOCK | O_CLOEXEC) != 0)
        die("cannot make a pipe: %m");
    for (size_t i = 0; i < sizeof caught / sizeof *caught; i++)
        sigaction(caught[i], &action, NULL);
    signal(SIGQUIT, SIG_DFL);
    signal(SIGXFSZ, SIG_DFL);
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    return signal_pipe[0];
}

void drain(int fd)
{
    char bytes[4096];

    while (fd >= 0 && read(fd, bytes, sizeof bytes) == sizeof bytes)
        continue;
}

void become(char *const *argv, char *const *env, int out)
{
    dup2(out, 1);
    dup2(out, 2);
    execvpe(argv[0], argv, env);

    const char *words[] = {"cannot run ", argv[0], ": ", strerror(errno), "\n"};
    for (size_t i = 0; i < sizeof words / sizeof *words; i++)
        write_all(2, words[i], strlen(words[i]));
    _exit(127);
}

static void __attribute__((noreturn, noinline))
become_detached(char *const *argv, char *const *env, int nothing, int out)
{
    setsid();
    dup2(nothing, 0);
    become(argv, env ? env : environ, out < 0 ? nothing : out);
}

pid_t spawn(char *const *argv, char *const *env, int out)
{
    static int nothing = -1;

    if (nothing < 0)
        nothing = open("/dev/null", O_RDWR | O_CLOEXEC);
    /* fork would cost a third of a trivial program, and older posix_spawn has no setsid. */
    pid_t child = vfork(); /* NOLINT(bugprone-unsafe-functions) */
    if (child == 0)
        become_detached(argv, env, nothing, out);
    return child;
}

int shell_status(int wait_status)
{
    return WIFSIGNALED(wait_status) ? 128 + WTERMSIG(wait_status) : WEXITSTATUS(wait_status);
}

int finish_by(pid_t child, int64_t deadline_ms)
{
    int status = 0;
    pid_t ended;

    if (child < 0)
        return 127;
    while ((ended = waitpid(child, &status, WNOHANG)) == 0) {
        /* One in uninterruptible sleep outlasts even that. */
        if (now_ms() > deadline_ms + 2000)
            return 128 + SIGKILL;
        if (now_ms() > deadline_ms)
            kill(-child, SIGKILL);
        sleep_ms(5);
    }
    return ended < 0 ? 127 : shell_status(status);
}

void shell_words(List *argv)
{
    static const char *const places[] = {"/bin/bash", "/usr/bin/bash", "/usr/local/bin/bash"};

    for (size_t i = 0; i < sizeof places / sizeof *places; i++) {
        if (access(places[i], X_OK) == 0) {
            /* Under sshd, bash would otherwise read ~/.bashrc again and undo the job's setup. */
            list_add_words(argv, places[i], "--norc", "-e", "-o", "pipefail", "-c", NULL);
            return;
        }
    }
    list_add_words(argv, "/bin/sh", "-e", "-c", NULL);
}

const char *self_path(void)
{
    static char path[PATH_MAX];

    if (!*path && readlink("/proc/self/exe", path, sizeof path - 1) < 0)
        die("cannot read /proc/self/exe: %m");
    return path;
}

/* The batch systems' come last: they start the daemons of the other launchers. */
static const char *const rank_variables[] = {
    "OMPI_COMM_WORLD_RANK", "PMI_RANK",     "PMIX_RANK", "PALS_RANKID",
    "FLUX_TASK_RANK",       "SLURM_PROCID", NULL,
};

int rank_of(const Bytes *environment)
{
    for (const char *const *name = rank_variables; *name; name++) {
        int64_t rank = step_number(environment, *name);

        if (step_get(environment, *name) && rank < INT_MAX)
            return (int)rank;
    }
    return -1;
}

void rank_variables_unset(void)
{
    for (const char *const *name = rank_variables; *name; name++)
        unsetenv(*name);
}
