/* A job's "suites", and the site's own "formats" that they may name. */
#include <string.h>

#include "bot/config/schema.h"
#include "mpitally/harness.h"
#include "mpitally/output_patterns.h"

#define FORMAT(field) .offset = offsetof(CustomFormat, field)
#define SUITE(field) .offset = offsetof(SuiteSpec, field)

const Key format_keys[] = {
    {"start", bind_text, FORMAT(start)}, {"pass", bind_text, FORMAT(pass), .required = TRUE},
    {"fail", bind_text, FORMAT(fail)},   {"skip", bind_text, FORMAT(skip)},
    {"end", bind_text, FORMAT(end)},     {0},
};

/* Borrowed names, ending in NULL: the built-in formats, then the site's. */
static GPtrArray *format_names(const Config *config)
{
    GPtrArray *names = g_ptr_array_new();

    g_ptr_array_add(names, "auto");
    g_ptr_array_add(names, "exit");
    for (const char *const *name = parser_formats(); *name; name++)
        g_ptr_array_add(names, (gpointer)*name);
    for (guint i = 0; i < config->formats->len; i++)
        g_ptr_array_add(names, ((CustomFormat *)config->formats->pdata[i])->name);
    g_ptr_array_add(names, NULL);
    return names;
}

static gboolean bind_patterns(SchemaWalker *walker, const Node *map, CustomFormat *format)
{
    g_autoptr(GError) cause = NULL;

    if (!schema_map(walker, map, "a format", format_keys, format))
        return FALSE;
    /* One at a time first, so that the error points at the pattern. */
    for (const Key *key = format_keys; key->name; key++) {
        const Node *pattern = node_get(map, key->name);
        g_autoptr(GRegex) regex = pattern ? schema_regex(walker, pattern, pattern->text) : NULL;
        if (pattern && !regex)
            return FALSE;
    }
    return custom_format_check(format, &cause) || schema_fail(walker, map, "%s", cause->message);
}

gboolean bind_formats(SchemaWalker *walker, const Key *key, const Node *value, void *field)
{
    g_autoptr(GHashTable) seen = schema_names_new();
    g_autoptr(GPtrArray) built_in = format_names(walker->config);

    if (!schema_expect_map(walker, value, key->name))
        return FALSE;
    for (guint i = 0; i < value->keys->len; i++) {
        const Node *name = value->keys->pdata[i];
        g_autofree char *lower = g_ascii_strdown(name->text, -1);
        if (!schema_name(walker, name, "format", seen))
            return FALSE;
        if (g_strv_contains((const char *const *)built_in->pdata, lower))
            return schema_fail(walker, name, "\"%s\" is the name of a built-in format", lower);
        CustomFormat *format = g_new0(CustomFormat, 1);
        format->name = g_strdup(name->text);
        g_ptr_array_add(*(GPtrArray **)field, format);
        if (!bind_patterns(walker, value->items->pdata[i], format))
            return FALSE;
    }
    return TRUE;
}

static gboolean copy_format(SchemaWalker *walker, const Node *at, const CustomFormat *from,
                            CustomFormat *to)
{
    Node copied = *at;

    to->name = g_strdup(from->name);
    for (const Key *key = format_keys; key->name; key++) {
        const char *pattern = G_STRUCT_MEMBER(char *, from, key->offset);
        G_STRUCT_MEMBER(char *, to, key->offset) = g_strdup(pattern);
        copied.bytes += pattern ? strlen(pattern) : 0;
    }
    return schema_charge(walker, &copied, 1);
}

/* A script that runs several harnesses names them in a list, or with commas as for --format. */
static gboolean bind_several_formats(SchemaWalker *walker, const Node *value, SuiteSpec *suite)
{
    g_auto(GStrv) items = NULL;

    if (!bind_list(walker, &(Key){.name = "format"}, value, &items))
        return FALSE;
    g_autofree char *joined = g_strjoinv(",", items);
    g_auto(GStrv) names = g_strsplit(joined, ",", -1);
    for (char **name = names; *name; name++) {
        Node one = {.line = value->line, .column = value->column, .text = g_strstrip(*name)};
        int choice = schema_choice(walker, &one, "format among several", parser_formats());
        if (choice < 0)
            return FALSE;
        g_free(*name);
        *name = g_strdup(parser_formats()[choice]);
    }
    suite->format = g_strjoinv(",", names);
    return *names || schema_fail(walker, value, "format has no value");
}

static gboolean bind_format(SchemaWalker *walker, const Key *key, const Node *value, void *field)
{
    SuiteSpec *suite = field;

    g_clear_pointer(&suite->format, g_free);
    if (value->kind == NODE_MAP) {
        suite->format = g_strdup("custom");
        suite->custom = g_new0(CustomFormat, 1);
        suite->custom->name = g_strdup(suite->format);
        return bind_patterns(walker, value, suite->custom);
    }
    if (value->kind == NODE_LIST || strchr(value->text, ','))
        return bind_several_formats(walker, value, suite);
    g_autoptr(GPtrArray) names = format_names(walker->config);
    int choice = schema_choice(walker, value, key->name, (const char *const *)names->pdata);
    if (choice < 0)
        return FALSE;
    suite->format = g_strdup(names->pdata[choice]);
    const CustomFormat *custom = config_find_format(walker->config, suite->format);
    if (!custom)
        return TRUE;
    suite->custom = g_new0(CustomFormat, 1);
    return copy_format(walker, value, custom, suite->custom);
}

