/* HDF5's test programs: the serial ones, and the API drivers. A title is padded to 70 columns; its
 * outcome follows at once, many lines later, twice, or never, if it is only a heading. The parallel
 * driver exits 0 and prints rank 0's outcomes alone, so another rank's failure shows only as a gap
 * in the totals. */
#include "parsers/formats/hdf5/hdf5.h"

#include "parsers/diagnose/launcher_errors.h"
#include "parsers/formats/format.h"
#include "parsers/formats/hdf5/line.h"

#define MAX_TITLE_LINE_BYTES 16384
#define MAX_BLAMED 4096

typedef struct {
    Hdf5FrameRank frame;
    GString *section; /* the last banner */
    GString *heading; /* of a test in parts */
    GString *title;   /* that awaits its outcome, or empty */
    GString *reason;
    gboolean is_part;
    gboolean padded;
    gboolean troubled;  /* what followed the title is not what follows a heading */
    gboolean outer_run; /* the frame's last word is not the program's */
    gboolean crashed;
    gboolean died;      /* since the title */
    gboolean diagnosed; /* the reason is the library's */
    gboolean after_place;
    GArray *blamed;
    TestCase *failed; /* the lines after a failure's outcome explain it */
} Hdf5Rank;

typedef struct {
    SuiteBuilder *builder;
    Hdf5Frame frame;
    Hdf5Make make;
    char *launch_error; /* a launcher's or a shell's word on one, in this run */
    TestCase *victim;   /* the frame's test that was running then */
    TestCase *unfinished;
    guint failures_before_run;
    char *outcome; /* a program's word that it failed, until the tests that explain it are known */
    int api_passed;
    int api_failed;
    gboolean api_parallel;
} Hdf5;

static const char *skip_testing(const char *at)
{
    at += strspn(at, " ");
    return scan_text(&at, "Testing ") ? at : NULL;
}

static gboolean is_driver_start(const char *text)
{
    return text_starts(text, "Running parallel API tests with") ||
           text_starts(text, "Running API tests with");
}

static Confidence hdf5_sniff(const Line *line)
{
    TestStatus status;

    if (hdf5_frame_sniff(NULL, line->text) || is_driver_start(line->text) ||
        text_starts(line->text, "PHDF5 TESTS START") || hdf5_make_sniff(line->text))
        return CONFIDENCE_SURE;
    if (text_starts(line->text, "Proc ") && strstr(line->text, " ERROR ***"))
        return CONFIDENCE_WAKE;
    if (!skip_testing(line->text))
        return CONFIDENCE_NONE;
    const char *outcome = hdf5_find_outcome((Span){line->text, line->len}, &status);
    if (outcome && outcome - line->text >= TITLE_COLUMNS)
        return CONFIDENCE_SURE;
    return hdf5_is_padded((Span){line->text, line->len}) && line->text[TITLE_COLUMNS - 1] == ' '
               ? CONFIDENCE_HINT
               : CONFIDENCE_WAKE;
}

static void rank_clear(gpointer data)
{
    Hdf5Rank *own = data;

    g_string_free(own->section, TRUE);
    g_string_free(own->heading, TRUE);
    g_string_free(own->title, TRUE);
    g_string_free(own->reason, TRUE);
    g_array_unref(own->blamed);
    g_free(own->frame.check);
}

static Hdf5Rank *rank_of(Hdf5 *hdf5, int rank)
{
    Hdf5Rank *own = builder_rank_state(hdf5->builder, rank, sizeof(Hdf5Rank), rank_clear);

    if (!own->title) {
        own->section = g_string_new(NULL);
        own->heading = g_string_new(NULL);
        own->title = g_string_new(NULL);
        own->reason = g_string_new(NULL);
        own->blamed = g_array_new(FALSE, FALSE, sizeof(int));
    }
    return own;
}

static void assign(GString *string, Span text)
{
    g_string_append_len(g_string_truncate(string, 0), text.text, (gssize)text.len);
}

static void check_outcome(Hdf5 *hdf5)
{
    hdf5_frame_use_complaints(
        &hdf5->frame, hdf5->frame.failures == hdf5->failures_before_run ? hdf5->outcome : NULL);
    if (hdf5->outcome && hdf5->frame.failures == hdf5->failures_before_run)
        builder_problem(hdf5->builder, "(totals)", "totals", "no test is shown to fail, yet: %s",
                        hdf5->outcome);
    g_clear_pointer(&hdf5->outcome, g_free);
}

