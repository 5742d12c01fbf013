/* The part of Jenkins's remote API that is needed outside a Jenkins host. */
#pragma once

#include "mpitally/spec.h"

/* Queues a build with these NAME=VALUE parameters, of which MPITALLY_ID must be one and unique.
 * With may_repeat, an earlier call may have worked, and it looks for that build first; it can find
 * it only where the job declares MPITALLY_ID. An ERROR_INPUT is a refusal; an ERROR_SERVICE may
 * pass, and the request may have arrived. */
gboolean jenkins_trigger(const JenkinsSpec *spec, char *const *parameters, gboolean may_repeat,
                         GError **error);
