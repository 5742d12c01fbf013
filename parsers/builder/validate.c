/* Turns a tally into a suite. Every rule against a false green that is not one harness's own is
 * here: tests and runs that never ended, no tests, the exit status, a death after the last test. */
#include "mpitally/util/text.h"
#include "parsers/builder/internal.h"
#include "parsers/diagnose/launcher_errors.h"

typedef struct {
    Tally *tally;
    const LogText *log;
    const ParserEnd *end;
    char *text;  /* of log->all, once needed */
    Death death; /* the caller's word, else the log's, else the exit status's */
} Judge;

static const char *log_text(Judge *judge)
{
    if (!judge->text)
        judge->text = bounded_buffer_text(judge->log->all);
    return judge->text;
}

static gboolean has_rank(const GArray *ranks, int rank)
{
    for (guint i = 0; ranks && i < ranks->len; i++) {
        if (g_array_index(ranks, int, i) == rank)
            return TRUE;
    }
    return FALSE;
}

/* Hydra does not say which rank died, but that rank's own output often does. */
static GArray *find_crashed_ranks(const Tally *tally)
{
    GArray *ranks = g_array_new(FALSE, FALSE, sizeof(int));

    for (int rank = 0; rank + 1 < (int)tally->by_rank->len; rank++) {
        const TallyRank *own = tally->by_rank->pdata[rank + 1];
        if (own && death_is_own(own->output.bytes, own->output.len))
            g_array_append_val(ranks, rank);
    }
    return ranks;
}

static void find_death(Judge *judge)
{
    const ParserEnd *end = judge->end;
    Death *death = &judge->death;
    g_auto(Death) by_exit = {0};

    death_read(death, log_text(judge));
    /* Whatever a launcher says after timeout(1) signalled it is only the consequence. */
    if (end->exit_known && death_from_exit(&by_exit, end->exit_code) &&
        (!death->cause || strcmp(by_exit.cause, "timeout") == 0)) {
        death_clear(death);
        *death = by_exit;
        by_exit = (Death){0};
    }
    if (end->cause) {
        death_clear(death);
        death->cause = end->cause;
    }
    if (end->message) {
        g_free(death->message);
        death->message = g_strdup(end->message);
    }
    if (end->culprits && end->culprits->len > 0) {
        g_clear_pointer(&death->culprits, g_array_unref);
        death->culprits = g_array_append_vals(g_array_new(FALSE, FALSE, sizeof(int)),
                                              end->culprits->data, end->culprits->len);
    }
    if (!death->culprits)
        death->culprits = find_crashed_ranks(judge->tally);
}

static void give_death(Judge *judge, Case *item)
{
    const Death *death = &judge->death;
    Evidence *evidence = test_evidence(item->test);

    tally_cause(item, death->cause ? death->cause : "unfinished");
    tally_message(item, span_of(death->message));
    if (judge->end->stacks && !evidence->stacks)
        evidence->stacks = text_clean(judge->end->stacks, -1);
}

/* Gives each open test the last output of the ranks that were in it, and blames the culprits among
 * them. Returns the tests in which a culprit was, which the caller frees. */
static GHashTable *visit_running(Judge *judge)
{
    Tally *tally = judge->tally;
    const GArray *culprits = judge->death.culprits;
    GHashTable *fatal = g_hash_table_new(NULL, NULL);

    for (int rank = PARSER_MIXED; rank + 1 < (int)tally->by_rank->len; rank++) {
        Case *item = tally->by_rank->pdata[rank + 1] ? tally_running(tally, rank) : NULL;
        if (!item)
            continue;
        tally_keep_output(tally, rank, item);
        if (has_rank(culprits, rank)) {
            tally_blame(item, rank);
            g_hash_table_add(fatal, item);
        }
    }
    return fatal;
}

/* Whether the culprits had got through the harness, as when one exits 1 while another lags. */
static gboolean culprits_had_ended(const Judge *judge)
{
    const GArray *culprits = judge->death.culprits;
    const GPtrArray *by_rank = judge->tally->by_rank;

    for (guint i = 0; i < culprits->len; i++) {
        guint index = g_array_index(culprits, int, i) + 1;
        const TallyRank *own = index < by_rank->len ? by_rank->pdata[index] : NULL;
        if (!own || !own->has_ended || own->runs > 0)
            return FALSE;
    }
    return culprits->len > 0;
}

