/* What every call of the system's ssh is told. */
#pragma once

#include <glib.h>

/* Appends new strings: the options that beat a configuration meant for a person at a terminal. The
 * first value of an option counts, so those that are added earlier beat these. */
void ssh_options_add_unattended(GPtrArray *argv);
