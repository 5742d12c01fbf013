/* Why a job died, and which rank began it. */
#include "parsers/diagnose/launcher_errors.h"

#include <signal.h>

#include "mpitally/result.h"
#include "parsers/util/span.h"

#define FATAL_SIGNALS                                                                              \
    "Segmentation fault|Aborted|Bus error|Floating point exception|Illegal instruction"
#define MESSAGE_STARTS                                                                             \
    "-{20}|={20}|\\[[\\w.@-]+(?::\\w+)+(?:@[\\w.-]+)?\\]|\\[\\w+@[\\w.-]+\\]|\\[\\d+\\] "          \
    "|\\[[\\w.-]+\\]\\[\\[|"                                                                       \
    "(?:srun|slurmstepd|mpirun|mpiexec|prterun|flux-job|forrtl|timeout)(?:\\.\\w+)?(?:: | "        \
    "noticed)|"                                                                                    \
    "Abort\\(\\d|application called MPI_|MPICH ERROR|Fatal error in |\\*\\*\\* "                   \
    "|g?make(?:\\[\\d+\\])?: |"                                                                    \
    "(?:\\.?/|bash: |sh: )\\S* ?line \\d+: |(?:" FATAL_SIGNALS                                     \
    "|Killed|Terminated)(?: \\(core dumped\\))?$"
#define EXIT_TIMEOUT 124
#define MAX_CULPRITS 4096

/* Whether a test that failed can have led to it. */
typedef enum { FOLLOWS, FAULT } ErrorOrigin;

typedef struct {
    const char *cause;
    ErrorOrigin origin;
    const char *hint; /* text that every match has, which saves compiling the pattern */
    /* The group "ranks" is a list such as 0,2-3. The group "status" is an exit status, and makes a
     * fault of it where it stands for a crash or a time-out. */
    const char *pattern;
    const char *message; /* with references to the groups */
} ErrorPattern;

#define SRUN_TASKS "srun: error: \\S+ tasks? (?<ranks>[\\d,-]+): "
#define EXITED "exited with status \\g<status>"

