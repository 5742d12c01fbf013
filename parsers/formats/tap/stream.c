/* What the readers of TAP and of prove both ask of a stream. */
#include "parsers/formats/tap/tap.h"

gboolean tap_last_is_bad(const TapStream *stream)
{
    return stream->last && test_status_is_bad(stream->last->test->status);
}

void tap_end_notes(TapStream *stream)
{
    if (tap_last_is_bad(stream))
        tap_notes_end(&stream->notes, stream->last);
    stream->last = NULL;
}

char *tap_check_plan(const TapCount *count)
{
    if (count->plans == 0 && count->points > 0)
        return g_strdup("there is no plan, so more tests may have been meant to run");
    if (count->planned != count->points)
        return g_strdup_printf("planned %" G_GUINT64_FORMAT " tests but ran %" G_GUINT64_FORMAT,
                               count->planned, count->points);
    if (!count->unnumbered && count->numbers != count->planned_numbers)
        return g_strdup("the tests' numbers do not match the plan: one is missing or repeated");
    return NULL;
}
