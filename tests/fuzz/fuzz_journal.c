/* The agent's files. A journal comes mostly from inside the sandbox, so any bytes must do no harm
 * and be green only if they say that the step was done. The same bytes are tried as a step file. */
#include <stdint.h>
#include <string.h>

#include "mpitally/util/files.h"
#include "runner/journal/invocation.h"

/* The agent is not in the library. NOLINTNEXTLINE(bugprone-suspicious-include) */
#include "runner/agent/step_file.c"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static char *scratch;

static void remove_scratch(void)
{
    files_remove_tree(scratch, NULL);
}

static void make_scratch(void)
{
    scratch = g_dir_make_tmp("fuzz-journal-XXXXXX", NULL);
    g_autofree char *logs = g_build_filename(scratch, "logs", "1", NULL);

    g_assert(files_make_dir(logs, NULL));
    atexit(remove_scratch);
}

static void read_as(const char *bytes, gsize len, int ranks, char *run, char *report)
{
    char *programs[] = {run ? NULL : "t/*", NULL};
    char *reports[] = {report, NULL};
    SuiteSpec spec = {
        .name = "s", .run = run, .programs = programs, .format = "auto", .reports = reports};
    g_autoptr(LogWriter) log = log_writer_new(scratch, 1);
    g_autoptr(Recording) recording = recording_new(&(RecordingOptions){.root = "/var/tmp/work"});
    JournalOptions options = {.suite = &spec,
                              .is_test = TRUE,
                              .ranks = ranks,
                              .folder = "/var/tmp/lab/jobs/1/host",
                              .log = log,
                              .recording = recording};
    g_autoptr(Journal) journal = journal_new(&options);
    g_auto(Peek) peek = {0};

    peek_init(&peek);
    if (!journal_feed(journal, bytes, len, NULL))
        return;
    journal_peek(journal, &peek);

    g_autoptr(Suite) suite = journal_finish(journal);
    const JournalState *state = journal_state(journal);
    gboolean was_ok = suite_ok(suite);
    g_free(recording_lookup_script(recording, suite));
    recording_explain(recording, bytes, suite);
    g_assert(was_ok || !suite_ok(suite));
    g_assert(!suite_ok(suite) || (state->ready && state->done && !state->stop));
    for (guint i = 0; i < suite->tests->len; i++) {
        const Evidence *evidence = ((const Test *)suite->tests->pdata[i])->evidence;

        if (evidence) {
            g_assert(!evidence->message || g_utf8_validate(evidence->message, -1, NULL));
            g_assert(!evidence->stacks || g_utf8_validate(evidence->stacks, -1, NULL));
        }
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autoptr(GString) copy = g_string_new_len((const char *)data, (gssize)size);
    Bytes step = {copy->str, copy->len, copy->len + 1};

    if (!scratch)
        make_scratch();
    read_as(copy->str, size, 2, NULL, NULL);
    read_as(copy->str, size, 2, "script", NULL);
    read_as(copy->str, size, 0, "script", "r.xml");

    STEP_EACH (value, &step, "env")
        g_assert(value + strlen(value) <= copy->str + size);
    g_assert(step_number(&step, "ranks") >= 0);
    return 0;
}
