/* How the subcommands that only show things start: the configuration, and the state for reading. */
#pragma once

#include "bot/cli/cli.h"
#include "bot/report/report.h"

typedef struct {
    Config *config;
    Store *store;
    const RepoConfig *repo; /* borrowed; NULL where none was named or needed */
    gint64 repo_id;         /* 0 without a repo; -1 where it has no state yet */
} Reader;

/* With needs_repo, --repo must name one unless only one is configured. NULL with error set. */
Reader *reader_open(const Cli *cli, gboolean needs_repo, GError **error);
/* Opens the state again, to see one that did not exist before. */
gboolean reader_refresh(Reader *reader, GError **error);
/* Accepts NULL. */
void reader_free(Reader *reader);

/* A positive whole number, with or without "#"; else 0 with error set. what is "a run". */
gint64 reader_number(const char *word, const char *what, GError **error);
/* The run that word names. */
Report *reader_run(Reader *reader, const char *word, ReportDepth depth, GError **error);
/* Sets the error "SUBJECT "WORD"", with the nearest of the choices or else some of them. choices is
 * of char *. Returns FALSE. */
gboolean reader_no_such(GError **error, const char *subject, const char *word,
                        const GPtrArray *choices);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Reader, reader_free)