static void open_run(Hdf5 *hdf5, int rank)
{
    if (builder_is_open(hdf5->builder, rank))
        return;
    check_outcome(hdf5);
    hdf5->failures_before_run = hdf5->frame.failures;
    builder_begin(hdf5->builder, rank);
}

/* The drivers take the interface to test, which the banner names, as their argument. */
static void give_selector(TestCase *item, const char *section)
{
    if (!scan_text(&section, "API "))
        return;
    scan_text(&section, "Parallel ");
    g_autofree char *word = g_ascii_strdown(section, (gssize)strcspn(section, " "));
    builder_selector(item, span_of(text_starts(word, "misc") ? "misc" : word));
}

static TestCase *take_title(Hdf5 *hdf5, Hdf5Rank *own, int rank)
{
    const GString *group = own->is_part && own->heading->len ? own->heading : own->section;
    Span shown = group->len ? span_of_string(group) : span_of(hdf5->frame.group);
    TestCase *item = builder_next(hdf5->builder, rank, shown, span_of_string(own->title));

    g_string_truncate(own->title, 0);
    return item;
}

static void leave_failure(Hdf5Rank *own)
{
    if (own->failed)
        builder_message(own->failed, span_of_string(own->reason));
    own->failed = NULL;
    g_string_truncate(own->reason, 0);
    own->diagnosed = FALSE;
    g_array_set_size(own->blamed, 0);
}

static void give_outcome(Hdf5 *hdf5, Hdf5Rank *own, int rank, TestStatus status)
{
    if (!own->title->len && (status != TEST_FAILED || own->failed))
        return;
    open_run(hdf5, rank);
    if (!own->title->len) {
        own->failed = builder_problem(hdf5->builder, "(between tests)", "check", "%s", "");
        builder_keep_output(hdf5->builder, rank, own->failed);
        hdf5->frame.failures++;
        return;
    }
    TestCase *item = take_title(hdf5, own, rank);
    builder_result(hdf5->builder, rank, item, status);
    if (!test_status_is_bad(status)) {
        leave_failure(own);
        return;
    }
    for (guint i = 0; i < own->blamed->len; i++)
        builder_blame(item, g_array_index(own->blamed, int, i));
    give_selector(item, own->section->str);
    own->failed = item;
    hdf5->frame.failures++;
}

/* Something else begins. A title still without an outcome was a heading, unless it was troubled. */
static void leave_title(Hdf5 *hdf5, Hdf5Rank *own, int rank)
{
    if (own->title->len && (own->padded || own->died) && own->troubled) {
        give_outcome(hdf5, own, rank, TEST_ERROR);
        builder_cause(own->failed, "unfinished");
        if (!own->reason->len)
            builder_message(own->failed, span_of("it started, but has no verdict"));
    }
    if (own->title->len || own->failed)
        leave_failure(own);
    g_string_truncate(own->title, 0);
}

/* Returns the rest of the line. */
static Span read_title(Hdf5 *hdf5, Hdf5Rank *own, int rank, Span line, const char *name)
{
    const char *end = MAX(name, hdf5_title_end(line));
    gboolean is_part = line.text[0] == ' ';

    if (is_part && own->title->len && !own->is_part) {
        g_string_assign(own->heading, own->title->str);
        own->troubled = FALSE;
    }
    leave_title(hdf5, own, rank);
    if (!is_part)
        g_string_truncate(own->heading, 0);
    assign(own->title, span_trim(span_between(name, end)));
    own->is_part = is_part;
    own->died = FALSE;
    own->padded = hdf5_is_padded(line);

    Span rest = span_between(end, line.text + line.len);
    own->troubled = span_trim(rest).len > 0;
    if (own->padded)
        open_run(hdf5, rank);
    return rest;
}

static void read_diagnosis(Hdf5Rank *own, Span text)
{
    const char *at = span_find(text, ") MPI-process ");
    int rank = 0;

    own->troubled = TRUE;
    if (!at || !scan_text(&at, ") MPI-process ") || !scan_number(&at, &rank))
        return;
    if (own->failed)
        builder_blame(own->failed, rank);
    else if (own->blamed->len < MAX_BLAMED)
        g_array_append_val(own->blamed, rank);
}

