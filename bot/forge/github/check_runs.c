/* GitHub's check runs, which only an App can write. */
#include "bot/forge/decode.h"

#include <string.h>

#include "bot/forge/rest.h"
#include "mpitally/util/text.h"

#define MAX_TITLE_CHARS 255
#define MAX_MESSAGE_BYTES 8192
#define MAX_SUMMARY_BYTES 65535

gboolean forge_takes_checks(Forge *forge, const char *repo)
{
    return forge->rest && forge->rest->app_logins &&
           g_strcmp0(app_permission(forge->rest->app_logins, repo, "checks"), "write") == 0;
}

/* Never "neutral" or "skipped": both would satisfy a required check. */
static const char *conclusion_of(const CommitStatus *status)
{
    if (status->state == STATUS_SUCCESS)
        return "success";
    return status->cancelled ? "cancelled" : "failure";
}

static cJSON *annotation_json(const Annotation *annotation)
{
    cJSON *json = cJSON_CreateObject();
    g_autofree char *title = forge_short_text(annotation->title, MAX_TITLE_CHARS);
    g_autofree char *clipped = text_clip(annotation->message, -1, MAX_MESSAGE_BYTES);
    g_autofree char *message = forge_narrow_text(clipped);

    json_add_string(json, "path", annotation->path);
    json_add_int(json, "start_line", MAX(annotation->line, 1));
    json_add_int(json, "end_line", MAX(annotation->line, 1));
    json_add_string(json, "annotation_level", annotation->blocking ? "failure" : "warning");
    json_add_string(json, "title", title);
    json_add_string(json, "message", *message ? message : "failed");
    return json;
}

/* An update appends to the annotations, so they go only once. Sets how many there then are. */
static cJSON *output_json(const CommitStatus *status, guint *sent)
{
    cJSON *output = cJSON_CreateObject();
    g_autofree char *title = forge_short_text(status->description, MAX_TITLE_CHARS);
    g_autofree char *quoted = text_markdown_code(title, -1, FALSE);
    gboolean fits = status->summary && strlen(status->summary) <= MAX_SUMMARY_BYTES;
    guint count = status->annotations->len;

    json_add_string(output, "title", *title ? title : status_state_name(status->state));
    json_add_string(output, "summary", fits ? status->summary : quoted);
    if (status->state == STATUS_PENDING || *sent > 0 || count == 0)
        return output;
    cJSON *annotations = cJSON_AddArrayToObject(output, "annotations");
    for (; *sent < MIN(count, FORGE_MAX_ANNOTATIONS); ++*sent)
        cJSON_AddItemToArray(annotations, annotation_json(status->annotations->pdata[*sent]));
    return output;
}

gboolean check_run_put(Forge *forge, const char *repo, const CommitStatus *status, CheckRun *run,
                       GError **error)
{
    g_autofree char *url =
        rest_url(forge, repo, run->id ? "/check-runs/{n}" : "/check-runs", run->id);
    g_autoptr(cJSON) body = cJSON_CreateObject();
    gboolean pending = status->state == STATUS_PENDING;
    guint annotations = run->annotations;

    if (!run->id) {
        json_add_string(body, "name", status->context);
        json_add_string(body, "head_sha", status->sha);
        json_add_string(body, "external_id", run->external_id);
    }
    json_add_string(body, "status", pending ? "in_progress" : "completed");
    if (!pending)
        json_add_string(body, "conclusion", conclusion_of(status));
    if (status->url)
        json_add_string(body, "details_url", status->url);
    cJSON_AddItemToObject(body, "output", output_json(status, &annotations));

    g_autoptr(cJSON) reply = rest_write(forge, run->id ? "PATCH" : "POST", repo, url, body, error);
    if (!reply)
        return FALSE;
    if (json_int(reply, "id", 0) <= 0)
        return forge_fail(error, FORGE_MAYBE, "the forge's reply to a check run has no id");
    run->id = json_int(reply, "id", 0);
    run->annotations = annotations;
    return TRUE;
}

static gboolean check_run_shows(const cJSON *run, const CommitStatus *status)
{
    guint no_annotations = 1;
    g_autoptr(cJSON) wanted = output_json(status, &no_annotations);
    const cJSON *output = json_get(run, "output");

    if (status->state == STATUS_PENDING)
        return !json_string(run, "conclusion");
    return g_strcmp0(json_string(run, "conclusion"), conclusion_of(status)) == 0 &&
           g_strcmp0(json_string(output, "title"), json_string(wanted, "title")) == 0 &&
           g_strcmp0(json_string(output, "summary"), json_string(wanted, "summary")) == 0;
}

gboolean forge_find_check(Forge *forge, const char *repo, const CommitStatus *status, CheckRun *run,
                          GError **error)
{
    if (forge->dry_run)
        return TRUE;
    g_autofree char *url =
        rest_url(forge, repo, "/commits/{s}/check-runs?check_name={s}&filter=all", status->sha,
                 status->context);
    g_autoptr(cJSON) all = rest_list(forge, repo, url, "check_runs", error);
    const cJSON *found = decode_find(all, "external_id", run->external_id);

    if (found) {
        run->id = json_int(found, "id", 0);
        run->annotations = json_int(json_get(found, "output"), "annotations_count", 0);
        run->shown = check_run_shows(found, status);
    }
    return forge_note_failure(forge, all != NULL);
}
