/* Puts a command's reports together with what it printed. */
#pragma once

#include "mpitally/result.h"

/* Returns reported, with what only printed can know. Takes both. was_stopped says that the command
 * hung or crashed. */
Suite *join_reports(Suite *reported, Suite *printed, int exit_code, gboolean was_stopped);
