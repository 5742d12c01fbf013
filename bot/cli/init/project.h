/* A project's own files, and the job that is being written for it. */
#pragma once

#include <glib.h>

#define COMPILED "\\.(c|cc|cpp|cxx|[fF](90)?)$"
#define MAKE_JOBS "-j\"$(nproc)\""

typedef struct {
    const char *kind; /* static: "CMake" */
    GString *job;     /* the lines of a job's mapping, not indented */
    gboolean has_tests;
    GPtrArray *found;    /* of char *: a sentence for each thing that was chosen, with the reason */
    GPtrArray *warnings; /* of char *: what looks wrong, and what to do about it */
} DetectedBuild;

typedef struct {
    const char *dir;
    /* Paths from dir, sorted. Submodules and bundled libraries are among the others. */
    GPtrArray *files, *other_files;
    DetectedBuild *build;
} Project;

/* Fills files and other_files, and warns of submodules that are not there. */
void project_list_files(Project *project);
void project_clear(Project *project);
/* The caller frees it. NULL for a file that is large or cannot be read. */
char *project_read(const Project *project, const char *path);
/* Borrowed, in an array that the caller frees: the files whose path and text fit. text_pattern may
 * be NULL. */
GPtrArray *project_find_all(const Project *project, const GPtrArray *files,
                            const char *path_pattern, const char *text_pattern);
/* Borrowed: the first such of its own files, or NULL. */
const char *project_find(const Project *project, const char *path_pattern,
                         const char *text_pattern);
gboolean project_uses_mpi(const Project *project);
/* Static: MPI's compilers, for a build whose own files do not look for MPI. */
const char *project_compilers(const Project *project, const char *build_files,
                              const char *finds_mpi);

/* Appends text as a YAML value, quoted where it has to be. */
void yaml_append_value(GString *yaml, const char *text);
void project_add(const Project *project, const char *key, const char *format, ...)
    G_GNUC_PRINTF(3, 4);
/* Has every compiler called with these flags. */
void project_add_flags(const Project *project, const char *flags);
/* Both open a suite, whose further keys are added with four spaces before them. dir may be NULL. */
void project_add_suite(const Project *project, const char *name);
void project_add_harness(const Project *project, const char *name, const char *harness,
                         const char *dir);
void project_tell(const Project *project, const char *format, ...) G_GNUC_PRINTF(2, 3);
void project_warn(const Project *project, const char *format, ...) G_GNUC_PRINTF(2, 3);

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Project, project_clear)
