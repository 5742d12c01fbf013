/* An attempt's tasks: the build, each suite of its plan, and then retries. Retries go from the last
 * suite to the first, so that undoing one suite's files leaves what the suites before it made. */
#include "bot/scheduler/internal.h"

#include "bot/store/results.h"
#include "bot/util/log.h"

/* How often a job leaves a host on the word of a log alone. */
#define MAX_SUSPICIONS 2

typedef struct {
    int tries;
    int first_task;
    gboolean failed;
} Tally;

static Tally tally_of(const GPtrArray *tries, const SuiteSelection *target)
{
    Tally tally = {0};

    for (guint i = 0; i < tries->len; i++) {
        const TryRow *row = tries->pdata[i];
        if (row->task == 0 || row->ranks != target->ranks || !is(row->suite, target->suite))
            continue;
        if (tally.tries++ == 0)
            tally.first_task = row->task;
        tally.failed |= row->counts[TEST_FAILED] || row->counts[TEST_ERROR];
    }
    return tally;
}

/* A task is kept as a plan of one, in which singles says that its tests run apart from their suite.
 */
static char *task_print(const SuiteSelection *target, GStrv alone)
{
    SuiteSelection task = *target;
    g_autoptr(GPtrArray) one = g_ptr_array_new();

    task.singles = alone != NULL;
    task.tests = alone ? alone : target->tests;
    task.pattern = alone ? NULL : target->pattern;
    g_ptr_array_add(one, &task);
    return plan_print(one);
}

static char *next_task(const Work *work, const AttemptRow *attempt)
{
    g_autoptr(GPtrArray) plan = plan_parse(attempt->plan);
    g_autoptr(GPtrArray) tries = results_tries(work->store, attempt->id);
    int repeat = is(attempt->side, "base") ? 1 : work->job->repeat;

    for (guint i = 0; i < plan->len; i++) {
        if (tally_of(tries, plan->pdata[i]).tries < repeat)
            return task_print(plan->pdata[i], NULL);
    }
    for (guint i = plan->len; i-- > 0;) {
        const SuiteSelection *target = plan->pdata[i];
        if (!tally_of(tries, target).failed)
            continue;
        g_autoptr(SuiteTries) series =
            ledger_series(work->store, attempt->id, target->suite, target->ranks);
        g_auto(GStrv) alone = NULL;
        gboolean singles = target->singles && !target_is_subset(target);
        if (series && triage_retry(&work->triage, series, singles, &alone) != RETRY_NOTHING)
            return task_print(target, alone);
    }
    return NULL;
}

gboolean tasks_write(Store *store, const AttemptRow *attempt, const char *dir, GError **error)
{
    g_autoptr(GPtrArray) one = plan_parse(attempt->task);
    g_autoptr(GPtrArray) tries = results_tries(store, attempt->id);

    if (!store_check(store, error))
        return FALSE;
    if (one->len == 0)
        return TRUE;
    const SuiteSelection *target = one->pdata[0];
    const SuiteRequest task = {.suite = target->suite,
                               .ranks = target->ranks,
                               .tests = target->tests[0] ? target->tests : NULL,
                               .pattern = target->pattern,
                               .reset_to = tally_of(tries, target).first_task};
    return build_dir_add_suite(dir, attempt->task_number, &task, error);
}

static void store_try(const Work *work, const AttemptRow *attempt, const CollectorResult *result)
{
    g_autoptr(GPtrArray) one = plan_parse(attempt->task);
    TryRow row = {.task = attempt->task_number,
                  .suite = result->whole ? "jenkins" : "build",
                  .number = 1,
                  .started_ms = result->started_ms,
                  .duration_ms = result->duration_ms};

    if (one->len) {
        const SuiteSelection *target = one->pdata[0];
        g_autoptr(GPtrArray) tries = results_tries(work->store, attempt->id);
        row.suite = target->suite;
        row.ranks = target->ranks;
        row.alone = target->singles;
        row.number = tally_of(tries, target).tries + 1;
    }
    results_add_try(work->store, attempt->id, &row, result->suite);
}

/* A log can be made to say anything, so it benches no host and excuses no failure. */
static gboolean should_move_on(const Work *work, const AttemptRow *attempt, const Suite *suite)
{
    if (!suite || !suite->host_fault || suite_ok(suite))
        return FALSE;
    g_autoptr(GPtrArray) attempts = schedule_attempts_of(work->store, attempt->job_id);
    int suspicions = 0;

    for (guint i = 0; i < attempts->len; i++)
        suspicions += is(((const AttemptRow *)attempts->pdata[i])->outcome, "suspect");
    return suspicions < MAX_SUSPICIONS &&
           placement_has_host(work, attempts, attempt->side, attempt->commit, attempt->host);
}

static void end(const Work *work, const AttemptRow *attempt, const char *outcome,
                const char *message)
{
    if (message)
        log_line("run %" G_GINT64_FORMAT ": %s on %s: %s", attempt->run_id, work->job->name,
                 attempt->host, message);
    schedule_end_attempt(work->store, attempt, outcome, message, work->scheduler->now_ms);
    if (is(attempt->side, "base") && is(outcome, "done"))
        ledger_save_base_flakes(work->store, attempt->id);
}

void tasks_record(const Work *work, const AttemptRow *attempt, const CollectorResult *result)
{
    static const char *const outcomes[] = {[OUTCOME_DONE] = "done",
                                           [OUTCOME_BUILD_FAILED] = "build_failed",
                                           [OUTCOME_SITE_ERROR] = "site_error",
                                           [OUTCOME_HOST_ERROR] = "host_error",
                                           [OUTCOME_CANCELLED] = "cancelled"};
    const Scheduler *scheduler = work->scheduler;
    gboolean ran = result->outcome == OUTCOME_DONE || result->outcome == OUTCOME_BUILD_FAILED;

    if (ran)
        store_try(work, attempt, result);
    if (result->outcome == OUTCOME_HOST_ERROR || (ran && attempt->task_number == 0))
        schedule_bench_host(work->store, attempt->host, ran ? NULL : result->message,
                            scheduler->now_ms, scheduler->now_ms + scheduler->config->bench_ms);

    if (!work->config) {
        end(work, attempt, "site_error", "the job is no longer in the configuration");
    } else if (ran && should_move_on(work, attempt, result->suite)) {
        g_autofree char *message =
            g_strdup_printf("its log looks like a host's fault (%s)", result->suite->host_fault);
        end(work, attempt, "suspect", message);
    } else if (result->outcome != OUTCOME_DONE || result->whole) {
        end(work, attempt, outcomes[result->outcome], result->message);
    } else {
        g_autofree char *task = next_task(work, attempt);
        if (task)
            schedule_set_task(work->store, attempt, task);
        else
            end(work, attempt, "done", NULL);
    }
}
