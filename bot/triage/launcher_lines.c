/* What launchers print when a job fails. Ranks go on printing in the middle of a banner, so each
 * line is known by itself, never by the lines around it. */
#include "bot/triage/launcher_lines.h"

#include <string.h>

#include "mpitally/summary.h"
#include "mpitally/util/text.h"

/* For text_glob, so "?" stands for an asterisk. The first that fits the whole line decides. */
static const struct {
    const char *pattern;
    LineKind kind;
} known_lines[] = {
    /* Ours */
    {"[rank #]", LINE_FILLER},
    {"rank # called MPI_Abort", LINE_BANNER},
    {"An error occurred in * on rank #", LINE_ERROR_BANNER},
    {"a rank ended badly", LINE_FILLER},
    {"a rank exited with a bad status", LINE_FILLER},
    {"a rank died: Killed *", LINE_FILLER},
    {"a rank died: Hangup *", LINE_FILLER},
    {"a rank died: Terminated *", LINE_FILLER},
    {"a rank died: *", LINE_BANNER},
    /* Open MPI */
    {"*)[#]", LINE_FACT},
    {"ORTE_ERROR_LOG: *show_help.c at line *", LINE_BANNER_LOST},
    {"ORTE_ERROR_LOG: * at line *", LINE_NOISE},
    {"PRTE ERROR: * at line *", LINE_NOISE},
    {"OPAL ERROR: * at line *", LINE_NOISE},
    {"PMIX ERROR: * at line *", LINE_NOISE},
    {"[warn] Epoll *", LINE_NOISE},
    {"[btl_tcp*] *Connection reset by peer*", LINE_NOISE},
    {"MPI_ABORT was invoked on rank # in communicator *", LINE_BANNER},
    {"with errorcode *.", LINE_BANNER},
    {"Errorcode: *", LINE_BANNER},
    {"Proc: #", LINE_FILLER},
    {"NOTE: invoking MPI_ABORT causes Open MPI to kill all MPI processes.", LINE_FILLER},
    {"You may or may not see output from other processes, depending on", LINE_FILLER},
    {"exactly when Open MPI kills them.", LINE_FILLER},
    {"??? An error occurred in *", LINE_ERROR_BANNER},
    {"??? on communicator *", LINE_ERROR_BANNER},
    {"??? on win *", LINE_ERROR_BANNER},
    {"??? on a NULL communicator", LINE_ERROR_BANNER},
    {"??? MPI_ERR_*", LINE_ERROR_BANNER},
    {"??? reported by process #", LINE_FILLER},
    {"??? MPI_ERRORS_ARE_FATAL (processes in this * will now abort,", LINE_FILLER},
    {"??? and potentially your MPI job)", LINE_FILLER},
    {"??? and MPI will try to terminate your MPI job as well)", LINE_FILLER},
    {"??? Process received signal ???", LINE_FILLER},
    {"??? End of error message ???", LINE_FILLER},
    {"Primary job terminated normally, but * returned", LINE_FILLER},
    {"a non-zero exit code. Per user-direction, the job has been aborted.", LINE_FILLER},
    {"the job to be terminated. The first process to do so was:", LINE_FILLER},
    {"thus causing the job to be terminated. The first process to do so was:", LINE_FILLER},
    {"Process name: #", LINE_FILLER},
    {"Exit code: *", LINE_BANNER},
    {"Set MCA parameter \"*_help_aggregate\" to 0 to see all help / error messages", LINE_FILLER},
    {"* more process* sent help message *", LINE_NOISE},
    {"* detected that one or more processes exited with non-zero status,*", LINE_FILLER},
    /* Hydra, whose status and signal may be those of its own clean-up */
    {"= BAD TERMINATION OF ONE OF YOUR APPLICATION PROCESSES", LINE_FILLER},
    {"= PID # RUNNING AT #", LINE_FILLER},
    {"= RANK # PID # RUNNING AT #", LINE_FILLER},
    {"= EXIT CODE: 9", LINE_FILLER},
    {"= EXIT CODE: 15", LINE_FILLER},
    {"= EXIT CODE: *", LINE_BANNER},
    {"= KILLED BY SIGNAL: 9 *", LINE_FILLER},
    {"= CLEANING UP REMAINING PROCESSES", LINE_FILLER},
    {"= YOU CAN IGNORE THE BELOW CLEANUP MESSAGES", LINE_FILLER},
    {"YOUR APPLICATION TERMINATED WITH THE EXIT STRING: Killed *", LINE_FILLER},
    {"YOUR APPLICATION TERMINATED WITH THE EXIT STRING: Hangup *", LINE_FILLER},
    {"YOUR APPLICATION TERMINATED WITH THE EXIT STRING: Terminated *", LINE_FILLER},
    {"YOUR APPLICATION TERMINATED WITH THE EXIT STRING: *", LINE_BANNER},
    {"This typically refers to a problem with your application.", LINE_FILLER},
    {"Please see the FAQ page for debugging suggestions", LINE_FILLER},
    {"[proxy:*] HYD*", LINE_NOISE},
    {"[proxy:*] main (*", LINE_NOISE},
    {"[mpiexec@*] HYD*", LINE_NOISE},
    {"[mpiexec@*] main (*", LINE_NOISE},
    {"[mpiexec@*] control_cb (*", LINE_NOISE},
    /* Slurm */
    {"srun: Job step aborted: *", LINE_FILLER},
    {"srun: Terminating *", LINE_FILLER},
    {"srun: error: *: task #: Killed", LINE_FILLER},
    {"srun: error: *: task #: Terminated", LINE_FILLER},
    {"slurmstepd*: error: ??? STEP * CANCELLED AT # ???", LINE_FILLER},
};

static gboolean is_rule(const GString *line)
{
    return line->len == 0 || strspn(line->str, "-") == line->len ||
           strspn(line->str, "=") == line->len;
}

LineKind launcher_line_classify(GString *line)
{
    if (is_rule(line))
        return LINE_FILLER;
    if (line_is_unnamed_frame(line->str))
        return LINE_UNNAMED_FRAME;
    for (gsize i = 0; i < G_N_ELEMENTS(known_lines); i++) {
        const char *pattern = known_lines[i].pattern;
        const char first = *pattern == '?' ? '*' : *pattern;

        if ((*pattern != '*' && first != *line->str) || !text_glob(pattern, line->str))
            continue;
        if (known_lines[i].kind == LINE_NOISE) {
            g_autofree char *whole = g_strdup(line->str);
            line_shape(line, whole);
        }
        return known_lines[i].kind;
    }
    return LINE_OWN;
}
