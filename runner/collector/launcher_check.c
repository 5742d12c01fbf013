/* The launcher probe. Under another MPI's launcher, N ranks are N programs that each take
 * themselves for "rank 0 of 1", pass, and exit with 0; only asking them for the size of their world
 * shows it. */
#include <string.h>

#include "mpitally/util/embed.h"
#include "mpitally/util/files.h"
#include "mpitally/util/text.h"
#include "runner/collector/internal.h"

#define CHECK_TIMEOUT_MS ((gint64)2 * 60 * 1000)
#define CHECK_OUTPUT_BYTES (64 * 1024)
#define NOTE "launcher.note"

EMBED(check_script, "runner/collector/launcher_check.sh");

typedef struct {
    Host *host;
    LogWriter *log;
    CollectorResult *result;
    int ranks;
    char *dir;   /* on the host, as a shell word */
    char *facts; /* what launcher_check.sh printed */
} LauncherCheck;

/* The rest of the line "mpitally: KEY: ...", which the caller frees; or NULL. */
static char *fact(const LauncherCheck *check, const char *key)
{
    g_autofree char *start = g_strdup_printf("mpitally: %s: ", key);
    const char *at = g_strrstr(check->facts, start);

    return at ? g_strndup(at + strlen(start), strcspn(at + strlen(start), "\n")) : NULL;
}

static Suite *run_part(LauncherCheck *check, Step step, const char *script, char **output,
                       GError **error)
{
    g_autoptr(SuiteSpec) spec = step_script_new("(launcher)", script, CHECK_TIMEOUT_MS);
    gint64 start = log_writer_size(check->log);

    step.suite = spec;
    step.phase = "trying the launcher";
    Suite *suite = session_step(check->host, &step, check->log, check->result, error);
    *output = log_writer_excerpt(check->log, NULL, -1, start, CHECK_OUTPUT_BYTES);
    return suite;
}

/* Sets failure to NULL where the world was right. */
static gboolean try_launch(LauncherCheck *check, const char *pmi, Suite **failure, GError **error)
{
    g_autofree char *name = g_strdup_printf("launch-%s", pmi ? pmi : "default");
    g_autofree char *script = g_strdup_printf("exec sh %s/world %d", check->dir, check->ranks);
    g_autofree char *output = NULL;
    g_autoptr(Suite) suite = run_part(
        check, (Step){.name = name, .ranks = check->ranks, .pmi = pmi}, script, &output, error);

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
static gboolean try_launches(LauncherCheck *check, char **pmi, Suite **failure, GError **error)
{
    g_autofree char *offered = fact(check, "PMI kinds to try");
    g_auto(GStrv) kinds = g_strsplit(offered ? offered : "", " ", 4);

    if (!try_launch(check, NULL, failure, error))
        return FALSE;
    for (char **kind = kinds; *kind && *failure; kind++) {
        g_autoptr(Suite) again = NULL;

        if (strcmp(*kind, "pmi2") != 0 && strcmp(*kind, "pmix") != 0)
            continue;
        if (!try_launch(check, *kind, &again, error))
            return FALSE;
        if (!again) {
            g_clear_pointer(failure, suite_free);
            *pmi = g_strdup(*kind);
        }
    }
    return TRUE;
}

static gboolean blame(LauncherCheck *check, Suite *failure, GError **error)
{
    g_autofree char *launcher = fact(check, "launcher");
    g_autofree char *program = fact(check, "probe");
    g_autofree char *own = fact(check, "built by this job");
    Test *test = suite_first_failure(failure);
    const BuildRequest *request = check->host->request;
    g_autofree char *cause = g_steal_pointer(&test->evidence->message);

    test->evidence->message = g_strdup_printf(
        "the launcher, %s, did not run %d ranks of %s: %s. Check $MPIEXEC and $MPICC in `setup`",
        launcher ? launcher : "$MPIEXEC", check->ranks, program ? program : "a probe", cause);
    if (request->launcher_only || !(own || request->job->builds_mpi))
        return host_fail(error, HOST_SITE, "%s", test->evidence->message);
    test->status = TEST_ERROR;
    g_free(test->evidence->cause);
    test->evidence->cause = g_strdup("launcher");
    return TRUE;
}

static gboolean run_check(LauncherCheck *check, char **pmi, Suite **failure, GError **error)
{
    g_autofree char *script = g_strdup_printf("mpitally_probe=%s\n%s", check->dir, check_script);
    g_autoptr(Suite) built = run_part(check, (Step){.name = "probe"}, script, &check->facts, error);

    if (!built)
        return FALSE;
    if (!suite_ok(built)) {
        *failure = g_steal_pointer(&built);
        return strcmp(suite_first_failure(*failure)->name, "(setup)") == 0 ||
               blame(check, *failure, error);
    }
    return try_launches(check, pmi, failure, error) && (!*failure || blame(check, *failure, error));
}

gboolean launcher_check(Host *host, int ranks, LogWriter *log, CollectorResult *result, char **pmi,
                        Suite **failure, GError **error)
{
    g_autofree char *path = g_build_filename(host->dir, NOTE, NULL);
    g_autoptr(cJSON) earlier = files_read_json(path, NULL);
    g_autofree char *dir = g_strdup_printf("%s/home/.mpitally-probe", host->folder);
    g_autofree char *word = text_shell_word(dir);
    LauncherCheck check = {host, log, result, MAX(ranks, 2), word, NULL};

    /* Within its own suite run the probe's journals are read again, so that the log comes out
     * alike. */
    if (earlier && json_int(earlier, "task", -1) != host->number) {
        *pmi = g_strdup(json_string(earlier, "pmi"));
        return TRUE;
    }
    gboolean tried = run_check(&check, pmi, failure, error);
    if (tried && !*failure && host->request->launcher_only) {
        g_autofree char *launcher = fact(&check, "launcher");
        g_autofree char *program = fact(&check, "probe");

        result->message = g_strdup_printf("%s ran %d ranks of %s", launcher ? launcher : "$MPIEXEC",
                                          check.ranks, program ? program : "a probe");
    }
    g_free(check.facts);
    if (!tried || *failure)
        return tried;

    g_autoptr(cJSON) note = cJSON_CreateObject();
    json_add_int(note, "task", host->number);
    json_add_string(note, "pmi", *pmi);
    return files_write_json(path, note, error);
}
