/* Writes a step's progress, and says when the scheduler should read it: at once for a new failure,
 * and otherwise less and less often, since each time may cost a write to the forge. */
#include <string.h>
#include <unistd.h>

#include "mpitally/util/clock.h"
#include "runner/agent_client/session.h"
#include "runner/build_dir_internal.h"

#define FIRST_NEWS_MS 3000

void step_progress_start(StepProgress *progress)
{
    *progress = (StepProgress){.started_ms = clock_steady_ms(), .news_after_ms = FIRST_NEWS_MS};
}

/* Keeps what a line about each needs. Returns a hash of that. */
static guint shorten_failures(const Suite *failures)
{
    guint hash = failures->tests->len;

    for (guint i = 0; i < failures->tests->len; i++) {
        const Test *test = failures->tests->pdata[i];
        Evidence whole = *test->evidence;

        *test->evidence = (Evidence){.message = g_steal_pointer(&whole.message),
                                     .file = g_steal_pointer(&whole.file),
                                     .line = whole.line};
        evidence_clear(&whole);
        hash = hash * 31 + g_str_hash(test->name);
        hash = hash * 31 + g_str_hash(test->evidence->message ? test->evidence->message : "");
    }
    return hash;
}

static void tell_scheduler(const Host *host)
{
    if (host->news_fd >= 0 && write(STDOUT_FILENO, "\n", 1) < 0)
        g_debug("the scheduler is gone, as the end of the input will tell");
}

void step_progress_write(StepProgress *progress, Host *host, const Step *step,
                         const Journal *journal)
{
    BuildProgress now = {.number = host->number, .phase = (char *)step->phase};
    g_auto(Peek) peek = {0};

    peek_init(&peek);
    if (step->earlier)
        peek_add_suite(&peek, step->earlier);
    journal_peek(journal, &peek);
    guint hash = shorten_failures(peek.failures);
    memcpy(now.counts, peek.counts, sizeof now.counts);
    now.planned = step->planned ? step->planned : peek.planned;
    g_ptr_array_add(peek.running, NULL);
    now.running = (GStrv)peek.running->pdata;
    now.failures = peek.failures;
    build_dir_write_progress(host->dir, &now);
    if (hash != progress->failures_hash) {
        seen_tests_save(host, peek.failures);
        tell_scheduler(host);
    }
    progress->failures_hash = hash;
    progress->is_untold = TRUE;
}

void step_progress_tick(StepProgress *progress, const Host *host)
{
    gint64 age_ms = clock_steady_ms() - progress->started_ms;

    if (!progress->is_untold || age_ms < progress->news_after_ms)
        return;
    tell_scheduler(host);
    progress->is_untold = FALSE;
    progress->news_after_ms = age_ms * 2;
}
