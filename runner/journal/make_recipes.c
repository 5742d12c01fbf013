/* Whether make, which went on under -k, left out tests all the same: it drops the rest of a recipe
 * that fails, and the recipe of each target that needs the one that failed. */
#include "runner/journal/make_recipes.h"

#include <string.h>

#include "mpitally/parser.h"

#define REMEDY "give each test program a target of its own, which no other needs"
/* Those of automake and CMake, whose makefiles are not sent. The parser knows how they go on. */
#define GENERATED                                                                                  \
    "^(?:test-suite\\.log|check(?:-TESTS|-am|-recursive)?|test|all|CMakeFiles/.*/(?:all|rule))$"

typedef struct {
    char *name;       /* of the makefile */
    const char *text; /* all of it */
    GStrv targets;
    GStrv needs;
    GPtrArray *lines; /* of char *: the recipe's, with their continuations */
    GArray *ends;     /* of int: the number of the last line of each */
    int start;
    gboolean has_failed;
    gboolean is_blocked;
    gboolean is_checked;
} Rule;

static void rule_free(gpointer data)
{
    Rule *rule = data;

    g_free(rule->name);
    g_strfreev(rule->targets);
    g_strfreev(rule->needs);
    g_ptr_array_unref(rule->lines);
    g_array_unref(rule->ends);
    g_free(rule);
}

static char *replace(const char *text, const char *pattern, const char *with)
{
    g_autoptr(GRegex) regex = g_regex_new(pattern, G_REGEX_RAW, 0, NULL);

    return g_regex_replace(regex, text, -1, 0, with, 0, NULL);
}

static void add_line(Rule *rule, const char *line, int end)
{
    g_ptr_array_add(rule->lines, g_strdup(line));
    g_array_append_val(rule->ends, end);
}

/* NULL where the line opens no rule. */
static Rule *rule_new(const CalledFile *file, const char *line, int start, int end)
{
    g_auto(GStrv) parts =
        g_regex_split_simple("\\A((?:\\$\\([^)]*\\)|[^#=:])+)::?(?![:=])([^;#]*);?(.*)", line,
                             G_REGEX_RAW | G_REGEX_DOTALL, 0);

    if (g_strv_length(parts) < 3)
        return NULL;
    Rule *rule = g_new(Rule, 1);
    *rule = (Rule){.name = g_path_get_basename(file->path),
                   .text = file->text,
                   .targets = g_strsplit_set(parts[1], " \t", -1),
                   .needs = g_strsplit_set(parts[2], " \t|", -1),
                   .lines = g_ptr_array_new_with_free_func(g_free),
                   .ends = g_array_new(FALSE, FALSE, sizeof(int)),
                   .start = start};
    if (parts[3] && *parts[3])
        add_line(rule, parts[3], end);
    return rule;
}

static void read_rules(const CalledFile *file, GPtrArray *rules)
{
    g_auto(GStrv) lines = g_strsplit(file->text, "\n", -1);
    Rule *rule = NULL;

    for (int i = 0; lines[i]; i++) {
        g_autoptr(GString) line = g_string_new(lines[i]);
        int start = i + 1;

        while (g_str_has_suffix(line->str, "\\") && lines[i + 1])
            g_string_append_printf(g_string_truncate(line, line->len - 1), " %s", lines[++i]);
        Rule *next = *line->str == '\t' ? NULL : rule_new(file, line->str, start, i + 1);
        if (next)
            g_ptr_array_add(rules, rule = next);
        else if (rule && *line->str == '\t')
            add_line(rule, line->str + 1, i + 1);
    }
}

/* The lines of a recipe that end at line from or later, as a script under -e. The caller frees it.
 */
static char *recipe_script(const Rule *rule, int from)
{
    GString *script = g_string_new(NULL);

    for (guint i = 0; i < rule->lines->len; i++) {
        const char *line = rule->lines->pdata[i];
        gsize signs = strspn(line, "@+- \t");
        g_autofree char *braced = replace(line + signs, "(?<!\\$)\\$\\((\\w+)\\)", "${\\1}");
        g_autofree char *plain = replace(braced, "\\$\\$", "$");

        if (g_array_index(rule->ends, int, i) >= from && *plain)
            g_string_append_printf(script, "%s%s\n", plain,
                                   memchr(line, '-', signs) ? " || true" : "");
    }
    return g_string_free(script, FALSE);
}

static char *replace_literally(const char *text, const char *word, const char *with)
{
    g_auto(GStrv) parts = g_strsplit(text, word, -1);

    return g_strjoinv(with, parts);
}

/* Gives $@, $< and $* their values, which may name a script. The caller frees it. */
static char *fill_in_target(const char *script, const Rule *rule, const char *target)
{
    const char *pattern = rule->targets[0], *percent = strchr(pattern, '%');
    gboolean has_stem = percent && strlen(target) >= strlen(pattern);
    g_autofree char *stem =
        has_stem ? g_strndup(target + (percent - pattern), strlen(target) - strlen(pattern) + 1)
                 : g_strdup(target);
    char **need = rule->needs;

    while (*need && !**need)
        need++;
    g_autofree char *first = replace_literally(*need ? *need : "", "%", stem);
    g_autofree char *with_target = replace_literally(script, "$@", target);
    g_autofree char *with_first = replace_literally(with_target, "$<", first);
    return replace_literally(with_first, "$*", stem);
}

