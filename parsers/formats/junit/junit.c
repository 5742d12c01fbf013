/* JUnit XML as input. No schema is applied and the count attributes are ignored, since few writers
 * get them right. An error outranks a failure, and a failure a skip. A file that is cut off or
 * broken gives up the cases that it has, and is not green: others may have been lost. Illegal
 * characters lose no case, and are dropped. Each rank may have a document of its own. */
#include "mpitally/util/text.h"
#include "parsers/builder/bounded_buffer.h"
#include "parsers/formats/format.h"
#include "parsers/formats/junit/xml.h"
#include "parsers/formats/mpich.h"

#define MAX_MESSAGE_BYTES 2000
#define MAX_LINE_BYTES (64 * 1024)
#define MAX_TIME_BYTES 40

/* One rank's document. */
typedef struct {
    SuiteBuilder *builder;
    int rank;
    XmlStream *xml;
    GPtrArray *suites; /* the names of the open testsuite elements */
    GString *name;
    GString *classname;
    GString *value;
    int depth;
    gboolean has_cases;

    /* The open case. */
    TestCase *item;
    int item_depth;
    TestStatus status;
    gboolean from_mpich;
    gboolean from_ctest;
    gboolean not_run;   /* by its status attribute */
    gboolean may_fail;  /* by Catch2's tag */
    gboolean in_output; /* system-out or system-err */
    gboolean is_cut;
    GString *unsearched; /* the unfinished line of that */
    GString *message;
    GString *file;
    int line;
    BoundedBuffer output;
    int text_depth; /* of the element whose text is being kept, or 0 */
} Junit;

static gboolean junit_claims(const char *head, gsize len)
{
    Span rest = span_trim((Span){head, len});

    while (span_starts(rest, "<?") || span_starts(rest, "<!")) {
        const char *close = span_starts(rest, "<!--") ? "-->" : ">";
        const char *end = span_find(rest, close);
        /* A licence or a DOCTYPE can fill the head. */
        if (!end || span_starts(rest, "<!DOCTYPE testsuite"))
            return span_starts(span_trim((Span){head, len}), "<?xml") || end;
        rest = span_trim(span_between(end + strlen(close), rest.text + rest.len));
    }
    if (span_starts(rest, "<testsuite") || span_starts(rest, "<testcase"))
        return TRUE;
    return span_starts(rest, "<") &&
           (span_find(rest, "<testsuite") || span_find(rest, ":testsuite"));
}

static const char *suite_name(const Junit *junit)
{
    return junit->suites->len ? junit->suites->pdata[junit->suites->len - 1] : "";
}

/* "00012 - ./attr/attrt 2", or without the number. */
static gboolean is_mpich_name(const Junit *junit)
{
    const char *at = junit->name->str + strspn(junit->name->str, " " G_CSET_DIGITS);
    return text_starts(at, "- ./") || g_str_equal(suite_name(junit), "summary_junit_xml");
}

static void begin_case(Junit *junit, TestCase *item)
{
    junit->item = item;
    junit->has_cases = TRUE;
    junit->item_depth = junit->depth;
    junit->status = TEST_PASSED;
    junit->not_run = junit->may_fail = junit->in_output = junit->is_cut = FALSE;
    junit->line = 0;
    g_string_truncate(junit->file, 0);
    g_string_truncate(junit->message, 0);
    bounded_buffer_reset(&junit->output);
    junit->output.summarizes = builder_summarizes(junit->builder);
}

/* Some writers mark a case by this attribute alone. */
static void read_status(Junit *junit, const char *status)
{
    static const char *const skips[] = {"disabled", "notrun", "skip", "skipped", "ignored", NULL};

    junit->not_run = g_str_equal(status, "notrun");
    if (g_ascii_strncasecmp(status, "fail", 4) == 0)
        junit->status = TEST_FAILED;
    else if (g_ascii_strncasecmp(status, "error", 5) == 0)
        junit->status = TEST_ERROR;
    else if (g_strv_contains(skips, status))
        junit->status = TEST_SKIPPED;
}

