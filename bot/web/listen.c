/* Opens the socket here rather than in libmicrohttpd, which does not say why it could not. */
#include "bot/web/listen.h"

#include <errno.h>
#include <netdb.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "bot/util/log.h"
#include "mpitally/util/error.h"

/* The host of "HOST", "HOST:PORT/PATH" or "[HOST]:PORT". */
static char *host_of(const char *authority)
{
    if (*authority == '[')
        return g_ascii_strdown(authority + 1, (gssize)strcspn(authority + 1, "]"));
    return g_ascii_strdown(authority, (gssize)strcspn(authority, ":/"));
}

static int listen_at(const struct addrinfo *place)
{
    int fd = socket(place->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    int on = 1;

    if (fd < 0 || (setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on) == 0 &&
                   bind(fd, place->ai_addr, place->ai_addrlen) == 0 && listen(fd, SOMAXCONN) == 0))
        return fd;
    int saved = errno;
    close(fd);
    errno = saved;
    return -1;
}

/* Returns whether it is on loopback. Only the socket knows what port 0 became. */
static gboolean announce(int fd)
{
    struct sockaddr_storage place = {0};
    socklen_t size = sizeof place;
    char host[NI_MAXHOST] = "", port[NI_MAXSERV] = "";

    if (getsockname(fd, (struct sockaddr *)&place, &size) == 0)
        getnameinfo((struct sockaddr *)&place, size, host, sizeof host, port, sizeof port,
                    NI_NUMERICHOST | NI_NUMERICSERV);
    log_line(strchr(host, ':') ? "the results page is at http://[%s]:%s/"
                               : "the results page is at http://%s:%s/",
             host, port);
    return g_str_has_prefix(host, "127.") || strcmp(host, "::1") == 0;
}

int listen_open(const char *address, gboolean *loopback, GError **error)
{
    const struct addrinfo hints = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV};
    g_autofree char *host = host_of(address);
    struct addrinfo *places = NULL;
    int code = getaddrinfo(host, strrchr(address, ':') + 1, &hints, &places);
    int fd = -1, cause = 0;

    if (code != 0) {
        error_input(error, "web.listen: cannot listen on %s: %s", address, gai_strerror(code));
        return -1;
    }
    /* With its port taken, a name's next address would only hide that. */
    for (const struct addrinfo *at = places; at && fd < 0 && cause != EADDRINUSE;
         at = at->ai_next) {
        fd = listen_at(at);
        cause = errno;
    }
    freeaddrinfo(places);
    if (fd < 0)
        error_service(error, "web.listen: cannot listen on %s: %s%s", address, g_strerror(cause),
                      cause == EADDRINUSE ? "; stop what has that port, or choose another" : "");
    else
        *loopback = announce(fd);
    return fd;
}

gboolean listen_knows_host(const char *header, const char *address, const char *public_url)
{
    if (!header)
        return TRUE;
    g_autofree char *host = host_of(header);
    g_autofree char *own = host_of(address);
    g_autofree char *public = public_url ? host_of(strstr(public_url, "://") + 3) : NULL;

    return g_hostname_is_ip_address(host) || strcmp(host, "localhost") == 0 ||
           strcmp(host, own) == 0 || g_strcmp0(host, public) == 0;
}
