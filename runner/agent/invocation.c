/* One invocation of a step (a program, or one call of a script) from its start to its last record.
 */
#include "runner/agent/agent.h"

/* Between SIGTERM, on which launchers clean up, and SIGKILL. */
#define TERM_GRACE_MS 2000

static void add_output(Run *run, LiveInvocation *invocation, int rank, const char *bytes,
                       int64_t len)
{
    invocation->heard_ms = now_ms();
    if (run->log_left > 0)
        record_add(&run->pending, RECORD_OUTPUT, invocation->number, rank, bytes,
                   len < run->log_left ? len : run->log_left);
    run->log_left -= len;
    if (run->pending.len >= RECORD_MAX_BYTES)
        run_flush(run);
}

static char *invocation_prefix(const Run *run, const LiveInvocation *invocation)
{
    return format_new("%s/%d", run->out_dir, invocation->number);
}

/* The files are made here, since a network file system remembers that one was absent. */
static void add_wrapper(const Run *run, LiveInvocation *invocation, List *argv)
{
    AUTO_STRING prefix = invocation_prefix(run, invocation);

    for (int i = 0; i < 2 * run->ranks; i++) {
        AUTO_STRING path = format_new("%s.%d.%s", prefix, i / 2, i % 2 ? "rc" : "out");
        int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);

        if (fd >= 0)
            close(fd);
    }
    invocation->rank_offsets = grow(NULL, run->ranks * sizeof(off_t));
    memset(invocation->rank_offsets, 0, run->ranks * sizeof(off_t));
    for (size_t i = 0; i < run->launcher.count; i++)
        list_add(argv, "%s", run->launcher.items[i]);
    list_add_words(argv, self_path(), "rank", prefix, NULL);
    list_add(argv, "%d", run->ranks);
    list_add(argv, "%s/%d", run->mark, invocation->number);
}

/* Open MPI launchers that share a temporary folder remove it under each other. */
static void add_slot_folder(int slot, List *env)
{
    AUTO_STRING path = format_new("%s/s%d", getenv("TMPDIR") ? getenv("TMPDIR") : "/tmp", slot);

    mkdir(path, 0700);
    list_add(env, "OMPI_MCA_orte_tmpdir_base=%s", path);
    list_add(env, "PRTE_MCA_prte_tmpdir_base=%s", path);
}

void invocation_start(Run *run, LiveInvocation *invocation, int number, const char *name, int slot)
{
    const char *script = run->script;
    AUTO_LIST argv = {0};
    AUTO_LIST own = {0};
    int ends[2];

    *invocation = (LiveInvocation){.number = number, .status = -1};
    list_add(&own, MARK_VARIABLE "=%s/%d", run->mark, number);
    if (*name)
        list_add(&own, "MPITALLY_TEST=%s", name);
    if (slot >= 0)
        add_slot_folder(slot, &own);
    memcpy(run->env + run->env_count, own.items, (own.count + 1) * sizeof(char *));
    if (run->ranks)
        add_wrapper(run, invocation, &argv);
    if (script) {
        AUTO_STRING text = proof_script(run, invocation);

        shell_words(&argv);
        list_add_words(&argv, text, "script", NULL);
        reports_note_old(run, invocation);
    } else {
        list_add(&argv, "%s%s", *name == '/' ? "" : "./", name);
    }
    record_add(&run->pending, RECORD_START, number, -1, "", 0);
    invocation->started_ms = invocation->heard_ms = now_ms();
    if (pipe2(ends, O_CLOEXEC) != 0 ||
        (invocation->pid = spawn(argv.items, run->env, ends[1])) < 0) {
        run_flush(run);
        die("cannot start %s: %m", argv.items[0]);
    }
    close(ends[1]);
    invocation->pipe = ends[0];
}

void invocation_read_pipe(Run *run, LiveInvocation *invocation)
{
    char chunk[RECORD_MAX_BYTES];
    ssize_t got = TEMP_FAILURE_RETRY(read(invocation->pipe, chunk, sizeof chunk));

    if (got > 0) {
        add_output(run, invocation, -1, chunk, got);
    } else {
        close(invocation->pipe);
        invocation->pipe = -1;
    }
}

bool invocation_read_ranks(Run *run, LiveInvocation *invocation)
{
    char chunk[RECORD_MAX_BYTES];
    bool more = false;

    for (int rank = 0; rank < run->ranks && run->log_left >= 0; rank++) {
        /* Opened anew each time, which is what makes another node's writes visible. */
        AUTO_STRING path = format_new("%s/%d.%d.out", run->out_dir, invocation->number, rank);
        int fd = open(path, O_RDONLY | O_NONBLOCK | O_NOFOLLOW | O_CLOEXEC);
        ssize_t got = fd < 0 ? 0 : pread(fd, chunk, sizeof chunk, invocation->rank_offsets[rank]);

        if (got > 0) {
            invocation->rank_offsets[rank] += got;
            add_output(run, invocation, rank, chunk, got);
        }
        more |= got == sizeof chunk;
        if (fd >= 0)
            close(fd);
    }
    return more;
}

