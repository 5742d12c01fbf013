/* The job of an autotools project. */
#pragma once

#include "bot/cli/init/project.h"

void detect_autotools(const Project *project);
