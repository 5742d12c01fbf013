/* What a set knows of a launch beyond its own records. */
#pragma once

#include "mpitally/launch.h"

/* Whether its launcher also started a world of several ranks. A world of one is then a serial
 * program that a rank ran, and that inherited the launcher's variables. */
gboolean launch_shares_launcher_with_world(const Launch *launch);
