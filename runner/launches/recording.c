/* Collects the agent's records into launches, proves deadlocks while they last, and keeps only the
 * launches about which there is something to say. */
#include <string.h>

#include "mpitally/util/text.h"
#include "runner/agent/protocol.h"
#include "runner/launches/internal.h"
#include "runner/recorder/ancestor.h"

#define MAX_FILE_BYTES (4 << 20)
#define MAX_HELD_BYTES ((gsize)512 << 20)
#define MAX_NAME_BYTES 255
#define TAIL_BYTES ((gsize)8192)
#define MAX_LIVE_RANKS 65536
/* What a file costs besides its bytes. */
#define OVERHEAD_BYTES 512

const char *const mpi_errors_names[] = {"report", "block", "ignore", NULL};

typedef struct {
    GBytes *bytes; /* NULL until its record comes */
    gboolean is_over, is_new, was_asked_to_stop;
    char *program, *copy;
} RankFile;

static void rank_file_free(gpointer data)
{
    RankFile *file = data;

    g_bytes_unref(file->bytes);
    g_free(file->program);
    g_free(file->copy);
    g_free(file);
}

static void kept_launch_free(gpointer data)
{
    KeptLaunch *kept = data;

    launch_set_free(kept->set);
    g_hash_table_unref(kept->copies);
    g_free(kept);
}

Recording *recording_new(const RecordingOptions *options)
{
    Recording *recording = g_new0(Recording, 1);

    recording->options = *options;
    recording->part = g_string_new(NULL);
    recording->live = launch_set_new();
    recording->files = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, rank_file_free);
    recording->kept = g_ptr_array_new_with_free_func(kept_launch_free);
    recording->starts =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_array_unref);
    ancestors_init(&recording->ancestors);
    recording->output_tail = g_string_new(NULL);
    recording->stops = g_string_new(NULL);
    recording->stopped_invocations = g_hash_table_new(NULL, NULL);
    recording->symbols = symbols_new();
    recording->test_lists = test_lists_new();
    return recording;
}

static const char *launch_variable(const Launch *launch, const char *name)
{
    const LaunchRank *first = launch->ranks->pdata[0];

    return g_environ_getenv(first->variables, name);
}

const char *kept_launch_variable(const KeptLaunch *kept, const char *name)
{
    return launch_variable(kept->launch, name);
}

static const LaunchProcess *launch_process(const Launch *launch)
{
    static char *no_words[] = {NULL};
    static const LaunchProcess unknown = {.argv = no_words, .cwd = ""};
    const LaunchRank *first = launch->ranks->pdata[0];

    return first->processes->len ? first->processes->pdata[0] : &unknown;
}

const LaunchProcess *kept_launch_process(const KeptLaunch *kept)
{
    return launch_process(kept->launch);
}

/* Borrowed; made on first use. */
static GArray *starts_like(const Recording *recording, const Launch *launch)
{
    const LaunchProcess *process = launch_process(launch);
    g_autofree char *key = g_strdup_printf("%d %.200s %.1000s", launch->size,
                                           process->argv[0] ? process->argv[0] : "", process->cwd);
    GArray *starts = g_hash_table_lookup(recording->starts, key);

    if (!starts) {
        starts = g_array_new(FALSE, FALSE, sizeof(gint64));
        g_hash_table_insert(recording->starts, g_steal_pointer(&key), starts);
    }
    return starts;
}

guint kept_launch_ordinal(const KeptLaunch *kept, const Recording *recording, guint *count)
{
    const GArray *starts = starts_like(recording, kept->launch);
    guint earlier = 0;

    for (guint i = 0; i < starts->len; i++)
        earlier += g_array_index(starts, gint64, i) < kept->launch->started_us;
    *count = starts->len;
    return earlier;
}

FrameContext kept_launch_frame_context(const KeptLaunch *kept, const Recording *recording)
{
    return (FrameContext){recording->symbols, recording->options.root,
                          kept_launch_process(kept)->cwd, kept->copies};
}

static RankFile *file_of(const Recording *recording, const Launch *launch, guint index)
{
    const LaunchRank *rank = launch->ranks->pdata[index];

    return g_hash_table_lookup(recording->files, rank->name);
}

