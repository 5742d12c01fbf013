/* A run as JSON. With its tests it is streamed, so that no tree of a million tests is built. */
#include <string.h>

#include "bot/report/report.h"
#include "bot/report/summary_text.h"

static cJSON *run_head(const Report *report)
{
    cJSON *json = cJSON_CreateObject();
    g_autofree char *headline = jobs_headline(report->jobs);
    guint counts[TEST_STATUS_COUNT] = {0};

    for (guint i = 0; i < report->jobs->len; i++) {
        for (int status = 0; status < TEST_STATUS_COUNT; status++)
            counts[status] += ((ReportJob *)report->jobs->pdata[i])->counts[status];
    }
    json_add_int(json, "id", report->id);
    json_add_string(json, "repo", report->repo);
    json_add_positive(json, "pr", report->pr);
    json_add_string(json, "head", report->head);
    json_add_string(json, "base", report->base);
    json_add_string(json, "state", job_state_name(report->state));
    json_add_string(json, "summary", headline);
    json_add_string(json, "message", report->message);
    json_add_string(json, "kind", run_kind_name(report->kind));
    json_add_string(json, "title", report->title);
    json_add_string(json, "url", report->url);
    json_add_string(json, "branch", report->branch);
    json_add_string(json, "merged", report->merged);
    json_add_string(json, "source", report->source_dir);
    json_add_string(json, "requester", report->requester);
    json_add_string(json, "cause", report->cause);
    json_add_positive(json, "created_ms", report->created_ms);
    json_add_positive(json, "started_ms", report->started_ms);
    json_add_positive(json, "ended_ms", report->ended_ms);
    cJSON_AddItemToObject(json, "counts", counts_to_json(counts));
    return json;
}

static cJSON *builds_to_json(const ReportJob *job)
{
    cJSON *array = cJSON_CreateArray();

    for (guint i = 0; i < job->builds->len; i++) {
        const Build *build = job->builds->pdata[i];
        cJSON *json = json_append_object(array);
        json_add_string(json, "side", side_name(build->side));
        json_add_string(json, "commit", build->commit);
        json_add_string(json, "host", build->host);
        json_add_string(json, "outcome", build_outcome_name(build->outcome));
        json_add_string(json, "message", build->message);
        json_add_string(json, "origin", build->is_built ? build_origin_name(build->origin) : NULL);
    }
    return array;
}

static cJSON *remarks_to_json(const ReportJob *job)
{
    cJSON *array = cJSON_CreateArray();

    for (guint i = 0; i < job->remarks->len; i++) {
        const ReportFinding *remark = job->remarks->pdata[i];
        cJSON *json = json_append_object(array);
        json_add_string(json, "kind", finding_kind_name(remark->kind));
        json_add_string(json, "test", remark->label);
        json_add_string(json, "suite", remark->suite);
        json_add_positive(json, "ranks", remark->ranks);
        json_add_string(json, "note", remark->note);
    }
    return array;
}

static cJSON *provisional_to_json(const ReportJob *job)
{
    cJSON *array = cJSON_CreateArray();

    for (guint i = 0; i < job->provisional->len; i++) {
        const ProvisionalFailure *failure = job->provisional->pdata[i];
        cJSON *json = cJSON_CreateObject();
        json_add_string(json, "test", failure->label);
        json_add_string(json, "suite", failure->suite);
        json_add_positive(json, "ranks", failure->ranks);
        json_add_string(json, "message", failure->message);
        json_add_string(json, "file", failure->file);
        json_add_positive(json, "line", failure->line);
        cJSON_AddItemToArray(array, json);
    }
    return array;
}

static cJSON *progress_to_json(const ReportJob *job)
{
    if (!job_state_is_open(job->state))
        return cJSON_CreateNull();
    cJSON *json = cJSON_CreateObject();
    cJSON_AddBoolToObject(json, "waiting_for_slot", job->waits_for_slot);
    json_add_int(json, "done", job->tests_done);
    json_add_positive(json, "planned", job->tests_planned);
    json_add_strv(json, "running", job->running);
    cJSON_AddItemToObject(json, "provisional_failures", provisional_to_json(job));
    return json;
}