static void open_case(Junit *junit, const XmlAttributes *attributes)
{
    xml_attribute(attributes, "name", junit->name);
    if (!xml_attribute(attributes, "classname", junit->classname))
        g_string_assign(junit->classname, suite_name(junit));
    junit->from_mpich = is_mpich_name(junit);
    junit->from_ctest = g_string_equal(junit->name, junit->classname);

    Span group = junit->from_ctest ? SPAN_NONE : span_of_string(junit->classname);
    Span name = junit->name->len ? span_of_string(junit->name) : span_of("unnamed");
    begin_case(junit, junit->from_mpich ? mpich_name_case(junit->builder, name)
                                        : builder_next(junit->builder, junit->rank, group, name));

    if (xml_attribute(attributes, "time", junit->value) && junit->value->len > 0 &&
        junit->value->len < MAX_TIME_BYTES) {
        /* "1,234.5" has a thousands mark and "1,5" a decimal comma. */
        char *comma = NULL;
        while ((comma = strchr(junit->value->str, ',')) && strchr(comma, '.'))
            g_string_erase(junit->value, comma - junit->value->str, 1);
        double seconds = g_ascii_strtod(g_strdelimit(junit->value->str, ",", '.'), NULL);
        junit->item->test->seconds = seconds >= 0 ? (float)MIN(seconds, 1e9) : -1;
    }
    if (xml_attribute(attributes, "status", junit->value))
        read_status(junit, junit->value->str);
    /* gtest's, where status says only whether it was disabled. */
    if (junit->status == TEST_PASSED && xml_attribute(attributes, "result", junit->value) &&
        (g_str_equal(junit->value->str, "skipped") || g_str_equal(junit->value->str, "suppressed")))
        junit->status = TEST_SKIPPED;
    if (xml_attribute(attributes, "file", junit->file) &&
        xml_attribute(attributes, "line", junit->value))
        scan_number(&(const char *){junit->value->str}, &junit->line);
}

static void keep_text(Junit *junit)
{
    junit->text_depth = junit->depth;
    if (junit->output.len && junit->output.bytes[junit->output.len - 1] != '\n')
        bounded_buffer_add(&junit->output, "\n", 1);
}

static void open_outcome(Junit *junit, TestStatus status, const XmlAttributes *attributes)
{
    gboolean was_bad = test_status_is_bad(junit->status);

    /* Catch2 writes this before the failures of a test that is tagged [!mayfail]. */
    if (status == TEST_SKIPPED && xml_attribute(attributes, "message", junit->value))
        junit->may_fail |= g_str_equal(junit->value->str, "TEST_CASE tagged with !mayfail");
    if (junit->may_fail && !was_bad)
        status = TEST_XFAIL;
    if (status == TEST_SKIPPED && was_bad)
        return;
    xml_attribute(attributes, "type", junit->value);
    if (status == TEST_SKIPPED && (strstr(junit->value->str, "xfail") ||
                                   (junit->from_mpich && strstr(junit->value->str, "TestFailed"))))
        status = TEST_XFAIL;
    if (!was_bad || !junit->message->len || (status == TEST_ERROR && junit->status != status))
        xml_attribute(attributes, "message", junit->message);
    if (junit->status != TEST_ERROR)
        junit->status = status;
    keep_text(junit);
}

/* pytest writes tests/test_io.py::TestFile::test_open as tests.test_io.TestFile and test_open. */
static void set_pytest_selector(Junit *junit)
{
    g_auto(GStrv) parts = g_strsplit(junit->classname->str, ".", -1);
    g_autoptr(GString) id = g_string_new(parts[0]);
    guint i = 1;

    for (; parts[i] && !g_ascii_isupper(parts[i][0]); i++)
        g_string_append_printf(id, "/%s", parts[i]);
    g_string_append(id, ".py");
    for (; parts[i]; i++)
        g_string_append_printf(id, "::%s", parts[i]);
    g_string_append_printf(id, "::%s", junit->name->str);
    builder_selector(junit->item, span_of_string(id));
}

/* Its text is the TAP point again, with the program's output as comments. */
static void give_mpich_output(Junit *junit, const char *text)
{
    g_auto(GStrv) lines = g_strsplit(text, "\n", -1);

    for (char **line = lines; *line; line++) {
        if (output_is_cut(*line) && **line == '[')
            builder_append(junit->item, span_of(*line));
        if (text_starts(*line, "## ") && !text_starts(*line, "## Test output (expected"))
            mpich_add_output(junit->builder, junit->item, span_of(*line + 3));
    }
}

