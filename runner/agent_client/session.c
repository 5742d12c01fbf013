/* Gets to a host's agent, hands it steps and follows them, and cleans up after it. Each operation
 * can be repeated, which is all that a dropped connection or a restarted collector needs: a step is
 * put only once, and its journal is simply read again. */
#include "runner/agent_client/session.h"

#include <string.h>

#include "mpitally/util/backoff.h"
#include "mpitally/util/clock.h"
#include "mpitally/util/files.h"
#include "mpitally/util/text.h"
#include "runner/agent_client/artifacts.h"
#include "runner/agent_client/connection.h"
#include "runner/build_dir_internal.h"

/* Notes in the build folder. */
#define TOUCHED "touched.note"   /* the host may have a folder */
#define STARTING "starting.note" /* it has the tree, and may have an agent */
#define STARTED "started.note"

#define TRIES_BEFORE_START 3
#define PROGRESS_GAP_MS 300
#define SLOW_MS ((gint64)10 * 60 * 1000) /* for removing a large tree, or shipping one */
#define OPEN_MS 60000                    /* for dropping kept builds */
#define OVERTIME_MS 300000               /* for ending a step that is late, with its stacks */
#define TAR_FAILED "mpitally: the tree could not be read"

struct AgentSession {
    AgentConnection *connection;
    gboolean prepared, reached;
    gboolean given_up; /* as out of reach */
    gboolean phase_was_replaced;
    Record record; /* the last reply */
    GString *reply;
    GPtrArray *spent; /* the names of steps that were followed to their end */
    int spent_number;
};

typedef struct {
    int type;
    const char *body;
    gsize len;
    gint64 busy_ms;
} AgentRequest;

typedef gboolean (*Operation)(Host *host, gpointer data, GError **error);

static AgentSession *session_of(Host *host)
{
    if (!host->session) {
        host->session = g_new0(AgentSession, 1);
        host->session->connection = connection_new(host);
        host->session->reply = g_string_new(NULL);
        host->session->spent = g_ptr_array_new_with_free_func(g_free);
    }
    return host->session;
}

void session_forget(Host *host)
{
    AgentSession *session = g_steal_pointer(&host->session);

    if (session) {
        connection_free(session->connection);
        g_string_free(session->reply, TRUE);
        g_ptr_array_unref(session->spent);
        g_free(session);
    }
    g_clear_pointer(&host->seen, suite_free);
    g_clear_pointer(&host->own, g_free);
    g_clear_pointer(&host->base, g_free);
    g_clear_pointer(&host->agent, g_free);
    g_clear_pointer(&host->folder, g_free);
}

static gboolean give_up(const Host *host, gboolean runs, const GError *cause, GError **error)
{
    g_autofree char *limit = text_duration(host->spec->lost_timeout_ms);

    if (!runs)
        return host_fail(error, HOST_UNFIT, "%s cannot be reached: %s", host->spec->name,
                         cause->message);
    return host_fail(error, HOST_UNFIT, "%s was lost in mid-job, for its lost_timeout of %s: %s",
                     host->spec->name, limit, cause->message);
}

/* Repeats an attempt while the host is out of reach: briefly while the job could as well move to
 * another, and for lost_timeout once it runs here. */
static gboolean persist(Host *host, Operation operation, gpointer data, GError **error)
{
    AgentSession *session = session_of(host);
    gint64 since_ms = clock_steady_ms();

    for (int tries = 1;; tries++) {
        g_autoptr(GError) failure = NULL;

        if (operation(host, data, &failure))
            return TRUE;
        if (!g_error_matches(failure, HOST_ERROR, HOST_UNREACHABLE)) {
            g_propagate_error(error, g_steal_pointer(&failure));
            return FALSE;
        }
        gboolean runs = build_dir_has(host->dir, STARTING);
        session->given_up |=
            runs ? tries > 1 && clock_steady_ms() - since_ms >= host->spec->lost_timeout_ms
                 : tries >= TRIES_BEFORE_START;
        if (session->given_up)
            return give_up(host, runs, failure, error);
        if (tries > 1) {
            g_autofree char *phase = g_strdup_printf("trying to reach %s again", host->spec->name);
            host_progress(host, phase);
            session->phase_was_replaced = TRUE;
        }
        if (!host_wait(host, NULL, 0, backoff_delay_ms(tries, 100, 5000), error))
            return FALSE;
    }
}

static gboolean try_prepare(Host *host, gpointer unused, GError **error)
{
    (void)unused;
    if (!host->session->prepared && !host->ops->prepare(host, error))
        return FALSE;
    host->session->prepared = TRUE;
    if (!host->folder)
        host->folder = g_build_filename(host->base, "jobs", host->request->id, NULL);
    return TRUE;
}

