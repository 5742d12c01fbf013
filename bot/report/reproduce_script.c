/* The script is one subshell, so that pasting it changes no variable or folder of the reader's
 * shell, and a failure does not end that. It is published, so it has nothing of the host's
 * settings, and nothing of the job's that looks like a secret. */
#include "bot/report/reproduce_script.h"

#include <string.h>

#include "mpitally/harness.h"
#include "mpitally/util/text.h"

/* A value that is given to a name such as API_TOKEN or --password, and an address with a password.
 */
#define SECRET                                                                                     \
    "((token|secret|passw(or)?d|credential)\\w*|_key)[\"']?(=|: *)[\"']?[^\\s\"'$]"                \
    "|(--(token|password)|bearer) +[\"']?[^\\s\"'$]|://[^/\\s@]+:[^/\\s@]+@|https?://[^/\\s@]+@"
/* Open MPI refuses more ranks than a laptop has cores. */
#define ANY_RANKS                                                                                  \
    "export OMPI_MCA_rmaps_base_oversubscribe=1 "                                                  \
    "PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe\n"

static gboolean may_hold_secret(const char *text)
{
    return g_regex_match_simple(SECRET, text, G_REGEX_CASELESS, 0);
}

static void add_words(GString *script, const char *start, const char *first, const char *second)
{
    g_string_append(script, start);
    for (const char **word = (const char *[]){first, second, NULL}; *word; word++) {
        g_autofree char *quoted = text_shell_word(*word);
        g_string_append_printf(script, " %s", quoted);
    }
}

static gboolean is_public_address(const char *url)
{
    return url && g_str_has_prefix(url, "http") && !may_hold_secret(url);
}

/* The fetch may fail where the clone has the commits already. */
static void add_checkout(GString *script, const ReportJob *job)
{
    const char *base = job->merges ? job->base : NULL;

    add_words(script, "git fetch", is_public_address(job->clone_url) ? job->clone_url : "origin",
              NULL);
    add_words(script, "", job->head, base);
    add_words(script, "\ngit checkout --detach", job->head, NULL);
    if (base)
        add_words(script, " &&\n  git -c user.name=me -c user.email=me merge --no-edit", base,
                  NULL);
    g_string_append(script, " &&\n  git submodule update --init --recursive || exit\n");
}

static void add_exports(GString *script, char *const *settings)
{
    for (char *const *setting = settings; *setting; setting++) {
        if (!may_hold_secret(*setting)) {
            add_words(script, "export", *setting, NULL);
            g_string_append_c(script, '\n');
        }
    }
}

/* Those of mpitally's variables that the steps name. */
static void add_facts(GString *script, const ReportFinding *finding, const char *steps)
{
    const ReportJob *job = finding->job;
    g_autofree char *run = g_strdup_printf("%" G_GINT64_FORMAT, job->run_id);
    g_autofree char *pr = job->pr ? g_strdup_printf("%" G_GINT64_FORMAT, job->pr) : NULL;
    const char *const computed[][2] = {{"MPITALLY_TREE", "$PWD"},
                                       {"MPITALLY_COMMIT", "$(git rev-parse HEAD)"},
                                       {"MPITALLY_CACHE", "$(mktemp -d)"},
                                       {"MPITALLY_SOURCES", "$(mktemp -d)"},
                                       {"TMPDIR", "$(mktemp -d)"}};
    const char *const given[][2] = {{"MPITALLY_JOB", job->name},
                                    {"MPITALLY_SUITE", finding->suite},
                                    {"MPITALLY_HEAD", job->head},
                                    {"MPITALLY_BASE", job->base},
                                    {"MPITALLY_BASE_REF", job->branch},
                                    {"MPITALLY_SIDE", "head"},
                                    {"MPITALLY_RUN", run},
                                    {"MPITALLY_PR", pr}};

    for (guint i = 0; i < G_N_ELEMENTS(computed); i++) {
        if (strstr(steps, computed[i][0]))
            g_string_append_printf(script, "export %s=\"%s\"\n", computed[i][0], computed[i][1]);
    }
    for (guint i = 0; i < G_N_ELEMENTS(given); i++) {
        g_autofree char *setting = g_strconcat(given[i][0], "=", given[i][1], NULL);
        if (strstr(steps, given[i][0]))
            add_exports(script, (char *[]){setting, NULL});
    }
    if (finding->ranks || strstr(steps, "MPITALLY_RANKS"))
        g_string_append_printf(script, "export MPITALLY_RANKS=%d\n", finding->ranks);
}

static void add_source(GString *steps, const SourceSpec *source)
{
    g_autofree char *name = text_shell_word(source->name);
    g_autofree char *folder = g_strconcat("\"$MPITALLY_SOURCES\"/", name, NULL);

    if (may_hold_secret(source->clone)) {
        g_string_append_printf(steps, "echo Left out: the clone of %s, which may hold a secret\n",
                               name);
        return;
    }
    add_words(steps, "git clone --recursive", source->clone, NULL);
    g_string_append_printf(steps, " %s && git -C %s", folder, folder);
    add_words(steps, " checkout", source->ref ? source->ref : "HEAD", NULL);
    g_string_append_c(steps, '\n');
}

/* text may be NULL. With is_apart, its variables and folder do not outlast it. */
static void add_step(GString *steps, const char *what, const char *text, gboolean is_apart)
{
    g_autofree char *lines = g_strstrip(g_strdup(text ? text : ""));

    if (may_hold_secret(lines))
        g_string_append_printf(steps, "echo Left out: the %s, which may hold a secret\n", what);
    else if (*lines && is_apart)
        g_string_append_printf(steps, strpbrk(lines, "\n#") ? "(\n%s\n)\n" : "( %s )\n", lines);
    else if (*lines)
        g_string_append_printf(steps, "%s\n", lines);
}

/* setup may load modules that only the site has, so its failure stops nothing. */
static char *steps_of(const JobSpec *job, const SuiteSpec *suite, const ReportFinding *finding)
{
    GString *steps = g_string_new(NULL);
    g_autofree char *command = suite ? harness_command(suite, finding->ranks, finding->test) : NULL;

    for (guint i = 0; i < job->sources->len; i++)
        add_source(steps, job->sources->pdata[i]);
    add_step(steps, "setup", job->setup, FALSE);
    g_string_append(steps, "set -e\n");
    add_step(steps, "build", job->build, suite != NULL);
    add_step(steps, "test command", command, FALSE);
    return g_string_free(steps, FALSE);
}

char *reproduce_script(const RepoConfig *repo, const ReportFinding *finding)
{
    const ReportJob *job = finding->job;
    const JobConfig *config = repo && !job->imported ? repo_find_job(repo, job->name) : NULL;
    const SuiteSpec *suite = config ? job_spec_suite(config->spec, finding->suite) : NULL;

    if (!config || !job->head || report_evidence(finding->test)->shake_seed)
        return NULL;
    if (!suite && !(config->spec->build && strcmp(finding->label, "(build)") == 0))
        return NULL;
    g_autofree char *steps = steps_of(config->spec, suite, finding);
    GString *script = g_string_new("(\n");

    add_checkout(script, job);
    if (suite)
        g_string_append(script, ANY_RANKS);
    add_exports(script, config->spec->env);
    add_exports(script, config->spec->matrix);
    add_exports(script, job->variant);
    add_facts(script, finding, steps);
    g_string_append_printf(script, "%s)", steps);
    return g_string_free(script, FALSE);
}
