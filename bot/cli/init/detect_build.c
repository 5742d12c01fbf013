/* One function for each build system. A working folder may hold the objects of an earlier build,
 * whose times a checkout loses, so each builds everything anew. Each also turns on -g, without
 * which a hang or a crash has no lines. */
#include "bot/cli/init/detect_build.h"

#include <string.h>

#include "bot/cli/init/detect_autotools.h"
#include "mpitally/util/error.h"
#include "mpitally/util/text.h"

#define BUILD_DIR "mpitally-build"
#define CMAKE_FILES "CMakeLists\\.txt$|\\.cmake$"
#define PYTHON_TESTS "(^|/)test[^/]*\\.py$|(_t|T)ests?\\.py$"
#define PYTEST_FILES "(^|/)test_[^/]*\\.py$|_test\\.py$"
#define UNITTEST_FILES "(^|/)test[^/]*\\.py$"
#define PYTHON_TEST_METHOD "^[ \\t]*def test"
/* The names of options that turn on MPI or the tests. */
#define OPTION_NAME                                                                                \
    "(?:\\w+[_-])?(?:(?:enable|use|with|build)[_-])(?:mpi|parallel|(?:unit[_-]?)?test(?:s|ing))|"  \
    "(?:[a-z0-9]+_)?(?:mpi|tests|testing)"

void detected_build_free(DetectedBuild *build)
{
    g_string_free(build->job, TRUE);
    g_ptr_array_unref(build->found);
    g_ptr_array_unref(build->warnings);
    g_free(build);
}

/* Appends " -DNAME=value" for each option that the pattern finds, its name being the first group.
 */
static void turn_on_options(const Project *project, const char *paths, const char *pattern,
                            const char *value, GString *command)
{
    g_autoptr(GPtrArray) files = project_find_all(project, project->files, paths, pattern);
    g_autoptr(GRegex) option = g_regex_new(pattern, G_REGEX_MULTILINE | G_REGEX_RAW, 0, NULL);

    for (guint i = 0; i < files->len; i++) {
        g_autofree char *text = project_read(project, files->pdata[i]);
        g_autoptr(GMatchInfo) match = NULL;

        for (g_regex_match(option, text ? text : "", 0, &match); g_match_info_matches(match);
             g_match_info_next(match, NULL)) {
            g_autofree char *name = g_match_info_fetch(match, 1);
            g_autofree char *word = g_strdup_printf(" -D%s=%s", name, value);

            if (strstr(command->str, word) ||
                g_regex_match_simple("(?i)(^|_)(no|disable|without|skip|cuda|gpu|aware)_", name, 0,
                                     0))
                continue;
            g_string_append(command, word);
            project_tell(project, "The option %s of %s is turned on.", name,
                         (const char *)files->pdata[i]);
        }
    }
}

static void warn_of_others_tests(const Project *project, const char *paths, const char *pattern,
                                 const char *remedy)
{
    g_autoptr(GPtrArray) others = project_find_all(project, project->other_files, paths, pattern);

    if (others->len)
        project_warn(project, "%s has tests that are not this project's. If they run too, %s.",
                     (const char *)others->pdata[0], remedy);
}

/* ctest sees only the tests at or below the folder that enables them. */
static void add_ctest(const Project *project)
{
    static const char adds[] = "(?i)^[^#\n]*(add_test|_(discover|add)_tests)\\s*\\(";
    static const char enables[] = "(?i)^[^#\n]*(enable_testing\\s*\\(|include\\s*\\(\\s*CTest\\b)";
    const char *tests = project_find(project, CMAKE_FILES, adds);
    const char *below = project_find(project, "/CMakeLists\\.txt$", enables);
    gboolean at_top = !below || project_find(project, "^CMakeLists\\.txt$|\\.cmake$", enables);
    g_autofree char *folder = g_path_get_dirname(at_top ? "." : below);
    g_autofree char *dir = at_top ? g_strdup(BUILD_DIR) : g_build_filename(BUILD_DIR, folder, NULL);

    if (tests)
        project_tell(project, "%s adds tests for ctest.", tests);
    else
        project_warn(project, "No CMake file of this project calls add_test. If ctest lists no "
                              "tests, replace the suite's harness with programs or run.");
    project_add_harness(project, "ctest", "ctest", dir);
    warn_of_others_tests(project, CMAKE_FILES, adds, "choose by the suite's args, such as -E NAME");
}