/* The more telling come first. */
static const ErrorPattern patterns[] = {
    /* Time limits. */
    {"timeout", FAULT, "time limit for job", "time limit for job execution has been",
     "mpirun's time limit was reached"},
    {"timeout", FAULT, "APPLICATION TIMED OUT", "APPLICATION TIMED OUT",
     "mpiexec's time limit was reached"},
    {"timeout", FAULT, "DUE TO TIME LIMIT", "CANCELLED AT .* DUE TO TIME LIMIT",
     "Slurm's time limit was reached"},
    {"timeout", FAULT, "job.exception", "job\\.exception .*type=timeout",
     "Flux's time limit was reached"},
    {"timeout", FAULT, "PBS: job killed", "PBS: job killed: walltime",
     "PBS's time limit was reached"},
    {"timeout", FAULT, "TERM_RUNLIMIT", "^TERM_RUNLIMIT: ", "LSF's time limit was reached"},

    /* The MPI library ends the job. */
    {"abort", FAULT, "MPI_", "The (MPI_\\w+)\\(\\) function was called ((?:after|before) MPI_\\w+)",
     "\\1 was called \\2"},
    {"abort", FAULT, "Attempting to use", "Attempting to use an MPI routine .*MPI.*", "\\0"},
    {"abort", FOLLOWS, "MPI_ABORT was", "MPI_ABORT was invoked on rank (?<ranks>\\d+)",
     "rank \\g<ranks> called MPI_Abort"},
    {"abort", FOLLOWS, "called MPI_Abort",
     "application called MPI_Abort\\([^,]*, (-?\\d+)\\) - process (?<ranks>\\d+)",
     "rank \\g<ranks> called MPI_Abort with code \\1"},
    {"abort", FAULT, ") on node ",
     "Abort\\(\\d+\\) on node (?<ranks>\\d+)[^:\\n]*: (?!application called)(.*)",
     "rank \\g<ranks> aborted: \\2"},
    {"abort", FAULT, "MPICH ERROR",
     "MPICH ERROR \\[Rank (?<ranks>\\d+)\\].* - Abort\\([^:\\n]*: (?!application called)(.*)",
     "rank \\g<ranks> aborted: \\2"},
    {"abort", FAULT, "reported by process",
     "\\*\\*\\* (An error occurred in \\w+)\\n.*reported by process \\[\\d+,(?<ranks>\\d{1,7})\\]"
     "(?:\\n.*\\n.*\\*\\*\\*( MPI_ERR.*))?",
     "\\1 on rank \\g<ranks>\\3"},
    {"abort", FAULT, "An error occurred in", "\\*\\*\\* (An error occurred in \\w+)", "\\1"},
    {"abort", FAULT, "Fatal error in ", "Fatal error in (?:P?MPI|internal)_\\w+: .*", "\\0"},
    {"abort", FOLLOWS, "Abort(", "\\bAbort\\(-?\\d+\\)(?: on node |: | \\(rank ).*", "\\0"},

    /* A launcher names the rank that crashed. */
    {"crash", FAULT, "noticed that process",
     "noticed that process rank (?<ranks>\\d+) with PID \\d+ on node \\S+\\s+exited\\s+on\\s+"
     "(signal\\s+\\d+(?: \\(.*\\))?)",
     "rank \\g<ranks> died of \\2"},
    {"crash", FAULT, "srun: error", SRUN_TASKS "(" FATAL_SIGNALS "|Out Of Memory)",
     "rank \\g<ranks> died: \\2"},
    {"crash", FAULT, "KILLED BY SIGNAL",
     "RANK (?<ranks>\\d+) PID .*\\n.*KILLED BY SIGNAL: (?!9 |15 )(\\d+.*)",
     "rank \\g<ranks> died of signal \\2"},
    {"crash", FAULT, "died from signal",
     "^\\S+: rank (?<ranks>\\d+) died from signal (?!9\\b|15\\b)(\\d+)",
     "rank \\g<ranks> died of signal \\2"},
    {"crash", FAULT, "first noticed rank",
     "\\(first noticed rank (?<ranks>\\d+)\\) terminated with signal (?!9\\b|15\\b)(\\d+)",
     "rank \\g<ranks> died of signal \\2"},
    {"crash", FAULT, "task rank",
     "task rank (?<ranks>\\d+) on host \\S+ \\w+ \\((" FATAL_SIGNALS ")",
     "rank \\g<ranks> died: \\2"},
    {"crash", FAULT, "EXIT STRING", "TERMINATED WITH THE EXIT STRING: ((?:" FATAL_SIGNALS ").*)",
     "a rank died: \\1"},
    {"crash", FOLLOWS, "EXIT STRING", "TERMINATED WITH THE EXIT STRING: (.*)", "a rank died: \\1"},

    /* A launcher names the rank that exited. */
    {"exit", FOLLOWS, "exited due to", "has exited due to process rank (?<ranks>\\d+) with PID",
     "rank \\g<ranks> exited without calling MPI_Finalize"},
    {"exit", FOLLOWS,
     "Process name:", "Process name: \\[.*,(?<ranks>\\d+)\\]\\s+Exit code: +(\\d+)",
     "rank \\g<ranks> exited with status \\2"},
    {"exit", FOLLOWS, "srun: error", SRUN_TASKS "Exited with exit code (?<status>\\d+)",
     "rank \\g<ranks> " EXITED},
    {"exit", FOLLOWS, "exited with code",
     "^\\S+: rank (?<ranks>\\d+) exited with code (?<status>[1-9]\\d*)", "rank \\g<ranks> " EXITED},

    /* The program, its run-time library or the shell tells of a crash. */
    {"crash", FAULT, "Process received signal", "\\] Signal: (.* \\(\\d+\\))", "a rank died: \\1"},
    {"crash", FAULT, "Caught signal", "Caught signal (?:number )?(?:4|6|7|8|11)\\b.*", "\\0"},
    {"crash", FAULT, "Fatal Python error", "Fatal Python error: .*", "\\0"},
    {"crash", FAULT, "Sanitizer", "(?:ERROR|SUMMARY|WARNING): (\\w+Sanitizer: .*)", "\\1"},
    {"crash", FAULT, ": runtime error: ", "^\\S+:\\d+:\\d+: runtime error: .*", "\\0"},
    {"crash", FAULT, "forrtl: ", "^forrtl: (?:severe|error) \\((?!78\\)|69\\)).*", "\\0"},
    {"crash", FAULT, "Program received signal", "^Program received signal SIG(?!TERM|INT).*",
     "\\0"},
    {"crash", FAULT, "Fortran runtime error", "^Fortran runtime error: .*", "\\0"},
    {"crash", FAULT, "terminate called", "^terminate called (?:after|without).*", "\\0"},
    {"crash", FAULT, "' failed.", "^\\S+: \\S+:\\d+: .*Assertion `.*' failed\\.$", "\\0"},
    {"crash", FAULT, "",
     "^(?:(?:free|malloc|realloc|munmap_chunk|malloc_consolidate)\\(\\): |double free or "
     "corruption|"
     "corrupted (?:size|double-linked)|\\*\\*\\* [a-z ]+ detected \\*\\*\\*).*",
     "\\0"},
    {"crash", FAULT, "",
     "^(?:.*: line \\d+: +\\d+ |flux-job: task\\(s\\) |.*\\*\\*\\* \\[.*\\] |.*\\] PE RANK \\d+ "
     "exit signal )?(" FATAL_SIGNALS ")"
     "(?: +\\(core dumped\\).*|  .*)?$",
     "a process died: \\1"},
    {"crash", FAULT, "the monitored command", "^timeout: the monitored command dumped core", "\\0"},
    {"crash", FAULT, "oom", "error: Detected \\d+ oom.kill event", "a rank ran out of memory"},
    {"crash", FAULT, "TERM_MEMLIMIT", "^TERM_MEMLIMIT: ", "LSF's memory limit was reached"},

    /* It ended badly, and nothing says why. */
    {"exit", FOLLOWS, "task rank", "task rank (?<ranks>\\d+) on host \\S+ ((?:failed|exited).*)",
     "rank \\g<ranks> \\2"},
    {"exit", FOLLOWS, "BAD TERMINATION", "BAD TERMINATION OF ONE OF YOUR APPLICATION PROCESSES",
     "a rank ended badly"},
    {"exit", FOLLOWS, "Primary job", "Primary job +terminated normally, but \\d+ process",
     "a rank exited with a bad status"},
    {"exit", FOLLOWS, "flux-job",
     "^flux-job: task\\(s\\) exited with exit code (?<status>[1-9]\\d*)", "a rank " EXITED},
    {"exit", FOLLOWS, "Application ", "^Application \\d+ exit codes: (?<status>[1-9]\\d*)",
     "a rank " EXITED},
    {"exit", FOLLOWS, "ERROR STOP", "^ERROR STOP\\b.*", "\\0"},
    {"killed", FAULT, "CANCELLED AT", "\\*\\*\\* JOB \\S+ ON \\S+ CANCELLED AT .*",
     "Slurm cancelled the job"},
    {"killed", FAULT, "PBS: job killed", "PBS: job killed: .*", "\\0"},
    {"killed", FOLLOWS,
     "srun: ", "(?:" SRUN_TASKS "|srun: (?:Job step aborted|Force Terminated)).*", "\\0"},
    {"killed", FOLLOWS, "CANCELLED AT", "\\*\\*\\* STEP \\S+ ON \\S+ CANCELLED AT .*",
     "Slurm cancelled the step"},
    {"killed", FOLLOWS, " signal",
     "^(?:\\S+: rank \\d+ died from|.*\\(first noticed rank \\d+\\) terminated with|"
     "Application \\d+ exit|Command terminated by) signal.*",
     "\\0"},
    {"killed", FOLLOWS, "job", "(?:^flux-job: task\\(s\\) |job\\.exception .*severity=0).*", "\\0"},
    {"killed", FOLLOWS, "forrtl: error", "^forrtl: error \\(.*", "\\0"},
    {"killed", FOLLOWS, "ed", "^(?:.*: line \\d+: +\\d+ (Killed|Terminated)  .*|Killed)$",
     "a process was killed"},
    {"exit", FOLLOWS, ": *** ", "^g?make(?:\\[\\d+\\])?: \\*\\*\\* (?!.*\\(ignored\\)$).*", "\\0"},

    /* GitHub Actions, Azure, Jenkins, GitLab, CircleCI, LSF, Docker and debhelper. */
    {"exit", FOLLOWS, " code",
     "^(?:(?:##\\[error\\]|Error: )(?:Process completed with exit|\\w+ exited with) code '?|"
     "ERROR: (?:script returned|Job failed:.*) exit code |Exited with (?:code exit status|exit "
     "code) |"
     ".* did not complete successfully: exit code: |dh_auto_test: .* returned exit code )"
     "(?<status>[1-9]\\d*)",
     "the command " EXITED},
    {"exit", FOLLOWS, "ERROR: Job failed", "^ERROR: Job failed.*", "\\0"},
    {"exit", FOLLOWS, "Bad exit status", "^error: Bad exit status from .*\\(%check\\)", "\\0"},
    {"exit", FOLLOWS, "marked build as", "^Build step 'Execute shell' marked build as failure",
     "\\0"},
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
        g_once_init_leave(
            &compiled[index],
            g_regex_new(patterns[index].pattern, G_REGEX_MULTILINE | G_REGEX_OPTIMIZE, 0, NULL));
    return compiled[index];
}

