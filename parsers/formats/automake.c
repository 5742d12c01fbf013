/* automake's `make check`: the parallel harness with its TAP driver, the older serial one, and
 * test-suite.log, whether make prints it or it stands alone. Each directory is a run and a group.
 */
#include "parsers/formats/format.h"
#include "parsers/formats/make_dirs.h"

typedef enum {
    PART_RESULTS,
    PART_LOGS,    /* test-suite.log: totals, then a section for each test that did not pass */
    PART_SUMMARY, /* after "Testsuite summary" */
} AutomakePart;

typedef struct {
    SuiteBuilder *builder;
    MakeDirs dirs;
    AutomakePart part;
    gboolean expected; /* make has said that it runs tests here */
    guint run_depth;   /* of make, when the run began */
    gboolean after_rule;
    guint seen[TEST_STATUS_COUNT]; /* result lines in this run */
    int totals[TEST_STATUS_COUNT];
    GHashTable *by_log;  /* "dir/stem" of a log to the TestCase * of it that did worst */
    char *logs_dir;      /* that test-suite.log names */
    gboolean logs_alone; /* no results came before it */
    GString *heading;    /* the line before, if an underline would make it a section's heading */
    TestCase *section;
    guint sections;
} Automake;

static const char *const words[TEST_STATUS_COUNT] = {
    [TEST_PASSED] = "PASS:",  [TEST_FAILED] = "FAIL:", [TEST_ERROR] = "ERROR:",
    [TEST_SKIPPED] = "SKIP:", [TEST_XFAIL] = "XFAIL:", [TEST_XPASS] = "XPASS:"};

typedef struct {
    TestStatus status;
    Span program;
    Span name; /* the program, or with the TAP driver "program 3 - description" */
    Span reason;
} AutomakeResult;

static gboolean scan_word(const char **cursor, TestStatus *status)
{
    for (*status = 0; *status < TEST_STATUS_COUNT; ++*status) {
        if (scan_text(cursor, words[*status]))
            return TRUE;
    }
    return FALSE;
}

static gboolean read_result(const char *text, AutomakeResult *result)
{
    int number;

    if (!scan_word(&text, &result->status) || !scan_text(&text, " "))
        return FALSE;

    const char *at = text + strcspn(text, " \t");
    result->name = result->program = span_between(text, at);
    result->reason = SPAN_NONE;
    scan_blanks(&at);
    if (result->program.len == 0 || *at == '\0')
        return result->program.len > 0;
    /* Anything else is some program's own message, such as "ERROR: cannot open it". */
    if (!text_starts(at, "- ") && !(scan_number(&at, &number) && (*at == ' ' || *at == '\0')))
        return FALSE;

    const char *directive = strstr(at, " # SKIP");
    directive = directive ? directive : strstr(at, " # TODO");
    result->name = span_trim(directive ? span_between(text, directive) : span_of(text));
    if (directive)
        result->reason = span_trim(span_of(directive + strlen(" # SKIP")));
    else if (text_starts(at, "- "))
        result->reason = span_of(at + 2);
    return TRUE;
}

/* The serial harness's last word: "All 3 tests passed", "1 of 3 tests failed" and so on. */
static gboolean read_banner(const char *text, int *failed)
{
    gboolean all = scan_text(&text, "All ");
    int count;

    if (!scan_number(&text, failed))
        return FALSE;
    gboolean some = !all && scan_text(&text, " of ") && scan_number(&text, &count);
    if (!scan_text(&text, " tests ") && !scan_text(&text, " test "))
        return FALSE;
    if (some)
        return strcmp(text, "failed") == 0 || text_starts(text, "did not behave as expected");
    *failed = 0;
    return strcmp(text, "passed") == 0 || text_starts(text, "behaved as expected");
}

/* "   package 1.0: dir/test-suite.log". */
static gboolean read_logs_title(const Line *line, Span *dir)
{
    Span text = span_trim((Span){line->text, line->len});

    if (!text_starts(line->text, "   ") || !span_ends(text, "test-suite.log"))
        return FALSE;

    const char *colon = strstr(text.text, ": ");
    const char *end = text.text + text.len - strlen("test-suite.log");
    if (!colon || colon + 2 > end)
        return FALSE;
    *dir = span_between(colon + 2, end - (end[-1] == '/'));
    *dir = span_is(*dir, ".") ? SPAN_NONE : *dir;
    return TRUE;
}

