/* Watches the folder in which ranks keep their records, and sends each one when its rank is over or
 * its whole launch stands still. It proves nothing itself: the collector does, and names the ranks
 * to stop. All in that folder is the job's, and so untrusted. */
#include "runner/agent/agent.h"

#include <sys/file.h>
#include <sys/inotify.h>

#include "runner/recorder/ancestor.h"
#include "runner/recorder/record_file.h"

#define WATCH_LOOK_MS 250
#define WATCH_MAX_RANKS 65536
/* Half of it is kept for ranks that did not end well. */
#define WATCH_MAX_BYTES ((int64_t)1 << 30)
/* For a rank on another node, whose lock may not show here: how long its record must stay the same
 * after it says that it has ended, and without that. */
#define WATCH_ENDED_MS 1000
#define WATCH_SILENT_MS 60000
/* How long a launcher gets to end the others by itself, once a rank has failed. */
#define WATCH_LAUNCHER_MS 3600

struct WatchedRank {
    char *name;
    char launch[sizeof((RecordHead *)0)->launch];
    uint32_t pulse; /* changes while it lives */
    int64_t pulse_ms;
    uint32_t state, sent_state; /* state changes with each call, and with its end */
    bool is_still, is_over, ended_well, has_failed, has_lost_peer;
};

static bool has_suffix(const char *text, const char *suffix)
{
    size_t len = strlen(text);
    return len > strlen(suffix) && strcmp(text + len - strlen(suffix), suffix) == 0;
}

