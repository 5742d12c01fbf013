/* MPICH's runtests, versions 3 to 5: the console and the TAP file. It exits 0 whatever happens.
 * The plain console names only failures, and without their rank counts; -verbose names all. */
#include "parsers/formats/mpich.h"

#include "mpitally/util/text.h"
#include "parsers/diagnose/output.h"
#include "parsers/formats/format.h"

#define TAP_HEADER "# MPICH test suite results"

/* What runtests says of a failed program. Each comes once, so a second starts another failure. */
typedef enum {
    SEEN_NO_ERRORS_MISSING = 1 << 0,
    SEEN_OUTPUT = 1 << 1,
    SEEN_STATUS = 1 << 2,
    SEEN_ALL = 7,
} SeenFlags;

enum { MARK_SKIPPED = 1, MARK_EXPLAINED = 2 };

typedef enum { QUOTE_NONE, QUOTE_INDENTED, QUOTE_ALL } Quote;

typedef struct {
    SuiteBuilder *builder;
    GString *folder;
    char *list;       /* the file in it whose tests are running, or NULL */
    char *opening;    /* the first words of the open run, which name its first list */
    GString *program; /* of the current test */
    GString *env;     /* under -verbose: the next line is a command */
    gboolean command_next;
    char *heading; /* the program of a bare "Unexpected output in NAME:" on the line before */
    TestCase *current;
    gboolean running; /* -verbose started it, and its output is being copied */
    gboolean failed;
    SeenFlags seen;
    Quote quote;
    int shared_ranks; /* of run_mpitests, which runs many tests in one program */
    int named_passed;
    int named_failed;
    gboolean in_tap;
    int points;
} Mpich;

TestCase *mpich_name_case(SuiteBuilder *builder, Span title)
{
    g_autofree char *text = g_strndup(title.text, title.len);
    const char *at = text + strspn(text, " " G_CSET_DIGITS);
    g_autoptr(GString) words = g_string_new(NULL);

    if (!scan_text(&at, "- "))
        at = text;
    for (scan_blanks(&at); *at;) {
        g_string_append_c(words, *at++);
        if (scan_blanks(&at) && *at)
            g_string_append_c(words, ' ');
    }
    const char *slash = memrchr(words->str, '/', strcspn(words->str, " "));
    g_autofree char *group =
        builder_folder_group(slash ? span_between(words->str, slash) : SPAN_NONE);
    Span name = span_of(slash ? slash + 1 : words->str);
    TestCase *item = builder_next(builder, PARSER_MIXED, span_of(group), name);

    if (!span_is(name, item->test->name))
        builder_selector(item, span_of_string(words));
    return item;
}

static void end_in_error(SuiteBuilder *builder, TestCase *item, const char *cause, Span message)
{
    g_clear_pointer(&test_evidence(item->test)->message, g_free);
    builder_overrule(builder, item, TEST_ERROR);
    builder_cause(item, cause);
    builder_message(item, message);
}

/* Under -verbose, the reports put "mpiexec -n 2 ./program" before a test's output. */
static gboolean is_own_command(const TestCase *item, Span text)
{
    const char *name = item->test->name;
    g_autofree char *program = g_strdup_printf(" ./%.*s", (int)strcspn(name, " "), name);

    return span_find(text, " -n") && span_find(text, program);
}

void mpich_add_output(SuiteBuilder *builder, TestCase *item, Span line)
{
    const char *timeout = span_find(line, "APPLICATION TIMED OUT");
    Span text = span_trim(line);

    builder_append(item, line);
    if (item->test->status != TEST_FAILED)
        return;
    if (timeout) {
        end_in_error(builder, item, "timeout", span_between(timeout, line.text + line.len));
    } else if (span_find(line, "Caught signal ") || span_find(line, " exited on signal ") ||
               span_find(line, "TERMINATED WITH THE EXIT STRING")) {
        end_in_error(builder, item, "crash", SPAN_NONE);
    } else if (text.len && !(item->mark & MARK_EXPLAINED) && !is_own_command(item, text)) {
        /* Any line but "No Errors" fails a test, so the first is the reason. The compiler's
         * output is searched for its error instead. */
        gboolean clean = span_is(text, "No Errors");
        if (!clean)
            g_clear_pointer(&test_evidence(item->test)->message, g_free);
        if (!span_starts(text, "Failed to build "))
            builder_message(item, clean ? span_of("printed No Errors, but ended wrongly") : text);
        /* The library's remarks come first, and fail the test only where it says nothing itself. */
        g_autofree char *words = g_strndup(text.text, text.len);
        item->mark |= clean || output_is_of_library(words) ? 0 : MARK_EXPLAINED;
    }
}

