/* The collector's side of a build folder; the scheduler's is in mpitally/build_dir.h. */
#pragma once

#include "mpitally/build_dir.h"

/* In a host's workdir. */
#define KEPT_BUILDS_DIR "builds"

#define MARK_FINISH "finish"
#define MARK_KEEP_ARTIFACTS "keep-artifacts"
#define MARK_CANCEL "cancel"
#define MARK_CLEANED "cleaned.note"
#define MARK_ENDED "ended"

/* Whether the folder has a file of that name; and making an empty one. */
gboolean build_dir_has(const char *dir, const char *name);
gboolean build_dir_mark(const char *dir, const char *name, GError **error);
/* The folder that holds the tree and the sources, which the caller frees. */
char *build_dir_host(const char *dir);

/* Whether a kept build may serve it, and its own is kept. */
gboolean build_request_is_kept(const BuildRequest *request);

gboolean build_dir_has_suite(const char *dir, int number);

gboolean build_dir_write_result(const char *dir, int number, const CollectorResult *result,
                                GError **error);
/* As build_dir_read_result, but without the suite. */
CollectorResult *build_dir_read_outcome(const char *dir, int number, GError **error);
/* A failure is passed over. */
void build_dir_write_progress(const char *dir, const BuildProgress *progress);
