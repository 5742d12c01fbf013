/* Takes a request through Jenkins's queue to the end of its build. That a request is about to be
 * sent is recorded first, so that a lost answer leads to a search and not to a second build. */
#include "runner/hosts/jenkins/build.h"

#include <string.h>
#include <unistd.h>

#include "mpitally/util/clock.h"
#include "mpitally/util/crash_point.h"
#include "mpitally/util/error.h"
#include "mpitally/util/files.h"
#include "mpitally/util/text.h"
#include "runner/hosts/jenkins/api.h"
#include "runner/hosts/jenkins/parameters.h"
#include "runner/hosts/jenkins/result.h"

/* For a moment, a request that starts is neither in the queue nor among the builds. */
#define SEARCH_MS 2000
#define STOP_MS 60000
#define DOWNLOAD_MS 600000

/* The durable part. */
typedef struct {
    gint64 asked_ms;    /* monotonic; 0 until a request may have been sent */
    gint64 first_build; /* earlier ones cannot be ours */
    gint64 started_ms;  /* since the epoch, to be shown */
    gint64 running_ms;  /* the same moment on the monotonic clock, for the time limit */
    gint64 log_offset;  /* in Jenkins's count */
    gint64 log_bytes;   /* in ours */
    JenkinsPlace place;
} JenkinsNotes;

struct JenkinsBuild {
    const BuildRequest *request;
    char *record_path;
    char *log_path;
    GStrv parameters;
    Jenkins *jenkins;
    JenkinsNotes record;
    char *phase;
    CollectorResult *result;
    /* Monotonic, and 0 unless it is so now. */
    gint64 failing_since_ms;
    gint64 missing_since_ms;
    gint64 stopping_since_ms;
};

static const struct {
    const char *key;
    gsize offset;
} record_fields[] = {
    {"asked_ms", offsetof(JenkinsNotes, asked_ms)},
    {"first_build", offsetof(JenkinsNotes, first_build)},
    {"started_ms", offsetof(JenkinsNotes, started_ms)},
    {"log_offset", offsetof(JenkinsNotes, log_offset)},
    {"log_bytes", offsetof(JenkinsNotes, log_bytes)},
    {"item", offsetof(JenkinsNotes, place.item)},
    {"build", offsetof(JenkinsNotes, place.build)},
    {"running_ms", offsetof(JenkinsNotes, running_ms)},
};

/* Starts the clock on first use. */
static gint64 elapsed_ms(gint64 *since_ms)
{
    gint64 now = clock_steady_ms();

    if (!*since_ms)
        *since_ms = now;
    return now - *since_ms;
}

static gboolean save(JenkinsBuild *build, GError **error)
{
    g_autoptr(cJSON) json = cJSON_CreateObject();

    for (gsize i = 0; i < G_N_ELEMENTS(record_fields); i++)
        json_add_int(json, record_fields[i].key,
                     G_STRUCT_MEMBER(gint64, &build->record, record_fields[i].offset));
    crash_point();
    return files_write_json(build->record_path, json, error);
}

JenkinsBuild *jenkins_build_new(const char *dir, const BuildRequest *request)
{
    JenkinsBuild *build = g_new0(JenkinsBuild, 1);

    build->request = request;
    build->record_path = g_build_filename(dir, "jenkins.json", NULL);
    build->log_path = build_dir_log_path(dir, 0, NULL, -1);
    build->parameters = request->job ? jenkins_parameters(request) : NULL;
    build->phase = g_strdup("asking Jenkins");

    g_autoptr(cJSON) json = files_read_json(build->record_path, NULL);
    for (gsize i = 0; i < G_N_ELEMENTS(record_fields); i++)
        G_STRUCT_MEMBER(gint64, &build->record, record_fields[i].offset) =
            json_int(json, record_fields[i].key, 0);
    build->record.asked_ms = clock_steady_recall(build->record.asked_ms);
    build->record.running_ms = clock_steady_recall(build->record.running_ms);
    return build;
}

