/* Specs: their defaults, and one table of fields for each, from which they are freed and carried
 * through JSON. A new field needs its line in spec.h and one row here. */
#include "mpitally/spec.h"

#include "runner/util/fields.h"

#define MINUTE_MS ((gint64)60 * 1000)
#define MIB ((gint64)1024 * 1024)

static const Field host_fields[] = {
    FIELD(HostSpec, name, STRING),
    FIELD(HostSpec, kind, INT),
    FIELD(HostSpec, slots, INT),
    FIELD(HostSpec, cores, INT),
    FIELD(HostSpec, labels, STRV),
    FIELD(HostSpec, address, STRING),
    FIELD(HostSpec, ssh_options, STRV),
    FIELD(HostSpec, workdir, STRING),
    FIELD(HostSpec, preflight, STRING),
    FIELD(HostSpec, agent, STRING),
    FIELD(HostSpec, env, STRV),
    FIELD(HostSpec, sandbox.enabled, BOOL),
    FIELD(HostSpec, sandbox.read, STRV),
    FIELD(HostSpec, sandbox.write, STRV),
    FIELD(HostSpec, sandbox.devices, STRV),
    FIELD(HostSpec, sandbox.network, BOOL),
    FIELD(HostSpec, sbatch, STRV),
    FIELD(HostSpec, batch.submit, STRING),
    FIELD(HostSpec, batch.query, STRING),
    FIELD(HostSpec, batch.cancel, STRING),
    FIELD(HostSpec, batch.dir, STRING),
    FIELD(HostSpec, memory_bytes, INT64),
    FIELD(HostSpec, processes, INT),
    FIELD(HostSpec, queue_timeout_ms, INT64),
    FIELD(HostSpec, lost_timeout_ms, INT64),
    FIELD(HostSpec, min_free_bytes, INT64),
    FIELD(HostSpec, keep_builds_bytes, INT64),
    {0},
};

static const Field jenkins_fields[] = {
    FIELD(JenkinsSpec, url, STRING),     FIELD(JenkinsSpec, job, STRING),
    FIELD(JenkinsSpec, user, STRING),    FIELD(JenkinsSpec, token_file, STRING),
    FIELD(JenkinsSpec, ca_file, STRING), {0},
};

static const Field format_fields[] = {
    FIELD(CustomFormat, name, STRING),
    FIELD(CustomFormat, start, STRING),
    FIELD(CustomFormat, pass, STRING),
    FIELD(CustomFormat, fail, STRING),
    FIELD(CustomFormat, skip, STRING),
    FIELD(CustomFormat, end, STRING),
    {0},
};

static const Field suite_fields[] = {
    FIELD(SuiteSpec, name, STRING),
    FIELD(SuiteSpec, run, STRING),
    FIELD(SuiteSpec, programs, STRV),
    FIELD(SuiteSpec, harness, STRING),
    FIELD(SuiteSpec, dir, STRING),
    FIELD(SuiteSpec, args, STRV),
    FIELD(SuiteSpec, rerun, STRING),
    FIELD(SuiteSpec, format, STRING),
    FIELD(SuiteSpec, fail_on, STRING),
    FIELD(SuiteSpec, pass_on, STRING),
    FIELD(SuiteSpec, reports, STRV),
    FIELD(SuiteSpec, timeout_ms, INT64),
    FIELD(SuiteSpec, program_timeout_ms, INT64),
    FIELD(SuiteSpec, test_timeout_ms, INT64),
    FIELD(SuiteSpec, stall_ms, INT64),
    FIELD(SuiteSpec, parallel, BOOL),
    FIELD(SuiteSpec, shards, INT),
    {0},
};

static const Field source_fields[] = {
    FIELD(SourceSpec, name, STRING),
    FIELD(SourceSpec, clone, STRING),
    FIELD(SourceSpec, ref, STRING),
    {0},
};

static const Field job_fields[] = {
    FIELD(JobSpec, name, STRING),
    FIELD(JobSpec, matrix, STRV),
    FIELD(JobSpec, env, STRV),
    FIELD(JobSpec, setup, STRING),
    FIELD(JobSpec, build, STRING),
    FIELD(JobSpec, build_timeout_ms, INT64),
    FIELD(JobSpec, log_limit_bytes, INT64),
    FIELD(JobSpec, builds_mpi, BOOL),
    FIELD(JobSpec, record, BOOL),
    FIELD(JobSpec, mpi_errors, INT),
    FIELD(JobSpec, artifacts, STRV),
    {0},
};

HostSpec *host_spec_new(const char *name, HostKind kind)
{
    HostSpec *host = fields_new(host_fields, sizeof *host);

    host->name = g_strdup(name);
    host->kind = kind;
    host->slots = 1;
    host->sandbox.enabled = kind == HOST_LOCAL;
    host->sandbox.network = TRUE;
    host->queue_timeout_ms = MINUTE_MS * 60 * 24;
    host->lost_timeout_ms = MINUTE_MS * 10;
    host->min_free_bytes = 100 * MIB;
    host->keep_builds_bytes = MIB * 1024 * 20;
    return host;
}

void jenkins_spec_clear(JenkinsSpec *jenkins)
{
    fields_clear(jenkins_fields, jenkins);
}

