/* Finds and reads the configuration; its top level and the "forge" and "web" sections. */
#include <string.h>

#include "bot/config/schema.h"
#include "mpitally/util/error.h"

#define SECOND_MS ((gint64)1000)
#define MINUTE_MS (60 * SECOND_MS)
#define DAY_MS (1440 * MINUTE_MS)
#define GITHUB (1U << FORGE_GITHUB)
#define REMOTE (GITHUB | 1U << FORGE_GITEA)
#define TOP(field) .offset = offsetof(Config, field)
#define FORGE(field) .offset = offsetof(ForgeConfig, field)

static const char *const forge_kinds[] = {"github", "gitea", "local", NULL};

static const Key app_keys[] = {
    {"id", bind_int64, FORGE(app_id), .min = 1, .max = G_MAXINT64, .required = TRUE},
    {"key_file", bind_path, FORGE(app_key_file), .required = TRUE},
    {0},
};

static const Key forge_keys[] = {
    {"kind", .choices = forge_kinds},
    {"url", bind_url, FORGE(url), .kinds = REMOTE},
    {"token_file", bind_path, FORGE(token_file), .kinds = REMOTE},
    {"app", bind_section, .keys = app_keys, .kinds = GITHUB},
    {"api_version", bind_text, FORGE(api_version), .kinds = GITHUB},
    {"webhook_secret_file", bind_path, FORGE(webhook_secret_file), .kinds = REMOTE},
    {"proxy", bind_text, FORGE(proxy)},
    {"ca_file", bind_path, FORGE(ca_file)},
    {"poll", bind_duration, FORGE(poll_ms), .min = 1},
    {"write_gap", bind_duration, FORGE(write_gap_ms)},
    {"writes_per_hour", bind_int, FORGE(writes_per_hour), .max = 1000000, .kinds = GITHUB},
    {"timeout", bind_duration, FORGE(timeout_ms), .min = 1},
    {"fetch_timeout", bind_duration, FORGE(fetch_timeout_ms), .min = 1},
    {0},
};

static gboolean bind_forge(SchemaWalker *walker, const Key *key, const Node *value, void *field)
{
    ForgeConfig *forge = field;
    int kind = schema_kind(walker, value, "forge", forge_keys, forge_kinds, FORGE_GITHUB);

    if (kind < 0 || !bind_section(walker, key, value, forge))
        return FALSE;
    forge->kind = kind;
    if (forge->app_id && forge->token_file)
        return schema_fail(walker, node_get(value, "app"), "give token_file or app, not both");
    if (strpbrk(forge->api_version, " \r\n"))
        return schema_fail(walker, node_get(value, "api_version"), "api_version takes a date");
    if (kind == FORGE_GITEA && !forge->url)
        return schema_fail(walker, value, "a forge of kind gitea needs the key \"url\"");
    if (g_strcmp0(forge->url, "https://github.com") == 0)
        return schema_fail(walker, node_get(value, "url"),
                           "url is the address of the API: https://api.github.com");
    if (kind == FORGE_GITHUB && !forge->url)
        forge->url = g_strdup("https://api.github.com");
    if (kind == FORGE_GITEA && !g_str_has_suffix(forge->url, "/api/v1")) {
        g_autofree char *server = forge->url;
        forge->url = g_strconcat(server, "/api/v1", NULL);
    }
    return TRUE;
}

static gboolean bind_listen(SchemaWalker *walker, const Key *key, const Node *value, void *field)
{
    if (!schema_text(walker, value, key->name))
        return FALSE;
    const char *colon = strrchr(value->text, ':');
    if (colon == value->text ||
        !g_ascii_string_to_unsigned(colon ? colon + 1 : value->text, 10, 0, 65535, NULL, NULL))
        return schema_fail(walker, value, "listen takes ADDRESS:PORT or a port, not \"%s\"",
                           value->text);
    *(char **)field = g_strconcat(colon ? "" : "127.0.0.1:", value->text, NULL);
    return TRUE;
}

static gboolean bind_site(SchemaWalker *walker, const Key *key, const Node *value, void *field)
{
    /* bot:WORD:retest already means something else for these. */
    static const char *const taken[] = {"retest", "label",    "nolabel",  "milestone",
                                        "assign", "unassign", "reviewer", NULL};

    if (!schema_name(walker, value, key->name, NULL))
        return FALSE;
    g_autofree char *lower = g_ascii_strdown(value->text, -1);
    if (g_strv_contains(taken, lower))
        return schema_fail(walker, value, "a site cannot be called \"%s\": bot:%s is a command",
                           value->text, lower);
    return bind_text(walker, key, value, field);
}

static const Key web_keys[] = {
    {"listen", bind_listen, TOP(web.listen)},
    {"public_url", bind_url, TOP(web.public_url)},
    {0},
};

static const Key retention_keys[] = {
    {"logs", bind_duration, TOP(retention.logs_ms)},
    {"mirrors", bind_duration, TOP(retention.mirrors_ms)},
    {0},
};

