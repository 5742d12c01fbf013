/* Numbered crash points, in test builds only. */
#pragma once

/* Marks a durable step. With MPITALLY_CRASH_AT=N in the environment of a build that has
 * MPITALLY_CRASH_POINTS defined, the process kills itself at the Nth one that it passes.
 * MPITALLY_CRASH_IN=serve spares the processes of other subcommands. */
#ifdef MPITALLY_CRASH_POINTS
void crash_point(void);
#else
#define crash_point() ((void)0)
#endif
