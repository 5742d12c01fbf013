/* mpitally parse: any log to per-test results, with no configuration. */
#include "bot/cli/parse.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "bot/cli/cli.h"
#include "bot/config/config.h"
#include "mpitally/error.h"
#include "mpitally/files.h"
#include "mpitally/junit.h"
#include "mpitally/text.h"

#define UNSET G_MININT
/* A file server's clock may be behind ours. */
#define CLOCK_SLACK_S 60

static struct {
    char *format;
    char *junit;
    char *name;
    int exit_code;
    int ranks;
} flags = {.exit_code = UNSET, .ranks = UNSET};

static const GOptionEntry options[] = {
    {"format", 'f', 0, G_OPTION_ARG_FILENAME, &flags.format,
     "The harness that wrote the log (default: detect it)", "NAME"},
    {"exit-code", 0, 0, G_OPTION_ARG_INT, &flags.exit_code,
     "The exit status of the command that wrote the log", "N"},
    {"ranks", 0, 0, G_OPTION_ARG_INT, &flags.ranks, "How many ranks wrote to the log", "N"},
    {"junit", 0, 0, G_OPTION_ARG_FILENAME, &flags.junit,
     "Write JUnit XML to FILE, or with - to standard output", "FILE"},
    {"name", 0, 0, G_OPTION_ARG_FILENAME, &flags.name,
     "The suite's name in the JUnit file (default: the format's)", "NAME"},
    {NULL}};

typedef struct {
    ParserOptions options;
    ParserEnd end;
    gint64 started_s;    /* when the command did */
    GHashTable *earlier; /* path to struct stat, of the files from before the command; or NULL */
} Reading;

