/* The grammar of single lines of HDF5's test programs. */
#include "parsers/formats/hdf5/line.h"

#include "parsers/diagnose/launcher_errors.h"

static const struct {
    const char *word;
    TestStatus status;
} outcomes[] = {{"*FAILED*", TEST_FAILED},
                {" PASSED", TEST_PASSED},
                {" -SKIP-", TEST_SKIPPED},
                {"*WARNING*", TEST_PASSED}};

/* Only a failure counts in mid-line. */
const char *hdf5_find_outcome(Span text, TestStatus *status)
{
    while (text.len && text.text[text.len - 1] == ' ')
        text.len--;
    for (gsize i = 0; i < G_N_ELEMENTS(outcomes); i++) {
        const char *word = outcomes[i].word;
        const char *at = i == 0                  ? span_find(text, word)
                         : span_ends(text, word) ? text.text + text.len - strlen(word)
                                                 : NULL;
        if (at) {
            *status = outcomes[i].status;
            return at;
        }
    }
    return NULL;
}

/* Spaces that reach past the title's columns are a terminal's, and say nothing. */
gboolean hdf5_is_padded(Span line)
{
    return line.len == TITLE_COLUMNS ||
           (line.len > TITLE_COLUMNS &&
            span_trim(span_between(line.text + TITLE_COLUMNS, line.text + line.len)).len > 0);
}

/* A title that fills its columns is followed directly by whatever comes next. */
const char *hdf5_title_end(Span line)
{
    const char *end = line.text + line.len;
    TestStatus status;
    const char *outcome = hdf5_find_outcome(line, &status);
    const char *diagnosis = span_find(line, DIAGNOSIS);

    end = outcome ? outcome : end;
    end = diagnosis && diagnosis < end ? diagnosis : end;
    if (end - line.text <= TITLE_COLUMNS)
        return end;
    const char *edge = line.text + TITLE_COLUMNS;
    if (edge[-1] == ' ' && edge[-2] == ' ')
        return edge;

    const char *message = launch_error_find_start(edge, end - edge);
    end = message ? message : end;
    const char *gap = span_find(span_between(edge - 1, end), "    ");
    return gap ? gap : end;
}

/* Each program words its last line in its own way: "***** 2 LINK TESTS FAILED! *****",
 * "***PHDF5 tests detected 1 errors***", "!!! 67 Error(s) were detected !!!". */
gboolean hdf5_is_bad_ending(Span text)
{
    if (span_starts(text, "!!! "))
        return span_find(text, " Error(s) were detected") != NULL;
    if (!span_starts(text, "***") || !span_ends(text, "***"))
        return FALSE;
    return span_find(text, " FAILED") || span_find(text, " FAILURE") ||
           span_find(text, " detected ") || span_find(text, "tests failed");
}

/* "All link tests passed.", "PHDF5 tests finished with no errors" */
gboolean hdf5_is_good_ending(Span text)
{
    if (span_starts(text, "All "))
        return span_find(text, " passed") || span_find(text, " were successful");
    return span_starts(text, "Test passed with the ") ||
           span_ends(text, " finished with no errors") ||
           span_ends(text, " finished with no failures");
}
