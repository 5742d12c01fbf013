/* A look at a suite while it runs. Nothing in it is final: a failure may yet be overruled. */
#pragma once

#include "mpitally/result.h"

#define PEEK_MAX_RUNNING 8
#define PEEK_MAX_FAILURES 10

typedef struct {
    guint counts[TEST_STATUS_COUNT];
    guint planned;      /* 0 where that is not known */
    GPtrArray *running; /* of char *: ids */
    Suite *failures;    /* the first, each with evidence */
} Peek;

void peek_init(Peek *peek);
/* Both do nothing past the limit, or for a test that is there already. */
void peek_add_running(Peek *peek, const char *id);
/* Returns the copy, borrowed, or NULL. */
Test *peek_add_failure(Peek *peek, const Test *test);
/* Adds the counts and failures of tests that are over. */
void peek_add_suite(Peek *peek, const Suite *suite);
void peek_clear(Peek *peek);

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Peek, peek_clear)
