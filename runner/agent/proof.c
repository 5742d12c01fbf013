/* What the collector needs to know that nothing was hidden: how far a script came, and the output
 * of passed tests that their harness keeps in files. */
#include "runner/agent/agent.h"

#define SHOWN_BYTES ((off_t)1 << 30)

static char *end_path(const Run *run, const LiveInvocation *invocation)
{
    return format_new("%s/%d.end", run->out_dir, invocation->number);
}

char *proof_script(const Run *run, const LiveInvocation *invocation)
{
    const char *variable = step_get(&run->step, "end_variable");
    AUTO_STRING path = end_path(run, invocation);
    AUTO_BYTES quoted = {0};

    if (!variable)
        return format_new("%s", run->script);
    for (const char *at = path; *at; at++)
        bytes_add(&quoted, *at == '\'' ? "'\\''" : at, *at == '\'' ? 4 : 1);
    /* On the first line, so that the shell's messages keep their line numbers. */
    return format_new("%s='%s'; %s", variable, quoted.data, run->script);
}

/* Whether this step wrote it. Both files are on one file system, so they go by one clock. */
static bool is_new(const Run *run, const char *path)
{
    AUTO_STRING step = format_new("%s/step", run->out_dir);
    struct stat start, file;

    if (stat(step, &start) != 0 || stat(path, &file) != 0)
        return false;
    if (file.st_mtim.tv_sec != start.st_mtim.tv_sec)
        return file.st_mtim.tv_sec > start.st_mtim.tv_sec;
    return file.st_mtim.tv_nsec >= start.st_mtim.tv_nsec;
}

/* Whether `make check` has nothing in that Makefile's folder that it has not done. */
static bool folder_ran(const Run *run, const char *makefile)
{
    AUTO_STRING summary =
        format_new("%.*stest-suite.log", (int)(strlen(makefile) - strlen("Makefile")), makefile);
    AUTO_BYTES text = {0};

    if (!bytes_load(&text, makefile) || strstr(text.data, "\ncheck-local:"))
        return false;
    if (strstr(text.data, "\ncheck-TESTS:"))
        return is_new(run, summary);
    return strstr(text.data, "\ncheck-am:") || !strstr(text.data, "\ncheck:");
}

static bool all_folders_ran(const Run *run)
{
    AUTO_LIST makefiles = {0};

    tree_glob("**/Makefile", &makefiles);
    for (size_t i = 0; i < makefiles.count; i++) {
        if (!folder_ran(run, makefiles.items[i]))
            return false;
    }
    return makefiles.count > 0;
}

/* In parts that end with a line, each behind the path. */
static void send_shown(Run *run, const LiveInvocation *invocation, const char *path)
{
    char body[RECORD_MAX_BYTES];
    size_t head = strlen(path) + 1;
    int fd =
        head < sizeof body / 2 ? open(path, O_RDONLY | O_NONBLOCK | O_NOFOLLOW | O_CLOEXEC) : -1;
    ssize_t got = 1;

    if (fd < 0)
        return;
    memcpy(body, path, head);
    for (off_t at = 0; got > 0; at += got) {
        got = pread(fd, body + head, sizeof body - head, at);
        if (got < 0)
            break;
        const char *newline = memrchr(body + head, '\n', got);
        got = newline ? newline + 1 - (body + head) : got;
        record_add(&run->pending, RECORD_SHOWN, invocation->number, -1, body, head + got);
        run_flush(run);
    }
    close(fd);
}

/* A file that is not sent leaves its tests without output, which the collector takes as an error.
 */
static void send_new(Run *run, const LiveInvocation *invocation, const char *glob,
                     const char *extension)
{
    static off_t sent;
    AUTO_LIST found = {0};
    struct stat file;

    tree_glob(glob, &found);
    list_sort(&found);
    for (size_t i = 0; i < found.count; i++) {
        const char *name = found.items[i];
        AUTO_STRING path = format_new("%.*s%s", (int)(strrchr(name, '.') - name), name, extension);

        if (!is_new(run, name) || stat(path, &file) != 0 || file.st_size > SHOWN_BYTES - sent)
            continue;
        sent += file.st_size;
        send_shown(run, invocation, path);
    }
}

void proof_send(Run *run, const LiveInvocation *invocation)
{
    AUTO_STRING end = end_path(run, invocation);
    bool came_to_end = unlink(end) == 0;
    AUTO_STRING ran = format_new("%s.ran", end);
    AUTO_BYTES text = {0};
    struct stat file;

    if (step_get(&run->step, "show_output") && !invocation->stop) {
        send_new(run, invocation, "**/*.trs", ".log");
        send_new(run, invocation, "**/Testing/Temporary/LastTest.log", ".log");
    }
    if (!step_get(&run->step, "send_called") && invocation->status == 0)
        return;
    if (step_get(&run->step, "send_called") && !invocation->stop)
        called_send(run, invocation);
    if (lstat(ran, &file) == 0 && S_ISREG(file.st_mode) && file.st_size < RECORD_MAX_BYTES / 2)
        bytes_load(&text, ran);
    unlink(ran);
    record_add_text(&run->pending, RECORD_SCRIPT, invocation->number, -1, "%d %d %s", came_to_end,
                    invocation->status != 0 && step_get(&run->step, "test_logs") && !run->ranks &&
                        all_folders_ran(run),
                    text.data ? text.data : "");
}
