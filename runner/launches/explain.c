/* Gives each test what its launches show. The harness's word on a test stands, but for a deadlock
 * that we ended, MPI_Abort with the status 0, ranks that a launcher killed without saying so, the
 * wrong launcher, a crash that a pipe or a pattern hid, and `mpi_errors: block`. A test that passed
 * although a rank aborted or exited badly may check just that. */
#include <signal.h>
#include <string.h>

#include "mpitally/util/text.h"
#include "runner/agent/protocol.h"
#include "runner/launches/internal.h"
#include "runner/recorder/ancestor.h"

#define MAX_DIAGNOSES 8
#define MAX_TEXT_CHARS 1000

typedef struct {
    const Recording *recording;
    Suite *suite;
    TestFinder *finder;
    const KeptLaunch *kept;
    FrameContext context;
    gboolean has_own_test; /* a test started the launch, rather than ran in it */
} Explainer;

static void set_text(char **field, const char *text)
{
    char *clean = text ? text_clean(text, -1) : NULL;

    g_free(*field);
    *field = clean;
}

static gboolean job_built_mpi(const Explainer *explainer)
{
    const RecordingOptions *options = &explainer->recording->options;
    const LaunchRank *first = explainer->kept->launch->ranks->pdata[0];

    if (options->builds_mpi)
        return TRUE;
    return options->folder && first->library && g_str_has_prefix(first->library, options->folder);
}

static Diagnosis *convert(const Explainer *explainer, const LaunchDiagnosis *found)
{
    g_autofree char *line = text_line(found->text, -1, MAX_TEXT_CHARS);
    gboolean in_library = found->calls_match && job_built_mpi(explainer);
    g_autofree char *text = g_strconcat(
        line, in_library ? "; the hang is in the MPI library that this job builds" : "", NULL);
    Diagnosis *diagnosis = diagnosis_new(launch_diagnosis_kind_name(found->kind), text);

    for (guint i = 0; i < found->calls->len; i++) {
        const LaunchDiagnosisCall *call = found->calls->pdata[i];
        DiagnosisCall *added =
            diagnosis_add_call(diagnosis, call->function, call->place.file, call->place.line);

        set_text(&added->library_call, call->place.library_call);
        g_array_append_vals(added->ranks, call->ranks->data, call->ranks->len);
    }
    return diagnosis;
}

/* Returns it, borrowed. A test that launches one program again and again has each only once. */
static const Diagnosis *add_diagnosis(const Explainer *explainer, Test *test,
                                      const LaunchDiagnosis *found, gboolean leads)
{
    Evidence *evidence = test_evidence(test);
    Diagnosis *diagnosis = convert(explainer, found);

    if (!evidence->diagnoses)
        evidence->diagnoses = g_ptr_array_new_with_free_func((GDestroyNotify)diagnosis_free);
    for (guint i = 0; i < evidence->diagnoses->len; i++) {
        const Diagnosis *other = evidence->diagnoses->pdata[i];

        if (strcmp(other->text, diagnosis->text) == 0 || (!leads && i + 1 >= MAX_DIAGNOSES)) {
            diagnosis_free(diagnosis);
            return other;
        }
    }
    g_ptr_array_insert(evidence->diagnoses, leads ? 0 : -1, diagnosis);
    return diagnosis;
}

static void take_place(Evidence *evidence, const Diagnosis *diagnosis)
{
    for (guint i = 0; i < diagnosis->calls->len; i++) {
        const DiagnosisCall *call = diagnosis->calls->pdata[i];

        if (call->file) {
            set_text(&evidence->file, call->file);
            evidence->line = call->line;
            return;
        }
    }
}

static int compare_ints(gconstpointer a, gconstpointer b)
{
    return (*(const int *)a > *(const int *)b) - (*(const int *)a < *(const int *)b);
}

static void take_ranks(Evidence *evidence, const Diagnosis *diagnosis)
{
    g_autoptr(GArray) all = g_array_new(FALSE, FALSE, sizeof(int));

    g_clear_pointer(&evidence->ranks_failed, g_array_unref);
    for (guint i = 0; i < diagnosis->calls->len; i++) {
        const GArray *ranks = ((DiagnosisCall *)diagnosis->calls->pdata[i])->ranks;

        g_array_append_vals(all, ranks->data, ranks->len);
    }
    g_array_sort(all, compare_ints);
    for (guint i = 0; i < all->len; i++) {
        if (!evidence->ranks_failed)
            evidence->ranks_failed = g_array_new(FALSE, FALSE, sizeof(int));
        if (!i || g_array_index(all, int, i) != g_array_index(all, int, i - 1))
            g_array_append_val(evidence->ranks_failed, g_array_index(all, int, i));
    }
}

