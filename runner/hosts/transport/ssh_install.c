/* Finds the work folder and the agent on another machine, and compiles the agent on first use. Its
 * name holds its source's hash, the processor and the libc, so unlike machines can share a folder
 * and an upgrade leaves running jobs alone. */
#include <string.h>
#include <unistd.h>

#include "mpitally/record.h"
#include "mpitally/util/files.h"
#include "runner/agent/protocol.h"
#include "runner/hosts/transport/ssh.h"

#define LOOK_TIMEOUT_MS 120000
#define INSTALL_TIMEOUT_MS 600000
#define TURN_TIMEOUT_MS 60000
#define TURN_POLL_MS 25

/* Arguments: the workdir, a prebuilt agent (either may be empty), and the agent's version. */
static const char look_script[] =
    "base=${1:-$HOME/.cache/mpitally} agent=$2\n"
    "case $base in '~/'*) base=$HOME/${base#*/} ;; esac\n"
    "case $agent in '~/'*) agent=$HOME/${agent#*/} ;; [!/]*) agent=$PWD/$agent ;; esac\n"
    "mkdir -p -- \"$base\" && CDPATH= cd -P -- \"$base\" || exit 1\n"
    "libc=$(getconf GNU_LIBC_VERSION 2>/dev/null | tr -cd 'a-z0-9.')\n"
    "agent=${agent:-$PWD/agents/$3-$(uname -m)-${libc:-libc}/mpitally-agent}\n"
    "printf 'mpitally-path %s\\n' \"$PWD\" \"$agent\"\n"
    "if [ -f \"$agent\" ] && [ -x \"$agent\" ]; then echo 'mpitally-agent there'; fi\n";

/* Arguments: the path to make, the source's size, and a file to copy instead or nothing.
 * Several jobs may do this at once; each renames a whole file into place. */
static const char install_script[] =
    "new=$1.$(uname -n).$$\n"
    "trap 'rm -f \"$new\" \"$new.c\" \"$new.map\"' EXIT\n"
    "trap 'exit 255' HUP PIPE TERM\n"
    "mkdir -p \"${1%/*}\" || exit 1\n"
    "if [ -n \"$3\" ]; then cp \"$3\" \"$new\" && mv -f \"$new\" \"$1\"; exit; fi\n"
    "cat >\"$new.c\" || exit 1\n"
    "[ $(wc -c <\"$new.c\") -eq \"$2\" ] || exit 255\n"
    "case $1 in *.so) library=1; echo '" RECORDER_VERSION_SCRIPT
    "' >\"$new.map\" ;; *) library= ;; esac\n"
    "why='no C compiler was found (cc, gcc, clang)'\n"
    "for cc in cc gcc clang; do\n"
    "  command -v $cc >/dev/null || continue\n"
    "  why=$($cc -std=gnu99 -O2 -w -o \"$new\" \"$new.c\" \\\n"
    "    ${library:+-shared -fPIC -static-libgcc -Xlinker \"--version-script=$new.map\" -ldl "
    "-pthread} 2>&1) || continue\n"
    "  mv -f \"$new\" \"$1\"; exit\n"
    "done\n"
    "printf '%s\\n' \"$why\" >&2; exit 1\n";

GString *ssh_script_new(const Host *host)
{
    GString *script = g_string_new(NULL);

    for (char **assignment = host->spec->env; *assignment; assignment++) {
        g_string_append(script, "export");
        ssh_script_add_word(script, *assignment);
        g_string_append_c(script, '\n');
    }
    return script;
}

void ssh_script_add_word(GString *script, const char *word)
{
    g_autofree char *quoted = g_shell_quote(word);

    g_string_append_printf(script, " %s", quoted);
}

GStrv ssh_reply_lines(const HostReply *reply, const char *key)
{
    g_autofree char *mark = g_strdup_printf("mpitally-%s ", key);
    g_auto(GStrv) lines = g_strsplit(reply->out, "\n", -1);
    GPtrArray *found = g_ptr_array_new();

    for (char **line = lines; *line; line++) {
        /* A greeting need not end in a newline. */
        const char *at = strstr(*line, mark);
        if (at)
            g_ptr_array_add(found, g_strdup(at + strlen(mark)));
    }
    g_ptr_array_add(found, NULL);
    return (GStrv)g_ptr_array_free(found, FALSE);
}

