/* From a job, a test and a rank to files in a job folder. */
#include "bot/report/logs.h"

#include <errno.h>
#include <glib/gstdio.h>
#include <string.h>

#include "bot/report/summary_text.h"
#include "bot/store/builds.h"
#include "bot/store/results.h"
#include "bot/store/suite_runs.h"
#include "bot/store/view.h"
#include "mpitally/build_dir.h"
#include "mpitally/util/error.h"
#include "mpitally/util/files.h"
#include "mpitally/util/text.h"

#define CHUNK_BYTES (256 * 1024)
#define MAX_ARTIFACTS 1000
#define MAX_CANDIDATES 10

typedef struct {
    Store *store;
    const ReportJob *job;
    const LogQuery *query;
    char *dir;
    GPtrArray *tries; /* of SuiteRun *: those of the suite and rank count that were asked for */
    Logs *logs;
} Search;

static void source_free(gpointer data)
{
    LogSource *source = data;

    g_free(source->title);
    g_free(source->suite);
    g_free(source->path);
    g_free(source);
}

void logs_free(Logs *logs)
{
    if (!logs)
        return;
    g_ptr_array_unref(logs->sources);
    g_ptr_array_unref(logs->artifacts);
    suite_free(logs->tests);
    g_free(logs->host);
    g_free(logs);
}

/* A shard may have run on another of the job's builds. */
static char *log_path(const Search *search, const SuiteRun *row, const char *log, int rank)
{
    int step = 0;
    g_autoptr(Build) other =
        row->purpose == PURPOSE_SHARD ? builds_of_suite_run(search->store, row->id, &step) : NULL;
    g_autofree char *dir = other ? store_build_dir(search->store, other->run_id, other->id) : NULL;

    return build_dir_log_path(dir ? dir : search->dir, row->step, log, rank);
}

static LogSource *add_source(Search *search, const SuiteRun *row)
{
    LogSource *source = g_new(LogSource, 1);

    *source = (LogSource){.title = describe_try(row->suite, row->ranks, row->number),
                          .suite = g_strdup(row->suite),
                          .ranks = row->ranks,
                          .try_number = row->number};
    g_ptr_array_add(search->logs->sources, source);
    return source;
}

static void add_whole_logs(Search *search)
{
    const LogQuery *query = search->query;

    for (guint i = 0; i < search->tries->len; i++) {
        const SuiteRun *row = search->tries->pdata[i];
        if (query->try_number ? row->number != query->try_number
                              : row->number > 1 && !query->all_tries)
            continue;
        LogSource *source = add_source(search, row);
        source->path = log_path(search, row, NULL, query->rank);
        source->growing = row->state == SUITE_RUN_RUNNING;
    }
}

static void add_test_source(Search *search, const SuiteRun *row, Test *test)
{
    const Evidence *evidence = report_evidence(test);
    LogSource *source = add_source(search, row);
    int rank = search->query->rank;

    source->test = test;
    source->own = evidence->log != NULL;
    if (search->job->imported)
        return;
    /* Only a whole log tells one rank from another; and a pass has no output of its own. */
    if (source->own || rank >= 0 || !evidence->output || test_is_synthetic(test))
        source->path = log_path(search, row, evidence->log, rank);
}

/* 3: its whole name; 2: its name alone; 1: a pattern. */
static int fit_of(const char *text, const Test *test, const char *label)
{
    if (strcmp(text, label) == 0)
        return 3;
    if (strcmp(text, test->name) == 0)
        return 2;
    return text_glob(text, label) || text_glob(text, test->name);
}

static gboolean no_one_test(const char *text, const GPtrArray *fitting, GHashTable *all,
                            GError **error)
{
    g_autoptr(GString) list = g_string_new(NULL);

    if (fitting->len > 1) {
        sentence_list(list, fitting, MAX_CANDIDATES, &quoting_plain);
        return error_input(error, "\"%s\" matches several tests: %s", text, list->str);
    }
    g_autofree gpointer *names = g_hash_table_get_keys_as_array(all, NULL);
    const char *nearest = text_nearest(text, (const char *const *)names);
    if (nearest)
        return error_input(error, "there is no test \"%s\" (did you mean \"%s\"?)", text, nearest);
    return error_input(error, "there is no test \"%s\" in that job", text);
}

