/* The policy of each subject. */
#include "bot/model/subject.h"

#include "bot/model/names.h"

DEFINE_NAMES(Subject, subject, SUBJECT_PULL, "pull", "branch", "queue_entry", "working_tree")

const SubjectPolicy *subject_policy(Subject subject)
{
    static const SubjectPolicy policies[] = {
        [SUBJECT_PULL] = {.merges = TRUE},
        [SUBJECT_BRANCH] = {.trusted = TRUE, .is_baseline = TRUE},
        [SUBJECT_QUEUE_ENTRY] = {.has_own_statuses = TRUE, .holds_other_pulls = TRUE},
        [SUBJECT_WORKING_TREE] = {
            .merges = TRUE, .trusted = TRUE, .must_compare = TRUE, .has_own_owner = TRUE}};

    return &policies[subject];
}
