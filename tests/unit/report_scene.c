/* Fills a state folder for the tests of the report. */
#include "tests/unit/report_scene.h"

#include <string.h>

#include "bot/store/results.h"
#include "bot/store/suite_runs.h"
#include "mpitally/util/files.h"

static const char configuration[] =
    "site: lab\n"
    "state_dir: state\n"
    "repos:\n"
    "  lab/app:\n"
    "    clone: app\n"
    "    jobs:\n"
    "      app: {matrix: {mpi: [mpich, openmpi]}, build: make}\n"
    "      extra: {automatic: false, build: make}\n"
    "      legacy: {automatic: false, branches: [main], build: make}\n";

void scene_set_up(Scene *scene, G_GNUC_UNUSED gconstpointer unused)
{
    g_autoptr(GError) error = NULL;

    *scene = (Scene){.dir = g_dir_make_tmp("report-XXXXXX", NULL), .clock_ms = 1700000000000};
    g_autofree char *path = g_build_filename(scene->dir, "mpitally.yml", NULL);
    g_assert_true(g_file_set_contents(path, configuration, -1, NULL));
    scene->config = config_load(path, &error);
    g_assert_no_error(error);
    scene->store = store_open(scene->config->state_dir, STORE_CREATE, &error);
    g_assert_no_error(error);
    db_run(scene->store, "PRAGMA synchronous = OFF", "");
    scene->repo_id = store_repo_id(scene->store, "lab/app", TRUE);
    scene_pull(scene, 1, SCENE_HEAD, "main", TRUE);
}

void scene_tear_down(Scene *scene, G_GNUC_UNUSED gconstpointer unused)
{
    desired_state_free(scene->desired);
    store_close(scene->store);
    config_unref(scene->config);
    g_assert_true(files_remove_tree(scene->dir, NULL));
    g_free(scene->dir);
}

void scene_add_test(const char *path, void (*test)(Scene *, gconstpointer))
{
    g_test_add(path, Scene, NULL, scene_set_up, test, scene_tear_down);
}

void scene_pull(Scene *scene, gint64 pr, const char *head, const char *base_ref, gboolean open)
{
    db_run(scene->store,
           "INSERT OR REPLACE INTO pulls (repo_id, number, open, head, base_ref, title, milestone)"
           " VALUES (?, ?, ?, ?, ?, 'Preallocate faster', 'v2.0.0')",
           "lliss", scene->repo_id, pr, open, head, base_ref);
}

gint64 scene_job(Scene *scene, SceneJob job)
{
    gboolean queued = strcmp(job.state, "queued") == 0;
    gint64 started_ms = scene->clock_ms += 10000;
    gint64 ended_ms = queued || strcmp(job.state, "running") == 0 ? 0 : started_ms + 5000;
    gint64 id =
        db_insert(scene->store,
                  "INSERT INTO runs (repo_id, kind, pr, branch, head, base, cause, state,"
                  " created_ms, ended_ms) VALUES (?, ?, ?, ?, ?, ?, 'push', ?, ?, ?)",
                  "lslssssln", scene->repo_id, job.kind ? job.kind : "pull", job.pr ? job.pr : 1,
                  job.branch ? job.branch : "main", job.head ? job.head : SCENE_HEAD, SCENE_BASE,
                  job.state, started_ms, ended_ms);

    db_run(scene->store,
           "INSERT INTO jobs (id, run_id, name, variant, whole, only, state, message, build_id,"
           " started_ms, ended_ms) VALUES (?1, ?1, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
           "lssisssnnn", id, job.name, job.variant ? job.variant : "", !job.narrow,
           job.narrow ? "ring" : NULL, job.state, job.message, queued ? 0 : id,
           queued ? 0 : started_ms, ended_ms);
    if (!queued)
        db_run(scene->store,
               "INSERT INTO builds (id, job_id, side, commit_id, fingerprint, baseline, host,"
               " state, outcome, started_ms) VALUES (?1, ?1, 'head', '', '', 0, 'here', 'released',"
               " 'done', ?)",
               "ll", id, started_ms);
    return id;
}

