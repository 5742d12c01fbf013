/* Tries in, verdicts and the next try out. tests/unit/tries_text.h explains the words. */
#include <string.h>

#include "bot/triage/intermittent.h"
#include "bot/triage/rates.h"
#include "bot/triage/retry.h"
#include "bot/triage/verdict.h"
#include "bot/triage/whole_job.h"
#include "tests/unit/tries_text.h"

#define JOBS "jobs: {app: {suites: {s: {programs: '*'}}}}"

enum {
    NO_BASE = 1,
    HARNESS = 2,
    BUDGET_USED = 4,
    WATCHED = 8,
    WHOLE_ONLY = 16,
    UNAVAILABLE = 32,
    LONG_SUITE = 64,
    RACED = 128,        /* a failed 4 of 10 in the pull request's run before */
    OFTEN_FLAKED = 256, /* a failed 6 of 20 on the base's branch */
    ONCE_FLAKED = 512,  /* or 1 of 200 */
};

typedef struct {
    const char *title;
    const char *head, *now, *stored;
    const char *verdicts;
    const char *need; /* of the base */
    int flags;
    const char *keys;
    const char *latest;
    const char *note; /* part of the first finding's */
} VerdictRow;

static const VerdictRow verdict_rows[] = {
    {"passes on the base", "F. @F*2", "..", NULL, "a:new", "", .note = "passes on main"},
    {"a stored pass is enough", "F. @F*2", NULL, "..", "a:new", "", .flags = 0},
    {"is not on the base", "F. @F*2", "-.", NULL, "a:new", "", .note = "is not on main"},
    {"nothing is known of the base", "F. @F*2", NULL, NULL, "a:unknown", "suite", .flags = 0},
    {"a harness asks for just the test", "F. @F*2", NULL, NULL, "a:unknown", "a", .flags = HARNESS},
    {"and its pass alone is enough", "F. @F*2", "@.", NULL, "a:new", "", .flags = HARNESS},
    {"as is its absence", "F. @F*2", "@-", NULL, "a:new", "", .flags = HARNESS},
    {"but not its failure alone", "F. @F*2", "@F", NULL, "a:unknown", "suite", .flags = HARNESS},
    {"unless a stored result has it in order", "F. @F*2", "@F", "F. @F*2", "a:base", "",
     .flags = HARNESS},
    {"fails there in the same way", "F. @F*2", "F. @F*2", NULL, "a:base", "", .flags = 0},
    {"the base gets its retries", "F. @F*2", "F.", NULL, "a:base", "a", .flags = 0},
    {"a stored failure must be seen again", "F. @F*2", NULL, "F. @F*2", "a:unknown", "suite",
     .flags = 0},
    {"once is enough for that", "F. @F*2", "F.", "F. @F*2", "a:base", "", .flags = 0},
    {"the base was mended since", "F. @F*2", "..", "F. @F*2", "a:new", "", .flags = 0},
    {"the base fails otherwise by now", "F.*3", "G.*9", "F.*3", "a:unknown", "",
     .note = "another way"},
    {"one of two ways is new", "F. G.*2", "F.*9", NULL, "a:unknown", "", .flags = 0},
    {"fails there only at times", "F. @F*2", "F. @. ..", NULL, "a:unknown", "", .note = "(1 of 3)"},
    {"both logs look like a host's fault", "F.H*3", "F.H*3", NULL, "a:unknown", "", .flags = 0},
    {"the base cannot be run", "F.*3", NULL, "F.*3", "a:unknown", "suite", .flags = UNAVAILABLE},
    {"no base", "F.*3", NULL, NULL, "a:unknown", "", .flags = NO_BASE},
    {"passes only alone", "F. @. F.*2", "..", NULL, "a:unknown", "", .flags = 0},
    {"missing from the retry", "F. -.*2", "..", NULL, "a:unknown", "", .flags = 0},

    {"once in ten", "F. @. .. @.*7", "..", NULL, "a:flaky", "", .note = "once in 10"},
    {"once in ten with no base", "F. ..*9", NULL, NULL, "a:flaky", "", .flags = NO_BASE},
    {"once in three when the budget is used", "F. ..*2", "..", NULL, "a:flaky", "",
     .flags = BUDGET_USED, .note = "only 3"},
    {"but not as the last try", "..*2 F.", "..", NULL, "a:unknown", "", .flags = BUDGET_USED},
    {"the change adds the flaky test", "F. ..*9", "-.", NULL, "a:unknown", "", .flags = 0},
    {"twice has the base sampled", "F. @F @. .. @.*6", "..", NULL, "a:unknown", "sample a",
     .flags = 0},
    {"in its suite where it never failed alone", "F. @. F. ..*7", "..", NULL, "a:unknown",
     "sample suite", .flags = 0},
    {"the base never shows it", "F.*4 ..*6", "..*20", NULL, "a:new", "",
     .note = "failed 4 of 10 here, 0 of 20 on main"},
    {"the budget ends first", "F.*4 ..*6", "..*7", NULL, "a:unknown", "", .flags = BUDGET_USED},
    {"twice with no base", "F.*2 ..*8", NULL, NULL, "a:unknown", "", .flags = NO_BASE},
    {"the base shows it", "F.*2 ..*8", "..*4 F.", NULL, "a:flaky", "", .note = "1 of 5 on main"},
    {"an early failure there proves no rate", "F.*8 ..*2", "F. ..", NULL, "a:unknown",
     "sample suite", .flags = 0},
    {"clearly more often", "F.*8 ..*2", "F.*2 ..*18", NULL, "a:unknown", "",
     .note = "clearly more"},
    {"the base flakes in another way", "F.*3 ..*7", "G.*6 ..*14", NULL, "a:unknown", "",
     .flags = 0},
    {"how many of the tries were alone", "F. @. .. @.*7", "..", NULL, "a:flaky", "",
     .note = "8 of them alone"},
    {"passes alone at times", "F. @F @. F.*7", "..", NULL, "a:unknown", "", .note = "at times"},
    {"a known flake needs no base run", "F.*2 ..*8", NULL, "..", "a:flaky", "",
     .flags = OFTEN_FLAKED},
    {"unless main may have mended it", "F.*4 ..*6", NULL, "..", "a:unknown", "sample suite",
     .flags = OFTEN_FLAKED},
    {"it has", "F.*4 ..*6", "..*20", NULL, "a:new", "", .flags = OFTEN_FLAKED, .note = "0 of 20"},
    {"it has not", "F.*4 ..*6", "..*2 F.", NULL, "a:flaky", "", .flags = OFTEN_FLAKED},
    {"a stored flake of the base shows that", "F.*4 ..*6", NULL, "F. ..", "a:flaky", "",
     .flags = OFTEN_FLAKED},
    {"an earlier race that fails once more", "F. ..*9", "..*20", NULL, "a:new", "", .flags = RACED,
     .note = "5 of 20 here and in the run before"},
    {"one that is gone", "..*10", NULL, NULL, "", "", .flags = RACED},
    {"one crash", "C. ..*9", "..*20", NULL, "a:unknown", "", .note = "race"},
    {"one crash that the base shows", "C. ..*9", "..*5 C.", NULL, "a:flaky", "", .flags = 0},
    {"a crash on a watched branch", "C. ..", NULL, NULL, "a:flaky", "", .flags = WATCHED | NO_BASE},
    {"another test each time", "F.. .F. ..F ...*7", "...*20", NULL, "a:unknown b:unknown c:unknown",
     "", .flags = 0},
    {"as on the base", "F... .F.. ..F. ....*7", "...F ....*4", NULL, "a:flaky b:flaky c:flaky", "",
     .flags = 0},

    {"the script stopped on both", "F.~*3", "F.~*3", NULL, "a:base (tests not run):unknown", "",
     .flags = 0},
    {"the harness stopped on both", "F.!*3", "F.!*3", NULL, "a:base (tests not run):unknown", "",
     .flags = 0},
    {"it stopped behind a rule", "F.~", NULL, NULL, "a:known (tests not run):unknown", "",
     .flags = NO_BASE, "expected_failures: [{test: a, reason: old}], "},
    {"it died afterwards on both", "F.X*3", "F.X*3", NULL, "a:base (crash):unknown", "",
     .flags = 0},
    {"no other test passed", "F*3", "F*3", NULL, "a:base (no test passed):unknown", "", .flags = 0},
    {"all skip", "ss", "..", NULL, "(all skipped):new", "", .flags = 0},
    {"all skip, and the base is not known", "ss", NULL, NULL, "(all skipped):unknown", "suite",
     .flags = 0},
    {"all skip but one that is expected to fail", "sx", NULL, NULL, "(all skipped):unknown",
     "suite", .note = "expected to fail"},
    {"a suite of expected failures", "xx", NULL, NULL, "", "", .flags = 0},
    {"all skip on the base too", "ss", NULL, "ss", "", "", .flags = 0},
    {"all skip, as the site expects", "ss", NULL, NULL, "(all skipped):known", "", .flags = NO_BASE,
     "expected_failures: [{test: (all skipped), reason: no GPU}], "},
    {"two may always go", ".--", NULL, "...", "", "", .flags = 0},
    {"three may not", ".--s", NULL, "....", "(tests lost):new", "", .flags = 0},
    {"unless the site allows it", ".--s", NULL, "....", "", "", .flags = 0,
     "max_lost_tests: 80%, "},
    {"an older result is confirmed", ".", NULL, NULL, "(tests lost):unknown", "suite",
     .latest = "...."},
    {"the base lost them too", ".", ".", NULL, "", "", .latest = "...."},
    {"with no result, no base run", ".", NULL, NULL, "", "", .flags = 0},
};