static gsize cost_of(GBytes *bytes)
{
    return bytes ? g_bytes_get_size(bytes) + OVERHEAD_BYTES : 0;
}

/* NULL past the limits. */
static RankFile *find_file(Recording *recording, const char *name)
{
    RankFile *file = g_hash_table_lookup(recording->files, name);

    if (file || g_hash_table_size(recording->files) == MAX_LIVE_RANKS)
        return file;
    file = g_new0(RankFile, 1);
    g_hash_table_insert(recording->files, g_strdup(name), file);
    return file;
}

static void take_rank(Recording *recording, const char *name, gboolean is_over)
{
    const GString *part = recording->part;
    RankFile *file = find_file(recording, name);

    if (!file)
        return;
    /* The records that made the proof stay, since a dying rank can disturb the others'. */
    if (file->was_asked_to_stop) {
        file->is_over |= is_over;
        return;
    }
    recording->held_bytes -= cost_of(file->bytes);
    g_clear_pointer(&file->bytes, g_bytes_unref);
    if (!launch_set_add(recording->live, name, part->str, part->len)) {
        launch_set_remove(recording->live, name);
        g_hash_table_remove(recording->files, name);
        return;
    }
    file->bytes = g_bytes_new(part->str, part->len);
    file->is_over = is_over;
    file->is_new = TRUE;
    recording->held_bytes += cost_of(file->bytes);
}

static void take_program(Recording *recording, const char *name)
{
    const GString *part = recording->part;
    gsize first = strlen(part->str);
    RankFile *file =
        first < part->len && part->len < 2 * PATH_MAX ? find_file(recording, name) : NULL;

    if (!file || file->program)
        return;
    file->program = g_strdup(part->str);
    file->copy = g_strdup(part->str + first + 1);
}

