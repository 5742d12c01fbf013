/* HDF5's `make check`, which has a recipe of its own. Each program's log stands between a heading
 * and "Finished testing", which stands for exit status 0. The program is a test, and the
 * group of the tests in it. */
#include "parsers/formats/hdf5/hdf5.h"

gboolean hdf5_make_sniff(const char *text)
{
    return text_starts(text, "===Serial tests in ") || text_starts(text, "===Parallel tests in ");
}

/* "Test log for links", which older versions write as "links  Test Log". */
static gboolean scan_heading(Span text, Span *name)
{
    const char *api = span_find(text, " API: ");
    const char *at = api ? api + strlen(" API: ") : text.text;
    const char *end = text.text + text.len;

    if (!scan_text(&at, "Test log for ")) {
        if (!span_ends(text, " Test Log"))
            return FALSE;
        end -= strlen(" Test Log");
    }
    *name = at < end ? span_trim(span_between(at, end)) : SPAN_NONE;
    return name->len > 0;
}

Hdf5MakeEvent hdf5_make_read(Hdf5Make *make, const Line *line, Span *name)
{
    if (hdf5_make_sniff(line->text)) {
        make->sections += strstr(line->text, " begin ") ? 1 : -(make->sections > 0);
        return HDF5_MAKE_NONE;
    }
    if (make->sections == 0)
        return HDF5_MAKE_NONE;

    Span text = span_trim((Span){line->text, line->len});
    make->ignored |= span_is(text, "*** Error ignored");
    if (scan_heading(text, name))
        return HDF5_MAKE_START;
    return make->program && span_starts(text, "Finished testing ") ? HDF5_MAKE_FINISH
                                                                   : HDF5_MAKE_NONE;
}

void hdf5_make_start(Hdf5Make *make, Hdf5Frame *frame, Span name)
{
    make->program = builder_next(frame->builder, PARSER_MIXED, SPAN_NONE, name);
    make->failures_before = frame->failures;
    frame->group = builder_folder_group(span_of(make->program->test->name));
    frame->titled = FALSE;
    frame->last = NULL;
    builder_start(frame->builder, PARSER_MIXED, make->program);
}

void hdf5_make_leave(Hdf5Make *make, Hdf5Frame *frame, gboolean finished)
{
    TestCase *program = g_steal_pointer(&make->program);

    g_clear_pointer(&frame->group, g_free);
    if (!program)
        return;
    if (finished && !make->ignored) {
        builder_overrule(frame->builder, program, TEST_PASSED);
    } else if (finished || frame->failures > make->failures_before) {
        builder_overrule(frame->builder, program, TEST_FAILED);
        builder_message(program, span_of("the program did not end with status 0"));
    }
    make->ignored = FALSE;
}
