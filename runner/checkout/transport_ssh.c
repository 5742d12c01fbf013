/* git's protocol through the system's ssh, which runs git-upload-pack on the server. One stream
 * serves the whole connection. */
#include <pwd.h>
#include <string.h>
#include <unistd.h>

#include "mpitally/util/child.h"
#include "mpitally/util/ssh_options.h"
#include "runner/checkout/transport.h"

#define IDLE_MS 100

typedef struct {
    git_smart_subtransport base;
    git_smart_subtransport_stream stream;
    TransportTarget *target;
    Child *ssh; /* NULL between connections */
} SshTransport;

/* ssh reads the account's home folder, but a service may have been given another in $HOME. */
static void add_home_options(GPtrArray *argv)
{
    static const char *const files[][2] = {
        {"-F", "config"}, {"-i", "id_ed25519"}, {"-i", "id_ecdsa"}, {"-i", "id_rsa"}};
    const struct passwd *account = getpwuid(getuid());
    const char *home = g_get_home_dir();

    if (account && g_str_equal(account->pw_dir, home))
        return;
    g_ptr_array_add(argv, g_strdup_printf("-oUserKnownHostsFile=\"%s/.ssh/known_hosts\"", home));
    for (gsize i = 0; i < G_N_ELEMENTS(files); i++) {
        g_autofree char *path = g_build_filename(home, ".ssh", files[i][1], NULL);

        if (g_file_test(path, G_FILE_TEST_EXISTS))
            g_ptr_array_add(argv, g_strconcat(files[i][0], path, NULL));
    }
}

static Child *start_ssh(const char *address, GError **error)
{
    g_auto(SshUrl) url = {0};
    g_autoptr(GPtrArray) argv = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GError) cause = NULL;

    if (!url_parse_ssh(address, &url)) {
        checkout_fail(error, FAULT_LASTING, "it is not an https, http, ssh or git address");
        return NULL;
    }
    g_autofree char *path = g_shell_quote(url.path);
    g_ptr_array_add(argv, g_strdup("ssh"));
    ssh_options_add_unattended(argv);
    add_home_options(argv);
    if (url.user)
        g_ptr_array_add(argv, g_strconcat("-l", url.user, NULL));
    if (url.port)
        g_ptr_array_add(argv, g_strconcat("-p", url.port, NULL));
    g_ptr_array_add(argv, g_strdup(url.host));
    g_ptr_array_add(argv, g_strconcat("git-upload-pack ", path, NULL));
    g_ptr_array_add(argv, NULL);

    Child *ssh = child_start(
        (const char *const *)argv->pdata,
        CHILD_PIPES | CHILD_DIES_WITH_PARENT | CHILD_NO_SECRETS | CHILD_OWN_SESSION, &cause);
    if (!ssh)
        checkout_fail(error, FAULT_LASTING, "%s", cause->message);
    return ssh;
}

static void explain_exit(const Child *ssh, GError **error)
{
    const char *errors = ssh->errors->str;
    g_autofree char *why = child_complaint(errors, "the server closed the connection");

    if (strstr(errors, "Host key verification failed"))
        checkout_fail(error, FAULT_LASTING, "its hostkey is not the one in ~/.ssh/known_hosts: %s",
                      why);
    else if (strstr(errors, "Permission denied ("))
        checkout_fail(error, FAULT_LASTING, "it took no key of the ssh agent or of ~/.ssh: %s",
                      why);
    else
        checkout_fail(error, FAULT_TRANSIENT, "%s", why);
}

static int ssh_stream_read(git_smart_subtransport_stream *stream, char *buffer, size_t size,
                           size_t *got)
{
    SshTransport *transport = (SshTransport *)stream->subtransport;
    Child *ssh = transport->ssh;

    while (!ssh->output->len && !ssh->ended) {
        GPollFD fds[CHILD_POLL_FDS];

        child_poll_fds(ssh, fds);
        g_poll(fds, CHILD_POLL_FDS, IDLE_MS);
        child_poll(ssh);
    }
    *got = MIN(size, ssh->output->len);
    memcpy(buffer, ssh->output->str, *got);
    g_string_erase(ssh->output, 0, (gssize)*got);
    if (*got)
        return 0;
    if (!transport->target->failure)
        explain_exit(ssh, &transport->target->failure);
    return GIT_EUSER;
}

/* What is written is sent while the answer is awaited. */
static int ssh_stream_write(git_smart_subtransport_stream *stream, const char *bytes, size_t len)
{
    g_string_append_len(((SshTransport *)stream->subtransport)->ssh->unsent, bytes, (gssize)len);
    return 0;
}

static void ssh_stream_free(git_smart_subtransport_stream *stream)
{
    SshTransport *transport = (SshTransport *)stream->subtransport;

    /* libgit2's last packet spares the server's log a broken connection. */
    transport->ssh->input_is_whole = TRUE;
    child_wait(transport->ssh, IDLE_MS);
    g_clear_pointer(&transport->ssh, child_free);
}

static int ssh_transport_action(git_smart_subtransport_stream **out, git_smart_subtransport *base,
                                G_GNUC_UNUSED const char *url,
                                G_GNUC_UNUSED git_smart_service_t service)
{
    SshTransport *transport = (SshTransport *)base;
    TransportTarget *target = transport->target;

    if (!transport->ssh && !target->failure)
        transport->ssh = start_ssh(target->address, &target->failure);
    if (!transport->ssh)
        return GIT_EUSER;
    *out = &transport->stream;
    return 0;
}

static int ssh_transport_close(G_GNUC_UNUSED git_smart_subtransport *base)
{
    return 0;
}

static void ssh_transport_free(git_smart_subtransport *base)
{
    child_free(((SshTransport *)base)->ssh);
    g_free(base);
}

int transport_ssh_new(git_smart_subtransport **out, G_GNUC_UNUSED git_transport *owner,
                      void *target)
{
    SshTransport *transport = g_new0(SshTransport, 1);

    transport->base =
        (git_smart_subtransport){ssh_transport_action, ssh_transport_close, ssh_transport_free};
    transport->stream = (git_smart_subtransport_stream){&transport->base, ssh_stream_read,
                                                        ssh_stream_write, ssh_stream_free};
    transport->target = target;
    *out = &transport->base;
    return 0;
}
