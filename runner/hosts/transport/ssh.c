/* The ssh host: how a script gets there. All jobs of a host share one connection, which outlives
 * any one collector. The agent is detached from it, so its loss harms no job. */
#include "runner/hosts/transport/ssh.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "mpitally/util/ssh_options.h"

/* sshd allows ten sessions on a connection by default, and a job holds one throughout. */
#define JOBS_PER_CONNECTION 8
/* A socket's path has 107 bytes, and ssh adds 17 to it for a moment. */
#define MAX_SOCKET_PATH 90
#define PLAIN_PUNCTUATION "/._-"

static gboolean is_plain(char c)
{
    return g_ascii_isalnum(c) || strchr(PLAIN_PUNCTUATION, c);
}

/* A changed address or option must not use the old connection. */
static char *socket_name(const Host *host)
{
    g_autofree char *options = g_strjoinv("\n", host->spec->ssh_options);
    g_autofree char *route = g_strconcat(host->spec->address, "\n", options, NULL);
    g_autofree char *digest = g_compute_checksum_for_string(G_CHECKSUM_SHA256, route, -1);
    guint connections = (MAX(host->spec->slots, 1) - 1) / JOBS_PER_CONNECTION + 1;

    return g_strdup_printf("ssh-%.8s-%u", digest, g_str_hash(host->request->id) % connections);
}

/* The socket is a way into the host, so it stays in the state folder, which no sandbox sees. */
static char *control_path_option(const Host *host)
{
    static _Thread_local char *held_dir;
    static _Thread_local int held_fd = -1;
    g_autofree char *name = socket_name(host);
    g_autofree char *path = g_build_filename(host->keep_dir, name, NULL);
    const char *end = path;

    while (*end && is_plain(*end))
        end++;
    if (!*end && strlen(path) <= MAX_SOCKET_PATH)
        return g_strconcat("-oControlPath=", path, NULL);

    /* A short and plain name for the same folder. A thread serves one host at a time. */
    if (g_strcmp0(held_dir, host->keep_dir) != 0) {
        if (held_fd >= 0)
            close(held_fd);
        held_fd = open(host->keep_dir, O_PATH | O_DIRECTORY | O_CLOEXEC);
        g_free(held_dir);
        held_dir = g_strdup(host->keep_dir);
    }
    return held_fd < 0
               ? g_strdup("-oControlPath=none")
               : g_strdup_printf("-oControlPath=/proc/%d/fd/%d/%s", getpid(), held_fd, name);
}

/* The login shell may be csh or fish, which quote differently from sh. This form has only
 * characters that they all leave alone between single quotes. bash comes first because dash drops
 * exported functions, such as `module`, from the environment. */
static char *for_any_shell(const char *script)
{
    g_autoptr(GString) word = g_string_new("'eval \"$(printf %b \"");

    for (const char *c = script; *c; c++) {
        if (is_plain(*c) || *c == ' ')
            g_string_append_c(word, *c);
        else
            g_string_append_printf(word, "\\0%03o", (guchar)*c);
    }
    g_string_append(word, "\")\"'");
    return g_strdup_printf(
        "test -x /bin/bash && exec /bin/bash --norc --posix -c %s; exec /bin/sh -c %s", word->str,
        word->str);
}

GStrv ssh_command(Host *host, const char *script)
{
    int patience_s = (int)MIN(host->spec->lost_timeout_ms / 1000, 3600);
    GPtrArray *argv = g_ptr_array_new();

    /* The first value of an option counts, so the site's own come first. */
    g_ptr_array_add(argv, g_strdup("ssh"));
    for (char **option = host->spec->ssh_options; *option; option++)
        g_ptr_array_add(argv, g_strdup(*option));
    ssh_options_add_unattended(argv);
    g_ptr_array_add(argv, g_strdup("-oControlMaster=auto"));
    g_ptr_array_add(argv, g_strdup("-oControlPersist=60"));
    g_ptr_array_add(argv, control_path_option(host));
    /* A silent host must be noticed well within its lost_timeout. */
    g_ptr_array_add(argv, g_strdup("-oServerAliveCountMax=3"));
    g_ptr_array_add(argv,
                    g_strdup_printf("-oServerAliveInterval=%d", CLAMP(patience_s / 10, 1, 15)));
    g_ptr_array_add(argv, g_strdup_printf("-oConnectTimeout=%d", CLAMP(patience_s / 4, 5, 20)));
    g_ptr_array_add(argv, g_strdup("--"));
    g_ptr_array_add(argv, g_strdup(host->spec->address));
    g_ptr_array_add(argv, for_any_shell(script));
    g_ptr_array_add(argv, NULL);
    return (GStrv)g_ptr_array_free(argv, FALSE);
}

const HostOps host_ssh = {
    .caps = {.needs_tree = TRUE,
             .can_retry = TRUE,
             .remedy = "ssh must log in without a question, and find cc and tar there"},
    .command = ssh_command,
    .prepare = ssh_prepare,
};