static gboolean is_check_command(const Line *line)
{
    Span text = {line->text, line->len};

    return (span_ends(text, " check-TESTS") || span_ends(text, " check-TESTS check-local")) &&
           strstr(line->text, "make ");
}

static guint count_seen(const Automake *reader)
{
    guint sum = 0;

    for (int status = 0; status < TEST_STATUS_COUNT; status++)
        sum += reader->seen[status];
    return sum;
}

static void begin_run(Automake *reader)
{
    if (builder_is_open(reader->builder, PARSER_MIXED))
        return;
    builder_begin(reader->builder, PARSER_MIXED);
    reader->run_depth = make_dirs_depth(&reader->dirs);
}

static void end_run(Automake *reader)
{
    builder_end(reader->builder, PARSER_MIXED);
    memset(reader->seen, 0, sizeof reader->seen);
    memset(reader->totals, 0, sizeof reader->totals);
    reader->part = PART_RESULTS;
    reader->expected = reader->logs_alone = FALSE;
}

/* A log is named after its test, less an extension that the Makefile lists. */
static void remember_log(Automake *reader, Span dir, Span program, TestCase *item)
{
    const char *dot = memrchr(program.text, '.', program.len);

    for (int round = 0; round < (dot ? 2 : 1); round++) {
        int len = round == 0 ? (int)program.len : (int)(dot - program.text);
        char *keys[] = {g_strdup_printf("%.*s/%.*s", (int)dir.len, dir.text, len, program.text),
                        g_strndup(program.text, len)};

        for (guint i = 0; i < G_N_ELEMENTS(keys); i++) {
            TestCase *other = g_hash_table_lookup(reader->by_log, keys[i]);
            if (other && strcmp(other->test->group, item->test->group) == 0 &&
                test_status_is_bad(other->test->status))
                g_free(keys[i]);
            else
                g_hash_table_insert(reader->by_log, keys[i], item);
        }
    }
}

static TestCase *take_result(Automake *reader, Span dir, const AutomakeResult *result)
{
    g_autofree char *group = builder_folder_group(dir);
    TestCase *item = builder_case(reader->builder, span_of(group), result->name);

    begin_run(reader);
    if (reader->expected)
        builder_claim(reader->builder);
    reader->seen[result->status]++;
    builder_result(reader->builder, PARSER_MIXED, item, result->status);
    if (result->status == TEST_PASSED)
        return item;
    builder_message(item, result->reason);
    builder_cause(item, result->status == TEST_ERROR ? "hard error" : NULL);
    if (test_status_is_bad(result->status) &&
        (dir.len > 0 || result->name.len > result->program.len))
        builder_selector(item, result->program);
    remember_log(reader, dir, result->program, item);
    return item;
}

static void check_totals(Automake *reader)
{
    SuiteBuilder *builder = reader->builder;
    guint told_bad = (guint)reader->totals[TEST_FAILED] + reader->totals[TEST_ERROR];
    guint seen_bad = reader->seen[TEST_FAILED] + reader->seen[TEST_ERROR];

    if (told_bad > seen_bad)
        builder_problem(builder, "(totals)", "totals",
                        "the summary counts %u failures and errors, but the log names %u", told_bad,
                        seen_bad);
    for (int status = 0; status < TEST_STATUS_COUNT; status++) {
        if (!test_status_is_bad(status) && (guint)reader->totals[status] > reader->seen[status])
            builder_unnamed(builder, status, reader->totals[status] - reader->seen[status]);
    }
}

/* Takes "# PASS:  2". */
static gboolean take_total(Automake *reader, const char *text, TestStatus *status)
{
    return scan_text(&text, "# ") && scan_word(&text, status) && scan_blanks(&text) &&
           scan_number(&text, &reader->totals[*status]);
}

/* Where test-suite.log is printed apart from make, nothing marks its end but its last section. */
static void end_logs(Automake *reader)
{
    guint64 told = 0;

    for (int status = TEST_FAILED; status < TEST_STATUS_COUNT; status++)
        told += reader->totals[status];
    reader->part = PART_RESULTS;
    if (!reader->logs_alone)
        return;
    if (count_seen(reader) == builder_size(reader->builder)) {
        check_totals(reader);
        if (reader->sections == 0 && (told > 0 || reader->totals[TEST_PASSED] == 0))
            return;
    }
    end_run(reader);
}

