/* pytest's console, from -q to -vv, with -s and with xdist. At default verbosity only failures are
 * named. Where ranks are mixed or output is not captured, an outcome can stand after the wrong name
 * or be a test's own word, so a bad one is only a suspicion: it counts unless the short summary
 * accounts for every failure without it. */
#include "parsers/formats/format.h"
#include "parsers/formats/pytest/blocks.h"
#include "parsers/formats/pytest/line.h"

#define SESSION_START "= test session starts ="
#define MAX_WAITING 4096
#define RECENT_FILES 8
#define MAX_JUMBLED_LINE_BYTES 8192

/* A case's mark. */
enum {
    SUSPECT_FAILED = 1,
    SUSPECT_ERROR = 2,
    KNOWN_BAD = 4,
    SURE_SHIFT = 3, /* a bit for each status that stood on one line with the name and progress */
    POSITION_SHIFT = SURE_SHIFT + TEST_STATUS_COUNT,
};

typedef enum { IN_PROGRESS, IN_FAILURES, IN_SUMMARY, IN_OTHER } Section;

typedef struct {
    Section section;
    GQueue waiting; /* of TestCase: named, and without an outcome yet */
    TestCase *last;
    PytestBlock *block;
    gboolean captured; /* in a test's output, which may be that of another pytest */
    int nested;
    int sessions;
    gboolean counted;
    gboolean crowded;      /* several sessions have shared the stream */
    gboolean quiet;        /* under -q the totals stand without rules */
    gboolean after_banner; /* no name or outcome has come since a session began */
} PytestRank;

typedef struct {
    SuiteBuilder *builder;
    PytestBlocks *blocks;
    gint64 totals[TEST_STATUS_COUNT]; /* these four are summed over ranks and sessions */
    gint64 listed;
    gint64 headlines;
    gint64 bad_outcomes;
    int open_sessions;
    int ended_sessions;
    int ranks;
    int selected; /* how many tests the session runs */
    guint named;
    gboolean jumbled_names;
    gboolean interrupted;
    gboolean dotted_failure;
    char *files[RECENT_FILES + 1];
    guint file_count;
} Pytest;

static Confidence pytest_sniff(const Line *line)
{
    Span text = {line->text, line->len};
    gint64 counts[TEST_STATUS_COUNT];
    Span title;

    if (span_ends(text, "==") && span_find(text, SESSION_START))
        return CONFIDENCE_SURE;
    if (pytest_scan_rule(text, '=', &title))
        return span_is(title, "FAILURES") || span_is(title, "ERRORS") ||
                       pytest_scan_totals(title, counts)
                   ? CONFIDENCE_SURE
                   : CONFIDENCE_NONE;
    if (pytest_is_dots(text))
        return CONFIDENCE_SURE;
    return g_ascii_isdigit(text.text[0]) && pytest_scan_totals(text, counts) ? CONFIDENCE_HINT
                                                                             : CONFIDENCE_NONE;
}

static void rank_clear(gpointer data)
{
    g_queue_clear(&((PytestRank *)data)->waiting);
}

static gboolean is_jumbled(const Pytest *pytest, const PytestRank *own, const Line *line)
{
    return line->mixed && (own->crowded || builder_ranks(pytest->builder) > 1);
}

static void open_session(Pytest *pytest, PytestRank *own, int rank)
{
    if (own->sessions > 0 || !builder_is_open(pytest->builder, rank))
        builder_begin(pytest->builder, rank);
    pytest->open_sessions++;
    own->sessions++;
    if (rank == PARSER_MIXED)
        pytest->ranks = MAX(pytest->ranks, own->sessions);
    else if (!own->counted)
        pytest->ranks++;
    own->counted = own->quiet = TRUE;
    own->crowded |= own->sessions > 1;
}

