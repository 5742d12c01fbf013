/* The grammar of single lines of pytest's console. */
#pragma once

#include "mpitally/result.h"
#include "parsers/util/span.h"

typedef struct {
    TestStatus status;
    gboolean counts; /* FALSE for a try that is rerun, and for a subtest that went well */
    Span reason;
    int percent; /* of the progress after it, or -1 */
    const char *start;
    const char *end;
} PytestOutcome;

/* The title between two runs of that character: "==== FAILURES ====". */
gboolean pytest_scan_rule(Span line, char rule, Span *title);
/* "3 failed, 8 passed, 2 errors in 0.48s", to which counts is set. */
gboolean pytest_scan_totals(Span text, gint64 counts[TEST_STATUS_COUNT]);
/* "..F.s    [ 40%]" alone, as -q prints it. */
gboolean pytest_is_dots(Span line);
/* Ranks that share a stream start their lines in the middle of each other's. Returns where the next
 * such line starts in text, or NULL: a heading, a line of the short summary, or the id of a test
 * in one of the files, which are NULL-terminated. */
const char *pytest_find_seam(Span text, char *const *files);
/* A node id, "tests/test_io.py::TestFile::test_open[a b]", and what follows it in *cursor. */
gboolean pytest_scan_id(const char **cursor, Span *group, Span *name);
/* An outcome's word at the cursor, with the parameters that a subtest's has. */
gboolean pytest_scan_word(const char **cursor, PytestOutcome *outcome);
/* The first outcome in text that is followed by the progress, another outcome or the line's end. */
gboolean pytest_find_outcome(const char *text, PytestOutcome *outcome);
