/* Starts, watches and reaps the scheduler's children. */
#include "bot/scheduler/children.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "mpitally/util/clock.h"
#include "mpitally/util/files.h"

/* A group of its own keeps a terminal's Ctrl-C for the parent, which decides what it means. */
static void set_up(gpointer fate)
{
    setsid();
    if (*(const OrphanFate *)fate == ORPHAN_IS_KILLED)
        prctl(PR_SET_PDEATHSIG, SIGKILL);
}

static void send_all(int fd, const char *text)
{
    for (gsize left = strlen(text); left > 0;) {
        ssize_t sent = TEMP_FAILURE_RETRY(write(fd, text, left));
        if (sent <= 0)
            return; /* It has died, which its exit will tell. */
        text += sent;
        left -= sent;
    }
}

static void close_fd(int *fd)
{
    if (*fd >= 0)
        close(*fd);
    *fd = -1;
}

gboolean subprocess_start(Subprocess *child, const char *const *words, OrphanFate fate,
                          GError **error)
{
    g_autoptr(GPtrArray) argv = g_ptr_array_new();

    g_ptr_array_add(argv, (gpointer)files_self());
    g_ptr_array_add(argv, "mpitally");
    do
        g_ptr_array_add(argv, (gpointer)*words);
    while (*words++);
    if (!g_spawn_async_with_pipes(
            NULL, (char **)argv->pdata, NULL,
            G_SPAWN_DO_NOT_REAP_CHILD | G_SPAWN_FILE_AND_ARGV_ZERO | G_SPAWN_CLOEXEC_PIPES, set_up,
            &fate, &child->pid, &child->input, &child->output, NULL, error)) {
        child->pid = 0;
        return FALSE;
    }
    child->said = child->said ? g_string_truncate(child->said, 0) : g_string_new(NULL);
    child->started_ms = clock_steady_ms();
    child->exited = FALSE;
    fcntl(child->input, F_SETFL, O_NONBLOCK);
    fcntl(child->output, F_SETFL, O_NONBLOCK);
    return TRUE;
}

void subprocess_take_over(Subprocess *child, Subprocess *spare)
{
    spare->failures = child->failures;
    subprocess_clear(child);
    *child = *spare;
    *spare = (Subprocess){0};
}

void subprocess_ask(Subprocess *child, const char *request)
{
    fcntl(child->input, F_SETFL, 0);
    send_all(child->input, request);
    close_fd(&child->input);
    child->started_ms = clock_steady_ms();
}

void subprocess_nudge(const Subprocess *child)
{
    if (child->pid && child->input >= 0)
        send_all(child->input, "\n");
}

static void take_output(Subprocess *child)
{
    char bytes[16384];
    ssize_t got = -1;

    while (child->output >= 0 && (got = read(child->output, bytes, sizeof bytes)) > 0)
        g_string_append_len(child->said, bytes, got);
    if (got == 0)
        close_fd(&child->output);
}

static void reap(Subprocess *child, int options)
{
    if (TEMP_FAILURE_RETRY(waitpid(child->pid, &child->status, options)) == 0)
        return;
    take_output(child);
    close_fd(&child->input);
    close_fd(&child->output);
    child->pid = 0;
    child->exited = TRUE;
}

void subprocess_poll(Subprocess *child)
{
    if (!child->pid)
        return;
    take_output(child);
    reap(child, WNOHANG);
}

gboolean subprocess_take_exit(Subprocess *child)
{
    gboolean exited = child->exited;

    child->exited = FALSE;
    return exited;
}

char *subprocess_describe_exit(const Subprocess *child)
{
    if (WIFSIGNALED(child->status))
        return g_strdup_printf("was ended by signal %d", WTERMSIG(child->status));
    return g_strdup_printf("exited with status %d", WEXITSTATUS(child->status));
}

void subprocess_back_off(Subprocess *child, gint64 first_ms)
{
    child->retry_ms = clock_steady_ms() + MIN(first_ms << MIN(child->failures, 16), 60000);
    child->failures++;
}

void subprocess_clear(Subprocess *child)
{
    if (child->pid) {
        kill(child->pid, SIGKILL);
        reap(child, 0);
    }
    if (child->said)
        g_string_free(child->said, TRUE);
    *child = (Subprocess){0};
}
