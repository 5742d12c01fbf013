/* Reads just enough of the shell's grammar to tell where commands start and end. Whatever it does
 * not understand has no end, and is never changed. */
#include "runner/util/script.h"

#include <string.h>

#include "parsers/util/span.h"

#define MAX_NESTING 64
#define ANY_TEST_COMMAND "(?i)mpiexec|mpirun|srun|prove|python|(?<![\\w.])\\./(?!configure|autogen)"
#define WORD_ENDS " \t\r\n;&|()"

typedef struct {
    const char *text;
    const char *at;
    LastCommand last;
    guint commands;
    gboolean in_command;
    gboolean after_group; /* what follows "fi" or "}" starts with the group, not after it */
    GPtrArray
        *documents; /* of char *: the last lines of the here-documents that follow this line */
    GHashTable *functions;
} ScriptReader;

static const char *skip_part(const char *at, int depth);

/* These return what follows, or NULL where it has no end. */
static const char *skip_nested(const char *at, char open, char close, int depth)
{
    for (int level = 1; at && *at && depth < MAX_NESTING;) {
        level += *at == close ? -1 : *at == open;
        if (level == 0)
            return at + 1;
        at = close == '"' && *at == '\'' ? at + 1 : skip_part(at, depth + 1);
    }
    return NULL;
}

/* One character, or all of a quotation or substitution. */
static const char *skip_part(const char *at, int depth)
{
    if (*at == '\\')
        return at[1] ? at + 2 : NULL;
    if (text_starts(at, "$'"))
        return NULL;
    if (*at == '\'' || *at == '`') {
        const char *close = strchr(at + 1, *at);
        return close ? close + 1 : NULL;
    }
    if (*at == '"')
        return skip_nested(at + 1, '"', '"', depth);
    if (text_starts(at, "${"))
        return skip_nested(at + 2, '{', '}', depth);
    if (text_starts(at, "$("))
        return skip_nested(at + 2, '(', ')', depth);
    return at + 1;
}

static const char *skip_word(const char *at)
{
    if (text_starts(at, "[[ ")) {
        const char *close = strstr(at, " ]]");
        return close ? close + strlen(" ]]") : NULL;
    }
    if (text_starts(at, "(("))
        return skip_nested(at + 1, '(', ')', 0);
    scan_text(&at, "&>");
    while (at && *at && !strchr(WORD_ENDS, *at)) {
        if (strchr("=<>@", *at) && at[1] == '(')
            at = skip_nested(at + 2, '(', ')', 0);
        else if (strchr("<>", *at) && at[1] && strchr("&|", at[1]))
            at += 2;
        else
            at = skip_part(at, 0);
    }
    return at;
}

static gboolean is_one_of(Span word, const char *list)
{
    g_autofree char *spaced = g_strdup_printf(" %.*s ", (int)word.len, word.text);

    return strstr(list, spaced) != NULL;
}

static void note_document(ScriptReader *reader, Span word)
{
    const char *at = strpbrk(word.text, "<'\"$ \t\n");

    if (!at || at >= word.text + word.len || !scan_text(&at, "<<") || *at == '<')
        return;
    at += strspn(at, "- \t'\"\\");
    g_ptr_array_add(reader->documents, g_strndup(at, strcspn(at, WORD_ENDS "'\"<>")));
}

static void skip_documents(ScriptReader *reader)
{
    guint done = 0;

    while (done < reader->documents->len && *reader->at) {
        const char *end = strchrnul(reader->at, '\n');

        done += span_is(span_trim(span_between(reader->at, end)), reader->documents->pdata[done]);
        reader->at = end + (*end != '\0');
    }
    g_ptr_array_set_size(reader->documents, 0);
}

static void start_command(ScriptReader *reader, Span word)
{
    const char *after = word.text + word.len;
    g_autofree char *name = g_strndup(word.text, word.len);

    scan_blanks(&after);
    if (span_is(word, "function"))
        g_hash_table_add(reader->functions, g_strndup(after, strcspn(after, WORD_ENDS)));
    else if (text_starts(after, "()"))
        g_hash_table_add(reader->functions, g_strdup(name));
    reader->last.has_no_end =
        span_is(word, "eval") || g_hash_table_contains(reader->functions, name);
    reader->last.start = word.text - reader->text;
    reader->in_command = TRUE;
    reader->commands++;
}

static void take_word(ScriptReader *reader, Span word)
{
    note_document(reader, word);
    if (reader->after_group)
        return;
    if (!reader->in_command && is_one_of(word, " if then elif else while until do { ! time "))
        return;
    if (!reader->in_command && is_one_of(word, " fi } done esac ")) {
        reader->last.has_no_end |= is_one_of(word, " done esac ");
        reader->after_group = TRUE;
        return;
    }
    if (!reader->in_command)
        start_command(reader, word);
    /* A group or a loop at the end of a pipe. */
    if (is_one_of(word, " { while "))
        reader->last.has_no_end = TRUE;
    reader->last.end = word.text + word.len - reader->text;
}

static void take_operator(ScriptReader *reader)
{
    char first = *reader->at++;
    gboolean is_pipe = first == '|' && !scan_text(&reader->at, "|");

    if (is_pipe) {
        scan_text(&reader->at, "&");
        reader->at += strspn(reader->at, reader->documents->len ? " \t" : " \t\r\n");
        return;
    }
    /* A job in the background tells nothing by being started. */
    if (first == '&' && !scan_text(&reader->at, "&"))
        reader->last.has_no_end = TRUE;
    if (first == '\n')
        skip_documents(reader);
    /* The parentheses of "name()" close no group. */
    reader->after_group = first == ')' && (reader->at - reader->text < 2 || reader->at[-2] != '(');
    reader->in_command = FALSE;
}

