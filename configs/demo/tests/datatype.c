/* Has been wrong for a while, on main too: it forgets the padding. */
#include "../pario.h"

int main(void)
{
    MPI_Aint start = 0, extent = 0;

    if (pario_start() == 0) {
        MPI_Type_get_extent(MPI_DOUBLE_INT, &start, &extent);
        CHECK_EQUAL(extent, sizeof(double) + sizeof(int));
    }
    return pario_finish();
}
