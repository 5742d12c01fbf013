/* One rank's record after it has been checked: every index, rank and offset in it is in range. */
#pragma once

#include "mpitally/launch.h"
#include "mpitally/record.h"
#include "mpitally/record_functions.h"

struct RankRecord {
    RecordHead head;
    RecordCall *calls; /* the oldest first, with consecutive numbers */
    guint call_count;
    RecordRequest *requests;
    RecordChannel *channels;
    RecordPeer *peers;
    RecordComm *comms;
    RecordType *types;
    RecordSite *sites;
    char *text;
    GHashTable *clean_text; /* by offset */
};

/* Returns NULL for a damaged record. */
LaunchRank *launch_rank_read(const char *name, const void *bytes, gsize length);
void launch_rank_free(LaunchRank *rank);

/* Borrowed, and clean. */
const char *record_text(const RankRecord *record, guint32 offset);
/* Each of these returns NULL for what the record does not hold, or no longer. */
const RecordCall *record_call(const RankRecord *record, guint32 number);
const RecordCall *record_last_call(const RankRecord *record);
const RecordSite *record_site(const RankRecord *record, guint32 id);
const RecordComm *record_comm(const RankRecord *record, guint64 id);
/* LaunchFrame; empty if site is NULL. */
GArray *record_frames(const RankRecord *record, const RecordSite *site);
/* For how long no call has begun or returned. */
guint record_idle_ms(const RankRecord *record);

/* Whether it keeps making a test or a probe that finds nothing. */
gboolean record_is_polling(const RankRecord *record);

static inline RecordKind call_kind(const RecordCall *call)
{
    return record_function(call->function)->kind;
}

static inline RecordMode call_mode(const RecordCall *call)
{
    return record_function(call->function)->mode;
}

static inline const char *call_name(const RecordCall *call)
{
    return record_function(call->function)->name;
}

static inline gboolean call_takes(const RecordCall *call, char role)
{
    return strchr(record_function(call->function)->roles, role) != NULL;
}

/* Whether it posts a send or a receive, as opposed to preparing one or probing. */
static inline gboolean call_is_message(const RecordCall *call)
{
    if (call->flags & (CALL_OPAQUE | CALL_FAILED | CALL_EMPTY))
        return FALSE;
    return call_kind(call) == KIND_MESSAGE || (call->flags & CALL_BY_START);
}