static void close_session(Pytest *pytest, PytestRank *own, int rank, const gint64 *counts)
{
    if (own->sessions == 0)
        open_session(pytest, own, rank);
    for (int status = 0; status < TEST_STATUS_COUNT; status++) {
        pytest->totals[status] += counts[status];
        builder_ran(pytest->builder, rank, counts[status] > 0);
    }
    pytest->open_sessions--;
    pytest->ended_sessions++;
    own->captured = FALSE;
    /* Without a banner, nothing tells whether other ranks are still writing. */
    own->crowded |= own->quiet;
    if (--own->sessions == 0 && !own->quiet) {
        own->crowded = FALSE;
        own->section = IN_OTHER;
        own->block = NULL;
        g_queue_clear(&own->waiting);
    }
    if (pytest->open_sessions == 0)
        pytest->named = 0;
    builder_reported(pytest->builder, rank, FALSE);
    builder_end(pytest->builder, rank);
}

static TestCase *name_case(Pytest *pytest, Span group, Span name)
{
    TestCase *item = builder_case(pytest->builder, group, name);

    if (item->mark >> POSITION_SHIFT == 0)
        item->mark |= ++pytest->named << POSITION_SHIFT;
    return item;
}

static void remember_file(Pytest *pytest, Span group)
{
    const char *colons = span_find(group, "::");
    Span file = colons ? span_between(group.text, colons) : group;

    for (char **known = pytest->files; *known; known++) {
        if (span_is(file, *known))
            return;
    }
    char **oldest = &pytest->files[pytest->file_count++ % RECENT_FILES];
    g_free(*oldest);
    *oldest = g_strndup(file.text, file.len);
}

static void give_result(Pytest *pytest, int rank, TestCase *item, const PytestOutcome *outcome)
{
    /* Why it was skipped or expected to fail is not why it failed in the end. */
    if (test_status_is_bad(outcome->status) && !(item->mark & KNOWN_BAD)) {
        item->mark |= KNOWN_BAD;
        if (item->test->evidence)
            g_clear_pointer(&item->test->evidence->message, g_free);
    }
    builder_result(pytest->builder, rank, item, outcome->status);
    if (!(item->mark & KNOWN_BAD))
        builder_message(item, outcome->reason);
}

/* The progress after an outcome tells which of the waiting tests it is for. */
static TestCase *take_waiting(Pytest *pytest, PytestRank *own, int percent)
{
    for (GList *link = own->waiting.head; link && pytest->selected > 0; link = link->next) {
        TestCase *item = link->data;
        if ((gint64)(item->mark >> POSITION_SHIFT) * 100 / pytest->selected == percent) {
            g_queue_delete_link(&own->waiting, link);
            return item;
        }
    }
    return g_queue_pop_head(&own->waiting);
}

static void read_outcome(Pytest *pytest, PytestRank *own, const Line *line, PytestOutcome *outcome,
                         gboolean after_name)
{
    gboolean jumbled = is_jumbled(pytest, own, line);
    gboolean doubtful = jumbled || outcome->percent < 0;
    TestCase *item = take_waiting(pytest, own, outcome->percent);

    own->after_banner = FALSE;
    /* Without capture the last such word before the next name is pytest's. */
    if (!item && (jumbled || !(item = own->last)))
        return;
    pytest->jumbled_names |= jumbled;
    if (after_name && item == own->last && outcome->percent >= 0 && outcome->counts && line->mixed)
        item->mark |= 1U << (SURE_SHIFT + outcome->status);
    if (test_status_is_bad(outcome->status)) {
        pytest->bad_outcomes++;
        if (doubtful) {
            item->mark |= outcome->status == TEST_FAILED ? SUSPECT_FAILED : SUSPECT_ERROR;
            if (!jumbled)
                builder_keep_output(pytest->builder, line->rank, item);
            builder_blame(item, line->rank);
            /* A skip is the lightest status, so the outcome that follows stands. */
            outcome->status = jumbled ? TEST_PASSED : TEST_SKIPPED;
        }
    }
    give_result(pytest, line->rank, item, outcome);
}

