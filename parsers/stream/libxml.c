/* Loads libxml2. */
#include "parsers/stream/libxml.h"

#include <dlfcn.h>
#include <glib.h>
#include <stdio.h>
#include <unistd.h>

#if LIBXML_VERSION >= 21400
#define SONAME "libxml2.so.16"
#else
#define SONAME "libxml2.so.2"
#endif
#define LOADER_EXIT_STATUS 127

static void *need(void *found)
{
    if (found)
        return found;
    fprintf(stderr, "mpitally: cannot load libxml2: %s\n", dlerror());
    _exit(LOADER_EXIT_STATUS);
}

const Libxml *libxml(void)
{
    static Libxml functions;
    static gsize loaded;

    if (g_once_init_enter(&loaded)) {
        void *library = need(dlopen(SONAME, RTLD_LAZY));
#define FIND(name) functions.name = need(dlsym(library, #name));
        LIBXML_FUNCTIONS(FIND)
        functions.xmlInitParser();
        g_once_init_leave(&loaded, 1);
    }
    return &functions;
}
