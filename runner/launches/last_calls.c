/* Each rank's latest calls as lines of text, with ranks that made the same ones together. */
#include <string.h>

#include "mpitally/util/text.h"
#include "runner/launches/internal.h"

#define CALLS_A_RANK 8
#define MAX_GROUPS 16
#define MAX_RANKS 1024
#define MAX_CALL_CHARS 240

void last_calls_want(const Launch *launch, FrameContext *context)
{
    for (guint i = 0; i < MIN(launch->ranks->len, MAX_RANKS); i++) {
        g_autoptr(GPtrArray) calls = launch_rank_last_calls(launch->ranks->pdata[i], CALLS_A_RANK);

        for (guint j = 0; j < calls->len; j++) {
            const GArray *frames = ((LaunchCall *)calls->pdata[j])->frames;

            frames_want((gconstpointer)frames->data, frames->len, NULL, context);
        }
    }
}

static char *describe_call(const LaunchCall *call, FrameContext *context)
{
    g_auto(LaunchPlace) place = {0};
    g_autoptr(GString) text = g_string_new(call->function);

    frames_resolve((gconstpointer)call->frames->data, call->frames->len, &place, context);
    if (*call->arguments)
        g_string_append_printf(text, "(%s)", call->arguments);
    if (place.library_call)
        g_string_append_printf(text, " in %s", place.library_call);
    if (place.file)
        g_string_append_printf(text, " at %s:%d", place.file, place.line);
    if (!call->returned)
        g_string_append(text, ", never returned");
    return text_line(text->str, -1, MAX_CALL_CHARS);
}

static GStrv describe_rank(const LaunchRank *rank, FrameContext *context)
{
    g_autoptr(GPtrArray) calls = launch_rank_last_calls(rank, CALLS_A_RANK);
    GStrv lines = g_new0(char *, calls->len + 1);

    for (guint i = 0; i < calls->len; i++)
        lines[i] = describe_call(calls->pdata[i], context);
    return lines;
}

static LastCalls *find_group(const GPtrArray *groups, GStrv lines)
{
    for (guint i = 0; i < groups->len; i++) {
        LastCalls *group = groups->pdata[i];
        guint at = 0;

        while (lines[at] && g_strcmp0(lines[at], group->calls[at]) == 0)
            at++;
        if (!lines[at] && !group->calls[at])
            return group;
    }
    return NULL;
}

static void add_rank(GPtrArray *groups, const LaunchRank *rank, FrameContext *context)
{
    g_auto(GStrv) lines = describe_rank(rank, context);
    LastCalls *group = find_group(groups, lines);

    if (!group && *lines && groups->len < MAX_GROUPS) {
        group = last_calls_new(g_steal_pointer(&lines));
        g_ptr_array_add(groups, group);
    }
    if (group)
        g_array_append_val(group->ranks, rank->rank);
}

GPtrArray *last_calls_collect(const Launch *launch, FrameContext *context)
{
    g_autoptr(GPtrArray) groups = g_ptr_array_new_with_free_func((GDestroyNotify)last_calls_free);

    for (guint i = 0; i < MIN(launch->ranks->len, MAX_RANKS); i++)
        add_rank(groups, launch->ranks->pdata[i], context);
    return groups->len ? g_steal_pointer(&groups) : NULL;
}
