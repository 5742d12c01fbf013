/* The kinds of value that keys take, as people write them. */
#include <string.h>

#include "bot/config/schema.h"

/* Far beyond any real duration or size, and still exact in a double. */
#define MAX_QUANTITY 1e15

typedef struct {
    const char *names; /* each between spaces */
    double factor;
} SuffixScale;

static const SuffixScale time_units[] = {
    {" ms msec millisecond milliseconds ", 1},
    {" s sec secs second seconds ", 1e3},
    {" m min mins minute minutes ", 60e3},
    {" h hr hrs hour hours ", 3600e3},
    {" d day days ", 86400e3},
    {" w week weeks ", 604800e3},
    {NULL, 0},
};

static const SuffixScale size_units[] = {
    {" b byte bytes ", 1},  {" k ki kib ", 0x1p10},
    {" m mi mib ", 0x1p20}, {" g gi gib ", 0x1p30},
    {" t ti tib ", 0x1p40}, {" kb ", 1e3},
    {" mb ", 1e6},          {" gb ", 1e9},
    {" tb ", 1e12},         {NULL, 0},
};

static gboolean replace(void *field, char *text)
{
    g_free(*(char **)field);
    *(char **)field = text;
    return TRUE;
}

static gboolean replace_vector(void *field, GStrv vector)
{
    g_strfreev(*(GStrv *)field);
    *(GStrv *)field = vector;
    return TRUE;
}

gboolean bind_text(SchemaWalker *walker, const Key *key, const Node *value, void *field)
{
    return schema_text(walker, value, key->name) && replace(field, g_strdup(value->text));
}

gboolean bind_path(SchemaWalker *walker, const Key *key, const Node *value, void *field)
{
    return schema_text(walker, value, key->name) &&
           replace(field, schema_path(walker, value->text));
}

/* Addresses are printed and stored, so they hold no secret. */
static gboolean refuse_password(SchemaWalker *walker, const Key *key, const Node *value)
{
    return !g_regex_match_simple("^https?://[^/]*@", value->text, G_REGEX_CASELESS, 0) ||
           schema_fail(walker, value, "%s cannot hold a user or password; use token_file",
                       key->name);
}

gboolean bind_url(SchemaWalker *walker, const Key *key, const Node *value, void *field)
{
    if (!schema_text(walker, value, key->name) || !refuse_password(walker, key, value))
        return FALSE;
    if (!g_regex_match_simple("^https?://[^/\\s?#]+[^\\s?#]*\\z", value->text, 0, 0))
        return schema_fail(walker, value, "%s takes an http:// or https:// address, not \"%s\"",
                           key->name, value->text);
    gsize len = value->bytes;
    while (value->text[len - 1] == '/')
        len--;
    return replace(field, g_strndup(value->text, len));
}

gboolean bind_clone(SchemaWalker *walker, const Key *key, const Node *value, void *field)
{
    if (!schema_text(walker, value, key->name) || !refuse_password(walker, key, value))
        return FALSE;
    /* As for git, a colon before the first slash makes it an address. */
    gboolean remote = value->text[strcspn(value->text, ":/")] == ':';
    return (remote ? bind_text : bind_path)(walker, key, value, field);
}

gboolean bind_bool(SchemaWalker *walker, const Key *key, const Node *value, void *field)
{
    static const char *const words[] = {"false", "true", "no", "yes", "off", "on"};

    if (!schema_text(walker, value, key->name))
        return FALSE;
    for (guint i = 0; i < G_N_ELEMENTS(words); i++) {
        if (g_ascii_strcasecmp(words[i], value->text) == 0) {
            *(gboolean *)field = i % 2;
            return TRUE;
        }
    }
    return schema_fail(walker, value, "%s takes true or false, not \"%s\"", key->name, value->text);
}

gboolean bind_int64(SchemaWalker *walker, const Key *key, const Node *value, void *field)
{
    if (!schema_text(walker, value, key->name))
        return FALSE;
    return g_ascii_string_to_signed(value->text, 10, key->min, key->max, field, NULL) ||
           schema_fail(walker, value,
                       "%s takes a whole number from %" G_GINT64_FORMAT " to %" G_GINT64_FORMAT
                       ", not \"%s\"",
                       key->name, key->min, key->max, value->text);
}

gboolean bind_int(SchemaWalker *walker, const Key *key, const Node *value, void *field)
{
    gint64 number = 0;

    if (!bind_int64(walker, key, value, &number))
        return FALSE;
    *(int *)field = (int)number;
    return TRUE;
}

/* Without its sign, a number other than 0 could be a count or a fraction. */
gboolean bind_percent(SchemaWalker *walker, const Key *key, const Node *value, void *field)
{
    if (!schema_text(walker, value, key->name))
        return FALSE;
    *(double *)field = g_ascii_strtod(value->text, NULL);
    if (!g_regex_match_simple("^(0|[0-9]+(\\.[0-9]+)? ?%)\\z", value->text, 0, 0) ||
        *(double *)field > 100)
        return schema_fail(walker, value,
                           "%s takes a share from 0%% to 100%%, such as 10%%, not \"%s\"",
                           key->name, value->text);
    return TRUE;
}

static double unit_factor(const SuffixScale *units, const char *name, gsize len)
{
    g_autofree char *lower = g_ascii_strdown(name, len);
    g_autofree char *word = g_strconcat(" ", lower, " ", NULL);

    while (units->names && !strstr(units->names, word))
        units++;
    return units->factor;
}

