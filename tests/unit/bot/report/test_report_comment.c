/* The comment on a pull request: what it says, its size, and that quoted text stays text. */
#include <libxml/parser.h>
#include <string.h>

#include "bot/commands/commands.h"
#include "bot/report/markdown/comment.h"
#include "tests/unit/report_scene.h"

#define CANARY "canary"

static const SceneFailure preallocate = {
    .group = "test_file.TestFileSelf",
    .name = "testPreallocate",
    .verdict = "new",
    .note = "passes on main",
    .signature = "s1",
    .rank = 2,
    .evidence = {.file = "test/test_file.py", .line = 49, .message = "AssertionError: 10 != 100"}};
static const SceneFailure deadlock = {
    .name = "split_comm",
    .verdict = "new",
    .note = "passes on main",
    .seconds = 60,
    .evidence = {.cause = "timeout",
                 .stacks = "ranks 0,2  MPI_File_open  split_comm.c:31\n"
                           "ranks 1,3  MPI_Barrier    split_comm.c:24\n"}};
static const SceneFailure excused[] = {
    {.name = "spawn",
     .verdict = "base",
     .note = "also fails on main",
     .evidence.message = "MPI_ERR_SPAWN"},
    {.name = "ring",
     .verdict = "flaky",
     .failures = 1,
     .note = "it has flaked 2 times without this change",
     .evidence = {.message = "lost a message", .seed = "4242"}},
};

static const char *comment_of(Scene *scene)
{
    const char *comment = scene_answer(scene, 1)->comment;

    g_assert_cmpuint(strlen(comment), <=, COMMENT_MAX_BYTES);
    g_assert_true(g_utf8_validate(comment, -1, NULL));
    return comment;
}

static void tell_story(Scene *scene, const char *head)
{
    gint64 mpich = JOB(.name = "app/mpich", .state = "failed", .head = head);
    gint64 openmpi = JOB(.name = "app/openmpi", .state = "failed", .head = head);

    scene_suite(scene, mpich, "py", 2, "testOpen testClose", &preallocate, 1);
    scene_suite(scene, mpich, "examples", 2, "split_comm", excused, 2);
    scene_suite(scene, mpich, "examples", 4, "ring spawn", &deadlock, 1);
    scene_suite(scene, openmpi, "py", 2, "testOpen testClose", &preallocate, 1);
    scene_suite(scene, openmpi, "examples", 4, "split_comm ring spawn", NULL, 0);
    scene_remark(scene, openmpi, "fixed", "testClose", "fails on main");
    db_run(
        scene->store,
        "INSERT INTO builds (id, job_id, side, commit_id, fingerprint, baseline, host, state,"
        " outcome, message, started_ms) VALUES (-?1, ?1, 'head', '', '', 0, 'build2', 'released',"
        " 'host_error', 'its preflight failed: no UCX device', 0)",
        "l", mpich);
}

TEST(it_leads_with_what_must_be_fixed_and_folds_the_rest)
{
    tell_story(scene, SCENE_HEAD);
    const char *comment = comment_of(scene);
    const char *fold = strstr(comment, "<details>");

    g_test_message("%s", comment);
    g_assert_true(g_str_has_prefix(
        comment,
        "### lab: 2 new failures\n"
        "4a1b2c3 merged into `main` at 9f8e7d6 · 10 passed · 2 new · 1 also fails on `main`"
        " · 1 flaky\n\n"
        "**`test_file.TestFileSelf.testPreallocate`** failed 3 of 3 in 2 jobs, on rank 1 of"
        " 2; passes on main\n```\ntest/test_file.py:49: AssertionError: 10 != 100\n```\n"));
    HAS(comment, "**`split_comm`** hung for 60 s");
    HAS(comment, "only at 4 ranks, only with mpich");
    HAS(comment, "ranks 1,3  MPI_Barrier    split_comm.c:24\n```");
    HAS(comment, "`build2` was broken (`its preflight failed: no UCX device`); moved to `here`");
    g_assert_true(strstr(comment, "`ring`") > fold && strstr(comment, "`spawn`") > fold);
    HAS(fold, "failed 1 of 3");
    HAS(fold, "seed: 4242");
    HAS(fold, "1 test is fixed");
    HAS(fold, "passed  testOpen\n");
    HAS(fold, "`bot:retest:failed`");
}