/* Returns whether there were any. */
static gboolean close_open_tests(Judge *judge)
{
    Tally *tally = judge->tally;
    const GArray *culprits = judge->death.culprits;
    g_autoptr(GHashTable) fatal = visit_running(judge);
    gboolean cause_is_known = g_hash_table_size(fatal) > 0 || culprits_had_ended(judge);
    gboolean any = FALSE;

    for (guint i = 0; i < tally->size; i++) {
        Case *item = tally_case_at(tally, i);
        if (item->dropped || (item->judged && item->open == 0))
            continue;
        any = TRUE;
        gboolean bystander = cause_is_known && !g_hash_table_contains(fatal, item);
        /* That another rank failed it says more than that this one was killed in it. */
        if (bystander && item->judged && test_status_is_bad(item->test->status))
            continue;
        if (item->judged && !test_status_is_bad(item->test->status) && item->test->evidence)
            g_clear_pointer(&item->test->evidence->message, g_free);
        tally_overrule(tally, item, TEST_ERROR);
        if (bystander) {
            g_autofree char *message =
                g_strdup_printf("killed for a cause outside this test: %s",
                                judge->death.message ? judge->death.message : "another rank died");
            tally_cause(item, "killed");
            tally_message(item, span_of(message));
            continue;
        }
        for (guint j = 0; g_hash_table_size(fatal) == 0 && j < culprits->len; j++)
            tally_blame(item, g_array_index(culprits, int, j));
        give_death(judge, item);
        tally_message(item, span_of("the log stops before this test's result"));
    }
    return any;
}

static Case *add_problem(Judge *judge, const char *name, const char *cause, const char *message)
{
    tally_problem(judge->tally, name, cause, "%s", message);

    Case *item = tally_case(judge->tally, SPAN_NONE, span_of(name));
    const GArray *culprits = judge->death.culprits;
    if (!item->output && *log_text(judge))
        tally_append(judge->tally, item, span_of(log_text(judge)));
    for (guint i = 0; culprits && i < culprits->len; i++)
        tally_blame(item, g_array_index(culprits, int, i));
    give_death(judge, item);
    return item;
}

static void add_death(Judge *judge)
{
    const Death *death = &judge->death;
    const char *cause = death->cause ? death->cause : "unfinished";
    g_autofree char *name = g_strdup_printf("(%s)", strcmp(cause, "exit") ? cause : "exit status");

    add_problem(judge, name, cause,
                death->message      ? death->message
                : judge->end->cause ? cause
                                    : "the log stops before the harness's end");
}

static void add_no_tests(Judge *judge)
{
    const ParserEnd *end = judge->end;
    g_autoptr(GString) message = g_string_new("no tests were found in the log");
    Evidence found = {0};

    if (end->exit_known && end->exit_code != 0)
        g_string_append_printf(message, ", and the exit status was %d", end->exit_code);
    evidence_from_output(&found, log_text(judge), strlen(log_text(judge)));

    gboolean went_wrong = judge->death.cause || !end->exit_known || end->exit_code != 0;
    const char *why = judge->death.cause && strcmp(judge->death.cause, "exit") != 0
                          ? judge->death.message
                          : found.message;
    if (went_wrong && why)
        g_string_append_printf(message, ": %s", why);
    add_problem(judge, "(no tests)", "no tests", message->str);
    evidence_clear(&found);
}

/* With every test well, the command may still have gone wrong after them. */
static void check_aftermath(Judge *judge)
{
    const ParserEnd *end = judge->end;
    g_autofree char *after = bounded_buffer_text(judge->log->after);
    gboolean told = death_read(&judge->death, after);

    if (end->exit_known && end->exit_code != 0) {
        if (!told)
            death_from_exit(&judge->death, end->exit_code);

        const char *why = end->message ? end->message : judge->death.message;
        g_autofree char *message = g_strdup_printf("no test failed, but the exit status was %d%s%s",
                                                   end->exit_code, why ? ": " : "", why ? why : "");
        if (end->culprits && end->culprits->len > 0) {
            g_clear_pointer(&judge->death.culprits, g_array_unref);
            judge->death.culprits = g_array_ref((GArray *)end->culprits);
        }
        Case *item = add_problem(judge, "(exit status)",
                                 judge->death.cause ? judge->death.cause : "exit", message);
        item->test->evidence->exit_code = end->exit_code;
    } else if (told) {
        add_death(judge);
    }
}

