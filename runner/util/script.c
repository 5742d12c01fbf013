/* Reads just enough of the shell's grammar to tell where commands start and end. Whatever it does
 * not understand has no end, and is never changed. */
#include "runner/util/script.h"

#include <string.h>

#include "parsers/util/span.h"

#define MAX_NESTING 64
#define WORD_ENDS " \t\r\n;&|()"

typedef enum {
    BLOCK_CONDITION = 'c',
    BLOCK_BRANCH = 'b', /* of an if, or a group that only runs after a success */
    BLOCK_CASE = 's',
    BLOCK_FOR = 'l', /* or a function, which may also run many times */
    BLOCK_WHILE = 'w',
    BLOCK_GROUP = 'g',
} Block;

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
    GArray *list;  /* of ScriptCommand */
    GString *open; /* a Block for each that is open, the innermost last */
    guint chain;   /* the first command of those that "&&" and "||" join to this one */
    gboolean after_and;
    gboolean after_or;
    gboolean after_pipe;
    gboolean negates; /* a "!" was seen, so "||" may follow a success */
    gboolean defines; /* the next group is a function's body */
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

static gboolean matches(const char *pattern, const char *text, gsize len)
{
    g_autofree char *part = g_strndup(text, len);

    return g_regex_match_simple(pattern, part, G_REGEX_RAW | G_REGEX_MULTILINE, 0);
}

static ScriptCommand *command_at(const ScriptReader *reader, guint index)
{
    return &g_array_index(reader->list, ScriptCommand, index);
}

static CommandRole role_of(Span word)
{
    if (is_one_of(word, " exit return break continue "))
        return COMMAND_LEAVES;
    if (is_one_of(word, " [ test grep egrep false ") || span_starts(word, "[[") ||
        span_starts(word, "(("))
        return COMMAND_ASKS;
    if (is_one_of(word,
                  " : true echo printf cat tee head tail ls pwd date sleep cd pushd popd set"
                  " unset export local declare readonly shift shopt trap ulimit umask wait read"
                  " mkdir rm rmdir cp mv ln touch chmod tar gzip sed awk sort wc seq kill"
                  " which type hostname uname module for case function "))
        return COMMAND_IS_PLAIN;
    if (matches("\\A(?:\\w+\\+?=|\\d*[<>])", word.text, word.len) &&
        !matches("(?i)(?:\\$\\(|`)\\s*(?:\\./|\\S*(?:test|make|mpiexec|mpirun|srun)|(?:ba)?sh )",
                 word.text, word.len))
        return COMMAND_SETS;
    return COMMAND_WORKS;
}

/* Whether what comes now runs only if an earlier command of its chain, which may fail, did not. */
static gboolean follows_a_condition(const ScriptReader *reader)
{
    for (guint i = reader->chain; i < reader->list->len; i++) {
        CommandRole role = command_at(reader, i)->role;

        if (reader->after_and && role == COMMAND_WORKS)
            return TRUE;
        if ((reader->after_and || reader->after_or) && role == COMMAND_ASKS)
            return TRUE;
    }
    return FALSE;
}

static Block innermost(const ScriptReader *reader)
{
    return reader->open->len ? (Block)reader->open->str[reader->open->len - 1] : BLOCK_GROUP;
}

static void close_block(ScriptReader *reader)
{
    g_string_truncate(reader->open, reader->open->len - (reader->open->len > 0));
}

static void open_group(ScriptReader *reader)
{
    g_string_append_c(reader->open, reader->defines               ? BLOCK_FOR
                                    : follows_a_condition(reader) ? BLOCK_BRANCH
                                                                  : BLOCK_GROUP);
}

