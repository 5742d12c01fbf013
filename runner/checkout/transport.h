/* How git's protocol reaches a server. libgit2 speaks it, over libcurl or the system's ssh: its own
 * transports know no SOCKS proxy, no ~/.ssh/config and no RSA key that today's servers take, and
 * what they check differs from one version to the next. */
#pragma once

#include <git2.h>
/* In libgit2 1.1 this needs the one above. */
#include <git2/sys/transport.h>

#include "runner/checkout/internal.h"

/* The strings and settings are borrowed. */
typedef struct {
    const CheckoutRemote *settings;
    const char *address;
    const char *scratch_dir; /* holds a reply until it is read */
    GError *failure;         /* a CHECKOUT_ERROR or the disk's, once a transport has failed */
} TransportTarget;

/* Each is a git_smart_subtransport_cb whose data is a TransportTarget that outlives it. */
int transport_http_new(git_smart_subtransport **out, git_transport *owner, void *target);
int transport_ssh_new(git_smart_subtransport **out, git_transport *owner, void *target);
