/* Recognises the start of a command: bot:[SITE:[PART:]]VERB, test:, ghprb's phrases and thumbs. */
#include "bot/commands/parse/lexer.h"
#include "bot/util/reply.h"
#include "mpitally/util/text.h"

#include <string.h>

#define MAX_SEGMENTS 8
#define MAX_SEGMENT_BYTES 100

static const struct {
    const char *text;
    const char *command;
    CommandPrefix prefix;
} fixed_forms[] = {
    {"ok to test", "retest", PREFIX_PHRASE},
    {"test this please", "retest", PREFIX_PHRASE},
    {"retest this please", "retest", PREFIX_PHRASE},
    {"jenkins, test this please", "retest", PREFIX_PHRASE},
    {"jenkins, retest this please", "retest", PREFIX_PHRASE},
    {"\U0001f44d", "+1", PREFIX_THUMB},
    {":+1:", "+1", PREFIX_THUMB},
    {":thumbsup:", "+1", PREFIX_THUMB},
    {"\U0001f44e", "-1", PREFIX_THUMB},
    {":-1:", "-1", PREFIX_THUMB},
    {":thumbsdown:", "-1", PREFIX_THUMB},
};

/* The words between the colons after "bot:". Those past count are empty. */
typedef struct {
    char word[MAX_SEGMENTS + 2][MAX_SEGMENT_BYTES + 1];
    const char *end[MAX_SEGMENTS];
    int count;
} Segments;

static const Command *command_find(const Command *table, const char *name)
{
    for (const Command *command = table; name && command->name; command++)
        if (g_ascii_strcasecmp(command->name, name) == 0)
            return command;
    return NULL;
}

static const Command *command_find_verb(const Command *table, const char *word)
{
    const Command *command = command_find(table, word);
    return command && command->is_verb ? command : NULL;
}

static const Command *command_nearest_verb(const Command *table, const char *word)
{
    g_autoptr(GPtrArray) verbs = g_ptr_array_new();

    for (const Command *command = table; command->name; command++)
        if (command->is_verb)
            g_ptr_array_add(verbs, (gpointer)command->name);
    g_ptr_array_add(verbs, NULL);
    return command_find(table, text_nearest(word, (const char *const *)verbs->pdata));
}

ParsedCommand *parsed_command_new(const Command *command)
{
    ParsedCommand *parsed = g_new0(ParsedCommand, 1);

    parsed->command = command;
    return parsed;
}

void parsed_command_free(gpointer data)
{
    ParsedCommand *parsed = data;

    if (!parsed)
        return;
    g_free(parsed->text);
    g_free(parsed->mistake);
    g_free(parsed->name);
    g_free(parsed->sha);
    g_free(parsed->only);
    g_clear_pointer(&parsed->form, g_ptr_array_unref);
    g_free(parsed);
}

void parsed_command_mistake(ParsedCommand *parsed, const char *format, ...)
{
    va_list arguments;

    if (parsed->mistake)
        return;
    va_start(arguments, format);
    parsed->mistake = reply_vformat(format, arguments);
    va_end(arguments);
}

/* What follows prefix, or NULL where the text does not start with it in any case. */
static const char *after(const char *text, const char *prefix)
{
    gsize len = strlen(prefix);
    return g_ascii_strncasecmp(text, prefix, len) == 0 ? text + len : NULL;
}

static void split_segments(const char *at, Segments *segments)
{
    while (segments->count < MAX_SEGMENTS) {
        gsize len = 0;
        while (len < MAX_SEGMENT_BYTES && at[len] &&
               (g_ascii_isalnum(at[len]) || strchr("_.+-/", at[len])))
            len++;
        while (len > 0 && at[len - 1] == '.')
            len--;
        if (len == 0)
            return;
        memcpy(segments->word[segments->count], at, len);
        at += len;
        segments->end[segments->count++] = at;
        if (*at++ != ':')
            return;
    }
}

static int find_retest(const Segments *segments, int from)
{
    for (int i = from; i < segments->count; i++)
        if (g_ascii_strcasecmp(segments->word[i], "retest") == 0)
            return i;
    return -1;
}

static gboolean takes_name(const Command *command)
{
    return command->takes != ARG_NOTHING && command->takes != ARG_OPTIONS;
}

