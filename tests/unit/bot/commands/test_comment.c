/* The comment parser, the table of commands, and the manual's copy of that table. */
#include "bot/commands/commands.h"

#include <string.h>

static char *const form_jobs[] = {"mpich/custom", NULL};

typedef struct {
    const char *typed;
    const char *expected;
} Case;

/* Each command as "name<argument> key=value", or "!name" for a mistake, with "; " between. */
static char *describe(const char *body, gboolean anywhere)
{
    CommentRules rules = {command_table, "ibm", anywhere, form_jobs};
    g_autoptr(GPtrArray) commands = comment_parse(body, strlen(body), &rules);
    GString *text = g_string_new(NULL);

    for (guint i = 0; i < commands->len; i++) {
        const ParsedCommand *typed = commands->pdata[i];
        g_string_append_printf(text, "%s%s%s", i ? "; " : "", typed->mistake ? "!" : "",
                               typed->command->name);
        if (typed->mistake)
            continue;
        if (typed->name)
            g_string_append_printf(text, "<%s>", typed->name);
        if (typed->sha)
            g_string_append_printf(text, " sha=%s", typed->sha);
        if (typed->only)
            g_string_append_printf(text, " only=%s", typed->only);
        if (typed->repeat)
            g_string_append_printf(text, " repeat=%d", typed->repeat);
        for (guint j = 0; typed->form && j < typed->form->len; j++) {
            const FormValue *value = typed->form->pdata[j];
            g_string_append_printf(text, " %s[%s]", value->key, value->value);
        }
    }
    return g_string_free(text, FALSE);
}

static void check_cases(const Case *cases, gboolean anywhere)
{
    for (; cases->typed; cases++) {
        g_autofree char *found = describe(cases->typed, anywhere);
        if (!g_str_equal(found, cases->expected)) {
            g_printerr("\"%s\" gave \"%s\", not \"%s\"\n", cases->typed, found, cases->expected);
            g_test_fail();
        }
    }
}

static void test_cases(gconstpointer cases)
{
    check_cases(cases, FALSE);
}

static const Case every_command[] = {
    {"bot:retest", "retest"},
    {"bot:retest:failed", "retest:failed"},
    {"bot:override node 7 is broken; see #12.", "override<node 7 is broken; see #12.>"},
    {"Agreed. Bot:Override: bot:retest did not help", "override<bot:retest did not help>"},
    {"bot:ibm:override known\r\nbot:label:bug", "override<known>; label<bug>"},
    {"bot:lanl:override known", ""},
    {"bot:override", "!override"},
    {"bot:override please!\nthe node is broken", "!override"},
    {"bot:overide known", "!override"},
    {"bot:retest and then bot:override if need be", "retest; !override"},
    {"You could use bot:override for this. bot:retest", "retest"},
    {"test:oshmpi/mpich", "test<oshmpi/mpich>"},
    {"test:oshmpi/*/sos", "test<oshmpi/*/sos>"},
    {"test:a/b\ntest:c", "test<a/b>; test<c>"},
    {"test:?", "test:?"},
    {"bot:bisect only=io.*", "bisect only=io.*"},
    {"bot:cancel", "cancel"},
    {"ok to test", "retest"},
    {"Test this please.", "retest"},
    {"retest this please", "retest"},
    {"Jenkins, retest this please", "retest"},
    {"bot:milestone:v1.8.5", "milestone<v1.8.5>"},
    {"bot:nomilestone", "nomilestone"},
    {"bot:label:bug", "label<bug>"},
    {"bot:nolabel:bug", "nolabel<bug>"},
    {"bot:assign:ada", "assign<ada>"},
    {"bot:assign: @ada", "assign<ada>"},
    {"bot:assign @ada, @bob.", "assign<ada,bob>"},
    {"bot:unassign", "unassign"},
    {":bot:unassign: she is away", "unassign"},
    {"bot:unassign:@ada", "unassign<ada>"},
    {"bot:reviewer:@ada please", "reviewer<ada>"},
    {"\U0001f44d", "+1"},
    {"\U0001f44d\U0001f3fd looks right", "+1"},
    {":+1:", "+1"},
    {"\U0001f44e", "-1"},
    {"It leaks. :-1:", "-1"},
    {"bot:help", "help"},
    {0},
};

