/* mpitally parse: any log to per-test results, with no configuration. */
#include "bot/cli/parse/parse.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "bot/cli/cli.h"
#include "bot/config/config.h"
#include "bot/report/markdown/suite.h"
#include "mpitally/junit.h"
#include "mpitally/util/error.h"
#include "mpitally/util/files.h"

#define UNSET G_MININT

static struct {
    char *format;
    char *junit;
    char *markdown;
    char *name;
    int exit_code;
    int ranks;
    gboolean no_record;
    char *mpi_errors;
} flags = {.exit_code = UNSET, .ranks = UNSET};

static const GOptionEntry options[] = {
    {"format", 'f', 0, G_OPTION_ARG_FILENAME, &flags.format,
     "The harness that wrote the log, or several: ctest,pytest (default: detect it)", "NAME"},
    {"exit-code", 0, 0, G_OPTION_ARG_INT, &flags.exit_code,
     "The exit status of the command that wrote the log", "N"},
    {"ranks", 0, 0, G_OPTION_ARG_INT, &flags.ranks, "How many ranks wrote to the log", "N"},
    {"junit", 0, 0, G_OPTION_ARG_FILENAME, &flags.junit,
     "Write JUnit XML to FILE, or with - to standard output", "FILE"},
    {"markdown", 0, 0, G_OPTION_ARG_FILENAME, &flags.markdown,
     "Write the answer as Markdown to FILE, or with - to standard output", "FILE"},
    {"name", 0, 0, G_OPTION_ARG_FILENAME, &flags.name,
     "The suite's name in those files (default: the format's)", "NAME"},
    {"no-record", 0, 0, G_OPTION_ARG_NONE, &flags.no_record,
     "Run COMMAND without the recorder, which explains MPI hangs and crashes", NULL},
    {"mpi-errors", 0, 0, G_OPTION_ARG_FILENAME, &flags.mpi_errors,
     "Diagnoses of tests that pass: report (default), block or ignore", "WHAT"},
    {0}};

static gboolean is_builtin_format(const char *name)
{
    g_autofree char *lower = g_ascii_strdown(name, -1);

    return strcmp(name, "auto") == 0 || strchr(name, ',') ||
           g_strv_contains(parser_formats(), lower);
}

/* Only a name that is not built in needs the configuration. */
static gboolean choose_format(const Cli *cli, Config **config, ParserOptions *chosen,
                              GError **error)
{
    g_autoptr(GError) unread = NULL;

    chosen->format = flags.format;
    if (flags.format && !is_builtin_format(flags.format)) {
        *config = config_load(cli->config_path, &unread);
        chosen->custom = *config ? config_find_format(*config, flags.format) : NULL;
    }
    g_autoptr(GError) unknown = NULL;
    g_autoptr(Parser) trial = parser_new(chosen, &unknown);
    if (trial)
        return TRUE;
    if (unread)
        return error_input(error, "%s\nA site's own formats could not be read: %s",
                           unknown->message, unread->message);
    return error_input(error, "%s", unknown->message);
}

static gboolean is_stdout(const char *path)
{
    return g_strcmp0(path, "-") == 0;
}

static gboolean check_flags(const Cli *cli, GError **error)
{
    if (flags.ranks != UNSET && flags.ranks < 1)
        return error_input(error, "--ranks must be 1 or more");
    if (cli->tail && !cli->tail[0])
        return error_input(error, "a command must follow \"--\"");
    if (cli->tail && flags.exit_code != UNSET)
        return error_input(error, "--exit-code is for a saved log; a command has its own");
    if (cli->json && is_stdout(flags.junit))
        return error_input(error, "--json and \"--junit -\" both need standard output");
    if (cli->json && is_stdout(flags.markdown))
        return error_input(error, "--json and \"--markdown -\" both need standard output");
    if (g_strcmp0(flags.junit, "") == 0 || g_strcmp0(flags.markdown, "") == 0)
        return error_input(error, "--junit and --markdown need a file's name, not an empty one");
    if (flags.junit && g_strcmp0(flags.junit, flags.markdown) == 0)
        return error_input(error, "--junit and --markdown need a file each");
    if (!cli->tail && cli->arg_count == 0 && isatty(STDIN_FILENO))
        return error_input(error, "give a FILE, a log on standard input, or \"-- COMMAND\"");
    return TRUE;
}

/* Whether a report goes through something, such as /dev/stdout, and does not replace it. */
static gboolean is_stream(const char *path)
{
    struct stat status;

    return is_stdout(path) || g_str_has_prefix(path, "/dev/std") ||
           (stat(path, &status) == 0 && !S_ISREG(status.st_mode));
}

/* Done first, so that however this run fails, Jenkins cannot take the last one's report. */
static gboolean remove_old_report(const Cli *cli, const char *option, const char *path,
                                  GError **error)
{
    struct stat old;
    struct stat input;

    if (!path || is_stream(path))
        return TRUE;

    gboolean exists = stat(path, &old) == 0;
    for (int i = 0; i <= cli->arg_count; i++) {
        const char *name = cli->args[i];
        if (g_strcmp0(name, path) == 0 ||
            (exists && (name ? stat(name, &input) : fstat(STDIN_FILENO, &input)) == 0 &&
             input.st_dev == old.st_dev && input.st_ino == old.st_ino))
            return error_input(error, "%s %s would overwrite an input", option, path);
    }
    return !exists || unlink(path) == 0 || error_errno(error, "cannot remove %s", path);
}

