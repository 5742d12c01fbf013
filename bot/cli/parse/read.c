/* Reads files or a command into one suite, refusing reports that the command did not write. */
#include <string.h>
#include <sys/stat.h>

#include "bot/cli/parse/parse.h"
#include "mpitally/util/error.h"
#include "mpitally/util/text.h"

/* A file server's clock may be behind ours. */
#define CLOCK_SLACK_S 60

typedef struct {
    ParserOptions options;
    ParserEnd end;
    gint64 started_s;    /* when the command did */
    GHashTable *earlier; /* path to struct stat, of the files from before the command; or NULL */
} ParseState;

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
static Suite *refuse_report(const ParseState *reading, const char *path)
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

static Suite *read_log(const ParseState *reading, const GArray *log, const ParserEnd *end,
                       GError **error)
{
    const char *first = g_array_index(log, ParseFile, 0).path;
    ParserOptions options = reading->options;

    /* A silenced rank leaves an empty log, but no empty report. */
    options.all_ranks_write |= parse_is_xml(first);

    g_autoptr(Parser) parser = parser_new(&options, error);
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
    return strcmp(suite->format, "junit") == 0 && suite->finished && suite->tests->len == 1 &&
           strcmp(((const Test *)suite->tests->pdata[0])->name, "(no tests)") == 0;
}

/* The exit status belongs to no one file, so it is weighed against them all. */
static Suite *merge_logs(const ParseState *reading, const GPtrArray *logs, GError **error)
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

static Suite *read_files(const ParseState *reading, char *const *names, GError **error)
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

Suite *parse_read_files(char *const *names, const ParserOptions *options, const ParserEnd *end,
                        GError **error)
{
    return read_files(&(ParseState){.options = *options, .end = *end}, names, error);
}

Suite *parse_read_command(char **argv, char *const *reports, const ParserOptions *options,
                          int copy_fd, LocalRecorder *recorder, GError **error)
{
    ParseState reading = {.options = *options};

    if (!reports[0]) {
        g_autoptr(Parser) parser = parser_new(options, error);
        if (!parser || !parse_run_command(argv, copy_fd, parser, recorder, &reading.end, error))
            return NULL;
        return parser_finish(parser, &reading.end, error);
    }
    g_autoptr(GHashTable) earlier = note_files(reports, options->ranks);
    reading.earlier = earlier;
    reading.started_s = g_get_real_time() / G_USEC_PER_SEC;
    if (!parse_run_command(argv, copy_fd, NULL, recorder, &reading.end, error))
        return NULL;
    return read_files(&reading, reports, error);
}