static const Case sites[] = {
    {"bot:ibm:retest", "retest"},
    {"bot:IBM:retest:failed", "retest:failed"},
    {"bot:ibm:gnu:retest", "retest<gnu>"},
    {"bot:ibm:gcc-9.1:sos:retest", "retest<gcc-9.1/sos>"},
    {"bot:ibm:cancel", "cancel"},
    {"bot:ibm:label:retest", "label<retest>"},
    {"bot:lanl:retest", ""},
    {"bot:lanl:gnu:retest", ""},
    {"bot:lanl:retset", ""},
    {"bot:lab:retest", ""},
    {"bot:lab1:cancel", ""},
    {"bot:labs:label:bug", ""},
    {"bot:lanl:retest bot:ibm:retest", "retest"},
    {"bot:ibm:retset", "!retest"},
    {"bot:ibm:frobnicate", "!retest"},
    {0},
};

static const Case options[] = {
    {"bot:retest sha=ABCDEF1 only=io.* repeat=100", "retest sha=abcdef1 only=io.* repeat=100"},
    {"ok to test sha=abcdef1.", "retest sha=abcdef1"},
    {"ok to test, sha = abcdef1", "retest sha=abcdef1"},
    {"bot:retest as reviewed sha=`abcdef1`", "retest sha=abcdef1"},
    {"bot:retest (sha=abcdef1)", "retest sha=abcdef1"},
    {"test:a only=\"split comm, bot:cancel\"", "test<a> only=split comm, bot:cancel"},
    {"test:a only=t(1)", "test<a> only=t(1)"},
    {"bot:retest because np=4 hung", "retest"},
    {"bot:retest repeat=101", "!retest"},
    {"bot:retest repeat=0", "!retest"},
    {"bot:retest repeat=99999999999999999999", "!retest"},
    {"bot:retest sha=abc", "!retest"},
    {"bot:retest sha=mybranch", "!retest"},
    {"bot:retest shaa=abcdef1", "!retest"},
    {"bot:retest commit=abcdef1", "!retest"},
    {"bot:retest sha=abcdef1 sha=abcdef2", "!retest"},
    {"bot:retest only=", "!retest"},
    {0},
};

static const Case counted[] = {
    {":bot:retest:", "retest"},
    {"Bot:Retest", "retest"},
    {"bot: retest", "retest"},
    {"bot:retest.", "retest"},
    {"   bot:retest", "retest"},
    {"Hello\r\n\r\nbot:retest\r\n", "retest"},
    {"\u00a0bot:\u00a0retest\u00a0", "retest"},
    {"bot:retest because the network failed", "retest"},
    {"Network glitch again. bot:retest", "retest"},
    {"Was that a glitch? bot:retest, please!", "retest"},
    {"(It was \"flaky.\") test:a/b repeat=3 bot:label:bug", "test<a/b> repeat=3; label<bug>"},
    {"Looks safe. ok to test", "retest"},
    {"bot:assign:@x bot:label:bug bot:milestone:v1.8.5",
     "assign<x>; label<bug>; milestone<v1.8.5>"},
    {"bot\U0001f3f7\ufe0fbug", "label<bug>"},
    {"bot:label:\"Target: v5.0.x\" now", "label<Target: v5.0.x>"},
    {"bot:label:\u201cTarget: v5.0.x\u201d", "label<Target: v5.0.x>"},
    {"bot:label:Target: v5.0.x", "label<Target: v5.0.x>"},
    {"bot:label:c++", "label<c++>"},
    {"bot:label:really ok to test", "label<really ok to test>"},
    {"`bot:retest`", "retest"},
    {" ```test:a/b only=x```\r\n", "test<a/b> only=x"},
    {"test: a/b", "test<a/b>"},
    {"> it failed\nbot:retest", "retest"},
    {"```\nlog\n```\nbot:retest", "retest"},
    {"<!-- note -->\nbot:retest", "retest"},
    {"A lone ` mark\n\nbot:retest\n\nand ` another", "retest"},
    {"Write `<!--` there.\nbot:retest", "retest"},
    {"bot:retest\n\nOn Monday, Ada wrote:\nbot:cancel", "retest"},
    {"\xff\xfe\nbot:retest", "retest"},
    {0},
};

