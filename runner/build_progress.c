/* The file "progress" of a build folder: what the collector is doing, and what it has seen. */
#include "mpitally/util/files.h"
#include "runner/build_dir_internal.h"

static cJSON *failures_to_json(const Suite *failures)
{
    cJSON *array = cJSON_CreateArray();

    for (guint i = 0; failures && i < failures->tests->len; i++) {
        const Test *test = failures->tests->pdata[i];
        cJSON *item = cJSON_CreateObject();

        json_add_string(item, "group", test->group);
        json_add_string(item, "name", test->name);
        cJSON_AddBoolToObject(item, "error", test->status == TEST_ERROR);
        evidence_to_json(test->evidence, item);
        cJSON_AddItemToArray(array, item);
    }
    return array;
}

static Suite *failures_from_json(const cJSON *array)
{
    Suite *failures = NULL;
    const cJSON *item;

    cJSON_ArrayForEach (item, array) {
        const char *name = json_string(item, "name");

        if (!name)
            continue;
        if (!failures)
            failures = suite_new(NULL);
        Test *test = suite_add(failures, json_string(item, "group"), name,
                               json_bool(item, "error") ? TEST_ERROR : TEST_FAILED);
        evidence_from_json(test_evidence(test), item);
    }
    return failures;
}

void build_dir_write_progress(const char *dir, const BuildProgress *progress)
{
    g_autofree char *path = g_build_filename(dir, "progress", NULL);
    g_autoptr(cJSON) json = cJSON_CreateObject();

    json_add_int(json, "task", progress->number);
    json_add_string(json, "phase", progress->phase);
    cJSON_AddItemToObject(json, "counts", counts_to_json(progress->counts));
    json_add_int(json, "planned", progress->planned);
    json_add_strv(json, "running", progress->running);
    cJSON_AddItemToObject(json, "failures", failures_to_json(progress->failures));
    files_write_json(path, json, NULL);
}

BuildProgress *build_dir_read_progress(const char *dir)
{
    g_autofree char *path = g_build_filename(dir, "progress", NULL);
    g_autoptr(cJSON) json = files_read_json(path, NULL);

    if (!json_string(json, "phase"))
        return NULL;
    BuildProgress *progress = g_new0(BuildProgress, 1);
    progress->number = (int)json_int(json, "task", 0);
    progress->phase = g_strdup(json_string(json, "phase"));
    for (TestStatus status = 0; status < TEST_STATUS_COUNT; status++)
        progress->counts[status] = json_int(json_get(json, "counts"), test_status_name(status), 0);
    progress->planned = (guint)json_int(json, "planned", 0);
    progress->running = json_strv(json, "running");
    progress->failures = failures_from_json(json_get(json, "failures"));
    return progress;
}

guint build_progress_done(const BuildProgress *progress)
{
    guint done = 0;

    for (TestStatus status = 0; status < TEST_STATUS_COUNT; status++)
        done += progress->counts[status];
    return done;
}

void build_progress_free(BuildProgress *progress)
{
    if (!progress)
        return;
    g_free(progress->phase);
    g_strfreev(progress->running);
    suite_free(progress->failures);
    g_free(progress);
}
