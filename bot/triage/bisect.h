/* Which commit to try next in a bisection. */
#pragma once

typedef enum { COMMIT_UNTRIED, COMMIT_GOOD, COMMIT_BAD, COMMIT_SKIPPED } CommitMark;

/* marks has count commits, oldest first; their parent is good and the last is bad. Returns the
 * commit to try next; or -1, when the failure came with one of first to last. */
int triage_bisect(const CommitMark *marks, int count, int *first, int *last);
