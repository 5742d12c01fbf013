/* A harness's call as the agent sees it: writes its files, passes on its notes, and keeps each of
 * its tests within the time limit. */
#include "runner/agent/agent.h"

#define NOTES_GAP_MS 50
/* Between SIGTERM and SIGKILL. */
#define TEST_GRACE_MS 2000

typedef struct {
    pid_t pid;
    int64_t since_ms;
} SeenTest;

/* A step has one call at most. */
static struct {
    char *dir; /* NULL in a step that is no harness's */
    int64_t limit_ms, read_at_ms, look_at_ms;
    int64_t noted_ms; /* when the notes last grew, or 0 */
    off_t notes_sent;
    Bytes line; /* the unfinished last one of the notes */
    Bytes seen; /* of SeenTest */
    bool is_listing, is_one_process;
} harness;

static void put_harness_file(const char *name, int name_len, const char *text, size_t len)
{
    AUTO_STRING path = format_new("%s/%.*s", harness.dir, name_len, name);

    if (!file_put(path, text, len))
        die("cannot write %s: %m", path);
}

/* As runner/harness/programs.c reads them. */
static void list_programs(const Bytes *step, Bytes *notes)
{
    AUTO_LIST found = {0};
    AUTO_LIST idle_globs = {0};

    STEP_EACH (glob, step, "list_programs")
        select_add_programs(glob, &found, &idle_globs);
    list_sort(&found);
    for (size_t i = 0; i < idle_globs.count + found.count; i++) {
        bool is_glob = i < idle_globs.count;
        const char *text = is_glob ? idle_globs.items[i] : found.items[i - idle_globs.count];

        bytes_add(notes, is_glob ? "-" : "+", 1);
        bytes_add(notes, text, strlen(text) + 1);
    }
}

void harness_prepare(const Run *run)
{
    const char *kind = step_get(&run->step, "harness");
    AUTO_BYTES notes = {0};

    if (!kind)
        return;
    harness.dir = format_new("%s/harness", run->out_dir);
    harness.is_listing = strcmp(kind, HARNESS_LISTING) == 0;
    harness.is_one_process = strcmp(kind, HARNESS_ONE_PROCESS) == 0;
    harness.limit_ms = step_number(&run->step, "test_timeout_ms");
    if (!tree_make(harness.dir))
        die("cannot make %s: %m", harness.dir);
    STEP_EACH (file, &run->step, "file") {
        size_t name_len = strcspn(file, "\n");
        const char *text = file + name_len + (file[name_len] != '\0');

        put_harness_file(file, (int)name_len, text, strlen(text));
    }
    list_programs(&run->step, &notes);
    put_harness_file("notes", -1, notes.data, notes.len);

    AUTO_STRING cores = format_new("%d", select_usable_cores());
    setenv("MPITALLY_HARNESS", harness.dir, 1);
    setenv("MPITALLY_CORES", cores, 1);
}

/* "output NAME<TAB>PATH" */
static void send_noted_logs(Run *run, const LiveInvocation *invocation)
{
    for (char *end;
         harness.line.len && (end = memchr(harness.line.data, '\n', harness.line.len));) {
        *end = '\0';
        const char *tab = strchr(harness.line.data, '\t');
        if (tab && starts_with(harness.line.data, "output "))
            test_log_send(run, invocation, tab + 1);
        bytes_shift(&harness.line, end + 1 - harness.line.data);
    }
}

/* The file is opened anew each time, which is what makes another node's writes visible. */
static void send_notes(Run *run, const LiveInvocation *invocation)
{
    AUTO_STRING path = format_new("%s/notes", harness.dir);
    int fd = open(path, O_RDONLY | O_NONBLOCK | O_NOFOLLOW | O_CLOEXEC);
    char chunk[RECORD_MAX_BYTES];
    ssize_t got;

    if (fd < 0)
        return;
    while (run->log_left >= 0 && (got = pread(fd, chunk, sizeof chunk, harness.notes_sent)) > 0) {
        harness.notes_sent += got;
        harness.noted_ms = now_ms();
        if (harness.notes_sent > HARNESS_MAX_NOTES_BYTES)
            run->log_left = -1;
        record_add(&run->pending, RECORD_NOTES, invocation->number, -1, chunk, got);
        if (got == sizeof chunk)
            run_flush(run);
        if (harness.is_listing)
            continue;
        bytes_add(&harness.line, chunk, got);
        send_noted_logs(run, invocation);
    }
    close(fd);
}

static void signal_test(const Process *test, size_t count, int number)
{
    for (size_t i = 0; i < count; i++)
        kill(test[i].pid, number);
}

/* Keeps those that still live. */
static size_t keep_living(Process *test, size_t count, const char *mark)
{
    size_t all_count, kept = 0;
    Process *all = processes_find(mark, &all_count);

    for (size_t i = 0; i < count; i++) {
        if (processes_get(all, all_count, test[i].pid))
            test[kept++] = test[i];
    }
    free(all);
    return kept;
}

