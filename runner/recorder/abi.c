/* Finds the program's MPI library, and the constants that mpi.h would have given. */
#include "runner/recorder/recorder.h"

Abi abi;

static void *abi_library;

typedef struct {
    unsigned skip;
    char name[PATH_MAX];
} ModuleSearch;

static int abi_take_module(struct dl_phdr_info *module, size_t size, void *data)
{
    ModuleSearch *search = data;

    (void)size;
    if (search->skip--)
        return 0;
    snprintf(search->name, sizeof search->name, "%s", module->dlpi_name);
    return 1;
}

/* RTLD_NEXT does not reach a library that came in with RTLD_LOCAL, as under Python. */
static void *abi_search_modules(const char *name)
{
    void *found = NULL;

    for (unsigned i = 0; !found; i++) {
        ModuleSearch search = {.skip = i};

        if (!dl_iterate_phdr(abi_take_module, &search))
            break;
        void *module = *search.name ? dlopen(search.name, RTLD_LAZY | RTLD_NOLOAD) : NULL;
        if (module) {
            found = dlsym(module, name);
            dlclose(module);
        }
    }
    return found;
}

void *abi_next(const char *name)
{
    void *found = dlsym(RTLD_NEXT, name);

    if (!found && abi_library)
        found = dlsym(abi_library, name);
    if (!found && !abi_library)
        found = abi_search_modules(name);
    dlerror();
    return found;
}

int abi_call(const char *name, const Word *args)
{
    MpiFunction function = (MpiFunction)dlsym(abi_library, name);

    if (function)
        return invoke(function, args);
    dlerror();
    return -1;
}

/* A C program has its own copy of each of Open MPI's objects, and then the library's is dead. */
Word abi_handle(const char *open_mpi_symbol, Word mpich_handle)
{
    if (!abi.is_open_mpi)
        return mpich_handle;
    void *found = dlsym(RTLD_DEFAULT, open_mpi_symbol);
    if (!found)
        found = dlsym(abi_library, open_mpi_symbol);
    dlerror();
    return (Word)found;
}

static bool abi_library_defines(const Dl_info *library, const char *symbol)
{
    void *found = dlsym(abi_library, symbol);
    Dl_info owner;

    dlerror();
    return found && dladdr(found, &owner) && owner.dli_fbase == library->dli_fbase;
}

static void abi_set_constants(bool open_mpi)
{
#define ABI_OP_SYMBOL(name, symbol) symbol,
    static const char *const op_symbols[] = {NULL, RECORD_OPS(ABI_OP_SYMBOL)};

    abi.is_open_mpi = open_mpi;
    abi.handle_mask = open_mpi ? UINTPTR_MAX : UINT32_MAX;
    abi.handle_bytes = open_mpi ? sizeof(void *) : sizeof(int);
    abi.status_bytes = 4 * sizeof(int) + (open_mpi ? sizeof(size_t) : sizeof(int));
    abi.status_source = open_mpi ? 0 : 2;
    abi.status_ignore = open_mpi ? 0 : 1;
    abi.in_place = open_mpi ? 1 : UINTPTR_MAX;
    abi.any_source = open_mpi ? -1 : -2;
    abi.proc_null = open_mpi ? -2 : -1;
    abi.lock_exclusive = open_mpi ? 1 : 234;
    abi.error_argument = open_mpi ? 13 : 12;
    abi.error_other = open_mpi ? 16 : 15;
    abi.error_intern = open_mpi ? 17 : 16;
    abi.world = abi_handle("ompi_mpi_comm_world", 0x44000000);
    abi.self = abi_handle("ompi_mpi_comm_self", 0x44000001);
    abi.comm_null = abi_handle("ompi_mpi_comm_null", 0x04000000);
    abi.group_null = abi_handle("ompi_mpi_group_null", 0x08000000);
    abi.type_null = abi_handle("ompi_mpi_datatype_null", 0x0c000000);
    abi.op_null = abi_handle("ompi_mpi_op_null", 0x18000000);
    abi.request_null = abi_handle("ompi_request_null", 0x2c000000);
    for (unsigned op = OP_NONE + 1; op < OP_USER; op++)
        abi.ops[op] = abi_handle(op_symbols[op], 0x58000000 + op);
}

bool abi_detect(void)
{
    void *init = abi_next("PMPI_Init");
    int abi_major = -1, abi_minor = -1;
    Dl_info library;

    if (!init || !dladdr(init, &library))
        return false;
    abi_library = dlopen(library.dli_fname, RTLD_LAZY | RTLD_NOLOAD);
    if (!abi_library)
        return false;
    abi.path = library.dli_fname;
    abi.init = (Word)init;
    bool open_mpi = abi_library_defines(&library, "ompi_mpi_comm_world");
    bool mpich = abi_library_defines(&library, "MPIR_Dup_fn") ||
                 abi_library_defines(&library, "MPIR_Err_create_code");
    /* The standard ABI of MPI 5 has other handles than its library's own. */
    MPI(Abi_get_version, (Word)&abi_major, (Word)&abi_minor);
    if (open_mpi == mpich || abi_major > 0)
        return false;
    abi_set_constants(open_mpi);
    return true;
}