/* "[gw0] [ 50%] PASSED tests/test_io.py::test_open" */
static gboolean read_worker(Pytest *pytest, PytestRank *own, const Line *line)
{
    const char *at = text_starts(line->text, "[gw") ? line->text : NULL;
    PytestOutcome outcome;
    Span group;
    Span name;

    while (at && *at == '[' && (at = strstr(at, "] ")))
        at += 2;
    if (!at || !pytest_scan_word(&at, &outcome) || !scan_blanks(&at) ||
        !pytest_scan_id(&at, &group, &name))
        return FALSE;

    TestCase *item = name_case(pytest, group, name);
    g_queue_remove(&own->waiting, item);
    own->last = NULL;
    pytest->bad_outcomes += test_status_is_bad(outcome.status);
    give_result(pytest, line->rank, item, &outcome);
    return TRUE;
}

static void read_collected(Pytest *pytest, const char *at)
{
    const char *selected = strstr(at, " selected");

    if (selected) {
        while (selected > at && g_ascii_isdigit(selected[-1]))
            selected--;
    } else {
        selected = at + strlen("collected ");
    }
    scan_number(&selected, &pytest->selected);
    builder_plan(pytest->builder, MAX(pytest->selected, 0));
}

static gboolean read_progress(Pytest *pytest, PytestRank *own, const Line *line)
{
    const char *at = line->text;
    gboolean jumbled = is_jumbled(pytest, own, line);
    PytestOutcome outcome;
    Span group;
    Span name;

    if (read_worker(pytest, own, line))
        return TRUE;
    if (pytest_scan_id(&at, &group, &name) && (*at == ' ' || own->section == IN_PROGRESS)) {
        guint known = builder_size(pytest->builder);

        own->last = name_case(pytest, group, name);
        /* A rank that begins late repeats a name. With a new one, the session before has died. */
        if (own->after_banner && builder_size(pytest->builder) > known)
            g_queue_clear(&own->waiting);
        own->after_banner = FALSE;
        remember_file(pytest, group);
        builder_start(pytest->builder, line->rank, own->last);
        /* One rank has one test waiting; xdist's workers have more, but name theirs again. */
        while (own->waiting.length > (jumbled ? MAX_WAITING : 0))
            g_queue_pop_head(&own->waiting);
        g_queue_push_tail(&own->waiting, own->last);
    } else {
        at = line->text;
    }
    gboolean ours = at > line->text;
    const char *collected = strstr(at, "collected ");
    if (collected && strstr(collected, " item"))
        read_collected(pytest, collected);
    if (own->section != IN_PROGRESS && g_queue_is_empty(&own->waiting))
        return ours;

    gboolean found = pytest_find_outcome(at, &outcome);
    Span output = span_trim(found ? span_between(at, outcome.start) : span_of(at));
    if (output.len && !span_starts(output, "<- "))
        builder_output(pytest->builder, &(Line){output.text, output.len, line->rank, FALSE, FALSE});
    gboolean after_name = ours && output.len == 0;
    for (ours |= found; found; found = pytest_find_outcome(outcome.end, &outcome)) {
        read_outcome(pytest, own, line, &outcome, after_name);
        after_name = FALSE;
    }
    return ours;
}

/* "FAILED tests/test_io.py::test_open - assert 7 != 7", "ERROR tests/test_broken.py" */
static gboolean read_listed(Pytest *pytest, const Line *line)
{
    const char *at = line->text;
    PytestOutcome outcome;
    Span group = SPAN_NONE;
    Span name;

    if (!pytest_scan_word(&at, &outcome) || !scan_text(&at, " ") || !outcome.counts)
        return FALSE;
    gboolean bad = test_status_is_bad(outcome.status);
    if (!pytest_scan_id(&at, &group, &name)) {
        /* A file or a folder that could not be collected, or a path with a space. */
        const char *dash = strstr(at, " - ");
        name = span_trim(dash ? span_between(at, dash) : span_of(at));
        const char *colons = g_strrstr_len(name.text, (gssize)name.len, "::");
        if (!bad || !name.len || *name.text == '[' || (outcome.status == TEST_FAILED && !colons))
            return FALSE;
        at = name.text + name.len;
        group = colons ? span_between(name.text, colons) : SPAN_NONE;
        name = colons ? span_between(colons + 2, at) : name;
    }
    TestCase *item = name_case(pytest, group, name);
    scan_blanks(&at);
    scan_text(&at, "- ");
    outcome.reason = span_of(at);
    pytest->listed += bad;
    builder_forget_output(pytest->builder, line->rank);
    give_result(pytest, line->rank, item, &outcome);
    if (bad)
        builder_message(item, outcome.reason);
    return TRUE;
}

