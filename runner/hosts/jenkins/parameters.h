/* What a Jenkins job is told about a run: the variables of the ghprb plugin, and our own. */
#pragma once

#include "mpitally/build_dir.h"

/* NAME=VALUE, which the caller frees. */
GStrv jenkins_parameters(const BuildRequest *request);
/* Whether a job that declares only these would learn which commit and which cell it is to build.
 * If not, it would test something else and pass. */
gboolean jenkins_parameters_suffice(const BuildRequest *request, char *const *declared,
                                    GError **error);
