/* Reads what follows a verb: a name, the options, and the lines of a custom form. */
#include "bot/commands/parse/lexer.h"
#include "mpitally/util/text.h"

#include <string.h>

#define BLANKS " \t"
#define QUOTES "\"'`"
#define PUNCTUATION ".,;:!"
#define MIN_SHA_DIGITS 7
#define MAX_SHA_DIGITS 64
#define MAX_FORM_VALUES 200
#define MAX_VALUE_BYTES 4096

static const char *const option_keys[] = {"sha", "only", "repeat", "shake", NULL};
static const char *const courtesies[] = {"and",    "then",  "also", "please", "pls",
                                         "thanks", "thank", "you",  "thx",    NULL};

static void trim_end(char *text, const char *these)
{
    for (gsize len = strlen(text); len > 0 && strchr(these, text[len - 1]); len--)
        text[len - 1] = '\0';
}

/* Takes a quoted text, or returns NULL where none starts here. */
static char *take_quoted(const char **at)
{
    const char *open = *at;
    const char *close = *open && strchr(QUOTES, *open) ? strchr(open + 1, *open) : NULL;

    if (!close)
        return NULL;
    *at = close + 1;
    return g_strndup(open + 1, close - open - 1);
}

/* Takes a quoted text, or a word without the punctuation that ends it. */
static char *take_value(const char **at)
{
    char *value = take_quoted(at);
    gsize len = strcspn(*at, BLANKS);

    if (value)
        return value;
    value = g_strndup(*at, len);
    trim_end(value, PUNCTUATION);
    *at += len;
    return value;
}

static gsize key_length(const char *at)
{
    gsize len = 0;

    while (g_ascii_isalpha(at[len]) || at[len] == '_' ||
           (len > 0 && (g_ascii_isdigit(at[len]) || at[len] == '-')))
        len++;
    return len;
}

/* Whether text holds nothing but punctuation, emoji and courtesy. */
static gboolean says_nothing(const char *text)
{
    g_auto(GStrv) words = g_strsplit_set(text, BLANKS ".,;!?()", -1);

    for (char **word = words; *word; word++) {
        g_autofree char *lower = g_ascii_strdown(*word, -1);
        gboolean is_emoji = lower[0] == ':' && g_str_has_suffix(lower, ":");
        if (is_emoji || g_strv_contains(courtesies, lower))
            continue;
        for (const char *at = lower; *at; at = g_utf8_next_char(at))
            if (g_unichar_isalnum(g_utf8_get_char(at)))
                return FALSE;
    }
    return TRUE;
}

static void set_option(ParsedCommand *parsed, const char *key, const char *value)
{
    gsize len = strlen(value);
    guint64 count = 0;
    gboolean is_sha = g_str_equal(key, "sha"), is_only = g_str_equal(key, "only");
    int *number = g_str_equal(key, "shake") ? &parsed->shake : &parsed->repeat;

    if (is_sha ? parsed->sha != NULL : is_only ? parsed->only != NULL : *number != 0) {
        parsed_command_mistake(parsed, "%s is given twice.", key);
    } else if (is_sha) {
        parsed->sha = g_ascii_strdown(value, -1);
        if (len < MIN_SHA_DIGITS || len > MAX_SHA_DIGITS ||
            strspn(parsed->sha, "0123456789abcdef") != len)
            parsed_command_mistake(parsed, "%s takes a commit's hash, of %d digits or more.",
                                   "sha=", MIN_SHA_DIGITS);
    } else if (is_only) {
        parsed->only = g_strdup(value);
        if (len == 0 || len > MAX_VALUE_BYTES)
            parsed_command_mistake(parsed, "%s takes a test's name or a glob, of at most %d bytes.",
                                   "only=", MAX_VALUE_BYTES);
    } else if (g_ascii_string_to_unsigned(value, 10, 1, COMMENT_MAX_REPEAT, &count, NULL)) {
        *number = (int)count;
    } else {
        parsed_command_mistake(parsed, "%s takes a number from 1 to %d.",
                               number == &parsed->shake ? "shake=" : "repeat=", COMMENT_MAX_REPEAT);
    }
}

