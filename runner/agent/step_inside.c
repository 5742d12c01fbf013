/* `run`: the part of a step that lives inside the sandbox. It has the shell source the job's setup
 * and start it again, then starts the invocations and tells `work` about them in records. One
 * sandbox and one setup serve a whole step, so a further program costs little more than its own
 * start. */
#include "runner/agent/agent.h"

/* How often the ranks' files are read and the deadlines looked at. */
#define READ_MS 50
/* How often records are sent. Each batch wakes three processes, on the cores of the tests. */
#define BATCH_MS 250
/* How long output is still taken from what an invocation left running. */
#define OUTPUT_GRACE_MS 500

typedef struct {
    Run *run;
    List names;
    size_t started;
    LiveInvocation *invocations;
    int slots, busy;
    int64_t deadline_ms;
    StopReason stop;
    bool is_limited;
} Loop;

/* Only login shells get `module` on some systems. This stands in for it until its first use. */
#define DEFINE_MODULE                                                                              \
    "command -v module >/dev/null || module() {\n"                                                 \
    "  unset -f module\n"                                                                          \
    "  for mpitally_init in /etc/profile.d/modules.sh /etc/profile.d/*lmod.sh \\\n"                \
    "      \"${MODULESHOME-}/init/sh\"; do\n"                                                      \
    "    command -v module >/dev/null || [ ! -r \"$mpitally_init\" ] || . \"$mpitally_init\" || "  \
    ":\n"                                                                                          \
    "  done\n"                                                                                     \
    "  unset mpitally_init\n"                                                                      \
    "  module \"$@\"\n"                                                                            \
    "}\n"

/* Whatever setup assigns is exported, since the invocations are processes of their own. */
static void source_setup(Run *run, const char *name)
{
    const char *setup = step_get(&run->step, "setup");
    AUTO_STRING path = format_new("%s/setup", run->out_dir);
    AUTO_LIST argv = {0};

    if (!file_put(path, setup, strlen(setup)))
        die("cannot write %s: %m", path);
    shell_words(&argv);
    list_add_words(&argv,
                   DEFINE_MODULE
                   "readonly mpitally_agent=\"$1\" mpitally_folder=\"$2\" mpitally_step=\"$3\"\n"
                   "set -a --\n"
                   ". \"$mpitally_folder/out/$mpitally_step/setup\"\n"
                   "exec \"$mpitally_agent\" resume \"$mpitally_folder\" \"$mpitally_step\"",
                   "setup", self_path(), run->folder, name, NULL);
    execv(argv.items[0], argv.items);
    die("cannot run %s: %m", argv.items[0]);
}

/* A mapped file is best on a local disk, but several nodes need one that they share. */
static void start_recording(Run *run, const char *name)
{
    bool in_folder = nodes_are_several() || step_get(&run->step, "sandbox");
    AUTO_STRING local = in_folder ? NULL : private_folder("/tmp", run->folder, true);
    AUTO_STRING dir = format_new("%s/records-%s", local ? local : run->out_dir, name);
    AUTO_STRING programs = format_new("%s/programs", run->folder);
    AUTO_LIST env = {0};

    if (!watch_start(&run->watch, dir, run->out_dir, CHANNEL_FD, &env))
        return;
    program_keeper_start(&run->watch.programs, programs);
    for (size_t i = 0; i < env.count; i++)
        putenv(format_new("%s", env.items[i]));
}

static void run_prepare(Run *run, const char *name)
{
    AUTO_STRING job = mark_of(run->folder);

    mpi_env_match_names();
    harness_prepare(run);
    run->mark = format_new("%s/%s", job, name);
    run->script = step_get(&run->step, "script");
    run->ranks = (int)step_number(&run->step, "ranks");
    run->program_timeout_ms = step_number(&run->step, "unit_timeout_ms");
    run->stall_ms = step_number(&run->step, "stall_ms");
    run->log_left = step_number(&run->step, "log_limit");
    if (run->ranks)
        launcher_command(run->ranks, &run->launcher);
    run->watch.news = -1;
    if (step_get(&run->step, "record"))
        start_recording(run, name);
    unsetenv(MARK_VARIABLE);
    unsetenv("MPITALLY_TEST");
    while (environ[run->env_count])
        run->env_count++;
    run->env = grow(NULL, (run->env_count + 8) * sizeof(char *));
    memcpy(run->env, environ, run->env_count * sizeof(char *));
}

