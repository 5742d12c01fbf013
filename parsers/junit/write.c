/* Writes a suite as JUnit XML. libxml2 escapes markup but lets illegal characters through, so every
 * string is cleaned here. The order of a case's children is the one that Surefire's schema wants.
 */
#include "mpitally/junit.h"

#include <libxml/parser.h>
#include <libxml/xmlwriter.h>
#include <string.h>

#include "mpitally/util/error.h"
#include "mpitally/util/text.h"
#include "parsers/junit/names.h"

/* Jenkins never cuts a failure's text, and GitLab refuses a file over 30 MB. */
#define MAX_REASON_OUTPUT_BYTES (16 * 1024)
#define MAX_MESSAGE_CHARS 1000
#define TIME_BYTES 32
#define NEEDS_ESCAPING "<>&\"\t\n"
#define MAX_SECONDS (365.0 * 24 * 3600)

typedef enum {
    OUTCOME_PASS,
    OUTCOME_FAILURE,
    OUTCOME_ERROR,
    OUTCOME_SKIP,
    OUTCOME_COUNT
} JunitOutcome;

typedef struct {
    const JunitOptions *options;
    const char *name;
    xmlTextWriter *xml;
    JunitNames *names;
    guint outcomes[OUTCOME_COUNT];
    double seconds;
    gboolean has_cases;
} Writer;

typedef void (*CaseFunc)(Writer *writer, const Test *test, const JunitNote *note);

static void open_element(Writer *writer, const char *name)
{
    xmlTextWriterStartElement(writer->xml, BAD_CAST name);
}

static void close_element(Writer *writer)
{
    xmlTextWriterEndElement(writer->xml);
}

static void write_attribute(Writer *writer, const char *name, const char *value)
{
    g_autofree char *cleaned = value && text_is_clean(value, -1) ? NULL : text_clean(value, -1);
    xmlTextWriterWriteAttribute(writer->xml, BAD_CAST name, BAD_CAST(cleaned ? cleaned : value));
}

static void write_count(Writer *writer, const char *name, guint count)
{
    xmlTextWriterWriteFormatAttribute(writer->xml, BAD_CAST name, "%u", count);
}

static const char *format_time(char text[TIME_BYTES], double seconds)
{
    guint64 ms = seconds > 0 ? (guint64)(MIN(seconds, MAX_SECONDS) * 1000 + 0.5) : 0;

    snprintf(text, TIME_BYTES, "%u.%03u", (guint)(ms / 1000), (guint)(ms % 1000));
    return text;
}

static void write_time(Writer *writer, double seconds)
{
    char text[TIME_BYTES];

    write_attribute(writer, "time", format_time(text, seconds));
}

static void write_text(Writer *writer, const char *text)
{
    g_autofree char *clean = text_clean(text, -1);
    xmlTextWriterWriteString(writer->xml, BAD_CAST clean);
}

static void write_output(Writer *writer, const Test *test)
{
    if (!test->evidence || !test->evidence->output || !*test->evidence->output)
        return;
    open_element(writer, "system-out");
    write_text(writer, test->evidence->output);
    close_element(writer);
}

/* A test that passed has no failure to hold them. */
static void write_diagnoses(Writer *writer, const Test *test)
{
    if (test_status_is_bad(test->status) || !test->evidence || !test->evidence->diagnoses)
        return;
    g_autofree char *text = diagnoses_describe(test->evidence->diagnoses);
    open_element(writer, "system-err");
    write_text(writer, text);
    close_element(writer);
}

static const Evidence *evidence_of(const Test *test)
{
    static const Evidence none = {0};
    return test->evidence ? test->evidence : &none;
}

static char *message_of(const Test *test, const char *prefix)
{
    const Evidence *evidence = evidence_of(test);
    const char *message = evidence->message ? evidence->message : evidence->cause;

    if (!message)
        message = test_status_name(test->status);
    if (!prefix || !*prefix)
        return g_strdup(message);
    const char *gap = g_str_has_suffix(prefix, " ")              ? ""
                      : strchr(":]", prefix[strlen(prefix) - 1]) ? " "
                                                                 : ": ";
    return g_strconcat(prefix, gap, message, NULL);
}

