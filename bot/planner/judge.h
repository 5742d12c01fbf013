/* Judges all suites of a head against what is known of the base. */
#pragma once

#include "bot/planner/snapshot.h"

typedef struct {
    GPtrArray *findings; /* of Finding * */
    GArray *needs; /* of Need: what the base should still run, for each of the head's results */
} HeadJudgement;

/* state is that of the base, unless there is none. While it is pending, only the suites that need
 * more of it are undecided; all are, for as long as the head runs. */
HeadJudgement judge_head(const JobSnapshot *snapshot, const Build *head, BaseState state);
gboolean head_judgement_needs_base(const HeadJudgement *judgement);
void head_judgement_clear(HeadJudgement *judgement);

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(HeadJudgement, head_judgement_clear)