/* Makes a diagnosis the reason why the test failed. */
static void fail_for(Test *test, const Diagnosis *diagnosis, TestStatus status, const char *cause)
{
    Evidence *evidence = test_evidence(test);

    test->status = status;
    set_text(&evidence->cause, cause);
    set_text(&evidence->message, diagnosis->text);
    take_place(evidence, diagnosis);
    take_ranks(evidence, diagnosis);
}

static void add_last_calls(Explainer *explainer, Test *test)
{
    Evidence *evidence = test_evidence(test);

    g_clear_pointer(&evidence->last_calls, g_ptr_array_unref);
    evidence->last_calls = last_calls_collect(explainer->kept->launch, &explainer->context);
}

/* Stands for a launch that belongs to no test which the output names. */
static Test *add_launch_test(Explainer *explainer, TestStatus status)
{
    const char *program = kept_launch_process(explainer->kept)->argv[0];
    g_autofree char *base = g_path_get_basename(program ? program : "a program");
    g_autofree char *line = text_line(g_strdelimit(base, "()", '_'), -1, 100);
    g_autofree char *name = g_strdup_printf("(launch of %s)", line);
    const GPtrArray *tests = explainer->suite->tests;
    Test *last = tests->len ? tests->pdata[tests->len - 1] : NULL;

    if (last && last->status == status && strcmp(last->name, name) == 0)
        return last;
    Test *test = suite_add_problem(explainer->suite, name, NULL, NULL);
    test->status = status;
    return test;
}

static Test *test_of_diagnosis(Explainer *explainer, const LaunchDiagnosis *found)
{
    guint counts[TEST_STATUS_COUNT];

    for (guint i = 0; i < found->calls->len; i++) {
        const LaunchDiagnosisCall *call = found->calls->pdata[i];
        Test *test = test_finder_by_call(explainer->finder, call->test, call->place.function);

        if (test)
            return test;
    }
    /* It must not be the one pass of a suite that has none. */
    suite_count(explainer->suite, counts);
    return add_launch_test(explainer, counts[TEST_PASSED] ? TEST_PASSED : TEST_SKIPPED);
}

/* For a launch whose ranks all came to their ends. own is its test, or NULL. */
static void explain_errors(Explainer *explainer, Test *own, const GPtrArray *found)
{
    MpiErrors mode = explainer->recording->options.mpi_errors;

    for (guint i = 0; i < found->len; i++) {
        if (mode == MPI_ERRORS_IGNORE && !(own && test_status_is_bad(own->status)))
            return;
        Test *test = own ? own : test_of_diagnosis(explainer, found->pdata[i]);
        if (test->status == TEST_XFAIL)
            continue;
        const Diagnosis *diagnosis = add_diagnosis(explainer, test, found->pdata[i], FALSE);
        if (!test->evidence->last_calls)
            add_last_calls(explainer, test);
        if (!test->evidence->file)
            take_place(test->evidence, diagnosis);
        if (mode == MPI_ERRORS_BLOCK && !test_status_is_bad(test->status))
            fail_for(test, diagnosis, TEST_FAILED, NULL);
    }
}

/* The tests that other ranks had gone on to. */
static void explain_later_tests(const GPtrArray *tests)
{
    const Test *first = tests->pdata[0];
    g_autofree char *id = test_id(first->group, first->name);
    g_autofree char *message =
        g_strdup_printf("never finished, since some ranks never left %s", id);

    for (guint i = 1; i < tests->len; i++) {
        Evidence *evidence = test_evidence(tests->pdata[i]);

        set_text(&evidence->cause, "killed");
        set_text(&evidence->message, message);
        g_clear_pointer(&evidence->ranks_failed, g_array_unref);
        g_clear_pointer(&evidence->stacks, g_free);
    }
}

/* The ranks that wait in another test than this one, or NULL where that is not known. */
static GArray *ranks_gone_on(Explainer *explainer, const Test *test, const LaunchDiagnosis *found)
{
    g_autoptr(GArray) ranks = g_array_new(FALSE, FALSE, sizeof(int));
    gboolean some_stayed = FALSE;

    for (guint i = 0; i < found->calls->len; i++) {
        const LaunchDiagnosisCall *call = found->calls->pdata[i];

        if (test_finder_by_call(explainer->finder, call->test, call->place.function) == test)
            some_stayed = TRUE;
        else
            g_array_append_vals(ranks, call->ranks->data, call->ranks->len);
    }
    g_array_sort(ranks, compare_ints);
    return some_stayed && ranks->len ? g_steal_pointer(&ranks) : NULL;
}