/* Takes in what was written so far, without waiting for more. */
static void catch_up(Run *run, LiveInvocation *invocation)
{
    for (int i = 0; i < 64 && poll(&(struct pollfd){invocation->pipe, POLLIN, 0}, 1, 0) > 0; i++)
        invocation_read_pipe(run, invocation);
    while (invocation_read_ranks(run, invocation))
        continue;
}

void invocation_stop(Run *run, LiveInvocation *invocation, StopReason why)
{
    char reply;

    if (why != STOP_LOG_LIMIT) {
        catch_up(run, invocation);
        if (step_get(&run->step, "test_logs"))
            automake_send_running(run, invocation);
        record_add(&run->pending, RECORD_STACKS, invocation->number, -1, "", 0);
    }
    invocation->stop = why;
    invocation->ended_ms = now_ms();
    record_add_text(&run->pending, RECORD_STOP, invocation->number, -1, "%d", (int)why);
    run_flush(run);
    if (why != STOP_LOG_LIMIT && TEMP_FAILURE_RETRY(read(CHANNEL_FD, &reply, 1)) != 1) {
        sweep_children();
        die("the agent is gone");
    }
    /* Once they are dead, nothing tells whose these were. */
    AUTO_STRING mark = format_new("%s/%d", run->mark, invocation->number);
    sweep_segments(mark);
    kill(-invocation->pid, SIGTERM);
    invocation->kill_at_ms = now_ms() + TERM_GRACE_MS;
}

static void report_ranks(Run *run, LiveInvocation *invocation)
{
    AUTO_STRING prefix = invocation_prefix(run, invocation);

    for (int rank = 0; rank < run->ranks; rank++) {
        AUTO_STRING out = format_new("%s.%d.out", prefix, rank);
        AUTO_STRING status = format_new("%s.%d.rc", prefix, rank);
        RankEnd end = rank_read(prefix, rank);

        record_add_text(&run->pending, RECORD_RANK, invocation->number, rank, "%d %d %d %d",
                        (int)end.state, end.code, end.signal, end.seen);
        unlink(out);
        unlink(status);
    }
    free(invocation->rank_offsets);
}

static void wait_for_final_output(const Run *run, const LiveInvocation *invocation)
{
    AUTO_STRING prefix = invocation_prefix(run, invocation);
    int64_t deadline_ms = now_ms() + TERM_GRACE_MS;

    for (int rank = 0; rank < run->ranks; rank++) {
        while (rank_is_copying(prefix, rank) && now_ms() < deadline_ms)
            sleep_ms(2);
    }
}

void invocation_end(Run *run, LiveInvocation *invocation, bool alone)
{
    siginfo_t child;

    if (run->ranks && !invocation->stop)
        wait_for_final_output(run, invocation);
    /* A look through /proc costs as much as a trivial program, so it needs a reason. */
    if (invocation->stop || invocation->pipe >= 0 || (run->ranks && invocation->status != 0) ||
        (alone && waitid(P_ALL, 0, &child, WEXITED | WNOHANG | WNOWAIT) == 0)) {
        AUTO_STRING mark = format_new("%s/%d", run->mark, invocation->number);

        sweep_marked(mark);
        if (invocation->status < 0)
            kill(-invocation->pid, SIGKILL);
    }
    if (invocation->pipe >= 0 || run->ranks)
        catch_up(run, invocation);
    if (invocation->pipe >= 0)
        close(invocation->pipe);
    harness_end(run, invocation);
    /* Output was lost, so it cannot pass even though it ended before it could be stopped. */
    if (run->log_left < 0 && !invocation->stop)
        record_add_text(&run->pending, RECORD_STOP, invocation->number, -1, "%d", STOP_LOG_LIMIT);
    if (run->ranks)
        report_ranks(run, invocation);
    if (run->script) {
        reports_send(run, invocation);
        proof_send(run, invocation);
    }
    if (run->script && invocation->status != 0 && step_get(&run->step, "test_logs"))
        automake_send_failed(run, invocation);

    int status = invocation->status < 0 ? SIGKILL : invocation->status;
    record_add_text(&run->pending, RECORD_EXIT, invocation->number, -1, "%d %d %lld",
                    shell_status(status), WIFSIGNALED(status) ? WTERMSIG(status) : 0,
                    (long long)(invocation->ended_ms - invocation->started_ms));
    invocation->number = 0;
}
