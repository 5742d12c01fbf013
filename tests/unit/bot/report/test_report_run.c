/* Loading a run: findings laid over first tries, as JSON and JUnit show them. */
#include <string.h>

#include "bot/report/activity.h"
#include "bot/report/logs.h"
#include "bot/report/report.h"
#include "bot/report/term.h"
#include "bot/store/view.h"
#include "mpitally/util/files.h"
#include "runner/build_dir_internal.h"
#include "tests/unit/report_scene.h"

typedef enum { AS_JSON, AS_JUNIT, AS_TEXT } Form;

static char *render(Scene *scene, gint64 run_id, Form form)
{
    g_autoptr(Report) report = report_load(scene->store, scene->config, run_id, REPORT_TESTS, NULL);
    char *text = NULL;
    size_t length = 0;
    FILE *out = open_memstream(&text, &length);

    if (form == AS_JSON)
        report_write_json(report, NULL, out);
    else if (form == AS_JUNIT)
        g_assert_true(report_write_junit_stream(report, out, NULL));
    else
        report_print(report, "my site.yml", out);
    fclose(out);
    return text;
}

static void expect_counts(Scene *scene, gint64 run_id, guint passed, guint failed, guint error)
{
    for (ReportDepth depth = REPORT_COUNTS; depth <= REPORT_TESTS; depth++) {
        g_autoptr(Report) report = report_load(scene->store, NULL, run_id, depth, NULL);
        const guint *counts = ((ReportJob *)report->jobs->pdata[0])->counts;
        g_assert_cmpuint(counts[TEST_PASSED], ==, passed);
        g_assert_cmpuint(counts[TEST_FAILED], ==, failed);
        g_assert_cmpuint(counts[TEST_ERROR], ==, error);
    }
}

TEST(a_failure_on_a_later_try_replaces_the_first_pass)
{
    gint64 job = JOB(.name = "extra", .state = "failed");
    const SceneFailure failures[] = {
        {.name = "a", .verdict = "unknown", .failures = 1, .evidence.message = "second time"},
        {.name = "c", .verdict = "unknown", .failures = 1}};

    scene_suite(scene, job, "py", 0, "a b", NULL, 0);
    gint64 retry = scene_suite(scene, job, "py", 0, "b", failures, 2);
    db_run(scene->store, "UPDATE suite_runs SET number = 2 WHERE id = ?", "l", retry);
    expect_counts(scene, job, 1, 2, 0);

    g_autofree char *text = render(scene, job, AS_JSON);
    g_autoptr(cJSON) json = json_parse(text, strlen(text), NULL);
    const cJSON *suites = json_get(json_get(json, "jobs")->child, "suites");
    const cJSON *tests = json_get(suites->child, "tests");
    g_assert_cmpint(cJSON_GetArraySize(suites), ==, 1);
    g_assert_true(cJSON_IsNull(json_get(suites->child, "ranks")));
    g_assert_cmpint(cJSON_GetArraySize(tests), ==, 3);
    g_assert_cmpstr(json_string(tests->child, "message"), ==, "second time");
}

TEST(a_carried_failure_leads_to_the_earlier_run)
{
    gint64 first = JOB(.name = "extra", .state = "failed");
    gint64 narrowed = JOB(.name = "extra", .state = "failed");

    scene_suite(scene, first, "py", 4, "", &(SceneFailure){.name = "a b", .verdict = "new"}, 1);
    scene_suite(scene, narrowed, "check", 0, "ok", NULL, 0);
    db_run(scene->store, "UPDATE findings SET job_id = ?, carried = 1", "l", narrowed);
    expect_counts(scene, narrowed, 1, 1, 0);

    g_autofree char *text = render(scene, narrowed, AS_TEXT);
    g_autofree char *junit = render(scene, narrowed, AS_JUNIT);
    HAS(text, "not run again");
    HAS(text, "mpitally log -c 'my site.yml' 1 extra 'a b' --suite py\n");
    HAS(text, "mpitally run -c 'my site.yml' extra --suite py --only 'a b' --ranks 4\n");
    HAS(junit, "<testsuite name=\"extra.py.np4\" tests=\"1\" failures=\"1\"");
}