/* A rank that fails a test skips the rest of it, and waits in the next for ranks that wait for it.
 * That failure is then the news. Only where each rank has its own output has the harness named the
 * ranks; else the launcher has named those that it saw die first. */
static void explain_stranding(Explainer *explainer, Test *test, const LaunchDiagnosis *found)
{
    Evidence *evidence = test->evidence;

    test->status = TEST_FAILED;
    set_text(&evidence->cause, NULL);
    if (!explainer->recording->options.parses_ranks) {
        g_clear_pointer(&evidence->ranks_failed, g_array_unref);
        evidence->ranks_failed = ranks_gone_on(explainer, test, found);
    }
    if (!evidence->file)
        set_text(&evidence->message, "it failed on some ranks, which left the others waiting");
}

/* Whether the output has a traceback through the script that the ranks run. */
static gboolean shows_traceback_of_rank(const Explainer *explainer, const Test *test)
{
    const char *output = test->evidence->output ? test->evidence->output : "";

    for (char **word = kept_launch_process(explainer->kept)->argv; *word; word++) {
        g_autofree char *base = g_path_get_basename(*word);
        g_autofree char *frame = g_strconcat(base, "\", line ", NULL);

        if (g_str_has_suffix(base, ".py") && strstr(output, frame))
            return TRUE;
    }
    return FALSE;
}

/* A Python test that starts a launch fails where it looks at the status, which says nothing. */
static gboolean checks_status(const Explainer *explainer, const Test *test)
{
    const char *program = kept_launch_process(explainer->kept)->argv[0];

    if (!g_str_has_suffix(test->evidence->file ? test->evidence->file : "", ".py"))
        return FALSE;
    if (shows_traceback_of_rank(explainer, test))
        return FALSE;
    return explainer->has_own_test || !program || !strstr(program, "python");
}

static void explain_deadlock(Explainer *explainer, Test *test, const Diagnosis *diagnosis)
{
    Evidence *evidence = test->evidence;
    /* A check that failed before the hang, and printed its line, is the likely cause. */
    Evidence said = {0};

    if (evidence->file && !checks_status(explainer, test))
        evidence_copy(&said, evidence);
    fail_for(test, diagnosis, TEST_ERROR, "timeout");
    evidence->exit_code = 0;
    if (said.file) {
        set_text(&evidence->message, said.message);
        set_text(&evidence->file, said.file);
        evidence->line = said.line;
    }
    evidence_clear(&said);
    if (test_is_synthetic(test) && !g_str_has_prefix(test->name, "(launch"))
        suite_rename(explainer->suite, test, NULL, "(timeout)");
}

static void explain_hang(Explainer *explainer, const GPtrArray *tests, const LaunchDiagnosis *found)
{
    Test *test = tests->pdata[0];
    const Diagnosis *diagnosis = add_diagnosis(explainer, test, found, TRUE);
    Evidence *evidence = test->evidence;
    gboolean some_failed = explainer->recording->options.parses_ranks && evidence->ranks_failed;

    explain_later_tests(tests);
    if (found->kind == LAUNCH_DEADLOCK) {
        g_free(evidence->stacks);
        evidence->stacks = diagnosis_as_stacks(diagnosis);
    }
    if (tests->len > 1 && (evidence->file || some_failed))
        explain_stranding(explainer, test, found);
    else if (found->kind == LAUNCH_DEADLOCK)
        explain_deadlock(explainer, test, diagnosis);
    else if (!evidence->file)
        take_place(evidence, diagnosis);
}

static gboolean is_hang(const LaunchDiagnosis *found)
{
    return found && (found->kind == LAUNCH_DEADLOCK || found->kind == LAUNCH_STUCK);
}

static gboolean has_timed_out(const Test *test)
{
    return test->evidence && g_strcmp0(test->evidence->cause, "timeout") == 0;
}