static const Case ignored[] = {
    {"> bot:retest", ""},
    {"  > Glitch. bot:retest", ""},
    {"```\nbot:retest\n```", ""},
    {"~~~sh\nbot:retest\n~~~", ""},
    {"````\n```\nbot:retest\n```\n````", ""},
    {"```\n    ```\nbot:retest", ""},
    {"```\n``` x\nbot:retest", ""},
    {"- ```\n  bot:retest\n  ```", ""},
    {"    bot:retest", ""},
    {"\tbot:retest", ""},
    {"    Glitch. bot:retest", ""},
    {"Type `bot:retest`", ""},
    {"`bot:retest` is the command", ""},
    {"`bot:retest` `bot:cancel`", ""},
    {"`bot:retest bot:cancel`", ""},
    {"> how?\n\n`bot:retest`", ""},
    {"Type `this\nbot:retest\nhere`", ""},
    {"Type `Glitch. bot:retest`", ""},
    {"<!-- bot:retest -->", ""},
    {"Note <!--\n\nbot:retest\n-->", ""},
    {"<!--\nbot:retest", ""},
    {"<pre>\nbot:retest\n</pre>", ""},
    {"Thanks\n\nFrom: Ada\nSent: Monday\n\nbot:retest", ""},
    {"On Mon, 2 Feb 2026, Ada <a@example.org> wrote:\r\nbot:retest", ""},
    {"On Mon, 2 Feb 2026, Ada <\na@example.org> wrote:\nbot:retest", ""},
    {"you can use bot:retest to try again", ""},
    {"you can use bot:retest", ""},
    {"It failed. bot:retest is what helps then", ""},
    {"Use a command, e.g. bot:retest", ""},
    {"1. bot:retest", ""},
    {"robot:retest", ""},
    {"label:bug", ""},
    {"test: it works for me", ""},
    {"Ok to test?", ""},
    {"Is it ok to test", ""},
    {"ok to testify", ""},
    {":+1: and you can use bot:retest", "+1"},
    {"bot:notacherrypick", ""},
    {"bot: build repo:x arch:y", ""},
    {"bot: hello there", ""},
    {"bot:", ""},
    {"", ""},
    {0},
};

static const Case mistakes[] = {
    {"bot:milestome:v1.8.8", "!milestone"},
    {"bot:lable:help wanted", "!label"},
    {"bot:retset", "!retest"},
    {"bot: retset", "!retest"},
    {"bot:retest:faild", "!retest"},
    {"bot:retest:ibm", "!retest"},
    {"bot:cancel:all", "!cancel"},
    {"bot:label", "!label"},
    {"bot:label bug", "!label"},
    {"bot:assign:", "!assign"},
    {"bot:lable:x bot:label:bug", "!label; label<bug>"},
    {0},
};

static const Case forms[] = {
    {"test:mpich/custom --enable-g=ubsan\r\nnetmod: ch4:ofi\r\ncompiler=gcc-9\r\n\r\n"
     "env: FI_PROVIDER=verbs\r\ntestlist: coll/allgather2 10\r\n: env=KVAL=8\r\ntestlist: b 2",
     "test<mpich/custom> args[--enable-g=ubsan] netmod[ch4:ofi] compiler[gcc-9] "
     "env[FI_PROVIDER=verbs] testlist[coll/allgather2 10 env=KVAL=8] testlist[b 2]"},
    {"test:mpich/custom sha=abcdef1 CC=gcc\nrepeat=2",
     "test<mpich/custom> sha=abcdef1 repeat=2 args[CC=gcc]"},
    {"test:mpich/custom\na: 1\ntest:mpich/custom\na: 2",
     "test<mpich/custom> a[1]; test<mpich/custom> a[2]"},
    {"test:mpich/custom\nSee this\nhttps://example.org\na: 1\nbot:label:x\nb: 2",
     "test<mpich/custom> a[1]; label<x>"},
    {"test:mpich/custom\n> a: 1\n```\nb: 2\n```", "test<mpich/custom>"},
    {"test:mpich/ch4\na: 1", "test<mpich/ch4>"},
    {0},
};

static void test_anywhere_counts_mid_sentence_but_not_quotes_or_code(void)
{
    static const Case cases[] = {
        {"you can use bot:retest to try again", "retest"},
        {"looks good :+1: to me", "+1"},
        {"this is ok to test now", "retest"},
        {"robot:retest", ""},
        {"the test: it works for me", ""},
        {"use `bot:retest` to try again", ""},
        {"> use bot:retest", ""},
        {0},
    };
    check_cases(cases, TRUE);
}

static void test_the_command_after_the_limit_names_it(void)
{
    CommentRules rules = {command_table, .site = "ibm"};
    g_autoptr(GString) body = g_string_new(NULL);

    for (int i = 0; i < 5000; i++)
        g_string_append_printf(body, "bot:label:l%d%c", i, i % 7 ? ' ' : '\n');
    g_autoptr(GPtrArray) commands = comment_parse(body->str, body->len, &rules);
    g_assert_cmpuint(commands->len, ==, COMMENT_MAX_COMMANDS + 1);
    g_assert_null(((ParsedCommand *)commands->pdata[COMMENT_MAX_COMMANDS - 1])->mistake);
    g_assert_nonnull(
        strstr(((ParsedCommand *)commands->pdata[COMMENT_MAX_COMMANDS])->mistake, "50"));
}

