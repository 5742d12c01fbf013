/* `serve`: the collector's hands on the host. It holds no state, so a dropped connection costs
 * nothing but a new one. */
#include "runner/agent/agent.h"

#include <sys/inotify.h>

#define FOLLOW_MAX_BYTES (1024 * 1024)
#define LEAVE_PATIENCE_MS 45000
#define ARTIFACTS_MAX_FILES 10000

typedef struct {
    const char *link; /* the folder as the collector names it */
    char *folder;
    bool entered; /* it exists, and is the current folder */
    int news;
    Bytes reply;
    int flags;
} Server;

static void enter_folder(Server *server)
{
    char *real = realpath(server->folder, NULL);

    if (real) {
        free(server->folder);
        server->folder = real;
    }
    server->entered = real && chdir(real) == 0;
}

static bool serve_open(Server *server, const Bytes *settings)
{
    if (!kept_open_folder(server->link, settings) || !tree_make(server->folder) ||
        chmod(server->folder, 0700) != 0)
        return false;
    enter_folder(server);
    if (!server->entered || !tree_make("ctl"))
        return false;
    AUTO_STRING text = format_new("%lld %s", (long long)tree_free_bytes("."), server->folder);
    bytes_add(&server->reply, text, strlen(text));
    return true;
}

static bool serve_start(Server *server)
{
    AUTO_STRING mark = mark_of(server->folder);
    AUTO_LIST argv = {0};

    if (work_state() & AGENT_STARTED)
        return true;
    /* With the mark, even an agent that is stuck is found by the last sweep. */
    setenv(MARK_VARIABLE, mark, 1);
    list_add_words(&argv, self_path(), "work", server->folder, NULL);
    pid_t child = spawn(argv.items, NULL, -1);
    for (int status = 0; child > 0 && status == 0; sleep_ms(1)) {
        int state = work_state();

        if (state & AGENT_STARTED)
            return true;
        /* One that left at once has lost to another, which holds the lock. */
        if (waitpid(child, &status, WNOHANG) < 0 && !(state & AGENT_LOCKED))
            break;
    }
    return false;
}

static char *step_file(const char *name, const char *suffix)
{
    errno = EINVAL;
    return step_name_is_valid(name) ? format_new("ctl/%s.%s", name, suffix) : NULL;
}

static bool serve_put(const Bytes *request)
{
    AUTO_STRING path = step_file(request->data, "step");
    size_t skip = strlen(request->data) + 1;

    return path && skip <= request->len &&
           (access(path, F_OK) == 0 || file_put(path, request->data + skip, request->len - skip));
}

static void read_journal(Server *server, const char *path, off_t offset)
{
    /* Opened anew each time, which is what makes another node's writes visible. */
    int fd = open(path, O_RDONLY | O_CLOEXEC);

    if (fd < 0)
        return;
    lseek(fd, offset, SEEK_SET);
    while (server->reply.len < FOLLOW_MAX_BYTES && bytes_read(&server->reply, fd) > 0)
        continue;
    close(fd);
}

static bool serve_follow(Server *server, const char *request)
{
    char *rest;
    off_t offset = strtoll(request, &rest, 10);
    int64_t deadline_ms = now_ms() + strtol(rest, &rest, 10);
    AUTO_STRING path = step_file(rest + (*rest == ' '), "journal");
    int first = work_state();

    if (!path)
        return false;
    if (server->news < 0)
        server->news = tree_watch("ctl", IN_MODIFY | IN_MOVED_TO);
    if (utimensat(AT_FDCWD, "ctl/lease", NULL, 0) != 0)
        file_put("ctl/lease", "", 0);
    for (;;) {
        struct pollfd fds[] = {{0, POLLIN, 0}, {server->news, POLLIN, 0}};

        /* The state comes first: all that a dead agent wrote is then in this reply or the next. */
        server->flags = work_state();
        if (offset > 0 || ctl_has(path + strlen("ctl/")))
            read_journal(server, path, offset);
        if (server->reply.len || server->flags != first || now_ms() >= deadline_ms)
            return true;
        if (poll(fds, 2, server->news < 0 ? 20 : TICK_MS) > 0 && fds[0].revents)
            return true;
        drain(server->news);
    }
}

static bool serve_drop(const char *name)
{
    AUTO_STRING step = step_file(name, "step");
    AUTO_STRING journal = step_file(name, "journal");

    /* An empty journal stays, so that the step can never run again. */
    return step && tree_remove(step) && (truncate(journal, 0) == 0 || errno == ENOENT);
}