static void guess_cmake(const Project *project)
{
    g_autoptr(GString) options = g_string_new(NULL);

    turn_on_options(project, CMAKE_FILES,
                    "(?i)^\\s*option\\s*\\(\\s*(" OPTION_NAME
                    ")\\s+\"[^\"]*\"\\s*(?:OFF|FALSE|NO|0)?\\s*\\)",
                    "ON", options);
    project_add_flags(project, "-g");
    project_add(project, "build",
                "%scmake -S . -B " BUILD_DIR "%s && cmake --build " BUILD_DIR " " MAKE_JOBS,
                project_compilers(project, CMAKE_FILES, "(?i)find_package\\s*\\(\\s*MPI"),
                options->str);
    add_ctest(project);
}

static void guess_meson(const Project *project)
{
    static const char files[] = "meson\\.build$", adds[] = "^[^#\n]*\\btest\\s*\\(";
    const char *tests = project_find(project, files, adds);
    g_autoptr(GString) options = g_string_new(" -Ddebug=true");

    turn_on_options(project, "^meson(_options\\.txt|\\.options)$",
                    "^\\s*option\\s*\\(\\s*'(" OPTION_NAME ")'[^)]*\\bvalue\\s*:\\s*false", "true",
                    options);
    project_add(project, "build", "%smeson setup " BUILD_DIR "%s && meson compile -C " BUILD_DIR,
                project_compilers(project, files, "dependency\\s*\\(\\s*'(?i:mpi|ompi|mpich)"),
                options->str);
    if (tests)
        project_tell(project, "%s defines tests for meson.", tests);
    else
        project_warn(project, "No meson.build of this project calls test().");
    project_add_harness(project, "meson", "meson", BUILD_DIR);
    warn_of_others_tests(project, files, adds, "give the suite args: [--suite, PROJECT]");
}

static void add_python_ranks(const Project *project)
{
    if (project_find(project, "\\.py$", "^\\s*(import|from) mpi4py"))
        g_string_append(project->build->job, "    ranks: [1, 2]\n");
}

static gboolean is_package(const Project *project, const char *folder)
{
    g_autofree char *marker = g_strconcat(folder, "/__init__.py", NULL);

    return g_ptr_array_find_with_equal_func(project->files, marker, g_str_equal, NULL);
}

/* Where unittest must start to find that file, since it enters only packages. */
static char *discovery_start(const Project *project, const char *path)
{
    char *folder = g_path_get_dirname(path);

    while (is_package(project, folder)) {
        g_autofree char *package = folder;

        folder = g_path_get_dirname(package);
    }
    return folder;
}

static void add_unittest_suite(const Project *project, const char *name, const char *start)
{
    g_autofree char *word = text_shell_word(start);

    project_add_harness(project, name, "unittest", NULL);
    if (strcmp(start, ".") != 0)
        project_add(project, "    args", "discover -s %s", word);
    add_python_ranks(project);
}

static void add_unittest_suites(const Project *project, const char *first_start)
{
    g_autoptr(GPtrArray) files =
        project_find_all(project, project->files, UNITTEST_FILES, PYTHON_TEST_METHOD);
    g_autoptr(GHashTable) starts = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);

    g_hash_table_add(starts, g_strdup(first_start));
    add_unittest_suite(project, "unittest", first_start);
    for (guint i = 0; i < files->len; i++) {
        g_autofree char *start = discovery_start(project, files->pdata[i]);

        if (!g_hash_table_add(starts, g_strdup(start)))
            continue;
        g_autofree char *name = g_strdup_printf("unittest-%u", g_hash_table_size(starts));
        project_tell(project, "%s is out of that suite's reach, and gets one of its own.",
                     (const char *)files->pdata[i]);
        add_unittest_suite(project, name, start);
    }
}

