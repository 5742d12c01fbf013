/* Tries hosts and launchers, by the same way that a job takes to them. */
#include <string.h>
#include <unistd.h>

#include "bot/cli/check/checks.h"
#include "bot/forge/forge.h"
#include "mpitally/build_dir.h"
#include "mpitally/util/files.h"
#include "mpitally/util/text.h"

#define READABLE "mpitally: this account can read "

/* Returns task 0's result and its log. Without a job, only the host is tried. */
static CollectorResult *probe(CheckContext *context, HostSpec host, JobSpec *job, char **log,
                              GError **error)
{
    g_autofree char *id = g_strdup_printf("check-%d-%08x", (int)getpid(), g_random_int());
    g_autofree char *dir = g_build_filename(context->config->state_dir, "checks", id, NULL);
    g_auto(GStrv) secrets = config_hidden_paths(context->config);
    g_auto(GStrv) env = g_new0(char *, 4);

    env[0] = g_strconcat("MPITALLY_SITE=", context->config->site, NULL);
    env[1] = g_strconcat("MPITALLY_HOST=", host.name, NULL);
    env[2] = job ? g_strconcat("MPITALLY_JOB=", job->name, NULL) : NULL;
    host.queue_timeout_ms = MIN(host.queue_timeout_ms, context->timeout_ms);
    host.lost_timeout_ms = MIN(host.lost_timeout_ms, context->timeout_ms);
    const BuildRequest request = {.id = id,
                                  .host = &host,
                                  .job = job,
                                  .launcher_only = job != NULL,
                                  .env = env,
                                  .cache_key = id,
                                  .state_dir = context->config->state_dir,
                                  .secrets = secrets};
    CollectorResult *result =
        files_make_dir(dir, error) ? collector_probe(dir, &request, error) : NULL;
    g_autofree char *path = build_dir_log_path(dir, 0, NULL, -1);
    if (!g_file_get_contents(path, log, NULL, NULL))
        *log = g_strdup("");
    files_remove_tree(dir, NULL);
    return result;
}

static gboolean spans_nodes(const HostSpec *host)
{
    g_autofree char *options = g_strjoinv(" ", host->sbatch);
    return g_regex_match_simple("(^| )(-N ?|--nodes[= ])(?!1( |$))", options, 0, 0);
}

static gboolean is_sandboxed(const HostSpec *host)
{
    return host->sandbox.enabled && !spans_nodes(host);
}

/* The host's preflight, after lines that name each secret which its account can read. */
static char *preflight_with_secrets(const Config *config, const HostSpec *host)
{
    g_auto(GStrv) secrets = config_secret_paths(config);
    GString *script = g_string_new(NULL);

    for (char **path = secrets; !is_sandboxed(host) && *path; path++) {
        g_autofree char *word = text_shell_word(*path);
        if (strcmp(*path, config->path) != 0)
            g_string_append_printf(script, "if [ -r %s ]; then echo '" READABLE "'%s; fi\n", word,
                                   word);
    }
    g_string_append(script, host->preflight ? host->preflight : "");
    return g_string_free(script, script->len == 0);
}

static void warn_of_secrets(CheckContext *context, const HostSpec *host, const char *subject,
                            const char *log)
{
    const ForgeConfig *forge = &context->config->forge;
    const char *remedy =
        spans_nodes(host)
            ? "jobs over several nodes cannot be sandboxed, so give address another account"
            : "set sandbox: true, or run jobs under another account through ssh";

    for (const char *at = strstr(log, READABLE); at; at = strstr(at, READABLE)) {
        at += strlen(READABLE);
        check_report(context, CHECK_WARNING, subject, "a pull request's code can read %.*s; %s",
                     (int)strcspn(at, "\n"), at, remedy);
    }
    if (!host->address && !is_sandboxed(host) && forge_caps(forge)->is_remote &&
        !forge->token_file && !forge->app_id)
        check_report(context, CHECK_WARNING, subject,
                     "a pull request's code runs as the daemon, which has the token; %s", remedy);
}

