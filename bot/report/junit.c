/* A run as JUnit: one suite for each job, suite and rank count. Jenkins follows a test from build
 * to build by these names, so they hold no run, pull request or host. */
#include "mpitally/junit.h"

#include <errno.h>
#include <glib/gstdio.h>
#include <string.h>
#include <unistd.h>

#include "bot/report/report.h"
#include "bot/report/summary_text.h"
#include "mpitally/util/error.h"
#include "mpitally/util/files.h"

#define DECLARATION "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
/* Only files that start like this are ever removed. */
#define OUR_HEAD                                                                                   \
    DECLARATION "<!-- Written by mpitally, which replaces it with the next run's. -->\n"
#define MAX_NAME_BYTES 200

/* One testsuite element. */
typedef struct {
    const ReportJob *job;     /* NULL for a run without jobs */
    const ReportSuite *suite; /* NULL where it tells why there are no results */
    char *name;
    char *prefix; /* of the failure that is being written */
} JunitPart;

static void part_free(gpointer data)
{
    JunitPart *part = data;

    g_free(part->name);
    g_free(part->prefix);
    g_free(part);
}

static void add_part(GPtrArray *parts, const ReportJob *job, const ReportSuite *suite)
{
    JunitPart *part = g_new0(JunitPart, 1);
    GString *name = g_string_new(job ? job->name : "run");

    g_string_append_printf(name, "/%s", suite ? suite->name : "job");
    if (suite && suite->ranks)
        g_string_append_printf(name, "/np%d", suite->ranks);
    g_strcanon(name->str, G_CSET_A_2_Z G_CSET_a_2_z G_CSET_DIGITS "_-+/", '_');
    g_string_truncate(name, MAX_NAME_BYTES);
    part->job = job;
    part->suite = suite;
    part->name = g_strdelimit(g_string_free(name, FALSE), "/", '.');
    if (*part->name == '.')
        *part->name = '_';
    g_ptr_array_add(parts, part);
}

/* A digest of what the name was made from, so that it does not depend on the order of the jobs. */
static char *name_with_digest(const JunitPart *part, guint round)
{
    g_autofree char *variant = g_strjoinv("\n", part->job->variant);
    g_autofree char *origin =
        g_strdup_printf("%s\n%s\n%d\n%s\n%u", part->job->name, part->suite ? part->suite->name : "",
                        part->suite ? part->suite->ranks : -1, variant, round);
    g_autofree char *digest = g_compute_checksum_for_string(G_CHECKSUM_SHA256, origin, -1);

    return g_strdup_printf("%s-%.8s", part->name, digest);
}

static void make_names_unique(GPtrArray *parts)
{
    g_autoptr(GHashTable) taken = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GHashTable) clashing = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);

    for (guint i = 0; i < parts->len; i++) {
        const JunitPart *part = parts->pdata[i];
        if (!g_hash_table_add(taken, g_strdup(part->name)))
            g_hash_table_add(clashing, g_strdup(part->name));
    }
    for (guint i = 0; i < parts->len; i++) {
        JunitPart *part = parts->pdata[i];
        if (!g_hash_table_contains(clashing, part->name))
            continue;
        char *name = name_with_digest(part, 0);
        for (guint round = 1; !g_hash_table_add(taken, name); round++)
            name = name_with_digest(part, round);
        g_free(part->name);
        part->name = g_strdup(name);
    }
}

static GPtrArray *parts_of(const Report *report)
{
    GPtrArray *parts = g_ptr_array_new_with_free_func(part_free);

    for (guint i = 0; i < report->jobs->len; i++) {
        const ReportJob *job = report->jobs->pdata[i];
        for (guint j = 0; j < job->suites->len; j++)
            add_part(parts, job, job->suites->pdata[j]);
        if (job_state_is_open(job->state) || job_has_own_cause(job) || job->suites->len == 0)
            add_part(parts, job, NULL);
    }
    if (parts->len == 0)
        add_part(parts, NULL, NULL);
    make_names_unique(parts);
    return parts;
}

static void annotate(const Test *test, JunitNote *note, gpointer data)
{
    JunitPart *part = data;
    const ReportFinding *finding = g_hash_table_lookup(part->suite->failures, test);

    if (!finding)
        return;
    note->reruns = finding->reruns ? finding->reruns->tests : NULL;
    /* Where a site lets these verdicts block, Jenkins must not see a pass. */
    note->flaky = finding->verdict == VERDICT_FLAKY && !finding->blocking;
    if (finding->verdict == VERDICT_KNOWN && !finding->blocking) {
        note->skip_reason = *finding->note ? finding->note : "expected failure";
    } else if (finding->verdict != VERDICT_UNDECIDED) {
        /* Without a result, the note is the message already. */
        const char *why = finding->suite_run_id ? finding->note : "";
        g_free(part->prefix);
        part->prefix =
            g_strdup_printf("[%s%s%s]", verdict_name(finding->verdict), *why ? ": " : "", why);
        note->prefix = part->prefix;
    }
}

/* Without a case that says so, Jenkins would take a job that never ran for one that passed. */
static Suite *outcome_as_suite(const Report *report, const ReportJob *job)
{
    Suite *suite = suite_new("mpitally");
    JobState state = job ? job->state : report->state;
    const char *message = job && job->message ? job->message : report->message;
    g_autofree char *fallback = g_strconcat("its state is: ", job_state_name(state), NULL);

    suite->finished = TRUE;
    if (job && state == STATE_PASSED)
        suite_add(suite, NULL, "(job)", TEST_PASSED);
    else
        suite_add_problem(suite, "(job)",
                          job_state_is_open(state) ? "unfinished" : job_state_name(state),
                          message ? message : fallback);
    return suite;
}

