/* Starts programs, and talks to them through pipes without blocking. */
#include "mpitally/util/child.h"

#include <errno.h>
#include <glib-unix.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "mpitally/util/clock.h"
#include "mpitally/util/error.h"
#include "mpitally/util/files.h"
#include "mpitally/util/text.h"

#define KEPT_ERRORS_BYTES ((gsize)1024 * 1024)
#define KILL_PATIENCE_MS 1000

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

static void set_up(gpointer data)
{
    const Child *child = data;

    if (child->flags & CHILD_OWN_SESSION)
        setsid();
    if (child->flags & CHILD_DIES_WITH_PARENT)
        prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (child->flags & CHILD_ERRORS_TO_OUTPUT)
        dup2(STDOUT_FILENO, STDERR_FILENO);
    signal(SIGPIPE, SIG_DFL);
}

static gboolean spawn(Child *child, const char *const *words, GError **error)
{
    ChildFlags flags = child->flags;
    GSpawnFlags how = G_SPAWN_SEARCH_PATH | G_SPAWN_DO_NOT_REAP_CHILD | G_SPAWN_CLOEXEC_PIPES |
                      G_SPAWN_FILE_AND_ARGV_ZERO;
    g_auto(GStrv) all = g_get_environ();
    g_autoptr(GPtrArray) env = g_ptr_array_new();
    g_autoptr(GPtrArray) argv = g_ptr_array_new();

    for (char **entry = all; *entry; entry++) {
        if (!(flags & CHILD_NO_SECRETS) || !is_withheld(*entry))
            g_ptr_array_add(env, *entry);
    }
    g_ptr_array_add(env, NULL);
    g_ptr_array_add(argv, (gpointer)(flags & CHILD_SELF ? files_self() : *words));
    do
        g_ptr_array_add(argv, (gpointer)*words);
    while (*words++);
    if (!(flags & CHILD_PIPE_INPUT))
        how |= G_SPAWN_CHILD_INHERITS_STDIN;
    if (flags & CHILD_KEEPS_DESCRIPTORS)
        how |= G_SPAWN_LEAVE_DESCRIPTORS_OPEN;
    return g_spawn_async_with_pipes(NULL, (char **)argv->pdata, (char **)env->pdata, how, set_up,
                                    child, &child->pid,
                                    flags & CHILD_PIPE_INPUT ? &child->in : NULL,
                                    flags & CHILD_PIPE_OUTPUT ? &child->out : NULL,
                                    flags & CHILD_PIPE_ERRORS ? &child->err : NULL, error);
}

Child *child_start(const char *const *argv, ChildFlags flags, GError **error)
{
    Child child = {.in = -1, .out = -1, .err = -1, .flags = flags};
    g_autoptr(GError) failure = NULL;

    if (!spawn(&child, argv, &failure)) {
        /* GLib's message ends with the system's, in parentheses. */
        const char *cause = strrchr(failure->message, '(');

        cause = cause ? cause + 1 : failure->message;
        error_service(error, "cannot run %s: %.*s", argv[0], (int)strcspn(cause, ")"), cause);
        return NULL;
    }
    const int fds[] = {child.in, child.out, child.err};
    for (gsize i = 0; i < G_N_ELEMENTS(fds); i++) {
        if (fds[i] >= 0)
            g_unix_set_fd_nonblocking(fds[i], TRUE, NULL);
    }
    child.unsent = g_string_new(NULL);
    child.output = g_string_new(NULL);
    child.errors = g_string_new(NULL);
    Child *started = g_new(Child, 1);
    *started = child;
    return started;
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

void child_poll_fds(const Child *child, GPollFD fds[CHILD_POLL_FDS])
{
    gboolean sends = child->unsent->len || child->input_is_whole;

    fds[0] = (GPollFD){sends ? child->in : -1, G_IO_OUT, 0};
    fds[1] = (GPollFD){child->out, G_IO_IN, 0};
    fds[2] = (GPollFD){child->err, G_IO_IN, 0};
}

void child_pump(Child *child)
{
    if (child->unsent->len) {
        gssize sent = write(child->in, child->unsent->str, child->unsent->len);

        /* One that takes no more has died, which its exit will tell. */
        if (sent >= 0 || (errno != EAGAIN && errno != EINTR))
            g_string_erase(child->unsent, 0, sent);
    }
    if (child->input_is_whole && !child->unsent->len)
        close_fd(&child->in);
    read_some(&child->out, child->output);
    read_some(&child->err, child->errors);
    if (child->errors->len > KEPT_ERRORS_BYTES)
        g_string_erase(child->errors, 0, (gssize)(child->errors->len - KEPT_ERRORS_BYTES));
}

void child_set_ended(Child *child, int status)
{
    child->ended = TRUE;
    child->status = status;
    close_fd(&child->in);
    child_pump(child);
    close_fd(&child->out);
    close_fd(&child->err);
}

gboolean child_poll(Child *child)
{
    int status = SIGKILL;

    if (!child->ended && waitpid(child->pid, &status, WNOHANG) != 0)
        child_set_ended(child, status);
    child_pump(child);
    return child->ended;
}

gboolean child_wait(Child *child, gint64 timeout_ms)
{
    gint64 deadline_ms = clock_steady_ms() + timeout_ms;
    GPollFD fds[CHILD_POLL_FDS];

    for (int pause_ms = 1; !child_poll(child) && clock_steady_ms() < deadline_ms; pause_ms++) {
        child_poll_fds(child, fds);
        g_poll(fds, CHILD_POLL_FDS, MIN(pause_ms, 100));
    }
    return child->ended;
}

int child_exit_code(const Child *child)
{
    return WIFSIGNALED(child->status) ? 128 + WTERMSIG(child->status) : WEXITSTATUS(child->status);
}

char *child_describe_exit(const Child *child)
{
    if (WIFSIGNALED(child->status))
        return g_strdup_printf("was ended by signal %d", WTERMSIG(child->status));
    return g_strdup_printf("exited with status %d", WEXITSTATUS(child->status));
}

char *child_complaint(const char *errors, const char *fallback)
{
    g_autofree char *clean = text_clean(errors, -1);
    g_auto(GStrv) lines = g_strsplit(g_strstrip(clean), "\n", -1);
    guint count = g_strv_length(lines);
    g_autofree char *last = g_strjoinv("; ", lines + (count > 3 ? count - 3 : 0));

    return text_line(*last ? last : fallback, -1, 500);
}

void child_free(Child *child)
{
    if (!child)
        return;
    close_fd(&child->in);
    close_fd(&child->out);
    close_fd(&child->err);
    if (!child->ended) {
        kill(child->flags & CHILD_OWN_SESSION ? -child->pid : child->pid, SIGKILL);
        child_wait(child, KILL_PATIENCE_MS);
    }
    g_string_free(child->unsent, TRUE);
    g_string_free(child->output, TRUE);
    g_string_free(child->errors, TRUE);
    g_free(child);
}