static void give_message(Junit *junit, Span message)
{
    const char *newline = memchr(message.text, '\n', message.len);
    const char *colon = newline ? memrchr(message.text, ':', newline - message.text) : NULL;
    const char *at = colon ? colon + 1 : "";
    int line = 0;

    /* gtest's message starts with a line that is the place. */
    if (scan_number(&at, &line) && at == newline && !memchr(message.text, ' ', at - message.text)) {
        builder_place(junit->item, span_between(message.text, colon), line);
        message = span_between(newline + 1, message.text + message.len);
    }
    g_autofree char *clipped = text_clip(message.text, (gssize)message.len, MAX_MESSAGE_BYTES);
    builder_message(junit->item, span_of(clipped));
}

static void give_failure(Junit *junit)
{
    g_autofree char *text = bounded_buffer_text(&junit->output);
    Span output = span_trim(span_of(text));

    if (junit->from_mpich) {
        give_mpich_output(junit, text);
        return;
    }
    /* That word of ctest's says less than the output, from which the message is then taken. */
    if (!junit->from_ctest || !g_str_equal(junit->message->str, "Failed"))
        give_message(junit, span_trim(span_of_string(junit->message)));
    if (output_is_cut(text))
        builder_append_buffer(junit->item, &junit->output, TRUE);
    else if (output.len)
        builder_append(junit->item, output);
    if (junit->file->len)
        builder_place(junit->item, span_of_string(junit->file), junit->line);
    if (junit->status == TEST_ERROR)
        builder_cause(junit->item, "error");
    if (junit->classname->len && g_str_equal(suite_name(junit), "pytest")) {
        set_pytest_selector(junit);
    } else if (g_str_equal(suite_name(junit), junit->classname->str) && !junit->from_ctest &&
               strchr(junit->classname->str, '/')) {
        g_autofree char *filter = g_strconcat(junit->classname->str, ".", junit->name->str, NULL);
        builder_selector(junit->item, span_of(filter));
    }
}

static void give_skip(Junit *junit)
{
    g_autofree char *text = bounded_buffer_text(&junit->output);
    Span reason = span_trim(span_of(junit->message->len ? junit->message->str : text));
    const char *directive = junit->from_mpich ? span_find(reason, "# ") : NULL;

    if (directive && reason.text + reason.len - directive > (gssize)strlen("# SKIP "))
        reason = span_between(directive + strlen("# SKIP "), reason.text + reason.len);
    /* ctest fails a run in which a test could not start, yet writes that test as skipped. */
    if (junit->from_ctest && junit->not_run && junit->message->len &&
        !span_starts(reason, "SKIP_") && !span_starts(reason, "Disabled"))
        builder_problem(junit->builder, "(not run)", "not run", "%s could not run: %s",
                        junit->name->str, junit->message->str);
    give_message(junit, reason);
}

/* ctest keeps only the start of a passed test's output. */
static void search_output(Junit *junit, gboolean to_end)
{
    GString *text = junit->unsearched;
    const char *newline = memrchr(text->str, '\n', text->len);
    gsize len = newline ? newline + 1 - text->str : 0;

    if (to_end || text->len > MAX_LINE_BYTES)
        len = text->len;
    builder_search_output(junit->builder, junit->item, (Span){text->str, len});
    junit->is_cut |= span_find((Span){text->str, len}, "test output was removed since") != NULL;
    junit->item->shown = !junit->is_cut;
    g_string_erase(text, 0, (gssize)len);
}

static void close_case(Junit *junit)
{
    builder_result(junit->builder, junit->rank, junit->item, junit->status);
    if (test_status_is_bad(junit->status))
        give_failure(junit);
    else if (junit->status != TEST_PASSED)
        give_skip(junit);
    junit->item = NULL;
    junit->text_depth = 0;
}

/* An error in a class's set-up, which Ant writes directly in the suite. */
static void open_suite_error(Junit *junit, const XmlAttributes *attributes)
{
    begin_case(junit, builder_next(junit->builder, junit->rank, span_of(suite_name(junit)),
                                   span_of("initialization")));
    junit->from_mpich = junit->from_ctest = FALSE;
    g_string_truncate(junit->classname, 0);
    open_outcome(junit, TEST_ERROR, attributes);
}