/* A failure is explained by an indented line after its outcome, or by the line after its place.
 * Failing those, the library's first error will do, or the test's last words. */
static void read_evidence(Hdf5Rank *own, Span text)
{
    const char *at = text.text;
    gboolean after_place = own->after_place;
    int number = 0;

    own->after_place = FALSE;
    if (launch_error_is_own(text.text, text.len))
        own->crashed = own->died = own->troubled = TRUE;
    if (span_find(text, "Segmentation fault") || span_find(text, "Aborted"))
        own->died = own->troubled = TRUE;
    if (span_find(text, DIAGNOSIS)) {
        read_diagnosis(own, text);
    } else if (span_starts(text, "  #") || span_starts(text, "    major:") ||
               span_starts(text, "    minor:")) {
        if (span_starts(text, "  #000: ") && !own->diagnosed && (at = span_find(text, " in "))) {
            assign(own->reason, span_between(at + strlen(" in "), text.text + text.len));
            own->diagnosed = TRUE;
        }
    } else if (own->failed && scan_text(&at, "   at ")) {
        Span file = {at, strcspn(at, ":")};
        at += file.len;
        if (scan_text(&at, ":") && scan_number(&at, &number))
            builder_place(own->failed, file, number);
        own->after_place = TRUE;
    } else if (own->failed && (after_place || span_starts(text, "    "))) {
        builder_message(own->failed, span_trim(text));
    } else if (own->title->len && !own->diagnosed) {
        assign(own->reason, span_trim(text));
    }
}

/* A program that died gives no last word, so the next program's would end its run as well. */
static void note_launch_error(Hdf5 *hdf5, const Line *line)
{
    Span text = span_trim((Span){line->text, line->len});

    if (hdf5->launch_error || !launch_error_is_in_line(text.text, text.len))
        return;
    hdf5->launch_error = g_strndup(text.text, text.len);
    if (hdf5->frame.last && hdf5->frame.last->open > 0 && !hdf5->frame.last->mark)
        hdf5->victim = hdf5->frame.last;
}

static void report_launch_error(Hdf5 *hdf5)
{
    g_autofree char *launch_error = g_steal_pointer(&hdf5->launch_error);
    TestCase *victim = g_steal_pointer(&hdf5->victim);

    if (victim && !victim->mark) {
        builder_overrule(hdf5->builder, victim, TEST_ERROR);
        builder_cause(victim, "crash");
        builder_message(victim, span_of(launch_error));
        hdf5->frame.failures++;
    } else if (launch_error && hdf5->frame.failures == hdf5->failures_before_run) {
        builder_problem(hdf5->builder, "(crash)", "crash", "%s", launch_error);
    }
}

static void close_run(Hdf5 *hdf5, Hdf5Rank *own, int rank)
{
    leave_title(hdf5, own, rank);
    if (!hdf5->make.program)
        report_launch_error(hdf5);
    hdf5_frame_leave(&hdf5->frame, &own->frame, rank);
    g_string_truncate(own->section, 0);
    own->outer_run = FALSE;
    if (builder_is_open(hdf5->builder, rank))
        builder_end(hdf5->builder, rank);
}

static void keep_output_of_rank(gpointer data, int rank, G_GNUC_UNUSED gpointer own)
{
    Hdf5 *hdf5 = data;
    builder_keep_output(hdf5->builder, rank,
                        builder_case(hdf5->builder, SPAN_NONE, span_of("(totals)")));
}

/* "At least 29/34 (85.29%) API tests passed across all ranks with VOL connector 'native'" */
static gboolean read_totals(Hdf5 *hdf5, Hdf5Rank *own, const Line *line)
{
    const char *at = line->text;
    int count = 0;
    int run = 0;

    scan_text(&at, "At least ");
    if (!scan_number(&at, &count) || !scan_text(&at, "/") || !scan_number(&at, &run) ||
        !(at = strstr(at, "%) API tests ")))
        return FALSE;
    if (strstr(at, " passed "))
        hdf5->api_passed = count;
    else if (strstr(at, " did not pass "))
        hdf5->api_failed = count;
    if (!strstr(at, " were skipped "))
        return TRUE;

    close_run(hdf5, own, line->rank);
    gint64 named = hdf5->frame.failures - hdf5->failures_before_run;
    gint64 hidden = (gint64)run - hdf5->api_passed - count - named;
    if (hidden <= 0 && (named > 0 || hdf5->api_failed == 0))
        return TRUE;
    builder_problem(hdf5->builder, "(totals)", "totals",
                    "of %d tests, %d passed and %d were skipped, but the log shows %d failures: %s",
                    run, hdf5->api_passed, count, (int)named,
                    hdf5->api_parallel ? "a test failed on a rank that prints no verdicts"
                                       : "a test ended without a verdict");
    builder_each_rank(hdf5->builder, keep_output_of_rank, hdf5);
    return TRUE;
}