static void take_keyword(ScriptReader *reader, Span word)
{
    if (is_one_of(word, " then fi done esac } "))
        close_block(reader);
    if (span_is(word, "if"))
        g_string_append_c(reader->open,
                          follows_a_condition(reader) ? BLOCK_BRANCH : BLOCK_CONDITION);
    else if (span_is(word, "then"))
        g_string_append_c(reader->open, BLOCK_BRANCH);
    else if (span_is(word, "case"))
        g_string_append_c(reader->open, BLOCK_CASE);
    else if (span_is(word, "for"))
        g_string_append_c(reader->open, follows_a_condition(reader) ? BLOCK_WHILE : BLOCK_FOR);
    else if (is_one_of(word, " while until "))
        g_string_append_c(reader->open, BLOCK_WHILE);
    else if (span_is(word, "{"))
        open_group(reader);
    reader->negates |= span_is(word, "!");
    reader->defines &= !span_is(word, "{");
}

static void list_command(ScriptReader *reader, Span word, gboolean is_call)
{
    const char *open = reader->open->str;
    ScriptCommand command = {.start = word.text - reader->text,
                             .role = reader->defines ? COMMAND_IS_PLAIN : role_of(word),
                             .is_conditional = follows_a_condition(reader) || strpbrk(open, "bsw"),
                             .is_compound = strchr(open, BLOCK_CASE) != NULL,
                             .is_nested = *open != '\0',
                             .is_handler = reader->after_or && !reader->negates &&
                                           !follows_a_condition(reader),
                             .is_checked = innermost(reader) == BLOCK_CONDITION,
                             .repeats = strpbrk(open, "lw") != NULL,
                             .is_call = is_call};

    if (!reader->after_and && !reader->after_or)
        reader->chain = reader->list->len;
    g_array_append_val(reader->list, command);
}

/* A group stands in a chain for all of its commands, so the chain begins with the first of them. */
static void join_commands(ScriptReader *reader, char operator)
{
    reader->after_and = operator== '&';
    reader->after_or = operator== '|';
    while (reader->after_group && reader->chain > 0 && reader->chain < reader->list->len &&
           command_at(reader, reader->chain - 1)->is_nested)
        reader->chain--;
    for (guint i = reader->chain; i < reader->list->len; i++)
        command_at(reader, i)->is_checked = TRUE;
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
    reader->defines = span_is(word, "function") || text_starts(after, "()");
    list_command(reader, word, g_hash_table_contains(reader->functions, name));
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
    if (!reader->in_command)
        take_keyword(reader, word);
    if (!reader->in_command && is_one_of(word, " if then elif else while until do { ! time "))
        return;
    if (!reader->in_command && is_one_of(word, " fi } done esac ")) {
        reader->last.has_no_end |= is_one_of(word, " done esac ");
        reader->after_group = TRUE;
        return;
    }
    gboolean is_first = !reader->in_command;
    if (is_first)
        start_command(reader, word);

    ScriptCommand *command = command_at(reader, reader->list->len - 1);
    if (command->role == COMMAND_SETS || (reader->after_pipe && command->role != COMMAND_WORKS))
        command->role = role_of(word);
    if (!is_first && (reader->after_pipe || reader->defines) &&
        is_one_of(word, " { while until for if case ")) {
        take_keyword(reader, word);
        command->is_compound = TRUE;
    }
    reader->after_pipe = FALSE;
    command->end = word.text + word.len - reader->text;
    /* A group or a loop at the end of a pipe. */
    if (is_one_of(word, " { while "))
        reader->last.has_no_end = TRUE;
    reader->last.end = word.text + word.len - reader->text;
}

/* Of a case, behind its optional parenthesis. */
static gboolean is_pattern(const char *at)
{
    return matches("\\A *[^\\s()]+(?: *\\| *[^\\s()]+)* *\\)", at, strcspn(at, "\n"));
}

