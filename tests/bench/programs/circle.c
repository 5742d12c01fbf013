/* Fills every rank's ring with messages, then deadlocks in one circle. Rank 0
 * writes the time at which the last rank got there, and its pid, to the file "blocked". */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    int rank, size, value = 0, sum;
    struct timespec now;

    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    for (int i = 0; i < atoi(argv[1]); i++) {
        MPI_Sendrecv_replace(&value, 1, MPI_INT, rank, i % 16, rank, i % 16, MPI_COMM_WORLD,
                             MPI_STATUS_IGNORE);
    }
    MPI_Reduce(&value, &sum, 1, MPI_INT, MPI_SUM, 0, MPI_COMM_WORLD);
    if (rank == 0) {
        FILE *file = fopen("blocked", "w");

        clock_gettime(CLOCK_REALTIME, &now);
        fprintf(file, "%lld.%09ld %d\n", (long long)now.tv_sec, now.tv_nsec, (int)getpid());
        fclose(file);
    }
    MPI_Recv(&value, 1, MPI_INT, (rank + 1) % size, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    return MPI_Finalize();
}
