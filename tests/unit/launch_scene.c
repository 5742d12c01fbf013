/* See launch_scene.h for the script's words. */
#include "tests/unit/launch_scene.h"

#include <stdlib.h>

#include "mpitally/record.h"
#include "mpitally/record_functions.h"

#define COMMS 3

static const char *word_value(char **words, const char *key)
{
    for (; *words; words++) {
        if (g_str_has_prefix(*words, key) && (*words)[strlen(key)] == '=')
            return *words + strlen(key) + 1;
    }
    return NULL;
}

static int word_number(char **words, const char *key, int otherwise)
{
    return word_value(words, key) ? (int)strtol(word_value(words, key), NULL, 10) : otherwise;
}

static gboolean has_word(char **words, const char *word)
{
    return g_strv_contains((const char *const *)words, word);
}

static const struct {
    const char *name;
    RecordType type;
} types[] = {
    {"INT", {{{1, BASIC_INT, 4}}, 1, 4}},
    {"INT32_T", {{{1, BASIC_INT32_T, 4}}, 1, 4}},
    {"FLOAT", {{{1, BASIC_FLOAT, 4}}, 1, 4}},
    {"BYTE", {{{1, BASIC_BYTE, 1}}, 1, 1}},
    {"IF", {{{1, BASIC_INT, 4}, {1, BASIC_FLOAT, 4}}, 2, 8}},
    {"IFIF",
     {{{1, BASIC_INT, 4}, {1, BASIC_FLOAT, 4}, {1, BASIC_INT, 4}, {1, BASIC_FLOAT, 4}}, 4, 16}},
};

static guint16 word_type(char **words, const char *key, guint16 otherwise)
{
    for (guint i = 0; i < G_N_ELEMENTS(types); i++) {
        if (!g_strcmp0(word_value(words, key), types[i].name))
            return i + 1;
    }
    return otherwise;
}

static RecordChannel *channel(RecordFile *file, guint64 comm, const RecordSide *side)
{
    guint32 *used = &file->head.used[TABLE_CHANNELS];

    for (guint i = 0; i < *used; i++) {
        RecordChannel *old = &file->channels[i];

        if (old->comm == comm && old->peer == side->peer && old->tag == side->tag)
            return old;
    }
    file->channels[*used] = (RecordChannel){.comm = comm, .peer = side->peer, .tag = side->tag};
    return &file->channels[(*used)++];
}

static RecordCall read_call(char **words, guint function)
{
    const RecordFunctionInfo *info = record_function(function);
    int count = word_number(words, "n", 1), tag = word_number(words, "tag", 0);
    gboolean has_target = info->kind >= KIND_POST && info->kind <= KIND_ACCESS;
    RecordCall call = {
        .comm = strpbrk(info->roles, "cC") ? (guint64)word_number(words, "comm", RECORD_WORLD) : 0,
        .send = {count, word_number(words, "to", has_target ? RECORD_ANY : RECORD_NOBODY), tag},
        .recv = {word_number(words, "rn", count), word_number(words, "from", RECORD_NOBODY),
                 word_number(words, "rtag", tag)},
        .send_type = strchr(info->roles, 't') ? word_type(words, "type", 1) : 0,
        .recv_type =
            strchr(info->roles, 'T') ? word_type(words, "rtype", word_type(words, "type", 1)) : 0,
        .function = function,
        .op = strchr(info->roles, 'o') ? word_number(words, "op", OP_SUM) : OP_NONE};

    if (strchr(info->roles, 'r'))
        call.send.peer = word_number(words, "root", 0);
    if (has_word(words, "any") || call.recv.peer == RECORD_ANY)
        call.flags |= CALL_ANY_SOURCE;
    call.flags |= (has_word(words, "excl") ? CALL_EXCLUSIVE : 0) |
                  (has_word(words, "empty") ? CALL_EMPTY : 0) |
                  (has_word(words, "opaque") ? CALL_OPAQUE : 0) |
                  (has_word(words, "...") ? 0 : CALL_RETURNED) |
                  (word_value(words, "at") ? CALL_PREDEFINED : 0);
    if (info->kind == KIND_ACCESS)
        call.ordinal = word_number(words, "at", 0);
    else if (word_value(words, "at"))
        call.send.count = word_number(words, "at", 0);
    if (info->kind == KIND_ACCESS_START || info->kind == KIND_POST)
        call.recv.tag = info->kind == KIND_POST ? RECORD_TAG_COMPLETE : RECORD_TAG_POST;
    return call;
}