void host_spec_free(HostSpec *host)
{
    if (host)
        jenkins_spec_clear(&host->jenkins);
    fields_free(host_fields, host);
}

SuiteSpec *suite_spec_new(const char *name)
{
    SuiteSpec *suite = fields_new(suite_fields, sizeof *suite);

    suite->name = g_strdup(name);
    suite->format = g_strdup("auto");
    suite->ranks = g_array_new(FALSE, FALSE, sizeof(int));
    suite->timeout_ms = MINUTE_MS * 60;
    suite->shards = 1;
    return suite;
}

void custom_format_free(CustomFormat *format)
{
    fields_free(format_fields, format);
}

void suite_spec_free(SuiteSpec *suite)
{
    if (suite) {
        custom_format_free(suite->custom);
        g_array_unref(suite->ranks);
    }
    fields_free(suite_fields, suite);
}

void source_spec_free(SourceSpec *source)
{
    fields_free(source_fields, source);
}

JobSpec *job_spec_new(const char *name)
{
    JobSpec *job = fields_new(job_fields, sizeof *job);

    job->name = g_strdup(name);
    job->build_timeout_ms = MINUTE_MS * 120;
    job->log_limit_bytes = 1024 * MIB;
    job->record = TRUE;
    job->sources = g_ptr_array_new_with_free_func((GDestroyNotify)source_spec_free);
    job->suites = g_ptr_array_new_with_free_func((GDestroyNotify)suite_spec_free);
    return job;
}

void job_spec_free(JobSpec *job)
{
    if (job) {
        g_ptr_array_unref(job->sources);
        g_ptr_array_unref(job->suites);
    }
    fields_free(job_fields, job);
}

gboolean suite_can_select(const SuiteSpec *suite)
{
    return suite_can_shard(suite) || suite->rerun;
}

gboolean suite_can_shard(const SuiteSpec *suite)
{
    return !suite->run;
}

const SuiteSpec *job_spec_suite(const JobSpec *job, const char *name)
{
    for (guint i = 0; i < job->suites->len; i++) {
        const SuiteSpec *suite = job->suites->pdata[i];

        if (g_strcmp0(suite->name, name) == 0)
            return suite;
    }
    return NULL;
}

const char *host_kind_name(HostKind kind)
{
    static const char *const names[] = {"local", "ssh", "slurm", "jenkins", "batch"};
    return names[kind];
}

cJSON *host_spec_to_json(const HostSpec *host)
{
    cJSON *json = fields_to_json(host_fields, host);

    cJSON_AddItemToObject(json, "jenkins", fields_to_json(jenkins_fields, &host->jenkins));
    return json;
}

HostSpec *host_spec_from_json(const cJSON *json)
{
    HostSpec *host = host_spec_new("", HOST_LOCAL);

    fields_from_json(host_fields, host, json);
    fields_from_json(jenkins_fields, &host->jenkins, json_get(json, "jenkins"));
    if ((guint)host->kind > HOST_BATCH)
        host->kind = HOST_LOCAL;
    return host;
}

static cJSON *suite_spec_to_json(const SuiteSpec *suite)
{
    cJSON *json = fields_to_json(suite_fields, suite);
    cJSON *ranks = cJSON_AddArrayToObject(json, "ranks");

    for (guint i = 0; i < suite->ranks->len; i++)
        cJSON_AddItemToArray(ranks, cJSON_CreateNumber(g_array_index(suite->ranks, int, i)));
    if (suite->custom)
        cJSON_AddItemToObject(json, "custom", fields_to_json(format_fields, suite->custom));
    return json;
}

static SuiteSpec *suite_spec_from_json(const cJSON *json)
{
    SuiteSpec *suite = suite_spec_new("");
    const cJSON *item;

    fields_from_json(suite_fields, suite, json);
    cJSON_ArrayForEach (item, json_get(json, "ranks"))
        g_array_append_vals(suite->ranks, &item->valueint, 1);
    if (cJSON_IsObject(json_get(json, "custom"))) {
        suite->custom = g_new0(CustomFormat, 1);
        fields_from_json(format_fields, suite->custom, json_get(json, "custom"));
    }
    return suite;
}

cJSON *job_spec_to_json(const JobSpec *job)
{
    cJSON *json = fields_to_json(job_fields, job);
    cJSON *sources = cJSON_AddArrayToObject(json, "sources");
    cJSON *suites = cJSON_AddArrayToObject(json, "suites");

    for (guint i = 0; i < job->sources->len; i++)
        cJSON_AddItemToArray(sources, fields_to_json(source_fields, job->sources->pdata[i]));
    for (guint i = 0; i < job->suites->len; i++)
        cJSON_AddItemToArray(suites, suite_spec_to_json(job->suites->pdata[i]));
    return json;
}

JobSpec *job_spec_from_json(const cJSON *json)
{
    JobSpec *job = job_spec_new("");
    const cJSON *item;

    fields_from_json(job_fields, job, json);
    cJSON_ArrayForEach (item, json_get(json, "sources")) {
        SourceSpec *source = g_new0(SourceSpec, 1);

        fields_from_json(source_fields, source, item);
        g_ptr_array_add(job->sources, source);
    }
    cJSON_ArrayForEach (item, json_get(json, "suites"))
        g_ptr_array_add(job->suites, suite_spec_from_json(item));
    return job;
}
