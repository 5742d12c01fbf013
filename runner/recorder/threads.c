/* Decides whether another thread of the program could still make a call. One cannot if it waits on
 * a futex of this process without a time-out, as an idle pool of OpenMP or BLAS does, and no
 * timer's handler is yet to run. */
#include "runner/recorder/recorder.h"

#include <linux/futex.h>
#include <sys/time.h>

#define THREADS_MAX 1024

typedef struct {
    pid_t ids[THREADS_MAX];
    unsigned count;
} ThreadList;

static ThreadList threads_of_program, threads_of_mpi;

/* Returns false if the list is not whole. */
static bool threads_list(ThreadList *list)
{
    DIR *folder = opendir("/proc/self/task");

    list->count = 0;
    if (!folder)
        return false;
    for (struct dirent *entry; list->count < THREADS_MAX && (entry = readdir(folder));) {
        if (*entry->d_name != '.')
            list->ids[list->count++] = (pid_t)strtol(entry->d_name, NULL, 10);
    }
    closedir(folder);
    return list->count < THREADS_MAX;
}

static bool threads_have(const ThreadList *list, pid_t id)
{
    for (unsigned i = 0; i < list->count; i++) {
        if (list->ids[i] == id)
            return true;
    }
    return false;
}

void threads_before_init(void)
{
    threads_list(&threads_of_program);
}

void threads_after_init(void)
{
    ThreadList all;

    threads_list(&all);
    for (unsigned i = 0; i < all.count; i++) {
        if (!threads_have(&threads_of_program, all.ids[i]))
            threads_of_mpi.ids[threads_of_mpi.count++] = all.ids[i];
    }
}

static bool thread_is_in_call(pid_t id)
{
    for (unsigned slot = 0; slot < RECORD_THREADS; slot++) {
        if (record->head.in_call[slot] && calling_threads[slot] == id)
            return true;
    }
    return false;
}

/* pthread_join waits on a futex that is not private, for as long as that holds a thread's id. */
static bool thread_waits_for_others(pid_t id, const ThreadList *all)
{
    unsigned long long words[5];
    char text[256], *at = text;

    process_read(text, sizeof text, "/proc/self/task/%d/syscall", (int)id);
    for (size_t i = 0; i < COUNT_OF(words); i++)
        words[i] = strtoull(at, &at, 0);
    int operation = (int)words[2], command = operation & FUTEX_CMD_MASK;
    if (words[0] != SYS_futex || words[4] != 0)
        return false;
    if (command != FUTEX_WAIT && command != FUTEX_WAIT_BITSET)
        return false;
    return (operation & FUTEX_PRIVATE_FLAG) || threads_have(all, (pid_t)words[3]);
}

/* The clock that pthread_getcpuclockid would give. */
static clockid_t thread_cpu_clock(pid_t id)
{
    return (clockid_t)(~(unsigned)id << 3 | 6);
}

/* A handler may wake a thread, as with sem_post. An alarm without one only ends the rank. */
static bool threads_await_timer(void)
{
    struct itimerval alarm_timer = {0};
    struct sigaction action = {0};
    char timers[16];

    process_read(timers, sizeof timers, "/proc/%d/timers", (int)getpid());
    if (*timers)
        return true;
    getitimer(ITIMER_REAL, &alarm_timer);
    sigaction(SIGALRM, NULL, &action);
    return timerisset(&alarm_timer.it_value) && action.sa_handler != SIG_DFL &&
           action.sa_handler != SIG_IGN;
}

bool threads_are_asleep(void)
{
    static uint64_t earlier_digest;
    pid_t self = (pid_t)syscall(SYS_gettid);
    uint64_t digest = 0;
    bool has_sleeper = false;
    ThreadList all;

    if (!threads_list(&all))
        return false;
    for (unsigned i = 0; i < all.count; i++) {
        pid_t id = all.ids[i];

        if (id == self || threads_have(&threads_of_mpi, id) || thread_is_in_call(id))
            continue;
        if (!thread_waits_for_others(id, &all))
            return false;
        has_sleeper = true;
        digest = record_mix(digest, (uint64_t)clock_us(thread_cpu_clock(id)) + (uint64_t)id);
    }
    bool is_same = digest == earlier_digest;
    earlier_digest = digest;
    return is_same && !(has_sleeper && threads_await_timer());
}