/* Takes KEY=VALUE if KEY is an option. With strict, any other key is a mistake: to pass over a
 * mistyped sha= would run a commit that nobody named. */
static gboolean take_option(ParsedCommand *parsed, const char **at, gboolean strict)
{
    gsize len = key_length(*at);
    const char *value_at = *at + len + strspn(*at + len, BLANKS);

    if (len == 0 || *value_at != '=')
        return FALSE;
    g_autofree char *key = g_ascii_strdown(*at, len);
    const char *nearest = text_nearest(key, option_keys);
    gboolean known = g_strv_contains(option_keys, key);
    if (!known && (parsed->form || !(strict || nearest)))
        return FALSE;

    value_at += 1 + strspn(value_at + 1, BLANKS);
    g_autofree char *value = take_value(&value_at);
    *at = value_at;
    if (!g_str_equal(key, "only"))
        trim_end(value, ")");
    if (known)
        set_option(parsed, key, value);
    else if (nearest)
        parsed_command_mistake(parsed, "There is no option %s. Did you mean %s?", key, nearest);
    else
        parsed_command_mistake(parsed, "There is no option %s, only %s, %s, %s and %s.", key, "sha",
                               "only", "repeat", "shake");
    return TRUE;
}

/* Adds the other words to left. Returns the end of the last option, or at. */
static const char *take_options(ParsedCommand *parsed, const char *at, GString *left)
{
    const char *last = at;
    gboolean adjacent = TRUE;

    while (*(at += strspn(at, BLANKS))) {
        at += *at == '(' && !parsed->form;
        if (take_option(parsed, &at, adjacent)) {
            last = at;
            continue;
        }
        gsize len = strcspn(at, BLANKS);
        g_string_append_len(g_string_append(left, left->len ? " " : ""), at, len);
        adjacent = adjacent && strspn(at, PUNCTUATION) >= len;
        at += len;
    }
    return last;
}

static void form_value_free(gpointer data)
{
    FormValue *value = data;

    g_free(value->key);
    g_free(value->value);
    g_free(value);
}

/* Takes over key and value. */
static void add_form_value(ParsedCommand *parsed, char *key, char *value)
{
    FormValue *added = g_new(FormValue, 1);

    *added = (FormValue){key, g_strstrip(value)};
    g_ptr_array_add(parsed->form, added);
    if (parsed->form->len > MAX_FORM_VALUES)
        parsed_command_mistake(parsed, "A form holds at most %d values.", MAX_FORM_VALUES);
    if (strlen(value) > MAX_VALUE_BYTES)
        parsed_command_mistake(parsed, "The value of %s is longer than %d bytes.", key,
                               MAX_VALUE_BYTES);
}

void arguments_read_form(ParsedCommand *parsed, const char *line)
{
    line += strspn(line, BLANKS);
    gsize len = key_length(line);
    const char *sign = line + len + strspn(line + len, BLANKS);

    if (parsed->mistake || take_option(parsed, &line, FALSE))
        return;
    if (g_str_has_prefix(line, ": ") && parsed->form->len > 0) {
        FormValue *last = parsed->form->pdata[parsed->form->len - 1];
        char *key = g_steal_pointer(&last->key);
        char *value = g_strconcat(last->value, " ", line + 1 + strspn(line + 1, BLANKS), NULL);
        g_ptr_array_set_size(parsed->form, (gint)parsed->form->len - 1);
        add_form_value(parsed, key, value);
    } else if (g_str_has_prefix(line, ": ")) {
        add_form_value(parsed, g_strdup("args"), g_strdup(line + 1));
    } else if (len > 0 && (*sign == ':' || *sign == '=') && !g_str_has_prefix(sign, "://")) {
        add_form_value(parsed, g_strndup(line, len), g_strdup(sign + 1));
    }
}

