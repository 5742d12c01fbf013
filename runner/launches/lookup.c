/* Works out what must be asked of the host: the source lines that may be shown, and a harness's
 * list where a test has to be named. A suite whose launches all went well asks nothing. */
#include "runner/launches/internal.h"
#include "runner/recorder/ancestor.h"

static void want_diagnoses(const KeptLaunch *kept, FrameContext *context)
{
    const LaunchRank *fault = launch_first_failure(kept->launch);

    if (fault)
        frames_want((gconstpointer)fault->ending_frames->data, fault->ending_frames->len, NULL,
                    context);
    g_ptr_array_unref(launch_diagnose(kept->launch, LAUNCH_ENDED, frames_want, context));
    if (!kept->ended_well)
        g_ptr_array_unref(launch_diagnose(kept->launch, LAUNCH_TIMED_OUT, frames_want, context));
}

/* The script has only so much room, so the most telling come first. */
static void want_symbols(const Recording *recording)
{
    for (int pass = 0; pass < 3; pass++) {
        for (guint i = 0; i < recording->kept->len; i++) {
            const KeptLaunch *kept = recording->kept->pdata[i];
            FrameContext context = kept_launch_frame_context(kept, recording);

            if (pass == 2)
                last_calls_want(kept->launch, &context);
            else if (pass == kept->ended_well)
                want_diagnoses(kept, &context);
        }
    }
}

static void ask_lists(const Recording *recording, const char *ancestor_id, GString *script)
{
    g_autoptr(GPtrArray) chain = ancestors_chain(&recording->ancestors, ancestor_id);

    for (guint i = 0; i < chain->len; i++) {
        const Ancestor *ancestor = chain->pdata[i];

        if (ancestor->kind == ANCESTOR_MESON_TEST)
            test_lists_ask_meson(recording->test_lists, ancestor, script);
        if (ancestor->kind == ANCESTOR_CTEST_TEST && i > 0)
            test_lists_ask_ctest(recording->test_lists, chain->pdata[i - 1], ancestor, script);
    }
}

char *recording_lookup_script(Recording *recording, const Suite *suite)
{
    g_autoptr(GString) script = g_string_new(NULL);
    gboolean ok = suite_ok(suite);

    recording_end(recording);
    for (guint i = 0; i < recording->kept->len; i++)
        ask_lists(recording, kept_launch_variable(recording->kept->pdata[i], ANCESTOR_VARIABLE),
                  script);
    for (guint i = 0; !ok && i < recording->ancestors.all->len; i++) {
        const Ancestor *ancestor = recording->ancestors.all->pdata[i];
        gboolean is_unrecorded = ancestor->kind == ANCESTOR_LAUNCHER && !ancestor->has_ranks;

        if (is_unrecorded || (!suite->finished && !recording->options.lists_unrun))
            ask_lists(recording, ancestor->id, script);
    }
    want_symbols(recording);
    symbols_ask(recording->symbols, script);
    return script->len ? g_strdup(script->str) : NULL;
}
