/* What the records of a launch prove, and above all what they do not. */
#include "mpitally/record.h"
#include "mpitally/util/text.h"
#include "tests/unit/launch_scene.h"

typedef struct {
    const char *script, *expected;
} LaunchCase;

static char *diagnose(LaunchSet *set, LaunchState state, const char *library_call,
                      gboolean with_calls)
{
    const GPtrArray *launches = launch_set_launches(set);
    GString *text = g_string_new(NULL);

    for (guint l = 0; l < launches->len; l++) {
        g_autoptr(GPtrArray) all = launch_diagnose(launches->pdata[l], state, launch_scene_resolve,
                                                   (gpointer)library_call);

        for (guint i = 0; i < all->len; i++) {
            const LaunchDiagnosis *diagnosis = all->pdata[i];

            g_string_append_printf(text, "%s%s: %s", text->len ? "\n" : "",
                                   launch_diagnosis_kind_name(diagnosis->kind), diagnosis->text);
            for (guint c = 0; with_calls && c < diagnosis->calls->len; c++) {
                const LaunchDiagnosisCall *call = diagnosis->calls->pdata[c];
                g_autofree char *ranks = text_ranks(call->ranks);

                g_string_append_printf(text, " [%s %s %d]", ranks, call->function,
                                       call->place.line);
            }
        }
    }
    return g_string_free(text, FALSE);
}

/* The calls are compared where the expected text has them. */
static void check_cases(const LaunchCase *cases, gsize count, LaunchState state)
{
    for (gsize i = 0; i < count; i++) {
        g_autoptr(LaunchSet) set = launch_scene(cases[i].script);
        g_autofree char *text = diagnose(set, state, NULL, !!strchr(cases[i].expected, '['));

        if (!g_str_equal(text, cases[i].expected)) {
            g_printerr("%s\n  expected %s\n  got      %s\n", cases[i].script, cases[i].expected,
                       text);
            g_test_fail();
        }
    }
}

