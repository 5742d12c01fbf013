/* Files that survive a killed writer, and folders that hold a stranger's work. */
#pragma once

#include <glib.h>
#include <stdio.h>

#include "mpitally/util/json.h"

G_DEFINE_AUTOPTR_CLEANUP_FUNC(FILE, fclose)

/* Makes the folder and its parents. */
gboolean files_make_dir(const char *path, GError **error);
/* Removes a file or a whole folder, also one that a job made unwritable. Follows no link, and what
 * is absent counts as removed. */
gboolean files_remove_tree(const char *path, GError **error);
/* Whether that folder's disk has this many bytes free, and at least enough to work in: 64 MiB and
 * 1,000 inodes, or an eighth of a small disk. TRUE where it does not tell. */
gboolean files_has_room(const char *dir, gint64 bytes);

/* A file that appears whole or not at all: write to the stream, then commit. */
typedef struct {
    FILE *stream;
    char *path;
    char *temporary;
} NewFile;

NewFile *new_file_open(const char *path, GError **error);
/* Reports any earlier write error, and renames the file into place. */
gboolean new_file_commit(NewFile *file, GError **error);
/* Discards the file unless it was committed. Accepts NULL. */
void new_file_free(NewFile *file);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(NewFile, new_file_free)

/* These write through a NewFile. A len of -1 means up to the NUL. */
gboolean files_write(const char *path, const char *bytes, gssize len, GError **error);
gboolean files_write_json(const char *path, const cJSON *json, GError **error);
/* Returns a document that the caller frees, or NULL with error set. */
cJSON *files_read_json(const char *path, GError **error);
/* A token or password without the white space around it; an empty file is an error. */
char *files_read_secret(const char *path, GError **error);

/* Takes the lock that the file stands for, and holds it until the descriptor is closed or the
 * process ends. Returns the descriptor; or -1, with error set unless someone else holds it. */
int files_lock(const char *path, gboolean wait, GError **error);
/* Whether anyone holds that lock. Needs only the right to read the file. */
gboolean files_is_locked(const char *path);

/* Borrowed: the path that starts this very program again, even after an upgrade replaced it. */
const char *files_self(void);
