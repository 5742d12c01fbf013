/* How to build and test a project, as far as its files tell; for `mpitally init`. */
#pragma once

#include <glib.h>

typedef struct {
    const char *kind; /* static: "CMake" */
    GString *job;     /* the lines of a job's mapping, not indented */
    gboolean has_tests;
} DetectedBuild;

/* NULL with error set where no known build system is there. */
DetectedBuild *detect_build(const char *dir, GError **error);
void detected_build_free(DetectedBuild *build);
/* Appends text as a YAML value, quoted where it has to be. */
void yaml_append_value(GString *yaml, const char *text);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(DetectedBuild, detected_build_free)