static gboolean read_outline(Hdf5 *hdf5, Hdf5Rank *own, const Line *line)
{
    Span text = span_trim((Span){line->text, line->len});
    const char *at = text.text;
    gboolean bad = hdf5_is_bad_ending(text);

    if (bad || hdf5_is_good_ending(text)) {
        if (bad && !hdf5->outcome)
            hdf5->outcome = g_strndup(text.text, text.len);
        if (own->outer_run && !span_find(text, " tests finished") && !span_starts(text, "***"))
            hdf5_frame_leave(&hdf5->frame, &own->frame, line->rank);
        else
            close_run(hdf5, own, line->rank);
    } else if (is_driver_start(at) || span_ends(text, " TESTS START")) {
        if (own->outer_run && !hdf5->launch_error) {
            TestCase *cut = own->frame.running;
            hdf5->launch_error = g_strdup("the next program starts before this one's end");
            hdf5->victim = cut;
        }
        if (own->outer_run)
            close_run(hdf5, own, line->rank);
        hdf5_frame_finish(&hdf5->frame);
        open_run(hdf5, line->rank);
        hdf5->api_parallel = text_starts(at, "Running parallel");
        own->outer_run = TRUE;
    } else if (scan_text(&at, "- Test seed: ")) {
        builder_seed(hdf5->builder, span_of(at));
    } else if (text.len > 4 && span_starts(text, "* ") && span_ends(text, " *")) {
        Span banner = span_trim((Span){text.text + 1, text.len - 2});
        leave_title(hdf5, own, line->rank);
        if (banner.len)
            assign(own->section, banner);
    } else if (span_starts(text, "Cleaning up") || span_starts(text, "**********")) {
        leave_title(hdf5, own, line->rank);
    } else {
        return read_totals(hdf5, own, line);
    }
    return TRUE;
}

static void read_text(Hdf5 *hdf5, Hdf5Rank *own, const Line *line, Span text)
{
    TestStatus status;
    const char *outcome = hdf5_find_outcome(text, &status);
    Span before = outcome ? span_between(text.text, outcome) : text;

    /* Some programs print the parts of a test without the word "Testing". */
    if (outcome && text.text == line->text && span_starts(before, "  ") && span_trim(before).len &&
        (own->title->len ? !own->padded : builder_is_open(hdf5->builder, line->rank))) {
        leave_title(hdf5, own, line->rank);
        assign(own->title, span_trim(before));
    } else if (span_trim(before).len > 0 && !line->overwritten) {
        read_evidence(own, before);
        if (own->failed)
            builder_append(own->failed, before);
        else
            builder_output(hdf5->builder,
                           &(Line){before.text, before.len, line->rank, FALSE, FALSE});
    }
    if (outcome)
        give_outcome(hdf5, own, line->rank, status);
}

static void close_rank(gpointer data, int rank, gpointer own)
{
    close_run(data, own, rank);
}

/* A script that finished well meant any death in it. A program's status may have been lost in the
 * pipe of REALTIMEOUTPUT, so its own log has to be whole too. */
static void leave_program(Hdf5 *hdf5, gboolean finished)
{
    gboolean trusted = finished && !hdf5->make.ignored;
    TestCase *last = hdf5->frame.last;

    if (trusted && g_str_has_suffix(hdf5->make.program->test->name, ".sh")) {
        g_clear_pointer(&hdf5->launch_error, g_free);
        hdf5->victim = NULL;
    } else if (!hdf5->launch_error && hdf5->frame.titled && last && last->open > 0) {
        hdf5->launch_error = g_strdup("the program stops in this test");
        hdf5->victim = last;
    }
    builder_each_rank(hdf5->builder, close_rank, hdf5);
    hdf5_frame_finish(&hdf5->frame);
    if (hdf5->victim || trusted)
        report_launch_error(hdf5);
    g_clear_pointer(&hdf5->launch_error, g_free);
    hdf5_make_leave(&hdf5->make, &hdf5->frame, finished);
}

