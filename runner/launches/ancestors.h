/* The notes that harnesses, tests and launchers left (recorder/ancestor.h). */
#pragma once

#include <glib.h>

typedef struct Ancestor Ancestor;

/* No string is NULL, but for the two tests. */
struct Ancestor {
    int kind;
    char *id, *parent_id;
    char *cwd;
    GPtrArray *args;     /* of char * */
    char *test;          /* MPITALLY_TEST */
    char *running_test;  /* the one that the output had begun when the note came */
    char *log, *program; /* of a ctest test: ctest's */
    GArray *env;         /* of guint32 */
    guint count;         /* of the tests left, not all of which need fit into args */
    gboolean has_ranks;  /* a recorded rank descends from it */
};

typedef struct {
    GPtrArray *all; /* of Ancestor *, as they came */
    GHashTable *by_id;
} Ancestors;

void ancestors_init(Ancestors *ancestors);
/* Returns the note, borrowed. */
Ancestor *ancestors_add(Ancestors *ancestors, const char *file_name, const char *bytes, gsize len);
/* The note of that id and those before it, the outermost first. id may be NULL. The caller frees
 * the array. */
GPtrArray *ancestors_chain(const Ancestors *ancestors, const char *id);
/* Whether the outermost launcher of that chain that was seen to exit did so with 0. */
gboolean ancestors_launcher_succeeded(const Ancestors *ancestors, const char *id);
/* Whether it did so with another status. */
gboolean ancestors_launcher_failed(const Ancestors *ancestors, const char *id);
/* Borrowed: the value of an option of its command line, or NULL. */
const char *ancestor_option(const Ancestor *ancestor, const char *option);
void ancestors_clear(Ancestors *ancestors);
