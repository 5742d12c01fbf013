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

/* Open MPI's settings are in the environment (mpi_env.c), and MPICH's launcher needs none. srun's
 * come before the site's own flags, which so have the last word. */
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
    for (size_t i = 0; i < words.count; i++) {
        const char *slash = strrchr(words.items[i], '/');

        list_add(argv, "%s", words.items[i]);
        if (strcmp(slash ? slash + 1 : words.items[i], "srun") != 0)
            continue;
        list_add_words(argv, "--kill-on-bad-exit=1", "--overlap", "--cpu-bind=none", "--export=ALL",
                       NULL);
        if (allocated_cores() && ranks > allocated_cores())
            list_add(argv, "--overcommit");
    }
    list_add(argv, "-n");
    list_add(argv, "%d", ranks);
}