/* The id of the one test that was meant, or 0. Among several of one name, a failure wins. */
static gint64 find_test(Search *search, GError **error)
{
    const char *text = search->query->test;
    g_autoptr(GHashTable) all = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GPtrArray) fitting = g_ptr_array_new_with_free_func(g_free);
    gint64 name_id = 0;
    int best = 1;

    for (guint i = 0; i < search->tries->len && best < 6; i++) {
        g_autoptr(Suite) suite =
            results_load(search->store, ((SuiteRun *)search->tries->pdata[i])->id);
        for (guint j = 0; j < suite->tests->len; j++) {
            const Test *test = suite->tests->pdata[j];
            char *label = test_id(test->group, test->name);
            int fit = fit_of(text, test, label);
            fit = fit ? 2 * fit + test_status_is_bad(test->status) : 0;
            if (fit > best) {
                g_ptr_array_set_size(fitting, 0);
                name_id = results_name_id(search->store, test->group, test->name, FALSE);
                best = fit;
            }
            if (fit == best && fitting->len <= MAX_CANDIDATES &&
                !g_ptr_array_find_with_equal_func(fitting, label, g_str_equal, NULL))
                g_ptr_array_add(fitting, g_strdup(label));
            g_hash_table_add(all, g_strdup(test->name));
            g_hash_table_add(all, label);
        }
    }
    return fitting->len == 1 ? name_id : no_one_test(text, fitting, all, error);
}

static gboolean has_source(const Search *search, const SuiteRun *row)
{
    for (guint i = 0; i < search->logs->sources->len; i++) {
        const LogSource *source = search->logs->sources->pdata[i];
        if (source->ranks == row->ranks && strcmp(source->suite, row->suite) == 0)
            return TRUE;
    }
    return FALSE;
}

/* For each suite and rank count where it failed, the first failure; else each first try. */
static gboolean add_test_logs(Search *search, GError **error)
{
    gint64 name_id = find_test(search, error);
    int number = search->query->try_number;

    for (int pass = 0; name_id && pass < 2 && search->logs->sources->len == 0; pass++) {
        for (guint i = 0; i < search->tries->len; i++) {
            const SuiteRun *row = search->tries->pdata[i];
            if (number ? row->number != number : has_source(search, row))
                continue;
            Test *test = results_load_test(search->store, row->id, name_id, search->logs->tests);
            if (test && (pass == 1 || number || test_status_is_bad(test->status)))
                add_test_source(search, row, test);
        }
    }
    return name_id != 0;
}

/* State of schema 1 has no row for a suite run that was cut short. */
static void add_unstored_try(GPtrArray *tries, const char *dir)
{
    int task = tries->len ? ((SuiteRun *)tries->pdata[tries->len - 1])->step + 1 : 0;
    g_autofree char *log = build_dir_log_path(dir, task, NULL, -1);
    g_autoptr(SuiteRequest) order = task ? build_dir_read_suite(dir, task, NULL) : NULL;

    if ((task && !order) || !g_file_test(log, G_FILE_TEST_EXISTS))
        return;
    SuiteRun *row = g_new(SuiteRun, 1);
    *row = (SuiteRun){.step = task,
                      .suite = g_strdup(order ? order->suite : "build"),
                      .ranks = order ? order->ranks : 0,
                      .state = SUITE_RUN_LOST,
                      .number = 1};
    for (guint i = 0; i < tries->len; i++) {
        const SuiteRun *before = tries->pdata[i];
        if (before->ranks == row->ranks && g_strcmp0(before->suite, row->suite) == 0)
            row->number = before->number + 1;
    }
    g_ptr_array_add(tries, row);
}

GPtrArray *logs_suite_runs(Store *store, const Build *build)
{
    g_autofree char *dir = store_build_dir(store, build->run_id, build->id);
    GPtrArray *tries = suite_runs_of(store, build->id);

    /* The logs of a suite that ran in shards are theirs. */
    for (guint i = tries->len; i-- > 0;) {
        if (((const SuiteRun *)tries->pdata[i])->is_joined)
            g_ptr_array_remove_index(tries, i);
    }
    add_unstored_try(tries, dir);
    return tries;
}

