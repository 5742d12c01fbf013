/* A build may install outside the job's folders, where a later build can replace its files. So a
 * kept build notes the state of each prefix that its script or its environment names, and is made
 * anew once one of them has changed. */
#include "runner/agent/agent.h"

#include <glob.h>

/* The job can write what it likes in place of its environment. */
#define PREFIXES_MAX 10000
#define WORD_ENDS " \t\n:=;,\"'()"

/* The latest change to a folder or to what is directly in it. */
static int64_t latest_change(const char *dir)
{
    AUTO_LIST names = {0};
    int64_t latest = 0;

    list_add(&names, ".");
    tree_list(dir, &names);
    for (size_t i = 0; i < names.count; i++) {
        AUTO_STRING path = format_new("%s/%s", dir, names.items[i]);
        struct stat info;

        if (strcmp(names.items[i], "__pycache__") != 0 && lstat(path, &info) == 0 &&
            nanoseconds(info.st_ctim) > latest)
            latest = nanoseconds(info.st_ctim);
    }
    return latest;
}

/* Adds each word that is an absolute path, once "~" or a variable at its start is filled in. */
static void add_prefixes(const char *text, const Bytes *environment, List *prefixes)
{
    while (*(text += strspn(text, WORD_ENDS))) {
        AUTO_STRING word = format_new("%.*s", (int)strcspn(text, WORD_ENDS), text);
        const char *name_start = word + strspn(word, "${");
        AUTO_STRING name = format_new("%.*s", (int)strcspn(name_start, "}/"), name_start);
        const char *start = *word == '/'   ? ""
                            : *word == '~' ? step_get(environment, "HOME")
                            : *word == '$' ? step_get(environment, name)
                                           : NULL;

        text += strlen(word);
        if (!start)
            continue;
        AUTO_STRING path = format_new("%s%s", start, word + strcspn(word, "/"));
        char *last = strrchr(path, '/');
        if (last &&
            (strcmp(last, "/bin") == 0 || strcmp(last, "/lib") == 0 || strcmp(last, "/lib64") == 0))
            *last = '\0';
        if (*path == '/')
            list_add(prefixes, "%s", path);
    }
}

static void add_folders(const char *prefix, List *folders)
{
    static const char *const parts[] = {"bin", "include", "lib", "lib64", "lib*/python*/*-packages",
                                        NULL};

    for (const char *const *part = parts; *part; part++) {
        AUTO_STRING pattern = format_new("%s/%s", prefix, *part);
        glob_t found = {0};

        glob(pattern, 0, NULL, &found);
        for (size_t i = 0; i < found.gl_pathc; i++) {
            AUTO_STRING real = realpath(found.gl_pathv[i], NULL);

            if (real && access(real, W_OK) == 0)
                list_add(folders, "%s", real);
        }
        globfree(&found);
    }
}

static bool build_can_write(const char *folder, const Bytes *step, const char *path)
{
    if (path_within(path, folder) || path_within(path, step_get(step, "cache")))
        return false;
    STEP_EACH (allowed, step, "write") {
        AUTO_STRING real = realpath(allowed, NULL);

        if (real && path_within(path, real))
            return true;
    }
    return !step_get(step, "sandbox");
}

void outside_note(const char *folder, const Bytes *step, const Bytes *environment, List *notes)
{
    AUTO_LIST prefixes = {0};
    AUTO_LIST folders = {0};

    if (step_get(step, "sandbox") && !step_get(step, "write"))
        return;
    add_prefixes("~/.local", environment, &prefixes);
    add_prefixes(step_get(step, "script"), environment, &prefixes);
    for (size_t at = 0; at < environment->len; at += strlen(environment->data + at) + 1) {
        if (!starts_with(environment->data + at, "MPITALLY_"))
            add_prefixes(environment->data + at, environment, &prefixes);
    }
    list_sort(&prefixes);
    for (size_t i = 0; i < prefixes.count && i < PREFIXES_MAX; i++) {
        if (!strpbrk(prefixes.items[i], "*?["))
            add_folders(prefixes.items[i], &folders);
    }
    list_sort(&folders);
    for (size_t i = 0; i < folders.count; i++) {
        if (build_can_write(folder, step, folders.items[i]))
            list_add(notes, "outside %lld %s", (long long)latest_change(folders.items[i]),
                     folders.items[i]);
    }
}

const char *outside_change(const List *notes)
{
    for (size_t i = 0; i < notes->count; i++) {
        char *path = notes->items[i];

        if (!starts_with(path, "outside "))
            continue;
        int64_t then = strtoll(path + strlen("outside "), &path, 10);
        if (latest_change(++path) != then)
            return path;
    }
    return NULL;
}
