/* Which results stand on a commit, and what is green. */
#include <string.h>

#include "tests/unit/report_scene.h"

#define EXPECT(context, state) g_assert_cmpstr(scene_state(scene, context), ==, state)

static void pass_all(Scene *scene)
{
    JOB(.name = "app/mpich", .state = "passed");
    JOB(.name = "app/openmpi", .state = "passed");
}

TEST(site_is_green_only_once_every_automatic_job_has_passed)
{
    g_assert_null(scene_answer(scene, 1)->comment);
    JOB(.name = "app/mpich", .state = "passed");
    EXPECT("lab/app/mpich", "success");
    EXPECT("lab", "none");
    g_assert_cmpuint(scene->desired->replacements->len, ==, 1);
    g_assert_nonnull(strstr(scene->desired->comment, "passed so far; 1 job has not run in full"));
    JOB(.name = "app/openmpi", .state = "queued");
    EXPECT("lab", "pending");
    g_assert_false(scene->desired->final);
    db_run(scene->store, "UPDATE jobs SET state = 'passed'", "");
    EXPECT("lab", "success");
    g_assert_true(scene->desired->final);
}

TEST(some_jobs_set_the_site_only_by_failing)
{
    JOB(.name = "extra", .state = "cancelled");
    EXPECT("lab", "none");
    g_assert_true(scene_status(scene, "lab/extra")->cancelled);
    JOB(.name = "app/mpich", .state = "failed");
    EXPECT("lab", "failure");
    JOB(.name = "app/mpich", .state = "passed");
    JOB(.name = "extra", .state = "passed");
    EXPECT("lab", "error");
    g_assert_nonnull(strstr(scene_status(scene, "lab")->description, "not run in full"));
}

TEST(a_cancelled_job_hides_no_failure)
{
    pass_all(scene);
    JOB(.name = "app/mpich", .state = "failed");
    JOB(.name = "app/mpich", .state = "cancelled");
    JOB(.name = "app/openmpi", .state = "cancelled");
    EXPECT("lab/app/mpich", "failure");
    EXPECT("lab/app/openmpi", "error");
    EXPECT("lab", "failure");
}

TEST(a_narrowed_run_can_only_make_a_job_worse)
{
    JOB(.name = "app/mpich", .state = "passed", .narrow = TRUE);
    EXPECT("lab/app/mpich", "none");
    JOB(.name = "app/mpich", .state = "failed", .narrow = TRUE);
    JOB(.name = "app/mpich", .state = "passed", .narrow = TRUE);
    EXPECT("lab/app/mpich", "failure");
    pass_all(scene);
    JOB(.name = "app/mpich", .state = "cancelled", .narrow = TRUE);
    EXPECT("lab", "success");
    gint64 job = JOB(.name = "app/mpich", .state = "running", .narrow = TRUE);
    EXPECT("lab/app/mpich", "pending");
    db_run(scene->store, "UPDATE jobs SET state = 'failed' WHERE id = ?", "l", job);
    EXPECT("lab", "failure");
}

TEST(a_failure_found_after_a_later_pass_still_counts)
{
    gint64 slow = JOB(.name = "app/mpich", .state = "running");

    pass_all(scene);
    EXPECT("lab", "pending");
    db_run(scene->store, "UPDATE jobs SET state = 'failed', ended_ms = ? WHERE id = ?", "ll",
           scene->clock_ms + 60000, slow);
    EXPECT("lab", "failure");
}

TEST(the_worst_variant_decides)
{
    JOB(.name = "app/openmpi", .state = "passed");
    JOB(.name = "app/mpich", .state = "passed", .variant = "[\"CC=gcc\"]");
    EXPECT("lab", "none");
    JOB(.name = "app/mpich", .state = "failed", .variant = "[\"CC=icc\"]");
    JOB(.name = "app/mpich", .state = "passed");
    EXPECT("lab/app/mpich", "failure");
    JOB(.name = "app/mpich", .state = "passed", .variant = "[\"CC=icc\"]");
    EXPECT("lab", "success");
}

TEST(imports_count_and_other_runs_do_not)
{
    pass_all(scene);
    JOB(.name = "app/mpich", .state = "failed", .kind = "bisect", .narrow = TRUE);
    JOB(.name = "app/mpich", .state = "failed", .kind = "local");
    EXPECT("lab", "success");
    JOB(.name = "frontier", .state = "failed", .kind = "import");
    EXPECT("lab", "failure");
    JOB(.name = "frontier", .state = "passed", .kind = "import");
    EXPECT("lab", "success");
}

TEST(results_against_another_base_are_never_green)
{
    pass_all(scene);
    JOB(.name = "extra", .state = "failed");
    JOB(.name = "legacy", .state = "failed");
    scene_pull(scene, 1, SCENE_HEAD, "v5", TRUE);
    EXPECT("lab", "error");
    g_assert_cmpstr(scene_status(scene, "lab/app/mpich")->description, ==, "not tested against v5");
    JOB(.name = "app/mpich", .state = "passed", .branch = "v5", .narrow = TRUE);
    EXPECT("lab/app/mpich", "error");
    JOB(.name = "app/mpich", .state = "passed", .branch = "v5");
    JOB(.name = "app/openmpi", .state = "passed", .branch = "v5");
    EXPECT("lab", "error");
    JOB(.name = "extra", .state = "passed", .branch = "v5");
    EXPECT("lab", "success");
}

