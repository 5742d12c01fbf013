/* Goes wrong on two ranks in the way that its argument names. A line that a test expects to be
 * blamed ends in a comment with that name. */
#include <assert.h>
#include <mpi.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define WORLD MPI_COMM_WORLD

static int rank, in[4], out[4], counts[] = {1, 2}, places[] = {0, 1};

/* More tags than there are channels, and more calls than the ring holds. */
static void late(void)
{
    MPI_Request requests[2];

    for (int tag = 0; tag < 3000; tag++)
        MPI_Sendrecv(out, 1, MPI_INT, rank, tag, in, 1, MPI_INT, rank, tag, WORLD,
                     MPI_STATUS_IGNORE);
    MPI_Irecv(in, 1, MPI_INT, 1 - rank, 5000, WORLD, &requests[0]); /* late */
    MPI_Isend(out, 1, MPI_INT, 1 - rank, 5000 + rank, WORLD, &requests[1]);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
}

static void loop(void)
{
    MPI_Request requests[2];

    for (int i = 0; i < 5 + rank; i++) {
        MPI_Irecv(in, 1, MPI_INT, 1 - rank, 1, WORLD, &requests[0]);
        MPI_Isend(out, 1, MPI_INT, 1 - rank, 1, WORLD, &requests[1]);
        MPI_Waitall(2, requests, MPI_STATUSES_IGNORE); /* loop */
    }
}

static void *send_later(void *unused)
{
    sleep(2);
    MPI_Send(out, 1, MPI_INT, rank, 0, WORLD);
    return unused;
}

static void *idle(void *never)
{
    sem_wait(never);
    return NULL;
}

static sem_t rung;

static void ring(int number)
{
    sem_post(&rung);
}

static void *send_on_alarm(void *unused)
{
    sem_init(&rung, 0, 0);
    signal(SIGALRM, ring);
    alarm(3);
    while (sem_wait(&rung))
        continue;
    MPI_Send(out, 1, MPI_INT, rank, 0, WORLD);
    return unused;
}

static void receive_beside(void *(*thread)(void *))
{
    static sem_t never;
    pthread_t id;

    sem_init(&never, 0, 0);
    if (rank == 1)
        return;
    pthread_create(&id, NULL, thread, &never);
    MPI_Recv(in, 1, MPI_INT, MPI_ANY_SOURCE, 0, WORLD, MPI_STATUS_IGNORE); /* idle-thread */
    pthread_join(id, NULL);
}

static void *chatter(void *comm)
{
    MPI_Request requests[2];
    int sent = 0, received;

    for (int i = 0; i < 1000; i++) {
        MPI_Irecv(&received, 1, MPI_INT, MPI_ANY_SOURCE, i, *(MPI_Comm *)comm, &requests[0]);
        MPI_Isend(&sent, 1, MPI_INT, 0, i, *(MPI_Comm *)comm, &requests[1]);
        MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    }
    MPI_Comm_free(comm);
    return NULL;
}

/* Correct but for its last message, which shows that nothing before it was miscounted. */
static void crowd(void)
{
    MPI_Comm comms[4];
    pthread_t ids[4];

    for (int i = 0; i < 4; i++) {
        MPI_Comm_dup(MPI_COMM_SELF, &comms[i]);
        pthread_create(&ids[i], NULL, chatter, &comms[i]);
    }
    for (int i = 0; i < 4; i++)
        pthread_join(ids[i], NULL);
    if (rank == 0)
        MPI_Send(out, 1, MPI_INT, 1, 9, WORLD); /* many-threads */
}

static void window(int locks)
{
    MPI_Group all, other;
    MPI_Win win;
    int *memory;

    MPI_Win_allocate(sizeof in, 1, MPI_INFO_NULL, WORLD, &memory, &win);
    MPI_Comm_group(WORLD, &all);
    MPI_Group_excl(all, 1, &rank, &other);
    if (locks && rank == 1) {
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 1, 0, win);
        MPI_Barrier(WORLD);
    } else if (locks) {
        MPI_Barrier(WORLD);
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 1, 0, win);
        MPI_Put(out, 1, MPI_INT, 1, 0, 1, MPI_INT, win);
        MPI_Win_unlock(1, win);
    } else if (rank == 0) {
        MPI_Win_post(other, 0, win);
        MPI_Win_wait(win); /* epoch */
    }
    MPI_Barrier(WORLD);
}

static void file(void)
{
    MPI_File handle;

    MPI_File_open(WORLD, "faults.data", MPI_MODE_CREATE | MPI_MODE_RDWR, MPI_INFO_NULL, &handle);
    if (rank == 0)
        MPI_File_set_view(handle, 0, MPI_INT, MPI_INT, "native", MPI_INFO_NULL); /* file */
    MPI_Barrier(WORLD);
}

/* Rank 0 counts on being first to a file, which it nearly always is. */
static void race(void)
{
    if (rank == 0)
        unlink("first");
    MPI_Barrier(WORLD);
    if (rank == 1)
        usleep(10000);
    int was_first = symlink("first", "first") == 0;
    assert(was_first == (rank == 0));
}

static int descend(volatile char *above)
{
    volatile char frame[4096] = {*above}; /* overflow */
    return descend(frame) + frame[1];
}

static void fail_on_rank_1(const char *name)
{
    void (*volatile no_function)(void) = NULL;
    MPI_Datatype type;

    if (!strcmp(name, "segv"))
        *(volatile int *)8 = 1; /* segv */
    if (!strcmp(name, "no-function"))
        no_function(); /* no-function */
    if (!strcmp(name, "overflow"))
        descend(&(char){0});
    assert(strcmp(name, "assert")); /* assert */
    if (!strcmp(name, "abort"))
        MPI_Abort(WORLD, 0); /* abort */
    if (!strcmp(name, "exit"))
        exit(3); /* exit */
    if (!strcmp(name, "bad-rank"))
        MPI_Send(out, 1, MPI_INT, 2, 0, WORLD); /* bad-rank */
    if (!strcmp(name, "bad-type"))
        MPI_Type_vector(-1, 1, 1, MPI_INT, &type); /* bad-type */
}

int main(int argc, char **argv)
{
    const char *name = argv[1];
    int level = strstr(name, "thread") ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE;

    MPI_Init_thread(&argc, &argv, level, &level);
    MPI_Comm_rank(WORLD, &rank);
    if (!strcmp(name, "late"))
        late();
    if (!strcmp(name, "loop"))
        loop();
    if (!strcmp(name, "many-threads"))
        crowd();
    else if (!strcmp(name, "alarm-thread"))
        receive_beside(send_on_alarm);
    else if (strstr(name, "thread"))
        receive_beside(strcmp(name, "idle-thread") ? send_later : idle);
    if (!strcmp(name, "epoch") || !strcmp(name, "lock"))
        window(!strcmp(name, "lock"));
    if (!strcmp(name, "file"))
        file();
    if (!strcmp(name, "race"))
        race();
    if (!strcmp(name, "counts"))
        MPI_Gatherv(out, 1, MPI_INT, in, counts, places, MPI_INT, 0, WORLD); /* counts */
    if (!strcmp(name, "buffering")) {
        MPI_Send(out, 1, MPI_INT, 1 - rank, 0, WORLD); /* buffering */
        MPI_Recv(in, 1, MPI_INT, 1 - rank, 0, WORLD, MPI_STATUS_IGNORE);
    }
    if (rank == 1)
        fail_on_rank_1(name);
    return MPI_Finalize();
}
