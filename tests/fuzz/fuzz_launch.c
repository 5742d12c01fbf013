/* Whatever the records hold, reading and diagnosing them ends, and gives clean text. The input is
 * one packed record after another. */
#include <stdint.h>

#include "mpitally/launch.h"
#include "mpitally/record.h"
#include "mpitally/util/text.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* As far as its head says, or else all that is left. */
static size_t record_length(const uint8_t *data, size_t size)
{
    RecordHead head;
    size_t length = sizeof head;

    if (size < sizeof head)
        return size;
    memcpy(&head, data, sizeof head);
    for (int table = 0; table < TABLE_COUNT; table++)
        length += head.used[table] * record_table_shape(table).item_bytes;
    return MIN(length, size);
}

static void resolve(const LaunchFrame *frames, guint count, LaunchPlace *place, gpointer data)
{
    (void)data;
    for (guint i = 0; i < count; i++)
        g_assert(text_is_clean(frames[i].file, -1) && text_is_clean(frames[i].function, -1));
    place->file = g_strdup(frames[0].file);
    place->line = frames[0].line;
    place->library_call = g_strdup(frames[0].function);
}

static void check_launch(const Launch *launch)
{
    for (LaunchState state = LAUNCH_RUNNING; state <= LAUNCH_TIMED_OUT; state++) {
        g_autoptr(GPtrArray) all = launch_diagnose(launch, state, resolve, NULL);

        for (guint i = 0; i < all->len; i++) {
            const LaunchDiagnosis *diagnosis = all->pdata[i];

            g_assert(text_is_clean(diagnosis->text, -1) && !strchr(diagnosis->text, '\n'));
            g_assert(state != LAUNCH_RUNNING || diagnosis->kind == LAUNCH_DEADLOCK);
        }
    }
    for (guint i = 0; i < launch->ranks->len; i++) {
        const LaunchRank *rank = launch->ranks->pdata[i];
        g_autoptr(GPtrArray) calls = launch_rank_last_calls(rank, 16);

        g_assert(rank->rank >= 0 && rank->rank < launch->size && text_is_clean(rank->reason, -1));
        for (guint c = 0; c < calls->len; c++)
            g_assert(text_is_clean(((const LaunchCall *)calls->pdata[c])->arguments, -1));
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autoptr(LaunchSet) set = launch_set_new();

    for (size_t at = 0, length; at < size; at += length) {
        g_autofree char *name = g_strdup_printf("%zu", at);

        length = record_length(data + at, size - at);
        launch_set_add(set, name, data + at, length);
    }
    const GPtrArray *launches = launch_set_launches(set);
    for (guint i = 0; i < launches->len; i++)
        check_launch(launches->pdata[i]);
    return 0;
}