static gboolean try_request(Host *host, gpointer data, GError **error)
{
    const AgentRequest *request = data;
    AgentSession *session = host->session;

    return try_prepare(host, NULL, error) &&
           connection_ask(session->connection, request->type, request->body, request->len,
                          request->busy_ms, &session->record, session->reply, error);
}

static gboolean ask(Host *host, int type, const char *text, gint64 busy_ms, GError **error)
{
    return persist(host, try_request, &(AgentRequest){type, text, strlen(text), busy_ms}, error);
}

/* Also learns the folder's true path, which is what its programs will print. */
static gboolean open_folder(Host *host, gboolean check_space, GError **error)
{
    g_autoptr(GString) settings =
        build_dir_has(host->dir, STARTING) ? g_string_new(NULL) : kept_settings_new(host);
    char *rest;

    if (!persist(host, try_request,
                 &(AgentRequest){REQUEST_OPEN, settings->str, settings->len, OPEN_MS}, error))
        return FALSE;
    gint64 free_bytes = g_ascii_strtoll(host->session->reply->str, &rest, 10);
    if (g_str_has_prefix(rest, " /")) {
        g_free(host->folder);
        host->folder = g_strdup(rest + 1);
    }
    if (!check_space || free_bytes >= host->spec->min_free_bytes)
        return TRUE;
    g_autofree char *left = g_format_size_full(MAX(free_bytes, 0), G_FORMAT_SIZE_IEC_UNITS);
    g_autofree char *wanted =
        g_format_size_full(host->spec->min_free_bytes, G_FORMAT_SIZE_IEC_UNITS);
    return host_fail(error, HOST_UNFIT, "%s is out of disk space: %s is free, and min_free is %s",
                     host->spec->name, left, wanted);
}

static gboolean try_ship(Host *host, gpointer from, GError **error)
{
    g_autofree char *folder = text_shell_word(host->folder);
    g_autofree char *script = g_strdup_printf("cd %s && rm -rf work sources && tar -xof -", folder);
    g_auto(GStrv) unpack = host->ops->command(host, script);
    g_autoptr(GPtrArray) argv = g_ptr_array_new();
    g_auto(HostReply) reply = {0};

    /* An archive that was cut between two files looks whole to the other side. */
    g_ptr_array_add(argv, "/bin/sh");
    g_ptr_array_add(argv, "-c");
    g_ptr_array_add(argv, "(cd \"$0\" && mkdir -p work sources && tar -cf - work sources || "
                          "echo '" TAR_FAILED "' >&2) | \"$@\"");
    g_ptr_array_add(argv, from);
    for (char **word = unpack; *word; word++)
        g_ptr_array_add(argv, *word);
    g_ptr_array_add(argv, NULL);
    if (!host_run(host, (char **)argv->pdata, NULL, 6 * SLOW_MS, &reply, error))
        return FALSE;
    if (reply.status == 0 && !strstr(reply.err, TAR_FAILED))
        return TRUE;
    g_autofree char *cause = child_complaint(reply.err, "tar failed");
    return host_fail(error, HOST_UNFIT, "cannot copy the tree to %s: %s", host->spec->name, cause);
}

/* False where the folder is on another disk. What is absent was moved by an earlier collector. */
static gboolean move_tree(const char *from, const char *to)
{
    static const char *const parts[] = {"work", "sources"};

    for (gsize i = 0; i < G_N_ELEMENTS(parts); i++) {
        g_autofree char *old_path = g_build_filename(from, parts[i], NULL);
        g_autofree char *new_path = g_build_filename(to, parts[i], NULL);

        if (g_file_test(old_path, G_FILE_TEST_EXISTS) && rename(old_path, new_path) != 0)
            return FALSE;
    }
    return TRUE;
}

static gboolean ship_tree(Host *host, GError **error)
{
    g_autofree char *from = build_dir_host(host->dir);

    if (!host->request->job || host->request->launcher_only || strcmp(from, host->folder) == 0)
        return TRUE;
    if (host->ops->caps.is_this_machine && move_tree(from, host->folder))
        return TRUE;
    host_progress(host, "copying the tree");
    return persist(host, try_ship, from, error);
}

static gboolean try_start(Host *host, gpointer unused, GError **error)
{
    (void)unused;
    if (host->ops->caps.has_queue)
        return host->ops->start(host, error);
    return try_request(host, &(AgentRequest){REQUEST_START, "", 0, 0}, error);
}