static gboolean has_cause(const Tally *tally, const char *cause)
{
    for (guint i = 0; i < tally->size; i++) {
        const Evidence *evidence = tally_case_at(tally, i)->test->evidence;
        if (evidence && g_strcmp0(evidence->cause, cause) == 0)
            return TRUE;
    }
    return FALSE;
}

/* A failed test explains a bad exit status, an abort and ranks that were killed. It does not
 * explain a crash or a hang after the harness's end, which must show even where that failure is
 * excused. */
static void check_late_death(Judge *judge)
{
    const Tally *tally = judge->tally;
    const ParserEnd *end = judge->end;
    Death *death = &judge->death;
    g_autofree char *after = bounded_buffer_text(judge->log->after);

    /* Only a launcher's word names a rank; the rest may be the failed test's own output. */
    if (judge->log->of_programs || !death_read(death, after) || !death->culprits ||
        strcmp(death->cause, "crash") != 0) {
        death_clear(death);
        /* Test::More exits with the number of failures. */
        if (end->exit_known && (guint)end->exit_code != tally->counts[TEST_FAILED])
            death_from_exit(death, end->exit_code);
    }
    if (death->cause && strcmp(death->cause, "killed") != 0 && !has_cause(tally, death->cause))
        add_death(judge);
}

static guint reports_of(const Tally *tally, int rank)
{
    const TallyRank *own =
        rank + 1 < (int)tally->by_rank->len ? tally->by_rank->pdata[rank + 1] : NULL;

    return own ? own->reports : 0;
}

/* A rank that died before its harness began, or whose output was lost, leaves no open test. */
static void check_ranks(Judge *judge)
{
    Tally *tally = judge->tally;
    int ranks = MAX(tally->ranks, judge->log->sources);
    int tagged = 0;

    for (int rank = 0; rank + 1 < (int)tally->by_rank->len; rank++) {
        tagged += reports_of(tally, rank) > 0;
        ranks = reports_of(tally, rank) > 0 ? MAX(ranks, rank + 1) : ranks;
    }
    /* Without tags, reports may be those of launches in sequence, so it takes the user's word. */
    int reported = tagged || !judge->log->all_ranks_write
                       ? tagged
                       : (int)MIN(reports_of(tally, PARSER_MIXED), (guint)ranks);
    gboolean first_alone = tagged ? tagged == 1 && reports_of(tally, 0) > 0 : reported == 1;
    if (reported == 0 || reported == ranks ||
        (first_alone && (tally->may_be_alone || !judge->log->all_ranks_write)))
        return;

    g_autofree char *message =
        g_strdup_printf("only %d of %d ranks reported%s", reported, ranks,
                        first_alone ? "; if the others are silenced, give --ranks 1" : "");
    Case *item = add_problem(judge, "(missing ranks)", "unfinished", message);
    for (int rank = 0; tagged && rank < ranks; rank++) {
        if (reports_of(tally, rank) == 0)
            tally_blame(item, rank);
    }
    tally->suite->finished = FALSE;
}

static void check_idle_ranks(Tally *tally)
{
    g_autoptr(GArray) idle = g_array_new(FALSE, FALSE, sizeof(int));
    gboolean any_ran = FALSE;

    for (int rank = PARSER_MIXED; rank + 1 < (int)tally->by_rank->len; rank++) {
        const TallyRank *own = tally->by_rank->pdata[rank + 1];
        any_ran |= own && own->ran_some;
        if (own && rank >= 0 && own->ran_none && !own->ran_some)
            g_array_append_val(idle, rank);
    }
    if (!any_ran || idle->len == 0)
        return;
    g_autofree char *who = text_ranks(idle);
    tally_problem(tally, "(no tests)", "no tests", "rank%s %s ran no test, though others did",
                  idle->len > 1 ? "s" : "", who);
}

static gboolean has_open_tests(const Tally *tally)
{
    for (guint i = 0; i < tally->size; i++) {
        const Case *item = tally_case_at(tally, i);
        if (!item->dropped && (!item->judged || item->open > 0))
            return TRUE;
    }
    return FALSE;
}

