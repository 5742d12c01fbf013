/* `make check` at the top may run a submodule's tests and miss the project's own, which are often
 * a package apart that needs the project installed. So the folders with tests are looked for. */
#include "bot/cli/init/detect_autotools.h"

#include <string.h>

#include "mpitally/util/text.h"

#define AUTOMAKE_FILES "\\.(am|mk|include|inc)$"
#define CONFIGURE "^configure\\.(ac|in)$"
#define SETS_TESTS "^[ \\t]*TESTS[ \\t]*\\+?=[ \\t]*[^ \\t\\n]"
#define PREFIX "$MPITALLY_TREE/mpitally-install"

static char *read_makefile(const Project *project, const char *folder)
{
    g_autofree char *path = g_build_filename(folder, "Makefile.am", NULL);

    return project_read(project, path);
}

/* The nearest folder at or above this one that has a Makefile.am. The caller frees it. */
static char *makefile_folder(const Project *project, const char *start)
{
    char *folder = g_strdup(start);

    while (strcmp(folder, ".") != 0) {
        g_autofree char *text = read_makefile(project, folder);

        if (text)
            break;
        g_autofree char *below = folder;
        folder = g_path_get_dirname(below);
    }
    return folder;
}

/* Whether a variable other than those for `make dist` holds the word. */
static gboolean names_folder(const char *makefile, const char *word)
{
    g_autofree char *escaped = g_regex_escape_string(word, -1);
    g_autofree char *pattern = g_strdup_printf(
        "^[ \\t]*(?!DIST_SUBDIRS|EXTRA_DIST)\\w+[ \\t]*\\+?=(?:[^#\\n]|(?<=\\\\)\\n)*?"
        "(?<![^\\s=])%s/?(?!\\S)",
        escaped);

    return makefile && g_regex_match_simple(pattern, makefile, G_REGEX_MULTILINE | G_REGEX_RAW, 0);
}

/* The highest folder from which make comes down to this one: "." if the top's does. A Makefile.am
 * that another includes counts as that one. The caller frees it. */
static char *entry_folder(const Project *project, const char *start)
{
    char *folder = makefile_folder(project, start);

    while (strcmp(folder, ".") != 0) {
        g_autofree char *above = g_path_get_dirname(folder);
        g_autofree char *parent = makefile_folder(project, above);
        g_autofree char *text = read_makefile(project, parent);
        const char *word = strcmp(parent, ".") == 0 ? folder : folder + strlen(parent) + 1;
        g_autofree char *included = g_strconcat(word, "/Makefile.am", NULL);

        if (!names_folder(text, word) && !(text && strstr(text, included)))
            break;
        g_free(folder);
        folder = g_steal_pointer(&parent);
    }
    return folder;
}

/* Of char *: each folder in which `make check` must be called. */
static GPtrArray *find_test_folders(const Project *project)
{
    g_autoptr(GPtrArray) files =
        project_find_all(project, project->files, AUTOMAKE_FILES, SETS_TESTS);
    GPtrArray *folders = g_ptr_array_new_with_free_func(g_free);

    for (guint i = 0; i < files->len; i++) {
        g_autofree char *own = g_path_get_dirname(files->pdata[i]);
        g_autofree char *entry = entry_folder(project, own);

        if (g_ptr_array_find_with_equal_func(folders, entry, g_str_equal, NULL))
            continue;
        if (strcmp(entry, ".") == 0)
            project_tell(project, "%s has TESTS.", (const char *)files->pdata[i]);
        else
            project_tell(project, "%s has TESTS, which `make check` at the top does not reach.",
                         (const char *)files->pdata[i]);
        g_ptr_array_add(folders, g_steal_pointer(&entry));
    }
    return folders;
}

/* Where MPICH's runtests and its first list are, or NULL. The caller frees it. */
static char *find_runtests(const Project *project)
{
    const char *script = project_find(project, "(^|/)runtests(\\.in)?$", "testlist");

    return script ? g_path_get_dirname(script) : NULL;
}

