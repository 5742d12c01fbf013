/* Which builds can stand in for each other. The caller frees each key. */
#pragma once

#include "bot/config/config.h"
#include "bot/model/build.h"
#include "bot/model/run.h"

/* Equal for builds of the same code, by the same scripts, for the same subject. The runner adds
 * the host. */
char *build_key(const Run *run, const Job *job, const JobConfig *config, Side side,
                const char *commit);
/* That of the build which an incremental one starts from; NULL where it starts from none. */
char *build_key_of_base(const Run *run, const Job *job, const JobConfig *config, Side side);
