/* Puts a decision together. */
#include "bot/planner/decision.h"

static void action_free(gpointer data)
{
    Action *action = data;

    g_clear_pointer(&action->plan, g_ptr_array_unref);
    g_clear_pointer(&action->selection, selection_free);
    g_clear_pointer(&action->shards, g_array_unref);
    g_free(action->commit);
    g_free(action->host);
    g_free(action->message);
    g_free(action);
}

Decision *decision_new(void)
{
    Decision *decision = g_new0(Decision, 1);

    decision->actions = g_ptr_array_new_with_free_func(action_free);
    return decision;
}

void decision_free(Decision *decision)
{
    g_clear_pointer(&decision->findings, g_ptr_array_unref);
    g_ptr_array_unref(decision->actions);
    g_free(decision->broken_since);
    g_free(decision->phase);
    g_free(decision->base_note);
    g_free(decision->run_message);
    g_free(decision);
}

static Action *add_action(Decision *decision, Action action)
{
    Action *added = g_new(Action, 1);

    *added = action;
    g_ptr_array_add(decision->actions, added);
    return added;
}

Action *decision_need_build(Decision *decision, Side side, const char *commit, const char *host,
                            GPtrArray *plan)
{
    return add_action(decision, (Action){.kind = ACTION_NEED_BUILD,
                                         .side = side,
                                         .commit = g_strdup(commit),
                                         .host = g_strdup(host),
                                         .plan = plan});
}

static int next_step(const Build *build)
{
    int step = 0;

    for (guint i = 0; i < build->suite_runs->len; i++)
        step += !((const SuiteRun *)build->suite_runs->pdata[i])->is_joined;
    return step;
}

SuiteRun *decision_run_suite(Decision *decision, const Build *build, SuiteSelection *selection)
{
    Action *action = add_action(
        decision, (Action){.kind = ACTION_RUN_SUITE, .build = build, .selection = selection});

    action->suite_run =
        (SuiteRun){.step = next_step(build), .suite = selection->suite, .ranks = selection->ranks};
    return &action->suite_run;
}

SuiteRun *decision_join_shards(Decision *decision, const Build *build, SuiteSelection *selection,
                               GArray *shards)
{
    Action *action = add_action(decision, (Action){.kind = ACTION_JOIN_SHARDS,
                                                   .build = build,
                                                   .selection = selection,
                                                   .shards = shards});

    action->suite_run = (SuiteRun){.purpose = PURPOSE_FIRST_TRY,
                                   .suite = selection->suite,
                                   .ranks = selection->ranks,
                                   .number = 1};
    return &action->suite_run;
}

void decision_release(Decision *decision, const Build *build, BuildOutcome outcome,
                      const char *message)
{
    add_action(decision, (Action){.kind = ACTION_RELEASE_BUILD,
                                  .build = build,
                                  .outcome = outcome,
                                  .message = g_strdup(message)});
}

void decision_finish(Decision *decision, JobState state, const char *message)
{
    add_action(decision,
               (Action){.kind = ACTION_FINISH_JOB, .state = state, .message = g_strdup(message)});
}

gboolean decision_has(const Decision *decision, ActionKind kind)
{
    for (guint i = 0; i < decision->actions->len; i++) {
        if (((const Action *)decision->actions->pdata[i])->kind == kind)
            return TRUE;
    }
    return FALSE;
}