static const char *name_of(const Suite *suite)
{
    return flags.name ? flags.name : suite->format;
}

static gboolean write_junit(const Suite *suite, FILE *out, GError **error)
{
    return junit_write(suite, &(JunitOptions){.name = name_of(suite), .seconds = -1}, out, error);
}

static gboolean write_markdown(const Suite *suite, FILE *out, GError **error)
{
    /* In an answer, "unknown" would read as the verdict. */
    gboolean is_nameless = !flags.name && strcmp(suite->format, "unknown") == 0;
    g_autofree char *text = markdown_of_suite(suite, is_nameless ? "log" : name_of(suite));

    return fputs(text, out) >= 0 || error_errno(error, "cannot write %s", flags.markdown);
}

/* path may be NULL. */
static gboolean write_report(const char *path, gboolean (*writer)(const Suite *, FILE *, GError **),
                             const Suite *suite, GError **error)
{
    if (!path)
        return TRUE;
    if (is_stdout(path))
        return writer(suite, stdout, error);
    if (is_stream(path)) {
        g_autoptr(FILE) out = fopen(path, "ae");
        if (!out)
            return error_input(error, "cannot write %s: %s", path, g_strerror(errno));
        return writer(suite, out, error) &&
               (fflush(out) == 0 || error_errno(error, "cannot write %s", path));
    }
    g_autofree char *folder = g_path_get_dirname(path);
    g_autoptr(NewFile) file = files_make_dir(folder, error) ? new_file_open(path, error) : NULL;
    return file && writer(suite, file->stream, error) && new_file_commit(file, error);
}

static Suite *read_command(const Cli *cli, const ParserOptions *chosen, int copy_fd, GError **error)
{
    MpiErrors mode = MPI_ERRORS_REPORT;

    while (flags.mpi_errors && g_strcmp0(flags.mpi_errors, mpi_errors_names[mode]) != 0) {
        if (!mpi_errors_names[++mode]) {
            error_input(error, "--mpi-errors must be report, block or ignore");
            return NULL;
        }
    }
    g_autoptr(LocalRecorder) recorder = flags.no_record ? NULL : local_recorder_start(mode);
    Suite *suite = parse_read_command(cli->tail, cli->args, chosen, copy_fd, recorder, error);
    if (suite && recorder)
        local_recorder_explain(recorder, suite);
    return suite;
}

static ExitStatus parse_run(const Cli *cli, GError **error)
{
    static char dash[] = "-";
    g_autoptr(Config) config = NULL;
    gboolean stdout_taken = cli->json || is_stdout(flags.junit) || is_stdout(flags.markdown);
    ParserOptions chosen = {.ranks = MAX(flags.ranks, 0), .all_ranks_write = flags.ranks > 0};
    const ParserEnd end = {.exit_known = flags.exit_code != UNSET,
                           .exit_code = flags.exit_code != UNSET ? flags.exit_code : 0};

    if (!remove_old_report(cli, "--junit", flags.junit, error) ||
        !remove_old_report(cli, "--markdown", flags.markdown, error) || !check_flags(cli, error) ||
        !choose_format(cli, &config, &chosen, error))
        return EXIT_USAGE;

    int copy_fd = stdout_taken ? STDERR_FILENO : STDOUT_FILENO;
    g_autoptr(Suite) suite =
        cli->tail ? read_command(cli, &chosen, copy_fd, error)
                  : parse_read_files(cli->arg_count ? cli->args : (char *[]){dash, NULL}, &chosen,
                                     &end, error);
    if (!suite || !write_report(flags.junit, write_junit, suite, error) ||
        !write_report(flags.markdown, write_markdown, suite, error))
        return EXIT_USAGE;

    gboolean ok = suite_ok(suite);
    if (cli->json)
        suite_write_json(suite, stdout);
    else
        parse_print_summary(suite, ok, stdout_taken ? stderr : stdout);
    return ok ? EXIT_FINE : EXIT_TESTS;
}

const CliCommand cli_parse = {
    .name = "parse",
    .usage = "[FILE...] [-- COMMAND...]",
    .summary = "Turn any test log into per-test results",
    .details =
        "Reads the files, or standard input, or the output of COMMAND, which it passes on (to\n"
        "standard error with --json). With both, the files are reports that COMMAND must write.\n"
        "Several files make one report; of a folder, the ranks' files and reports are read.\n"
        "COMMAND's MPI launches are recorded: a deadlock is explained and ended within seconds.\n\n"
        "Formats: automake, ctest, gtest, hdf5, junit, meson, mpich, petsc, pytest, tap, "
        "unittest,\n"
        "and the site's own from the configuration.\n\n"
        "Exits 0 only if the harness finished and all is well, 1 if not, and 2 on bad input.\n\n"
        "Examples:\n"
        "  mpitally parse --junit results.xml -- make check\n"
        "  mpitally parse --markdown \"$GITHUB_STEP_SUMMARY\" -- ctest --output-on-failure\n"
        "  mpitally parse --exit-code 1 --ranks 4 console.log.gz\n"
        "  mpitally parse out.xml -- ctest --output-junit out.xml\n",
    .shared = CLI_CONFIG | CLI_JSON,
    .max_args = -1,
    .takes_tail = TRUE,
    .options = options,
    .run = parse_run,
};
