/* The parts of a forge that need no server. */
#include <glib/gstdio.h>
#include <string.h>
#include <unistd.h>

#include "bot/forge/credentials.h"
#include "bot/forge/decode.h"
#include "bot/forge/rest.h"

static void write_at(RateLimit *rate_limit, gint64 now_ms)
{
    rate_limit_tried(rate_limit, now_ms);
    rate_limit_count(rate_limit, now_ms);
}

static void test_no_minute_or_hour_is_overspent(void)
{
    RateLimit rate_limit;
    gint64 times[1500];
    gint64 now_ms = 0;

    rate_limit_init(&rate_limit, 10, 500);
    for (gsize i = 0; i < G_N_ELEMENTS(times); i++) {
        now_ms += rate_limit_write_wait_ms(&rate_limit, FORGE_FINAL, now_ms);
        write_at(&rate_limit, times[i] = now_ms);
        g_assert_true(i < 1 || times[i] - times[i - 1] >= 10);
        g_assert_true(i < 80 || times[i] - times[i - 80] >= MINUTE_MS);
        g_assert_true(i < 500 || times[i] - times[i - 500] >= HOUR_MS);
    }
    g_assert_cmpint(now_ms, <, 3 * HOUR_MS);
    rate_limit_clear(&rate_limit);
}

static void test_progress_and_replies_leave_room_for_results(void)
{
    RateLimit rate_limit;
    gint64 now_ms = 0;

    rate_limit_init(&rate_limit, 1000, 500);
    for (int i = 0; i < 500; i++, now_ms += 2000) {
        g_assert_cmpint(rate_limit_write_wait_ms(&rate_limit, FORGE_PROGRESS, now_ms) == 0, ==,
                        i < 250);
        g_assert_cmpint(rate_limit_write_wait_ms(&rate_limit, FORGE_REPLY, now_ms) == 0, ==,
                        i < 425);
        g_assert_cmpint(rate_limit_write_wait_ms(&rate_limit, FORGE_FINAL, now_ms), ==, 0);
        write_at(&rate_limit, now_ms);
    }
    g_assert_cmpint(rate_limit_write_wait_ms(&rate_limit, FORGE_FINAL, now_ms), ==,
                    HOUR_MS - now_ms);
    rate_limit_clear(&rate_limit);
}

static void test_an_unexplained_limit_doubles_the_pause_up_to_an_hour(void)
{
    RateLimit rate_limit;

    rate_limit_init(&rate_limit, 0, 0);
    for (int i = 0; i < 100; i++) {
        rate_limit_pause(&rate_limit, 0, 0);
        g_assert_cmpint(rate_limit_write_wait_ms(&rate_limit, FORGE_FINAL, 0), ==,
                        (i < 6 ? 1 << i : 61) * MINUTE_MS);
    }
    rate_limit_clear(&rate_limit);
}

static RestReply *interpret(int status, const char *body, gboolean is_write, GError **error)
{
    g_autoptr(HttpReply) raw = g_new(HttpReply, 1);

    *raw = (HttpReply){status, g_string_new(body), g_hash_table_new(g_str_hash, g_str_equal)};
    return rest_interpret(raw, is_write, FALSE, error);
}

static void test_failures_are_classed(void)
{
    const struct {
        int status;
        gboolean is_write;
        const char *body;
        ForgeErrorCode code;
    } cases[] = {
        {403, TRUE, "{\"message\": \"Must have push access\"}", FORGE_REFUSED},
        {422, TRUE, "{\"errors\": [\"x\", {\"field\": \"a\", \"code\": \"b\"}, 1]}", FORGE_REFUSED},
        {404, FALSE, "{}", FORGE_GONE},
        {410, FALSE, "{\"message\": \"This issue was deleted\"}", FORGE_GONE},
        {410, FALSE, "{\"message\": \"This API version is not supported\"}", FORGE_LATER},
        {401, TRUE, "{}", FORGE_LATER},
        {404, FALSE, "<html>from a proxy</html>", FORGE_LATER},
        {403, TRUE, "<html>from a proxy</html>", FORGE_LATER},
        {502, FALSE, "", FORGE_LATER},
        {502, TRUE, "", FORGE_MAYBE},
        {200, FALSE, "[{\"id\": 1", FORGE_LATER},
        {201, TRUE, "{\"id\": 1", FORGE_MAYBE},
        {200, FALSE, "\"\\ud83d\\", FORGE_LATER},
    };

    for (gsize i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(GError) error = NULL;
        g_assert_null(interpret(cases[i].status, cases[i].body, cases[i].is_write, &error));
        g_assert_error(error, FORGE_ERROR, (int)cases[i].code);
    }
}

static void test_odd_escapes_neither_fail_nor_cut_a_text(void)
{
    g_autoptr(RestReply) reply = interpret(
        200, "\"a\\u0000b\\ud83dc\\ude00\\ud83d\\ude00\\\\u0000\\ud83d\\ud83d\"", FALSE, NULL);

    g_assert_cmpstr(reply->json->valuestring, ==,
                    "a\uFFFDb\uFFFDc\uFFFD\U0001F600\\u0000\uFFFD\uFFFD");
}

