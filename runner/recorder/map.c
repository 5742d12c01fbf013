/* A hash table from handles to numbers, with linear probing. */
#include "runner/recorder/recorder.h"

static inline unsigned map_home(Word key)
{
    return (unsigned)((key * UINT64_C(0x9e3779b97f4a7c15)) >> 40) % MAP_SLOTS;
}

static inline unsigned map_slot(const HandleMap *map, Word key)
{
    unsigned at = map_home(key);

    while (map->slots[at].key != key && map->slots[at].key)
        at = (at + 1) % MAP_SLOTS;
    return at;
}

uint64_t map_get(const HandleMap *map, Word key)
{
    return map->slots[map_slot(map, key)].value;
}

/* Moves later keys up, so that no search stops early at the hole. */
static void map_remove_at(HandleMap *map, unsigned hole)
{
    for (unsigned at = (hole + 1) % MAP_SLOTS; map->slots[at].key; at = (at + 1) % MAP_SLOTS) {
        if ((at - map_home(map->slots[at].key)) % MAP_SLOTS >= (at - hole) % MAP_SLOTS) {
            map->slots[hole] = map->slots[at];
            hole = at;
        }
    }
    map->slots[hole].key = 0;
    map->slots[hole].value = 0;
    map->count--;
}

bool map_set(HandleMap *map, Word key, uint64_t value)
{
    unsigned at = map_slot(map, key);

    if (!value) {
        if (map->slots[at].key)
            map_remove_at(map, at);
        return true;
    }
    if (!map->slots[at].key) {
        if (!key || map->count >= MAP_SLOTS * 3 / 4)
            return false;
        map->slots[at].key = key;
        map->count++;
    }
    map->slots[at].value = value;
    return true;
}
