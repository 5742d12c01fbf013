/* Takes the stacks of a job's processes with eu-stack or gdb; the collector groups them. This runs
 * outside the sandbox, whose owner may trace it even under Yama. */
#include "runner/agent/agent.h"

#define STACKS_AT_ONCE 4
#define STACKS_MAX_PROCESSES 512
#define STACKS_PATIENCE_MS 120000
#define STACK_MAX_BYTES (256 * 1024)

typedef struct {
    const Process *process;
    pid_t tool;
    FILE *output;
} Trace;

static bool proc_file_has(pid_t pid, const char *file, const char *const *needles)
{
    AUTO_BYTES text = {0};

    proc_load(&text, pid, file);
    for (; text.len && *needles; needles++) {
        if (strstr(text.data, *needles))
            return true;
    }
    return false;
}

static bool uses_mpi(pid_t pid)
{
    static const char *const libraries[] = {"/libmpi", "/liboshm", "/libsma.", NULL};
    return proc_file_has(pid, "maps", libraries);
}

/* Shells, launchers and harnesses wait for a child, so only the innermost processes tell much. */
static bool is_telling(const Process *all, size_t count, const Process *process)
{
    static const char *const own_name[] = {AGENT_NAME, NULL};

    if (proc_file_has(process->pid, "comm", own_name))
        return false;
    if (process->rank >= 0 && uses_mpi(process->pid))
        return true;
    for (size_t i = 0; i < count; i++) {
        if (all[i].parent == process->pid)
            return false;
    }
    return true;
}

static void trace_start(Trace *trace, bool with_gdb)
{
    int pid = (int)trace->process->pid;
    AUTO_STRING number = format_new("%d", pid);
    AUTO_STRING sysroot = format_new("set sysroot /proc/%d/root", pid);
    AUTO_STRING program = format_new("/proc/%d/exe", pid);
    AUTO_LIST argv = {0};

    if (with_gdb)
        list_add_words(&argv, "gdb", "-nx", "-batch", "-iex", "set auto-load off", "-iex", sysroot,
                       "-ex", "set width 0", "-ex", "set print frame-arguments none", "-ex",
                       "thread apply all -ascending bt 200", program, "-p", number, NULL);
    else
        list_add_words(&argv, "eu-stack", "-s", "-n", "200", "-p", number, NULL);
    trace->output = tmpfile();
    trace->tool = trace->output ? spawn(argv.items, NULL, fileno(trace->output)) : -1;
}

/* gdb also prints a line of source, from whatever file the program names: outside the sandbox, that
 * could be the token. */
static void keep_frames_only(Bytes *text)
{
    AUTO_BYTES all = *text;
    char *rest = NULL;

    *text = (Bytes){0};
    for (char *line = all.len ? strtok_r(all.data, "\n", &rest) : NULL; line;
         line = strtok_r(NULL, "\n", &rest)) {
        if (*line == '#' || starts_with(line, "Thread ") || starts_with(line, "ptrace")) {
            bytes_add(text, line, strlen(line));
            bytes_add(text, "\n", 1);
        }
    }
}

/* Returns whether the tool exists. */
static bool trace_finish(Trace *trace, Bytes *text)
{
    int status = finish_by(trace->tool, now_ms() + 30000);

    if (!trace->output)
        return true;
    rewind(trace->output);
    while (status != 127 && text->len < STACK_MAX_BYTES &&
           bytes_read(text, fileno(trace->output)) > 0)
        continue;
    fclose(trace->output);
    return status != 127;
}

static void trace_report(Trace *trace, Bytes *out)
{
    const Process *process = trace->process;
    AUTO_BYTES name = {0};
    AUTO_BYTES text = {0};
    bool has_tool = trace_finish(trace, &text);

    if (!text.len || !strstr(text.data, "#1 ")) {
        AUTO_BYTES second = {0};

        trace_start(trace, true);
        has_tool |= trace_finish(trace, &second);
        keep_frames_only(&second);
        bytes_add(&text, second.data, second.len);
    }
    proc_load(&name, process->pid, "comm");
    AUTO_STRING title = format_new("\nprocess %d %s%s%s", process->spawned ? -1 : process->rank,
                                   process->spawned ? "spawned " : "", name.len ? name.data : "?\n",
                                   has_tool ? "" : "neither eu-stack nor gdb is installed\n");
    bytes_add(out, title, strlen(title));
    bytes_add(out, text.data, text.len);
}

static void stacks_of_this_node(const char *mark, ino_t test_output, Bytes *out)
{
    int64_t deadline_ms = now_ms() + STACKS_PATIENCE_MS;
    size_t count, next = 0, taken = 0;
    Process *all = processes_find(mark, &count);
    bool has_ranks = false;

    /* Ranks that srun started are no descendants. */
    if (test_output && !getenv("SLURM_JOB_ID"))
        count = processes_keep_test(all, count, test_output);
    /* Behind a firewall, asking a symbol server is a long wait. */
    unsetenv("DEBUGINFOD_URLS");
    for (size_t i = 0; i < count; i++)
        has_ranks |= all[i].rank >= 0;
    while (next < count && taken < STACKS_MAX_PROCESSES && now_ms() < deadline_ms) {
        Trace traces[STACKS_AT_ONCE];
        size_t started = 0;

        for (; next < count && started < STACKS_AT_ONCE; next++) {
            if ((has_ranks && all[next].rank < 0) || !is_telling(all, count, &all[next]))
                continue;
            traces[started].process = &all[next];
            trace_start(&traces[started++], false);
        }
        for (size_t i = 0; i < started; i++)
            trace_report(&traces[i], out);
        taken += started;
    }
    if (next < count)
        bytes_add(out, STACKS_CUT, strlen(STACKS_CUT));
    free(all);
}

int stacks_main(const char *folder, const char *mark)
{
    const char *number = getenv("SLURM_NODEID");
    char node[256] = "";

    gethostname(node, sizeof node - 1);
    AUTO_STRING path = format_new("%s/ctl/%s-%s.stacks", folder, node, number ? number : "0");
    AUTO_BYTES text = {0};

    stacks_of_this_node(mark, 0, &text);
    /* They are about to be killed, which leaves no trace of whose these were. */
    sweep_segments(mark);
    return !file_put(path, text.data, text.len);
}

void stacks_take(const char *folder, const char *mark, ino_t test_output, Bytes *out)
{
    AUTO_LIST files = {0};

    if (nodes_are_several()) {
        nodes_run("stacks", folder, mark);
        tree_glob("ctl/*.stacks", &files);
    }
    for (size_t i = 0; i < files.count; i++) {
        bytes_load(out, files.items[i]);
        unlink(files.items[i]);
    }
    if (!files.count)
        stacks_of_this_node(mark, test_output, out);
}