static void explain_failure(Explainer *explainer, const GPtrArray *tests)
{
    const Launch *launch = explainer->kept->launch;
    const LaunchRank *fault = launch_first_failure(launch);
    Test *test = tests->pdata[0];
    gboolean timed_out = has_timed_out(test) && !explainer->kept->was_stopped;
    g_autoptr(GPtrArray) found = launch_diagnose(
        launch, timed_out ? LAUNCH_TIMED_OUT : LAUNCH_ENDED, frames_resolve, &explainer->context);
    /* Some libraries answer a time-out's SIGTERM with MPI_Abort. */
    gboolean died_first =
        fault_that_strands(launch) && !(timed_out && fault->ending == ENDING_ABORT);

    while (died_first && found->len && is_hang(found->pdata[0]))
        g_ptr_array_remove_index(found, 0);
    const LaunchDiagnosis *first = found->len ? found->pdata[0] : NULL;
    if (is_hang(first))
        explain_hang(explainer, tests, first);
    else if (fault)
        fault_explain(launch, fault, &explainer->context, test_evidence(test));
    if (fault && !is_hang(first) && !timed_out && explainer->has_own_test &&
        !explainer->recording->options.parses_ranks)
        fault_add_exits(launch, fault, test->evidence);
    for (guint i = 0; i < found->len; i++) {
        const Diagnosis *diagnosis = add_diagnosis(explainer, test, found->pdata[i], FALSE);

        if (i == 0 && first->kind == LAUNCH_INVALID_ARGUMENT)
            set_text(&test->evidence->message, diagnosis->text);
        if (!test->evidence->file)
            take_place(test->evidence, diagnosis);
    }
    add_last_calls(explainer, test);
}

static gboolean aborted_with_zero(const Launch *launch)
{
    const LaunchRank *fault = launch_first_failure(launch);

    return fault && fault->ending == ENDING_ABORT && fault->code % 256 == 0;
}

/* When a rank exits with 0 before MPI_Finalize, Hydra kills the others and exits with 0 itself. */
static const LaunchRank *killed_unsaid(const Explainer *explainer)
{
    const LaunchRank *killed = fault_cut_off(explainer->kept->launch);
    const char *id = kept_launch_variable(explainer->kept, ANCESTOR_VARIABLE);

    return killed && ancestors_launcher_succeeded(&explainer->recording->ancestors, id) ? killed
                                                                                        : NULL;
}

/* ctest, unlike other harnesses, reports an expected failure as a pass. */
static gboolean passed_unawares(const Explainer *explainer, const Test *own)
{
    const Recording *recording = explainer->recording;
    const char *id = kept_launch_variable(explainer->kept, ANCESTOR_VARIABLE);
    g_autoptr(GPtrArray) chain = ancestors_chain(&recording->ancestors, id);

    if (!own || own->status != TEST_PASSED || recording->options.mpi_errors == MPI_ERRORS_IGNORE)
        return FALSE;
    for (guint i = 0; i < chain->len; i++) {
        const Ancestor *ancestor = chain->pdata[i];

        if (ancestor->kind == ANCESTOR_CTEST_TEST &&
            test_lists_may_expect_failure(recording->test_lists, ancestor))
            return FALSE;
    }
    /* Some runtimes recover from a signal, so the launcher must have seen the failure too. */
    return ancestors_launcher_failed(&recording->ancestors, id);
}

/* Not SIGABRT, which is how a program gives up on purpose. */
static gboolean has_crashed(const LaunchRank *fault)
{
    return fault->ending == ENDING_SIGNAL && fault->code != SIGABRT;
}

/* own is the launch's test, or NULL. */
static void explain_bad_launch(Explainer *explainer, Test *own, const GPtrArray *found)
{
    const KeptLaunch *kept = explainer->kept;
    g_autoptr(GPtrArray) tests =
        own ? g_ptr_array_new() : test_finder_by_failure(explainer->finder, kept);

    if (own && own->status == TEST_XFAIL)
        return;
    if (own)
        g_ptr_array_add(tests, own);
    if (tests->len && test_status_is_bad(((Test *)tests->pdata[0])->status)) {
        explain_failure(explainer, tests);
        return;
    }
    if (own && own->status == TEST_SKIPPED && !kept->was_stopped)
        return;
    const LaunchRank *killed = killed_unsaid(explainer);
    if (!kept->was_stopped && !aborted_with_zero(kept->launch) && !killed) {
        const LaunchRank *fault = launch_first_failure(kept->launch);

        if (!fault || !passed_unawares(explainer, own))
            return;
        if (fault->ending == ENDING_REFUSED)
            explain_errors(explainer, own, found);
        if (!has_crashed(fault))
            return;
    }
    if (!own)
        g_ptr_array_add(tests, add_launch_test(explainer, TEST_FAILED));
    Test *test = tests->pdata[0];
    test->status = TEST_FAILED;
    set_text(&test_evidence(test)->message, NULL);
    explain_failure(explainer, tests);
    if (killed && !test->evidence->message)
        test->evidence->message = g_strdup_printf(
            "rank %d was killed before its end, though the launcher's status is 0", killed->rank);
}

