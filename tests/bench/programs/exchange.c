/* Times 64-byte exchanges between two ranks, through the recorder and past it. dlsym does not see
 * the recorder, so both can alternate in one process, where they meet the same noise. Prints a line
 * for each way of exchanging: its name, then nanoseconds without and with the recorder. */
#include <dlfcn.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

#define ROUNDS 201
#define EXCHANGES 1000
#define BYTES 64

typedef struct {
    __typeof__(MPI_Send) *send;
    __typeof__(MPI_Recv) *recv;
    __typeof__(MPI_Sendrecv) *sendrecv;
    __typeof__(MPI_Isend) *isend;
    __typeof__(MPI_Irecv) *irecv;
    __typeof__(MPI_Waitall) *waitall;
} Functions;

static char out[BYTES], in[BYTES];

static void ping_pong(const Functions *mpi, int peer)
{
    if (peer == 1)
        mpi->send(out, BYTES, MPI_CHAR, peer, 0, MPI_COMM_WORLD);
    mpi->recv(in, BYTES, MPI_CHAR, peer, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    if (peer == 0)
        mpi->send(out, BYTES, MPI_CHAR, peer, 0, MPI_COMM_WORLD);
}

static void send_receive(const Functions *mpi, int peer)
{
    mpi->sendrecv(out, BYTES, MPI_CHAR, peer, 0, in, BYTES, MPI_CHAR, peer, 0, MPI_COMM_WORLD,
                  MPI_STATUS_IGNORE);
}

static void nonblocking(const Functions *mpi, int peer)
{
    MPI_Request requests[2];

    mpi->irecv(in, BYTES, MPI_CHAR, peer, 0, MPI_COMM_WORLD, &requests[0]);
    mpi->isend(out, BYTES, MPI_CHAR, peer, 0, MPI_COMM_WORLD, &requests[1]);
    mpi->waitall(2, requests, MPI_STATUSES_IGNORE);
}

static int compare(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static void measure(const char *name, void (*exchange)(const Functions *, int),
                    const Functions *both, int rank)
{
    double ns[2][ROUNDS];

    for (int round = 0; round < 2 * ROUNDS; round++) {
        double start = MPI_Wtime();

        for (int i = 0; i < EXCHANGES; i++)
            exchange(&both[round % 2], 1 - rank);
        ns[round % 2][round / 2] = (MPI_Wtime() - start) * 1e9 / EXCHANGES;
    }
    qsort(ns[0], ROUNDS, sizeof(double), compare);
    qsort(ns[1], ROUNDS, sizeof(double), compare);
    if (rank == 0)
        printf("%s %.1f %.1f\n", name, ns[0][ROUNDS / 4], ns[1][ROUNDS / 4]);
}

int main(void)
{
    Functions both[] = {{dlsym(RTLD_DEFAULT, "MPI_Send"), dlsym(RTLD_DEFAULT, "MPI_Recv"),
                         dlsym(RTLD_DEFAULT, "MPI_Sendrecv"), dlsym(RTLD_DEFAULT, "MPI_Isend"),
                         dlsym(RTLD_DEFAULT, "MPI_Irecv"), dlsym(RTLD_DEFAULT, "MPI_Waitall")},
                        {MPI_Send, MPI_Recv, MPI_Sendrecv, MPI_Isend, MPI_Irecv, MPI_Waitall}};
    int rank;

    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    measure("ping-pong", ping_pong, both, rank);
    measure("MPI_Sendrecv", send_receive, both, rank);
    measure("nonblocking", nonblocking, both, rank);
    return MPI_Finalize();
}
