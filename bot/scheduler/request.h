/* What a build folder is told: its request, and each suite run. */
#pragma once

#include "bot/model/build.h"
#include "bot/model/run.h"
#include "bot/scheduler/context.h"
#include "mpitally/build_dir.h"

/* All borrowed. For a probe of the host, all but host and dir are NULL. */
typedef struct {
    const Run *run;
    const Job *job;
    const JobConfig *config;
    const Build *build;
    const HostSpec *host;
    const char *dir;
} BuildContext;

gboolean request_write(const StepContext *step, const BuildContext *context, GError **error);
/* Writes the suite run that the build has under way. */
gboolean request_write_suite_run(const StepContext *step, const Build *build, const char *dir,
                                 GError **error);
