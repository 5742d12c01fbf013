/* Decides how an invocation ended from each rank's own exit status. The launcher's counts only when
 * they have nothing to say, and never for a pass: it is 0 after MPI_Abort(0), and under MPICH it
 * names the signal of the clean-up rather than that of the crash. */
#include <signal.h>
#include <string.h>

#include "mpitally/util/text.h"
#include "runner/journal/invocation.h"

#define EXIT_SKIP 77

typedef gboolean (*RankTest)(const RankEnd *rank);

/* A shell between us and the program turns its signal into 128 + N. */
static int signal_of(const RankEnd *rank)
{
    static const int passed_on[] = {SIGILL, SIGABRT, SIGBUS, SIGFPE, SIGKILL, SIGSEGV};

    for (gsize i = 0; i < G_N_ELEMENTS(passed_on); i++) {
        if (rank->code == 128 + passed_on[i])
            return passed_on[i];
    }
    return rank->signal;
}

/* By a signal with which launchers also clean up, so that another's failure explains it better. */
static gboolean was_killed(const RankEnd *rank)
{
    int number = signal_of(rank);
    return rank->state == RANK_ENDED && (number == SIGKILL || number == SIGTERM);
}

static gboolean has_crashed(const RankEnd *rank)
{
    return rank->state == RANK_ENDED && signal_of(rank) && !was_killed(rank);
}

static gboolean has_skipped(const RankEnd *rank)
{
    return rank->state == RANK_ENDED && rank->code == EXIT_SKIP;
}

static gboolean has_failed(const RankEnd *rank)
{
    return rank->state == RANK_ENDED && rank->code && !signal_of(rank) && !has_skipped(rank);
}

static gboolean never_ran(const RankEnd *rank)
{
    return rank->state == RANK_NEVER_RAN;
}

static gboolean is_unfinished(const RankEnd *rank)
{
    return rank->state != RANK_ENDED;
}

static gboolean any_rank(const ProcessExits *exits, RankTest fits)
{
    for (int rank = 0; rank < exits->ranks; rank++) {
        if (fits(&exits->each[rank]))
            return TRUE;
    }
    return FALSE;
}

/* Makes the ranks that fit the culprits. Returns the first of them, or NULL. */
static const RankEnd *blame(ExitSummary *summary, const ProcessExits *exits, RankTest fits)
{
    const RankEnd *first = NULL;

    for (int rank = 0; rank < exits->ranks; rank++) {
        if (!fits(&exits->each[rank]))
            continue;
        if (!first) {
            first = &exits->each[rank];
            summary->culprits = g_array_new(FALSE, FALSE, sizeof(int));
        }
        g_array_append_val(summary->culprits, rank);
    }
    return first;
}

static void G_GNUC_PRINTF(4, 5)
    conclude(ExitSummary *summary, int code, const char *cause, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    g_autofree char *what = g_strdup_vprintf(format, args);
    va_end(args);
    summary->exit_code = code ? code : 1;
    summary->cause = cause;
    summary->says_all = cause != NULL;
    if (!summary->culprits) {
        summary->message = g_steal_pointer(&what);
        return;
    }
    g_autofree char *who = text_ranks(summary->culprits);
    summary->message =
        g_strdup_printf("rank%s %s %s", summary->culprits->len > 1 ? "s" : "", who, what);
}

static void conclude_signal(ExitSummary *summary, const RankEnd *rank)
{
    g_autofree char *name = text_signal(signal_of(rank));
    conclude(summary, rank->code, "crash", "died of %s", name);
}

/* The others fail or are killed after an abort, so its caller alone is to blame. */
static void conclude_abort(ExitSummary *summary, const ProcessExits *exits, int code)
{
    g_clear_pointer(&summary->culprits, g_array_unref);
    if (exits->aborter >= 0 && exits->aborter < exits->ranks) {
        summary->culprits = g_array_new(FALSE, FALSE, sizeof(int));
        g_array_append_val(summary->culprits, exits->aborter);
    }
    conclude(summary, code, NULL, "called MPI_Abort%s", code ? "" : ", though with the status 0");
    summary->says_all = !code;
}

static void judge_ranks(ExitSummary *summary, const ProcessExits *exits)
{
    const RankEnd *rank = NULL;
    int launcher = exits->own.code;

    /* In the order of what explains the others' ends. */
    static const RankTest faults[] = {has_crashed, has_failed, has_skipped, was_killed};
    for (gsize i = 0; i < G_N_ELEMENTS(faults) && !rank; i++) {
        if (faults[i] != has_skipped || !any_rank(exits, never_ran))
            rank = blame(summary, exits, faults[i]);
    }

    if (exits->aborted && !(rank && has_crashed(rank)))
        conclude_abort(summary, exits,
                       !launcher && rank && has_failed(rank) ? rank->code : launcher);
    else if (rank && signal_of(rank))
        conclude_signal(summary, rank);
    else if (rank)
        conclude(summary, rank->code, NULL, "exited with status %d", rank->code);
    else if (blame(summary, exits, never_ran))
        conclude(summary, launcher == EXIT_SKIP ? 1 : launcher, "launcher", "never ran");
    else if (launcher)
        conclude(summary, launcher == EXIT_SKIP ? 1 : launcher, NULL,
                 "the launcher exited with status %d", launcher);
    else if (blame(summary, exits, is_unfinished))
        conclude(summary, 1, "unfinished", "did not finish, though the launcher exited with 0");
}