static const char *take_job(ParsedCommand *parsed, const char *at, const CommentRules *rules)
{
    parsed->name = take_value(&at);
    for (char *const *job = rules->form_jobs; job && *job && !parsed->form; job++)
        if (g_ascii_strcasecmp(*job, parsed->name) == 0)
            parsed->form = g_ptr_array_new_with_free_func(form_value_free);
    return at;
}

/* Takes one login, and any further ones that are written with an @; name has commas between. */
static const char *take_users(ParsedCommand *parsed, const char *at)
{
    GString *names = g_string_new(NULL);
    const char *next = at;

    do {
        g_autofree char *quoted = take_quoted(&next);
        const char *word = quoted ? quoted : next;
        gsize len = strcspn(word, BLANKS ",");
        g_autofree char *login = g_strndup(word, len);
        trim_end(login, PUNCTUATION "?)");
        g_string_append_printf(names, "%s%s", names->len ? "," : "", login + (*login == '@'));
        at = quoted ? next : next + len;
        next = at + strspn(at, BLANKS ",");
    } while (*next == '@');
    parsed->name = g_string_free(names, FALSE);
    return at;
}

static const char *take_name(ParsedCommand *parsed, const char *at)
{
    ArgKind takes = parsed->command->takes;
    gboolean has_colon = *at == ':';
    const char *name = at + has_colon + strspn(at + has_colon, BLANKS);

    if (takes == ARG_USER_OR_NOTHING && *name != '@' && (name != at + 1 || !has_colon || !*name))
        return at;
    if (!has_colon && *name != '@') {
        name = at;
    } else if (takes != ARG_LABEL && takes != ARG_MILESTONE) {
        name = take_users(parsed, name);
    } else if ((parsed->name = take_quoted(&name))) {
        parsed->quoted = TRUE;
    } else {
        parsed->name = g_strchomp(g_strdup(name));
        name += strlen(name);
    }
    if (!parsed->name || !*parsed->name)
        parsed_command_mistake(parsed, "It needs a name, as in %s.", parsed->command->usage);
    return name;
}

static const char *take_reason(ParsedCommand *parsed, const char *at)
{
    g_autofree char *reason = g_strchomp(g_strdup(at + strspn(at, BLANKS ":,")));

    if (says_nothing(reason))
        parsed_command_mistake(parsed, "It needs a reason on the same line, as in %s.",
                               parsed->command->usage);
    parsed->name = g_steal_pointer(&reason);
    return at + strlen(at);
}

void arguments_read(Candidate *candidate, const char *end, const CommentRules *rules)
{
    ParsedCommand *parsed = candidate->parsed;
    g_autofree char *text = g_strndup(candidate->start, end - candidate->start);
    const char *at = text + (candidate->rest - candidate->start);
    g_autoptr(GString) left = g_string_new(NULL);

    if (!parsed) {
        candidate->tidy = TRUE;
        return;
    }
    ArgKind takes = parsed->command->takes;
    if (takes == ARG_JOB)
        at = take_job(parsed, at, rules);
    else if (takes == ARG_REASON)
        at = take_reason(parsed, at);
    else if (takes != ARG_NOTHING && takes != ARG_OPTIONS && !parsed->mistake)
        at = take_name(parsed, at);

    if (takes == ARG_JOB || takes == ARG_OPTIONS)
        at = take_options(parsed, at, left);
    else
        g_string_append(left, at);
    if (parsed->form && left->len > 0) {
        add_form_value(parsed, g_strdup("args"), g_strdup(left->str));
        at += strlen(at);
    }
    candidate->tidy = parsed->form || says_nothing(left->str);
    parsed->text = g_strchomp(g_strndup(text, at - text));
}
