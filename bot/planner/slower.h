/* Tests that the change makes slower. They are remarked on, and never block. */
#pragma once

#include "bot/planner/decision.h"
#include "bot/planner/snapshot.h"

/* Only a test that takes this much longer can be slower. */
#define SLOWER_LEAST_MS 1000

/* Adds the next timing of an idle build: the head after its retries, or one made for timing. FALSE
 * where it needs no more. */
gboolean slower_plan_next(Decision *decision, const JobSnapshot *snapshot, const Build *build);
/* For a head that has ended: appends the confirmed remarks to the decision's findings. FALSE while
 * a build must still time them, which it then asks for. */
gboolean slower_confirm(Decision *decision, const JobSnapshot *snapshot, const Build *head);
