/* One step as `work` sees it, from outside the sandbox: starts `run`, copies its records to the
 * journal, takes stacks when asked, and ends the step itself where `run` does not. */
#include "runner/agent/agent.h"

#include <sys/socket.h>

/* How far past the deadline `run` may be, besides the time that stacks take. */
#define OVERTIME_MS 60000
/* Room in a journal for all that is not output: reports and stacks. */
#define JOURNAL_EXTRA_BYTES ((int64_t)4 << 30)

typedef struct {
    const char *folder, *name;
    Bytes step;
    int journal;
    int channel, output; /* from `run`: its records, and what setup prints; -1 once closed */
    pid_t child;
    int status; /* the child's, as a shell gives it; -1 while it lives */
    bool ready;
    int64_t began_ms, deadline_ms, output_left, journal_left;
    Bytes incoming, pending;
    DiskWatch disk;
    Limits limits;
    bool has_failure; /* an invocation exited with one */
    StopReason stop;
    char *problem;
} Supervisor;

static void sweep_step(Supervisor *s)
{
    AUTO_STRING job = mark_of(s->folder);
    AUTO_STRING mark = format_new("%s/%s", job, s->name);

    /* Ranks that a batch system started are no descendants. */
    if (s->status != 0 || s->stop || getenv("SLURM_JOB_ID") || getenv("MPITALLY_NODES"))
        sweep_marked(mark);
    sweep_children();
}

static void give_up(Supervisor *s, StopReason why, const char *doing)
{
    if (why == STOP_FAULT && errno_means_full())
        why = STOP_DISK_FULL;
    if (s->stop && why != STOP_DISK_FULL)
        return;
    s->stop = why;
    if (doing && !s->problem)
        s->problem = format_new("cannot %s: %m", doing);
}

/* On a full disk the job's files make way, so that the journal can still say what happened. */
static void journal_flush(Supervisor *s)
{
    for (bool made_way = false; s->pending.len;) {
        ssize_t done = TEMP_FAILURE_RETRY(write(s->journal, s->pending.data, s->pending.len));

        if (done > 0) {
            bytes_shift(&s->pending, done);
            continue;
        }
        if (errno_means_full() && kept_make_room(INT64_MAX)) {
            s->disk.was_full_of_builds = true;
            continue;
        }
        if (made_way)
            die("cannot write the journal of step %s: %m", s->name);
        give_up(s, STOP_FAULT, "keep the log");
        sweep_step(s);
        tree_remove("work");
        snapshots_drop();
        tree_remove("tmp");
        tree_remove("out");
        made_way = true;
    }
}

static void add_stacks(Supervisor *s, const Record *plea, const char *body)
{
    int invocation = plea->invocation;
    AUTO_STRING test_output = format_new("%.*s", (int)plea->len, body);
    AUTO_STRING job = mark_of(s->folder);
    AUTO_STRING mark = format_new("%s/%s/%d", job, s->name, invocation);
    AUTO_BYTES text = {0};
    int64_t before_ms = now_ms();

    stacks_take(s->folder, mark, strtoull(test_output, NULL, 10), &text);
    for (size_t at = 0; at < text.len; at += RECORD_MAX_BYTES)
        record_add(&s->pending, RECORD_STACKS, invocation, -1, text.data + at,
                   text.len - at < RECORD_MAX_BYTES ? text.len - at : RECORD_MAX_BYTES);
    s->journal_left -= (int64_t)text.len;
    /* Bounded, so that asking for stacks again and again keeps no step alive. */
    if (s->deadline_ms < s->began_ms + step_number(&s->step, "timeout_ms") + 30 * OVERTIME_MS)
        s->deadline_ms += now_ms() - before_ms;
    send(s->channel, "", 1, MSG_NOSIGNAL | MSG_DONTWAIT);
}

static void take_record(Supervisor *s, const Record *record, const char *body)
{
    s->journal_left -= RECORD_HEAD_BYTES + record->len;
    if (record->type == RECORD_OUTPUT) {
        s->output_left -= record->len;
        disk_read_output(&s->disk, body, record->len);
    }
    if (record->type == RECORD_EXIT && record->invocation > 0)
        limits_take(&s->limits, record->invocation, &s->pending);
    s->has_failure |= record->type == RECORD_EXIT && record->len && *body != '0';
    if (s->journal_left < 0 || s->output_left < 0)
        give_up(s, STOP_LOG_LIMIT, NULL);
    else if (record->type == RECORD_STACKS)
        add_stacks(s, record, body);
    else if (record->type != RECORD_BEGAN && record->type != RECORD_ALTERED &&
             record->type != RECORD_ORIGIN && record->type != RECORD_END)
        record_add(&s->pending, record->type, record->invocation, record->rank, body, record->len);
    if (record->type == RECORD_READY && !s->ready) {
        s->ready = true;
        s->deadline_ms += OVERTIME_MS;
        s->output_left += step_number(&s->step, "log_limit"); /* `run` keeps to that by itself */
    }
}

