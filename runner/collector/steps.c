/* Which steps a suite run has on a host with an agent, and what their ends mean. */
#include <string.h>

#include "mpitally/util/text.h"
#include "runner/collector/internal.h"

#define PREFLIGHT_MS ((gint64)5 * 60 * 1000)
#define CACHE_COPY_MS ((gint64)30 * 60 * 1000)

static Suite *run_script(Host *host, Step step, const char *script, gint64 timeout_ms,
                         LogWriter *log, CollectorResult *result, GError **error)
{
    g_autoptr(SuiteSpec) suite = step_script_new(step.name, script, timeout_ms);

    step.suite = suite;
    return session_step(host, &step, log, result, error);
}

static gboolean run_preflight(Host *host, LogWriter *log, CollectorResult *result, GError **error)
{
    Step step = {.name = "preflight", .phase = "running the preflight", .outside = TRUE};

    if (!host->spec->preflight)
        return TRUE;
    g_autoptr(Suite) suite =
        run_script(host, step, host->spec->preflight, PREFLIGHT_MS, log, result, error);
    if (!suite || suite_ok(suite))
        return suite != NULL;
    return host_fail(error, HOST_UNFIT, "the preflight of %s failed: %s", host->spec->name,
                     suite_first_failure(suite)->evidence->message);
}

/* Half a copy could mislead a build, so then the job starts with none. */
static gboolean copy_cache(Host *host, LogWriter *log, CollectorResult *result, GError **error)
{
    Step step = {.name = "cache", .phase = "copying the cache", .outside = TRUE};
    g_autofree char *cache = step_cache_dir(host);

    if (!cache || host->request->trusted ||
        (host->ops->caps.is_this_machine && !g_file_test(cache, G_FILE_TEST_IS_DIR)))
        return TRUE;
    g_autofree char *from = text_shell_word(cache);
    g_autofree char *script =
        g_strdup_printf("[ ! -d %s ] || cp -a --reflink=auto %s/. ../cache || {\n"
                        "  echo 'mpitally: the cache could not be copied, so this job has none'\n"
                        "  chmod -R u+rwX ../cache || :; rm -rf ../cache; }",
                        from, from);
    g_autoptr(Suite) suite = run_script(host, step, script, CACHE_COPY_MS, log, result, error);
    return suite && (suite_ok(suite) ||
                     host_fail(error, HOST_SITE, "the cache on %s could not be copied: %s",
                               host->spec->name, suite_first_failure(suite)->evidence->message));
}

static void fail_build(CollectorResult *result, const Suite *ran)
{
    const Test *failure = suite_first_failure(ran);

    result->outcome = OUTCOME_BUILD_FAILED;
    result->suite = suite_new("build");
    result->suite->finished = TRUE;
    result->suite->host_fault = g_strdup(ran->host_fault);

    Test *test = suite_add_problem(result->suite, "(build)", NULL, NULL);
    Evidence *evidence = test_evidence(test);
    test->seconds = failure->seconds;
    evidence_copy(evidence, failure->evidence);
    if (!evidence->cause)
        evidence->cause = g_strdup("build");
    result->message = text_line(evidence->message, -1, 300);
}

/* Even without a script it shows that the sandbox and the setup work. */
static gboolean run_build(Host *host, LogWriter *log, CollectorResult *result, GError **error)
{
    const JobSpec *job = host->request->job;
    Step step = {.name = "build",
                 .phase = job ? "building" : "trying the host",
                 .will_keep = build_request_is_kept(host->request)};
    g_autoptr(Suite) suite =
        run_script(host, step, job && job->build ? job->build : ":",
                   job ? job->build_timeout_ms : PREFLIGHT_MS, log, result, error);

    if (!suite || suite_ok(suite))
        return suite != NULL;
    if (!job)
        return host_fail(error, HOST_UNFIT, "%s cannot run a script: %s", host->spec->name,
                         suite_first_failure(suite)->evidence->message);
    fail_build(result, suite);
    return TRUE;
}