static void test_the_next_link_need_not_come_first(void)
{
    g_autofree char *next = rest_next_link("<http://h/a?page=1>; rel=\"prev\", "
                                           "<http://h/a?x=1,2&page=3>; rel=\"next\"");

    g_assert_cmpstr(next, ==, "http://h/a?x=1,2&page=3");
    g_assert_null(rest_next_link("<http://h/next>; rel=\"last\""));
    g_assert_null(rest_next_link(NULL));
}

static void test_git_gets_the_token_at_the_forges_own_host(void)
{
    const char *cases[][2] = {
        {"https://api.github.com", "https://github.com/"},
        {"https://API.lab.ghe.com:443", "https://lab.ghe.com/"},
        {"https://api.lab.example/api/v3", "https://api.lab.example/"},
        {"https://api.github.com.example", "https://api.github.com.example/"},
        {"http://git.example:3000/sub/api/v1", "http://git.example:3000/"},
    };

    for (gsize i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *url = credentials_git_url(&(ForgeConfig){.url = (char *)cases[i][0]});
        g_assert_cmpstr(url, ==, cases[i][1]);
    }
}

static void test_the_environments_token_is_kept_from_children(void)
{
    g_setenv("GITHUB_TOKEN", "secret\n", TRUE);
    credentials_init();
    g_autofree char *token = credentials_git_token(&(ForgeConfig){.kind = FORGE_GITHUB}, "a/b");

    g_assert_cmpstr(token, ==, "secret");
    g_assert_null(g_getenv("GITHUB_TOKEN"));
    g_assert_null(credentials_git_token(&(ForgeConfig){.kind = FORGE_LOCAL}, "a/b"));
}

/* The example in GitHub's documentation. */
static void test_only_the_right_signature_passes(void)
{
    const char *right = "sha256=757107ea0eb2509fc211221cce984b8a37570b6d7586c22c46f4379c8b043e17";
    const char *body = "Hello, World!";
    g_autofree char *path = NULL;
    ForgeConfig forge = {0};

    close(g_file_open_tmp(NULL, &path, NULL));
    g_assert_false(forge_webhook_is_signed(&forge, right, body, strlen(body)));
    forge.webhook_secret_file = path;
    g_assert_false(forge_webhook_is_signed(&forge, right, body, strlen(body)));
    g_file_set_contents(path, "It's a Secret to Everybody\n", -1, NULL);
    g_assert_true(forge_webhook_is_signed(&forge, right, body, strlen(body)));
    g_assert_false(forge_webhook_is_signed(&forge, right, body, strlen(body) - 1));
    g_assert_false(forge_webhook_is_signed(&forge, "sha256=", body, strlen(body)));
    g_assert_false(forge_webhook_is_signed(&forge, NULL, body, strlen(body)));
    g_unlink(path);
}

static void test_a_comment_keeps_a_large_id_and_loses_a_ghost(void)
{
    g_autoptr(cJSON) json = cJSON_Parse("{\"id\": 9007199254740991, \"issue_url\": \"\", "
                                        "\"pull_request_url\": \"http://h/pulls/12\","
                                        " \"user\": {\"id\": 10137, \"login\": \"ghost\"},"
                                        " \"created_at\": \"1970-01-01T01:00:01+01:00\", "
                                        "\"updated_at\": \"1970-01-01T00:00:02Z\"}");
    g_autoptr(ForgeComment) comment = decode_comment(json, FORGE_CONVERSATION, 0, NULL);

    g_assert_cmpint(comment->id, ==, G_GINT64_CONSTANT(9007199254740991));
    g_assert_cmpint(comment->number, ==, 12);
    g_assert_cmpint(comment->created_ms, ==, 1000);
    g_assert_cmpstr(comment->body, ==, "");
    g_assert_null(comment->user.login);
}

static void test_a_description_is_one_short_line_without_emoji(void)
{
    g_autofree char *tail = g_strnfill(200, 'x');
    g_autofree char *text = g_strconcat("\U0001F600 \u00e9\n\xff", tail, NULL);
    g_autofree char *fitted = forge_short_text(text, 140);

    g_assert_cmpint(g_utf8_strlen(fitted, -1), ==, 140);
    g_assert_true(g_str_has_prefix(fitted, "\uFFFD \u00e9 \uFFFDx"));
}

#define ADD(name) g_test_add_func("/forge/" #name, test_##name)

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    ADD(no_minute_or_hour_is_overspent);
    ADD(progress_and_replies_leave_room_for_results);
    ADD(an_unexplained_limit_doubles_the_pause_up_to_an_hour);
    ADD(failures_are_classed);
    ADD(odd_escapes_neither_fail_nor_cut_a_text);
    ADD(the_next_link_need_not_come_first);
    ADD(git_gets_the_token_at_the_forges_own_host);
    ADD(the_environments_token_is_kept_from_children);
    ADD(only_the_right_signature_passes);
    ADD(a_comment_keeps_a_large_id_and_loses_a_ghost);
    ADD(a_description_is_one_short_line_without_emoji);
    return g_test_run();
}