static void add_shards_of_extra_builds(Search *search, const Build *head)
{
    for (guint b = 0; head->id == search->job->build_id && b < search->job->builds->len; b++) {
        const Build *extra = search->job->builds->pdata[b];
        if (extra->side != SIDE_EXTRA || extra->id < head->id)
            continue;
        g_autoptr(GPtrArray) suite_runs = suite_runs_of(search->store, extra->id);
        g_ptr_array_set_free_func(suite_runs, NULL);
        for (guint i = 0; i < suite_runs->len; i++) {
            SuiteRun *suite_run = suite_runs->pdata[i];
            if (suite_run->purpose == PURPOSE_SHARD)
                g_ptr_array_add(search->tries, suite_run);
            else
                suite_run_free(suite_run);
        }
    }
}

static gboolean pick_tries(Search *search, GError **error)
{
    const LogQuery *query = search->query;
    g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GString) list = g_string_new(NULL);

    for (guint i = search->tries->len; i-- > 0;) {
        const SuiteRun *row = search->tries->pdata[i];
        if (row->number == 1)
            g_ptr_array_insert(names, 0, describe_suite(row->suite, row->ranks));
        if ((query->suite && strcmp(query->suite, row->suite) != 0) ||
            (query->ranks && query->ranks != row->ranks))
            g_ptr_array_remove_index(search->tries, i);
    }
    if (search->tries->len > 0 || names->len == 0)
        return TRUE;
    sentence_list(list, names, MAX_CANDIDATES, &quoting_plain);
    return error_input(error, "no suite matches --suite and --ranks; the job has %s", list->str);
}

/* Links are listed, never followed: the job made them. */
static void add_artifacts(GPtrArray *paths, const char *dir)
{
    g_autoptr(GDir) listing = g_dir_open(dir, 0, NULL);

    for (const char *name = NULL;
         listing && paths->len < MAX_ARTIFACTS && (name = g_dir_read_name(listing));) {
        g_autofree char *path = g_build_filename(dir, name, NULL);
        GStatBuf info;
        if (g_lstat(path, &info) == 0 && S_ISDIR(info.st_mode))
            add_artifacts(paths, path);
        else
            g_ptr_array_add(paths, g_steal_pointer(&path));
    }
}

