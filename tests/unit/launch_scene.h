/* Makes the records of a launch from a short script, as the recorder would have written them.
 *
 * Ranks are separated by "|" and their calls by ";". A call is a function without "MPI_", then:
 *   to=R from=R tag=T rtag=T   peers and tags; -1 is any        any      from= was MPI_ANY_SOURCE
 *   n=N type=T rn=N rtype=T    what is sent, and what expected  at=N     buffer, or displacement
 *   root=R op=O comm=2         comm=3 is a window of 40 bytes   times=N  makes it N times
 *   excl, empty, opaque        flags                            ...      it has not returned
 * A wait is for all pending requests. In place of a call can stand: exit, crash, refused, gap,
 * threads (others are awake), brief (blocked for less than a second), spawned, alone (a world of
 * 1), unseen. The line of a rank's nth call is 100 times the rank, plus n. */
#pragma once

#include "mpitally/launch.h"

/* One GBytes for each rank that is seen. */
GPtrArray *launch_scene_records(const char *script);
/* Also saves the records in the folder that LAUNCH_SEEDS names, if any. */
LaunchSet *launch_scene(const char *script);
void launch_scene_resolve(const LaunchFrame *frames, guint count, LaunchPlace *place,
                          gpointer data);
