/* Counts the messages to and from each peer by communicator and tag. Unlike the ring, the counts
 * forget nothing, so the reader can tell which messages are still on their way. */
#include "runner/recorder/recorder.h"

#define CHANNEL_INDEX_SLOTS (2 * RECORD_CHANNELS)

static uint16_t channel_index[CHANNEL_INDEX_SLOTS];

/* A channel is never dropped, so one that exists has counted from its first message. */
RecordChannel *channel_find(uint64_t comm, const RecordSide *side)
{
    uint64_t key = comm + ((uint64_t)(uint32_t)side->peer << 20) + (uint32_t)side->tag;
    unsigned at = (unsigned)((key * UINT64_C(0x9e3779b97f4a7c15)) >> 40) % CHANNEL_INDEX_SLOTS;
    uint32_t *used = &record->head.used[TABLE_CHANNELS];

    for (; channel_index[at]; at = (at + 1) % CHANNEL_INDEX_SLOTS) {
        RecordChannel *channel = &record->channels[channel_index[at] - 1];

        if (channel->comm == comm && channel->peer == side->peer && channel->tag == side->tag)
            return channel;
    }
    if (*used >= RECORD_CHANNELS)
        return NULL;
    record->channels[*used] = (RecordChannel){.comm = comm, .peer = side->peer, .tag = side->tag};
    channel_index[at] = ++*used;
    return &record->channels[*used - 1];
}

static SLOW void channel_count_spilled(uint64_t comm, const RecordSide *side, bool is_send)
{
    uint32_t *used = &record->head.used[TABLE_PEERS];

    if (side->peer >= RECORD_PEERS) {
        record->head.gaps |= GAP_TRAFFIC;
        return;
    }
    RecordPeer *peer = &record->peers[side->peer];
    *(is_send ? &peer->sent : &peer->received) += 1;
    *(is_send ? &peer->sent_digest : &peer->received_digest) +=
        record_channel_digest(comm, side->tag);
    if (*used <= (uint32_t)side->peer)
        *used = side->peer + 1;
}

void channel_count_send(RecordCall *noted)
{
    if (noted->send.peer < 0)
        return;
    RecordChannel *channel = channel_find(noted->comm, &noted->send);
    if (UNLIKELY(!channel)) {
        channel_count_spilled(noted->comm, &noted->send, true);
        return;
    }
    noted->ordinal = ++channel->sent;
    channel->send_site = noted->site;
    channel->send_function = noted->function;
}

bool channel_take_back_send(RecordCall *noted)
{
    if (!noted->ordinal)
        return noted->send.peer < 0;
    channel_find(noted->comm, &noted->send)->sent--;
    noted->ordinal = 0;
    return true;
}

void channel_count_receive(const RecordCall *noted)
{
    if (noted->recv.peer < 0)
        return;
    RecordChannel *channel = channel_find(noted->comm, &noted->recv);
    if (UNLIKELY(!channel))
        channel_count_spilled(noted->comm, &noted->recv, false);
    else
        channel->received++;
}