static void close_source(int *fd)
{
    if (*fd >= 0)
        close(*fd);
    *fd = -1;
}

static void read_channel(Supervisor *s)
{
    size_t at = 0;

    if (bytes_read(&s->incoming, s->channel) <= 0)
        close_source(&s->channel);
    while (!s->stop && s->incoming.len - at >= RECORD_HEAD_BYTES) {
        Record record = record_decode(s->incoming.data + at);

        if (record.len > RECORD_MAX_BYTES) {
            errno = EPROTO;
            give_up(s, STOP_FAULT, "read the step's records");
        } else if (s->incoming.len - at - RECORD_HEAD_BYTES >= record.len) {
            take_record(s, &record, s->incoming.data + at + RECORD_HEAD_BYTES);
            at += RECORD_HEAD_BYTES + record.len;
        } else {
            break;
        }
    }
    bytes_shift(&s->incoming, at);
}

static void read_output(Supervisor *s)
{
    AUTO_BYTES chunk = {0};

    if (bytes_read(&chunk, s->output) <= 0)
        close_source(&s->output);
    else
        take_record(s, &(Record){RECORD_OUTPUT, 0, -1, (uint32_t)chunk.len}, chunk.data);
}

/* False where the files are left unusable. The job is then tried again, without that build. */
static bool use_kept_builds(Supervisor *s, const Workspace *workspace)
{
    const char *action = step_get(&s->step, "kept");
    AUTO_STRING remark = NULL;
    BuildOrigin origin = ORIGIN_FRESH;

    if (strcmp(action, "keep") == 0) {
        remark = reuse_keep(s->folder, workspace);
    } else if (strcmp(action, "undo") == 0) {
        remark = format_new("the incremental build failed, so it is tried again clean");
        s->problem = reuse_undo(workspace);
    } else {
        origin = reuse_start(workspace, &remark, &s->problem);
    }
    if (origin != ORIGIN_FRESH)
        record_add_text(&s->pending, RECORD_ORIGIN, 0, -1, "%d", (int)origin);
    if (remark)
        record_add_text(&s->pending, RECORD_OUTPUT, 0, -1, "mpitally: %s\n", remark);
    errno = 0;
    return !s->problem;
}

/* Returns what could not be done, with errno set, or NULL. */
static const char *prepare_files(Supervisor *s)
{
    AUTO_STRING out_dir = format_new("out/%s", s->name);
    SCOPED(workspace_clear) Workspace workspace = {0};
    AUTO_STRING copy = format_new("%s/step", out_dir);
    const char *own[] = {
        "work", "sources", "home", "tmp", "programs", out_dir, step_get(&s->step, "cache")};

    if (step_get(&s->step, "record"))
        tree_remove("programs");
    for (size_t i = 0; i < sizeof own / sizeof *own && own[i]; i++) {
        struct stat info;

        if (!tree_make(own[i]))
            return "make the job's folders";
        /* A job that locks itself out must not look like a broken host. */
        if (lstat(own[i], &info) == 0 && S_ISDIR(info.st_mode) && (info.st_mode & 0700) != 0700)
            chmod(own[i], info.st_mode | 0700);
    }
    workspace_open(&workspace, s->folder, &s->step);
    if (step_get(&s->step, "kept") && !use_kept_builds(s, &workspace))
        return "use a kept build";
    AUTO_STRING altered =
        step_get(&s->step, "snapshot") ? retry_prepare(s->folder, &s->step, &workspace) : NULL;
    if (altered)
        record_add_text(&s->pending, RECORD_ALTERED, 0, -1, "%s", altered);

    s->deadline_ms = now_ms() + step_number(&s->step, "timeout_ms");
    AUTO_STRING deadline = format_new("deadline_ms=%lld", (long long)s->deadline_ms);
    bytes_add(&s->step, deadline, strlen(deadline) + 1);
    return file_put(copy, s->step.data, s->step.len) ? NULL : "write the step's file";
}