const Key config_keys[] = {
    {"site", bind_site, TOP(site)},
    {"state_dir", bind_path, TOP(state_dir)},
    {"bench_time", bind_duration, TOP(host_retry_ms), .min = 1},
    {"forge", bind_forge, TOP(forge), .keys = forge_keys},
    {"web", bind_section, .keys = web_keys},
    {"retention", bind_section, .keys = retention_keys},
    {"formats", bind_formats, TOP(formats), .keys = format_keys, .named = TRUE},
    {"hosts", bind_hosts, TOP(hosts), .keys = host_keys, .named = TRUE},
    {"repos", bind_repos, TOP(repos), .keys = repo_keys, .named = TRUE},
    {0},
};

static Config *config_new(void)
{
    Config *config = g_new0(Config, 1);

    config->references = 1;
    config->site = g_strdup("mpitally");
    config->forge = (ForgeConfig){.kind = FORGE_LOCAL,
                                  .api_version = g_strdup("2022-11-28"),
                                  .poll_ms = 15 * SECOND_MS,
                                  .write_gap_ms = SECOND_MS,
                                  .writes_per_hour = 500,
                                  .timeout_ms = 30 * SECOND_MS,
                                  .fetch_timeout_ms = 30 * MINUTE_MS};
    config->retention = (Retention){.logs_ms = 30 * DAY_MS, .mirrors_ms = 30 * DAY_MS};
    config->host_retry_ms = 5 * MINUTE_MS;
    config->formats = g_ptr_array_new_with_free_func((GDestroyNotify)custom_format_free);
    config->hosts = g_ptr_array_new_with_free_func((GDestroyNotify)host_spec_free);
    config->repos = g_ptr_array_new_with_free_func((GDestroyNotify)repo_config_free);
    g_ptr_array_add(config->hosts, host_spec_new("local", HOST_LOCAL));
    return config;
}

Config *config_ref(Config *config)
{
    g_atomic_int_inc(&config->references);
    return config;
}

void config_unref(Config *config)
{
    if (!config || !g_atomic_int_dec_and_test(&config->references))
        return;
    g_free(config->path);
    g_free(config->site);
    g_free(config->state_dir);
    g_free(config->forge.url);
    g_free(config->forge.token_file);
    g_free(config->forge.app_key_file);
    g_free(config->forge.api_version);
    g_free(config->forge.proxy);
    g_free(config->forge.ca_file);
    g_free(config->forge.webhook_secret_file);
    g_free(config->web.listen);
    g_free(config->web.public_url);
    g_ptr_array_unref(config->repos);
    g_ptr_array_unref(config->hosts);
    g_ptr_array_unref(config->formats);
    g_free(config);
}

Config *config_parse(const char *path, const char *bytes, gsize len, GError **error)
{
    g_autoptr(Config) config = config_new();
    g_autofree char *current = g_get_current_dir();
    SchemaWalker walker = {.config = config, .dir = current, .error = error};

    config->path = schema_path(&walker, path);
    g_autofree char *dir = g_path_get_dirname(config->path);
    walker.dir = dir;
    config->state_dir = schema_path(&walker, "state");

    g_autoptr(YamlTree) document = yaml_tree_parse(bytes, len, error);
    if (!document) {
        g_prefix_error(error, "%s:", config->path);
        return NULL;
    }
    if (!document->root) {
        error_input(error, "%s:1:1: the configuration is empty; \"mpitally init\" writes one",
                    config->path);
        return NULL;
    }
    walker.root = document->root;
    if (!schema_charge(&walker, document->root, 1) ||
        !schema_map(&walker, document->root, "the configuration", config_keys, config))
        return NULL;
    return g_steal_pointer(&config);
}

static char *find_file(GError **error)
{
    g_autofree char *user = g_build_filename(g_get_user_config_dir(), "mpitally", NULL);
    const char *const dirs[] = {".", user, "/etc/mpitally"};
    const char *const names[] = {"mpitally.yml", "mpitally.yaml"};
    const char *named = g_getenv("MPITALLY_CONFIG");

    if (named && *named)
        return g_strdup(named);
    for (guint i = 0; i < G_N_ELEMENTS(dirs); i++) {
        for (guint j = 0; j < G_N_ELEMENTS(names); j++) {
            g_autofree char *path = g_build_filename(dirs[i], names[j], NULL);
            if (g_file_test(path, G_FILE_TEST_EXISTS))
                return g_steal_pointer(&path);
        }
    }
    error_input(error,
                "no mpitally.yml here, in %s or in /etc/mpitally; name one with -c, or write one "
                "with \"mpitally init\"",
                user);
    return NULL;
}

Config *config_load(const char *path, GError **error)
{
    g_autofree char *found = path ? g_strdup(path) : find_file(error);
    g_autoptr(GString) text = found ? schema_read_file(found, error) : NULL;

    return text ? config_parse(found, text->str, text->len, error) : NULL;
}