static GPtrArray *races_for(int flags)
{
    GPtrArray *races = findings_new();

    if (flags & RACED) {
        Finding *race = findings_add(races, FINDING_FAILURE, "s", 0, "", "a", NULL);
        race->failures = 4;
        race->tries = 10;
    }
    return races;
}

static void set_the_past(SuiteTries *head, int flags)
{
    head->suite_ms = flags & LONG_SUITE ? 600000 : 0;
    if (!(flags & (OFTEN_FLAKED | ONCE_FLAKED)))
        return;
    TestTries *record = head->records->pdata[0];
    PastBuild past = {.id = 9,
                      .baseline = TRUE,
                      .failures = flags & OFTEN_FLAKED ? 6 : 1,
                      .tries = flags & OFTEN_FLAKED ? 20 : 200,
                      .failing = g_ptr_array_ref(record->failing)};
    record->history = test_history_new();
    g_array_append_val(record->history->builds, past);
}

static Triage triage_for(const Config *config, int flags, const GPtrArray *races)
{
    const RepoConfig *repo = config->repos->pdata[0];
    return (Triage){.repo = repo,
                    .job = "app",
                    .base_name = "main",
                    .is_baseline = (flags & WATCHED) != 0,
                    .sampled_ms = flags & BUDGET_USED ? repo->race_budget_ms : 0,
                    .races = races};
}