/* " All 5 tests passed!" or "7 tests failed out of 17" */
static gboolean scan_summary(const char *at, int *failed, int *total)
{
    *failed = 0;
    if (scan_text(&at, " All "))
        return scan_number(&at, total) && text_starts(at, " tests passed!");
    return scan_number(&at, failed) && scan_text(&at, " tests failed out of ") &&
           scan_number(&at, total);
}

/* "Looking in ./attr/testlist \t[00:00:00]" or "Running tests in ./attr/testlist [6 tests - " */
static gboolean scan_list(const char *at, Span *folder)
{
    if (!scan_text(&at, "Looking in ") && !scan_text(&at, "Running tests in "))
        return FALSE;
    gsize len = strcspn(at, " \t");
    const char *slash = memrchr(at, '/', len);
    const char *rest = at + len + strspn(at + len, " \t");

    if (!slash ||
        !(*rest ? rest[0] == '[' && g_ascii_isdigit(rest[1]) : text_starts(slash, "/testlist")))
        return FALSE;
    *folder = span_between(at, slash);
    return TRUE;
}

static Confidence mpich_sniff(const Line *line)
{
    Span folder;
    int failed = 0;
    int total = 0;

    if (text_starts(line->text, TAP_HEADER) || scan_list(line->text, &folder) ||
        text_starts(line->text, "Unexpected output in "))
        return CONFIDENCE_SURE;
    if (text_starts(line->text, "Load tests in .") || scan_summary(line->text, &failed, &total))
        return CONFIDENCE_HINT;
    return CONFIDENCE_NONE;
}

/* "not ok 3 - ./coll/scantst 2 # TODO issue5501 # time=0.08"; version 4.0 has no number. */
static void read_point(Mpich *mpich, const char *at, gboolean ok)
{
    const char *hash = strstr(at, " #");
    const char *time = hash ? strstr(hash, "# time=") : NULL;
    TestCase *item = mpich_name_case(mpich->builder, hash ? span_between(at, hash) : span_of(at));
    TestStatus status = ok ? TEST_PASSED : TEST_FAILED;

    if (hash && scan_text(&hash, ok ? " # SKIP" : " # TODO")) {
        status = ok ? TEST_SKIPPED : TEST_XFAIL;
        builder_message(item, span_trim(time ? span_between(hash, time) : span_of(hash)));
    }
    if (time && scan_text(&time, "# time=") && *time)
        item->test->seconds = (float)g_ascii_strtod(time, NULL);
    builder_result(mpich->builder, PARSER_MIXED, item, status);
    mpich->current = status == TEST_FAILED ? item : NULL;
    mpich->points++;
}

static void read_tap(Mpich *mpich, const char *at)
{
    int planned = 0;

    if (scan_text(&at, "ok ")) {
        read_point(mpich, at, TRUE);
    } else if (scan_text(&at, "not ok ")) {
        read_point(mpich, at, FALSE);
    } else if (scan_text(&at, "##")) {
        if (mpich->current && !text_starts(at, " Test output (expected"))
            mpich_add_output(mpich->builder, mpich->current, span_of(at + (*at == ' ')));
    } else if (scan_text(&at, "1..") && scan_number(&at, &planned)) {
        if (planned != mpich->points)
            builder_problem(mpich->builder, "(plan)", "plan",
                            "%d tests were planned, but %d reported", planned, mpich->points);
        mpich->in_tap = FALSE;
        mpich->current = NULL;
        builder_end(mpich->builder, PARSER_MIXED);
    }
}

static void leave_test(Mpich *mpich)
{
    if (mpich->current && !mpich->failed && mpich->current->test->status == TEST_PASSED)
        mpich->named_passed++;
    mpich->current = NULL;
    mpich->running = mpich->failed = FALSE;
    mpich->seen = 0;
    mpich->quote = QUOTE_NONE;
}

