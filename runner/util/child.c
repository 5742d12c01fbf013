/* The collector's children: ssh, tar, Slurm's commands and the agent's `serve`. */
#include "runner/util/child.h"

#include <errno.h>
#include <glib-unix.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "mpitally/util/clock.h"
#include "mpitally/util/text.h"

#define KEPT_BYTES ((gsize)1024 * 1024)

/* A job without a sandbox inherits this environment. */
static gboolean is_withheld(const char *entry)
{
    static const char *const patterns[] = {
        "*TOKEN*",    "*SECRET*",  "*PASSWORD*", "*PASSWD*",  "*CREDENTIAL*",  "*_KEY",
        "MPITALLY_*", "MAKEFLAGS", "MFLAGS",     "MAKELEVEL", "NOTIFY_SOCKET", NULL,
    };
    g_autofree char *name = g_ascii_strup(entry, (gssize)strcspn(entry, "="));

    for (const char *const *pattern = patterns; *pattern; pattern++) {
        if (text_glob(*pattern, name))
            return TRUE;
    }
    return FALSE;
}

static void detach(gpointer unused)
{
    (void)unused;
    setsid();
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    signal(SIGPIPE, SIG_DFL);
}

Child *child_start(char **argv, GError **error)
{
    g_auto(GStrv) all = g_get_environ();
    g_autoptr(GPtrArray) env = g_ptr_array_new();
    g_autofree Child *child = g_new0(Child, 1);

    for (char **entry = all; *entry; entry++) {
        if (!is_withheld(*entry))
            g_ptr_array_add(env, *entry);
    }
    g_ptr_array_add(env, NULL);
    if (!g_spawn_async_with_pipes(NULL, argv, (char **)env->pdata,
                                  G_SPAWN_SEARCH_PATH | G_SPAWN_DO_NOT_REAP_CHILD, detach, NULL,
                                  &child->pid, &child->in, &child->out, &child->err, error))
        return NULL;
    g_unix_set_fd_nonblocking(child->in, TRUE, NULL);
    g_unix_set_fd_nonblocking(child->out, TRUE, NULL);
    g_unix_set_fd_nonblocking(child->err, TRUE, NULL);
    child->unsent = g_string_new(NULL);
    child->output = g_string_new(NULL);
    child->errors = g_string_new(NULL);
    return g_steal_pointer(&child);
}

static void close_fd(int *fd)
{
    if (*fd >= 0)
        close(*fd);
    *fd = -1;
}

static void read_some(int *fd, GString *into)
{
    char chunk[64 * 1024];

    for (int i = 0; i < 16 && *fd >= 0; i++) {
        gssize got = read(*fd, chunk, sizeof chunk);

        if (got > 0)
            g_string_append_len(into, chunk, got);
        else if (got == 0 || (errno != EAGAIN && errno != EINTR))
            close_fd(fd);
        else
            return;
    }
}

static void keep_tail(GString *text)
{
    if (text->len > KEPT_BYTES)
        g_string_erase(text, 0, (gssize)(text->len - KEPT_BYTES));
}

gboolean child_pump(Host *host, Child *child, gint64 timeout_ms, GError **error)
{
    GPollFD fds[] = {{child->unsent->len ? child->in : -1, G_IO_OUT, 0},
                     {child->out, G_IO_IN, 0},
                     {child->err, G_IO_IN, 0}};

    if (!host_wait(host, fds, G_N_ELEMENTS(fds), timeout_ms, error))
        return FALSE;
    if (fds[0].revents) {
        gssize sent = write(child->in, child->unsent->str, child->unsent->len);

        if (sent >= 0 || (errno != EAGAIN && errno != EINTR))
            g_string_erase(child->unsent, 0, sent < 0 ? -1 : sent);
    }
    read_some(&child->out, child->output);
    read_some(&child->err, child->errors);
    keep_tail(child->errors);
    return TRUE;
}

char *child_complaint(const char *errors, const char *fallback)
{
    g_autofree char *clean = text_clean(errors, -1);
    g_auto(GStrv) lines = g_strsplit(g_strstrip(clean), "\n", -1);
    guint count = g_strv_length(lines);
    g_autofree char *last = g_strjoinv("; ", lines + (count > 3 ? count - 3 : 0));

    return text_line(*last ? last : fallback, -1, 500);
}

gboolean child_run(Host *host, char **argv, const char *input, gint64 timeout_ms, HostReply *reply,
                   GError **error)
{
    g_autoptr(Child) child = child_start(argv, error);
    gint64 deadline_ms = clock_steady_ms() + timeout_ms;
    int status = 0;

    if (!child)
        return FALSE;
    g_string_append(child->unsent, input ? input : "");
    /* Its end is not that of its pipes, which ssh's shared connection may hold on to. */
    for (int pause_ms = 1; waitpid(child->pid, &status, WNOHANG) == 0;) {
        if (clock_steady_ms() > deadline_ms) {
            g_autofree char *limit = text_duration(timeout_ms);
            return host_fail(error, HOST_UNREACHABLE, "no answer within %s", limit);
        }
        if (!child->unsent->len)
            close_fd(&child->in);
        if (!child_pump(host, child, child->out < 0 ? pause_ms : 200, error))
            return FALSE;
        pause_ms = MIN(pause_ms + 1, 100);
        keep_tail(child->output);
    }
    child->pid = 0;
    read_some(&child->out, child->output);
    read_some(&child->err, child->errors);
    status = WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
    if (status == 255) {
        g_autofree char *cause = child_complaint(child->errors->str, "the connection was lost");
        return host_fail(error, HOST_UNREACHABLE, "%s", cause);
    }
    host_reply_clear(reply);
    *reply = (HostReply){status, g_strdup(child->output->str), g_strdup(child->errors->str)};
    return TRUE;
}

void child_free(Child *child)
{
    if (!child)
        return;
    close_fd(&child->in);
    close_fd(&child->out);
    close_fd(&child->err);
    if (child->pid) {
        kill(-child->pid, SIGKILL);
        TEMP_FAILURE_RETRY(waitpid(child->pid, NULL, 0));
    }
    g_string_free(child->unsent, TRUE);
    g_string_free(child->output, TRUE);
    g_string_free(child->errors, TRUE);
    g_free(child);
}