static void start_invocations(Loop *loop)
{
    for (int i = 0; i < loop->slots && !loop->stop && loop->started < loop->names.count; i++) {
        if (loop->invocations[i].number)
            continue;
        const char *name = loop->names.items[loop->started++];
        invocation_start(loop->run, &loop->invocations[i], (int)loop->started, name,
                         loop->slots > 1 ? i : -1);
        loop->busy++;
        /* A limit may kill this process too, and the journal must then show what was running. */
        if (loop->is_limited)
            run_flush(loop->run);
    }
}

static void reap_invocations(Loop *loop)
{
    int status;

    for (pid_t ended; (ended = waitpid(-1, &status, WNOHANG)) > 0;) {
        for (LiveInvocation *invocation = loop->invocations;
             invocation < loop->invocations + loop->slots; invocation++) {
            if (!invocation->number || invocation->pid != ended || invocation->status >= 0)
                continue;
            invocation->status = status;
            if (!invocation->stop) {
                invocation->ended_ms = now_ms();
                invocation->kill_at_ms = invocation->ended_ms + OUTPUT_GRACE_MS;
            }
        }
    }
}

static StopReason reason_to_stop(const Loop *loop, const LiveInvocation *invocation, int64_t now)
{
    const Run *run = loop->run;

    if (loop->stop)
        return loop->stop;
    if (run->program_timeout_ms && now - invocation->started_ms >= run->program_timeout_ms)
        return STOP_PROGRAM_TIMEOUT;
    return run->stall_ms && now - invocation->heard_ms >= run->stall_ms ? STOP_STALL : STOP_NONE;
}

/* Taking one invocation's stacks holds up the others, which must not look late or silent for that.
 */
static void stop_invocation(Loop *loop, LiveInvocation *invocation, StopReason why)
{
    int64_t before_ms = now_ms();

    invocation_stop(loop->run, invocation, why);
    for (LiveInvocation *other = loop->invocations; other < loop->invocations + loop->slots;
         other++) {
        if (other != invocation && other->number && other->status < 0 && !other->stop) {
            other->started_ms += now_ms() - before_ms;
            other->heard_ms += now_ms() - before_ms;
        }
    }
    reap_invocations(loop);
}

static void check_invocations(Loop *loop)
{
    int64_t now = now_ms();

    if (!loop->stop && loop->run->log_left < 0)
        loop->stop = STOP_LOG_LIMIT;
    if (!loop->stop && now >= loop->deadline_ms)
        loop->stop = STOP_TIMEOUT;
    for (LiveInvocation *invocation = loop->invocations;
         invocation < loop->invocations + loop->slots; invocation++) {
        if (!invocation->number)
            continue;
        if (invocation->status < 0 && !invocation->stop) {
            StopReason why = reason_to_stop(loop, invocation, now);

            if (!why && harness_follow(loop->run, invocation))
                why = STOP_PROGRAM_TIMEOUT;
            if (why)
                stop_invocation(loop, invocation, why);
        } else if ((invocation->status >= 0 && invocation->pipe < 0) ||
                   now >= invocation->kill_at_ms) {
            invocation_end(loop->run, invocation, loop->busy-- == 1);
        }
    }
    if (!loop->stop && loop->run->log_left < 0)
        loop->stop = STOP_LOG_LIMIT;
}

/* fds has room for each slot and three more. Returns false where the step must be given up. */
static bool wait_for_invocations(Loop *loop, struct pollfd *fds, int signals, int timeout_ms)
{
    for (int i = 0; i < loop->slots; i++)
        fds[i] = (struct pollfd){loop->invocations[i].number ? loop->invocations[i].pipe : -1,
                                 POLLIN, 0};
    fds[loop->slots] = (struct pollfd){signals, POLLIN, 0};
    fds[loop->slots + 1] = (struct pollfd){CHANNEL_FD, POLLIN, 0};
    fds[loop->slots + 2] = (struct pollfd){loop->run->watch.news, POLLIN, 0};
    poll(fds, loop->slots + 3, timeout_ms);
    for (int i = 0; i < loop->slots; i++) {
        if (fds[i].revents)
            invocation_read_pipe(loop->run, &loop->invocations[i]);
    }
    /* What a harness printed before it started a launch tells whose that is. */
    if (fds[loop->slots + 2].revents && loop->run->script && !loop->run->ranks)
        run_flush(loop->run);
    watch_tick(&loop->run->watch, fds[loop->slots + 2].revents);
    if (fds[loop->slots].revents)
        drain(signals);
    reap_invocations(loop);
    return !stop_signal && !fds[loop->slots + 1].revents;
}