static gboolean run_with(Host *host, const char *body, const char *const arguments[3],
                         const char *input, gint64 timeout_ms, HostReply *reply, GError **error)
{
    g_autoptr(GString) script = ssh_script_new(host);

    g_string_append(script, "set --");
    for (int i = 0; i < 3; i++)
        ssh_script_add_word(script, arguments[i] ? arguments[i] : "");
    g_string_append_printf(script, "\n%s", body);
    return host_script(host, script->str, input, timeout_ms, reply, error);
}

/* own is the file that came with this program, where the host is this machine; else NULL. */
static gboolean install_file(Host *host, const char *path, const char *source, const char *own,
                             HostReply *reply, GError **error)
{
    g_autofree char *size = g_strdup_printf("%zu", strlen(source));

    return run_with(host, install_script, (const char *[]){path, size, own}, own ? NULL : source,
                    INSTALL_TIMEOUT_MS, reply, error);
}

static char *recorder_beside(const char *agent)
{
    g_autofree char *dir = agent ? g_path_get_dirname(agent) : NULL;

    return dir ? g_build_filename(dir, RECORDER_LIBRARY, NULL) : NULL;
}

/* The agent comes last, since it stands for both. Where the recorder does not compile, as without
 * glibc, jobs run without it and their hangs say so. */
static gboolean install(Host *host, const char *agent, GError **error)
{
    g_autofree char *own = host->spec->address ? NULL : local_agent_path(NULL);
    g_autofree char *recorder = recorder_beside(agent);
    g_autofree char *own_recorder = recorder_beside(own);
    g_auto(HostReply) recorder_reply = {0};
    g_auto(HostReply) reply = {0};

    host_progress(host, "installing the agent");
    if (!install_file(host, recorder, recorder_source(), own_recorder, &recorder_reply, error))
        return FALSE;
    if (!install_file(host, agent, agent_source(), own, &reply, error))
        return FALSE;
    if (reply.status == 0)
        return TRUE;
    g_autofree char *why = child_complaint(reply.err, "no reason was given");
    return host_fail(error, HOST_UNFIT,
                     "cannot install the agent: %s (\"agent\" can name a prebuilt one)", why);
}

static gboolean prepare(Host *host, GError **error)
{
    const HostSpec *spec = host->spec;
    const char *workdir = spec->workdir || spec->address ? spec->workdir : host->keep_dir;
    g_autofree char *sources = g_strconcat(agent_source(), recorder_source(), NULL);
    g_autofree char *version = g_compute_checksum_for_string(G_CHECKSUM_SHA256, sources, -1);
    g_auto(HostReply) reply = {0};

    version[12] = '\0';
    if (!run_with(host, look_script, (const char *[]){workdir, spec->agent, version}, NULL,
                  LOOK_TIMEOUT_MS, &reply, error))
        return FALSE;

    g_auto(GStrv) paths = ssh_reply_lines(&reply, "path");
    g_auto(GStrv) there = ssh_reply_lines(&reply, "agent");
    if (reply.status != 0 || g_strv_length(paths) != 2) {
        g_autofree char *why = child_complaint(reply.err, "no reason was given");
        return host_fail(error, HOST_UNFIT, "cannot use the workdir: %s", why);
    }
    if (!*there && spec->agent)
        return host_fail(error, HOST_UNFIT, "the agent %s is not a program on that host", paths[1]);
    if (!*there && !install(host, paths[1], error))
        return FALSE;
    host->base = g_strdup(paths[0]);
    host->agent = g_strdup(paths[1]);
    return TRUE;
}

/* Jobs that start together take turns, so that the first opens the connection and compiles for all:
 * sshd turns away a crowd of logins. Nobody waits long behind a job that is stuck. */
gboolean ssh_prepare(Host *host, GError **error)
{
    g_autofree char *path = g_build_filename(host->keep_dir, "prepare.lock", NULL);
    int lock = -1;

    for (int waited_ms = 0; waited_ms < TURN_TIMEOUT_MS; waited_ms += TURN_POLL_MS) {
        g_autoptr(GError) no_locks = NULL;

        if ((lock = files_lock(path, FALSE, &no_locks)) >= 0 || no_locks)
            break;
        if (!host_wait(host, NULL, 0, TURN_POLL_MS, error))
            return FALSE;
    }
    gboolean prepared = prepare(host, error);
    if (lock >= 0)
        close(lock);
    return prepared;
}
