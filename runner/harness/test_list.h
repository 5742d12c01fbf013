/* The tests that a harness says it has, and which of them a result belongs to. */
#pragma once

#include "mpitally/result.h"

typedef struct {
    char *group, *name, *id; /* as its results have them */
    /* Of char *: what the harness is told in order to run it. Several, where tests share a name. */
    GPtrArray *handles;
    char *file;          /* the list that has it, as Evidence has that; or NULL */
    GPtrArray *needs;    /* of char *: the ids of tests that must run before it */
    gboolean is_fixture; /* it sets up or cleans up for others, and runs wherever they do */
    gboolean is_cleanup;
    gboolean is_load_error; /* of a file: every call reports it, whatever was chosen */
    gint64 ms;              /* how long it took before, or -1 */
} ListedTest;

typedef struct {
    GPtrArray *tests; /* of ListedTest *, in the harness's order */
    GHashTable *by_id;
    GHashTable *by_name; /* NULL for a name that several groups have */
    char *folder;
    gboolean has_points; /* see Harness */
    /* What the harness printed about itself: a version, or its kind. May be NULL. */
    char *variant;
} TestList;

/* folder is the agent's, which names lose as they do in results. */
TestList *test_list_new(const char *folder, gboolean has_points);
/* Borrowed: the test of that name, which is new unless the name was added before. */
ListedTest *test_list_add(TestList *list, const char *group, const char *name, const char *handle);
/* The same for a test in a folder, which may be "". */
ListedTest *test_list_add_in(TestList *list, const char *folder, const char *name,
                             const char *handle);
/* Borrowed: the test that gives the result with this id, or NULL. */
ListedTest *test_list_find(const TestList *list, const char *id);
/* Takes times as SuiteRequest has them; NULL leaves them unknown. */
void test_list_set_times(TestList *list, GHashTable *times);
/* Equal for the same tests with the same needs, in any order. The caller frees it. */
char *test_list_digest(const TestList *list);
void test_list_free(TestList *list);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(TestList, test_list_free)
