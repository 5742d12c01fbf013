/* Half of the ranks can open a file while the others wait. */
#include "../pario.h"

int main(void)
{
    int rank = pario_start();
    MPI_Comm half = MPI_COMM_NULL;

    MPI_Comm_split(MPI_COMM_WORLD, rank % 2, rank, &half);
    if (rank % 2 == 0) {
        MPI_File file = pario_open(half, "split.dat");
        MPI_File_close(&file);
    }
    MPI_Barrier(MPI_COMM_WORLD);
    return pario_finish();
}