void jenkins_build_free(JenkinsBuild *build)
{
    jenkins_free(build->jenkins);
    g_free(build->record_path);
    g_free(build->log_path);
    g_strfreev(build->parameters);
    g_free(build->phase);
    g_free(build);
}

const char *jenkins_build_phase(const JenkinsBuild *build)
{
    return build->phase;
}

/* Takes the phase. */
static gboolean wait_in(JenkinsBuild *build, char *phase)
{
    g_free(build->phase);
    build->phase = phase;
    return TRUE;
}

/* Takes the message. */
static gboolean end_as(JenkinsBuild *build, Outcome outcome, char *message)
{
    build->result = g_new0(CollectorResult, 1);
    build->result->outcome = outcome;
    build->result->message = message;
    build->result->started_ms =
        build->record.started_ms ? build->record.started_ms : clock_now_ms();
    build->result->duration_ms = MAX(0, clock_now_ms() - build->result->started_ms);
    return TRUE;
}

/* A build that we stop is the code's fault, as a build that times out on any other host is. */
static gboolean end_at_limit(JenkinsBuild *build, const char *cause, char *message)
{
    end_as(build, OUTCOME_BUILD_FAILED, message);
    build->result->suite = suite_new("unknown");
    suite_add_problem(build->result->suite, "(build)", cause, message);
    return TRUE;
}

static gboolean connect_once(JenkinsBuild *build, GError **error)
{
    if (!build->jenkins)
        build->jenkins = jenkins_new(&build->request->host->jenkins, error);
    return build->jenkins != NULL;
}

static gboolean submit(JenkinsBuild *build, GError **error)
{
    JenkinsNotes *record = &build->record;
    g_auto(JenkinsAbout) about = {0};
    g_autoptr(GError) unfit = NULL;

    if (!jenkins_describe(build->jenkins, &about, error))
        return FALSE;
    if (!jenkins_parameters_suffice(build->request, about.declared, &unfit))
        return end_as(build, OUTCOME_SITE_ERROR, g_strdup(unfit->message));
    if (!build->request->job || build->request->launcher_only)
        return end_as(build, OUTCOME_DONE, NULL);
    if (!record->asked_ms)
        *record = (JenkinsNotes){.asked_ms = clock_steady_ms(), .first_build = about.next_build};
    if (!save(build, error))
        return FALSE;
    record->place.item = jenkins_submit(build->jenkins, &about, build->parameters, error);
    return record->place.item && save(build, error);
}

/* Sets *absent once the request has been sought for long enough. */
static gboolean search(JenkinsBuild *build, gboolean *absent, GError **error)
{
    JenkinsPlace place = {0};

    if (!jenkins_find(build->jenkins, build->parameters, build->record.first_build, &place, error))
        return FALSE;
    if (!place.item && !place.build) {
        *absent = elapsed_ms(&build->missing_since_ms) >= SEARCH_MS;
        return TRUE;
    }
    build->missing_since_ms = 0;
    build->record.place = place;
    return save(build, error);
}

static gboolean follow_item(JenkinsBuild *build, GError **error)
{
    JenkinsNotes *record = &build->record;
    g_autofree char *path =
        g_strdup_printf("/queue/item/%" G_GINT64_FORMAT "/", record->place.item);
    g_autoptr(cJSON) item = NULL;
    gboolean absent = FALSE;

    if (!jenkins_get(build->jenkins, path,
                     "why,cancelled,executable[number]," JENKINS_PARAMETERS_TREE, &item, error))
        return FALSE;
    /* Jenkins forgets an item soon after it starts, and may use its id again after a restart. */
    if (!jenkins_has_parameters(item, build->parameters)) {
        if (!search(build, &absent, error))
            return FALSE;
        return !absent || end_as(build, OUTCOME_SITE_ERROR,
                                 g_strdup("Jenkins has neither the request nor a build for it"));
    }
    if (json_bool(item, "cancelled"))
        return end_as(build, OUTCOME_CANCELLED, g_strdup("cancelled in Jenkins's queue"));
    record->place.build = json_int(json_get(item, "executable"), "number", 0);
    if (record->place.build)
        return save(build, error);

    g_autofree char *why = text_line(json_string(item, "why"), -1, 120);
    g_autofree char *limit = text_duration(build->request->host->queue_timeout_ms);
    if (clock_steady_ms() - record->asked_ms > build->request->host->queue_timeout_ms)
        return end_as(
            build, OUTCOME_HOST_ERROR,
            g_strdup_printf("still in Jenkins's queue after %s (queue_timeout): %s", limit, why));
    return wait_in(build, g_strdup_printf("waiting in Jenkins's queue (%s)", why));
}

