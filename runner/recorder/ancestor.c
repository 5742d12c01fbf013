/* Leaves the notes of ancestor.h. This runs before main in every process of a suite, so most return
 * after a few comparisons, and nothing here calls what a shell may define for itself, such as
 * getenv or malloc. */
#include "runner/recorder/ancestor.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "mpitally/record.h"

#define ANCESTOR_MAX_DESCRIPTORS 64

typedef struct {
    char bytes[ANCESTOR_MAX_BYTES];
    size_t length;
} AncestorNote;

/* A test that sets ASAN_OPTIONS for itself drops the agent's, and ASan would refuse to start. */
__attribute__((visibility("default"))) const char *__asan_default_options(void);
const char *__asan_default_options(void)
{
    return "verify_asan_link_order=0";
}

/* What follows the prefix in the first word that has it, or NULL. */
static char *ancestor_find(char **words, const char *prefix)
{
    size_t length = strlen(prefix);

    for (; *words; words++) {
        if (strncmp(*words, prefix, length) == 0)
            return *words + length;
    }
    return NULL;
}

static void ancestor_add(AncestorNote *note, const char *key, const char *value)
{
    size_t room = sizeof note->bytes - note->length;
    int length = snprintf(note->bytes + note->length, room, "%s=%s", key, value);

    if (length > 0 && (size_t)length < room)
        note->length += (size_t)length + 1;
}

static bool ancestor_read_link(const char *path, char target[PATH_MAX])
{
    ssize_t length = readlink(path, target, PATH_MAX - 1);

    target[length > 0 ? length : 0] = '\0';
    return length > 0;
}

/* A harness's folder may change as it starts tests, but its log tells where they are listed. */
static bool ancestor_find_log(const char *part, char log[PATH_MAX])
{
    char path[64];

    for (int fd = 3; fd < ANCESTOR_MAX_DESCRIPTORS; fd++) {
        snprintf(path, sizeof path, "/proc/%d/fd/%d", (int)getppid(), fd);
        if (ancestor_read_link(path, log) && strstr(log, part))
            return true;
    }
    return false;
}

/* meson gives its tests the first of these variables, and in newer versions the second. */
static bool ancestor_is_meson_test(char **env)
{
    char log[PATH_MAX];

    if (!ancestor_find(env, "MALLOC_PERTURB_=") && !ancestor_find(env, "MESON_TEST_ITERATION="))
        return false;
    return ancestor_find_log(ANCESTOR_MESON_LOG, log);
}

static void ancestor_add_harness(AncestorNote *note, const char *log, char **env)
{
    char path[64], target[PATH_MAX];

    if (ancestor_find_log(log, target))
        ancestor_add(note, "log", target);
    snprintf(path, sizeof path, "/proc/%d/exe", (int)getppid());
    if (ancestor_read_link(path, target))
        ancestor_add(note, "program", target);
    for (; *env; env++) {
        snprintf(path, sizeof path, "%08x", (unsigned)ancestor_hash(*env));
        ancestor_add(note, "env", path);
    }
}

static bool ancestor_write(const AncestorNote *note, const char *dir, const char *id)
{
    char path[PATH_MAX], unfinished[PATH_MAX];

    snprintf(path, sizeof path, "%s/%s" ANCESTOR_SUFFIX, dir, id);
    snprintf(unfinished, sizeof unfinished, "%s/%s.new", dir, id);
    int fd = open(unfinished, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd < 0)
        return false;
    bool written = write(fd, note->bytes, note->length) == (ssize_t)note->length;
    close(fd);
    return written && rename(unfinished, path) == 0;
}