/* The harness keeps this with the test's output, which tells the collector whose stacks it has. */
static void mark_output(pid_t top)
{
    AUTO_STRING path = format_new("/proc/%d/fd/1", (int)top);
    int fd = open(path, O_WRONLY | O_APPEND | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);

    if (fd < 0)
        return;
    /* automake's TAP driver takes the last line for the exit status. */
    dprintf(fd, "\n" TEST_STOPPED_LINE "%d\n%d\n", (int)top, 128 + SIGKILL);
    close(fd);
}

/* The top process gets no chance to exit with 0. A launcher below it gets one to clean up. */
static void stop_test(Run *run, const LiveInvocation *invocation, const char *mark, pid_t top)
{
    ino_t output = process_output(top);
    size_t count;
    char reply;

    record_add_text(&run->pending, RECORD_STACKS, invocation->number, -1, "%llu",
                    (unsigned long long)output);
    run_flush(run);
    if (TEMP_FAILURE_RETRY(read(CHANNEL_FD, &reply, 1)) != 1)
        return;
    /* It may have ended in the meantime. */
    bool lives = process_output(top) == output;
    record_add_text(&run->pending, RECORD_TEST_STOP, invocation->number, -1, "%d",
                    lives ? (int)top : 0);
    if (!lives)
        return;

    Process *test = processes_find(mark, &count);
    count = processes_keep_test(test, count, output);
    if (harness.seen.len == sizeof(SeenTest))
        sweep_segments(mark);
    mark_output(top);
    kill(top, SIGKILL);
    signal_test(test, count, SIGTERM);
    for (int64_t deadline_ms = now_ms() + TEST_GRACE_MS; count && now_ms() < deadline_ms;) {
        sleep_ms(20);
        count = keep_living(test, count, mark);
    }
    signal_test(test, count, SIGKILL);
    free(test);
}

static int64_t seen_since_ms(pid_t pid)
{
    const SeenTest *seen = (const SeenTest *)(void *)harness.seen.data;

    for (size_t i = 0; i < harness.seen.len / sizeof *seen; i++) {
        if (seen[i].pid == pid)
            return seen[i].since_ms;
    }
    return now_ms();
}

/* A harness keeps each test's output. So a test begins at a process whose parent writes to the
 * call's own output, and which itself does not. */
static void find_tests(const LiveInvocation *invocation, const char *mark)
{
    Bytes found = {0};
    struct stat own;
    size_t count;

    if (fstat(invocation->pipe, &own) != 0)
        return;
    Process *all = processes_find(mark, &count);
    for (size_t i = 0; i < count; i++) {
        ino_t output = process_output(all[i].pid);

        if (!output || output == own.st_ino)
            continue;
        if (process_output(all[i].parent) == own.st_ino)
            bytes_add(&found, &(SeenTest){all[i].pid, seen_since_ms(all[i].pid)}, sizeof(SeenTest));
    }
    free(all);
    bytes_clear(&harness.seen);
    harness.seen = found;
}

static void stop_late_tests(Run *run, LiveInvocation *invocation)
{
    AUTO_STRING mark = format_new("%s/%d", run->mark, invocation->number);
    int64_t gap_ms = harness.limit_ms / 20;

    find_tests(invocation, mark);
    const SeenTest *seen = (const SeenTest *)(void *)harness.seen.data;
    for (size_t i = 0; i < harness.seen.len / sizeof *seen; i++) {
        if (now_ms() - seen[i].since_ms >= harness.limit_ms) {
            stop_test(run, invocation, mark, seen[i].pid);
            invocation->heard_ms = now_ms();
        }
    }
    harness.look_at_ms = now_ms() + (gap_ms < 200 ? 200 : gap_ms > 2000 ? 2000 : gap_ms);
}

bool harness_follow(Run *run, LiveInvocation *invocation)
{
    if (!harness.dir || harness.is_listing || now_ms() < harness.read_at_ms)
        return false;
    harness.read_at_ms = now_ms() + NOTES_GAP_MS;
    send_notes(run, invocation);
    if (!harness.limit_ms)
        return false;
    if (harness.is_one_process)
        return harness.noted_ms && now_ms() - harness.noted_ms >= harness.limit_ms;
    if (now_ms() >= harness.look_at_ms)
        stop_late_tests(run, invocation);
    return false;
}

void harness_end(Run *run, const LiveInvocation *invocation)
{
    Budget budget = {1 << 30, "it is over the limit of 1 GiB"};

    if (!harness.dir)
        return;
    send_notes(run, invocation);
    AUTO_STRING report = format_new("%s/report.xml", harness.dir);
    if (access(report, F_OK) != 0)
        return;
    run_flush(run);
    file_send(CHANNEL_FD, invocation->number, run->folder, report, &budget);
}
