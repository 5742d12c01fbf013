/* Atomic writes, locks, and removal of folders that a job has had its hands on. */
#include "mpitally/util/files.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "mpitally/util/crash_point.h"
#include "mpitally/util/error.h"
#include "runner/util/remove_tree.h"

#define WORKING_ROOM_BYTES ((gint64)64 << 20)
#define WORKING_ROOM_INODES 1000

gboolean files_make_dir(const char *path, GError **error)
{
    return g_mkdir_with_parents(path, 0777) == 0 ||
           error_errno(error, "cannot make the folder %s", path);
}

gboolean files_remove_tree(const char *path, GError **error)
{
    return tree_remove(path) || error_errno(error, "cannot remove %s", path);
}

gboolean files_has_room(const char *dir, gint64 bytes)
{
    struct statvfs disk;

    if (statvfs(dir, &disk) != 0 || disk.f_blocks == 0)
        return TRUE;
    gint64 least = MIN(WORKING_ROOM_BYTES, (gint64)(disk.f_blocks * disk.f_frsize / 8));
    if (disk.f_favail < MIN(WORKING_ROOM_INODES, disk.f_files / 8))
        return FALSE;
    return (gint64)(disk.f_bavail * disk.f_frsize) >= MAX(bytes, least);
}

NewFile *new_file_open(const char *path, GError **error)
{
    g_autofree char *temporary = g_strconcat(path, ".tmp-XXXXXX", NULL);
    int fd = g_mkstemp_full(temporary, O_WRONLY | O_CLOEXEC, 0666);

    if (fd < 0) {
        error_errno(error, "cannot write %s", path);
        return NULL;
    }
    NewFile *file = g_new0(NewFile, 1);
    file->stream = fdopen(fd, "w");
    file->path = g_strdup(path);
    file->temporary = g_steal_pointer(&temporary);
    return file;
}

gboolean new_file_commit(NewFile *file, GError **error)
{
    gboolean written = fflush(file->stream) == 0 && !ferror(file->stream);

    if (fclose(g_steal_pointer(&file->stream)) != 0 || !written ||
        rename(file->temporary, file->path) != 0)
        return error_errno(error, "cannot write %s", file->path);
    g_clear_pointer(&file->temporary, g_free);
    crash_point();
    return TRUE;
}

void new_file_free(NewFile *file)
{
    if (!file)
        return;
    if (file->stream)
        fclose(file->stream);
    if (file->temporary)
        unlink(file->temporary);
    g_free(file->temporary);
    g_free(file->path);
    g_free(file);
}

gboolean files_write(const char *path, const char *bytes, gssize len, GError **error)
{
    g_autoptr(NewFile) file = new_file_open(path, error);

    if (!file)
        return FALSE;
    fwrite(bytes, 1, len < 0 ? strlen(bytes) : (gsize)len, file->stream);
    return new_file_commit(file, error);
}

gboolean files_write_json(const char *path, const cJSON *json, GError **error)
{
    g_autofree char *text = json_print(json);
    return files_write(path, text, -1, error);
}

cJSON *files_read_json(const char *path, GError **error)
{
    g_autofree char *text = NULL;
    gsize len = 0;

    if (!g_file_get_contents(path, &text, &len, error))
        return NULL;
    cJSON *json = json_parse(text, len, error);
    if (!json)
        g_prefix_error(error, "%s: ", path);
    return json;
}

char *files_read_secret(const char *path, GError **error)
{
    g_autofree char *text = NULL;

    if (!g_file_get_contents(path, &text, NULL, error))
        return NULL;
    char *secret = g_strstrip(text + (g_str_has_prefix(text, "\xef\xbb\xbf") ? 3 : 0));
    if (!*secret) {
        error_input(error, "%s is empty", path);
        return NULL;
    }
    return g_strdup(secret);
}

/* These locks belong to the open file, so threads exclude each other too, and they can be looked at
 * without being taken. */
int files_lock(const char *path, gboolean wait, GError **error)
{
    struct flock lock = {.l_type = F_WRLCK};
    int fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0666);

    if (fd >= 0 && TEMP_FAILURE_RETRY(fcntl(fd, wait ? F_OFD_SETLKW : F_OFD_SETLK, &lock)) == 0)
        return fd;
    if (fd < 0 || (errno != EAGAIN && errno != EACCES))
        error_errno(error, "cannot lock %s", path);
    if (fd >= 0)
        close(fd);
    return -1;
}

gboolean files_is_locked(const char *path)
{
    struct flock lock = {.l_type = F_RDLCK};
    int fd = open(path, O_RDONLY | O_CLOEXEC);

    if (fd < 0)
        return FALSE;
    gboolean locked = fcntl(fd, F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
    close(fd);
    return locked;
}

const char *files_self(void)
{
    return "/proc/self/exe";
}
