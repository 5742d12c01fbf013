/* Makes an invocation's tests: one from its exit status, or those that its harness printed, or
 * those in its reports. */
#include <string.h>

#include "mpitally/util/text.h"
#include "runner/journal/invocation.h"
#include "runner/journal/join_reports.h"

/* How much of a log is searched for the line that tells why. */
#define SEARCHED_BYTES ((gsize)4 * 1024 * 1024)

Test *suite_first_failure(const Suite *suite)
{
    for (guint i = 0; i < suite->tests->len; i++) {
        Test *test = suite->tests->pdata[i];

        if (test_status_is_bad(test->status))
            return test;
    }
    return NULL;
}

/* For a failure whose output is the whole log's. */
static void summarize_log(Evidence *evidence, LogWriter *log, const char *key, gint64 from)
{
    if (!evidence->output || !output_is_cut(evidence->output))
        return;
    g_free(evidence->summary);
    evidence->summary = log_writer_summary(log, key, from);
}

const char *evidence_from_log(Evidence *evidence, LogWriter *log, const char *key, gint64 from)
{
    g_autofree char *text = log_writer_excerpt(log, key, -1, from, SEARCHED_BYTES);

    evidence_from_output(evidence, text, strlen(text));
    if (!evidence->output && *text)
        evidence->output = log_writer_excerpt(log, key, -1, from, RESULT_MAX_OUTPUT_BYTES);
    summarize_log(evidence, log, key, from);
    return host_fault_find(text, strlen(text));
}

static void note_host_fault(Suite *suite, const char *kind)
{
    if (!suite->host_fault)
        suite->host_fault = g_strdup(kind);
}

/* Open MPI 4 often loses its message about a call that it refused. The stack that it prints at our
 * request names the call, and the exit status is the error's class. Returns NULL if there is none.
 */
static char *describe_refusal(const char *output, int exit_code)
{
    static const char *const classes[] = {
        NULL,   "BUFFER", "COUNT", "TYPE",     "TAG",  "COMM", "RANK",    "REQUEST",
        "ROOT", "GROUP",  "OP",    "TOPOLOGY", "DIMS", "ARG",  "UNKNOWN", "TRUNCATE"};
    const char *handler = strstr(output, "(ompi_mpi_errors_are_fatal_");
    const char *call = handler ? strstr(handler, "MPI_") : NULL;

    if (!call || exit_code <= 0 || exit_code >= (int)G_N_ELEMENTS(classes))
        return NULL;
    return g_strdup_printf("%.*s: MPI_ERR_%s",
                           (int)strspn(call, G_CSET_A_2_Z G_CSET_a_2_z G_CSET_DIGITS "_"), call,
                           classes[exit_code]);
}

/* The culprit's own words tell more than the launcher's, or those of ranks that it took along.
 * Returns the kind of host fault that the output looks like, or NULL. */
static const char *explain(Invocation *invocation, const ExitSummary *summary, Evidence *evidence)
{
    LogWriter *log = invocation->options->log;

    if (summary->says_all)
        evidence->message = g_strdup(summary->message);
    if (summary->culprits && invocation->options->is_test) {
        int rank = g_array_index(summary->culprits, int, 0);
        g_autofree char *own = log_writer_excerpt(log, invocation->key, rank, 0, SEARCHED_BYTES);
        g_autofree char *all =
            log_writer_excerpt(log, invocation->key, -1, invocation->log_start, SEARCHED_BYTES);
        /* Open MPI 4 has the launcher say why it refused a call. */
        const char *refusal = strstr(all, "*** An error occurred in ");

        if (!evidence->message)
            evidence->message = describe_refusal(own, summary->exit_code);
        if (refusal && !strstr(own, "*** An error occurred in "))
            evidence_from_output(evidence, refusal, strlen(refusal));
        evidence_from_output(evidence, own, strlen(own));
        if (!evidence->message)
            evidence->message = g_strdup(summary->message);
    }
    const char *fault = evidence_from_log(evidence, log, invocation->key, invocation->log_start);
    if (!invocation->options->ranks && !summary->culprits)
        evidence_blame_from_launcher(evidence);
    if (!evidence->message)
        evidence->message = g_strdup(summary->message);
    evidence->cause = g_strdup(summary->cause);
    evidence->exit_code = invocation->exits.stop ? 0 : summary->exit_code;
    return fault;
}