TEST(tests_that_share_a_signature_are_one_item)
{
    const SceneFailure failures[] = {
        {.name = "a", .verdict = "new", .signature = "s", .evidence.message = "no window"},
        {.name = "b", .verdict = "new", .signature = "s", .evidence.message = "no window"},
        {.name = "c", .verdict = "new", .evidence.message = "one way"},
        {.name = "d", .verdict = "base", .signature = "s", .evidence.message = "no window"},
        {.name = "c", .verdict = "new", .evidence.message = "another way"},
    };

    scene_suite(scene, JOB(.name = "app/mpich", .state = "failed"), "py", 0, "", failures, 4);
    scene_suite(scene, JOB(.name = "app/openmpi", .state = "failed"), "py", 0, "a b", failures + 4,
                1);
    const char *comment = comment_of(scene);
    HAS(comment, "**`a`** and 1 more test failed 3 of 3 in `app/mpich`, only with mpich\n");
    HAS(comment, "Failed in the same way: `a` and `b`\n");
    HAS(comment, "**`c`** failed 3 of 3 in 2 jobs\n");
    HAS(comment, "one way");
    HAS(comment, "another way");
    HAS(comment, "**`d`** failed");
}

TEST(a_job_without_the_test_says_nothing_about_the_matrix)
{
    scene_suite(scene, JOB(.name = "app/mpich", .state = "failed"), "py", 2, "", &preallocate, 1);
    scene_suite(scene, JOB(.name = "app/openmpi", .state = "passed"), "py", 2, "other", NULL, 0);
    LACKS(comment_of(scene), "only with");
}

TEST(it_shows_the_queue_and_verdicts_to_come)
{
    JOB(.name = "extra", .state = "queued", .pr = 2, .head = SCENE_OLD_HEAD);
    gint64 job = JOB(.name = "app/mpich", .state = "running");
    JOB(.name = "app/openmpi", .state = "queued");
    scene_suite(scene, job, "py", 0, "", &(SceneFailure){.name = "a"}, 1);

    const char *comment = comment_of(scene);
    HAS(comment, "### lab: 1 failure being checked; 2 jobs to go\n");
    HAS(comment, "its verdict is still being decided");
    HAS(comment, "number 2 in the queue");
    LACKS(comment, "bot:retest");
}

TEST(earlier_failures_are_folded_after_a_pass)
{
    tell_story(scene, SCENE_OLD_HEAD);
    HAS(comment_of(scene), "### lab: not tested\n");
    scene_suite(scene, JOB(.name = "app/mpich", .state = "failed"), "py", 0, "",
                &(SceneFailure){.name = "once", .verdict = "unknown"}, 1);
    scene_suite(scene, JOB(.name = "app/mpich", .state = "passed"), "py", 0, "once", NULL, 0);
    scene_suite(scene, JOB(.name = "app/openmpi", .state = "passed"), "py", 0, "once", NULL, 0);

    const char *comment = comment_of(scene);
    g_test_message("%s", comment);
    HAS(comment, "### lab: passed\n");
    HAS(comment, "<details><summary>1 earlier failure on this commit</summary>\n\n- `once` "
                 "failed 3 of 3");
    HAS(strstr(comment, "on the previous head, 0ddc0de"), "AssertionError: 10 != 100");
}

TEST(trouble_without_a_test_and_a_bisect_are_told)
{
    JOB(.name = "app/mpich", .state = "failed", .message = "conflicts with main in:\nio.c");
    JOB(.name = "app/openmpi", .state = "failed", .message = "conflicts with main in:\nio.c");
    JOB(.name = "extra", .state = "error", .message = "no host is left");
    JOB(.name = "extra", .state = "running", .kind = "bisect", .narrow = TRUE);
    g_assert_false(scene_answer(scene, 1)->final);
    db_run(scene->store, "UPDATE runs SET state = 'passed', message = 'abc1234' WHERE id = 4", "");

    const char *comment = comment_of(scene);
    HAS(comment, "### lab: 2 jobs failed, 1 job could not be tested\n");
    HAS(comment, "`app/mpich` and `app/openmpi`\n```\nconflicts with main in:\nio.c\n```");
    HAS(comment, "**Could not be tested:** `extra`\n```\nno host is left");
    HAS(comment, "**Bisect:**\n```\nabc1234\n```");
}

