/* Journals that real jobs wrote, and the ways in which ranks can end. */
#include <string.h>

#include "mpitally/util/files.h"
#include "runner/journal/invocation.h"

#define FOLDER "/var/tmp/lab/jobs/1/host"

typedef struct {
    const char *name;
    int ranks;
    const char *programs, *reports; /* without programs it is a script */
    const char *stacks;             /* of its last error */
} Sample;

static const Sample samples[] = {
    {"programs", 2, "t/*", "", "rank 0  MPI_Barrier  ranks.c:26\nrank 1  MPI_Recv     ranks.c:25"},
    {"eu-stack", 2, "a.out", "",
     "rank 0  MPI_Barrier  wait.c:14\nrank 1  not in MPI   wait_for_input (wait.c:5)"},
    {"gdb", 2, "a.out", "",
     "rank 0  MPI_Barrier  wait.c:14\nrank 1  not in MPI   wait_for_input (wait.c:5)"},
    {"stripped", 2, "a.out", "", "rank 0  MPI_Barrier\nrank 1  not in MPI   pause"},
    {"tap", 2, "", "", NULL},
    {"reports", 0, "", "r.xml gone.xml", NULL},
};

static char *scratch;

static SuiteSpec *spec_of(const Sample *sample)
{
    SuiteSpec *spec = suite_spec_new("s");

    g_strfreev(spec->programs);
    g_strfreev(spec->reports);
    spec->programs = g_strsplit(sample->programs, " ", -1);
    spec->reports = g_strsplit(sample->reports, " ", -1);
    spec->run = *sample->programs ? NULL : g_strdup("script");
    return spec;
}

static GBytes *journal_of(const Sample *sample)
{
    g_autofree char *path = g_strdup_printf("tests/fixtures/journal/%s.journal", sample->name);
    char *bytes;
    gsize len;

    g_assert_true(g_file_get_contents(path, &bytes, &len, NULL));
    return g_bytes_new_take(bytes, len);
}

static Suite *read_journal(const Sample *sample, const char *bytes, gsize len, gsize chunk)
{
    SuiteSpec *spec = spec_of(sample);
    g_autoptr(LogWriter) log = log_writer_new(scratch, 1);
    JournalOptions options = {
        .suite = spec, .is_test = TRUE, .ranks = sample->ranks, .folder = FOLDER, .log = log};
    Journal *journal = journal_new(&options);

    for (gsize at = 0; at < len; at += chunk)
        g_assert_true(journal_feed(journal, bytes + at, MIN(chunk, len - at), NULL));
    Suite *suite = journal_finish(journal);
    journal_free(journal);
    suite_spec_free(spec);
    return suite;
}

static char *as_json(const Suite *suite)
{
    char *text;
    gsize len;
    FILE *out = open_memstream(&text, &len);

    suite_write_json(suite, out);
    fclose(out);
    return text;
}

static void test_sample(gconstpointer data)
{
    const Sample *sample = data;
    g_autoptr(GBytes) journal = journal_of(sample);
    gsize len;
    const char *bytes = g_bytes_get_data(journal, &len);
    g_autoptr(Suite) whole = read_journal(sample, bytes, len, len);
    g_autofree char *expected = as_json(whole);
    const char *stacks = NULL;

    for (guint i = 0; i < whole->tests->len; i++) {
        const Test *test = whole->tests->pdata[i];

        if (test->status == TEST_ERROR)
            stacks = test->evidence->stacks;
    }
    g_assert_cmpstr(stacks, ==, sample->stacks);
    for (gsize chunk = 1; chunk < len; chunk += 1 + chunk / 2) {
        g_autoptr(Suite) split = read_journal(sample, bytes, len, chunk);
        g_autofree char *found = as_json(split);

        g_assert_cmpstr(found, ==, expected);
    }
}

static void add_record(GString *journal, int type, int invocation, int rank, const char *body)
{
    unsigned char head[RECORD_HEAD_BYTES];

    record_encode(&(Record){type, invocation, rank, strlen(body)}, head);
    g_string_append(g_string_append_len(journal, (char *)head, sizeof head), body);
}

/* One program on two ranks, each given as "state code signal". */
static GString *two_ranks(const char *first, const char *second, const char *launcher)
{
    GString *journal = g_string_new(NULL);

    add_record(journal, RECORD_READY, 0, -1, "");
    add_record(journal, RECORD_PLANNED, 1, -1, "t/a");
    add_record(journal, RECORD_START, 1, -1, "");
    add_record(journal, RECORD_RANK, 1, 0, first);
    add_record(journal, RECORD_RANK, 1, 1, second);
    add_record(journal, RECORD_EXIT, 1, -1, launcher);
    add_record(journal, RECORD_DONE, 0, -1, "0");
    return journal;
}

