/* Reads one packed record. The code under test wrote it, so all that is later used as an index, a
 * rank or a length is checked here, once. */
#include "parsers/launch/record.h"

#include "mpitally/util/text.h"

#define RANKS_MAX (1 << 20)
#define TEXT_MAX_CHARS 4096

static gboolean is_peer(const RecordHead *head, int peer)
{
    return peer >= RECORD_UNKNOWN && peer < head->size;
}

static gboolean head_is_valid(const RecordHead *head)
{
    if (head->magic != RECORD_MAGIC || head->phase > PHASE_FINALIZED || head->end > END_STOPPED)
        return FALSE;
    if (head->size < 1 || head->size > RANKS_MAX || head->rank < 0 || head->rank >= head->size)
        return FALSE;
    if (head->launcher_size < 0 || head->launcher_size > RANKS_MAX)
        return FALSE;
    if (head->started_us < 0 || head->ended_us < 0)
        return FALSE;
    return head->launcher_rank >= -1 && head->launcher_rank < head->launcher_size;
}

static gboolean call_is_valid(const RecordHead *head, const RecordCall *call)
{
    if (call->function >= FUNCTION_COUNT || call->op > OP_USER)
        return FALSE;
    if (MAX(call->send_type, call->recv_type) > head->used[TABLE_TYPES])
        return FALSE;
    if (!is_peer(head, call->recv.peer))
        return FALSE;
    if (call_kind(call) == KIND_COLLECTIVE)
        return !(call->flags & CALL_BY_START);
    return is_peer(head, call->send.peer);
}

static gboolean type_is_valid(const RecordType *type)
{
    guint64 bytes = 0;

    if (type->run_count < 1 || type->run_count > RECORD_RUNS)
        return FALSE;
    for (guint i = 0; i < type->run_count; i++) {
        if (type->runs[i].basic >= BASIC_END || !type->runs[i].count || !type->runs[i].bytes)
            return FALSE;
        bytes += (guint64)type->runs[i].count * type->runs[i].bytes;
    }
    return bytes == type->bytes;
}

static gboolean site_is_valid(const RecordHead *head, const RecordSite *site)
{
    if (site->frame_count > RECORD_FRAMES || site->test >= head->used[TABLE_TEXT])
        return FALSE;
    for (guint i = 0; i < site->frame_count; i++) {
        if (MAX(site->frames[i].file, site->frames[i].function) >= head->used[TABLE_TEXT])
            return FALSE;
    }
    return TRUE;
}

static gboolean channel_is_valid(const RecordHead *head, const RecordChannel *channel)
{
    return channel->peer >= 0 && channel->peer < head->size &&
           channel->send_function < FUNCTION_COUNT;
}

static gboolean comm_is_valid(const RecordHead *head, const RecordComm *comm)
{
    if (comm->kind > COMM_FILE || comm->function >= FUNCTION_COUNT)
        return FALSE;
    if (comm->name >= head->used[TABLE_TEXT])
        return FALSE;
    return comm->rank >= 0 && comm->rank < comm->size && comm->size <= head->size;
}

static gboolean tables_are_valid(const RankRecord *record, const RecordCall *ring)
{
    const RecordHead *head = &record->head;
    gboolean valid = head->used[TABLE_TEXT] > 0 && site_is_valid(head, &head->end_site);

    for (guint i = 0; valid && i < head->used[TABLE_CALLS]; i++)
        valid = call_is_valid(head, &ring[i]);
    for (guint i = 0; valid && i < head->used[TABLE_REQUESTS]; i++)
        valid = call_is_valid(head, &record->requests[i].call);
    for (guint i = 0; valid && i < head->used[TABLE_CHANNELS]; i++)
        valid = channel_is_valid(head, &record->channels[i]);
    for (guint i = 0; valid && i < head->used[TABLE_COMMS]; i++)
        valid = comm_is_valid(head, &record->comms[i]);
    for (guint i = 0; valid && i < head->used[TABLE_TYPES]; i++)
        valid = type_is_valid(&record->types[i]);
    for (guint i = 0; valid && i < head->used[TABLE_SITES]; i++)
        valid = site_is_valid(head, &record->sites[i]);
    return valid && head->used[TABLE_PEERS] <= (guint)head->size;
}

static gboolean ring_holds(const RecordHead *head, const RecordCall *ring, guint32 number)
{
    guint slot = (number - 1) % RECORD_CALLS;
    return number && slot < head->used[TABLE_CALLS] && ring[slot].number == number;
}