static void test_verdict(gconstpointer data)
{
    const VerdictRow *row = data;
    g_autofree char *keys = g_strconcat(row->keys ? row->keys : "", JOBS, NULL);
    g_autoptr(Config) config = tries_text_config(keys);
    g_autoptr(GPtrArray) head = tries_text_parse(row->head, 1), now = tries_text_parse(row->now, 2),
                         stored = tries_text_parse(row->stored, 3),
                         latest = tries_text_parse(row->latest, 4);
    g_autoptr(GPtrArray) findings = findings_new();
    g_autoptr(GArray) suites = g_array_new(FALSE, FALSE, sizeof(SuiteEvidence));
    g_autoptr(GPtrArray) races = races_for(row->flags);
    const Triage triage = triage_for(config, row->flags, races);
    const SuiteEvidence evidence = {.head = head->pdata[0],
                                    .can_run_alone = TRUE,
                                    .lists_tests = (row->flags & HARNESS) != 0,
                                    .base_state = row->flags & NO_BASE       ? BASE_NONE
                                                  : row->flags & UNAVAILABLE ? BASE_UNAVAILABLE
                                                                             : BASE_READY,
                                    .now = tries_pick(now, "s", 0),
                                    .stored = tries_pick(stored, "s", 0),
                                    .latest = tries_pick(latest, "s", 0),
                                    .latest_commit = "0123456789"};

    set_the_past(head->pdata[0], row->flags);
    g_auto(Need) need = verdict_judge_suite(&triage, &evidence, findings);
    g_array_append_val(suites, evidence);
    if (!findings_block(findings))
        whole_job_report_lost_tests(&triage, suites, 0, findings, &need);
    if (!findings_block(findings))
        whole_job_report_no_pass(&triage, suites, findings);
    g_autofree char *verdicts = tries_text_verdicts(findings), *needed = tries_text_need(&need);
    g_assert_cmpstr(verdicts, ==, row->verdicts);
    g_assert_cmpstr(needed, ==, row->need);
    const char *note = row->note ? ((Finding *)findings->pdata[0])->note : NULL;
    if (note && !strstr(note, row->note))
        g_error("the note is: %s", note);
}

typedef struct {
    const char *title;
    const char *tries;
    const char *next;
    int flags;
    const char *keys;
} RetryRow;

