/* Decides which of the things that look like commands count, by where they stand in a comment. */
#include "bot/commands/parse/lexer.h"
#include "bot/commands/parse/strip_markdown.h"

#include <string.h>

static const char *const abbreviations[] = {"e.g.", "i.e.", "eg.", "ie.", "cf.", "vs.", "viz."};

typedef struct {
    const CommentRules *rules;
    GPtrArray *commands;
    ParsedCommand *form; /* borrowed: the custom form that the lines now belong to */
    gboolean tidy;       /* whether the last line that held a command held nothing else */
} Reading;

static gboolean follows_sentence(const char *line, const char *at)
{
    const char *end = at;

    while (end > line && strchr(" \t", end[-1]))
        end--;
    if (end == at)
        return FALSE;
    while (end > line && strchr(")\"'*_", end[-1]))
        end--;
    if (end - line >= 3 && g_str_has_prefix(end - 3, "\u2026"))
        return TRUE;
    if (end == line || !strchr(".!?", end[-1]))
        return FALSE;

    const char *word = end;
    while (word > line && !strchr(" \t(", word[-1]))
        word--;
    for (gsize i = 0; i < G_N_ELEMENTS(abbreviations); i++)
        if (g_ascii_strncasecmp(word, abbreviations[i], strlen(abbreviations[i])) == 0)
            return FALSE;
    /* The number of a step in a list is no sentence. */
    return line + strspn(line, " 0123456789") != end - 1;
}

/* A phrase within a name, as in bot:label:really ok to test, is a part of that name. */
static gboolean is_within(const Candidate *found, const Candidate *before)
{
    ArgKind takes = before->typed ? before->typed->command->takes : ARG_LABEL;

    return found->opener == OPENER_PHRASE && (takes == ARG_LABEL || takes == ARG_MILESTONE);
}

static GArray *find_candidates(const char *line, const char *in_code, const CommentRules *rules)
{
    GArray *candidates = g_array_new(FALSE, FALSE, sizeof(Candidate));
    Candidate found, before = {0};
    const char *close = NULL;

    for (const char *at = line; *at; at++) {
        char previous = at > line ? at[-1] : ' ';
        if (in_code[at - line])
            continue;
        if (before.start && strchr("=:", previous) && strchr("\"'", *at) &&
            (close = strchr(at + 1, *at))) {
            at = close;
        } else if (strchr(" \t,;(", previous) && verb_read(at, rules, &found)) {
            if (before.start && is_within(&found, &before)) {
                typed_free(found.typed);
                continue;
            }
            g_array_append_val(candidates, found);
            before = found;
            at = found.rest - 1;
        }
    }
    return candidates;
}

static void add_command(Reading *reading, ParsedCommand *typed)
{
    if (reading->commands->len > COMMENT_MAX_COMMANDS) {
        typed_free(typed);
        return;
    }
    if (reading->commands->len == COMMENT_MAX_COMMANDS) {
        g_clear_pointer(&typed->mistake, g_free);
        typed_mistake(typed,
                      "A comment may hold %d commands. This one and those after it were "
                      "not carried out.",
                      COMMENT_MAX_COMMANDS);
    }
    g_ptr_array_add(reading->commands, typed);
    reading->form = typed->form ? typed : NULL;
}

/* Returns the first of the candidates that fill the rest of the line. */
static guint read_arguments(GArray *candidates, const char *line, const CommentRules *rules)
{
    const char *end = line + strlen(line);
    guint first_tidy = candidates->len;

    for (guint i = candidates->len; i-- > 0;) {
        Candidate *candidate = &g_array_index(candidates, Candidate, i);
        arguments_read(candidate, end, rules);
        end = candidate->start;
        if (candidate->tidy && first_tidy == i + 1)
            first_tidy = i;
    }
    return first_tidy;
}

