/* Fills a mirror, from a folder or over the network. */
#include "runner/checkout/internal.h"

gboolean mirror_update(Mirror *mirror, const char *const *names, git_oid *ids, GError **error)
{
    for (guint i = 0; names[i]; i++)
        ids[i] = (git_oid){{0}};
    return (mirror->folder ? folder_update : network_update)(mirror, names, ids, error);
}

gboolean mirror_seek(Mirror *mirror, const git_oid *commit, GError **error)
{
    if (mirror->folder)
        return folder_update(mirror, (const char *[]){NULL}, NULL, error) &&
               folder_import(mirror, commit, error);
    if (mirror_has(mirror, commit) || url_folder(mirror->address))
        return TRUE;
    return network_seek(mirror, commit, error);
}
