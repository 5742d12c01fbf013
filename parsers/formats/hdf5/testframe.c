/* HDF5's test frame. A test has passed when the next starts and no check failed in it. The frame's
 * own counts miss VRFY, so they can fail a test but never clear one. Only rank 0 prints names, and
 * another rank's file can be read before or after it: a VRFY that aborts the job is therefore given
 * to the test that started last of all. */
#include "parsers/formats/hdf5/hdf5.h"

#define RUN "Testing  -- "
#define SKIP "Skipping -- "
#define VRFY "VRFY ("
#define MAX_ABORTS 4096

typedef struct {
    char *check;
    int rank;
} Abort;

static void abort_free(gpointer data)
{
    g_free(((Abort *)data)->check);
    g_free(data);
}

/* "Testing  -- Dataspace coordinates (coords) " */
static gboolean scan_title(const char *at, Span *name)
{
    if (!scan_text(&at, RUN) && !scan_text(&at, SKIP))
        return FALSE;
    Span title = span_trim(span_of(at));
    const char *open = span_ends(title, ")") ? memrchr(title.text, '(', title.len) : NULL;

    *name = open ? span_between(open + 1, title.text + title.len - 1) : title;
    return TRUE;
}

/* "Proc 0: *** MPIO File size range test...", which names a test where there is no frame. */
static gboolean scan_banner(const Hdf5Frame *frame, const char *at, Span *name)
{
    int rank = 0;

    if ((frame && frame->titled) || !scan_text(&at, "Proc ") || !scan_number(&at, &rank) ||
        !scan_text(&at, ": *** "))
        return FALSE;
    *name = span_trim(span_of(at));
    const char *ending = span_ends(*name, "...") ? "..." : " SKIPPED.";
    if (!span_ends(*name, ending))
        return FALSE;
    name->len -= strlen(ending);
    return TRUE;
}

gboolean hdf5_frame_sniff(const Hdf5Frame *frame, const char *text)
{
    Span name;
    return scan_title(text, &name) || scan_banner(frame, text, &name);
}

void hdf5_frame_leave(Hdf5Frame *frame, Hdf5FrameRank *own, int rank)
{
    if (!own->running)
        return;
    if (own->failed || own->running->mark)
        builder_keep_output(frame->builder, rank, own->running);
    builder_result(frame->builder, rank, own->running, TEST_PASSED);
    own->running = NULL;
    own->failed = FALSE;
}

/* Both kinds of check end in "line  108 in FILE". A case's mark says that it has failed. */
static void fail_check(Hdf5Frame *frame, TestCase *item, const char *check, int rank)
{
    const char *at = g_strrstr(check, " line ");
    Span message = span_of(check);
    int number = 0;

    if (!item)
        item = builder_problem(frame->builder, "(failed check)", "check", "%s", "");
    if (at) {
        Span before = span_between(check, at);
        at += strlen(" line ");
        scan_blanks(&at);
        if (scan_number(&at, &number) && scan_text(&at, " in ")) {
            builder_place(item, span_trim(span_of(at)), number);
            message = (Span){check, before.len - (span_ends(before, " at") ? strlen(" at") : 0)};
        }
    }
    builder_overrule(frame->builder, item,
                     test_is_synthetic(item->test) ? TEST_ERROR : TEST_FAILED);
    builder_message(item, message);
    builder_blame(item, rank);
    item->mark = TRUE;
    frame->failures++;
}

static void settle_check(Hdf5Frame *frame, Hdf5FrameRank *own, int rank, gboolean aborted)
{
    g_autofree char *check = g_steal_pointer(&own->check);

    if (aborted && (!frame->aborts || frame->aborts->len < MAX_ABORTS)) {
        Abort *entry = g_new0(Abort, 1);
        *entry = (Abort){g_steal_pointer(&check), rank};
        if (!frame->aborts)
            frame->aborts = g_ptr_array_new_with_free_func(abort_free);
        g_ptr_array_add(frame->aborts, entry);
        frame->failures++;
        return;
    }
    fail_check(frame, own->suspect, check, rank);
    if (own->suspect)
        builder_append(own->suspect, span_of(check));
}

static void read_check(Hdf5Frame *frame, Hdf5FrameRank *own, const Line *line, const char *check)
{
    int rank = own->reporter ? own->reporter - 1 : line->rank;

    own->reporter = 0;
    if (!own->running && line->rank != PARSER_MIXED) {
        own->check = g_strdup(check);
        own->suspect = frame->last;
        return;
    }
    fail_check(frame, own->running, check, rank);
    own->failed = own->running != NULL;
}

