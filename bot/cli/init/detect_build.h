/* How to build and test a project, as far as its files tell; for `mpitally init`. */
#pragma once

#include <glib.h>

typedef struct {
    const char *kind; /* static: "CMake" */
    GString *job;     /* the lines of a job's mapping, not indented */
    gboolean has_tests;
} Recipe;

/* NULL with error set where no known build system is there. */
Recipe *recipe_guess(const char *dir, GError **error);
void recipe_free(Recipe *recipe);
/* Appends text as a YAML value, quoted where it has to be. */
void recipe_append_value(GString *yaml, const char *text);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Recipe, recipe_free)
