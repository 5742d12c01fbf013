/* Notes who this process is, and which ranks were started with it. The ranks must
 * agree on the last without talking, since some of them may run without the recorder. */
#include "runner/recorder/recorder.h"

#define ANCESTORS_MAX 12
#define COMMAND_MAX 2048

typedef struct {
    const char *rank, *size;
} LauncherVariables;

/* A launcher that runs inside another's job comes before it. */
static const LauncherVariables launcher_variables[] = {
    {"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"}, {"PMI_RANK", "PMI_SIZE"},
    {"MV2_COMM_WORLD_RANK", "MV2_COMM_WORLD_SIZE"},   {"FLUX_TASK_RANK", "FLUX_JOB_SIZE"},
    {"SLURM_PROCID", "SLURM_STEP_NUM_TASKS"},
};

size_t process_read(char *out, size_t size, const char *format, ...)
{
    char path[64];
    va_list args;

    va_start(args, format);
    vsnprintf(path, sizeof path, format, args);
    va_end(args);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t length = fd < 0 ? 0 : read(fd, out, size - 1);
    if (fd >= 0)
        close(fd);
    length = length < 0 ? 0 : length;
    out[length] = '\0';
    return (size_t)length;
}

void process_note(RecordFile *fresh, const char *key, const char *value)
{
    uint32_t *used = &fresh->head.used[TABLE_ORIGIN];
    size_t room = RECORD_ORIGIN_BYTES - *used;
    size_t length = (size_t)snprintf(fresh->origin + *used, room, "%s=%s", key, value);

    if (length < room)
        *used += length + 1;
}

static int process_parent(int pid)
{
    char status[512];

    process_read(status, sizeof status, "/proc/%d/stat", pid);
    const char *after_name = strrchr(status, ')');
    if (!after_name || strlen(after_name) < sizeof ") S ")
        return 0;
    return (int)strtol(after_name + strlen(") S "), NULL, 10);
}

static void process_add_to_launch(RecordHead *head, const char *part)
{
    size_t used = strlen(head->launch);

    if (part)
        snprintf(head->launch + used, sizeof head->launch - used, "%s ", part);
}

/* Hydra names no launch in the environment, but all of its proxies call back to one address. */
static void process_read_hydra_proxy(RecordHead *head, const char *command, size_t length)
{
    static const char *const options[] = {"--control-port", "--pgid"};

    if (!strstr(command, "hydra_pmi_proxy"))
        return;
    for (const char *word = command; word < command + length; word += strlen(word) + 1) {
        const char *value = word + strlen(word) + 1;

        for (size_t i = 0; i < COUNT_OF(options); i++) {
            if (value < command + length && !strcmp(word, options[i]))
                process_add_to_launch(head, value);
        }
    }
}

static void process_find_hydra_proxy(RecordHead *head)
{
    int pid = getppid();

    for (int depth = 0; depth < ANCESTORS_MAX && pid > 0 && !*head->launch; depth++) {
        char command[COMMAND_MAX];
        size_t length = process_read(command, sizeof command, "/proc/%d/cmdline", pid);

        process_read_hydra_proxy(head, command, length);
        pid = process_parent(pid);
    }
}

static void process_note_self(RecordFile *fresh)
{
    static const char *const variables[] = {"MPITALLY_ANCESTOR", "MPITALLY_TEST", "MPITALLY_MARK",
                                            "PYTEST_CURRENT_TEST"};
    char text[PATH_MAX];

    for (size_t i = 0; i < COUNT_OF(variables); i++) {
        const char *value = getenv(variables[i]);

        if (value && snprintf(text, sizeof text, "%s=%s", variables[i], value) < (int)sizeof text)
            process_note(fresh, "variable", text);
    }
    if (getcwd(text, sizeof text))
        process_note(fresh, "cwd", text);
    size_t length = process_read(text, sizeof text, "/proc/self/cmdline");
    for (const char *word = text; word < text + length; word += strlen(word) + 1)
        process_note(fresh, "arg", word);
}

static void process_name_launch(RecordHead *head)
{
    /* Only the first that is there counts. A later one may be that of an outer job, which differs
     * between the launcher's own node and the others. */
    static const char *const names[][2] = {
        {"I_MPI_HYDRA_UUID"},
        {"PMIX_NAMESPACE", "OMPI_MCA_orte_precondition_transports"},
        {"MPIRUN_ID"},
        {"PMI_KVSNAME"},
        {"PALS_APID"},
        {"FLUX_JOB_ID"},
        {"SLURM_STEP_ID", "SLURM_JOB_ID"}};
    char parent[32];

    for (size_t i = 0; i < COUNT_OF(names) && !*head->launch; i++) {
        process_add_to_launch(head, getenv(names[i][0]));
        if (*head->launch && names[i][1])
            process_add_to_launch(head, getenv(names[i][1]));
    }
    snprintf(parent, sizeof parent, "child of %d", (int)getppid());
    if (!*head->launch)
        process_add_to_launch(head, parent);
}

void process_describe(RecordFile *fresh)
{
    RecordHead *head = &fresh->head;
    bool may_be_hydra = false;

    head->pid = getpid();
    head->launcher_rank = -1;
    head->size = 1;
    for (size_t i = 0; i < COUNT_OF(launcher_variables) && !head->launcher_size; i++) {
        const char *rank = getenv(launcher_variables[i].rank);
        const char *size = getenv(launcher_variables[i].size);

        if (!rank || !size)
            continue;
        head->rank = head->launcher_rank = (int)strtol(rank, NULL, 10);
        head->size = head->launcher_size = (int)strtol(size, NULL, 10);
        may_be_hydra = i > 0;
    }
    process_note_self(fresh);
    if (may_be_hydra || getenv("PMI_PORT"))
        process_find_hydra_proxy(head);
    process_name_launch(head);
}
