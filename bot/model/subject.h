/* What a run is for, and what follows from that. */
#pragma once

#include <glib.h>

typedef enum { SUBJECT_PULL, SUBJECT_BRANCH, SUBJECT_QUEUE_ENTRY, SUBJECT_WORKING_TREE } Subject;

typedef struct {
    gboolean merges;            /* its head is merged into its base before it is built */
    gboolean trusted;           /* its code may change the cache */
    gboolean is_baseline;       /* its results show how a branch does without any pull request */
    gboolean must_compare;      /* a base was named, so compare_base does not apply */
    gboolean has_own_owner;     /* `mpitally run` schedules it, not the daemon */
    gboolean has_own_statuses;  /* its one run alone decides the statuses of its commit */
    gboolean holds_other_pulls; /* so no pull request's results show a failure without its code */
} SubjectPolicy;

/* Static. */
const SubjectPolicy *subject_policy(Subject subject);
const char *subject_name(Subject subject);
Subject subject_parse(const char *name);
