/* The command line of the launcher. */
#include "runner/agent/agent.h"

/* Slurm writes "4(x2),8" for nodes of 4, 4 and 8. Returns 0 outside an allocation. */
static long allocated_cores(void)
{
    char *at = getenv("SLURM_JOB_CPUS_PER_NODE");
    long total = 0;

    while (at && *at) {
        long each = strtol(at, &at, 10);

        total += each * (starts_with(at, "(x") ? strtol(at + 2, &at, 10) : 1);
        at += strcspn(at, ",");
        at += *at == ',';
    }
    return total;
}

/* Splits at spaces outside quotes, as the shell that wrote the value would have. */
static void add_split(List *argv, const char *text)
{
    while (*(text += strspn(text, " \t\n"))) {
        AUTO_BYTES word = {0};
        char quote = 0;

        bytes_add(&word, "", 0);
        for (; *text && (quote || !strchr(" \t\n", *text)); text++) {
            if (quote ? *text == quote : *text == '"' || *text == '\'')
                quote = (char)(quote ? 0 : *text);
            else
                bytes_add(&word, text, 1);
        }
        list_add(argv, "%s", word.data);
    }
}

static bool launcher_word_is(const char *word, const char *program)
{
    const char *slash = strrchr(word, '/');
    return strcmp(slash ? slash + 1 : word, program) == 0;
}

static void add_srun_flags(int ranks, List *argv)
{
    list_add_words(argv, "--kill-on-bad-exit=1", "--overlap", "--cpu-bind=none", "--export=ALL",
                   NULL);
    if (allocated_cores() && ranks > allocated_cores())
        list_add(argv, "--overcommit");
}

/* Flux would end the job 30 s after its first rank, however well that ended, and not before. */
static void add_flux_flags(List *argv)
{
    list_add_words(argv, "-o", "exit-on-error", "-o", "exit-timeout=none", "-o", "cpu-affinity=off",
                   NULL);
}

/* The settings of Open MPI and PALS are in the environment (mpi_env.c), and MPICH's launcher needs
 * none. The flags of the others come before the site's own, which so have the last word. */
void launcher_command(int ranks, List *argv)
{
    AUTO_LIST words = {0};
    const char *given = getenv("MPIEXEC");

    /* As in MPIEXEC=$MPITALLY_TREE/bin/mpiexec, where the job's folder has a space. */
    if (given && strchr(given, '/') && access(given, X_OK) == 0)
        list_add(&words, "%s", given);
    else
        add_split(&words, given ? given : "");
    if (!words.count)
        list_add(&words, "mpiexec");
    bool is_flux = false;
    for (size_t i = 0; i < words.count; i++) {
        list_add(argv, "%s", words.items[i]);
        if (launcher_word_is(words.items[i], "srun"))
            add_srun_flags(ranks, argv);
        else if (is_flux && strcmp(words.items[i], "run") == 0)
            add_flux_flags(argv);
        is_flux |= launcher_word_is(words.items[i], "flux");
    }
    list_add(argv, "-n");
    list_add(argv, "%d", ranks);
}