static cJSON *job_head(const ReportJob *job)
{
    cJSON *json = cJSON_CreateObject();

    json_add_string(json, "name", job->name);
    json_add_string(json, "host", job->host);
    json_add_string(json, "state", job_state_name(job->state));
    json_add_string(json, "phase", report_job_phase(job));
    cJSON_AddItemToObject(json, "progress", progress_to_json(job));
    json_add_string(json, "message", job->message);
    json_add_string(json, "base_note", job->base_note);
    json_add_string(json, "override_by", job->override_by);
    json_add_string(json, "override_reason", job->override_reason);
    json_add_positive(json, "queue_place", job->queue_place);
    cJSON_AddBoolToObject(json, "whole", job->whole);
    json_add_string(json, "only", job->only);
    cJSON_AddBoolToObject(json, "failed_only", job->failed_only);
    json_add_int(json, "repeat", job->repeat);
    json_add_int(json, "shake", job->shake);
    json_add_strv(json, "custom", job->variant);
    json_add_positive(json, "started_ms", job->started_ms);
    json_add_positive(json, "ended_ms", job->ended_ms);
    cJSON_AddItemToObject(json, "counts", counts_to_json(job->counts));
    cJSON_AddItemToObject(json, "attempts", builds_to_json(job));
    return json;
}

static cJSON *suite_head(const ReportSuite *suite)
{
    cJSON *json = cJSON_CreateObject();
    guint total = 0;

    for (int status = 0; status < TEST_STATUS_COUNT; status++)
        total += suite->counts[status];
    json_add_string(json, "name", suite->name);
    json_add_positive(json, "ranks", suite->ranks);
    json_add_string(json, "format", suite->results->format);
    cJSON_AddBoolToObject(json, "ok",
                          suite->results->finished && total > 0 &&
                              suite->counts[TEST_FAILED] + suite->counts[TEST_ERROR] == 0);
    cJSON_AddBoolToObject(json, "finished", suite->results->finished);
    if (suite->results->host_fault)
        json_add_string(json, "host_fault", suite->results->host_fault);
    cJSON_AddNumberToObject(json, "seconds", (double)suite->duration_ms / 1000);
    cJSON_AddItemToObject(json, "counts", counts_to_json(suite->counts));
    return json;
}

cJSON *report_to_json(const Report *report)
{
    cJSON *json = run_head(report);
    cJSON *jobs = cJSON_AddArrayToObject(json, "jobs");

    for (guint i = 0; i < report->jobs->len; i++) {
        const ReportJob *job = report->jobs->pdata[i];
        cJSON *entry = job_head(job);
        cJSON *suites = cJSON_AddArrayToObject(entry, "suites");
        for (guint j = 0; j < job->suites->len; j++)
            cJSON_AddItemToArray(suites, suite_head(job->suites->pdata[j]));
        cJSON_AddItemToArray(jobs, entry);
    }
    return json;
}

/* Writes an object, which has members, up to the first element of one more that is an array. */
static void open_array(const cJSON *object, const char *key, FILE *out)
{
    g_autofree char *text = json_print(object);
    fprintf(out, "%.*s,\"%s\":[", (int)strlen(text) - 1, text, key);
}

static void write_test(const Test *test, const ReportFinding *finding, FILE *out)
{
    g_autoptr(cJSON) json = test_to_json(test);

    if (finding) {
        json_add_string(json, "verdict", verdict_name(finding->verdict));
        json_add_int(json, "tries", finding->tries);
        json_add_int(json, "failures", finding->failures);
        cJSON_AddBoolToObject(json, "blocking", finding->blocking);
        json_add_string(json, "note", finding->note);
        json_add_string(json, "signature", finding->signature);
        cJSON_AddBoolToObject(json, "carried", finding->carried);
    }
    g_autofree char *text = json_print(json);
    fputs(text, out);
}

static void write_job(const ReportJob *job, FILE *out)
{
    g_autoptr(cJSON) head = job_head(job);

    cJSON_AddItemToObject(head, "changes", remarks_to_json(job));
    open_array(head, "suites", out);
    for (guint i = 0; i < job->suites->len; i++) {
        const ReportSuite *suite = job->suites->pdata[i];
        const GPtrArray *tests = suite->results->tests;
        g_autoptr(cJSON) json = suite_head(suite);
        fputs(i ? ",\n" : "\n", out);
        open_array(json, "tests", out);
        for (guint j = 0; j < tests->len; j++) {
            fputs(j ? ",\n" : "\n", out);
            write_test(tests->pdata[j], g_hash_table_lookup(suite->failures, tests->pdata[j]), out);
        }
        fputs("]}", out);
    }
    fputs("]}", out);
}

void report_write_json(const Report *report, const cJSON *extra, FILE *out)
{
    g_autoptr(cJSON) head = run_head(report);
    const cJSON *member = NULL;

    cJSON_ArrayForEach (member, extra)
        cJSON_AddItemToObject(head, member->string, cJSON_Duplicate(member, TRUE));
    open_array(head, "jobs", out);
    for (guint i = 0; i < report->jobs->len; i++) {
        fputs(i ? ",\n" : "\n", out);
        write_job(report->jobs->pdata[i], out);
    }
    fputs("]}\n", out);
}
