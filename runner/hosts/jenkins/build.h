/* One job as one Jenkins build. What has been done is kept in the build folder, so that a new
 * process takes up the same build. */
#pragma once

#include "mpitally/build_dir.h"

typedef struct JenkinsBuild JenkinsBuild;

/* The request is borrowed. Does nothing yet. */
JenkinsBuild *jenkins_build_new(const char *dir, const BuildRequest *request);
void jenkins_build_free(JenkinsBuild *build);
/* Takes the next steps that need no waiting. Returns the result of the build, which the caller
 * frees, or NULL while there is none. */
CollectorResult *jenkins_build_poll(JenkinsBuild *build);
/* Borrowed: what it is waiting for. */
const char *jenkins_build_phase(const JenkinsBuild *build);
/* Asks Jenkins to end it. TRUE once it has ended, or nothing more can be done; else call again. */
gboolean jenkins_build_stop(JenkinsBuild *build);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(JenkinsBuild, jenkins_build_free)