static void fail_by_count(Hdf5Frame *frame, TestCase *item, int errors)
{
    if (!item || errors == 0)
        return;
    if (!item->mark) {
        g_autofree char *message = g_strdup_printf("errors counted by the test frame: %d", errors);
        builder_overrule(frame->builder, item, TEST_FAILED);
        builder_message(item, span_of(message));
    }
    item->mark = TRUE;
    frame->failures++;
}

/* "          coords     67 Dataspace coordinates", from -summary. */
static void read_row(Hdf5Frame *frame, const char *at)
{
    int errors = 0;

    scan_blanks(&at);
    Span name = {at, strcspn(at, " ")};
    at += name.len;
    if (scan_blanks(&at) && scan_number(&at, &errors))
        fail_by_count(frame, builder_find(frame->builder, span_of(frame->group), name), errors);
}

static void read_title(Hdf5Frame *frame, Hdf5FrameRank *own, const Line *line, Span name)
{
    hdf5_frame_leave(frame, own, line->rank);

    TestCase *item = builder_case(frame->builder, span_of(frame->group), name);
    frame->titled |= !text_starts(line->text, "Proc ");
    if (text_starts(line->text, SKIP) ||
        span_ends(span_trim((Span){line->text, line->len}), " SKIPPED.")) {
        builder_result(frame->builder, line->rank, item, TEST_SKIPPED);
        return;
    }
    builder_start(frame->builder, line->rank, item);
    own->running = frame->last = item;
}

/* Some tests count an error with only a message of their own. The library's stacks are indented. */
static void note_complaint(Hdf5Frame *frame, TestCase *item, const char *text)
{
    if (text[0] == ' ' || text[0] == '*' || !(strstr(text, " Failed") || strstr(text, " failed")))
        return;
    if (!frame->complaints)
        frame->complaints = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    if (!g_hash_table_contains(frame->complaints, item))
        g_hash_table_insert(frame->complaints, item, g_strdup(text));
}

void hdf5_frame_use_complaints(Hdf5Frame *frame, const char *outcome)
{
    g_autoptr(GHashTable) complaints = g_steal_pointer(&frame->complaints);
    GHashTableIter iter;
    gpointer item;
    gpointer text;

    if (!complaints || !outcome)
        return;
    for (g_hash_table_iter_init(&iter, complaints); g_hash_table_iter_next(&iter, &item, &text);) {
        fail_check(frame, item, text, PARSER_MIXED);
        builder_append(item, span_of(text));
        builder_append(item, span_of(outcome));
    }
}

gboolean hdf5_frame_line(Hdf5Frame *frame, Hdf5FrameRank *own, const Line *line)
{
    const char *at = line->text;
    Span name;
    int number = 0;

    if (own->check)
        settle_check(frame, own, line->rank, text_starts(at, "aborting MPI process"));
    if (scan_title(at, &name) || scan_banner(frame, at, &name)) {
        read_title(frame, own, line, name);
        return TRUE;
    }
    if (own->in_table && at[strspn(at, " ")] != '\0') {
        read_row(frame, at);
        return TRUE;
    }
    own->in_table = text_starts(at, "Name of Test     Errors");
    if (scan_text(&at, "There were ") && scan_number(&at, &number) && text_starts(at, " errors")) {
        fail_by_count(frame, own->running, number);
    } else if ((at = strstr(line->text, ": *** ")) && strstr(at, " ERROR ***")) {
        at = strstr(line->text, "Proc ");
        if (at && scan_text(&at, "Proc ") && scan_number(&at, &number) && number < G_MAXINT)
            own->reporter = number + 1;
    } else if (((at = strstr(line->text, VRFY)) && strstr(at, ") failed at line ")) ||
               (own->reporter && (at = strstr(line->text, "Assertion ("))) ||
               (at = strstr(line->text, "*** UNEXPECTED "))) {
        read_check(frame, own, line, at + strspn(at, "* "));
    } else if (own->running || (line->rank != PARSER_MIXED && frame->last)) {
        note_complaint(frame, own->running ? own->running : frame->last, line->text);
    }
    return FALSE;
}

void hdf5_frame_finish_rank(Hdf5Frame *frame, Hdf5FrameRank *own, int rank)
{
    if (own->check)
        settle_check(frame, own, rank, TRUE);
    if (own->running && own->running->mark)
        builder_keep_output(frame->builder, rank, own->running);
}

void hdf5_frame_finish(Hdf5Frame *frame)
{
    for (guint i = 0; frame->aborts && i < frame->aborts->len; i++) {
        Abort *entry = frame->aborts->pdata[i];
        fail_check(frame, frame->last, entry->check, entry->rank);
        if (frame->last)
            builder_append(frame->last, span_of(entry->check));
    }
    g_clear_pointer(&frame->aborts, g_ptr_array_unref);
}