static void on_open(gpointer data, const char *name, const XmlAttributes *attributes)
{
    Junit *junit = data;

    junit->depth++;
    if (g_str_equal(name, "testcase")) {
        if (junit->item)
            close_case(junit);
        open_case(junit, attributes);
    } else if (g_str_equal(name, "testsuite")) {
        xml_attribute(attributes, "name", junit->value);
        g_ptr_array_add(junit->suites, g_strdup(junit->value->str));
    } else if (g_str_equal(name, "failure") || g_str_equal(name, "error")) {
        if (junit->item)
            open_outcome(junit, name[0] == 'f' ? TEST_FAILED : TEST_ERROR, attributes);
        else
            open_suite_error(junit, attributes);
    } else if (junit->item && junit->depth == junit->item_depth + 1) {
        if (g_str_equal(name, "skipped"))
            open_outcome(junit, TEST_SKIPPED, attributes);
        else if ((junit->in_output = g_str_has_prefix(name, "system-")))
            keep_text(junit);
    }
}

static void on_close(gpointer data, const char *name)
{
    Junit *junit = data;

    if (junit->depth == junit->text_depth) {
        if (junit->in_output && builder_has_patterns(junit->builder))
            search_output(junit, TRUE);
        junit->in_output = FALSE;
        junit->text_depth = 0;
    }
    if (junit->item && junit->depth == junit->item_depth)
        close_case(junit);
    if (junit->suites->len && g_str_equal(name, "testsuite"))
        g_ptr_array_set_size(junit->suites, (int)junit->suites->len - 1);
    junit->depth--;
}

static void on_text(gpointer data, Span text)
{
    Junit *junit = data;

    if (junit->text_depth)
        bounded_buffer_add(&junit->output, text.text, text.len);
    if (junit->text_depth && junit->in_output && builder_has_patterns(junit->builder)) {
        g_string_append_len(junit->unsearched, text.text, (gssize)text.len);
        if (memchr(text.text, '\n', text.len) || junit->unsearched->len > MAX_LINE_BYTES)
            search_output(junit, FALSE);
    }
}

static void document_clear(gpointer state)
{
    Junit *junit = state;
    GString *strings[] = {junit->name,    junit->classname, junit->value,
                          junit->message, junit->file,      junit->unsearched};

    for (gsize i = 0; i < G_N_ELEMENTS(strings); i++)
        g_string_free(strings[i], TRUE);
    bounded_buffer_clear(&junit->output);
    g_ptr_array_unref(junit->suites);
    xml_stream_free(junit->xml);
}

static Junit *document_of(SuiteBuilder *builder, int rank)
{
    static const XmlHandler handler = {on_open, on_close, on_text};
    Junit *junit = builder_rank_state(builder, rank, sizeof *junit, document_clear);

    if (junit->builder)
        return junit;
    junit->builder = builder;
    junit->rank = rank;
    junit->xml = xml_stream_new(&handler, junit);
    junit->suites = g_ptr_array_new_with_free_func(g_free);
    junit->name = g_string_new(NULL);
    junit->classname = g_string_new(NULL);
    junit->value = g_string_new(NULL);
    junit->message = g_string_new(NULL);
    junit->file = g_string_new(NULL);
    junit->unsearched = g_string_new(NULL);
    builder_begin(builder, rank);
    return junit;
}

static void junit_feed(gpointer builder, int rank, const char *bytes, gsize len)
{
    const char *refusal = xml_stream_feed(document_of(builder, rank)->xml, bytes, len);

    if (refusal)
        builder_refuse(builder, "%s", refusal);
}

static void finish_document(gpointer builder, int rank, gpointer state)
{
    Junit *junit = state;
    XmlEnd end = xml_stream_finish(junit->xml);

    if (end.refusal) {
        builder_refuse(builder, "%s", end.refusal);
        return;
    }
    if (junit->item && !test_status_is_bad(junit->status)) {
        junit->status = TEST_ERROR;
        builder_cause(junit->item, "unfinished");
        g_string_assign(junit->message, "the report is cut off in this case");
    }
    if (junit->item)
        close_case(junit);
    if (end.damage)
        builder_problem(builder, "(malformed report)", "malformed",
                        "the report is not well-formed XML: %s", end.damage);
    if (!end.complete)
        return;
    builder_end(builder, rank);
    builder_ran(builder, rank, junit->has_cases);
    if (rank != PARSER_MIXED)
        builder_reported(builder, rank, FALSE);
}

static void junit_finish(gpointer builder)
{
    builder_each_rank(builder, finish_document, builder);
}

const Format format_junit = {
    .name = "junit",
    .traits = {.may_omit_details = TRUE},
    .hides_output = "the report lacks their system-out",
    .claims = junit_claims,
    .feed = junit_feed,
    .finish = junit_finish,
};
