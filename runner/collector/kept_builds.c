/* Removes a host's kept builds between jobs. Its agent drops the expired ones at each job, so
 * another machine is visited only once all of them have expired. */
#include <unistd.h>

#include "mpitally/util/clock.h"
#include "mpitally/util/files.h"
#include "mpitally/util/text.h"
#include "runner/collector/internal.h"

#define NOTE "kept.json"
#define REMOVE_TIMEOUT_MS ((gint64)5 * 60 * 1000)
#define REMOVED_MARK "mpitally-removed "

void kept_builds_note(const Host *host)
{
    g_autofree char *path = g_build_filename(host->keep_dir, NOTE, NULL);
    g_autofree char *dir = kept_builds_dir(host);
    g_autoptr(cJSON) before = files_read_json(path, NULL);
    g_autoptr(cJSON) note = cJSON_CreateObject();
    gint64 expires_ms = clock_now_ms() + host->request->max_age_ms + 1000;

    json_add_string(note, "dir", dir);
    json_add_int(note, "expires_ms", MAX(expires_ms, json_int(before, "expires_ms", 0)));
    files_write_json(path, note, NULL);
}

static gboolean remove_files(Host *host, const char *dir, KeptBuildsWhich which, gboolean dry_run,
                             GPtrArray *removed, GError **error)
{
    g_autofree char *word = text_shell_word(dir);
    /* A kept build's time of modification is when it expires. */
    g_autofree char *script = g_strdup_printf(
        "[ ! -d %s ] || find %s -type f %s %s -printf '\\n" REMOVED_MARK "%%p\\n'", word, word,
        which == KEPT_BUILDS_ALL ? "" : "! -newermt now", dry_run ? "" : "-delete");
    g_auto(HostReply) reply = {0};

    if (!host_script(host, script, NULL, REMOVE_TIMEOUT_MS, &reply, error))
        return FALSE;
    g_auto(GStrv) lines = g_strsplit(reply.out, "\n", -1);
    for (char **line = lines; *line; line++) {
        if (!g_str_has_prefix(*line, REMOVED_MARK))
            continue;
        g_autofree char *path = text_clean(*line + strlen(REMOVED_MARK), -1);
        g_ptr_array_add(removed, host->spec->address
                                     ? g_strconcat(host->spec->address, ":", path, NULL)
                                     : g_steal_pointer(&path));
    }
    if (reply.status == 0)
        return TRUE;
    g_autofree char *cause = child_complaint(reply.err, "find failed");
    return host_fail(error, HOST_UNFIT, "%s", cause);
}

gboolean kept_builds_remove(const HostSpec *spec, const char *state_dir, KeptBuildsWhich which,
                            gboolean dry_run, GPtrArray *removed, GError **error)
{
    g_autofree char *keep_dir = host_keep_dir(state_dir, spec);
    g_autofree char *path = g_build_filename(keep_dir, NOTE, NULL);
    g_autoptr(cJSON) note = files_read_json(path, NULL);
    gboolean all_expired = json_int(note, "expires_ms", 0) < clock_now_ms();
    Host host = {.ops = host_ops(spec->kind),
                 .request = &(BuildRequest){.id = "gc"},
                 .spec = spec,
                 .dir = keep_dir,
                 .keep_dir = keep_dir,
                 .news_fd = -1};

    if (!json_string(note, "dir") || host.ops->caps.runs_whole_job)
        return TRUE;
    if (spec->address && which != KEPT_BUILDS_ALL && !all_expired)
        return TRUE;
    if (!remove_files(&host, json_string(note, "dir"), which, dry_run, removed, error)) {
        g_prefix_error(error, "the kept builds of %s stay: ", spec->name);
        return FALSE;
    }
    if (all_expired && !dry_run)
        unlink(path);
    return TRUE;
}

char *kept_builds_in_state(const HostSpec *host, const char *state_dir)
{
    g_autofree char *keep_dir = host_keep_dir(state_dir, host);
    return g_build_filename(keep_dir, KEPT_BUILDS_DIR, NULL);
}
