/* A program can ask whether MPI has a function through a weak reference, which the loader has bound
 * to the recorder's wrapper. Where there is nothing behind the wrapper, this makes it NULL again.
 */
#include "runner/recorder/recorder.h"

#define WEAK_MAX 256

typedef struct {
    unsigned count;
    struct {
        Word *slot;
        const char *name;
        bool is_read_only;
    } references[WEAK_MAX];
} WeakList;

static const ElfW(Phdr) * weak_find_segment(const struct dl_phdr_info *module, unsigned type)
{
    for (int i = 0; i < module->dlpi_phnum; i++) {
        if (module->dlpi_phdr[i].p_type == type)
            return &module->dlpi_phdr[i];
    }
    return NULL;
}

static Word weak_dynamic_value(const ElfW(Dyn) * entry, long tag)
{
    while (entry->d_tag != DT_NULL && entry->d_tag != tag)
        entry++;
    return entry->d_tag == tag ? entry->d_un.d_val : 0;
}

/* On most machines the loader has already added the module's place to these. */
static Word weak_dynamic_address(const struct dl_phdr_info *module, const ElfW(Dyn) * all, long tag)
{
    Word address = weak_dynamic_value(all, tag);
    return address < module->dlpi_addr ? address + module->dlpi_addr : address;
}

static bool weak_is_read_only(const struct dl_phdr_info *module, Word offset)
{
    const ElfW(Phdr) *protected = weak_find_segment(module, PT_GNU_RELRO);
    Word page_mask = ~((Word)sysconf(_SC_PAGESIZE) - 1);

    return protected && offset >= (protected->p_vaddr & page_mask) &&
           offset < ((protected->p_vaddr + protected->p_memsz) & page_mask);
}

static int weak_collect(struct dl_phdr_info *module, size_t size, void *data)
{
    const ElfW(Phdr) *segment = weak_find_segment(module, PT_DYNAMIC);
    WeakList *list = data;

    (void)size;
    if (!segment)
        return 0;
    const ElfW(Dyn) *all = (const void *)(module->dlpi_addr + segment->p_vaddr);
    const ElfW(Rela) *relocations = (const void *)weak_dynamic_address(module, all, DT_RELA);
    const ElfW(Sym) *symbols = (const void *)weak_dynamic_address(module, all, DT_SYMTAB);
    const char *names = (const char *)weak_dynamic_address(module, all, DT_STRTAB);
    size_t count = weak_dynamic_value(all, DT_RELASZ) / sizeof *relocations;

    if (weak_dynamic_value(all, DT_FLAGS) & DF_TEXTREL)
        return 0;
    for (size_t i = weak_dynamic_value(all, DT_RELACOUNT); i < count && list->count < WEAK_MAX;
         i++) {
        const ElfW(Sym) *symbol = &symbols[ELF64_R_SYM((uint64_t)relocations[i].r_info)];
        const char *name = names + symbol->st_name;

        if (symbol->st_shndx != SHN_UNDEF || ELF64_ST_BIND(symbol->st_info) != STB_WEAK ||
            strncmp(name + (*name == 'P'), "MPI_", 4) != 0)
            continue;
        list->references[list->count].slot = (Word *)(module->dlpi_addr + relocations[i].r_offset);
        list->references[list->count].is_read_only =
            weak_is_read_only(module, relocations[i].r_offset);
        list->references[list->count++].name = name;
    }
    return 0;
}

static void weak_clear(Word *slot, bool is_read_only)
{
    size_t page_bytes = (size_t)sysconf(_SC_PAGESIZE);
    void *page = (void *)((Word)slot & ~(page_bytes - 1));

    if (is_read_only && mprotect(page, page_bytes, PROT_READ | PROT_WRITE))
        return;
    *slot = 0;
    if (is_read_only)
        mprotect(page, page_bytes, PROT_READ);
}

__attribute__((constructor)) void weak_unbind_missing(void)
{
    int saved_errno = errno;
    WeakList list;

    list.count = 0;
    dl_iterate_phdr(weak_collect, &list);
    for (unsigned i = 0; i < list.count; i++) {
        Word *slot = list.references[i].slot;

        if (stack_is_own_code(*slot) && !abi_next(list.references[i].name))
            weak_clear(slot, list.references[i].is_read_only);
    }
    errno = saved_errno;
}