static void enter_test(Mpich *mpich, Span program, const char *title)
{
    leave_test(mpich);
    g_string_append_len(g_string_truncate(mpich->program, 0), program.text, (gssize)program.len);
    mpich->current = mpich_name_case(mpich->builder, span_of(title));
}

static void fail_current(Mpich *mpich)
{
    if (mpich->failed)
        return;
    mpich->failed = TRUE;
    mpich->named_failed++;
    if (!test_evidence(mpich->current->test)->list && mpich->list)
        mpich->current->test->evidence->list = text_clean(mpich->list, -1);
    builder_result(mpich->builder, PARSER_MIXED, mpich->current, TEST_FAILED);
}

/* ends is what, if it was said already, shows that the last failure is over. */
static void fail_program(Mpich *mpich, Span program, SeenFlags seen, SeenFlags ends)
{
    if (!mpich->current || !span_is(program, mpich->program->str) || (mpich->seen & ends)) {
        g_autofree char *title =
            g_strdup_printf("%s/%.*s", mpich->folder->str, (int)program.len, program.text);
        enter_test(mpich, program, title);
        builder_forget_output(mpich->builder, PARSER_MIXED);
    }
    mpich->seen |= seen;
    mpich->quote = QUOTE_NONE;
    fail_current(mpich);
}

/* "mpiexec -n 4    ./cartmap1 arguments" */
static void read_command(Mpich *mpich, const char *text)
{
    const char *start = NULL;
    int ranks = 1;

    /* A wrapper or an option of mpiexec can be a relative path too, but has more slashes. */
    for (const char *at = strstr(text, " ./"); at && !start; at = strstr(at + 1, " ./")) {
        if (at[3 + strcspn(at + 3, "/ ")] != '/')
            start = at + 3;
    }
    if (!start)
        return;
    for (const char *at = strchr(text, ' '); at < start; at++) {
        const char *digits = at + 1;
        if (*at == ' ' && scan_number(&digits, &ranks))
            break;
    }
    Span program = {start, strcspn(start, " ")};
    g_autofree char *title =
        g_strdup_printf("%s/%.*s %d %s %s", mpich->folder->str, (int)program.len, program.text,
                        ranks, start + program.len, mpich->env->str);
    enter_test(mpich, program, title);
    mpich->running = TRUE;
    builder_search_output(mpich->builder, mpich->current, SPAN_NONE);
    builder_start(mpich->builder, PARSER_MIXED, mpich->current);
}

/* "Program ring exited without No Errors", "... with non-zero status 3", "... with signal 9" */
static gboolean read_exit(Mpich *mpich, const char *text)
{
    const char *name = text + strlen("Program ");
    const char *at = name + strcspn(name, " ");
    Span program = span_between(name, at);

    if (scan_text(&at, " exited without No Errors")) {
        fail_program(mpich, program, SEEN_NO_ERRORS_MISSING, SEEN_ALL);
        return TRUE;
    }
    if (scan_text(&at, " exited with non-zero status ")) {
        fail_program(mpich, program, SEEN_STATUS, SEEN_ALL);
        scan_number(&at, &test_evidence(mpich->current->test)->exit_code);
    } else if (scan_text(&at, " exited with signal ")) {
        fail_program(mpich, program, SEEN_STATUS, 0);
    } else {
        return FALSE;
    }
    builder_message(mpich->current, span_of(text));
    return TRUE;
}

/* Up to 4.0 each line has this prefix, and "without No Errors" follows. Later it is a heading.
 * Only the next line tells that from an empty line of the older form. */
static void read_unexpected(Mpich *mpich, const char *at)
{
    Span program = {at, strcspn(at, ":")};
    const char *rest = at + program.len;

    if (scan_text(&rest, ": ")) {
        fail_program(mpich, program, 0, SEEN_ALL);
        mpich_add_output(mpich->builder, mpich->current, span_of(rest));
    } else {
        mpich->heading = g_strndup(program.text, program.len);
    }
}