static void test_the_worst_rank_decides(void)
{
    static const struct {
        const char *first, *second, *launcher;
        TestStatus status;
        const char *message;
    } cases[] = {
        {"2 0 0", "2 0 0", "0", TEST_PASSED, NULL},
        {"2 0 0", "2 77 0", "0", TEST_SKIPPED, "rank 1 exited with status 77"},
        {"2 77 0", "1 0 0", "77", TEST_SKIPPED, "rank 0 exited with status 77"},
        {"2 77 0", "2 143 15", "77", TEST_SKIPPED, "rank 0 exited with status 77"},
        {"2 77 0", "0 0 0", "77", TEST_ERROR, "rank 1 never ran"},
        {"2 0 0", "2 0 0", "77", TEST_FAILED, "the launcher exited with status 77"},
        {"2 77 0", "2 1 0", "77", TEST_FAILED, "rank 1 exited with status 1"},
        {"2 2 0", "2 0 0", "0", TEST_FAILED, "rank 0 exited with status 2"},
        {"2 1 0", "2 134 6", "15", TEST_ERROR, "rank 1 died of SIGABRT"},
        {"2 137 9", "2 3 0", "143", TEST_FAILED, "rank 1 exited with status 3"},
        {"2 137 9", "1 0 0", "9", TEST_ERROR, "rank 0 died of SIGKILL"},
        {"2 0 0", "2 0 0", "1", TEST_FAILED, "the launcher exited with status 1"},
        {"2 0 0", "0 0 0", "0", TEST_ERROR, "rank 1 never ran"},
        {"0 0 0", "0 0 0", "77", TEST_ERROR, "ranks 0,1 never ran"},
        {"2 0 0", "1 0 0", "0", TEST_ERROR,
         "rank 1 did not finish, though the launcher exited with 0"},
    };

    for (gsize i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(GString) journal = two_ranks(cases[i].first, cases[i].second, cases[i].launcher);
        g_autoptr(Suite) suite = read_journal(&samples[0], journal->str, journal->len, 1000);
        const Test *test = suite->tests->pdata[0];

        g_assert_cmpstr(test->evidence ? test->evidence->message : NULL, ==, cases[i].message);
        g_assert_cmpint(test->status, ==, cases[i].status);
    }
}

static void test_a_cut_journal_is_never_green(void)
{
    g_autoptr(GString) journal = two_ranks("2 0 0", "2 0 0", "0");

    for (gsize len = 0; len <= journal->len; len++) {
        g_autoptr(Suite) suite = read_journal(&samples[0], journal->str, len, 1000);

        g_assert_cmpint(suite_ok(suite), ==, len == journal->len);
        g_assert_cmpint(suite_first_failure(suite) == NULL, ==, len == journal->len);
    }
}

static void test_absent_stacks_are_explained(void)
{
    RankEnd each[] = {{.state = RANK_KILLED}, {.state = RANK_KILLED}, {.state = RANK_ENDED}};
    g_autofree char *stacks =
        stacks_group("process 0 a.out\nneither eu-stack nor gdb is installed\n"
                     "process 1 a.out\nptrace: Operation not permitted.\n",
                     &(ProcessExits){.ranks = 3, .each = each});

    g_assert_cmpstr(stacks, ==,
                    "rank 0  no stack: neither eu-stack nor gdb is installed\n"
                    "rank 1  no stack: tracing it is not permitted; see kernel.yama.ptrace_scope\n"
                    "rank 2  had exited with status 0");
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    scratch = g_dir_make_tmp("journal-XXXXXX", NULL);
    g_autofree char *logs = g_build_filename(scratch, "logs", "1", NULL);
    g_assert_true(files_make_dir(logs, NULL));

    for (gsize i = 0; i < G_N_ELEMENTS(samples); i++) {
        g_autofree char *path = g_strconcat("/journal/however-it-is-cut/", samples[i].name, NULL);
        g_test_add_data_func(path, &samples[i], test_sample);
    }
    g_test_add_func("/journal/the-worst-rank-decides", test_the_worst_rank_decides);
    g_test_add_func("/journal/a-cut-journal-is-never-green", test_a_cut_journal_is_never_green);
    g_test_add_func("/journal/absent-stacks-are-explained", test_absent_stacks_are_explained);
    int status = g_test_run();
    files_remove_tree(scratch, NULL);
    g_free(scratch);
    return status;
}
