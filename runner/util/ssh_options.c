/* The options with which ssh runs one command and asks nothing. */
#include "mpitally/util/ssh_options.h"

void ssh_options_add_unattended(GPtrArray *argv)
{
    static const char *const options[] = {
        "BatchMode=yes",
        "RequestTTY=no",
        "RemoteCommand=none",
        "ForwardAgent=no",
        "ForwardX11=no",
        "ClearAllForwardings=yes",
        "PermitLocalCommand=no",
        "LogLevel=ERROR",
        /* The rest came with OpenSSH 8.7. This also hides the user's own list, so it has all. */
        "IgnoreUnknown=*",
        "SessionType=default",
        "StdinNull=no",
        "ForkAfterAuthentication=no",
    };

    for (gsize i = 0; i < G_N_ELEMENTS(options); i++)
        g_ptr_array_add(argv, g_strconcat("-o", options[i], NULL));
}