/* GitLab shows only a failure's text, so all that is known goes there. */
static void write_reason(Writer *writer, const Test *test, const char *prefix)
{
    const Evidence *evidence = evidence_of(test);
    g_autofree char *message = message_of(test, prefix);
    g_autoptr(GString) text = g_string_new(message);

    if (evidence->ranks_failed && evidence->ranks_failed->len > 0) {
        g_autofree char *ranks = text_ranks(evidence->ranks_failed);
        g_string_append_printf(text, "\non rank%s %s", evidence->ranks_failed->len > 1 ? "s" : "",
                               ranks);
    }
    if (evidence->file)
        g_string_append_printf(text, "\nat %s", evidence->file);
    if (evidence->file && evidence->line > 0)
        g_string_append_printf(text, ":%d", evidence->line);
    if (evidence->exit_code)
        g_string_append_printf(text, "\nexit status %d", evidence->exit_code);
    if (evidence->seed)
        g_string_append_printf(text, "\nseed %s", evidence->seed);
    g_autofree char *recorded = evidence_describe_launch(evidence);
    if (recorded)
        g_string_append_printf(text, "\n\n%s", recorded);
    if (evidence->stacks && !evidence_message_is_diagnosis(evidence))
        g_string_append_printf(text, "\n\n%s", evidence->stacks);
    if (evidence->output && *evidence->output) {
        g_autofree char *output = text_clip(evidence->output, -1, MAX_REASON_OUTPUT_BYTES);
        g_string_append_printf(text, "\n\n%s", output);
    }
    write_text(writer, text->str);
}

static void write_message(Writer *writer, const char *message)
{
    g_autofree char *line = text_line(message, -1, MAX_MESSAGE_CHARS);
    write_attribute(writer, "message", line);
}

static void open_failure(Writer *writer, const char *element, const Test *test, const char *prefix)
{
    g_autofree char *message = message_of(test, prefix);
    const char *cause = evidence_of(test)->cause;

    open_element(writer, element);
    write_message(writer, message);
    write_attribute(writer, "type", cause ? cause : test_status_name(test->status));
}

static void write_failure(Writer *writer, const char *element, const Test *test, const char *prefix)
{
    open_failure(writer, element, test, prefix);
    write_reason(writer, test, prefix);
    close_element(writer);
}

/* Jenkins ignores flakyError and rerunError, so a crashed try is written as a failure too. */
static void write_try(Writer *writer, const char *element, const Test *test)
{
    if (!test_status_is_bad(test->status))
        return;
    open_failure(writer, element, test, NULL);
    open_element(writer, "stackTrace");
    write_reason(writer, test, NULL);
    close_element(writer);
    close_element(writer);
}

static void write_reruns(Writer *writer, const char *element, const JunitNote *note)
{
    for (guint i = 0; note->reruns && i < note->reruns->len; i++)
        write_try(writer, element, note->reruns->pdata[i]);
}

static void write_skipped(Writer *writer, const Test *test, const JunitNote *note)
{
    const char *reason = evidence_of(test)->message;
    g_autofree char *expected = NULL;

    if (note->skip_reason)
        reason = note->skip_reason;
    else if (test->status == TEST_XFAIL)
        reason = expected = g_strconcat("expected failure", reason ? ": " : NULL, reason, NULL);
    open_element(writer, "skipped");
    if (reason)
        write_message(writer, reason);
    if (test_status_is_bad(test->status))
        write_reason(writer, test, note->prefix);
    close_element(writer);
}

static JunitOutcome outcome_of(const Test *test, const JunitNote *note)
{
    if (note->skip_reason || test->status == TEST_SKIPPED || test->status == TEST_XFAIL)
        return OUTCOME_SKIP;
    if (note->flaky || !test_status_is_bad(test->status))
        return OUTCOME_PASS;
    return test->status == TEST_ERROR ? OUTCOME_ERROR : OUTCOME_FAILURE;
}

static void count_case(Writer *writer, const Test *test, const JunitNote *note)
{
    writer->outcomes[outcome_of(test, note)]++;
    if (test->seconds > 0)
        writer->seconds += test->seconds;
}

static void write_case(Writer *writer, const Test *test, const JunitNote *note)
{
    const char *name = NULL;
    const char *classname = junit_names_take(writer->names, test, &name);

    /* Nearly every case. The writer's twenty calls for one would halve the speed. */
    if (writer->has_cases && test->status == TEST_PASSED && !test->evidence && !note->skip_reason &&
        !note->reruns && !strpbrk(classname, NEEDS_ESCAPING) && !strpbrk(name, NEEDS_ESCAPING)) {
        char time[TIME_BYTES];
        g_autofree char *line =
            g_strconcat(" <testcase classname=\"", classname, "\" name=\"", name, "\" time=\"",
                        format_time(time, test->seconds), "\"/>\n", NULL);

        xmlTextWriterWriteRaw(writer->xml, BAD_CAST line);
        return;
    }
    writer->has_cases = TRUE;
    open_element(writer, "testcase");
    write_attribute(writer, "classname", classname);
    write_attribute(writer, "name", name);
    write_time(writer, test->seconds);
    switch (outcome_of(test, note)) {
    case OUTCOME_FAILURE:
        write_failure(writer, "failure", test, note->prefix);
        write_reruns(writer, "rerunFailure", note);
        break;
    case OUTCOME_ERROR:
        write_reruns(writer, "rerunFailure", note);
        write_failure(writer, "error", test, note->prefix);
        break;
    case OUTCOME_SKIP:
        write_skipped(writer, test, note);
        break;
    default:
        write_try(writer, "flakyFailure", test);
        write_reruns(writer, "flakyFailure", note);
    }
    write_output(writer, test);
    write_diagnoses(writer, test);
    close_element(writer);
}