static int watch_open(const Watch *watch, const char *name, int flags)
{
    AUTO_STRING path = format_new("%s/%s", watch->dir, name);
    return open(path, flags | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
}

static void watch_unlink(const Watch *watch, const char *name)
{
    AUTO_STRING path = format_new("%s/%s", watch->dir, name);
    unlink(path);
}

static void watch_send(Watch *watch, int type, const char *name, const char *bytes, size_t len)
{
    AUTO_BYTES out = {0};

    for (size_t at = 0; at < len; at += RECORD_MAX_BYTES)
        record_add(&out, RECORD_WATCH_PART, 0, -1, bytes + at,
                   len - at < RECORD_MAX_BYTES ? len - at : RECORD_MAX_BYTES);
    record_add_text(&out, type, 0, -1, "%s", name);
    write_all(watch->out, out.data, out.len);
    watch->sent_bytes += (int64_t)out.len;
    watch->has_news = true;
}

static void watch_send_rank(Watch *watch, WatchedRank *rank, int type)
{
    static char packed[sizeof(RecordFile)];

    if (watch->sent_bytes > WATCH_MAX_BYTES / (rank->ended_well ? 2 : 1))
        return;
    int fd = watch_open(watch, rank->name, O_RDONLY);
    if (fd < 0)
        return;
    watch_send(watch, type, rank->name, packed, record_pack(fd, packed));
    rank->sent_state = rank->state;
    close(fd);
}

static void watch_send_ancestor(Watch *watch, const char *name)
{
    static char note[ANCESTOR_MAX_BYTES];
    int fd = watch_open(watch, name, O_RDONLY);
    ssize_t len = fd < 0 ? 0 : read(fd, note, sizeof note);

    if (len > 0 && watch->sent_bytes <= WATCH_MAX_BYTES)
        watch_send(watch, RECORD_WATCH_ANCESTOR, name, note, len);
    if (fd >= 0)
        close(fd);
    watch_unlink(watch, name);
}

static bool watch_is_local(const Watch *watch, const WatchedRank *rank)
{
    return starts_with(rank->name, watch->local_prefix);
}

static WatchedRank *watch_find(const Watch *watch, const char *name)
{
    for (size_t i = 0; i < watch->count; i++) {
        if (strcmp(watch->ranks[i].name, name) == 0)
            return &watch->ranks[i];
    }
    return NULL;
}

static void watch_add_rank(Watch *watch, const char *name)
{
    watch->ranks = grow(watch->ranks, (watch->count + 1) * sizeof(WatchedRank));
    WatchedRank *rank = &watch->ranks[watch->count++];
    RecordHead head;

    *rank = (WatchedRank){.name = format_new("%s", name), .pulse_ms = now_ms()};
    int fd = watch_is_local(watch, rank) ? watch_open(watch, name, O_RDONLY) : -1;
    if (fd < 0)
        return;
    AUTO_BYTES copy = {0};
    if (record_read_head(fd, &head) && program_keep(&watch->programs, head.pid, &copy))
        watch_send(watch, RECORD_WATCH_PROGRAM, name, copy.data, copy.len);
    close(fd);
}

/* A rank's notes are written before its record, so they are sent before it is. */
static void watch_find_new(Watch *watch)
{
    DIR *dir = opendir(watch->dir);

    for (const struct dirent *entry; dir && (entry = readdir(dir));) {
        if (has_suffix(entry->d_name, ANCESTOR_SUFFIX))
            watch_send_ancestor(watch, entry->d_name);
        if (!has_suffix(entry->d_name, RECORD_SUFFIX) || watch->count == WATCH_MAX_RANKS)
            continue;
        if (!watch_find(watch, entry->d_name))
            watch_add_rank(watch, entry->d_name);
    }
    if (dir)
        closedir(dir);
    else
        tree_make(watch->dir);
}

/* A living rank holds a lock. */
static bool watch_has_ended(const Watch *watch, const WatchedRank *rank, int fd,
                            const RecordHead *head)
{
    int64_t silent_ms = now_ms() - rank->pulse_ms;

    if (watch_is_local(watch, rank) && flock(fd, LOCK_EX | LOCK_NB) == 0)
        return true;
    if (watch_is_local(watch, rank) && errno == EWOULDBLOCK)
        return false;
    if (head->end != END_NONE)
        return silent_ms >= WATCH_ENDED_MS;
    return head->phase != PHASE_FINALIZED && silent_ms >= WATCH_SILENT_MS;
}

static void watch_read_rank(const Watch *watch, WatchedRank *rank)
{
    int fd = watch_open(watch, rank->name, O_RDONLY);
    RecordHead head;

    rank->is_over = fd < 0 || !record_read_head(fd, &head);
    if (!rank->is_over) {
        rank->state = 1 + head.changes + head.phase + head.end;
        if (rank->pulse != rank->state + head.heartbeat)
            rank->pulse_ms = now_ms();
        rank->pulse = rank->state + head.heartbeat;
        rank->is_over = watch_has_ended(watch, rank, fd, &head);
        bool is_early = rank->has_lost_peer && head.quiet_ms < WATCH_LAUNCHER_MS;
        rank->is_still =
            (record_is_quiet(&head) && !is_early) || head.phase == PHASE_FINALIZED || head.end;
        rank->has_failed = head.phase != PHASE_FINALIZED && (head.end || rank->is_over);
        rank->ended_well = head.phase == PHASE_FINALIZED && head.end <= END_EXIT && !head.end_code;
        memcpy(rank->launch, head.launch, sizeof rank->launch - 1);
    }
    if (fd >= 0)
        close(fd);
}

/* While one rank of a launch works, the others may wait as long as they like. */
static void watch_send_still(Watch *watch)
{
    AUTO_LIST working = {0};
    AUTO_LIST waiting = {0};

    for (WatchedRank *rank = watch->ranks; rank < watch->ranks + watch->count; rank++) {
        if (!rank->is_still)
            list_add(&working, "%s", rank->launch);
        else if (!rank->ended_well)
            list_add(&waiting, "%s", rank->launch);
    }
    list_sort(&working);
    list_sort(&waiting);
    for (WatchedRank *rank = watch->ranks; rank < watch->ranks + watch->count; rank++) {
        if (rank->state == rank->sent_state || list_sorted_has(&working, rank->launch))
            continue;
        if (list_sorted_has(&waiting, rank->launch))
            watch_send_rank(watch, rank, RECORD_WATCH_LIVE);
    }
}

static void watch_note_failure(Watch *watch, const WatchedRank *failed)
{
    for (WatchedRank *rank = watch->ranks; rank < watch->ranks + watch->count; rank++) {
        if (rank->has_lost_peer || strcmp(rank->launch, failed->launch) != 0)
            continue;
        rank->has_lost_peer = true;
        rank->is_still = false;
    }
}

static void watch_look(Watch *watch, bool is_last)
{
    size_t kept = 0;

    watch_find_new(watch);
    for (WatchedRank *rank = watch->ranks; rank < watch->ranks + watch->count; rank++)
        watch_read_rank(watch, rank);
    for (WatchedRank *rank = watch->ranks; rank < watch->ranks + watch->count; rank++) {
        if (rank->has_failed && !rank->has_lost_peer)
            watch_note_failure(watch, rank);
    }
    for (WatchedRank *rank = watch->ranks; rank < watch->ranks + watch->count; rank++) {
        if (!rank->is_over && !is_last) {
            watch->ranks[kept++] = *rank;
            continue;
        }
        watch_send_rank(watch, rank, RECORD_WATCH_OVER);
        watch_unlink(watch, rank->name);
        free(rank->name);
    }
    watch->count = kept;
    watch_send_still(watch);
    if (watch->has_news)
        watch_send(watch, RECORD_WATCH_LOOKED, "", "", 0);
    watch->has_news = false;
}

static void watch_stop_rank(const Watch *watch, const char *name)
{
    int fd = watch_find(watch, name) ? watch_open(watch, name, O_WRONLY) : -1;

    if (fd >= 0) {
        record_ask_to_stop(fd);
        close(fd);
    }
}

/* Opened anew each time, which is what makes another node's writes visible. */
static void watch_read_stops(Watch *watch)
{
    int fd = open(watch->stops_path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    AUTO_BYTES names = {0};

    if (fd < 0)
        return;
    lseek(fd, watch->stops_read, SEEK_SET);
    bytes_read(&names, fd);
    close(fd);
    for (char *name = names.data, *end; name && (end = strchr(name, '\n')); name = end + 1) {
        *end = '\0';
        watch_stop_rank(watch, name);
        watch->stops_read += end + 1 - name;
    }
}

bool watch_start(Watch *watch, const char *dir, const char *own_dir, int out, List *env)
{
    char host[HOST_NAME_MAX + 1] = "";

    *watch = (Watch){.out = out, .news = -1};
    if (!tree_make(dir) || !preload_variables(dir, env)) {
        watch_send(watch, RECORD_WATCH_ABSENT, "", "", 0);
        return false;
    }
    gethostname(host, sizeof host - 1);
    watch->dir = format_new("%s", dir);
    watch->ranks = grow(NULL, 0);
    watch->local_prefix = format_new("%s.", host);
    watch->stops_path = format_new("%s/" WATCH_STOPS_FILE, own_dir);
    watch->news = tree_watch(dir, IN_CREATE | IN_MOVED_TO);
    file_put(watch->stops_path, "", 0);
    return true;
}

void watch_tick(Watch *watch, bool has_event)
{
    if (!watch->dir)
        return;
    if (has_event) {
        drain(watch->news);
        watch_find_new(watch);
    }
    if (now_ms() < watch->look_at_ms)
        return;
    watch_look(watch, false);
    if (watch->count)
        watch_read_stops(watch);
    watch->look_at_ms = now_ms() + WATCH_LOOK_MS;
}

void watch_finish(Watch *watch)
{
    if (!watch->dir)
        return;
    watch_look(watch, true);
    tree_remove(watch->dir);
}

int watch_main(const char *own_dir)
{
    static Watch watch;
    AUTO_STRING dir = format_new("%s/records", own_dir);
    AUTO_STRING programs = format_new("%s/programs", own_dir);
    AUTO_LIST env = {0};

    bool started = watch_start(&watch, dir, own_dir, STDOUT_FILENO, &env);
    program_keeper_start(&watch.programs, programs);
    for (size_t i = 0; i < env.count; i++)
        watch_send(&watch, RECORD_WATCH_VARIABLE, env.items[i], "", 0);
    watch_send(&watch, RECORD_READY, "", "", 0);
    while (started) {
        struct pollfd fds[] = {{STDIN_FILENO, POLLIN, 0}, {watch.news, POLLIN, 0}};

        poll(fds, 2, WATCH_LOOK_MS);
        if (fds[0].revents)
            break;
        watch_tick(&watch, fds[1].revents);
    }
    watch_finish(&watch);
    return 0;
}
