/* A job's page, with every log and artifact; and one test in a job, with every try in full. */
#include <string.h>

#include "bot/report/activity.h"
#include "bot/report/logs.h"
#include "bot/report/report.h"
#include "bot/store/builds.h"
#include "bot/store/paging.h"
#include "bot/store/results.h"
#include "bot/store/suite_runs.h"
#include "bot/store/view.h"
#include "bot/web/last_calls.h"
#include "bot/web/log.h"
#include "bot/web/reproduce.h"
#include "bot/web/routes.h"
#include "bot/web/widgets.h"
#include "mpitally/build_dir.h"
#include "mpitally/util/error.h"
#include "mpitally/util/text.h"

#define MAX_RANKS 4096

/* A job and its builds: its own, and those of other runs that it has results from. */
typedef struct {
    Report *run;
    const ReportJob *job;
    GPtrArray *builds; /* of Build *, borrowed */
    GPtrArray *others; /* owns those of other runs */
    cJSON *list;       /* where tries go as JSON; NULL for HTML */
} JobView;

static void job_view_clear(JobView *view)
{
    g_clear_pointer(&view->builds, g_ptr_array_unref);
    g_clear_pointer(&view->others, g_ptr_array_unref);
    report_free(view->run);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(JobView, job_view_clear)

static gboolean find_job(Page *page, JobView *view, GError **error)
{
    view->run = report_load(page->store, page->config, page->ids[0], REPORT_COUNTS, error);
    if (!view->run)
        return FALSE;
    for (guint i = 0; i < view->run->jobs->len; i++) {
        if (((ReportJob *)view->run->jobs->pdata[i])->id == page->ids[1])
            view->job = view->run->jobs->pdata[i];
    }
    if (!view->job)
        return error_input(error, "run " ID " has no such job", page->ids[0]);
    view->builds = g_ptr_array_new();
    view->others = g_ptr_array_new_with_free_func((GDestroyNotify)build_free);
    for (guint i = 0; i < view->job->builds->len; i++)
        g_ptr_array_add(view->builds, view->job->builds->pdata[i]);
    page->live = job_state_is_open(view->job->state);
    return TRUE;
}

/* Takes the attempt, which may be NULL or there already. */
static void add_other(JobView *view, Build *build)
{
    if (!build)
        return;
    g_ptr_array_add(view->others, build);
    for (guint i = 0; i < view->builds->len; i++) {
        if (((Build *)view->builds->pdata[i])->id == build->id)
            return;
    }
    g_ptr_array_add(view->builds, build);
}

static const char *title_of(Page *page, const JobView *view, const Build *build)
{
    gboolean is_head = build->side == SIDE_HEAD || build->side == SIDE_EXTRA;
    const char *side = is_head ? "The head" : build->side == SIDE_BASE ? "The base" : "Commit";
    const char *commit = is_head ? view->run->head : build->commit;

    return page_format(
        page, "%s %.7s on %s%s", side, commit ? commit : "", build->host,
        build->run_id == view->run->id ? "" : page_format(page, ", in run " ID, build->run_id));
}

static const char *name_of(Page *page, const SuiteRun *row)
{
    return page_keep(page, logs_step_title(row));
}

static cJSON *add_try_json(Page *page, JobView *view, const SuiteRun *row, const LogPlace *place)
{
    cJSON *json = cJSON_CreateObject();

    json_add_string(json, "side", side_name(place->build->side));
    json_add_string(json, "host", place->build->host);
    json_add_string(json, "suite", row->suite);
    json_add_positive(json, "ranks", row->ranks);
    json_add_int(json, "try", row->number);
    cJSON_AddItemToObject(json, "logs", log_links_to_json(page, place));
    cJSON_AddItemToArray(view->list, json);
    return json;
}

static void add_heading(Page *page, const JobView *view)
{
    page_add(page, "<section><p>");
    widget_link(page, page_format(page, "runs/" ID, view->run->id),
                page_format(page, "Run " ID, view->run->id));
    page_add(page, " · ");
    widget_subject(page, view->run);
    page_add(page, "</p>");
    log_add_removal_note(page, &view->job, 1);
}

static cJSON *start_json(JobView *view)
{
    cJSON *json = cJSON_CreateObject();

    json_add_int(json, "run", view->run->id);
    json_add_string(json, "job", view->job->name);
    json_add_string(json, "state", job_state_name(view->job->state));
    view->list = cJSON_AddArrayToObject(json, "tries");
    return json;
}

static void add_step(Page *page, JobView *view, const Build *build, const SuiteRun *row)
{
    LogPlace place = {build, row->step, row->ranks, NULL};

    if (view->list) {
        cJSON_AddItemToObject(add_try_json(page, view, row, &place), "counts",
                              counts_to_json(row->counts));
        return;
    }
    page_add(page, "<tr><td>%s</td><td>", name_of(page, row));
    for (TestStatus status = 0; status < TEST_STATUS_COUNT; status++) {
        if (row->counts[status])
            page_add(page, "<span class=\"mark %s\">%s %s</span>", widget_status_tone(status),
                     page_keep(page, text_count(row->counts[status])), test_status_name(status));
    }
    page_add(page, "</td><td class=\"dim\">%s</td><td class=\"wide\">",
             row->state == SUITE_RUN_DONE ? page_keep(page, text_duration(row->duration_ms))
             : build->outcome             ? "cut short"
                                          : "running");
    log_add_links(page, &place, MAX_RANKS);
    page_add(page, "</td></tr>\n");
}

static void add_build(Page *page, JobView *view, const Build *build)
{
    g_autoptr(GPtrArray) tries = logs_suite_runs(page->store, build);

    page_add(page, "<section><h2>%s</h2>", title_of(page, view, build));
    widget_block(page, build->message);
    widget_table(page, "Step|Results|Time|Logs");
    for (guint i = 0; i < tries->len; i++)
        add_step(page, view, build, tries->pdata[i]);
    widget_table_end(page);
    page_add(page, "</section>\n");
}

static Logs *find_logs(Page *page, const JobView *view, GError **error)
{
    return logs_find(page->store, view->job, &(LogQuery){.rank = -1}, error);
}

/* Borrowed: its path in the job's tree. */
static const char *artifact_name(const Page *page, const char *path)
{
    g_autofree char *folder = build_dir_artifacts("/");
    const char *found = strstr(path + strlen(store_dir(page->store)), strrchr(folder, '/'));

    return found ? strchr(found + 1, '/') + 1 : path;
}

static void add_artifacts(Page *page, const JobView *view, const Logs *logs, cJSON *json)
{
    cJSON *list = json ? cJSON_AddObjectToObject(json, "artifacts") : NULL;

    page_add(page, "<section id=\"artifacts\">");
    if (logs->artifacts->len > 0)
        page_add(page, "<h2>Artifacts</h2>");
    for (guint i = 0; i < logs->artifacts->len; i++) {
        const char *name = artifact_name(page, logs->artifacts->pdata[i]);
        const char *path =
            page_format(page, "%s/artifact?name=%s", widget_job_path(page, view->job, 0),
                        page_escape(page, name));
        if (list)
            json_add_string(list, page_keep(page, text_clean(name, -1)), path);
        page_add(page, "<p><a href=\"%s%s\"><code>%s</code></a></p>", page->root, path, name);
    }
    page_add(page, "</section>\n");
}

gboolean job_page(Page *page, GError **error)
{
    g_auto(JobView) view = {0};
    g_autoptr(Logs) logs = find_job(page, &view, error) ? find_logs(page, &view, error) : NULL;
    if (!logs)
        return FALSE;

    progress_refine(page->store, view.run, TRUE);
    const ReportJob *job = view.job;
    cJSON *json = page->json ? start_json(&view) : NULL;
    page->title = page_format(page, "%s in run " ID, job->name, job->run_id);
    page->json_link = page_format(page, "%s.json", widget_job_path(page, job, 0));
    add_heading(page, &view);
    page_add(page, "<h1>%s ", job->name);
    widget_run_state(page, view.run, job->state);
    page_add(page, "</h1>");
    widget_progress(page, job, FALSE);
    if (logs->host && !logs->removed && !job->imported)
        page_add(page, "<p><a href=\"%s%s/log.txt\">Save the whole log</a></p>", page->root,
                 widget_job_path(page, job, 0));
    widget_block(page, job->message);
    page_add(page, "</section><div>");
    store_begin_read(page->store);
    if (job->failures->len > 0)
        add_other(&view, view_base_build(page->store, job));
    for (guint i = 0; i < view.builds->len; i++)
        add_build(page, &view, view.builds->pdata[i]);
    page_add(page, "</div>");
    add_artifacts(page, &view, logs, json);
    if (json)
        page_set_json(page, json);
    return store_commit(page->store, error);
}

/* Only a name from the listing is opened, so no path is ever built from the request. */
gboolean job_artifact_page(Page *page, GError **error)
{
    g_auto(JobView) view = {0};
    g_autoptr(Logs) logs = find_job(page, &view, error) ? find_logs(page, &view, error) : NULL;

    for (guint i = 0; logs && i < logs->artifacts->len; i++) {
        const char *path = logs->artifacts->pdata[i];
        if (g_strcmp0(artifact_name(page, path), page_text(page, "name")) == 0)
            return log_send_file(page, path, page_keep(page, g_path_get_basename(path)), error);
    }
    return logs && error_input(error, "%s has no such artifact", view.job->name);
}

static void add_evidence(Page *page, const Evidence *evidence)
{
    if (evidence->file)
        page_add(page, evidence->line > 0 ? "<p><code>%s:%d</code></p>" : "<p><code>%s</code></p>",
                 evidence->file, evidence->line);
    widget_block(page, evidence->message);
    if (evidence->seed)
        page_add(page, "<p>Seed: <code>%s</code></p>", evidence->seed);
    if (evidence->shake_seed)
        page_add(page, "<p>Shaken with the seed <code>%s</code></p>", evidence->shake_seed);
    if (evidence->diagnoses)
        page_add(page, "<p class=\"dim\">Diagnoses</p><pre>%s</pre>",
                 page_keep(page, diagnoses_describe(evidence->diagnoses)));
    if (evidence->frames)
        page_add(page, "<p class=\"dim\">Frames</p><pre>%s</pre>", evidence->frames);
    last_calls_add_table(page, evidence, TRUE);
    if (evidence->not_recorded)
        page_add(page, "<p class=\"dim\">%s</p>", evidence->not_recorded);
    if (evidence->stacks)
        page_add(page, "<p class=\"dim\">Stacks</p><pre>%s</pre>", evidence->stacks);
    if (evidence->output && *evidence->output)
        page_add(page, "<p class=\"dim\">Output</p><pre>%s</pre>", evidence->output);
}

static void add_result(Page *page, JobView *view, const Build *build, const SuiteRun *row,
                       const Test *test)
{
    const Evidence *evidence = report_evidence(test);
    LogPlace place = {build, row->step, row->ranks, evidence};

    if (view->list) {
        cJSON_AddItemToObject(add_try_json(page, view, row, &place), "result", test_to_json(test));
        return;
    }
    page_add(page, "<article class=\"%s\" id=\"try-" ID "\"><h3>", widget_status_tone(test->status),
             row->id);
    widget_badge(page, widget_status_tone(test->status), test_status_name(test->status));
    page_add(page, " %s</h3><p class=\"dim\">%s", name_of(page, row), title_of(page, view, build));
    if (test->seconds >= 0)
        page_add(page, " · %s", page_keep(page, text_duration((gint64)(test->seconds * 1000))));
    if (evidence->cause)
        page_add(page, " · %s", evidence->cause);
    page_add(page, "</p>");
    add_evidence(page, evidence);
    if (test_status_is_bad(test->status))
        log_add_links(page, &place, MAX_RANKS);
    else
        log_add_pass_links(page, &place, MAX_RANKS);
    page_add(page, "</article>\n");
}

/* The tries that failed, or else the others. */
static guint add_results(Page *page, JobView *view, gint64 name_id, gboolean bad)
{
    guint count = 0;

    for (guint i = 0; i < view->builds->len; i++) {
        const Build *build = view->builds->pdata[i];
        g_autoptr(GPtrArray) tries = suite_runs_of(page->store, build->id);
        g_autoptr(Suite) scratch = suite_new("unknown");
        for (guint j = 0; j < tries->len; j++) {
            const SuiteRun *row = tries->pdata[j];
            if (row->is_joined || row->purpose == PURPOSE_TIMING)
                continue;
            const Test *test = results_load_test(page->store, row->id, name_id, scratch);
            if (test && test_status_is_bad(test->status) == bad) {
                add_result(page, view, build, row, test);
                count++;
            }
        }
    }
    return count;
}

/* The run was loaded without evidence, which has the harness's name for the test. */
static void add_reproduce(Page *page, const JobView *view, ReportFinding finding)
{
    g_autoptr(Suite) scratch = suite_new("unknown");
    Test *test = results_load_test(page->store, finding.suite_run_id, finding.name_id, scratch);

    if (test)
        finding.test = test;
    reproduce_add(page, view->run, &finding);
}

static guint add_verdicts(Page *page, JobView *view, gint64 name_id)
{
    guint count = 0;

    for (guint i = 0; i < view->job->failures->len; i++) {
        const ReportFinding *finding = view->job->failures->pdata[i];
        int task = 0;
        if (finding->name_id != name_id)
            continue;
        page_add(page, "<p>");
        widget_badge(page, widget_result_tone(finding, TEST_FAILED), describe_verdict(finding));
        page_add(page, " %s: failed %d of %d%s%s</p>",
                 page_keep(page, describe_suite(finding->suite, finding->ranks)), finding->failures,
                 finding->tries, *finding->note ? "; " : "", finding->note);
        add_reproduce(page, view, *finding);
        add_other(view, builds_of_suite_run(page->store, finding->suite_run_id, &task));
        add_other(view, view_base_build(page->store, view->job));
        count++;
    }
    return count;
}

gboolean job_test_page(Page *page, GError **error)
{
    g_auto(JobView) view = {0};
    gint64 name_id = page->ids[2];
    if (!find_job(page, &view, error))
        return FALSE;

    store_begin_read(page->store);
    const char *label = page_keep(page, paging_label(page->store, name_id));
    cJSON *json = page->json ? start_json(&view) : NULL;
    page->title = label;
    page->json_link = page_format(page, "%s.json", widget_job_path(page, view.job, name_id));
    add_heading(page, &view);
    page_add(page, "<h1><code>%s</code></h1><p>In ", label);
    widget_job(page, view.job);
    page_add(page, " · ");
    widget_link(page, widget_history_path(page, view.run->repo, label), "History");
    page_add(page, "</p>");
    guint count = add_verdicts(page, &view, name_id);
    page_add(page, "</section><section id=\"tries\">");
    count += add_results(page, &view, name_id, TRUE);
    count += add_results(page, &view, name_id, FALSE);
    page_add(page, "</section>\n");
    if (json) {
        json_add_string(json, "test", label);
        page_set_json(page, json);
    }
    return store_commit(page->store, error) &&
           (count > 0 || error_input(error, "%s has no such test in this run", view.job->name));
}
