/* Finds the files that `mpitally parse` was given, and tells which are ranks of one launch. */
#include <errno.h>
#include <glob.h>
#include <stdlib.h>
#include <string.h>

#include "bot/cli/parse/parse.h"
#include "mpitally/util/error.h"
#include "mpitally/util/files.h"

/* Open MPI's D/rank.3/stdout, and names such as rank3.log or np4-rank_3.err. */
#define NAMED_RANK "^(.*(?<![a-z])rank[._-]?)(\\d{1,6})((?:/std(?:out|err)|\\.[a-z.]+)?)$"
/* MPICH's o.%r, Open MPI 5's F.JOB.3.out, and srun's %t.out. */
#define NUMBERED "^(|.*[/._-])(\\d{1,6})((?:\\.(?:out|err|stdout|stderr))?(?:\\.gz)?)$"
#define STREAM "(?<![a-z])(?:std)?(?:o|e|out|err|output|error)(?![a-z])(?=[^/]*$)"

typedef struct {
    GRegex *named;
    GRegex *numbered;
    GRegex *stream;
} RankPatterns;

typedef struct {
    ParseFile file;
    char *launch; /* its name without the rank and the stream, or NULL */
    gboolean certain;
} Found;

static Found classify(const RankPatterns *patterns, const char *path)
{
    /* Reports are named after their tests, and test_rank2.xml may be one of tensors. */
    Found found = {{g_strdup(path), PARSER_MIXED}, NULL, !parse_is_xml(path)};
    g_autoptr(GMatchInfo) match = NULL;

    if (!g_regex_match(patterns->named, path, 0, &match)) {
        g_clear_pointer(&match, g_match_info_free);
        found.certain = FALSE;
        if (!g_regex_match(patterns->numbered, path, 0, &match))
            return found;
    }
    g_autofree char *rank = g_match_info_fetch(match, 2);
    g_autofree char *name = g_match_info_expand_references(match, "\\1*\\3", NULL);
    found.file.rank = (int)strtol(rank, NULL, 10);
    found.launch = g_regex_replace_literal(patterns->stream, name, -1, 0, "out", 0, NULL);
    return found;
}

static gboolean has_extension(const char *path, const char *extension)
{
    gsize len = strlen(path) - (g_str_has_suffix(path, ".gz") ? strlen(".gz") : 0);
    gsize wanted = strlen(extension);

    return len >= wanted && g_ascii_strncasecmp(path + len - wanted, extension, wanted) == 0;
}

gboolean parse_is_xml(const char *path)
{
    return has_extension(path, ".xml");
}

static int compare_paths(gconstpointer a, gconstpointer b)
{
    return strverscmp(*(char *const *)a, *(char *const *)b);
}

/* Adds the files. A broken link or a folder that cannot be listed may hide a failure, so it is
 * added too, to be refused when it is read. Links to folders are not followed, since they may loop.
 */
static void walk(const char *folder, GPtrArray *paths)
{
    g_autoptr(GDir) dir = g_dir_open(folder, 0, NULL);

    if (!dir)
        g_ptr_array_add(paths, g_strdup(folder));
    for (const char *name; dir && (name = g_dir_read_name(dir));) {
        g_autofree char *path = g_build_filename(folder, name, NULL);
        if (g_file_test(path, G_FILE_TEST_IS_REGULAR) || !g_file_test(path, G_FILE_TEST_EXISTS))
            g_ptr_array_add(paths, g_steal_pointer(&path));
        else if (g_file_test(path, G_FILE_TEST_IS_DIR) &&
                 !g_file_test(path, G_FILE_TEST_IS_SYMLINK))
            walk(path, paths);
    }
}

/* Of a folder, the ranks' files and the reports count. With neither, it is kept to be refused. */
static void add_path(const RankPatterns *patterns, const char *path, GArray *all)
{
    g_autoptr(GPtrArray) inside = g_ptr_array_new_with_free_func(g_free);
    guint before = all->len;

    walk(path, inside);
    g_ptr_array_sort(inside, compare_paths);
    for (guint i = 0; i < inside->len; i++) {
        const char *name = inside->pdata[i];
        Found found = classify(patterns, name);

        if (found.launch || parse_is_xml(name) || has_extension(name, ".tap") ||
            g_file_test(name, G_FILE_TEST_IS_DIR))
            g_array_append_val(all, found);
        else
            g_free(found.file.path);
    }
    if (all->len == before) {
        Found found = classify(patterns, path);
        g_array_append_val(all, found);
    }
}