static void each_case(Writer *writer, const Suite *suite, CaseFunc func)
{
    const JunitNote no_note = {0};
    gboolean any_bad = suite->unnamed[TEST_FAILED] || suite->unnamed[TEST_ERROR];

    for (guint i = 0; i < suite->tests->len; i++) {
        const Test *test = suite->tests->pdata[i];
        JunitNote note = {0};
        if (writer->options->annotate)
            writer->options->annotate(test, &note, writer->options->data);
        any_bad |= test_status_is_bad(test->status);
        func(writer, test, &note);
    }
    for (int status = 0; status < TEST_STATUS_COUNT; status++) {
        for (guint i = 0; i < suite->unnamed[status]; i++) {
            char name[48];
            g_snprintf(name, sizeof name, "unnamed %s %u", test_status_name(status), i + 1);
            func(writer, &(Test){.group = "", .name = name, .status = status}, &no_note);
        }
    }
    /* JUnit has no other way to say that the rest of the suite never ran. */
    if (!suite->finished && !any_bad) {
        Evidence evidence = {.message = "the suite did not reach its end", .cause = "unfinished"};
        func(writer, &(Test){"", "(unfinished)", &evidence, -1, TEST_ERROR, TRUE}, &no_note);
    }
}

static void write_properties(Writer *writer)
{
    const char *const *pair = writer->options->properties;

    if (!pair || !pair[0])
        return;
    open_element(writer, "properties");
    for (; pair[0]; pair += 2) {
        open_element(writer, "property");
        write_attribute(writer, "name", pair[0]);
        write_attribute(writer, "value", pair[1]);
        close_element(writer);
    }
    close_element(writer);
}

static void open_suite(Writer *writer)
{
    const JunitOptions *options = writer->options;
    const guint *outcomes = writer->outcomes;

    open_element(writer, "testsuite");
    write_attribute(writer, "name", writer->name);
    write_count(writer, "tests",
                outcomes[OUTCOME_PASS] + outcomes[OUTCOME_FAILURE] + outcomes[OUTCOME_ERROR] +
                    outcomes[OUTCOME_SKIP]);
    write_count(writer, "failures", outcomes[OUTCOME_FAILURE]);
    write_count(writer, "errors", outcomes[OUTCOME_ERROR]);
    write_count(writer, "skipped", outcomes[OUTCOME_SKIP]);
    write_time(writer, options->seconds < 0 ? writer->seconds : options->seconds);

    g_autoptr(GDateTime) started =
        options->started_ms > 0 ? g_date_time_new_from_unix_utc(options->started_ms / 1000) : NULL;
    if (started) {
        g_autofree char *timestamp = g_date_time_format(started, "%Y-%m-%dT%H:%M:%SZ");
        write_attribute(writer, "timestamp", timestamp);
    }
}

/* Never fails, because libxml2 would print the error itself. The stream remembers it. */
static int write_to_stream(void *out, const char *bytes, int len)
{
    fwrite(bytes, 1, len, out);
    return len;
}

gboolean junit_write_element(const Suite *suite, const JunitOptions *options, FILE *out,
                             GError **error)
{
    for (int status = 0; status < TEST_STATUS_COUNT; status++) {
        if (suite->unnamed[status] > RESULT_MAX_TESTS)
            return error_input(error, "the suite counts more than the limit of 5,000,000 tests");
    }
    const char *name = options->name && *options->name ? options->name : "tests";
    g_autoptr(JunitNames) names = junit_names_new(name, options->class_prefix);
    Writer writer = {.options = options, .name = name, .names = names};

    xmlInitParser();
    writer.xml = xmlNewTextWriter(xmlOutputBufferCreateIO(write_to_stream, NULL, out, NULL));
    if (!writer.xml)
        g_error("out of memory");
    xmlTextWriterSetIndent(writer.xml, 1);
    each_case(&writer, suite, count_case);
    open_suite(&writer);
    write_properties(&writer);
    each_case(&writer, suite, write_case);
    close_element(&writer);
    xmlFreeTextWriter(writer.xml);
    if (fflush(out) != 0 || ferror(out))
        return error_errno(error, "cannot write the JUnit report");
    return TRUE;
}

gboolean junit_write(const Suite *suite, const JunitOptions *options, FILE *out, GError **error)
{
    fputs("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n", out);
    return junit_write_element(suite, options, out, error);
}
