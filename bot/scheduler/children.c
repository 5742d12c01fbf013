/* The main context tells of a child's output and its end; each of those leads to another step. */
#include "bot/scheduler/children.h"

#include <glib-unix.h>

#include "mpitally/util/clock.h"

static void remove_source(guint *source)
{
    if (*source)
        g_source_remove(*source);
    *source = 0;
}

static gboolean on_pipe(int fd, GIOCondition condition, gpointer watched);

/* Pumping may close a pipe, or leave nothing to send, so the sources are made anew. */
static void pump(WatchedChild *watched)
{
    GPollFD fds[CHILD_POLL_FDS];

    child_pump(watched->child);
    child_poll_fds(watched->child, fds);
    for (int i = 0; i < CHILD_POLL_FDS; i++) {
        remove_source(&watched->pipe_sources[i]);
        if (fds[i].fd >= 0 && !watched->child->ended)
            watched->pipe_sources[i] = g_unix_fd_add(fds[i].fd, fds[i].events, on_pipe, watched);
    }
}

static gboolean on_pipe(G_GNUC_UNUSED int fd, G_GNUC_UNUSED GIOCondition condition,
                        gpointer watched)
{
    pump(watched);
    return G_SOURCE_REMOVE;
}

static void on_exit_of(G_GNUC_UNUSED GPid pid, int status, gpointer data)
{
    WatchedChild *watched = data;

    watched->exit_source = 0;
    child_set_ended(watched->child, status);
    pump(watched);
}

gboolean watched_start(WatchedChild *watched, const char *const *words, const char *input,
                       GError **error)
{
    ChildFlags flags = CHILD_SELF | CHILD_PIPE_INPUT | CHILD_PIPE_OUTPUT | CHILD_OWN_SESSION;
    g_autoptr(GPtrArray) argv = g_ptr_array_new();

    g_ptr_array_add(argv, "mpitally");
    do
        g_ptr_array_add(argv, (gpointer)*words);
    while (*words++);
    Child *child = child_start((const char *const *)argv->pdata,
                               input ? flags | CHILD_DIES_WITH_PARENT : flags, error);
    if (!child)
        return FALSE;
    g_string_append(child->unsent, input ? input : "");
    child->input_is_whole = input != NULL;
    watched->child = child;
    watched->started_ms = clock_steady_ms();
    watched->exit_source = g_child_watch_add(child->pid, on_exit_of, watched);
    pump(watched);
    return TRUE;
}

void watched_nudge(WatchedChild *watched)
{
    if (!watched->child)
        return;
    g_string_append_c(watched->child->unsent, '\n');
    pump(watched);
}

Child *watched_take_ended(WatchedChild *watched)
{
    return watched->child && watched->child->ended ? g_steal_pointer(&watched->child) : NULL;
}

void watched_kill(const WatchedChild *watched)
{
    if (watched->exit_source)
        kill(watched->child->pid, SIGKILL);
}

static void free_on_exit(G_GNUC_UNUSED GPid pid, int status, gpointer child)
{
    child_set_ended(child, status);
    child_free(child);
}

void watched_clear(WatchedChild *watched)
{
    gboolean runs = watched->exit_source != 0;

    watched_kill(watched);
    remove_source(&watched->exit_source);
    for (int i = 0; i < CHILD_POLL_FDS; i++)
        remove_source(&watched->pipe_sources[i]);
    if (runs)
        g_child_watch_add(watched->child->pid, free_on_exit, watched->child);
    else
        child_free(watched->child);
    *watched = (WatchedChild){0};
}
