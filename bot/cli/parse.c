/* mpitally parse: any log to per-test results, with no configuration. */
#include "bot/cli/parse/parse.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "bot/cli/cli.h"
#include "bot/config/config.h"
#include "mpitally/junit.h"
#include "mpitally/util/error.h"
#include "mpitally/util/files.h"

#define UNSET G_MININT

static struct {
    char *format;
    char *junit;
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
    {"name", 0, 0, G_OPTION_ARG_FILENAME, &flags.name,
     "The suite's name in the JUnit file (default: the format's)", "NAME"},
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

static gboolean check_flags(const Cli *cli, GError **error)
{
    if (flags.ranks != UNSET && flags.ranks < 1)
        return error_input(error, "--ranks must be 1 or more");
    if (cli->tail && !cli->tail[0])
        return error_input(error, "a command must follow \"--\"");
    if (cli->tail && flags.exit_code != UNSET)
        return error_input(error, "--exit-code is for a saved log; a command has its own");
    if (cli->json && g_strcmp0(flags.junit, "-") == 0)
        return error_input(error, "--json and \"--junit -\" both need standard output");
    if (!cli->tail && cli->arg_count == 0 && isatty(STDIN_FILENO))
        return error_input(error, "give a FILE, a log on standard input, or \"-- COMMAND\"");
    return TRUE;
}

/* Whether --junit names something to write through, such as /dev/stdout, and not to replace. */
static gboolean junit_is_stream(void)
{
    struct stat status;

    return strcmp(flags.junit, "-") == 0 || g_str_has_prefix(flags.junit, "/dev/std") ||
           (stat(flags.junit, &status) == 0 && !S_ISREG(status.st_mode));
}

/* Done first, so that however this run fails, Jenkins cannot take the last one's report. */
static gboolean remove_old_junit(const Cli *cli, GError **error)
{
    struct stat old;
    struct stat input;

    if (!flags.junit || junit_is_stream())
        return TRUE;

    gboolean exists = stat(flags.junit, &old) == 0;
    for (int i = 0; i <= cli->arg_count; i++) {
        const char *name = cli->args[i];
        if (g_strcmp0(name, flags.junit) == 0 ||
            (exists && (name ? stat(name, &input) : fstat(STDIN_FILENO, &input)) == 0 &&
             input.st_dev == old.st_dev && input.st_ino == old.st_ino))
            return error_input(error, "--junit %s would overwrite an input", flags.junit);
    }
    return !exists || unlink(flags.junit) == 0 ||
           error_errno(error, "cannot remove %s", flags.junit);
}

static gboolean write_junit(const Suite *suite, GError **error)
{
    const JunitOptions junit = {.name = flags.name ? flags.name : suite->format, .seconds = -1};

    if (strcmp(flags.junit, "-") == 0)
        return junit_write(suite, &junit, stdout, error);
    if (junit_is_stream()) {
        g_autoptr(FILE) out = fopen(flags.junit, "ae");
        if (!out)
            return error_input(error, "cannot write %s: %s", flags.junit, g_strerror(errno));
        return junit_write(suite, &junit, out, error) &&
               (fflush(out) == 0 || error_errno(error, "cannot write %s", flags.junit));
    }
    g_autofree char *folder = g_path_get_dirname(flags.junit);
    g_autoptr(NewFile) file =
        files_make_dir(folder, error) ? new_file_open(flags.junit, error) : NULL;
    return file && junit_write(suite, &junit, file->stream, error) && new_file_commit(file, error);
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
    gboolean stdout_taken = cli->json || g_strcmp0(flags.junit, "-") == 0;
    ParserOptions chosen = {.ranks = MAX(flags.ranks, 0), .all_ranks_write = flags.ranks > 0};
    const ParserEnd end = {.exit_known = flags.exit_code != UNSET,
                           .exit_code = flags.exit_code != UNSET ? flags.exit_code : 0};

    if (!remove_old_junit(cli, error) || !check_flags(cli, error) ||
        !choose_format(cli, &config, &chosen, error))
        return EXIT_USAGE;

    int copy_fd = stdout_taken ? STDERR_FILENO : STDOUT_FILENO;
    g_autoptr(Suite) suite =
        cli->tail ? read_command(cli, &chosen, copy_fd, error)
                  : parse_read_files(cli->arg_count ? cli->args : (char *[]){dash, NULL}, &chosen,
                                     &end, error);
    if (!suite || (flags.junit && !write_junit(suite, error)))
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
        "Several files make one report; a folder stands for the ranks' files and reports in it.\n"
        "COMMAND's MPI launches are recorded: a deadlock is explained and ended within seconds.\n\n"
        "Formats: automake, ctest, gtest, hdf5, junit, meson, mpich, pytest, tap, unittest, and\n"
        "the site's own from the configuration.\n\n"
        "Exits 0 only if the harness finished and all is well, 1 if not, and 2 on bad input.\n\n"
        "Examples:\n"
        "  mpitally parse --junit results.xml -- make check\n"
        "  mpitally parse --exit-code 1 --ranks 4 console.log.gz\n"
        "  mpitally parse out.xml -- ctest --output-junit out.xml\n",
    .shared = CLI_CONFIG | CLI_JSON,
    .max_args = -1,
    .takes_tail = TRUE,
    .options = options,
    .run = parse_run,
};