static gboolean is_builtin_format(const char *name)
{
    g_autofree char *lower = g_ascii_strdown(name, -1);

    return strcmp(name, "auto") == 0 || g_strv_contains(parser_formats(), lower);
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

static GHashTable *note_files(char *const *names, int ranks)
{
    GHashTable *files = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    g_autoptr(GPtrArray) logs = parse_find_logs(names, ranks);

    for (guint i = 0; i < logs->len; i++) {
        const GArray *log = logs->pdata[i];
        for (guint j = 0; j < log->len; j++) {
            const char *path = g_array_index(log, ParseFile, j).path;
            g_autofree struct stat *status = g_new0(struct stat, 1);
            if (stat(path, status) == 0)
                g_hash_table_insert(files, g_strdup(path), g_steal_pointer(&status));
        }
    }
    return files;
}

/* Returns a suite that says so if the command did not write that file, and else NULL. */
static Suite *refuse_report(const Reading *reading, const char *path)
{
    const struct stat *was = g_hash_table_lookup(reading->earlier, path);
    struct stat now;
    gboolean missing = stat(path, &now) != 0 || S_ISDIR(now.st_mode);

    if (!missing && now.st_mtime >= reading->started_s - CLOCK_SLACK_S &&
        !(was && was->st_ino == now.st_ino && was->st_mtim.tv_sec == now.st_mtim.tv_sec &&
          was->st_mtim.tv_nsec == now.st_mtim.tv_nsec))
        return NULL;

    Suite *suite = suite_new("unknown");
    g_autofree char *message =
        g_strdup_printf("%s %s; the command's exit status was %d", path,
                        missing ? "was not written" : "is stale: it is older than the command",
                        reading->end.exit_code);
    suite_add_problem(suite, missing ? "(no report)" : "(stale report)",
                      missing ? "no report" : "stale report", message);
    return suite;
}

static Suite *read_log(const Reading *reading, const GArray *log, const ParserEnd *end,
                       GError **error)
{
    g_autoptr(Parser) parser = parser_new(&reading->options, error);
    const char *first = g_array_index(log, ParseFile, 0).path;

    for (guint i = 0; parser && i < log->len; i++) {
        const ParseFile *file = &g_array_index(log, ParseFile, i);
        Suite *refusal = reading->earlier ? refuse_report(reading, file->path) : NULL;

        if (refusal)
            return refusal;
        if (!parse_feed_file(parser, file, error))
            return NULL;
    }
    Suite *suite = parser ? parser_finish(parser, end, error) : NULL;
    if (!suite && strcmp(first, "-") != 0)
        g_prefix_error(error, "%s: ", first);
    return suite;
}

/* Among several files, a problem has to say whose it is. */
static void name_file(Suite *suite, const char *path)
{
    g_autofree char *shown = g_filename_display_name(path);

    for (guint i = 0; i < suite->tests->len; i++) {
        Test *test = suite->tests->pdata[i];
        if (!test_is_synthetic(test) || !test->evidence || !test->evidence->message ||
            g_str_has_prefix(test->evidence->message, shown))
            continue;

        g_autofree char *message = g_strconcat(shown, ": ", test->evidence->message, NULL);
        g_free(test->evidence->message);
        test->evidence->message = text_clean(message, -1);
    }
}

/* A whole report of nothing, as runners write for a class without tests. */
static gboolean is_empty_report(const Suite *suite)
{
    return suite->finished && suite->tests->len == 1 &&
           strcmp(((const Test *)suite->tests->pdata[0])->name, "(no tests)") == 0;
}

/* The exit status belongs to no one file, so it is weighed against them all. */
static Suite *merge_logs(const Reading *reading, const GPtrArray *logs, GError **error)
{
    g_autoptr(Suite) all = NULL;
    g_autoptr(Suite) empty = NULL;

    for (guint i = 0; i < logs->len; i++) {
        const GArray *log = logs->pdata[i];
        Suite *suite = read_log(reading, log, &(ParserEnd){0}, error);

        if (!suite)
            return NULL;
        name_file(suite, g_array_index(log, ParseFile, 0).path);
        Suite **into = is_empty_report(suite) ? &empty : &all;
        if (*into)
            suite_merge(*into, suite);
        else
            *into = suite;
    }
    if (!all)
        return g_steal_pointer(&empty);
    if (suite_ok(all) && (reading->end.cause || reading->end.exit_code != 0)) {
        g_autofree char *message =
            g_strdup_printf("no test failed, but the exit status was %d", reading->end.exit_code);
        suite_add_problem(all, "(exit status)", "exit",
                          reading->end.cause ? reading->end.message : message);
    }
    return g_steal_pointer(&all);
}

static Suite *read_files(const Reading *reading, char *const *names, GError **error)
{
    g_autoptr(GPtrArray) logs = parse_find_logs(names, reading->options.ranks);
    g_autoptr(Suite) suite = logs->len == 1
                                 ? read_log(reading, logs->pdata[0], &reading->end, error)
                                 : merge_logs(reading, logs, error);

    if (suite && suite->tests->len > RESULT_MAX_TESTS + 1) {
        error_input(error,
                    "the files have more than 5,000,000 tests, which is the limit for a suite");
        return NULL;
    }
    return g_steal_pointer(&suite);
}

/* With files, the results are in those, and the command's output is only passed on. */
static Suite *read_command(const Cli *cli, Reading *reading, int copy_fd, GError **error)
{
    if (cli->arg_count == 0) {
        g_autoptr(Parser) parser = parser_new(&reading->options, error);
        if (!parser || !parse_run_command(cli->tail, copy_fd, parser, &reading->end, error))
            return NULL;
        return parser_finish(parser, &reading->end, error);
    }
    g_autoptr(GHashTable) earlier = note_files(cli->args, reading->options.ranks);
    reading->earlier = earlier;
    reading->started_s = g_get_real_time() / G_USEC_PER_SEC;
    if (!parse_run_command(cli->tail, copy_fd, NULL, &reading->end, error))
        return NULL;
    return read_files(reading, cli->args, error);
}

static ExitStatus parse_run(const Cli *cli, GError **error)
{
    static char dash[] = "-";
    g_autoptr(Config) config = NULL;
    gboolean stdout_taken = cli->json || g_strcmp0(flags.junit, "-") == 0;
    Reading reading = {.options.ranks = MAX(flags.ranks, 0),
                       .end.exit_known = flags.exit_code != UNSET,
                       .end.exit_code = flags.exit_code != UNSET ? flags.exit_code : 0};

    if (!remove_old_junit(cli, error) || !check_flags(cli, error) ||
        !choose_format(cli, &config, &reading.options, error))
        return EXIT_USAGE;

    g_autoptr(Suite) suite =
        cli->tail
            ? read_command(cli, &reading, stdout_taken ? STDERR_FILENO : STDOUT_FILENO, error)
            : read_files(&reading, cli->arg_count ? cli->args : (char *[]){dash, NULL}, error);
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
        "Several files make one report; a folder stands for the ranks' files and reports in it.\n\n"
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
