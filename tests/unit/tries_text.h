/* Tries written as text, for tables. A try is a word with a letter for each of the tests a, b,
 * c...:
 * "." passed, "F" and "G" failed in two ways, "C" crashed, "s" skipped, "x" an expected failure,
 * "-" absent. After those,
 * "!" is unfinished, "~" cut short, "H" like a host's fault, and "X" a crash after the last test.
 * "@" in front runs the tests that are not absent alone. "*N" at the end repeats it. */
#pragma once

#include "bot/triage/triage.h"

/* The caller frees these. */
Suite *tries_text_suite(const char *word);
/* Of SuiteTries *: the one suite "s"; or empty, where text is NULL. */
GPtrArray *tries_text_parse(const char *text, gint64 build_id);
/* "a:new b:base", for the failures alone. */
char *tries_text_verdicts(const GPtrArray *findings);
/* "", "suite" or the tests; after "sample " where it is one. */
char *tries_text_need(const Need *need);
/* A site with the hosts "one" and "two", and a repository with these keys. */
Config *tries_text_config(const char *repo_keys);