/* A message that names no place may be just the last line that was printed. */
static void add_how_it_ended(const Invocation *invocation, const ExitSummary *summary,
                             Evidence *evidence)
{
    if (evidence->file || !invocation->options->is_test ||
        strcmp(evidence->message, summary->message) == 0)
        return;
    g_autofree char *said = evidence->message;
    evidence->message =
        g_strdup_printf("%s (%sexit status %d)", said,
                        invocation->exits.aborted ? "MPI_Abort, " : "", summary->exit_code);
}

static Test *add_exit_test(Invocation *invocation, const ExitSummary *summary, const char *stacks,
                           Suite *suite)
{
    const SuiteSpec *spec = invocation->options->suite;
    const char *slash = spec->run ? NULL : strrchr(invocation->name, '/');
    /* The folder keeps its slash, so that the test's id is its path. */
    g_autofree char *group =
        slash ? g_strndup(invocation->name, slash - invocation->name + 1) : NULL;
    const char *name = spec->run ? spec->name : slash ? slash + 1 : invocation->name;
    TestStatus status = !summary->exit_code                      ? TEST_PASSED
                        : summary->cause                         ? TEST_ERROR
                        : summary->exit_code == 77 && !spec->run ? TEST_SKIPPED
                                                                 : TEST_FAILED;
    Test *test = suite_add(suite, group, name, status);

    const char *fault =
        status == TEST_PASSED ? NULL : explain(invocation, summary, test_evidence(test));
    if (test_status_is_bad(status)) {
        add_how_it_ended(invocation, summary, test->evidence);
        test->evidence->stacks = g_strdup(stacks);
        if (summary->culprits)
            test->evidence->ranks_failed = g_array_ref(summary->culprits);
        note_host_fault(suite, fault);
    }
    if (invocation->shown && shown_output_check(invocation->shown, test))
        evidence_from_log(test->evidence, invocation->options->log, invocation->key,
                          invocation->log_start);
    if (invocation->key && invocation->has_output)
        test_evidence(test)->log = g_strdup(invocation->key);
    return test;
}

static void hint_at_formats(Test *test)
{
    Evidence *evidence = test_evidence(test);

    g_free(evidence->message);
    evidence->message = g_strdup("the output is in no known format, so no test was counted; name "
                                 "the JUnit files in `reports`, or use `format: exit` to make the "
                                 "command itself the test");
}

/* The log of "dir/name.sh 3 - what" is dir/name.sh.log or dir/name.log, below wherever make ran. */
static const TestLog *find_test_log(GHashTable *logs, const Test *test)
{
    g_autofree char *program = g_strndup(test->name, strcspn(test->name, " "));
    char *extension = strrchr(program, '.');
    const char *best = NULL;

    for (int pass = 0; pass < 2 && !best; pass++) {
        g_autofree char *path_stem = g_build_filename("/", test->group, program, NULL);
        g_autofree char *tail = g_strconcat(path_stem, ".log", NULL);
        GHashTableIter iter;
        gpointer path;

        for (g_hash_table_iter_init(&iter, logs); g_hash_table_iter_next(&iter, &path, NULL);) {
            if (g_str_has_suffix(path, tail) && (!best || strlen(path) < strlen(best)))
                best = path;
        }
        if (extension)
            *extension = '\0';
    }
    return best ? g_hash_table_lookup(logs, best) : NULL;
}

static void attach_test_log(GHashTable *logs, Test *test)
{
    const TestLog *log = find_test_log(logs, test);
    Evidence *evidence = test_evidence(test);

    if (log && (!evidence->output || evidence->stacks)) {
        g_free(evidence->output);
        g_free(evidence->summary);
        evidence->output = g_strdup(log->text);
        evidence->summary = g_strdup(log->summary);
        evidence_from_output(evidence, log->text, strlen(log->text));
        evidence_blame_from_launcher(evidence);
    }
}

