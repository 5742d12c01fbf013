/* The fast way for the calls of an inner loop. A small message takes MPI some 200 ns, which leaves
 * the recorder a few dozen instructions. So a site remembers its latest call, and one with the same
 * arguments only copies that entry and advances its counters. It records exactly what intercept()
 * would, which gets every other call.
 *
 * Each wrapper has all of this inlined with its roles as a constant, so no test of a role is left
 * when it runs. */
#include "runner/recorder/recorder.h"

#define REPEAT_PATIENCE 16
#define INLINE static inline __attribute__((always_inline))
#define HAS(role) (__builtin_strchr(roles, role) != NULL)
#define ARG(role) args[HAS(role) ? __builtin_strchr(roles, role) - roles : 0]
#define CHANGE(role) (HAS(role) ? ARG(role) ^ repeat->ARG(role) : 0)

uint64_t repeat_epoch = REPEAT_EPOCH_STEP;

INLINE uint64_t repeat_stamp(unsigned function, unsigned form)
{
    return repeat_epoch + function * FORM_COUNT + form;
}

static RecordChannel *repeat_channel(const RecordCall *noted, const RecordSide *side)
{
    static RecordChannel nowhere;
    return side->peer < 0 ? &nowhere : channel_find(noted->comm, side);
}

void repeat_remember(const Call *call, unsigned form)
{
    const RecordCall *noted = call->noted;
    Repeat *repeat = site_repeat_by_id(noted->site);

    if (threads_may_call || shake_is_on || python_is_present || record->head.end || !repeat)
        return;
    /* Where the arguments change from call to call, this is only tried now and then. */
    if (++repeat->misses > REPEAT_PATIENCE && repeat->misses % REPEAT_PATIENCE != 0)
        return;
    if (call->is_invalid || (noted->flags & ~(CALL_RETURNED | CALL_PREDEFINED)))
        return;
    repeat->entry = call->entry;
    repeat->send = repeat_channel(noted, &noted->send);
    repeat->receive = repeat_channel(noted, &noted->recv);
    repeat->stamp = repeat->send && repeat->receive ? repeat_stamp(noted->function, form) : 0;
    repeat->noted = *noted;
    repeat->noted.flags &= ~CALL_RETURNED;
    repeat->noted.done = 0;
    memcpy(repeat->args, call->args, sizeof repeat->args);
}

INLINE bool repeat_fits(const Repeat *repeat, const char *roles, const Word *args)
{
    Word numbers =
        CHANGE('n') | CHANGE('d') | CHANGE('g') | CHANGE('N') | CHANGE('s') | CHANGE('G');
    Word handles = CHANGE('t') | CHANGE('T') | CHANGE('c');

    if (HAS('Q'))
        return requests_are_first_in_line(ARG('Q'), HAS('i') ? (int)ARG('i') : 1);
    if ((HAS('b') && !ARG('b')) || (HAS('B') && !ARG('B')) || (HAS('q') && !ARG('q')))
        return false;
    return ((uint32_t)numbers | (handles & abi.handle_mask)) == 0;
}

INLINE int repeat_invoke(MpiFunction real, const char *roles, const Word *a)
{
    void (*any)(void) = (void (*)(void))real;

    if (__builtin_strlen(roles) <= 3)
        return ((int (*)(Word, Word, Word))any)(a[0], a[1], a[2]);
    if (__builtin_strlen(roles) == 6)
        return ((int (*)(Word, Word, Word, Word, Word, Word))any)(a[0], a[1], a[2], a[3], a[4],
                                                                  a[5]);
    if (__builtin_strlen(roles) == 7)
        return ((int (*)(Word, Word, Word, Word, Word, Word, Word))any)(a[0], a[1], a[2], a[3],
                                                                        a[4], a[5], a[6]);
    return invoke(real, a);
}

static SLOW void repeat_note_error(void)
{
    record->head.gaps |= GAP_TRAFFIC;
    ending_withdraw();
}

INLINE int repeat_call(Repeat *repeat, const char *roles, const Word *args)
{
    RecordHead *head = &record->head;
    int count = HAS('i') ? (int)ARG('i') : 1;
    uint32_t number, ordinal = 0;
    Call call;
    RecordCall *noted = call.noted = call_take_place(&number);

    *noted = repeat->noted;
    noted->number = head->in_call[0] = number;
    head->changes++;
    repeat->misses = 0;
    if (HAS('d')) {
        noted->ordinal = ordinal = ++repeat->send->sent;
        repeat->send->send_site = repeat->noted.site;
        repeat->send->send_function = repeat->noted.function;
    } else {
        noted->send.count = HAS('B') ? (int64_t)ARG('B') : count;
    }
    if (HAS('Q'))
        requests_await_first(count, number);
    call.entry = repeat->entry;
    current_call = &call;
    int result = repeat_invoke(call.entry->real, roles, args);
    current_call = NULL;
    if (UNLIKELY(result != 0)) {
        repeat_note_error();
    } else if (HAS('Q')) {
        requests_complete_first(count, number);
    } else if (HAS('q')) {
        requests_line_up(&repeat->noted, number, ordinal, ARG('q'), repeat->receive);
    } else {
        noted->done = number;
        repeat->receive->received += HAS('s');
    }
    noted->flags = repeat->noted.flags | CALL_RETURNED | (result ? CALL_FAILED : 0);
    head->in_call[0] = 0;
    head->changes++;
    return result;
}

/* Leaves out what the function does not take, which then need not be kept in a register. */
#define HOT_ARG(roles, index, value) (sizeof(roles) > (index) + 1 ? (value) : 0)
#define HOT_ARGS(r)                                                                                \
    {                                                                                              \
        a, b, HOT_ARG(r, 2, c), HOT_ARG(r, 3, d), HOT_ARG(r, 4, e), HOT_ARG(r, 5, f),              \
            HOT_ARG(r, 6, g), HOT_ARG(r, 7, h), HOT_ARG(r, 8, i), HOT_ARG(r, 9, j),                \
            HOT_ARG(r, 10, k), HOT_ARG(r, 11, l), HOT_ARG(r, 12, m)                                \
    }

#define HOT_WRAPPER(symbol, function, form, roles)                                                 \
    EXPORTED int wrapper_##symbol(WRAPPER_PARAMETERS);                                             \
    __attribute__((flatten, hot)) int wrapper_##symbol(WRAPPER_PARAMETERS)                         \
    {                                                                                              \
        const Word *frame = __builtin_frame_address(0), values[MAX_ARGS] = HOT_ARGS(roles);        \
        Repeat *repeat = site_repeat(WRAPPER_CALLER, frame);                                       \
        if (UNLIKELY(!repeat || repeat->stamp != repeat_stamp(function, form) ||                   \
                     !repeat_fits(repeat, roles, values)))                                         \
            return intercept(function, form, (Word[MAX_ARGS])HOT_ARGS(roles), WRAPPER_CALLER,      \
                             frame);                                                               \
        return repeat_call(repeat, roles, values);                                                 \
    }                                                                                              \
    EXPORT_AS(wrapper_##symbol, symbol);

#define WRAP_HOT(name, kind, mode, roles)                                                          \
    HOT_WRAPPER(MPI_##name, FUNCTION_##name, 0, roles)                                             \
    HOT_WRAPPER(PMPI_##name, FUNCTION_##name, FORM_PROFILING, roles)

RECORD_FUNCTIONS(WRAP_NOTHING, WRAP_NOTHING, WRAP_HOT, WRAP_HOT)
