/* Uses MPI only if there is one, and asks in both of the usual ways. */
#include <dlfcn.h>
#include <stdio.h>

__attribute__((weak)) int MPI_Init(int *, char ***);

int main(void)
{
    printf("weak %d, dlsym %d\n", MPI_Init != NULL, dlsym(RTLD_DEFAULT, "MPI_Init") != NULL);
    return 0;
}