static gboolean use_kept_builds(Host *host, const char *action, const char *phase, LogWriter *log,
                                CollectorResult *result, GError **error)
{
    Step step = {.name = action, .phase = phase, .outside = TRUE, .kept = action};
    g_autoptr(Suite) suite = run_script(host, step, ":", PREFLIGHT_MS, log, result, error);

    return suite != NULL;
}

static gboolean build_and_keep(Host *host, LogWriter *log, CollectorResult *result, GError **error)
{
    const JobSpec *job = host->request->job;

    if (!use_kept_builds(host, "start", "looking for a kept build", log, result, error))
        return FALSE;
    if (result->origin == ORIGIN_REUSED)
        return TRUE;
    if (result->origin == ORIGIN_INCREMENTAL) {
        Step step = {.name = "incremental", .phase = "building incrementally", .will_keep = TRUE};
        g_autoptr(Suite) suite =
            run_script(host, step, job->build, job->build_timeout_ms, log, result, error);

        if (!suite)
            return FALSE;
        if (!suite_ok(suite) && !use_kept_builds(host, "undo", "building", log, result, error))
            return FALSE;
    }
    if (result->origin == ORIGIN_FRESH && !run_build(host, log, result, error))
        return FALSE;
    if (result->outcome != OUTCOME_DONE)
        return TRUE;
    kept_builds_note(host);
    return use_kept_builds(host, "keep", "keeping the build", log, result, error);
}

static gboolean prepare_and_build(Host *host, LogWriter *log, CollectorResult *result,
                                  GError **error)
{
    g_autofree char *pmi = NULL;
    g_autoptr(Suite) failure = NULL;

    if (!run_preflight(host, log, result, error) || !copy_cache(host, log, result, error))
        return FALSE;
    if (build_request_is_kept(host->request))
        return build_and_keep(host, log, result, error);
    if (!host->request->launcher_only)
        return run_build(host, log, result, error);
    if (!launcher_check(host, 2, log, result, &pmi, &failure, error))
        return FALSE;
    if (failure)
        fail_build(result, failure);
    return TRUE;
}

static gboolean run_suite(Host *host, const SuiteRequest *suite_run, LogWriter *log,
                          CollectorResult *result, GError **error)
{
    const JobSpec *job = host->request->job;
    const SuiteSpec *suite = job ? job_spec_suite(job, suite_run->suite) : NULL;
    g_autofree char *pmi = NULL;

    if (!suite)
        return host_fail(error, HOST_SITE, "the job has no suite \"%s\"", suite_run->suite);
    if (suite_run->tests && !*suite_run->tests)
        return host_fail(error, HOST_SITE, "no test of \"%s\" was named", suite_run->suite);
    if (suite_run->ranks &&
        !launcher_check(host, suite_run->ranks, log, result, &pmi, &result->suite, error))
        return FALSE;
    if (result->suite)
        return TRUE;

    g_autofree char *phase =
        suite_run->ranks ? g_strdup_printf("running %s at %d rank%s", suite->name, suite_run->ranks,
                                           suite_run->ranks == 1 ? "" : "s")
                         : g_strdup_printf("running %s", suite->name);
    Step step = {.name = "suite",
                 .phase = phase,
                 .suite = suite,
                 .suite_run = suite_run,
                 .ranks = suite_run->ranks,
                 .pmi = pmi};
    result->suite = suite_steps_run(host, &step, log, result, error);
    return result->suite != NULL;
}

CollectorResult *steps_run(Host *host, const SuiteRequest *suite_run, GError **error)
{
    g_autoptr(CollectorResult) result = g_new0(CollectorResult, 1);
    g_autoptr(LogWriter) log = log_writer_new(host->dir, host->number);

    if (!session_reach(host, error))
        return NULL;
    gboolean ran = suite_run ? run_suite(host, suite_run, log, result, error)
                             : prepare_and_build(host, log, result, error);
    if (!ran)
        return NULL;
    return g_steal_pointer(&result);
}
