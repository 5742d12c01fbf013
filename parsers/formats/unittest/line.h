/* The lines of Python's unittest, one by one. unittest.c puts them together. */
#pragma once

#include "parsers/formats/format.h"

/* "name (module.Class)", or since Python 3.11 "name (module.Class.name)". */
typedef struct {
    Span name;
    Span group;
    const char *end;     /* past the closing parenthesis */
    gboolean repeated;   /* the newer form, which nothing else looks like */
    gboolean is_fixture; /* setUpClass and its kin, which "Ran N tests" leaves out */
} UnittestName;

/* A test's announcement in verbose output. */
typedef struct {
    UnittestName id;
    const char *begin;
    const char *rest;  /* past " ... ", or at the line's end */
    gboolean subtest;  /* it only reports on a part of a test that has started */
    gboolean doubtful; /* it is one only if the next line is a docstring with " ... " */
} UnittestStart;

/* What "FAILED (failures=1, skipped=2)" says. */
typedef struct {
    gboolean failed;
    int counts[TEST_STATUS_COUNT];
} UnittestTotals;

/* All text ends in a NUL, at end where that is given. */

/* Reads a name at the very start of text. */
gboolean unittest_read_name(const char *text, UnittestName *id);
/* Finds the first announcement in text. */
gboolean unittest_find_start(const char *text, const char *end, UnittestStart *start);
/* Reads an outcome at the start of text, and returns how many bytes it took, or 0. */
gsize unittest_read_outcome(Span text, TestStatus *status, Span *reason);
/* Whether text ends in an outcome, as after output that lacks a newline. */
gboolean unittest_ends_in_outcome(Span text, TestStatus *status, Span *reason);
/* Reads "FAIL: " and its kin, and returns what follows, or NULL. */
const char *unittest_read_heading(const char *text, TestStatus *status);
/* These two find the next of their lines anywhere from *cursor, and move past it. */
gboolean unittest_find_ran(const char **cursor, int *count);
gboolean unittest_find_totals(const char **cursor, UnittestTotals *totals);
/* Whether text ends in one of the two rules of 70 characters. */
gboolean unittest_ends_in_rule(Span text, char stroke);

/* Picks the message and the place from a traceback. Zeroed is ready. */
typedef struct {
    gboolean in_frames;
    char *message;
    char *file;
    int line;
    int place_score;
} Traceback;

void traceback_line(Traceback *traceback, const char *line, const char *test_name);
void traceback_clear(Traceback *traceback);
