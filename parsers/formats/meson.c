/* `meson test` on the console. A result is one line; a test's output stands between two rules,
 * after the result or, under --verbose, before it. Failures are listed again before the totals. */
#include "parsers/formats/meson.h"

#include "parsers/formats/format.h"

#define SCISSORS "\342\234\200"
#define DASH "\342\200\225"

typedef struct {
    const char *word;
    TestStatus status;
    const char *cause;
} MesonOutcome;

static const MesonOutcome outcomes[] = {
    {"OK", TEST_PASSED, NULL},
    {"FAIL", TEST_FAILED, NULL},
    {"SKIP", TEST_SKIPPED, NULL},
    {"IGNORED", TEST_SKIPPED, NULL},
    {"EXPECTEDFAIL", TEST_XFAIL, NULL},
    {"UNEXPECTEDPASS", TEST_XPASS, NULL},
    {"ERROR", TEST_ERROR, "exit"},
    {"TIMEOUT", TEST_ERROR, "timeout"},
    {"INTERRUPT", TEST_ERROR, "interrupted"},
};

static const struct {
    const char *label;
    TestStatus status;
} totals[] = {
    {"Ok:", TEST_PASSED},       {"Expected Fail:", TEST_XFAIL},   {"Fail:", TEST_FAILED},
    {"Skipped:", TEST_SKIPPED}, {"Unexpected Pass:", TEST_XPASS}, {"Timeout:", TEST_FAILED},
    {"Ignored:", TEST_SKIPPED},
};

/* " 2/11 project:suite / name   FAIL   0.01s   exit status 1" */
typedef struct {
    int planned;
    Span title;
    const MesonOutcome *outcome; /* NULL for RUNNING */
    double seconds;
    const char *details;
} MesonLine;

typedef struct {
    SuiteBuilder *builder;
    TestCase *last;   /* that started or ended */
    TestCase *failed; /* the test whose output may follow */
    gsize rule_bytes; /* of the rule that opened quoted output; 0 outside it */
    gboolean repeating;
    gboolean in_totals;
    int planned;
    gint64 named[TEST_STATUS_COUNT]; /* errors count as failed, as in the totals */
    gint64 counted[TEST_STATUS_COUNT];
} Meson;

static gboolean scan_outcome(const char *at, MesonLine *result)
{
    for (gsize i = 0; i < G_N_ELEMENTS(outcomes); i++) {
        const char *rest = at;
        int digits = 0;
        if (!scan_text(&rest, outcomes[i].word) || !scan_blanks(&rest))
            continue;
        const char *number = rest;
        if (!scan_number(&rest, &digits) || !scan_text(&rest, ".") || !scan_number(&rest, &digits))
            return FALSE;
        scan_blanks(&rest);
        if (!scan_text(&rest, "s") || (*rest && !scan_blanks(&rest)))
            return FALSE;
        result->outcome = &outcomes[i];
        result->seconds = g_ascii_strtod(number, NULL);
        result->details = rest;
        return TRUE;
    }
    return scan_text(&at, "RUNNING") && (scan_blanks(&at), !*at);
}

static gboolean scan_result(const char *at, MesonLine *result)
{
    int number = 0;

    *result = (MesonLine){0};
    scan_blanks(&at);
    if (!scan_number(&at, &number) || !scan_text(&at, "/") || !scan_number(&at, &result->planned) ||
        !scan_blanks(&at))
        return FALSE;
    for (const char *gap = strchr(at, ' '); gap; gap = strchr(gap + 1, ' ')) {
        if (g_ascii_isupper(gap[1]) && scan_outcome(gap + 1, result)) {
            result->title = span_trim(span_between(at, gap));
            return TRUE;
        }
    }
    return FALSE;
}

static gboolean scan_total(const char *at, const char *label, int *count)
{
    return scan_text(&at, label) && scan_blanks(&at) && scan_number(&at, count) &&
           (scan_blanks(&at), !*at);
}

static Confidence meson_sniff(const Line *line)
{
    MesonLine result;
    int count = 0;

    if (scan_result(line->text, &result))
        return CONFIDENCE_SURE;
    return scan_total(line->text, "Ok:", &count) ? CONFIDENCE_HINT : CONFIDENCE_NONE;
}

static void settle_run(gpointer state)
{
    Meson *meson = state;
    gint64 ran = 0;

    if (!meson->in_totals)
        return;
    for (int status = 0; status < TEST_STATUS_COUNT; status++) {
        ran += MAX(meson->counted[status], meson->named[status]);
        /* --quiet names only what went wrong. */
        if (status != TEST_FAILED && meson->counted[status] > meson->named[status])
            builder_unnamed(meson->builder, status, meson->counted[status] - meson->named[status]);
    }
    if (meson->counted[TEST_FAILED] > meson->named[TEST_FAILED])
        builder_problem(meson->builder, "(totals)", "totals",
                        "meson counts more failed tests than the log names");
    else if (meson->named[TEST_PASSED] > meson->counted[TEST_PASSED])
        builder_problem(meson->builder, "(unfinished)", "unfinished",
                        "the totals leave out some results: an earlier run never reached its own");
    else if (ran < meson->planned && !meson->named[TEST_FAILED])
        builder_problem(meson->builder, "(plan)", "plan", "meson ran only %d of %d tests", (int)ran,
                        meson->planned);
    else if (ran < meson->planned)
        builder_cut_short(meson->builder, "meson stopped at a failure; leave out --maxfail");
    if (meson->counted[TEST_XPASS] || meson->named[TEST_XPASS])
        builder_problem(meson->builder, "(unexpected passes)", "xpass",
                        "a test marked should_fail passed, which fails a meson run");
    *meson = (Meson){.builder = meson->builder};
}

