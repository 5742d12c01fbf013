/* One function for each build system. A working folder may hold the objects of an earlier build,
 * whose times a checkout loses, so each job builds everything anew. */
#include "bot/cli/init/detect_build.h"

#include <glib/gstdio.h>
#include <string.h>

#include "mpitally/util/error.h"
#include "mpitally/util/text.h"

#define MAX_FILES 20000
#define MAX_DEPTH 5
#define MAX_FILE_BYTES (1024 * 1024)
#define BUILD_DIR "mpitally-build"
#define MAKE_JOBS "-j\"$(nproc)\""
#define COMPILED "\\.(c|cc|cpp|cxx|[fF](90)?)$"

typedef struct {
    const char *dir;
    GPtrArray *files; /* their paths from dir, sorted */
    DetectedBuild *build;
} Project;

void detected_build_free(DetectedBuild *build)
{
    g_string_free(build->job, TRUE);
    g_free(build);
}

void yaml_append_value(GString *yaml, const char *text)
{
    if (g_regex_match_simple("^[A-Za-z0-9_./~](?!.*(: | #|[: ]$))[ -~]+\\z", text, 0, 0)) {
        g_string_append(yaml, text);
        return;
    }
    g_string_append_c(yaml, '"');
    for (const char *at = text; *at; at++) {
        if (g_ascii_iscntrl(*at))
            g_string_append_printf(yaml, "\\x%02x", *at);
        else
            g_string_append_printf(yaml, "%s%c", strchr("\"\\", *at) ? "\\" : "", *at);
    }
    g_string_append_c(yaml, '"');
}

static void list_files(Project *project, const char *prefix, int depth)
{
    g_autofree char *dir = g_build_filename(project->dir, prefix, NULL);
    g_autoptr(GDir) listing = g_dir_open(dir, 0, NULL);
    g_autoptr(GPtrArray) folders = g_ptr_array_new_with_free_func(g_free);

    for (const char *name; listing && (name = g_dir_read_name(listing));) {
        g_autofree char *path = g_build_filename(dir, name, NULL);
        g_autofree char *venv = g_build_filename(path, "pyvenv.cfg", NULL);
        if (*name == '.' || !g_utf8_validate(name, -1, NULL))
            continue;
        if (g_file_test(path, G_FILE_TEST_IS_REGULAR))
            g_ptr_array_add(project->files, g_strconcat(prefix, name, NULL));
        else if (!g_file_test(path, G_FILE_TEST_IS_SYMLINK) &&
                 !g_file_test(venv, G_FILE_TEST_EXISTS))
            g_ptr_array_add(folders, g_strconcat(prefix, name, "/", NULL));
    }
    for (guint i = 0; depth < MAX_DEPTH && i < folders->len && project->files->len < MAX_FILES; i++)
        list_files(project, folders->pdata[i], depth + 1);
}

/* Borrowed: the first file whose path and text fit. text_pattern may be NULL. */
static const char *find(const Project *project, const char *path_pattern, const char *text_pattern)
{
    g_autoptr(GRegex) paths = g_regex_new(path_pattern, 0, 0, NULL);
    g_autoptr(GRegex) texts =
        g_regex_new(text_pattern ? text_pattern : "", G_REGEX_MULTILINE | G_REGEX_RAW, 0, NULL);

    for (guint i = 0; i < project->files->len; i++) {
        const char *name = project->files->pdata[i];
        if (!g_regex_match(paths, name, 0, NULL))
            continue;
        g_autofree char *path = g_build_filename(project->dir, name, NULL);
        g_autofree char *text = NULL;
        GStatBuf status;
        if (!text_pattern ||
            (g_stat(path, &status) == 0 && status.st_size <= MAX_FILE_BYTES &&
             g_file_get_contents(path, &text, NULL, NULL) && g_regex_match(texts, text, 0, NULL)))
            return name;
    }
    return NULL;
}