/* A rank that was killed while it wrote an entry leaves fewer than its head says. */
static void unroll_ring(RankRecord *record, const RecordCall *ring)
{
    RecordHead *head = &record->head;
    guint32 last = head->last_call - !ring_holds(head, ring, head->last_call);
    guint count = 0;

    while (count < RECORD_CALLS && ring_holds(head, ring, last - count))
        count++;
    if (count != head->used[TABLE_CALLS] || last != head->last_call)
        head->gaps |= GAP_TRAFFIC;
    record->calls = g_new(RecordCall, count);
    record->call_count = count;
    for (guint i = 0; i < count; i++)
        record->calls[i] = ring[(last - count + i) % RECORD_CALLS];
}

/* Each copy is aligned, and ends in a NUL. Returns FALSE if the lengths do not add up. */
static gboolean copy_tables(const RecordHead *head, const char *at, gsize length, gpointer *tables)
{
    for (int table = 0; table < TABLE_COUNT; table++) {
        RecordTableShape shape = record_table_shape(table);
        gsize bytes = (gsize)head->used[table] * shape.item_bytes;

        if (head->used[table] > shape.capacity || bytes > length)
            return FALSE;
        tables[table] = memcpy(g_malloc(bytes + 1), at, bytes);
        ((char *)tables[table])[bytes] = '\0';
        at += bytes;
        length -= bytes;
    }
    return length == 0;
}

static char *clean_field(const char *field, gsize size)
{
    gsize length = strnlen(field, size);
    return length ? g_strstrip(text_line(field, (gssize)length, TEXT_MAX_CHARS)) : NULL;
}

static void process_free(gpointer data)
{
    LaunchProcess *process = data;

    g_strfreev(process->argv);
    g_free(process->cwd);
    g_free(process);
}

/* The values of all entries with that key. */
static char **origin_values(const char *origin, gsize length, const char *key)
{
    GPtrArray *values = g_ptr_array_new();

    for (const char *entry = origin; entry < origin + length; entry += strlen(entry) + 1) {
        if (g_str_has_prefix(entry, key))
            g_ptr_array_add(values, g_strdelimit(text_clean(entry + strlen(key), -1), "\t\n", ' '));
    }
    g_ptr_array_add(values, NULL);
    return (char **)g_ptr_array_free(values, FALSE);
}

static char *origin_value(const char *origin, gsize length, const char *key, const char *otherwise)
{
    g_auto(GStrv) values = origin_values(origin, length, key);
    return g_strdup(*values ? *values : otherwise);
}

static void read_origin(LaunchRank *rank, const char *origin, gsize length)
{
    LaunchProcess *process = g_new0(LaunchProcess, 1);

    process->pid = rank->record->head.pid;
    process->argv = origin_values(origin, length, "arg=");
    process->cwd = origin_value(origin, length, "cwd=", "");
    rank->processes = g_ptr_array_new_with_free_func(process_free);
    g_ptr_array_add(rank->processes, process);
    rank->host = origin_value(origin, length, "host=", "");
    rank->library = origin_value(origin, length, "library=", NULL);
    rank->variables = origin_values(origin, length, "variable=");
}

static void read_ending(LaunchRank *rank)
{
    static const LaunchEnding endings[] = {
        [END_NONE] = ENDING_NONE,   [END_EXIT] = ENDING_EXIT,       [END_SIGNAL] = ENDING_SIGNAL,
        [END_ABORT] = ENDING_ABORT, [END_REFUSED] = ENDING_REFUSED, [END_STOPPED] = ENDING_STOPPED};
    const RecordHead *head = &rank->record->head;

    rank->call_count = head->last_call;
    rank->finalized = head->phase == PHASE_FINALIZED;
    rank->ending = endings[head->end];
    rank->ending_frames = record_frames(rank->record, head->end ? &head->end_site : NULL);
    if (head->end == END_NONE)
        return;
    rank->code = head->end_code;
    rank->ending_function = clean_field(head->end_function, sizeof head->end_function);
    rank->reason = clean_field(head->end_reason, sizeof head->end_reason);
}

