/* Walks this thread's stack with the compiler's unwinder, and names addresses by their module. */
#include "runner/recorder/recorder.h"

/* How far above a frame's base its callee may save the return address, and how far below. */
#ifdef __powerpc64__
#define RETURN_SLOT_ABOVE 2
#else
#define RETURN_SLOT_ABOVE (-1)
#endif
#define RETURN_SLOT_SEARCH 4096
/* The bits above may hold a signature. */
#define ADDRESS_MASK ((Word)UINT64_C(0xffffffffffff))

typedef struct {
    Word address, bias, start, end;
    const char *name;
} Module;

typedef struct {
    Stack *stack;
    bool awaits_signal;
    const Word *inner_base;
} Walk;

static int stack_match_module(struct dl_phdr_info *info, size_t size, void *data)
{
    Module *module = data;

    (void)size;
    for (int i = 0; i < info->dlpi_phnum; i++) {
        Word start = info->dlpi_addr + info->dlpi_phdr[i].p_vaddr;
        Word end = start + info->dlpi_phdr[i].p_memsz;

        if (info->dlpi_phdr[i].p_type == PT_LOAD && module->address >= start &&
            module->address < end) {
            *module = (Module){module->address, info->dlpi_addr, start, end, info->dlpi_name};
            return 1;
        }
    }
    return 0;
}

static Module stack_find_module(Word address)
{
    Module module = {.address = address};

    dl_iterate_phdr(stack_match_module, &module);
    return module;
}

static bool stack_is_beside(Word address, Module *module, Word known)
{
    if (!module->end)
        *module = stack_find_module(known);
    return address >= module->start && address < module->end;
}

bool stack_is_own_code(Word address)
{
    static Module own;
    return stack_is_beside(address, &own, (Word)stack_is_own_code);
}

bool stack_is_mpi_code(Word address)
{
    static Module library;
    return stack_is_beside(address, &library, abi.init);
}

static uint32_t stack_name_module(const Module *module)
{
    static uint32_t program;
    char path[PATH_MAX];

    if (!module->name)
        return 0;
    if (*module->name == '/')
        return record_intern(module->name);
    if (*module->name)
        return record_intern(realpath(module->name, path) ? path : module->name);
    if (!program) {
        ssize_t length = readlink("/proc/self/exe", path, sizeof path - 1);

        path[length < 0 ? 0 : length] = '\0';
        program = record_intern(path);
    }
    return program;
}

uint32_t stack_module_of(Word address)
{
    Module module = stack_find_module(address);
    return stack_name_module(&module);
}

/* On x86-64 the first word that is looked at is the one, so nothing uninitialised is read. */
static const Word *stack_find_slot(const Walk *walk, const Word *base, Word return_address)
{
    const Word *slot = base + RETURN_SLOT_ABOVE;

    for (int i = 0; walk->inner_base && slot >= walk->inner_base && i < RETURN_SLOT_SEARCH; i++) {
        if (((*slot ^ return_address) & ADDRESS_MASK) == 0)
            return slot;
        slot--;
    }
    return NULL;
}

static _Unwind_Reason_Code stack_take_frame(struct _Unwind_Context *context, void *data)
{
    Walk *walk = data;
    Stack *stack = walk->stack;
    int was_interrupted = 0;
    Word address = _Unwind_GetIPInfo(context, &was_interrupted);
    const Word *base = (const Word *)_Unwind_GetCFA(context);

    if (was_interrupted)
        walk->awaits_signal = false;
    if (address && !stack_is_own_code(address) && !walk->awaits_signal) {
        stack->addresses[stack->count] = was_interrupted ? address : address - 1;
        stack->slots[stack->count] = was_interrupted ? NULL : stack_find_slot(walk, base, address);
        __atomic_store_n(&stack->count, stack->count + 1, __ATOMIC_RELEASE);
    }
    walk->inner_base = base;
    return stack->count < RECORD_FRAMES ? _URC_NO_REASON : _URC_END_OF_STACK;
}

void stack_walk(Stack *stack, bool after_signal)
{
    Walk walk = {stack, after_signal, NULL};

    stack->count = 0;
    _Unwind_Backtrace(stack_take_frame, &walk);
}

static bool stack_is_in_libc(const Stack *stack, unsigned index)
{
    const char *name = stack_find_module(stack->addresses[index]).name;
    return name && strstr(name, "/libc.so");
}

void stack_drop_start(Stack *stack)
{
    if (stack->count < 3 || stack->count == RECORD_FRAMES ||
        !stack_is_in_libc(stack, stack->count - 2))
        return;
    stack->count -= 2;
    while (stack->count > 1 && stack_is_in_libc(stack, stack->count - 1))
        stack->count--;
}

void stack_to_frames(const Stack *stack, RecordSite *site)
{
    Module module = {0};
    uint32_t name = 0;

    site->frame_count = 0;
    for (unsigned i = 0; i < stack->count; i++) {
        Word address = stack->addresses[i];

        if (address < module.start || address >= module.end) {
            module = stack_find_module(address);
            name = stack_name_module(&module);
        }
        if (name && address - module.bias <= UINT32_MAX)
            site->frames[site->frame_count++] = (RecordFrame){name, 0, address - module.bias};
    }
}
