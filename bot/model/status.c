/* Making and freeing statuses, and the names of their states. */
#include "bot/model/status.h"

#include "bot/model/names.h"
#include "mpitally/util/text.h"

DEFINE_NAMES(StatusState, status_state, STATUS_NONE, "", "success", "pending", "error", "failure",
             "final")

static void annotation_free(gpointer data)
{
    Annotation *annotation = data;

    g_free(annotation->path);
    g_free(annotation->title);
    g_free(annotation->message);
    g_free(annotation);
}

CommitStatus *commit_status_new(const char *sha, const char *context, StatusState state,
                                const char *description)
{
    CommitStatus *status = g_new(CommitStatus, 1);

    *status = (CommitStatus){.sha = g_strdup(sha),
                             .context = g_strdup(context),
                             .state = state,
                             .description = text_line(description, -1, 400),
                             .annotations = g_ptr_array_new_with_free_func(annotation_free)};
    return status;
}

void commit_status_free(gpointer data)
{
    CommitStatus *status = data;

    g_ptr_array_unref(status->annotations);
    g_free(status->sha);
    g_free(status->context);
    g_free(status->description);
    g_free(status->url);
    g_free(status->summary);
    g_free(status);
}