static gboolean is_rule_of(const Rule *rule, const MakeFailure *failure)
{
    if (rule->lines->len == 0)
        return FALSE;
    if (!failure->file || g_str_has_suffix(rule->name, ".am"))
        return g_strv_contains((const char *const *)rule->targets, failure->target);

    g_autofree char *name = g_path_get_basename(failure->file);
    g_autofree char *targets = g_strjoinv(" ", rule->targets);
    return g_str_equal(name, rule->name) && failure->line >= rule->start &&
           failure->line <= g_array_index(rule->ends, int, rule->ends->len - 1) &&
           (strpbrk(targets, "%$") || *targets == '.' || strstr(targets, failure->target));
}

static char *check_failure(CalledFiles *called, GPtrArray *rules, const MakeFailure *failure)
{
    g_autofree char *name = g_strconcat("make's recipe for ", failure->target, NULL);
    gboolean is_known = g_regex_match_simple(GENERATED, failure->target, 0, 0);

    for (guint i = 0; i < rules->len; i++) {
        Rule *rule = rules->pdata[i];

        if (!is_rule_of(rule, failure))
            continue;
        g_autofree char *script =
            recipe_script(rule, g_str_has_suffix(rule->name, ".am") ? 0 : failure->line);
        g_autofree char *filled = fill_in_target(script, rule, failure->target);
        g_autofree char *doubt = called_files_check_recipe(called, name, filled, TRUE);
        if (doubt)
            return g_strdup_printf("%s may have stopped at the failure; " REMEDY, name);
        rule->has_failed = is_known = TRUE;
    }
    return is_known ? NULL
                    : g_strdup_printf(
                          "%s was not found, and may have stopped at the failure; " REMEDY, name);
}

/* Whether it names the target among its prerequisites, itself or by a variable that lists it. */
static gboolean needs_target(const Rule *rule, const char *target)
{
    g_autofree char *escaped = g_regex_escape_string(target, -1);

    for (char **need = rule->needs; *target && *need; need++) {
        if (g_str_equal(*need, target))
            return TRUE;
        if (**need != '$' || strlen(*need) < 4)
            continue;
        g_autofree char *variable = g_regex_escape_string(*need + 2, (int)strlen(*need) - 3);
        g_autofree char *pattern = g_strdup_printf(
            "^%s\\s*[:+?]?=(?:.*\\\\\\n)*.*(?<![^\\s=])%s(?!\\S)", variable, escaped);
        if (g_regex_match_simple(pattern, rule->text, G_REGEX_RAW | G_REGEX_MULTILINE, 0))
            return TRUE;
    }
    return FALSE;
}

static gboolean has_failed_in(const GPtrArray *rules, const char *text)
{
    for (guint i = 0; i < rules->len; i++) {
        const Rule *rule = rules->pdata[i];

        if (rule->text == text && rule->has_failed)
            return TRUE;
    }
    return FALSE;
}

/* In the makefiles in which a recipe failed, follows the targets that need it. */
static char *check_dependents(CalledFiles *called, GPtrArray *rules, const char *target,
                              gboolean never_ran)
{
    for (guint i = 0; i < rules->len; i++) {
        Rule *rule = rules->pdata[i];
        gboolean is_goal = never_ran && g_strv_contains((const char *const *)rule->targets, target);

        if (rule->is_blocked || *rule->targets[0] == '.' ||
            !(is_goal || needs_target(rule, target)) || !has_failed_in(rules, rule->text))
            continue;
        g_autofree char *script = recipe_script(rule, 0);
        rule->is_blocked = TRUE;
        if (called_files_may_test(called, script))
            return g_strdup_printf("make left out a target that needs %s; " REMEDY,
                                   never_ran ? "the one that failed" : target);
        for (char **own = rule->targets; *own; own++) {
            char *doubt = check_dependents(called, rules, *own, FALSE);
            if (doubt)
                return doubt;
        }
    }
    return NULL;
}

/* A recipe may hide a test's failure from make, and leave out the rest itself. Which recipes ran is
 * not known then, so this reads those of the goal and of all that it needs. */
static char *check_goal(CalledFiles *called, GPtrArray *rules, const char *goal)
{
    char *doubt = NULL;

    for (guint i = 0; *goal && i < rules->len && !doubt; i++) {
        Rule *rule = rules->pdata[i];

        if (rule->is_checked || !g_strv_contains((const char *const *)rule->targets, goal))
            continue;
        g_autofree char *name = g_strconcat("make's recipe for ", goal, NULL);
        g_autofree char *script = recipe_script(rule, 0);
        rule->is_checked = TRUE;
        doubt = called_files_check_recipe(called, name, script, FALSE);
        for (char **need = rule->needs; *need && !doubt; need++)
            doubt = check_goal(called, rules, *need);
    }
    return doubt;
}

char *make_recipes_doubt(CalledFiles *called, const GPtrArray *files, const GPtrArray *failures,
                         const char *script)
{
    g_autoptr(GPtrArray) rules = g_ptr_array_new_with_free_func(rule_free);
    g_auto(GStrv) words = g_strsplit_set(script, " \t\n;&|()", -1);
    guint count = failures ? failures->len : 0;
    char *doubt = NULL;

    for (guint i = 0; files && i < files->len; i++) {
        const CalledFile *file = files->pdata[i];

        if (g_regex_match_simple("(?:akefile|Make\\.)[^/]*$|\\.ma?ke?$", file->path, G_REGEX_RAW,
                                 0))
            read_rules(file, rules);
    }
    for (guint i = 0; i < count && !doubt; i++) {
        const MakeFailure *failure = failures->pdata[i];

        doubt = failure->never_ran ? NULL : check_failure(called, rules, failure);
    }
    for (guint i = 0; i < count && !doubt; i++) {
        const MakeFailure *failure = failures->pdata[i];

        doubt = check_dependents(called, rules, failure->target, failure->never_ran);
    }
    for (char **word = words; count == 0 && *word && !doubt; word++)
        doubt = check_goal(called, rules, *word);
    return doubt;
}