/* A harness that reports a failure exits badly, and its launch is no worse for that. */
static gboolean came_to_its_end(const KeptLaunch *kept)
{
    for (guint i = 0; i < kept->launch->ranks->len; i++) {
        const LaunchRank *rank = kept->launch->ranks->pdata[i];

        if (rank->ending != ENDING_EXIT && !(rank->ending == ENDING_NONE && rank->finalized))
            return FALSE;
        if (!rank->finalized && rank->code != 0)
            return FALSE;
    }
    return TRUE;
}

/* Which ranks of such a program get to exit before they are killed is chance. */
static gboolean only_lacks_finalize(const Explainer *explainer)
{
    return killed_unsaid(explainer) &&
           fault_is_missing_finalize(explainer->kept->launch, &explainer->context);
}

static void explain_launch(Explainer *explainer)
{
    const KeptLaunch *kept = explainer->kept;
    Test *own = test_finder_by_launch(explainer->finder, kept);
    g_autoptr(GPtrArray) found =
        launch_diagnose(kept->launch, LAUNCH_ENDED, frames_resolve, &explainer->context);
    const LaunchDiagnosis *first = found->len ? found->pdata[0] : NULL;

    explainer->has_own_test = own != NULL;
    if (first && first->kind == LAUNCH_WRONG_LAUNCHER) {
        Test *test = own ? own : add_launch_test(explainer, TEST_ERROR);

        fail_for(test, add_diagnosis(explainer, test, first, TRUE), TEST_ERROR, "launcher");
    } else if (kept->ended_well || (!own && came_to_its_end(kept)) ||
               only_lacks_finalize(explainer)) {
        explain_errors(explainer, own, found);
    } else {
        explain_bad_launch(explainer, own, found);
    }
}

static void note_unrecorded(const Recording *recording, TestFinder *finder,
                            const Ancestor *launcher)
{
    if (launcher->kind != ANCESTOR_LAUNCHER || launcher->has_ranks)
        return;
    const Ancestor *parent = g_hash_table_lookup(recording->ancestors.by_id, launcher->parent_id);
    if (parent && parent->has_ranks)
        return;
    Test *test = test_finder_by_ancestor(finder, launcher->id, TRUE);
    if (!test && !recording->launch_count)
        test = test_finder_first_interrupted(finder);
    if (!test || !test_status_is_bad(test->status))
        return;
    Evidence *evidence = test_evidence(test);
    if (!evidence->file && !evidence->last_calls)
        set_text(&evidence->not_recorded,
                 "no rank was recorded: the program links MPI statically, runs without "
                 "LD_PRELOAD, or never reached MPI_Init");
}

void recording_explain(Recording *recording, const char *lookup, Suite *suite)
{
    gboolean ok = suite_ok(suite);

    if (!recording->kept->len && ok)
        return;
    g_autoptr(TestFinder) finder = test_finder_new(recording, suite);
    guint count = suite->tests->len;
    symbols_read(recording->symbols, lookup ? lookup : "");
    test_lists_read(recording->test_lists, lookup ? lookup : "");
    for (guint i = 0; i < recording->kept->len; i++) {
        const KeptLaunch *kept = recording->kept->pdata[i];

        explain_launch(&(Explainer){recording, suite, finder, kept,
                                    kept_launch_frame_context(kept, recording), FALSE});
    }
    for (guint i = 0; !ok && i < recording->ancestors.all->len; i++)
        note_unrecorded(recording, finder, recording->ancestors.all->pdata[i]);
    Test *interrupted = recording->is_absent ? test_finder_first_interrupted(finder) : NULL;
    if (interrupted)
        set_text(&interrupted->evidence->not_recorded,
                 "no rank was recorded: there is no " RECORDER_LIBRARY " beside the agent");
    if (!suite->finished && !recording->options.lists_unrun)
        unrun_add(recording, finder, suite);
    if (suite->tests->len > count || recording->kept->len)
        suite_number_repeats(suite);
}