static gboolean read_heading(Pytest *pytest, PytestRank *own, const Line *line, Span title)
{
    gint64 counts[TEST_STATUS_COUNT];

    if (pytest_scan_totals(title, counts)) {
        close_session(pytest, own, line->rank, counts);
        return TRUE;
    }
    if (span_is(title, "FAILURES") || span_is(title, "ERRORS")) {
        if (own->sessions == 0)
            open_session(pytest, own, line->rank);
        own->section = IN_FAILURES;
    } else if (span_is(title, "short test summary info")) {
        own->section = IN_SUMMARY;
    } else if (span_is(title, "PASSES") || span_is(title, "XFAILURES") ||
               span_is(title, "XPASSES") || span_starts(title, "warnings summary") ||
               span_starts(title, "slowest ") || span_starts(title, "rerun test summary")) {
        own->section = IN_OTHER;
    } else {
        return FALSE;
    }
    own->captured = FALSE;
    own->block = NULL;
    return TRUE;
}

static void read_alarm(Pytest *pytest, Span title)
{
    if (span_find(title, "stopping after")) {
        builder_cut_short(pytest->builder,
                          "pytest stopped at a failure; leave out -x and --maxfail");
    } else if (span_ends(title, "during collection")) {
        builder_cut_short(pytest->builder, "pytest ran no test after an error in collecting them; "
                                           "give it --continue-on-collection-errors");
    } else if (span_find(title, "Interrupt") || span_find(title, "Exit")) {
        pytest->interrupted = TRUE;
        builder_problem(pytest->builder, "(interrupted)", "unfinished", "%.*s", (int)title.len,
                        title.text);
    }
}

static gboolean read_outline(Pytest *pytest, PytestRank *own, const Line *line)
{
    const char *alarm = NULL;
    Span text = {line->text, line->len};
    gint64 counts[TEST_STATUS_COUNT];
    Span title;

    if (pytest_scan_rule(text, '=', &title))
        return read_heading(pytest, own, line, title);
    if ((own->quiet || own->sessions == 0) &&
        pytest_scan_totals(span_of(line->text + strspn(line->text, ".FEsxX")), counts)) {
        close_session(pytest, own, line->rank, counts);
    } else if (!own->captured && (alarm = strstr(line->text, "!!!")) &&
               pytest_scan_rule(span_of(alarm), '!', &title)) {
        read_alarm(pytest, title);
    } else if (text_starts(line->text, "INTERNALERROR>") && !own->captured) {
        pytest->interrupted = TRUE;
        builder_append(
            builder_problem(pytest->builder, "(internal error)", "crash", "pytest itself failed"),
            text);
    } else if (own->section == IN_FAILURES && pytest_scan_rule(text, '_', &title)) {
        own->block = pytest_blocks_open(pytest->blocks, title, line->rank);
        own->captured = FALSE;
        pytest->headlines++;
    } else {
        return FALSE;
    }
    return TRUE;
}

