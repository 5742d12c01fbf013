/* The recorder for `mpitally parse -- COMMAND`: the agent watches a temporary folder, and this
 * process is its collector. */
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "mpitally/recording.h"
#include "mpitally/util/child.h"
#include "mpitally/util/files.h"
#include "runner/agent/protocol.h"
#include "runner/hosts/host.h"

#define AGENT_TIMEOUT_MS 60000
#define LOOKUP_TIMEOUT_MS (5 * 60 * 1000)

struct LocalRecorder {
    char *dir, *root;
    Child *agent;
    Recording *recording;
    GString *body;
    gboolean is_ready;
};

/* The repository around the current folder, or else that folder. */
static char *find_root(void)
{
    g_autofree char *here = realpath(".", NULL);
    g_autofree char *dir = g_strdup(here ? here : "");

    for (char *slash; (slash = strrchr(dir, '/')); *slash = '\0') {
        g_autofree char *git = g_build_filename(dir, ".git", NULL);

        if (g_file_test(git, G_FILE_TEST_EXISTS))
            return g_steal_pointer(&dir);
    }
    return g_strdup(here ? here : "/nowhere");
}

static void take_record(LocalRecorder *recorder, int type, const GString *body)
{
    const char *equals = strchr(body->str, '=');

    if (type == RECORD_WATCH_VARIABLE && equals) {
        g_autofree char *name = g_strndup(body->str, equals - body->str);

        g_setenv(name, equals + 1, TRUE);
    }
    recorder->is_ready |= type == RECORD_READY;
    recording_take(recorder->recording, type, body->str, body->len);
}

static void pass_on_stops(const LocalRecorder *recorder)
{
    g_autofree char *stops = recording_take_stops(recorder->recording);
    g_autofree char *path = g_build_filename(recorder->dir, WATCH_STOPS_FILE, NULL);
    g_autoptr(FILE) file = stops ? fopen(path, "ae") : NULL;

    if (file)
        fputs(stops, file);
}

void local_recorder_pump(LocalRecorder *recorder, const char *output, gsize len)
{
    GString *input = recorder->agent->output;
    gsize at = 0;

    child_pump(recorder->agent);
    recording_take_output(recorder->recording, output, len);
    while (input->len - at >= RECORD_HEAD_BYTES) {
        Record record = record_decode(input->str + at);

        if (input->len - at - RECORD_HEAD_BYTES < record.len)
            break;
        g_string_truncate(recorder->body, 0);
        g_string_append_len(recorder->body, input->str + at + RECORD_HEAD_BYTES, record.len);
        take_record(recorder, record.type, recorder->body);
        at += RECORD_HEAD_BYTES + record.len;
    }
    g_string_erase(input, 0, (gssize)at);
    pass_on_stops(recorder);
}

int local_recorder_fd(const LocalRecorder *recorder)
{
    return recorder->agent->out;
}

/* False once the agent has ended, or says nothing for too long. */
static gboolean wait_for_agent(LocalRecorder *recorder)
{
    GPollFD news = {recorder->agent->out, G_IO_IN, 0};

    if (news.fd < 0 || g_poll(&news, 1, AGENT_TIMEOUT_MS) == 0)
        return FALSE;
    local_recorder_pump(recorder, "", 0);
    return TRUE;
}

LocalRecorder *local_recorder_start(MpiErrors mpi_errors)
{
    g_autofree char *agent = local_agent_path(NULL);
    g_autoptr(LocalRecorder) recorder = g_new0(LocalRecorder, 1);
    g_autofree char *dir = agent ? g_dir_make_tmp("mpitally-XXXXXX", NULL) : NULL;

    recorder->body = g_string_new(NULL);
    if (!dir || !(recorder->dir = realpath(dir, NULL)))
        return NULL;
    recorder->root = find_root();
    recorder->recording =
        recording_new(&(RecordingOptions){.root = recorder->root, .mpi_errors = mpi_errors});
    recorder->agent = child_start((const char *[]){agent, "watch", recorder->dir, NULL},
                                  CHILD_PIPE_INPUT | CHILD_PIPE_OUTPUT | CHILD_OWN_SESSION, NULL);
    while (recorder->agent && !recorder->is_ready && wait_for_agent(recorder))
        continue;
    return recorder->is_ready ? g_steal_pointer(&recorder) : NULL;
}

void local_recorder_explain(LocalRecorder *recorder, Suite *suite)
{
    recorder->agent->input_is_whole = TRUE;
    local_recorder_pump(recorder, "", 0);
    while (wait_for_agent(recorder))
        continue;

    g_autofree char *script = recording_lookup_script(recorder->recording, suite);
    g_autoptr(Child) lookup =
        script ? child_start((const char *[]){"/bin/sh", "-c", script, NULL}, CHILD_PIPES, NULL)
               : NULL;
    if (lookup) {
        lookup->input_is_whole = TRUE;
        child_wait(lookup, LOOKUP_TIMEOUT_MS);
    }
    recording_explain(recorder->recording, lookup ? lookup->output->str : NULL, suite);
}

void local_recorder_free(LocalRecorder *recorder)
{
    if (!recorder)
        return;
    child_free(recorder->agent);
    if (recorder->dir)
        files_remove_tree(recorder->dir, NULL);
    recording_free(recorder->recording);
    g_string_free(recorder->body, TRUE);
    free(recorder->dir);
    g_free(recorder->root);
    g_free(recorder);
}
