/* Preallocating less than a file has must not shrink it. */
#include "../pario.h"

int main(void)
{
    int rank = pario_start();
    MPI_Offset size = 0;

    if (rank == 1) {
        MPI_File file = pario_open(MPI_COMM_SELF, "preallocate.dat");
        MPI_File_set_size(file, 100);
        pario_preallocate(file, 10);
        MPI_File_get_size(file, &size);
        CHECK_EQUAL(size, 100);
        MPI_File_close(&file);
    }
    return pario_finish();
}