static void start_section(Automake *reader, const AutomakeResult *result)
{
    g_autofree char *key =
        g_strdup_printf("%s/%.*s", reader->logs_dir, (int)result->name.len, result->name.text);

    reader->sections++;
    reader->section = g_hash_table_lookup(reader->by_log, key);
    if (!reader->section)
        reader->section = g_hash_table_lookup(reader->by_log, key + strlen(reader->logs_dir) + 1);
    if (!reader->section && reader->logs_alone)
        reader->section = take_result(reader, span_of(reader->logs_dir), result);
}

static void add_to_section(Automake *reader, Span text)
{
    TestCase *item = reader->section;
    const char *at = span_ends(text, ")") ? span_find(text, " (exit status: ") : NULL;

    if (!item)
        return;
    if (at && scan_text(&at, " (exit status: "))
        scan_number(&at, &test_evidence(item->test)->exit_code);
    else if (item->test->status == TEST_SKIPPED)
        builder_message(item, text);
    if (test_status_is_bad(item->test->status))
        builder_append(item, text);
}

static void take_log_line(Automake *reader, const Line *line)
{
    GString *heading = reader->heading;
    TestStatus status;
    AutomakeResult result;

    if (heading->len > 0) {
        gboolean underlined = line->len >= heading->len - 1 && strspn(line->text, "=") == line->len;
        if (underlined && read_result(heading->str, &result))
            start_section(reader, &result);
        else
            add_to_section(reader, (Span){heading->str, heading->len});
        g_string_truncate(heading, 0);
        if (underlined)
            return;
    }
    if (read_result(line->text, &result) && result.name.len == result.program.len)
        g_string_append_len(heading, line->text, line->len);
    else if (reader->sections > 0 || !take_total(reader, line->text, &status))
        add_to_section(reader, (Span){line->text, line->len});
}

static void start_logs(Automake *reader, Span dir)
{
    if (reader->part == PART_LOGS)
        end_logs(reader);
    g_free(reader->logs_dir);
    reader->logs_dir = g_strndup(dir.text, dir.len);
    reader->logs_alone = count_seen(reader) == 0;
    reader->part = PART_LOGS;
    reader->section = NULL;
    reader->sections = 0;
    g_string_truncate(reader->heading, 0);
    builder_claim(reader->builder);
    begin_run(reader);
}

static void automake_running(gpointer state, Span name)
{
    Automake *reader = state;
    g_autofree char *group = builder_folder_group(make_dirs_current(&reader->dirs));
    Span dir = span_of(group);
    if (name.len == 0 || span_ends(name, "test-suite") ||
        builder_find(reader->builder, dir, name) || !builder_is_open(reader->builder, PARSER_MIXED))
        return;

    TestCase *item = builder_case(reader->builder, dir, name);
    builder_claim(reader->builder);
    builder_selector(item, name);
    builder_start(reader->builder, PARSER_MIXED, item);
    reader->seen[TEST_ERROR]++;
}

/* Nothing is printed when a test starts. Only make, when it is stopped, names the test's log:
 * "*** Deleting file 'x.log'", or "*** [Makefile:612: x.log] Error 143". */
static void take_make_error(Automake *reader, const char *at)
{
    const char *end = strstr(at, ".log");

    if (!end || (end[4] != '\'' && end[4] != ']') ||
        (!text_starts(at, "Deleting file ") && *at != '['))
        return;

    const char *start = end;
    while (start > at && !strchr(" ['`", start[-1]))
        start--;

    automake_running(reader, span_between(start, end));
}

static gboolean take_make_line(Automake *reader, const Line *line)
{
    const char *message = make_message(line->text);

    if (reader->part == PART_LOGS && !(reader->logs_alone && is_check_command(line)))
        return FALSE; /* a test may run make too */
    if (is_check_command(line)) {
        if (reader->part == PART_LOGS)
            end_logs(reader);
        /* The run before never reached its summary. */
        if (count_seen(reader) > 0) {
            end_run(reader);
            builder_problem(reader->builder, "(unfinished)", "unfinished",
                            "the tests of one directory have no summary");
        }
        reader->expected = TRUE;
        begin_run(reader);
    } else if (make_dirs_line(&reader->dirs, line->text)) {
        /* The target had no tests, or a recipe of the project's own, as HDF5's has. */
        if (reader->expected && count_seen(reader) == 0 &&
            make_dirs_depth(&reader->dirs) < reader->run_depth)
            end_run(reader);
    } else if (message && scan_text(&message, "*** ")) {
        take_make_error(reader, message);
    } else {
        return FALSE;
    }
    builder_forget_output(reader->builder, PARSER_MIXED);
    return TRUE;
}