/* Makes the agent's folder, and puts the tree there. */
static gboolean fill_folder(Host *host, GError **error)
{
    if (build_dir_has(host->dir, STARTING))
        return open_folder(host, FALSE, error);
    if (!build_dir_mark(host->dir, TOUCHED, error))
        return FALSE;
    if (!open_folder(host, TRUE, error))
        return FALSE;
    if (!ship_tree(host, error))
        return FALSE;
    return build_dir_mark(host->dir, STARTING, error);
}

static gboolean start_agent(Host *host, GError **error)
{
    if (build_dir_has(host->dir, STARTED))
        return TRUE;
    if (!persist(host, try_start, NULL, error))
        return FALSE;
    return build_dir_mark(host->dir, STARTED, error);
}

gboolean session_reach(Host *host, GError **error)
{
    AgentSession *session = session_of(host);

    if (session->reached)
        return TRUE;
    if (!persist(host, try_prepare, NULL, error))
        return FALSE;
    if (!fill_folder(host, error))
        return FALSE;
    session->reached = start_agent(host, error);
    return session->reached;
}

static gboolean try_watch(Host *host, gpointer state, GError **error)
{
    return host->ops->watch(host, state, error);
}

/* What is known of the agent while its step is followed. */
typedef struct {
    GError *gone; /* why; the journal is read to its end before this counts */
    gint64 watch_at_ms, watch_gap_ms;
    gint64 left_ms;  /* when it was first seen to have left, or 0 */
    gint64 heard_ms; /* when the journal last grew, or the job was last seen to wait */
} AgentWatch;