TEST(a_failure_without_a_result_is_an_error_with_its_note)
{
    gint64 job = JOB(.name = "extra", .state = "failed");

    scene_suite(scene, job, "py", 0, "a", NULL, 0);
    scene_remark(scene, job, "failure", "(tests not run)", "the suite ended early");
    db_run(scene->store, "UPDATE findings SET blocking = 1, verdict = 'unknown'", "");
    expect_counts(scene, job, 1, 0, 1);
    g_autofree char *junit = render(scene, job, AS_JUNIT);
    HAS(junit, "<error message=\"[unknown] the suite ended early\"");
}

TEST(a_flood_of_one_failure_does_not_take_the_evidence_of_the_next)
{
    enum { FLOOD = 600 };
    g_autofree SceneFailure *failures = g_new(SceneFailure, FLOOD + 2);
    g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);

    for (guint i = 0; i < FLOOD; i++) {
        g_ptr_array_add(names, g_strdup_printf("case%u", i));
        failures[i] = (SceneFailure){.name = names->pdata[i], .verdict = "new", .signature = "s"};
    }
    failures[FLOOD] = (SceneFailure){.name = "a", .verdict = "new", .evidence.message = "its own"};
    failures[FLOOD + 1] = (SceneFailure){
        .name = "b", .verdict = "base", .signature = "s", .evidence.message = "as ever"};
    scene_suite(scene, JOB(.name = "extra", .state = "failed"), "py", 0, "", failures, FLOOD + 2);
    HAS(scene_answer(scene, 1)->comment, "its own");
    HAS(scene->desired->comment, "as ever");
}

TEST(a_phase_is_said_once_however_often_it_is_refined)
{
    gint64 job = JOB(.name = "extra", .state = "running");
    g_autofree char *dir = store_build_dir(scene->store, job, job);
    const BuildProgress now = {.number = 1, .phase = "running py", .counts[TEST_PASSED] = 3};

    db_run(scene->store, "UPDATE jobs SET phase = 'retrying'", "");
    g_assert_true(files_make_dir(dir, NULL));
    build_dir_write_progress(dir, &now);
    g_autoptr(Report) report = report_load(scene->store, NULL, job, REPORT_FAILURES, NULL);
    g_assert_cmpstr(report_job_phase(report->jobs->pdata[0]), ==, "retrying: running py");
    progress_refine(scene->store, report, TRUE);
    g_assert_cmpstr(report_job_phase(report->jobs->pdata[0]), ==,
                    "retrying: running py · 3 passed");
}

TEST(a_job_that_did_not_pass_never_passes_in_junit)
{
    static const char *const states[] = {"queued", "running", "failed", "error", "cancelled"};

    for (guint i = 0; i < G_N_ELEMENTS(states); i++) {
        gint64 job = JOB(.name = "extra", .state = states[i]);
        scene_suite(scene, job, "py", 0, "a", &(SceneFailure){.name = "b", .verdict = "flaky"}, 1);
        g_autofree char *junit = render(scene, job, AS_JUNIT);
        HAS(junit, "<testsuite name=\"extra.job\" tests=\"1\" failures=\"0\" errors=\"1\"");
        HAS(junit, "<flakyFailure");
    }
    db_run(scene->store, "UPDATE findings SET blocking = 1", "");
    g_autofree char *blocking = render(scene, 3, AS_JUNIT);
    HAS(blocking, "<failure message=\"[flaky]");
}

TEST(junit_files_stay_in_their_folder_and_apart)
{
    gint64 job = JOB(.name = "../x", .state = "passed");
    g_autofree char *dir = g_build_filename(scene->dir, "out", NULL);

    scene_suite(scene, job, "a b", 0, "t", NULL, 0);
    scene_suite(scene, job, "a.b", 0, "t", NULL, 0);
    g_autoptr(Report) report = report_load(scene->store, NULL, job, REPORT_TESTS, NULL);
    g_auto(GStrv) paths = report_write_junit(report, dir, NULL);
    g_assert_cmpuint(g_strv_length(paths), ==, 2);
    g_assert_cmpstr(paths[0], !=, paths[1]);
    for (char **path = paths; *path; path++)
        g_assert_null(strchr(*path + strlen(dir) + 1, '/'));
}

