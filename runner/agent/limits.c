/* Keeps a step within its host's memory and processes. That needs neither root nor a cgroup: a
 * process outside the sandbox measures the step many times a second, and kills the invocation that
 * has the most. So a step can pass a limit by what it takes between two looks. */
#include "runner/agent/agent.h"

#include <sys/resource.h>

#define LIMITS_SHORTEST_GAP_MS 20
#define LIMITS_LONGEST_GAP_MS 200
#define LIMITS_KILL_PATIENCE_MS 10000
/* For what the account's other programs may start while the step runs. */
#define LIMITS_SPARE_PROCESSES 1024
#define WHOLE_STEP 0

void limits_restrict_self(const Bytes *step)
{
    int64_t processes = step_number(step, "processes");
    AUTO_BYTES load = {0};
    struct rlimit limit;

    /* Should the machine run out first, the kernel kills the job's processes before any other. */
    int score = step_number(step, "memory") ? open("/proc/self/oom_score_adj", O_WRONLY) : -1;
    if (score >= 0) {
        write_all(score, "1000", strlen("1000"));
        close(score);
    }
    /* Processes can double faster than they are counted. The kernel's limit is for the whole
     * account, so it must leave room for the host's other jobs, and is only a backstop. */
    const char *existing = bytes_load(&load, "/proc/loadavg") ? strchr(load.data, '/') : NULL;
    if (!processes || !existing || getrlimit(RLIMIT_NPROC, &limit) != 0)
        return;
    rlim_t most = strtoul(existing + 1, NULL, 10) + LIMITS_SPARE_PROCESSES +
                  (rlim_t)(processes * (step_number(step, "slots") + 1));
    limit.rlim_max = most < limit.rlim_max ? most : limit.rlim_max;
    limit.rlim_cur = most < limit.rlim_cur ? most : limit.rlim_cur;
    setrlimit(RLIMIT_NPROC, &limit);
}

static int64_t limits_amount(const ProcessUsage *process, StopReason limit)
{
    if (!process->ours)
        return 0;
    return limit == STOP_MEMORY ? process->private_bytes + process->shared_bytes : process->threads;
}

/* Of the sandbox's files in memory, what no process has mapped. */
static int64_t limits_unmapped_bytes(const Usage *usage)
{
    int64_t bytes = usage->file_bytes;

    for (size_t i = 0; i < usage->count; i++)
        bytes -= usage->all[i].ours ? usage->all[i].shared_bytes : 0;
    return bytes > 0 ? bytes : 0;
}

static int64_t limits_total(const Usage *usage, StopReason limit)
{
    int64_t total = limit == STOP_MEMORY ? limits_unmapped_bytes(usage) : 0;

    for (size_t i = 0; i < usage->count; i++)
        total += limits_amount(&usage->all[i], limit);
    return total;
}

/* Measures, and returns the limit that is passed, or STOP_NONE. */
static StopReason limits_look(Usage *usage, const Bytes *step)
{
    int64_t processes = step_number(step, "processes");
    int64_t memory_bytes = step_number(step, "memory");

    usage_measure(usage);
    if (processes && limits_total(usage, STOP_PROCESSES) > processes)
        return STOP_PROCESSES;
    if (!memory_bytes || limits_total(usage, STOP_MEMORY) <= memory_bytes)
        return STOP_NONE;
    usage_divide_shared(usage);
    return limits_total(usage, STOP_MEMORY) > memory_bytes ? STOP_MEMORY : STOP_NONE;
}

/* The invocation that has the most; or WHOLE_STEP, where that belongs to none. */
static int limits_culprit(const Usage *usage, StopReason limit)
{
    AUTO_LIST counted = {0};
    int culprit = WHOLE_STEP;
    int64_t most = limit == STOP_MEMORY ? limits_unmapped_bytes(usage) : 0;

    for (size_t i = 0; i < usage->count; i++) {
        int invocation = usage->all[i].invocation;
        AUTO_STRING name = format_new("%d", invocation);
        int64_t sum = 0;

        if (!usage->all[i].ours || list_sorted_has(&counted, name))
            continue;
        list_add(&counted, "%s", name);
        list_sort(&counted);
        for (size_t j = i; j < usage->count; j++)
            sum +=
                usage->all[j].invocation == invocation ? limits_amount(&usage->all[j], limit) : 0;
        if (sum > most) {
            most = sum;
            culprit = invocation;
        }
    }
    return culprit;
}

static bool limits_is_victim(const ProcessUsage *process, int culprit)
{
    return process->ours && (culprit == WHOLE_STEP || process->invocation == culprit);
}