static void watch_clear(AgentWatch *watch)
{
    g_clear_error(&watch->gone);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(AgentWatch, watch_clear)

static void agent_is_lost(Host *host, AgentWatch *watch)
{
    /* It cannot even say so where the disk is full. */
    if (open_folder(host, TRUE, &watch->gone))
        host_fail(&watch->gone, HOST_SITE,
                  "the agent on %s was lost: it was killed, or the machine restarted",
                  host->spec->name);
}

/* A queue can go on saying that a job runs when its node has died. An agent that lives ends every
 * step at its time-out. */
static void check_silence(Host *host, const Step *step, int flags, AgentWatch *watch)
{
    gboolean has_started = flags & AGENT_STARTED;
    gint64 limit_ms = step->suite->timeout_ms + OVERTIME_MS + host->spec->lost_timeout_ms;

    if (!has_started)
        limit_ms = MIN(limit_ms, host->spec->queue_timeout_ms);
    if (watch->gone || clock_steady_ms() - watch->heard_ms <= limit_ms)
        return;
    g_autofree char *limit = text_duration(limit_ms);
    host_fail(&watch->gone, HOST_SITE, "the job is said to run on %s, but its agent %s %s",
              host->spec->name, has_started ? "has been silent for" : "has not started in", limit);
}

/* Called when the journal had nothing new. */
static void watch_agent(Host *host, const Step *step, AgentWatch *watch)
{
    int flags = host->session->record.invocation;
    HostAgent state = HOST_AGENT_RUNS;

    if (!host->ops->caps.has_queue) {
        if (!(flags & AGENT_LOCKED))
            agent_is_lost(host, watch);
        return;
    }
    if ((flags & AGENT_GONE) && !watch->left_ms) {
        watch->left_ms = watch->watch_at_ms = clock_steady_ms();
        watch->watch_gap_ms = 250;
    }
    if (clock_steady_ms() < watch->watch_at_ms)
        return;
    /* The queue knows why it left, though perhaps not at once. */
    if (persist(host, try_watch, &state, &watch->gone) && watch->left_ms &&
        clock_steady_ms() - watch->left_ms > 60000)
        agent_is_lost(host, watch);
    if (state == HOST_AGENT_WAITS)
        watch->heard_ms = clock_steady_ms();
    check_silence(host, step, flags, watch);
    watch->watch_at_ms = clock_steady_ms() + watch->watch_gap_ms;
    watch->watch_gap_ms = MIN(watch->watch_gap_ms * 5 / 4, 15000);
}

/* Ends the launches that the records so far prove to be deadlocked. */
static gboolean stop_deadlocks(Host *host, const char *name, Journal *journal, GError **error)
{
    g_autofree char *stops = journal_take_stops(journal);

    if (!stops)
        return TRUE;
    g_autoptr(GString) body = g_string_new_len(name, (gssize)strlen(name) + 1);
    g_string_append(body, stops);
    return persist(host, try_request, &(AgentRequest){REQUEST_STOP_RANKS, body->str, body->len, 0},
                   error);
}

static gboolean follow_step(Host *host, const char *name, const Step *step, Journal *journal,
                            GError **error)
{
    GString *reply = host->session->reply;
    g_auto(AgentWatch) watch = {.watch_at_ms = clock_steady_ms() + 300,
                                .watch_gap_ms = 1000,
                                .heard_ms = clock_steady_ms()};
    gint64 offset = 0, shown_ms = 0;
    gboolean unshown = FALSE;
    StepProgress progress;

    step_progress_start(&progress);
    while (!journal_state(journal)->ended) {
        gint64 wait_ms = host->ops->caps.has_queue
                             ? CLAMP(watch.watch_at_ms - clock_steady_ms(), 0, 5000)
                             : 5000;
        if (watch.gone || unshown || !offset)
            wait_ms = watch.gone ? 0 : MIN(wait_ms, PROGRESS_GAP_MS);
        g_autofree char *request =
            g_strdup_printf("%" G_GINT64_FORMAT " %d %s", offset, (int)wait_ms, name);

        if (!ask(host, REQUEST_FOLLOW, request, wait_ms, error) ||
            !journal_feed(journal, reply->str, reply->len, error))
            return FALSE;
        offset += (gint64)reply->len;
        if (reply->len)
            watch.heard_ms = clock_steady_ms();
        unshown |= reply->len > 0 || (offset && host->session->phase_was_replaced);
        host->session->phase_was_replaced = FALSE;
        if (!reply->len && watch.gone) {
            g_propagate_error(error, g_steal_pointer(&watch.gone));
            return FALSE;
        }
        if (unshown && clock_steady_ms() - shown_ms >= PROGRESS_GAP_MS) {
            step_progress_write(&progress, host, step, journal);
            shown_ms = clock_steady_ms();
            unshown = FALSE;
        }
        step_progress_tick(&progress, host);
        if (!reply->len)
            watch_agent(host, step, &watch);
        else if (!stop_deadlocks(host, name, journal, error))
            return FALSE;
        if (host_was_interrupted(watch.gone))
            return host_fail(error, HOST_INTERRUPTED, "%s", watch.gone->message);
    }
    return TRUE;
}

/* A journal is needed until its suite run's result is written, which a later suite run shows. */
static gboolean drop_spent_steps(Host *host, GError **error)
{
    AgentSession *session = host->session;

    while (session->spent_number != host->number && session->spent->len) {
        if (!ask(host, REQUEST_DROP, session->spent->pdata[0], 0, error))
            return FALSE;
        g_ptr_array_remove_index(session->spent, 0);
    }
    session->spent_number = host->number;
    return TRUE;
}

/* Whether the step's end is the host's fault rather than the code's. */
static gboolean check_step(Host *host, const Step *step, const JournalState *state,
                           const char *output, GError **error)
{
    g_autofree char *cause = child_complaint(output, "it gave no reason");
    const char *name = host->spec->name;

    host->ran_full = state->stop == STOP_DISK_FULL;
    if (host->ran_full)
        return host_fail(error, HOST_UNFIT, "%s ran out of disk space while %s", name, step->phase);
    if (state->stop == STOP_FAULT)
        return host_fail(error, HOST_SITE, "the agent on %s failed: %s", name, state->problem);
    /* As a test's failure it would be the base's too, and so block nothing. */
    if (state->foreign && step->suite_run)
        return host_fail(error, HOST_SITE,
                         "%s uses another MPI than the launcher's, so its %d ranks cannot form one "
                         "world. Check $MPIEXEC in `setup`, and what the tests are built with",
                         state->foreign, step->ranks);
    if (state->stop || state->done)
        return TRUE;
    /* 137 and 143 are SIGKILL and SIGTERM; setup that fails by itself has another status. */
    if (state->ready || state->status == 137 || state->status == 143)
        return host_fail(error, HOST_SITE, "the agent on %s was lost while %s: %s", name,
                         step->phase, state->status == 125 ? cause : "it was killed");
    if (!state->entered && host->spec->sandbox.enabled && !step->outside) {
        g_autofree char *message = sandbox_describe_failure(name, cause);
        return host_fail(error, HOST_UNFIT, "%s", message);
    }
    return state->entered ||
           host_fail(error, HOST_UNFIT, "the agent on %s cannot start a step: %s", name, cause);
}

/* After a step whose journal has ended. */
static gboolean check_end(Host *host, const Step *step, const JournalState *state,
                          const Suite *suite, const char *output, GError **error)
{
    HostAgent agent;

    /* A queue that ends a job kills its tests first, and that must not look like their fault. */
    if (host->ops->caps.has_queue && !suite_ok(suite) && !persist(host, try_watch, &agent, error))
        return FALSE;
    return check_step(host, step, state, output, error);
}

Suite *session_plain_step(Host *host, const Step *step, LogWriter *log, CollectorResult *result,
                          GError **error)
{
    g_autofree char *name = g_strdup_printf("%d-%s", host->number, step->name);
    g_autoptr(GString) file = step_file_new(host, step);
    JournalOptions options = {
        .suite = step->suite,
        .is_test = step->suite_run != NULL,
        .is_rerun = step->suite_run && step->suite_run->tests,
        .may_be_empty = step->suite_run && !step->suite->run &&
                        (step->suite_run->pattern || step->suite_run->tests_optional),
        .listing = step->listing,
        .ranks = step->ranks,
        .log_limit_bytes = step_log_limit(host, step),
        .host = host->spec,
        .folder = host->folder,
        .log = log,
        .recording = step->recording,
        .capture = step->capture,
    };
    g_autoptr(Journal) journal = journal_new(&options);
    const JournalState *state = journal_state(journal);
    gint64 log_start = log_writer_size(log);
    g_autoptr(GError) failure = NULL;

    g_string_prepend_len(file, name, (gssize)strlen(name) + 1);
    if (!drop_spent_steps(host, error))
        return NULL;
    if (!persist(host, try_request, &(AgentRequest){REQUEST_PUT, file->str, file->len, 0}, error))
        return NULL;
    gboolean has_ended = follow_step(host, name, step, journal, &failure);
    /* Finishing adds to the log, which the next collector must write alike. */
    if (host_was_interrupted(failure)) {
        g_propagate_error(error, g_steal_pointer(&failure));
        return NULL;
    }
    g_autoptr(Suite) suite = journal_finish(journal);
    g_autofree char *output = log_writer_excerpt(log, NULL, -1, log_start, 8192);
    if (!has_ended || !log_writer_flush(log, &failure) ||
        !check_end(host, step, state, suite, output, &failure)) {
        seen_tests_note(host, step, state, suite);
        g_propagate_error(error, g_steal_pointer(&failure));
        return NULL;
    }
    g_ptr_array_add(host->session->spent, g_strdup(name));
    if (!result->started_ms)
        result->started_ms = state->began_ms;
    result->duration_ms += state->duration_ms;
    if (step->kept && strcmp(step->kept, "keep") != 0)
        result->origin = state->origin;
    return g_steal_pointer(&suite);
}

void session_renew_lease(Host *host, GError **error)
{
    if (host->ops->caps.runs_whole_job || build_dir_has(host->dir, MARK_CLEANED))
        return;
    session_of(host);
    try_request(host, &(AgentRequest){REQUEST_FOLLOW, "0 0 idle", strlen("0 0 idle"), 0}, error);
}

static gboolean try_stop(Host *host, gpointer unused, GError **error)
{
    (void)unused;
    return host->ops->stop(host, error);
}

static gboolean try_fetch(Host *host, gpointer unused, GError **error)
{
    (void)unused;
    return artifacts_fetch(host->session->connection, host->request->job->artifacts, host->dir,
                           error);
}

static gboolean stop_agent(Host *host, GError **error)
{
    HostAgent state = HOST_AGENT_WAITS;
    gboolean was_queued = host->ops->caps.has_queue && build_dir_has(host->dir, STARTING);

    if (!persist(host, try_prepare, NULL, error))
        return FALSE;
    /* A queued agent is given the time to sweep its nodes, which the queue may not do. */
    gboolean runs = was_queued && host->ops->watch(host, &state, NULL) && state == HOST_AGENT_RUNS;
    if (!ask(host, REQUEST_STOP, runs ? "1" : "0", 90000, error))
        return FALSE;
    return was_queued ? persist(host, try_stop, NULL, error) : TRUE;
}

gboolean session_end(Host *host, gboolean keep_artifacts, GError **error)
{
    const JobSpec *job = host->request->job;
    g_autoptr(GError) failure = NULL;

    if (!build_dir_has(host->dir, TOUCHED))
        return TRUE;
    if (!stop_agent(host, error))
        return FALSE;
    /* Artifacts that cannot be had are no reason to leave the folder. */
    if (keep_artifacts && job && *job->artifacts && build_dir_has(host->dir, STARTED))
        persist(host, try_fetch, NULL, &failure);
    if (!host_was_interrupted(failure) && !ask(host, REQUEST_REMOVE, "", SLOW_MS, error))
        return FALSE;
    if (!failure)
        return TRUE;
    g_propagate_error(error, g_steal_pointer(&failure));
    return FALSE;
}