static gboolean write_part(const Report *report, JunitPart *part, FILE *out, GError **error)
{
    const ReportJob *job = part->job;
    const ReportSuite *suite = part->suite;
    g_autoptr(Suite) outcome = suite ? NULL : outcome_as_suite(report, job);
    g_autofree char *run = g_strdup_printf("%" G_GINT64_FORMAT, report->id);
    g_autofree char *pr = report->pr ? g_strdup_printf("%" G_GINT64_FORMAT, report->pr) : NULL;
    g_autofree char *ranks = suite && suite->ranks ? g_strdup_printf("%d", suite->ranks) : NULL;
    const char *facts[][2] = {{"repo", report->repo},
                              {"run", run},
                              {"pr", pr},
                              {"sha", report->head},
                              {"base", report->base},
                              {"job", job ? job->name : NULL},
                              {"host", job ? job->host : NULL},
                              {"ranks", ranks}};
    const char *properties[2 * G_N_ELEMENTS(facts) + 1] = {NULL};

    for (guint i = 0, used = 0; i < G_N_ELEMENTS(facts); i++) {
        if (facts[i][1]) {
            properties[used++] = facts[i][0];
            properties[used++] = facts[i][1];
        }
    }
    JunitOptions options = {
        .name = part->name,
        .class_prefix = part->name,
        .started_ms = suite ? suite->started_ms : report->started_ms,
        .seconds = suite && suite->duration_ms > 0 ? (double)suite->duration_ms / 1000 : -1,
        .properties = properties,
        .annotate = suite ? annotate : NULL,
        .data = part,
    };
    return junit_write_element(suite ? suite->results : outcome, &options, out, error);
}

gboolean report_write_junit_stream(const Report *report, FILE *out, GError **error)
{
    g_autoptr(GPtrArray) parts = parts_of(report);

    fputs(DECLARATION "<testsuites>\n", out);
    for (guint i = 0; i < parts->len; i++) {
        if (!write_part(report, parts->pdata[i], out, error))
            return FALSE;
    }
    fputs("</testsuites>\n", out);
    return (fflush(out) == 0 && !ferror(out)) ||
           error_errno(error, "cannot write the JUnit report");
}

static gboolean is_ours(const char *path)
{
    char head[sizeof OUR_HEAD] = "";
    GStatBuf info;

    if (!g_str_has_suffix(path, ".xml") || g_lstat(path, &info) != 0 || !S_ISREG(info.st_mode))
        return FALSE;
    g_autoptr(FILE) file = fopen(path, "re");
    return file && fread(head, sizeof head - 1, 1, file) == 1 && strcmp(head, OUR_HEAD) == 0;
}

/* Jenkins would count a file that an earlier run left. */
static gboolean remove_stale(const char *dir, GHashTable *fresh, GError **error)
{
    g_autoptr(GError) cause = NULL;
    g_autoptr(GDir) listing = g_dir_open(dir, 0, &cause);

    if (!listing)
        return error_service(error, "%s", cause->message);
    for (const char *name = NULL; (name = g_dir_read_name(listing));) {
        g_autofree char *path = g_build_filename(dir, name, NULL);
        if (!g_hash_table_contains(fresh, path) && is_ours(path) && g_unlink(path) != 0 &&
            errno != ENOENT)
            return error_errno(error, "cannot remove %s", path);
    }
    return TRUE;
}

static gboolean write_file(const Report *report, JunitPart *part, const char *path, GError **error)
{
    g_autoptr(NewFile) file = new_file_open(path, error);

    if (!file)
        return FALSE;
    fputs(OUR_HEAD, file->stream);
    if (!write_part(report, part, file->stream, error)) {
        g_prefix_error(error, "%s: ", path);
        return FALSE;
    }
    return new_file_commit(file, error);
}

GStrv report_write_junit(const Report *report, const char *dir, GError **error)
{
    g_autoptr(GPtrArray) parts = parts_of(report);
    g_auto(GStrv) paths = g_new0(char *, parts->len + 1);
    g_autoptr(GHashTable) fresh = g_hash_table_new(g_str_hash, g_str_equal);

    if (!files_make_dir(dir, error))
        return NULL;
    for (guint i = 0; i < parts->len; i++) {
        JunitPart *part = parts->pdata[i];
        g_autofree char *name = g_strconcat(part->name, ".xml", NULL);
        paths[i] = g_build_filename(dir, name, NULL);
        g_hash_table_add(fresh, paths[i]);
        if (!write_file(report, part, paths[i], error))
            return NULL;
    }
    return remove_stale(dir, fresh, error) ? g_steal_pointer(&paths) : NULL;
}

gboolean report_prepare_junit(const char *dir, GError **error)
{
    g_autoptr(GHashTable) none = g_hash_table_new(g_str_hash, g_str_equal);

    if (!files_make_dir(dir, error))
        return FALSE;
    if (g_access(dir, W_OK) != 0)
        return error_errno(error, "cannot write in %s", dir);
    return remove_stale(dir, none, error);
}
