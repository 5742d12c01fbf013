/* The grammar of single lines of HDF5's test programs. */
#pragma once

#include "parsers/builder/suite_builder.h"

#define TITLE_COLUMNS 70
#define DIAGNOSIS "HDF5-DIAG: "

/* Returns where the outcome starts, or NULL. */
const char *hdf5_find_outcome(Span text, TestStatus *status);
/* Whether a title is laid out to take an outcome. */
gboolean hdf5_is_padded(Span line);
/* Where a line's title ends, and an outcome or the test's output starts. */
const char *hdf5_title_end(Span line);
/* Whether the trimmed line is a program's last word. */
gboolean hdf5_is_bad_ending(Span text);
gboolean hdf5_is_good_ending(Span text);
