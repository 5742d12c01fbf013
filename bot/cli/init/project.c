/* Searches a project's files, and writes its job. */
#include "bot/cli/init/project.h"

#include <glib/gstdio.h>
#include <string.h>

#include "mpitally/util/text.h"

#define MAX_FILES 20000
#define MAX_DEPTH 5
#define MAX_FILE_BYTES (1024 * 1024)
#define BUNDLED "(?i)^((third|3rd)[-_]?party|externals?|extern|vendor|subprojects|_?deps)$"

static gboolean has_entry(const char *folder, const char *name)
{
    g_autofree char *path = g_build_filename(folder, name, NULL);

    return g_file_test(path, G_FILE_TEST_EXISTS);
}

static void list_folder(Project *project, const char *prefix, int depth, GHashTable *submodules,
                        GPtrArray *files)
{
    g_autofree char *dir = g_build_filename(project->dir, prefix, NULL);
    g_autoptr(GDir) listing = g_dir_open(dir, 0, NULL);
    g_autoptr(GPtrArray) folders = g_ptr_array_new_with_free_func(g_free);

    for (const char *name; listing && (name = g_dir_read_name(listing));) {
        g_autofree char *path = g_build_filename(dir, name, NULL);
        if (*name == '.' || !g_utf8_validate(name, -1, NULL))
            continue;
        if (g_file_test(path, G_FILE_TEST_IS_REGULAR))
            g_ptr_array_add(files, g_strconcat(prefix, name, NULL));
        else if (!g_file_test(path, G_FILE_TEST_IS_SYMLINK) && !has_entry(path, "pyvenv.cfg") &&
                 !has_entry(path, "CMakeCache.txt"))
            g_ptr_array_add(folders, g_strdup(name));
    }
    for (guint i = 0; depth < MAX_DEPTH && i < folders->len && files->len < MAX_FILES; i++) {
        g_autofree char *below = g_strconcat(prefix, folders->pdata[i], "/", NULL);
        g_autofree char *path = g_build_filename(project->dir, below, NULL);
        gboolean is_other = g_hash_table_contains(submodules, below) || has_entry(path, ".git") ||
                            g_regex_match_simple(BUNDLED, folders->pdata[i], 0, 0);

        list_folder(project, below, depth + 1, submodules, is_other ? project->other_files : files);
    }
}

