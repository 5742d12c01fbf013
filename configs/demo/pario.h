/* A very small parallel I/O library, and a check for its tests. */
#pragma once

#include <mpi.h>

/* Opens a scratch file for the ranks of comm. */
MPI_File pario_open(MPI_Comm comm, const char *path);
/* Makes sure that the file has room for size bytes. */
void pario_preallocate(MPI_File file, MPI_Offset size);

/* Counts and reports a difference; pario_finish turns the count into an exit status. */
#define CHECK_EQUAL(got, wanted) pario_check(got, wanted, #got, __FILE__, __LINE__)
void pario_check(long long got, long long wanted, const char *what, const char *file, int line);
int pario_start(void);
int pario_finish(void);