/* Brings the record up to date, as far as the number of the build. */
static gboolean locate(JenkinsBuild *build, gboolean may_submit, GError **error)
{
    const JenkinsPlace *place = &build->record.place;
    gboolean absent = !build->record.asked_ms;

    if (!absent && !place->item && !place->build && !search(build, &absent, error))
        return FALSE;
    if (absent && !may_submit)
        return end_as(build, OUTCOME_CANCELLED, NULL);
    if (absent) {
        build->missing_since_ms = 0;
        if (!submit(build, error))
            return FALSE;
    }
    return build->result || place->build || !place->item || follow_item(build, error);
}

typedef struct {
    FILE *file;
    gint64 room_bytes;
    gboolean after_return;
} LogSink;

/* Jenkins turns each newline into CR LF on the way. */
static gboolean take_log(const char *bytes, gsize len, gpointer data)
{
    LogSink *sink = data;

    for (gsize i = 0; i < len; i++) {
        if (sink->after_return && bytes[i] != '\n')
            putc_unlocked('\r', sink->file);
        sink->after_return = bytes[i] == '\r';
        if (!sink->after_return)
            putc_unlocked(bytes[i], sink->file);
    }
    sink->room_bytes -= (gint64)len;
    return sink->room_bytes >= 0;
}

/* Appends to the file, which holds had_bytes. Returns the reply, which the caller frees; or NULL
 * with error set, or with the build ended at its log_limit. */
static HttpReply *download_log(JenkinsBuild *build, const char *call, FILE *file, gint64 had_bytes,
                               GError **error)
{
    gint64 limit = build->request->job->log_limit_bytes;
    g_autofree char *path =
        g_strdup_printf("%" G_GINT64_FORMAT "/%s", build->record.place.build, call);
    LogSink sink = {.file = file, .room_bytes = limit - had_bytes};
    HttpRequest get = {.method = "GET", .timeout_ms = DOWNLOAD_MS, .sink = take_log, .data = &sink};
    g_autoptr(HttpReply) reply = jenkins_call(build->jenkins, path, &get, error);

    if (sink.room_bytes < 0) {
        g_autofree char *size = g_format_size_full(limit, G_FORMAT_SIZE_IEC_UNITS);
        g_clear_error(error);
        end_at_limit(build, "log limit",
                     g_strdup_printf("the console passed the log_limit of %s", size));
        return NULL;
    }
    if (reply && reply->status != 200) {
        error_service(error, "Jenkins did not send the console (status %d)", reply->status);
        return NULL;
    }
    return g_steal_pointer(&reply);
}

/* Only for people to watch: from Jenkins 2.509, the offset that comes back also counts an
 * unfinished line, and all lines past 10,000, which were not sent. Sets *more unless the console is
 * closed. */