static gboolean uses_mpi(const Project *project)
{
    return find(project, COMPILED "|\\.(h|hpp)$", "(?i)\\bmpif?\\.h\\b|^\\s*use\\s+mpi") != NULL;
}

/* MPI's compilers, for a build whose own files do not look for MPI. */
static const char *compilers(const Project *project, const char *build_files, const char *finds_mpi)
{
    if (!uses_mpi(project) || find(project, build_files, finds_mpi))
        return "";
    return find(project, "\\.[fF](90)?$", NULL) ? "CC=mpicc CXX=mpicxx FC=mpifort "
                                                : "CC=mpicc CXX=mpicxx ";
}

G_GNUC_PRINTF(3, 4)
static void add(const Project *project, const char *key, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    g_autofree char *value = g_strdup_vprintf(format, args);
    va_end(args);
    g_string_append_printf(project->build->job, "%s: ", key);
    yaml_append_value(project->build->job, g_strchomp(value));
    g_string_append_c(project->build->job, '\n');
}

static void add_suite(const Project *project, const char *name)
{
    project->build->has_tests = TRUE;
    g_string_append_printf(project->build->job,
                           "suites:\n  %s:\n    stall: 10m  # silence for this long is a hang\n",
                           name);
}

static void guess_cmake(const Project *project)
{
    add(project, "build", "%scmake -S . -B " BUILD_DIR " && cmake --build " BUILD_DIR " " MAKE_JOBS,
        compilers(project, "CMakeLists\\.txt$|\\.cmake$", "(?i)find_package\\s*\\(\\s*MPI"));
    add_suite(project, "ctest");
    add(project, "    run", "cd " BUILD_DIR " && ctest --output-on-failure");
    add(project, "    rerun", "%s",
        "cd " BUILD_DIR " && ctest --output-on-failure -R "
        "\"^$(printf %s \"$MPITALLY_TEST\" | sed 's/[^[:alnum:]]/\\\\&/g')\\$\"");
}

static void guess_meson(const Project *project)
{
    add(project, "build", "%smeson setup " BUILD_DIR " && meson compile -C " BUILD_DIR,
        compilers(project, "meson\\.build$", "dependency\\s*\\(\\s*'(?i:mpi|ompi|mpich)"));
    add_suite(project, "meson");
    add(project, "    run", "meson test -C " BUILD_DIR " --print-errorlogs --num-processes 1");
    add(project, "    rerun", "meson test -C " BUILD_DIR " --print-errorlogs \"$MPITALLY_TEST\"");
}

static void guess_autotools(const Project *project)
{
    const char *script = find(project, "^(autogen\\.(sh|pl)|bootstrap(\\.sh)?)$", NULL);
    const char *generate = find(project, "^configure\\.(ac|in)$", NULL) ? "autoreconf -fi && " : "";
    g_autofree char *first = script ? g_strdup_printf("./%s && ", script) : g_strdup(generate);

    add(project, "build", "%s%s./configure && make clean && make " MAKE_JOBS, first,
        compilers(project, "^configure\\.(ac|in)$", "A[XC]_PROG_\\w+_MPI|AC?X_MPI"));
    g_string_append(project->build->job, "artifacts: [config.log]\n");
    add_suite(project, "check");
    add(project, "    run", "make -k check");
}

