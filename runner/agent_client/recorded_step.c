/* Runs a step of tests under the recorder, and has its launches explained. That takes a second,
 * short step on the host, but only where there is something to explain. */
#include <string.h>

#include "mpitally/util/text.h"
#include "runner/agent_client/session.h"

#define LOOKUP_TIMEOUT_MS ((gint64)5 * 60 * 1000)

static Recording *start_recording(const Host *host, const Step *step, const char *root)
{
    const JobSpec *job = host->request->job;
    const SuiteSpec *suite = job_spec_suite(job, step->suite_run->suite);

    return recording_new(&(RecordingOptions){.root = root,
                                             .folder = host->folder,
                                             .builds_mpi = job->builds_mpi,
                                             .parses_ranks = step->ranks > 0,
                                             .lists_unrun = suite && suite->harness,
                                             .mpi_errors = job->mpi_errors});
}

/* The tests' results stand without it, so only an interruption is an error. */
static gboolean look_up(Host *host, const Step *tests, const char *script, GString *output,
                        LogWriter *log, GError **error)
{
    g_autofree char *name = g_strconcat(tests->name, "-lookup", NULL);
    g_autoptr(SuiteSpec) spec = step_script_new(name, script, LOOKUP_TIMEOUT_MS);
    Step step = {.name = name, .phase = "finding source lines", .suite = spec, .capture = output};
    g_autoptr(GError) failure = NULL;

    suite_free(session_plain_step(host, &step, log, &(CollectorResult){0}, &failure));
    if (!host_was_interrupted(failure))
        return TRUE;
    g_propagate_error(error, g_steal_pointer(&failure));
    return FALSE;
}

static void log_explanations(const Suite *suite, LogWriter *log)
{
    for (guint i = 0; i < suite->tests->len; i++) {
        const Test *test = suite->tests->pdata[i];
        g_autofree char *said = test->evidence ? evidence_describe_launch(test->evidence) : NULL;

        if (!said)
            continue;
        g_autofree char *id = test_id(test->group, test->name);
        g_autofree char *text = g_strdup_printf("mpitally: the launch of %s:\n%s\n", id, said);
        log_writer_add(log, NULL, -1, text, strlen(text));
    }
}

/* As a test's failure it would be the base's too, and so block nothing. */
static gboolean check_launcher(const Suite *suite, GError **error)
{
    for (guint i = 0; i < suite->tests->len; i++) {
        const Test *test = suite->tests->pdata[i];
        const GPtrArray *diagnoses = test->evidence ? test->evidence->diagnoses : NULL;
        const Diagnosis *first = diagnoses ? diagnoses->pdata[0] : NULL;

        if (!first || strcmp(first->kind, "wrong_launcher") != 0)
            continue;
        g_autofree char *id = test_id(test->group, test->name);
        g_autofree char *name = text_line(id, -1, 200);
        return host_fail(error, HOST_SITE,
                         "%s ran under the wrong launcher: %s. Check which mpiexec the tests use, "
                         "such as CMake's MPIEXEC_EXECUTABLE, and what they are built with",
                         name, first->text);
    }
    return TRUE;
}

static void note_shake_seed(Suite *suite, gint64 seed)
{
    for (guint i = 0; seed && i < suite->tests->len; i++) {
        Test *test = suite->tests->pdata[i];

        if (test_status_is_bad(test->status))
            test_evidence(test)->shake_seed = g_strdup_printf("%" G_GINT64_FORMAT, seed);
    }
}

Suite *session_step(Host *host, const Step *step, LogWriter *log, CollectorResult *result,
                    GError **error)
{
    if (!step->suite_run || !(host->request->job->record || step->suite_run->shake_seed))
        return session_plain_step(host, step, log, result, error);

    g_autofree char *root = g_build_filename(host->folder, "work", NULL);
    g_autoptr(Recording) recording = start_recording(host, step, root);
    Step recorded = *step;
    recorded.recording = recording;
    g_autoptr(Suite) suite = session_plain_step(host, &recorded, log, result, error);
    if (!suite)
        return NULL;

    g_autofree char *script = recording_lookup_script(recording, suite);
    g_autoptr(GString) lookup = g_string_new(NULL);
    if (script && !look_up(host, step, script, lookup, log, error))
        return NULL;
    recording_explain(recording, lookup->str, suite);
    note_shake_seed(suite, step->suite_run->shake_seed);
    log_explanations(suite, log);
    if (!log_writer_flush(log, error))
        return NULL;
    if (check_launcher(suite, error))
        return g_steal_pointer(&suite);
    suite_free(host->seen);
    host->seen = g_steal_pointer(&suite);
    return NULL;
}