static const char *start_child(Supervisor *s)
{
    AUTO_LIST argv = {0};
    AUTO_LIST env = {0};
    int sockets[2], ends[2];

    sandbox_command(s->folder, s->name, &s->step, &argv);
    if (!mpi_env_build(s->folder, s->name, &s->step, &env))
        return "make the job's temporary folder";
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, sockets) != 0 ||
        pipe2(ends, O_CLOEXEC) != 0 || dup2(sockets[1], CHANNEL_FD) < 0)
        return "make a pipe";
    s->child = spawn(argv.items, env.items, ends[1]);
    close(CHANNEL_FD);
    close(sockets[1]);
    close(ends[1]);
    s->channel = sockets[0];
    s->output = ends[0];
    if (s->child < 0)
        return "start the step";

    AUTO_STRING job = mark_of(s->folder);
    AUTO_STRING mark = format_new("%s/%s", job, s->name);
    return limits_start(&s->limits, &s->step, mark, s->child) ? NULL : "watch the step's limits";
}

/* Returns false where the agent must leave. */
static bool follow_child(Supervisor *s, int signals, int news)
{
    while (!s->stop && (s->status < 0 || s->channel >= 0 || s->output >= 0)) {
        struct pollfd fds[] = {{s->output, POLLIN, 0},
                               {s->channel, POLLIN, 0},
                               {signals, POLLIN, 0},
                               {news, POLLIN, 0}};
        int status;

        /* With the child dead and swept, a silent pipe is held by one who cannot be killed. */
        if (poll(fds, 4, TICK_MS) == 0 && s->status >= 0)
            break;
        drain(signals);
        drain(news);
        if (work_must_end())
            return false;
        if (fds[0].revents)
            read_output(s);
        if (fds[1].revents)
            read_channel(s);
        journal_flush(s);
        for (pid_t ended; (ended = waitpid(-1, &status, WNOHANG)) > 0;) {
            if (ended == s->child) {
                s->status = shell_status(status);
                sweep_step(s);
            }
        }
        if (now_ms() - s->disk.looked_ms >= TICK_MS)
            disk_watch(&s->disk);
        if (s->status < 0 && now_ms() > s->deadline_ms)
            give_up(s, STOP_TIMEOUT, NULL);
    }
    return !work_must_end();
}

/* A step that met a full disk proves nothing. Where kept builds filled it, the host is fit again.
 */
static void check_disk(Supervisor *s)
{
    bool is_build = step_get(&s->step, "will_keep");

    disk_watch(&s->disk);
    bool dropped = s->has_failure && s->disk.was_named && kept_make_room(INT64_MAX);
    if (s->disk.was_full) {
        give_up(s, STOP_DISK_FULL, NULL);
    } else if (s->disk.was_full_of_builds || (is_build && dropped)) {
        free(s->problem);
        s->problem = format_new("the disk was full, so the kept builds were dropped");
        s->stop = STOP_FAULT;
    }
}

static void record_end(Supervisor *s)
{
    AUTO_STRING build_out = format_new("out/%s", s->name);

    if (!s->stop)
        s->stop = limits_take(&s->limits, 0, NULL);
    check_disk(s);
    if (step_get(&s->step, "will_keep"))
        reuse_note_build(s->folder, &s->step, build_out);
    journal_flush(s);
    tree_remove("out");
    record_add_text(&s->pending, RECORD_END, 0, -1, "%d %d %lld %s", (int)s->stop, s->status,
                    (long long)(now_ms() - s->began_ms), s->problem ? s->problem : "");
    journal_flush(s);
}

bool supervise_step(const char *folder, const char *name, int signals, int news)
{
    Supervisor s = {.folder = folder, .name = name, .channel = -1, .output = -1, .status = -1};
    AUTO_STRING step_path = format_new("ctl/%s.step", name);
    AUTO_STRING journal_path = format_new("ctl/%s.journal", name);
    struct timespec wall;
    char node[256] = "";

    /* It was dropped meanwhile. */
    if (!bytes_load(&s.step, step_path))
        return errno == ENOENT;
    s.journal = open(journal_path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (s.journal < 0)
        die("cannot write %s/%s: %m", folder, journal_path);
    s.began_ms = now_ms();
    s.output_left = step_number(&s.step, "log_limit");
    s.journal_left = s.output_left + JOURNAL_EXTRA_BYTES;
    clock_gettime(CLOCK_REALTIME, &wall);
    gethostname(node, sizeof node - 1);
    record_add_text(&s.pending, RECORD_BEGAN, 0, -1, "%lld %s",
                    (long long)wall.tv_sec * 1000 + wall.tv_nsec / 1000000, node);

    const char *failed = prepare_files(&s);
    if (failed || (failed = start_child(&s)))
        give_up(&s, STOP_FAULT, failed);
    bool stays = follow_child(&s, signals, news);
    if (s.status < 0)
        sweep_step(&s);
    if (stays)
        record_end(&s);
    close_source(&s.channel);
    close_source(&s.output);
    close(s.journal);
    bytes_clear(&s.step);
    bytes_clear(&s.incoming);
    limits_clear(&s.limits);
    bytes_clear(&s.pending);
    free(s.problem);
    return stays;
}