/* The file is the job's, which may have put anything in its place; and the step may be over. */
static bool serve_stop_ranks(const Bytes *request)
{
    AUTO_STRING path = format_new("out/%s/" WATCH_STOPS_FILE, request->data);
    size_t skip = strlen(request->data) + 1;
    struct stat info;

    errno = EINVAL;
    if (!step_name_is_valid(request->data) || skip > request->len)
        return false;
    int fd = open(path, O_WRONLY | O_APPEND | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    if (fd >= 0 && fstat(fd, &info) == 0 && S_ISREG(info.st_mode))
        write_all(fd, request->data + skip, request->len - skip);
    if (fd >= 0)
        close(fd);
    return true;
}

static bool serve_stop(Server *server, bool in_spite_of_lock)
{
    int64_t deadline_ms = now_ms() + LEAVE_PATIENCE_MS;
    /* On a full disk a file cannot be made, but one can be removed, which says the same. */
    bool asked = server->entered && (file_put("ctl/stop", "", 0) || unlink("ctl/started") == 0);

    for (int pause_ms = 1; asked && now_ms() < deadline_ms; pause_ms += pause_ms < 50) {
        int state = work_state();

        if (!(state & AGENT_LOCKED) && !(in_spite_of_lock && state == AGENT_STARTED))
            break;
        sleep_ms(pause_ms);
    }
    sweep_node(server->folder);
    return true;
}

static bool serve_fetch(Server *server, const Bytes *globs)
{
    Budget budget = {512 << 20, "it is over the limit of 512 MiB for all artifacts of a job"};
    AUTO_LIST paths = {0};

    if (chdir("work") != 0)
        return true;
    for (const char *glob = globs->data; glob < globs->data + globs->len;
         glob += strlen(glob) + 1) {
        /* A folder stands for all that is in it. */
        AUTO_STRING below = format_new("%s/**", glob);
        /* This runs outside the sandbox, where even the names that a link leads to are secret. */
        const char *fence = *glob == '/' ? NULL : server->folder;

        tree_glob_within(fence, glob, &paths);
        tree_glob_within(fence, below, &paths);
    }
    list_sort(&paths);
    for (size_t i = 0; i < paths.count && i < ARTIFACTS_MAX_FILES; i++)
        file_send(1, 0, server->folder, paths.items[i], &budget);
    if (paths.count > ARTIFACTS_MAX_FILES) {
        AUTO_BYTES note = {0};

        record_add_text(&note, RECORD_MISSING, 0, -1,
                        "the rest were not read: the limit is 10,000 artifacts of a job");
        write_all(1, note.data, note.len);
    }
    return chdir(server->folder) == 0;
}

static bool serve_remove(Server *server)
{
    server->entered = false;
    /* A network file system keeps a removed file for as long as a dying process has it open. */
    for (int i = 0; i < 20 && chdir("/") == 0; i++) {
        if (kept_remove_folder(server->link))
            return true;
        sleep_ms(100);
    }
    return false;
}

static bool serve_request(Server *server, int type, const Bytes *request)
{
    if (type == REQUEST_OPEN)
        return serve_open(server, request);
    if (type == REQUEST_STOP)
        return serve_stop(server, *request->data == '1');
    if (type == REQUEST_REMOVE)
        return serve_remove(server);
    errno = ENOENT;
    if (!server->entered)
        return false;
    switch (type) {
    case REQUEST_START:
        return serve_start(server);
    case REQUEST_PUT:
        return serve_put(request);
    case REQUEST_FOLLOW:
        return serve_follow(server, request->data);
    case REQUEST_DROP:
        return serve_drop(request->data);
    case REQUEST_STOP_RANKS:
        return serve_stop_ranks(request);
    case REQUEST_FETCH:
        return serve_fetch(server, request);
    default:
        errno = EPROTO;
        return false;
    }
}

static bool read_until(Bytes *input, size_t len)
{
    while (input->len < len) {
        if (bytes_read(input, 0) <= 0)
            return false;
    }
    return true;
}

int serve_main(const char *folder)
{
    Server server = {.link = folder, .folder = format_new("%s", folder), .news = -1};
    AUTO_BYTES input = {0};
    bool heard = write_all(1, AGENT_GREETING, strlen(AGENT_GREETING));

    enter_folder(&server);
    while (heard && read_until(&input, RECORD_HEAD_BYTES)) {
        Record head = record_decode(input.data);
        AUTO_BYTES request = {0};
        AUTO_BYTES out = {0};

        if (head.len > REQUEST_MAX_BYTES || !read_until(&input, RECORD_HEAD_BYTES + head.len))
            break;
        bytes_add(&request, input.data + RECORD_HEAD_BYTES, head.len);
        bytes_shift(&input, RECORD_HEAD_BYTES + head.len);
        if (serve_request(&server, head.type, &request))
            record_add(&out, REPLY_OK, server.flags, -1, server.reply.data, server.reply.len);
        else
            record_add_text(&out, REPLY_FAILED, 0, -1, "%s: %m", server.folder);
        heard = write_all(1, out.data, out.len);
        bytes_clear(&server.reply);
    }
    free(server.folder);
    return 0;
}
