/* A thread that sleeps, and on each tick notes for how long the rank has been in one call. With it
 * a record speaks for itself: nobody needs the rank's pid, its node or a second look. */
#include "runner/recorder/recorder.h"

#include <linux/futex.h>

#define TICKS_BETWEEN_FLUSHES 10

static pthread_t watcher_thread;
static bool watcher_runs;
static int watcher_must_end;

static bool watcher_sees_call(void)
{
    for (unsigned slot = 0; slot < RECORD_THREADS; slot++) {
        if (record->head.in_call[slot])
            return true;
    }
    return false;
}

/* Opening the file is what makes NFS look at the server again. */
static bool watcher_is_asked_to_stop(void)
{
    int fd = open(record_path(), O_RDONLY | O_CLOEXEC);
    struct stat status;

    if (fd < 0)
        return false;
    bool is_longer = !fstat(fd, &status) && status.st_size > (off_t)sizeof(RecordFile);
    close(fd);
    return is_longer;
}

/* Ticks are counted, not timed, so that a machine that was suspended does not look blocked. */
static void watcher_tick(void)
{
    RecordHead *head = &record->head;
    uint32_t changes = __atomic_load_n(&head->changes, __ATOMIC_ACQUIRE);
    bool is_idle = changes == head->quiet_changes;
    bool is_quiet = is_idle && watcher_sees_call() && (!threads_may_call || threads_are_asleep());

    head->idle_ms = is_idle ? head->idle_ms + RECORD_TICK_MS : 0;
    head->quiet_ms = is_quiet ? head->quiet_ms + RECORD_TICK_MS : 0;
    __atomic_store_n(&head->quiet_changes, changes, __ATOMIC_RELEASE);
    if (!head->end)
        head->ended_us = clock_us(CLOCK_REALTIME);
    if (++head->heartbeat % TICKS_BETWEEN_FLUSHES == 0 || head->quiet_ms == RECORD_QUIET_MS)
        record_flush();
    if (record_is_quiet(head) && watcher_is_asked_to_stop()) {
        ending_claim(END_STOPPED, SIGKILL);
        record_flush();
        python_print_failures();
        kill(getpid(), SIGKILL);
    }
}

static void *watcher_run(void *unused)
{
    const struct timespec tick = {.tv_nsec = RECORD_TICK_MS * 1000000L};

    while (!__atomic_load_n(&watcher_must_end, __ATOMIC_ACQUIRE)) {
        if (syscall(SYS_futex, &watcher_must_end, FUTEX_WAIT_PRIVATE, 0, &tick) &&
            errno == ETIMEDOUT)
            watcher_tick();
    }
    return unused;
}

void watcher_start(void)
{
    sigset_t all, earlier;

    /* Signals that are sent to the process must reach the program's threads. */
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &earlier);
    watcher_runs = !pthread_create(&watcher_thread, NULL, watcher_run, NULL);
    pthread_sigmask(SIG_SETMASK, &earlier, NULL);
}

void watcher_stop(void)
{
    if (!watcher_runs)
        return;
    watcher_runs = false;
    __atomic_store_n(&watcher_must_end, 1, __ATOMIC_RELEASE);
    syscall(SYS_futex, &watcher_must_end, FUTEX_WAKE_PRIVATE, 1);
    pthread_join(watcher_thread, NULL);
}