static void add_name(const RankPatterns *patterns, const char *name, GArray *all)
{
    glob_t matches = {0};

    if (g_file_test(name, G_FILE_TEST_EXISTS) || glob(name, 0, NULL, &matches) != 0)
        add_path(patterns, name, all);
    for (gsize i = 0; i < matches.gl_pathc; i++)
        add_path(patterns, matches.gl_pathv[i], all);
    globfree(&matches);
}

static void file_clear(gpointer file)
{
    g_free(((ParseFile *)file)->path);
}

/* By rank, and a rank's standard output before its standard error, which tells of its death. */
static int compare_files(gconstpointer a, gconstpointer b)
{
    const ParseFile *one = a;
    const ParseFile *other = b;

    return one->rank != other->rank ? one->rank - other->rank : strcmp(other->path, one->path);
}

static GPtrArray *gather(GArray *all, int ranks)
{
    GPtrArray *logs = g_ptr_array_new_with_free_func((GDestroyNotify)g_array_unref);
    g_autoptr(GHashTable) launches = g_hash_table_new(g_str_hash, g_str_equal);

    /* A bare number may be a build's, as in slurm-812.out: it takes a rank 0 to be ranks. */
    for (guint i = 0; i < all->len; i++) {
        const Found *found = &g_array_index(all, Found, i);
        gboolean in_range = found->file.rank == 0 || found->file.rank < ranks;
        if (found->launch && (found->certain || (in_range && all->len > 1)))
            g_hash_table_insert(launches, found->launch, NULL);
    }
    for (guint i = 0; i < all->len; i++) {
        Found *found = &g_array_index(all, Found, i);
        gboolean of_rank = found->launch && g_hash_table_contains(launches, found->launch);
        GArray *log = of_rank ? g_hash_table_lookup(launches, found->launch) : NULL;

        if (!log) {
            log = g_array_new(FALSE, FALSE, sizeof(ParseFile));
            g_array_set_clear_func(log, file_clear);
            g_ptr_array_add(logs, log);
        }
        if (of_rank)
            g_hash_table_insert(launches, found->launch, log);
        else
            found->file.rank = PARSER_MIXED;
        g_array_append_val(log, found->file);
    }
    for (guint i = 0; i < logs->len; i++)
        g_array_sort(logs->pdata[i], compare_files);
    return logs;
}

GPtrArray *parse_find_logs(char *const *names, int ranks)
{
    g_autoptr(GRegex) named = g_regex_new(NAMED_RANK, G_REGEX_RAW, 0, NULL);
    g_autoptr(GRegex) numbered = g_regex_new(NUMBERED, G_REGEX_RAW, 0, NULL);
    g_autoptr(GRegex) stream = g_regex_new(STREAM, G_REGEX_RAW, 0, NULL);
    g_autoptr(GArray) all = g_array_new(FALSE, FALSE, sizeof(Found));
    const RankPatterns patterns = {named, numbered, stream};

    for (; *names; names++)
        add_name(&patterns, *names, all);

    GPtrArray *logs = gather(all, ranks);
    for (guint i = 0; i < all->len; i++)
        g_free(g_array_index(all, Found, i).launch);
    return logs;
}

gboolean parse_feed_file(Parser *parser, const ParseFile *file, GError **error)
{
    if (strcmp(file->path, "-") == 0)
        return parser_feed_file(parser, file->rank, stdin, error);
    if (g_file_test(file->path, G_FILE_TEST_IS_DIR))
        return error_input(error, "%s: the folder has no ranks' files, *.xml or *.tap", file->path);

    g_autoptr(FILE) in = fopen(file->path, "rbe");
    gboolean done = in ? parser_feed_file(parser, file->rank, in, error)
                       : error_input(error, "%s", g_strerror(errno));
    if (!done)
        g_prefix_error(error, "%s: ", file->path);
    return done;
}
