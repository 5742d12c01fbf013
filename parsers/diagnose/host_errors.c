/* Tells a host's fault from the code's, by what launchers, schedulers and the system print. */
#include <limits.h>
#include <string.h>

#include "mpitally/parser.h"
#include "parsers/util/span.h"

typedef struct {
    const char *kind;
    const char *text;
    const char *also; /* on the same line, or NULL */
    gboolean symptom; /* a build that failed has the same effect */
} HostErrorPattern;

/* Causes come before their consequences. */
static const HostErrorPattern patterns[] = {
    {"disk_full", "No space left on device", NULL, FALSE},
    {"disk_full", "Disk quota exceeded", NULL, FALSE},
    {"file_system", "Stale file handle", NULL, FALSE},
    {"file_system", "Stale NFS file handle", NULL, FALSE},
    {"file_system", "Cannot send after transport endpoint shutdown", NULL, FALSE},
    {"file_system", "Read-only file system", "cannot ", FALSE},
    {"out_of_memory", "Killed signal terminated program", NULL, FALSE},
    {"out_of_memory", "virtual memory exhausted", NULL, FALSE},
    {"out_of_memory", "fork: Cannot allocate memory", NULL, FALSE},
    {"process_limit", "Resource temporarily unavailable", "fork: ", FALSE},
    {"run_as_root", "has detected an attempt to run as root", NULL, FALSE},
    {"not_enough_slots", "There are not enough slots available", NULL, FALSE},
    {"not_enough_slots", "All nodes which are allocated for this job are already filled", NULL,
     FALSE},
    {"not_enough_slots", "More processors requested than permitted", NULL, FALSE},
    {"ssh_failed", "ssh: connect to host ", NULL, FALSE},
    {"ssh_failed", "ssh: Could not resolve hostname", NULL, FALSE},
    {"ssh_failed", "Host key verification failed", NULL, FALSE},
    {"ssh_failed", "Permission denied (publickey", NULL, FALSE},
    {"ssh_failed", "_exchange_identification: ", NULL, FALSE},
    {"scheduler_failed", "Unable to contact slurm controller", NULL, FALSE},
    {"scheduler_failed", "error: Unable to allocate resources", NULL, FALSE},
    {"scheduler_failed", "error: Batch job submission failed", NULL, FALSE},
    {"scheduler_failed", "error: Unable to create step", NULL, FALSE},
    {"scheduler_failed", "Socket timed out on send/recv operation", NULL, FALSE},
    {"scheduler_failed", "DUE TO PREEMPTION", NULL, FALSE},
    {"node_failed", "DUE TO NODE FAILURE", NULL, FALSE},
    {"node_failed", "srun: error: Node failure on", NULL, FALSE},
    {"node_failed", "has lost communication with a remote daemon", NULL, FALSE},
    {"launcher_failed", "was unable to reliably start one or more daemons", NULL, FALSE},
    {"launcher_failed", "daemon has unexpectedly failed after launch", NULL, FALSE},
    {"launcher_failed", "unable to get host address for", NULL, FALSE},
    {"network", "Could not resolve host", NULL, FALSE},
    {"network", "Temporary failure in name resolution", NULL, FALSE},
    {"licence", "license checkout failed", NULL, FALSE},
    {"licence", "FLEXnet Licensing error", NULL, FALSE},
    {"missing_dependency", "Lmod has detected the following error", NULL, FALSE},
    {"missing_dependency", "Unable to locate a modulefile for", NULL, FALSE},
    {"missing_dependency", "not found", "configure: error: ", FALSE},
    {"missing_dependency", "no acceptable ", "configure: error: ", FALSE},
    {"missing_dependency", "annot find ", "configure: error: ", FALSE},
    {"missing_dependency", "ould not find ", "configure: error: ", FALSE},
    {"missing_dependency", "were not met", "configure: error: ", FALSE},
    {"missing_dependency", "(missing: ", "  Could NOT find ", TRUE},
    {"missing_shared_library", "error while loading shared libraries", NULL, TRUE},
    {"executable_not_found", "was unable to launch the specified application", NULL, TRUE},
    {"executable_not_found", "was unable to find the specified executable", NULL, TRUE},
    {"executable_not_found", "execvp error on file", NULL, TRUE},
    {"executable_not_found", "error: execve(): ", NULL, TRUE},
};

/* How shells, ctest and Python say that a program is not there, and MPI's own programs. */
static const char *const missing_texts[] = {"not found", "No such file or directory",
                                            "Unable to find executable: "};
#define MPI_PROGRAM                                                                                \
    "\\b(mpiexec|mpirun|mpicc|oshrun|srun|aprun|jsrun|MPIEXEC_EXECUTABLE)\\b[.\\w-]*"
#define MISSING_PROGRAM                                                                            \
    MPI_PROGRAM "['\"]?: ((command )?not found|No such file or directory)\\s*$|"                   \
                "(find executable: |such file or directory: ')\\S*" MPI_PROGRAM "'?\\s*$"

/* What Open MPI, and MPICH and its derivatives, say when MPI_Init fails; its frame in a crash; and
 * what Python says when it cannot load MPI. */