static void settle_heading(Mpich *mpich, const char *next)
{
    g_autofree char *program = g_steal_pointer(&mpich->heading);

    if ((scan_text(&next, "Unexpected output in ") || scan_text(&next, "Program ")) &&
        scan_text(&next, program) && (*next == ':' || text_starts(next, " exited without"))) {
        fail_program(mpich, span_of(program), 0, SEEN_ALL);
        mpich_add_output(mpich->builder, mpich->current, SPAN_NONE);
    } else {
        fail_program(mpich, span_of(program), SEEN_OUTPUT, SEEN_OUTPUT | SEEN_STATUS);
        mpich->quote = QUOTE_INDENTED;
    }
}

/* "run_mpitests: [coll/bcast -count=3] failed, found errors: 2" and its kin. */
static void read_shared_failure(Mpich *mpich, const Line *line)
{
    const char *open = strchr(line->text, '[');
    const char *close = strrchr(line->text, ']');
    const char *at = line->text;
    g_autofree char *command = NULL;

    if (open && close > open)
        command = g_strndup(open + 1, close - open - 1);
    else if (scan_text(&at, "run_mpitests: ") && g_str_has_suffix(at, " not found!"))
        command = g_strndup(at, strlen(at) - strlen(" not found!"));
    else
        command = g_strdup("run_mpitests");

    int len = (int)strcspn(command, " ");
    g_autofree char *title =
        g_strdup_printf("./%.*s %d %s", len, command, mpich->shared_ranks, command + len);
    enter_test(mpich, SPAN_NONE, title);
    builder_forget_output(mpich->builder, PARSER_MIXED);
    fail_current(mpich);
    builder_append(mpich->current, (Span){line->text, line->len});
    mpich->quote = QUOTE_ALL;
}

static gboolean read_failure(Mpich *mpich, const Line *line, const char *at)
{
    static const char zero_status[] = " returned a zero status but the program ";
    const char *text = at;

    if (scan_text(&at, "Unexpected output in ")) {
        read_unexpected(mpich, at);
    } else if (scan_text(&at, "Failed to build ")) {
        leave_test(mpich);
        fail_program(mpich, (Span){at, strcspn(at, ";")}, SEEN_ALL, 0);
        mpich_add_output(mpich->builder, mpich->current, span_of(text));
        mpich->quote = QUOTE_ALL;
    } else if (text_starts(at, "run_mpitests: ") || text_starts(at, "run_mpitests exited")) {
        read_shared_failure(mpich, line);
    } else if (g_str_has_suffix(at, " a nonzero status") && (at = strstr(text, zero_status))) {
        at += strlen(zero_status);
        fail_program(mpich, (Span){at, strcspn(at, " ")}, SEEN_STATUS, SEEN_STATUS);
        builder_message(mpich->current, span_of("exited with status 0, but was expected to fail"));
    } else {
        return text_starts(text, "Program ") && read_exit(mpich, text);
    }
    return TRUE;
}

static void read_summary(Mpich *mpich, int failed, int total)
{
    leave_test(mpich);
    builder_keep_open(mpich->builder, PARSER_MIXED);
    if (failed > mpich->named_failed)
        builder_problem(mpich->builder, "(totals)", "totals",
                        "runtests counts %d failed tests, but the log tells only %d apart; its TAP "
                        "and JUnit files name them all",
                        failed, mpich->named_failed);
    if (total - failed > mpich->named_passed)
        builder_unnamed(mpich->builder, TEST_PASSED, total - failed - mpich->named_passed);
    mpich->named_passed = mpich->named_failed = 0;
    g_clear_pointer(&mpich->opening, g_free);
    builder_end(mpich->builder, PARSER_MIXED);
}

/* A run reads each list once, so its first line can come again only from the next run. */
static void check_restart(Mpich *mpich, const char *text)
{
    g_autofree char *words = g_strchomp(g_strndup(text, strcspn(text, "[")));

    if (!mpich->opening)
        mpich->opening = g_steal_pointer(&words);
    else if (strcmp(words, mpich->opening) == 0)
        builder_problem(mpich->builder, "(unfinished)", "unfinished",
                        "runtests starts again before the summary of its last run");
}

