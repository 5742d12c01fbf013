/* Artifacts. Their names come from the job, so none may lead out of the artifacts folder. */
#include "runner/agent_client/artifacts.h"

#include <string.h>

#include "mpitally/util/files.h"
#include "mpitally/util/text.h"

#define SEARCH_MS ((gint64)5 * 60 * 1000)

/* NULL where the name cannot be used, as when a file has taken a folder's place. */
static NewFile *open_artifact(const char *top, const char *name)
{
    g_autofree char *clean = text_clean(name, -1);
    g_auto(GStrv) parts = g_strsplit(clean, "/", -1);
    g_autoptr(GString) path = g_string_new(top);

    for (char **part = parts; *part; part++) {
        if (**part && strcmp(*part, ".") != 0 && strcmp(*part, "..") != 0)
            g_string_append_printf(path, "/%s", *part);
    }
    g_autofree char *parent = g_path_get_dirname(path->str);
    return path->len > strlen(top) && files_make_dir(parent, NULL) ? new_file_open(path->str, NULL)
                                                                   : NULL;
}

static void close_artifact(NewFile **file, GString *refused)
{
    g_autoptr(GError) error = NULL;

    if (*file && !new_file_commit(*file, &error))
        g_string_append_printf(refused, "%s\n", error->message);
    g_clear_pointer(file, new_file_free);
}

gboolean artifacts_fetch(AgentConnection *connection, char *const *globs, const char *dir,
                         GError **error)
{
    g_autofree char *top = build_dir_artifacts(dir);
    g_autoptr(GString) request = g_string_new(NULL);
    g_autoptr(GString) body = g_string_new(NULL);
    g_autoptr(GString) refused = g_string_new(NULL);
    g_autoptr(NewFile) file = NULL;
    Record record;

    for (; *globs; globs++)
        g_string_append_len(request, *globs, (gssize)strlen(*globs) + 1);
    if (!connection_ask(connection, REQUEST_FETCH, request->str, request->len, SEARCH_MS, &record,
                        body, error))
        return FALSE;
    while (record.type != REPLY_OK) {
        if (record.type != RECORD_DATA)
            close_artifact(&file, refused);
        else if (file)
            fwrite(body->str, 1, body->len, file->stream);
        if (record.type == RECORD_MISSING)
            g_string_append_printf(refused, "%s\n", body->str);
        if (record.type == RECORD_FILE && !(file = open_artifact(top, body->str)))
            g_string_append_printf(refused, "%s could not be written\n", body->str);
        if (!connection_receive(connection, SEARCH_MS, &record, body, error))
            return FALSE;
    }
    close_artifact(&file, refused);

    g_autofree char *list = g_build_filename(top, "NOT-KEPT.txt", NULL);
    g_autofree char *text = text_clean(refused->str, -1);
    return !*text || (files_make_dir(top, error) && files_write(list, text, -1, error));
}