static void test_deadlocks(void)
{
    static const LaunchCase cases[] = {
        {"Ssend to=1 tag=41 ... | Recv from=0 tag=42 ...",
         "deadlock: rank 1 waits for tag 42 from rank 0, which is sending it tag 41 [0 MPI_Ssend "
         "1] [1 MPI_Recv 101]"},
        {"Send to=1 comm=2; Finalize | Recv from=0 ...",
         "deadlock: rank 1 waits for tag 0 from rank 0, which has sent it tag 0 on the "
         "communicator from MPI_Comm_dup"},
        {"Send to=1 tag=3; Finalize ... | Recv from=-1 tag=4 ...",
         "deadlock: rank 1 waits for tag 4 from any rank, but rank 0 has sent it tag 3"},
        {"Recv from=-1 tag=-1 ... | Probe from=-1 ...",
         "deadlock: rank 0 waits for any tag from any rank, and no rank is left to send it"},
        {"Send to=1 ... | Send to=0 ...",
         "deadlock: rank 0 waits in MPI_Send to send tag 0 to rank 1, which waits in MPI_Send to "
         "send tag 0 to rank 0"},
        {"Recv from=0 ...", "deadlock: rank 0 waits for tag 0 from rank 0, which is itself"},
        {"Recv from=1 ... | Recv from=2 ... | Recv from=3 ... | Recv from=4 ... | Recv from=0 ...",
         "deadlock: rank 0 waits for tag 0 from rank 1, which waits for tag 0 from rank 2, and so "
         "on in a circle of 5 ranks"},
        {"Recv from=1 ... | Recv from=2 tag=7 ... | Finalize ...",
         "deadlock: rank 1 waits for tag 7 from rank 2, which is in MPI_Finalize"},
        {"Irecv from=1; Irecv from=1; Waitall ... | Send to=0; Finalize",
         "deadlock: rank 0 waits in MPI_Waitall for tag 0 from rank 1, which has returned from "
         "MPI_Finalize [0 MPI_Waitall 3] [0 MPI_Irecv 2] [1 MPI_Finalize 102]"},
        {"Barrier ... | Recv from=0 tag=5 ... | Barrier ...",
         "deadlock: ranks 0,2 wait in MPI_Barrier on MPI_COMM_WORLD for rank 1, which waits for "
         "tag 5 from rank 0"},
        {"Ibcast root=1; Wait ... | Finalize ... | Finalize ...",
         "deadlock: rank 0 waits in MPI_Wait on its MPI_Ibcast with root 1 on MPI_COMM_WORLD for "
         "ranks 1,2, of which rank 1 is in MPI_Finalize"},
        {"Bcast; Barrier ... | Barrier ... | Barrier ...",
         "deadlock: rank 0 calls MPI_Bcast on MPI_COMM_WORLD where ranks 1,2 call MPI_Barrier"},
        {"Bcast root=1 ... | Bcast root=0 ...",
         "deadlock: in MPI_Bcast on MPI_COMM_WORLD, rank 0 gives root 1, but rank 1 gives root 0"},
        {"Win_start comm=3 from=1 ... | Barrier ...",
         "deadlock: rank 0 waits in MPI_Win_start on the window from MPI_Win_create for "
         "MPI_Win_post from rank 1, which waits in MPI_Barrier on MPI_COMM_WORLD for rank 0"},
        {"Win_post comm=3 from=1; Win_wait comm=3 ... | Finalize ...",
         "deadlock: rank 0 waits in MPI_Win_wait on the window from MPI_Win_create for "
         "MPI_Win_complete from rank 1, which is in MPI_Finalize"},
        {"Win_lock comm=3 to=0; Win_unlock comm=3 to=0 ... | Win_lock comm=3 to=0 excl; Barrier "
         "...",
         "deadlock: rank 0 waits in MPI_Win_unlock on the window from MPI_Win_create for the lock "
         "at rank 0 held by rank 1, which waits in MPI_Barrier on MPI_COMM_WORLD for rank 0"},
        {"Send to=1 times=5000; Finalize ... | Recv from=0 times=5000; Recv from=0 ...",
         "deadlock: rank 1 waits for tag 0 from rank 0, which is in MPI_Finalize"},
    };
    check_cases(cases, G_N_ELEMENTS(cases), LAUNCH_RUNNING);
}

static void test_what_may_go_on_is_no_deadlock(void)
{
    static const LaunchCase cases[] = {
        {"Recv from=1 ... | Init", ""},
        {"Recv from=1 ... | Recv from=0 ... | Init", ""},
        {"Recv from=1 ... | Send to=0 ...", ""},
        {"Recv from=-1 ... | Finalize ... | Send to=0; Finalize ...", ""},
        {"Irecv from=1; Barrier ... | Ssend to=0 ...", ""},
        {"Irecv from=1 tag=1; Irecv from=1 tag=2; Waitany ... | Send to=0 tag=2; Barrier ...", ""},
        {"Irecv from=1; Waitany opaque ... | Finalize ...", ""},
        {"Bsend to=1 ... | Finalize ...", ""},
        {"Reduce ... | Reduce; Finalize ...", ""},
        {"Finalize ... | Finalize ...", ""},
        {"File_write ... | Barrier ...", ""},
        {"Recv from=1 opaque ... | Finalize ...", ""},
        {"Irecv from=1; Test empty ... | Finalize ...", ""},
        {"Recv from=1 ...; threads | Recv from=0 ...", ""},
        {"Recv from=1 ...; Send to=1 ... | Recv from=0 ...", ""},
        {"Recv from=1 ...; brief | Recv from=0 ...", ""},
        {"Recv from=1 ...; gap | Recv from=0 ...", ""},
        {"Recv from=1 ...; spawned | Recv from=0 ...", ""},
        {"Recv from=1 ... | Recv from=0 ... | unseen", ""},
        {"Recv from=1 ... | Recv from=0 ...; crash", ""},
        {"Win_start comm=3 from=1 ... | Win_post comm=3 from=0; Barrier ...", ""},
        {"Win_lock comm=3 to=0 ... | Win_lock comm=3 to=0; Barrier ...", ""},
        {"Win_lock comm=3 to=0 excl; Win_unlock comm=3 to=0 ... | Win_lock comm=3 to=0 excl; "
         "Win_unlock comm=3 to=0 ...",
         ""},
    };
    check_cases(cases, G_N_ELEMENTS(cases), LAUNCH_RUNNING);
}