/* Returns whether the line held a command. */
static gboolean read_line(Reading *reading, const char *line, const char *in_code)
{
    g_autoptr(GArray) candidates = find_candidates(line, in_code, reading->rules);
    guint first_tidy = read_arguments(candidates, line, reading->rules);
    gboolean any = FALSE, goes_on = FALSE, after_sentence = FALSE;

    for (guint i = 0; i < candidates->len; i++) {
        Candidate *candidate = &g_array_index(candidates, Candidate, i);
        gboolean is_prose =
            candidate->opener == OPENER_TEST && candidate->spaced && !candidate->tidy;
        gboolean counts = reading->rules->anywhere || goes_on ||
                          (i == 0 && candidate->start == line + strspn(line, " "));
        if (!counts && i >= first_tidy && follows_sentence(line, candidate->start))
            counts = after_sentence = TRUE;
        counts = counts && !is_prose;
        /* Any text may lie between commands, but a thumb or a phrase often opens mere prose. */
        goes_on = counts && (candidate->tidy || candidate->opener == OPENER_BOT ||
                             candidate->opener == OPENER_TEST);
        any = any || counts;
        if (!counts || !candidate->typed) {
            typed_free(candidate->typed);
            reading->form = counts ? NULL : reading->form;
            continue;
        }
        candidate->typed->ends_line = after_sentence;
        reading->tidy = first_tidy == 0;
        add_command(reading, candidate->typed);
    }
    return any;
}

/* Reads a comment that is nothing but a code span, in which one command and no more may stand. */
static gboolean read_lone_span(Reading *reading, const char *body, gsize len, const Prose *prose)
{
    g_autofree char *raw = g_strstrip(g_strndup(body, len));
    g_autofree char *span = g_strstrip(g_strdup(prose->text));
    gsize ticks = strspn(span, "`");

    if (ticks == 0 || strpbrk(raw, "\r\n") || !prose->in_code[strspn(prose->text, " \n")])
        return FALSE;
    gsize inner_len = strcspn(span + ticks, "`");
    if (strlen(span) != inner_len + 2 * ticks)
        return FALSE;

    g_autofree char *inner = g_strstrip(g_strndup(span + ticks, inner_len));
    g_autofree char *in_code = g_malloc0(inner_len + 1);
    read_line(reading, inner, in_code);
    const ParsedCommand *typed = reading->commands->len == 1 ? reading->commands->pdata[0] : NULL;
    if (!typed || !reading->tidy || !g_str_has_prefix(inner, typed->text))
        g_ptr_array_set_size(reading->commands, 0);
    return TRUE;
}

GPtrArray *comment_parse(const char *body, gsize len, const CommentRules *rules)
{
    Reading reading = {rules, g_ptr_array_new_with_free_func(typed_free), NULL, FALSE};
    g_autoptr(Prose) prose = prose_new(body, len);

    if (read_lone_span(&reading, body, len, prose))
        return reading.commands;
    for (char *line = prose->text; *line && reading.commands->len <= COMMENT_MAX_COMMANDS;) {
        const char *in_code = prose->in_code + (line - prose->text);
        char *end = strchrnul(line, '\n');
        char *next = *end ? end + 1 : end;
        *end = '\0';
        if (!read_line(&reading, line, in_code) && reading.form && !*in_code)
            arguments_read_form(reading.form, line);
        line = next;
    }
    return reading.commands;
}

static gboolean says_skip_ci(const char *text)
{
    g_autoptr(Prose) prose = prose_new(text, strlen(text));

    for (char *at = prose->text; *at; at++)
        if (prose->in_code[at - prose->text])
            *at = '`';
    return g_regex_match_simple("\\[(skip[ _-]ci|ci[ _-]skip)\\]", prose->text, G_REGEX_CASELESS,
                                0);
}

static gboolean says_notest(const char *text, const CommentRules *rules)
{
    g_autoptr(GPtrArray) commands = comment_parse(text, strlen(text), rules);

    for (guint i = 0; i < commands->len; i++) {
        const ParsedCommand *typed = commands->pdata[i];
        if (typed->command == command_find("notest") && !typed->mistake)
            return TRUE;
    }
    return FALSE;
}

gboolean comment_skips_ci(const char *title, const char *description, const CommentRules *rules)
{
    CommentRules in_title = {.site = rules->site, .anywhere = TRUE};
    g_autofree char *bare_title = g_strdelimit(g_strdup(title), "[]", ' ');

    return says_skip_ci(title) || says_skip_ci(description) ||
           says_notest(g_strstrip(bare_title), &in_title) || says_notest(description, rules);
}
