/* Names for JUnit cases. Jenkins splits a classname at its last dot into package and class, so
 * "ring.c" would be the class "c"; and GitLab keeps only the first of two cases of one name. */
#include "parsers/junit/names.h"

#include <string.h>

#include "mpitally/util/text.h"

typedef struct {
    char *classname;
    GHashTable *taken;   /* the names of its cases */
    GHashTable *repeats; /* from a name to how often it has come again */
} Class;

struct JunitNames {
    char *suite_name;
    char *prefix;
    GHashTable *by_group;     /* of Class, borrowed */
    GHashTable *by_classname; /* of Class: several groups can come to one classname */
    GStringChunk *strings;
};

static void class_free(gpointer data)
{
    Class *class = data;

    g_free(class->classname);
    g_hash_table_unref(class->taken);
    g_clear_pointer(&class->repeats, g_hash_table_unref);
    g_free(class);
}

JunitNames *junit_names_new(const char *suite_name, const char *prefix)
{
    JunitNames *names = g_new0(JunitNames, 1);

    names->suite_name = text_clean(suite_name, -1);
    names->prefix = text_clean(prefix, -1);
    names->by_group = g_hash_table_new(g_str_hash, g_str_equal);
    names->by_classname = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, class_free);
    names->strings = g_string_chunk_new(64 * 1024);
    return names;
}

void junit_names_free(JunitNames *names)
{
    g_free(names->suite_name);
    g_free(names->prefix);
    g_hash_table_unref(names->by_group);
    g_hash_table_unref(names->by_classname);
    g_string_chunk_free(names->strings);
    g_free(names);
}

/* Whether the text after a dot can be a class, unlike the end of a file name or a version. */
static gboolean is_class_name(const char *text)
{
    static const char *const extensions[] = {"bats", "c",  "cc",  "cpp", "cu", "cxx", "exe", "f",
                                             "f90",  "F",  "F90", "h5",  "js", "log", "mjs", "pl",
                                             "py",   "sh", "t",   "tap", "ts", "x",   "xml", NULL};

    if (!*text || g_ascii_isdigit(*text) || *text == ' ' || strchr(text, '/'))
        return FALSE;
    return !g_strv_contains(extensions, text);
}

static char *class_for(const char *group)
{
    GString *class = g_string_new(group);
    const char *py = g_str_has_suffix(group, ".py") ? strrchr(group, '.') : strstr(group, ".py::");

    if (class->len > 1 && g_str_has_suffix(group, "/"))
        g_string_truncate(class, class->len - 1);
    /* As pytest itself does: tests/test_io.py::TestFile is tests.test_io.TestFile. */
    if (py) {
        g_string_erase(class, py - group, strlen(".py"));
        g_auto(GStrv) parts = g_strsplit(class->str, "::", -1);
        g_autofree char *dotted = g_strjoinv(".", parts);
        g_string_assign(class, g_strdelimit(dotted, "/", '.'));
    }
    for (char *end = class->str + class->len, *dot = NULL;
         (dot = memrchr(class->str, '.', end - class->str)) && !is_class_name(dot + 1); end = dot)
        *dot = '_';
    return g_string_free(class, FALSE);
}

static Class *find_class(JunitNames *names, const char *group)
{
    Class *class = g_hash_table_lookup(names->by_group, group);
    if (class)
        return class;

    const char *path = g_str_has_prefix(group, "./") ? group + 2 : group;
    g_autofree char *own = class_for(*path ? path : names->suite_name);
    g_autofree char *classname = g_strconcat(names->prefix, *names->prefix ? "." : "", own, NULL);

    class = g_hash_table_lookup(names->by_classname, classname);
    if (!class) {
        class = g_new0(Class, 1);
        class->classname = g_steal_pointer(&classname);
        class->taken = g_hash_table_new(g_str_hash, g_str_equal);
        g_hash_table_insert(names->by_classname, class->classname, class);
    }
    g_hash_table_insert(names->by_group, g_string_chunk_insert(names->strings, group), class);
    return class;
}

static const char *number_repeat(JunitNames *names, Class *class, char *wanted)
{
    char *given = NULL;

    if (!class->repeats)
        class->repeats = g_hash_table_new(g_str_hash, g_str_equal);

    guint count = GPOINTER_TO_UINT(g_hash_table_lookup(class->repeats, wanted));
    do {
        g_autofree char *numbered = g_strdup_printf("%s #%u", wanted, ++count + 1);
        given = g_string_chunk_insert(names->strings, numbered);
    } while (!g_hash_table_add(class->taken, given));
    g_hash_table_insert(class->repeats, wanted, GUINT_TO_POINTER(count));
    return given;
}

const char *junit_names_take(JunitNames *names, const Test *test, const char **name)
{
    Class *class = find_class(names, test->group);
    char *wanted = g_string_chunk_insert(names->strings, *test->name ? test->name : "unnamed");

    *name = g_hash_table_add(class->taken, wanted) ? wanted : number_repeat(names, class, wanted);
    return class->classname;
}