static gboolean read_make(Hdf5 *hdf5, const Line *line)
{
    Span name;
    Hdf5MakeEvent event = hdf5_make_read(&hdf5->make, line, &name);

    if (event == HDF5_MAKE_NONE)
        return FALSE;
    /* Before a heading, "Testing links" has only announced the program. */
    if (hdf5->make.program)
        leave_program(hdf5, event == HDF5_MAKE_FINISH);
    else
        g_string_truncate(rank_of(hdf5, line->rank)->title, 0);
    if (event == HDF5_MAKE_START) {
        open_run(hdf5, PARSER_MIXED);
        hdf5_make_start(&hdf5->make, &hdf5->frame, name);
    }
    return TRUE;
}

static void hdf5_line(gpointer state, const Line *line)
{
    Hdf5 *hdf5 = state;
    Hdf5Rank *own = rank_of(hdf5, line->rank);
    Span text = {line->text, line->len};
    const char *name = NULL;

    if (read_make(hdf5, line))
        return;
    if ((builder_size(hdf5->builder) > 0 || own->title->len) && !skip_testing(line->text))
        note_launch_error(hdf5, line);
    if (hdf5_frame_sniff(&hdf5->frame, line->text)) {
        leave_title(hdf5, own, line->rank);
        open_run(hdf5, line->rank);
    }
    if (hdf5_frame_line(&hdf5->frame, &own->frame, line) || read_outline(hdf5, own, line))
        return;
    while (text.len && text.len < MAX_TITLE_LINE_BYTES && (name = skip_testing(text.text)))
        text = read_title(hdf5, own, line->rank, text, name);
    read_text(hdf5, own, line, text);
}

static void finish_rank(gpointer data, int rank, gpointer state)
{
    Hdf5 *hdf5 = data;
    Hdf5Rank *own = state;

    if (own->title->len && builder_is_open(hdf5->builder, rank)) {
        TestCase *item = take_title(hdf5, own, rank);
        give_selector(item, own->section->str);
        builder_keep_output(hdf5->builder, rank, item);
        builder_start(hdf5->builder, rank, item);
        hdf5->unfinished = item;
    }
    leave_failure(own);
    hdf5_frame_finish_rank(&hdf5->frame, &own->frame, rank);
}

/* The rank that crashed is seldom the one that printed the test's name. */
static void give_crash(gpointer data, int rank, gpointer state)
{
    Hdf5 *hdf5 = data;
    TestCase *item = hdf5->unfinished ? hdf5->unfinished : hdf5->frame.last;

    if (((Hdf5Rank *)state)->crashed && item && item->test->status == TEST_ERROR) {
        builder_keep_output(hdf5->builder, rank, item);
        builder_blame(item, rank);
    }
}

static void hdf5_finish(gpointer state)
{
    Hdf5 *hdf5 = state;

    builder_each_rank(hdf5->builder, finish_rank, hdf5);
    builder_each_rank(hdf5->builder, give_crash, hdf5);
    hdf5_frame_finish(&hdf5->frame);
    hdf5_make_leave(&hdf5->make, &hdf5->frame, FALSE);
    check_outcome(hdf5);
    if (hdf5->make.sections > 0)
        builder_begin(hdf5->builder, PARSER_MIXED);
}

static gpointer hdf5_create(SuiteBuilder *builder)
{
    Hdf5 *hdf5 = g_new0(Hdf5, 1);

    hdf5->builder = hdf5->frame.builder = builder;
    return hdf5;
}

static void hdf5_destroy(gpointer state)
{
    Hdf5 *hdf5 = state;

    g_clear_pointer(&hdf5->frame.aborts, g_ptr_array_unref);
    hdf5_frame_use_complaints(&hdf5->frame, NULL);
    g_free(hdf5->outcome);
    g_free(hdf5->launch_error);
    g_free(hdf5->frame.group);
    g_free(hdf5);
}

const Format format_hdf5 = {
    .name = "hdf5",
    .keeps_padding = TRUE,
    .sniff = hdf5_sniff,
    .create = hdf5_create,
    .line = hdf5_line,
    .finish = hdf5_finish,
    .destroy = hdf5_destroy,
};
