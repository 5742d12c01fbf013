/* The parts of `mpitally parse`: its files, its command and its summary. */
#pragma once

#include "mpitally/parser.h"
#include "mpitally/recording.h"

/* Each returns a suite that the caller frees, or NULL with error set. Lists end in NULL. */

/* Files, folders and patterns, of which there is at least one; "-" is standard input. */
Suite *parse_read_files(char *const *names, const ParserOptions *options, const ParserEnd *end,
                        GError **error);
/* Runs argv, and copies its output to copy_fd. The results are in the reports, which it must write,
 * or in its output if there are none. recorder may be NULL. */
Suite *parse_read_command(char **argv, char *const *reports, const ParserOptions *options,
                          int copy_fd, LocalRecorder *recorder, GError **error);

typedef struct {
    char *path; /* "-" for standard input */
    int rank;   /* PARSER_MIXED unless it is one rank's own */
} ParseFile;

/* Expands folders and patterns, and gathers the files of each launch. Returns an array of logs,
 * each a GArray of ParseFile, which the caller frees. What does not exist stays in, to be reported
 * when it is read. ranks is --ranks, or 0. */
GPtrArray *parse_find_logs(char *const *names, int ranks);
/* Whether it is named as an XML report, packed or not. */
gboolean parse_is_xml(const char *path);
/* Feeds one file to the parser. */
gboolean parse_feed_file(Parser *parser, const ParseFile *file, GError **error);

/* Runs argv, copies its output to copy_fd and, unless it is NULL, to the parser. Sets the exit
 * status in end. Signals go on to the command, so that an aborted build still gets its report. */
gboolean parse_run_command(char **argv, int copy_fd, Parser *parser, LocalRecorder *recorder,
                           ParserEnd *end, GError **error);

/* The failures and the counts, for people. ok is suite_ok(). */
void parse_print_summary(const Suite *suite, gboolean ok, FILE *out);
