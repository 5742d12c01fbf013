/* MPICH's xfail.conf. A line has five conditions (job, compiler, configuration, netmod, queue) and
 * then either
 *     /PATTERN/ xfail=REASON FOLDER/testlist
 * or, in older files,
 *     sed -i "s+\(PATTERN\)+\1 xfail=REASON+g" test/mpi/FOLDER/testlist
 * The conditions are settled here, against the names of the repository's jobs. */
#include <string.h>

#include "bot/config/schema.h"
#include "mpitally/util/error.h"

#define CONDITIONS 5

static const char line_pattern[] =
    "^(\\S+)\\s+(\\S+)\\s+(\\S+)\\s+(\\S+)\\s+(\\S+)\\s+(?|"
    "/(.*)/\\s*xfail=(\\S*)|"
    "g?sed\\s+-i\\s*\"s[+|]\\\\\\((.*)\\\\\\)[+|]\\\\1\\s+xfail=(\\S*)[+|]g?\""
    ")\\s+(\\S+)$";

enum { GROUP_PATTERN = CONDITIONS + 1, GROUP_REASON, GROUP_LIST };

/* The first condition is searched for in the name as Jenkins spells it, with dashes. Another must
 * be one part of the name, or several joined by colons ("ch4:ofi" in mpich/ch4/ofi). */
static gboolean condition_holds(const GRegex *regex, int index, const char *job)
{
    if (index == 0) {
        g_autofree char *dashed = g_strdelimit(g_strdup(job), "/", '-');
        return g_regex_match(regex, dashed, 0, NULL);
    }
    g_autofree char *joined = g_strdelimit(g_strdup(job), "/", ':');
    return g_regex_match(regex, joined, 0, NULL);
}

static gboolean keep_jobs(GHashTable *jobs, int index, const char *condition, GError **error)
{
    if (strcmp(condition, "*") == 0)
        return TRUE;

    g_autofree char *pattern =
        index == 0 ? g_strdup(condition) : g_strdup_printf("(?:^|:)(?:%s)(?::|$)", condition);
    g_autoptr(GRegex) regex = g_regex_new(pattern, 0, 0, error);
    GHashTableIter each;
    gpointer job = NULL;

    g_hash_table_iter_init(&each, jobs);
    while (regex && g_hash_table_iter_next(&each, &job, NULL)) {
        if (!condition_holds(regex, index, job))
            g_hash_table_iter_remove(&each);
    }
    return regex != NULL;
}

static KnownFailure *rule_new(const RepoConfig *repo, const KnownFailure *scope, GStrv groups,
                              GError **error)
{
    g_autoptr(KnownFailure) rule = g_new0(KnownFailure, 1);

    rule->job = g_strdup(scope->job);
    rule->suite = g_strdup(scope->suite);
    rule->ranks = scope->ranks;
    rule->folder = g_path_get_dirname(xfail_folder(groups[GROUP_LIST]));
    rule->list = g_path_get_basename(groups[GROUP_LIST]);
    rule->test = g_strdup_printf("%s: %s", rule->folder, groups[GROUP_PATTERN]);
    rule->reason = g_strdup(*groups[GROUP_REASON] ? groups[GROUP_REASON] : "xfail.conf");
    rule->jobs = g_hash_table_new(g_str_hash, g_str_equal);
    for (guint i = 0; i < repo->jobs->len; i++) {
        char *name = ((const JobConfig *)repo->jobs->pdata[i])->spec->name;
        if (job_name_fits(scope->job, name))
            g_hash_table_add(rule->jobs, name);
    }
    for (int i = 0; i < CONDITIONS; i++) {
        if (!keep_jobs(rule->jobs, i, groups[i + 1], error))
            return NULL;
    }
    rule->regex = g_regex_new(groups[GROUP_PATTERN], 0, 0, error);
    return rule->regex ? g_steal_pointer(&rule) : NULL;
}

static KnownFailure *parse_line(const RepoConfig *repo, const KnownFailure *scope,
                                const GRegex *syntax, const char *line, GError **error)
{
    g_autoptr(GMatchInfo) match = NULL;

    if (!g_utf8_validate(line, -1, NULL) || !g_regex_match(syntax, line, 0, &match)) {
        error_input(error, "expected five conditions, then /PATTERN/ xfail=REASON FOLDER/testlist");
        return NULL;
    }
    g_auto(GStrv) groups = g_match_info_fetch_all(match);
    return rule_new(repo, scope, groups, error);
}

gboolean xfail_read(SchemaWalker *walker, const Node *at, const char *path,
                    const KnownFailure *scope)
{
    g_autoptr(GError) cause = NULL;
    g_autoptr(GString) text = schema_read_file(path, &cause);
    if (!text)
        return schema_fail(walker, at, "%s", cause->message);
    if (strlen(text->str) != text->len)
        return schema_fail(walker, at, "%s is not UTF-8 text", path);

    g_autoptr(GRegex) syntax = g_regex_new(line_pattern, 0, 0, NULL);
    g_auto(GStrv) lines = g_regex_split_simple(
        "\\r*\\n|\\r", text->str + (g_str_has_prefix(text->str, "\xEF\xBB\xBF") ? 3 : 0),
        G_REGEX_RAW, 0);
    for (guint i = 0; lines[i]; i++) {
        const char *line = g_strstrip(lines[i]);
        if (!*line || *line == '#')
            continue;
        if (!schema_charge(walker, at, walker->repo->jobs->len + 16))
            return FALSE;
        g_autoptr(KnownFailure) rule = parse_line(walker->repo, scope, syntax, line, &cause);
        if (!rule)
            return error_input(walker->error, "%s:%u:1: %s", path, i + 1, cause->message);
        /* The file serves all of MPICH's machines, so rules for other jobs are no mistake. */
        if (g_hash_table_size(rule->jobs) > 0)
            repo_add_known_failure(walker->repo, g_steal_pointer(&rule));
    }
    return TRUE;
}