static gboolean bind_ranks(SchemaWalker *walker, const Key *key, const Node *value, void *field)
{
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);

    for (guint i = 0; i < node_count(value); i++) {
        int ranks = 0;
        if (!bind_int(walker, key, node_item(value, i), &ranks))
            return FALSE;
        if (!g_hash_table_add(seen, GINT_TO_POINTER(ranks)))
            return schema_fail(walker, node_item(value, i), "ranks has %d twice", ranks);
        g_array_append_val(*(GArray **)field, ranks);
    }
    return TRUE;
}

static gboolean bind_harness(SchemaWalker *walker, const Key *key, const Node *value, void *field)
{
    int choice = schema_choice(walker, value, key->name, harness_names());

    if (choice >= 0)
        *(char **)field = g_strdup(harness_names()[choice]);
    return choice >= 0;
}

static gboolean bind_output_pattern(SchemaWalker *walker, const Key *key, const Node *value,
                                    void *field)
{
    g_auto(OutputPatterns) patterns = {0};
    g_autoptr(GError) cause = NULL;

    if (!bind_text(walker, key, value, field))
        return FALSE;
    if (!output_patterns_init(&patterns, *(char **)field, NULL, &cause))
        return schema_fail(walker, value, "%s is not a regular expression: %s", key->name,
                           cause->message);
    return TRUE;
}

const Key suite_keys[] = {
    {"run", bind_text, SUITE(run)},
    {"programs", bind_globs, SUITE(programs)},
    {"harness", bind_harness, SUITE(harness)},
    {"dir", bind_text, SUITE(dir)},
    {"args", bind_words, SUITE(args)},
    {"rerun", bind_text, SUITE(rerun)},
    {"format", bind_format, .keys = format_keys},
    {"fail_on", bind_output_pattern, SUITE(fail_on)},
    {"pass_on", bind_output_pattern, SUITE(pass_on)},
    {"ranks", bind_ranks, SUITE(ranks), .min = 1, .max = 1000000},
    {"reports", bind_globs, SUITE(reports)},
    {"timeout", bind_duration, SUITE(timeout_ms), .min = 1},
    {"program_timeout", bind_duration, SUITE(program_timeout_ms)},
    {"test_timeout", bind_duration, SUITE(test_timeout_ms)},
    {"stall", bind_duration, SUITE(stall_ms)},
    {"parallel", bind_bool, SUITE(parallel)},
    {"shards", bind_int, SUITE(shards), .min = 1, .max = 1000},
    {0},
};

/* Borrowed: the first of the keys that the suite has, or NULL. */
static const char *find_key(const Node *map, const char *const *keys)
{
    while (*keys && !node_get(map, *keys))
        keys++;
    return *keys;
}

static gboolean check_harness(SchemaWalker *walker, const Node *map, const SuiteSpec *suite)
{
    static const char *const others[] = {"run", "programs", "rerun", "format", "reports", NULL};
    const char *key = find_key(map, others);
    g_autoptr(GError) cause = NULL;

    if (key)
        return schema_fail(walker, node_get(map, key),
                           "%s does not go with harness, which runs and reads the tests by itself",
                           key);
    if (suite->program_timeout_ms)
        return schema_fail(walker, node_get(map, "program_timeout"),
                           "program_timeout goes with programs; for harness, use test_timeout");
    if (!harness_check(suite, &key, &cause))
        return schema_fail(walker, node_get(map, key), "%s", cause->message);
    return TRUE;
}

static gboolean check_suite(SchemaWalker *walker, const Node *map, const SuiteSpec *suite)
{
    gboolean programs = suite->programs && *suite->programs;
    const char *key = find_key(map, (const char *const[]){"dir", "args", "test_timeout", NULL});

    if (suite->harness)
        return check_harness(walker, map, suite);
    if (key)
        return schema_fail(walker, node_get(map, key), "%s goes with harness", key);
    if (programs == !!suite->run)
        return schema_fail(walker, map, "suite \"%s\" needs either run or programs%s", suite->name,
                           programs ? ", not both" : ", or a harness");
    if (programs && suite->rerun)
        return schema_fail(walker, node_get(map, "rerun"),
                           "rerun goes with run: programs are rerun one by one anyway");
    if (!programs && suite->program_timeout_ms)
        return schema_fail(walker, node_get(map, "program_timeout"),
                           "program_timeout goes with programs; for run, use timeout or stall");
    if (!programs && suite->parallel)
        return schema_fail(walker, node_get(map, "parallel"),
                           "parallel goes with programs or harness");
    if (suite->shards > 1 && !suite_can_shard(suite))
        return schema_fail(walker, node_get(map, "shards"),
                           "shards goes with harness or programs, whose tests can be listed");
    return TRUE;
}

gboolean bind_suites(SchemaWalker *walker, const Key *key, const Node *value, void *field)
{
    g_autoptr(GHashTable) seen = schema_names_new();

    if (!schema_expect_map(walker, value, key->name))
        return FALSE;
    for (guint i = 0; i < value->keys->len; i++) {
        const Node *name = value->keys->pdata[i];
        const Node *map = value->items->pdata[i];
        if (!schema_name(walker, name, "suite", seen))
            return FALSE;
        if (g_ascii_strcasecmp(name->text, "build") == 0)
            return schema_fail(walker, name,
                               "a suite cannot be called \"build\": reports use that name for the "
                               "job's build");
        SuiteSpec *suite = suite_spec_new(name->text);
        g_ptr_array_add(*(GPtrArray **)field, suite);
        if (!schema_map(walker, map, "a suite", suite_keys, suite) ||
            !check_suite(walker, map, suite))
            return FALSE;
    }
    return TRUE;
}
