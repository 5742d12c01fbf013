/* A build folder's files, for the scheduler and the collector alike.
 *
 *   order.json  N.task  finish  cancel      from the scheduler
 *   N.result  progress  ended  lock         from the collector; also logs/N/, artifacts/, *.note
 *   host/                                   the tree, and on the local host the agent's folder
 *
 * A result is one line of JSON and then its suite, which may be too large to hold as JSON. */
#include "runner/build_dir_internal.h"

#include <errno.h>
#include <string.h>

#include "mpitally/util/error.h"
#include "mpitally/util/files.h"
#include "runner/util/fields.h"

static const Field request_fields[] = {
    FIELD(BuildRequest, id, STRING),
    FIELD(BuildRequest, launcher_only, BOOL),
    FIELD(BuildRequest, env, STRV),
    FIELD(BuildRequest, trusted, BOOL),
    FIELD(BuildRequest, cache_key, STRING),
    FIELD(BuildRequest, state_dir, STRING),
    FIELD(BuildRequest, secrets, STRV),
    FIELD(BuildRequest, build_key, STRING),
    FIELD(BuildRequest, base_key, STRING),
    FIELD(BuildRequest, max_age_ms, INT64),
    {0},
};

static const Field suite_run_fields[] = {
    FIELD(SuiteRequest, suite, STRING),
    FIELD(SuiteRequest, ranks, INT),
    FIELD(SuiteRequest, tests, STRV),
    FIELD(SuiteRequest, pattern, STRING),
    FIELD(SuiteRequest, reset_to, INT),
    FIELD(SuiteRequest, tests_optional, BOOL),
    FIELD(SuiteRequest, shard, INT),
    FIELD(SuiteRequest, shard_count, INT),
    FIELD(SuiteRequest, known_hangs, STRV),
    FIELD(SuiteRequest, shake_seed, INT64),
    {0},
};

static const Field result_fields[] = {
    FIELD(CollectorResult, outcome, INT),
    FIELD(CollectorResult, message, STRING),
    FIELD(CollectorResult, whole, BOOL),
    FIELD(CollectorResult, origin, INT),
    FIELD(CollectorResult, started_ms, INT64),
    FIELD(CollectorResult, duration_ms, INT64),
    FIELD(CollectorResult, list_digest, STRING),
    FIELD(CollectorResult, list_count, INT),
    {0},
};

static char *numbered_path(const char *dir, int number, const char *suffix)
{
    return g_strdup_printf("%s/%d.%s", dir, number, suffix);
}

static gboolean write_json(const char *dir, const char *name, const cJSON *json, GError **error)
{
    g_autofree char *path = g_build_filename(dir, name, NULL);
    return files_write_json(path, json, error);
}

static cJSON *read_json(const char *dir, const char *name, GError **error)
{
    g_autofree char *path = g_build_filename(dir, name, NULL);
    return files_read_json(path, error);
}

gboolean build_dir_has(const char *dir, const char *name)
{
    g_autofree char *path = g_build_filename(dir, name, NULL);
    return g_file_test(path, G_FILE_TEST_EXISTS);
}

gboolean build_dir_mark(const char *dir, const char *name, GError **error)
{
    g_autofree char *path = g_build_filename(dir, name, NULL);
    return files_write(path, "", 0, error);
}

char *build_dir_host(const char *dir)
{
    return g_build_filename(dir, "host", NULL);
}

char *build_dir_tree(const char *dir)
{
    return g_build_filename(dir, "host", "work", NULL);
}

char *build_dir_sources(const char *dir)
{
    return g_build_filename(dir, "host", "sources", NULL);
}

char *build_dir_artifacts(const char *dir)
{
    return g_build_filename(dir, "artifacts", NULL);
}

char *build_dir_log_path(const char *dir, int number, const char *log, int rank)
{
    g_autofree char *key = g_strdup(log ? log : "all");

    /* A key may have come from an imported result. */
    g_strcanon(key, G_CSET_a_2_z G_CSET_DIGITS "-", '_');
    if (rank < 0)
        return g_strdup_printf("%s/logs/%d/%s.log", dir, number, key);
    return g_strdup_printf("%s/logs/%d/%s.rank-%d.log", dir, number, key, rank);
}

gboolean build_dir_create(const char *dir, const BuildRequest *request, GError **error)
{
    g_autoptr(cJSON) json = fields_to_json(request_fields, request);
    g_autofree char *host_dir = build_dir_host(dir);

    cJSON_AddItemToObject(json, "host", host_spec_to_json(request->host));
    if (request->job)
        cJSON_AddItemToObject(json, "job", job_spec_to_json(request->job));
    return files_make_dir(host_dir, error) && write_json(dir, "order.json", json, error);
}

BuildRequest *build_dir_read_request(const char *dir, GError **error)
{
    g_autoptr(cJSON) json = read_json(dir, "order.json", error);

    if (!json)
        return NULL;
    if (!json_string(json, "id") || !json_get(json, "host")) {
        error_service(error, "%s/order.json is not a build's request", dir);
        return NULL;
    }
    BuildRequest *request = fields_new(request_fields, sizeof *request);
    fields_from_json(request_fields, request, json);
    request->host = host_spec_from_json(json_get(json, "host"));
    request->job = json_get(json, "job") ? job_spec_from_json(json_get(json, "job")) : NULL;
    return request;
}

gboolean build_request_is_kept(const BuildRequest *request)
{
    return request->build_key && request->host->keep_builds_bytes > 0 && request->job &&
           request->job->build && !request->launcher_only;
}

