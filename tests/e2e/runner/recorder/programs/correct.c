/* A correct program for two or more ranks that uses much of what the recorder follows, and prints
 * a sum of all that it received. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#define WORLD MPI_COMM_WORLD
#define MANY 40

static int rank, size, next, previous;
static long sum;

static void messages(MPI_Comm comm)
{
    int in[MANY] = {0}, out[MANY] = {rank + 1}, indexes[MANY], count, flag = 0;
    MPI_Request requests[2 * MANY];
    MPI_Status status;

    for (int round = 0; round < 3; round++) {
        for (int i = 0; i < MANY; i++)
            MPI_Irecv(&in[i], 1, MPI_INT, round ? previous : MPI_ANY_SOURCE, 1, comm, &requests[i]);
        for (int i = 0; i < MANY; i++)
            MPI_Isend(&out[i], 1, MPI_INT, next, 1, comm, &requests[MANY + i]);
        MPI_Waitall(2 * MANY, requests, MPI_STATUSES_IGNORE);
        sum += in[0];
    }
    MPI_Recv_init(in, 2, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, comm, &requests[0]);
    MPI_Send_init(out, 1, MPI_INT, next, 2, comm, &requests[1]);
    MPI_Startall(2, requests);
    for (int left = 2; left > 0; left -= count)
        MPI_Waitsome(2, requests, &count, indexes, MPI_STATUSES_IGNORE);
    MPI_Request_free(&requests[0]);
    MPI_Request_free(&requests[1]);
    MPI_Irecv(in, 1, MPI_INT, previous, 3, comm, &requests[0]);
    MPI_Cancel(&requests[0]);
    MPI_Wait(&requests[0], MPI_STATUS_IGNORE);
    MPI_Barrier(comm);
    MPI_Issend(out, 1, MPI_INT, next, 3, comm, &requests[0]);
    MPI_Message message;
    while (!flag)
        MPI_Improbe(MPI_ANY_SOURCE, 3, comm, &flag, &message, &status);
    MPI_Mrecv(in, 1, MPI_INT, &message, MPI_STATUS_IGNORE);
    MPI_Waitany(1, requests, &count, MPI_STATUS_IGNORE);
    MPI_Sendrecv(out, 1, MPI_INT, MPI_PROC_NULL, 0, in, 1, MPI_INT, MPI_PROC_NULL, 0, comm,
                 &status);
    sum += in[0];
}

static void types(void)
{
    struct {
        double real;
        int whole;
    } out[2] = {{1.5, rank}, {2.5, size}}, in[3];
    MPI_Datatype parts[] = {MPI_DOUBLE, MPI_INT}, pair, padded;

    MPI_Type_create_struct(2, (int[]){1, 1}, (MPI_Aint[]){0, sizeof(double)}, parts, &pair);
    MPI_Type_create_resized(pair, 0, sizeof out[0], &padded);
    MPI_Type_free(&pair);
    MPI_Type_commit(&padded);
    MPI_Sendrecv(out, 2, padded, next, 0, in, 3, MPI_DOUBLE_INT, previous, 0, WORLD,
                 MPI_STATUS_IGNORE);
    MPI_Sendrecv_replace(in, 2, padded, next, 0, previous, 0, WORLD, MPI_STATUS_IGNORE);
    MPI_Type_free(&padded);
    sum += in[0].whole + in[1].whole;
}

static void collectives(void)
{
    int counts[size], same[size], places[size], all[size * size], out[size * size];

    for (int i = 0; i < size; i++) {
        counts[i] = i + 1;
        same[i] = rank + 1;
        places[i] = i * size;
    }
    for (int i = 0; i < size * size; i++)
        all[i] = out[i] = rank;
    MPI_Gatherv(rank ? out : MPI_IN_PLACE, rank ? rank + 1 : -1, MPI_INT, all, rank ? NULL : counts,
                places, rank ? MPI_DATATYPE_NULL : MPI_INT, 0, WORLD);
    MPI_Scatterv(out, counts, places, MPI_INT, all, rank + 1, MPI_INT, 1, WORLD);
    MPI_Allgatherv(MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, all, counts, places, MPI_INT, WORLD);
    MPI_Alltoallv(out, counts, places, MPI_INT, all, same, places, MPI_INT, WORLD);
    MPI_Allreduce(MPI_IN_PLACE, all, 1, MPI_INT, MPI_SUM, WORLD);
    sum += all[0];
}

static void communicators(void)
{
    MPI_Comm half, across, merged, copy;
    MPI_Request request;
    int value = rank;

    MPI_Comm_split(WORLD, rank % 2, -rank, &half);
    MPI_Intercomm_create(half, 0, WORLD, (size - 1) % 2 == rank % 2 ? size - 2 : size - 1, 7,
                         &across);
    MPI_Allreduce(&rank, &value, 1, MPI_INT, MPI_SUM, across);
    MPI_Intercomm_merge(across, rank % 2, &merged);
    MPI_Bcast(&value, 1, MPI_INT, 0, merged);
    MPI_Comm_idup(WORLD, &copy, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    messages(copy);
    MPI_Comm_free(&copy);
    MPI_Comm_free(&merged);
    MPI_Comm_free(&across);
    MPI_Comm_free(&half);
    sum += value;
}

static void windows(void)
{
    MPI_Group all, from, to;
    MPI_Win window;
    int *memory;

    MPI_Win_allocate(4 * sizeof(int), sizeof(int), MPI_INFO_NULL, WORLD, &memory, &window);
    MPI_Win_fence(0, window);
    MPI_Put(&rank, 1, MPI_INT, next, 1, 1, MPI_INT, window);
    MPI_Win_fence(MPI_MODE_NOSUCCEED, window);
    MPI_Comm_group(WORLD, &all);
    MPI_Group_incl(all, 1, &previous, &from);
    MPI_Group_incl(all, 1, &next, &to);
    MPI_Win_post(from, 0, window);
    MPI_Win_start(to, 0, window);
    MPI_Put(&size, 1, MPI_INT, next, 0, 1, MPI_INT, window);
    MPI_Win_complete(window);
    MPI_Win_wait(window);
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, rank, 0, window);
    sum += memory[0] + memory[1];
    MPI_Win_unlock(rank, window);
    MPI_Win_free(&window);
}

static void files(void)
{
    MPI_File file;
    int value = 0;

    MPI_File_open(WORLD, "no/such/file", MPI_MODE_RDONLY, MPI_INFO_NULL, &file);
    MPI_File_open(WORLD, "correct.data", MPI_MODE_CREATE | MPI_MODE_RDWR, MPI_INFO_NULL, &file);
    MPI_File_write_at_all(file, 4 * rank, &rank, 1, MPI_INT, MPI_STATUS_IGNORE);
    MPI_File_read_at(file, 4 * rank, &value, 1, MPI_INT, MPI_STATUS_IGNORE);
    MPI_File_close(&file);
    sum += value;
}

static int at_finalize(MPI_Comm comm, int key, void *value, void *state)
{
    long total = 0;

    MPI_Reduce(&sum, &total, 1, MPI_LONG, MPI_SUM, 0, WORLD);
    if (rank == 0)
        printf("sum %ld\n", total);
    return MPI_SUCCESS;
}

int main(int argc, char **argv)
{
    int key;

    MPI_Init(&argc, &argv);
    MPI_Comm_rank(WORLD, &rank);
    MPI_Comm_size(WORLD, &size);
    next = (rank + 1) % size;
    previous = (rank + size - 1) % size;
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, at_finalize, &key, NULL);
    MPI_Comm_set_attr(MPI_COMM_SELF, key, NULL);
    messages(WORLD);
    types();
    collectives();
    communicators();
    windows();
    files();
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    sum += MPI_Send(&rank, 1, MPI_INT, size, 0, WORLD) != MPI_SUCCESS;
    if (fork() == 0)
        _exit(0);
    wait(NULL);
    /* Given an argument, it ends with one mistake: none of the above may hide that. */
    if (argc > 1 && rank == 0)
        MPI_Send(&rank, 1, MPI_INT, 1, 99, WORLD);
    return MPI_Finalize();
}
