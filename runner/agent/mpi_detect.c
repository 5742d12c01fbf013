/* Watches which MPI library a rank really uses. The probe vouches only for $MPICC; a program that
 * was built otherwise, such as the system's mpi4py, still runs as N worlds of 1 under another MPI's
 * launcher, and passes. This only looks at /proc, so it changes nothing for the rank. */
#include "runner/agent/agent.h"

#define LIBRARY_MAX_DEPTH 16

typedef enum { LIBRARY_NONE, LIBRARY_FITS, LIBRARY_FOREIGN } Library;

static Library library_of(pid_t pid)
{
    AUTO_BYTES maps = {0};

    if (!proc_load(&maps, pid, "maps") || !maps.len)
        return LIBRARY_NONE;
    bool open_mpi = strstr(maps.data, "/libmpi.so") && strstr(maps.data, "/libopen-pal.so");
    bool mpich = strstr(maps.data, "/libmpich.so") || strstr(maps.data, "/libmpi.so.12");
    if (open_mpi == mpich)
        return LIBRARY_NONE;
    /* Open MPI's launcher speaks only PMIx, as an MPICH can be built to; Hydra speaks only PMI. */
    if (getenv("OMPI_COMM_WORLD_SIZE"))
        return open_mpi || strstr(maps.data, "/libpmix") ? LIBRARY_FITS : LIBRARY_FOREIGN;
    bool hydra = getenv("MPI_LOCALNRANKS") && getenv("PMI_FD") && !getenv("PMIX_RANK");
    return hydra && open_mpi ? LIBRARY_FOREIGN : LIBRARY_FITS;
}

/* What an MPI program starts is its own affair, so the search ends at one. */
static void library_search(LibraryWatch *watch, pid_t pid, int depth)
{
    Library library = pid == watch->user && watch->fits ? LIBRARY_FITS : library_of(pid);

    if (library) {
        watch->several |= watch->user && watch->user != pid;
        watch->user = pid;
        watch->fits |= library == LIBRARY_FITS;
        return;
    }
    AUTO_STRING path = format_new("/proc/%d/task/%d/children", (int)pid, (int)pid);
    AUTO_BYTES children = {0};
    if (depth == LIBRARY_MAX_DEPTH || !bytes_load(&children, path))
        return;
    char *at = children.data;
    for (pid_t child; at && (child = (pid_t)strtol(at, &at, 10)) > 0;)
        library_search(watch, child, depth + 1);
}

int library_look(LibraryWatch *watch, pid_t rank)
{
    library_search(watch, rank, 0);
    return (watch->user && !watch->fits ? RANK_FOREIGN_MPI : 0) |
           (watch->several ? RANK_SEVERAL_PROGRAMS : 0);
}