static void count_start(RecordFile *file, RecordCall *call)
{
    RecordKind kind = record_function(call->function)->kind;

    if (kind == KIND_COLLECTIVE) {
        RecordComm *comm = &file->comms[call->comm - 1];

        call->ordinal = ++comm->collectives;
        comm->digest = record_mix(record_mix(comm->digest, call->function), call->op);
    } else if (kind == KIND_MESSAGE && call->send.peer >= 0) {
        RecordChannel *counts = channel(file, call->comm, &call->send);

        call->ordinal = ++counts->sent;
        counts->send_site = call->site;
        counts->send_function = call->function;
    } else if (kind == KIND_POST) {
        channel(file, call->comm, &(RecordSide){0, call->recv.peer, RECORD_TAG_POST})->sent++;
    } else if (kind == KIND_FINALIZE) {
        file->head.phase = call->flags & CALL_RETURNED ? PHASE_FINALIZED : PHASE_FINALIZING;
    }
}

static void complete(RecordFile *file, const RecordCall *call, guint32 number)
{
    file->calls[(call->number - 1) % RECORD_CALLS].done = number;
    if (record_function(call->function)->kind == KIND_MESSAGE && call->recv.peer >= 0)
        channel(file, call->comm, &call->recv)->received++;
}

static void count_rest(RecordFile *file, const RecordCall *call)
{
    const RecordFunctionInfo *info = record_function(call->function);
    gboolean has_succeeded = (call->flags & (CALL_RETURNED | CALL_EMPTY)) == CALL_RETURNED;
    gboolean stays = strchr(info->roles, 'q') || (info->kind == KIND_LOCK && has_succeeded) ||
                     info->kind == KIND_POST || info->kind == KIND_ACCESS_START;

    if (!(call->flags & CALL_RETURNED))
        file->head.in_call[file->head.in_call[0] ? 1 : 0] = call->number;
    if (stays)
        file->requests[file->head.used[TABLE_REQUESTS]++] =
            (RecordRequest){*call, REQUEST_PENDING, 0};
    else if (has_succeeded && info->kind <= KIND_COLLECTIVE && !strchr(info->roles, 'Q'))
        complete(file, call, call->number);
    for (guint i = 0; strchr(info->roles, 'Q') && i < file->head.used[TABLE_REQUESTS]; i++) {
        RecordRequest *request = &file->requests[i];

        request->waiter = call->number;
        if (request->state == REQUEST_PENDING && has_succeeded) {
            request->state = REQUEST_FREE;
            complete(file, &request->call, call->number);
        }
    }
}

static void add_call(RecordFile *file, char **words, guint function)
{
    RecordHead *head = &file->head;
    guint32 site = ++head->used[TABLE_SITES];

    file->sites[site - 1] = (RecordSite){site, 0, 1, {{1, 0, 100 * head->launcher_rank + site}}};
    for (int i = word_number(words, "times", 1); i > 0; i--) {
        RecordCall *call = &file->calls[head->last_call++ % RECORD_CALLS];

        *call = read_call(words, function);
        call->number = head->last_call;
        call->site = site;
        head->used[TABLE_CALLS] = MIN(head->last_call, RECORD_CALLS);
        count_start(file, call);
        count_rest(file, call);
    }
}

static void add_state(RecordHead *head, const char *word)
{
    if (g_str_equal(word, "exit")) {
        head->end = END_EXIT;
    } else if (g_str_equal(word, "crash")) {
        head->end = END_SIGNAL;
    } else if (g_str_equal(word, "refused")) {
        head->end = END_REFUSED;
        head->end_code = 1;
        strcpy(head->end_function, "MPI_Send");
        strcpy(head->end_reason, "the buffer at 0x7ffc91b458d0 is\033[1m odd");
    } else if (g_str_equal(word, "gap") || g_str_equal(word, "spawned")) {
        head->gaps |= *word == 'g' ? GAP_TRAFFIC : GAP_OUTSIDERS;
    } else if (g_str_equal(word, "threads")) {
        head->quiet_ms = 0;
    } else if (g_str_equal(word, "brief")) {
        head->quiet_ms = head->idle_ms = RECORD_QUIET_MS / 2;
    } else {
        g_assert_cmpstr(word, ==, "alone");
        head->rank = 0;
        head->size = 1;
        head->used[TABLE_COMMS] = 0;
    }
}

