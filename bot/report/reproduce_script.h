/* What a contributor pastes into a shell, in a clone, to see a failure. It needs no mpitally. */
#pragma once

#include "bot/config/config.h"
#include "bot/model/report.h"

/* Lines that check out the commit, build it as the job does now, and run the test with its harness.
 * The caller frees them. NULL where repo is NULL or lacks the job or suite, for an import or a
 * working tree, and for a failure that needs the recorder's delays. */
char *reproduce_script(const RepoConfig *repo, const ReportFinding *finding);