static gboolean follow_log(JenkinsBuild *build, gboolean *more, GError **error)
{
    JenkinsNotes *record = &build->record;
    g_autofree char *folder = g_path_get_dirname(build->log_path);
    g_autofree char *call =
        g_strdup_printf("logText/progressiveText?start=%" G_GINT64_FORMAT, record->log_offset);
    g_autoptr(FILE) file = files_make_dir(folder, NULL) ? fopen(build->log_path, "abe") : NULL;

    /* What a broken download left beyond the record comes again. */
    if (!file || ftruncate(fileno(file), record->log_bytes) != 0)
        return error_errno(error, "cannot write %s", build->log_path);
    g_autoptr(HttpReply) reply = download_log(build, call, file, record->log_bytes, error);
    if (!reply)
        return build->result != NULL;
    const char *offset = http_header(reply, "x-text-size");
    if (!offset)
        return error_service(error, "Jenkins did not say how long the console is");
    if (fflush(file) != 0 || ferror(file))
        return error_errno(error, "cannot write %s", build->log_path);

    gint64 before = record->log_offset;
    *more = g_strcmp0(http_header(reply, "x-more-data"), "true") == 0;
    record->log_offset = g_ascii_strtoll(offset, NULL, 10);
    record->log_bytes = lseek(fileno(file), 0, SEEK_END);
    return record->log_offset == before || save(build, error);
}

/* Puts the whole console in the place of what was followed. */
static gboolean replace_log(JenkinsBuild *build, GError **error)
{
    g_autoptr(NewFile) file = new_file_open(build->log_path, error);

    if (!file)
        return FALSE;
    g_autoptr(HttpReply) reply = download_log(build, "consoleText", file->stream, 0, error);
    if (!reply && !build->result)
        return FALSE;
    return new_file_commit(file, error);
}

static gboolean get_build(JenkinsBuild *build, const char *below, const char *tree, cJSON **json,
                          GError **error)
{
    g_autofree char *path =
        g_strdup_printf("%" G_GINT64_FORMAT "/%s", build->record.place.build, below);

    return jenkins_get(build->jenkins, path, tree, json, error);
}

static gboolean has_ended(const cJSON *state)
{
    return cJSON_IsFalse(json_get(state, "building")) && !json_bool(state, "inProgress") &&
           json_string(state, "result");
}

static gboolean take_ending(JenkinsBuild *build, const cJSON *state, GError **error)
{
    g_autofree char *url = jenkins_build_url(build->jenkins, build->record.place.build);
    g_autoptr(cJSON) report = NULL;

    if (!get_build(build, "testReport/", JENKINS_REPORT_TREE, &report, error))
        return FALSE;
    if (!replace_log(build, error) || build->result)
        return build->result != NULL;
    end_as(build, OUTCOME_DONE, NULL);
    build->result->started_ms = json_int(state, "timestamp", build->result->started_ms);
    build->result->duration_ms = json_int(state, "duration", build->result->duration_ms);
    jenkins_result_fill(build->result, build->request->job,
                        &(JenkinsEnding){.result = json_string(state, "result"),
                                         .url = url,
                                         .report = report,
                                         .console_path = build->log_path});
    return TRUE;
}

static gint64 time_limit_ms(const JobSpec *job)
{
    gint64 limit = job->build_timeout_ms;

    for (guint i = 0; i < job->suites->len; i++)
        limit += ((const SuiteSpec *)job->suites->pdata[i])->timeout_ms;
    return limit;
}

static gboolean end_at_time_limit(JenkinsBuild *build)
{
    g_autofree char *limit = text_duration(time_limit_ms(build->request->job));

    /* A test that hangs has often printed half a line. Without it the job is red all the same. */
    replace_log(build, NULL);
    if (build->result)
        return TRUE;
    return end_at_limit(build, "timeout",
                        g_strdup_printf("the Jenkins build was stopped after %s (build_timeout "
                                        "plus the timeout of each suite)",
                                        limit));
}