/* Returns how many there are. */
static size_t limits_signal(const Usage *usage, int culprit, int signal_number)
{
    size_t count = 0;

    for (size_t i = 0; i < usage->count; i++) {
        if (limits_is_victim(&usage->all[i], culprit))
            count += kill(usage->all[i].pid, signal_number) == 0;
    }
    return count;
}

static void limits_report(const Usage *usage, int culprit, StopReason limit, int out)
{
    AUTO_LIST tests = {0};
    AUTO_BYTES records = {0};

    for (size_t i = 0; culprit != WHOLE_STEP && i < usage->count; i++) {
        if (limits_is_victim(&usage->all[i], culprit))
            automake_add_running_test(usage->all[i].pid, &tests);
    }
    list_sort(&tests);
    /* One write of this size arrives whole. */
    for (size_t i = 0; i < tests.count && records.len < PIPE_BUF / 2; i++)
        record_add_text(&records, RECORD_RUNNING, culprit, -1, "%.1000s", tests.items[i]);
    record_add_text(&records, RECORD_STOP, culprit, -1, "%d", (int)limit);
    write_all(out, records.data, records.len);
}

/* All are stopped before any is killed: a death frees room for another fork, and makes the other
 * ranks fail in ways that hide the cause. */
static void limits_enforce(Usage *usage, StopReason limit, int out)
{
    int culprit = limits_culprit(usage, limit);
    int64_t deadline_ms = now_ms() + LIMITS_KILL_PATIENCE_MS;
    AUTO_STRING mark = format_new(culprit == WHOLE_STEP ? "%s" : "%s/%d", usage->mark, culprit);

    for (size_t before = 0, stopped;
         (stopped = limits_signal(usage, culprit, SIGSTOP)) > before && now_ms() < deadline_ms;
         before = stopped)
        usage_measure(usage);
    limits_report(usage, culprit, limit, out);
    sweep_segments(mark);
    /* Until they are gone, their memory would be held against the next invocation. */
    deadline_ms = now_ms() + LIMITS_KILL_PATIENCE_MS;
    while (limits_signal(usage, culprit, SIGKILL) && now_ms() < deadline_ms) {
        sleep_ms(2);
        usage_measure(usage);
    }
}

static void __attribute__((noreturn)) limits_watch(Usage *usage, const Bytes *step, int out)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    for (;;) {
        int64_t began_ms = now_ms();
        StopReason limit = limits_look(usage, step);
        /* A tenth of a core at most, unless that would be too seldom. */
        int64_t gap_ms = LIMITS_SHORTEST_GAP_MS + 10 * (now_ms() - began_ms);

        /* Twice, because for a moment the child of a vfork shows its parent's memory. */
        if (limit && (limit = limits_look(usage, step)))
            limits_enforce(usage, limit, out);
        else
            sleep_ms(gap_ms < LIMITS_LONGEST_GAP_MS ? (int)gap_ms : LIMITS_LONGEST_GAP_MS);
    }
}

bool limits_start(Limits *limits, const Bytes *step, const char *mark, pid_t root)
{
    int ends[2];

    if (!step_number(step, "memory") && !step_number(step, "processes"))
        return true;
    if (pipe2(ends, O_CLOEXEC | O_NONBLOCK) != 0)
        return false;
    pid_t watcher = fork();
    if (watcher == 0)
        limits_watch(
            &(Usage){.root = root, .mark = mark, .is_sandboxed = step_get(step, "sandbox") != NULL},
            step, ends[1]);
    close(ends[1]);
    limits->reports = ends[0];
    limits->is_watching = true;
    return watcher > 0;
}

StopReason limits_take(Limits *limits, int invocation, Bytes *journal)
{
    Bytes others = {0};
    StopReason stop = STOP_NONE;

    while (limits->is_watching && bytes_read(&limits->unread, limits->reports) > 0)
        continue;
    for (size_t at = 0, len; at < limits->unread.len; at += len) {
        const char *bytes = limits->unread.data + at;
        Record record = record_decode(bytes);

        len = RECORD_HEAD_BYTES + record.len;
        if (record.invocation == invocation && record.type == RECORD_STOP)
            stop = bytes[RECORD_HEAD_BYTES] - '0' == STOP_MEMORY ? STOP_MEMORY : STOP_PROCESSES;
        if (record.invocation != invocation)
            bytes_add(&others, bytes, len);
        else if (invocation != WHOLE_STEP)
            bytes_add(journal, bytes, len);
    }
    bytes_clear(&limits->unread);
    limits->unread = others;
    return stop;
}

void limits_clear(Limits *limits)
{
    if (limits->is_watching)
        close(limits->reports);
    bytes_clear(&limits->unread);
}