static void warn_of_unmatched_tests(const Project *project, const char *matched, const char *remedy)
{
    g_autoptr(GPtrArray) files =
        project_find_all(project, project->files, PYTHON_TESTS, PYTHON_TEST_METHOD);

    for (guint i = 0; i < files->len; i++) {
        if (g_regex_match_simple(matched, files->pdata[i], 0, 0))
            continue;
        project_warn(project, "%s has tests, but is not named so that they run. %s",
                     (const char *)files->pdata[i], remedy);
        return;
    }
}

/* start is unittest's, and NULL for pytest. */
static void add_python_suites(const Project *project, const char *start)
{
    const char *first = project_find(project, PYTHON_TESTS, NULL);

    if (first)
        project_tell(project, "%s and the like are run with %s.", first,
                     start ? "unittest" : "pytest");
    else
        project_warn(project,
                     "No file is named like test_*.py. Name the tests in the suite's args.");
    if (start) {
        add_unittest_suites(project, start);
        warn_of_unmatched_tests(project, UNITTEST_FILES,
                                "Add a suite with discover -p PATTERN in its args.");
    } else {
        project_add_harness(project, "pytest", "pytest", NULL);
        if (first && !project_find(project, PYTEST_FILES, NULL))
            project_add(project, "    args",
                        "-o 'python_files=test*.py *Test.py *Tests.py *_tests.py'");
        else if (!project_find(project, "\\.(toml|cfg|ini)$", "^python_files"))
            warn_of_unmatched_tests(project, PYTEST_FILES, "Set pytest's python_files.");
        add_python_ranks(project);
    }
    if (project_find(project, PYTHON_TESTS, "[\"']mpi(exec|run)\\b"))
        project_warn(project, "Some tests start mpiexec themselves, which cannot be done from "
                              "within a launch. Give those a suite without ranks.");
    warn_of_others_tests(project, PYTHON_TESTS, NULL, "name the project's own in the suite's args");
}

static void guess_python(const Project *project)
{
    const char *unit = project_find(project, UNITTEST_FILES, "\\bunittest\\b");
    gboolean pytest = !unit || project_find(project, "(^|/)(conftest\\.py|pytest\\.ini)$", NULL) ||
                      project_find(project, "^(pyproject\\.toml|setup\\.cfg|tox\\.ini)$",
                                   "^\\[(tool[.:])?pytest") ||
                      project_find(project, PYTHON_TESTS, "^(import|from) pytest|^def test");
    g_autofree char *folder = discovery_start(project, unit ? unit : ".");
    g_autofree char *word = text_shell_word(folder);
    gboolean apart = !pytest && strcmp(folder, ".") != 0;

    project_add(project, "setup", "export PYTHONPATH=$MPITALLY_TREE%s%s%s",
                project_find(project, "^src/.*\\.py$", NULL) ? ":$MPITALLY_TREE/src" : "",
                apart ? ":$MPITALLY_TREE/" : "", apart ? word : "");
    if (project_find(project, "^setup\\.py$", "Extension|ext_modules"))
        project_add(project, "build", "python3 setup.py build_ext --inplace --force");
    if (project_find(project, "^(pyproject\\.toml|setup\\.py)$",
                     "mesonpy|scikit_build|hooks\\.vcs|write_to\\s*=|version[-_]file"))
        project_warn(project,
                     "Installing this package makes files that its tests may import. If so, "
                     "add build: pip install --no-deps --target site . and put site "
                     "first in PYTHONPATH.");
    add_python_suites(project, pytest ? NULL : folder);
}