static gboolean read_progress(Mpich *mpich, const char *at)
{
    Span folder;
    int failed = 0;
    int total = 0;

    if (!mpich->running && (text_starts(at, "Load tests in .") || text_starts(at, "Looking in .")))
        check_restart(mpich, at);
    if (scan_list(at, &folder)) {
        leave_test(mpich);
        g_string_append_len(g_string_truncate(mpich->folder, 0), folder.text, (gssize)folder.len);
        g_free(mpich->list);
        at = folder.text + folder.len + 1;
        mpich->list = g_strndup(at, strcspn(at, " \t"));
        builder_keep_open(mpich->builder, PARSER_MIXED);
    } else if (scan_text(&at, "Env includes")) {
        g_string_assign(mpich->env, at);
        mpich->command_next = TRUE;
    } else if (mpich->running && scan_text(&at, "Runtime: ")) {
        mpich->current->test->seconds = (float)g_ascii_strtod(at, NULL);
        mpich->running = FALSE;
        if (!mpich->failed)
            builder_result(mpich->builder, PARSER_MIXED, mpich->current,
                           mpich->current->mark & MARK_SKIPPED ? TEST_SKIPPED : TEST_PASSED);
    } else if (scan_text(&at, "    run_mpitests np=")) {
        leave_test(mpich);
        scan_number(&at, &mpich->shared_ranks);
    } else if (text_starts(at, "Terminating test because")) {
        builder_problem(mpich->builder, "(stopped)", "unfinished", "%s", at);
    } else if (!mpich->running && scan_summary(at, &failed, &total)) {
        read_summary(mpich, failed, total);
    } else if (text_starts(at, "Processing directory ") || text_starts(at, "making ")) {
        mpich->quote = QUOTE_NONE;
    } else {
        return FALSE;
    }
    return TRUE;
}

static void read_output(Mpich *mpich, const Line *line)
{
    const char *at = line->text;

    if (mpich->quote == QUOTE_ALL && !mpich->current->mark && text_starts(at, "    Failed test: "))
        return;
    if (mpich->quote == QUOTE_ALL ||
        (mpich->quote == QUOTE_INDENTED && (!*at || scan_text(&at, "    ")))) {
        mpich_add_output(mpich->builder, mpich->current, span_of(at));
        return;
    }
    mpich->quote = QUOTE_NONE;
    builder_output(mpich->builder, line);
    if (mpich->running && span_is(span_trim((Span){line->text, line->len}), "Test Skipped"))
        mpich->current->mark |= MARK_SKIPPED;
}

static void mpich_line(gpointer state, const Line *line)
{
    Mpich *mpich = state;
    /* -showprogress prints a dot for each program. */
    const char *text = line->text + strspn(line->text, ".");

    if (mpich->heading)
        settle_heading(mpich, line->text);
    if (text_starts(line->text, TAP_HEADER)) {
        leave_test(mpich);
        mpich->in_tap = TRUE;
        mpich->points = 0;
        builder_begin(mpich->builder, PARSER_MIXED);
    } else if (mpich->in_tap) {
        read_tap(mpich, line->text);
    } else if (mpich->command_next) {
        mpich->command_next = FALSE;
        read_command(mpich, line->text);
    } else if (!read_failure(mpich, line, text) && !read_progress(mpich, text)) {
        read_output(mpich, line);
    }
}

static gpointer mpich_create(SuiteBuilder *builder)
{
    Mpich *mpich = g_new0(Mpich, 1);

    mpich->builder = builder;
    mpich->folder = g_string_new(".");
    mpich->program = g_string_new(NULL);
    mpich->env = g_string_new(NULL);
    return mpich;
}

static void mpich_finish(gpointer state)
{
    Mpich *mpich = state;

    if (mpich->heading)
        settle_heading(mpich, "");
}

static void mpich_destroy(gpointer state)
{
    Mpich *mpich = state;

    g_string_free(mpich->folder, TRUE);
    g_string_free(mpich->program, TRUE);
    g_string_free(mpich->env, TRUE);
    g_free(mpich->heading);
    g_free(mpich->list);
    g_free(mpich->opening);
    g_free(mpich);
}

const Format format_mpich = {
    .name = "mpich",
    .hides_output = "run runtests with -verbose",
    .runs_programs = TRUE,
    .sniff = mpich_sniff,
    .create = mpich_create,
    .line = mpich_line,
    .finish = mpich_finish,
    .destroy = mpich_destroy,
};
