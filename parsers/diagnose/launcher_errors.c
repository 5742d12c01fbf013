/* Why a job died, and which rank began it. */
#include "parsers/diagnose/launcher_errors.h"

#include <signal.h>

#include "mpitally/result.h"
#include "parsers/util/span.h"

#define FATAL_SIGNALS                                                                              \
    "Segmentation fault|Aborted|Bus error|Floating point exception|Illegal instruction"
#define EXIT_TIMEOUT 124
#define MAX_CULPRITS 4096

typedef struct {
    const char *cause;
    const char *hint;    /* text that every match has, which saves compiling the pattern */
    const char *pattern; /* the group "ranks" is a list such as 0,2-3 */
    const char *message; /* with references to the groups */
} ErrorPattern;

/* The more telling come first. */
static const ErrorPattern patterns[] = {
    {"timeout", "time limit for job", "time limit for job execution has been",
     "mpirun's time limit was reached"},
    {"timeout", "APPLICATION TIMED OUT", "APPLICATION TIMED OUT",
     "mpiexec's time limit was reached"},
    {"timeout", "DUE TO TIME LIMIT", "CANCELLED AT .* DUE TO TIME LIMIT",
     "Slurm's time limit was reached"},
    {"abort", "MPI_ABORT was", "MPI_ABORT was invoked on rank (?<ranks>\\d+)",
     "rank \\g<ranks> called MPI_Abort"},
    {"abort", "called MPI_Abort",
     "application called MPI_Abort\\([^,]*, (-?\\d+)\\) - process (?<ranks>\\d+)",
     "rank \\g<ranks> called MPI_Abort with code \\1"},
    {"abort", ") on node ", "Abort\\(\\d+\\) on node (?<ranks>\\d+)[^:\\n]*: (.*)",
     "rank \\g<ranks> aborted: \\2"},
    {"abort", "reported by process",
     "\\*\\*\\* (An error occurred in \\w+)\\n.*reported by process \\[\\d+,(?<ranks>\\d+)\\]",
     "\\1 on rank \\g<ranks>"},
    {"crash", "noticed that process",
     "noticed that process rank (?<ranks>\\d+) with PID \\d+ on node \\S+\\s+exited\\s+on\\s+"
     "(signal\\s+\\d+(?: \\(.*\\))?)",
     "rank \\g<ranks> died of \\2"},
    {"crash", "srun: error", "srun: error: \\S+ tasks? (?<ranks>[\\d,-]+): (" FATAL_SIGNALS ")",
     "rank \\g<ranks> died: \\2"},
    {"crash", "KILLED BY SIGNAL",
     "RANK (?<ranks>\\d+) PID .*\\n.*KILLED BY SIGNAL: (?!9 |15 )(\\d+.*)",
     "rank \\g<ranks> died of signal \\2"},
    {"crash", "EXIT STRING", "TERMINATED WITH THE EXIT STRING: (.*)", "a rank died: \\1"},
    {"exit", "exited due to", "has exited due to process rank (?<ranks>\\d+) with PID",
     "rank \\g<ranks> exited without calling MPI_Finalize"},
    {"exit", "Process name:", "Process name: \\[.*,(?<ranks>\\d+)\\]\\s+Exit code: +(\\d+)",
     "rank \\g<ranks> exited with status \\2"},
    {"exit", "srun: error",
     "srun: error: \\S+ tasks? (?<ranks>[\\d,-]+): Exited with exit code (\\d+)",
     "rank \\g<ranks> exited with status \\2"},
    {"crash", "Process received signal", "\\] Signal: (.* \\(\\d+\\))", "a rank died: \\1"},
    {"crash", "Fatal Python error", "Fatal Python error: .*", "\\0"},
    {"crash", "Sanitizer", "(?:ERROR|SUMMARY): (\\w+Sanitizer: .*)", "\\1"},
    {"crash", "", "^(?:.*: line \\d+: +\\d+ )?(" FATAL_SIGNALS ")(?: +\\(core dumped\\).*|  .*)?$",
     "a process died: \\1"},
    {"exit", "BAD TERMINATION", "BAD TERMINATION OF ONE OF YOUR APPLICATION PROCESSES",
     "a rank ended badly"},
    {"exit", "Primary job", "Primary job +terminated normally, but \\d+ process",
     "a rank exited with a bad status"},
    {"exit", ": *** ", "^g?make(?:\\[\\d+\\])?: \\*\\*\\* (?!.*\\(ignored\\)$).*", "\\0"},
};