TEST(the_worst_pull_request_on_a_commit_wins_while_it_is_open)
{
    pass_all(scene);
    scene_pull(scene, 2, SCENE_HEAD, "v5", TRUE);
    JOB(.name = "app/mpich", .state = "failed", .pr = 2, .branch = "v5");
    EXPECT("lab/app/mpich", "failure");
    g_autofree char *description = g_strdup(scene_status(scene, "lab")->description);
    const GPtrArray *others = scene_answer(scene, 2)->statuses;
    const CommitStatus *site = others->pdata[others->len - 1];
    g_assert_cmpstr(status_state_name(site->state), ==, "failure");
    g_assert_cmpstr(site->description, ==, description);
    scene_pull(scene, 2, SCENE_HEAD, "v5", FALSE);
    EXPECT("lab", "success");
}

TEST(an_old_head_is_settled_when_asked_for)
{
    char *heads[] = {SCENE_OLD_HEAD, NULL};

    JOB(.name = "app/mpich", .state = "passed", .head = SCENE_OLD_HEAD);
    JOB(.name = "app/openmpi", .state = "cancelled", .head = SCENE_OLD_HEAD);
    EXPECT("lab", "none");
    g_autoptr(DesiredState) desired = desired_state_build(
        scene->store, scene->config, scene->config->repos->pdata[0], SUBJECT_PULL, 1, heads, NULL);
    g_assert_cmpuint(desired->statuses->len, ==, 3);
    const CommitStatus *site = desired->statuses->pdata[2];
    g_assert_cmpstr(site->sha, ==, SCENE_OLD_HEAD);
    g_assert_cmpstr(status_state_name(site->state), ==, "error");
    g_assert_true(site->cancelled);
}

TEST(tables_that_contradict_themselves_are_not_green)
{
    db_run(scene->store, "PRAGMA ignore_check_constraints = ON", "");
    pass_all(scene);
    scene_suite(scene, 1, "py", 0, "a", &(SceneFailure){.name = "b", .verdict = "new"}, 1);
    EXPECT("lab", "failure");
    db_run(scene->store, "DELETE FROM findings", "");
    EXPECT("lab", "failure");
    db_run(scene->store, "UPDATE jobs SET state = 'splendid' WHERE id = 2", "");
    EXPECT("lab/app/openmpi", "error");
}

TEST(a_store_that_fails_gives_no_answer)
{
    g_autoptr(GError) error = NULL;

    pass_all(scene);
    db_run(scene->store, "DROP TABLE findings", "");
    g_assert_null(desired_state_build(scene->store, scene->config, scene->config->repos->pdata[0],
                                      SUBJECT_PULL, 1, NULL, &error));
    g_assert_nonnull(error);
}

TEST(annotations_point_into_the_repository)
{
    const SceneFailure failures[] = {
        {.name = "a",
         .verdict = "new",
         .evidence = {.file = "./t/a.c", .line = 4, .message = "no"}},
        {.name = "b", .verdict = "new", .evidence = {.file = "/usr/lib/b.py", .line = 9}},
        {.name = "c", .verdict = "new", .evidence = {.file = "t/c.c"}},
    };

    scene_suite(scene, JOB(.name = "extra", .state = "failed"), "py", 0, "", failures, 3);
    const CommitStatus *status = scene_status(scene, "lab/extra");
    g_assert_cmpuint(status->annotations->len, ==, 1);
    const Annotation *annotation = status->annotations->pdata[0];
    g_assert_cmpstr(annotation->path, ==, "t/a.c");
    g_assert_cmpint(annotation->line, ==, 4);
    g_assert_nonnull(strstr(status->summary, "**`b`**"));
}

/* Every seventh history of four jobs, against what must hold whatever the rules say in detail. */
TEST(no_history_is_falsely_green_or_left_pending)
{
    static const char *const states[] = {"passed", "failed", "error", "cancelled", "running"};
    const guint kinds = 2 * G_N_ELEMENTS(states);

    JOB(.name = "app/openmpi", .state = "passed");
    for (int i = 0; i < 4; i++)
        JOB(.name = "app/mpich", .state = "passed");
    for (guint history = 0; history < kinds * kinds * kinds * kinds; history += 7) {
        gboolean cleared = FALSE, open = FALSE;
        for (guint id = 2, rest = history; id <= 5; id++, rest /= kinds) {
            const char *state = states[rest % kinds / 2];
            gboolean whole = rest % 2;
            db_run(scene->store, "UPDATE jobs SET state = ?, whole = ? WHERE id = ?", "sii", state,
                   whole, id);
            open |= state == states[4];
            cleared = whole ? state == states[0] : cleared && state != states[1];
        }
        const char *site = scene_state(scene, "lab");
        g_assert_cmpint(strcmp(site, "success") == 0, ==, cleared && !open);
        g_assert_true(open || strcmp(site, "pending") != 0);
    }
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
#define ADD(name) scene_add_test("/statuses/" #name, name)
    ADD(site_is_green_only_once_every_automatic_job_has_passed);
    ADD(some_jobs_set_the_site_only_by_failing);
    ADD(a_cancelled_job_hides_no_failure);
    ADD(a_narrowed_run_can_only_make_a_job_worse);
    ADD(a_failure_found_after_a_later_pass_still_counts);
    ADD(the_worst_variant_decides);
    ADD(imports_count_and_other_runs_do_not);
    ADD(results_against_another_base_are_never_green);
    ADD(the_worst_pull_request_on_a_commit_wins_while_it_is_open);
    ADD(an_old_head_is_settled_when_asked_for);
    ADD(tables_that_contradict_themselves_are_not_green);
    ADD(a_store_that_fails_gives_no_answer);
    ADD(annotations_point_into_the_repository);
    ADD(no_history_is_falsely_green_or_left_pending);
    return g_test_run();
}