/* A sum of numbers with falling units, or one number of the bare unit. Negative for all else. */
static double parse_quantity(const char *text, const SuffixScale *units, double bare)
{
    double sum = 0;
    double last = G_MAXDOUBLE;

    for (const char *at = text + strspn(text, " "); *at; at += strspn(at, " ")) {
        g_autofree char *digits = g_strndup(at, strspn(at, G_CSET_DIGITS "."));
        char *end = NULL;
        double number = g_ascii_strtod(digits, &end);
        if (!*digits || *end)
            return -1;
        at += strlen(digits);
        at += strspn(at, " ");
        gsize len = strspn(at, G_CSET_a_2_z G_CSET_A_2_Z);
        double factor = !*at && last == G_MAXDOUBLE ? bare : unit_factor(units, at, len);
        if (factor == 0 || factor >= last)
            return -1;
        sum += number * factor;
        last = factor;
        at += len;
    }
    return sum;
}

static gboolean set_quantity(SchemaWalker *walker, const Key *key, const Node *value,
                             double quantity, gint64 *field)
{
    if (quantity > MAX_QUANTITY)
        return schema_fail(walker, value, "%s is too large", key->name);
    *field = (gint64)(quantity + 0.5);
    return *field >= key->min || schema_fail(walker, value, "%s must be above zero", key->name);
}

gboolean bind_duration(SchemaWalker *walker, const Key *key, const Node *value, void *field)
{
    if (!schema_text(walker, value, key->name))
        return FALSE;
    g_autofree char *text = g_strdup(value->text);
    /* Slurm's H:MM:SS. With one colon it could be hours or minutes, and is refused. */
    if (g_regex_match_simple("^[0-9]+:[0-5][0-9]:[0-5][0-9]\\z", text, 0, 0)) {
        *strchr(text, ':') = 'h';
        *strchr(text, ':') = 'm';
        replace(&text, g_strconcat(text, "s", NULL));
    }
    double ms = parse_quantity(text, time_units, 1e3);
    if (ms < 0)
        return schema_fail(walker, value,
                           "%s takes a duration such as 90s, 5 min or 1h30m, not \"%s\"", key->name,
                           value->text);
    return set_quantity(walker, key, value, ms, field);
}

gboolean bind_size(SchemaWalker *walker, const Key *key, const Node *value, void *field)
{
    if (!schema_text(walker, value, key->name))
        return FALSE;
    double bytes = parse_quantity(value->text, size_units, 1);
    if (bytes < 0)
        return schema_fail(walker, value, "%s takes a size such as 500 MiB or 2G, not \"%s\"",
                           key->name, value->text);
    return set_quantity(walker, key, value, bytes, field);
}

gboolean bind_list(SchemaWalker *walker, const Key *key, const Node *value, void *field)
{
    g_auto(GStrv) list = g_new0(char *, node_count(value) + 1);
    g_autofree char *what = g_strconcat("item of ", key->name, NULL);

    for (guint i = 0; i < node_count(value); i++) {
        const Node *item = node_item(value, i);
        if (!schema_text(walker, item, what))
            return FALSE;
        int choice = key->choices ? schema_choice(walker, item, what, key->choices) : 0;
        if (choice < 0)
            return FALSE;
        list[i] = g_strdup(key->choices ? key->choices[choice] : item->text);
    }
    return replace_vector(field, g_steal_pointer(&list));
}

gboolean bind_words(SchemaWalker *walker, const Key *key, const Node *value, void *field)
{
    g_autoptr(GError) cause = NULL;
    GStrv words = NULL;

    if (value->kind != NODE_SCALAR)
        return bind_list(walker, key, value, field);
    if (!g_shell_parse_argv(value->text, NULL, &words, &cause))
        return schema_fail(walker, value, "%s: %s", key->name, cause->message);
    return replace_vector(field, words);
}

gboolean bind_globs(SchemaWalker *walker, const Key *key, const Node *value, void *field)
{
    if (!bind_list(walker, key, value, field))
        return FALSE;
    for (guint i = 0; i < node_count(value); i++) {
        const Node *item = node_item(value, i);
        if (g_regex_match_simple("^/|(^|/)\\.\\.(/|$)|\n", item->text, 0, 0))
            return schema_fail(walker, item,
                               "%s takes patterns inside the tree, each on one line, without a "
                               "first \"/\" or \"..\"",
                               key->name);
    }
    return TRUE;
}

gboolean bind_env(SchemaWalker *walker, const Key *key, const Node *value, void *field)
{
    g_auto(GStrv) env = g_new0(char *, value->keys->len + 1);

    if (!schema_expect_map(walker, value, key->name))
        return FALSE;
    for (guint i = 0; i < value->keys->len; i++) {
        const Node *name = value->keys->pdata[i];
        const Node *text = value->items->pdata[i];
        if (!*name->text || g_ascii_isdigit(*name->text) ||
            name->text[strspn(name->text, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_")])
            return schema_fail(walker, name, "\"%s\" is not a name for a shell variable",
                               name->text);
        if (g_str_has_prefix(name->text, "MPITALLY_"))
            return schema_fail(walker, name, "variables named MPITALLY_* are set by mpitally");
        if (text->kind != NODE_SCALAR && !schema_text(walker, text, name->text))
            return FALSE;
        env[i] = g_strconcat(name->text, "=", text->text, NULL);
    }
    return replace_vector(field, g_steal_pointer(&env));
}
