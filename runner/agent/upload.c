/* What goes back to the collector: records, reports, the logs of automake's tests, and artifacts.
 */
#include "runner/agent/agent.h"

#define TEST_LOG_HEAD_BYTES (16 * 1024)
#define TEST_LOG_TAIL_BYTES (40 * 1024)
#define WHOLE_TEST_LOGS_BYTES ((off_t)256 << 20) /* in one step */

void run_flush(Run *run)
{
    if (!write_all(CHANNEL_FD, run->pending.data, run->pending.len)) {
        sweep_children();
        die("the agent is gone");
    }
    run->pending.len = 0;
}

/* The job's own files, or one that the site names by its true absolute path. */
static bool may_send(const char *folder, const char *path, const char *real)
{
    AUTO_STRING control = format_new("%s/ctl", folder);
    return (path_within(real, folder) && !path_within(real, control)) || strcmp(path, real) == 0;
}

static const char *open_to_send(const char *folder, const char *path, Budget *budget, int *fd,
                                off_t *size)
{
    AUTO_STRING real = realpath(path, NULL);
    struct stat info;

    if (real && !may_send(folder, path, real))
        return "it leads out of the job's folder";
    *fd = real ? open(real, O_RDONLY | O_NONBLOCK | O_NOFOLLOW | O_CLOEXEC) : -1;
    if (*fd < 0 || fstat(*fd, &info) != 0)
        return strerror(errno);
    if (!S_ISREG(info.st_mode))
        return "it is not a regular file";
    if (info.st_size > budget->left_bytes)
        return budget->refusal;
    *size = info.st_size;
    budget->left_bytes -= info.st_size;
    return NULL;
}

bool file_send(int fd, int invocation, const char *folder, const char *path, Budget *budget)
{
    AUTO_BYTES out = {0};
    char chunk[RECORD_MAX_BYTES];
    int file = -1;
    off_t left = 0;
    const char *problem = open_to_send(folder, path, budget, &file, &left);

    if (problem)
        record_add_text(&out, RECORD_MISSING, invocation, -1, "%s was not read: %s", path, problem);
    else
        record_add_text(&out, RECORD_FILE, invocation, -1, "%s", path);
    bool sent = write_all(fd, out.data, out.len);
    for (ssize_t got; sent && left > 0 && (got = read(file, chunk, sizeof chunk)) > 0;
         left -= got) {
        out.len = 0;
        record_add(&out, RECORD_DATA, invocation, -1, chunk, got);
        sent = write_all(fd, out.data, out.len);
    }
    if (file >= 0)
        close(file);
    return sent;
}

/* Differs once the file was written again, even with the same bytes. */
static char *file_version(const char *path)
{
    struct stat info = {0};

    stat(path, &info);
    return format_new("%llu %lld.%ld %s", (unsigned long long)info.st_ino,
                      (long long)info.st_mtim.tv_sec, info.st_mtim.tv_nsec, path);
}

void reports_note_old(const Run *run, LiveInvocation *invocation)
{
    AUTO_LIST paths = {0};

    STEP_EACH (glob, &run->step, "report")
        tree_glob(glob, &paths);
    for (size_t i = 0; i < paths.count; i++) {
        AUTO_STRING version = file_version(paths.items[i]);
        list_add(&invocation->old_reports, "%s", version);
    }
    list_sort(&invocation->old_reports);
    /* File times move in ticks, and the last invocation may have written within this one. */
    if (paths.count)
        sleep_ms(11);
}

void reports_send(Run *run, LiveInvocation *invocation)
{
    Budget budget = {1 << 30, "it is over the limit of 1 GiB for all reports of a command"};
    AUTO_LIST fresh = {0};

    STEP_EACH (glob, &run->step, "report") {
        AUTO_LIST paths = {0};
        size_t before = fresh.count;

        tree_glob(glob, &paths);
        for (size_t i = 0; i < paths.count; i++) {
            AUTO_STRING version = file_version(paths.items[i]);

            if (!list_sorted_has(&invocation->old_reports, version))
                list_add(&fresh, "%s", paths.items[i]);
        }
        if (fresh.count == before)
            record_add_text(&run->pending, RECORD_MISSING, invocation->number, -1,
                            paths.count ? "%s was there before, and was not written again"
                                        : "no report was written to %s",
                            glob);
    }
    list_sort(&fresh);
    for (size_t i = 0; i < fresh.count; i++) {
        run_flush(run);
        file_send(CHANNEL_FD, invocation->number, run->folder, fresh.items[i], &budget);
    }
    list_clear(&invocation->old_reports);
}

static void add_range(Bytes *body, int fd, off_t from, off_t len)
{
    char chunk[TEST_LOG_HEAD_BYTES + TEST_LOG_TAIL_BYTES];
    ssize_t got = pread(fd, chunk, len, from);

    bytes_add(body, chunk, got > 0 ? got : 0);
}

/* The collector needs every line to tell whether two failures are the same. */
static void send_log_parts(Run *run, const LiveInvocation *invocation, int fd, off_t size)
{
    static off_t sent;
    char chunk[RECORD_MAX_BYTES] = ""; /* starts with an empty path */

    if (size > WHOLE_TEST_LOGS_BYTES - sent)
        return;
    sent += size;
    for (ssize_t got; size > 0 && (got = read(fd, chunk + 1, sizeof chunk - 1)) > 0; size -= got) {
        record_add(&run->pending, RECORD_TEST_LOG, invocation->number, -1, chunk, got + 1);
        run_flush(run);
    }
}

void test_log_send(Run *run, const LiveInvocation *invocation, const char *path)
{
    Budget budget = {INT64_MAX, NULL};
    AUTO_BYTES body = {0};
    off_t size = 0;
    int fd = -1;

    if (!open_to_send(run->folder, path, &budget, &fd, &size)) {
        bytes_add(&body, path, strlen(path) + 1);
        if (size <= TEST_LOG_HEAD_BYTES + TEST_LOG_TAIL_BYTES) {
            add_range(&body, fd, 0, size);
        } else {
            AUTO_STRING cut =
                format_new("\n[... %lld bytes cut ...]\n",
                           (long long)size - TEST_LOG_HEAD_BYTES - TEST_LOG_TAIL_BYTES);

            send_log_parts(run, invocation, fd, size);
            add_range(&body, fd, 0, TEST_LOG_HEAD_BYTES);
            bytes_add(&body, cut, strlen(cut));
            add_range(&body, fd, size - TEST_LOG_TAIL_BYTES, TEST_LOG_TAIL_BYTES);
        }
        record_add(&run->pending, RECORD_TEST_LOG, invocation->number, -1, body.data, body.len);
        run_flush(run);
    }
    if (fd >= 0)
        close(fd);
}