static bool loop_run(Loop *loop, int signals)
{
    struct pollfd fds[loop->slots + 3];
    int64_t read_ms = 0, batch_ms = 0;
    bool behind = false;

    for (start_invocations(loop); loop->busy; start_invocations(loop)) {
        if (!wait_for_invocations(loop, fds, signals, behind ? 0 : READ_MS))
            return false;
        if (behind || now_ms() >= read_ms) {
            behind = false;
            for (int i = 0; i < loop->slots; i++)
                behind |= loop->invocations[i].number &&
                          invocation_read_ranks(loop->run, &loop->invocations[i]);
            read_ms = now_ms() + READ_MS;
        }
        if (now_ms() >= batch_ms) {
            run_flush(loop->run);
            batch_ms = now_ms() + BATCH_MS;
        }
        check_invocations(loop);
    }
    return true;
}

static int run_invocations(Run *run)
{
    int signals = signals_catch();
    Loop loop = {.run = run, .slots = select_slots(&run->step)};
    AUTO_LIST idle_globs = {0};

    loop.deadline_ms = step_number(&run->step, "deadline_ms");
    loop.is_limited = step_number(&run->step, "memory") || step_number(&run->step, "processes");
    loop.invocations = memset(grow(NULL, loop.slots * sizeof(LiveInvocation)), 0,
                              loop.slots * sizeof(LiveInvocation));
    fcntl(CHANNEL_FD, F_SETFD, FD_CLOEXEC);
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    record_add(&run->pending, RECORD_READY, 0, -1, "", 0);
    select_invocations(&run->step, &loop.names, &idle_globs);
    for (size_t i = 0; i < idle_globs.count; i++)
        record_add_text(&run->pending, RECORD_MISSING, 0, -1, "%s", idle_globs.items[i]);
    if (loop.names.count > AGENT_MAX_INVOCATIONS)
        die("the suite has more than the limit of 5,000,000 programs");
    for (size_t i = 0; i < loop.names.count; i++)
        record_add_text(&run->pending, RECORD_PLANNED, (int)i + 1, -1, "%s", loop.names.items[i]);

    bool done = loop_run(&loop, signals);
    if (done) {
        watch_finish(&run->watch);
        record_add_text(&run->pending, RECORD_DONE, 0, -1, "%d", (int)loop.stop);
        run_flush(run);
    }
    sweep_children();
    return done ? 0 : 128 + SIGTERM;
}

/* As setup has left it, for outside.c. */
static void write_environment(const Run *run)
{
    AUTO_STRING path = format_new("%s/environment", run->out_dir);
    AUTO_BYTES text = {0};

    for (char **entry = environ; *entry; entry++)
        bytes_add(&text, *entry, strlen(*entry) + 1);
    file_put(path, text.data, text.len);
}

int run_main(const char *folder, const char *name, bool set_up)
{
    static Run run;

    run.folder = folder;
    run.out_dir = format_new("%s/out/%s", folder, name);
    AUTO_STRING path = format_new("%s/step", run.out_dir);
    if (!bytes_load(&run.step, path))
        die("cannot read %s: %m", path);
    if (!set_up) {
        AUTO_STRING start =
            format_new("%s/%s", folder, step_get(&run.step, "outside") ? "ctl" : "work");

        if (chdir(start) != 0)
            die("cannot enter %s: %m", start);
        setenv("PWD", start, 1);
        limits_restrict_self(&run.step);
        record_add(&run.pending, RECORD_ENTERED, 0, -1, "", 0);
        run_flush(&run);
        if (step_get(&run.step, "setup"))
            source_setup(&run, name);
    }
    if (step_get(&run.step, "will_keep"))
        write_environment(&run);
    run_prepare(&run, name);
    return run_invocations(&run);
}