/* unittest and GoogleTest name a test as they begin it, and leave no sign in its processes. */
static char *last_announced_test(const GString *output)
{
    g_autoptr(GRegex) start =
        g_regex_new("^(\\w+) \\(([\\w.]+?)(?:\\.\\1)?\\)(?: \\.\\.\\. |$)|^\\[ RUN +\\] (\\S+)",
                    G_REGEX_MULTILINE | G_REGEX_RAW, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;
    char *id = NULL;

    g_regex_match_full(start, output->str, (gssize)output->len, 0, 0, &match, NULL);
    for (; g_match_info_matches(match); g_match_info_next(match, NULL)) {
        g_free(id);
        id = g_match_info_expand_references(
            match, g_match_info_get_match_count(match) > 3 ? "\\3" : "\\2.\\1", NULL);
    }
    return id;
}

static void take_ancestor(Recording *recording, const char *name)
{
    Ancestor *ancestor =
        ancestors_add(&recording->ancestors, name, recording->part->str, recording->part->len);

    if (ancestor->kind == ANCESTOR_LAUNCHER)
        ancestor->running_test = last_announced_test(recording->output_tail);
    recording->held_bytes += recording->part->len + OVERHEAD_BYTES;
}

static gboolean has_diagnosis(const Launch *launch, LaunchState state)
{
    g_autoptr(GPtrArray) diagnoses = launch_diagnose(launch, state, NULL, NULL);

    return diagnoses->len > 0;
}

static void note_deadlock(Recording *recording, const Launch *launch)
{
    g_autoptr(GPtrArray) found = launch_diagnose(launch, LAUNCH_RUNNING, NULL, NULL);
    g_autofree char *line = text_line(((LaunchDiagnosis *)found->pdata[0])->text, -1, 300);
    g_autofree char *text = g_strconcat("deadlock: ", line, NULL);
    gboolean is_alike = !recording->deadlock || strcmp(recording->deadlock, text) == 0;

    g_free(recording->deadlock);
    recording->deadlock = g_strdup(is_alike ? text : "stopped in a deadlock");
}

/* Where a rank has failed and its launcher does not end the others, that failure stays the launch's
 * result. The mark ends in the number of the invocation. */
static void ask_to_stop(Recording *recording, const Launch *launch)
{
    const char *mark = launch_variable(launch, "MPITALLY_MARK");
    const char *slash = mark ? strrchr(mark, '/') : NULL;
    gboolean is_deadlock = !fault_that_strands(launch);

    for (guint i = 0; i < launch->ranks->len; i++) {
        const LaunchRank *rank = launch->ranks->pdata[i];
        RankFile *file = file_of(recording, launch, i);

        if (!file->is_over && !file->was_asked_to_stop)
            g_string_append_printf(recording->stops, "%s\n", rank->name);
        file->was_asked_to_stop = is_deadlock;
    }
    if (is_deadlock)
        note_deadlock(recording, launch);
    if (slash && is_deadlock)
        g_hash_table_add(recording->stopped_invocations,
                         GINT_TO_POINTER((int)g_ascii_strtoll(slash + 1, NULL, 10)));
}

static void mark_ancestors(Recording *recording, const Launch *launch)
{
    g_autoptr(GPtrArray) chain =
        ancestors_chain(&recording->ancestors, launch_variable(launch, ANCESTOR_VARIABLE));

    for (guint i = 0; i < chain->len; i++)
        ((Ancestor *)chain->pdata[i])->has_ranks = TRUE;
}

static gboolean ended_well(const Launch *launch)
{
    for (guint i = 0; i < launch->ranks->len; i++) {
        const LaunchRank *rank = launch->ranks->pdata[i];
        gboolean left = rank->ending == ENDING_EXIT || (!rank->ending && rank->finalized);

        if (!left || rank->code != 0)
            return FALSE;
    }
    return TRUE;
}

/* In a set of its own, so that the live one stays small. */
static void keep_launch(Recording *recording, const Launch *launch)
{
    KeptLaunch *kept = g_new0(KeptLaunch, 1);

    kept->set = launch_set_new();
    kept->copies = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    kept->ended_well = ended_well(launch);
    for (guint i = 0; i < launch->ranks->len; i++) {
        const LaunchRank *rank = launch->ranks->pdata[i];
        const RankFile *file = file_of(recording, launch, i);

        launch_set_add(kept->set, rank->name, g_bytes_get_data(file->bytes, NULL),
                       g_bytes_get_size(file->bytes));
        recording->held_bytes += cost_of(file->bytes);
        kept->was_stopped |= file->was_asked_to_stop;
        if (file->program)
            g_hash_table_insert(kept->copies, g_strdup(file->program), g_strdup(file->copy));
    }
    kept->launch = launch_set_launches(kept->set)->pdata[0];
    g_ptr_array_add(recording->kept, kept);
}

/* Appends the names of its ranks to spent. */
static void settle_launch(Recording *recording, const Launch *launch, GPtrArray *spent)
{
    /* The rest of the room is for launches that went wrong. */
    gboolean is_well = ended_well(launch);
    gboolean has_room = recording->held_bytes < MAX_HELD_BYTES / 4 * (is_well ? 1 : 3);

    recording->launch_count++;
    g_array_append_val(starts_like(recording, launch), launch->started_us);
    mark_ancestors(recording, launch);
    if (has_room && (!is_well || has_diagnosis(launch, LAUNCH_ENDED)))
        keep_launch(recording, launch);
    for (guint i = 0; i < launch->ranks->len; i++) {
        recording->held_bytes -= cost_of(file_of(recording, launch, i)->bytes);
        g_ptr_array_add(spent, g_strdup(((LaunchRank *)launch->ranks->pdata[i])->name));
    }
}

static void look_at_launches(Recording *recording, gboolean is_last)
{
    const GPtrArray *launches = launch_set_launches(recording->live);
    g_autoptr(GPtrArray) spent = g_ptr_array_new_with_free_func(g_free);

    for (guint i = 0; i < launches->len; i++) {
        const Launch *launch = launches->pdata[i];
        gboolean has_news = FALSE;
        guint over = 0;

        for (guint j = 0; j < launch->ranks->len; j++) {
            RankFile *file = file_of(recording, launch, j);

            has_news |= file->is_new;
            over += file->is_over;
            file->is_new = FALSE;
        }
        if (is_last || (over == launch->ranks->len && over >= (guint)launch->size))
            settle_launch(recording, launch, spent);
        else if (has_news && over < launch->ranks->len && has_diagnosis(launch, LAUNCH_RUNNING))
            ask_to_stop(recording, launch);
    }
    for (guint i = 0; i < spent->len; i++) {
        launch_set_remove(recording->live, spent->pdata[i]);
        g_hash_table_remove(recording->files, spent->pdata[i]);
    }
}

static gboolean is_file_name(const char *name)
{
    for (const char *at = name; *at; at++) {
        if (!g_ascii_isgraph(*at))
            return FALSE;
    }
    return *name && strlen(name) <= MAX_NAME_BYTES;
}

void recording_take(Recording *recording, int type, const char *body, gsize len)
{
    if (type < RECORD_WATCH_PART || type > RECORD_WATCH_ABSENT)
        return;
    if (type == RECORD_WATCH_PART) {
        if (recording->part->len < MAX_FILE_BYTES)
            g_string_append_len(recording->part, body, (gssize)len);
        return;
    }
    gboolean is_welcome = is_file_name(body) && recording->held_bytes < MAX_HELD_BYTES;
    if (is_welcome && (type == RECORD_WATCH_LIVE || type == RECORD_WATCH_OVER))
        take_rank(recording, body, type == RECORD_WATCH_OVER);
    else if (is_welcome && type == RECORD_WATCH_PROGRAM)
        take_program(recording, body);
    else if (is_welcome && type == RECORD_WATCH_ANCESTOR)
        take_ancestor(recording, body);
    else if (type == RECORD_WATCH_LOOKED)
        look_at_launches(recording, FALSE);
    else if (type == RECORD_WATCH_ABSENT)
        recording->is_absent = TRUE;
    g_string_truncate(recording->part, 0);
}

void recording_take_output(Recording *recording, const char *bytes, gsize len)
{
    GString *tail = recording->output_tail;
    gsize kept = MIN(len, TAIL_BYTES);

    g_string_append_len(tail, bytes + len - kept, (gssize)kept);
    if (tail->len > 2 * TAIL_BYTES)
        g_string_erase(tail, 0, (gssize)(tail->len - TAIL_BYTES));
}

char *recording_take_stops(Recording *recording)
{
    char *stops = recording->stops->len ? g_strdup(recording->stops->str) : NULL;

    g_string_truncate(recording->stops, 0);
    return stops;
}

gboolean recording_has_stopped(const Recording *recording, int invocation)
{
    return g_hash_table_contains(recording->stopped_invocations, GINT_TO_POINTER(invocation));
}

/* Which test a launch belongs to is known only after the lookup. */
void recording_explain_early(const Recording *recording, Suite *failures)
{
    for (guint i = 0; recording->deadlock && i < failures->tests->len; i++) {
        Evidence *evidence = test_evidence(failures->tests->pdata[i]);

        if (evidence->file || !evidence->message ||
            !g_regex_match_simple("signal 9\\b|SIGKILL", evidence->message, G_REGEX_RAW, 0))
            continue;
        g_free(evidence->message);
        evidence->message = g_strdup(recording->deadlock);
    }
}

static int compare_kept(gconstpointer a, gconstpointer b)
{
    gint64 x = (*(KeptLaunch *const *)a)->launch->started_us;
    gint64 y = (*(KeptLaunch *const *)b)->launch->started_us;

    return (x > y) - (x < y);
}

void recording_end(Recording *recording)
{
    look_at_launches(recording, TRUE);
    g_ptr_array_sort(recording->kept, compare_kept);
}

void recording_free(Recording *recording)
{
    if (!recording)
        return;
    g_string_free(recording->part, TRUE);
    launch_set_free(recording->live);
    g_hash_table_unref(recording->files);
    g_ptr_array_unref(recording->kept);
    g_hash_table_unref(recording->starts);
    ancestors_clear(&recording->ancestors);
    g_string_free(recording->output_tail, TRUE);
    g_string_free(recording->stops, TRUE);
    g_hash_table_unref(recording->stopped_invocations);
    g_free(recording->deadlock);
    symbols_free(recording->symbols);
    test_lists_free(recording->test_lists);
    g_free(recording);
}
