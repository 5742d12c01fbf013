/* The columns progress and provisional of suite_runs. */
#include "bot/store/progress.h"

#include <string.h>

#include "bot/store/db.h"
#include "mpitally/util/clock.h"
#include "mpitally/util/text.h"

#define MESSAGE_CHARS 300
/* Each new line costs writes to the forge, so it stands for a tenth of its build's age, up to this.
 */
#define LONGEST_GAP_MS (10 * 60 * 1000)

static char *print_failures(const Suite *failures)
{
    g_autoptr(cJSON) array = cJSON_CreateArray();

    if (!failures || !failures->tests->len)
        return NULL;
    for (guint i = 0; i < failures->tests->len; i++) {
        const Test *test = failures->tests->pdata[i];
        const Evidence *evidence = report_evidence(test);
        g_autofree char *label = test_id(test->group, test->name);
        g_autofree char *message = text_line(evidence->message, -1, MESSAGE_CHARS);
        cJSON *item = cJSON_CreateObject();

        json_add_string(item, "label", label);
        json_add_string(item, "message", *message ? message : NULL);
        json_add_string(item, "file", evidence->file);
        json_add_int(item, "line", evidence->line);
        cJSON_AddItemToArray(array, item);
    }
    return json_print(array);
}

gboolean progress_store(Store *store, gint64 suite_run_id, const char *line, const Suite *failures,
                        gboolean *is_first)
{
    g_autofree char *text = print_failures(failures);

    *is_first = text && db_int(store, "SELECT provisional IS NULL FROM suite_runs WHERE id = ?",
                               "l", suite_run_id);
    return db_run(store,
                  "UPDATE suite_runs SET progress = ?1, provisional = ?2, progress_due_ms = ?4 +"
                  " (SELECT min((?4 - coalesce(started_ms, ?4)) / 10, ?5) FROM builds WHERE id = "
                  "build_id)"
                  " WHERE id = ?3 AND state = 'running'"
                  " AND (provisional IS NOT ?2 OR (progress IS NOT ?1 AND progress_due_ms <= ?4))",
                  "sslli", line, text, suite_run_id, clock_now_ms(), LONGEST_GAP_MS) > 0;
}

static gboolean is_told(const ReportJob *job, const char *suite, int ranks, const char *label)
{
    for (guint i = 0; i < job->failures->len; i++) {
        const ReportFinding *told = job->failures->pdata[i];

        if (told->ranks == ranks && !strcmp(told->suite, suite) && !strcmp(told->label, label))
            return TRUE;
    }
    return FALSE;
}

static void add_failures(ReportJob *job, const char *suite, int ranks, const cJSON *array)
{
    const cJSON *item;

    cJSON_ArrayForEach (item, array) {
        const char *label = json_string(item, "label");

        if (!label || is_told(job, suite, ranks, label))
            continue;
        ProvisionalFailure *failure = g_new(ProvisionalFailure, 1);
        *failure = (ProvisionalFailure){.suite = g_strdup(suite),
                                        .ranks = ranks,
                                        .label = g_strdup(label),
                                        .message = g_strdup(json_string(item, "message")),
                                        .file = g_strdup(json_string(item, "file")),
                                        .line = (int)json_int(item, "line", 0)};
        g_ptr_array_add(job->provisional, failure);
    }
}

static void load_suite_runs(Store *store, ReportJob *job)
{
    g_autofree char *line = NULL;
    g_autoptr(Rows) rows = db_query(store,
                                    "SELECT suite, ranks, progress, provisional"
                                    " FROM builds CROSS JOIN suite_runs ON build_id = builds.id"
                                    " WHERE job_id = ? AND suite_runs.state = 'running'"
                                    " ORDER BY side != 'head', suite_runs.id",
                                    "l", job->id);

    while (rows_next(rows)) {
        g_autoptr(cJSON) failures = rows_json(rows, 3);

        if (!line)
            line = rows_dup(rows, 2);
        add_failures(job, rows_text(rows, 0), (int)rows_int(rows, 1), failures);
    }
    if (line)
        job->activity = report_job_activity_new(job, line);
}

/* Between its queueing and the next step, any build is without a slot, also on an idle site. */
static gboolean waits_for_slot(Store *store, gint64 job_id)
{
    return db_int(store,
                  "SELECT max(state = 'queued') AND min(state IN ('queued', 'released'))"
                  " AND EXISTS (SELECT 1 FROM builds WHERE state != 'released' AND host NOT NULL)"
                  " FROM builds WHERE job_id = ?",
                  "l", job_id) != 0;
}

void progress_load(Store *store, ReportJob *job)
{
    if (!job_state_is_open(job->state))
        return;
    job->waits_for_slot = waits_for_slot(store, job->id);
    if (job->state != STATE_RUNNING)
        return;
    if (job->waits_for_slot)
        job->activity = report_job_activity_new(job, "waiting for a slot");
    else
        load_suite_runs(store, job);
}