char *meson_split_title(Span title, Span *name, Span *selector)
{
    const char *end = title.text + title.len;
    const char *space = memchr(title.text, ' ', title.len);
    const char *slash = span_find(title, " / ");

    if (space && span_starts(span_between(space, end), " - ")) {
        *selector = span_between(space + 3, end);
        const char *colon = span_find(*selector, ":");
        if (colon && !span_find(span_between(selector->text, colon), " ")) {
            *name = span_between(colon + 1, end);
            return g_strdup_printf("%.*s:%.*s", (int)(colon - selector->text), selector->text,
                                   (int)(space - title.text), title.text);
        }
    }
    *name = *selector = slash ? span_between(slash + 3, end) : title;
    return g_strndup(title.text, slash ? slash - title.text : 0);
}

static void read_result(Meson *meson, const MesonLine *result)
{
    Span name, selector;
    g_autofree char *group = meson_split_title(result->title, &name, &selector);
    TestCase *item = builder_case(meson->builder, span_of(group), name);

    meson->planned = result->planned;
    builder_plan(meson->builder, result->planned);
    meson->last = item;
    meson->failed = NULL;
    if (!result->outcome) {
        builder_start(meson->builder, PARSER_MIXED, item);
        return;
    }
    TestStatus status = result->outcome->status;
    const char *cause = result->outcome->cause;
    const char *details = result->details;

    if (status == TEST_FAILED && strstr(details, "signal ")) {
        status = TEST_ERROR;
        cause = "crash";
    }
    item->test->seconds = (float)result->seconds;
    builder_result(meson->builder, PARSER_MIXED, item, status);
    meson->named[status == TEST_ERROR ? TEST_FAILED : status]++;
    if (!test_status_is_bad(status))
        return;

    meson->failed = item;
    if (selector.len < result->title.len)
        builder_selector(item, selector);
    builder_cause(item, cause);
    /* A bare exit status says less than the output, from which the message is then taken. */
    if (scan_text(&details, "exit status "))
        scan_number(&details, &test_evidence(item->test)->exit_code);
    else
        builder_message(item, span_of(g_strcmp0(cause, "timeout") == 0 ? "timed out" : details));
}

static gboolean read_total(Meson *meson, const char *text)
{
    for (gsize i = 0; i < G_N_ELEMENTS(totals); i++) {
        int count = 0;
        if (!scan_total(text, totals[i].label, &count))
            continue;
        if (i == 0) {
            settle_run(meson);
            builder_keep_open(meson->builder, PARSER_MIXED);
            meson->in_totals = TRUE;
            meson->repeating = FALSE;
            meson->failed = NULL;
        }
        if (meson->in_totals)
            meson->counted[totals[i].status] += count;
        /* The only other line that every version always prints. */
        if (meson->in_totals && text[0] == 'F')
            builder_end(meson->builder, PARSER_MIXED);
        return TRUE;
    }
    return FALSE;
}

/* Without UTF-8 the rules are of hyphens, as are Open MPI's: only the width tells them apart. */
static gboolean read_rule(Meson *meson, const Line *line)
{
    gboolean wide = text_starts(line->text, DASH DASH DASH);

    if (!wide && !text_starts(line->text, "-----"))
        return FALSE;
    if (!meson->rule_bytes && strstr(line->text, wide ? " " SCISSORS " " : " 8< "))
        meson->rule_bytes = line->len;
    else if (meson->rule_bytes &&
             (wide ? !strchr(line->text, ' ') : line->len == meson->rule_bytes))
        meson->rule_bytes = 0;
    else
        return FALSE;
    return TRUE;
}

static void meson_line(gpointer state, const Line *line)
{
    Meson *meson = state;
    MesonLine result;

    if (read_rule(meson, line) || g_str_equal(line->text, "stdout:") ||
        g_str_equal(line->text, "stderr:"))
        return;
    if (meson->rule_bytes && meson->failed) {
        builder_append(meson->failed, (Span){line->text, line->len});
    } else if (meson->rule_bytes && meson->last && meson->last->open == 0) {
        builder_search_output(meson->builder, meson->last, (Span){line->text, line->len});
    } else if (meson->rule_bytes) {
        builder_output(meson->builder, line);
    } else if (text_starts(line->text, ">>> ") && meson->last && !meson->failed) {
        /* Its command, which only --verbose prints for a test that has not failed. */
        builder_search_output(meson->builder, meson->last, SPAN_NONE);
    } else if (scan_result(line->text, &result)) {
        settle_run(meson);
        if (!meson->repeating)
            read_result(meson, &result);
        else
            meson->failed = NULL;
    } else if (text_starts(line->text, "Summary of Failures:")) {
        meson->repeating = TRUE;
    } else if (text_starts(line->text, "\342\226\266 ")) {
        /* A failed TAP point, which is printed before its test's result. */
        meson->failed = NULL;
        builder_output(meson->builder, line);
    } else {
        read_total(meson, line->text);
    }
}

static gpointer meson_create(SuiteBuilder *builder)
{
    Meson *meson = g_new0(Meson, 1);

    meson->builder = builder;
    return meson;
}

const Format format_meson = {
    .name = "meson",
    .hides_output = "run meson test with --verbose",
    .runs_programs = TRUE,
    .sniff = meson_sniff,
    .create = meson_create,
    .line = meson_line,
    .finish = settle_run,
    .destroy = g_free,
};
