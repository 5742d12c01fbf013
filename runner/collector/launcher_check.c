/* The launcher probe. Under another MPI's launcher, N ranks are N programs that each take
 * themselves for "rank 0 of 1", pass, and exit with 0; only asking them for the size of their world
 * shows it. */
#include <string.h>

#include "mpitally/util/embed.h"
#include "mpitally/util/files.h"
#include "mpitally/util/text.h"
#include "runner/agent_client/session.h"

#define PROBE_MS ((gint64)2 * 60 * 1000)
#define PROBE_OUTPUT_BYTES (64 * 1024)
#define NOTE "launcher.note"

EMBED(probe_script, "runner/collector/launcher_check.sh");

typedef struct {
    Host *host;
    TaskLog *log;
    CollectorResult *result;
    int ranks;
    char *dir;   /* on the host, as a shell word */
    char *facts; /* what probe.sh printed */
} Probe;

/* The rest of the line "mpitally: KEY: ...", which the caller frees; or NULL. */
static char *fact(const Probe *probe, const char *key)
{
    g_autofree char *start = g_strdup_printf("mpitally: %s: ", key);
    const char *at = g_strrstr(probe->facts, start);

    return at ? g_strndup(at + strlen(start), strcspn(at + strlen(start), "\n")) : NULL;
}

static Suite *run_part(Probe *probe, Step step, const char *script, char **output, GError **error)
{
    g_autoptr(SuiteSpec) spec = step_script_new("(launcher)", script, PROBE_MS);
    gint64 start = task_log_size(probe->log);

    step.suite = spec;
    step.phase = "trying the launcher";
    Suite *suite = session_step(probe->host, &step, probe->log, probe->result, error);
    *output = task_log_excerpt(probe->log, NULL, -1, start, PROBE_OUTPUT_BYTES);
    return suite;
}

/* Sets failure to NULL where the world was right. */
static gboolean try_launch(Probe *probe, const char *pmi, Suite **failure, GError **error)
{
    g_autofree char *name = g_strdup_printf("launch-%s", pmi ? pmi : "default");
    g_autofree char *script = g_strdup_printf("exec sh %s/world %d", probe->dir, probe->ranks);
    g_autofree char *output = NULL;
    g_autoptr(Suite) suite = run_part(
        probe, (Step){.name = name, .ranks = probe->ranks, .pmi = pmi}, script, &output, error);

    if (!suite)
        return FALSE;
    *failure = suite_ok(suite) ? NULL : g_steal_pointer(&suite);
    if (*failure && strstr(output, " in a world of 1\n")) {
        Evidence *evidence = suite_first_failure(*failure)->evidence;

        g_free(evidence->message);
        evidence->message =
            g_strdup("each saw a world of 1, so the launcher belongs to another MPI");
    }
    return TRUE;
}

/* srun must speak the PMI of the job's MPI, which only trying tells. */
static gboolean try_launches(Probe *probe, char **pmi, Suite **failure, GError **error)
{
    g_autofree char *offered = fact(probe, "PMI kinds to try");
    g_auto(GStrv) kinds = g_strsplit(offered ? offered : "", " ", 4);

    if (!try_launch(probe, NULL, failure, error))
        return FALSE;
    for (char **kind = kinds; *kind && *failure; kind++) {
        g_autoptr(Suite) again = NULL;

        if (strcmp(*kind, "pmi2") != 0 && strcmp(*kind, "pmix") != 0)
            continue;
        if (!try_launch(probe, *kind, &again, error))
            return FALSE;
        if (!again) {
            g_clear_pointer(failure, suite_free);
            *pmi = g_strdup(*kind);
        }
    }
    return TRUE;
}

static gboolean blame(Probe *probe, Suite *failure, GError **error)
{
    g_autofree char *launcher = fact(probe, "launcher");
    g_autofree char *program = fact(probe, "probe");
    g_autofree char *own = fact(probe, "built by this job");
    Test *test = suite_first_failure(failure);
    const BuildRequest *order = probe->host->order;
    g_autofree char *cause = g_steal_pointer(&test->evidence->message);

    test->evidence->message = g_strdup_printf(
        "the launcher, %s, did not run %d ranks of %s: %s. Check $MPIEXEC and $MPICC in `setup`",
        launcher ? launcher : "$MPIEXEC", probe->ranks, program ? program : "a probe", cause);
    if (order->launcher_only || !(own || order->job->builds_mpi))
        return host_fail(error, HOST_SITE, "%s", test->evidence->message);
    test->status = TEST_ERROR;
    g_free(test->evidence->cause);
    test->evidence->cause = g_strdup("launcher");
    return TRUE;
}

static gboolean run_probe(Probe *probe, char **pmi, Suite **failure, GError **error)
{
    g_autofree char *script = g_strdup_printf("mpitally_probe=%s\n%s", probe->dir, probe_script);
    g_autoptr(Suite) built = run_part(probe, (Step){.name = "probe"}, script, &probe->facts, error);

    if (!built)
        return FALSE;
    if (!suite_ok(built)) {
        *failure = g_steal_pointer(&built);
        return strcmp(suite_first_failure(*failure)->name, "(setup)") == 0 ||
               blame(probe, *failure, error);
    }
    return try_launches(probe, pmi, failure, error) && (!*failure || blame(probe, *failure, error));
}

gboolean probe_launcher(Host *host, int ranks, TaskLog *log, CollectorResult *result, char **pmi,
                        Suite **failure, GError **error)
{
    g_autofree char *path = g_build_filename(host->dir, NOTE, NULL);
    g_autoptr(cJSON) earlier = files_read_json(path, NULL);
    g_autofree char *dir = g_strdup_printf("%s/home/.mpitally-probe", host->folder);
    g_autofree char *word = text_shell_word(dir);
    Probe probe = {host, log, result, MAX(ranks, 2), word, NULL};

    /* Within its own task the probe's journals are read again, so that the log comes out alike. */
    if (earlier && json_int(earlier, "task", -1) != host->task) {
        *pmi = g_strdup(json_string(earlier, "pmi"));
        return TRUE;
    }
    gboolean tried = run_probe(&probe, pmi, failure, error);
    if (tried && !*failure && host->order->launcher_only) {
        g_autofree char *launcher = fact(&probe, "launcher");
        g_autofree char *program = fact(&probe, "probe");

        result->message = g_strdup_printf("%s ran %d ranks of %s", launcher ? launcher : "$MPIEXEC",
                                          probe.ranks, program ? program : "a probe");
    }
    g_free(probe.facts);
    if (!tried || *failure)
        return tried;

    g_autoptr(cJSON) note = cJSON_CreateObject();
    json_add_int(note, "task", host->task);
    json_add_string(note, "pmi", *pmi);
    return files_write_json(path, note, error);
}