static void test_time_outs(void)
{
    static const LaunchCase cases[] = {
        {"Barrier ... | Barrier ... | Send to=0",
         "stuck: rank 2 is outside MPI after MPI_Send; ranks 0,1 wait in MPI_Barrier on "
         "MPI_COMM_WORLD for rank 2 [2 MPI_Send 201] [0 MPI_Barrier 1] [1 MPI_Barrier 101]"},
        {"Irecv from=1 tag=2; Test empty | Finalize ...",
         "stuck: rank 0 polls with MPI_Test for tag 2 from rank 1; rank 1 is in MPI_Finalize"},
        {"Allreduce ... | Allreduce ...", "stuck: ranks 0,1 are in MPI_Allreduce; the calls match, "
                                          "and the MPI library does not finish them"},
        {"Recv from=1 ...; threads | Finalize ...",
         "stuck: rank 0 waits in MPI_Recv for tag 0 from rank 1; rank 1 is in MPI_Finalize; other "
         "threads could still make calls"},
        {"Barrier ... | unseen",
         "stuck: rank 0 is in MPI_Barrier; 1 of the 2 ranks left no record"},
        {"Barrier ... | Init; crash",
         "stuck: rank 1 has crashed; rank 0 waits in MPI_Barrier on MPI_COMM_WORLD for rank 1"},
        {"Recv from=1 ...; brief | Finalize ...",
         "deadlock: rank 0 waits for tag 0 from rank 1, which is in MPI_Finalize"},
    };
    check_cases(cases, G_N_ELEMENTS(cases), LAUNCH_TIMED_OUT);
}