TEST(a_build_that_fails_on_the_base_too_is_not_laid_at_the_authors_door)
{
    gint64 job =
        JOB(.name = "app/mpich", .state = "error", .message = "main does not build either");

    scene_suite(scene, job, "build", 0, "", &(SceneFailure){.name = "(build)", .verdict = "base"},
                1);
    db_run(scene->store, "UPDATE findings SET blocking = 1", "");
    const char *comment = comment_of(scene);
    HAS(comment, "### lab: 1 job could not be tested\n");
    HAS(comment, "1 failure that is not this pull request's");
    g_assert_cmpstr(scene_state(scene, "lab"), ==, "error");
}

/* Fills every place where somebody else's text can reach the comment. */
static void plant(Scene *scene, const char *text, guint count)
{
    static const char *const verdicts[] = {"new", "base"};
    static const char *const kinds[] = {"fixed", "vanished", "skipped", "unexpected_pass",
                                        "unused_rule"};
    g_autofree SceneFailure *failures = g_new(SceneFailure, count);
    g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
    char *own = (char *)text;

    for (guint i = 0; i < count; i++) {
        g_ptr_array_add(names, g_strdup_printf("%u%s", i, text));
        failures[i] = (SceneFailure){.name = names->pdata[i],
                                     .verdict = verdicts[i % 2],
                                     .note = text,
                                     .evidence = {.message = own, .output = own, .seed = own}};
    }
    for (guint i = 0; i < 3 * MIN(count, 12); i++) {
        g_autofree char *name = g_strdup_printf("%u%s", i / 3, text);
        g_autofree char *message = g_strdup_printf("%s%u", text, i);
        gint64 job = JOB(.name = name, .state = "error", .message = message, .variant = text,
                         .head = i % 3 ? SCENE_HEAD : SCENE_OLD_HEAD);
        scene_suite(scene, job, message, 0, "", failures, i < 3 ? count : 0);
        for (guint j = 0; j < G_N_ELEMENTS(kinds); j++)
            scene_remark(scene, job, kinds[j], message, text);
    }
    JOB(.name = "extra", .state = "cancelled", .message = text);
    JOB(.name = "extra", .state = "passed", .kind = "bisect");
    db_run(scene->store, "UPDATE runs SET branch = ?1, message = ?1", "s", text);
    db_run(scene->store, "UPDATE jobs SET base_note = ?1 || id, only = ?1", "s", text);
    db_run(scene->store, "UPDATE builds SET host = ?", "s", text);
    scene_pull(scene, 1, SCENE_HEAD, text, TRUE);
}

static void check_node(const xmlNode *node, int *open_folds)
{
    for (; node; node = node->next) {
        const char *name = (const char *)node->name;
        if (node->type != XML_ELEMENT_NODE || g_str_has_prefix(name, "code"))
            continue;
        xmlChar *content = xmlNodeGetContent(node);
        const char *text = (const char *)content;
        g_assert_false(g_strv_contains((const char *[]){"link", "image", "html_inline", "emph",
                                                        "strikethrough", "block_quote", NULL},
                                       name));
        if (strcmp(name, "html_block") == 0) {
            g_assert_true(g_regex_match_simple(
                "^(<details( open)?><summary>[^<@]*</summary>|</details>)\\n$", text, 0, 0));
            *open_folds += text[1] == '/' ? -1 : 1;
        }
        if (strcmp(name, "text") == 0)
            g_assert_false(g_regex_match_simple("[@#`<:]" CANARY "|[@#`]|GH-", text, 0, 0));
        xmlFree(content);
        check_node(node->children, open_folds);
    }
}

/* As GitHub's own parser reads it, and as the most eager bot would. */
static void check_harmless(Scene *scene, const char *comment)
{
    g_autofree char *path = g_build_filename(scene->dir, "comment.md", NULL);
    const char *argv[] = {"cmark-gfm", "-t", "xml",           "-e", "table", "-e",
                          "autolink",  "-e", "strikethrough", path, NULL};
    g_autoptr(GPtrArray) commands = comment_parse(
        comment, strlen(comment), &(CommentRules){command_table, .site = "lab", .anywhere = TRUE});
    g_autofree char *tree = NULL;
    int open_folds = 0;

    g_assert_cmpuint(commands->len, ==, 0);
    g_assert_true(g_file_set_contents(path, comment, -1, NULL));
    if (!g_spawn_sync(NULL, (char **)argv, NULL, G_SPAWN_SEARCH_PATH, NULL, NULL, &tree, NULL, NULL,
                      NULL)) {
        g_test_skip("cmark-gfm is not installed");
        return;
    }
    xmlDoc *document = xmlReadMemory(tree, (int)strlen(tree), NULL, NULL, XML_PARSE_NONET);
    g_assert_nonnull(document);
    check_node(xmlDocGetRootElement(document), &open_folds);
    g_assert_cmpint(open_folds, ==, 0);
    xmlFreeDoc(document);
}