static void guess_python(const Project *project)
{
    const char *unit = find(project, "(^|/)test[^/]*\\.py$", "\\bunittest\\b");
    gboolean pytest = !unit || find(project, "(^|/)(conftest\\.py|pytest\\.ini)$", NULL) ||
                      find(project, "(^|/)test[^/]*\\.py$", "^(import|from) pytest|^def test");
    g_autofree char *folder = g_path_get_dirname(unit ? unit : ".");
    g_autofree char *word = text_shell_word(folder);
    g_autofree char *escaped = g_regex_escape_string(folder, -1);
    g_autofree char *marker = g_strdup_printf("^%s/__init__\\.py$", escaped);
    gboolean apart = !pytest && strcmp(folder, ".") != 0 && !find(project, marker, NULL);

    add(project, "setup", "export PYTHONPATH=$MPITALLY_TREE%s%s%s",
        find(project, "^src/.*\\.py$", NULL) ? ":$MPITALLY_TREE/src" : "",
        apart ? ":$MPITALLY_TREE/" : "", apart ? word : "");
    if (find(project, "^setup\\.py$", "Extension|ext_modules"))
        add(project, "build", "python3 setup.py build_ext --inplace --force");
    add_suite(project, pytest ? "pytest" : "unittest");
    if (pytest)
        add(project, "    run", "python3 -m pytest -v -p no:cacheprovider");
    else
        add(project, "    run", "python3 -m unittest discover -v %s%s", apart ? "-s " : "",
            apart ? word : "");
    add(project, "    rerun", "python3 -m %s \"$MPITALLY_TEST\"",
        pytest ? "pytest -v -p no:cacheprovider" : "unittest -v");
    if (find(project, "\\.py$", "^\\s*(import|from) mpi4py"))
        g_string_append(project->build->job, "    ranks: [1, 2]\n");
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
        if (!find(project, only, "\\bmain\\s*\\(|(?i:^\\s*program\\s)"))
            continue;
        if (!project->build->has_tests) {
            add_suite(project, "tests");
            g_string_append_printf(project->build->job, "%s    programs:\n",
                                   uses_mpi(project) ? "    ranks: [2]\n" : "");
        }
        g_string_append_printf(project->build->job, "      - %.*s\n",
                               (int)(strrchr(name, '.') - name), name);
    }
}

#define MAKEFILE "^(GNUm|M|m)akefile$"

static void guess_make(const Project *project)
{
    const char *wrappers = compilers(project, MAKEFILE, "(?i)mpi(cc|cxx|c\\+\\+|f90|fort)|-lmpi");
    gboolean check = find(project, MAKEFILE, "^([^\\s#:=]+ +)*check( [^:=\n]*)?:(?!=)") != NULL;

    add(project, "build", "make -B %s", wrappers);
    if (!check && !find(project, MAKEFILE, "^([^\\s#:=]+ +)*test( [^:=\n]*)?:(?!=)")) {
        guess_programs(project);
        return;
    }
    add_suite(project, check ? "check" : "test");
    add(project, "    run", "make -k %s %s", check ? "check" : "test", wrappers);
    if (!find(project, MAKEFILE, "(?i)\\b(prove|bats|pytest|unittest|ctest)\\b|gtest"))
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
    {"autotools", "^configure(\\.ac|\\.in)?$", guess_autotools},
    {"Python", "^(pyproject\\.toml|setup\\.py|setup\\.cfg)$", guess_python},
    {"make", MAKEFILE, guess_make},
    {"Python", "^(tests?/)?test[^/]*\\.py$", guess_python},
};

static int compare_paths(gconstpointer a, gconstpointer b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

DetectedBuild *detect_build(const char *dir, GError **error)
{
    g_autoptr(GPtrArray) files = g_ptr_array_new_with_free_func(g_free);
    Project project = {.dir = dir, .files = files};

    list_files(&project, "", 0);
    g_ptr_array_sort(files, compare_paths);
    for (guint i = 0; i < G_N_ELEMENTS(systems); i++) {
        if (!find(&project, systems[i].marker, NULL))
            continue;
        project.build = g_new(DetectedBuild, 1);
        *project.build = (DetectedBuild){.kind = systems[i].kind, .job = g_string_new(NULL)};
        systems[i].guess(&project);
        return project.build;
    }
    error_input(error,
                "%s has no CMakeLists.txt, meson.build, configure.ac, Makefile or Python tests; "
                "run this at the top of a project",
                dir);
    return NULL;
}
