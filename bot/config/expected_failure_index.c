/* Finds the rules about a test without trying each. A rule is filed under a piece of text that
 * every name which it matches must hold, so only those whose piece is in the name are tried. */
#include <string.h>

#include "bot/config/schema.h"

#define MAX_PIECE_BYTES 48

static void end_piece(GString *piece, GString *longest)
{
    if (piece->len > longest->len)
        g_string_assign(longest, piece->str);
    g_string_truncate(piece, 0);
}

static void find_glob_piece(const char *glob, GString *longest)
{
    g_autoptr(GString) piece = g_string_new(NULL);

    for (; *glob; glob++) {
        if (*glob == '*' || *glob == '?')
            end_piece(piece, longest);
        else
            g_string_append_c(piece, *glob);
    }
    end_piece(piece, longest);
}

/* Reads only plain ASCII outside groups, and stops at the first escape, class or count. */
static void find_regex_piece(const char *regex, GString *longest)
{
    g_autoptr(GString) piece = g_string_new(NULL);
    gboolean plain = TRUE;
    int depth = 0;

    /* These can change what plain text means, or hide an alternative. */
    if (strstr(regex, "(?") || strstr(regex, "(*") || (strchr(regex, '|') && strpbrk(regex, "\\[")))
        return;
    for (const char *at = regex; *at; at++) {
        depth += (*at == '(') - (*at == ')');
        if (*at == '|' && depth == 0) {
            g_string_truncate(longest, 0);
            return;
        }
        if (strchr("\\[{", *at))
            plain = FALSE;
        gboolean optional = at[1] && strchr("*?{\\", at[1]);
        if (plain && depth == 0 && !optional && g_ascii_isprint(*at) && !strchr("^$.*+?)", *at))
            g_string_append_c(piece, *at);
        else
            end_piece(piece, longest);
    }
    end_piece(piece, longest);
}

GHashTable *known_failure_index_new(void)
{
    return g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_array_unref);
}

void repo_add_known_failure(RepoConfig *repo, KnownFailure *rule)
{
    g_autoptr(GString) piece = g_string_new(NULL);
    GArray *rules = NULL;

    if (rule->regex)
        find_regex_piece(g_regex_get_pattern(rule->regex), piece);
    else
        find_glob_piece(rule->test, piece);
    /* Each start of a piece has an entry too, which tells a search when to stop. */
    for (gsize len = 0; len <= MIN(piece->len, MAX_PIECE_BYTES); len++) {
        g_autofree char *start = g_strndup(piece->str, len);
        rules = g_hash_table_lookup(repo->known_index, start);
        if (!rules) {
            rules = g_array_new(FALSE, FALSE, sizeof(guint));
            g_hash_table_insert(repo->known_index, g_steal_pointer(&start), rules);
        }
    }
    g_array_append_val(rules, repo->known->len);
    g_ptr_array_add(repo->known, rule);
}

static void add_rules_at(GArray *found, GHashTable *index, const char *text)
{
    char piece[MAX_PIECE_BYTES + 1] = "";

    for (gsize i = 0; i < MAX_PIECE_BYTES && text[i]; i++) {
        piece[i] = text[i];
        const GArray *rules = g_hash_table_lookup(index, piece);
        if (!rules)
            return;
        g_array_append_vals(found, rules->data, rules->len);
    }
}

static gint compare_numbers(gconstpointer a, gconstpointer b)
{
    return (*(const guint *)a > *(const guint *)b) - (*(const guint *)a < *(const guint *)b);
}

GPtrArray *repo_known_failures_of(const RepoConfig *repo, const Test *test)
{
    GPtrArray *matching = g_ptr_array_new();
    const GArray *without_piece = g_hash_table_lookup(repo->known_index, "");

    if (!without_piece)
        return matching;
    g_autoptr(GArray) found = g_array_new(FALSE, FALSE, sizeof(guint));
    g_autofree char *id = test_id(test->group, test->name);
    g_autofree char *listed = xfail_testlist_line(test->name);
    g_autofree char *line = g_strconcat(id, " \n", listed, NULL);

    g_array_append_vals(found, without_piece->data, without_piece->len);
    for (const char *at = line; *at; at++)
        add_rules_at(found, repo->known_index, at);
    g_array_sort(found, compare_numbers);
    for (guint i = 0; i < found->len; i++) {
        guint number = g_array_index(found, guint, i);
        if (i > 0 && number == g_array_index(found, guint, i - 1))
            continue;
        if (known_failure_matches(repo->known->pdata[number], test))
            g_ptr_array_add(matching, repo->known->pdata[number]);
    }
    return matching;
}

gboolean repo_expects_failure(const RepoConfig *repo, const char *job, const char *suite, int ranks,
                              const Test *test)
{
    g_autoptr(GPtrArray) rules = repo_known_failures_of(repo, test);

    for (guint i = 0; i < rules->len; i++) {
        if (known_failure_applies(rules->pdata[i], job, suite, ranks))
            return TRUE;
    }
    return FALSE;
}

void known_failure_free(KnownFailure *rule)
{
    g_free(rule->job);
    g_free(rule->suite);
    g_free(rule->test);
    g_clear_pointer(&rule->regex, g_regex_unref);
    g_free(rule->folder);
    g_free(rule->list);
    g_clear_pointer(&rule->jobs, g_hash_table_unref);
    g_free(rule->reason);
    g_free(rule);
}
