/* The lines that are no harness's own.
 *
 * A recipe of make that fails is explained only by a test that failed since the last such recipe.
 * The makes around it then fail too, each at a lower level, which needs no explanation. */
#include "parsers/stream/outside.h"

#include "mpitally/util/text.h"
#include "parsers/diagnose/launcher_errors.h"
#include "parsers/diagnose/output.h"
#include "parsers/formats/make_dirs.h"

#define STRETCH_BYTES (16 * 1024)
/* A launcher's message of several lines may lie across two stretches. */
#define OVERLAP_BYTES 1024
#define MAX_MESSAGE_CHARS 500
#define MAX_MAKE_FAILURES 1000

static void make_failure_free(gpointer data)
{
    MakeFailure *failure = data;

    g_free(failure->target);
    g_free(failure->file);
    g_free(failure);
}

void outside_init(Outside *outside)
{
    *outside = (Outside){.recent = g_string_new(NULL),
                         .make_level = -1,
                         .make_failures = g_ptr_array_new_with_free_func(make_failure_free)};
}

static void search_recent(Outside *outside)
{
    GString *recent = outside->recent;
    g_autofree char *text = text_clean(recent->str, (gssize)recent->len);
    g_auto(LaunchError) found = {0};

    if (launch_error_read(&found, text)) {
        bounded_buffer_add(&outside->after, recent->str, recent->len);
        g_string_truncate(recent, 0);
    }
    if (recent->len > OVERLAP_BYTES)
        g_string_erase(recent, 0,
                       strchrnul(recent->str + recent->len - OVERLAP_BYTES, '\n') - recent->str);
}

/* "[Makefile:12: check] Error 2", or before make 4.2 "[check] Error 2". */
static Span read_target(const char *at)
{
    const char *end = strrchr(at, ']');
    const char *colon = end ? g_strrstr_len(at, end - at, ": ") : NULL;

    return end ? span_between(colon ? colon + 2 : at + 1, end) : SPAN_NONE;
}

/* Whether target has nothing more to do after first, which failed. Only generated makefiles are
 * known well enough. */
static MakeProgress progress_at(const Outside *outside, Span target)
{
    static const char *const automake[] = {"test-suite.log", "check-TESTS", "check-am", "check",
                                           NULL};
    g_autofree char *name = g_strndup(target.text, target.len);
    const char *first = outside->first_target;
    gboolean by_automake = g_str_equal(first, automake[0]) || g_str_equal(first, automake[1]);

    if (by_automake && !outside->has_more_goals && outside->progress != MAKE_STOPPED) {
        if (g_str_equal(name, "check-recursive"))
            return MAKE_LEFT_FOLDERS;
        if (g_strv_contains(automake, name))
            return outside->progress;
    }
    if (scan_text(&first, "CMakeFiles/") &&
        (text_starts(name, "CMakeFiles/") || g_str_equal(name, first)))
        return outside->progress;
    return g_str_equal(name, "test") && g_str_equal(first, name) &&
                   outside->progress != MAKE_STOPPED
               ? MAKE_STOPPED_UNLESS_CTEST
               : MAKE_STOPPED;
}

/* place is "Makefile:12: ", or empty for a make that gives none; NULL if the recipe never ran. */
static void add_make_failure(Outside *outside, Span target, const char *place)
{
    if (outside->make_failures->len == MAX_MAKE_FAILURES) {
        outside->left_folders = TRUE;
        return;
    }
    MakeFailure *failure = g_new(MakeFailure, 1);
    const char *colon = place && place < target.text ? strchr(place, ':') : NULL;

    *failure =
        (MakeFailure){.target = text_line(target.text, (gssize)target.len, MAX_MESSAGE_CHARS),
                      .never_ran = !place};
    if (colon && scan_text(&colon, ":") && scan_number(&colon, &failure->line))
        failure->file = text_line(place, (gssize)strcspn(place, ":"), MAX_MESSAGE_CHARS);
    g_ptr_array_add(outside->make_failures, failure);
}

static void take_make_error(Outside *outside, const Line *line, const char *at, guint64 failures)
{
    const char *digits = memchr(line->text, '[', at - line->text);
    Span target = *at == '[' ? read_target(at) : SPAN_NONE;
    int level = 0;

    if (digits && scan_text(&digits, "["))
        scan_number(&digits, &level);
    if (level >= outside->make_level || target.len == 0) {
        if ((failures == outside->failures || target.len == 0) && !outside->make_error)
            outside->make_error = text_line(line->text, (gssize)line->len, MAX_MESSAGE_CHARS);
        outside->left_folders |= outside->progress == MAKE_LEFT_FOLDERS;
        outside->failures = failures;
        outside->progress = MAKE_WENT_ON;
        g_free(outside->first_target);
        outside->first_target = g_strndup(target.text, target.len);
    }
    if (target.len > 0)
        add_make_failure(outside, target, at + 1);
    outside->make_level = level;
    outside->progress = progress_at(outside, target);
}

static void take_make_line(Outside *outside, const Line *line, const char *at, guint64 failures)
{
    const char *rest = text_starts(at, "Target ") ? strstr(at, "' not remade because") : NULL;

    if (rest && rest > at + strlen("Target '")) {
        outside->progress = MAKE_WENT_ON; /* only -k says so */
        add_make_failure(outside, span_between(at + strlen("Target '"), rest), NULL);
    } else if (scan_text(&at, "*** ") &&
               (*at == '[' || text_starts(at, "No rule") || g_str_has_suffix(at, "Stop.")) &&
               !g_str_has_suffix(at, "(ignored)"))
        take_make_error(outside, line, at, failures);
}

void outside_line(Outside *outside, const Line *line, guint64 failures)
{
    const char *message = make_message(line->text);

    if (message)
        take_make_line(outside, line, message, failures);
    else if (strstr(line->text, "make  check-TESTS"))
        outside->has_more_goals = strstr(line->text, " check-TESTS ") != NULL;
    else if (!outside->compiler_error && output_is_compiler_error(line->text))
        outside->compiler_error = text_line(line->text, (gssize)line->len, MAX_MESSAGE_CHARS);

    if (!outside->had_run) {
        bounded_buffer_add_line(&outside->before, line->text, line->len);
        return;
    }
    g_string_append_c(g_string_append_len(outside->recent, line->text, (gssize)line->len), '\n');
    if (outside->recent->len >= STRETCH_BYTES)
        search_recent(outside);
}

void outside_finish(Outside *outside, LogText *log)
{
    bounded_buffer_add(&outside->after, outside->recent->str, outside->recent->len);
    log->before = &outside->before;
    /* Where no run ever had the log to itself, what came after the harness is among the rest. */
    log->after = outside->had_run ? &outside->after : &outside->before;
    log->compiler_error = outside->compiler_error;
    log->make_error = outside->make_error;
    log->make_progress = outside->left_folders ? MAKE_STOPPED : outside->progress;
}

void outside_clear(Outside *outside)
{
    bounded_buffer_clear(&outside->before);
    bounded_buffer_clear(&outside->after);
    g_string_free(outside->recent, TRUE);
    g_free(outside->first_target);
    g_free(outside->compiler_error);
    g_free(outside->make_error);
    g_ptr_array_unref(outside->make_failures);
}
