/* Runs the command of `mpitally parse -- COMMAND`, with both its outputs on one pipe so that their
 * order is kept. */
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <sys/ioctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "bot/cli/parse/parse.h"
#include "mpitally/util/error.h"

#define POLL_MS 200

static const int passed_signals[] = {SIGTERM, SIGINT, SIGHUP};
static volatile sig_atomic_t pending_signal;
static volatile sig_atomic_t last_signal;

static void note_signal(int number, siginfo_t *info, void *context G_GNUC_UNUSED)
{
    /* A terminal's ^C has reached the command already, and a second makes mpirun leave ranks. */
    if (info->si_code != SI_KERNEL)
        pending_signal = number;
    last_signal = number;
}

static void ignore_signal(int number G_GNUC_UNUSED)
{
}

/* Handlers, unlike SIG_IGN, are not inherited by the command. */
static void catch_signals(struct sigaction *before)
{
    const struct sigaction action = {.sa_sigaction = note_signal, .sa_flags = SA_SIGINFO};

    for (guint i = 0; i < G_N_ELEMENTS(passed_signals); i++) {
        sigaction(passed_signals[i], NULL, &before[i]);
        if (before[i].sa_handler != SIG_IGN)
            sigaction(passed_signals[i], &action, NULL);
    }
    signal(SIGPIPE, ignore_signal);
}

static gboolean start(char **argv, pid_t *pid, int *output, GError **error)
{
    posix_spawn_file_actions_t actions;
    int ends[2];

    if (pipe2(ends, O_CLOEXEC) != 0)
        return error_errno(error, "cannot make a pipe");
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDERR_FILENO);

    int problem = posix_spawnp(pid, argv[0], &actions, NULL, argv, environ);
    posix_spawn_file_actions_destroy(&actions);
    close(ends[1]);
    *output = ends[0];
    if (problem == 0)
        return TRUE;
    close(ends[0]);
    return error_input(error, "cannot run %s: %s", argv[0], g_strerror(problem));
}

/* Whoever reads the copy may go away; the report is still wanted. */
static void copy_out(int fd, const char *bytes, gsize len)
{
    while (len > 0) {
        gssize done = write(fd, bytes, len);

        if (done < 0 && errno == EAGAIN)
            poll(&(struct pollfd){fd, POLLOUT, 0}, 1, POLL_MS);
        else if (done < 0 && errno != EINTR)
            return;
        bytes += MAX(done, 0);
        len -= MAX(done, 0);
    }
}

/* Returns how much it read: 0 at the end, and -1 when it should be tried again. */
static gssize relay(int output, int copy_fd, Parser *parser, GError **refusal)
{
    char buffer[64 * 1024];
    gssize got = read(output, buffer, sizeof buffer);

    if (got <= 0)
        return got < 0 && errno == EINTR ? -1 : 0;
    copy_out(copy_fd, buffer, got);
    /* Past a limit the command still runs to its end. */
    if (parser && !*refusal)
        parser_feed(parser, PARSER_MIXED, buffer, got, refusal);
    return got;
}

static int follow(pid_t pid, int output, int copy_fd, Parser *parser, GError **refusal)
{
    gboolean open = TRUE;
    int status = 0;
    int left = 0;

    while (waitpid(pid, &status, open ? WNOHANG : 0) != pid) {
        if (pending_signal) {
            kill(pid, pending_signal);
            pending_signal = 0;
        }
        if (open && poll(&(struct pollfd){output, POLLIN, 0}, 1, POLL_MS) > 0)
            open = relay(output, copy_fd, parser, refusal) != 0;
    }
    /* A daemon that the command left behind may hold the pipe for ever, so take what is there. */
    ioctl(output, FIONREAD, &left);
    for (gssize got = 1; left > 0 && got != 0; left -= MAX(got, 0))
        got = relay(output, copy_fd, parser, refusal);
    return status;
}

gboolean parse_run_command(char **argv, int copy_fd, Parser *parser, ParserEnd *end, GError **error)
{
    struct sigaction before[G_N_ELEMENTS(passed_signals)];
    GError *refusal = NULL;
    pid_t pid = 0;
    int output = -1;

    signal(SIGCHLD, SIG_DFL); /* if it came ignored, there would be no status to wait for */
    catch_signals(before);
    if (!start(argv, &pid, &output, error))
        return FALSE;

    int status = follow(pid, output, copy_fd, parser, &refusal);
    close(output);
    for (guint i = 0; i < G_N_ELEMENTS(passed_signals); i++)
        sigaction(passed_signals[i], &before[i], NULL);
    end->exit_known = TRUE;
    end->exit_code = WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
    if (last_signal) {
        end->cause = "killed";
        end->message = "the command was interrupted by a signal to mpitally";
    }
    if (refusal)
        g_propagate_error(error, refusal);
    return !refusal;
}