static void test_errors_that_pass(void)
{
    static const LaunchCase cases[] = {
        {"Send to=1; Finalize | Recv from=0 type=FLOAT; Finalize",
         "mismatch: rank 0 sends 1 MPI_INT with tag 0 to rank 1, which receives it as 1 MPI_FLOAT "
         "[0 MPI_Send 1] [1 MPI_Recv 101]"},
        {"Send to=1 type=IF n=2; Finalize | Recv from=0 n=4; Finalize",
         "mismatch: rank 0 sends 2 of {MPI_INT, MPI_FLOAT} with tag 0 to rank 1, which receives it "
         "as 4 MPI_INT"},
        {"Send to=1 times=3000; Send to=1 n=2; Finalize | Recv from=0 times=3001; Finalize",
         "mismatch: rank 0 sends 2 MPI_INT with tag 0 to rank 1, which has room for only 1 "
         "MPI_INT"},
        {"Send to=1 n=4 times=2; Finalize | Irecv from=0 n=4 at=64; Irecv from=0 n=4 at=72; "
         "Waitall; Finalize",
         "mismatch: on rank 1, the buffers of two pending receives overlap: one for tag 0 from "
         "rank 0, one for tag 0 from rank 0"},
        {"Allreduce; Finalize | Allreduce op=1; Finalize | Allreduce; Finalize",
         "mismatch: in MPI_Allreduce on MPI_COMM_WORLD, ranks 0,2 give MPI_SUM, but rank 1 gives "
         "MPI_MAX"},
        {"Bcast n=2; Finalize | Bcast n=3; Finalize",
         "mismatch: in MPI_Bcast on MPI_COMM_WORLD, rank 0 gives 2 MPI_INT, but rank 1 gives 3 "
         "MPI_INT"},
        {"Gather n=2; Finalize | Gather n=1; Finalize",
         "mismatch: in MPI_Gather on MPI_COMM_WORLD, rank 1 sends 1 MPI_INT, but rank 0 expects 2 "
         "MPI_INT"},
        {"Gatherv n=2 rn=5; Finalize | Gatherv n=4; Finalize",
         "mismatch: in MPI_Gatherv on MPI_COMM_WORLD, the amounts that are sent differ from those "
         "that are expected"},
        {"Finalize | Reduce; Finalize",
         "mismatch: rank 1 calls MPI_Reduce on MPI_COMM_WORLD, but rank 0 never does"},
        {"Reduce op=1; Barrier times=3000; Finalize | Reduce; Barrier times=3000; Finalize",
         "mismatch: ranks 0 and 1 disagree on the order, root or operation of a collective on "
         "MPI_COMM_WORLD, too long before the end for the call to be known"},
        {"Put comm=3 to=1 n=3 at=8; Win_fence comm=3; Finalize | Win_fence comm=3; Finalize",
         "mismatch: in MPI_Put, rank 0 reaches 12 bytes from byte 32 on, but the window of rank 1 "
         "has 40"},
        {"Send to=1 tag=9 times=2; Barrier times=3000; Finalize | Barrier times=3000; Finalize",
         "unmatched: rank 0 sends 2 messages with tag 9 that rank 1 never receives [0 MPI_Send 1]"},
        {"Isend to=1; Finalize | Recv from=0; Finalize",
         "unmatched: rank 0 never completes its MPI_Isend to rank 1 with tag 0"},
        {"Send to=1; Finalize | Irecv from=0; Request_free; Finalize",
         "unmatched: rank 1 never completes its MPI_Irecv from rank 0 with tag 0"},
        {"Put comm=3 to=1; Finalize | Finalize",
         "unmatched: rank 0 never completes its MPI_Put at rank 1 with a fence, an unlock or "
         "MPI_Win_complete"},
        {"Barrier; exit | Barrier; Finalize; exit",
         "unmatched: rank 0 exits without calling MPI_Finalize"},
        {"Send to=1; Recv from=1; Finalize | Send to=0; Recv from=0; Finalize",
         "needs_buffering: it finishes only because a send is buffered: rank 0 sends tag 0 to rank "
         "1 with MPI_Send, while rank 1 sends tag 0 to rank 0 with MPI_Send [0 MPI_Send 1] [1 "
         "MPI_Send 101]"},
        {"Barrier times=3000; Isend to=1; Wait; Barrier; Finalize | Barrier times=3001; Recv "
         "from=0; Finalize",
         "needs_buffering: it finishes only because a send is buffered: rank 0 sends tag 0 to rank "
         "1 with MPI_Isend, while rank 1 waits in MPI_Barrier for rank 0"},
        {"Barrier ... | Init",
         "stuck: the launch was killed here: rank 1 is outside MPI after MPI_Init; rank 0 waits in "
         "MPI_Barrier on MPI_COMM_WORLD for rank 1"},
        {"Init; refused | Barrier ...",
         "invalid_argument: MPI refuses MPI_Send on rank 0: the buffer at an address is odd"},
        {"alone; Init; Finalize | alone; Init; Finalize",
         "wrong_launcher: the launcher started 2 processes, and each saw a world of 1: it does not "
         "belong to the program's MPI library"},
        {"Recv from=1 ... | Recv from=0 ...",
         "deadlock: rank 0 waits for tag 0 from rank 1, which waits for tag 0 from rank 0"},
    };
    check_cases(cases, G_N_ELEMENTS(cases), LAUNCH_ENDED);
}

