/* Words for the parts of a call. The caller frees what is not said to be borrowed. */
#pragma once

#include "parsers/launch/record.h"

/* "MPI_COMM_WORLD", "the communicator from MPI_Comm_split" or "the window from MPI_Win_create". */
char *launch_comm_text(const RankRecord *record, guint64 id);
/* "rank 3" or "any rank". */
char *launch_peer_text(int peer);
/* "tag 42" or "any tag". */
char *launch_tag_text(int tag);
/* "rank 3" or "ranks 0,2-5", from ascending ints. A long list is cut. */
char *launch_ranks_text(const GArray *ranks);
/* Borrowed: "MPI_SUM". */
const char *launch_op_text(guint op);
