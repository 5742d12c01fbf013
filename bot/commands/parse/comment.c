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
} CommentScan;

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
    ArgKind takes = before->parsed ? before->parsed->command->takes : ARG_LABEL;

    return found->prefix == PREFIX_PHRASE && (takes == ARG_LABEL || takes == ARG_MILESTONE);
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
        } else if (strchr(" \t,;(", previous) && lexer_read_command(at, rules, &found)) {
            if (before.start && is_within(&found, &before)) {
                parsed_command_free(found.parsed);
                continue;
            }
            g_array_append_val(candidates, found);
            if (found.parsed && found.parsed->command->takes == ARG_REASON &&
                !found.parsed->mistake) {
                /* Prose that only mentions it would read as a reason. */
                if (at == line + strspn(line, " ") || follows_sentence(line, at))
                    break;
                parsed_command_mistake(found.parsed, "It must start a line or a sentence.");
            }
            before = found;
            at = found.rest - 1;
        }
    }
    return candidates;
}

static void add_command(CommentScan *reading, ParsedCommand *parsed)
{
    if (reading->commands->len > COMMENT_MAX_COMMANDS) {
        parsed_command_free(parsed);
        return;
    }
    if (reading->commands->len == COMMENT_MAX_COMMANDS) {
        g_clear_pointer(&parsed->mistake, g_free);
        parsed_command_mistake(parsed,
                               "A comment may hold %d commands. This one and those after it were "
                               "not carried out.",
                               COMMENT_MAX_COMMANDS);
    }
    g_ptr_array_add(reading->commands, parsed);
    reading->form = parsed->form ? parsed : NULL;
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
static gboolean read_line(CommentScan *reading, const char *line, const char *in_code)
{
    g_autoptr(GArray) candidates = find_candidates(line, in_code, reading->rules);
    guint first_tidy = read_arguments(candidates, line, reading->rules);
    gboolean any = FALSE, goes_on = FALSE, after_sentence = FALSE;

    for (guint i = 0; i < candidates->len; i++) {
        Candidate *candidate = &g_array_index(candidates, Candidate, i);
        gboolean is_prose =
            candidate->prefix == PREFIX_TEST && candidate->spaced && !candidate->tidy;
        gboolean counts = reading->rules->anywhere || goes_on ||
                          (i == 0 && candidate->start == line + strspn(line, " "));
        if (!counts && i >= first_tidy && follows_sentence(line, candidate->start))
            counts = after_sentence = TRUE;
        counts = counts && !is_prose;
        /* Any text may lie between commands, but a thumb or a phrase often opens mere prose. */
        goes_on = counts && (candidate->tidy || candidate->prefix == PREFIX_BOT ||
                             candidate->prefix == PREFIX_TEST);
        any = any || counts;
        if (!counts || !candidate->parsed) {
            parsed_command_free(candidate->parsed);
            reading->form = counts ? NULL : reading->form;
            continue;
        }
        candidate->parsed->ends_line = after_sentence;
        reading->tidy = first_tidy == 0;
        add_command(reading, candidate->parsed);
    }
    return any;
}

/* Reads a comment that is nothing but a code span, in which one command and no more may stand. */
static gboolean read_lone_span(CommentScan *reading, const char *body, gsize len,
                               const StrippedText *stripped)
{
    g_autofree char *raw = g_strstrip(g_strndup(body, len));
    g_autofree char *span = g_strstrip(g_strdup(stripped->text));
    gsize ticks = strspn(span, "`");

    if (ticks == 0 || strpbrk(raw, "\r\n") || !stripped->in_code[strspn(stripped->text, " \n")])
        return FALSE;
    gsize inner_len = strcspn(span + ticks, "`");
    if (strlen(span) != inner_len + 2 * ticks)
        return FALSE;

    g_autofree char *inner = g_strstrip(g_strndup(span + ticks, inner_len));
    g_autofree char *in_code = g_malloc0(inner_len + 1);
    read_line(reading, inner, in_code);
    const ParsedCommand *parsed = reading->commands->len == 1 ? reading->commands->pdata[0] : NULL;
    if (!parsed || !reading->tidy || !g_str_has_prefix(inner, parsed->text))
        g_ptr_array_set_size(reading->commands, 0);
    return TRUE;
}

GPtrArray *comment_parse(const char *body, gsize len, const CommentRules *rules)
{
    CommentScan reading = {rules, g_ptr_array_new_with_free_func(parsed_command_free), NULL, FALSE};
    g_autoptr(StrippedText) stripped = strip_markdown(body, len);

    if (read_lone_span(&reading, body, len, stripped))
        return reading.commands;
    for (char *line = stripped->text; *line && reading.commands->len <= COMMENT_MAX_COMMANDS;) {
        const char *in_code = stripped->in_code + (line - stripped->text);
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
    g_autoptr(StrippedText) stripped = strip_markdown(text, strlen(text));

    for (char *at = stripped->text; *at; at++)
        if (stripped->in_code[at - stripped->text])
            *at = '`';
    return g_regex_match_simple("\\[(skip[ _-]ci|ci[ _-]skip)\\]", stripped->text, G_REGEX_CASELESS,
                                0);
}

static gboolean says_notest(const char *text, const CommentRules *rules)
{
    g_autoptr(GPtrArray) commands = comment_parse(text, strlen(text), rules);

    for (guint i = 0; i < commands->len; i++) {
        const ParsedCommand *parsed = commands->pdata[i];
        if (g_str_equal(parsed->command->name, "notest") && !parsed->mistake)
            return TRUE;
    }
    return FALSE;
}

gboolean comment_skips_ci(const char *title, const char *description, const CommentRules *rules)
{
    CommentRules in_title = {rules->table, rules->site, .anywhere = TRUE};
    g_autofree char *bare_title = g_strdelimit(g_strdup(title), "[]", ' ');

    return says_skip_ci(title) || says_skip_ci(description) ||
           says_notest(g_strstrip(bare_title), &in_title) || says_notest(description, rules);
}