static GArray *read_ranks(const char *list)
{
    GArray *ranks = g_array_new(FALSE, FALSE, sizeof(int));
    int first;

    while (scan_number(&list, &first)) {
        int last = first;
        if (scan_text(&list, "-"))
            scan_number(&list, &last);
        for (int rank = first; rank <= last && rank < RESULT_MAX_RANKS && ranks->len < MAX_CULPRITS;
             rank++)
            g_array_append_val(ranks, rank);
        scan_text(&list, ",");
    }
    return ranks;
}

static const GRegex *pattern_regex(guint index)
{
    static GRegex *compiled[G_N_ELEMENTS(patterns)];

    if (g_once_init_enter(&compiled[index]))
        g_once_init_leave(&compiled[index],
                          g_regex_new(patterns[index].pattern, G_REGEX_MULTILINE, 0, NULL));
    return compiled[index];
}

gboolean launch_error_read(LaunchError *launch_error, const char *text)
{
    for (guint i = 0; *text && i < G_N_ELEMENTS(patterns); i++) {
        g_autoptr(GMatchInfo) match = NULL;

        if (!strstr(text, patterns[i].hint) || !g_regex_match(pattern_regex(i), text, 0, &match))
            continue;

        g_autofree char *ranks = g_match_info_fetch_named(match, "ranks");
        launch_error->cause = patterns[i].cause;
        launch_error->message = g_match_info_expand_references(match, patterns[i].message, NULL);
        launch_error->culprits = ranks ? read_ranks(ranks) : NULL;
        return TRUE;
    }
    return FALSE;
}

gboolean launch_error_from_exit(LaunchError *launch_error, int exit_code)
{
    int number = exit_code - 128;

    if (exit_code == EXIT_TIMEOUT) {
        launch_error->cause = "timeout";
        launch_error->message = g_strdup("the command timed out (exit status 124)");
    } else if (number > 0 && number < SIGSYS) {
        gboolean sent = number == SIGKILL || number == SIGTERM || number == SIGINT ||
                        number == SIGHUP || number == SIGPIPE;
        launch_error->cause = sent ? "killed" : "crash";
        launch_error->message =
            g_strdup_printf("the command ended with status %d, as after signal %d (%s)", exit_code,
                            number, g_strsignal(number));
    }
    return launch_error->cause != NULL;
}

gboolean launch_error_is_own(const char *bytes, gsize len)
{
    static const char *const marks[] = {"*** Process received signal ***",
                                        "Fatal Python error: ",
                                        "Caught signal ",
                                        "Sanitizer: ",
                                        "Program received signal ",
                                        "application called MPI_Abort",
                                        "terminate called ",
                                        "' failed.\n"};

    for (guint i = 0; len > 0 && i < G_N_ELEMENTS(marks); i++) {
        if (span_find((Span){bytes, len}, marks[i]))
            return TRUE;
    }
    return FALSE;
}

gboolean launch_error_is_in_line(const char *line, gsize len)
{
    static const char *const marks[] = {" noticed that process rank ",
                                        "BAD TERMINATION OF ONE",
                                        "MPI_ABORT was invoked",
                                        "called MPI_Abort(",
                                        "Segmentation fault",
                                        "(core dumped)",
                                        "time limit for job execution",
                                        "APPLICATION TIMED OUT",
                                        "srun: error: ",
                                        "Command terminated by signal "};

    for (guint i = 0; i < G_N_ELEMENTS(marks); i++) {
        if (span_find((Span){line, len}, marks[i]))
            return TRUE;
    }
    return FALSE;
}

void launch_error_clear(LaunchError *launch_error)
{
    g_free(launch_error->message);
    g_clear_pointer(&launch_error->culprits, g_array_unref);
    *launch_error = (LaunchError){0};
}