static void take_banner(Automake *reader, int failed)
{
    int unexpected = reader->seen[TEST_XPASS];

    builder_hides_output(reader->builder, NULL);
    reader->totals[TEST_FAILED] = MAX(failed - unexpected, 0);
    builder_claim(reader->builder);
    check_totals(reader);
    end_run(reader);
}

static void automake_line(gpointer state, const Line *tagged)
{
    Automake *reader = state;
    Line line = {.text = tagged->text, .len = tagged->len, .rank = PARSER_MIXED};
    TestStatus status;
    AutomakeResult result;
    Span dir;
    int failed;

    if (text_starts(line.text, "Testsuite summary")) {
        begin_run(reader);
        reader->part = PART_SUMMARY;
    } else if (read_logs_title(&line, &dir)) {
        start_logs(reader, dir);
    } else if (take_make_line(reader, &line)) {
        return;
    } else if (reader->part == PART_LOGS) {
        take_log_line(reader, &line);
    } else if (reader->part == PART_SUMMARY) {
        if (take_total(reader, line.text, &status) && status == TEST_ERROR) {
            check_totals(reader);
            end_run(reader);
        }
    } else if (read_result(line.text, &result)) {
        take_result(reader, make_dirs_current(&reader->dirs), &result);
    } else if (line.len > 0 && strspn(line.text, "=") == line.len) {
        reader->after_rule = TRUE;
        return;
    } else if (reader->after_rule && count_seen(reader) > 0 && read_banner(line.text, &failed)) {
        take_banner(reader, failed);
    } else if (builder_is_open(reader->builder, PARSER_MIXED)) {
        builder_output(reader->builder, &line);
    }
    reader->after_rule = FALSE;
}

static Confidence automake_sniff(const Line *line)
{
    const char *message = make_message(line->text);
    AutomakeResult result;
    Span dir;

    if (text_starts(line->text, "Testsuite summary") || read_logs_title(line, &dir))
        return CONFIDENCE_SURE;
    if (read_result(line->text, &result) || is_check_command(line))
        return CONFIDENCE_HINT;
    return text_starts(line->text, "Making ") || (message && text_starts(message, "Entering "))
               ? CONFIDENCE_WAKE
               : CONFIDENCE_NONE;
}

/* The TAP driver may copy a program's own lines to the console. */
static gboolean is_result_of_point(const Line *line)
{
    AutomakeResult result;

    return g_ascii_isupper(line->text[0]) && read_result(line->text, &result) &&
           result.name.len > result.program.len &&
           g_ascii_isdigit(result.name.text[result.program.len + 1]);
}

static gpointer automake_create(SuiteBuilder *builder)
{
    Automake *reader = g_new0(Automake, 1);

    reader->builder = builder;
    reader->by_log = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    reader->heading = g_string_new(NULL);
    return reader;
}

static void automake_finish(gpointer state)
{
    Automake *reader = state;
    SuiteBuilder *builder = reader->builder;
    guint counts[TEST_STATUS_COUNT];

    if (reader->part == PART_LOGS)
        end_logs(reader);
    /* A make that has not left its directories may have had more tests to come. */
    if (make_dirs_depth(&reader->dirs) > 0 && builder_size(builder) > 0)
        begin_run(reader);
    builder_count(builder, counts);
    if (counts[TEST_XPASS] > 0)
        builder_problem(builder, "(unexpected passes)", "xpass",
                        "a test passed that is expected to fail, which fails make check");
}

static void automake_destroy(gpointer state)
{
    Automake *reader = state;

    make_dirs_clear(&reader->dirs);
    g_hash_table_unref(reader->by_log);
    g_string_free(reader->heading, TRUE);
    g_free(reader->logs_dir);
    g_free(reader);
}

const Format format_automake = {
    .name = "automake",
    .traits = {.may_skip_folders = TRUE, .may_omit_details = TRUE, .has_test_logs = TRUE},
    .runs_programs = TRUE,
    .hides_output = "the logs of automake's tests were not found",
    .echoes = "tap",
    .is_own_result = is_result_of_point,
    .sniff = automake_sniff,
    .create = automake_create,
    .line = automake_line,
    .running = automake_running,
    .finish = automake_finish,
    .destroy = automake_destroy,
};