static void weigh(Judge *judge)
{
    Tally *tally = judge->tally;
    const ParserEnd *end = judge->end;
    gboolean open_tests = has_open_tests(tally);
    gboolean empty = !open_tests && tally_total(tally) == 0;
    gboolean ended = tally->ended_runs > 0 && tally->open_ranks == 0;

    tally->suite->finished = ended;
    check_idle_ranks(tally);
    if (judge->log->damaged)
        add_problem(judge, "(damaged log)", "unfinished", "the gzip data is damaged or cut off");
    if (empty && end->tests_optional && !end->cause &&
        strcmp(tally->suite->format, "unknown") == 0) {
        check_aftermath(judge);
        tally->suite->finished = !tally_any_bad(tally);
    } else if (empty || open_tests || !ended || end->cause) {
        find_death(judge);
        if (close_open_tests(judge))
            return;
        if (empty && !end->cause)
            add_no_tests(judge);
        else if (judge->death.cause || tally->problems == 0)
            add_death(judge);
    } else if (tally_any_bad(tally)) {
        check_late_death(judge);
        check_ranks(judge);
    } else {
        check_aftermath(judge);
        if (!tally_any_bad(tally))
            check_ranks(judge);
    }
}

static void complete_evidence(const Judge *judge, Case *item, const char *seed)
{
    Test *test = item->test;

    if (item->output && !test_evidence(test)->output)
        test->evidence->output = bounded_buffer_text(&item->output->clip);
    if (item->output)
        bounded_buffer_clear(&item->output->clip);
    if (!test_status_is_bad(test->status))
        return;

    Evidence *evidence = test_evidence(test);
    /* A suite's time-out has the end of the log as its output, and any place named there belongs to
     * an earlier test. */
    if (evidence->output && strcmp(test->name, "(timeout)") != 0)
        evidence_from_output(evidence, evidence->output, strlen(evidence->output));
    if (judge->log->of_programs && !test_is_synthetic(test))
        evidence_blame_from_launcher(evidence);
    if (!evidence->seed)
        evidence->seed = g_strdup(seed);
    if (!evidence->message && evidence->exit_code != 0)
        evidence->message = g_strdup_printf("exit status %d", evidence->exit_code);
    if (test->status == TEST_ERROR && !evidence->cause)
        evidence->cause = g_strdup("error");
}

static void complete_tests(Judge *judge)
{
    Tally *tally = judge->tally;
    GPtrArray *tests = tally->suite->tests;
    Evidence banner = {0};
    gboolean any_bad = tally_any_bad(tally);
    guint kept = 0;

    if (any_bad && judge->log->before->len > 0)
        evidence_from_output(&banner, judge->log->before->bytes, judge->log->before->len);
    /* Cases and tests are in the same order. The dropped move to the end, to be freed there. */
    for (guint i = 0; i < tally->size; i++) {
        Case *item = tally_case_at(tally, i);
        if (item->dropped)
            continue;
        if (item->output || any_bad)
            complete_evidence(judge, item, banner.seed);
        tests->pdata[i] = tests->pdata[kept];
        tests->pdata[kept++] = item->test;
    }
    g_ptr_array_set_size(tests, kept);
    evidence_clear(&banner);
}

/* A test may print "No space left on device" on purpose, so the host is blamed only where that
 * explains every failure. */
static const char *find_host_fault(Judge *judge)
{
    const Suite *suite = judge->tally->suite;
    const char *kind = NULL;

    for (guint i = 0; i < suite->tests->len; i++) {
        const Test *test = suite->tests->pdata[i];
        if (!test_status_is_bad(test->status))
            continue;

        const Evidence *evidence = test->evidence;
        Span output = span_of(evidence->output);
        Span message = span_of(evidence->message);
        const char *own = host_fault_find(output.text, output.len);
        if (!own)
            own = host_fault_find(message.text, message.len);
        if (!own && test->status == TEST_ERROR && (!suite->finished || test_is_synthetic(test))) {
            Span all = span_of(log_text(judge));
            own = kind ? kind : host_fault_find(all.text, all.len);
        }
        if (!own)
            return NULL;
        kind = own;
    }
    return kind;
}

Suite *tally_judge(Tally *tally, const LogText *log, const ParserEnd *end)
{
    Judge judge = {.tally = tally, .log = log, .end = end};

    weigh(&judge);
    complete_tests(&judge);
    if (tally_any_bad(tally))
        tally->suite->host_fault = g_strdup(find_host_fault(&judge));
    death_clear(&judge.death);
    g_free(judge.text);
    return g_steal_pointer(&tally->suite);
}
