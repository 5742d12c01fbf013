/* The records of one launch laid side by side: which messages are on their way, and which calls
 * belong to one collective. */
#pragma once

#include "parsers/launch/record.h"

typedef struct {
    int rank;
    const RecordCall *call;
} RankCall;

/* All messages from one rank to another with one tag on one communicator. */
typedef struct {
    guint64 comm;
    int from, to, tag;
    const RecordChannel *sender, *receiver; /* NULL where that side has not counted them apart */
    gint64 in_flight;                       /* sent, and not known to have been received */
    guint32 send_site;
    guint send_function;
} Flow;

typedef struct {
    int rank;
    const RecordComm *comm;
} Member;

typedef struct {
    guint64 id;
    GArray *members;   /* Member, by ascending world rank; those that have not made it are absent */
    GPtrArray *rounds; /* Round, by ordinal */
    GHashTable *rounds_by_ordinal;
} Communicator;

/* The nth collective on a communicator. */
typedef struct {
    const Communicator *comm;
    guint32 ordinal;
    GArray *calls; /* RankCall, by ascending rank; those that the rings still hold */
} Round;

typedef struct {
    const Launch *launch;
    int size;
    /* Every rank was seen, and has counted all of its calls. Without it, all below is void. */
    gboolean is_whole;
    GPtrArray *flows;
    GHashTable *flows_by_key;
    GPtrArray **inbound;      /* for each rank: the flows to it that have messages in flight */
    GHashTable *unsure_pairs; /* ranks between which messages of unknown tags are in flight */
    GPtrArray *comms;
    GHashTable *comms_by_id;
} World;

World *world_new(const Launch *launch);
void world_free(World *world);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(World, world_free)

/* NULL for a rank that was not seen. */
const LaunchRank *world_rank(const World *world, int rank);
/* For a rank that was seen. */
const RankRecord *world_record(const World *world, int rank);

/* Each of these returns NULL if there is none. */
const Flow *world_flow(const World *world, guint64 comm, int from, int to, int tag);
const Communicator *world_comm(const World *world, guint64 id);
const Round *world_round(const World *world, const RecordCall *call);
/* The call of the member that has this rank in the communicator. */
const RankCall *round_root(const Round *round, int root);

/* from may be RECORD_ANY. */
gboolean world_is_unsure(const World *world, int from, int to);
/* Whether a receive or a probe could take a message of this flow. */
gboolean flow_fits(const Flow *flow, const RecordCall *receive);