static gboolean try_host(CheckContext *context, const HostSpec *host)
{
    g_autofree char *subject = g_strconcat("host ", host->name, NULL);
    g_autofree char *preflight = preflight_with_secrets(context->config, host);
    g_autofree char *log = NULL;
    g_autoptr(GError) error = NULL;
    HostSpec asked = *host;

    if (host_caps(host)->is_this_machine && host->sandbox.enabled && !sandbox_check(&error)) {
        check_report(context, CHECK_FAILED, subject, "%s", error->message);
        return FALSE;
    }
    asked.preflight = host_caps(host)->runs_whole_job ? NULL : preflight;
    g_autoptr(CollectorResult) result = probe(context, asked, NULL, &log, &error);
    gboolean fit = result && result->outcome == OUTCOME_DONE;
    if (fit) {
        check_report(context, CHECK_OK, subject, "takes jobs%s",
                     host->sandbox.enabled ? ", in a sandbox" : "");
    } else {
        const char *message = result ? result->message : error->message;
        check_report(context, CHECK_FAILED, subject, "%s; %s", message,
                     strstr(message, "preflight") ? "repair the host, or correct its preflight"
                                                  : host_caps(host)->remedy);
    }
    if (!host_caps(host)->runs_whole_job)
        warn_of_secrets(context, host, subject, log);
    return fit;
}

static gboolean uses_launcher(const JobSpec *job)
{
    for (guint i = 0; i < job->suites->len; i++) {
        if (((const SuiteSpec *)job->suites->pdata[i])->ranks->len > 0)
            return TRUE;
    }
    return g_environ_getenv(job->env, "MPIEXEC") || (job->setup && strstr(job->setup, "MPIEXEC"));
}

/* Equal for jobs that must get the same launcher. A file that setup reads may use any value. */
static char *launcher_key(const JobSpec *job)
{
    const char *setup = job->setup ? job->setup : "";
    gboolean reads_file = g_regex_match_simple("(^|[;&\\s])(\\.|source|eval)\\s", setup, 0, 0);
    g_autofree char *env = g_strjoinv("\n", job->env);
    GString *key = g_string_new(NULL);

    g_string_printf(key, "%d\n%s\n%s", job->builds_mpi, setup, env);
    for (char **pair = job->matrix; *pair; pair++) {
        g_autofree char *name = g_strndup(*pair, strcspn(*pair, "="));
        if (!job->builds_mpi && (reads_file || strstr(setup, name)))
            g_string_append_printf(key, "\n%s", *pair);
    }
    return g_string_free(key, FALSE);
}

static void try_launcher(CheckContext *context, const HostSpec *host, JobSpec *job)
{
    g_autofree char *where = g_strdup_printf("%s on %s", job->name, host->name);
    g_autofree char *log = NULL;
    g_autoptr(GError) error = NULL;

    if (job->builds_mpi) {
        check_report(context, CHECK_OK, "launcher", "%s builds its own, which each run tries",
                     where);
        return;
    }
    g_autoptr(CollectorResult) result = probe(context, *host, job, &log, &error);
    const char *message = result ? result->message : error->message;
    if (!result || result->outcome != OUTCOME_DONE)
        check_report(
            context, CHECK_FAILED, "launcher",
            "%s: %s (there is no tree yet: if the job builds its MPI, set builds_mpi: true)", where,
            message);
    else if (strstr(log, "it is not known whether"))
        check_report(context, CHECK_WARNING, "launcher", "%s: %s; set MPICC in setup", where,
                     message);
    else
        check_report(context, CHECK_OK, "launcher", "%s: %s", where, message ? message : "works");
}

static void try_launchers(CheckContext *context, const HostSpec *host)
{
    g_autoptr(GHashTable) tried = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);

    for (guint i = 0; i < context->config->repos->len; i++) {
        const RepoConfig *repo = context->config->repos->pdata[i];
        for (guint j = 0; j < repo->jobs->len; j++) {
            const JobConfig *job = repo->jobs->pdata[j];
            if (g_ptr_array_find(job->hosts, host, NULL) && uses_launcher(job->spec) &&
                g_hash_table_add(tried, launcher_key(job->spec)))
                try_launcher(context, host, job->spec);
        }
    }
}

void check_all_hosts(CheckContext *context)
{
    const Config *config = context->config;
    g_autofree char *dir = g_build_filename(config->state_dir, "checks", NULL);
    g_autoptr(GError) error = NULL;

    if (!files_make_dir(dir, &error)) {
        check_report(context, CHECK_FAILED, "state",
                     "%s; set state_dir to a folder of this account", error->message);
        return;
    }
    for (guint i = 0; i < config->hosts->len; i++) {
        const HostSpec *host = config->hosts->pdata[i];
        if (try_host(context, host) && !host_caps(host)->runs_whole_job)
            try_launchers(context, host);
    }
}
