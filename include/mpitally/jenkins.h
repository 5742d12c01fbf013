/* The part of Jenkins's remote API that is needed outside a Jenkins host. */
#pragma once

#include "mpitally/spec.h"

/* Queues a build with these NAME=VALUE parameters, of which MPITALLY_ID must be one and unique.
 * With may_repeat, an earlier call may have worked, and it looks for that build first. */
gboolean jenkins_trigger(const JenkinsSpec *jenkins, char *const *parameters, gboolean may_repeat,
                         GError **error);