/* current is the variable's value, which becomes the new note's id. */
static void ancestor_leave(int kind, char *current, char **argv, char **env)
{
    static AncestorNote note;
    const char *dir = ancestor_find(env, RECORD_DIR_VARIABLE "=");
    const char *test = ancestor_find(env, "MPITALLY_TEST=");
    char id[sizeof ANCESTOR_NONE], cwd[PATH_MAX];
    struct timespec now;

    if (!dir)
        return;
    note.length = 0;
    ancestor_add(&note, "parent", current);
    ancestor_add(&note, "cwd", getcwd(cwd, sizeof cwd) ? cwd : "");
    if (test)
        ancestor_add(&note, "test", test);
    if (kind == ANCESTOR_CTEST_TEST)
        ancestor_add_harness(&note, ANCESTOR_CTEST_LOG, env);
    if (kind == ANCESTOR_MESON_TEST)
        ancestor_add_harness(&note, ANCESTOR_MESON_LOG, env);
    for (; *argv; argv++)
        ancestor_add(&note, "arg", *argv);

    clock_gettime(CLOCK_REALTIME, &now);
    unsigned long long now_us = now.tv_sec * 1000000ULL + now.tv_nsec / 1000;
    snprintf(id, sizeof id, "%c%010llx%06x", kind, now_us & 0xffffffffffU,
             (unsigned)getpid() & 0xffffffU);
    if (ancestor_write(&note, dir, id))
        memcpy(current, id, sizeof id - 1);
}

/* A copy, since a launcher changes its own variables. */
static struct {
    pid_t pid;
    char id[sizeof ANCESTOR_NONE], dir[PATH_MAX];
} ancestor_launcher;

static void ancestor_note_end(int status, void *unused)
{
    char text[16];

    (void)unused;
    snprintf(text, sizeof text, "%d", status & 0xff);
    if (getpid() == ancestor_launcher.pid)
        ancestor_leave(ANCESTOR_LAUNCHER_END, ancestor_launcher.id, (char *[]){text, NULL},
                       (char *[]){ancestor_launcher.dir, NULL});
}

static void ancestor_follow_launcher(const char *id, char **env)
{
    const char *dir = ancestor_find(env, RECORD_DIR_VARIABLE "=");

    if (!dir)
        return;
    ancestor_launcher.pid = getpid();
    snprintf(ancestor_launcher.id, sizeof ancestor_launcher.id, "%s", id);
    snprintf(ancestor_launcher.dir, sizeof ancestor_launcher.dir, RECORD_DIR_VARIABLE "=%s", dir);
    on_exit(ancestor_note_end, NULL);
}

static bool ancestor_is_launcher(const char *name)
{
    if (strncmp(name, "mpiexec", strlen("mpiexec")) == 0)
        return true;
    if (strncmp(name, "mpirun", strlen("mpirun")) == 0)
        return true;
    return !strcmp(name, "orterun") || !strcmp(name, "prterun") || !strcmp(name, "srun") ||
           !strcmp(name, "flux");
}

/* Returns 0 for a process that needs no note. */
static int ancestor_kind(char **argv)
{
    const char *slash = strrchr(argv[0], '/');
    const char *name = slash ? slash + 1 : argv[0];

    if (!strcmp(name, "ctest") || !strcmp(name, "ctest3"))
        return ANCESTOR_CTEST;
    if (ancestor_is_launcher(name))
        return ANCESTOR_LAUNCHER;
    /* automake's manual fixes the options of every test driver. */
    if (ancestor_find(argv, "--test-name") && ancestor_find(argv, "--trs-file"))
        return ANCESTOR_AUTOMAKE_TEST;
    return ancestor_find(argv, "TEST_LOGS=") ? ANCESTOR_AUTOMAKE : 0;
}

/* glibc gives a constructor the arguments of main. */
static void __attribute__((constructor)) ancestor_note_process(int argc, char **argv, char **env)
{
    char *current = argc > 0 && env ? ancestor_find(env, ANCESTOR_VARIABLE "=") : NULL;
    int saved_errno = errno;

    if (!current || strlen(current) != strlen(ANCESTOR_NONE))
        return;
    if (*current == ANCESTOR_CTEST)
        ancestor_leave(ANCESTOR_CTEST_TEST, current, argv, env);
    else if (*current == *ANCESTOR_NONE && ancestor_is_meson_test(env))
        ancestor_leave(ANCESTOR_MESON_TEST, current, argv, env);
    int kind = ancestor_kind(argv);
    if (kind)
        ancestor_leave(kind, current, argv, env);
    if (kind == ANCESTOR_LAUNCHER)
        ancestor_follow_launcher(current, env);
    errno = saved_errno;
}