static void read_token(ScriptReader *reader)
{
    const char *at = reader->at;

    if (scan_blanks(&reader->at) || scan_text(&reader->at, "\\\n") || scan_text(&reader->at, "\r"))
        return;
    if (*at == '#') {
        reader->at = strchrnul(at, '\n');
    } else if (strchr(WORD_ENDS, *at) && !text_starts(at, "&>") && !text_starts(at, "((")) {
        take_operator(reader);
    } else {
        reader->at = skip_word(at);
        if (reader->at)
            take_word(reader, span_between(at, reader->at));
    }
}

static gboolean matches(const char *pattern, const char *text, gsize len)
{
    g_autofree char *part = g_strndup(text, len);

    return g_regex_match_simple(pattern, part, G_REGEX_RAW | G_REGEX_MULTILINE, 0);
}

LastCommand script_last_command(const char *script)
{
    g_autoptr(GPtrArray) documents = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GHashTable) functions = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    ScriptReader reader = {
        .text = script, .at = script, .documents = documents, .functions = functions};
    LastCommand *last = &reader.last;

    while (reader.at && *reader.at)
        read_token(&reader);
    /* A case in a substitution has parentheses that do not pair. */
    if (!reader.at || reader.commands == 0 || matches("\\$\\(\\s*case ", script, strlen(script)))
        return (LastCommand){.has_no_end = TRUE};
    /* A script inside it, of several commands. */
    last->has_no_end |= matches("\\b(?:ba)?sh +-\\w*c +['\"](?s:.*)(?:;|&&|\\n\\s*[^\\s'\"])",
                                script + last->start, last->end - last->start);
    last->is_alone = reader.commands == 1;
    return *last;
}

char *script_mark_end(const char *script, const LastCommand *last)
{
    /* An empty word leaves the shell free to exec the command, so that a signal is seen as one.
     * Some commands take no further word, or depend on the status of the one before. */
    gboolean takes_word =
        !matches("\\A(?:exit\\b|\\w+=\\S*\\z)|(?:\\]\\]|\\)\\))\\z|\\$\\?|PIPESTATUS",
                 script + last->start, last->end - last->start);
    const char *mark =
        takes_word ? "$(: >>\"$" SCRIPT_END_VARIABLE "\")" : "9>>\"$" SCRIPT_END_VARIABLE "\" 9>&-";

    return g_strdup_printf("%.*s %s%s", (int)last->end, script, mark, script + last->end);
}

char *script_called_file(const char *script, const LastCommand *last)
{
    g_autofree char *command = g_strndup(script + last->start, last->end - last->start);
    g_autoptr(GRegex) regex =
        g_regex_new("\\A(?:\\w+=\\S* +)*(?:exec +)?(?:(?:bash|sh|source|\\.) +(?:-\\w+ "
                    "+)*([\\w./+-]+)|([\\w.+-]*/[\\w./+-]+))(?: |\\z)",
                    G_REGEX_RAW, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;

    if (!g_regex_match(regex, command, 0, &match))
        return NULL;
    return g_match_info_expand_references(match, "\\1\\2", NULL);
}

gboolean script_hands_on_errexit(const char *script, const LastCommand *last)
{
    return matches("\\A(?:\\w+=\\S* +)*(?:exec +)?(?:source |\\. |(?:ba)?sh +(?:-\\w+ +)*-\\w*e)",
                   script + last->start, last->end - last->start);
}

/* Static: a pattern for the commands that may print tests in that format. */
static const char *command_of(const char *format)
{
    static const struct {
        const char *format;
        const char *command;
    } harnesses[] = {{"ctest", "ctest|make.* test"},       {"pytest", "pytest"},
                     {"unittest", "python|PYTHON"},        {"automake", "(?i)make.* check"},
                     {"meson", "meson test|ninja.* test"}, {"mpich", "runtests|testing"}};

    for (guint i = 0; i < G_N_ELEMENTS(harnesses); i++) {
        if (g_str_equal(harnesses[i].format, format))
            return harnesses[i].command;
    }
    return ANY_TEST_COMMAND;
}

static gboolean matches_before_end(const char *pattern, const char *script)
{
    LastCommand last = script_last_command(script);

    return matches(pattern, script, last.has_no_end ? strlen(script) : last.start);
}

gboolean script_may_pass_over(const char *script, const char *format)
{
    const char *command = command_of(format);
    g_autofree char *pattern = g_strdup_printf(
        "^[^#\\n]*?(?:%s)(?:[^;\\n]*&&(?:\\\\\\n|\\s)*[^;\\n]*(?:(?:%s)|" ANY_TEST_COMMAND
        ")[^;\\n]*(?<![&|\\\\ ]) *[;\\n]|(?s:.*)\\bbreak\\b)",
        command, command);

    return matches_before_end(pattern, script);
}

gboolean script_may_stop_early(const char *script, const char *format, gboolean has_errexit)
{
    /* Without -e, only "exit" and "&&" leave anything out. */
    gboolean stops = has_errexit || matches("^\\s*set +(?:-\\w*e|-o errexit)|\\A#!.*sh +-\\w*e",
                                            script, strlen(script));
    g_autofree char *pattern =
        g_strdup_printf(stops ? "^[^#\\n]*?(?:%s)(?!.*\\|\\| *(?!exit|\\s|\\{))"
                              : "^[^#\\n]*?(?:%s).*(?:&&|\\|\\|.*\\bexit\\b)",
                        command_of(format));

    return matches_before_end(pattern, script) || script_may_pass_over(script, format);
}
