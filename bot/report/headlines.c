/* Makes a failure's headline a line that the passing side does not print. That side is the base's
 * log of the same test, or of its build, where that went well. */
#include "bot/report/headlines.h"

#include <stdio.h>
#include <string.h>

#include "bot/model/report.h"
#include "bot/store/results.h"
#include "bot/store/suite_runs.h"
#include "bot/store/view.h"
#include "mpitally/build_dir.h"
#include "mpitally/parser.h"

/* For each job, whose failures that block come first. */
#define MAX_HEADLINES 100
#define MAX_LOG_BYTES ((gsize)2 << 20)
#define MAX_READ_BYTES (4 * MAX_LOG_BYTES)

typedef struct {
    Store *store;
    const Build *build;
    GPtrArray *suite_runs; /* of SuiteRun * */
    gsize read_bytes;
} Base;

static void compare_with_log(Base *base, const ReportFinding *finding, int step, const char *key)
{
    g_autofree char *dir = store_build_dir(base->store, base->build->run_id, base->build->id);
    g_autofree char *path = build_dir_log_path(dir, step, key, -1);
    FILE *log = fopen(path, "re");

    if (!log)
        return;
    g_autofree char *text = g_malloc(MAX_LOG_BYTES);
    gsize len = fread(text, 1, MAX_LOG_BYTES, log);

    fclose(log);
    base->read_bytes += len;
    evidence_prefer_unshared(finding->test->evidence, text, len);
    for (guint i = 0; finding->reruns && i < finding->reruns->tests->len; i++)
        evidence_prefer_unshared(test_evidence(finding->reruns->tests->pdata[i]), text, len);
}

static void choose_for(Base *base, const ReportFinding *finding)
{
    g_autoptr(Suite) scratch = suite_new(NULL);

    if (test_is_synthetic(finding->test) && g_str_equal(finding->test->name, "(build)")) {
        if (base->build->outcome == ENDED_DONE || base->build->state == BUILD_READY)
            compare_with_log(base, finding, 0, NULL);
        return;
    }
    for (guint i = 0; i < base->suite_runs->len; i++) {
        const SuiteRun *run = base->suite_runs->pdata[i];

        if (run->is_joined || run->ranks != finding->ranks ||
            strcmp(run->suite, finding->suite) != 0)
            continue;
        const Test *test = results_load_test(base->store, run->id, finding->name_id, scratch);
        const char *key = test && test->status == TEST_PASSED ? report_evidence(test)->log : NULL;

        /* A log of many tests is a passing side only if none of them failed. */
        if (key || suite_runs_passed(base->store, run->id)) {
            compare_with_log(base, finding, run->step, key);
            if (test)
                return;
        }
    }
}

static void choose_with(Store *store, const ReportJob *job, const Build *build)
{
    g_autoptr(GPtrArray) suite_runs = suite_runs_of(store, build->id);
    Base base = {store, build, suite_runs, 0};

    for (guint i = 0;
         i < MIN(job->failures->len, MAX_HEADLINES) && base.read_bytes < MAX_READ_BYTES; i++) {
        const ReportFinding *finding = job->failures->pdata[i];

        if (report_evidence(finding->test)->output && finding->verdict != VERDICT_BASE)
            choose_for(&base, finding);
    }
}

void headlines_choose(Store *store, const GPtrArray *jobs)
{
    for (guint i = 0; i < jobs->len; i++) {
        const ReportJob *job = jobs->pdata[i];
        const Build *own = NULL;

        if (job->failures->len == 0)
            continue;
        for (guint j = 0; j < job->builds->len; j++) {
            const Build *build = job->builds->pdata[j];

            if (build->side == SIDE_BASE && !build->is_for_timing)
                own = build;
        }
        g_autoptr(Build) shared = own ? NULL : view_base_build(store, job);
        if (own || shared)
            choose_with(store, job, own ? own : shared);
    }
}
