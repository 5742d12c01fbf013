/* The one streaming interface from a harness's bytes to a suite. */
#pragma once

#include "mpitally/peek.h"
#include "mpitally/result.h"

/* A site's own format: regular expressions for whole lines, each with a group called "name" and
 * optionally "group" and "message". Any but pass may be NULL. */
typedef struct {
    char *name;
    char *start;
    char *pass;
    char *fail;
    char *skip;
    char *end; /* when given, a log without such a line is not finished */
} CustomFormat;

typedef struct {
    const char *format; /* from parser_formats(), or several with commas; NULL or "auto" detects */
    const CustomFormat *custom; /* used instead of format; borrowed */
    int ranks;                  /* how many ranks write, or 0 when not known */
    gboolean all_ranks_write;   /* the user's word that none of them is silenced */
    gboolean summarizes;        /* a failure whose output is cut gets a summary; that takes time */
    const char *fail_on;        /* regular expressions for each test's output, or NULL */
    const char *pass_on;
    gboolean shows_output; /* the caller knows that the harness was told to print it */
} ParserOptions;

/* How the command behind the log ended. All zero means that nothing is known. */
typedef struct {
    gboolean exit_known;
    int exit_code; /* as a shell gives it: 128 + N for signal N */
    /* Where the caller knows better than the log why it stops. These go to the test that was
     * running, or else to a synthetic one, and with a cause the suite is never ok. */
    const char *cause;   /* "timeout", "crash", "log limit", ... */
    const char *message; /* "hung for 60 s with 4 ranks", "rank 1 died of SIGSEGV" */
    const char *stacks;  /* see Evidence */
    const GArray
        *culprits; /* of int: ranks that failed by themselves, not by the launcher's kill */
    gboolean all_folders_ran;    /* every folder in which automake has tests has a new summary */
    gboolean searches_test_logs; /* the caller applies the patterns to automake's own logs */
    gboolean tests_optional;     /* see parser_finish */
} ParserEnd;

/* What a harness does, for those who judge its results. */
typedef struct {
    gboolean runs_every_test;  /* no failure keeps a later test from running */
    gboolean may_skip_folders; /* after a failure, or where a folder's tests do not compile */
    gboolean may_omit_details; /* a failure may come without its output or exit status */
    gboolean has_test_logs;    /* each test's output is in a file, and not in the harness's own */
} FormatTraits;

/* A target that make gave up. */
typedef struct {
    char *target;
    char *file;         /* the makefile, or NULL where make does not say */
    int line;           /* of the recipe; never past the line that failed */
    gboolean never_ran; /* a goal, of which a prerequisite failed */
} MakeFailure;

#define PARSER_MIXED (-1)

typedef struct Parser Parser;

/* Borrowed and NULL-terminated; without "auto". */
const char *const *parser_formats(void);
/* Borrowed. format is a Suite's, "programs" included; NULL and unknown ones have no traits. */
const FormatTraits *parser_format_traits(const char *format);
/* Whether each pattern compiles and has the groups that it needs. */
gboolean custom_format_check(const CustomFormat *format, GError **error);

/* NULL with error set for an unknown format. */
Parser *parser_new(const ParserOptions *options, GError **error);
/* Takes the next bytes of one rank's own output or, with PARSER_MIXED, of a log in which ranks may
 * be tagged, mixed or absent. Any chunking gives the same result. Fails only past a limit. */
gboolean parser_feed(Parser *parser, int rank, const char *bytes, gsize len, GError **error);
/* The same for all of a saved log or report, which may be gzip, or UTF-16 with its mark. */
gboolean parser_feed_file(Parser *parser, int rank, FILE *in, GError **error);
/* Names a test that was running when the command was stopped, for a harness that does not say what
 * it starts. Call it after the last parser_feed. */
void parser_note_running(Parser *parser, const char *name);
/* Adds what it has seen so far. */
void parser_peek(const Parser *parser, Peek *peek);
/* Ends the input and returns a suite that the caller frees. Whatever is wrong with the whole is a
 * synthetic error test, so a suite that is not ok always has a bad test. A log in no known format
 * has the format "unknown" and the error "(no tests)", unless tests_optional is set and it ended
 * well: it is then finished and empty. NULL with error set where detection is ambiguous or a limit
 * was passed. */
Suite *parser_finish(Parser *parser, const ParserEnd *end, GError **error);
/* Borrowed, of MakeFailure *; complete after parser_finish. */
const GPtrArray *parser_make_failures(const Parser *parser);
/* Accepts NULL. */
void parser_free(Parser *parser);

/* Borrowed: the kind of host fault that this output looks like, or NULL. */
const char *host_fault_find(const char *bytes, gsize len);
/* Whether this test's own output looks like a host's fault, or says that MPI did not start. */
gboolean host_fault_may_explain(const Test *test);
/* Fills message, file, line and seed, where they are unset, from the most telling lines of output
 * that no harness wrote: a build's or a single program's. */
void evidence_from_output(Evidence *evidence, const char *bytes, gsize len);
/* For display: where the message is a line of the output that passing, the log of the same test or
 * build where it went well, has too, takes message and place from the other lines. */
void evidence_prefer_unshared(Evidence *evidence, const char *passing, gsize len);
/* For a test that started its own launcher, as under ctest: where ranks_failed is unset, takes it
 * from what that launcher says in the evidence's output; and the message, if the test gave none. */
void evidence_blame_from_launcher(Evidence *evidence);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Parser, parser_free)
