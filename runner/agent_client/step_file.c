/* Turns a request and a step into the file that the agent reads (agent/protocol.h). */
#include <stdlib.h>
#include <string.h>

#include "mpitally/util/files.h"
#include "runner/agent_client/session.h"
#include "runner/build_dir_internal.h"
#include "runner/util/script.h"

#define OWN_LOG_LIMIT_BYTES ((gint64)16 * 1024 * 1024)
/* An idle agent holds a cluster's nodes, but only a folder elsewhere. */
#define QUEUED_LEASE_S 3600
#define DETACHED_LEASE_S (7 * 24 * 3600)

static void G_GNUC_PRINTF(2, 3) add(GString *file, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    g_string_append_vprintf(file, format, args);
    va_end(args);
    g_string_append_c(file, '\0');
}

static void add_each(GString *file, const char *key, char *const *values)
{
    for (; values && *values; values++)
        add(file, "%s=%s", key, *values);
}

static void add_number(GString *file, const char *key, gint64 number)
{
    add(file, "%s=%" G_GINT64_FORMAT, key, number);
}

/* Readable, yet different for different keys. */
static char *name_for_key(const char *key)
{
    g_autofree char *hash = g_compute_checksum_for_string(G_CHECKSUM_SHA256, key, -1);
    char *name = g_strdup_printf("%.60s-%.16s", key, hash);

    return g_strcanon(name, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_", '-');
}

char *step_cache_dir(const Host *host)
{
    if (!host->request->cache_key || !host->request->job || host->request->launcher_only)
        return NULL;
    g_autofree char *name = name_for_key(host->request->cache_key);
    return g_build_filename(host->base, "cache", name, NULL);
}

/* An untrusted job has a copy. In the sandbox that is at the cache's own path, so that whatever
 * holds absolute paths, such as a virtual environment, still works. */
static void add_cache(GString *file, const Host *host)
{
    g_autofree char *shared = step_cache_dir(host);
    g_autofree char *copy = g_build_filename(host->folder, "cache", NULL);
    const char *own = shared && host->request->trusted ? shared : copy;
    const char *seen = shared && host->spec->sandbox.enabled ? shared : own;

    add(file, "cache=%s", own);
    if (own == shared)
        add(file, "cache_is_shared=1");
    add(file, "cache_at=%s", seen);
    add(file, "env=MPITALLY_CACHE=%s", seen);
    add(file, "env=CCACHE_DIR=%s/ccache", seen);
}

static void add_hidden(GString *file, const char *path)
{
    g_autofree char *real = path ? realpath(path, NULL) : NULL;

    if (path)
        add(file, "hide=%s", real ? real : path);
}

static void add_sandbox(GString *file, const Host *host)
{
    const SandboxSpec *sandbox = &host->spec->sandbox;

    add(file, "sandbox=1");
    if (sandbox->network)
        add(file, "network=1");
    add_each(file, "read", sandbox->read);
    add_each(file, "write", sandbox->write);
    add_each(file, "device", sandbox->devices);
    add(file, "hide=%s/jobs", host->base);
    add(file, "hide=%s/cache", host->base);
    add(file, "hide=%s/" KEPT_BUILDS_DIR, host->base);
    add_hidden(file, host->request->state_dir);
    for (char **secret = host->request->secrets; secret && *secret; secret++)
        add_hidden(file, *secret);
}

static void add_job(GString *file, const Host *host, const Step *step)
{
    const JobSpec *job = host->request->job;

    if (host->spec->sandbox.enabled)
        add_sandbox(file, host);
    if (!job)
        return;
    add_number(file, "memory", host->spec->memory_bytes);
    add_number(file, "processes", host->spec->processes);
    add_number(file, "slots", host->spec->slots);
    if (job->setup)
        add(file, "setup=%s", job->setup);
    add_each(file, "env", job->env);
    add_each(file, "env", job->matrix);
    for (char **entry = host->request->env; entry && *entry; entry++) {
        const char *end = NULL;

        /* It stops before a character that would be cut. */
        g_utf8_validate(
            *entry, (gssize)strnlen(*entry, strcspn(*entry, "=") + 1 + BUILD_ENV_MAX_BYTES), &end);
        add(file, "env=%.*s", (int)(end - *entry), *entry);
    }
    add(file, "env=MPITALLY_TREE=%s/work", host->folder);
    add(file, "env=MPITALLY_SOURCES=%s/sources", host->folder);
    if (step->pmi)
        add(file, "env=SLURM_MPI_TYPE=%s", step->pmi);
}

static void add_times(GString *file, GHashTable *times)
{
    GHashTableIter iter;
    gpointer id, ms;

    for (g_hash_table_iter_init(&iter, times); g_hash_table_iter_next(&iter, &id, &ms);)
        add(file, "took=%d %s", GPOINTER_TO_INT(ms), (const char *)id);
}

static void add_programs(GString *file, const Host *host, const Step *step)
{
    add_each(file, "program", step->suite->programs);
    add_each(file, "only", step->suite_run->tests);
    if (step->suite_run->pattern) {
        /* The agent has fnmatch, to which more is special than * and ?. */
        g_string_append(file, "pattern=");
        for (const char *at = step->suite_run->pattern; *at; at++)
            g_string_append_printf(file, "%s%c", strchr("[\\", *at) ? "\\" : "", *at);
        g_string_append_c(file, '\0');
    }
    if (!step->suite->parallel)
        return;
    add_number(file, "cores", host->spec->cores);
    if (step->suite_run->times)
        add_times(file, step->suite_run->times);
}

/* With what the agent needs to tell how far it came. A harness's script is ours, and goes on. */
static void add_script(GString *file, const SuiteSpec *suite, const char *script)
{
    g_autofree char *marked = suite->harness ? NULL : script_mark(script);

    add(file, "script=%s", marked ? marked : script);
    if (marked)
        add(file, "end_variable=" SCRIPT_END_VARIABLE);
    if (!suite->harness)
        add(file, "send_called=1");
    if (suite->fail_on || suite->pass_on)
        add(file, "show_output=1");
}

static void add_suite_run(GString *file, const Host *host, const Step *step)
{
    const SuiteSpec *suite = step->suite;
    const SuiteRequest *suite_run = step->suite_run;

    add(file, "env=MPITALLY_SUITE=%s", suite->name);
    add(file, "env=MPITALLY_RANKS=%d", step->ranks);
    add_number(file, "snapshot", host->number);
    if (suite_run->reset_to > 0)
        add_number(file, "reset", suite_run->reset_to);
    add_number(file, "unit_timeout_ms", suite->program_timeout_ms);
    add_number(file, "stall_ms", suite->stall_ms);
    if (step->recording)
        add(file, "record=1");
    if (suite_run->shake_seed)
        add(file, "env=MPITALLY_SHAKE=%" G_GINT64_FORMAT, suite_run->shake_seed);
    /* See look_for_abort. */
    if (!suite->run || step->ranks || strcmp(suite->format, FORMAT_EXIT) == 0)
        add(file, "env=OMPI_MCA_opal_abort_print_stack=1");
    if (!suite->run) {
        add_programs(file, host, step);
        return;
    }
    /* Without a rerun, the named tests are among those of the whole. */
    add_script(file, suite, suite_run->tests && suite->rerun ? suite->rerun : suite->run);
    add_each(file, "test", suite->rerun ? suite_run->tests : NULL);
    add_each(file, "report", suite->reports);
    if (strcmp(suite->format, "auto") == 0 || strcmp(suite->format, "automake") == 0)
        add(file, "test_logs=1");
}

gint64 step_log_limit(const Host *host, const Step *step)
{
    const JobSpec *job = host->request->job;

    return job && !step->outside ? job->log_limit_bytes : OWN_LOG_LIMIT_BYTES;
}

GString *step_file_new(const Host *host, const Step *step)
{
    GString *file = g_string_new(NULL);

    add_number(file, "timeout_ms", step->suite->timeout_ms);
    add_number(file, "log_limit", step_log_limit(host, step));
    add_number(file, "lease_s", host->ops->caps.has_queue ? QUEUED_LEASE_S : DETACHED_LEASE_S);
    add_number(file, "ranks", step->ranks);
    if (step->kept)
        add(file, "kept=%s", step->kept);
    if (step->will_keep)
        add(file, "will_keep=1");
    /* Of two settings of a variable the later holds. */
    if (!step->outside || step->kept)
        add_cache(file, host);
    add_each(file, "env", host->spec->env);
    if (step->outside)
        add(file, "outside=1");
    else
        add_job(file, host, step);
    if (step->suite_run)
        add_suite_run(file, host, step);
    else
        add(file, "script=%s", step->suite->run);
    for (guint i = 0; step->entries && i < step->entries->len; i++)
        add(file, "%s", (const char *)step->entries->pdata[i]);
    return file;
}

SuiteSpec *step_script_new(const char *name, const char *script, gint64 timeout_ms)
{
    SuiteSpec *suite = suite_spec_new(name);

    suite->run = g_strdup(script);
    g_free(suite->format);
    suite->format = g_strdup(FORMAT_EXIT);
    suite->timeout_ms = timeout_ms;
    return suite;
}