static void quoted_text_stays_text(Scene *scene, gconstpointer text)
{
    plant(scene, text, 4);
    check_harmless(scene, comment_of(scene));
}

TEST(ten_thousand_failures_fit_and_the_rest_is_counted)
{
    const guint count = 10000;
    g_autofree SceneFailure *failures = g_new(SceneFailure, count);
    g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);

    for (guint i = 0; i < count; i++) {
        g_ptr_array_add(names, g_strdup_printf("case%u", i));
        failures[i] = (SceneFailure){
            .name = names->pdata[i], .verdict = "new", .evidence.message = names->pdata[i]};
    }
    scene_suite(scene, JOB(.name = "app/mpich", .state = "failed"), "py", 0, "", failures, count);

    const char *comment = comment_of(scene);
    guint shown = 0;
    for (const char *at = comment; (at = strstr(at, " failed 3 of 3")); at++)
        shown++;
    g_autofree char *rest =
        g_strdup_printf("Left out for size: 9,%03u more failures.", 1000 - shown);
    HAS(comment, "### lab: 10,000 new failures\n");
    HAS(comment, rest);
    HAS(comment, "Left out for size: 10,000 results.");
    HAS(comment, "`bot:retest:failed`");
    check_harmless(scene, comment);
}

static void long_text_everywhere_fits(Scene *scene, gconstpointer unit)
{
    g_autoptr(GString) text = g_string_new(NULL);

    while (text->len < 3000)
        g_string_append(text, unit);
    plant(scene, text->str, 60);
    check_harmless(scene, comment_of(scene));
}

static void add_each(const char *path, const char *const *texts,
                     void (*test)(Scene *, gconstpointer))
{
    for (guint i = 0; texts[i]; i++) {
        g_autofree char *numbered = g_strdup_printf("%s/%u", path, i + 1);
        g_test_add(numbered, Scene, texts[i], scene_set_up, test, scene_tear_down);
    }
}

int main(int argc, char **argv)
{
    static const char *const attacks[] = {
        "@" CANARY " #12 GH-12 o/r#3 www.example.org https://example.org a@example.org",
        "x\n```\n@" CANARY "\n````\nbot:retest\n~~~\ntest:app\n",
        "x\r```\r@" CANARY "\r   ```\r",
        "` @" CANARY " `` \\` | \\| \\\\| @" CANARY " \\",
        "</details><" CANARY "> <!-- &#64;" CANARY " [a](b) ![a](b) *a* _a_ ~~a~~",
        "Fine. retest this please",
        "ok to test",
        "Done. bot: retest. bot🏷️bug :+1: 👍 :" CANARY ":",
        "\xff\xfe\033[31m@" CANARY "\xe2\x80\xa8> a",
        NULL,
    };
    static const char *const units[] = {"`", "😀", "a` ", "line\n", "|", NULL};

    g_test_init(&argc, &argv, NULL);
#define ADD(name) scene_add_test("/comment/" #name, name)
    ADD(it_leads_with_what_must_be_fixed_and_folds_the_rest);
    ADD(tests_that_share_a_signature_are_one_item);
    ADD(a_job_without_the_test_says_nothing_about_the_matrix);
    ADD(it_shows_the_queue_and_verdicts_to_come);
    ADD(earlier_failures_are_folded_after_a_pass);
    ADD(trouble_without_a_test_and_a_bisect_are_told);
    ADD(a_build_that_fails_on_the_base_too_is_not_laid_at_the_authors_door);
    ADD(ten_thousand_failures_fit_and_the_rest_is_counted);
    add_each("/comment/quoted_text_stays_text", attacks, quoted_text_stays_text);
    add_each("/comment/long_text_everywhere_fits", units, long_text_everywhere_fits);
    return g_test_run();
}