static const RetryRow retry_rows[] = {
    {"nothing failed", "..", "", .flags = 0},
    {"the failures run alone", "F.F", "ac", .flags = 0},
    {"twice", "F. @F*2", "", .flags = 0},
    {"or else the suite", "F.", "suite", .flags = WHOLE_ONLY},
    {"more than twenty", "FFFFFFFFFFFFFFFFFFFFF", "suite", .flags = 0},
    {"a fault of the suite", "F.X", "suite", .flags = 0},
    {"it gave no result alone", "F. @-", "suite", .flags = 0},
    {"a pass alone earns the suite a try", "F. @.", "suite", .flags = 0},
    {"and one more", "F. @. F.", "suite", .flags = 0},
    {"but no third", "F. @. F.*2", "", .flags = 0},
    {"unless it has failed alone too", "F. @F @. F.*2", "sample suite", .flags = 0},
    {"a pass there starts the sampling", "F. @. ..", "sample suite", .flags = 0},
    {"alone once it has failed alone", "F. @F @. ..", "sample a", .flags = 0},
    {"or under a harness", "F. @. ..", "sample a", .flags = HARNESS},
    {"or where the suite takes too long", "F. @. ..", "sample a", .flags = LONG_SUITE},
    {"a known flake is not sampled", "F. @. ..", "", .flags = OFTEN_FLAKED},
    {"a rare one is", "F. @. ..", "sample suite", .flags = ONCE_FLAKED},
    {"one pass does not end a race", "..", "sample suite", .flags = RACED},
    {"ten do", "..*10", "", .flags = RACED},
    {"nor does a known flake", "F. @. ..", "sample suite", .flags = RACED | OFTEN_FLAKED},
    {"until race_tries", "F. @. .. @.*7", "", .flags = 0},
    {"which the site sets", "F. @. ..", "", .flags = 0, "race_tries: 3, "},
    {"or the budget's end", "F. @. ..", "", .flags = BUDGET_USED},
    {"the budget does not end retries", "F.", "a", .flags = BUDGET_USED},
    {"a watched branch is not sampled", "F. @. ..", "", .flags = WATCHED},
    {"no retries, no sampling", "F. ..", "", .flags = 0, "retries: 0, "},
    {"an expected failure", "F.", "", .flags = 0, "expected_failures: [{test: a, reason: old}], "},
};

static void test_retry(gconstpointer data)
{
    const RetryRow *row = data;
    g_autofree char *keys = g_strconcat(row->keys ? row->keys : "", JOBS, NULL);
    g_autoptr(Config) config = tries_text_config(keys);
    g_autoptr(GPtrArray) all = tries_text_parse(row->tries, 1);
    g_autoptr(GPtrArray) races = races_for(row->flags);
    const Triage triage = triage_for(config, row->flags, races);
    Alone alone = row->flags & WHOLE_ONLY ? ALONE_NEVER
                  : row->flags & HARNESS  ? ALONE_AS_IN_SUITE
                                          : ALONE_POSSIBLE;

    set_the_past(all->pdata[0], row->flags);
    g_auto(Need) need = retry_next(&triage, all->pdata[0], alone != ALONE_NEVER);
    if (!need_is_any(&need))
        need = intermittent_next_sample(&triage, all->pdata[0], alone);
    g_autofree char *next = tries_text_need(&need);
    g_assert_cmpstr(next, ==, row->next);
}

static void test_rates_follow_fishers_exact_test(void)
{
    /* C(10, 4) / C(30, 4), and the whole distribution. */
    g_assert_cmpfloat(ABS(rate_chance_if_alike((Rate){4, 10}, (Rate){0, 20}) - 210.0 / 27405), <,
                      1e-9);
    g_assert_cmpfloat(ABS(rate_chance_if_alike((Rate){0, 10}, (Rate){5, 20}) - 1), <, 1e-9);
}

static void add_row(const char *table, const char *title, gconstpointer row, GTestDataFunc test)
{
    g_autofree char *path = g_strdup_printf("/%s/%s", table, title);
    g_test_add_data_func(g_strdelimit(path, " ", '-'), row, test);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_set_nonfatal_assertions();
    for (guint i = 0; i < G_N_ELEMENTS(verdict_rows); i++)
        add_row("verdict", verdict_rows[i].title, &verdict_rows[i], test_verdict);
    for (guint i = 0; i < G_N_ELEMENTS(retry_rows); i++)
        add_row("retry", retry_rows[i].title, &retry_rows[i], test_retry);
    g_test_add_func("/rates/follow-fishers-exact-test", test_rates_follow_fishers_exact_test);
    return g_test_run();
}
