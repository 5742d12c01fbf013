/* Shared with the agent, and so on libc alone. */
#pragma once

#include <stdbool.h>

/* Removes a file or a whole folder, also one that a job made unwritable or nested without end.
 * Follows no link, and what is absent counts as removed. False with errno set. */
bool tree_remove(const char *path);