static const char *const init_failures[] = {"An error occurred in MPI_Init",
                                            "It looks like MPI_INIT failed",
                                            "It looks like orte_init failed",
                                            "It looks like opal_init failed",
                                            "Fatal error in MPI_Init",
                                            "Fatal error in PMPI_Init",
                                            "Fatal error in internal_Init",
                                            "MPI_Init+0x",
                                            "MPI_Init_thread+0x",
                                            "No module named 'mpi4py'",
                                            "ImportError: libmpi",
                                            "cannot load MPI library"};

/* How Hydra, Open MPI's launcher and srun begin a message of their own. */
#define LAUNCHER_SPEAKS                                                                            \
    "^\\[(mpiexec|mpirun|proxy)[\\w.:]*@|"                                                         \
    "^(\\S*/)?(mpiexec|mpirun|orterun|prterun|srun)[.\\w-]*: |"                                    \
    "^\\[\\S+\\] .*(ORTE_ERROR_LOG|PRTE ERROR|PMIX ERROR)|^-{74}$"
/* What they say only once a program has run. */
#define PROGRAM_RAN                                                                                \
    "BAD TERMINATION|Primary job +terminated|exited with non-zero status|exited on signal|"        \
    "MPI_ABORT was invoked|called MPI_Abort|: tasks? [-,\\d]+: "

static Span line_around(Span all, const char *at)
{
    const char *end = all.text + all.len;
    const char *before = memrchr(all.text, '\n', at - all.text);
    const char *after = memchr(at, '\n', end - at);

    return span_between(before ? before + 1 : all.text, after ? after : end);
}

/* A compiler quotes source as "  12 | text", and that may hold any message. */
static gboolean is_quoted_source(Span line)
{
    gsize at = 0;

    while (at < line.len && (line.text[at] == ' ' || g_ascii_isdigit(line.text[at])))
        at++;
    return at > 0 && at < line.len && line.text[at] == '|';
}

static gboolean has_line(Span all, const char *text, const char *also)
{
    const char *end = all.text + all.len;

    for (const char *at = all.text; (at = span_find(span_between(at, end), text));) {
        Span line = line_around(all, at);
        if ((!also || span_find(line, also)) && !is_quoted_source(line))
            return TRUE;
        at = line.text + line.len;
    }
    return FALSE;
}

static gboolean lacks_mpi_program(Span all)
{
    const char *end = all.text + all.len;

    for (guint i = 0; all.len > 0 && i < G_N_ELEMENTS(missing_texts); i++) {
        for (const char *at = all.text;
             (at = span_find(span_between(at, end), missing_texts[i]));) {
            Span line = line_around(all, at);
            g_autofree char *text = g_strndup(line.text, MIN(line.len, PATH_MAX));
            if (g_regex_match_simple(MISSING_PROGRAM, text, G_REGEX_RAW, 0) &&
                !is_quoted_source(line))
                return TRUE;
            at = line.text + line.len;
        }
    }
    return FALSE;
}

static gboolean has_build_error(Span all)
{
    static const char *const places[] = {".c:", ".h:", ".cc:", ".cpp:", ".cxx:", ".hpp:", ".cu:"};

    for (guint i = 0; i < G_N_ELEMENTS(places); i++) {
        if (has_line(all, " error: ", places[i]))
            return TRUE;
    }
    return has_line(all, "undefined reference to", NULL) || has_line(all, "ld returned 1", NULL);
}

const char *host_fault_find(const char *bytes, gsize len)
{
    Span all = {bytes, len};

    for (guint i = 0; len > 0 && i < G_N_ELEMENTS(patterns); i++) {
        if (has_line(all, patterns[i].text, patterns[i].also))
            return patterns[i].symptom && has_build_error(all) ? NULL : patterns[i].kind;
    }
    return lacks_mpi_program(all) ? "executable_not_found" : NULL;
}

/* Launchers refuse in too many ways to list. Here one spoke, and nothing shows that a rank ran. */
static gboolean launcher_refused(const Evidence *evidence)
{
    const GRegexCompileFlags flags = G_REGEX_RAW | G_REGEX_MULTILINE;

    if (!evidence || !evidence->not_recorded || evidence->ranks_failed || !evidence->output)
        return FALSE;
    return g_regex_match_simple(LAUNCHER_SPEAKS, evidence->output, flags, 0) &&
           !g_regex_match_simple(PROGRAM_RAN, evidence->output, flags, 0);
}

gboolean host_fault_may_explain(const Test *test)
{
    const char *texts[] = {test->evidence ? test->evidence->output : NULL,
                           test->evidence ? test->evidence->message : NULL};

    for (guint t = 0; t < G_N_ELEMENTS(texts); t++) {
        if (texts[t] && host_fault_find(texts[t], strlen(texts[t])))
            return TRUE;
        for (guint i = 0; texts[t] && i < G_N_ELEMENTS(init_failures); i++) {
            if (strstr(texts[t], init_failures[i]))
                return TRUE;
        }
    }
    return launcher_refused(test->evidence);
}