LaunchRank *launch_rank_read(const char *name, const void *bytes, gsize length)
{
    gpointer tables[TABLE_COUNT] = {0};
    RecordHead head;

    if (length < sizeof head)
        return NULL;
    memcpy(&head, bytes, sizeof head);
    head.launch[sizeof head.launch - 1] = '\0';
    gboolean is_whole =
        copy_tables(&head, (const char *)bytes + sizeof head, length - sizeof head, tables);
    g_autofree RecordCall *ring = tables[TABLE_CALLS];
    g_autofree char *origin = tables[TABLE_ORIGIN];
    LaunchRank *rank = g_new0(LaunchRank, 1);

    rank->record = g_new(RankRecord, 1);
    *rank->record = (RankRecord){.head = head,
                                 .requests = tables[TABLE_REQUESTS],
                                 .channels = tables[TABLE_CHANNELS],
                                 .peers = tables[TABLE_PEERS],
                                 .comms = tables[TABLE_COMMS],
                                 .types = tables[TABLE_TYPES],
                                 .sites = tables[TABLE_SITES],
                                 .text = tables[TABLE_TEXT],
                                 .clean_text = g_hash_table_new_full(NULL, NULL, NULL, g_free)};
    if (!is_whole || !head_is_valid(&head) || !tables_are_valid(rank->record, ring)) {
        launch_rank_free(rank);
        return NULL;
    }
    unroll_ring(rank->record, ring);
    rank->name = g_strdup(name);
    rank->rank = head.size == 1 && head.launcher_size > 1 ? MAX(head.launcher_rank, 0) : head.rank;
    rank->started_us = head.started_us;
    rank->ended_us = head.ended_us;
    read_origin(rank, origin, head.used[TABLE_ORIGIN]);
    read_ending(rank);
    return rank;
}

void launch_rank_free(LaunchRank *rank)
{
    RankRecord *record = rank->record;
    gpointer owned[] = {record->calls, record->requests, record->channels,      record->peers,
                        record->comms, record->types,    record->sites,         record->text,
                        rank->name,    rank->host,       rank->ending_function, rank->library,
                        rank->reason};

    for (gsize i = 0; i < G_N_ELEMENTS(owned); i++)
        g_free(owned[i]);
    g_hash_table_unref(record->clean_text);
    g_free(record);
    g_clear_pointer(&rank->processes, g_ptr_array_unref);
    g_clear_pointer(&rank->ending_frames, g_array_unref);
    g_strfreev(rank->variables);
    g_free(rank);
}

const char *record_text(const RankRecord *record, guint32 offset)
{
    char *clean = g_hash_table_lookup(record->clean_text, GUINT_TO_POINTER(offset));

    if (!clean) {
        const char *raw = record->text + offset;

        clean = text_line(raw, (gssize)strnlen(raw, TEXT_MAX_CHARS), TEXT_MAX_CHARS);
        g_hash_table_insert(record->clean_text, GUINT_TO_POINTER(offset), clean);
    }
    return clean;
}

const RecordCall *record_call(const RankRecord *record, guint32 number)
{
    guint32 index = record->call_count ? number - record->calls[0].number : 0;
    return index < record->call_count ? &record->calls[index] : NULL;
}

const RecordCall *record_last_call(const RankRecord *record)
{
    return record->call_count ? &record->calls[record->call_count - 1] : NULL;
}

const RecordSite *record_site(const RankRecord *record, guint32 id)
{
    guint32 slot = (id - 1) % RECORD_SITES;

    if (!id || slot >= record->head.used[TABLE_SITES] || record->sites[slot].id != id)
        return NULL;
    return &record->sites[slot];
}

const RecordComm *record_comm(const RankRecord *record, guint64 id)
{
    for (guint i = 0; i < record->head.used[TABLE_COMMS]; i++) {
        if (record->comms[i].id == id)
            return &record->comms[i];
    }
    return NULL;
}

GArray *record_frames(const RankRecord *record, const RecordSite *site)
{
    GArray *frames = g_array_new(FALSE, FALSE, sizeof(LaunchFrame));

    for (guint i = 0; site && i < site->frame_count; i++) {
        const RecordFrame *raw = &site->frames[i];
        LaunchFrame frame = {.file = record_text(record, raw->file)};

        if (raw->function) {
            frame.function = record_text(record, raw->function);
            frame.line = (int)MIN(raw->position, G_MAXINT);
        } else {
            frame.address = raw->position;
        }
        g_array_append_val(frames, frame);
    }
    return frames;
}

guint record_idle_ms(const RankRecord *record)
{
    return record->head.quiet_changes == record->head.changes ? record->head.idle_ms : 0;
}

gboolean record_is_polling(const RankRecord *record)
{
    const RecordCall *last = record_last_call(record);

    if (!last || call_mode(last) != MODE_POLL || record_idle_ms(record))
        return FALSE;
    return (last->flags & (CALL_RETURNED | CALL_EMPTY)) != CALL_RETURNED;
}
