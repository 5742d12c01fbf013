/* The kinds of host. */
#include "runner/hosts/host.h"

extern const HostOps host_local, host_ssh, host_slurm, host_jenkins, host_batch;

const HostOps *host_ops(HostKind kind)
{
    static const HostOps *const rows[] = {
        [HOST_LOCAL] = &host_local,     [HOST_SSH] = &host_ssh,     [HOST_SLURM] = &host_slurm,
        [HOST_JENKINS] = &host_jenkins, [HOST_BATCH] = &host_batch,
    };
    return rows[kind];
}

const HostCaps *host_caps(const HostSpec *host)
{
    return &host_ops(host->kind)->caps;
}