static void take_operator(ScriptReader *reader)
{
    char first = *reader->at++;
    gboolean is_pipe = first == '|' && !scan_text(&reader->at, "|");

    if (is_pipe) {
        reader->after_pipe = reader->in_command;
        scan_text(&reader->at, "&");
        reader->at += strspn(reader->at, reader->documents->len ? " \t" : " \t\r\n");
        return;
    }
    /* A job in the background tells nothing by being started. */
    if (first == '&' && !scan_text(&reader->at, "&")) {
        reader->last.has_no_end = TRUE;
        first = ';';
    }
    if (first == '&' || first == '|')
        join_commands(reader, first);
    else if (first == '(' && (innermost(reader) != BLOCK_CASE || !is_pattern(reader->at)))
        open_group(reader);
    else if (reader->in_command || reader->after_group)
        reader->after_and = reader->after_or = FALSE;
    if (first == '(' && reader->in_command)
        command_at(reader, reader->list->len - 1)->is_compound = TRUE;
    reader->after_pipe = FALSE;
    if (first == ')' && innermost(reader) == BLOCK_CASE) {
        if (reader->in_command) /* it was a pattern */
            command_at(reader, reader->list->len - 1)->role = COMMAND_IS_PLAIN;
        reader->in_command = reader->after_group = FALSE;
        return;
    }
    if (first == ')')
        close_block(reader);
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

static LastCommand read_script(const char *script, GArray *list)
{
    g_autoptr(GPtrArray) documents = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GHashTable) functions = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GString) open = g_string_new(NULL);
    ScriptReader reader = {.text = script,
                           .at = script,
                           .documents = documents,
                           .functions = functions,
                           .list = list,
                           .open = open};
    LastCommand *last = &reader.last;

    while (reader.at && *reader.at)
        read_token(&reader);
    /* A case in a substitution has parentheses that do not pair. */
    if (!reader.at || matches("\\$\\(\\s*case ", script, strlen(script)))
        return (LastCommand){.has_no_end = TRUE, .is_unread = TRUE};
    if (reader.commands == 0)
        return (LastCommand){.has_no_end = TRUE};
    /* A script inside it, of several commands. */
    last->has_no_end |= matches("\\b(?:ba)?sh +-\\w*c +['\"](?s:.*)(?:;|&&|\\n\\s*[^\\s'\"])",
                                script + last->start, last->end - last->start);
    last->is_alone = reader.commands == 1;
    return *last;
}

LastCommand script_last_command(const char *script)
{
    g_autoptr(GArray) list = g_array_new(FALSE, FALSE, sizeof(ScriptCommand));

    return read_script(script, list);
}

GArray *script_commands(const char *script)
{
    g_autoptr(GArray) list = g_array_new(FALSE, FALSE, sizeof(ScriptCommand));

    return read_script(script, list).is_unread ? NULL : g_steal_pointer(&list);
}

/* A function or a handler may read the status of the command before, which a mark would change. */
gboolean script_command_is_marked(const ScriptCommand *command)
{
    return command->role == COMMAND_WORKS && (command->is_conditional || command->is_nested) &&
           !command->repeats && !command->is_compound && !command->is_handler && !command->is_call;
}

/* An empty word leaves the shell free to exec the command, so that a signal is seen as one. Some
 * commands take no further word, or depend on the status of the one before. */
static gboolean takes_word(const char *script, gsize start, gsize end)
{
    return !matches("\\A(?:exit\\b|\\w+=\\S*\\z)|(?:\\]\\]|\\)\\))\\z|\\$\\?|PIPESTATUS",
                    script + start, end - start);
}

char *script_mark(const char *script)
{
    g_autoptr(GArray) list = g_array_new(FALSE, FALSE, sizeof(ScriptCommand));
    LastCommand last = read_script(script, list);

    if (last.is_unread || last.is_alone)
        return NULL;
    GString *marked = g_string_new(script);
    if (!last.has_no_end)
        g_string_insert(marked, (gssize)last.end,
                        takes_word(script, last.start, last.end)
                            ? " $(: >>\"$" SCRIPT_END_VARIABLE "\")"
                            : " 9>>\"$" SCRIPT_END_VARIABLE "\" 9>&-");
    for (guint i = list->len; i-- > 0;) {
        const ScriptCommand *command = &g_array_index(list, ScriptCommand, i);
        g_autofree char *mark =
            g_strdup_printf(" $(echo %u >>\"$" SCRIPT_END_VARIABLE ".ran\")", i);

        if (script_command_is_marked(command) && takes_word(script, command->start, command->end))
            g_string_insert(marked, (gssize)command->end, mark);
    }
    return g_string_free(marked, FALSE);
}
