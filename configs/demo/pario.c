/* The library that the demo's pull request breaks. */
#include "pario.h"

#include <stdio.h>

static int failures;

MPI_File pario_open(MPI_Comm comm, const char *path)
{
    const int mode = MPI_MODE_CREATE | MPI_MODE_RDWR | MPI_MODE_DELETE_ON_CLOSE;
    MPI_File file = MPI_FILE_NULL;

    MPI_File_open(comm, path, mode, MPI_INFO_NULL, &file);
    return file;
}

void pario_preallocate(MPI_File file, MPI_Offset size)
{
    MPI_Offset now = 0;

    MPI_File_get_size(file, &now);
    MPI_File_set_size(file, size > now ? size : now);
}

void pario_check(long long got, long long wanted, const char *what, const char *file, int line)
{
    if (got == wanted)
        return;
    fprintf(stderr, "%s:%d: error: %s is %lld, expected %lld\n", file, line, what, got, wanted);
    failures++;
}

int pario_start(void)
{
    int rank = 0;

    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    return rank;
}

int pario_finish(void)
{
    MPI_Finalize();
    return failures > 0;
}