static void start_record(RecordFile *file, int rank, int size)
{
    static const char text[] = "\0/bin/app\0MPI_COMM_WORLD";

    file->head = (RecordHead){.magic = RECORD_MAGIC,
                              .used = {[TABLE_COMMS] = COMMS,
                                       [TABLE_TYPES] = G_N_ELEMENTS(types),
                                       [TABLE_TEXT] = sizeof text},
                              .quiet_ms = 5000,
                              .idle_ms = 5000,
                              .rank = rank,
                              .size = size,
                              .launcher_rank = rank,
                              .launcher_size = size,
                              .phase = PHASE_RUNNING,
                              .launch = "scene"};
    memcpy(file->text, text, sizeof text);
    for (guint i = 0; i < G_N_ELEMENTS(types); i++)
        file->types[i] = types[i].type;
    for (int i = 0; i < COMMS; i++)
        file->comms[i] = (RecordComm){
            .id = i + 1, .rank = rank, .size = size, .window_bytes = 40, .window_unit = 4};
    file->comms[0].name = sizeof "\0/bin/app";
    file->comms[1].function = FUNCTION_Comm_dup;
    file->comms[2].function = FUNCTION_Win_create;
    file->comms[2].kind = COMM_WINDOW;
}

static GBytes *pack(const RecordFile *file)
{
    GByteArray *bytes = g_byte_array_new();

    g_byte_array_append(bytes, (const guint8 *)&file->head, sizeof file->head);
    for (int table = 0; table < TABLE_COUNT; table++) {
        RecordTableShape shape = record_table_shape(table);

        g_byte_array_append(bytes, (const guint8 *)file + shape.offset,
                            file->head.used[table] * shape.item_bytes);
    }
    return g_byte_array_free_to_bytes(bytes);
}

static GBytes *record_of(const char *script, int rank, int size)
{
    static RecordFile file;
    g_auto(GStrv) steps = g_strsplit(script, ";", -1);

    memset(&file, 0, sizeof file);
    start_record(&file, rank, size);
    for (char **step = steps; *step; step++) {
        g_auto(GStrv) words = g_strsplit(g_strstrip(*step), " ", -1);
        guint function = 0;

        while (function < FUNCTION_COUNT &&
               !g_str_equal(record_function(function)->name + strlen("MPI_"), *words))
            function++;
        if (function < FUNCTION_COUNT)
            add_call(&file, words, function);
        else
            add_state(&file.head, *words);
    }
    if (!file.head.in_call[0])
        file.head.quiet_ms = 0;
    if (file.calls[(file.head.last_call - 1) % RECORD_CALLS].flags & CALL_EMPTY)
        file.head.idle_ms = 0;
    return pack(&file);
}

GPtrArray *launch_scene_records(const char *script)
{
    g_auto(GStrv) ranks = g_strsplit(script, "|", -1);
    GPtrArray *records = g_ptr_array_new_with_free_func((GDestroyNotify)g_bytes_unref);
    int size = (int)g_strv_length(ranks);

    for (int rank = 0; rank < size; rank++) {
        if (!strstr(ranks[rank], "unseen"))
            g_ptr_array_add(records, record_of(ranks[rank], rank, size));
    }
    return records;
}

static void save_for_fuzzing(const char *folder, const char *script, const GPtrArray *records)
{
    g_autofree char *path = g_strdup_printf("%s/%08x", folder, g_str_hash(script));
    g_autoptr(GString) all = g_string_new(NULL);

    for (guint i = 0; i < records->len; i++)
        g_string_append_len(all, g_bytes_get_data(records->pdata[i], NULL),
                            (gssize)g_bytes_get_size(records->pdata[i]));
    g_assert_true(g_file_set_contents(path, all->str, (gssize)all->len, NULL));
}

LaunchSet *launch_scene(const char *script)
{
    g_autoptr(GPtrArray) records = launch_scene_records(script);
    LaunchSet *set = launch_set_new();

    if (g_getenv("LAUNCH_SEEDS"))
        save_for_fuzzing(g_getenv("LAUNCH_SEEDS"), script, records);

    for (guint i = 0; i < records->len; i++) {
        g_autofree char *name = g_strdup_printf("%u.rec", i);

        g_assert_true(launch_set_add(set, name, g_bytes_get_data(records->pdata[i], NULL),
                                     g_bytes_get_size(records->pdata[i])));
    }
    return set;
}

void launch_scene_resolve(const LaunchFrame *frames, guint count, LaunchPlace *place, gpointer data)
{
    g_assert_cmpuint(count, >, 0);
    place->file = g_strdup("app.c");
    place->line = (int)frames[0].address;
    place->library_call = g_strdup(data);
}