/* Takes the verb at this segment. Those between first and it are the parts of a job's name. */
static void take_verb(Candidate *candidate, const Segments *segments, int first, int verb)
{
    ParsedCommand *parsed =
        parsed_command_new(command_find_verb(candidate->table, segments->word[verb]));
    g_autofree char *longer = g_strjoin(":", segments->word[verb], segments->word[verb + 1], NULL);

    for (int i = first; i < verb; i++) {
        g_autofree char *before = parsed->name;
        parsed->name = g_strjoin("/", before ? before : segments->word[i],
                                 before ? segments->word[i] : NULL, NULL);
    }
    if (command_find(candidate->table, longer)) {
        parsed->command = command_find(candidate->table, longer);
        verb++;
    }
    candidate->parsed = parsed;
    candidate->rest = segments->end[verb];
    if (takes_name(parsed->command) || verb + 1 == segments->count)
        return;

    candidate->rest = segments->end[segments->count - 1];
    if (find_retest(segments, first) >= 0)
        parsed_command_mistake(parsed, "The forms are %s, %s and %s.", "bot:retest",
                               "bot:retest:failed", "bot:SITE:PART:retest");
    else
        parsed_command_mistake(parsed, "%s takes no name.", parsed->command->usage);
}

/* Where the word at this segment is no verb. It is ours if it is nearly one, or follows our name.
 */
static void take_slip(Candidate *candidate, const Segments *segments, int first)
{
    const Command *meant = command_nearest_verb(candidate->table, segments->word[first]);
    const char *end = segments->end[segments->count - 1];

    if (first == 0 && meant) {
        const Command *next = command_find_verb(candidate->table, segments->word[1]);
        /* A label may well start with "help". */
        gboolean names_a_site =
            find_retest(segments, 1) >= 0 ||
            (next && (next != command_find(candidate->table, "help") || *end != ' '));
        gboolean is_prose = candidate->spaced && segments->count == 1 && strchr(end, ' ');
        if (names_a_site || is_prose)
            meant = NULL;
    }
    candidate->rest = end;
    if (meant) {
        candidate->parsed = parsed_command_new(meant);
        parsed_command_mistake(candidate->parsed, "No such command. Did you mean %s?",
                               meant->usage);
    } else if (first > 0) {
        candidate->parsed = parsed_command_new(command_find(candidate->table, "retest"));
        parsed_command_mistake(candidate->parsed, "No such command; %s lists them.", "bot:help");
    }
}

static gboolean read_bot(const char *at, const CommentRules *rules, Candidate *candidate)
{
    Segments segments = {0};
    gsize spaces = strspn(at, " ");

    candidate->spaced = spaces > 0;
    split_segments(at + spaces, &segments);
    if (segments.count == 0)
        return FALSE;

    int first = segments.count > 1 && g_ascii_strcasecmp(segments.word[0], rules->site) == 0;
    int retest = first ? find_retest(&segments, first) : -1;
    const Command *verb = command_find_verb(candidate->table, segments.word[first]);

    if (retest >= 0 && !(verb && takes_name(verb)))
        take_verb(candidate, &segments, first, retest);
    else if (verb)
        take_verb(candidate, &segments, first, first);
    else
        take_slip(candidate, &segments, first);
    return candidate->parsed || !candidate->spaced || segments.count > 1;
}

static gboolean read_test(const char *at, Candidate *candidate)
{
    const char *name = at + strspn(at, " ");
    gboolean lists = *name == '?' && strchr(" \t.", name[1]);

    if (!*name)
        return FALSE;
    candidate->prefix = PREFIX_TEST;
    candidate->spaced = name > at;
    candidate->parsed =
        parsed_command_new(command_find(candidate->table, lists ? "test:?" : "test"));
    candidate->rest = lists ? name + 1 : name;
    return TRUE;
}

static gboolean read_fixed(const char *at, Candidate *candidate)
{
    for (gsize i = 0; i < G_N_ELEMENTS(fixed_forms); i++) {
        const char *rest = after(at, fixed_forms[i].text);
        if (!rest)
            continue;
        /* "Ok to test?" asks; it must not approve. */
        if (fixed_forms[i].prefix == PREFIX_PHRASE &&
            (g_ascii_isalnum(*rest) || (i == 0 && rest[strcspn(rest, ".!?=")] == '?')))
            return FALSE;
        candidate->prefix = fixed_forms[i].prefix;
        candidate->parsed =
            parsed_command_new(command_find(candidate->table, fixed_forms[i].command));
        candidate->rest = rest;
        return TRUE;
    }
    return FALSE;
}

gboolean lexer_read_command(const char *at, const CommentRules *rules, Candidate *candidate)
{
    const char *bot = after(at + (*at == ':'), "bot:");
    const char *test = after(at, "test:");

    *candidate = (Candidate){.prefix = PREFIX_BOT, .start = at, .table = rules->table};
    if (bot)
        return read_bot(bot, rules, candidate);
    return test ? read_test(test, candidate) : read_fixed(at, candidate);
}
