/* How to build and test a project, as far as its files tell; for `mpitally init`. */
#pragma once

#include "bot/cli/init/project.h"

/* NULL with error set where no known build system is there. */
DetectedBuild *detect_build(const char *dir, GError **error);
void detected_build_free(DetectedBuild *build);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(DetectedBuild, detected_build_free)
