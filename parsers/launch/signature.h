/* Compares and describes what a call sends or receives. */
#pragma once

#include "parsers/launch/record.h"

typedef struct {
    const RecordType *type; /* NULL if it is not known */
    gint64 count;
} Payload;

Payload payload_sent(const RankRecord *record, const RecordCall *call);
Payload payload_received(const RankRecord *record, const RecordCall *call);
/* -1 if it is not known. */
gint64 payload_bytes(Payload payload);
/* Whether it is proven that sent is not the start of room, or with must_fill, not all of it. */
gboolean payloads_disagree(Payload sent, Payload room, gboolean must_fill);
/* "3 MPI_INT", "2 of {MPI_INT, 4 MPI_DOUBLE}" or "24 bytes". */
char *payload_text(Payload payload);
