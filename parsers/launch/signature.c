/* Type signatures. MPI_BYTE and MPI_PACKED agree with anything, and so do two names for one
 * representation, such as MPI_LONG and MPI_INT64_T: programs rely on both. */
#include "parsers/launch/signature.h"

/* Two units that have agreed for this many runs are taken to agree for good. */
#define RUNS_TO_COMPARE (4 * RECORD_RUNS * RECORD_RUNS)

#define BASIC_ROW(name, symbol, handle, type_class) {"MPI_" #name, type_class},
static const struct {
    const char *name;
    RecordClass type_class;
} basics[] = {{"bytes", CLASS_ANY}, RECORD_BASICS(BASIC_ROW)};

typedef struct {
    const RecordType *type;
    guint run;
    gint64 left; /* bytes of this run */
} RunCursor;

Payload payload_sent(const RankRecord *record, const RecordCall *call)
{
    return (Payload){call->send_type ? &record->types[call->send_type - 1] : NULL,
                     call->send.count};
}

Payload payload_received(const RankRecord *record, const RecordCall *call)
{
    return (Payload){call->recv_type ? &record->types[call->recv_type - 1] : NULL,
                     call->recv.count};
}

gint64 payload_bytes(Payload payload)
{
    if (!payload.type || payload.count < 0 || payload.count > G_MAXINT64 / payload.type->bytes)
        return -1;
    return payload.count * payload.type->bytes;
}

static void cursor_advance(RunCursor *cursor, gint64 bytes)
{
    const RecordType *type = cursor->type;

    cursor->left -= bytes;
    if (cursor->left > 0)
        return;
    cursor->run = (cursor->run + 1) % type->run_count;
    cursor->left = type->run_count == 1
                       ? G_MAXINT64
                       : (gint64)type->runs[cursor->run].count * type->runs[cursor->run].bytes;
}

static gboolean runs_disagree(const RunCursor *a, const RunCursor *b)
{
    RecordClass class_a = basics[a->type->runs[a->run].basic].type_class;
    RecordClass class_b = basics[b->type->runs[b->run].basic].type_class;

    if (class_a == CLASS_ANY || class_b == CLASS_ANY)
        return FALSE;
    if (a->type->runs[a->run].bytes != b->type->runs[b->run].bytes)
        return TRUE;
    /* A char is signed on some machines and unsigned on others. */
    if (class_a == CLASS_CHARACTER || class_b == CLASS_CHARACTER)
        return MAX(class_a, class_b) > CLASS_UNSIGNED;
    return class_a != class_b;
}

static gboolean is_packed(Payload payload)
{
    return payload.type->runs[0].basic == BASIC_PACKED;
}

gboolean payloads_disagree(Payload sent, Payload room, gboolean must_fill)
{
    gint64 bytes = payload_bytes(sent), room_bytes = payload_bytes(room);

    if (bytes < 0 || room_bytes < 0)
        return FALSE;
    if (bytes > room_bytes)
        return TRUE;
    if (is_packed(sent) || is_packed(room))
        return FALSE;
    if (must_fill && bytes != room_bytes)
        return TRUE;
    RunCursor a = {sent.type, sent.type->run_count - 1, 0};
    RunCursor b = {room.type, room.type->run_count - 1, 0};
    for (gint64 step = 0, runs = 0; bytes > 0 && runs < RUNS_TO_COMPARE; runs++) {
        cursor_advance(&a, step);
        cursor_advance(&b, step);
        if (runs_disagree(&a, &b))
            return TRUE;
        step = MIN(a.left, b.left);
        bytes -= step;
    }
    return FALSE;
}

char *payload_text(Payload payload)
{
    const RecordType *type = payload.type;

    if (!type)
        return g_strdup("data of an unknown type");
    GString *text = g_string_new(NULL);
    g_string_printf(text, "%" G_GINT64_FORMAT " ", payload.count);
    if (type->run_count == 1)
        return g_string_free(g_string_append(text, basics[type->runs[0].basic].name), FALSE);
    for (guint i = 0; i < type->run_count; i++) {
        g_string_append(text, i ? ", " : "of {");
        if (type->runs[i].count > 1)
            g_string_append_printf(text, "%u ", type->runs[i].count);
        g_string_append(text, basics[type->runs[i].basic].name);
    }
    return g_string_free(g_string_append_c(text, '}'), FALSE);
}
