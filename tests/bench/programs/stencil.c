/* A typical small test: relaxes a line of cells, with a halo exchange and a reduction each step. */
#include <mpi.h>

#define CELLS 200000
#define STEPS 200

static double cells[2][CELLS + 2];

int main(int argc, char **argv)
{
    int rank, size;
    double total = 0;

    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    int left = (rank + size - 1) % size, right = (rank + 1) % size;
    for (int i = 1; i <= CELLS; i++)
        cells[0][i] = 1 + (i + rank) % 2;
    for (int step = 0; step < STEPS; step++) {
        double *old = cells[step % 2], *new = cells[1 - step % 2];

        MPI_Sendrecv(&old[1], 1, MPI_DOUBLE, left, 0, &old[CELLS + 1], 1, MPI_DOUBLE, right, 0,
                     MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        MPI_Sendrecv(&old[CELLS], 1, MPI_DOUBLE, right, 1, &old[0], 1, MPI_DOUBLE, left, 1,
                     MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        for (int i = 1; i <= CELLS; i++)
            new[i] = (old[i - 1] + old[i] + old[i + 1]) / 3;
        MPI_Allreduce(&new[1], &total, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    }
    MPI_Finalize();
    return total < size;
}
