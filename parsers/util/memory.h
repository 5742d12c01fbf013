/* Memory for millions of tests. */
#pragma once

#include <glib.h>
#include <sys/mman.h>

#define MEMORY_HUGE_PAGE_BYTES ((gsize)2 << 20)

/* Zeroed, and freed with g_free(). Asks for huge pages where whole ones fit: faulting in small ones
 * was a quarter of the time for a million tests. */
static inline gpointer memory_new_large(gsize bytes)
{
    /* Room to spare, so that the end of a large block is in a whole huge page as well. */
    bytes += bytes >= MEMORY_HUGE_PAGE_BYTES ? MEMORY_HUGE_PAGE_BYTES : 0;

    char *memory = g_malloc0(bytes);
    gsize skip = -(guintptr)memory % MEMORY_HUGE_PAGE_BYTES;

    if (bytes >= skip + MEMORY_HUGE_PAGE_BYTES)
        madvise(memory + skip, (bytes - skip) & ~(MEMORY_HUGE_PAGE_BYTES - 1), MADV_HUGEPAGE);
    return memory;
}
