/* Gives each call the whole stack that it came from, at the price of a few loads.
 *
 * Unwinding takes microseconds, so it is done once for each distinct stack, noting where in memory
 * each return address lay. A later call from the same caller at the same depth has the same stack
 * if those words still hold the same addresses. */
#include "runner/recorder/recorder.h"

#define SITE_BUCKETS 1024

typedef struct SiteKey SiteKey;
struct SiteKey {
    SiteKey *next;
    Word caller;
    const Word *frame;
    uint64_t python; /* the digest of Python's frames, or 0 */
    uint32_t id;
    unsigned count;
    Repeat repeat;
    struct {
        const Word *slot;
        Word value;
    } returns[RECORD_FRAMES];
};

static SiteKey site_keys[RECORD_SITES];
static SiteKey *site_buckets[SITE_BUCKETS];
static uint32_t site_last_id;

const RecordSite *site_find(uint32_t id)
{
    const RecordSite *site = &record->sites[(id - 1) % RECORD_SITES];
    return id && site->id == id ? site : NULL;
}

static inline SiteKey **site_bucket(Word caller, const Word *frame, uint64_t python)
{
    return &site_buckets[(caller + ((Word)frame >> 4) + python) % SITE_BUCKETS];
}

/* From the innermost outwards: each match shows that the next word is still in a live frame. */
static inline bool site_has_same_stack(const SiteKey *key)
{
    for (unsigned i = 0; i < key->count; i++) {
        if (*key->returns[i].slot != key->returns[i].value)
            return false;
    }
    return true;
}

static SLOW uint32_t site_add(Word caller, const Word *frame, const PythonStack *python)
{
    uint32_t index = site_last_id++ % RECORD_SITES;
    RecordSite *site = &record->sites[index];
    SiteKey *key = &site_keys[index];
    Stack stack;

    if (index == 0 && site_last_id > 1)
        memset(site_buckets, 0, sizeof site_buckets);
    stack_walk(&stack, false);
    stack_drop_start(&stack);
    *key = (SiteKey){.caller = caller,
                     .frame = frame,
                     .python = python ? python->digest : 0,
                     .id = site_last_id};
    /* The first address is the caller. A frame that cannot be checked is not kept either. */
    for (unsigned i = 1; i < stack.count && stack.slots[i]; i++) {
        key->returns[key->count].slot = stack.slots[i];
        key->returns[key->count++].value = *stack.slots[i];
    }
    if (stack.count > key->count + 1)
        stack.count = key->count + 1;
    site->id = key->id;
    site->test = 0;
    stack_to_frames(&stack, site);
    if (python)
        python_add_frames(python, site);
    if (record->head.used[TABLE_SITES] <= index)
        record->head.used[TABLE_SITES] = index + 1;
    SiteKey **bucket = site_bucket(caller, frame, key->python);
    key->next = *bucket;
    *bucket = key;
    return key->id;
}

static inline SiteKey *site_find_key(Word caller, const Word *frame, uint64_t python)
{
    SiteKey *key = *site_bucket(caller, frame, python);

    while (key && (key->caller != caller || key->frame != frame || key->python != python ||
                   !site_has_same_stack(key)))
        key = key->next;
    return key;
}

Repeat *site_repeat(Word caller, const Word *frame)
{
    /* Without the lock, the keys may be changing. */
    SiteKey *key = UNLIKELY(threads_may_call) ? NULL : site_find_key(caller, frame, 0);
    return key ? &key->repeat : NULL;
}

Repeat *site_repeat_by_id(uint32_t id)
{
    SiteKey *key = &site_keys[(id - 1) % RECORD_SITES];
    return key->id == id ? &key->repeat : NULL;
}

static inline uint32_t site_look_up(Word caller, const Word *frame, const PythonStack *python)
{
    call_lock();
    const SiteKey *key = site_find_key(caller, frame, python ? python->digest : 0);
    uint32_t id = key ? key->id : site_add(caller, frame, python);
    call_unlock();
    return id;
}

static bool site_is_in_mpi4py(Word caller)
{
    static HandleMap answers; /* 1 for no, 2 for yes */

    call_lock();
    uint64_t answer = map_get(&answers, caller);
    if (!answer) {
        answer = strstr(record->text + stack_module_of(caller), "/mpi4py/") ? 2 : 1;
        map_set(&answers, caller, answer);
    }
    call_unlock();
    return answer == 2;
}

static __attribute__((noinline)) uint32_t site_of_python_call(Word caller, const Word *frame)
{
    PythonStack python;
    bool has_frames = python_walk(&python, site_is_in_mpi4py(caller));

    return site_look_up(caller, frame, has_frames ? &python : NULL);
}

uint32_t site_of_call(Word caller, const Word *frame)
{
    if (UNLIKELY(python_is_present))
        return site_of_python_call(caller, frame);
    return site_look_up(caller, frame, NULL);
}
