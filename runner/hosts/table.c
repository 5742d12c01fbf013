/* The kinds of host. */
#include "runner/hosts/host.h"

/* clang-format off */
#define KINDS(ROW) \
    ROW(HOST_LOCAL, local) \
    ROW(HOST_SSH, ssh) \
    ROW(HOST_SLURM, slurm) \
    ROW(HOST_JENKINS, jenkins) \
    /* the end of the list */
/* clang-format on */

#define DECLARE(kind, name) extern const HostOps host_##name;
#define POINT(kind, name) [kind] = &host_##name,

KINDS(DECLARE)

const HostOps *host_ops(HostKind kind)
{
    static const HostOps *const rows[HOST_JENKINS + 1] = {KINDS(POINT)};
    return rows[kind];
}
