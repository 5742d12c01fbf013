/* Works out each datatype's signature as it is constructed, as so many times a short unit. A
 * signature too long for that keeps only its size. */
#include "runner/recorder/recorder.h"

#define TYPE_MAX_UNITS (INT64_C(1) << 46)
#define TYPE_PREDEFINED (UINT64_C(1) << 16)

/* The index in the low 16 bits, then TYPE_PREDEFINED, then the number of units. */
static HandleMap type_handles;

TypeUse type_find(Word handle)
{
    uint64_t value = map_get(&type_handles, handle);
    return (TypeUse){(uint16_t)value, value & TYPE_PREDEFINED, (int64_t)(value >> 17)};
}

int64_t type_bytes(TypeUse type)
{
    return type.index ? type.units * record->types[type.index - 1].bytes : 0;
}

void type_forget(Word handle)
{
    repeat_forget_all();
    if (!type_find(handle).is_predefined)
        map_set(&type_handles, handle, 0);
}

static uint16_t type_intern(const RecordType *unit)
{
    uint32_t *used = &record->head.used[TABLE_TYPES];

    for (uint32_t i = 0; i < *used; i++) {
        if (!memcmp(&record->types[i], unit, sizeof *unit))
            return i + 1;
    }
    if (*used == RECORD_TYPES)
        return 0;
    record->types[*used] = *unit;
    return ++*used;
}

static uint16_t type_of_basic(unsigned basic, unsigned bytes)
{
    RecordType unit = {.runs = {{1, basic, bytes}}, .run_count = 1, .bytes = bytes};
    return type_intern(&unit);
}

static void type_remember(Word handle, uint16_t index, int64_t units, uint64_t flags)
{
    bool fits = index && units >= 0 && units < TYPE_MAX_UNITS;
    map_set(&type_handles, handle, fits ? (uint64_t)units << 17 | flags | index : 0);
}

static int64_t type_ask_bytes(Word handle)
{
    long long bytes = -1;
    return MPI(Type_size_x, handle, (Word)&bytes) == 0 ? bytes : -1;
}

static bool type_add_run(RecordType *unit, unsigned basic, unsigned bytes, int64_t count)
{
    if (count > INT32_MAX || unit->bytes + count * bytes > INT32_MAX)
        return false;
    if (!unit->run_count || unit->runs[unit->run_count - 1].basic != basic) {
        if (unit->run_count == RECORD_RUNS)
            return false;
        unit->runs[unit->run_count].basic = basic;
        unit->runs[unit->run_count++].bytes = bytes;
    }
    unit->runs[unit->run_count - 1].count += count;
    unit->bytes += count * bytes;
    return true;
}

static bool type_add_block(RecordType *unit, TypeUse member, int64_t length)
{
    int64_t times;

    if (!member.index || __builtin_mul_overflow(length, member.units, &times))
        return false;
    const RecordType *part = &record->types[member.index - 1];
    if (part->run_count == 1 && times > 0)
        return type_add_run(unit, part->runs[0].basic, part->runs[0].bytes, times);
    for (int64_t i = 0; i < times; i++) {
        for (unsigned run = 0; run < part->run_count; run++) {
            if (!type_add_run(unit, part->runs[run].basic, part->runs[run].bytes,
                              part->runs[run].count))
                return false;
        }
    }
    return true;
}

static uint16_t type_of_runs(const RecordType *unit)
{
    if (unit->run_count > 1)
        return type_intern(unit);
    return unit->run_count ? type_of_basic(unit->runs[0].basic, unit->runs[0].bytes) : 0;
}

static uint16_t type_of_struct(const Call *call)
{
    RecordType unit = {0};

    for (int i = 0; i < call_count(call, 'n'); i++) {
        int64_t length = call_count_at(call, 'v', i);

        if (length > 0 &&
            !type_add_block(&unit, type_find(abi_handle_at(call_word(call, 'a'), i)), length))
            return 0;
    }
    return type_of_runs(&unit);
}

void type_created(const Call *call)
{
    Word handle = abi_handle_at(call_word(call, 'm'), 0);

    if (type_find(handle).is_predefined || handle == abi.type_null)
        return;
    int64_t bytes = type_ask_bytes(handle);
    uint16_t index =
        call_has(call, 't') ? type_find(call_handle(call, 't')).index : type_of_struct(call);
    if (!index)
        index = type_of_basic(BASIC_UNKNOWN, 1);
    type_remember(handle, index, bytes < 0 ? -1 : bytes / record->types[index - 1].bytes, 0);
}

static void type_add_pair(const char *symbol, Word mpich_handle, const TypeUse *basics,
                          unsigned first, unsigned second)
{
    RecordType unit = {0};

    if (type_add_block(&unit, basics[first], 1) && type_add_block(&unit, basics[second], 1))
        type_remember(abi_handle(symbol, mpich_handle), type_of_runs(&unit),
                      first == second ? 2 : 1, 0);
}

void types_start(void)
{
#define TYPE_HANDLES(name, symbol, handle, type_class) {symbol, handle},
    static const struct {
        const char *symbol;
        Word mpich_handle;
    } rows[] = {{NULL, 0}, RECORD_BASICS(TYPE_HANDLES)};
    TypeUse basics[BASIC_END] = {{0}};

    type_of_basic(BASIC_UNKNOWN, 1);
    for (unsigned basic = BASIC_UNKNOWN + 1; basic < BASIC_END; basic++) {
        Word handle = abi_handle(rows[basic].symbol, rows[basic].mpich_handle);
        int64_t bytes = !abi.is_open_mpi ? (int64_t)(handle >> 8 & 0xff)
                        : handle         ? type_ask_bytes(handle)
                                         : 0;

        if (bytes > 0)
            type_remember(handle, type_of_basic(basic, bytes), 1, TYPE_PREDEFINED);
        basics[basic] = type_find(handle);
    }
    type_add_pair("ompi_mpi_2int", 0x4c000816, basics, BASIC_INT, BASIC_INT);
    type_add_pair("ompi_mpi_float_int", 0x8c000000, basics, BASIC_FLOAT, BASIC_INT);
    type_add_pair("ompi_mpi_double_int", 0x8c000001, basics, BASIC_DOUBLE, BASIC_INT);
    type_add_pair("ompi_mpi_long_int", 0x8c000002, basics, BASIC_LONG, BASIC_INT);
}
