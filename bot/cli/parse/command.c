/* Runs the command of `mpitally parse -- COMMAND`, with both its outputs on one pipe so that their
 * order is kept. */
#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <unistd.h>

#include "bot/cli/parse/parse.h"
#include "mpitally/util/child.h"
#include "mpitally/util/error.h"

#define POLL_MS 200
#define EXIT_POLL_MS 5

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

/* Handlers, unlike SIG_IGN, are not inherited by the command. */
static void catch_signals(struct sigaction *before)
{
    const struct sigaction action = {.sa_sigaction = note_signal, .sa_flags = SA_SIGINFO};

    for (guint i = 0; i < G_N_ELEMENTS(passed_signals); i++) {
        sigaction(passed_signals[i], NULL, &before[i]);
        if (before[i].sa_handler != SIG_IGN)
            sigaction(passed_signals[i], &action, NULL);
    }
    signal(SIGPIPE, SIG_IGN);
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

static void follow(Child *child, int copy_fd, Parser *parser, LocalRecorder *recorder,
                   GError **refusal)
{
    while (!child->ended) {
        GString *output = child->output;

        if (pending_signal) {
            kill(child->pid, pending_signal);
            pending_signal = 0;
        }
        struct pollfd fds[] = {{child->out, POLLIN, 0},
                               {recorder ? local_recorder_fd(recorder) : -1, POLLIN, 0}};
        poll(fds, G_N_ELEMENTS(fds), child->out < 0 ? EXIT_POLL_MS : POLL_MS);
        child_poll(child);
        copy_out(copy_fd, output->str, output->len);
        /* Past a limit the command still runs to its end. */
        if (parser && output->len && !*refusal)
            parser_feed(parser, PARSER_MIXED, output->str, output->len, refusal);
        if (recorder)
            local_recorder_pump(recorder, output->str, output->len);
        g_string_truncate(output, 0);
    }
}

gboolean parse_run_command(char **argv, int copy_fd, Parser *parser, LocalRecorder *recorder,
                           ParserEnd *end, GError **error)
{
    struct sigaction before[G_N_ELEMENTS(passed_signals)];
    GError *refusal = NULL;
    g_autoptr(GError) failure = NULL;

    signal(SIGCHLD, SIG_DFL); /* if it came ignored, there would be no status to wait for */
    catch_signals(before);
    g_autoptr(Child) child =
        child_start((const char *const *)argv,
                    CHILD_PIPE_OUTPUT | CHILD_ERRORS_TO_OUTPUT | CHILD_KEEPS_DESCRIPTORS, &failure);
    if (!child)
        return error_input(error, "%s", failure->message);
    follow(child, copy_fd, parser, recorder, &refusal);
    for (guint i = 0; i < G_N_ELEMENTS(passed_signals); i++)
        sigaction(passed_signals[i], &before[i], NULL);
    end->exit_known = TRUE;
    end->exit_code = child_exit_code(child);
    if (last_signal) {
        end->cause = "killed";
        end->message = "the command was interrupted by a signal to mpitally";
    }
    if (refusal)
        g_propagate_error(error, refusal);
    return !refusal;
}
