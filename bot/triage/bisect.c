/* Which commit to try next in a bisection. */
#include "bot/triage/bisect.h"

#include <glib.h>

int triage_bisect(const CommitMark *marks, int count, int *first, int *last)
{
    *last = 0;
    while (*last < count - 1 && marks[*last] != COMMIT_BAD)
        ++*last;
    *first = *last;
    while (*first > 0 && marks[*first - 1] != COMMIT_GOOD)
        --*first;

    /* The untried commit nearest to the middle of those that may still be good. */
    int middle = (*first + *last - 1) / 2, best = -1;
    for (int i = *first; i < *last; i++) {
        if (marks[i] == COMMIT_UNTRIED && (best < 0 || ABS(i - middle) < ABS(best - middle)))
            best = i;
    }
    return best;
}