static void add_finding(Scene *scene, gint64 job, const SuiteRun *try, const SceneFailure *failure)
{
    gboolean blocking = !failure->verdict || strcmp(failure->verdict, "new") == 0 ||
                        strcmp(failure->verdict, "unknown") == 0;

    db_run(scene->store,
           "INSERT INTO findings (job_id, kind, suite, ranks, name_id, verdict, blocking, tries,"
           " failures, note, signature, suite_run_id, carried)"
           " VALUES (?, 'failure', ?, ?, ?, ?, ?, 3, ?, ?, ?, ?, 0)",
           "lsilsiissl", job, try->suite, try->ranks,
           results_name_id(scene->store, failure->group, failure->name, FALSE), failure->verdict,
           blocking, failure->failures ? failure->failures : 3, failure->note ? failure->note : "",
           failure->signature, try->id);
}

gint64 scene_suite(Scene *scene, gint64 job, const char *suite, int ranks, const char *passes,
                   const SceneFailure *failures, guint count)
{
    g_autoptr(Suite) tests = suite_new("tap");
    g_auto(GStrv) names = g_strsplit(passes, " ", -1);
    SuiteRun try = {.step = 1,
                    .purpose = PURPOSE_FIRST_TRY,
                    .suite = (char *)suite,
                    .ranks = ranks,
                    .number = 1};

    tests->finished = TRUE;
    for (char **name = names; *name; name++)
        suite_add(tests, NULL, *name, TEST_PASSED);
    for (const SceneFailure *failure = failures; count && failure < failures + count; failure++) {
        Test *test = suite_add(tests, failure->group, failure->name,
                               failure->evidence.cause ? TEST_ERROR : TEST_FAILED);
        int rank = failure->rank - 1;
        test->seconds = failure->seconds;
        evidence_copy(test_evidence(test), &failure->evidence);
        if (failure->rank)
            test->evidence->ranks_failed =
                g_array_append_val(g_array_new(FALSE, FALSE, sizeof(int)), rank);
    }
    store_begin(scene->store);
    try.id = suite_runs_add(scene->store, job, &try, NULL);
    for (guint i = 0; i < tests->tests->len; i++)
        results_add(scene->store, try.id, tests->tests->pdata[i]);
    suite_runs_set_result(scene->store, try.id, tests, 0, 0);
    suite_runs_set_state(scene->store, try.id, SUITE_RUN_DONE);
    for (guint i = 0; i < count; i++)
        add_finding(scene, job, &try, &failures[i]);
    g_assert_true(store_commit(scene->store, NULL));
    return try.id;
}

void scene_remark(Scene *scene, gint64 job, const char *kind, const char *name, const char *note)
{
    db_run(scene->store,
           "INSERT INTO findings (job_id, kind, suite, ranks, name_id, blocking, tries, failures,"
           " note, carried) VALUES (?, ?, 'py', 0, ?, 0, 0, 0, ?, 0)",
           "lsls", job, kind, results_name_id(scene->store, "", name, TRUE), note);
}

const DesiredState *scene_answer(Scene *scene, gint64 pr)
{
    g_autoptr(GError) error = NULL;

    desired_state_free(scene->desired);
    scene->desired =
        desired_state_build(scene->store, scene->config, scene->config->repos->pdata[0],
                            SUBJECT_PULL, pr, NULL, &error);
    g_assert_no_error(error);
    return scene->desired;
}

const CommitStatus *scene_status(Scene *scene, const char *context)
{
    const GPtrArray *statuses = scene_answer(scene, 1)->statuses;

    for (guint i = 0; i < statuses->len; i++) {
        if (strcmp(((CommitStatus *)statuses->pdata[i])->context, context) == 0)
            return statuses->pdata[i];
    }
    return NULL;
}

const char *scene_state(Scene *scene, const char *context)
{
    const CommitStatus *status = scene_status(scene, context);
    return status ? status_state_name(status->state) : "none";
}