static gboolean follow_build(JenkinsBuild *build, GError **error)
{
    JenkinsNotes *record = &build->record;
    g_autofree char *url = jenkins_build_url(build->jenkins, record->place.build);
    g_autoptr(cJSON) state = NULL;
    gboolean more = FALSE;

    if (!get_build(build, "",
                   "building,inProgress,result,timestamp,duration," JENKINS_PARAMETERS_TREE, &state,
                   error))
        return FALSE;
    if (!jenkins_has_parameters(state, build->parameters)) {
        return end_as(build, OUTCOME_SITE_ERROR,
                      g_strdup_printf("%s %s", url,
                                      state ? "has other parameters than it was given"
                                            : "was deleted before its result was read"));
    }
    if (!record->started_ms) {
        record->started_ms = clock_now_ms();
        record->running_ms = clock_steady_ms();
        if (!save(build, error))
            return FALSE;
    }
    if (!follow_log(build, &more, error) || build->result)
        return build->result != NULL;
    if (has_ended(state) && !more)
        return take_ending(build, state, error);

    if (!has_ended(state) &&
        clock_steady_ms() - record->running_ms > time_limit_ms(build->request->job))
        return end_at_time_limit(build);
    return wait_in(build, g_strdup_printf("running as %s", url));
}

/* Before anything was sent the job can move to another host. Later, an outage is sat out. */
static void bear(JenkinsBuild *build, const GError *error)
{
    gint64 patience_ms = build->request->host->lost_timeout_ms;
    g_autofree char *patience = text_duration(patience_ms);

    if (error->code == ERROR_NO_ROOM)
        wait_in(build, g_strdup("waiting for room on the state's disk"));
    else if (!build->record.asked_ms || error->code != ERROR_SERVICE)
        end_as(build, OUTCOME_HOST_ERROR, g_strdup(error->message));
    else if (elapsed_ms(&build->failing_since_ms) > patience_ms)
        end_as(build, OUTCOME_HOST_ERROR,
               g_strdup_printf("out of reach for %s (lost_timeout): %s", patience, error->message));
    else
        wait_in(build, g_strdup_printf("out of reach (%s)", error->message));
}

CollectorResult *jenkins_build_poll(JenkinsBuild *build)
{
    g_autoptr(GError) error = NULL;
    const JenkinsPlace *place = &build->record.place;

    if (!connect_once(build, &error) || !locate(build, TRUE, &error) ||
        (!build->result && place->build && !follow_build(build, &error)))
        bear(build, error);
    else if (place->item || place->build) /* a search that works does not mend a failing trigger */
        build->failing_since_ms = 0;
    return g_steal_pointer(&build->result);
}

static gboolean post(JenkinsBuild *build, const char *call, GError **error)
{
    g_autoptr(HttpReply) reply =
        jenkins_call(build->jenkins, call, &(HttpRequest){.method = "POST"}, error);

    return reply != NULL;
}

/* Sets *ended where nothing is left to stop. */
static gboolean try_to_stop(JenkinsBuild *build, gboolean *ended, GError **error)
{
    const JenkinsPlace *place = &build->record.place;
    g_autoptr(cJSON) state = NULL;

    if (!connect_once(build, error) || !locate(build, FALSE, error))
        return FALSE;
    g_autoptr(CollectorResult) result = g_steal_pointer(&build->result);
    /* After a host error, which is too long a wait, the request is still in the queue. */
    *ended = result && result->outcome != OUTCOME_HOST_ERROR;
    if (*ended || build->missing_since_ms)
        return TRUE;
    if (!place->build) {
        g_autofree char *call =
            g_strdup_printf("/queue/cancelItem?id=%" G_GINT64_FORMAT, place->item);
        return post(build, call, error);
    }
    if (!get_build(build, "", "building,inProgress,result," JENKINS_PARAMETERS_TREE, &state, error))
        return FALSE;
    *ended = has_ended(state) || !jenkins_has_parameters(state, build->parameters);
    g_autofree char *call = g_strdup_printf("%" G_GINT64_FORMAT "/stop", place->build);
    return *ended || post(build, call, error);
}

gboolean jenkins_build_stop(JenkinsBuild *build)
{
    gint64 patience_ms = MIN(STOP_MS, build->request->host->lost_timeout_ms);
    g_autoptr(GError) error = NULL;
    gboolean ended = FALSE;

    if (!build->record.asked_ms)
        return TRUE;
    if (!try_to_stop(build, &ended, &error) && error->code == ERROR_INPUT)
        return TRUE;
    return ended || elapsed_ms(&build->stopping_since_ms) > patience_ms;
}