/* Returns whether that was a fault. */
static gboolean take_match(LaunchError *launch_error, const ErrorPattern *pattern,
                           const GMatchInfo *match)
{
    g_autofree char *ranks = g_match_info_fetch_named(match, "ranks");
    g_autofree char *status = g_match_info_fetch_named(match, "status");
    g_auto(LaunchError) by_status = {0};
    const char *digits = status ? status : "";
    int code = 0;
    gboolean is_worse = scan_number(&digits, &code) && launch_error_from_exit(&by_status, code) &&
                        !g_str_equal(by_status.cause, "killed");

    launch_error->cause = is_worse ? by_status.cause : pattern->cause;
    launch_error->message = g_match_info_expand_references(match, pattern->message, NULL);
    /* Those that were killed did not begin it. */
    if (ranks && !g_str_equal(pattern->cause, "killed"))
        launch_error->culprits = read_ranks(ranks);
    return is_worse || pattern->origin == FAULT;
}

static gboolean find_error(LaunchError *launch_error, const char *text, gboolean faults_only)
{
    for (guint i = 0; *text && i < G_N_ELEMENTS(patterns); i++) {
        g_autoptr(GMatchInfo) match = NULL;

        if (!strstr(text, patterns[i].hint) || !g_regex_match(pattern_regex(i), text, 0, &match))
            continue;
        if (take_match(launch_error, &patterns[i], match) || !faults_only)
            return TRUE;
        launch_error_clear(launch_error);
    }
    return FALSE;
}