/* Returns whether the line is part of another pytest's run, which a test has printed. */
static gboolean skip_nested(Pytest *pytest, PytestRank *own, const Line *line)
{
    gint64 counts[TEST_STATUS_COUNT];
    Span title;

    if (own->captured && !is_jumbled(pytest, own, line) && strstr(line->text, SESSION_START))
        own->nested++;
    if (own->nested == 0)
        return FALSE;
    if (pytest_scan_rule((Span){line->text, line->len}, '=', &title))
        own->nested -= pytest_scan_totals(title, counts);
    if (own->block)
        pytest_block_add(own->block, line);
    return TRUE;
}

static gboolean read_start(Pytest *pytest, PytestRank *own, const Line *line)
{
    gboolean banner = strstr(line->text, SESSION_START) != NULL;

    if (!banner && !pytest_is_dots((Span){line->text, line->len}))
        return FALSE;
    if (!banner && !own->captured)
        pytest->dotted_failure |= strpbrk(line->text, "FE") != NULL;
    if (!banner && own->sessions > 0)
        return TRUE;
    if (own->sessions == 0 && (banner || !line->mixed)) {
        own->crowded = FALSE;
        own->section = IN_PROGRESS;
        own->block = NULL;
    }
    open_session(pytest, own, line->rank);
    for (const char *at = strstr(line->text, SESSION_START);
         at && (at = strstr(at + 1, SESSION_START));)
        open_session(pytest, own, line->rank);
    own->quiet = !banner;
    own->after_banner = banner && own->sessions == 2;
    return TRUE;
}

static void read_line(Pytest *pytest, PytestRank *own, const Line *line)
{
    gboolean jumbled = is_jumbled(pytest, own, line);
    const char *at = line->text;

    if (skip_nested(pytest, own, line) || read_start(pytest, own, line) ||
        read_outline(pytest, own, line) || (own->sessions == 0 && !own->crowded))
        return;
    if (scan_text(&at, "Using --random-order-seed=") || scan_text(&at, "Using --randomly-seed="))
        builder_seed(pytest->builder, span_of(at));
    if ((own->section == IN_SUMMARY || jumbled) && read_listed(pytest, line))
        return;
    if ((own->section == IN_PROGRESS || jumbled) && read_progress(pytest, own, line))
        return;
    if (text_starts(line->text, "---") && strstr(line->text, "- Captured "))
        own->captured = !jumbled;
    if (own->block)
        pytest_block_add(own->block, line);
}

static void pytest_line(gpointer state, const Line *line)
{
    Pytest *pytest = state;
    PytestRank *own =
        builder_rank_state(pytest->builder, line->rank, sizeof(PytestRank), rank_clear);
    gboolean may_be_glued = line->len < MAX_JUMBLED_LINE_BYTES && !own->captured &&
                            (is_jumbled(pytest, own, line) || (line->mixed && own->quiet) ||
                             (line->mixed && span_ends((Span){line->text, line->len}, "==")));
    Line rest = *line;

    for (const char *seam = NULL;
         may_be_glued && (seam = pytest_find_seam((Span){rest.text, rest.len}, pytest->files));) {
        g_autofree char *text = g_strndup(rest.text, seam - rest.text);
        read_line(pytest, own, &(Line){text, seam - rest.text, line->rank, TRUE, FALSE});
        rest.len -= seam - rest.text;
        rest.text = seam;
    }
    read_line(pytest, own, &rest);
}

/* The summary's message is cut to the terminal's width, so a block's is preferred. */
static void give_evidence(Pytest *pytest, TestCase *item)
{
    const Test *test = item->test;
    g_autofree char *short_message = g_steal_pointer(&test_evidence(item->test)->message);

    pytest_blocks_give(pytest->blocks, pytest->builder, item);
    builder_message(item, span_of(short_message));
    if (pytest->open_sessions > 0)
        builder_message(item, span_of("pytest stopped before it printed the reason"));
    if (*test->group && !strstr(test->group, ".py")) {
        g_autofree char *id = g_strconcat(test->group, "::", test->name, NULL);
        builder_selector(item, span_of(id));
    }
}

