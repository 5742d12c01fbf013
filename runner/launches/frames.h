/* Picks the project's own frames out of a backtrace. */
#pragma once

#include "mpitally/launch.h"
#include "runner/launches/symbols.h"

/* For one launch. All is borrowed. */
typedef struct {
    Symbols *symbols;
    const char *root;
    const char *cwd;    /* for Python's relative paths */
    GHashTable *copies; /* the path of a program's copy by its own */
} FrameContext;

/* Both are LaunchResolvers, with a FrameContext. The first only notes addresses for the lookup. */
void frames_want(const LaunchFrame *frames, guint count, LaunchPlace *place, gpointer context);
void frames_resolve(const LaunchFrame *frames, guint count, LaunchPlace *place, gpointer context);
/* The project's frames as Evidence has them, which the caller frees; or NULL. */
char *frames_describe(const GArray *frames, const FrameContext *context);
void frames_clear_place(LaunchPlace *place);

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(LaunchPlace, frames_clear_place)