static void test_the_largest_comments_are_read_to_their_end(void)
{
    static const char *const units[] = {"`",   "` ",  "` `` ``` ", ",bot:",  "bot:x ",
                                        ":\"", "a. ", "\"",        "On\n",   "<pre",
                                        "1",   " ",   "`a`\n",     "(test:", ". :-) "};
    CommentRules rules = {command_table, .site = "ibm"};

    for (gsize i = 0; i < G_N_ELEMENTS(units); i++) {
        g_autoptr(GString) body = g_string_new("x ");
        while (body->len < 262144)
            g_string_append(body, units[i]);
        g_string_append(body, ".\n\nbot:cancel");
        g_autoptr(GPtrArray) commands = comment_parse(body->str, body->len, &rules);
        g_assert_cmpuint(commands->len, >, 0);
        g_assert_cmpstr(((ParsedCommand *)commands->pdata[commands->len - 1])->text, ==,
                        "bot:cancel");
    }
}

static void test_a_title_or_description_can_stop_automatic_runs(void)
{
    CommentRules rules = {command_table, .site = "ibm"};

    g_assert_true(comment_skips_ci("Fix a typo [skip ci]", "", &rules));
    g_assert_true(comment_skips_ci("Docs only bot:notest", "", &rules));
    g_assert_true(comment_skips_ci("[bot:notest] Docs", "", &rules));
    g_assert_true(comment_skips_ci("Docs", "Only words, so [CI Skip] it", &rules));
    g_assert_true(comment_skips_ci("Docs", "Only words.\r\n\r\nbot:ibm:notest", &rules));
    g_assert_false(comment_skips_ci("Docs", "bot:lanl:notest", &rules));
    g_assert_false(comment_skips_ci("Docs", "<!-- Add [skip ci] or\nbot:notest\n-->", &rules));
    g_assert_false(comment_skips_ci("Explain `[skip ci]`", "> bot:notest", &rules));
}

static void test_each_usage_is_its_own_command(void)
{
    for (const Command *command = command_table; command->name; command++) {
        g_autofree char *found = describe(command->usage, FALSE);
        found[strcspn(found, "<")] = '\0';
        g_assert_cmpstr(found, ==, command->name);
    }
}

static void test_the_manual_has_the_table_and_no_other_rows_in_it(void)
{
    g_autoptr(GString) table = g_string_new("|---|---|---|\n");
    g_autofree char *manual = NULL;

    for (const Command *command = command_table; command->name; command++) {
        g_autofree char *row = command_describe(command);
        g_string_append(table, row);
    }
    g_string_append_c(table, '\n');
    g_assert_true(g_file_get_contents("docs/reference/commands.md", &manual, NULL, NULL));
    if (!strstr(manual, table->str)) {
        g_printerr("docs/reference/commands.md should hold:\n%s", table->str);
        g_test_fail();
    }
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_data_func("/comment/every-command-is-read", every_command, test_cases);
    g_test_add_data_func("/comment/another-site-gets-silence", sites, test_cases);
    g_test_add_data_func("/comment/options-are-read-or-refused", options, test_cases);
    g_test_add_data_func("/comment/the-ways-that-people-type-count", counted, test_cases);
    g_test_add_data_func("/comment/quotes-code-and-prose-are-ignored", ignored, test_cases);
    g_test_add_data_func("/comment/a-slip-is-a-mistake", mistakes, test_cases);
    g_test_add_data_func("/comment/a-custom-form-takes-the-lines-below", forms, test_cases);
    g_test_add_func("/comment/anywhere", test_anywhere_counts_mid_sentence_but_not_quotes_or_code);
    g_test_add_func("/comment/limit", test_the_command_after_the_limit_names_it);
    g_test_add_func("/comment/largest", test_the_largest_comments_are_read_to_their_end);
    g_test_add_func("/comment/notest", test_a_title_or_description_can_stop_automatic_runs);
    g_test_add_func("/table/usage", test_each_usage_is_its_own_command);
    g_test_add_func("/table/manual", test_the_manual_has_the_table_and_no_other_rows_in_it);
    return g_test_run();
}