static void count_unnamed(Pytest *pytest)
{
    static const TestStatus good[] = {TEST_PASSED, TEST_SKIPPED, TEST_XFAIL, TEST_XPASS};
    int ranks =
        CLAMP(MAX(pytest->ranks, builder_ranks(pytest->builder)), 1, pytest->ended_sessions);
    guint named[TEST_STATUS_COUNT];

    builder_count(pytest->builder, named);
    named[TEST_PASSED] += pytest_blocks_count_teardowns(pytest->blocks);
    for (gsize i = 0; i < G_N_ELEMENTS(good); i++) {
        gint64 unnamed = pytest->totals[good[i]] / ranks - named[good[i]];
        if (unnamed > 0)
            builder_unnamed(pytest->builder, good[i], MIN(unnamed, G_MAXINT));
    }
}

/* Among jumbled ranks, an outcome on its test's own line outweighs those that were guessed. */
static TestStatus good_status(const TestCase *item)
{
    static const TestStatus heaviest_first[] = {TEST_XPASS, TEST_XFAIL, TEST_PASSED, TEST_SKIPPED};

    for (gsize i = 0; i < G_N_ELEMENTS(heaviest_first); i++) {
        if (item->mark & (1U << (SURE_SHIFT + heaviest_first[i])))
            return heaviest_first[i];
    }
    return item->test->status == TEST_ERROR ? TEST_PASSED : item->test->status;
}

/* accounted says that the totals and the short summary leave no failure unnamed. */
static void settle_case(Pytest *pytest, TestCase *item, gboolean accounted)
{
    TestStatus status = item->test->status;

    if (test_is_synthetic(item->test))
        return;
    if (item->mark & KNOWN_BAD) {
        if (accounted)
            builder_overrule(pytest->builder, item, status);
    } else if (accounted) {
        /* This also closes a test whose outcome was torn apart by another rank's output. */
        builder_overrule(pytest->builder, item, good_status(item));
        return;
    } else if (item->mark & (SUSPECT_FAILED | SUSPECT_ERROR)) {
        builder_overrule(pytest->builder, item,
                         item->mark & SUSPECT_ERROR ? TEST_ERROR : TEST_FAILED);
    } else {
        return;
    }
    give_evidence(pytest, item);
}

static void pytest_finish(gpointer state)
{
    Pytest *pytest = state;
    gint64 failures = pytest->totals[TEST_FAILED] + pytest->totals[TEST_ERROR];
    gboolean accounted = pytest->open_sessions == 0 && !pytest->interrupted &&
                         pytest->listed >= failures && pytest->headlines <= failures;

    for (guint i = 0; i < builder_size(pytest->builder); i++)
        settle_case(pytest, builder_at(pytest->builder, i), accounted);
    if (!accounted)
        pytest_blocks_give_rest(pytest->blocks, pytest->builder);
    if (MAX(pytest->listed, MAX(pytest->headlines, pytest->bad_outcomes)) < failures ||
        ((failures > 0 || pytest->dotted_failure) && !builder_any_bad(pytest->builder)))
        builder_problem(pytest->builder, "(totals)", "totals",
                        "pytest counts more failures than the log names; run it with -v or -rfE");
    if (pytest->ended_sessions > 0 && !pytest->jumbled_names)
        count_unnamed(pytest);
}

static gpointer pytest_create(SuiteBuilder *builder)
{
    Pytest *pytest = g_new0(Pytest, 1);

    pytest->builder = builder;
    pytest->blocks = pytest_blocks_new();
    return pytest;
}

static void pytest_destroy(gpointer state)
{
    Pytest *pytest = state;

    for (char **file = pytest->files; *file; file++)
        g_free(*file);
    pytest_blocks_free(pytest->blocks);
    g_free(state);
}

const Format format_pytest = {
    .name = "pytest",
    .hides_output = "run pytest with -v -s",
    .sniff = pytest_sniff,
    .create = pytest_create,
    .line = pytest_line,
    .finish = pytest_finish,
    .destroy = pytest_destroy,
};