gboolean launch_error_read(LaunchError *launch_error, const char *text)
{
    return find_error(launch_error, text, FALSE);
}

gboolean launch_error_read_fault(LaunchError *launch_error, const char *text)
{
    g_autoptr(GString) unquoted = g_string_new(NULL);

    /* TAP's comments and blocks of YAML quote a failed test. */
    for (const char *line = text, *end; *line; line = end + (*end != '\0')) {
        end = strchrnul(line, '\n');
        if (!text_starts(line, "# ") && !text_starts(line, "#\t") && !text_starts(line, "  "))
            g_string_append_c(g_string_append_len(unquoted, line, end - line), '\n');
    }
    return find_error(launch_error, unquoted->str, TRUE);
}

const char *launch_error_find_start(const char *text, gsize len)
{
    static GRegex *regex;
    g_autoptr(GMatchInfo) match = NULL;
    int start = 0;

    if (g_once_init_enter(&regex))
        g_once_init_leave(&regex,
                          g_regex_new(MESSAGE_STARTS, G_REGEX_RAW | G_REGEX_OPTIMIZE, 0, NULL));
    if (!g_regex_match_full(regex, text, (gssize)len, 0, 0, &match, NULL))
        return NULL;
    g_match_info_fetch_pos(match, 0, &start, NULL);
    return text + start;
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
                                        "forrtl: severe ",
                                        "Fatal error in ",
                                        "*** An error occurred in",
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
                                        "Command terminated by signal ",
                                        " died from signal ",
                                        "flux-job: task(s) ",
                                        "MPICH ERROR [Rank "};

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
