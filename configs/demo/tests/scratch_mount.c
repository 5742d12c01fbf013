/* Flaky: it plays a scratch file system that is mounted on first use, too late for that user. */
#include <stdlib.h>
#include <sys/stat.h>

#include "../pario.h"

int main(void)
{
    if (pario_start() == 0) {
        int mounted = mkdir(getenv("SCRATCH"), 0777) != 0;
        CHECK_EQUAL(mounted, 1);
    }
    return pario_finish();
}