TEST(the_estimate_is_the_median_of_whole_runs)
{
    static const gint64 times_ms[] = {1000, 90000, 7000};

    for (guint i = 0; i < G_N_ELEMENTS(times_ms); i++)
        db_run(scene->store, "UPDATE jobs SET ended_ms = started_ms + ? WHERE id = ?", "ll",
               times_ms[i], JOB(.name = "extra", .state = "passed"));
    JOB(.name = "extra", .state = "passed", .narrow = TRUE);
    JOB(.name = "extra", .state = "cancelled");
    gint64 run_id = JOB(.name = "extra", .state = "running");

    g_autofree char *text = NULL;
    size_t length = 0;
    FILE *out = open_memstream(&text, &length);
    Progress *progress = progress_new(out);
    for (int i = 0; i < 3; i++)
        g_assert_true(progress_update(progress, scene->store, run_id, NULL, NULL));
    progress_free(progress);
    fclose(out);
    g_assert_cmpstr(text, ==, "extra: running on here (usually 7 s)\n");
}

TEST(a_hang_does_not_throw_the_estimate)
{
    gint64 hung = JOB(.name = "extra", .state = "failed");

    db_run(scene->store, "UPDATE jobs SET ended_ms = started_ms + 900000 WHERE id = ?", "l", hung);
    db_run(scene->store,
           "INSERT INTO suite_runs (build_id, step, purpose, state, suite, ranks, number, alone, "
           "error)"
           " SELECT build_id, 9, 'first_try', 'done', 's', 0, 1, 0, 1 FROM jobs WHERE id = ?",
           "l", hung);
    g_assert_cmpint(view_usual_ms(scene->store, scene->repo_id, "extra"), ==, 0);
    db_run(scene->store, "UPDATE jobs SET ended_ms = started_ms + 7000 WHERE id = ?", "l",
           JOB(.name = "extra", .state = "passed"));
    g_assert_cmpint(view_usual_ms(scene->store, scene->repo_id, "extra"), ==, 7000);
}

TEST(a_growing_log_is_never_cleaned_in_the_middle_of_a_character)
{
    g_autofree char *path = g_build_filename(scene->dir, "log", NULL);
    g_autoptr(GString) whole = g_string_new("one\n\033[31mx");
    g_autofree char *text = NULL;
    size_t length = 0;
    FILE *out = open_memstream(&text, &length);
    gint64 offset = 0;

    while (whole->len < 600000)
        g_string_append(whole, "€");
    g_assert_true(g_file_set_contents(path, whole->str, 7, NULL));
    g_assert_true(logs_copy(path, &offset, FALSE, FALSE, out, NULL));
    g_assert_cmpint(offset, ==, 4);
    g_assert_true(g_file_set_contents(path, whole->str, -1, NULL));
    g_assert_true(logs_copy(path, &offset, TRUE, FALSE, out, NULL));
    fclose(out);
    g_string_append_c(g_string_erase(whole, 4, 5), '\n');
    g_assert_true(strcmp(text, whole->str) == 0);
}

static void a_table_counts_wide_characters_and_cuts_its_widest_column(void)
{
    g_autoptr(Table) table = table_new("NAME|EMPTY|NOTE");
    g_autofree char *text = NULL;
    size_t length = 0;
    Term term = {.out = open_memstream(&text, &length), .width = 20};

    table_add(table, COLOR_RED, "日本語");
    table_take(table, COLOR_PLAIN, NULL);
    table_add(table, COLOR_PLAIN, "a\033[2J long\nnote that goes on");
    table_print(table, &term);
    fclose(term.out);
    g_assert_cmpstr(text, ==, "NAME    NOTE\n日本語  a long note…\n");
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
#define ADD(name) scene_add_test("/run/" #name, name)
    ADD(a_failure_on_a_later_try_replaces_the_first_pass);
    ADD(a_carried_failure_leads_to_the_earlier_run);
    ADD(a_failure_without_a_result_is_an_error_with_its_note);
    ADD(a_flood_of_one_failure_does_not_take_the_evidence_of_the_next);
    ADD(a_phase_is_said_once_however_often_it_is_refined);
    ADD(a_job_that_did_not_pass_never_passes_in_junit);
    ADD(junit_files_stay_in_their_folder_and_apart);
    ADD(the_estimate_is_the_median_of_whole_runs);
    ADD(a_hang_does_not_throw_the_estimate);
    ADD(a_growing_log_is_never_cleaned_in_the_middle_of_a_character);
    g_test_add_func("/term/a_table_counts_wide_characters_and_cuts_its_widest_column",
                    a_table_counts_wide_characters_and_cuts_its_widest_column);
    return g_test_run();
}