/* The second program dies in MPI_Init, with nothing that tells why. */
static void hint_at_one_program(ExitSummary *summary, const ProcessExits *exits)
{
    if (!summary->message || !exits->ranks || !(exits->each[0].seen & RANK_SEVERAL_PROGRAMS))
        return;
    g_autofree char *message = summary->message;
    summary->message =
        g_strconcat(message,
                    "; a rank ran several MPI programs, but one launch serves "
                    "only one: list them in `programs`, or drop `ranks` and call $MPIEXEC for each",
                    NULL);
}

static void judge_process(ExitSummary *summary, const ProcessExits *exits,
                          const JournalOptions *options)
{
    const RankEnd *own = &exits->own;

    /* A script's 139 may be any launcher's or harness's, of which its log tells more. */
    if (options->suite->run ? own->signal : signal_of(own))
        conclude_signal(summary, own);
    else if (exits->aborted)
        conclude_abort(summary, exits, own->code);
    else if (own->code)
        conclude(summary, own->code, NULL, "exited with status %d", own->code);
}

gboolean stop_is_host_limit(StopReason stop)
{
    return stop == STOP_MEMORY || stop == STOP_PROCESSES;
}

/* "8 GiB" rather than "8.0 GiB". */
static char *host_limit_message(StopReason stop, const HostSpec *host)
{
    static const char *const units[] = {"bytes", "KiB", "MiB", "GiB", "TiB"};
    double amount = host ? (double)host->memory_bytes : 0;
    char number[G_ASCII_DTOSTR_BUF_SIZE];
    gsize unit = 0;

    if (stop == STOP_PROCESSES)
        return g_strdup_printf("used more than %d processes and threads",
                               host ? host->processes : 0);
    for (; amount >= 1024 && unit + 1 < G_N_ELEMENTS(units); unit++)
        amount /= 1024;
    return g_strdup_printf("used more than %s %s of memory",
                           g_ascii_formatd(number, sizeof number, "%.4g", amount), units[unit]);
}

const char *stop_cause(StopReason stop)
{
    if (stop_is_host_limit(stop))
        return stop == STOP_MEMORY ? "memory limit" : "process limit";
    return stop == STOP_LOG_LIMIT ? "log limit" : stop < STOP_LOG_LIMIT ? "timeout" : "unfinished";
}

char *stop_message(StopReason stop, const JournalOptions *options)
{
    const SuiteSpec *suite = options->suite;
    g_autofree char *limit = text_duration(
        stop == STOP_STALL             ? suite->stall_ms
        : stop == STOP_PROGRAM_TIMEOUT ? MAX(suite->program_timeout_ms, suite->test_timeout_ms)
                                       : suite->timeout_ms);
    g_autofree char *with = options->ranks ? g_strdup_printf(" with %d rank%s", options->ranks,
                                                             options->ranks == 1 ? "" : "s")
                                           : g_strdup("");

    if (stop_is_host_limit(stop))
        return host_limit_message(stop, options->host);
    if (stop == STOP_LOG_LIMIT) {
        g_autofree char *size =
            g_format_size_full(options->log_limit_bytes, G_FORMAT_SIZE_IEC_UNITS);

        return g_strdup_printf("stopped, because the output passed the step's log_limit of %s",
                               size);
    }
    if (stop == STOP_STALL)
        return g_strdup_printf("hung for %s%s, printing nothing", limit, with);
    if (stop == STOP_TIMEOUT && !options->is_test)
        return g_strdup_printf("still running at the time-out of %s", limit);
    if (stop == STOP_TIMEOUT && (!suite->run || options->is_rerun))
        return g_strdup_printf("still running%s at the suite's time-out of %s", with, limit);
    if (stop == STOP_TIMEOUT || stop == STOP_PROGRAM_TIMEOUT)
        return g_strdup_printf("hung for %s%s", limit, with);
    return g_strdup("never finished");
}

void exit_summarize(ExitSummary *summary, const ProcessExits *exits, const JournalOptions *options)
{
    const RankEnd *rank;

    if (!exits->stop && exits->deadlocked && exits->own.code != 0) {
        conclude(summary, 124, "timeout", "ended on a proven deadlock");
        return;
    }
    if (!exits->stop) {
        if (exits->ranks)
            judge_ranks(summary, exits);
        else
            judge_process(summary, exits, options);
        hint_at_one_program(summary, exits);
        return;
    }
    g_autofree char *stopped = stop_message(exits->stop, options);
    /* Not every launcher ends the others when one dies. */
    if (!stop_is_host_limit(exits->stop) && (rank = blame(summary, exits, has_crashed)))
        conclude_signal(summary, rank);
    else
        conclude(summary, 124, stop_cause(exits->stop), "%s", stopped);
    hint_at_one_program(summary, exits);
}

void exit_summary_clear(ExitSummary *summary)
{
    g_clear_pointer(&summary->message, g_free);
    g_clear_pointer(&summary->culprits, g_array_unref);
}
