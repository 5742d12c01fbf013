/* The local host: the agent that came with this program, working where the tree was checked out. */
#include <string.h>

#include "mpitally/util/error.h"
#include "mpitally/util/files.h"
#include "runner/build_dir_internal.h"
#include "runner/hosts/host.h"

#define SANDBOX_CHECK_MS 30000

GStrv local_command(Host *host, const char *script)
{
    /* The daemon's ssh keys are for reaching other hosts, not for jobs on this one. */
    g_autofree char *whole = g_strconcat("unset SSH_AUTH_SOCK\n", script, NULL);
    /* dash drops exported functions, such as `module`, from the environment. */
    char *bash[] = {"/bin/bash", "--norc", "--posix", "-c", whole, NULL};
    char *sh[] = {"/bin/sh", "-c", whole, NULL};

    (void)host;
    return g_strdupv(g_file_test(bash[0], G_FILE_TEST_IS_EXECUTABLE) ? bash : sh);
}

char *local_agent_path(GError **error)
{
    static const char *const places[] = {".", "../libexec/mpitally"};
    g_autofree char *self = g_file_read_link(files_self(), error);

    if (!self)
        return NULL;
    g_autofree char *dir = g_path_get_dirname(self);
    for (gsize i = 0; i < G_N_ELEMENTS(places); i++) {
        g_autofree char *path = g_build_filename(dir, places[i], "mpitally-agent", NULL);

        if (g_file_test(path, G_FILE_TEST_IS_EXECUTABLE))
            return g_steal_pointer(&path);
    }
    error_service(error, "mpitally-agent is neither in %s nor in %s/../libexec/mpitally", dir, dir);
    return NULL;
}

static gboolean local_prepare(Host *host, GError **error)
{
    const HostSpec *spec = host->spec;

    if (!(host->agent = spec->agent ? g_strdup(spec->agent) : local_agent_path(error)))
        return FALSE;
    host->base = g_strdup(spec->workdir ? spec->workdir : host->keep_dir);
    /* A kept build is used at the path where it was made, so that must outlive this run. */
    if (!spec->workdir && !build_request_is_kept(host->request))
        host->folder = build_dir_host(host->dir);
    return TRUE;
}

const HostOps host_local = {
    .caps = {.needs_tree = TRUE,
             .can_retry = TRUE,
             .is_this_machine = TRUE,
             .remedy = "check workdir and min_free"},
    .command = local_command,
    .prepare = local_prepare,
};

char *sandbox_describe_failure(const char *where, const char *cause)
{
    /* AppArmor lets the namespace be made, and then denies all that bubblewrap does in it. */
    gboolean restricted = strstr(cause, "setting up uid map: Permission denied") ||
                          strstr(cause, "RTM_NEWADDR: Operation not permitted");

    return g_strdup_printf("the sandbox, bubblewrap, does not work on %s (%s); %s, or run jobs "
                           "unprotected with `sandbox: false` on the host",
                           where, cause,
                           restricted ? "AppArmor does this on Ubuntu 24.04 and later: have root "
                                        "install mpitally's profile configs/packaging/"
                                        "apparmor-bwrap (see docs/admin/install.md)"
                                      : "fix that");
}

gboolean sandbox_check(GError **error)
{
    const char *argv[] = {"bwrap",      "--unshare-all", "--share-net", "--die-with-parent",
                          "--cap-drop", "ALL",           "--ro-bind",   "/",
                          "/",          "--proc",        "/proc",       "--dev",
                          "/dev",       "true",          NULL};
    g_autoptr(Child) child = child_start(argv, CHILD_PIPES | CHILD_OWN_SESSION, NULL);

    if (child && child_wait(child, SANDBOX_CHECK_MS) && child->status == 0)
        return TRUE;
    g_autofree char *cause =
        child ? child_complaint(child->errors->str, child->ended ? "bwrap failed" : "bwrap hangs")
              : g_strdup("bwrap is not installed");
    g_autofree char *message = sandbox_describe_failure("this machine", cause);
    return error_service(error, "%s", message);
}