static void append_configure(const Project *project, GString *build, gboolean installs)
{
    const char *script = project_find(project, "^(autogen\\.(sh|pl)|bootstrap(\\.sh)?)$", NULL);

    if (script)
        g_string_append_printf(build, "./%s && ", script);
    else if (project_find(project, CONFIGURE, NULL))
        g_string_append(build, "autoreconf -fi && ");
    g_string_append_printf(build, "%s./configure",
                           project_compilers(project, CONFIGURE, "A[XC]_PROG_\\w+_MPI|AC?X_MPI"));
    if (project_find(project, CONFIGURE "|\\.m4$", "AC_ARG_ENABLE\\(\\[?mpi\\]?,")) {
        g_string_append(build, " --enable-mpi");
        project_tell(project, "configure's option --enable-mpi is turned on.");
    }
    g_string_append(build, installs ? " --prefix=\"" PREFIX "\"" : "");
    g_string_append(build, " && make clean && make " MAKE_JOBS);
    g_string_append(build, installs ? " && make install" : "");
}

/* With its test programs, a build that is kept has nothing left to compile. */
static void add_build(const Project *project, const GPtrArray *folders, gboolean installs)
{
    gboolean checks_more = project_find(project, AUTOMAKE_FILES, "^check-(local|hook)\\b") != NULL;
    g_autoptr(GString) build = g_string_new(NULL);

    append_configure(project, build, installs);
    for (guint i = 0; i < folders->len && !checks_more; i++) {
        g_autofree char *word = text_shell_word(folders->pdata[i]);

        g_string_append_printf(build, " && make -C %s " MAKE_JOBS " check TESTS=", word);
    }
    project_add_flags(project, "-g -O2");
    if (installs)
        project_add(project, "setup", "%s",
                    "export PATH=" PREFIX "/bin:$PATH LD_LIBRARY_PATH=" PREFIX
                    "/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}");
    project_add(project, "build", "%s", build->str);
    g_string_append(project->build->job, "artifacts: [config.log]\n");
}

static void add_automake_suites(const Project *project, const GPtrArray *folders)
{
    g_autoptr(GPtrArray) others =
        project_find_all(project, project->other_files, AUTOMAKE_FILES, SETS_TESTS);

    for (guint i = 0; i < folders->len; i++) {
        gboolean is_top = strcmp(folders->pdata[i], ".") == 0;
        g_autofree char *name =
            is_top || folders->len == 1 ? g_strdup("check") : g_strdup_printf("check-%u", i + 1);

        project_add_harness(project, name, "automake", folders->pdata[i]);
        if (is_top && others->len)
            project_warn(project,
                         "%s has tests that are not this project's. If they run too, set the "
                         "suite's dir to the folder of its own.",
                         (const char *)others->pdata[0]);
    }
    if (project_uses_mpi(project) &&
        !project_find(project, AUTOMAKE_FILES "|\\.(sh|test|in|ac|m4)$",
                      "(?i)mpi_?(exec|run)|srun"))
        project_warn(project, "No Makefile.am or script calls mpiexec, so each test may run on one "
                              "rank. With ranks: [2], the suite launches them.");
}

/* Without TESTS there is nothing to list, but check-local may run something. */
static void add_plain_check(const Project *project)
{
    if (project_find(project, "(^|/)Makefile\\.am$", NULL) &&
        !project_find(project, AUTOMAKE_FILES, "^check(-local|-hook)?\\s*:"))
        return;
    project_warn(project, "No Makefile.am of this project has TESTS. If `make check` prints no "
                          "known format, add format: exit to the suite.");
    project_add_suite(project, "check");
    project_add(project, "    run", "make -k check");
}

void detect_autotools(const Project *project)
{
    g_autoptr(GPtrArray) folders = find_test_folders(project);
    g_autofree char *runtests = find_runtests(project);
    gboolean installs = runtests && strcmp(runtests, ".") != 0;

    for (guint i = 0; i < folders->len; i++)
        installs |= strcmp(folders->pdata[i], ".") != 0;
    add_build(project, folders, installs);
    if (folders->len)
        add_automake_suites(project, folders);
    else if (!runtests)
        add_plain_check(project);
    if (runtests) {
        project_tell(project, "%s has MPICH's runtests.", runtests);
        project_add_harness(project, "testing", "mpich", runtests);
    }
}