void build_request_free(BuildRequest *request)
{
    if (request) {
        host_spec_free(request->host);
        job_spec_free(request->job);
    }
    fields_free(request_fields, request);
}

gboolean build_dir_has_suite(const char *dir, int number)
{
    g_autofree char *path = numbered_path(dir, number, "task");
    return number == 0 || g_file_test(path, G_FILE_TEST_EXISTS);
}

static void add_times(cJSON *json, GHashTable *times)
{
    cJSON *object = cJSON_AddObjectToObject(json, "times");
    GHashTableIter iter;
    gpointer id, ms;

    for (g_hash_table_iter_init(&iter, times); g_hash_table_iter_next(&iter, &id, &ms);)
        json_add_int(object, id, GPOINTER_TO_INT(ms));
}

static GHashTable *read_times(const cJSON *object)
{
    GHashTable *times = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    const cJSON *item;

    cJSON_ArrayForEach (item, object)
        g_hash_table_insert(times, g_strdup(item->string), GINT_TO_POINTER(item->valueint));
    return times;
}

gboolean build_dir_add_suite(const char *dir, int number, const SuiteRequest *suite_run,
                             GError **error)
{
    g_autoptr(cJSON) json = fields_to_json(suite_run_fields, suite_run);
    g_autofree char *path = numbered_path(dir, number, "task");

    if (suite_run->times)
        add_times(json, suite_run->times);
    return files_write_json(path, json, error);
}

SuiteRequest *build_dir_read_suite(const char *dir, int number, GError **error)
{
    g_autofree char *path = numbered_path(dir, number, "task");
    g_autoptr(cJSON) json = files_read_json(path, error);

    if (!json)
        return NULL;
    SuiteRequest *suite_run = g_new0(SuiteRequest, 1);
    fields_from_json(suite_run_fields, suite_run, json);
    if (cJSON_IsObject(json_get(json, "times")))
        suite_run->times = read_times(json_get(json, "times"));
    return suite_run;
}

void suite_request_free(SuiteRequest *suite_run)
{
    if (suite_run)
        g_clear_pointer(&suite_run->times, g_hash_table_unref);
    fields_free(suite_run_fields, suite_run);
}

gboolean build_dir_write_result(const char *dir, int number, const CollectorResult *result,
                                GError **error)
{
    g_autofree char *path = numbered_path(dir, number, "result");
    g_autoptr(NewFile) file = new_file_open(path, error);
    g_autoptr(cJSON) json = fields_to_json(result_fields, result);

    if (!file)
        return FALSE;
    cJSON_AddBoolToObject(json, "has_suite", result->suite != NULL);
    g_autofree char *line = json_print(json);
    fprintf(file->stream, "%s\n", line);
    if (result->suite)
        suite_write_json(result->suite, file->stream);
    return new_file_commit(file, error);
}

static CollectorResult *read_result(FILE *file, gboolean with_suite, GError **error)
{
    g_autofree char *line = NULL;
    size_t room = 0;
    gssize len = getline(&line, &room, file);
    g_autoptr(cJSON) json = json_parse(len > 0 ? line : "", MAX(len, 0), error);

    if (!json)
        return NULL;
    gint64 outcome = json_int(json, "outcome", -1);
    if (outcome < OUTCOME_DONE || outcome > OUTCOME_CANCELLED) {
        error_service(error, "it has no outcome");
        return NULL;
    }
    g_autoptr(CollectorResult) result = g_new0(CollectorResult, 1);
    fields_from_json(result_fields, result, json);
    if (with_suite && json_bool(json, "has_suite") &&
        !(result->suite = suite_read_json(file, error)))
        return NULL;
    return g_steal_pointer(&result);
}

static CollectorResult *open_result(const char *dir, int number, gboolean with_suite,
                                    GError **error)
{
    g_autofree char *path = numbered_path(dir, number, "result");
    g_autoptr(FILE) file = fopen(path, "re");

    if (!file) {
        if (errno != ENOENT)
            error_errno(error, "cannot read %s", path);
        return NULL;
    }
    CollectorResult *result = read_result(file, with_suite, error);
    if (!result)
        g_prefix_error(error, "%s: ", path);
    return result;
}

CollectorResult *build_dir_read_result(const char *dir, int number, GError **error)
{
    return open_result(dir, number, TRUE, error);
}

CollectorResult *build_dir_read_outcome(const char *dir, int number, GError **error)
{
    return open_result(dir, number, FALSE, error);
}

void build_dir_drop_result(const char *dir, int number)
{
    g_autoptr(CollectorResult) result = build_dir_read_outcome(dir, number, NULL);

    if (result)
        build_dir_write_result(dir, number, result, NULL);
}

void collector_result_free(CollectorResult *result)
{
    if (result)
        suite_free(result->suite);
    fields_free(result_fields, result);
}

/* Empty files, which can still be made on a disk that has no block left. */
gboolean build_dir_finish(const char *dir, gboolean keep_artifacts, GError **error)
{
    return (!keep_artifacts || build_dir_mark(dir, MARK_KEEP_ARTIFACTS, error)) &&
           build_dir_mark(dir, MARK_FINISH, error);
}

gboolean build_dir_cancel(const char *dir, GError **error)
{
    return build_dir_mark(dir, MARK_CANCEL, error);
}

gboolean build_dir_has_ended(const char *dir)
{
    return build_dir_has(dir, MARK_ENDED);
}
