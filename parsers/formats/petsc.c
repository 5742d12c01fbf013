/* PETSc's harness, which SLEPc and others use too. It looks like TAP, but has no numbers and no
 * plan, and ends with a summary. Running a program and comparing its output ("diff-name") are a
 * test each. make exits 0 whatever the tests do. */
#include "parsers/formats/format.h"

typedef struct {
    SuiteBuilder *builder;
    TestCase *failed; /* whose output follows, as comments */
    int passes;       /* in this run */
    int failures;
} Petsc;

typedef struct {
    gboolean ok;
    Span name;
    const char *comment;
} PetscResult;

/* " ok name", " ok name # SKIP why" or "not ok name # Error code: 63" */
static gboolean scan_result(const char *at, PetscResult *result)
{
    result->ok = scan_text(&at, " ok ");
    if (!result->ok && !scan_text(&at, "not ok "))
        return FALSE;
    result->name = (Span){at, strcspn(at, " ")};
    at += result->name.len;
    if (result->name.len == 0 || !g_ascii_isalpha(*result->name.text) ||
        (*at && !scan_text(&at, " # ")))
        return FALSE;
    result->comment = at;
    return TRUE;
}

/* "# success 4/5 tests (80.0%)" */
static gboolean scan_total(const char *at, const char *label, int *count)
{
    int total;

    return scan_text(&at, label) && scan_number(&at, count) && scan_text(&at, "/") &&
           scan_number(&at, &total) && text_starts(at, " tests (");
}

/* "        TEST arch/tests/counts/name.counts" */
static gboolean scan_start(const Line *line, Span *name)
{
    const char *at = line->text;

    if (!scan_blanks(&at) || !scan_text(&at, "TEST ") || !g_str_has_suffix(at, ".counts"))
        return FALSE;
    *name = span_between(strrchr(at, '/') ? strrchr(at, '/') + 1 : at,
                         line->text + line->len - strlen(".counts"));
    return TRUE;
}

static Confidence petsc_sniff(const Line *line)
{
    PetscResult result;
    Span name;
    int count;

    if (scan_start(line, &name) || scan_total(line->text, "# success ", &count))
        return CONFIDENCE_SURE;
    if (!scan_result(line->text, &result))
        return CONFIDENCE_NONE;
    if (span_starts(result.name, "diff-") || text_starts(result.comment, "Error code: ") ||
        text_starts(result.comment, "Exceeded timeout limit"))
        return CONFIDENCE_SURE;
    return result.ok && span_find(result.name, "-") ? CONFIDENCE_HINT : CONFIDENCE_WAKE;
}

/* make takes the name without the step and the values of a loop. */
static void fail(Petsc *petsc, TestCase *item, const PetscResult *result)
{
    const char *target = item->test->name;
    const char *at = result->comment;
    gboolean hung = text_starts(at, "Exceeded timeout limit");

    builder_result(petsc->builder, PARSER_MIXED, item, hung ? TEST_ERROR : TEST_FAILED);
    if (hung) {
        builder_cause(item, "timeout");
        builder_message(item, span_of(at));
    } else if (scan_text(&at, "Error code: ")) {
        scan_number(&at, &test_evidence(item->test)->exit_code);
    }
    if (scan_text(&target, "diff-") || scan_text(&target, "cmd-") || strchr(target, '+'))
        builder_selector(item, (Span){target, strcspn(target, "+")});
    petsc->failed = item;
    petsc->failures++;
}

static void take_result(Petsc *petsc, const PetscResult *result)
{
    const char *reason = result->comment;

    petsc->failed = NULL;
    if (text_starts(reason, "SKIP Command failed so no diff"))
        return;

    TestCase *item = builder_case(petsc->builder, SPAN_NONE, result->name);
    builder_keep_open(petsc->builder, PARSER_MIXED);
    if (!result->ok) {
        fail(petsc, item, result);
    } else if (scan_text(&reason, "SKIP") || scan_text(&reason, "TODO")) {
        /* Neither is run. */
        builder_result(petsc->builder, PARSER_MIXED, item, TEST_SKIPPED);
        if (item->test->status == TEST_SKIPPED)
            builder_message(item, span_of(reason));
    } else {
        builder_result(petsc->builder, PARSER_MIXED, item, TEST_PASSED);
        petsc->passes++;
    }
}

static void take_output(Petsc *petsc, const char *text)
{
    const char *why = strstr(text, "PETSC ERROR: ");

    builder_append(petsc->failed, span_of(text));
    /* A rule with a title comes first, and then the kind of error. */
    if (why && scan_text(&why, "PETSC ERROR: ") && *why != '-')
        builder_message(petsc->failed, span_of(why));
}

static void petsc_line(gpointer state, const Line *line)
{
    Petsc *petsc = state;
    SuiteBuilder *builder = petsc->builder;
    const char *at = line->text;
    PetscResult result;
    Span name;
    int count;

    if (scan_result(at, &result)) {
        take_result(petsc, &result);
    } else if (scan_start(line, &name)) {
        builder_keep_open(builder, PARSER_MIXED);
    } else if (scan_total(at, "# success ", &count)) {
        /* OUTPUT=1 names only the failures. */
        builder_keep_open(builder, PARSER_MIXED);
        builder_unnamed(builder, TEST_PASSED, MAX(count - petsc->passes, 0));
    } else if (text_starts(at, "# FAILED ")) {
        /* All of the summary that a run of chosen tests prints. */
        builder_end(builder, PARSER_MIXED);
    } else if (scan_total(at, "# failed ", &count)) {
        if (count > petsc->failures)
            builder_problem(builder, "(totals)", "totals",
                            "the summary counts %d failures, but the log names %d", count,
                            petsc->failures);
        *petsc = (Petsc){.builder = builder};
        builder_end(builder, PARSER_MIXED);
    } else if (petsc->failed && scan_text(&at, "#") && !text_starts(at, " retrying ") &&
               !text_starts(at, " -----") && !text_starts(at, "   Summary")) {
        take_output(petsc, at + (*at == '\t'));
    }
}

static gpointer petsc_create(SuiteBuilder *builder)
{
    Petsc *petsc = g_new0(Petsc, 1);

    petsc->builder = builder;
    return petsc;
}

const Format format_petsc = {
    .name = "petsc",
    .traits = {.may_omit_details = TRUE},
    .hides_output = "PETSc's harness never prints it",
    .sniff = petsc_sniff,
    .create = petsc_create,
    .line = petsc_line,
    .destroy = g_free,
};
