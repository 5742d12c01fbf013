/* Whether a folder is on a network file system. SQLite's write-ahead log needs shared memory and
 * locks that those do not keep in step. */
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include "bot/store/internal.h"
#include "mpitally/util/error.h"
#include "mpitally/util/files.h"

/* By name, since statfs gives one type for all of FUSE, local ones included. */
static const char *const network_types[] = {
    "nfs",       "nfs4",        "cifs",       "smb3",           "afs",
    "lustre",    "gpfs",        "ceph",       "beegfs",         "panfs",
    "wekafs",    "pvfs2",       "fuse.sshfs", "fuse.glusterfs", "fuse.ceph-fuse",
    "fuse.daos", "fuse.rclone", "fuse.s3fs",  "fuse.gcsfuse",   NULL};

/* The caller frees it; NULL where it cannot be learnt. */
static char *mount_type(const char *dir)
{
    g_autoptr(FILE) mounts = fopen("/proc/self/mountinfo", "re");
    g_autofree char *line = NULL;
    size_t room = 0;
    struct stat info;

    if (!mounts || stat(dir, &info) != 0)
        return NULL;
    g_autofree char *device = g_strdup_printf("%u:%u", major(info.st_dev), minor(info.st_dev));
    while (getline(&line, &room, mounts) > 0) {
        /* ID PARENT DEVICE ... - TYPE ..., with the spaces in paths escaped */
        g_auto(GStrv) fields = g_strsplit(line, " ", 4);
        const char *type = strstr(line, " - ");
        if (type && g_strv_length(fields) == 4 && strcmp(fields[2], device) == 0)
            return g_strndup(type + 3, strcspn(type + 3, " "));
    }
    return NULL;
}

gboolean filesystem_check_local(const char *dir, GError **error)
{
    g_autofree char *type = mount_type(dir);

    return !type || !g_strv_contains(network_types, type) ||
           error_input(error,
                       "%s is on a network file system (%s), where SQLite's write-ahead log is "
                       "unsafe; set state_dir to a folder on a local disk",
                       dir, type);
}
