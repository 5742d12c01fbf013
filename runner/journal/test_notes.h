/* What a harness's call tells of its tests beside its output. Its notes are lines:
 *
 *   start SECONDS ID        by any one clock
 *   end SECONDS ID
 *   output ID<TAB>PATH      why it failed, once or more; the agent sends that file as a test's log
 *
 * The agent adds the tests that it stopped at the time limit. */
#pragma once

#include "mpitally/peek.h"

typedef struct {
    char *text;
    char *summary; /* as in Evidence */
} TestLog;

typedef struct TestNotes TestNotes;

/* logs is borrowed: it has, or will have, a TestLog * under "/" and the path of each file. */
TestNotes *test_notes_new(GHashTable *logs);
void test_notes_feed(TestNotes *notes, const char *bytes, gsize len);
/* The test whose output has TEST_STOPPED_LINE with this pid was stopped. Takes stacks. */
void test_notes_add_stop(TestNotes *notes, int pid, char *stacks);
/* Gives the tests their times, the output that they lack, and their time-outs with this message. */
void test_notes_apply(const TestNotes *notes, Suite *suite, const char *timeout_message);
/* The same for the failures so far; and where the notes know them, replaces the running tests. */
void test_notes_peek(const TestNotes *notes, Peek *peek, const char *timeout_message);
/* Accepts NULL. */
void test_notes_free(TestNotes *notes);
