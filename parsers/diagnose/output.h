/* Who wrote a line of output. Each takes text that ends in a NUL. */
#pragma once

#include <glib.h>

/* A compiler's or a linker's error, but not one of configure's trials. */
gboolean output_is_compiler_error(const char *line);
/* A remark of an MPI library, a launcher or a transport, which passing tests print too. */
gboolean output_is_of_library(const char *line);
/* A line of a backtrace. */
gboolean output_is_frame(const char *line);
