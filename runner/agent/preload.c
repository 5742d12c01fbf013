/* The variables that bring the recorder into every process of a suite. */
#include "runner/agent/agent.h"

#include "mpitally/record.h"
#include "runner/recorder/ancestor.h"

char *preload_library(void)
{
    const char *self = self_path();
    AUTO_STRING path = format_new("%.*s/" RECORDER_LIBRARY, (int)(strrchr(self, '/') - self), self);

    return access(path, R_OK) == 0 ? realpath(path, NULL) : NULL;
}

/* The loader splits LD_PRELOAD at spaces and colons, and has no way to quote them. */
static char *preload_loadable(const char *dir)
{
    AUTO_STRING library = preload_library();
    AUTO_STRING link = format_new("%s/" RECORDER_LIBRARY, dir);

    if (!library)
        return NULL;
    if (!strpbrk(library, " :"))
        return format_new("%s", library);
    if (strpbrk(link, " :") || symlink(library, link) != 0)
        return NULL;
    return format_new("%s", link);
}

bool preload_variables(const char *dir, List *env)
{
    AUTO_STRING library = preload_loadable(dir);
    const char *others = getenv("LD_PRELOAD");
    const char *asan = getenv("ASAN_OPTIONS");

    if (!library)
        return false;
    /* Last, so that a sanitizer stays first and a profiler's PMPI calls come to the recorder. */
    if (!others || !*others)
        list_add(env, "LD_PRELOAD=%s", library);
    else if (!strstr(others, RECORDER_LIBRARY))
        list_add(env, "LD_PRELOAD=%s:%s", others, library);
    list_add(env, "ASAN_OPTIONS=verify_asan_link_order=0%s%s", asan ? ":" : "", asan ? asan : "");
    list_add(env, RECORD_DIR_VARIABLE "=%s", dir);
    list_add(env, ANCESTOR_VARIABLE "=" ANCESTOR_NONE);
    return true;
}
