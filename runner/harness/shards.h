/* Divides a list of tests among shards. */
#pragma once

#include "runner/harness/test_list.h"

/* The set of ListedTest * that shard (from 1 to count) runs, which the caller frees. It depends on
 * the tests' ids, needs and times alone, so shards that have the same list share no test and miss
 * none. */
GHashTable *shard_tests(const TestList *list, int shard, int count);
