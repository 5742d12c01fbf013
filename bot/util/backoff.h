/* The backoff is shared with the runner. */
#pragma once

#include "mpitally/util/backoff.h"