static Suite *parse_output(Invocation *invocation, const ExitSummary *summary, const char *stacks)
{
    gboolean ran_several =
        invocation->exits.ranks && (invocation->exits.each[0].seen & RANK_SEVERAL_PROGRAMS);
    ParserEnd end = {
        .exit_known = TRUE,
        .exit_code = summary->exit_code,
        .cause = summary->cause,
        .message =
            summary->cause || invocation->exits.aborted || ran_several ? summary->message : NULL,
        .stacks = stacks,
        .culprits = summary->culprits,
        .all_folders_ran = invocation->script_end.all_folders_ran,
        .searches_test_logs = invocation->shown && shown_output_has_logs(invocation->shown),
        .tests_optional = invocation->reported != NULL,
    };
    Suite *suite = invocation->parser_error
                       ? NULL
                       : parser_finish(invocation->parser, &end, &invocation->parser_error);

    if (!suite) {
        suite = suite_new("unknown");
        /* The reports may still tell all. */
        if (!invocation->has_report || summary->exit_code)
            suite_add_problem(suite, "(output)", "format", invocation->parser_error->message);
    }
    if (end.searches_test_logs && parser_format_traits(suite->format)->has_test_logs)
        shown_output_check_logs(invocation->shown, suite);
    for (guint i = 0; i < suite->tests->len; i++) {
        Test *test = suite->tests->pdata[i];

        if (!test_status_is_bad(test->status))
            continue;
        if (!summary->exit_code && strcmp(suite->format, "unknown") == 0 &&
            strcmp(test->name, "(no tests)") == 0)
            hint_at_formats(test);
        if (invocation->key && invocation->has_output && !test_evidence(test)->log)
            test->evidence->log = g_strdup(invocation->key);
        if (invocation->test_logs && parser_format_traits(suite->format)->has_test_logs)
            attach_test_log(invocation->test_logs, test);
        /* The launcher's own words, which no parser has seen. */
        if (test_is_synthetic(test) && invocation->options->ranks)
            note_host_fault(suite, evidence_from_log(test_evidence(test), invocation->options->log,
                                                     invocation->key, invocation->log_start));
        else if (test_is_synthetic(test))
            summarize_log(test_evidence(test), invocation->options->log, invocation->key,
                          invocation->log_start);
    }
    return suite;
}

static void add_script_tests(Invocation *invocation, const ExitSummary *summary, const char *stacks,
                             float seconds, Suite *suite)
{
    Suite *own;

    if (invocation->parser || invocation->parser_error) {
        own = parse_output(invocation, summary, stacks);
    } else {
        own = suite_new(FORMAT_EXIT);
        own->finished = !summary->cause;
        add_exit_test(invocation, summary, stacks, own)->seconds = seconds;
    }
    if (invocation->has_report)
        own = join_reports(g_steal_pointer(&invocation->reported), own, summary->exit_code,
                           summary->cause != NULL);
    else if (invocation->reported)
        suite_merge(own, g_steal_pointer(&invocation->reported));
    if (invocation->notes) {
        g_autofree char *message = stop_message(STOP_PROGRAM_TIMEOUT, invocation->options);
        test_notes_apply(invocation->notes, own, message);
    }
    /* The last line of defence: whatever a parser made of it, this did not pass. */
    if (summary->exit_code && !suite_first_failure(own))
        suite_add_problem(own, "(exit status)", "exit", summary->message);
    own->exit_code = summary->exit_code;
    if (!suite_first_failure(own))
        g_clear_pointer(&own->cut_short, g_free);
    else if (!own->cut_short && invocation->options->is_test)
        own->cut_short =
            script_end_doubt(&invocation->script_end, invocation->options, own,
                             invocation->parser ? parser_make_failures(invocation->parser) : NULL);
    suite_merge(suite, own);
}

void invocation_add_tests(Invocation *invocation, const ExitSummary *summary, const char *stacks,
                          float seconds, Suite *suite)
{
    if (invocation->options->suite->run)
        add_script_tests(invocation, summary, stacks, seconds, suite);
    else
        add_exit_test(invocation, summary, stacks, suite)->seconds = seconds;
}