static void test_correct_or_unproven_is_left_alone(void)
{
    static const LaunchCase cases[] = {
        {"Send to=1 n=2; Finalize | Recv from=0 n=9 type=INT32_T; Finalize", ""},
        {"Send to=1 n=2; Finalize | Recv from=0 n=8 type=BYTE; Finalize", ""},
        {"Send to=1 n=0; Finalize | Recv from=0 type=FLOAT; Finalize", ""},
        {"Send to=1; Finalize | Recv from=0 type=IF; Finalize", ""},
        {"Bcast type=IF n=2; Finalize | Bcast type=IFIF; Finalize", ""},
        {"Gatherv n=2 rn=6; Finalize | Gatherv n=4; Finalize", ""},
        {"Send to=1 times=2; Finalize | Irecv from=0 n=4 at=64; Irecv from=0 n=4 at=68; Waitall; "
         "Finalize",
         ""},
        {"Send to=1 times=2; Finalize | Irecv from=0 at=64 times=2; Waitall; Finalize", ""},
        {"Send to=1; Barrier; Finalize | Irecv from=0; Request_free; Barrier; Finalize", ""},
        {"Send to=1; Recv from=1; Finalize | Recv from=0; Send to=0; Finalize", ""},
        {"Sendrecv to=1 from=1; Finalize | Sendrecv to=0 from=0; Finalize", ""},
        {"Bsend to=1; Recv from=1; Finalize | Bsend to=0; Recv from=0; Finalize", ""},
        {"Irecv from=1; Send to=1; Wait; Finalize | Irecv from=0; Send to=0; Wait; Finalize", ""},
        {"Send to=1; Bcast root=1; Finalize | Bcast root=1; Recv from=0; Finalize", ""},
        /* Without buffering these would have taken another course. */
        {"Isend to=1; Test; Recv from=1; Finalize | Isend to=0; Test; Recv from=0; Finalize", ""},
        {"Recv from=2 any; Recv from=1 any; Finalize | Send to=0; Send to=2; Finalize | Recv "
         "from=1; Send to=0; Finalize",
         ""},
        {"Send to=1 tag=1; Send to=1; Finalize | Iprobe from=0; Recv from=0; Recv from=0 tag=1; "
         "Finalize",
         ""},
        {"Send to=1; Finalize | Finalize; gap", ""},
        {"Send to=1; Finalize | unseen", ""},
        {"Send to=1; Barrier ... | Init; crash", ""},
        {"alone; Init; Finalize | unseen", ""},
    };
    check_cases(cases, G_N_ELEMENTS(cases), LAUNCH_ENDED);
}

/* The benchmark runs this with -m perf, which fills the ring of every rank. */
static void test_many_ranks(void)
{
    int times = g_test_perf() ? RECORD_CALLS / 2 : 2;
    g_autoptr(GString) script = g_string_new(NULL);

    for (int rank = 0; rank < 256; rank++)
        g_string_append_printf(
            script, "%sSendrecv to=%d from=%d times=%d; Allreduce times=%d; Recv from=%d ...",
            rank ? "|" : "", (rank + 255) % 256, (rank + 1) % 256, times, times, (rank + 1) % 256);
    g_autoptr(LaunchSet) set = launch_scene(script->str);
    g_autofree char *text = diagnose(set, LAUNCH_ENDED, NULL, FALSE);
    g_assert_true(g_str_has_suffix(text, "and so on in a circle of 256 ranks"));
}

static void test_a_library_call_is_named(void)
{
    g_autoptr(LaunchSet) set = launch_scene("Allreduce ... | Finalize");
    g_autofree char *text = diagnose(set, LAUNCH_RUNNING, "H5Dwrite", FALSE);

    g_assert_true(g_str_has_prefix(text, "deadlock: rank 0 waits in H5Dwrite (MPI_Allreduce) on"));
}

static void test_last_calls(void)
{
    g_autoptr(LaunchSet) set =
        launch_scene("Barrier times=3000; Reduce n=2; Recv from=-1 tag=4 ...");
    const Launch *launch = launch_set_launches(set)->pdata[0];
    g_autoptr(GPtrArray) calls = launch_rank_last_calls(launch->ranks->pdata[0], 2);
    const LaunchCall *reduce = calls->pdata[0], *receive = calls->pdata[1];

    g_assert_cmpstr(reduce->arguments, ==, "2 MPI_INT, MPI_SUM, root 0, on MPI_COMM_WORLD");
    g_assert_cmpstr(receive->arguments, ==, "from any rank, tag 4, 1 MPI_INT, on MPI_COMM_WORLD");
    g_assert_true(reduce->returned && !receive->returned);
}