static int compare_paths(gconstpointer a, gconstpointer b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

char *logs_step_title(const SuiteRun *row)
{
    const char *purpose = row->purpose == PURPOSE_SHARD    ? ", a shard"
                          : row->purpose == PURPOSE_RECENT ? ", the tests that failed lately"
                          : row->purpose == PURPOSE_TIMING ? ", for timing"
                                                           : NULL;
    g_autofree char *title = describe_try(row->suite, row->ranks, purpose ? 1 : row->number);

    return g_strconcat(title, purpose, NULL);
}

gboolean logs_were_removed(Store *store, const ReportJob *job, const Build *build)
{
    g_autofree char *dir = store_build_dir(store, build->run_id, build->id);
    GStatBuf info;

    return !job->imported && build->outcome && g_stat(dir, &info) != 0 && errno == ENOENT;
}

static gboolean search_build(Search *search, const Build *build, GError **error)
{
    g_autofree char *dir = store_build_dir(search->store, build->run_id, build->id);
    g_autofree char *artifacts = build_dir_artifacts(dir);
    g_autoptr(GPtrArray) tries = logs_suite_runs(search->store, build);
    Logs *logs = search->logs;

    search->dir = dir;
    search->tries = tries;
    add_shards_of_extra_builds(search, build);
    logs->host = g_strdup(build->host);
    logs->removed = logs_were_removed(search->store, search->job, build);
    add_artifacts(logs->artifacts, artifacts);
    g_ptr_array_sort(logs->artifacts, compare_paths);
    if (!pick_tries(search, error))
        return FALSE;
    if (search->query->test)
        return add_test_logs(search, error);
    add_whole_logs(search);
    return TRUE;
}

/* Borrowed: the latest that fits, but the one that counts where it does. */
static const Build *own_build(const ReportJob *job, const LogQuery *query)
{
    const Build *found = NULL;

    for (guint i = 0; i < job->builds->len; i++) {
        const Build *build = job->builds->pdata[i];
        if ((build->side == SIDE_BASE) != query->base || build->is_for_timing ||
            (query->host && strcmp(query->host, build->host) != 0))
            continue;
        if (!found || found->id != job->build_id || job_state_is_open(job->state))
            found = build;
    }
    return found;
}

static gboolean search_job(Search *search, GError **error)
{
    const ReportJob *job = search->job;
    const LogQuery *query = search->query;
    const Build *build = own_build(job, query);
    g_autoptr(Build) shared =
        !build && query->base && !query->host ? view_base_build(search->store, job) : NULL;

    if (build || shared)
        return search_build(search, build ? build : shared, error);
    if (query->host)
        return error_input(error, "%s did not run on a host named \"%s\"", job->name, query->host);
    if (query->base)
        return error_input(error, "%s has not run on the base commit%s%s", job->name,
                           job->base_note ? ": " : "", job->base_note ? job->base_note : "");
    return TRUE;
}

Logs *logs_find(Store *store, const ReportJob *job, const LogQuery *query, GError **error)
{
    g_autoptr(Logs) logs = g_new0(Logs, 1);
    g_autoptr(GError) refusal = NULL;
    Search search = {.store = store, .job = job, .query = query, .logs = logs};

    logs->sources = g_ptr_array_new_with_free_func(source_free);
    logs->artifacts = g_ptr_array_new_with_free_func(g_free);
    logs->tests = suite_new("unknown");
    store_begin_read(store);
    gboolean found = search_job(&search, &refusal);
    /* A store that failed finds nothing, which is not the user's mistake. */
    if (!store_commit(store, error))
        return NULL;
    if (!found) {
        g_propagate_error(error, g_steal_pointer(&refusal));
        return NULL;
    }
    return g_steal_pointer(&logs);
}

/* How much of a chunk can be cleaned without the bytes that follow it. */
static gsize whole_part(const char *bytes, gsize length, gboolean final)
{
    const char *newline = memrchr(bytes, '\n', length);

    if (length < CHUNK_BYTES && final)
        return length;
    if (newline || length < CHUNK_BYTES)
        return newline ? (gsize)(newline - bytes) + 1 : 0;
    /* One line fills it: stop before its last character, which may be cut. */
    gsize end = length - 1;
    while (end > length - 4 && ((guchar)bytes[end] & 0xC0) == 0x80)
        end--;
    return end;
}

gboolean logs_read(const char *path, gint64 *offset, gboolean final, gboolean raw, GString *text,
                   GError **error)
{
    g_autoptr(FILE) file = fopen(path, "re");

    if (!file)
        return errno == ENOENT || error_errno(error, "cannot read %s", path);
    g_autofree char *bytes = g_malloc(CHUNK_BYTES);
    gsize length = fseeko(file, *offset, SEEK_SET) == 0 ? fread(bytes, 1, CHUNK_BYTES, file) : 0;
    if (ferror(file))
        return error_errno(error, "cannot read %s", path);
    gsize taken = raw ? length : whole_part(bytes, length, final);
    *offset += (gint64)taken;
    if (raw || taken == 0) {
        g_string_append_len(text, bytes, (gssize)taken);
        return TRUE;
    }
    g_autofree char *clean = text_clean(bytes, (gssize)taken);
    g_string_append(text, clean);
    if (length < CHUNK_BYTES && bytes[taken - 1] != '\n')
        g_string_append_c(text, '\n');
    return TRUE;
}

gboolean logs_copy(const char *path, gint64 *offset, gboolean final, gboolean raw, FILE *out,
                   GError **error)
{
    g_autoptr(GString) text = g_string_new(NULL);

    for (gint64 before = -1; *offset != before && !ferror(out);) {
        before = *offset;
        if (!logs_read(path, offset, final, raw, g_string_truncate(text, 0), error))
            return FALSE;
        fwrite(text->str, 1, text->len, out);
    }
    return TRUE;
}
