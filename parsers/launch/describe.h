/* Words for the parts of a call. The caller frees what is not said to be borrowed. */
#pragma once

#include "parsers/launch/record.h"

/* "MPI_COMM_WORLD", "the communicator from MPI_Comm_split" or "the window from MPI_Win_create". */
char *describe_comm(const RankRecord *record, guint64 id);
/* "rank 3" or "any rank". */
char *describe_peer(int peer);
/* "tag 42" or "any tag". */
char *describe_tag(int tag);
/* "rank 3" or "ranks 0,2-5", from ascending ints. A long list is cut. */
char *describe_ranks(const GArray *ranks);
/* Borrowed: "MPI_SUM". */
const char *describe_op(guint op);