static void add_started(LaunchSet *set, GBytes *record, gint64 started_us, const char *launch)
{
    gsize length = g_bytes_get_size(record);
    g_autofree RecordHead *head = memcpy(g_malloc(length), g_bytes_get_data(record, NULL), length);
    g_autofree char *name = g_strdup_printf("%" G_GINT64_FORMAT, started_us);

    head->started_us = started_us;
    g_strlcpy(head->launch, launch, sizeof head->launch);
    g_assert_true(launch_set_add(set, name, head, length));
}

static void test_ranks_are_grouped(void)
{
    g_autoptr(GPtrArray) pair = launch_scene_records("Finalize | Finalize");
    g_autoptr(GPtrArray) serial = launch_scene_records("alone; Finalize | alone; Finalize");
    g_autoptr(LaunchSet) set = launch_set_new();

    /* Two at once; the first name used again; and a serial child of each rank of the second. */
    for (int rank = 0; rank < 2; rank++) {
        add_started(set, pair->pdata[rank], 10 + 2 * rank, "a");
        add_started(set, pair->pdata[rank], 11 + 2 * rank, "b");
        add_started(set, pair->pdata[rank], 21 - rank, "a");
        add_started(set, serial->pdata[rank], 30 + rank, "b");
    }
    const GPtrArray *launches = launch_set_launches(set);
    g_assert_cmpuint(launches->len, ==, 4);
    for (guint i = 0; i < launches->len; i++)
        g_assert_cmpuint(((const Launch *)launches->pdata[i])->ranks->len, ==, 2);
    g_autofree char *text = diagnose(set, LAUNCH_ENDED, NULL, FALSE);
    g_assert_cmpstr(text, ==, "");
}

static void test_damage(void)
{
    g_autoptr(GPtrArray) records = launch_scene_records(
        "Irecv from=1; Send to=1; Gather; Waitall ... | Recv from=0; Gather; Barrier ...");
    g_autoptr(LaunchSet) set = launch_set_new();
    gsize length = g_bytes_get_size(records->pdata[0]);
    g_autofree char *bytes = g_malloc0(length + 1);

    launch_set_add(set, "1", g_bytes_get_data(records->pdata[1], NULL),
                   g_bytes_get_size(records->pdata[1]));
    memcpy(bytes, g_bytes_get_data(records->pdata[0], NULL), length);
    for (gsize cut = 0; cut <= length + 1; cut += cut < length - 8 ? 7 : 1) {
        g_assert_cmpint(launch_set_add(set, "0", bytes, cut), ==, cut == length);
        g_autofree char *text = diagnose(set, LAUNCH_RUNNING, NULL, FALSE);
        g_assert_cmpint(*text != '\0', ==, cut == length);
    }
    for (gsize at = 0; at < length; at++) {
        bytes[at] = (char)~bytes[at];
        launch_set_add(set, "0", bytes, length);
        g_autofree char *text = diagnose(set, LAUNCH_TIMED_OUT, NULL, TRUE);
        g_assert_true(text_is_clean(text, -1));
        bytes[at] = (char)~bytes[at];
    }
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/launch/deadlocks", test_deadlocks);
    g_test_add_func("/launch/what-may-go-on", test_what_may_go_on_is_no_deadlock);
    g_test_add_func("/launch/time-outs", test_time_outs);
    g_test_add_func("/launch/errors-that-pass", test_errors_that_pass);
    g_test_add_func("/launch/left-alone", test_correct_or_unproven_is_left_alone);
    g_test_add_func("/launch/many-ranks", test_many_ranks);
    g_test_add_func("/launch/library-call", test_a_library_call_is_named);
    g_test_add_func("/launch/last-calls", test_last_calls);
    g_test_add_func("/launch/grouping", test_ranks_are_grouped);
    g_test_add_func("/launch/damage", test_damage);
    return g_test_run();
}
