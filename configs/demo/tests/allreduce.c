/* Passes everywhere. */
#include "../pario.h"

int main(void)
{
    int rank = pario_start(), size = 0, sum = 0;

    MPI_Comm_size(MPI_COMM_WORLD, &size);
    MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    CHECK_EQUAL(sum, size * (size - 1) / 2);
    return pario_finish();
}