/* Without a target for tests, each source among the tests is taken to build a program. */
static void guess_programs(const Project *project)
{
    for (guint i = 0; i < project->files->len; i++) {
        const char *name = project->files->pdata[i];
        if (!g_regex_match_simple("^(tests?/|test)[\\w-]*" COMPILED, name, 0, 0))
            continue;
        g_autofree char *escaped = g_regex_escape_string(name, -1);
        g_autofree char *only = g_strdup_printf("^%s$", escaped);
        if (!project_find(project, only, "\\bmain\\s*\\(|(?i:^\\s*program\\s)"))
            continue;
        if (!project->build->has_tests) {
            project_tell(
                project,
                "Each source with a main among the tests, such as %s, is taken to build a test.",
                name);
            project_add_suite(project, "tests");
            g_string_append_printf(project->build->job, "%s    programs:\n",
                                   project_uses_mpi(project) ? "    ranks: [2]\n" : "");
        }
        g_string_append_printf(project->build->job, "      - %.*s\n",
                               (int)(strrchr(name, '.') - name), name);
    }
}

#define MAKEFILE "^(GNUm|M|m)akefile$"

/* A Makefile's own flags win over the environment's, unless it sets them with ?=, and those may be
 * needed. */
static void add_make_flags(const Project *project)
{
    if (project_find(project, MAKEFILE, "^[^#\n]*\\s-g\\b|=-g\\b"))
        return;
    if (!project_find(project, MAKEFILE, "^\\s*(C|CXX|F|FC)FLAGS\\s*[?:]?="))
        project_add_flags(project, "-g");
    else
        project_warn(project, "The Makefile's flags lack -g, so a hang or crash shows no lines.");
}

static void guess_make(const Project *project)
{
    const char *wrappers =
        project_compilers(project, MAKEFILE, "(?i)mpi(cc|cxx|c\\+\\+|f90|fort)|-lmpi");
    gboolean check =
        project_find(project, MAKEFILE, "^([^\\s#:=]+ +)*check( [^:=\n]*)?:(?!=)") != NULL;

    add_make_flags(project);
    project_add(project, "build", "make -B %s", wrappers);
    if (!check && !project_find(project, MAKEFILE, "^([^\\s#:=]+ +)*test( [^:=\n]*)?:(?!=)")) {
        guess_programs(project);
        return;
    }
    project_tell(project, "The Makefile has the target %s.", check ? "check" : "test");
    project_add_suite(project, check ? "check" : "test");
    project_add(project, "    run", "make -k %s %s", check ? "check" : "test", wrappers);
    if (!project_find(project, MAKEFILE, "(?i)\\b(prove|bats|pytest|unittest|ctest)\\b|gtest"))
        g_string_append(project->build->job,
                        "    format: exit  # one test, by make's exit status; \"programs\" or a "
                        "format gives one each\n");
}

/* The first that fits wins: a Makefile is often generated, or only a wrapper. */
static const struct {
    const char *kind;
    const char *marker;
    void (*guess)(const Project *project);
} systems[] = {
    {"CMake", "^CMakeLists\\.txt$", guess_cmake},
    {"meson", "^meson\\.build$", guess_meson},
    {"autotools", "^configure(\\.ac|\\.in)?$", detect_autotools},
    {"Python", "^(pyproject\\.toml|setup\\.py|setup\\.cfg)$", guess_python},
    {"make", MAKEFILE, guess_make},
    {"Python", "^(tests?/)?test[^/]*\\.py$", guess_python},
};

DetectedBuild *detect_build(const char *dir, GError **error)
{
    g_autoptr(DetectedBuild) build = g_new(DetectedBuild, 1);
    g_auto(Project) project = {.dir = dir, .build = build};

    *build = (DetectedBuild){.job = g_string_new(NULL),
                             .found = g_ptr_array_new_with_free_func(g_free),
                             .warnings = g_ptr_array_new_with_free_func(g_free)};
    project_list_files(&project);
    for (guint i = 0; i < G_N_ELEMENTS(systems); i++) {
        if (!project_find(&project, systems[i].marker, NULL))
            continue;
        build->kind = systems[i].kind;
        systems[i].guess(&project);
        return g_steal_pointer(&build);
    }
    error_input(error,
                "%s has no CMakeLists.txt, meson.build, configure.ac, Makefile or Python tests; "
                "run this at the top of a project",
                dir);
    return NULL;
}