/* Each with a slash at its end. */
static GHashTable *read_submodules(const Project *project)
{
    GHashTable *paths = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autofree char *text = project_read(project, ".gitmodules");
    g_autoptr(GRegex) setting =
        g_regex_new("^\\s*path\\s*=\\s*(.*\\S)", G_REGEX_MULTILINE | G_REGEX_RAW, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;

    for (g_regex_match(setting, text ? text : "", 0, &match); g_match_info_matches(match);
         g_match_info_next(match, NULL)) {
        g_autofree char *path = g_match_info_fetch(match, 1);
        g_autofree char *folder = g_build_filename(project->dir, path, NULL);
        g_autoptr(GDir) listing = g_dir_open(folder, 0, NULL);

        if (listing && !g_dir_read_name(listing))
            project_warn(project,
                         "The submodule %s is empty. If the build needs it, first run: "
                         "git submodule update --init --recursive",
                         path);
        g_hash_table_add(paths, g_strconcat(path, "/", NULL));
    }
    return paths;
}

static int compare_paths(gconstpointer a, gconstpointer b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

void project_list_files(Project *project)
{
    g_autoptr(GHashTable) submodules = read_submodules(project);

    project->files = g_ptr_array_new_with_free_func(g_free);
    project->other_files = g_ptr_array_new_with_free_func(g_free);
    list_folder(project, "", 0, submodules, project->files);
    g_ptr_array_sort(project->files, compare_paths);
    g_ptr_array_sort(project->other_files, compare_paths);
}

void project_clear(Project *project)
{
    g_ptr_array_unref(project->files);
    g_ptr_array_unref(project->other_files);
}

char *project_read(const Project *project, const char *path)
{
    g_autofree char *whole = g_build_filename(project->dir, path, NULL);
    char *text = NULL;
    GStatBuf status;

    if (g_stat(whole, &status) == 0 && S_ISREG(status.st_mode) && status.st_size <= MAX_FILE_BYTES)
        g_file_get_contents(whole, &text, NULL, NULL);
    return text;
}

static GPtrArray *find_files(const Project *project, const GPtrArray *files,
                             const char *path_pattern, const char *text_pattern, guint most)
{
    g_autoptr(GRegex) paths = g_regex_new(path_pattern, 0, 0, NULL);
    g_autoptr(GRegex) texts =
        g_regex_new(text_pattern ? text_pattern : "", G_REGEX_MULTILINE | G_REGEX_RAW, 0, NULL);
    GPtrArray *found = g_ptr_array_new();

    for (guint i = 0; i < files->len && found->len < most; i++) {
        if (!g_regex_match(paths, files->pdata[i], 0, NULL))
            continue;
        g_autofree char *text = text_pattern ? project_read(project, files->pdata[i]) : NULL;
        if (!text_pattern || (text && g_regex_match(texts, text, 0, NULL)))
            g_ptr_array_add(found, files->pdata[i]);
    }
    return found;
}

GPtrArray *project_find_all(const Project *project, const GPtrArray *files,
                            const char *path_pattern, const char *text_pattern)
{
    return find_files(project, files, path_pattern, text_pattern, G_MAXUINT);
}

const char *project_find(const Project *project, const char *path_pattern, const char *text_pattern)
{
    g_autoptr(GPtrArray) found = find_files(project, project->files, path_pattern, text_pattern, 1);

    return found->len ? found->pdata[0] : NULL;
}

gboolean project_uses_mpi(const Project *project)
{
    return project_find(project, COMPILED "|\\.(h|hpp)$", "(?i)\\bmpif?\\.h\\b|^\\s*use\\s+mpi") !=
           NULL;
}

const char *project_compilers(const Project *project, const char *build_files,
                              const char *finds_mpi)
{
    if (!project_uses_mpi(project) || project_find(project, build_files, finds_mpi))
        return "";
    return project_find(project, "\\.[fF](90)?$", NULL) ? "CC=mpicc CXX=mpicxx FC=mpifort "
                                                        : "CC=mpicc CXX=mpicxx ";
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

void project_add(const Project *project, const char *key, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    g_autofree char *value = g_strdup_vprintf(format, args);
    va_end(args);
    g_string_append_printf(project->build->job, "%s: ", key);
    yaml_append_value(project->build->job, g_strchomp(value));
    g_string_append_c(project->build->job, '\n');
}

void project_add_flags(const Project *project, const char *flags)
{
    g_string_append_printf(project->build->job,
                           "env: {CFLAGS: %s, CXXFLAGS: %s, FFLAGS: %s, FCFLAGS: %s}\n", flags,
                           flags, flags, flags);
}

static void open_suite(const Project *project, const char *name)
{
    g_string_append_printf(project->build->job, "%s  %s:\n",
                           project->build->has_tests ? "" : "suites:\n", name);
    project->build->has_tests = TRUE;
}

void project_add_suite(const Project *project, const char *name)
{
    open_suite(project, name);
    g_string_append(project->build->job, "    stall: 10m  # silence for this long is a hang\n");
}

void project_add_harness(const Project *project, const char *name, const char *harness,
                         const char *dir)
{
    open_suite(project, name);
    project_add(project, "    harness", "%s", harness);
    if (dir && strcmp(dir, ".") != 0) {
        g_auto(GStrv) parts = g_strsplit(dir, "$", -1);
        g_autofree char *literal = g_strjoinv("$$", parts);

        project_add(project, "    dir", "%s", literal);
    }
    project_add(project, "    test_timeout", "10m");
}

static void add_sentence(GPtrArray *sentences, const char *format, va_list args)
{
    g_autofree char *text = g_strdup_vprintf(format, args);

    g_ptr_array_add(sentences, text_line(text, -1, 400));
}

void project_tell(const Project *project, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    add_sentence(project->build->found, format, args);
    va_end(args);
}

void project_warn(const Project *project, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    add_sentence(project->build->warnings, format, args);
    va_end(args);
}
